//! A session's paths as the recipient needs them: relative to the repository, and naming no home.
//!
//! They are handled as text, since the transcript may come from another system than this one.

use std::path::Path;

use crate::transcript::project_root;

/// What a session's paths are for its recipient.
pub struct Paths {
    /// With forward slashes, like the two below.
    cwd: String,
    /// The repository as the session spelled it, and as it is with links resolved.
    roots: [String; 2],
    /// Folders to take out of free text, innermost first, each with what stands for it.
    hidden: Vec<(String, &'static str)>,
}

impl Paths {
    /// For a session that was started in `cwd`, by the owner of `home`.
    pub fn new(cwd: &str, home: &Path) -> Self {
        let resolved = project_root(Path::new(cwd));
        let spelled = Path::new(cwd)
            .ancestors()
            .find(|folder| folder.canonicalize().is_ok_and(|it| it == resolved));
        let roots = [spelled.unwrap_or(&resolved), &resolved]
            .map(|root| root.to_string_lossy().into_owned());
        let homes = [home.to_string_lossy().into_owned(), home_around(cwd).into()];
        let mut hidden: Vec<_> =
            roots.iter().map(|root| (root.clone(), ".")).chain(homes.map(|it| (it, "~"))).collect();
        // The top of a file system or of a drive is in every path.
        hidden.retain(|(folder, _)| {
            normal(folder).matches('/').count() > usize::from(has_drive(folder))
        });
        hidden.dedup();
        Self { cwd: normal(cwd), roots: roots.map(|root| normal(&root)), hidden }
    }

    /// The name of the project's folder.
    pub fn project_name(&self) -> &str {
        self.roots[0].rsplit('/').next().unwrap_or_default()
    }

    /// `path` from the top of the repository, or nothing if it lies outside.
    pub fn relative(&self, path: &str) -> Option<String> {
        let absolute = path.starts_with(['/', '\\', '~']) || has_drive(path);
        let path = if absolute { normal(path) } else { normal(&format!("{}/{path}", self.cwd)) };
        let inside =
            self.roots.iter().find_map(|root| path.strip_prefix(root)?.strip_prefix('/'))?;
        // Where the session's folder is unknown, an absolute path may be anywhere.
        (!absolute || !self.cwd.is_empty()).then(|| inside.into())
    }

    /// `text` with paths in the repository made relative, and the home folder as `~`.
    pub fn scrub(&self, mut text: String) -> String {
        let in_name = |c: char| c.is_ascii_alphanumeric() || "-_".contains(c);
        for (folder, short) in &self.hidden {
            if !text.contains(folder) {
                continue;
            }
            let (mut out, mut rest) = (String::new(), text.as_str());
            while let Some((before, after)) = rest.split_once(folder) {
                out.push_str(before);
                rest = after;
                let longer = after.strip_prefix('.').unwrap_or(after).starts_with(in_name);
                if longer || before.ends_with(|c| in_name(c) || c == '.') {
                    out.push_str(folder);
                } else if *short == "."
                    && let Some(inside) =
                        after.strip_prefix(['/', '\\']).filter(|it| it.starts_with(in_name))
                {
                    rest = inside;
                } else {
                    out.push_str(short);
                }
            }
            text = out + rest;
        }
        text
    }
}

/// `/home/NAME`, `/Users/NAME` or `C:\Users\NAME` at the start of `path`, or nothing.
fn home_around(path: &str) -> &str {
    let rest = if has_drive(path) { &path[2..] } else { path };
    let name =
        ["/home/", "/Users/", "\\Users\\"].iter().find_map(|parent| rest.strip_prefix(parent));
    name.map_or("", |name| {
        &path[..path.len() - name.len() + name.find(['/', '\\']).unwrap_or(name.len())]
    })
}

fn has_drive(path: &str) -> bool {
    matches!(path.as_bytes(), [letter, b':', b'\\' | b'/', ..] if letter.is_ascii_alphabetic())
}

/// With forward slashes, an upper-case drive letter, and no `.` or `..`.
fn normal(path: &str) -> String {
    let path = path.trim_start_matches(r"\\?\");
    let windows = has_drive(path) || path.starts_with('\\');
    let mut parts = Vec::new();
    for part in path.split(|c| c == '/' || (windows && c == '\\')) {
        match part {
            "" | "." => {}
            ".." => drop(parts.pop()),
            _ => parts.push(part),
        }
    }
    let mut normal: String = parts.iter().flat_map(|part| ["/", part]).collect();
    if let Some(letter) = normal.get_mut(1..2).filter(|_| has_drive(path)) {
        letter.make_ascii_uppercase();
    }
    normal
}
