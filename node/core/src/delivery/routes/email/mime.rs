//! Lays a mail out as MIME: its text as plain and as HTML, the signed bundle, and its files.

use hnode_protocol::envelope::Part;
use lettre::{
    Message,
    message::{
        Attachment, Body, Mailbox, MultiPart,
        header::{ContentTransferEncoding, ContentType, HeaderName, HeaderValue},
    },
};
use pulldown_cmark::{Event, Parser, Tag, TagEnd};

use super::{BUNDLE_FILE, armor, split::split};
use crate::error::{Error, MailError, Result};

/// A larger block is attached, since webmail cuts a body off at about 100 KB.
const MAX_INLINE_BLOCK: usize = 48 * 1024;

/// Keeps a subject readable in a listing, and its line within what servers accept.
const MAX_HEADER_CHARS: usize = 120;

/// A server may replace `Message-ID`. This copy still tells which mail a bounce returns.
const OWN_ID: HeaderName = HeaderName::new_from_ascii_str("Hnode-Message-ID");

/// Everything that one mail says.
pub(crate) struct MimeMail<'a> {
    pub from: &'a Mailbox,
    pub to: &'a Mailbox,
    pub subject: &'a str,
    /// Without angle brackets, as are `references`, the thread's earlier mails, oldest first.
    pub message_id: &'a str,
    pub references: &'a [String],
    /// Markdown.
    pub text: &'a str,
    /// The bundle's attachments and its excerpt, for a reader without hnode.
    pub files: Vec<(String, Vec<u8>)>,
    pub bundle: &'a [u8],
    /// The parts that the bundle's header lists.
    pub parts: &'a [Part],
}

impl MimeMail<'_> {
    /// The mail as it goes to a server or into an `.eml` file.
    pub(crate) fn format(self) -> Result<Vec<u8>> {
        let block = armor::wrap(self.bundle)?;
        // In any other encoding a server may change line endings, and the file no longer has its hash.
        let encode = |(name, bytes)| {
            let body = Body::new_with_encoding(bytes, ContentTransferEncoding::Base64);
            Ok((name, body.map_err(|_| invalid("a file cannot be encoded"))?))
        };
        let mut files: Vec<_> = self.files.into_iter().map(encode).collect::<Result<_>>()?;
        let (mut text, mut html) = (self.text.to_owned(), html(self.text));
        if block.len() <= MAX_INLINE_BLOCK {
            text = format!("{text}\n\n{block}");
            html = format!("{html}<pre style=\"color:#888;font-size:9px\">\n{block}</pre>\n");
        } else {
            let block = split(self.bundle, self.parts).map_or(Ok(block), |it| armor::wrap(&it))?;
            files.push((BUNDLE_FILE.to_owned(), Body::new(block)));
        }
        let html = format!(
            "<!doctype html>\n<html><body style=\"font-family:sans-serif;max-width:46em\">\n{html}</body></html>\n"
        );
        let mut body = MultiPart::alternative_plain_html(text, html);
        if !files.is_empty() {
            // Any text type would let a server change line endings or the character set.
            let kind = ContentType::parse("application/octet-stream").map_err(invalid)?;
            body = files.into_iter().fold(
                MultiPart::mixed().multipart(body),
                |body, (name, bytes)| {
                    body.singlepart(Attachment::new(header_text(&name)).body(bytes, kind.clone()))
                },
            );
        }

        let named = |mailbox: &Mailbox| {
            let name = mailbox.name.as_deref().map(header_text).filter(|name| !name.is_empty());
            Mailbox::new(name, mailbox.email.clone())
        };
        let id = format!("<{}>", self.message_id);
        let mut mail = Message::builder()
            .from(named(self.from))
            .to(named(self.to))
            .subject(header_text(self.subject))
            .message_id(Some(id.clone()))
            .raw_header(HeaderValue::new(OWN_ID, id));
        let references: Vec<String> = self
            .references
            .iter()
            .filter(|id| is_message_id(id))
            .map(|id| format!("<{id}>"))
            .collect();
        if let [_, .., parent] = references.as_slice() {
            mail = mail.in_reply_to(parent.clone());
        }
        if !references.is_empty() {
            mail = mail.references(references.join(" "));
        }
        Ok(mail.multipart(body).map_err(invalid)?.formatted())
    }
}

