//! Standard output, which a client that is busy may leave unread for long.

use std::{
    io::{self, Write},
    sync::{Arc, Mutex, mpsc},
};

use hnode_core::os::stdout_takes;
use tokio::sync::oneshot;

use super::lock;

/// Writes lines in order, and never waits.
pub(super) struct Output {
    queue: mpsc::Sender<String>,
    /// How many lines the thread is yet to write.
    queued: Arc<Mutex<usize>>,
}

impl Output {
    /// The receiver hears when this has been dropped and all is written, or when the reader has gone.
    pub fn start() -> (Self, oneshot::Receiver<()>) {
        let ((queue, lines), (ended, has_ended)) = (mpsc::channel(), oneshot::channel());
        let queued = Arc::<Mutex<usize>>::default();
        let left = queued.clone();
        std::thread::spawn(move || {
            let _ended = ended;
            lines.iter().try_for_each(|line: String| {
                io::stdout().write_all(line.as_bytes())?;
                *lock(&left) -= 1;
                io::Result::Ok(())
            })
        });
        (Self { queue, queued }, has_ended)
    }

    pub fn write(&self, line: String) {
        let mut queued = lock(&self.queued);
        // Waking the thread takes longer than writing a short line.
        if *queued > 0
            || !stdout_takes(line.len())
            || io::stdout().write_all(line.as_bytes()).is_err()
        {
            *queued += 1;
            // This fails only once the reader has gone, which ends the program.
            let _ = self.queue.send(line);
        }
    }
}
