//! Reading what `git log --patch` prints.
//!
//! Git puts a mark before each line of a file or a message, so none can pass for a line of git's own.

/// The command whose output this reads.
pub(super) const LOG: [&str; 10] = [
    "log",
    "--patch",
    "--reverse",
    "--topo-order",
    "--root",
    "--pretty=medium",
    "--no-expand-tabs",
    "--no-prefix",
    "--find-renames",
    "--diff-merges=first-parent",
];

/// What one commit changes.
#[derive(Debug, Default, PartialEq)]
pub struct CommitDiff {
    /// Empty for the uncommitted files.
    pub id: String,
    pub author: String,
    pub message: String,
    pub files: Vec<FileDiff>,
}

/// What one commit changes in one file.
#[derive(Debug, Default, PartialEq)]
pub struct FileDiff {
    pub path: String,
    /// What is not in its lines: that it is new, renamed, binary and so on.
    pub notes: Vec<String>,
    pub added: usize,
    pub removed: usize,
    /// Its hunks, each from its `@@` line.
    pub hunks: String,
}

pub(super) fn read(output: &str) -> Vec<CommitDiff> {
    let mut commits = Vec::<CommitDiff>::new();
    for line in output.split_terminator('\n') {
        if let Some(id) = line.strip_prefix("commit ") {
            commits.push(CommitDiff { id: id.into(), ..CommitDiff::default() });
        }
        let Some(commit) = commits.last_mut() else { continue };
        if let Some(twice) = line.strip_prefix("diff --git ") {
            let path = unquoted(&twice[..twice.floor_char_boundary(twice.len() / 2)]);
            commit.files.push(FileDiff { path, ..FileDiff::default() });
        } else if let Some(file) = commit.files.last_mut() {
            file.take(line);
        } else if let Some(author) = line.strip_prefix("Author: ") {
            commit.author = author.into();
        } else if let Some(said) = line.strip_prefix("    ") {
            commit.message.extend([if commit.message.is_empty() { "" } else { "\n" }, said]);
        }
    }
    commits
}

impl FileDiff {
    fn take(&mut self, line: &str) {
        if line.starts_with("@@") || !self.hunks.is_empty() && !line.is_empty() {
            self.added += usize::from(line.starts_with('+'));
            self.removed += usize::from(line.starts_with('-'));
            return self.hunks.extend([line, "\n"]);
        } else if let Some(path) = line.strip_prefix("rename to ") {
            return self.path = unquoted(path);
        }
        let note = match line {
            "new file mode 100755" => "new, executable",
            "new file mode 120000" => "new, a symbolic link",
            "new mode 100755" => "now executable",
            "new mode 100644" => "no longer executable",
            _ if line.starts_with("new file") => "new",
            _ if line.starts_with("deleted file") => "deleted",
            _ if line.starts_with("Binary files") => "binary, or over 8 MiB",
            _ if line.starts_with("index ") && line.ends_with(" 120000") => "a symbolic link",
            _ => {
                let from = line.strip_prefix("rename from ");
                return self
                    .notes
                    .extend(from.map(|from| format!("renamed from {}", unquoted(from))));
            }
        };
        self.notes.push(note.into());
    }
}

/// A path that git has quoted as C does, since it has a quote, a backslash or a control character.
fn unquoted(path: &str) -> String {
    let Some(inside) = path.strip_prefix('"').and_then(|it| it.strip_suffix('"')) else {
        return path.into();
    };
    let (mut chars, mut out) = (inside.chars(), String::new());
    while let Some(c) = chars.next() {
        out.extend(match (c == '\\').then(|| chars.next()).flatten() {
            None => Some(c),
            Some(first @ '0'..='3') => {
                let digits = String::from_iter([first].into_iter().chain(chars.by_ref().take(2)));
                u8::from_str_radix(&digits, 8).ok().map(char::from)
            }
            Some(letter) => {
                Some("abtnvfr".find(letter).map_or(letter, |at| char::from(7 + at as u8)))
            }
        });
    }
    out
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_quoted_path_is_read_back() {
        assert_eq!(unquoted(r#""é\"\\\t\033\177x""#), "é\"\\\t\x1b\x7fx");
    }

    #[test]
    fn no_line_of_a_file_or_a_message_passes_for_one_of_gits() {
        let output = "commit 1\nAuthor: A <a@example.com>\nDate:   then\n\n    Go\n    \n    commit 2\n\n\
            diff --git é b é b\nnew file mode 100755\n--- /dev/null\n+++ é b\n@@ -0,0 +1,2 @@\n+commit 3\r\n+++ x\n\
            diff --git a longer\nsimilarity index 100%\nrename from a\nrename to longer\n\ncommit 4\n";
        let [first, last] = &read(output)[..] else { panic!() };
        assert_eq!((&*first.message, &*last.id), ("Go\n\ncommit 2", "4"));
        let [new, moved] = &first.files[..] else { panic!() };
        assert_eq!((&*new.path, new.added, &*new.notes[0]), ("é b", 2, "new, executable"));
        assert_eq!(new.hunks, "@@ -0,0 +1,2 @@\n+commit 3\r\n+++ x\n");
        assert_eq!(
            (&*moved.path, &*moved.notes[0], &*moved.hunks),
            ("longer", "renamed from a", "")
        );
    }
}
