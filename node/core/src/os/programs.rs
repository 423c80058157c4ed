//! Finding programs, and the command that starts one.
//!
//! On Windows a program may be a batch file, which only `cmd.exe` can run. The standard library then
//! quotes each argument so that none becomes a command, and refuses one that has a line break.

use std::{
    env,
    ffi::OsStr,
    path::{Path, PathBuf},
    process::Command,
};

use regex::Regex;

/// What Windows can start, in the order in which its shells try them. `PATHEXT` also names scripts,
/// which need an interpreter, and an agent client may start us without it.
const ENDINGS: [&str; 4] = ["com", "exe", "bat", "cmd"];

/// The end of the batch file that npm writes for a native program, or for a script of Node.js.
const NPM_SHIM: &str = r#"(?x)
    \nCALL\ :find_dp0 \s+
    (?: IF\ EXIST\ "%dp0%\\node\.exe" (?s:.*) &\ "%_prog%" (?<flags>[-=\w\ ]+) )?
    "%dp0%\\(?<target>[^"%]+)" \ +%\* \s*$"#;

/// The absolute path of the program that a shell would run for `name`.
pub(crate) fn find_program(name: &str) -> Option<PathBuf> {
    on_path(name).next()
}

/// Each program of that name on PATH. A relative entry would let the current folder supply one.
pub(super) fn on_path(name: &str) -> impl Iterator<Item = PathBuf> {
    let folders = env::var_os("PATH").unwrap_or_default();
    // Bash takes a `~` there for the home folder.
    let whole = |folder: PathBuf| match folder.strip_prefix("~") {
        Ok(rest) => env::home_dir().unwrap_or_default().join(rest),
        Err(_) => folder,
    };
    let folders: Vec<_> = env::split_paths(&folders).map(whole).collect();
    folders
        .into_iter()
        .filter(|folder| folder.is_absolute())
        .filter_map(move |folder| program_at(&folder.join(name)))
}

/// The program at `path`, which names a folder too. On Windows its ending may be left out.
pub(crate) fn program_at(path: &Path) -> Option<PathBuf> {
    if !cfg!(windows) {
        return which::which(path).ok().map(|_| path.into());
    }
    let longer = ENDINGS.map(|ending| path.with_added_extension(ending));
    let whole = ends_in(path, &ENDINGS).then(|| path.to_owned());
    // What the Store installs is a link that only the loader can follow.
    whole.into_iter().chain(longer).find(|it| it.symlink_metadata().is_ok_and(|it| !it.is_dir()))
}

/// Starts the program with this name or path, and never one that the working folder supplies.
pub fn command(program: impl AsRef<OsStr>) -> Command {
    let program = Path::new(program.as_ref());
    if !cfg!(windows) {
        return Command::new(program);
    }
    let found = match program.to_str().filter(|name| !name.contains(['/', '\\', ':'])) {
        Some(name) => find_program(name),
        None => program_at(program),
    };
    let program = found.as_deref().unwrap_or(program);
    let mut command = behind_shim(program).unwrap_or_else(|| Command::new(program));
    // Or `node` in a batch file would be the `node.bat` of a repository that somebody sent.
    command.env("NoDefaultCurrentDirectoryInExePath", "1");
    command
}

/// Our own prose, as an argument that `program` can be given.
pub(crate) fn prose_for(program: &Path, prose: &str) -> String {
    if is_batch_file(program) { prose.replace('\n', " ") } else { prose.into() }
}

/// What npm's `shim` would start. Through `cmd.exe` a command line has at most 8191 characters, and
/// its quotes are escaped in a way that `CommandLineToArgvW` misreads.
fn behind_shim(shim: &Path) -> Option<Command> {
    let text = is_batch_file(shim).then(|| std::fs::read_to_string(shim))?.ok()?;
    let (parts, folder) = (Regex::new(NPM_SHIM).ok()?.captures(&text)?, shim.parent()?);
    let target = folder.join(&parts["target"]);
    let Some(flags) = parts.name("flags") else { return program_at(&target).map(Command::new) };
    let mut node = Command::new(program_at(&folder.join("node.exe")).or(find_program("node"))?);
    node.args(flags.as_str().split_whitespace()).arg(target);
    Some(node)
}

fn is_batch_file(program: &Path) -> bool {
    cfg!(windows) && ends_in(program, &["bat", "cmd"])
}

