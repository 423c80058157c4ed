//! The inbox, what was sent, and one handoff with its thread.

use askama::Template;
use axum::{extract::State, http::StatusCode, response::Redirect};
use hnode_core::{
    Node,
    handoffs::{ForwardedPart, Reading, Say, Shown, Status, Summary, ThreadEvent},
    ledger::Side,
    text,
};
use hnode_keys::Address;
use hnode_protocol::thread::{Act, Delivery, Work};
use serde::Deserialize;

use super::{
    frame::{Answer, Fields, Moment, View, Wording, page},
    markdown,
    pager::{Asked, Cuts, Pager},
};

const TURNS: usize = 50;
const ENTRIES: usize = 100;
/// Lines of the brief itself on a page. Only an unusual brief has more.
const LINES: usize = 2000;

#[derive(Template)]
#[template(path = "handoffs.html")]
struct List {
    inbox: bool,
    handoffs: Vec<Summary>,
    pager: Pager,
    /// What others send to.
    reach: String,
}

#[derive(Template)]
#[template(path = "handoff.html")]
struct Handoff {
    reading: Reading,
    timeline: Vec<Entry>,
    thread: Pager,
    brief: String,
    parts: Pager,
    turns: Vec<Turn>,
    pager: Pager,
}

struct Turn {
    number: usize,
    user: String,
    /// As HTML.
    agent: String,
}

/// One entry of the timeline: a step of the delivery, or else an event.
struct Entry {
    time: u64,
    what: String,
    event: Option<ThreadEvent>,
}

#[derive(Deserialize)]
pub(super) struct Which {
    id: String,
    /// Of the excerpt.
    page: Option<usize>,
    /// Of the brief.
    part: Option<usize>,
    /// Of the timeline. The default is its last.
    thread: Option<usize>,
}

#[derive(Deserialize)]
pub(super) struct Said {
    id: String,
    act: Act,
    #[serde(default)]
    text: String,
    question: Option<usize>,
}

pub(super) async fn inbox(State(node): State<Node>, Fields(asked): Fields<Asked>) -> Answer {
    list(node, Side::Inbox, "inbox?page=", asked).await
}

pub(super) async fn sent(State(node): State<Node>, Fields(asked): Fields<Asked>) -> Answer {
    list(node, Side::Sent, "sent?page=", asked).await
}

async fn list(node: Node, side: Side, link: &'static str, asked: Asked) -> Answer {
    page(node, move |node| {
        let (handoffs, pager) = Pager::rows(link, asked.page, |limit, offset| {
            node.threads().peek_list(side, limit, offset)
        })?;
        let reach = node.mailboxes().me()?.reach.unwrap_or(node.address().into()).to_string();
        Ok(List { inbox: side == Side::Inbox, handoffs, pager, reach })
    })
    .await
}

pub(super) async fn show(State(node): State<Node>, Fields(which): Fields<Which>) -> Answer {
    page(node, move |node| Ok(Handoff::of(node.threads().peek(&which.id)?, node.address(), &which)))
        .await
}

/// The script posts this once the handoff is on the screen.
pub(super) async fn read(
    State(node): State<Node>,
    Fields(which): Fields<Which>,
) -> Answer<StatusCode> {
    node.threads().mark_read(&which.id).await?;
    Ok(StatusCode::NO_CONTENT)
}

pub(super) async fn say(State(node): State<Node>, Fields(said): Fields<Said>) -> Answer<Redirect> {
    let mut say = Say::new(said.act, &said.text.replace("\r\n", "\n"));
    say.question = said.question;
    Ok(Redirect::to(&format!("handoff?id={}", node.threads().say(&said.id, say).await?.id)))
}

impl View for List {
    const TAB: &'static str = "Inbox";

    fn tab(&self) -> &'static str {
        if self.inbox { Self::TAB } else { "Sent" }
    }
}

impl View for Handoff {
    const TAB: &'static str = "Inbox";

    fn tab(&self) -> &'static str {
        match (self.reading.inbound, self.reading.outbound) {
            (true, _) => Self::TAB,
            (_, true) => "Sent",
            _ => "Tasks",
        }
    }
}

