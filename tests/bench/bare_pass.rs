//! The yardstick for drafting: one typed serde_json pass over a transcript that keeps nothing.

use std::error::Error;
use std::fs::File;
use std::io::{BufRead, BufReader};

#[derive(serde::Deserialize)]
struct Row<'a> {
    #[serde(rename = "type")]
    kind: &'a str,
}

fn main() -> Result<(), Box<dyn Error>> {
    let path = std::env::args_os().nth(1).ok_or("usage: bare_pass TRANSCRIPT")?;
    let mut input = BufReader::with_capacity(256 << 10, File::open(path)?);
    let (mut line, mut from_user) = (Vec::new(), 0_u64);
    while input.read_until(b'\n', &mut line)? > 0 {
        from_user += u64::from(serde_json::from_slice::<Row<'_>>(&line)?.kind == "user");
        line.clear();
    }
    println!("{from_user} user rows");
    Ok(())
}
