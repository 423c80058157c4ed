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
}

fn meaning(refusal: &Refusal) -> String {
    match refusal {
        Refusal::NotPermitted => "that node does not take calls from you".into(),
        Refusal::SlowDown { seconds } => {
            format!("too many calls; nothing was started. Try again in {seconds} s")
        }
        Refusal::Invalid => "that node could not verify the call".into(),
        Refusal::TooLarge => "the text or its reply is over the limit of 4 MiB".into(),
        Refusal::Withheld => "the reply held a secret, so that node did not send it".into(),
        Refusal::Failed => {
            "that node's responder or command failed; its owner's log says why".into()
        }
        Refusal::TimedOut => "that node's responder ran out of time".into(),
    }
}
