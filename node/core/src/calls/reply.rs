//! A reply on its way from a responder, through the gate, to the caller.

use std::{
    fmt,
    mem::take,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use hnode_protocol::{
    conversation::{Frame, Tally},
    live::Refusal,
};
use tokio::sync::{Notify, mpsc::UnboundedSender};

use super::{
    exchanges::Recording,
    files::Attachment,
    gate::RecentGate,
    hold::{Added, Hold},
};
use crate::{
    error::Result,
    os::blocking::Blocking,
    store::{Blob, Store},
};

/// So much text is checked in less time than another thread takes to wake.
const SHORT: usize = 2 << 10;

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
        self.count(|tally| tally.text(text));
        // With its zeros, UTF-16 would pass the check unread.
        self.add(Added::Piece(Piece::Text(text.replace('\0', ""))));
    }

    /// Adds a JSON value. Its words must have been given as a [strand](Replying::strand).
    pub fn data(&self, json: String) {
        self.count(|tally| tally.data(&json));
        self.add(Added::Piece(Piece::Data(json)));
    }

    /// Says that what is added next continues the text `name` with these `words`. It then waits
    /// until the check has read them together with the rest of that text.
    pub fn strand(&self, name: &str, words: &str) {
        // The pieces that hold these words are counted, and bound them.
        if !words.is_empty() {
            self.add(Added::Strand(name.into(), words.replace('\0', "")));
        }
    }

    /// Adds a file. Once this returns, the file is no longer needed.
    pub async fn attach(&self, file: Attachment) -> Result<()> {
        let reply = self.clone();
        let within = move |size| reply.count(|tally| tally.file(size));
        let blob = self.store.blocking(move |store| file.copied(store, within)).await?;
        self.add(Added::Piece(Piece::File(blob)));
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
        let mut hold = Hold::default();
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
            match self.check(&mut hold, new, is_over, gate, recording).await? {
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

    /// [`Hold::pass`], with what passes put on record. The inner error is the gate's.
    async fn check(
        &self,
        hold: &mut Hold,
        new: Vec<Added>,
        is_over: bool,
        gate: &RecentGate,
        recording: Option<Recording>,
    ) -> Result<Result<Vec<Piece<Blob>>>> {
        let is_short = match &new[..] {
            [] => true,
            [Added::Piece(Piece::Text(text))] => text.len() <= SHORT,
            _ => false,
        };
        // All of such a reply is here, so nothing held can need the disk.
        if is_short
            && !self.is_streamed
            && recording.is_none()
            && let Some(gate) = gate.fresh()
        {
            return Ok(hold.pass(&gate, new, is_over));
        }
        let (mut lent, gate) = (take(hold), gate.clone());
        let checked = self.store.blocking(move |store| {
            let passed = gate.get(store).and_then(|gate| lent.pass(&gate, new, is_over));
            if let (Some(recording), Ok([Piece::Text(text), ..])) = (recording, passed.as_deref()) {
                recording.add(store, text)?;
            }
            Ok((lent, passed))
        });
        let (returned, passed) = checked.await?;
        *hold = returned;
        Ok(passed)
    }

    /// What was added since the last time, or `None` if the reply is past a limit.
    fn take(&self) -> Option<Vec<Added>> {
        let mut unchecked = self.unchecked();
        unchecked.tally.fits().then(|| take(&mut unchecked.pieces))
    }

    /// Counts toward the limits, and says whether the reply is within them. If not, it ends at once.
    fn count(&self, count: impl FnOnce(&mut Tally) -> bool) -> bool {
        let fits = count(&mut self.unchecked().tally);
        if !fits {
            self.shared.1.notify_one();
        }
        fits
    }

    /// Keeps what has been counted, unless the reply is past a limit.
    fn add(&self, added: Added) {
        let Unchecked { pieces, tally } = &mut *self.unchecked();
        match (pieces.last_mut(), added) {
            _ if !tally.fits() => return,
            (Some(Added::Piece(Piece::Text(text))), Added::Piece(Piece::Text(more))) => {
                text.push_str(&more)
            }
            (_, added) => pieces.push(added),
        }
        if self.is_streamed {
            self.shared.1.notify_one();
        }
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
