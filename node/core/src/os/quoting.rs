//! Commands as a shell reads them: those that we print for pasting, and those that clients run.

use std::fmt::Display;

use crate::text;

/// PowerShell takes each of these for an apostrophe.
const APOSTROPHES: [char; 5] = ['\'', '\u{2018}', '\u{2019}', '\u{201a}', '\u{201b}'];

/// The language of a terminal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shell {
    Posix,
    /// From 5.1, which Windows comes with. That has no `&&`, and no version has `<`.
    PowerShell,
}

/// The one that commands are printed for.
pub const SHELL: Shell = if cfg!(windows) { Shell::PowerShell } else { Shell::Posix };

/// One argument of a command to paste.
pub fn quote(argument: impl ToString) -> String {
    SHELL.quote(argument)
}

/// An argv as one would type it after another command, safe for a terminal.
pub fn command_line(argv: &[String]) -> String {
    argv.iter().map(quote).collect::<Vec<_>>().join(" ").replace('\n', "\\n")
}

impl Shell {
    /// Whichever of two spellings is this shell's.
    pub fn pick<T>(self, posix: T, powershell: T) -> T {
        match self {
            Self::Posix => posix,
            Self::PowerShell => powershell,
        }
    }

    /// The user's folder, at the start of an argument.
    pub fn home(self) -> &'static str {
        self.pick("~", "$HOME")
    }

    /// Runs `second` only if `first` has succeeded.
    pub fn then(self, first: &str, second: &str) -> String {
        self.pick(format!("{first} && {second}"), format!("{first}; if ($?) {{ {second} }}"))
    }

    /// Goes to `folder`.
    pub fn enter(self, folder: impl Display) -> String {
        format!("{} {}", self.pick("cd", "cd -LiteralPath"), self.quote(folder))
    }

    /// Goes to `folder`, and runs `command` there.
    pub fn in_folder(self, folder: impl Display, command: &str) -> String {
        self.then(&self.enter(folder), command)
    }

    /// The same, and comes back.
    pub fn visiting(self, folder: impl Display, command: &str) -> String {
        let enter = format!("pushd -LiteralPath {}", self.quote(&folder));
        let posix = format!("({})", self.in_folder(folder, command));
        self.pick(posix, self.then(&enter, &format!("{command}; popd")))
    }

    /// Adds `ending` to a file's name, and replaces no other file.
    pub fn rename(self, file: impl Display, ending: &str) -> String {
        let [from, to] = [format!("{file}"), format!("{file}{ending}")].map(|it| self.quote(it));
        self.pick(format!("mv -n {from} {to}"), format!("Move-Item -LiteralPath {from} {to}"))
    }

    /// Gives `command` a file of ASCII text to read. PowerShell 5.1 pipes no other character.
    pub fn reading(self, command: &str, file: impl Display) -> String {
        let file = self.quote(file);
        let piped = format!("Get-Content -LiteralPath {file} | {command}");
        self.pick(format!("{command} < {file}"), piped)
    }

    fn quote(self, argument: impl ToString) -> String {
        let word = text::terminal(&argument.to_string()).into_owned();
        let holds_only =
            |marks: &str| word.chars().all(|c| c.is_alphanumeric() || marks.contains(c));
        let plain = match self {
            Self::Posix => holds_only("@:/._-+,"),
            // A backslash is quoted for the sake of Git Bash. `@x` is a variable, `-x.y` is two
            // words, and a script such as npm's `hnode.ps1` never gets a bare `--`.
            Self::PowerShell if word.starts_with('-') => holds_only("_-") && word != "--",
            Self::PowerShell => holds_only("@:/._-+") && !word.starts_with('@'),
        };
        match self {
            _ if plain && !word.is_empty() => word,
            Self::Posix => format!("'{}'", word.replace('\'', r"'\''")),
            Self::PowerShell => format!("'{}'", with_apostrophes(&word, |it| format!("{it}{it}"))),
        }
    }

    /// The command of a client's hook, from absolute paths and plain words.
    ///
    /// On Windows, Codex, Cursor and VS Code run it in PowerShell. Claude Code uses Git Bash if that
    /// is installed, and other clients read Claude Code's hooks. So it is written to suit both.
    pub(crate) fn hook_command(self, argv: &[&str]) -> String {
        let for_both = |word: &str| {
            let word = word.replace('\\', "/");
            if word.chars().all(|c| c.is_alphanumeric() || ":/._-".contains(c)) {
                return word;
            }
            // PowerShell takes a word that begins with a quote for a string, and not for a program.
            let (root, rest) = word.split_at(word.find('/').map_or(0, |at| at + 1));
            format!("{root}'{}'", with_apostrophes(rest, |it| format!("'\"{it}\"'")))
        };
        let words = argv.iter().map(|word| self.pick(self.quote(word), for_both(word)));
        words.collect::<Vec<_>>().join(" ")
    }

    /// The words that [`Self::hook_command`] was given.
    pub(crate) fn hook_words(self, command: &str) -> Vec<String> {
        let words = shlex::split(command).unwrap_or_default().into_iter();
        words.map(|word| word.replace('/', self.pick("/", "\\"))).collect()
    }

    /// The words of a command in a setting, which no shell runs. `None` if a quote is left open.
    ///
    /// On Windows a backslash is part of a path, and so is an apostrophe inside a word.
    pub fn split(self, line: &str) -> Option<Vec<String>> {
        if self == Self::Posix {
            return shlex::split(line);
        }
        let (mut words, mut word, mut open) = (Vec::new(), None::<String>, None);
        for c in line.chars() {
            match open {
                Some(mark) if c == mark => open = None,
                None if c.is_ascii_whitespace() => words.extend(word.take()),
                None if c == '"' || (c == '\'' && word.is_none()) => {
                    open = Some(c);
                    word.get_or_insert_default();
                }
                _ => word.get_or_insert_default().push(c),
            }
        }
        words.extend(word);
        open.is_none().then_some(words)
    }
}

