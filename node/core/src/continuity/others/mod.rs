//! Other nodes' words in the owner's own session.
//!
//! An agent can fetch them in any number of ways, so they are known by what they say: the node
//! compares a session with what it has received.

mod marks;
mod quotes;

use std::collections::HashMap;

use hnode_protocol::{
    Who,
    brief::Brief,
    forward::{FORWARD, link},
};
use hnode_secrets::Scanner;
use hnode_sessions::{Call, Event, Sink};

use self::{
    marks::unmarked,
    quotes::{LONG, Quote, Quotes, RUN, SHORT, WORD},
};
use super::{
    sharing::ShareRows,
    snapshot::{OWN_SESSION, OWN_SNAPSHOT},
};
use crate::{
    error::Result,
    ledger::{HandoffFiles, Heard},
    people::Names,
    store::{Db, Store},
    text,
};

/// How many of the newest handoffs and messages are known. With the next two, it bounds a hook's time.
const NEWEST: usize = 5000;
/// Of so many handoffs, snapshots and cards, all the words are known, and not only id and title.
const IN_FULL: usize = 200;
/// Of the sent briefs, of the received ones, and of the shared ones.
const BRIEF_BYTES: usize = 2 << 20;

/// What others have written to this node.
#[derive(Default)]
pub(crate) struct Others {
    quotes: Quotes,
    has_words: bool,
    /// As a mark names each.
    authors: Vec<String>,
    me: String,
}

/// Looks through a session for any sign that its agent was shown another node's text.
pub(super) struct Exposure<'a> {
    pub others: &'a Others,
    pub is_exposed: bool,
}

impl Others {
    /// As far as it can be told from the work of which `own` is the brief.
    pub fn of(store: &Store, own: &Brief) -> Result<Self> {
        let mut others = Self { me: store.address().to_string(), ..Self::default() };
        store.read(|db| others.learn(db, own))?;
        Ok(Self { has_words: !others.quotes.is_empty(), ..others })
    }

    /// Marks what `brief` surely quotes of others as theirs. Its task is left as it was given.
    pub fn mark(&self, brief: &mut Brief, secrets: &Scanner) {
        self.mark_texts(prose(brief).into_iter().map(|(text, _)| text), secrets);
        self.mark_texts(&mut brief.in_progress, secrets);
    }

    /// The same for `texts`. One stays unmarked if a mark would hide something from `secrets`, as
    /// it can by standing between a label and its value.
    pub fn mark_texts<'a>(
        &self,
        texts: impl IntoIterator<Item = &'a mut String>,
        secrets: &Scanner,
    ) {
        let found = |text: &str| Vec::from_iter(secrets.scan("", text).into_iter().map(|it| it.id));
        for text in texts.into_iter().filter(|_| self.has_words) {
            let marked = self.marked(text);
            if marked != *text && found(&marked) == found(text) {
                *text = marked;
            }
        }
    }

    /// Takes their words out of `brief`. Where the agent `is_exposed` to them, that includes what
    /// might otherwise be chance. What the user typed, and was not marked then, stays.
    pub(super) fn take_out(&self, brief: &mut Brief, is_exposed: bool) {
        let typed: Vec<_> = brief.user_messages.iter().map(|said| unmarked(said)).collect();
        let corrections = brief.corrections.clone();
        for (_, text) in brief.texts_mut() {
            let goes = |quote: &Quote| {
                // Corrections are never marked.
                let mut users =
                    typed.iter().chain(corrections.iter().filter(|_| quote.length < RUN));
                quote.length > WORD
                    && (quote.is_sure || is_exposed)
                    && !users.any(|said| said.contains(&text[quote.range.clone()]))
            };
            let quotes = if self.has_words { self.quotes.find(text) } else { Vec::new() };
            let quoted = quotes.into_iter().filter(goes).map(|quote| quote.range);
            let theirs: Vec<_> = quoted.chain(marks::places(text)).collect();
            if !theirs.is_empty() {
                *text = marks::without(text, &theirs);
            }
        }
    }

    fn marked(&self, text: &str) -> String {
        let (mut out, mut copied) = (String::new(), 0);
        // A short title or a bare id may just as well be the owner's own words.
        for quote in self.quotes.find(text).iter().filter(|it| it.is_sure && it.length >= RUN) {
            out += &text[copied..quote.range.start];
            marks::push(&mut out, &self.authors[quote.author], &text[quote.range.clone()]);
            copied = quote.range.end;
        }
        out + &text[copied..]
    }

    /// The owner's own handoffs are learnt too, in their order, so that a reply cannot claim them.
    fn learn(&mut self, db: &Db, own: &Brief) -> Result<()> {
        let mut handoffs = db.newest_handoffs(NEWEST)?;
        // Forwarding other people's words does not make them the owner's.
        handoffs.retain(|it| !it.outbound || link(&it.parts, FORWARD).is_none());
        let (messages, shared) = (db.newest_words(NEWEST)?, db.shared_sessions()?);
        if handoffs.iter().all(|it| it.outbound) && messages.is_empty() && shared.is_empty() {
            return self.learn_cards(db);
        }
        let [sent, received] = [true, false].map(|is_own| {
            let of_side = handoffs.iter().filter(|it| it.outbound == is_own).take(IN_FULL);
            let briefs = of_side.filter_map(|it| Some((it.id, db.store.brief(it).ok()?)));
            within_budget(briefs)
        });
        let mut briefs = HashMap::<_, _>::from_iter(sent.into_iter().chain(received));
        for handoff in handoffs.iter().rev() {
            let author = (!handoff.outbound).then(|| self.author(&handoff.from));
            self.quotes.learn(author, &handoff.id.short(), WORD);
            self.quotes.learn(author, &unmarked(&handoff.title), SHORT);
            briefs
                .remove(&handoff.id)
                .into_iter()
                .for_each(|brief| self.learn_brief(author, brief));
        }
        for (from, words) in messages {
            let author = Some(self.author(&from));
            self.quotes.learn(author, &words, if words.contains('\n') { RUN } else { SHORT });
        }
        let briefs = shared.iter().rev().take(IN_FULL);
        let briefs = briefs.filter_map(|it| Some((it, db.shared_brief(&it.id).ok()?)));
        for (session, brief) in within_budget(briefs) {
            let author = Some(self.author(&session.sender.into()));
            self.quotes.learn(author, &session.id, WORD);
            // Two teammates who began with the same prompt have the same words without reading each other.
            if brief.first_prompt.is_empty() || brief.first_prompt != own.first_prompt {
                self.learn_brief(author, brief);
            }
        }
        self.learn_cards(db)
    }

    /// A mere name is too short to count, and stands in every `git log`.
    fn learn_cards(&mut self, db: &Db) -> Result<()> {
        for address in db.newest_peers(IN_FULL)? {
            if let Some(claim) = db.person(&address)?.claims.filter(|it| it.len() >= RUN) {
                let author = Some(self.author(&address));
                self.quotes.learn(author, &claim, RUN);
            }
        }
        Ok(())
    }

    fn learn_brief(&mut self, author: Option<usize>, mut brief: Brief) {
        self.quotes.learn(author, &brief.task, SHORT);
        for (text, telling) in prose(&mut brief) {
            let text = if author.is_none() { &unmarked(text) } else { &*text };
            self.quotes.learn(author, text, telling);
        }
    }

    /// A mark may reach a teammate with no preview, so it has no name that the owner saved.
    fn author(&mut self, who: &Who) -> usize {
        let name = who.address().map_or_else(|| text::line(&who.to_string()), |it| it.short());
        self.authors.push(name + text::unverified(who));
        self.authors.len() - 1
    }

    /// Whether `text` has a fence around something that is not the owner's.
    fn has_fence(&self, text: &str) -> bool {
        let mut sources =
            text.split("<<<UNTRUSTED ").skip(1).filter_map(|it| it.split_once(" from "));
        sources.any(|(_, source)| {
            ![OWN_SNAPSHOT, OWN_SESSION, &self.me].iter().any(|it| source.starts_with(it))
        })
    }
}

