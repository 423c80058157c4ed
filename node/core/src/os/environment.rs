//! The environment as the user set it. An agent client may start a server with little of it.

use std::{collections::HashSet, env, ffi::OsString, process::Command, sync::OnceLock};

use super::relatives;

/// Without these a program on Windows has no sockets, no random numbers and no temporary files.
const NEEDED: &[&str] = if cfg!(windows) { &["SystemRoot", "SystemDrive", "TEMP"] } else { &[] };

static OF_CLIENT: OnceLock<Vec<(String, String)>> = OnceLock::new();

/// Takes the program that started this one for the agent client, and reads its environment. No
/// value of it is passed on to another process.
pub fn read_clients() {
    OF_CLIENT.get_or_init(|| {
        let entries = relatives::starters_environment();
        let pairs = entries.iter().filter_map(|entry| entry.to_str()?.split_once('='));
        let mut seen = HashSet::new();
        let new = pairs.filter(|pair| seen.insert(*pair));
        new.map(|(name, value)| (name.into(), value.into())).collect()
    });
}

/// Leaves `command` only the variables that the system itself needs.
pub fn clear(command: &mut Command) -> &mut Command {
    command.env_clear().envs(NEEDED.iter().filter_map(|name| Some((name, env::var_os(name)?))))
}

/// This process's variables, and then those of the client, if they have been read. Where letter case
/// means nothing, their names are in capitals.
pub(crate) fn variables() -> impl Iterator<Item = (String, String)> {
    let text = |os: OsString| os.into_string().ok();
    let own = env::vars_os().filter_map(move |(name, value)| text(name).zip(text(value)));
    let is_new = |(name, value): &&(String, String)| env::var(name).as_ref() != Ok(value);
    own.chain(OF_CLIENT.get().into_iter().flatten().filter(is_new).cloned())
        .map(|(name, value)| (if cfg!(windows) { name.to_uppercase() } else { name }, value))
}

#[cfg(test)]
#[cfg(windows)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_found_however_it_was_spelt() {
        assert!(variables().any(|(name, _)| name == "WINDIR"));
    }

    #[test]
    fn a_cleared_environment_keeps_the_systems_folder() {
        let output = clear(Command::new("cmd.exe").args(["/d", "/c", "set"])).output().unwrap();
        let set = String::from_utf8_lossy(&output.stdout).to_uppercase();
        assert!(set.contains("SYSTEMROOT=") && !set.contains("USERPROFILE="), "{set}");
    }
}
