//! All that leaves passes one gate, and leaves as it was approved.

mod changing;
mod own;
mod planted;
