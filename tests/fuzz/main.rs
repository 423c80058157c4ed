//! libFuzzer's entry. `FUZZ_TARGET` names the target, whose seeds are written to `corpus/`.

#![no_main]
#![allow(clippy::unwrap_used, missing_docs)]

mod targets;

use std::{env, fs, sync::LazyLock};

use targets::{TARGETS, Target};

static TARGET: LazyLock<&Target> = LazyLock::new(|| {
    let name = env::var("FUZZ_TARGET").unwrap();
    TARGETS.iter().find(|target| target.name == name).unwrap()
});

libfuzzer_sys::fuzz_target!(
    init: for (number, seed) in (TARGET.seeds)().iter().enumerate() {
        fs::write(format!("corpus/seed-{number}"), seed).unwrap();
    },
    |bytes: &[u8]| (TARGET.run)(bytes)
);
