-- What an event says, indexed, so that taking one in never reads its thread.
ALTER TABLE events ADD act TEXT AS (event ->> 'act');
ALTER TABLE events ADD counter INTEGER AS (event ->> 'counter');
-- The id of the message, in an event of ours, so that it can be sent again.
ALTER TABLE events ADD message TEXT;
-- Words of the other side that nobody has been shown.
ALTER TABLE events ADD unseen INTEGER NOT NULL DEFAULT 0;
-- A question that waits for our answer.
ALTER TABLE events ADD waits INTEGER NOT NULL DEFAULT 0;

CREATE INDEX events_by_act ON events (handoff, act, author, counter);
CREATE INDEX waiting_events ON events (handoff, counter, author, act, unseen, waits) WHERE unseen OR waits;
CREATE INDEX offered ON handoffs (seq) WHERE inbound AND NOT hidden AND work = 'offered';
CREATE INDEX unread ON handoffs (seq) WHERE inbound AND NOT hidden AND delivery = 'delivered';

UPDATE events SET unseen = 1 WHERE act != 'accept' AND EXISTS (
  SELECT 1 FROM handoffs h WHERE h.id = handoff AND (h.fresh OR h.hidden) AND author != iif(h.outbound, h.sender, h.recipient)
);
UPDATE events SET waits = 1 WHERE act = 'question' AND EXISTS (
  SELECT 1 FROM (SELECT *, iif(outbound, sender, recipient) AS me FROM handoffs) h
  WHERE h.id = events.handoff AND (events.author != me OR sender = recipient) AND NOT EXISTS (
    SELECT 1 FROM events later WHERE later.handoff = h.id AND (
      later.act = 'answer' AND later.author = me AND later.event ->> 'answers' = events.counter
      OR later.act IN ('done', 'decline', 'withdraw') AND later.counter >= events.counter)
  )
);

-- `fresh` becomes two bits: 1 for a handoff or an event, and 2 for a receipt.
UPDATE handoffs SET fresh = 2 WHERE fresh AND NOT inbound AND delivery != 'expired'
  AND NOT EXISTS (SELECT 1 FROM events WHERE handoff = handoffs.id AND author != sender);

-- What was withdrawn before it left is no longer queued.
UPDATE handoffs SET delivery = 'expired'
  WHERE delivery = 'queued' AND work = 'withdrawn' AND message NOT IN (SELECT message FROM outbox);
