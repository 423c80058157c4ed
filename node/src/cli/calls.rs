//! `input`, `exec`, `a2a` and `exchanges`.

use std::{
    io::{self, Write},
    path::PathBuf,
    time::Duration,
};

use hnode_core::{
    calls::{Exchange, farewell},
    os::{quote, stop_signal, text_file},
    text,
};
use hnode_protocol::{Host, live::MAX_TEXT, thread::Delivery};
use serde_json::json;
use tokio::sync::Notify;

use super::{Context, Limit, Report, Wait, output};
use crate::{Error, Remote, Result, a2a::Gateway, advice};

#[derive(clap::Subcommand)]
pub(super) enum Command {
    /// Call another node's agent with a question, and wait for its answer
    #[command(after_help = "Examples:\n  hnode input reviewer \"Is the release ready?\"\n  \
                            hnode input reviewer \"And this?\" --conversation release --attach fix.patch --stream")]
    Input(Input),
    /// Run a command that another node's owner has granted you
    #[command(after_help = "Example:\n  hnode exec builder -- make test")]
    Exec {
        /// A saved name, a teammate, a Reach (address@relay), an address or a mailbox name
        who: String,
        /// The program and its arguments, exactly as granted
        #[arg(last = true, required = true, value_name = "PROGRAM ARG")]
        argv: Vec<String>,
        /// How long to wait for the result. The other side sets the command's own limit
        #[arg(long, value_name = "SECONDS", default_value_t = 3600, value_parser = clap::value_parser!(u32).range(1..))]
        timeout: u32,
    },
    /// Let A2A clients on this machine call another node's agent, with a token
    #[command(after_help = "Example:\n  hnode a2a reviewer --listen 127.0.0.1:7402\n\n\
                            The token is new at each start, unless HNODE_A2A_TOKEN sets one.")]
    A2a {
        /// A saved name, a teammate, a Reach (address@relay), an address or a mailbox name
        who: String,
        /// Where to listen, on loopback; port 0 picks one
        #[arg(long, value_name = "HOST:PORT", default_value = "127.0.0.1:0")]
        listen: Host,
    },
    /// Read what contacts have asked about the folder of `serve --about`, and what they were told
    #[command(after_help = "Example:\n  hnode exchanges --limit 5")]
    Exchanges(Limit),
}

#[derive(clap::Args)]
pub(super) struct Input {
    /// A saved name, a teammate, a Reach (address@relay), an address or a mailbox name
    who: String,
    /// What to say; - reads standard input
    text: String,
    /// Go on with this conversation, or begin one under this name [default: a new one]
    #[arg(long, value_name = "ID")]
    conversation: Option<String>,
    /// Print the answer as it comes; with --json, as lines of {"piece": …} before the result
    #[arg(long)]
    stream: bool,
    /// Send this file too
    #[arg(long, value_name = "FILE")]
    attach: Vec<PathBuf>,
    /// How long to wait for the answer
    #[arg(long, value_name = "SECONDS", default_value_t = 300, value_parser = clap::value_parser!(u32).range(1..))]
    timeout: u32,
}

impl Command {
    pub fn run(self, context: &Context) -> Result<Report> {
        match self {
            Self::Input(input) => input.run(context),
            Self::Exec { who, argv, timeout } => exec(context, &who, argv, timeout),
            Self::A2a { who, listen } => gateway(context, &who, &listen),
            Self::Exchanges(Limit { limit }) => {
                let all = context.node()?.calls().exchanges(limit)?;
                Report::listing(
                    "exchanges",
                    &all,
                    ["exchange", "exchanges"],
                    exchange,
                    "hnode trust list",
                )
            }
        }
    }
}

