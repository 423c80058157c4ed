//! All that differs by system: threads, files, programs, processes, quoting and services.

pub mod blocking;
mod children;
pub mod environment;
pub(crate) mod files;
mod own_process;
mod own_program;
pub(crate) mod process;
mod programs;
mod quoting;
mod service;

pub mod text_file;
pub(crate) mod text_form;
pub(crate) mod user_file;

pub(crate) use self::programs::{find_program, is_program};
pub use self::{
    children::end_children,
    own_process::{raise_descriptors, stop_signal},
    own_program::own_program,
    quoting::{command_line, quote},
    service::Manager,
};
