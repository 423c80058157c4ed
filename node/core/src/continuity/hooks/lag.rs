//! A client may call a hook a moment before its transcript has what led up to it.

use std::time::Duration;

use hnode_sessions::{Session, tail};

use super::Hook;

/// How often to look, and how long to wait in between.
const LOOKS: (u32, Duration) = (50, Duration::from_millis(20));
/// A reply is known by so many of its last bytes, within so many of the transcript's.
const ENDING: usize = 24;
const TAIL: u64 = 256 << 10;

/// Waits a little for the transcript of `session` to catch up with `hook`.
pub(super) fn wait_for(hook: &Hook, session: &Session) {
    let Some(mark) = mark(hook, session.reader.name()) else { return };
    for _ in 0..LOOKS.0 {
        let lags = |(_, tail): (_, Vec<u8>)| !String::from_utf8_lossy(&tail).contains(&mark);
        if !tail(&session.file, TAIL).is_ok_and(lags) {
            return;
        }
        std::thread::sleep(LOOKS.1);
    }
}

/// Text that the transcript of `client` holds once it has caught up.
fn mark(hook: &Hook, client: &str) -> Option<String> {
    if client == "copilot" {
        // It writes its rows in batches, and one of them has the hook's own input.
        let time: jiff::Timestamp = hook.timestamp.as_ref()?.as_str()?.parse().ok()?;
        return Some(format!("\"timestamp\":{}", time.as_millisecond()));
    }
    // Claude Code joins a reply's blocks with line breaks.
    let reply = hook.last_assistant_message.as_ref()?.get();
    let line = reply.trim_matches('"').rsplit("\\n").next()?;
    Some(line[line.floor_char_boundary(line.len().saturating_sub(ENDING))..].into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_client_is_waited_for_by_what_it_is_about_to_write() {
        let mark_of = |json: &str, client| mark(&Hook::read(json.as_bytes()).unwrap(), client);
        let stop = r#"{"hook_event_name":"Stop","timestamp":"2026-12-30T05:32:54.182Z"}"#;
        assert_eq!(mark_of(stop, "copilot").unwrap(), r#""timestamp":1798608774182"#);
        assert_eq!(mark_of(stop, "vscode"), None);
        let reply = r#"{"last_assistant_message":"Done.\nIt counts in cents."}"#;
        assert_eq!(mark_of(reply, "claude").unwrap(), "It counts in cents.");
    }
}
