-- The commands that a contact may run.
CREATE TABLE grants (
  address TEXT NOT NULL,
  argv TEXT NOT NULL, -- JSON; the program is absolute
  typed TEXT NOT NULL, -- the program as the owner typed it
  dir TEXT NOT NULL,
  PRIMARY KEY (address, argv)
) STRICT;

CREATE TABLE invites (
  id TEXT PRIMARY KEY,
  secret BLOB NOT NULL, -- each relay's pass is derived from it
  uses INTEGER NOT NULL,
  expires INTEGER NOT NULL,
  revoked INTEGER NOT NULL DEFAULT 0
) STRICT;

CREATE TABLE redeemed (invite TEXT NOT NULL, address TEXT NOT NULL, PRIMARY KEY (invite, address)) STRICT;

CREATE TABLE trust_log (
  seq INTEGER PRIMARY KEY,
  time INTEGER NOT NULL,
  address TEXT NOT NULL,
  event TEXT NOT NULL,
  detail TEXT NOT NULL,
  noise INTEGER UNIQUE -- counts the entries that anyone at all can cause; only those are ever deleted
) STRICT;

-- What `serve --lan` has found. A row counts until `until`, in case that server dies.
CREATE TABLE nearby (address TEXT NOT NULL, host TEXT NOT NULL, until INTEGER NOT NULL) STRICT;
