//! In place of `fetch`, in a build without the feature `imap`.

use std::convert::Infallible;

use super::account::setting;
use crate::{
    delivery::Courier,
    error::{Result, Warning},
    os::blocking::Blocking,
};

impl Courier {
    /// Says so if there is an account whose mails are not being fetched.
    pub(in crate::delivery) async fn fetch_mail(&self) -> Vec<Warning> {
        let unfetched = self.store.blocking(|store| match store.working_settings().email.imap {
            Some(_) => Err(setting("imap", "is not used: this program was built without IMAP")),
            None => Ok(()),
        });
        Vec::from_iter(unfetched.await.err().map(Warning::Failed))
    }

    pub(in crate::delivery) async fn watch_mail(&self) -> Result<Infallible> {
        std::future::pending().await
    }
}
