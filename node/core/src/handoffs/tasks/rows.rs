//! The task list: every visible handoff, with who on this machine has it.

use extend::ext;
use hnode_protocol::{
    HandoffId,
    task::{Actor, Assignment},
    thread::Work,
};
use rusqlite::{ToSql, named_params};
use serde::{Deserialize, Serialize};

use super::TaskSession;
use crate::{
    error::Result,
    ledger::{Handoff, Handoffs},
    listing::Listing,
    store::{Columns, Db, Json, Text},
};

/// What the task list adds to a handoff.
#[derive(Serialize, Deserialize)]
pub(crate) struct TaskState {
    #[serde(flatten)]
    pub assignment: Assignment,
    /// The session that made the claim, if there is one.
    #[serde(default)]
    pub session: TaskSession,
    /// How many events with a text the thread had when `note` was written. A later one outdates it.
    #[serde(default)]
    pub noted_after: usize,
    /// These two have columns of their own.
    #[serde(skip)]
    pub note: String,
    #[serde(skip)]
    pub due: Option<String>,
}

impl TaskState {
    pub fn new(assignment: Assignment, due: Option<String>) -> Self {
        Self { assignment, session: TaskSession::Unknown, noted_after: 0, note: String::new(), due }
    }
}

/// Which tasks a listing holds. People elsewhere are named by address, and those here by name.
/// With no name, all pass.
#[derive(Debug)]
pub(crate) struct Selection {
    pub to: Vec<String>,
    pub by: Vec<String>,
    pub work: Option<Work>,
    pub open_only: bool,
}

#[ext(pub(crate), name = TaskRows)]
impl Db<'_> {
    fn task_state(&self, id: HandoffId) -> Result<Option<TaskState>> {
        self.one("SELECT * FROM tasks WHERE id = ?", [Text(id)], |row| {
            Ok(TaskState {
                note: row.get("note")?,
                due: row.get("due")?,
                ..row.json("assignment")?
            })
        })
    }

    /// Saves a task's state. A local task takes its status from it; any other, from its thread.
    fn set_task_state(&self, id: HandoffId, state: &TaskState) -> Result<()> {
        let TaskState { assignment, note, due, .. } = state;
        let sql = "REPLACE INTO tasks (id, assignment, note, due) VALUES (?, ?, ?, ?)";
        self.run(sql, (Text(id), Json(state), note, due))?;
        let sql = "UPDATE handoffs SET changed = ?, work = iif(inbound OR outbound, work, ?) WHERE id = ?";
        self.run(sql, (self.tick()?, Text(assignment.work), Text(id)))?;
        assignment.to.iter().try_for_each(|actor| self.add_task_agent(actor))
    }

    /// Saves a local task's title and parts.
    fn rewrite_task(&self, task: &Handoff) -> Result<()> {
        let sql = "UPDATE handoffs SET title = ?, parts = ? WHERE id = ?";
        self.run(sql, (&task.title, Json(&task.parts), Text(task.id))).map(drop)
    }

    fn remove_task(&self, id: HandoffId) -> Result<()> {
        for rows in
            ["handoffs WHERE id", "tasks WHERE id", "steps WHERE handoff", "opened WHERE handoff"]
        {
            self.run(&format!("DELETE FROM {rows} = ?"), [Text(id)])?;
        }
        self.tick().map(drop)
    }

    /// One page of the tasks changed after commit `since`, newest first, and how many there are in
    /// all. With `since`, the cost follows the number of changes and not the length of the list.
    fn tasks(
        &self,
        of: &Selection,
        since: Option<u64>,
        limit: usize,
        offset: usize,
    ) -> Result<(Vec<HandoffId>, usize)> {
        let index = if since.is_some() { "INDEXED BY changed" } else { "NOT INDEXED" };
        let rows = format!(
            "FROM handoffs {index} LEFT JOIN tasks USING (id) WHERE changed > :since AND NOT hidden
             AND (:work IS NULL OR work = :work)
             AND NOT (:open_only AND work IN ('done', 'declined', 'withdrawn'))
             AND (:to = '[]' OR iif(outbound AND NOT inbound, recipient, assignee) IN (SELECT value FROM json_each(:to)))
             AND (:by = '[]' OR iif(inbound AND NOT outbound, sender, coalesce(assigner, 'person')) IN (SELECT value FROM json_each(:by)))"
        );
        let (since, work, to, by) =
            (since.unwrap_or(0), of.work.map(Text), Json(&of.to), Json(&of.by));
        let filter = named_params! { ":since": since, ":work": work, ":open_only": of.open_only, ":to": to, ":by": by };
        let [limit, offset] = [if limit == 0 { usize::MAX } else { limit }, offset]
            .map(|n| i64::try_from(n).unwrap_or(i64::MAX));
        let paged: Vec<(&str, &dyn ToSql)> =
            [filter, named_params! { ":limit": limit, ":offset": offset }].concat();
        let page = format!("SELECT id {rows} ORDER BY seq DESC LIMIT :limit OFFSET :offset");
        Ok((
            self.all(&page, &paged[..], |row| row.text("id"))?,
            self.value(&format!("SELECT count(*) {rows}"), filter)?,
        ))
    }

    fn column(&self, work: Work, limit: usize, offset: usize) -> Result<Listing<HandoffId>> {
        let condition = "NOT hidden AND work = ?";
        let page = format!(
            "SELECT id FROM handoffs INDEXED BY by_work WHERE {condition}
             ORDER BY changed DESC, seq DESC LIMIT ? OFFSET ?"
        );
        Ok(Listing::new(
            self.all(&page, (Text(work), limit, offset), |row| row.text("id"))?,
            self.count_handoffs(condition, [Text(work)])?,
        ))
    }

    /// The agents that have used the list or been given a task.
    fn task_agents(&self) -> Result<Vec<String>> {
        self.all("SELECT name FROM task_agents", [], |row| row.get(0))
    }

    fn add_task_agent(&self, actor: &Actor) -> Result<()> {
        if !actor.is_person() {
            self.run("INSERT OR IGNORE INTO task_agents VALUES (?)", [actor.as_str()])?;
        }
        Ok(())
    }
}
