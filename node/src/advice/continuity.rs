//! Snapshots and sessions.

use hnode_core::{
    error::SnapshotError,
    os::{SHELL, quote},
};

use crate::{Error, error::Kind};

pub(super) fn snapshot(cause: &SnapshotError) -> Error {
    use SnapshotError::*;
    let coded = |code| Error::new(code, cause);
    match cause {
        BadReference(_) => coded("bad_ref").next("hnode list"),
        NoSuch(_) => Error::missing(cause).next("hnode list"),
        Ambiguous(_) => coded("ambiguous").next("hnode list"),
        Damaged { .. } => coded("bad_snapshot").next("hnode list"),
        OtherWorkspace { .. } => coded("other_workspace").next("hnode list"),
        OtherRepository { session, root } => coded("other_workspace")
            .next(SHELL.in_folder(root.display(), &format!("hnode takeover {}", quote(session)))),
        Superseded { by } => coded("superseded").next(format!("hnode confirm {by}")),
        BadCorrection => coded("bad_correction").next("hnode correct --help"),
        BlankRequestId => coded("bad_request_id").next("hnode save --help"),
        RequestConflict { snapshot } => {
            coded("request_conflict").next(format!("hnode show {snapshot}"))
        }
        BadState(_) => coded("bad_state").next("hnode save --help"),
        BadQuery { .. } => coded("bad_query"),
        ShareNeedsRepository(_) => coded("not_a_repository").next("hnode share --help"),
        ShareNeedsContact { address, .. } => {
            coded("not_permitted").next(format!("hnode trust add {address}"))
        }
    }
}

pub(super) fn session(cause: &hnode_sessions::Error) -> Error {
    use hnode_sessions::Error::*;
    let coded = |code| Error::new(code, cause);
    match cause {
        NoneInProject { .. } => coded("no_session").of(Kind::NoSession).and("; name one with --session ID|PATH, or give notes to `send --from-file`, or JSON to `save --state`"),
        NoneNamed(_) => coded("no_session").next("hnode agents"),
        Ambiguous { .. } => coded("ambiguous").next("hnode agents"),
        NotATranscript { .. } => coded("not_a_transcript").and("; for notes use --from-file"),
        Database { .. } => coded("not_a_transcript"),
        NothingTyped { .. } => coded("empty_session").next("hnode agents"),
        EmptyNotes(_) => coded("empty_notes"),
        NoSections { .. } => coded("writer_failed"),
        Brief(_) => coded("bad_brief"),
        File(_, source) => super::io(source, cause),
    }
}