impl Input {
    fn run(self, context: &Context) -> Result<Report> {
        let node = context.node()?;
        let remote =
            Remote::to(&node, &self.who).wait()?.timeout(Duration::from_secs(self.timeout.into()));
        let text = match self.text.as_str() {
            "-" => text_file::read_from(io::stdin(), MAX_TEXT as u64)?,
            _ => self.text,
        };
        let talk = self.conversation.map_or_else(|| remote.conversation(), |id| remote.resume(id));
        let (peer, mut heard) = (remote.address(), String::new());
        let [opening, closing] = text::random_fence(&peer.to_string());
        let unread = Notify::new();
        let show = |piece: &str| {
            let start = if heard.is_empty() { &format!("{opening}\n") } else { "" };
            let shown = match context.json {
                true => text::json_line(&json!({ "piece": piece })) + "\n",
                false => format!("{start}{}", text::terminal(piece)),
            };
            heard.push_str(piece);
            // Its reader has had enough, as `head` does.
            if write!(io::stdout(), "{shown}").and_then(|()| io::stdout().flush()).is_err() {
                unread.notify_one();
            }
        };
        let (stop, files) = (stop_signal()?, &self.attach);
        let call = async {
            tokio::select! {
                reply = async { if self.stream { talk.stream(text, files, show).await } else { talk.input(text, files).await } } => Some(reply),
                () = stop => None,
                () = unread.notified() => None,
            }
        };
        let reply = call.wait().unwrap_or_else(|| {
            farewell().wait();
            let said = "the call was cancelled, which stops its responder. If none had answered yet, the text may have gone as a handoff";
            Err(Error::new("cancelled", said).next("hnode status"))
        });
        if !heard.is_empty() && !context.json {
            output::print(&format!("{}{closing}", if heard.ends_with('\n') { "" } else { "\n" }));
        }
        let reply = reply.map_err(|error| match heard.is_empty() {
            true => error,
            false => {
                node.calls().note_reply(peer, &heard);
                error.and(". What came is only the start of the reply")
            }
        });
        let reply = reply.map_err(|error| advice::after_call(error, &self.who))?;
        let kept = reply.delivery == Some(Delivery::Queued);
        if let Some(id) = reply.id {
            let next = format!("hnode status {} --wait", id.short());
            return Ok(Report::new(&reply, &reply.text, next)?.kept(kept));
        }
        node.calls().note_reply(peer, &reply.text);
        let fenced = heard.is_empty().then(|| text::fence(&peer.to_string(), &reply.text));
        let files =
            reply.files.iter().map(|path| format!("A file came with it: {}", path.display()));
        let shown = Vec::from_iter(fenced.into_iter().chain(files)).join("\n");
        let continuing =
            reply.conversation.as_ref().map(|id| format!(" --conversation={}", quote(id)));
        let old = (self.stream && continuing.is_none()).then_some(
            "that node runs an older hnode, which cannot stream, so the answer came whole",
        );
        let next = format!(
            "hnode input {} \"<text>\"{}",
            quote(self.who.trim()),
            continuing.unwrap_or_default()
        );
        Ok(Report::new(&reply, shown, next)?.note(old))
    }
}

fn exec(context: &Context, who: &str, argv: Vec<String>, timeout: u32) -> Result<Report> {
    let node = context.node()?;
    let remote = Remote::to(&node, who).wait()?.timeout(Duration::from_secs(timeout.into()));
    let ran =
        remote.inner.exec(argv).wait().map_err(|error| advice::after_call(error.into(), who))?;
    node.calls().note_reply(remote.address(), &[&*ran.stdout, &ran.stderr].join("\n"));
    if !context.json && !ran.stderr.is_empty() {
        output::notice(ran.stderr.trim_end());
    }
    let cut = ran.truncated.then_some("the output was cut at 4 MiB");
    let next = format!("hnode input {} \"<text>\"", quote(who.trim()));
    let report = Report::new(&ran, &ran.stdout, next)?.note(cut);
    Ok(match ran.status {
        _ if ran.timed_out => {
            report.refused(Error::new("timeout", "the command ran out of time, and was killed"))
        }
        0 => report,
        status => report.refused(Error::new(
            "command_failed",
            format!("the command exited with status {status}"),
        )),
    })
}

fn gateway(context: &Context, who: &str, listen: &Host) -> Result<Report> {
    super::serve::log_warnings();
    let (stop, remote) = (stop_signal()?, Remote::to(&context.node()?, who).wait()?);
    let gateway = Gateway::open(listen).wait()?;
    let Gateway { url, token, .. } = &gateway;
    context.emit(Report::new(
        json!({ "url": url, "token": token, "address": remote.address() }),
        format!("{who} is an A2A agent at {url} while this runs.\nGive your client the header: Authorization: Bearer {token}\n\
                 An SDK also sends A2A-Version: 1.0, without which a request is refused."),
        format!("curl {url}/.well-known/agent-card.json"),
    )?);
    gateway.run_until(remote, who, stop).wait()?;
    Ok(Report::silent())
}

fn exchange(it: &Exchange) -> String {
    let (caller, folder) = (it.caller.short_label(), it.folder.display());
    let files = String::from_iter(it.files.iter().map(|name| format!("\n[the file {name}]")));
    format!(
        "{}: {caller} asked about {folder} ({})\n{}\n{}\n",
        text::date(it.time),
        it.outcome,
        text::fence(&it.caller.address.to_string(), &(it.question.clone() + &files)),
        text::fence("your responder", &it.reply),
    )
}
