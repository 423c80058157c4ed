//! Code that was never pushed, on its way into a draft and out of a handoff.

use std::path::{Path, PathBuf};

use hnode_protocol::{envelope::Part, thread::Work};

use super::{
    Node,
    open::{OpenIn, Opened},
};
use crate::{
    audit::Scanner,
    draft::code,
    error::{At, Result},
    store::{files, handoffs::Handoff},
};

const FOREIGN_SETTINGS: &str = "the code differs from your checkout in an agent client's settings or \
    instructions (.claude, .codex, .agents, .mcp.json, CLAUDE.md or AGENTS.md), so no agent was \
    started in the worktree; read those files before you start one there";

/// The parts that carry a checkout's code. Their files go when this is dropped.
pub(crate) struct Packed {
    pub parts: Vec<(String, PathBuf)>,
    _folder: tempfile::TempDir,
}

impl Node {
    /// Packs and audits what the repository around `cwd` has not pushed.
    pub(crate) fn pack_code(&self, cwd: &Path, redact: bool) -> Result<Packed> {
        let scratch = self.store().scratch_folder()?;
        let folder = tempfile::tempdir_in(&scratch).at(&scratch)?;
        Ok(Packed {
            parts: code::pack(cwd, folder.path(), &Scanner::from_env(), redact)?,
            _folder: folder,
        })
    }

    /// Puts a handoff's code in a new worktree of the repository around `cwd`, unless that is done,
    /// then opens the handoff there. Also returns the worktree.
    pub(crate) async fn open_with_code(
        &self,
        id: &str,
        cwd: Option<&Path>,
        agent: OpenIn,
    ) -> Result<(Opened, Option<PathBuf>)> {
        let handoff = self.store().read(|db| db.find_handoff(id))?;
        if !handoff.inbound || matches!(handoff.work, Work::Withdrawn | Work::Declined) {
            // Opening says why there is nothing to work on.
            return Ok((self.open_handoff(id, cwd, agent).await?, None));
        }
        let checkout = std::path::absolute(cwd.unwrap_or(Path::new(".")))?;
        checkout.read_dir().at(&checkout)?;
        let (worktree, foreign) = self
            .blocking(move |node| {
                let _alone = files::lock(node.store().home(), "code")?;
                let worktree = files::folder(node.received_folder(handoff.id))?.join("code");
                let branch = format!("handoff-{}", handoff.id.short());
                code::apply(&node.stored_parts(&handoff), &checkout, &worktree, &branch)?;
                code::brings_agent_settings(&worktree, &checkout).map(|foreign| (worktree, foreign))
            })
            .await?;
        // A client obeys the settings in its folder, and they can start programs.
        let mut opened =
            self.open_handoff(id, if foreign { cwd } else { Some(&worktree) }, agent).await?;
        opened.warnings.extend(foreign.then(|| FOREIGN_SETTINGS.to_owned()));
        Ok((opened, Some(worktree)))
    }

    /// What a handoff's sender says that its code holds, or why that cannot be read.
    pub(crate) fn code_listing(&self, handoff: &Handoff) -> String {
        code::listing(&self.stored_parts(handoff)).unwrap_or_else(|error| error.message)
    }

    fn stored_parts(&self, handoff: &Handoff) -> Vec<(String, PathBuf)> {
        let stored = |part: &Part| (part.name.clone(), self.store().blob_path(handoff.id, part));
        handoff.parts.iter().map(stored).collect()
    }
}
