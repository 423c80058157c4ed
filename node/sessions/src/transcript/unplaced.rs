//! Transcripts that record no folder, such as one that was copied out of its client's.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::{Event, Homes, Session, Sink, project_root, real_path};

/// Enough for the reader of a brief to recognise the work.
const NAMED_FILES: usize = 10;

impl Session {
    /// Takes the project around `cwd` for this session's, if it names none and edited a file there.
    pub(super) fn placed(self, homes: &Homes, cwd: &Path) -> Self {
        if !self.cwd.is_empty() {
            return self;
        }
        let mut search = Search { root: project_root(cwd), spelled: None };
        // If it cannot be read, drafting says why.
        let _ = self.reader.read(homes, &self, &mut search);
        match search.spelled {
            Some(cwd) => Self { cwd, cwd_inferred: true, ..self },
            None => self,
        }
    }
}

/// Looks for an edit in the project at `root`.
struct Search {
    root: PathBuf,
    /// The root as that edit spells it, perhaps through a link.
    spelled: Option<String>,
}

impl Sink for Search {
    fn push(&mut self, event: Event) {
        let Some(path) = absolute_edit(&event).filter(|_| self.spelled.is_none()) else { return };
        let is_root = |dir: &&Path| real_path(dir).is_ok_and(|dir| dir == self.root);
        let top = Path::new(path).ancestors().find(|dir| is_root(dir) || dir.join(".git").exists());
        // Every path lies under the top of the file system.
        let top = top.filter(is_root).filter(|dir| dir.parent().is_some());
        self.spelled = top.map(|dir| dir.to_string_lossy().into());
    }

    fn has_enough(&self) -> bool {
        self.spelled.is_some()
    }
}

/// The edits that a brief cannot place because their session's folder is not known.
pub(super) struct Unplaced {
    /// Nothing if the client recorded the folder; empty if none was inferred either.
    inferred: Option<String>,
    paths: BTreeSet<String>,
}

impl Unplaced {
    pub fn new(session: &Session) -> Self {
        let unknown = session.cwd.is_empty() || session.cwd_inferred;
        Self { inferred: unknown.then(|| session.cwd.clone()), paths: BTreeSet::new() }
    }

    pub fn note(&mut self, event: &Event) {
        if let (Some(cwd), Some(path)) = (&self.inferred, absolute_edit(event))
            && (cwd.is_empty() || !Path::new(path).starts_with(cwd))
        {
            self.paths.insert(path.into());
        }
    }

    /// Names the files without their folders, which may name a person.
    pub fn report(self, sink: &mut dyn Sink) {
        let names = self.paths.iter().filter_map(|path| path.rsplit(['/', '\\']).next());
        let names = names.take(NAMED_FILES).collect::<Vec<_>>().join(", ");
        let result = match (self.inferred.as_deref(), self.paths.len()) {
            (_, 0) => return,
            (Some(""), _) => "are listed by name alone".into(),
            (_, count) => format!("outside the current project are not listed: {count} ({names})"),
        };
        let gap = format!("The transcript does not record its folder, so edited files {result}.");
        sink.push(Event::Gap(gap));
    }
}

/// The path that `event` changed, if it is absolute on any system.
fn absolute_edit(event: &Event) -> Option<&str> {
    let (Event::Edit(path) | Event::Moved { to: path, .. }) = event else { return None };
    (path.starts_with(['/', '\\', '~']) || path.get(1..2) == Some(":")).then_some(path)
}
