//! Tells the mails that no person wrote: bounces (RFC 3464), automatic replies (RFC 3834), and what
//! servers send in their place.

use std::sync::LazyLock;

use mail_parser::{Message, MessageParser, MessagePart, MimeHeaders};
use regex::Regex;

use super::status::one_line;

/// What a mail that no person wrote has to say. Nothing vouches for it.
#[derive(Debug, PartialEq)]
pub(super) enum Automatic {
    /// A mail did not arrive, for this reason.
    Bounce(String),
    /// A server is still trying.
    Delay,
    /// A server says that a mail was delivered, passed on, read or complained of.
    Report,
    /// An out-of-office note, or the like.
    Reply,
}

macro_rules! patterns {
    ($($(#[$doc:meta])* $name:ident = $pattern:literal;)*) => {$(
        $(#[$doc])*
        static $name: LazyLock<Regex> = LazyLock::new(|| compile($pattern));
    )*};
}

patterns! {
    /// A sender that is never a person.
    DAEMON = r"mail(er)?[-_.\ ]?(daemon|delivery) | ^\s*<>";
    /// One that may be.
    OFFICE = r"post_?master | no-?reply";
    OUR_SUBJECT = r"\[hnode\] | \b(re|aw|fwd?):";
    FAILED_SUBJECT = r"undeliver | returned | fail | (not|n't)\ (be\ )?deliver | error\ sending | unzustellbar | non\ remis | 退信";
    DELAYED_SUBJECT = r"delay | warning | still\ being";
    DELAYED_TEXT = r"warning\ (message\ )?only | (has\ been|is)\ delayed | not\ yet\ been\ delivered | will\ (be\ retried|retry|keep\ trying|continue)";
    FINAL_TEXT = r"permanent | given\ up | giving\ up";
    DELIVERED_SUBJECT = r"\bsuccess | return\ receipt | \(relay | ^delivered";
    REPLY_SUBJECT = r"^\W*( auto(matic|mated)?[-\ ]?(reply|response|svar) | auto\s*: | out\ of\ (the\ )?office
        | automatische?\ antw | abwesenheit | réponse\ automatique | respuesta\ automática
        | risposta\ automatica | resposta\ automática | 自动回复 | 自動回覆 | 自動応答 )";
    /// `X-Auto-Response-Suppress` is none of these: Exchange puts it on people's mails too.
    REPLY_HEADER = r"^( auto-submitted:\s*auto-(replied|generated|notified)
        | x-[a-z-]*auto-?(reply|respond)[a-z-]*: | (x-)?precedence:\s*auto.reply
        | x-apple-action:\s*vacation | x-fc-machinegenerated:\s*true
        | (delivered-to|x-post-messageclass):[^@]*autoresponder\s*$ )";
    /// A mailing list puts this on people's mails too.
    BULK_HEADER = r"^(x-)?precedence:\s*(bulk|junk)";
    /// Where the copy of the mail begins, in a bounce that is one text.
    COPY = r"^[\ \t>]*( (received|return-path|message-id|dkim-signature|mime-version):
        | --.*(copy\ of|original\ message|header|unsent\ message) )";
    COPIED_ID = r"^[\ \t>]*[a-z-]*message-id:\s*<?([^\s<>]+)";
    /// A reply of SMTP's, or an enhanced status code.
    CODE = r"(^|[\s:(\#])( [45][0-9][0-9][\ -] | 5\.[0-7]\.[0-9]{1,3}($|[\s)]) )";
    ACTION = r"^action:\s*([a-z]+)";
}

