-- The newest 10,000 things that came to wait for the owner, in order.
CREATE TABLE arrivals (
  seq INTEGER PRIMARY KEY,
  handoff TEXT NOT NULL,
  event TEXT,
  failed INTEGER NOT NULL DEFAULT 0 -- with neither, it is the handoff itself
) STRICT;
CREATE INDEX arrivals_by_handoff ON arrivals (handoff);

CREATE TRIGGER oldest_arrival AFTER INSERT ON arrivals BEGIN
  DELETE FROM arrivals WHERE seq <= new.seq - 10000;
END;
CREATE TRIGGER offer_arrived AFTER INSERT ON handoffs WHEN new.inbound AND NOT new.outbound AND NOT new.hidden BEGIN
  INSERT INTO arrivals (handoff) VALUES (new.id);
END;
CREATE TRIGGER offer_admitted AFTER UPDATE OF hidden ON handoffs
WHEN new.inbound AND old.hidden AND NOT new.hidden AND new.work = 'offered' BEGIN
  INSERT INTO arrivals (handoff) VALUES (new.id);
END;
CREATE TRIGGER event_arrived AFTER INSERT ON events WHEN new.unseen AND new.act != 'accept' AND NOT new.held BEGIN
  INSERT INTO arrivals (handoff, event) VALUES (new.handoff, new.id);
END;
CREATE TRIGGER event_admitted AFTER UPDATE OF held ON events
WHEN new.unseen AND new.act != 'accept' AND old.held AND NOT new.held BEGIN
  INSERT INTO arrivals (handoff, event) VALUES (new.handoff, new.id);
END;
CREATE TRIGGER failure_arrived AFTER UPDATE OF failed ON outbox
WHEN new.failed NOT NULL AND old.failed IS NULL AND new.handoff NOT NULL BEGIN
  INSERT INTO arrivals (handoff, failed) VALUES (new.handoff, 1);
END;

-- The agent session that last spoke in a handoff's thread, or was opened on it.
CREATE TABLE followers (
  handoff TEXT PRIMARY KEY,
  session TEXT NOT NULL,
  told INTEGER NOT NULL DEFAULT 0 -- the last arrival that a session was woken for
) STRICT;
CREATE INDEX followers_by_session ON followers (session);

-- The sessions that have waited to be woken since their user last typed.
CREATE TABLE sleepers (
  session TEXT PRIMARY KEY,
  waiter INTEGER, -- names the one process that may wake it; none while it works
  wakes INTEGER NOT NULL DEFAULT 0
) STRICT;
