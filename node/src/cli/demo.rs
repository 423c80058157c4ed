//! `demo`: a real relay and two real nodes in a scratch folder, each command a process of its own.

use std::{
    io::{BufRead, BufReader},
    path::Path,
    process::{Child, Command, Stdio},
};

use hnode_core::{
    error::At,
    os::{environment, quote},
};
use serde_json::{Value, json};

use super::{Context, Report, output};
use crate::{Error, Result};

const TASK: &str = "Add expiry dates to the discount codes";

/// Watch a session go through a relay to a node that is offline, all in a scratch folder
#[derive(clap::Args)]
#[command(after_help = "Example:\n  hnode demo")]
pub(super) struct Args {}

struct Stage<'a> {
    folder: &'a Path,
    quiet: bool,
}

/// Stops the relay however the demo ends.
struct Running(Child);

impl Args {
    pub fn run(self, context: &Context) -> Result<Report> {
        let folder = tempfile::Builder::new().prefix("hnode-demo-").tempdir()?;
        let stage = Stage { folder: folder.path(), quiet: context.json };
        std::fs::write(folder.path().join("session.jsonl"), hnode_sessions::SAMPLE)
            .at(folder.path())?;

        stage.say("1. A relay starts on this machine, and two nodes get mailboxes at it.");
        let mut serve = stage.command(
            "relay",
            &["--json", "relay", "serve", "--data", "relay", "--listen", "127.0.0.1:0"],
        )?;
        let mut relay = Running(serve.stdout(Stdio::piped()).spawn()?);
        let ready = relay.0.stdout.take().and_then(|out| BufReader::new(out).lines().next());
        let ready = ready.ok_or_else(|| {
            Error::new(
                "demo",
                "the demo starts this program again as a relay, and that ended without a word",
            )
            .next("hnode relay serve --data <a new folder> --listen 127.0.0.1:0  # to see why")
        })?;
        let join = field(&serde_json::from_str(&ready?)?, "join")?;
        let [sender, recipient] = ["sender", "recipient"].map(|node| {
            stage.json(node, &["init", "--name", node])?;
            field(&stage.json(node, &["relay", "use", &join])?, "reach")
        });
        stage.show("sender", &["contact", "recipient", &recipient?])?;
        stage.json("recipient", &["contact", "sender", &sender?])?;
        stage.show("recipient", &["trust", "add", "sender"])?;

        stage.say("\n2. The sender drafts a brief from a Claude Code session, approves it and sends it.\n   The recipient is offline.");
        let drafting =
            ["send", "recipient", TASK, "--session", "session.jsonl", "--writer", "none"];
        stage.echo("sender", &drafting);
        let draft = field(&stage.json("sender", &drafting)?, "draft")?;
        stage.say(&format!("(the preview of draft {draft}: the text that the recipient reads below, and the excerpt)"));
        stage.show("sender", &["send", "recipient", "--draft", &draft, "--yes"])?;

        stage.say("\n3. The recipient comes online, and reads the brief.");
        stage.show("recipient", &["inbox"])?;
        stage.show("recipient", &["show", &draft])?;

        stage.say("\n4. The sender gets the recipient's signed receipt.");
        stage.show("sender", &["status", &draft])?;
        let (status, shown) = (
            stage.json("sender", &["status", &draft])?,
            stage.json("recipient", &["show", &draft])?,
        );
        let json = json!({ "id": status["id"], "delivery": status["delivery"], "route": status["route"], "brief": shown["brief"] });
        Report::new(
            json,
            "\nThe handoff was delivered and read. The scratch folder is removed.",
            "hnode init --name <your name>",
        )
    }
}

impl Stage<'_> {
    fn command(&self, node: &str, arguments: &[&str]) -> Result<Command> {
        let mut command = Command::new(std::env::current_exe()?);
        command.args(arguments).current_dir(self.folder).stdin(Stdio::null()).stderr(Stdio::null());
        environment::clear(&mut command).env("HNODE_HOME", self.folder.join(node));
        command.envs(["HOME", "USERPROFILE"].map(|name| (name, self.folder)));
        command.envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
        Ok(command)
    }

    fn output(&self, node: &str, arguments: &[&str]) -> Result<String> {
        let output = self.command(node, arguments)?.stderr(Stdio::piped()).output()?;
        let [out, err] = [&output.stdout, &output.stderr]
            .map(|bytes| String::from_utf8_lossy(bytes).into_owned());
        if output.status.success() {
            Ok(out)
        } else {
            Err(Error::new("demo", format!("a step of the demo failed: {out}{err}")))
        }
    }

    fn json(&self, node: &str, arguments: &[&str]) -> Result<Value> {
        Ok(serde_json::from_str(&self.output(node, &[&["--json"], arguments].concat())?)?)
    }

    fn show(&self, node: &str, arguments: &[&str]) -> Result<()> {
        self.echo(node, arguments);
        self.output(node, arguments)?
            .lines()
            .filter(|line| !line.starts_with("Next: "))
            .for_each(|line| self.say(line));
        Ok(())
    }

    fn echo(&self, node: &str, arguments: &[&str]) {
        self.say(&format!(
            "\n{node}$ hnode {}",
            arguments.iter().map(quote).collect::<Vec<_>>().join(" ")
        ));
    }

    fn say(&self, line: &str) {
        if !self.quiet {
            output::print(line);
        }
    }
}

fn field(json: &Value, name: &str) -> Result<String> {
    json[name]
        .as_str()
        .map(str::to_owned)
        .ok_or_else(|| Error::new("demo", format!("a step of the demo gave no {name}: {json}")))
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}
