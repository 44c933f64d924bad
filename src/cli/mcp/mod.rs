//! `mcp`: the project's runs as the tools of an MCP server on stdio.

mod tools;

use std::path::PathBuf;

use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation, ListToolsResult,
    PaginatedRequestParams, ServerCapabilities, ServerConfig,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};

use self::tools::TOOLS;
use super::Exit;
use crate::formats::library::Library;
use crate::problem::{IoContext, Problem, Result};
use crate::service::{Project, block_on};

const INSTRUCTIONS: &str = "watchdeck runs workflows of AI agents in this project, in the background. Start a run, wait for it, then \
read its brief. Questions, waivers and budgets are the person's: when a run waits, tell them to open `watchdeck`.";

struct Server {
    /// Its settings are read afresh for each call.
    project: PathBuf,
}

/// Until the client closes stdin. Runs go on without it.
pub fn serve(project: &Project) -> Result<Exit> {
    let failed = |cause: String| {
        Problem::new(format!("the MCP session failed: {cause}"), "have an MCP client start `watchdeck mcp`")
    };
    block_on(async {
        let session = Server { project: project.root().to_owned() }.serve(rmcp::transport::stdio()).await;
        session
            .map_err(|error| failed(error.to_string()))?
            .waiting()
            .await
            .map_err(|error| failed(error.to_string()))?;
        Ok(Exit::Done)
    })
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("watchdeck", env!("CARGO_PKG_VERSION")))
            .with_instructions(INSTRUCTIONS)
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(TOOLS.iter().map(tools::Entry::describe).collect()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let unknown = || ErrorData::invalid_params(format!("there is no tool `{}`", request.name), None);
        let call = TOOLS.iter().find(|tool| tool.name == request.name).ok_or_else(unknown)?.call;
        let (project, arguments) = (self.project.clone(), request.arguments.unwrap_or_default().into());
        let done = tokio::task::spawn_blocking(move || {
            project.canonicalize().context("open", &project)?;
            // Starting a run is a command of its own, which refuses faulty settings.
            call(&Project::despite_faults(Library::for_project(project)).0, arguments)
        })
        .await;
        // As a result and not as a protocol error, so that the model reads the cause.
        Ok(match done.map_err(|bug| ErrorData::internal_error(bug.to_string(), None))? {
            Ok(value) => CallToolResult::success(vec![ContentBlock::text(value.to_string())]),
            Err(problems) => CallToolResult::error(vec![ContentBlock::text(problems.to_string())]),
        }
        .into())
    }
}
