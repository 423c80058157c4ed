//! Taking in the new mails of the owner's account.
//!
//! A mail that is large, or that cannot be had now, is put off: it is noted and passed, and tried
//! after the others. So it holds up none of them, and is not lost.

use std::{
    collections::{BTreeMap, HashSet},
    convert::Infallible,
    future::pending,
    time::Duration,
};

use tokio::time::sleep;

use super::{
    MAX_MAIL_BYTES,
    account::{Account, PATIENCE},
    imap::{Fault, ImapFolder, PIECE},
    incoming::is_mails_fault,
    outage::{Outage, SHORT_PATIENCE, kept_waiting},
    read::Mail,
};
use crate::{
    delivery::Courier,
    error::{BadMail, Error, MailError, Result, TooLarge, Warning},
    ledger::Route,
    os::blocking::Blocking,
    store::{Db, Json},
};

/// After a failure, so that a wrong password does not get the account locked.
const RECONNECT: Duration = Duration::from_secs(120);

/// The mails that one search covers. A server may have to open each of them.
const SEARCHED_AT_ONCE: usize = 1000;

/// How far a folder has been read.
#[derive(Clone, PartialEq)]
struct Place {
    /// Each mail up to this number was dealt with or put off.
    last: u32,
    put_off: BTreeMap<u32, Outage>,
}

/// One pass over a folder.
struct Reading<'a> {
    courier: &'a Courier,
    folder: &'a mut ImapFolder,
    problems: &'a mut Vec<Warning>,
    /// A connection has had to be replaced. If another fails, it is the server and not a mail.
    reopened: bool,
}

/// What became of a try at one mail.
enum Tried {
    Done,
    Large,
    Unfetched(Fault),
    /// It was fetched, and this node could not keep it.
    Untaken(Error),
}

impl Courier {
    /// Takes in the account's new mails, and returns what went wrong.
    pub(in crate::delivery) async fn fetch_mail(&self) -> Vec<Warning> {
        let mut problems = Vec::new();
        let fetched = async {
            let account = self.store.blocking(|store| Ok(Account::of(store))).await?;
            let Some(server) = account.0.imap.clone() else { return Ok(()) };
            self.store.read_async(move |db| Outage::check(db, &server)).await?;
            let read = async {
                let Some(mut folder) = account.folder(SHORT_PATIENCE).await? else { return Ok(()) };
                self.read_folder(&mut folder, &mut problems).await?;
                folder.close().await;
                Ok(())
            };
            self.note_outage(&account, read.await).await
        };
        let failure = fetched.await.err();
        problems.extend(failure.map(Warning::Failed));
        problems
    }

    /// Takes in mails as they arrive at whichever account is set, for as long as it is polled.
    pub(in crate::delivery) async fn watch_mail(&self) -> Result<Infallible> {
        self.following(|db| Ok(Account::of(db)), |account| self.attend_account(account)).await
    }

    async fn attend_account(&self, account: Account) -> Infallible {
        loop {
            let watched = async {
                let Some(mut folder) = account.folder(PATIENCE).await? else {
                    return pending().await;
                };
                let mut said = HashSet::new();
                loop {
                    let mut problems = Vec::new();
                    let read = self.read_folder(&mut folder, &mut problems).await;
                    problems.retain(|problem| said.insert((self.store.explain)(problem)));
                    problems.into_iter().for_each(|problem| self.store.warn(problem));
                    self.note_outage(&account, Ok(read?)).await?;
                    folder.changed().await?;
                }
            };
            self.store.log_failure(self.note_outage(&account, watched.await).await);
            sleep(RECONNECT).await;
        }
    }

    /// Records what `outcome` says of the account's IMAP server, and passes it on.
    async fn note_outage(&self, account: &Account, outcome: Result<()>) -> Result<()> {
        let server = account.0.imap.clone().unwrap_or_default();
        let silence = outcome.as_ref().err().filter(|it| kept_waiting(it)).map(Error::to_string);
        self.store.write_async(move |db| Outage::note(db, &server, silence)).await?;
        outcome
    }

    async fn read_folder(
        &self,
        folder: &mut ImapFolder,
        problems: &mut Vec<Warning>,
    ) -> Result<()> {
        let mut reading = Reading { courier: self, folder, problems, reopened: false };
        let tried = reading.new_mails().await?;
        for (number, outage) in reading.update(|_| {}).await?.put_off {
            if outage.left(self.store.now()) == 0 && !tried.contains(&number) {
                let outcome = reading.try_mail(number, usize::MAX).await;
                reading.record(number, outcome).await?;
            }
        }
        let waiting = reading.update(|_| {}).await?.put_off.into_iter();
        problems.extend(waiting.filter(|(_, outage)| !outage.why.is_empty()).map(
            |(number, Outage { why, .. })| {
                Warning::Failed(MailError::PutOff { number, why }.into())
            },
        ));
        Ok(())
    }
}

