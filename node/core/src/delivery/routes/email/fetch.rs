//! Taking in the new mails of the owner's account.

use std::{convert::Infallible, future::pending, sync::Arc, time::Duration};

use tokio::time::sleep;

use super::{
    MAX_MAIL_BYTES, account::Account, imap::ImapFolder, incoming::is_mails_fault, read::Mail,
};
use crate::{
    delivery::Courier,
    error::{BadMail, Error, Result, TooLarge, Warning},
    ledger::Route,
    os::blocking::Blocking,
};

/// After a failure, so that a wrong password does not get the account locked.
const RECONNECT: Duration = Duration::from_secs(120);

impl Courier {
    /// Takes in the account's new mails, and returns what went wrong.
    pub(in crate::delivery) async fn fetch_mail(&self) -> Vec<Warning> {
        let fetched = async {
            let account = self.store.blocking(|store| Ok(Account::of(store))).await?;
            let Some(mut folder) = account.folder().await? else { return Ok(Vec::new()) };
            let problems = self.read_folder(&mut folder).await;
            folder.close().await;
            problems
        };
        fetched.await.unwrap_or_else(|error: Error| vec![error.into()])
    }

    /// Takes in mails as they arrive at whichever account is set, for as long as it is polled.
    pub(in crate::delivery) async fn watch_mail(&self) -> Result<Infallible> {
        self.following(|db| Ok(Account::of(db)), |account| self.attend_account(account)).await
    }

    async fn attend_account(&self, account: Account) -> Infallible {
        loop {
            let watched = async {
                let Some(mut folder) = account.folder().await? else { return pending().await };
                loop {
                    self.read_folder(&mut folder)
                        .await?
                        .into_iter()
                        .for_each(|problem| self.store.warn(problem));
                    folder = folder.changed().await?;
                }
            };
            self.store.log_failure::<Infallible>(watched.await);
            sleep(RECONNECT).await;
        }
    }

    async fn read_folder(&self, folder: &mut ImapFolder) -> Result<Vec<Warning>> {
        let (key, mut problems) = (Arc::new(format!("imap {}", folder.name)), Vec::new());
        let known = key.clone();
        let mut last = self.store.read_async(move |db| db.meta(&known)).await?.unwrap_or(0);
        // Asked again until there is none, since news of a mail may come while another is fetched.
        while let numbers @ [_, ..] = folder.after(last).await?.as_slice() {
            for &number in numbers {
                let (bytes, key) = (folder.fetch(number).await?, key.clone());
                let taken = self.blocking(|courier| {
                    let bytes = bytes.ok_or(TooLarge::IncomingMail { limit: MAX_MAIL_BYTES })?;
                    courier.take_mail(&Mail::parse(&bytes)?, Route::Email)
                });
                match taken.await {
                    Err(Error::BadMail(BadMail::Blocked)) => {}
                    Err(error) if is_mails_fault(&error) => problems.push(Warning::Note(format!(
                        "mail {number} in your account was left there: {error}"
                    ))),
                    outcome => drop(outcome?),
                }
                last = number;
                self.store.write_async(move |db| db.set_meta(&key, number)).await?;
            }
        }
        Ok(problems)
    }
}
