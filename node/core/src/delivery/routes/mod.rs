//! The ways that a message travels. Each carries the same envelope, and ends in the same intake.

pub(crate) mod direct;
pub mod email;
mod file;
mod relay;

pub(crate) use self::{
    email::{MailThreads, check_mailable},
    file::OutFile,
    relay::{Located, Round, relay_error},
};
