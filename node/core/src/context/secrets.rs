//! What the secret check is told: this node's keys, the environment, and the project's `.env` files.

use std::{
    collections::{BTreeSet, VecDeque},
    fs::{self, File},
    io::{self, Read as _},
    path::{Path, PathBuf},
};

use hnode_secrets::Scanner;
use hnode_sessions::{main_checkout, project_root, real_path};
use zeroize::Zeroizing;

use super::Context;
use crate::{
    error::PASSWORD_VARIABLE,
    os::{environment, files, text_file},
    text,
};

/// How deep below a project's top, and in how many of its folders, `.env` files are looked for.
const DEPTH: usize = 3;
const MAX_FOLDERS: usize = 1000;
/// So much of each is read. Each value costs a pass over all that leaves.
const MAX_ENV_BYTES: u64 = 256 << 10;

/// Folders of other people's code and of build output.
const NOT_THE_PROJECT: [&str; 7] =
    ["node_modules", "target", "vendor", "venv", "dist", "build", "__pycache__"];
/// A file with one of these in its name shows what to fill in, and is meant to be shared.
const TEMPLATES: [&str; 5] = ["example", "sample", "template", "dist", "defaults"];

impl Context {
    /// The secret check, for work in the current folder.
    pub fn secrets(&self) -> Scanner {
        self.secrets_in(&[])
    }

    /// The same for work that also concerns the projects around these `folders`.
    pub fn secrets_in(&self, folders: &[PathBuf]) -> Scanner {
        let mut secrets = Scanner::of(&self.me);
        for path in files::entries(&self.home.join("keys")) {
            let bytes = Zeroizing::new(fs::read(&path).unwrap_or_default());
            match path.extension().and_then(|ending| ending.to_str()) {
                Some("key") if *bytes == *self.me.transport_seed() => {}
                Some("key") if bytes.len() == 32 => secrets.learn_key(&bytes),
                Some("txt") => secrets.learn_phrase(&String::from_utf8_lossy(&bytes)),
                _ => {}
            }
        }
        with_surroundings(secrets, folders)
    }
}

/// `secrets`, knowing also the environment and the `.env` files of the current folder and of `folders`.
pub(crate) fn with_surroundings(mut secrets: Scanner, folders: &[PathBuf]) -> Scanner {
    for (name, value) in environment::variables() {
        match name == PASSWORD_VARIABLE {
            true => secrets.learn_password(&value),
            false => secrets.learn_variable(&name, &value),
        }
    }
    let folders = folders.iter().cloned().chain(std::env::current_dir());
    for path in env_files(folders.filter(|folder| folder.is_dir()).collect()) {
        let Ok(bytes) = start_of(&path) else { continue };
        // A comment in some legacy encoding, or a character cut in two, must not hide the values.
        let lossy = |_| text_file::encoding(&bytes).0.decode(&bytes).0.into_owned();
        let name = text::line(&path.file_name().unwrap_or_default().to_string_lossy());
        secrets.learn_env_file(&name, &text_file::decode(&bytes).unwrap_or_else(lossy));
    }
    secrets
}

fn start_of(env_file: &Path) -> io::Result<Zeroizing<Vec<u8>>> {
    let file = File::open(env_file)?;
    // A buffer that grows leaves copies behind, which nothing wipes.
    let size = file.metadata()?.len().min(MAX_ENV_BYTES);
    let mut bytes = Zeroizing::new(Vec::with_capacity(size as usize));
    file.take(MAX_ENV_BYTES).read_to_end(&mut bytes).map(|_| bytes)
}

/// The `.env` files in the projects around `folders`, and above them, where loaders look too.
fn env_files(folders: BTreeSet<PathBuf>) -> BTreeSet<PathBuf> {
    let above = folders.iter().flat_map(|folder| folder.ancestors());
    let mut found: BTreeSet<_> = above.map(|folder| folder.join(".env")).collect();
    // A worktree has none of the files that git ignores.
    let roots = folders.iter().map(|folder| project_root(folder));
    let tops: BTreeSet<_> =
        roots.flat_map(|root| [main_checkout(&root), root]).chain(folders.clone()).collect();
    let user =
        std::env::home_dir().map(|home| real_path(&home).unwrap_or(home)).unwrap_or_default();
    for top in tops {
        // What lies below the user's home is no one project.
        let depth =
            if user.starts_with(real_path(&top).as_ref().unwrap_or(&top)) { 0 } else { DEPTH };
        let mut queue = VecDeque::from([(top, depth)]);
        for _ in 0..MAX_FOLDERS {
            let Some((folder, depth)) = queue.pop_front() else { break };
            for entry in folder.read_dir().into_iter().flatten().flatten() {
                let name = entry.file_name().to_string_lossy().to_lowercase();
                if !entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                    found.extend(is_env_file(&name).then(|| entry.path()));
                } else if depth > 0 && !name.starts_with('.') && !NOT_THE_PROJECT.contains(&&*name)
                {
                    queue.push_back((entry.path(), depth - 1));
                }
            }
        }
    }
    // Some password managers put a pipe in the file's place, and ask their owner at each read.
    found.retain(|path| path.is_file());
    found
}

pub(crate) fn is_env_file(name: &str) -> bool {
    let named = [".env.", ".env-", ".env_"].iter().any(|start| name.starts_with(start))
        || name.ends_with(".env")
        || [".envrc", ".dev.vars"].contains(&name);
    named && !name.split(['.', '-', '_']).any(|word| TEMPLATES.contains(&word))
}