impl Automatic {
    /// Nothing for a person's mail, also one that forwards a bounce. `text` is its readable body.
    pub fn of(message: &Message, text: &str) -> Option<Automatic> {
        let is_on = |value: &str| !["no", "false"].contains(&value.trim().to_lowercase().as_str());
        let headers = message.headers_raw().filter(|(_, value)| is_on(value));
        let headers: Vec<String> = headers.map(|(name, value)| format!("{name}:{value}")).collect();
        let has = |pattern: &Regex| headers.iter().any(|header| pattern.is_match(header));
        let from = message.header_raw("From").unwrap_or_default();
        // What follows is the subject of our own mail, which may have any of the words.
        let subject = OUR_SUBJECT.split(message.subject().unwrap_or_default()).next()?;
        let said = &text[..COPY.find(text).map_or(text.len(), |copy| copy.start())];
        let bounce = |why: &str| Self::Bounce(one_line(why));

        let report = message.parts.iter().find(|part| is_of_type(part, "delivery-status"));
        let report =
            report.map(|part| String::from_utf8_lossy(part.contents())).unwrap_or_default();
        let actions: Vec<_> =
            ACTION.captures_iter(&report).map(|it| it[1].to_lowercase()).collect();
        if actions.iter().any(|action| action.starts_with("fail")) {
            return Some(bounce(&diagnosis(&report).unwrap_or_else(|| reason(said).into())));
        } else if actions.iter().any(|action| action == "delayed") {
            return Some(Self::Delay);
        }
        let other_report = ["disposition-notification", "feedback-report"]
            .iter()
            .any(|kind| message.parts.iter().any(|part| is_of_type(part, kind)));
        let passed_on = ["delivered", "deliverable", "relayed", "expanded"];
        if other_report || actions.iter().any(|action| passed_on.contains(&action.as_str())) {
            return Some(Self::Report);
        }
        if REPLY_SUBJECT.is_match(subject) {
            return Some(Self::Reply);
        }

        // Bounces and automatic replies go out with no return path, so that they get none.
        let no_return = message.header_raw("Return-Path").is_some_and(|path| path.trim() == "<>");
        let is_marked = has(&REPLY_HEADER) || no_return;
        let (failed, delayed) =
            (FAILED_SUBJECT.is_match(subject), DELAYED_SUBJECT.is_match(subject));
        let is_server = DAEMON.is_match(from)
            || message.header("X-Failed-Recipients").is_some()
            || ((is_marked || OFFICE.is_match(from)) && (failed || delayed))
            || (OFFICE.is_match(from) && !subject.is_empty() && message.parts.iter().any(is_copy))
            || (no_return && OFFICE.is_match(from) && CODE.is_match(said));
        if !is_server {
            let is_bulk = has(&BULK_HEADER) && message.header("List-Id").is_none();
            return (is_marked || is_bulk).then_some(Self::Reply);
        }
        Some(if delayed || (DELAYED_TEXT.is_match(said) && !FINAL_TEXT.is_match(said)) {
            Self::Delay
        } else if DELIVERED_SUBJECT.is_match(subject) {
            Self::Report
        } else {
            bounce(reason(said))
        })
    }
}

#[expect(clippy::expect_used, reason = "each pattern is a constant")]
fn compile(pattern: &str) -> Regex {
    Regex::new(&format!("(?imx){pattern}")).expect("the pattern compiles")
}

fn is_copy(part: &MessagePart) -> bool {
    part.is_message() || is_of_type(part, "headers")
}

fn is_of_type(part: &MessagePart, subtype: &str) -> bool {
    part.content_type().and_then(|kind| kind.subtype()).is_some_and(|it| it.ends_with(subtype))
}

/// The recipient that a report says has failed, and the words of the server that refused.
fn diagnosis(report: &str) -> Option<String> {
    let report = report.replace("\r\n", "\n");
    report.split("\n\n").find_map(|group| {
        let group = format!("{}\n\n", group.trim());
        let fields = MessageParser::default().parse_headers(&group)?;
        // Most fields begin with their type, as in `smtp; 550 …`.
        let field = |name| {
            let value = fields.header_raw(name)?;
            Some(value.split_once(';').map_or(value, |(_, value)| value).trim())
        };
        field("Action").filter(|action| action.to_lowercase().starts_with("fail"))?;
        Some(format!("{}: {}", field("Final-Recipient")?, field("Diagnostic-Code")?))
    })
}

/// A bounce's text from the paragraph that has a server's reply, if one has.
fn reason(said: &str) -> &str {
    let before = &said[..CODE.find(said).map_or(0, |code| code.end())];
    let reason = said[before.rfind("\n\n").unwrap_or(0)..].trim();
    if reason.is_empty() { "no reason was given" } else { reason }
}

