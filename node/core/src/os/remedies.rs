//! The system's own commands, as advice names them.

use std::path::{Path, PathBuf};

use super::{SHELL, quote};

/// Sets the clock from the network.
pub const SET_CLOCK: &str = if cfg!(windows) {
    "Start-Process ms-settings:dateandtime  # then press Sync now"
} else if cfg!(target_os = "macos") {
    "sudo systemsetup -setusingnetworktime on"
} else {
    "sudo timedatectl set-ntp true"
};

/// Shows the room on each disk.
pub fn list_disks() -> &'static str {
    SHELL.pick("df -h", "Get-PSDrive -PSProvider FileSystem")
}

/// Shows an `hnode` that is stuck.
pub fn list_processes() -> &'static str {
    SHELL.pick("jobs", "Get-Process hnode")
}

/// Opens a text file in an editor.
pub fn edit(file: &Path) -> String {
    format!("{} {}", SHELL.pick("${EDITOR:-vi}", "notepad"), quote(file.display()))
}

/// Takes away all access but the owner's.
pub fn make_private(paths: &[PathBuf]) -> String {
    let quoted = paths.iter().map(|path| quote(path.display()));
    if !cfg!(windows) {
        return format!("chmod go-rwx {}", quoted.collect::<Vec<_>>().join(" "));
    }
    // `/reset` drops the entries that were added, and `/inheritance:r` those that came from above.
    let each = quoted.zip(paths).map(|(quoted, path)| {
        let below = if path.is_dir() { "(OI)(CI)" } else { "" };
        format!(
            "icacls {quoted} /reset; icacls {quoted} /inheritance:r /grant:r \"$(whoami):{below}F\""
        )
    });
    each.collect::<Vec<_>>().join("; ")
}
