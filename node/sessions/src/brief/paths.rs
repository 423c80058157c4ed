//! A session's paths as the recipient needs them: relative to the repository, and naming no home.
//!
//! They are handled as text, since the transcript may come from another system than this one.

use std::cmp::Reverse;
use std::path::{Path, PathBuf};

use crate::transcript::{Folder, Session, checkouts, project_root, real_path};

/// Where clients and people keep worktrees inside a checkout.
const NESTS: [&str; 3] = ["/.claude/worktrees/", "/.gemini/worktrees/", "/.worktrees/"];

/// What a session's paths are for its recipient.
#[derive(Default)]
pub struct Paths {
    /// Where the session began and where it was last seen. With forward slashes, like the roots.
    cwd: String,
    last: String,
    /// The first is where the session began.
    roots: Vec<Root>,
    /// The spellings of the checkout that holds the work.
    work: Vec<String>,
    /// The checkouts that it entered, as its commands spell them.
    entered: Vec<String>,
    homes: [String; 2],
    /// Folders to take out of free text, innermost first, each with what stands for it.
    hidden: Vec<(String, String)>,
}

/// One spelling of the top of a checkout.
#[derive(Clone)]
pub(super) struct Root {
    text: String,
    /// The checkout, if it is on this machine.
    pub here: Option<PathBuf>,
}

impl Root {
    pub fn is(&self, other: &Self) -> bool {
        self.text == other.text || (self.here.is_some() && self.here == other.here)
    }
}

impl Paths {
    /// For `session`, and the owner of `home`.
    pub fn new(session: &Session, home: &Path) -> Self {
        let (cwd, folders) = (&session.cwd, session.folders());
        let last = normal(folders.last().map_or(cwd, |folder| &folder.path));
        let homes = [home.to_string_lossy().into_owned(), home_around(cwd).into()];
        let mut paths = Self { cwd: normal(cwd), last, homes, ..Self::default() };
        let kin = checkouts(&project_root(Path::new(cwd)));
        paths.enter(cwd);
        for folder in &folders {
            if paths.is_new_checkout(folder, &kin) {
                paths.enter(&folder.path);
            }
        }
        // The paths of a checkout that the session only reached into are not `.` in its commands.
        let here =
            |top: &PathBuf| Root { text: normal(&top.to_string_lossy()), here: Some(top.clone()) };
        paths.roots.extend(kin.iter().skip(1).map(here));
        let main = nested(&paths.cwd).map(|(main, _)| main.to_owned());
        if let Some(text) = main.filter(|main| paths.homes.iter().all(|home| normal(home) != *main))
            && paths.began().here.is_none()
        {
            paths.roots.push(Root { text, here: None });
        }
        let ended = paths.ended().unwrap_or(paths.began()).clone();
        paths.settle(&ended);
        paths
    }

    /// Takes `work` for the checkout that holds the work. In text it is `.`, and any other that the
    /// session entered is `../NAME`, so that what sets them apart is not lost.
    pub(super) fn settle(&mut self, work: &Root) {
        self.work = self.roots.iter().filter(|it| it.is(work)).map(|it| it.text.clone()).collect();
        let short = |top: &String| match normal(top) {
            text if self.work.contains(&text) => ".".to_owned(),
            text => format!("../{}", text.rsplit('/').next().unwrap_or_default()),
        };
        let reached = work.here.as_ref().map(|top| top.to_string_lossy().into_owned());
        self.hidden =
            self.entered.iter().chain(&reached).map(|top| (top.clone(), short(top))).collect();
        self.hidden.sort_by_key(|(folder, _)| Reverse(folder.len()));
        self.hidden.extend(self.homes.clone().map(|it| (it, "~".into())));
        // The top of a file system or of a drive is in every path.
        self.hidden.retain(|(folder, _)| {
            normal(folder).matches('/').count() > usize::from(has_drive(folder))
        });
        self.hidden.dedup();
        let spelled = |(folder, short): (String, String)| {
            spellings(folder).into_iter().map(move |folder| (folder, short.clone()))
        };
        self.hidden = std::mem::take(&mut self.hidden).into_iter().flat_map(spelled).collect();
        // Claude Code names its folders after the project's path, with dashes for slashes.
        let home = &self.homes[1];
        self.hidden
            .extend((!home.is_empty()).then(|| (home.replace(['/', '\\', ':'], "-"), "-~".into())));
    }

    /// Whether the session's work went on in `folder`, and that is in no checkout that it has
    /// entered. `kin` are those of its repository. Where git cannot be asked, the client's word counts.
    fn is_new_checkout(&self, folder: &Folder, kin: &[PathBuf]) -> bool {
        let (text, path) = (normal(&folder.path), Path::new(&folder.path));
        let known = |top: &str| self.roots.iter().any(|root| root.text == top);
        let outside = self.root_of(&format!("{}/x", folder.path)).is_none();
        if path.is_absolute() && path.is_dir() {
            let top = project_root(path);
            let entered = self.roots.iter().any(|root| root.here.as_ref() == Some(&top));
            return !entered && (kin.contains(&top) || (folder.moved && outside));
        }
        if let Some((_, top)) = nested(&text) {
            return !known(top) && (folder.moved || !outside);
        }
        let stayed = text == self.last && self.began().here.is_none();
        outside && (folder.moved || stayed) && inside(&self.cwd, &text).is_none()
    }

