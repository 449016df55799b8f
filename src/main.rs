//! `git abcd`.

fn main() -> std::process::ExitCode {
    git_abcd::main()
}
