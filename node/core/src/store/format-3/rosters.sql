-- The rosters that the owner has joined. A row outlives our own listing, so that no older chain is taken.
CREATE TABLE rosters (
  id TEXT PRIMARY KEY,
  kind TEXT NOT NULL,
  title TEXT NOT NULL, -- as the owner saw it on joining
  pending INTEGER NOT NULL, -- we have asked to be listed, and are not yet
  number INTEGER NOT NULL DEFAULT 0,
  known INTEGER NOT NULL DEFAULT 0, -- the links after this one are ours, and have not left this machine
  heard INTEGER NOT NULL DEFAULT 0, -- a higher number that a member says it holds
  heard_from TEXT,
  chain BLOB
) STRICT;

CREATE TRIGGER roster_leaves AFTER UPDATE OF began ON outbox WHEN new.kind = 6 BEGIN
  UPDATE rosters SET known = number WHERE id = lower(hex(substr(new.body, 1, 32)));
END;

-- What the rosters say that list us. The rows of each are in the order of listing.
CREATE TABLE members (
  roster TEXT NOT NULL,
  address TEXT NOT NULL,
  person TEXT NOT NULL,
  machine TEXT NOT NULL,
  admin INTEGER NOT NULL,
  PRIMARY KEY (roster, address)
) STRICT;
CREATE INDEX members_by_address ON members (address);
CREATE INDEX members_by_person ON members (roster, person);

-- The removals that have had their effect, each by the hash of its link.
CREATE TABLE removals (
  link TEXT NOT NULL,
  address TEXT NOT NULL,
  roster TEXT NOT NULL,
  nonce BLOB, -- of the entry; none where we have left before we were listed
  signer TEXT NOT NULL,
  whole INTEGER NOT NULL, -- it left the person with no machine
  PRIMARY KEY (link, address)
) STRICT;

-- Mailboxes that our vouchers may have made, and when to delete them.
CREATE TABLE evictions (address TEXT PRIMARY KEY, due INTEGER NOT NULL) STRICT;

-- The code of a team or a machine is an invite to one roster, under one name.
ALTER TABLE invites ADD roster TEXT;
ALTER TABLE invites ADD person TEXT;

-- 'roster' for a guest who is one only by being listed, and 'dismissed' for a stranger whom the owner has removed.
ALTER TABLE peers ADD basis TEXT;
UPDATE peers SET basis = 'dismissed' WHERE standing = 'stranger'
  AND address IN (SELECT address FROM trust_log WHERE event = 'standing' AND detail LIKE '% to stranger');