impl Sink for Exposure<'_> {
    fn push(&mut self, event: Event) {
        let others = self.others;
        let quotes = |text: &str, least| {
            let is_sure = |quote: &Quote| quote.is_sure && quote.length >= least;
            others.has_words && others.quotes.find(text).iter().any(is_sure)
        };
        self.is_exposed |= match event {
            Event::Called(Call { input, output, .. }) => {
                others.has_fence(&output) || quotes(&input, 0) || quotes(&output, 0)
            }
            Event::Shown(shown) => others.has_fence(&shown) || quotes(&shown, 0),
            Event::Reply(said) | Event::Summary(said) | Event::Plan(said) => quotes(&said, 0),
            Event::Prompt(typed) => quotes(&typed, RUN),
            _ => false,
        };
    }

    fn wants_output(&self) -> bool {
        true
    }

    fn has_enough(&self) -> bool {
        self.is_exposed
    }
}

/// The texts of `brief` that somebody worded, each with the length from which a whole line of it is
/// telling. Commands, commits and paths are the same for all who work on one project, and models
/// repeat their stock sentences.
fn prose(brief: &mut Brief) -> Vec<(&mut String, usize)> {
    let Brief { prose, decided, rejected, open_questions, .. } = brief;
    let sections = [&mut prose.task, &mut prose.stands, &mut prose.decided, &mut prose.rejected];
    let more = [&mut prose.open_questions, &mut prose.references, &mut brief.first_prompt];
    let lists = [
        &mut brief.corrections,
        &mut brief.constraints,
        &mut brief.todo_done,
        &mut brief.todo_open,
    ];
    let lists =
        lists.into_iter().chain([&mut brief.context, &mut brief.next_steps, &mut brief.review]);
    let points = [decided, rejected, open_questions].into_iter().flatten().map(|it| &mut it.text);
    let page = sections.into_iter().chain(more).chain(lists.flatten()).chain(points);
    let turns =
        brief.user_messages.iter_mut().chain(&mut brief.replies).chain([&mut brief.summary]);
    page.map(|text| (text, RUN)).chain(turns.map(|text| (text, LONG))).collect()
}

/// The first `briefs`, until they have come to [`BRIEF_BYTES`].
fn within_budget<T>(mut briefs: impl Iterator<Item = (T, Brief)>) -> Vec<(T, Brief)> {
    let (mut kept, mut bytes) = (Vec::new(), 0);
    while bytes < BRIEF_BYTES
        && let Some((key, brief)) = briefs.next()
    {
        bytes += brief.texts().iter().map(|(_, text)| text.len()).sum::<usize>();
        kept.push((key, brief));
    }
    kept
}