/// One line with no control character, and no `=?`, which a reader would decode as an encoded word.
fn header_text(text: &str) -> String {
    let words: Vec<&str> = text
        .split(|c: char| c.is_control() || c.is_whitespace())
        .filter(|word| !word.is_empty())
        .collect();
    words.join(" ").replace("=?", "= ?").chars().take(MAX_HEADER_CHARS).collect()
}

/// Other people's mails supply ids, and these go back into our headers.
fn is_message_id(id: &str) -> bool {
    id.len() <= 250
        && id.contains('@')
        && !id.contains("=?")
        && id.bytes().all(|b| b.is_ascii_graphic() && !b"<>".contains(&b))
}

/// Headings, lists and code are formatted. Markup stays text, and nothing is linked or loaded.
fn html(markdown: &str) -> String {
    let mut targets = Vec::new();
    let events = Parser::new(markdown).map(|event| match event {
        Event::Html(raw) | Event::InlineHtml(raw) => Event::Text(raw),
        Event::SoftBreak => Event::HardBreak,
        Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
            targets.push(dest_url);
            Event::Text("".into())
        }
        Event::End(TagEnd::Link | TagEnd::Image) => {
            Event::Text(format!(" ({})", targets.pop().unwrap_or("".into())).into())
        }
        other => other,
    });
    let mut html = String::new();
    pulldown_cmark::html::push_html(&mut html, events);
    html
}

fn invalid(error: impl std::fmt::Display) -> Error {
    MailError::CannotCompose(error.to_string()).into()
}

#[cfg(test)]
mod tests {
    use mail_parser::MessageParser;

    use super::*;
    use crate::delivery::routes::email::Mail;

    fn format(name: &str, subject: &str, references: &[String], bundle: &[u8]) -> Vec<u8> {
        let from = Mailbox::new(Some(name.to_owned()), "alice@example.com".parse().unwrap());
        let to = "bob@example.com".parse().unwrap();
        let files = vec![(name.to_owned(), b"a\nb".to_vec())];
        MimeMail {
            from: &from,
            to: &to,
            subject,
            message_id: "1@example.com",
            references,
            text: "# 你好",
            files,
            bundle,
            parts: &[],
        }
        .format()
        .unwrap()
    }

    #[test]
    fn no_text_becomes_a_header() {
        for evil in [
            "x\r\nBcc: eve@example.com",
            "x\nBcc: eve@example.com\n\nbody",
            "=?utf-8?q?=0D=0ABcc:_eve?=",
            "\" <eve@example.com>, \"\0\u{2028}说",
        ] {
            let raw =
                format(evil, evil, &["root@example.com".to_owned(), evil.to_owned()], b"bundle");
            let mail = MessageParser::default().parse(&raw).unwrap();
            let mut names: Vec<&str> = mail.headers().iter().map(|header| header.name()).collect();
            names.sort_unstable();
            assert_eq!(
                names,
                [
                    "Content-Type",
                    "Date",
                    "From",
                    "Hnode-Message-ID",
                    "MIME-Version",
                    "Message-ID",
                    "References",
                    "Subject",
                    "To"
                ]
            );
            assert!(!mail.subject().unwrap().contains(char::is_control));
            let senders: Vec<_> =
                mail.from().unwrap().iter().map(|from| from.address().unwrap()).collect();
            assert_eq!(senders, ["alice@example.com"]);
            assert_eq!(mail.references().as_text_list().unwrap(), ["root@example.com"]);
        }
    }

    #[test]
    fn a_large_bundle_is_attached_once() {
        let mut rng = fastrand::Rng::with_seed(1);
        let bundle: Vec<u8> = (0..200_000).map(|_| rng.u8(..)).collect();
        let raw = format("Alice", "big", &[], &bundle);
        assert!(raw.len() < 2 * bundle.len(), "{}", raw.len());
        assert_eq!(Mail::parse(&raw).unwrap().bundle().unwrap(), Some(bundle));
    }

    #[test]
    fn markup_stays_text() {
        let html = html(
            "# T\n<script>x</script>\n\n![i](http://example.com/i.png) [a](javascript:x) <b onclick=y>",
        );
        assert!(
            html.contains("<h1>T</h1>")
                && html.contains("&lt;script&gt;")
                && html.contains("a (javascript:x)"),
            "{html}"
        );
        assert!(["<script", "<img", "<a ", "<b "].iter().all(|tag| !html.contains(tag)), "{html}");
    }
}
