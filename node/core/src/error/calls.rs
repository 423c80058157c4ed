//! Why a live call, or serving them, failed.

use std::{path::PathBuf, time::Duration};

use hnode_keys::Address;
use hnode_protocol::{Host, Who, live::Refusal};
use hnode_relay::net::NetError;

#[derive(Debug, thiserror::Error)]
pub enum CallError {
    #[error("a live call needs a node's address, and {0} is a mail address")]
    NotANode(Who),
    #[error("there is no text to send")]
    NoText,
    #[error("a conversation's id is one line of at most 256 bytes, and is not empty")]
    BadConversation,
    #[error("that node runs an older hnode, which has no {0}; nothing was sent")]
    PeerTooOld(&'static str),
    #[error("no answer in {} s", .0.as_secs_f32())]
    TimedOut(Duration),
    #[error("{0}; the call may have been carried out, so it was not repeated")]
    ConnectionLost(NetError),
    #[error("{}", meaning(.refusal))]
    Refused { caller: Address, refusal: Refusal },
    #[error(
        "your quota as a guest of this node has no room for this; ask its owner to delete some of your handoffs"
    )]
    OverQuota,
    #[error("that node does not let you run this")]
    NotGranted { caller: Address, command_line: String },
    #[error("another process is serving {}", .0.display())]
    AlreadyServing(PathBuf),
    #[error("nobody on the local network could reach {0}")]
    LanOnLoopback(Host),
    #[error("the listener has closed")]
    ListenerClosed,
    #[error(
        "the responder command is empty, or has an open quote or a line break that its shell cannot read"
    )]
    BadResponder,
    #[error("{0} is not a program that can be run")]
    NoResponder(String),
    #[error("`{0}` cannot be kept from reading outside a folder, so it cannot answer about one")]
    CannotConfine(&'static str),
    #[error("{} overlaps this node's own folder, {}, which holds its keys", .folder.display(), .home.display())]
    AboutOwnFolder { folder: PathBuf, home: PathBuf },
    #[error("{0} is not a contact, and only a contact's call is answered")]
    AskerNoContact(String),
    #[error("{} has no file that could be read: it is empty, or git ignores all of it", .0.display())]
    NothingToRead(PathBuf),
    #[error("{} has over 100,000 files, or over 1 GiB, that git does not ignore", .0.display())]
    AboutTooLarge(PathBuf),
}

fn meaning(refusal: &Refusal) -> String {
    match refusal {
        Refusal::NotPermitted => "that node does not take calls from you".into(),
        Refusal::SlowDown { seconds } => {
            format!("too many calls; nothing was started. Try again in {seconds} s")
        }
        Refusal::Invalid => "that node could not verify the call".into(),
        Refusal::TooLarge => "the text or its reply is over the limit of 4 MiB, or has over 32 files or 64 MiB of them".into(),
        Refusal::Withheld => "the reply held a secret, so that node did not send it".into(),
        Refusal::Failed => {
            "that node's responder or command failed; its owner's log says why".into()
        }
        Refusal::TimedOut => "that node's responder ran out of time".into(),
    }
}
