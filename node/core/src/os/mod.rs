//! All that differs by system: threads, files, programs, processes, quoting and services.

pub mod blocking;
pub mod browser;
pub mod environment;
pub(crate) mod files;
pub(crate) mod names;
mod own_process;
mod own_program;
pub(crate) mod process;
mod programs;
mod quoting;
mod relatives;
pub mod remedies;
mod service;
pub mod text_file;
pub mod text_form;
pub(crate) mod user_file;
pub(crate) mod worktree;

pub use self::{
    own_process::{raise_descriptors, start_apart, stdout_takes, stop_signal, with_usual_stack},
    own_program::{is_on_path, pasted_program},
    programs::command,
    quoting::{SHELL, Shell, command_line, quote},
    relatives::{end_children, orphaned},
    service::{Manager, supervise},
};
pub(crate) use self::{
    own_program::{copy_program, lasting_program},
    programs::{find_program, program_at, prose_for},
};
