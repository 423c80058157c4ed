//! Each program of this package runs under its own name.

#![allow(clippy::unwrap_used)]

use std::process::Command;

use hnode_keys::Identity;
use serde_json::Value;

#[test]
fn trust_add_works_word_for_word() {
    let programs = [
        env!("CARGO_BIN_EXE_hnode"),
        #[cfg(feature = "node-command")]
        env!("CARGO_BIN_EXE_node"),
    ];
    for program in programs {
        let home = tempfile::tempdir().unwrap();
        let run = |program, arguments: &[&str]| {
            let mut command = Command::new(program);
            command.env_clear().env("HOME", home.path()).env("HNODE_HOME", home.path().join("n"));
            command.envs(std::env::var_os("SystemRoot").map(|folder| ("SystemRoot", folder)));
            let output = command.args(arguments).output().unwrap();
            assert!(output.status.success(), "{program} {arguments:?}: {output:?}");
            output.stdout
        };
        let friend = Identity::generate().address().to_string();
        run(program, &["init"]);
        run(program, &["trust", "add", &friend]);
        let list = run(env!("CARGO_BIN_EXE_hnode"), &["--json", "trust", "list"]);
        assert_eq!(serde_json::from_slice::<Value>(&list).unwrap()["peers"][0]["address"], friend);
    }
}
