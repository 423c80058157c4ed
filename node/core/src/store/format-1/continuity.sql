-- Each piece of work that this node has filed: a session by its id, or a state by its goal.
CREATE TABLE works (
  work TEXT PRIMARY KEY,
  checkout TEXT NOT NULL,
  snapshot TEXT NOT NULL, -- the reference of its newest
  hash TEXT NOT NULL, -- of that brief: a shared folder can be tampered with, and this cannot
  saved INTEGER NOT NULL, -- in milliseconds
  transcript TEXT,
  ended INTEGER NOT NULL -- the client said so when this was saved
) STRICT;
CREATE INDEX works_by_checkout ON works (checkout, saved);

CREATE TABLE corrections (work TEXT NOT NULL, text TEXT NOT NULL, UNIQUE (work, text)) STRICT;

-- What waits for the next agent that starts in a checkout.
CREATE TABLE takeovers (
  checkout TEXT PRIMARY KEY,
  snapshot TEXT NOT NULL,
  hash TEXT, -- null if the words are someone else's
  saved INTEGER NOT NULL
) STRICT;

-- Standing approvals to send a repository's snapshots to a contact.
CREATE TABLE shares (
  place TEXT NOT NULL, address TEXT NOT NULL, whole INTEGER NOT NULL, PRIMARY KEY (place, address)
) STRICT;

-- Snapshots given to the outbox, until their parts have been freed.
CREATE TABLE shares_out (
  message TEXT PRIMARY KEY,
  place TEXT NOT NULL,
  address TEXT NOT NULL,
  session TEXT NOT NULL,
  parts TEXT NOT NULL
) STRICT;

-- The newest snapshot of each session that a contact shares with us.
CREATE TABLE shares_in (
  id TEXT PRIMARY KEY, -- the hash of sender and session
  sender TEXT NOT NULL,
  made INTEGER NOT NULL, -- in milliseconds, by the sender's clock
  received INTEGER NOT NULL,
  client TEXT NOT NULL,
  title TEXT NOT NULL,
  about TEXT NOT NULL, -- JSON
  brief BLOB NOT NULL
) STRICT;

CREATE TRIGGER shares_end_with_trust AFTER UPDATE OF standing ON peers WHEN new.standing != 'contact' BEGIN
  DELETE FROM shares WHERE address = new.address;
  DELETE FROM shares_in WHERE sender = new.address;
END;

CREATE TRIGGER nothing_leaves_after_a_share AFTER DELETE ON shares BEGIN
  DELETE FROM outbox WHERE message IN (SELECT message FROM shares_out WHERE place = old.place AND address = old.address);
END;
