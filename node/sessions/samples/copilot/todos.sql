PRAGMA foreign_keys = OFF;
CREATE TABLE todos (
        id TEXT PRIMARY KEY,
        title TEXT NOT NULL,
        description TEXT,
        status TEXT DEFAULT 'pending' CHECK(status IN ('pending', 'in_progress', 'done', 'blocked')),
        created_at TEXT DEFAULT (datetime('now')),
        updated_at TEXT DEFAULT (datetime('now'))
    );
INSERT INTO todos VALUES('table','Add a discount table',NULL,'done','2026-12-26 12:50:28','2026-12-26 12:50:28');
INSERT INTO todos VALUES('expiry','Add expiry dates',NULL,'pending','2026-12-26 12:50:28','2026-12-26 12:50:28');
