-- Deleted handoffs, so that a late copy does not bring one back.
CREATE TABLE deleted (
  id TEXT PRIMARY KEY,
  finished INTEGER NOT NULL -- both sides knew that its work had ended, so its sender need not be told
) STRICT, WITHOUT ROWID;

-- The project folders of a sent draft, as JSON. Its own folder is removed.
ALTER TABLE drafts ADD folders TEXT;

-- What each sender's messages take here. One counts for 4 KiB more than its text and parts.
CREATE TABLE stored (sender TEXT PRIMARY KEY, bytes INTEGER NOT NULL) STRICT, WITHOUT ROWID;
CREATE VIEW sizes AS
  SELECT id, sender, 4096 + (SELECT coalesce(sum(value ->> 'size'), 0) FROM json_each(parts)) AS bytes FROM handoffs
  UNION ALL
  SELECT id, author, 4096 + length(CAST(event AS BLOB)) + (SELECT coalesce(sum(value ->> 'size'), 0) FROM json_each(parts)) FROM events;
INSERT INTO stored SELECT sender, sum(bytes) FROM sizes GROUP BY sender;

CREATE TRIGGER handoff_stored AFTER INSERT ON handoffs BEGIN
  INSERT INTO stored SELECT sender, bytes FROM sizes WHERE id = new.id ON CONFLICT DO UPDATE SET bytes = bytes + excluded.bytes;
END;
CREATE TRIGGER event_stored AFTER INSERT ON events BEGIN
  INSERT INTO stored SELECT sender, bytes FROM sizes WHERE id = new.id ON CONFLICT DO UPDATE SET bytes = bytes + excluded.bytes;
END;
CREATE TRIGGER handoff_freed BEFORE DELETE ON handoffs BEGIN
  UPDATE stored SET bytes = bytes - (SELECT bytes FROM sizes WHERE id = old.id) WHERE sender = old.sender;
END;
CREATE TRIGGER event_freed BEFORE DELETE ON events BEGIN
  UPDATE stored SET bytes = bytes - (SELECT bytes FROM sizes WHERE id = old.id) WHERE sender = old.author;
END;

-- Files of deleted handoffs that have yet to be removed, relative to the node's folder.
CREATE TABLE doomed (path TEXT PRIMARY KEY) STRICT, WITHOUT ROWID;

-- Upkeep removes no blob from before this time.
INSERT INTO meta VALUES ('made', unixepoch());
