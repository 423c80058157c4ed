//! Briefs, threads, tasks and trust.

use std::{
    fmt::{Debug, Display},
    path::{Path, PathBuf},
    str::FromStr,
};

use hnode_keys::Address;
use hnode_protocol::{HandoffId, Hash, UnknownWord, brief, task, thread, trust};

use crate::checks::*;

literal! { brief::Brief {
    task: String, prose: brief::Prose, corrections: Vec<String>, constraints: Vec<String>,
    first_prompt: String, todo_done: Vec<String>, in_progress: Vec<String>, todo_open: Vec<String>,
    verified: Vec<String>, context: Vec<String>, next_steps: Vec<String>, summary: String,
    decided: Vec<brief::Point>, rejected: Vec<brief::Point>, open_questions: Vec<brief::Point>,
    repository: String, branch: String, start_commit: String, commits: Vec<brief::Commit>,
    files: Vec<brief::FileEdit>, commands: Vec<String>, review: Vec<String>,
    user_messages: Vec<String>, replies: Vec<String>, provenance: brief::Provenance,
}}
implements!(brief::Brief: Auto + Data + Serde + Default);
functions! { brief::Brief:
    fn from_text(text: &str) -> Result<brief::Brief, brief::BriefError>;
    fn from_notes(task: &str, text: &str) -> Result<brief::Brief, brief::BriefError>;
    fn page(it: &brief::Brief, head: &brief::Head) -> String;
    fn excerpt(it: &brief::Brief) -> String;
    fn to_text(it: &brief::Brief, head: &brief::Head) -> String;
    fn note(task: &str, details: &str) -> brief::Brief;
    fn parse(json: &[u8]) -> Result<brief::Brief, brief::BriefError>;
    fn to_bytes(it: &brief::Brief) -> Result<Vec<u8>, brief::BriefError>;
    fn title(it: &brief::Brief) -> String;
    fn turns(it: &brief::Brief) -> usize;
    fn strike(it: &mut brief::Brief, turn: u32);
    fn texts(it: &brief::Brief) -> Vec<(String, &String)>;
    fn texts_mut(it: &mut brief::Brief) -> Vec<(String, &mut String)>;
}

literal! { brief::Prose {
    task: String, stands: String, decided: String, rejected: String, open_questions: String,
    references: String,
}}
implements!(brief::Prose: Auto + Data + Serde + Default);

literal! { brief::Point { text: String, turns: Vec<u32>, inferred: bool }}
implements!(brief::Point: Auto + Data + Serde + Default);

literal! { brief::FileEdit { path: String, edits: u32 }}
implements!(brief::FileEdit: Auto + Data + Serde + Default);

literal! { brief::Commit { sha: String, subject: String }}
implements!(brief::Commit: Auto + Data + Serde + Default);

literal! { brief::Provenance {
    writer: String, client: String, session: String, file: String, stopped_midway: bool,
    unreadable: u64,
}}
implements!(brief::Provenance: Auto + Data + Serde + Default);

literal! { brief::Head { from: String, to: String, date: String, id: String }}
implements!(brief::Head: Auto + Data + Default);

variants! { brief::BriefError {
    TooLarge { size: usize }, TooManyTurns, NoTask, Malformed { line: usize, column: usize },
}}
implements!(brief::BriefError: Auto + Fault + PartialEq + Eq + From<serde_json::Error>);

const _: usize = brief::MAX_BYTES;
const _: usize = brief::MAX_TURNS;

implements!(task::Actor: Auto + Data + Serde + PartialOrd + Ord + Display);
functions! { task::Actor:
    fn person() -> task::Actor;
    fn agent(name: &str) -> Result<task::Actor, task::TaskError>;
    fn means(it: &task::Actor, name: &str) -> Result<task::Actor, task::TaskError>;
    fn is_person(it: &task::Actor) -> bool;
    fn must_be_person(it: &task::Actor) -> Result<(), task::TaskError>;
    fn as_str(it: &task::Actor) -> &str;
}

