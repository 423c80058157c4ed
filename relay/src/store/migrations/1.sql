-- Format 1, for every engine. Each replaces ID and BYTES with its own types.

CREATE TABLE mailboxes (
    id ID,
    address BYTES NOT NULL UNIQUE,
    member BIGINT NOT NULL,
    -- The first five bytes of the address, for the first member to claim them.
    name BYTES UNIQUE,
    -- The display name in lower case, if its owner chose to be listed.
    listed TEXT,
    renewed BIGINT NOT NULL,
    sequence BIGINT NOT NULL,
    -- The lanes of the registered passes: eight bytes each, sorted.
    lanes BYTES NOT NULL,
    card BYTES NOT NULL
);
CREATE INDEX listed_mailboxes ON mailboxes (listed) WHERE listed IS NOT NULL;
CREATE INDEX reply_mailboxes ON mailboxes (renewed, id) WHERE member = 0;

CREATE TABLE envelopes (
    id ID,
    mailbox BIGINT NOT NULL,
    hash BYTES NOT NULL,
    -- Zero is the strangers' lane.
    lane BIGINT NOT NULL,
    size BIGINT NOT NULL,
    expires BIGINT NOT NULL,
    complete BIGINT NOT NULL,
    UNIQUE (mailbox, hash)
);
CREATE INDEX envelopes_by_expiry ON envelopes (expires);

CREATE TABLE chunks (
    envelope BIGINT NOT NULL REFERENCES envelopes ON DELETE CASCADE,
    number BIGINT NOT NULL,
    data BYTES NOT NULL,
    PRIMARY KEY (envelope, number)
);

-- Addresses that the operator has removed. They still hold the join string.
CREATE TABLE removed (address BYTES PRIMARY KEY);

-- Which relay of a cluster a node takes live calls at.
CREATE TABLE reservations (address BYTES PRIMARY KEY, relay TEXT NOT NULL);

-- One row.
CREATE TABLE relay (format BIGINT NOT NULL, join_generation BIGINT NOT NULL);
INSERT INTO relay VALUES (1, 0);
