//! Reads a mail as servers deliver it and as people save, forward or paste it.

use std::collections::HashMap;

use hnode_protocol::Hash;
use mail_parser::{
    Encoding, HeaderValue, Message, MessageParser, MessagePart, MimeHeaders, PartType,
    decoders::{base64::base64_decode, html::html_to_text},
};

use super::{
    BUNDLE_FILE, MAX_BUNDLE_BYTES, armor,
    automatic::{Automatic, returned},
    split,
};
use crate::{
    error::{BadMail, Result},
    os::text_file,
    text,
};

/// How deep a mail may lie in mails that forward it.
const MAX_NESTING: usize = 8;

/// The texts with a block that are tried in one mail. A kilobyte may unpack to a whole bundle's size,
/// and anyone can send a mail. One of ours has two, and each forward of it may add two more.
const MAX_BLOCKS: usize = 32;

/// How an Outlook `.msg` file starts.
const COMPOUND_FILE: &[u8] = b"\xd0\xcf\x11\xe0";

/// A mail, or a text file read as a mail without headers. Nothing in it is verified.
#[derive(Debug, Default)]
pub struct Mail {
    pub from: Option<String>,
    pub subject: Option<String>,
    pub message_id: Option<String>,
    /// The ids in `References` and `In-Reply-To`.
    pub parents: Vec<String>,
    /// The readable body.
    pub text: String,
    /// What it says, if no person wrote it.
    pub(super) automatic: Option<Automatic>,
    /// The ids of the mail that it returns, if it is a server's.
    pub(super) returned: Vec<String>,
    /// Of all its bytes, if it is a server's.
    pub(super) hash: Option<Hash>,
    /// The texts in which a block begins, the likeliest first.
    blocks: Vec<String>,
    /// Every attachment that a bundle may lack.
    files: HashMap<Hash, Vec<u8>>,
}

impl Mail {
    pub fn parse(bytes: &[u8]) -> Result<Mail> {
        if bytes.starts_with(COMPOUND_FILE) {
            return Err(BadMail::Outlook.into());
        }
        // A mail names its own character sets, so it is decoded here only if an editor saved it again.
        let resaved = bytes.starts_with(b"\xef\xbb\xbf")
            || bytes.iter().take(8).any(|&b| b == 0)
            || !bytes.contains(&b'\n');
        let decoded = if resaved { Some(text_file::decode(bytes)?) } else { None };
        let raw = decoded.as_ref().map_or(bytes, String::as_bytes).trim_ascii_start();
        let Some(message) =
            MessageParser::default().parse(raw).filter(|message| is_mail(raw, message))
        else {
            let text = decoded.map_or_else(|| text_file::decode(bytes), Ok)?;
            let text = if is_html(&text) { plain(&text) } else { text };
            return Ok(Mail { blocks: vec![text.clone()], text, ..Mail::default() });
        };
        Ok(Mail::of(&message))
    }

    /// A mail as a server holds it, which is one whatever headers it lacks.
    pub fn fetched(bytes: &[u8]) -> Mail {
        MessageParser::default().parse(bytes).as_ref().map(Mail::of).unwrap_or_default()
    }

    fn of(message: &Message) -> Mail {
        let mut mail = Mail {
            from: message
                .from()
                .and_then(|from| from.first()?.address())
                .map(|from| text::line(from).to_lowercase()),
            subject: message.subject().map(text::line),
            message_id: message.message_id().map(str::to_owned),
            parents: [message.references(), message.in_reply_to()]
                .into_iter()
                .flat_map(ids)
                .collect(),
            ..Mail::default()
        };
        mail.take_parts(message, 0);
        mail.automatic = Automatic::of(message, &mail.text);
        if mail.is_from_server() {
            mail.returned = returned(message);
            mail.hash = Some(Hash::of(&message.raw_message));
        }
        mail
    }

    pub(super) fn is_from_server(&self) -> bool {
        self.automatic.as_ref().is_some_and(|automatic| *automatic != Automatic::Reply)
    }

    /// The signed envelope. One part may be damaged where another, such as the HTML, is whole.
    pub fn bundle(&self) -> Result<Option<Vec<u8>>> {
        self.find(|part| {
            let bundle = armor::unwrap(part, MAX_BUNDLE_BYTES)?;
            bundle.map(|bundle| split::join(bundle, &self.files)).transpose()
        })
    }

