//! The environment as the user set it. An agent client may start a server with little of it.

use std::{env, sync::OnceLock};

use sysinfo::{Pid, ProcessRefreshKind, ProcessesToUpdate, System, UpdateKind};

static OF_CLIENT: OnceLock<Vec<(String, String)>> = OnceLock::new();

/// Takes the program that started this one for the agent client, and reads its environment. No
/// value of it is passed on to another process.
pub fn read_clients() {
    OF_CLIENT.get_or_init(|| of_parent().unwrap_or_default());
}

/// This process's variables, and then those of the client, if they have been read.
pub(crate) fn variables() -> impl Iterator<Item = (String, String)> {
    let text = |os: std::ffi::OsString| os.into_string().ok();
    let own = env::vars_os().filter_map(move |(name, value)| text(name).zip(text(value)));
    let is_new = |(name, value): &&(String, String)| env::var(name).as_ref() != Ok(value);
    own.chain(OF_CLIENT.get().into_iter().flatten().filter(is_new).cloned())
}

fn of_parent() -> Option<Vec<(String, String)>> {
    let mut system = System::new().ok()?;
    let mut look = |pid, what| {
        system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), false, what);
        system.process(pid).map(|process| (process.parent(), process.environ().to_vec()))
    };
    let nothing = ProcessRefreshKind::nothing().without_tasks();
    let parent = look(Pid::from_u32(std::process::id()), nothing)?.0?;
    let entries = look(parent, nothing.with_environ(UpdateKind::Always))?.1;
    let pairs = entries.iter().filter_map(|entry| entry.to_str()?.split_once('='));
    Some(pairs.map(|(name, value)| (name.into(), value.into())).collect())
}
