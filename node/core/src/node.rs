//! Opening a node, and getting the handle of each feature.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use hnode_keys::{Address, Identity, Phrase};
use hnode_secrets::Scanner;

use crate::{
    calls::Calls,
    context::{Ask, Context, Explain, settings::Settings, with_surroundings},
    continuity::{Continuity, read_shared},
    delivery::{Courier, Gate, Mailboxes, Progress},
    error::{At, HomeError, Result},
    handoffs::{Drafts, Tasks, Threads},
    os::{blocking::Blocking, files},
    people::{Devices, Grants, Invites, People, Proofs, Teams},
    store::{Store, keys},
    upkeep::{self, Upkeep},
};

/// So that a name fits beside an address in one line of a listing.
const MAX_NAME_CHARS: usize = 64;

/// One agent's node: an identity, and the folder that holds its mail. Cheap to clone, and any
/// number of processes may have the same folder open.
#[derive(Clone)]
pub struct Node {
    pub(crate) courier: Courier,
}

macro_rules! handles {
    ($($method:ident: $handle:ident,)+) => {$(
        #[doc = concat!("The handle [`", stringify!($handle), "`].")]
        pub fn $method(&self) -> $handle {
            $handle::of(&self.courier)
        }
    )+};
}

impl Node {
    /// `HNODE_HOME`, or else `hnode` in the platform's data folder.
    pub fn default_home() -> Result<PathBuf> {
        let named =
            std::env::var_os("HNODE_HOME").filter(|home| !home.is_empty()).map(PathBuf::from);
        Ok(named
            .or_else(|| Some(dirs::data_local_dir()?.join("hnode")))
            .ok_or(HomeError::Nowhere)?)
    }

    /// A private folder for what need not outlast a process. No backup holds it.
    pub fn scratch_folder(&self) -> Result<PathBuf> {
        self.courier.store.scratch_folder()
    }

    /// Whether this is the node that a command finds with neither `--home` nor `HNODE_HOME`.
    pub fn is_the_default(&self) -> bool {
        dirs::data_local_dir().is_some_and(|data| data.join("hnode") == self.home())
    }

    /// Whether the folder `home` has an identity.
    pub fn exists(home: &Path) -> Result<bool> {
        Ok(keys::identity(home)?.is_some())
    }

    /// Fails unless it has.
    pub fn must_exist(home: &Path) -> Result<()> {
        keys::required(home).map(drop)
    }

    /// Opens the node in the folder `home`, and gives it a new identity if it has none.
    pub fn open(home: &Path, explain: Explain) -> Result<Self> {
        let home = std::path::absolute(home).at(home)?;
        let me = match keys::identity(&home)? {
            Some(me) => me,
            // A new address must not take over the handoffs and the trust of another.
            None if ["node.db", keys::RESTORING].iter().any(|name| home.join(name).exists()) => {
                keys::required(&home)?
            }
            None => {
                let phrase = Phrase::generate()?;
                keys::install(&home, phrase.identity(), Some(&phrase))?
            }
        };
        Ok(Self::on(Store::open(Context::new(&home, me, explain)?)?))
    }

    /// Gives `home` an identity that was made elsewhere. It never replaces another.
    pub fn adopt(home: &Path, identity: Identity, phrase: Option<&Phrase>) -> Result<()> {
        let wanted = identity.address();
        match keys::install(home, identity, phrase)?.address() {
            address if address == wanted => Ok(()),
            address => Err(HomeError::IdentityExists { home: home.into(), address }.into()),
        }
    }

    /// Sets the name on the card of the node in `home`.
    pub fn rename(home: &Path, name: &str) -> Result<()> {
        let name = name.trim();
        if name.chars().count() > MAX_NAME_CHARS || name.contains(char::is_control) {
            return Err(HomeError::BadName.into());
        }
        with_surroundings(Scanner::default(), &[]).check("the name", name)?;
        Settings::set(&files::folder(home)?, "name", name)
    }

    /// Turns wake-ups on or off. Turning them on lets contacts spend the owner's model credit.
    pub fn set_wake(&self, is_on: bool) -> Result<()> {
        if is_on {
            self.courier
                .store
                .consent("wake an idle agent session when a contact replies to it")?;
        }
        Settings::set(self.home(), "wake", is_on)
    }

    /// Where the recovery phrase of the node in `home` is kept until its owner moves it.
    pub fn phrase_path(home: &Path) -> PathBuf {
        keys::phrase_path(home)
    }

    /// This node, with `ask` as its way to a person.
    #[must_use]
    pub fn asking(&self, ask: Ask) -> Self {
        Self { courier: self.courier.asking(ask) }
    }

    /// This node, for an operation that a person has just approved.
    #[must_use]
    pub fn approved_by_person(&self) -> Self {
        self.asking(|_| true)
    }

    /// This node, for an agent `session`. The threads that it speaks in concern that session.
    #[must_use]
    pub fn in_session(mut self, session: Option<&str>) -> Self {
        self.courier.store.context.session = session.map(Arc::from);
        self
    }

    /// This node on another clock, which gives the time since the Unix epoch.
    #[must_use]
    pub fn on_clock(mut self, clock: impl Fn() -> Duration + Send + Sync + 'static) -> Self {
        self.courier.store.context.clock = Arc::new(clock);
        self
    }

    /// This node, telling `progress` of its transfers.
    #[must_use]
    pub fn reporting(self, progress: Arc<Progress>) -> Self {
        Self { courier: Courier { progress, ..self.courier } }
    }

    pub fn address(&self) -> Address {
        self.courier.store.address()
    }

    /// Its folder.
    pub fn home(&self) -> &Path {
        &self.courier.store.home
    }

    /// Refuses a text that would not pass the gate, for a face that shows it before it is sent.
    pub fn check_text(&self, text: &str) -> Result<()> {
        Gate::new(&self.courier.store, &[])?.pass_text("the text", text).map(drop)
    }

    handles! {
        mailboxes: Mailboxes,
        people: People,
        invites: Invites,
        teams: Teams,
        devices: Devices,
        grants: Grants,
        proofs: Proofs,
        continuity: Continuity,
        drafts: Drafts,
        threads: Threads,
        tasks: Tasks,
        calls: Calls,
        upkeep: Upkeep,
    }

    /// Gives delivery what it calls of the features above it: a reader of their messages, and their chores.
    pub(crate) fn on(store: Store) -> Self {
        Self {
            courier: Courier {
                store,
                progress: Arc::new(|_, _, _| ()),
                read_snapshot: read_shared,
                upkeep: upkeep::when_due,
                is_hurried: false,
                drained: Arc::default(),
                backlog: Default::default(),
                outages: Arc::default(),
            },
        }
    }
}

impl Blocking for Node {}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::error::Error;

    #[test]
    fn a_name_has_at_most_64_characters() {
        let home = tempfile::tempdir().unwrap();
        let rename = |length| Node::rename(home.path(), &"é".repeat(length));
        rename(MAX_NAME_CHARS).unwrap();
        assert!(matches!(rename(MAX_NAME_CHARS + 1), Err(Error::Home(HomeError::BadName))));
    }
}
