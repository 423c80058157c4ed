//! `doctor`.

use hnode_core::{
    doctor::{self, Check, Salvaged, Subject},
    os::quote,
};
use hnode_protocol::words;
use serde::Serialize;
use serde_json::json;

use super::{Report, Wait};
use crate::{Error, Result, advice};

words! {
    /// How a check came out.
    Health {
        /// All is well.
        Ok = "ok",
        /// Something optional is not in use.
        Unused = "unused",
        /// Something is broken.
        Fault = "fault",
    }
}

/// One check, as it is reported.
#[derive(Serialize)]
struct Row {
    name: &'static str,
    state: Health,
    detail: String,
    /// A command to paste.
    fix: Option<String>,
}

pub(super) fn run(context: &super::Context, repair: bool) -> Result<Report> {
    let home = context.home()?;
    let salvaged = if repair { doctor::repair(&home)? } else { None };
    let (checks, space) = doctor::examine(home, advice::warning).wait()?;
    let mut rows: Vec<_> = checks.into_iter().map(Row::of).collect();
    // A fix must mend this node, and not the usual one.
    if let Some(home) = &context.home {
        let here = format!("hnode --home {} ", quote(home.display()));
        let fixes = rows.iter_mut().filter_map(|row| row.fix.as_mut());
        fixes
            .filter(|fix| !fix.contains("--home"))
            .for_each(|fix| *fix = fix.replacen("hnode ", &here, 1));
    }
    let faults: Vec<_> = rows.iter().filter(|row| row.state == Health::Fault).collect();
    let next = faults.first().and_then(|fault| fault.fix.as_deref()).unwrap_or("hnode inbox");
    let lines: Vec<_> = rows.iter().map(Row::line).collect();
    let json = json!({ "ok": faults.is_empty(), "checks": rows, "space": space });
    let report = Report::new(json, lines.join("\n"), next)?.note(salvaged.map(|Salvaged { handoffs, people, kept }| {
        format!(
            "the database was made anew from what could be read: {handoffs} handoff(s), and the standings of {people} address(es). \
             Its invites are revoked. If that is too little, restore a backup in a new folder. The damaged one is in {}",
            kept.display()
        )
    }));
    let names: Vec<_> = faults.iter().map(|fault| fault.name).collect();
    Ok(if names.is_empty() {
        report
    } else {
        report.refused(Error::new("unhealthy", format!("at fault: {}", names.join(", "))))
    })
}

impl Row {
    fn of((subject, found): Check) -> Self {
        let name = match &subject {
            Subject::Keys => "keys",
            Subject::Permissions => "permissions",
            Subject::Settings => "settings",
            Subject::Database => "database",
            Subject::Space => "space",
            Subject::Clock => "clock",
            Subject::Relay(..) | Subject::Relays => "relay",
            Subject::Client(client) => client.as_str(),
        };
        let (state, detail, fix) = match (found.map_err(Error::from), subject) {
            (Ok(Some(detail)), _) => (Health::Ok, detail, None),
            (Ok(None), Subject::Client(client)) => {
                (Health::Unused, "not set up".into(), Some(format!("hnode setup {client}")))
            }
            (Ok(None), _) => {
                let detail = "none, so nothing reaches you while you are offline";
                (Health::Unused, detail.into(), Some("hnode relay use <join string>".into()))
            }
            (Err(error), subject) => {
                let fix = error.next.unwrap_or(match subject {
                    Subject::Relay(host, true) => {
                        format!("hnode relay use {host}  # once it is up, or another")
                    }
                    // Leaving it would abandon whatever waits there.
                    Subject::Relay(_, false) => {
                        "hnode doctor  # once it is up; it is given up by itself within 90 days"
                            .into()
                    }
                    _ => "hnode doctor".into(),
                });
                (Health::Fault, error.message, Some(fix))
            }
        };
        Self { name, state, detail, fix }
    }

    fn line(&self) -> String {
        let line = format!(
            "{:6} {:11} {}",
            self.state,
            self.name,
            self.detail.replace('\n', &format!("\n{:19}", ""))
        );
        let label = if self.state == Health::Fault { "Fix" } else { "Try" };
        self.fix.iter().fold(line, |line, fix| format!("{line}\n{:18} {label}: {fix}", ""))
    }
}
