-- The client's session that answers a caller's conversation.
CREATE TABLE conversations (id TEXT PRIMARY KEY, session TEXT NOT NULL, used INTEGER NOT NULL) STRICT;
CREATE INDEX conversations_by_use ON conversations (used);

-- What contacts have asked about a folder, and all that left in reply.
CREATE TABLE exchanges (
  seq INTEGER PRIMARY KEY,
  time INTEGER NOT NULL,
  caller TEXT NOT NULL,
  conversation TEXT NOT NULL,
  folder TEXT NOT NULL,
  question TEXT NOT NULL,
  files TEXT NOT NULL, -- JSON: their names
  reply TEXT NOT NULL DEFAULT '',
  outcome TEXT NOT NULL DEFAULT 'unfinished'
) STRICT;
