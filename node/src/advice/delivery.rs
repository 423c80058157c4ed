//! Routes, mail and live calls.

use hnode_core::{
    error::{BadMail, CallError, DeliveryError, MailError},
    os::quote,
};
use hnode_protocol::{live::Refusal, voucher::Denial};

use crate::{Error, error::Kind};

pub(super) fn route(cause: &DeliveryError) -> Error {
    use DeliveryError::*;
    let coded = |code| Error::new(code, cause);
    let changed = |host| {
        coded("relay_key_changed")
            .and(format!(". If its operator confirms that, run `hnode relay repin {host}`"))
    };
    match cause {
        CannotListen(_) => coded("cannot_listen").of(Kind::NoNetwork),
        RelayKeyChanged { host, .. } => changed(host).next(format!("hnode relay repin {host}")),
        ChosenKeyChanged { host, by_join: true, .. } => changed(host).next("hnode relay use <join string> --repin"),
        ChosenKeyChanged { host, .. } => changed(host).next(format!("hnode relay use {host} --repin")),
        OtherRelay { .. } => coded("relay_key_changed").next("hnode relay use <new join string>"),
        JoinNeeded { .. } => coded("join_needed").next("hnode relay use <join string>"),
        OldRelay(_) | VoucherDenied { denial: Denial::Vouched | Denial::Capped { .. }, .. } => coded("join_needed")
            .and(". Ask its operator for the join string, use that, and then try the code again")
            .next("hnode relay use <join string>"),
        VoucherDenied { denial: denial @ Denial::Ended, .. } => coded(denial.name())
            .and(". You were removed from the team or from the relay, or this machine was unlinked. A new code brings it back")
            .next("hnode join <new code>"),
        VoucherDenied { denial, .. } => coded(denial.name())
            .and(". Ask for a new code, or for the relay's join string")
            .next("hnode join <new code>"),
        RelayRefused { .. } => coded("relay_refused"),
        BadJoin(_) => coded("bad_join").next("hnode relay use <join string>  # all of it, as the relay printed it"),
        InviteForJoin => coded("bad_join").next("hnode join <invite code>"),
        NotOurRelay(_) => Error::missing(cause).next("hnode id"),
        NoRoute(_) | NoMailbox { .. } | NoMailboxNamed { .. } => coded("no_route")
            .and(". Ask them for the Reach that `hnode id` prints, or send a file with --out FILE")
            .next("hnode contact <name> <address@relay>"),
        FileDropped => coded("blocked").next("hnode trust list"),
        FileDeleted => coded("deleted").next("hnode inbox"),
        DoesNotFit { .. } => coded("disk_full").next("hnode doctor"),
        FileExists(_) => coded("exists").and("; give --out a new file's name"),
    }
}

pub(super) fn bad_mail(cause: &BadMail) -> Error {
    use BadMail::*;
    let coded = |code| Error::new(code, cause);
    match cause {
        Empty => coded("empty"),
        Outlook | NoThread | OtherFormat(_) => coded("bad_mail"),
        Damaged(_) | FileMissing(_) | DamagedForeign(_) => coded("damaged"),
        Blocked => coded("blocked").next("hnode trust list"),
        NotAdmitted { .. } => coded("too_large"),
        Deleted => coded("deleted").next("hnode inbox"),
        Automatic { handoff, .. } => coded("bad_mail").next(format!("hnode status {handoff}")),
        OnlyALink => coded("link_only"),
    }
}

pub(super) fn mail(cause: &MailError) -> Error {
    use MailError::*;
    let coded = |code| Error::new(code, cause);
    match cause {
        Setting { .. } => coded("bad_config"),
        Login { .. } => coded("mail_login"),
        CannotFetch { .. } | CannotSend { .. } | LeftAlone { .. } | PutOff { .. } => {
            coded("mail_unreachable")
        }
        Interrupted { .. } | SendmailTimedOut => coded("mail_interrupted"),
        NoTls { .. } => coded("mail_no_tls"),
        TooLarge { .. } => coded("too_large"),
        Refused { .. } | Sendmail { for_good: true, .. } => coded("mail_refused"),
        Deferred { .. } | Sendmail { .. } => coded("mail_deferred"),
        BadRecipient(_) => coded("bad_address"),
        CannotCompose(_) => coded("bad_mail"),
        NoCorrespondent => coded("no_route"),
        EventUnsent { handoff, source } => {
            coded(super::error(source).code).next(format!("hnode status {handoff} --resend"))
        }
        OfferKept { handoff, to, source } => coded(super::error(source).code)
            .next(format!("hnode send {} --draft {handoff} --yes --out handoff.eml", quote(to))),
    }
}

pub(super) fn call(cause: &CallError) -> Error {
    use CallError::*;
    let coded = |code| Error::new(code, cause);
    match cause {
        NotANode(who) => coded("bad_address").next(format!("hnode send {} \"<task>\"", quote(who))),
        NoText => coded("empty"),
        BadConversation => Error::usage(cause).next("hnode input --help"),
        PeerTooOld(_) => coded("peer_too_old")
            .and(". Ask its owner to upgrade, or send the text alone")
            .next("hnode input <who> \"<text>\""),
        OverQuota => coded("too_large"),
        TimedOut(_) => coded("timeout"),
        ConnectionLost(_) => coded("connection_lost"),
        Refused { caller, refusal } => match refusal {
            Refusal::NotPermitted => coded("not_permitted").and(format!(". Its owner must run: hnode trust add {caller}")),
            Refusal::SlowDown { .. } => coded("slow_down"),
            Refusal::Invalid => coded("bad_call"),
            Refusal::TooLarge => coded("too_large"),
            Refusal::Withheld => coded("reply_withheld"),
            Refusal::Failed => coded("remote_failed"),
            Refusal::TimedOut => coded("timeout"),
        },
        NotGranted { caller, command_line } => coded("not_permitted").and(format!(
            ". Its owner must have you as a contact, and run: hnode trust exec {caller} -- {command_line}"
        )),
        AlreadyServing(_) => coded("already_serving")
            .and(": `hnode serve`, its service, or a program's `host`. Stop that, or use another node")
            .next("hnode --home OTHER_FOLDER serve"),
        LanOnLoopback(_) => Error::usage(cause).next("hnode serve --lan"),
        ListenerClosed => coded("cannot_listen").of(Kind::NoNetwork),
        BadResponder => Error::usage(cause),
        NoResponder(_) => Error::missing(cause),
        CannotConfine(_) => coded("cannot_confine").next("hnode serve --respond claude --about DIR --for WHO"),
        AboutOwnFolder { .. } => coded("keys_in_reach").next("hnode serve --respond claude --about PROJECT --for WHO"),
        AskerNoContact(who) => coded("not_a_contact").next(format!("hnode trust add {}", quote(who))),
        NothingToRead(_) => coded("empty").next("hnode serve --respond claude --about PROJECT --for WHO"),
        AboutTooLarge(_) => coded("too_large").next("hnode serve --respond claude --about SUBFOLDER --for WHO"),
    }
}
