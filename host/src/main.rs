//! The `tilespill` command.

/// Reading a library makes millions of small records on several threads, which costs glibc's allocator a fifth of the time.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    tilespill::cli::main()
}