    /// Adds the checkout around `folder`, as the session spelled it and with links resolved.
    fn enter(&mut self, folder: &str) {
        let path = Path::new(folder);
        let here = (path.is_absolute() && path.is_dir()).then(|| project_root(path));
        let spellings = match &here {
            Some(top) => {
                let spelled = path.ancestors().find(|it| real_path(it).is_ok_and(|it| it == *top));
                [spelled.unwrap_or(top), top].map(|it| it.to_string_lossy().into_owned()).into()
            }
            None => {
                let slashed = folder.replace('\\', "/");
                let end = nested(&slashed).map_or(folder.len(), |(_, top)| top.len());
                vec![folder[..end].to_owned()]
            }
        };
        for top in spellings {
            self.roots.push(Root { text: normal(&top), here: here.clone() });
            self.entered.push(top);
        }
    }

    /// The checkout that the session began in.
    pub(super) fn began(&self) -> &Root {
        &self.roots[0]
    }

    /// The checkout that it was last seen in.
    pub(super) fn ended(&self) -> Option<&Root> {
        self.innermost(&format!("{}/", self.last)).map(|(root, _)| root)
    }

    /// The checkout that holds the file at `path`.
    pub(super) fn root_of(&self, path: &str) -> Option<&Root> {
        self.innermost(&self.absolute(path)?).map(|(root, _)| root)
    }

    /// The name of the project's folder, as far as its path tells. A worktree's name is not that.
    pub fn project_name(&self) -> &str {
        let top = &self.began().text;
        let main = nested(top).map(|(main, _)| main);
        let main = main.filter(|main| self.roots.iter().any(|root| root.text == *main));
        match main.unwrap_or(top).rsplit('/').collect::<Vec<_>>()[..] {
            // Tools keep them as `~/.tool/worktrees/PROJECT/NAME`. Codex has an id before the project.
            [_, project, "worktrees", tool, ..] if tool.starts_with('.') && tool != ".codex" => {
                project
            }
            [name, ..] => name,
            [] => "",
        }
    }

    /// `path` from the top of its checkout, or nothing if it lies outside the repository.
    pub fn relative(&self, path: &str) -> Option<String> {
        let path = self.absolute(path)?;
        let (root, rest) = self.innermost(&path)?;
        // A worktree that has been removed is known only by its path.
        let removed = nested(&path).filter(|(main, _)| *main == root.text);
        Some(removed.and_then(|(_, top)| inside(&path, top)).unwrap_or(rest).into())
    }

    /// Where `cd to` leads from `from`, as seen from the top of the work's checkout, which is empty.
    pub(super) fn folder(&self, from: &str, to: &str) -> String {
        let whole = to.starts_with(['/', '~']) || has_drive(to) || from.is_empty();
        let path = if whole { to.to_owned() } else { format!("{from}/{to}") };
        let file = self.absolute(&format!("{}/x", if path.is_empty() { "." } else { &path }));
        let inside = file.as_deref().and_then(|file| self.innermost(file));
        let inside = inside.and_then(|(root, rest)| {
            let top = if self.work.contains(&root.text) {
                String::new()
            } else {
                self.scrub(root.text.clone()) + "/"
            };
            Some(top + rest.strip_suffix('x')?)
        });
        inside.unwrap_or_else(|| self.scrub(path)).trim_end_matches('/').into()
    }

    /// Nothing where the session's folder is unknown, since an absolute path may then be anywhere.
    fn absolute(&self, path: &str) -> Option<String> {
        match path.starts_with(['/', '\\', '~']) || has_drive(path) {
            // Git Bash writes `C:\` as `/c/`.
            true if is_on_drive(&self.cwd)
                && path.starts_with('/')
                && path.get(2..3) == Some("/") =>
            {
                Some(normal(&format!("{}:{}", &path[1..2], &path[2..])))
            }
            true => (!self.cwd.is_empty()).then(|| normal(path)),
            false => Some(normal(&format!("{}/{path}", self.cwd))),
        }
    }

    /// The innermost checkout around `path`, and the rest of the path.
    fn innermost<'a>(&self, path: &'a str) -> Option<(&Root, &'a str)> {
        let around = self.roots.iter().filter_map(|root| Some((root, inside(path, &root.text)?)));
        around.min_by_key(|(_, rest)| rest.len())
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
                let longer = after.strip_prefix('.').unwrap_or(after).starts_with(in_name)
                    && !(short == "-~" && after.starts_with('-'));
                if longer || before.ends_with(|c| in_name(c) || c == '.') {
                    out.push_str(folder);
                } else if short == "."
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

/// What follows `folder` in `path`, if that is below it. Windows ignores case.
fn inside<'a>(path: &'a str, folder: &str) -> Option<&'a str> {
    let (start, rest) = path.split_at_checked(folder.len())?;
    let is_same = start == folder || (is_on_drive(folder) && start.eq_ignore_ascii_case(folder));
    rest.strip_prefix('/').filter(|_| is_same)
}

/// Whether a [`normal`] path is one of Windows.
fn is_on_drive(path: &str) -> bool {
    path.get(2..4) == Some(":/")
}

/// The ways in which commands write `folder`. On Windows each shell and tool has its own.
fn spellings(folder: String) -> Vec<String> {
    if !has_drive(&folder) {
        return vec![folder];
    }
    let (drive, rest) = (&folder[..1], folder[2..].replace('\\', "/"));
    let rests = [rest.replace('/', r"\"), rest.replace('/', r"\\"), rest.clone()];
    let drives = [drive.to_uppercase(), drive.to_lowercase()];
    let native =
        drives.iter().flat_map(|drive| rests.iter().map(move |it| format!("{drive}:{it}")));
    native.chain([format!("/{}{rest}", drives[1])]).collect()
}

/// For a path in a worktree that lies inside a checkout: the top of that checkout, and its own.
fn nested(path: &str) -> Option<(&str, &str)> {
    let (main, rest) = NESTS.iter().find_map(|nest| path.split_once(nest))?;
    let below = rest.find('/').map_or(0, |at| rest.len() - at);
    Some((main, &path[..path.len() - below]))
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