fields! { task::Assignment { work: thread::Work, to: Option<task::Actor>, by: task::Actor }}
implements!(task::Assignment: Auto + Data + Serde);
functions! { task::Assignment:
    fn new(by: &task::Actor, to: Option<&task::Actor>) -> task::Assignment;
    fn holder(it: &task::Assignment) -> Option<&task::Actor>;
    fn returns(it: &task::Assignment, actor: &task::Actor, work: thread::Work) -> bool;
    fn after(
        it: &task::Assignment, actor: &task::Actor, work: thread::Work,
        pass_to: Option<&task::Actor>,
    ) -> Result<task::Assignment, task::TaskError>;
}

variants! { task::TaskError { BadName, ReservedName, Held(task::Actor), NotHanded, PersonOnly }}
implements!(task::TaskError: Auto + Fault + Clone + PartialEq + Eq);

literal! { thread::Event {
    handoff: HandoffId, counter: u32, act: thread::Act, text: String, answers: Option<u32>,
}}
implements!(thread::Event: Auto + Data + Serde);
functions! { thread::Event:
    fn order(it: &thread::Event, author: Address) -> (u32, Address, Hash);
}

exhaustive! { thread::Act {
    Accept, Decline, Question, Answer, NeedReview, Blocked, Done, Withdraw,
}}
implements!(thread::Act: Auto + Data + Key + Serde + Copy + Display + FromStr<Err = UnknownWord>);
const _: &[thread::Act] = thread::Act::ALL;
functions! { thread::Act:
    fn as_str(it: thread::Act) -> &'static str;
    fn leads_to(it: thread::Act) -> Option<thread::Work>;
}

exhaustive! { thread::Work { Offered, InProgress, NeedReview, Blocked, Declined, Withdrawn, Done }}
implements!(thread::Work: Auto + Data + Key + Serde + Copy + Display + FromStr<Err = UnknownWord>);
const _: &[thread::Work] = thread::Work::ALL;
functions! { thread::Work:
    fn as_str(it: thread::Work) -> &'static str;
    fn is_final(it: thread::Work) -> bool;
}

exhaustive! { thread::Delivery { Queued, Stored, Expired, Held, Delivered, Read }}
implements! {
    thread::Delivery: Auto + Data + Key + Serde + Copy + Display + FromStr<Err = UnknownWord>
}
const _: &[thread::Delivery] = thread::Delivery::ALL;
functions! { thread::Delivery:
    fn as_str(it: thread::Delivery) -> &'static str;
    fn is_receipt(it: thread::Delivery) -> bool;
}

literal! { thread::Parties { sender: Address, recipient: Address }}
implements!(thread::Parties: Auto + Data + Copy);
functions! { thread::Parties:
    fn allow(it: &thread::Parties, author: Address, act: thread::Act) -> bool;
    fn fold['a](
        it: &thread::Parties, events: impl IntoIterator<Item = (Address, &'a thread::Event)>,
    ) -> thread::Work;
}

exhaustive! { trust::Standing { Blocked, Stranger, Guest, Contact }}
implements! {
    trust::Standing: Auto + Data + Key + Serde + Copy + Display + FromStr<Err = UnknownWord>
}
const _: &[trust::Standing] = trust::Standing::ALL;
functions! { trust::Standing:
    fn as_str(it: trust::Standing) -> &'static str;
}

literal! { trust::Grant { argv: Vec<String>, typed: String, dir: PathBuf }}
implements!(trust::Grant: Auto + Data + Serde);
functions! { trust::Grant:
    fn covers(it: &trust::Grant, argv: &[String]) -> bool;
}

exhaustive! { trust::Request<'static> {
    Handoff, Event, Input, Snapshot,
    Exec { argv: &'static [String], grants: &'static [trust::Grant] },
}}
implements!(trust::Request<'static>: Auto + Debug + Clone + Copy);

exhaustive! { trust::Verdict {
    Drop, Refuse, Hold, File, Respond(trust::MayRespond), Run(trust::ExecGrant),
}}
implements!(trust::Verdict: Auto + Debug + PartialEq + Eq);

implements!(trust::MayRespond: Auto + Debug + PartialEq + Eq);

implements!(trust::ExecGrant: Auto + Debug + PartialEq + Eq);
functions! { trust::ExecGrant:
    fn argv(it: &trust::ExecGrant) -> &[String];
    fn dir(it: &trust::ExecGrant) -> &Path;
}

functions! { trust:
    fn verdict(standing: trust::Standing, request: trust::Request<'_>) -> trust::Verdict;
}
