//! A reply on its way from a responder, through the gate, to the caller.

use std::{
    collections::VecDeque,
    fmt,
    mem::take,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use hnode_protocol::{
    conversation::{Frame, Tally},
    live::Refusal,
};
use hnode_secrets::Flow;
use tokio::sync::{Notify, mpsc::UnboundedSender};

use super::{
    exchanges::Recording,
    files::Attachment,
    gate::RecentGate,
    strands::{Added, Strands},
};
use crate::{
    delivery::{Carried, Content, Gate},
    error::Result,
    os::blocking::Blocking,
    store::{Blob, Store},
};

/// So much text is checked in less time than another thread takes to wake.
const SHORT: usize = 2 << 10;

pub(super) const PLACE: &str = "the responder's reply";

/// A part of a reply. Its file is a path at the caller.
#[derive(Debug)]
pub enum Piece<File> {
    Text(String),
    File(File),
    /// JSON, for a caller whose prompt had data.
    Data(String),
}

/// Where a responder puts its reply. What it adds once the call has ended goes nowhere.
#[derive(Clone)]
pub struct Replying {
    pub(super) store: Store,
    is_streamed: bool,
    shared: Arc<(Mutex<Unchecked>, Notify)>,
}

#[derive(Default)]
struct Unchecked {
    pieces: Vec<Added>,
    tally: Tally,
}

/// Holds each piece of a reply until it is known to be no part of a secret.
#[derive(Default)]
struct Held {
    strands: Strands,
    flow: Flow,
    /// Files and data, each behind so much text.
    others: VecDeque<(usize, Piece<Blob>)>,
}

impl Replying {
    pub(super) fn new(store: Store, is_streamed: bool) -> Self {
        Self { store, is_streamed, shared: Arc::default() }
    }

    /// Whether the caller gets the reply as it is made.
    pub fn is_streamed(&self) -> bool {
        self.is_streamed
    }

    /// Adds text.
    pub fn say(&self, text: &str) {
        // With its zeros, UTF-16 would pass the check unread.
        let bare = text.replace('\0', "");
        self.add(|tally| tally.text(text), Some(Added::Piece(Piece::Text(bare))));
    }

    /// Adds a JSON value. Its words must have been given as a [strand](Replying::strand).
    pub fn data(&self, json: String) {
        self.add(|tally| tally.data(&json), Some(Added::Piece(Piece::Data(json.clone()))));
    }

    /// Says that what is added next continues the text `name` with these `words`. It then waits
    /// until the check has read them together with the rest of that text.
    pub fn strand(&self, name: &str, words: &str) {
        let strand = Added::Strand(name.into(), words.replace('\0', ""));
        // The pieces that hold these words are counted, and bound them.
        self.add(|tally| tally.fits(), (!words.is_empty()).then_some(strand));
    }

    /// Adds a file. Once this returns, the file is no longer needed.
    pub async fn attach(&self, file: Attachment) -> Result<()> {
        let reply = self.clone();
        let within = move |size| reply.add(|tally| tally.file(size), None);
        let blob = self.store.blocking(move |store| file.copied(store, within)).await?;
        self.add(|tally| tally.fits(), Some(Added::Piece(Piece::File(blob))));
        Ok(())
    }

    /// Gives `out` what passes the gate while `work` makes it, and returns the frame that follows.
    /// With a secret the reply ends: whatever talked a responder into one may have got more.
    pub(super) async fn pass_on(
        &self,
        mut work: impl Future<Output = Result<(), Refusal>> + Unpin,
        gate: &RecentGate,
        recording: Option<Recording>,
        out: UnboundedSender<Piece<Blob>>,
    ) -> Result<Frame> {
        let mut held = Held::default();
        loop {
            let ended = tokio::select! {
                biased;
                ended = &mut work => Some(ended),
                () = self.shared.1.notified() => None,
            };
            let (new, is_over) = match (self.take(), ended) {
                (None, _) => return Ok(Frame::Refused(Refusal::TooLarge)),
                (_, Some(Err(refusal))) => return Ok(Frame::Refused(refusal)),
                (Some(new), ended) => (new, ended.is_some()),
            };
            let is_short = match &new[..] {
                [] => true,
                [Added::Piece(Piece::Text(text))] => text.len() <= SHORT,
                _ => false,
            };
            // All of such a reply is here, so nothing held can need the disk.
            let passed =
                match gate.fresh().filter(|_| is_short && !self.is_streamed && recording.is_none())
                {
                    Some(gate) => held.pass(&gate, new, is_over),
                    None => {
                        let gate = gate.clone();
                        let checked = self.store.blocking(move |store| {
                            let passed =
                                gate.get(store).and_then(|gate| held.pass(&gate, new, is_over));
                            if let (Some(recording), Ok([Piece::Text(text), ..])) =
                                (recording, passed.as_deref())
                            {
                                recording.add(store, text)?;
                            }
                            Ok((held, passed))
                        });
                        let passed;
                        (held, passed) = checked.await?;
                        passed
                    }
                };
            match passed {
                // Nobody listens once the caller has left.
                Ok(pieces) => pieces.into_iter().for_each(|piece| drop(out.send(piece))),
                Err(error) => {
                    tracing::warn!("a reply was withheld: {error}");
                    return Ok(Frame::Refused(Refusal::Withheld));
                }
            }
            if is_over {
                return Ok(Frame::End);
            }
        }
    }

    /// What was added since the last time, or `None` if the reply is past a limit.
    fn take(&self) -> Option<Vec<Added>> {
        let mut unchecked = self.unchecked();
        unchecked.tally.fits().then(|| take(&mut unchecked.pieces))
    }

    fn add(&self, count: impl FnOnce(&mut Tally) -> bool, piece: Option<Added>) -> bool {
        let mut unchecked = self.unchecked();
        let fits = count(&mut unchecked.tally);
        match (unchecked.pieces.last_mut(), piece.filter(|_| fits)) {
            (Some(Added::Piece(Piece::Text(text))), Some(Added::Piece(Piece::Text(more)))) => {
                text.push_str(&more)
            }
            (_, piece) => unchecked.pieces.extend(piece),
        }
        if self.is_streamed || !fits {
            self.shared.1.notify_one();
        }
        fits
    }

    fn unchecked(&self) -> MutexGuard<'_, Unchecked> {
        self.shared.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl fmt::Debug for Replying {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Replying(..)")
    }
}

impl Held {
    /// Takes in `new` pieces, and gives those that may leave. If the reply `is_over`, that is all.
    fn pass(&mut self, gate: &Gate, new: Vec<Added>, is_over: bool) -> Result<Vec<Piece<Blob>>> {
        for piece in self.strands.pass(gate, new, is_over)? {
            let content = match &piece {
                Piece::Text(text) => {
                    self.flow.push(text);
                    continue;
                }
                Piece::File(blob) => {
                    Content { files: vec![Carried::of(blob)], ..Content::default() }
                }
                Piece::Data(json) => Content { text: (PLACE, json), ..Content::default() },
            };
            gate.pass(content)?;
            self.others.push_back((self.flow.push(""), piece));
        }
        let text = gate.pass_flow(PLACE, &mut self.flow, is_over)?.into_text();
        let due =
            self.others.iter().take_while(|(after, _)| *after <= self.flow.released()).count();
        let text = (!text.is_empty()).then_some(Piece::Text(text));
        Ok(text.into_iter().chain(self.others.drain(..due).map(|(_, piece)| piece)).collect())
    }
}
