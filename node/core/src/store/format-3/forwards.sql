-- The header and signature of each offer and event that came, so that a forward can show them.
CREATE TABLE signed (id TEXT PRIMARY KEY, header BLOB NOT NULL) STRICT;

-- The earlier handoff that a forward passes on, or that a follow-up sends back, as its parts say.
CREATE TABLE links (handoff TEXT PRIMARY KEY, earlier TEXT NOT NULL) STRICT, WITHOUT ROWID;
CREATE INDEX links_by_earlier ON links (earlier);

-- The handoff whose result a draft is.
ALTER TABLE drafts ADD result_of TEXT;
-- The worktree that its code is from: relative to `received/`, or absolute once it has moved.
ALTER TABLE drafts ADD worktree TEXT;
CREATE INDEX result_drafts ON drafts (result_of) WHERE result_of NOT NULL;

INSERT OR IGNORE INTO links SELECT h.id, substr(value ->> 'name', 9) FROM handoffs h, json_each(h.parts)
  WHERE substr(value ->> 'name', 1, 8) IN ('forward/', 'follows/');
CREATE TRIGGER link_handoff AFTER INSERT ON handoffs BEGIN
  INSERT OR IGNORE INTO links SELECT new.id, substr(value ->> 'name', 9) FROM json_each(new.parts)
    WHERE substr(value ->> 'name', 1, 8) IN ('forward/', 'follows/');
END;
CREATE TRIGGER unlink_handoff AFTER DELETE ON handoffs BEGIN
  DELETE FROM signed WHERE id = old.id;
  DELETE FROM links WHERE handoff = old.id;
  DELETE FROM drafts WHERE result_of = old.id AND sent;
END;
CREATE TRIGGER unsign_event AFTER DELETE ON events BEGIN
  DELETE FROM signed WHERE id = old.id;
END;
