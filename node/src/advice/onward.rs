//! Forwards, code that goes back, and follow-ups.

use hnode_core::error::OnwardError;
use hnode_protocol::HandoffId;

use super::handoffs::false_alarms;
use crate::{Error, error::Kind};

/// The command that makes `merge`.
#[cfg(feature = "cli")]
pub(crate) fn merge_command(merge: &hnode_core::handoffs::Merge) -> String {
    use hnode_core::os::quote;
    format!("git -C {} merge {}", quote(merge.checkout.display()), quote(&merge.branch))
}

pub(super) fn onward(cause: &OnwardError) -> Error {
    use OnwardError::*;
    let coded = |code| Error::new(code, cause);
    let command = |name, id: &HandoffId, rest| format!("hnode {name} {}{rest}", id.short());
    match cause {
        LocalTask(_) => coded("not_permitted").next("hnode task add \"<task>\" --to <who>"),
        TooManyHops(id) => coded("too_many_hops")
            .and("; open it, and hand that session on with `hnode send`")
            .next(command("open", id, "")),
        SecretInCommits(findings) => coded("secret_found")
            .and("\n--redact cannot change someone else's commit. Leave the code out, or ask its author for another.")
            .and(false_alarms(findings))
            .next("hnode forward ID <who> --without-code"),
        CommitsUnread(_) => coded("missing_commit")
            .and("; run this again with --cd and a clone, or leave the code out")
            .next("git fetch --all"),
        OtherRepository(_) => coded("no_repository")
            .next("hnode done ID \"<note>\" --with-code --cd CHECKOUT"),
        NothingToReturn(id, _) => coded("no_code")
            .and("; name the checkout with --cd, or leave out --with-code")
            .next(command("done", id, " \"<note>\"")),
        NoSender(id) => coded("no_route").next(command("done", id, " \"<note>\"")),
        ResultSent { id, .. } => coded("already_sent").of(Kind::AlreadySent).next(command("status", id, "")),
        ResultToFile(id) => coded("not_permitted").next(command("done", id, " --draft ID --yes")),
        NotItsResult { .. } => coded("wrong_recipient").next("hnode drafts"),
        NothingCameBack(id) => coded("no_code").next(command("status", id, " --wait")),
        DoneWithoutCode(id) => coded("no_code")
            .and("; if you expected some, send it back")
            .next(command("reopen", id, " \"<why>\"")),
        FirstIsGone(id) | NoCodeInRounds(id) => coded("no_code").next(command("open", id, "")),
        FollowUpOpen(id) => coded("not_permitted")
            .and("; add to its thread, or withdraw it first")
            .next(command("ask", id, " \"<text>\"")),
        NotSent(id) | NoResult(id, _) => coded("not_permitted").next(command("status", id, "")),
        NoReason(id) => coded("empty").next(command("reopen", id, " \"<why>\"")),
    }
}
