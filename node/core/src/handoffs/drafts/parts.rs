//! The files that go with a draft: redacting them, and taking one out.

use std::{
    fs,
    path::{Path, PathBuf},
};

use hnode_protocol::{HandoffId, message::ATTACHMENT};
use hnode_secrets::Scanner;

use super::{
    Drafts,
    rows::{Draft, DraftRows},
    work_log,
};
use crate::{
    error::{At, HandoffError, Result},
    handoffs::{Luggage, attachments::redact_copy, code, onward::Rounds},
    ledger::{Handoffs, WORK_LOG},
    text,
};

impl Drafts {
    /// What goes with the unsent draft `id`.
    pub fn luggage(&self, id: &str) -> Result<Luggage> {
        let (draft, store) = (self.unsent(id)?, self.store.clone());
        let rounds =
            |id: HandoffId| store.read(|db| Rounds::of(db, &db.find_handoff(&id.to_string())?));
        let earlier = draft.result_of.map(rounds).transpose()?.map(|it| it.parts(&store));
        let (parts, folders) = (self.parts(&draft), self.making(&draft).folders);
        Ok(Luggage { store, code: [parts.clone(), earlier.unwrap_or_default()], parts, folders })
    }

    /// Each part's name and file. A part that was taken out keeps its place with an empty name, so
    /// that no other file has to move.
    pub(super) fn parts(&self, draft: &Draft) -> Vec<(String, PathBuf)> {
        let file = |(number, name): (usize, &String)| {
            let file = if name == WORK_LOG { name.clone() } else { format!("part-{number}") };
            (name.clone(), self.folder(draft).join(file))
        };
        (1..).zip(&draft.parts).filter(|(_, name)| !name.is_empty()).map(file).collect()
    }

    /// The file of the work log, if the draft has one.
    pub(super) fn log_path(&self, draft: &Draft) -> Option<PathBuf> {
        self.parts(draft).into_iter().find(|(name, _)| name == WORK_LOG).map(|(_, path)| path)
    }

    /// Replaces the secrets in the files and in their names. False if a binary file keeps one.
    pub(super) fn redact_parts(&self, draft: &Draft, secrets: &Scanner) -> Result<bool> {
        let (parts, mut is_clean) = (self.parts(draft), true);
        for (_, path) in parts.iter().filter(|(name, _)| name.starts_with(ATTACHMENT)) {
            is_clean &= redact_copy(secrets, path)?.is_some();
        }
        self.rename_parts(draft, |name| match name.strip_prefix(ATTACHMENT) {
            Some(file) => format!("{ATTACHMENT}{}", secrets.redact(file)),
            None => name.into(),
        })?;
        self.log_path(draft).map_or(Ok(()), |path| work_log::redact(&path, secrets))?;
        Ok(code::redact(&parts, secrets)? && is_clean)
    }

    /// Takes out what the preview lists as `name`: an attachment, the work log, the carried code, or
    /// an uncommitted file or folder of it.
    pub(super) fn leave_out(&self, draft: &Draft, name: &str) -> Result<()> {
        let (parts, secrets) = (self.parts(draft), self.gate(draft)?.0.secrets);
        let name = name.trim().trim_start_matches("./").trim_end_matches('/');
        // A refusal names a file with its secrets replaced.
        let is = |listed: &str, name: &str| listed == name || secrets.redact(listed) == name;
        let within = |path: &str| Path::new(path).starts_with(name) && !name.is_empty();
        let from_code = code::leave_out(&parts, |path| is(path, name) || within(path))?;
        // An attachment may be named by the path that it was attached by.
        let file = Path::new(name).file_name().and_then(|it| it.to_str());
        let goes = |part: &str| match part.strip_prefix(ATTACHMENT) {
            Some(listed) => part == name || is(listed, file.unwrap_or(name)),
            None => part == name || (code::PARTS.contains(&part) && code::PARTS.contains(&name)),
        };
        let gone: Vec<_> = parts.iter().filter(|(part, _)| goes(part)).collect();
        if gone.is_empty() && !from_code {
            let committed = code::has_committed(&parts, within)?;
            let (draft, to, name) =
                (draft.id.clone(), draft.purpose(), text::line(&secrets.redact(name)));
            return Err(HandoffError::NoSuchFile { draft, to, name, committed }.into());
        }
        self.warn_if_committed(draft, name, within)?;
        self.remove_parts(draft, &gone)
    }

    /// Takes out the part at `index`, or all of the code if it is one of its parts.
    pub(super) fn leave_out_part(&self, draft: &Draft, index: usize) -> Result<()> {
        let parts = self.parts(draft);
        let chosen = parts.get(index).ok_or(HandoffError::NoSuchPart)?;
        let is_code = |(name, _): &(String, PathBuf)| code::PARTS.contains(&name.as_str());
        let gone = parts.iter().filter(|it| *it == chosen || is_code(it) && is_code(chosen));
        self.remove_parts(draft, &Vec::from_iter(gone))
    }

    /// Has each preview say so if a carried commit has a path that is `meant` by `name`.
    pub(super) fn warn_if_committed(
        &self,
        draft: &Draft,
        name: &str,
        meant: impl Fn(&str) -> bool,
    ) -> Result<()> {
        if !code::has_committed(&self.parts(draft), meant)? {
            return Ok(());
        }
        let name = text::line(&self.gate(draft)?.0.secrets.redact(name));
        let caution = format!("{name} is also in a carried commit, which is still sent");
        let mut making = self.making(draft);
        if !making.cautions.contains(&caution) {
            making.cautions.push(caution);
            self.remember(draft, &making)?;
        }
        Ok(())
    }

    fn remove_parts(&self, draft: &Draft, gone: &[&(String, PathBuf)]) -> Result<()> {
        let mut names = draft.parts.clone();
        for (name, part) in names.iter_mut().filter(|it| !it.is_empty()).zip(self.parts(draft)) {
            if gone.contains(&&part) {
                name.clear();
            }
        }
        self.store.write(|db| db.set_parts(draft, &names))?;
        gone.iter().try_for_each(|(_, path)| fs::remove_file(path).at(path))
    }

    fn rename_parts(&self, draft: &Draft, rename: impl Fn(&str) -> String) -> Result<()> {
        let names: Vec<_> = draft.parts.iter().map(|name| rename(name)).collect();
        if names == draft.parts {
            Ok(())
        } else {
            self.store.write(|db| db.set_parts(draft, &names))
        }
    }
}
