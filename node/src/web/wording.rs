//! The page's words for states, people, sizes and times.

use hnode_core::{delivery::Me, ledger::Why, people::Person, text};
use hnode_protocol::{
    envelope::Part,
    message::ATTACHMENT,
    thread::{Act, Delivery, Work},
};

/// A value in the words that the page has for it.
pub(super) trait Wording {
    fn wording(&self) -> String;
}

/// Unix seconds.
pub(super) trait Moment {
    /// An element that the script rewrites in the person's own time.
    fn element(&self) -> String;
}

/// So many of a thing whose plural takes an s.
pub(super) fn counted(count: usize, noun: &str) -> String {
    format!("{} {noun}{}", count.wording(), if count == 1 { "" } else { "s" })
}

/// `text` for the script to put in a field. As HTML, its hidden characters would be spelled out.
pub(super) fn exact(text: &str) -> String {
    text::json_line(&text.into())
}

/// What others give their node to reach this one.
impl Wording for Me {
    fn wording(&self) -> String {
        self.reach.as_ref().map_or(self.address.to_string(), ToString::to_string)
    }
}

impl Wording for Why {
    fn wording(&self) -> String {
        match self {
            Self::Undelivered => "Not delivered",
            Self::Question => "A question for you",
            Self::Answer => "An answer",
            Self::Offer => "Offered to you",
            _ => "News of the work",
        }
        .into()
    }
}

impl Moment for u64 {
    fn element(&self) -> String {
        format!("<time data-at=\"{self}\">{}</time>", text::date(*self))
    }
}

impl Wording for usize {
    fn wording(&self) -> String {
        indicatif::HumanCount(*self as u64).to_string()
    }
}

impl Wording for Part {
    fn wording(&self) -> String {
        let name = self.name.strip_prefix(ATTACHMENT).unwrap_or(&self.name);
        format!("{} ({})", text::line(name), text::size(self.size))
    }
}

impl Wording for Work {
    fn wording(&self) -> String {
        match self {
            Self::Offered => "Offered",
            Self::InProgress => "In progress",
            Self::NeedReview => "Needs review",
            Self::Blocked => "Blocked",
            Self::Declined => "Declined",
            Self::Withdrawn => "Withdrawn",
            Self::Done => "Done",
        }
        .into()
    }
}

impl Wording for Delivery {
    fn wording(&self) -> String {
        match self {
            Self::Queued => "Queued",
            Self::Stored => "On its way",
            Self::Expired => "Expired",
            Self::Held => "Held for admission",
            Self::Delivered => "Delivered",
            Self::Read => "Read",
        }
        .into()
    }
}

impl Wording for Act {
    fn wording(&self) -> String {
        match self {
            Self::Accept => "accepted",
            Self::Decline => "declined",
            Self::Question => "asked",
            Self::Answer => "answered",
            Self::NeedReview => "asked for a review",
            Self::Blocked => "reported a blocker",
            Self::Done => "marked it done",
            Self::Withdraw => "withdrew it",
        }
        .into()
    }
}

impl Wording for Person {
    /// Our name for it, or else the start of the address. Never the name that it only claims.
    fn wording(&self) -> String {
        let short = self.address.address().map(|address| address.short());
        self.called().map(String::from).or(short).unwrap_or_else(|| self.address.to_string())
    }
}
