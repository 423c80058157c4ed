-- The words of each handoff and event, without their text. ledger/search.rs numbers the rows.
CREATE VIRTUAL TABLE search USING fts5(words, content = '', contentless_delete = 1, tokenize = 'unicode61 remove_diacritics 2');

-- What `search` has yet to take in: one event, or with '' a whole handoff, which may be gone.
CREATE TABLE unindexed (seq INTEGER NOT NULL, event TEXT NOT NULL, PRIMARY KEY (seq, event)) STRICT, WITHOUT ROWID;
INSERT INTO unindexed SELECT seq, '' FROM handoffs;

CREATE TRIGGER index_handoff AFTER INSERT ON handoffs BEGIN
  INSERT OR IGNORE INTO unindexed VALUES (new.seq, '');
END;
CREATE TRIGGER index_handoff_again AFTER UPDATE OF parts, hidden, recipient ON handoffs BEGIN
  INSERT OR IGNORE INTO unindexed VALUES (new.seq, '');
END;
CREATE TRIGGER unindex_handoff AFTER DELETE ON handoffs BEGIN
  INSERT OR IGNORE INTO unindexed VALUES (old.seq, '');
END;
CREATE TRIGGER index_event AFTER INSERT ON events BEGIN
  INSERT OR IGNORE INTO unindexed SELECT seq, new.id FROM handoffs WHERE id = new.handoff;
END;
