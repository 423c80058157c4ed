//! `cat` and `sleep` for the tests on Windows, which has neither. Its file's name says which it is.
//! Given no argument, each reads its input.

use std::{env, fs::File, io, time::Duration};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let is_sleep = env::current_exe()?.file_stem() == Some("sleep".as_ref());
    match env::args().nth(1) {
        given if is_sleep => {
            let seconds = given.map_or_else(|| io::read_to_string(io::stdin()), Ok)?;
            std::thread::sleep(Duration::from_secs(seconds.parse()?));
        }
        Some(path) => drop(io::copy(&mut File::open(path)?, &mut io::stdout())?),
        None => drop(io::copy(&mut io::stdin(), &mut io::stdout())?),
    }
    Ok(())
}
