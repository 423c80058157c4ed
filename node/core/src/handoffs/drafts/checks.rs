//! A draft at the gate: what has passed before, and what a person has called a false alarm.

use std::collections::BTreeSet;

use extend::ext;
use hnode_protocol::Hash;
use hnode_secrets::Finding;
use serde::{Deserialize, Serialize};

use super::{Drafts, rows::Draft};
use crate::{
    delivery::Gate,
    error::{HandoffError, Result},
    store::{Columns, Db, Json},
    text,
};

/// It is kept in the database, since an agent is shown the draft's folder and may edit there.
#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Checks {
    /// The ids of the findings that a person has allowed.
    pub allowed: BTreeSet<String>,
    /// Those of them that are in the carried commits, which are checked as they are packed.
    pub in_commits: Vec<Finding>,
    /// The parts of the last clean preview.
    pub passed: Vec<Hash>,
}

#[ext(pub(super), name = CheckRows)]
impl Db<'_> {
    fn checks(&self, draft: &Draft) -> Result<Checks> {
        let sql = "SELECT value FROM meta WHERE key = ?";
        Ok(self.one(sql, [key(draft)], |row| row.json("value"))?.unwrap_or_default())
    }

    fn change_checks(&self, draft: &Draft, change: impl FnOnce(&mut Checks)) -> Result<()> {
        let mut checks = self.checks(draft)?;
        change(&mut checks);
        if checks == Checks::default() {
            return self.run("DELETE FROM meta WHERE key = ?", [key(draft)]).map(drop);
        }
        self.set_meta(&key(draft), Json(&checks))
    }
}

impl Drafts {
    /// Takes the findings with these `ids` for false alarms, in this draft alone.
    pub fn allow(&self, id: &str, ids: &[String]) -> Result<()> {
        let _no_sending = self.lock(id)?;
        self.allow_in(&self.unsent(id)?, ids)
    }

    /// Ends the making of `draft`: allows these findings, of which some are `in_commits`, and perhaps
    /// replaces the others.
    pub(super) fn settle(
        &self,
        draft: &Draft,
        in_commits: Vec<Finding>,
        allow: &[String],
        redact: bool,
    ) -> Result<()> {
        self.keep_as_drafted(draft)?;
        if !allow.is_empty() {
            self.store.write(|db| db.change_checks(draft, |it| it.in_commits = in_commits))?;
            self.allow_in(draft, allow)?;
        }
        if redact { self.redact(&draft.id) } else { Ok(()) }
    }

    pub(super) fn allow_in(&self, draft: &Draft, ids: &[String]) -> Result<()> {
        let (ids, preview) = (self.allowed_by_person(ids)?, self.examine(draft)?);
        for id in &ids {
            match preview.findings.iter().chain(&preview.allowed).find(|it| it.id == *id) {
                Some(Finding { allowable: true, .. }) => {}
                Some(own) => return Err(HandoffError::NotAllowable(own.to_string()).into()),
                None => {
                    let (draft, to) = (draft.id.clone(), draft.purpose());
                    return Err(
                        HandoffError::NoSuchFinding { draft, to, id: text::line(id) }.into()
                    );
                }
            }
        }
        self.store.write(|db| db.change_checks(draft, |checks| checks.allowed.extend(ids)))
    }

    /// `ids` as findings spell them. Whatever the setting `approval` says, this takes a person.
    pub(super) fn allowed_by_person(&self, ids: &[String]) -> Result<BTreeSet<String>> {
        if !ids.is_empty() && !(self.store.ask)("let a finding of the secret check leave") {
            return Err(HandoffError::AllowNeedsPerson.into());
        }
        Ok(ids.iter().map(|id| id.trim().to_lowercase()).collect())
    }

    /// The gate for `draft`, which is the same from whichever folder it is looked at.
    pub(super) fn gate(&self, draft: &Draft) -> Result<(Gate, Checks)> {
        let checks = self.store.read(|db| db.checks(draft))?;
        let gate = Gate::new(&self.store, &self.making(draft).folders)?;
        Ok((gate.allowing(checks.allowed.clone()), checks))
    }
}

fn key(draft: &Draft) -> String {
    format!("checks of {}", draft.id)
}
