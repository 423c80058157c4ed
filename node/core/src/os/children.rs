//! The programs that this process has started and still waits for.

use sysinfo::{Pid, ProcessRefreshKind, ProcessesToUpdate, System};

/// Kills them, for a process that is about to exit without them.
pub fn end_children() {
    let Ok(mut system) = System::new() else { return };
    let nothing = ProcessRefreshKind::nothing().without_tasks();
    system.refresh_processes_specifics(ProcessesToUpdate::All, false, nothing);
    let own = Some(Pid::from_u32(std::process::id()));
    for child in system.processes().values().filter(|process| process.parent() == own) {
        child.kill();
    }
}
