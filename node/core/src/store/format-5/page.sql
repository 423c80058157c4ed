-- For the board, whose columns begin with what has changed last, and for filters by status.
CREATE INDEX by_work ON handoffs (work, changed) WHERE NOT hidden;
CREATE INDEX local_tasks ON handoffs (seq) WHERE NOT inbound AND NOT outbound;

-- What a stranger did when it last wanted in.
ALTER TABLE peers ADD asked_by TEXT;
