//! The public API of `hnode`.

use std::{
    convert::Infallible,
    fmt::{Debug, Display},
    io,
    ops::Deref,
    path::{Path, PathBuf},
    process::ExitCode,
    str::FromStr,
    time::Duration,
};

use hnode::{
    Act, Address, Brief, Claim, Delivery, Error, HandoffId, Host, Listing, Me, Node, Person,
    Remote, Reply, Responder, Result, Route, Say, Server, Shown, Standing, Status, Summary,
    ThreadEvent, Trusted, Who, Work, cli,
};
use hnode_keys::{AddressError, PhraseError, ProofError, SealError};
use hnode_protocol::{
    CardError, Hash, UnknownWord, WhoError,
    brief::{BriefError, Head},
    envelope::{EnvelopeError, Part},
    task::TaskError,
};
use hnode_relay::net::NetError;
use serde::Serialize;

use crate::checks::*;

same!(Result<u8>, std::result::Result<u8, Error>);
same!(Result<u8, ()>, std::result::Result<u8, ()>);
same!(Address, hnode_keys::Address);
same!(HandoffId, hnode_protocol::HandoffId);
same!(Host, hnode_protocol::Host);
same!(Who, hnode_protocol::Who);
same!(Brief, hnode_protocol::brief::Brief);
same!(Act, hnode_protocol::thread::Act);
same!(Delivery, hnode_protocol::thread::Delivery);
same!(Work, hnode_protocol::thread::Work);
same!(Standing, hnode_protocol::trust::Standing);

fields! { Listing<u8> { items: Vec<u8>, total: usize }}
implements!(Listing<u8>: Auto + Debug + Clone + Serialize);

fields! { Me { address: Address, name: String, mailbox: Option<Who>, reach: Option<Who> }}
implements!(Me: Auto + Debug + Clone + Serialize);

implements!(Node: Threads + Clone);
functions! { Node:
    async fn connect(it: &Node, who: &str) -> Result<Remote>;
    async fn show(it: &Node, id: &str) -> Result<Shown>;
    async fn contact(it: &Node, name: &str, who: &str, direct: Option<&Host>) -> Result<Person>;
    async fn trust(it: &Node, who: &str, standing: Standing) -> Result<Trusted>;
    async fn use_relay(it: &Node, relay: &str, repin: bool) -> Result<Me>;
    async fn hand_off(it: &Node, to: &str, brief: &Brief) -> Result<Status>;
    async fn listen(it: &Node, at: Option<&Host>) -> Result<Server>;
    async fn sync(it: &Node) -> Result<Vec<String>>;
    fn inbox(it: &Node, limit: usize, offset: usize) -> Result<Listing<Summary>>;
    fn sent(it: &Node, limit: usize, offset: usize) -> Result<Listing<Summary>>;
    fn status(it: &Node, id: &str) -> Result<Status>;
    async fn wait_for(it: &Node, id: &str, patience: Option<Duration>) -> Result<bool>;
    async fn say(it: &Node, id: &str, say: Say) -> Result<Status>;
    fn default_home() -> Result<PathBuf>;
    fn open(home: impl AsRef<Path>) -> Result<Node>;
    fn address(it: &Node) -> Address;
    fn me(it: &Node) -> Result<Me>;
}

implements!(Remote: Threads + Clone);
functions! { Remote:
    fn address(it: &Remote) -> Address;
    fn timeout(it: Remote, timeout: Duration) -> Remote;
    local async fn input(it: &Remote, text: impl AsRef<str>) -> Result<Reply>;
    async fn input(it: &Remote, text: impl AsRef<str> + Send) -> Result<Reply>;
}

fields! { Reply {
    text: String, id: Option<HandoffId>, delivery: Option<Delivery>, route: Option<Route>,
}}
implements!(Reply: Auto + Debug + Clone + Serialize);

