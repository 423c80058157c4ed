//! The hnode envelope, brief, thread and trust rules, free of I/O.
