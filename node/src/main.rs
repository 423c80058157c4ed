//! The `hnode` program.

fn main() -> std::process::ExitCode {
    hnode::cli::main()
}
