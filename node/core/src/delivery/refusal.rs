//! Why a node will not take a message, and how its sender is told.
//!
//! A refusal is a `held` receipt with one empty part, whose name gives the reason. An earlier release
//! ignores a receipt with a part, and so goes on trying until the message expires.

use hnode_keys::Address;
use hnode_protocol::{Hash, envelope::Part, words};

use crate::error::{BadMail, Error};

words! {
    /// The reasons. Each word is the name of the part.
    Refusal {
        /// A stranger's message is too large.
        TooLarge = "refused/size",
        /// There is no more room for strangers' messages.
        Full = "refused/full",
        /// A guest's messages take all that they may.
        Quota = "refused/quota",
        /// The owner has deleted the handoff.
        Deleted = "refused/deleted",
    }
}

impl Refusal {
    /// The refusal that a receipt with these parts is.
    pub(super) fn of(parts: &[Part]) -> Option<Self> {
        Self::ALL.iter().copied().find(|refusal| parts == [refusal.part()])
    }

    pub(super) fn part(self) -> Part {
        Part { name: self.as_str().into(), size: 0, hash: Hash::of(b"") }
    }

    /// The error for a mail from `from` that is refused so.
    pub(super) fn of_mail(self, from: Address) -> Error {
        match self {
            Self::Deleted => BadMail::Deleted.into(),
            _ => BadMail::NotAdmitted { from, why: self.reason() }.into(),
        }
    }

    /// In words, where "it" is the refusing node.
    pub(super) fn reason(self) -> &'static str {
        match self {
            Self::TooLarge => "it takes at most 4 MiB from a stranger",
            Self::Full => "it holds all that it will for strangers",
            Self::Quota => {
                "a guest's quota there has no room for this. Ask its owner to delete some of your \
                 handoffs, or to make you a contact"
            }
            Self::Deleted => "its owner has deleted this handoff",
        }
    }
}
