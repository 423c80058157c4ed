//! The process that started this one, and those that it has started.

use std::{env, ffi::OsString, time::Duration};

use sysinfo::{Pid, Process, ProcessRefreshKind, ProcessesToUpdate, System, UpdateKind};

/// `npx` on Windows puts four between a client and us.
const MAX_LAUNCHERS: usize = 8;

/// Kills all that this process has started, for one that is about to exit without them.
pub fn end_children() {
    let Ok(mut system) = System::new() else { return };
    system.refresh_processes_specifics(ProcessesToUpdate::All, false, nothing());
    let mut family = Vec::from_iter(system.process(own_id()));
    // On Windows, `git.exe` on PATH only starts the real one.
    let mut seen = 0;
    while let Some(&parent) = family.get(seen) {
        let is_new = |child: &&Process| family.iter().all(|it| it.pid() != child.pid());
        let children = system.processes().values().filter(|it| is_child(it, parent));
        family.extend(children.filter(is_new).collect::<Vec<_>>());
        seen += 1;
    }
    for process in family.iter().skip(1) {
        process.kill();
    }
}

/// The variables, each as `NAME=value`, of the program that asked for this one, and of any launchers
/// in between, such as npm's. A launcher is known by ending with the arguments that it has passed on.
pub(super) fn starters_environment() -> Vec<OsString> {
    let unquoted = |words: &[OsString]| words.join(" ".as_ref()).to_string_lossy().replace('"', "");
    let arguments = format!(" {}", unquoted(&Vec::from_iter(env::args_os().skip(1))));
    let what = nothing().with_environ(UpdateKind::Always).with_cmd(UpdateKind::Always);
    let read = |it: &Process| (it.pid(), unquoted(it.cmd()), it.environ().to_vec());
    let mut variables = Vec::new();
    let mut child = own_id();
    for _ in 0..MAX_LAUNCHERS {
        let Some((parent, line, more)) = about_parent(child, what, read) else { break };
        variables.extend(more);
        if !line.trim_end().ends_with(&arguments) {
            break;
        }
        child = parent;
    }
    variables
}

/// Waits until the process that is now the parent has ended.
pub fn orphaned() -> impl Future<Output = ()> {
    let parent = || about_parent(own_id(), nothing(), Process::pid);
    let first = parent();
    async move {
        while parent() == first {
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
    }
}

/// The number of the account that this process runs in, or on Windows its SID.
pub(super) fn account() -> Option<String> {
    let mut system = System::new().ok()?;
    look(&mut system, own_id(), nothing().with_user(UpdateKind::Always));
    Some(system.process(own_id())?.user_id()?.to_string())
}

fn about_parent<T>(
    child: Pid,
    what: ProcessRefreshKind,
    read: impl Fn(&Process) -> T,
) -> Option<T> {
    let mut system = System::new().ok()?;
    look(&mut system, child, nothing());
    let id = system.process(child)?.parent()?;
    look(&mut system, id, what);
    let child = system.process(child)?;
    system.process(id).filter(|parent| is_child(child, parent)).map(read)
}

/// On Windows a process keeps the id of a parent that has ended, and a later process may get it.
fn is_child(child: &Process, parent: &Process) -> bool {
    child.parent() == Some(parent.pid())
        && (!cfg!(windows) || child.start_time() >= parent.start_time())
}

fn look(system: &mut System, id: Pid, what: ProcessRefreshKind) {
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[id]), false, what);
}

fn own_id() -> Pid {
    Pid::from_u32(std::process::id())
}

fn nothing() -> ProcessRefreshKind {
    ProcessRefreshKind::nothing().without_tasks()
}
