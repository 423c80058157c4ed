//! What the tests do differently on each system.
//!
//! A test that needs a POSIX shell, signal or mode is ignored on Windows. One that needs only git
//! runs there; where git is missing, as under Wine, it stops at [`needs_git`].

use std::{
    env,
    ffi::OsString,
    fs,
    path::{Path, PathBuf},
    process::Command,
    sync::LazyLock,
    time::SystemTime,
};

/// Where VS Code keeps its MCP servers, from the home folder.
pub const VSCODE_SERVERS: &str = match () {
    () if cfg!(windows) => "AppData/Roaming/Code/User/mcp.json",
    () if cfg!(target_os = "macos") => "Library/Application Support/Code/User/mcp.json",
    () => ".config/Code/User/mcp.json",
};

/// The program `name` on the PATH of the tests themselves.
pub fn installed(name: &str) -> Option<PathBuf> {
    let (path, name) = (env::var_os("PATH")?, format!("{name}{}", env::consts::EXE_SUFFIX));
    env::split_paths(&path).map(|folder| folder.join(&name)).find(|path| path.is_file())
}

/// Git's program. `tests/release/test_windows.py` counts a test that fails here as left out.
pub fn needs_git() -> PathBuf {
    installed("git").expect("this test needs git")
}

/// Gives a program that Cargo has built the `name` that it goes by, in a folder of its own.
pub fn named(built: &str, name: &str) -> PathBuf {
    let folder =
        std::path::absolute(env!("CARGO_TARGET_TMPDIR")).unwrap().join(format!("bin-{name}"));
    let named = folder.join(name).with_extension(env::consts::EXE_EXTENSION);
    if !same_file::is_same_file(built, &named).unwrap_or(false) {
        fs::create_dir_all(folder).unwrap();
        let _ = fs::remove_file(&named);
        fs::hard_link(built, &named).unwrap();
    }
    named
}

/// The program `cat` or `sleep`.
pub fn tool(name: &str) -> PathBuf {
    if cfg!(windows) {
        named(env!("CARGO_BIN_EXE_hnode-test-tool"), name)
    } else {
        installed(name).unwrap()
    }
}

/// A PATH with the folder `bin`, git, `cat`, `sleep` and the shell, and no agent client.
pub fn search_path(bin: PathBuf) -> OsString {
    static TOOLS: LazyLock<Vec<PathBuf>> = LazyLock::new(|| {
        // Git for Windows looks for its own files around its program, so that is not linked to.
        let tools = ["cat", "sleep"].map(tool).into_iter().chain(installed("git"));
        tools.map(|it| it.parent().unwrap().into()).collect()
    });
    let is_new = fs::create_dir(&bin).is_ok();
    if cfg!(windows) {
        return env::join_paths([&bin].into_iter().chain(&*TOOLS)).unwrap();
    } else if is_new {
        for name in ["git", "sh", "cat", "sleep"] {
            symlink(installed(name).unwrap(), bin.join(name));
        }
    }
    bin.into()
}

/// Sets what says who the user is, and what no program can do without.
pub fn log_in(command: &mut Command, home: &Path) {
    // The machine's own settings of git may turn line ends into CRLF, or trust every folder.
    command.env("HOME", home).env("GIT_CONFIG_NOSYSTEM", "1");
    if cfg!(windows) {
        command.env("USERPROFILE", home).env("APPDATA", home.join(r"AppData\Roaming"));
        command.env("LOCALAPPDATA", home.join(r"AppData\Local"));
        for name in ["SystemRoot", "ComSpec", "PATHEXT", "TMP"] {
            command.envs(env::var_os(name).map(|value| (name, value)));
        }
    }
}

/// A shell script of a few plain commands, as a batch file.
pub fn batch(script: &str) -> String {
    let words = [
        ("; ", "\r\n"),
        ("\"$@\"", "%*"),
        ("$2", "%~2"),
        ("$HOME", "%HOME%"),
        ("/dev/null", "NUL"),
        (" >", ">"),
        ("'", ""),
    ];
    words.iter().fold(format!("@echo off; {script}; "), |text, (sh, cmd)| text.replace(sh, cmd))
}

#[track_caller]
pub fn symlink(target: impl AsRef<Path>, name: impl AsRef<Path>) {
    #[cfg(unix)]
    std::os::unix::fs::symlink(target, name).unwrap();
    #[cfg(windows)]
    std::os::windows::fs::symlink_file(target, name).unwrap();
}

/// The permission bits of a file. Windows has none.
pub fn mode(path: impl AsRef<Path>) -> Option<u32> {
    let _allowed = fs::metadata(path).unwrap().permissions();
    #[cfg(unix)]
    return Some(std::os::unix::fs::PermissionsExt::mode(&_allowed) & 0o777);
    #[cfg(windows)]
    None
}

pub fn set_mode(_path: impl AsRef<Path>, _mode: u32) {
    #[cfg(unix)]
    fs::set_permissions(_path, std::os::unix::fs::PermissionsExt::from_mode(_mode)).unwrap();
}

/// Dates a file or a folder.
#[track_caller]
pub fn set_modified(path: impl AsRef<Path>, time: SystemTime) {
    let mut options = fs::File::options();
    #[cfg(windows)]
    {
        use std::os::windows::fs::OpenOptionsExt;
        // FILE_WRITE_ATTRIBUTES, and FILE_FLAG_BACKUP_SEMANTICS for a folder.
        options.access_mode(0x100).custom_flags(0x0200_0000);
    }
    options.read(true).open(path).unwrap().set_modified(time).unwrap();
}

/// Sends a signal, named as `kill` names it, and says whether there was such a process.
pub fn signal(name: &str, process: u32) -> bool {
    let mut kill = Command::new("sh");
    kill.args(["-c", &format!("kill -{name} {process}")]).output().unwrap().status.success()
}

/// A `file:` URL for an absolute path whose characters need no escape.
pub fn file_url(path: &Path) -> String {
    format!("file:///{}", path.to_str().unwrap().replace('\\', "/").trim_start_matches('/'))
}
