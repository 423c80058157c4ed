-- Addresses, ids and hashes are hex text; times are Unix seconds.

CREATE TABLE meta (key TEXT PRIMARY KEY, value ANY NOT NULL) STRICT, WITHOUT ROWID;
-- The commit number, which cursors are made of.
INSERT INTO meta VALUES ('commit', 0);

-- Our sealing keys. The secrets are files in keys/.
CREATE TABLE sealing (
  id TEXT PRIMARY KEY,
  created INTEGER NOT NULL,
  superseded INTEGER -- when every mailbox of ours first had a newer key and was empty
) STRICT;

CREATE TABLE peers (
  address TEXT PRIMARY KEY,
  standing TEXT NOT NULL DEFAULT 'stranger',
  card BLOB,
  relay TEXT, -- as the owner typed it
  direct TEXT,
  asked INTEGER, -- when a stranger last wanted in
  thread_until INTEGER NOT NULL DEFAULT 0 -- until then it has a pass, for replies
) STRICT;

-- Saved names, and mailbox names pinned to the address that they first stood for.
CREATE TABLE names (name TEXT PRIMARY KEY, who TEXT NOT NULL, pinned INTEGER NOT NULL) STRICT;
CREATE INDEX names_by_who ON names (who);

CREATE TABLE relays (
  host TEXT PRIMARY KEY,
  key TEXT NOT NULL,
  home INTEGER NOT NULL DEFAULT 0,
  mailbox_until INTEGER NOT NULL DEFAULT 0, -- until then we drain a mailbox here, though it is not home
  join_string TEXT,
  named INTEGER NOT NULL DEFAULT 0 -- whether the relay gave us our mailbox name
) STRICT;

CREATE TABLE drafts (
  id TEXT PRIMARY KEY,
  recipient TEXT NOT NULL,
  message TEXT NOT NULL, -- fixed here, so that sending twice makes one handoff
  parts TEXT NOT NULL, -- JSON: their names
  created INTEGER NOT NULL,
  previewed TEXT, -- the hash of the last preview
  sent INTEGER NOT NULL DEFAULT 0
) STRICT;

CREATE TABLE handoffs (
  seq INTEGER PRIMARY KEY,
  id TEXT NOT NULL UNIQUE,
  message TEXT NOT NULL,
  sender TEXT NOT NULL,
  recipient TEXT NOT NULL,
  title TEXT NOT NULL,
  parts TEXT NOT NULL, -- JSON: name, size and hash of each file in blobs/
  time INTEGER NOT NULL,
  route TEXT,
  delivery TEXT NOT NULL,
  work TEXT NOT NULL DEFAULT 'offered',
  inbound INTEGER NOT NULL,
  outbound INTEGER NOT NULL,
  hidden INTEGER NOT NULL, -- held, or its sender is blocked: shown to nobody
  fresh INTEGER NOT NULL, -- something arrived that no listing has reported
  changed INTEGER NOT NULL -- the commit number of its last change
) STRICT;
CREATE INDEX inbox ON handoffs (seq) WHERE inbound AND NOT hidden;
CREATE INDEX sent ON handoffs (seq) WHERE outbound AND NOT hidden;
CREATE INDEX hidden ON handoffs (sender) WHERE hidden;
CREATE INDEX fresh ON handoffs (seq) WHERE fresh AND NOT hidden;
CREATE INDEX changed ON handoffs (changed);

-- An event is parked while its handoff is missing or held.
CREATE TABLE events (
  id TEXT PRIMARY KEY,
  handoff TEXT NOT NULL,
  author TEXT NOT NULL,
  event TEXT NOT NULL, -- JSON
  parts TEXT NOT NULL,
  time INTEGER NOT NULL,
  held INTEGER NOT NULL -- parked, and from a stranger
) STRICT;
CREATE INDEX events_by_handoff ON events (handoff);
CREATE INDEX held_events ON events (author) WHERE held;

-- Each step of a handoff's delivery, with the time we learnt of it.
CREATE TABLE steps (
  handoff TEXT NOT NULL, delivery TEXT NOT NULL, time INTEGER NOT NULL, PRIMARY KEY (handoff, delivery)
) STRICT, WITHOUT ROWID;

-- The agent session that each handoff was opened in.
CREATE TABLE opened (
  handoff TEXT NOT NULL, agent TEXT NOT NULL, session TEXT NOT NULL, dir TEXT NOT NULL, PRIMARY KEY (handoff, agent)
) STRICT;

-- Messages taken in, by the hash of sender and message id.
CREATE TABLE seen (id TEXT PRIMARY KEY, expires INTEGER NOT NULL) STRICT, WITHOUT ROWID;
CREATE INDEX seen_by_expiry ON seen (expires);

CREATE TABLE outbox (
  seq INTEGER PRIMARY KEY,
  message TEXT NOT NULL UNIQUE,
  peer TEXT NOT NULL,
  handoff TEXT,
  kind INTEGER NOT NULL,
  body BLOB NOT NULL,
  parts TEXT NOT NULL,
  time INTEGER NOT NULL,
  expires INTEGER NOT NULL,
  delivery TEXT NOT NULL DEFAULT 'queued',
  began INTEGER NOT NULL DEFAULT 0, -- the tries in which some of it may have left
  deposited TEXT, -- the hash of the envelope last given to a relay
  tries INTEGER NOT NULL DEFAULT 0,
  due INTEGER NOT NULL DEFAULT 0,
  eager INTEGER NOT NULL DEFAULT 1, -- whether a command tries it before it is due
  problem TEXT
) STRICT;
CREATE INDEX outbox_by_due ON outbox (due);
CREATE INDEX outbox_by_peer ON outbox (peer);
CREATE INDEX outbox_by_handoff ON outbox (handoff);

-- Envelopes that could not be taken in. The bytes are in aside/.
CREATE TABLE aside (
  hash TEXT PRIMARY KEY, reason TEXT NOT NULL, reported INTEGER NOT NULL DEFAULT 0
) STRICT;
