//! Commands and patches, in the forms that several clients share.

use super::Event;

/// The command as a person would type it: the script of `bash -lc SCRIPT`, else the quoted words.
pub(super) fn script(argv: &[String]) -> String {
    match argv {
        [_, .., flag, script] if ["-c", "-lc", "-Command", "/c"].contains(&flag.as_str()) => {
            script.clone()
        }
        _ => shlex::try_join(argv.iter().map(String::as_str)).unwrap_or_else(|_| argv.join(" ")),
    }
}

/// The edits in a patch of the `*** Begin Patch` kind.
pub(super) fn patch_edits(patch: &str) -> Vec<Event> {
    let mut edits = Vec::new();
    for (verb, path) in patch.lines().filter_map(|line| line.strip_prefix("*** ")?.split_once(": "))
    {
        let path = path.trim().to_owned();
        match verb {
            "Add File" | "Update File" | "Delete File" => edits.push(Event::Edit(path)),
            "Move to" => {
                if let Some(Event::Edit(from)) = edits.pop() {
                    edits.push(Event::Moved { from, to: path });
                }
            }
            _ => {}
        }
    }
    edits
}
