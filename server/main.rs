//! A language server for PTX that shows profile data beside each line. See docs/architecture.md.

mod analysis;
mod cancellation;
mod cli;
mod features;
mod logging;
mod lsp;

mod order;
mod parallel;
mod profile;
mod ptx;
mod source;
mod workspace;

fn main() -> std::process::ExitCode {
    logging::start();
    workspace::cleanup::on_signals();
    cli::main()
}
