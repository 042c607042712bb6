//! The server for coding agents: the Model Context Protocol on standard input and output.
//!
//! Each tool is a function from its arguments to a short answer. See docs/agents.md.

mod answer;
mod arguments;
mod build_flags;
mod call;
mod session;
mod tools;

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use ide::facade::Effort;
use ide::system::{cleanup, confinement, recent};
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, Implementation, ListToolsResult,
    PaginatedRequestParams, ServerCapabilities, ServerConfig,
};
use rmcp::service::{RequestContext, ServerInitializeError};
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};

use self::session::Session;
use self::tools::Tool;

const INSTRUCTIONS: &str = "Tunes CUDA, Triton and PTX kernels, with or without a GPU. Call \
    `advise`, make its first change as `after_text` of `diff`, and keep it if it is faster, has no \
    new bug and gives the same values. A time after `~` is an estimate. Give the launch \
    (block_size, grid_size, argument) and gpu where the source does not tell them.";

struct Server {
    session: Arc<Session>,
    tools: Vec<Tool>,
}

pub fn serve(builds: bool, no_ptxas: bool, folders: &[PathBuf]) -> Result<()> {
    ide::types::FrontEnd::Agent.choose();
    ensure!(
        !(builds && no_ptxas),
        "--build runs nvcc, which --no-ptxas forbids"
    );
    let mut roots = Vec::new();
    for folder in [PathBuf::from(".")].iter().chain(folders) {
        let real = dunce::canonicalize(folder).ok().filter(|it| it.is_dir());
        roots.push(real.with_context(|| format!("{} is not a folder", folder.display()))?);
    }
    confinement::confine_to(&roots);
    recent::keep_results();
    let session = Session {
        roots,
        builds,
        ptxas: if no_ptxas {
            Effort::Never
        } else {
            Effort::Always
        },
        drafts: Default::default(),
    };
    let server = Server {
        session: session.into(),
        tools: tools::all(),
    };
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_time()
        .build()?;
    let served = runtime.block_on(async {
        match server.serve(rmcp::transport::stdio()).await {
            Ok(running) => Ok(running.waiting().await.map(drop)?),
            Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
            Err(error) => Err(error.into()),
        }
    });
    // Nobody waits for the work that is left.
    runtime.shutdown_background();
    cleanup::before_exit();
    served
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        let compiles = if self.session.builds {
            "CUDA is compiled as needed."
        } else {
            "This server compiles no CUDA, since it was started without --build."
        };
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("ptx-lsp", env!("CARGO_PKG_VERSION")))
            .with_instructions(format!("{INSTRUCTIONS} {compiles}"))
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let listed = self.tools.iter().map(|tool| tool.listed.clone());
        Ok(ListToolsResult::with_all_items(listed.collect()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let Some(tool) = self.tools.iter().find(|it| it.listed.name == request.name) else {
            let names: Vec<_> = self.tools.iter().map(|it| &*it.listed.name).collect();
            let message = format!(
                "there is no tool {}, only {}",
                request.name,
                names.join(", ")
            );
            return Err(ErrorData::invalid_params(message, None));
        };
        let arguments = request.arguments.unwrap_or_default();
        let result = call::run(tool.clone(), arguments, self.session.clone(), context);
        Ok(result.await.into())
    }
}