fn with_apostrophes(word: &str, escape: impl Fn(char) -> String) -> String {
    word.chars().map(|c| if APOSTROPHES.contains(&c) { escape(c) } else { c.into() }).collect()
}

#[cfg(test)]
mod tests {
    use std::{fs, path::Path, process::Command};

    use super::{Shell::*, *};

    /// A name that every system allows for a folder.
    const AWKWARD: &str = "O'B $x `y \u{2018}q\u{2019} \u{201c}z\u{201d} (a) & [b];#";

    /// The lines that the real shell prints. In it, `say` prints each of its arguments.
    fn run(shell: Shell, folder: &Path, script: &str) -> Vec<String> {
        let mut command =
            Command::new(shell.pick("sh", if cfg!(windows) { "powershell" } else { "pwsh" }));
        let say = shell.pick(
            r#"say() { printf '%s\n' "$@"; }"#,
            "[Console]::OutputEncoding = [Text.UTF8Encoding]::new(); function say { $args }",
        );
        command.args(shell.pick(&["-c"][..], &["-NoProfile", "-Command"])).current_dir(folder);
        let output = command.arg(format!("{say}; {script}")).output().unwrap();
        String::from_utf8(output.stdout).unwrap().lines().map(Into::into).collect()
    }

    fn assert_means_what_it_says(shell: Shell) {
        let scratch = tempfile::tempdir().unwrap();
        let (top, folder) = (scratch.path(), scratch.path().join(AWKWARD));
        let run = |script: &str| run(shell, top, script);
        let words =
            [AWKWARD, "", "a,b", "@a", "a@b:1", "-a.b", "-a:b", "--", r"C:\a", "\"", "~", "*"];
        assert_eq!(run(&format!("say {}", words.map(|it| shell.quote(it)).join(" "))), words);

        assert_eq!(run(&(shell.in_folder(folder.display(), "say in") + "; say end")), ["end"]);
        fs::create_dir(&folder).unwrap();
        fs::write(top.join("file"), "outer\n").unwrap();
        fs::write(folder.join("file"), "inner\n").unwrap();
        let show = shell.reading(shell.pick("cat", "Write-Output"), "file");
        assert_eq!(run(&shell.in_folder(folder.display(), &show)), ["inner"]);
        let visit = shell.visiting(folder.display(), &show);
        assert_eq!(run(&format!("{visit}; {show}")), ["inner", "outer"]);

        for text in ["first", "second"] {
            fs::write(folder.join("key"), text).unwrap();
            run(&shell.rename(folder.join("key").display(), ".old"));
        }
        assert_eq!(fs::read(folder.join("key.old")).unwrap(), b"first");
    }

    #[test]
    #[cfg(unix)]
    fn sh_reads_what_we_print_as_we_mean_it() {
        assert_means_what_it_says(Posix);
    }

    #[test]
    #[ignore = "needs PowerShell"]
    fn powershell_reads_what_we_print_as_we_mean_it() {
        assert_means_what_it_says(PowerShell);
    }

    #[cfg(unix)]
    fn assert_runs_a_windows_hook(shell: Shell) {
        let scratch = tempfile::tempdir().unwrap();
        let program = scratch.path().join(AWKWARD);
        std::os::unix::fs::symlink("/usr/bin/printf", &program).unwrap();
        let home = format!(r"C:\Users\{AWKWARD}");
        let hook = PowerShell.hook_command(&[program.to_str().unwrap(), "/%s", &home]);
        assert_eq!(run(shell, scratch.path(), &hook), [format!("/C:/Users/{AWKWARD}")]);
    }

    #[test]
    #[cfg(unix)]
    fn sh_runs_a_windows_hook() {
        assert_runs_a_windows_hook(Posix);
    }

    #[test]
    #[cfg(unix)]
    #[ignore = "needs PowerShell"]
    fn powershell_runs_a_windows_hook() {
        assert_runs_a_windows_hook(PowerShell);
    }

    #[test]
    fn a_hook_is_known_again() {
        for (shell, root) in [(Posix, "/"), (PowerShell, r"C:\"), (PowerShell, r"\\host\share\")] {
            let argv = [&format!("{root}hnode"), "--home", &format!("{root}{AWKWARD}"), "hook"];
            assert_eq!(shell.hook_words(&shell.hook_command(&argv)), argv);
        }
    }

    #[test]
    fn other_peoples_text_cannot_steer_a_shell() {
        assert_eq!(Posix.quote("it's $(x)"), r"'it'\''s $(x)'");
        assert_eq!(PowerShell.quote("it's $(x)\u{2019}"), "'it''s $(x)\u{2019}\u{2019}'");
    }

    #[test]
    fn a_setting_on_windows_keeps_its_paths() {
        let line = r#" "C:\Program Files\x.exe"  \\host\O'B\ --a="b c" 'd "e"' "" "#;
        let words = [r"C:\Program Files\x.exe", r"\\host\O'B\", "--a=b c", "d \"e\"", ""];
        assert_eq!(PowerShell.split(line).unwrap(), words);
        assert_eq!(PowerShell.split("a \"b"), None);
    }
}
