//! Who has a task after an update. A claim belongs to one session of an agent, not to its name.

use hnode_protocol::{task::Actor, thread::Work};
use serde::{Deserialize, Serialize};
use sysinfo::{Pid, ProcessRefreshKind, ProcessesToUpdate, System};

use super::rows::TaskState;
use crate::error::{HandoffError, Result};

/// Which session of an agent is calling.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TaskSession {
    /// The person, or a shell that does not say.
    #[default]
    Unknown,
    /// The id that its client gives it, which is the same in its shell and over MCP.
    Named(String),
    /// The server that a client which names no sessions has started for it.
    Server { process: u32, started: Option<u64> },
}

/// A new status for a task, and perhaps someone on this machine to pass it to.
pub(super) struct Change {
    pub actor: Actor,
    pub session: TaskSession,
    pub work: Work,
    pub note: String,
    pub to: Option<Actor>,
    /// Whoever has the task loses it, claimed or not.
    pub frees: bool,
}

impl TaskSession {
    /// The session that this process serves.
    pub fn of_this_server() -> Self {
        let process = std::process::id();
        Self::Server { process, started: start_of(process) }
    }

    /// Whether `caller` is certainly another session. A shell cannot be told from its session's
    /// server, nor a server that was started again from the one that has ended.
    fn excludes(&self, caller: &Self) -> bool {
        match (self, caller) {
            (Self::Named(_), Self::Named(_)) => self != caller,
            (Self::Server { process, started }, Self::Server { .. }) => {
                self != caller && start_of(*process) == *started
            }
            _ => false,
        }
    }
}

impl Change {
    /// Applies the list's rules for the status `step`, and settles who has the task then.
    pub fn assign(&self, state: &mut TaskState, step: Work) -> Result<()> {
        let Self { actor, session, work, to, .. } = self;
        let before = &state.assignment;
        let claims = *work == Work::InProgress && to.as_ref().is_none_or(|to| to == actor);
        if before.holder() == Some(actor)
            && !actor.is_person()
            && (state.session.excludes(session) || claims && state.session != *session)
        {
            return Err(HandoffError::HeldBySession(actor.clone()).into());
        }
        let mut after = before.after(actor, step, to.as_ref())?;
        if to.is_none() && !before.returns(actor, step) {
            let lets_go =
                self.frees || before.holder().is_some() || before.to.as_ref() == Some(actor);
            match work {
                Work::Offered if lets_go => after.to = None,
                Work::Offered => {}
                // The person's verdict leaves a task with whoever did the work.
                _ if actor.is_person() => {}
                _ => after.to = Some(actor.clone()),
            }
        }
        state.session =
            if claims && !actor.is_person() { session.clone() } else { TaskSession::Unknown };
        state.assignment = after;
        Ok(())
    }
}

/// When the process began, if it is running. A number alone may have been given out again.
fn start_of(process: u32) -> Option<u64> {
    let (mut system, pid) = (System::new().ok()?, Pid::from_u32(process));
    let nothing = ProcessRefreshKind::nothing().without_tasks();
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), false, nothing);
    system.process(pid).map(|process| process.start_time())
}