    /// What the writer of a reply added, without the mail that they quote below it.
    pub fn fresh_text(&self) -> String {
        let mut lines: Vec<&str> = armor::before(&self.text).lines().collect();
        let is_rule = |line: &str| {
            line.contains("-----Original Message-----") || line.starts_with("________________")
        };
        let is_copy = |pair: &[&str]| {
            pair[0].starts_with("From: ")
                && ["Sent: ", "Date: "].iter().any(|name| pair[1].starts_with(name))
        };
        let copy = lines
            .iter()
            .position(|line| is_rule(line))
            .or_else(|| lines.windows(2).position(is_copy));
        lines.truncate(copy.unwrap_or(lines.len()));
        // Quotations between the writer's own lines stay, since the answers lean on them.
        let own = lines
            .iter()
            .rposition(|line| !line.trim().is_empty() && !line.trim_start().starts_with('>'));
        if let Some(last) = own {
            let quotes = lines[last + 1..].iter().any(|line| !line.trim().is_empty());
            let attribution = quotes && last > 0 && lines[last].trim_end().ends_with([':', '：']);
            lines.truncate(last + usize::from(!attribution));
        }
        lines.join("\n").trim().to_owned()
    }

    pub(super) fn find<T>(&self, read: impl Fn(&str) -> Result<Option<T>>) -> Result<Option<T>> {
        let mut first_error = None;
        for part in &self.blocks {
            match read(part) {
                Ok(None) => {}
                Ok(found) => return Ok(found),
                Err(error) => first_error = first_error.or(Some(error)),
            }
        }
        first_error.map_or(Ok(None), Err)
    }

    fn take_parts(&mut self, message: &Message, depth: usize) {
        let body = message.text_bodies().filter_map(|part| match &part.body {
            PartType::Text(text) => Some(text.replace("\r\n", "\n")),
            PartType::Html(html) => Some(plain(html)),
            _ => None,
        });
        for text in body {
            match self.text.is_empty() {
                true => self.text += text.trim(),
                false => self.text.extend(["\n\n", text.trim_end()]),
            }
        }
        let known = self.blocks.len();
        for part in &message.parts {
            let name = part.attachment_name().unwrap_or_default().to_lowercase();
            if !name.is_empty() && name != BUNDLE_FILE {
                let forms = as_sent(message, part).into_iter();
                self.files.extend(forms.map(|bytes| (Hash::of(&bytes), bytes)));
            }
            let (place, text) = match &part.body {
                _ if name == BUNDLE_FILE => {
                    (0, String::from_utf8_lossy(part.contents()).into_owned())
                }
                PartType::Text(text) => (self.blocks.len(), text.to_string()),
                PartType::Html(html) => (self.blocks.len(), plain(html)),
                _ => continue,
            };
            if armor::is_in(&text) {
                self.blocks.insert(place, text);
                self.blocks.truncate(MAX_BLOCKS);
            }
        }
        // A mail with a bundle of its own may carry another as a file; that one is not the handoff.
        if depth == MAX_NESTING || self.blocks.len() > known && matches!(self.bundle(), Ok(Some(_)))
        {
            return;
        }
        for part in &message.parts {
            if let Some(inner) = part.message() {
                self.take_parts(inner, depth + 1);
            } else if part
                .attachment_name()
                .is_some_and(|name| name.to_lowercase().ends_with(".eml"))
                && let Some(inner) = MessageParser::default().parse(part.contents())
            {
                self.take_parts(&inner, depth + 1);
            }
        }
    }
}

/// What an attachment's bytes may have been. A program that forwards it may call it text, and then
/// its character set must not be decoded, and its line endings may have changed.
fn as_sent(message: &Message, part: &MessagePart) -> Vec<Vec<u8>> {
    let raw = message.raw_message.get(part.offset_body as usize..part.offset_end as usize);
    match (&part.body, part.encoding) {
        (PartType::Binary(bytes) | PartType::InlineBinary(bytes), Encoding::Base64) => {
            vec![bytes.to_vec()]
        }
        (_, Encoding::Base64) => Vec::from_iter(raw.and_then(base64_decode)),
        _ => {
            let bare = String::from_utf8_lossy(part.contents()).replace("\r\n", "\n");
            vec![part.contents().to_vec(), bare.replace('\n', "\r\n").into(), bare.into()]
        }
    }
}

/// Notes may well start with `Task: …`, and a pasted mail with `From: …`; only a real mail has these headers.
fn is_mail(raw: &[u8], message: &Message) -> bool {
    let name = raw.split(|b| b": ".contains(b)).next().unwrap_or_default();
    name.iter().all(|b| b.is_ascii_alphanumeric() || *b == b'-')
        && ["Message-ID", "MIME-Version", "Content-Type"]
            .into_iter()
            .any(|name| message.header(name).is_some())
}

