//! Vectors whose bytes are the same at every run.

use std::{fs, path::Path};

use hnode_keys::Identity;

pub fn key(seed: u8) -> Identity {
    Identity::from_seed(&[seed; 32])
}

/// Requires the file `name` in `docs/vectors` to hold `bytes`. `HNODE_WRITE_VECTORS=1` makes it so.
#[track_caller]
pub fn assert_stored(name: &str, bytes: &[u8]) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../docs/vectors").join(name);
    if std::env::var_os("HNODE_WRITE_VECTORS").is_some() {
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, bytes).unwrap();
    }
    assert!(fs::read(path).unwrap() == bytes, "{name} is not as stored");
}
