-- The mail thread of each handoff that was sent or received by mail.
CREATE TABLE mail_threads (
  handoff TEXT PRIMARY KEY,
  correspondent TEXT, -- where our mails go; no reply can change it
  subject TEXT NOT NULL,
  mails TEXT NOT NULL, -- JSON: the Message-ID of the first mail and of the latest
  accepted TEXT, -- the words in which our latest mail was taken
  file TEXT -- or the file that it was written to
) STRICT;
