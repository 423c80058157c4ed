//! A handoff's brief and attachments, read from its blobs and saved where an agent may see them.

use std::{
    collections::HashSet,
    fs,
    path::{Path, PathBuf},
};

use extend::ext;
use hnode_protocol::{
    HandoffId, Hash,
    brief::Brief,
    envelope::Part,
    limits::{MAX_PART_NAME, MIB},
    message::{ATTACHMENT, BRIEF_PART},
};

use unicode_normalization::UnicodeNormalization;

use super::{handoffs::Handoff, work_log::WORK_LOG};
use crate::{
    error::{At, Error, HandoffError, HomeError, Result},
    os::{files, names},
    store::{Blob, Store, check_room},
    text,
};

#[ext(pub(crate), name = HandoffFiles)]
impl Store {
    /// The brief as it was signed, checked against its hash.
    fn brief_json(&self, handoff: &Handoff) -> Result<(Hash, Vec<u8>)> {
        let damaged = || HandoffError::Damaged(handoff.id);
        let part = handoff.parts.iter().find(|part| part.name == BRIEF_PART).ok_or_else(damaged)?;
        self.check_blobs(handoff.id, std::slice::from_ref(part))?;
        let path = self.blob_path(handoff.id, part);
        let json = fs::read(&path).at(&path)?;
        if Hash::of(&json) == part.hash { Ok((part.hash, json)) } else { Err(damaged().into()) }
    }

    fn brief(&self, handoff: &Handoff) -> Result<Brief> {
        Ok(Brief::parse(&self.brief_json(handoff)?.1)?)
    }

    /// The name and the file of each of the `parts` of the message `owner`.
    fn part_files(&self, owner: HandoffId, parts: &[Part]) -> Vec<(String, PathBuf)> {
        parts.iter().map(|part| (part.name.clone(), self.blob_path(owner, part))).collect()
    }

    /// The file of a handoff's work log, if it has one.
    fn work_log(&self, handoff: &Handoff) -> Option<PathBuf> {
        let part = handoff.parts.iter().find(|part| part.name == WORK_LOG)?;
        Some(self.blob_path(handoff.id, part))
    }

    /// Where a handoff's files are saved. An agent may be shown this folder; it holds no keys.
    fn received_folder(&self, id: HandoffId) -> PathBuf {
        self.home.join("received").join(id.to_string())
    }

    /// `path`, or its place in this folder if it was under `folder` in a node that has since moved.
    fn moved_here(&self, path: PathBuf, folder: &Path) -> PathBuf {
        let within = folder.strip_prefix(&self.home).unwrap_or(folder);
        let old = path.ancestors().find(|above| above.ends_with(within));
        match old.and_then(|old| path.strip_prefix(old).ok()) {
            Some(rest) => folder.iter().chain(rest).collect(),
            None => path,
        }
    }

    /// Saves the page, the excerpt and the bundle that an agent is given to read, and returns where.
    fn save_for_agent(
        &self,
        id: HandoffId,
        texts: [String; 2],
        bundle: &serde_json::Value,
    ) -> Result<PathBuf> {
        let dir = files::folder(self.received_folder(id))?;
        for (name, text) in ["HANDOFF.md", "excerpt.md"].into_iter().zip(texts) {
            files::write(&dir.join(name), (text + "\n").as_bytes())?;
        }
        files::write(&dir.join("bundle.json"), &serde_json::to_vec_pretty(bundle)?).map(|()| dir)
    }

    /// Copies a handoff's own attachments into its folder, unless they are there.
    fn save_files(&self, handoff: &Handoff, lost: impl FnMut(Error)) -> Result<Vec<PathBuf>> {
        self.save_attachments(
            handoff.id,
            &handoff.parts,
            &self.received_folder(handoff.id).join("files"),
            lost,
        )
    }

    /// Copies the attachments of the message `owner` into `folder`, unless they are there. One that
    /// cannot be copied is `lost`, and stops no other.
    fn save_attachments(
        &self,
        owner: HandoffId,
        parts: &[Part],
        folder: &Path,
        mut lost: impl FnMut(Error),
    ) -> Result<Vec<PathBuf>> {
        let (mut names, mut paths) = (FileNames::default(), Vec::new());
        for (number, part) in (1..).zip(parts) {
            let Some(name) = part.name.strip_prefix(ATTACHMENT) else { continue };
            let path = files::folder(folder)?.join(names.add(number, name));
            if !path.exists()
                && let Err(error) = copy_out(self, owner, part, &path)
            {
                lost(error);
                continue;
            }
            paths.push(path);
        }
        Ok(paths)
    }
}

/// The names in one folder of files that somebody else has named.
#[derive(Default)]
pub(crate) struct FileNames(HashSet<String>);

impl FileNames {
    /// A safe name for one more. If it is taken, it starts with `number`, or a higher one.
    pub fn add(&mut self, number: usize, sent: &str) -> String {
        let mut name = file_name(sent);
        let short = String::from_iter(name.chars().take(50));
        for number in number.. {
            if self.0.insert(names::folded(&name)) {
                break;
            }
            name = file_name(&format!("{number}-{short}"));
        }
        name
    }
}

/// Copies a part to `path`, if it is still what was signed.
fn copy_out(store: &Store, owner: HandoffId, part: &Part, path: &Path) -> Result<()> {
    store.check_blobs(owner, std::slice::from_ref(part))?;
    let stored = store.blob_path(owner, part);
    if Blob::describe(&part.name, &stored)? != *part {
        return Err(HomeError::MissingBlob { name: text::line(&part.name), path: stored }.into());
    } else if part.size >= MIB {
        check_room(&store.home, part.size)?;
    }
    files::copy(&stored, path)
}

/// A sender's name for a file as one plain, visible name in a folder. It is the same on every
/// system, since a backup may be restored on another.
pub(crate) fn file_name(name: &str) -> String {
    let plain = |c: char| if c.is_alphanumeric() || " .-_+,()@".contains(c) { c } else { '_' };
    // macOS sends an accent apart from its letter.
    let mut name: String = name.nfc().map(plain).collect();
    name.truncate(name.floor_char_boundary(MAX_PART_NAME));
    if !name.starts_with(|c: char| c.is_alphanumeric() || c == '_') || names::is_device(&name) {
        name.insert(0, '_');
    }
    if names::suits_windows(&name) { name } else { name + "_" }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_senders_file_name_stays_inside_its_folder() {
        for (sent, saved) in [
            ("说明 2.md", "说明 2.md"),
            ("../../keys/x", "_.._.._keys_x"),
            ("..", "_.._"),
            ("CON", "_CON"),
            ("nul.txt", "_nul.txt"),
            ("a:b", "a_b"),
            ("a. ", "a. _"),
            ("cafe\u{301}", "café"),
            ("", "_"),
            ("-rf", "_-rf"),
            ("C:\\a\n", "C__a_"),
        ] {
            assert_eq!(super::file_name(sent), saved);
        }
    }
}