impl Handoff {
    fn of(reading: Reading, me: Address, which: &Which) -> Self {
        let Shown { brief, forwarded, .. } = &reading.shown;
        // A forward's cover is shown apart, each piece under its own author.
        let brief = forwarded.as_ref().map_or(brief, |it| &it.brief);
        let here = format!("handoff?id={}", reading.status.id);
        let turn = |index: usize| {
            [&brief.user_messages, &brief.replies]
                .map(|side| side.get(index).map_or("", String::as_str))
        };
        let cuts = Cuts::new(
            (0..brief.turns()).map(|index| turn(index).map(str::len).iter().sum()),
            TURNS,
        );
        let mut pager = cuts.pager(format!("{here}&page="), "Turns", which.page);
        pager.fragment = "#excerpt";
        let link = |turn: usize| {
            let page = cuts.page_of(turn.checked_sub(1).filter(|index| *index < brief.turns())?);
            let elsewhere =
                if page == pager.page { String::new() } else { format!("{here}&page={page}") };
            Some(format!("{elsewhere}#turn-{turn}"))
        };
        // Nothing is left out here, so what follows the turns in the text stands below the page.
        let text = brief.page(&reading.shown.head) + &brief.appendix();
        // The title and the line under it are in the page's own header.
        let lines: Vec<_> = text.split_inclusive('\n').skip(2).collect();
        let parts = Cuts::new(lines.iter().map(|line| line.len()), LINES);
        let parts = parts.pager(format!("{here}&part="), "Lines", which.part);
        let turns = pager.range.clone().map(|index| {
            let [user, agent] = turn(index);
            Turn { number: index + 1, user: user.into(), agent: markdown::render(agent, &|_| None) }
        });
        let (turns, brief) =
            (turns.collect(), markdown::render(&lines[parts.range.clone()].concat(), &link));
        let mut timeline = timeline(&reading.status, me);
        let sizes =
            timeline.iter().map(|entry| entry.event.as_ref().map_or(0, |event| event.text.len()));
        let thread = Cuts::new(sizes, ENTRIES).pager(
            format!("{here}&thread="),
            "",
            which.thread.or(Some(usize::MAX)),
        );
        let timeline = timeline.drain(thread.range.clone()).collect();
        Self { reading, timeline, thread, brief, parts, turns, pager }
    }

    fn status(&self) -> &Status {
        &self.reading.status
    }

    fn title(&self) -> &str {
        self.reading.shown.brief.task.lines().next().unwrap_or_default()
    }

    /// The number of the oldest question that waits for our answer.
    fn open_question(&self) -> Option<usize> {
        self.status().events.iter().find(|event| event.open)?.question
    }

    /// What came with a forward, in runs that have one author.
    fn parts_by_author(&self) -> Vec<&[ForwardedPart]> {
        let parts = self.reading.shown.forwarded.iter().map(|it| &it.parts);
        parts.flat_map(|parts| parts.chunk_by(|one, next| one.from == next.from)).collect()
    }

    fn has_returned_code(&self) -> bool {
        self.status().events.iter().any(|event| !event.code.is_empty())
    }

    fn can(&self, act: Act) -> bool {
        self.reading.acts.contains(&act)
    }
}

/// Events keep their signed order, which no clock decides. Steps go between them by time.
fn timeline(status: &Status, me: Address) -> Vec<Entry> {
    let steps = status.steps.iter().map(|&(step, time)| {
        let route = status.route.filter(|_| step == Delivery::Delivered);
        let by = route.map(|route| format!(" ({route})")).unwrap_or_default();
        Entry { time, what: step.wording() + &by, event: None }
    });
    let (mut steps, mut entries) = (steps.peekable(), Vec::new());
    for event in &status.events {
        entries.extend(std::iter::from_fn(|| steps.next_if(|step| step.time <= event.time)));
        let author = match &event.from {
            from if *from == me => "You".into(),
            from if *from == status.peer.address => status.peer.wording(),
            from => status.recipient(from).map_or(from.to_string(), Wording::wording),
        };
        let to = event.to.and_then(|to| status.recipient(&to.into()));
        let to = to.map(|to| format!(" ({})", to.wording())).unwrap_or_default();
        let number = event.question.map(|number| format!(" question {number}")).unwrap_or_default();
        let what = format!(
            "{author}{} {}{number}{to}",
            text::unverified(&event.from),
            event.kind.wording()
        );
        entries.push(Entry { time: event.time, what, event: Some(event.clone()) });
    }
    entries.into_iter().chain(steps).collect()
}
