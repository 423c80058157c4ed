-- Why a message has expired, bounced or been refused. It stays until it is confirmed or deleted.
ALTER TABLE outbox ADD failed TEXT;
-- Whether the owner has been shown that.
ALTER TABLE outbox ADD told INTEGER NOT NULL DEFAULT 0;
-- The relay that did not answer at the last try.
ALTER TABLE outbox ADD behind TEXT;
CREATE INDEX outbox_by_expiry ON outbox (expires);
CREATE INDEX failed ON outbox (handoff) WHERE failed NOT NULL;
CREATE INDEX behind ON outbox (behind) WHERE behind NOT NULL;

-- Relays and serving nodes that have kept us waiting in vain, and until when they are left alone.
CREATE TABLE silent (place TEXT PRIMARY KEY, since INTEGER NOT NULL, until INTEGER NOT NULL) STRICT;

-- The sealing key that our mailbox had when it was last found empty.
ALTER TABLE relays ADD drained TEXT;

-- The join that alone made this inviter our guest, until it is answered.
ALTER TABLE peers ADD joining TEXT;

-- What happened while nobody looked, until a command has said it.
CREATE TABLE notices (text TEXT PRIMARY KEY) STRICT;
INSERT OR IGNORE INTO notices SELECT 'an envelope was set aside: ' || reason FROM aside WHERE NOT reported;
ALTER TABLE aside DROP reported;
