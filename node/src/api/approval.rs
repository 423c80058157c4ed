//! `approval = "person"`: nothing is sent and nobody's standing changes until a person says so.
//!
//! Every operation that does either passes [`Node::consent`] before its first change. A face only
//! supplies the way to ask.

use super::Node;
use crate::{
    config::Approval,
    error::{Error, Result},
    text,
};

/// The code of a refusal whose message is the question that a person has to answer.
pub(crate) const NEEDS_PERSON: &str = "needs_person";

/// How a face gets a person's yes to a question. With no person at hand, it is always no.
pub(crate) type Ask = fn(&str) -> bool;

impl Node {
    /// This node, for an operation that a person has just approved.
    pub(crate) fn approved_by_person(&self) -> Self {
        Self { ask: |_| true, ..self.clone() }
    }

    /// Comes before each send and trust change. `what` completes "Allow hnode to …".
    pub(crate) fn consent(&self, what: impl FnOnce() -> String) -> Result<()> {
        if self.courier.config.approval != Approval::Person {
            return Ok(());
        }
        let what = text::terminal(&what()).into_owned();
        if (self.ask)(&what) {
            return Ok(());
        }
        let message =
            format!("approval = \"person\" is set, so a person must allow hnode to {what}");
        Err(Error::new(NEEDS_PERSON, message)
            .next("hnode ui  # or run the same command in your own terminal"))
    }
}
