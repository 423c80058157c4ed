-- The id that a message travels under, where several rows carry it to several peers.
ALTER TABLE outbox ADD copy_of TEXT;
-- It answers something that came in, and so leaves with the receipts.
ALTER TABLE outbox ADD prompt INTEGER NOT NULL DEFAULT 0;

-- The recipients of an offer of ours to several. Its one row in `handoffs` has a name in
-- `recipient`, such as `team:core`, until that becomes the taker's address.
CREATE TABLE offerees (
  handoff TEXT NOT NULL,
  address TEXT NOT NULL,
  delivery TEXT NOT NULL DEFAULT 'queued', -- as its receipts say
  work TEXT NOT NULL DEFAULT 'offered', -- the fold of its own events; 'withdrawn' once it was removed
  PRIMARY KEY (handoff, address)
) STRICT;
-- In an event of ours in such a thread, the one recipient that it was for.
ALTER TABLE events ADD addressee TEXT;

-- The recipients as they were typed, if that may come to mean other addresses.
ALTER TABLE drafts ADD typed TEXT;
-- JSON: the addresses that this meant when it was last looked up, if they were several.
ALTER TABLE drafts ADD several TEXT NOT NULL DEFAULT '[]';
