//! A folder of the owner's account. `EXAMINE` and `BODY.PEEK` leave it as it was.

mod link;

use std::time::Duration;

use async_imap::imap_proto::{AttributeValue, MailboxDatum, Response, ResponseCode};
use data_encoding::BASE64_NOPAD;

pub(super) use self::link::Fault;
use self::link::{Link, quoted};
use super::{
    MAX_MAIL_BYTES,
    account::{Account, MailServer, setting},
    login::Login,
    status::one_line,
};
use crate::error::{Error, MailError, PASSWORD_VARIABLE, Result};

/// A mail that meets one of these is fetched. Our mails have the word in their subject and ids, and
/// a reply or a forward keeps at least one. A bounce may have it only in the mail that it returns.
const OURS: [&str; 9] = [
    "SUBJECT hnode",
    "HEADER References hnode",
    "HEADER In-Reply-To hnode",
    "FROM daemon",
    "FROM postmaster",
    "HEADER Content-Type delivery-status",
    "(HEADER Return-Path \"<>\" BODY hnode)",
    "(HEADER X-Failed-Recipients @ BODY hnode)",
    "(OR OR SUBJECT deliver SUBJECT fail SUBJECT returned BODY hnode)",
];

/// The longest that a new mail goes unnoticed while we wait for one.
const POLL: Duration = Duration::from_secs(30);

/// A larger mail is fetched in pieces, each in its own time, which tells a long download from one
/// that hangs.
pub(super) const PIECE: usize = 512 * 1024;

/// A mail folder, open for reading.
pub(super) struct ImapFolder {
    link: Link,
    server: MailServer,
    login: Login,
    folder: String,
    /// Within one `UIDVALIDITY`, a later mail has a higher number.
    validity: u32,
}

impl Account {
    /// Logs in, if IMAP is set up. `patience` is how long the server may take over one step.
    pub(super) async fn folder(&self, patience: Duration) -> Result<Option<ImapFolder>> {
        let Some(imap) = &self.0.imap else { return Ok(None) };
        let server = MailServer::parse("imap", imap, 143, 993)?;
        let needs = format!(
            "needs a login: set {PASSWORD_VARIABLE}, `password_command` or `token_command`"
        );
        let login = self.login().await?.ok_or_else(|| setting("imap", &needs))?;
        let folder = self.0.folder.as_deref().unwrap_or("INBOX").trim().to_owned();
        let (link, validity) = enter(&server, &login, &folder, patience).await?;
        Ok(Some(ImapFolder { link, server, login, folder, validity }))
    }
}

impl ImapFolder {
    /// What the numbers of its mails are good for.
    pub fn name(&self) -> String {
        format!("{} {} {} {}", self.login.user, self.server, self.folder, self.validity)
    }

    /// The numbers of all mails from `first` on, oldest first.
    pub async fn since(&mut self, first: u32) -> Result<Vec<u32>> {
        let mut numbers = self.search(&format!("UID {first}:*")).await?;
        // `n:*` always includes the newest mail, even one below n.
        numbers.retain(|&number| number >= first);
        Ok(numbers)
    }

    /// The numbers from `first` to `last` of the mails that may concern us, oldest first.
    pub async fn ours(&mut self, first: u32, last: u32) -> Result<Vec<u32>> {
        let any = "OR ".repeat(OURS.len() - 1) + &OURS.join(" ");
        self.search(&format!("UID {first}:{last} {any}")).await
    }

    /// A mail's size, which some servers only estimate.
    pub async fn size(&mut self, number: u32) -> Result<usize, Fault> {
        let size = |item: &AttributeValue| match item {
            AttributeValue::Rfc822Size(size) => Some(*size as usize),
            _ => None,
        };
        self.item(number, "RFC822.SIZE", size).await
    }

    /// A mail of about `size` bytes, or nothing if it is over the limit.
    pub async fn fetch(&mut self, number: u32, size: usize) -> Result<Option<Vec<u8>>, Fault> {
        let body = |item: &AttributeValue| match item {
            AttributeValue::BodySection { data, .. } => data.as_deref().map(<[u8]>::to_vec),
            _ => None,
        };
        if size <= PIECE {
            return self.item(number, "BODY.PEEK[]", body).await.map(Some);
        }
        let mut mail = Vec::new();
        while size.max(mail.len()) as u64 <= MAX_MAIL_BYTES {
            let piece = format!("BODY.PEEK[]<{}.{PIECE}>", mail.len());
            let piece = self.item(number, &piece, body).await?;
            mail.extend(&piece);
            if piece.len() != PIECE {
                return Ok(Some(mail));
            }
        }
        Ok(None)
    }

    /// Sets how long the server may take over one step, and returns what that was.
    pub fn allow(&mut self, patience: Duration) -> Duration {
        std::mem::replace(&mut self.link.patience, patience)
    }

    /// Replaces a connection that broke or hangs.
    pub async fn reopen(&mut self) -> Result<()> {
        let (link, validity) =
            enter(&self.server, &self.login, &self.folder, self.link.patience).await?;
        self.link = link;
        match validity == self.validity {
            true => Ok(()),
            false => Err(self.error(Fault::Broken("it has numbered its mails anew".into()))),
        }
    }

