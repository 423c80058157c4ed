//! What a mail server says, and what that means.

use crate::{error::Rejection, text};

/// Room for a provider's reason with the address of its help page.
const MAX_CHARS: usize = 400;

/// A server's words as one safe line.
pub(super) fn one_line(words: &str) -> String {
    text::line_of(words, MAX_CHARS)
}

/// The cause of a final refusal. `reply` starts with its code, and may go on with an enhanced
/// status code (RFC 3463), which outranks it: 552 alone is also a full mailbox or a blocked file.
pub(super) fn rejection(reply: &str) -> Rejection {
    let mut words = reply.split_whitespace();
    let (code, enhanced) = (words.next(), words.next().unwrap_or_default());
    let numbers: Vec<u16> =
        enhanced.split('.').map_while(|number| number.parse::<u16>().ok()).collect();
    let of_size = ["size", "large", "big", "much", "length"];
    match numbers[..] {
        [5, 3, 4] | [5, 2, 3] => Rejection::TooLarge,
        [5, 1, 1 | 2 | 3 | 6 | 10] | [5, 4, 4] => Rejection::NoSuchAddress,
        [5, 2, 1] => Rejection::MailboxClosed,
        [5, 2, 2] => Rejection::MailboxFull,
        [5, 6, _] => Rejection::Content,
        [5, 7, _] if code == Some("552") => Rejection::Content,
        [5, 7, _] => Rejection::Policy,
        [5, _, 1..=u16::MAX] => Rejection::Other,
        _ if code == Some("552") && of_size.iter().any(|it| reply.to_lowercase().contains(it)) => {
            Rejection::TooLarge
        }
        _ => Rejection::Other,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_enhanced_code_names_the_cause() {
        use Rejection::*;
        for (reply, cause) in [
            ("552 5.7.0 Blocked: a large share of such files is harmful", Content),
            ("552 5.3.4 Over the limit", TooLarge),
            ("550 5.2.3 Over the limit", TooLarge),
            ("552 Error: Too much mail data", TooLarge),
            ("552 5.0.0 Message size exceeds the maximum", TooLarge),
            ("552 5.2.2 Mailbox size exceeded", MailboxFull),
            ("552 5.5.3 Too many recipients for the size of this list", Other),
            ("552 Over quota", Other),
            ("550 5.1.1 Unknown", NoSuchAddress),
            ("554 5.7.1 Your host 10.5.3.4 is listed", Policy),
            ("550 10.5.3.4 is listed", Other),
        ] {
            assert_eq!(rejection(reply), cause, "{reply}");
        }
    }

    #[test]
    fn a_servers_words_stay_one_bounded_line() {
        assert_eq!(one_line("No\r\n\x1b[2J way "), "No \\u{1b}[2J way");
        assert_eq!(one_line(&"长".repeat(MAX_CHARS)), "长".repeat(MAX_CHARS));
        assert_eq!(one_line(&"长".repeat(MAX_CHARS + 1)), "长".repeat(MAX_CHARS - 1) + "…");
    }
}
