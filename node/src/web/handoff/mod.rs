//! One handoff with its thread, or one local task.

mod actions;
mod timeline;

use std::{
    borrow::Borrow,
    collections::{HashMap, hash_map::Entry},
    path::PathBuf,
};

use askama::Template;
use axum::extract::State;
use hnode_core::{
    Node,
    handoffs::{ForwardedPart, Luggage, Reading, Status, Task, ThreadEvent},
    people::Person,
    text,
};
use hnode_protocol::{
    Hash, Who,
    envelope::Part,
    thread::{Act, Work},
};

pub(super) use self::actions::{apply, delete, forward, read, reopen, resend, say};
use self::timeline::Timeline;
use super::{
    Ui,
    answer::{Answer, Fields},
    commands,
    frame::{View, page},
    panes::{self, Code, Log, Offers, Pane, Read, Switch, Which},
    people::Choices,
    prose, tasks,
    wording::{Moment, Wording, exact},
};
use crate::Result;

const PATH: &str = "handoff";

#[derive(Template)]
#[template(path = "handoff/page.html")]
struct Handoff {
    reading: Reading,
    current: Pane,
    switch: Switch,
    /// The pane, as HTML.
    pane: String,
    timeline: Timeline,
    /// If it is a local task, which has no thread.
    task: Option<Task>,
    /// Everyone who has a part in a forward.
    authors: HashMap<String, Person>,
    choices: Choices,
    /// Where the work on it is done.
    folder: PathBuf,
    has_code: bool,
    /// Of the code, where that is shown. The script tells if it changes.
    version: Option<Hash>,
}

/// Whose words a brief is.
#[derive(Template)]
#[template(path = "handoff/caption.html")]
struct Caption<'a> {
    /// The first author of a forward.
    author: Option<&'a Person>,
    is_ours: bool,
    is_local: bool,
}

pub(super) async fn show(State(ui): State<Ui>, Fields(which): Fields<Which>) -> Answer {
    page(ui, move |ui| Handoff::of(&ui.node, which)).await
}

impl View for Handoff {
    fn tab(&self) -> &'static str {
        match (self.reading.inbound, self.reading.outbound) {
            (true, _) => "Inbox",
            (_, true) => "Sent",
            _ => "Tasks",
        }
    }

    fn title(&self) -> String {
        self.reading.shown.brief.title()
    }
}

impl Handoff {
    fn of(node: &Node, which: Which) -> Result<Self> {
        let (threads, me) = (node.threads(), Who::from(node.address()));
        let reading = threads.peek(&which.id)?;
        let (Reading { shown, status, .. }, id) = (&reading, reading.status.id);
        let which = Which { id: id.to_string(), ..which };
        let (is_local, has_code) = (status.is_local, threads.has_code(&which.id)?);
        let came_back = has_code && threads.awaits_code(&which.id)?;
        let mut authors = HashMap::new();
        if let Some(it) = &shown.forwarded {
            let signers =
                it.hops.iter().flat_map(|hop| hop.events.iter().map(|it| it.from).chain([hop.by]));
            let senders = it.parts.iter().map(|part| part.from.clone()).chain([it.author.clone()]);
            for who in signers.map(Who::from).chain(senders) {
                if let Entry::Vacant(unknown) = authors.entry(who.to_string()) {
                    unknown.insert(node.people().person(who)?);
                }
            }
        }
        let code = if came_back { "Code that came back" } else { "Code" };
        let panes = [
            (Pane::Brief, Some(if is_local { "Task" } else { "Brief" })),
            (Pane::Text, Some("Raw text")),
            (Pane::Thread, (!is_local).then_some("Thread")),
            (Pane::Code, (has_code || !shown.code.is_empty()).then_some(code)),
            (Pane::Log, shown.has_work_log().then_some("Work log")),
        ];
        let has = |pane: &Pane| panes.iter().any(|(it, name)| it == pane && name.is_some());
        let current = which.view.filter(has).unwrap_or(Pane::Brief);
        let mut page = Self {
            switch: Switch::new(PATH, &which.id, current, &panes),
            pane: String::new(),
            timeline: Timeline::of(status, &me, &which),
            task: is_local.then(|| node.tasks().get(id)).transpose()?,
            choices: Choices::of(node)?,
            folder: threads
                .folders(id)?
                .into_iter()
                .find(|it| it.is_dir())
                .unwrap_or(which.folder()),
            reading,
            current,
            authors,
            has_code,
            version: None,
        };
        let luggage = (current == Pane::Code).then(|| threads.luggage(&which.id)).transpose()?;
        page.version = luggage.as_ref().map(Luggage::code_version);
        // A local task can be edited.
        if !which.live || is_local {
            page.pane = page.pane(node, &which, luggage, came_back)?;
        }
        Ok(page)
    }

