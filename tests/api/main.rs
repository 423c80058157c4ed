//! A program that uses the whole public API of commit e9de95d. The test is that it compiles.
//!
//! Each line is a promise to someone who wrote against that release, so none may be changed or
//! removed. `checks.rs` says what each macro requires.

#![allow(dead_code)]

#[macro_use]
mod checks;
mod keys;
mod node;
mod protocol;
mod relay;
