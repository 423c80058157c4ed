//! `approval = "person"`: nothing is sent and nobody's standing changes until a person says so.
//!
//! Every operation that does either passes [`Context::consent`] before its first change. A face only
//! supplies the way to ask.

use super::{Context, settings::Approval};
use crate::{
    error::{Error, Result},
    os::blocking,
    text,
};

/// How a face gets a person's yes to a question. With no person at hand, it is always no.
pub type Ask = fn(&str) -> bool;

impl Context {
    /// Comes before each send and trust change. `what` completes "Allow hnode to …".
    pub fn consent(&self, what: &str) -> Result<()> {
        if self.settings()?.approval != Approval::Person {
            return Ok(());
        }
        let what = text::terminal(what).into_owned();
        if (self.ask)(&what) { Ok(()) } else { Err(Error::NeedsPerson(what)) }
    }

    pub async fn consent_async(&self, what: String) -> Result<()> {
        let context = self.clone();
        blocking::run(move || context.consent(&what)).await
    }
}