    fn pane(
        &self,
        node: &Node,
        which: &Which,
        luggage: Option<Luggage>,
        came_back: bool,
    ) -> Result<String> {
        let luggage = || luggage.map_or_else(|| node.threads().luggage(&which.id), Ok);
        let Reading { shown, outbound, .. } = &self.reading;
        Ok(match self.current {
            Pane::Thread => String::new(),
            Pane::Brief => {
                // A forward's cover is shown apart, each piece under its own author.
                let brief = shown.forwarded.as_ref().map_or(&shown.brief, |it| &it.brief);
                let author = shown.forwarded.as_ref().and_then(|it| self.author(&it.author));
                let caption =
                    Caption { author, is_ours: *outbound, is_local: shown.summary.is_local }
                        .render()?;
                Read::of(brief, caption, PATH, which).render()?
            }
            Pane::Text => {
                let (html, pager) =
                    panes::exact_text(&shown.brief.to_text(&shown.head), PATH, which);
                format!(
                    "<section class=\"sheet\" aria-label=\"Raw text\"><pre id=\"raw\">{html}</pre>{pager}</section>"
                )
            }
            Pane::Code => {
                let returned =
                    self.status().events.iter().rfind(|it| came_back && !it.code.is_empty());
                let offers = Offers {
                    path: PATH,
                    caption: if *outbound && !came_back {
                        "What you sent"
                    } else {
                        "What would be applied"
                    },
                    listing: returned.map_or(&shown.code, |event| &event.code),
                    removable: &[],
                    can_apply: self.has_code && (came_back || self.reading.can_open),
                    starts_agent: !came_back,
                };
                Code::of(&luggage()?, which, offers).render()?
            }
            Pane::Log => Log::of(&luggage()?, PATH, which)?.render()?,
        })
    }

    fn status(&self) -> &Status {
        &self.reading.status
    }

    fn heading(&self) -> String {
        prose::plain(&panes::heading(&self.reading.shown.brief))
    }

    fn author(&self, who: &impl ToString) -> Option<&Person> {
        self.authors.get(&who.to_string())
    }

    /// The questions that wait for our answer, each with its number.
    fn open_questions(&self) -> Vec<(usize, &ThreadEvent)> {
        self.status()
            .events
            .iter()
            .filter(|it| it.open)
            .filter_map(|it| Some((it.question?, it)))
            .collect()
    }

    /// What came with a forward, in runs that have one author.
    fn parts_by_author(&self) -> Vec<&[ForwardedPart]> {
        let parts = self.reading.shown.forwarded.iter().map(|it| &it.parts);
        parts.flat_map(|parts| parts.chunk_by(|one, next| one.from == next.from)).collect()
    }

    fn download(&self, part: &Part) -> Option<String> {
        panes::file_link(false, &self.status().id.to_string(), part)
    }

    fn can(&self, act: impl Borrow<Act>) -> bool {
        self.reading.acts.contains(act.borrow())
    }

    /// What it is to give this task to someone.
    fn handing(&self, task: &Task) -> &'static str {
        match task.work {
            Work::Offered | Work::InProgress => "Reassign",
            Work::NeedReview | Work::Blocked => "Send back",
            _ => "Reopen",
        }
    }

    fn open_command(&self) -> String {
        let apply = if self.has_code { " --apply" } else { "" };
        commands::hnode_in(&self.folder, &format!("open {}{apply}", self.status().id.short()))
    }
}
