//! What every feature is given: who this node is, where it lives, what time it is, the settings as
//! they are now, the secret check, and the way to a person.

mod approval;
mod secrets;
pub mod settings;

use std::{
    path::Path,
    sync::Arc,
    time::{Duration, SystemTime},
};

use hnode_keys::{Address, Identity};

use self::settings::{Followed, Settings};
use crate::{
    error::{Result, Warning},
    text,
};

pub use self::approval::Ask;
pub(crate) use self::secrets::{is_env_file, with_surroundings};

/// How a face puts a warning into words. The library uses it for text that outlives the call that
/// made it: the outbox's note of a failure, a preview, a file for an agent, and the log.
pub type Explain = fn(&Warning) -> String;

/// Gives the time since the Unix epoch.
pub(crate) type Clock = Arc<dyn Fn() -> Duration + Send + Sync>;

/// Cheap to clone.
#[derive(Clone)]
pub(crate) struct Context {
    pub me: Arc<Identity>,
    pub home: Arc<Path>,
    pub clock: Clock,
    pub ask: Ask,
    pub explain: Explain,
    /// The agent session that acts, if one does.
    pub session: Option<Arc<str>>,
    settings: Followed,
}

impl Context {
    /// On the system's clock, with no person at hand. A mistake in the settings is refused here.
    pub fn new(home: &Path, me: Identity, explain: Explain) -> Result<Self> {
        let clock = Arc::new(|| SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default());
        let settings = Followed::start(home)?;
        Ok(Self {
            me: Arc::new(me),
            home: home.into(),
            clock,
            ask: |_| false,
            explain,
            session: None,
            settings,
        })
    }

    pub fn address(&self) -> Address {
        self.me.address()
    }

    /// Unix seconds.
    pub fn now(&self) -> u64 {
        (self.clock)().as_secs()
    }

    /// Unix milliseconds.
    pub fn now_ms(&self) -> u64 {
        (self.clock)().as_millis() as u64
    }

    /// Whether a file that was last written at `time` is older than `age`.
    pub fn is_older(&self, time: SystemTime, age: Duration) -> bool {
        time.duration_since(SystemTime::UNIX_EPOCH)
            .is_ok_and(|time| (self.clock)().saturating_sub(time) > age)
    }

    /// Read anew each time, so that a process that runs for months never acts on stale ones.
    pub fn settings(&self) -> Result<Settings> {
        self.settings.current(&self.home)
    }

    /// The same, or the last good ones while the file has a mistake. This is for what keeps mail and
    /// calls flowing, which a slip in an editor must not stop.
    pub fn working_settings(&self) -> Settings {
        self.settings().unwrap_or_else(|_| self.settings.last_good())
    }

    /// A warning or an error in the face's words.
    pub fn words(&self, warning: impl Into<Warning>) -> String {
        (self.explain)(&warning.into())
    }

    /// For work that nobody waits on, and that is tried again later.
    pub fn log_failure<T>(&self, outcome: Result<T>) {
        if let Err(error) = outcome {
            self.warn(error);
        }
    }

    pub fn warn(&self, warning: impl Into<Warning>) {
        tracing::warn!("{}", text::terminal(&self.words(warning)));
    }
}
