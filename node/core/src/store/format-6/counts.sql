-- How many handoffs there are of each sort, so that no listing has to count them. The first five
-- columns are those of `handoffs`, so one condition serves for both tables.
CREATE TABLE counts (
  inbound INTEGER NOT NULL,
  outbound INTEGER NOT NULL,
  hidden INTEGER NOT NULL,
  work TEXT NOT NULL,
  delivery TEXT NOT NULL,
  handoffs INTEGER NOT NULL,
  PRIMARY KEY (inbound, outbound, hidden, work, delivery)
) STRICT, WITHOUT ROWID;
INSERT INTO counts SELECT inbound, outbound, hidden, work, delivery, count(*) FROM handoffs GROUP BY 1, 2, 3, 4, 5;

CREATE TRIGGER count_handoff AFTER INSERT ON handoffs BEGIN
  INSERT INTO counts VALUES (new.inbound, new.outbound, new.hidden, new.work, new.delivery, 1)
    ON CONFLICT DO UPDATE SET handoffs = handoffs + 1;
END;
CREATE TRIGGER recount_handoff AFTER UPDATE OF inbound, outbound, hidden, work, delivery ON handoffs
WHEN (old.inbound, old.outbound, old.hidden, old.work, old.delivery)
  != (new.inbound, new.outbound, new.hidden, new.work, new.delivery) BEGIN
  INSERT INTO counts VALUES
    (old.inbound, old.outbound, old.hidden, old.work, old.delivery, -1),
    (new.inbound, new.outbound, new.hidden, new.work, new.delivery, 1)
    ON CONFLICT DO UPDATE SET handoffs = handoffs + excluded.handoffs;
END;
CREATE TRIGGER uncount_handoff AFTER DELETE ON handoffs BEGIN
  UPDATE counts SET handoffs = handoffs - 1
    WHERE (inbound, outbound, hidden, work, delivery) = (old.inbound, old.outbound, old.hidden, old.work, old.delivery);
END;
DROP INDEX unread;

-- A sent draft keeps its row, and every view of the page counts the others.
CREATE INDEX unsent ON drafts (created) WHERE NOT sent;

-- Each offer asks which of its recipients have never been sent anything.
CREATE INDEX sent_to ON handoffs (recipient) WHERE outbound;
CREATE INDEX offered_to ON offerees (address);
