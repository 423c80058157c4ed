-- Who on this machine has a handoff. A local task is a handoff that is neither inbound nor outbound.
CREATE TABLE tasks (
  id TEXT PRIMARY KEY, -- the handoff's; for a task given to a contact, known before it is sent
  assignment TEXT NOT NULL, -- JSON
  assignee TEXT AS (assignment ->> 'to') STORED,
  assigner TEXT AS (assignment ->> 'by') STORED,
  note TEXT NOT NULL,
  due TEXT
) STRICT, WITHOUT ROWID;

CREATE TABLE task_agents (name TEXT PRIMARY KEY) STRICT, WITHOUT ROWID;

-- What each agent session has been told of: a handoff, with this many events from the other side.
CREATE TABLE noticed (
  session TEXT NOT NULL, handoff TEXT NOT NULL, events INTEGER NOT NULL, PRIMARY KEY (session, handoff)
) STRICT, WITHOUT ROWID;
