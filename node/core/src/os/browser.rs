//! Handing a link to the person's browser.

use std::process::{Command, Stdio};

use super::{SHELL, quote};

/// The program, and its arguments before the link. `start` would have `cmd.exe` read the link.
const OPENER: (&str, &[&str]) = if cfg!(windows) {
    ("rundll32.exe", &["url.dll,FileProtocolHandler"])
} else if cfg!(target_os = "macos") {
    ("open", &[])
} else {
    ("xdg-open", &[])
};

/// Opens `link` in the background, if there is a browser.
pub fn open(link: String) {
    let mut opener = Command::new(OPENER.0);
    opener
        .args(OPENER.1)
        .arg(link)
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    // Started before this returns, since the caller may be about to exit.
    if let Ok(mut started) = opener.spawn() {
        std::thread::spawn(move || started.wait());
    }
}

/// The command to paste that does the same.
pub fn command(link: &str) -> String {
    format!("{} {}", SHELL.pick(OPENER.0, "Start-Process"), quote(link))
}
