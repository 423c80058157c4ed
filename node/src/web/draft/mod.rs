//! Drafts: making one, reading its exact text, changing it, and its approval.

mod actions;
mod lines;
mod new;

use askama::Template;
use axum::{
    extract::State,
    response::{IntoResponse, Redirect, Response},
};
use hnode_core::handoffs::{Preview, UnsentDraft};
use hnode_protocol::{envelope::Part, message::ATTACHMENT};

use self::lines::{Flag, Lines};
pub(super) use self::{
    actions::{Forgets, Histories, approve, discard, revise},
    new::{blank, create},
};
use super::{
    Ui,
    answer::{Answer, Fields},
    frame::{View, page},
    lock,
    pager::{Asked, Pager},
    panes::{self, Code, Log, Offers, Pane, Read, Switch, Which},
    prose,
    wording::{Moment, Wording},
};
use crate::Result;

const PATH: &str = "draft";
/// How many findings, and how many marked lines, are listed beside the text.
const LISTED: usize = 12;

#[derive(Template)]
#[template(path = "draft/list.html")]
struct List {
    drafts: Vec<UnsentDraft>,
    pager: Pager,
}

#[derive(Template)]
#[template(path = "draft/page.html")]
struct Sheet {
    preview: Preview,
    switch: Switch,
    /// The pane, as HTML.
    pane: String,
    /// Of the text.
    page: usize,
    flags: Vec<Flag>,
    /// What the button sends beyond what is on the screen.
    unshown: Vec<String>,
    can_undo: bool,
    can_redo: bool,
}

/// For the script, which asks only whether the draft is still there.
#[derive(Template)]
#[template(source = "", ext = "html")]
struct Unsent;

pub(super) async fn list(State(ui): State<Ui>, Fields(asked): Fields<Asked>) -> Answer {
    page(ui, move |ui| {
        let list = |limit, offset| ui.node.drafts().list(limit, offset);
        let (drafts, pager) = Pager::rows("drafts?page=", asked.page, list)?;
        Ok(List { drafts, pager })
    })
    .await
}

pub(super) async fn show(State(ui): State<Ui>, Fields(which): Fields<Which>) -> Answer<Response> {
    let id = which.id.clone();
    let draft = ui.clone().blocking(move |ui| Ok(ui.node.drafts().get(&id)?)).await?;
    Ok(match which.live {
        true => page(ui, move |ui| Ok(ui.node.drafts().unsent(&which.id).map(|_| Unsent)?))
            .await?
            .into_response(),
        false if draft.sent => {
            let id = draft.result_of.map_or(draft.id, |id| id.to_string());
            Redirect::to(&format!("handoff?id={id}")).into_response()
        }
        false => page(ui, move |ui| Sheet::of(ui, which)).await?.into_response(),
    })
}

impl View for List {
    fn tab(&self) -> &'static str {
        "Drafts"
    }
}

impl View for Unsent {
    fn tab(&self) -> &'static str {
        "Drafts"
    }
}

impl View for Sheet {
    fn tab(&self) -> &'static str {
        "Drafts"
    }

    fn title(&self) -> String {
        format!("Draft {}", self.preview.draft)
    }
}

impl Sheet {
    fn of(ui: &Ui, which: Which) -> Result<Self> {
        let drafts = ui.node.drafts();
        let preview = drafts.examine(&drafts.unsent(&which.id)?)?;
        let (id, has_code, is_result) =
            (&preview.draft, !preview.code.is_empty(), preview.result_of.is_some());
        let panes = [
            (Pane::Text, Some(if has_code { "Exact text and code" } else { "Exact text" })),
            (Pane::Brief, (!is_result).then_some("As it will read")),
            (Pane::Code, has_code.then_some("Code")),
            (Pane::Log, preview.work_log.is_some().then_some("Work log")),
        ];
        let has = |pane: &Pane| panes.iter().any(|(it, name)| it == pane && name.is_some());
        let current = which.view.filter(has).unwrap_or(Pane::Text);
        let which = Which { id: id.clone(), ..which };
        let (lines, flags) = Lines::of(&preview, which.page.filter(|_| current == Pane::Text));
        let code = |page| -> Result<String> {
            let which = Which { view: Some(Pane::Code), page, ..which.clone() };
            let (listing, removable) = (&preview.code, &preview.files);
            let offers = Offers {
                path: PATH,
                caption: "What will be sent",
                listing,
                removable,
                can_apply: false,
                starts_agent: false,
            };
            Ok(Code::of(&drafts.luggage(id)?, &which, offers).render()?)
        };
        let pane = match current {
            Pane::Code => code(which.page)?,
            Pane::Log => Log::of(&drafts.luggage(id)?, PATH, &which)?.render()?,
            Pane::Brief => {
                Read::of(&preview.brief, "<b>Your brief</b>".into(), PATH, &which).render()?
            }
            _ if has_code => lines.render()? + &code(None)?,
            _ => lines.render()?,
        };
        let pages = lines.pager.pages;
        let unshown = [
            (pages > 1).then(|| format!("all {pages} pages of the text")),
            (pages == 1 && matches!(current, Pane::Code | Pane::Log)).then(|| "the text".into()),
            (has_code && !matches!(current, Pane::Text | Pane::Code)).then(|| "the code".into()),
            (preview.work_log.is_some() && current != Pane::Log).then(|| "the work log".into()),
        ];
        let (can_undo, can_redo) =
            lock(&ui.histories).get(id).map(|it| it.offers(preview.approval)).unwrap_or_default();
        let (switch, unshown) =
            (Switch::new(PATH, id, current, &panes), unshown.into_iter().flatten().collect());
        Ok(Self {
            switch,
            pane,
            page: lines.pager.page,
            flags,
            unshown,
            can_undo,
            can_redo,
            preview,
        })
    }

    fn heading(&self) -> String {
        prose::plain(&self.preview.brief.title())
    }

    /// What goes with it, each with its index, and a name for each that is no file. The parts of the code are one thing.
    fn parts(&self) -> Vec<(usize, &Part, Option<&'static str>)> {
        let named = |part: &'_ Part| match part.name.as_str() {
            "code.json" => Some(Some("The code")),
            "work-log.txt" => Some(Some("The work log")),
            name => name.starts_with(ATTACHMENT).then_some(None),
        };
        self.preview
            .parts
            .iter()
            .enumerate()
            .filter_map(|(at, part)| Some((at, part, named(part)?)))
            .collect()
    }

    fn download(&self, part: &Part) -> Option<String> {
        panes::file_link(true, &self.preview.draft, part)
    }
}
