//! Questions to the person that are too long for a client's form, kept for a day to be read in full.

use std::{fs, path::PathBuf};

use hnode_protocol::Hash;

use super::Drafts;
use crate::{error::Result, os::files};

impl Drafts {
    /// Keeps `question`, and returns its id.
    pub fn keep_question(&self, question: &str) -> Result<String> {
        let id = format!("{:.12}", Hash::of(question.as_bytes()).to_string());
        files::write(&self.question_path(&id)?, question.as_bytes()).map(|()| id)
    }

    /// The question with this id, if it is kept.
    pub fn question(&self, id: &str) -> Option<String> {
        let id = hex::encode(hex::decode(id.trim()).ok()?);
        fs::read_to_string(self.question_path(&id).ok()?).ok()
    }

    fn question_path(&self, id: &str) -> Result<PathBuf> {
        Ok(self.store.scratch_folder()?.join(format!("question-{id}")))
    }
}