fn is_html(text: &str) -> bool {
    let start: String = text.trim_start().chars().take(16).flat_map(char::to_lowercase).collect();
    ["<!doctype", "<html", "<head", "<meta", "<body", "<div", "<table", "<p>"]
        .iter()
        .any(|tag| start.starts_with(tag))
}

/// The library ends a line only at `<br>` and `</p>`.
fn plain(html: &str) -> String {
    let ends = ["</div>", "</li>", "</tr>", "</h1>", "</h2>", "</h3>", "</pre>"];
    html_to_text(
        &ends.iter().fold(html.to_owned(), |html, end| html.replace(end, &format!("{end}<br>"))),
    )
}

fn ids(header: &HeaderValue) -> Vec<String> {
    header.as_text_list().unwrap_or_default().iter().map(|id| id.to_string()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fresh(text: &str) -> String {
        Mail { text: text.to_owned(), ..Mail::default() }.fresh_text()
    }

    #[test]
    fn a_reply_loses_only_the_quoted_mail() {
        assert_eq!(
            fresh("7 or 30 days?\n\nOn Friday, Alice wrote:\n> # Handoff\n>\n> text\n"),
            "7 or 30 days?"
        );
        assert_eq!(fresh("好的\n\nAlice 写道：\n> text"), "好的");
        assert_eq!(fresh("Yes.\n\nFrom: Alice\nSent: Friday\n\n# Handoff"), "Yes.");
        assert_eq!(
            fresh("> 7 days?\nNo, 30.\n> Redis?\nYes.\n> rest"),
            "> 7 days?\nNo, 30.\n> Redis?\nYes."
        );
        assert_eq!(fresh("I get this:\n> error 5"), "I get this:");
    }

    #[test]
    fn notes_that_look_like_headers_stay_whole() {
        let notes = "Task: rename the flag\nFrom: the meeting\n\nKeep the alias.\n";
        assert_eq!(Mail::parse(notes.as_bytes()).unwrap().text, notes);
    }

    /// A mail that has each of `texts` in an attached mail of its own.
    fn digest<'a>(boundary: &str, texts: impl Iterator<Item = &'a str>) -> String {
        let attached =
            texts.map(|it| format!("--{boundary}\nContent-Type: message/rfc822\n\n{it}\n"));
        let attached = String::from_iter(attached);
        format!("Content-Type: multipart/mixed; boundary={boundary}\n\n{attached}--{boundary}--\n")
    }

    fn has_bundle(mail: &str) -> bool {
        matches!(Mail::fetched(mail.as_bytes()).bundle(), Ok(Some(bundle)) if bundle == b"bundle")
    }

    fn with_bundle() -> String {
        format!("Subject: x\n\n{}", armor::wrap(b"bundle").unwrap())
    }

    #[test]
    fn a_bundle_is_found_behind_any_number_of_mails_but_only_so_many_damaged_blocks() {
        let (whole, damaged) = (with_bundle(), "Subject: x\n\n-----BEGIN HNODE BUNDLE-----");
        for (other, count, is_found) in [
            ("Subject: x\n\nHello", 10_000, true),
            (damaged, MAX_BLOCKS - 1, true),
            (damaged, MAX_BLOCKS, false),
        ] {
            let mail = digest("b", std::iter::repeat_n(other, count).chain([&*whole]));
            assert_eq!(has_bundle(&mail), is_found, "{count}");
        }
    }

    #[test]
    fn a_bundle_is_found_in_eight_forwards_and_no_deeper() {
        let mut mail = with_bundle();
        for depth in 1..=MAX_NESTING + 1 {
            mail = digest(&format!("b{depth}"), [&*mail].into_iter());
            assert_eq!(has_bundle(&mail), depth <= MAX_NESTING, "{depth}");
        }
    }

    #[test]
    fn mangled_mails_never_panic() {
        let block = armor::wrap(b"bundle").unwrap();
        let raw = format!(
            "From: a@example.com\nContent-Type: multipart/mixed; boundary=b\n\n--b\nContent-Type: text/html\n\n<p>é&amp;{block}\n--b--\n"
        );
        assert_eq!(Mail::parse(raw.as_bytes()).unwrap().bundle().unwrap().unwrap(), b"bundle");
        let mut rng = fastrand::Rng::with_seed(3);
        for _ in 0..200 {
            let mut bytes = raw.clone().into_bytes();
            bytes[rng.usize(..raw.len())] = rng.u8(..);
            bytes.truncate(rng.usize(raw.len() / 2..=raw.len()));
            if let Ok(mail) = Mail::parse(&bytes) {
                assert!(mail.fresh_text().len() <= mail.text.len());
                assert!(!matches!(mail.bundle(), Ok(Some(bundle)) if bundle.len() != 6));
            }
        }
    }
}