impl Reading<'_> {
    /// Goes through the mails that are new, and returns those that it tried to fetch.
    async fn new_mails(&mut self) -> Result<HashSet<u32>> {
        let Place { last, put_off } = self.update(|_| {}).await?;
        let first = put_off.keys().copied().fold(last.saturating_add(1), u32::min);
        let mut numbers = self.folder.since(first).await?;
        let gone: Vec<u32> =
            put_off.into_keys().filter(|number| numbers.binary_search(number).is_err()).collect();
        self.update(move |place| place.put_off.retain(|number, _| !gone.contains(number))).await?;
        numbers.retain(|&number| number > last);
        let mut tried = HashSet::new();
        for batch in numbers.chunks(SEARCHED_AT_ONCE) {
            let (first, end) = (batch[0], batch[batch.len() - 1]);
            for number in self.folder.ours(first, end).await? {
                if (first..=end).contains(&number) {
                    let patience = self.folder.allow(SHORT_PATIENCE);
                    let outcome = self.try_mail(number, PIECE).await;
                    self.folder.allow(patience);
                    tried.extend((!matches!(outcome, Tried::Large)).then_some(number));
                    self.record(number, outcome).await?;
                }
            }
            // The newest mails are searched again, since a server's index may not have them yet.
            if numbers.last() != Some(&end) {
                self.update(move |place| place.last = place.last.max(end)).await?;
            }
        }
        Ok(tried)
    }

    /// Takes a mail in, unless it has more than `largest` bytes.
    async fn try_mail(&mut self, number: u32, largest: usize) -> Tried {
        let fetched = match self.folder.size(number).await {
            Ok(size) if size > largest => return Tried::Large,
            Ok(size) => self.folder.fetch(number, size).await,
            Err(fault) => Err(fault),
        };
        let bytes = match fetched {
            Ok(bytes) => bytes,
            Err(fault) => return Tried::Unfetched(fault),
        };
        let taken = self.courier.blocking(|courier| {
            let bytes = bytes.ok_or(TooLarge::IncomingMail { limit: MAX_MAIL_BYTES })?;
            courier.take_mail(&Mail::fetched(&bytes), Route::Email)
        });
        match taken.await {
            Ok(_) | Err(Error::BadMail(BadMail::Blocked)) => {}
            Err(error) if is_mails_fault(&error) => self.problems.push(Warning::Note(format!(
                "mail {number} in your account was left there: {error}"
            ))),
            Err(error) => return Tried::Untaken(error),
        }
        Tried::Done
    }

    /// Passes a mail, and leaves the folder fit for the next.
    async fn record(&mut self, number: u32, outcome: Tried) -> Result<()> {
        let (done, now) = (matches!(outcome, Tried::Done), self.courier.store.now());
        let refused = matches!(outcome, Tried::Unfetched(Fault::Refused(_)));
        let broke = !refused && matches!(outcome, Tried::Unfetched(_));
        let error = match outcome {
            Tried::Done | Tried::Large => None,
            Tried::Unfetched(fault) => Some(self.folder.error(fault)),
            Tried::Untaken(error) => Some(error),
        };
        let why = error.as_ref().map(Error::to_string);
        let pass = move |place: &mut Place| {
            place.last = place.last.max(number);
            let mut outage = place.put_off.remove(&number).unwrap_or_default();
            // A refusal costs no time, so it earns no pause.
            if why.is_some() && !refused {
                outage.fail(now);
            }
            outage.why = why.unwrap_or_default();
            place.put_off.extend((!done).then_some((number, outage)));
        };
        self.update(pass).await?;
        match error.filter(|_| broke) {
            Some(error) if std::mem::replace(&mut self.reopened, true) => Err(error),
            Some(_) => self.folder.reopen().await,
            None => Ok(()),
        }
    }

    /// Changes the folder's place in one transaction, since other processes read the folder too.
    async fn update(&mut self, change: impl FnOnce(&mut Place) + Send + 'static) -> Result<Place> {
        let name = self.folder.name();
        let (last, put_off) = (format!("imap {name}"), format!("imap put off {name}"));
        let update = move |db: &Db| {
            let before = Place {
                last: db.meta(&last)?.unwrap_or(0),
                put_off: db.meta(&put_off)?.map(|Json(mails)| mails).unwrap_or_default(),
            };
            let mut place = before.clone();
            change(&mut place);
            if place != before {
                db.set_meta(&last, place.last)?;
                db.set_meta(&put_off, Json(&place.put_off))?;
            }
            Ok(place)
        };
        self.courier.store.write_async(update).await
    }
}
