//! Passwords that a command takes behind a flag too short to be a label, as in `mysql -pSECRET`.

use std::ops::Range;

use memchr::memmem;

use super::{labelled, run_end};

/// Each program, and the flag that its password follows. curl's follows a user's name and a colon.
pub(super) const FLAGS: [(&str, &str); 8] = [
    ("curl ", " -u "),
    ("curl ", " --user "),
    ("mysql", " -p"),
    ("mariadb", " -p"),
    ("sshpass ", " -p"),
    ("docker login ", " -p "),
    ("podman login ", " -p "),
    ("redis-cli ", " -a "),
];

/// How far behind its program a flag is looked for.
const REACH: usize = 512;

/// The password of the command that starts at `at`.
pub(super) fn password(bytes: &[u8], at: usize) -> Option<Range<usize>> {
    let near = &bytes[..bytes.len().min(at + REACH)];
    let command = &near[at..run_end(near, at, |byte| !b"\n;|&".contains(&byte))];
    let known = FLAGS.iter().filter(|(program, _)| command.starts_with(program.as_bytes()));
    known.into_iter().find_map(|&(program, flag)| {
        let mut start = at + memmem::find(command, flag.as_bytes())? + flag.len();
        if program == "sshpass " {
            start = run_end(bytes, start, |byte| byte == b' ');
        }
        let mut value = labelled::extent(bytes, start).0;
        if program == "curl " {
            value.start += memchr::memchr(b':', &bytes[value.clone()])? + 1;
        }
        let text = String::from_utf8_lossy(&bytes[value.clone()]);
        // In `docker run --name mysql -p3306:3306`, it is a port.
        let is_port = text.contains(':') && text.bytes().all(|b| b.is_ascii_digit() || b == b':');
        (!labelled::is_placeholder(&text) && !is_port).then_some(value)
    })
}
