//! What a shell command and its output tell about the work, whichever client ran it.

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

/// Whether the output of `command` is worth decoding for [`git_report`].
pub(super) fn may_move_head(command: &str) -> bool {
    command.contains("git")
        && ["commit", "cherry-pick", "revert", "checkout", "switch"]
            .iter()
            .any(|verb| command.contains(verb))
}

/// Takes the commits and changes of branch that git announced in `output`.
pub(super) fn git_report(
    output: &str,
    commits: &mut Vec<(String, String)>,
    current: &mut Option<String>,
) {
    for line in output.lines() {
        if let Some((branch, sha, subject)) = commit_line(line) {
            commits.push((sha.into(), subject.trim().into()));
            if !branch.contains(' ') {
                *current = Some(branch.into());
            }
        } else if let Some(rest) = line.strip_prefix("Switched to ")
            && let Some(branch) = super::between(rest, "branch '", "'")
        {
            *current = Some(branch.into());
        }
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

/// Splits `[main (root-commit) 7142e1e] Subject`.
fn commit_line(line: &str) -> Option<(&str, &str, &str)> {
    let (inside, subject) = line.strip_prefix('[')?.split_once("] ")?;
    let (branch, sha) = inside.rsplit_once(' ')?;
    let is_sha = (7..=64).contains(&sha.len()) && sha.bytes().all(|byte| byte.is_ascii_hexdigit());
    is_sha.then(|| (branch.split(" (").next().unwrap_or(branch), sha, subject))
}
