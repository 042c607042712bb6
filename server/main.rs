//! The command line, the language server and the server for coding agents. They only convert to
//! and from what `ide` gives.
//!
//! See docs/architecture.md.

mod cli;
mod logging;
mod lsp;
mod mcp;
mod roofline;
mod tour;

fn main() -> std::process::ExitCode {
    logging::start();
    ide::system::cleanup::on_signals();
    cli::main()
}