fn ends_in(path: &Path, endings: &[&str]) -> bool {
    path.extension().is_some_and(|own| endings.iter().any(|it| own.eq_ignore_ascii_case(it)))
}

#[cfg(test)]
#[cfg(windows)]
mod tests {
    use std::fs;

    use super::*;

    const HOSTILE: [&str; 6] =
        ["a&echo>ran", "\"&echo>ran&\"", "a|b <c ^d (e)", r#"{"a b":"c\"d"}"#, r"C:\a b\", ""];
    const NPM_HEAD: &str = "@ECHO off\nGOTO start\n:find_dp0\nSET dp0=%~dp0\nEXIT /b\n:start\n\
                            SETLOCAL\nCALL :find_dp0\n";

    /// Run in a process of its own, this prints the arguments that it was given.
    const ECHO: [&str; 4] = ["--exact", "os::programs::tests::echo", "--nocapture", "--"];

    #[test]
    fn echo() {
        let given: Vec<_> = env::args().skip_while(|it| it != "--").skip(1).collect();
        if env::var_os("ECHO").is_some() {
            println!("<<{given:?}>>");
        }
    }

    fn batch_file(path: &Path, text: &str) {
        fs::write(path, text.replace('\n', "\r\n")).unwrap();
    }

    fn assert_arrive(program: &Path, arguments: &[&str]) {
        let folder = program.parent().unwrap();
        let mut command = command(program);
        let output =
            command.args(ECHO).args(arguments).env("ECHO", "1").current_dir(folder).output();
        let said = String::from_utf8_lossy(&output.unwrap().stdout).into_owned();
        assert!(said.contains(&format!("<<{arguments:?}>>")), "{said}");
        assert!(!folder.join("ran").exists());
    }

    #[test]
    fn of_npms_three_files_the_batch_file_is_the_program() {
        let folder = tempfile::tempdir().unwrap();
        let at = |name| folder.path().join(name);
        for name in ["claude", "claude.ps1", "claude.cmd", "script.js"] {
            fs::write(at(name), "").unwrap();
        }
        assert_eq!(program_at(&at("claude")), Some(at("claude.cmd")));
        assert_eq!(program_at(&at("claude.CMD")), Some(at("claude.CMD")));
        assert_eq!(program_at(&at("script")).or(program_at(&at("script.js"))), None);
    }

    #[test]
    fn a_batch_file_passes_text_on_and_runs_none_of_it() {
        let folder = tempfile::Builder::new().prefix("a b").tempdir().unwrap();
        let shim = folder.path().join("client.cmd");
        batch_file(&shim, &format!("@\"{}\" %*\n", env::current_exe().unwrap().display()));
        assert_arrive(&shim, &HOSTILE);
        assert_arrive(&shim, &[&prose_for(&shim, "two\nlines")]);
        let refusal = command(&shim).arg("a\necho>ran").output().unwrap_err();
        assert_eq!(refusal.kind(), std::io::ErrorKind::InvalidInput);
    }

    #[test]
    fn the_program_behind_npms_shim_gets_any_argument() {
        let folder = tempfile::tempdir().unwrap();
        let at = |name| folder.path().join(name);
        fs::copy(env::current_exe().unwrap(), at("node.exe")).unwrap();
        let native = "\"%dp0%\\node.exe\"   %*\n";
        let script = "\nIF EXIST \"%dp0%\\node.exe\" (\n  SET \"_prog=%dp0%\\node.exe\"\n) ELSE (\n  \
            SET \"_prog=node\"\n)\n\nendLocal & goto #_undefined_# 2>NUL || title %COMSPEC% & \
            \"%_prog%\" --test-threads=1 \"%dp0%\\node_modules\\@a\\cli.js\" %*\n";
        let long = "x".repeat(9000);
        for body in [native, script] {
            batch_file(&at("client.cmd"), &format!("{NPM_HEAD}{body}"));
            assert_arrive(&at("client"), &[&HOSTILE[..], &["%PATH% !a!", "a\nb", &long]].concat());
        }
        let node = command(at("client"));
        let arguments: Vec<_> = node.get_args().map(Path::new).collect();
        assert_eq!(arguments, [Path::new("--test-threads=1"), &at(r"node_modules\@a\cli.js")]);

        // One that sets a variable has to be run.
        batch_file(&at("client.cmd"), &format!("{NPM_HEAD}@SET A=b\n{script}"));
        assert_eq!(command(at("client")).get_program(), at("client.cmd"));
    }
}
