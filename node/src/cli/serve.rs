//! `serve`, and `setup service`.

use std::{env, path::PathBuf};

use hnode_core::{
    Node,
    calls::{About, Responder},
    clients::Agent,
    os::{Manager, stop_signal, supervise},
};
use hnode_protocol::Host;
use serde_json::json;

use super::{Context, Report, Wait};
use crate::{Result, a2a, connectonion};

/// The name by which the service keeps the program.
const SERVICE: &str = "service";

/// Stay online: answer calls, receive messages as they arrive, and retry the outbox
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  hnode serve --listen 0.0.0.0:7401\n  hnode serve --respond claude --about . --for bob"
)]
pub(super) struct Args {
    /// Where to listen; port 0 picks one [default: all interfaces, the port used last]
    #[arg(long, value_name = "HOST:PORT")]
    listen: Option<Host>,
    /// Find nodes on the local network by mDNS, and let them find this one
    #[arg(long)]
    lan: bool,
    /// Answer contacts with one turn of this client, which has no shell and no files
    #[arg(long, value_name = "CLIENT")]
    respond: Option<Agent>,
    /// Answer contacts with what this shell command prints; it gets their text on stdin
    #[arg(long, value_name = "COMMAND", conflicts_with = "respond")]
    respond_with: Option<String>,
    /// Answer contacts with the A2A agent that runs at this address on this machine
    #[arg(long, value_name = "URL", conflicts_with_all = ["respond", "respond_with"])]
    respond_a2a: Option<String>,
    /// Let the client read this folder as it answers, but no .env file and nothing that git ignores
    #[arg(long, value_name = "DIR", requires_all = ["respond", "askers"], conflicts_with_all = ["respond_with", "respond_a2a"])]
    about: Option<PathBuf>,
    /// The contacts who may ask about that folder; others are answered with no files
    #[arg(long = "for", value_name = "WHO", num_args = 1.., value_delimiter = ',', requires = "about", conflicts_with_all = ["respond_with", "respond_a2a"])]
    askers: Vec<String>,
    /// Also answer ConnectOnion's Python SDK here, as its relay_url ws://HOST:PORT
    #[arg(long, value_name = "HOST:PORT")]
    connectonion: Option<Host>,
}

#[derive(clap::Subcommand)]
pub(super) enum Setup {
    /// Write a unit for systemd, launchd or Windows' task scheduler that keeps `serve` running with these flags
    #[command(after_help = "Example:\n  hnode setup service --respond claude")]
    Service {
        #[command(flatten)]
        serve: Args,
        /// Which sort of unit [default: this system's]
        #[arg(long)]
        manager: Option<Manager>,
        /// Delete the unit
        #[arg(long)]
        remove: bool,
        /// What the task on Windows runs
        #[arg(long, hide = true, value_name = "FILE")]
        run: Option<PathBuf>,
    },
}

impl Setup {
    pub fn run(self, context: &Context) -> Result<Report> {
        let Self::Service { serve, manager, remove, run } = self;
        if let Some(file) = run {
            supervise(&file).wait()?;
            return Ok(Report::silent());
        }
        let manager = manager.unwrap_or(Manager::NATIVE);
        if remove {
            let path = manager.remove()?;
            context.program()?.release(SERVICE)?;
            let text = path
                .as_ref()
                .map_or("There is no unit.".into(), |path| format!("Deleted {}", path.display()));
            return Report::new(json!({ "path": path }), text, manager.stop());
        }
        // A flag that cannot work fails here, where someone sees it.
        let node = context.node()?;
        let about = serve.about(&node)?;
        let reading = about.iter().flat_map(|it| {
            let askers = it.askers.iter().map(|address| format!("--for={address}"));
            askers.chain([format!("--about={}", it.folder.display())])
        });
        let reading = Vec::from_iter(reading);
        serve.responder(about)?;
        let (program, home) = (context.program()?, node.home());
        program.keep(SERVICE)?;
        let dir = if serve.respond_with.is_some() { env::current_dir()? } else { home.into() };
        let mut argv = vec![
            program.path()?.display().to_string(),
            format!("--home={}", home.display()),
            "serve".into(),
        ];
        argv.extend(serve.listen.map(|host| format!("--listen={host}")));
        argv.extend(serve.connectonion.map(|host| format!("--connectonion={host}")));
        argv.extend(serve.lan.then(|| "--lan".into()));
        argv.extend(serve.respond.map(|agent| format!("--respond={agent}")));
        argv.extend(serve.respond_with.map(|line| format!("--respond-with={line}")));
        argv.extend(serve.respond_a2a.map(|url| format!("--respond-a2a={url}")));
        argv.extend(reading);
        let path = manager.install(&argv, &dir, &home.join("serve.log"))?;
        if program.path()? != program.copy() {
            program.release(SERVICE)?;
        }
        let text = format!("Wrote {}. It is not started yet.", path.display());
        Report::new(json!({ "path": path }), text, manager.start(&path))
    }
}

impl Args {
    fn about(&self, node: &Node) -> Result<Option<About>> {
        let chosen = self.respond.zip(self.about.as_ref());
        Ok(chosen.map(|(agent, dir)| node.calls().about(agent, dir, &self.askers)).transpose()?)
    }

    fn responder(&self, about: Option<About>) -> Result<Option<Responder>> {
        Ok(Some(match (self.respond, &self.respond_with, &self.respond_a2a) {
            (Some(agent), ..) => Responder::agent(agent, about)?,
            (_, Some(line), _) => Responder::command(line)?,
            (.., Some(url)) => a2a::responder(url).wait()?,
            _ => return Ok(None),
        }))
    }

    pub fn run(self, context: &Context) -> Result<Report> {
        log_warnings();
        let (stop, node) = (stop_signal()?, context.node()?);
        let about = self.about(&node)?;
        let reading = about.as_ref().map(|About { folder, files, .. }| {
            let plural = if *files == 1 { "" } else { "s" };
            format!(
                "{} may ask about {} ({files} file{plural})",
                self.askers.join(", "),
                folder.display()
            )
        });
        let responder = self.responder(about)?;
        if responder.is_some() {
            node.calls().consent_to_respond(reading.as_deref())?;
        }
        let mut server = node
            .calls()
            .listen(self.listen.as_ref(), self.lan, Some(connectonion::BRIDGED))
            .wait()?;
        if let Some(responder) = responder {
            server = server.respond(responder);
        }
        let port = connectonion::SdkPort::open(self.connectonion.as_ref()).wait()?;
        let sdk = port.map(|port| port.answer(server.callee()));
        let (address, listen) = (node.address(), server.local());
        let text = format!(
            "Serving {address} at {listen}.\nOthers deliver directly after: hnode contact <name> {address} --direct {listen}"
        );
        let reading = reading.map(|it| format!("\n{it}. `hnode exchanges` shows what was said."));
        context.emit(Report::new(
            json!({ "address": address, "listen": listen, "connectonion": sdk }),
            text + &connectonion::hint(sdk.as_ref()) + &reading.unwrap_or_default(),
            "hnode inbox --wait",
        )?);
        server.run_until(stop).wait()?;
        Ok(Report::silent())
    }
}

/// Prints what goes wrong in the background.
pub(super) fn log_warnings() {
    tracing_subscriber::fmt()
        .with_writer(std::io::stderr)
        .with_max_level(tracing::Level::WARN)
        .with_target(false)
        .init();
}
