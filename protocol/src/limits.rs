//! The limits that both ends of a handoff enforce.

/// A mebibyte.
pub const MIB: u64 = 1 << 20;
/// A day, in seconds.
pub const DAY: u64 = 24 * 60 * 60;

/// One envelope as it travels. Bounds the disk that one message can take.
pub const MAX_ENVELOPE: u64 = 256 * MIB;
/// The header and parts of one envelope. The next size that they would be padded to fills
/// [`MAX_ENVELOPE`] before it is sealed.
pub const MAX_CONTENT: u64 = 252 * MIB;
/// One envelope from a stranger, who can make any number of keys.
pub const MAX_STRANGER_ENVELOPE: u64 = 4 * MIB;
/// The signed header, which is read into memory before its sender is known.
pub const MAX_HEADER: usize = 64 * 1024;
/// Parts in one envelope. Each becomes a file.
pub const MAX_PARTS: usize = 256;
/// A part's name, in bytes. Most file systems stop at 255.
pub const MAX_PART_NAME: usize = 240;
/// A signed card. One travels in every header.
pub const MAX_CARD: usize = 8 * 1024;
/// The text of one event. With the card and the parts' names it must fit the header.
pub const MAX_EVENT_TEXT: usize = 32 * 1024;
/// How long a message is retried, kept at a relay and recognised as a duplicate, in seconds.
pub const RETENTION: u64 = 30 * DAY;
