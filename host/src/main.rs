//! The `tilespill` command.

fn main() -> std::process::ExitCode {
    tilespill::cli::main()
}