fields! { Shown {
    summary: Summary, hash: Hash, brief: Brief, parts: Vec<Part>, code: String, head: Head,
}}
implements!(Shown: Auto + Debug + Clone + Serialize);
functions! { Shown:
    fn fenced(it: &Shown, text: &str) -> String;
}

fields! { Person {
    address: Who, name: Option<String>, claims: Option<String>, standing: Standing,
    relay: Option<Host>, direct: Option<Host>, exec: Vec<Vec<String>>,
}}
implements!(Person: Auto + Debug + Clone + Serialize);
functions! { Person:
    fn label(it: &Person) -> String;
    fn short_label(it: &Person) -> String;
}

fields! { Trusted { address: Address, standing: Standing, admitted: usize, warnings: Vec<String> }}
implements!(Trusted: Auto + Debug + Clone + Serialize);

implements!(Server: Threads);
functions! { Server:
    fn local(it: &Server) -> Host;
    fn respond(it: Server, responder: Responder) -> Server;
    async fn run(it: Server) -> Result<Infallible>;
    local async fn run_until[T](it: Server, stop: impl Future<Output = T>) -> Result<T>;
    async fn run_until[T: Send](it: Server, stop: impl Future<Output = T> + Send) -> Result<T>;
}

fields! { Claim { from: Person, kind: Act }}
implements!(Claim: Auto + Debug + Clone + Serialize);

fields! { Status {
    summary: Summary, events: Vec<ThreadEvent>, steps: Vec<(Delivery, u64)>, queued: bool,
    problem: Option<String>, accepted: Option<String>, file: Option<PathBuf>, claims: Vec<Claim>,
}}
implements!(Status: Auto + Debug + Clone + Serialize + Deref<Target = Summary>);

fields! { Summary {
    id: HandoffId, from: Who, verified: bool, to: Who, peer: Person, task: String, work: Work,
    delivery: Delivery, route: Option<Route>, time: u64, new: bool,
}}
implements!(Summary: Auto + Debug + Clone + Serialize);

fields! { ThreadEvent {
    kind: Act, from: Who, text: String, question: Option<usize>, files: Vec<PathBuf>, time: u64,
}}
implements!(ThreadEvent: Auto + Debug + Clone + Serialize);

fields! { Say { act: Act, text: String, question: Option<usize>, attach: Vec<PathBuf> }}
implements!(Say: Auto + Debug + Clone);
functions! { Say:
    fn new(act: Act, text: &str) -> Say;
}

fields! { Error { code: &'static str, message: String, next: Option<String> }}
implements! {
    Error: Auto + Fault + From<TaskError> + From<NetError> + Clone + PartialEq + Eq
        + From<io::Error> + From<rusqlite::Error> + From<serde_json::Error>
        + From<tokio::task::JoinError> + From<AddressError> + From<PhraseError> + From<ProofError>
        + From<SealError> + From<BriefError> + From<CardError> + From<WhoError>
        + From<EnvelopeError> + From<askama::Error>
}
functions! { Error:
    fn new(code: &'static str, message: impl ToString) -> Error;
    fn next(it: Error, command: impl Into<String>) -> Error;
}

implements!(Responder: Threads + Clone + Debug);
functions! { Responder:
    fn new[F: Future<Output = Result<String>> + Send + 'static](
        handler: impl Fn(Address, String) -> F + Send + Sync + 'static,
    ) -> Responder;
}

exhaustive! { Route { Direct, Relay, Email, File }}
implements!(Route: Auto + Data + Key + Serde + Copy + Display + FromStr<Err = UnknownWord>);
const _: &[Route] = Route::ALL;
functions! { Route:
    fn as_str(it: Route) -> &'static str;
}

functions! { hnode:
    local async fn connect(who: impl ToString) -> Result<Remote>;
    async fn connect(who: impl ToString + Send) -> Result<Remote>;
}

functions! { cli:
    fn main() -> ExitCode;
}