    /// Returns when the folder may have a new mail.
    pub async fn changed(&mut self) -> Result<()> {
        let waited = match self.link.idle(POLL).await {
            Err(Fault::Refused(_)) => {
                tokio::time::sleep(POLL).await;
                self.link.run("NOOP", |_| {}).await
            }
            waited => waited,
        };
        waited.map_err(|fault| self.error(fault))
    }

    /// Says goodbye. All was read by then, so a failure costs nothing.
    pub async fn close(mut self) {
        self.allow(Duration::from_secs(1));
        self.link.run("LOGOUT", |_| {}).await.ok();
    }

    pub fn error(&self, fault: Fault) -> Error {
        unusable(&self.server, fault)
    }

    async fn search(&mut self, keys: &str) -> Result<Vec<u32>> {
        let mut numbers = Vec::new();
        let found = |response: &Response| {
            if let Response::MailboxData(MailboxDatum::Search(found)) = response {
                numbers.extend(found);
            }
        };
        let searched = self.link.run(&format!("UID SEARCH {keys}"), found).await;
        searched.map_err(|fault| self.error(fault.of("the search")))?;
        numbers.sort_unstable();
        Ok(numbers)
    }

    async fn item<T: Send>(
        &mut self,
        number: u32,
        item: &str,
        pick: fn(&AttributeValue) -> Option<T>,
    ) -> Result<T, Fault> {
        let mut found = None;
        let look = |response: &Response| {
            if let Response::Fetch(_, items) = response
                && items.contains(&AttributeValue::Uid(number))
            {
                found = found.take().or_else(|| items.iter().find_map(pick));
            }
        };
        let fetched = self.link.run(&format!("UID FETCH {number} {item}"), look).await;
        fetched.map_err(|fault| fault.of("the request"))?;
        found.ok_or_else(|| Fault::Refused("it did not send the mail".into()))
    }
}

impl Fault {
    /// Names what a refusal was of.
    fn of(self, what: &str) -> Fault {
        match self {
            Fault::Refused(why) => Fault::Refused(format!("it refused {what}: {why}")),
            other => other,
        }
    }
}

/// Logs in and opens `folder`. Returns the link and the folder's `UIDVALIDITY`.
async fn enter(
    server: &MailServer,
    login: &Login,
    folder: &str,
    patience: Duration,
) -> Result<(Link, u32)> {
    let mut link = Link::open(server, patience).await.map_err(|fault| unusable(server, fault))?;
    link.log_in(login).await.map_err(|fault| match fault {
        Fault::Refused(why) => login.refused(server, &why),
        Fault::Broken(why) => unusable(server, Fault::Broken(login.hide(&why))),
        silent => unusable(server, silent),
    })?;
    let name = modified_utf7(folder);
    let mut opened = examine(&mut link, &name).await;
    // The setting may hold the name as the server lists it, encoded already.
    if matches!(opened, Err(Fault::Refused(_))) && folder.is_ascii() && name != folder {
        opened = examine(&mut link, folder).await.or(opened);
    }
    let refused = |fault: Fault| unusable(server, fault.of(&format!("the folder {folder}")));
    Ok((link, opened.map_err(refused)?))
}

async fn examine(link: &mut Link, name: &str) -> Result<u32, Fault> {
    let mut validity = 0;
    let look = |response: &Response| {
        if let Response::Data { outcome, .. } = response
            && let Some(ResponseCode::UidValidity(given)) = outcome.code
        {
            validity = given;
        }
    };
    link.run(&format!("EXAMINE {}", quoted(name)), look).await?;
    Ok(validity)
}

/// A folder's name as RFC 3501 writes it, in section 5.1.3.
fn modified_utf7(name: &str) -> String {
    let is_plain = |unit: &u16| (0x20..0x7f).contains(unit);
    let units: Vec<u16> = name.encode_utf16().collect();
    let encode = |run: &[u16]| {
        if run.iter().all(is_plain) {
            return String::from_utf16_lossy(run).replace('&', "&-");
        }
        let bytes: Vec<u8> = run.iter().flat_map(|unit| unit.to_be_bytes()).collect();
        format!("&{}-", BASE64_NOPAD.encode(&bytes).replace('/', ","))
    };
    units.chunk_by(|a, b| is_plain(a) == is_plain(b)).map(encode).collect()
}

fn unusable(server: &MailServer, fault: Fault) -> Error {
    let (server, silent) = (server.to_string(), matches!(fault, Fault::Silent(_)));
    let (Fault::Refused(why) | Fault::Broken(why) | Fault::Silent(why)) = fault;
    MailError::CannotFetch { server, why: one_line(&why), silent }.into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_folder_is_named_in_modified_utf7() {
        for (name, encoded) in [
            ("~peter/mail/台北/日本語", "~peter/mail/&U,BTFw-/&ZeVnLIqe-"),
            ("R&D", "R&-D"),
            ("📬\r\n", "&2D3c7AANAAo-"),
        ] {
            assert_eq!(modified_utf7(name), encoded);
        }
    }
}
