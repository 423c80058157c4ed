//! The `hnode` program under the name `node`.

fn main() -> std::process::ExitCode {
    hnode::cli::main()
}
