//! `git abcd mcp`, which offers the operations to a coding agent as MCP tools, over stdin and stdout.
//!
//! This file is the server: it speaks the protocol, orders the calls and handles cancellation. `tools` defines each
//! tool. `call` has what the tools share, which is generating schemas, parsing arguments and building replies. `input`
//! answers lines that are not JSON.

mod call;
mod input;
mod tools;

use std::path::Path;
use std::sync::Arc;

use rmcp::model::{
    CallToolRequestParams, CallToolResponse, Implementation, ListToolsResult, PaginatedRequestParams,
    ServerCapabilities, ServerConfig,
};
use rmcp::service::{RequestContext, ServerInitializeError};
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};

use self::call::OfferedTool;
use super::text::agent::DATA_NOTICE;
use crate::agent::Reach;
use crate::error::{Code, Error, OnFile, Result};
use crate::sys::deadline::Deadline;
use crate::text::excerpt;

struct Server {
    /// The worktrees that the tools may use. Outside a repository the server still starts, and each tool returns this
    /// error.
    reach: Arc<Result<Reach>>,
    tools: Vec<OfferedTool>,
    /// Calls that change a reservation take this lock, which is granted in the order in which they arrived.
    turn: tokio::sync::Mutex<()>,
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("git-abcd", env!("CARGO_PKG_VERSION")))
            .with_instructions(format!(
                "This team reserves files on its git remote, so that no work is done twice. Before you start a task, ask \
                 `similar` whether anybody has done it. Call `reserve` with the paths \
                 that you are about to change, and again as the work grows. If somebody else has reserved one, leave it alone and \
                 tell the person. A merge releases the reservation; call `release` if you give the work up. {DATA_NOTICE}"
            ))
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> std::result::Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(self.tools.iter().map(|offered| offered.tool.clone()).collect()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> std::result::Result<CallToolResponse, ErrorData> {
        let Some(offered) = self.tools.iter().find(|offered| offered.tool.name == request.name) else {
            return Err(ErrorData::invalid_params(format!("there is no tool {}", excerpt(&request.name)), None));
        };
        let _turn = if offered.is_read_only { None } else { Some(self.turn.lock().await) };
        if context.ct.is_cancelled() {
            return Err(ErrorData::invalid_request("the call was cancelled before it started", None));
        }
        let deadline = Deadline::default();
        // A change that has started is always finished, so that no reservation is left pushed but unconfirmed.
        if offered.is_read_only {
            let deadline = deadline.clone();
            tokio::spawn(async move {
                context.ct.cancelled().await;
                deadline.cut_short();
            });
        }
        let call = offered.call;
        let reach = Arc::clone(&self.reach);
        let arguments = request.arguments.unwrap_or_default();
        let called = tokio::task::spawn_blocking(move || call(&reach, deadline, arguments)).await;
        called.map(Into::into).map_err(|cause| ErrorData::internal_error(cause.to_string(), None))
    }
}

/// Serves until the client disconnects. A change to a reservation that is under way by then is finished first.
pub fn serve(dir: &Path) -> Result<u8> {
    let reach = Reach::of(dir).and_then(|reach| {
        let hint = "start the client inside a clone";
        reach.ok_or_else(|| Error::new(Code::NoRepository, "this server was not started in a git repository", hint))
    });
    let runtime =
        tokio::runtime::Builder::new_current_thread().enable_time().build().on_file("start a server in", dir)?;
    let server = Server { reach: Arc::new(reach), tools: tools::all(), turn: tokio::sync::Mutex::default() };
    runtime.block_on(async {
        match server.serve((input::checked_stdin(), tokio::io::stdout())).await {
            Ok(running) => running.waiting().await.map(|_| 0).map_err(|cause| stopped_error(&cause)),
            Err(ServerInitializeError::ConnectionClosed(_)) => Ok(0),
            Err(cause) => Err(stopped_error(&cause)),
        }
    })
}

/// Builds the error for a connection that failed, as when a person runs the command and types at it.
fn stopped_error(cause: &dyn std::fmt::Display) -> Error {
    Error::usage(
        format!("the MCP server stopped: {cause}"),
        "an agent's client runs this command; `git abcd install --agent <name>` sets that up",
    )
}