/// The ids of the mail that a server returns. Those in that mail's own body are another's.
pub(super) fn returned(message: &Message) -> Vec<String> {
    let headers = |part: &MessagePart| match part.message() {
        Some(copy) => copy.headers_raw().map(|(name, value)| format!("{name}:{value}")).collect(),
        None => String::from_utf8_lossy(part.contents()).replace("\r\n", "\n"),
    };
    let ids = |text: String| {
        let from_first = &text[COPIED_ID.find(&text)?.start()..];
        let block = from_first.split("\n\n").next()?;
        Some(COPIED_ID.captures_iter(block).map(|id| id[1].to_owned()).collect())
    };
    let (copies, texts): (Vec<_>, Vec<_>) = message.parts.iter().partition(|part| is_copy(part));
    // A server that cuts a copy short may break its MIME.
    let body =
        message.parts.first().and_then(|it| message.raw_message.get(it.offset_body as usize..));
    let raw = || ids(String::from_utf8_lossy(body?).replace("\r\n", "\n"));
    copies.into_iter().chain(texts).map(headers).find_map(ids).or_else(raw).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::{super::Mail, *};

    const DAEMON: &str = "From: MAILER-DAEMON@example.com";
    const BOB: &str = "From: bob@example.com";

    fn of(headers: &str, body: &str) -> Option<Automatic> {
        let mail = Mail::fetched(format!("{headers}\n\n{body}").replace('\n', "\r\n").as_bytes());
        if let Some(Automatic::Bounce(_)) = mail.automatic {
            assert_eq!(mail.returned, ["1@x"]);
        }
        mail.automatic
    }

    fn report(kind: &str, fields: &str) -> Option<Automatic> {
        let headers = "From: mx@example.com\nContent-Type: multipart/report; boundary=b";
        let copy = "Content-Type: text/rfc822-headers\n\nMessage-ID:\n <1@x>";
        of(
            headers,
            &format!(
                "--b\n\nSorry.\n--b\nContent-Type: message/{kind}\n\n{fields}\n--b\n{copy}\n--b--\n"
            ),
        )
    }

    fn bounce(why: &str) -> Option<Automatic> {
        Some(Automatic::Bounce(why.into()))
    }

    #[test]
    fn a_report_is_judged_by_its_action() {
        let failed = "Reporting-MTA: dns; mx\n\nFinal-Recipient: rfc822; a@x\nAction: delayed\nDiagnostic-Code: smtp; 450\n\n\
                      Final-Recipient: rfc822; b@x\nAction: Failed\nDiagnostic-Code: smtp; 550 No\n such user";
        assert_eq!(report("delivery-status", failed), bounce("b@x: 550 No such user"));
        assert_eq!(report("global-delivery-status", "Action: failed"), bounce("Sorry."));
        assert_eq!(
            report("delivery-status", "Action: delayed\nStatus: 5.0.0"),
            Some(Automatic::Delay)
        );
        assert_eq!(report("delivery-status", "Action: relayed"), Some(Automatic::Report));
        assert_eq!(report("disposition-notification", "Disposition: x"), Some(Automatic::Report));
    }

    #[test]
    fn a_bounce_in_plain_words_is_known_by_its_sender() {
        let body =
            "Hello.\n\nb@x:\n550 Unknown\n\nMessage-ID: <1@x>\n\nIt is delayed.\nMessage-ID: <2@x>";
        for headers in [
            &format!("{DAEMON}\nSubject: Re: [hnode] Mend the delay warning"),
            "From: postmaster@example.com\nSubject: Undeliverable: [hnode] Go",
            "From: mx@example.com\nX-Failed-Recipients: b@x\nAuto-Submitted: auto-replied",
            "Return-Path: <>\nFrom: mx@example.com\nSubject: Returned mail",
        ] {
            assert_eq!(of(headers, body), bounce("b@x: 550 Unknown"), "{headers}");
        }
        assert_eq!(of(&format!("{DAEMON}\nSubject: Warning"), body), Some(Automatic::Delay));
        assert_eq!(of(DAEMON, "It will be retried for 2 days."), Some(Automatic::Delay));
        assert_eq!(
            of(&format!("{DAEMON}\nSubject: Successful delivery"), ""),
            Some(Automatic::Report)
        );
    }

    #[test]
    fn an_automatic_reply_is_told_from_a_persons() {
        let reply = |header| of(&format!("{BOB}\nMessage-ID: <1@x>\n{header}"), "550 failed");
        for header in [
            "Auto-Submitted: Auto-Replied (vacation)",
            "auto-submitted:\n auto-generated",
            "X-Autoreply: yes",
            "X-Autorespond: Away",
            "X-QQ-AUTO-REPLY: true",
            "Precedence: bulk",
            "Return-Path: <>\nSubject: Re: [hnode] The tests fail",
            "Auto-Submitted: auto-replied\nSubject: Re: The tests fail",
            "Subject: Automatic reply: [hnode] Go",
            "Subject: =?utf-8?b?6Ieq5Yqo5Zue5aSN?=",
        ] {
            assert_eq!(reply(header), Some(Automatic::Reply), "{header}");
        }
        for header in [
            "Auto-Submitted: no",
            "X-Autoreply: no",
            "X-Auto-Response-Suppress: All",
            "Precedence: bulk\nList-Id: <team.example.com>",
            "Subject: Re: [hnode] Automatic reply is undeliverable",
            "Subject: Re: Out of office",
            "Subject: Delivery failed, see below",
        ] {
            assert_eq!(reply(header), None, "{header}");
        }
        let postmaster =
            "From: postmaster@example.com\nMessage-ID: <1@x>\nSubject: Re: [hnode] It fails";
        assert_eq!(of(postmaster, "It says 550 No."), None);
    }
}
