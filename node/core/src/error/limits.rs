//! Input that is past a limit.

use std::path::PathBuf;

use hnode_protocol::{envelope::EnvelopeError, limits::MAX_CONTENT};

use crate::text::size;

#[derive(Debug, thiserror::Error)]
pub enum TooLarge {
    #[error("the text is over the limit of {}", size(*.limit))]
    Text { limit: u64 },
    #[error(
        "a message takes at most {limit}, with its text and files. Padded and sealed, {0}",
        limit = size(MAX_CONTENT)
    )]
    Envelope(EnvelopeError),
    #[error("a message takes at most {limit} attachments; pack them in an archive")]
    AttachmentCount { limit: usize },
    #[error("the attachments come to {}; a message takes at most {}", size(*.total), size(MAX_CONTENT))]
    Attachments { total: u64 },
    #[error("{}: an attachment's name takes at most {limit} bytes", .path.display())]
    AttachmentName { path: PathBuf, limit: usize },
    #[error("a message in a thread takes at most 32 KiB; attach a longer text as a file")]
    Event,
    #[error("a note takes at most {limit} characters")]
    Note { limit: usize },
    #[error("the text is over the limit of 4 MiB")]
    Input,
    #[error("a call takes at most 32 files, of 64 MiB together")]
    CallFiles,
    #[error("the command line is over the limit of 16 KiB")]
    CommandLine,
    #[error("a mail may have at most {}", size(*.limit))]
    IncomingMail { limit: u64 },
    #[error("this comes to {}; a mail takes at most {}", size(*.total), size(*.limit))]
    OutgoingMail { total: u64, limit: u64 },
    #[error("the bundle unpacks to more than {} MiB", .limit >> 20)]
    Bundle { limit: u64 },
}
