//! `setup`, for one client or for each that is installed.

use hnode_core::{
    clients::{Applied, Change, ClientApp, Setup},
    error::{AgentError, Error as Cause},
    handoffs::MAX_WAKES,
};
use serde_json::json;

use super::{Context, Report};
use crate::{Error, Result};

pub(super) fn run(
    context: &Context,
    named: Option<ClientApp>,
    remove: bool,
    wake: Option<bool>,
) -> Result<Report> {
    let installed = || ClientApp::ALL.iter().copied().filter(|it| it.is_installed()).collect();
    let clients: Vec<_> = named.map_or_else(installed, |client| vec![client]);
    if !remove {
        if clients.is_empty() {
            return Err(Cause::from(AgentError::NoClient).into());
        }
        // The identity is made here, where a person sees the notice.
        context.node()?;
    }
    let (home, mut lines) = (context.home()?, Vec::new());
    if let Some(is_on) = wake {
        context.node()?.set_wake(is_on)?;
        lines.push(match is_on {
            true => format!(
                "Wake-ups are on: a contact's reply starts a turn in the idle session that waits for it, \
                 at most {MAX_WAKES} times until you type. Claude Code and Codex have them."
            ),
            false => "Wake-ups are off.".into(),
        });
    }
    let (mut changed, mut kept, mut failed) = (Vec::new(), Vec::new(), Vec::new());
    for &client in &clients {
        match Setup::new(client, &home).and_then(|setup| setup.apply(!remove)) {
            Ok(applied) => {
                lines.push(words(client, &applied, remove));
                changed.extend(applied.changed);
                kept.extend(applied.kept);
            }
            Err(error) if named.is_some() => return Err(error.into()),
            Err(error) => {
                let error = Error::from(error);
                // The first is given as the command's error.
                let why = if failed.is_empty() {
                    ", for the reason below.".into()
                } else {
                    format!(": {error}")
                };
                lines.push(format!("{client} was left as it is{why}"));
                failed.push((client, error));
            }
        }
    }
    if clients.is_empty() {
        lines.push("No agent client is installed, so there is nothing to remove.".into());
    }
    if !remove && !changed.is_empty() {
        lines.push("Start a new session, and say \"hand this to …\".".into());
        if changed.iter().any(|change| change.client == ClientApp::Codex) {
            lines.push("Codex will ask you to trust the hooks; it skips them until you do.".into());
        }
    }
    let row = |(client, error): &(ClientApp, Error)| json!({ "client": client, "code": error.code, "message": error.message });
    let json = json!({
        "client": named,
        "clients": clients,
        "changed": changed,
        "kept": kept,
        "failed": Vec::from_iter(failed.iter().map(row)),
    });
    let first = failed.into_iter().next().map(|(_, error)| error);
    let next = first.as_ref().and_then(|error| error.next.as_deref()).unwrap_or("hnode doctor");
    let report = Report::new(json, lines.join("\n"), next)?;
    Ok(first.into_iter().fold(report, Report::refused))
}

fn words(client: ClientApp, Applied { changed, kept }: &Applied, remove: bool) -> String {
    let mut text = match (remove, changed.is_empty()) {
        (false, false) => format!("Set up {client}:"),
        (false, true) => format!("{client} is set up already."),
        (true, false) => format!("Removed from {client}:"),
        (true, true) if kept.is_empty() => format!("{client} has nothing from `hnode setup`."),
        (true, true) => format!("Nothing was removed from {client}."),
    };
    let row = |change: &Change| format!("\n  {:10}  {}", change.what, change.path.display());
    text.extend(changed.iter().map(row));
    if !kept.is_empty() {
        text += "\nLeft alone, because you wrote or edited it:";
        text.extend(kept.iter().map(row));
        text += match remove {
            true => "\nDelete it yourself if you no longer want it.",
            false => "\nTo get hnode's own, take it out and run this command again.",
        };
    }
    text
}
