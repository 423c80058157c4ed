//! The `hnode` program.

fn main() {}
