//! The Language Server Protocol. No other layer names its types.
//!
//! Each group of modules imports only from those above it.

// The wire and its types.
mod announced;
mod capabilities;
mod client;
mod framing;
mod mending;
mod plain_text;
mod positions;
pub mod uris;

// State.
mod open_file;
mod session;
mod snapshot;
mod state;
mod to_proto;
mod trace_page;

// Work.
mod background;
mod guard;
mod publishing;
mod refresh;

// Handlers, and the loop that feeds them.
mod advice;
mod baselines;
mod choices;
mod commands;
mod counterparts;
mod editing;
mod editor_requests;
mod fixes;
mod jumps;
mod machine_code;
mod measured;
mod navigation;
mod notifications;
mod opcodes;
mod places;
mod report_page;
mod requests;
mod server;
mod stdio;

use std::process::ExitCode;

use server::Server;
use tower_lsp_server::LspService;

pub fn serve(no_ptxas: bool) -> ExitCode {
    ide::types::FrontEnd::Editor.choose();
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_time()
        .build()
        .expect("a runtime can be started");
    let is_orderly = runtime.block_on(async {
        let (service, socket) = LspService::build(|client| Server::new(client, no_ptxas))
            .custom_method("ptx-lsp/hotLines", Server::hot_lines)
            .custom_method("ptx-lsp/advice", Server::advice)
            .custom_method("ptx-lsp/fixes", Server::fixes)
            .custom_method("ptx-lsp/kernels", Server::kernels)
            .custom_method("ptx-lsp/launches", Server::launches)
            .custom_method("ptx-lsp/hints", Server::typed_hints)
            .custom_method("ptx-lsp/report", Server::report)
            .custom_method("ptx-lsp/roofline", Server::roofline)
            .custom_method("ptx-lsp/trace", Server::trace)
            .custom_method("ptx-lsp/isTrace", Server::is_trace)
            .custom_method("ptx-lsp/counterpart", Server::counterpart)
            .custom_method("ptx-lsp/matchingLines", Server::matching_lines)
            .custom_method("ptx-lsp/pairs", Server::pairs)
            .custom_method("ptx-lsp/checkBlockSize", Server::check_block_size)
            .finish();
        let session = service.inner().session.clone();
        let is_orderly = tokio::select! {
            () = stdio::serve(service, socket) => session.state.lock().has_shut_down,
            () = background::client_death(&session) => false,
        };
        session.end();
        is_orderly
    });
    // Nobody waits for the work that is left.
    runtime.shutdown_background();
    if is_orderly {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    }
}
