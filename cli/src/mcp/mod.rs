//! `phasewall mcp`: the run's controls as MCP tools on stdio, and a proxy for a workflow's own servers.

mod manual;
mod question;
mod requests;
mod session;
mod upstream;
mod views;
mod workflows;

use std::process::ExitCode;
use std::sync::Arc;

use phasewall_workflows::policy::OWN_MCP_TOOLS;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation, ListToolsResult,
    PaginatedRequestParams, ServerCapabilities, ServerConfig, SubscriptionFilter,
};
use rmcp::service::{NotificationContext, RequestContext, ServerInitializeError, SubscriptionContext};
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use serde_json::Value;
use tokio::sync::Mutex;

use self::question::{Consent, Outcome, Waiting};
use self::requests::Request;
use self::session::Session;
use self::upstream::Proxy;

const INSTRUCTIONS: &str = "phasewall holds you to the phase of a workflow. `get_state` shows the phase, what it \
    allows and its exits. When the phase's work is done, send an exit's event with `transition`, and work on.";

pub fn serve() -> anyhow::Result<ExitCode> {
    let session = Session::new()?;
    let proxy = Arc::new(Proxy::new(session.clone()));
    let server = Server { session, proxy: proxy.clone(), waiting: Mutex::default() };
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let served = runtime.block_on(async {
        let serving = async {
            match server.serve(rmcp::transport::stdio()).await {
                Ok(running) => running.waiting().await.map(drop).map_err(anyhow::Error::from),
                Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
                Err(error) => Err(error.into()),
            }
        };
        let served = tokio::select! {
            served = serving => served,
            () = proxy.follow() => Ok(()),
        };
        proxy.close().await;
        served
    });
    // A check that is still awaited goes on in the daemon.
    runtime.shutdown_background();
    served.map(|()| ExitCode::SUCCESS)
}

/// The daemon's client blocks, and a check can take long.
async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> anyhow::Result<T> + Send + 'static,
) -> anyhow::Result<T> {
    tokio::task::spawn_blocking(work).await?
}

struct Server {
    session: Session,
    proxy: Arc<Proxy>,
    waiting: Mutex<Waiting>,
}

impl Server {
    async fn call(
        &self,
        call: CallToolRequestParams,
        context: &RequestContext<RoleServer>,
    ) -> anyhow::Result<CallToolResponse> {
        if !OWN_MCP_TOOLS.contains(&&*call.name) {
            return Ok(self.proxy.call(call).await?.into());
        }
        let mut outcome = if let Some(token) = &call.request_state {
            let (question, consent) = self.waiting.lock().await.answer(token, call.input_responses)?;
            blocking(move || (question.then)(consent)).await?
        } else {
            let (session, request) = (self.session.clone(), Request::parse(&call.name, call.arguments)?);
            blocking(move || session.serve(request)).await?
        };
        loop {
            self.proxy.wake();
            let question = match outcome {
                Outcome::Done(Value::String(text)) => {
                    return Ok(CallToolResult::success(vec![ContentBlock::text(text)]).into());
                }
                Outcome::Done(value) => {
                    return Ok(CallToolResult::success(vec![ContentBlock::text(value.to_string())]).into());
                }
                Outcome::Ask(question) => question,
            };
            let consent = match context.protocol_version() {
                _ if !question::can_ask(context) => Consent::Unanswered,
                Some(version) if !version.has_initialize() => {
                    return Ok(self.waiting.lock().await.hold(question)?.into());
                }
                _ => {
                    let form = question.form()?;
                    elicit(form, context).await
                }
            };
            outcome = blocking(move || (question.then)(consent)).await?;
        }
    }
}

async fn elicit(form: rmcp::model::ElicitRequestParams, context: &RequestContext<RoleServer>) -> Consent {
    let answer = context.ct.run_until_cancelled(context.peer.create_elicitation(form)).await;
    answer.and_then(Result::ok).into()
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().enable_tool_list_changed().build())
            .with_server_info(Implementation::new(phasewall_hosts::MCP_SERVER, env!("CARGO_PKG_VERSION")))
            .with_instructions(INSTRUCTIONS)
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items([requests::tools(), self.proxy.refresh().await].concat()))
    }

    async fn call_tool(
        &self,
        call: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let refusal = |error: anyhow::Error| {
            CallToolResult::error(vec![ContentBlock::text(format!("{error:#}"))]).into()
        };
        Ok(self.call(call, &context).await.unwrap_or_else(refusal))
    }

    /// Before protocol 2026-07-28 changes are announced unasked, and from then on to a client that listens.
    async fn on_initialized(&self, context: NotificationContext<RoleServer>) {
        let mut offered = self.proxy.offered();
        tokio::spawn(async move {
            while offered.changed().await.is_ok() && context.peer.notify_tool_list_changed().await.is_ok() {}
        });
    }

    fn accepted_subscription_filter(&self, requested: &SubscriptionFilter) -> Option<SubscriptionFilter> {
        Some(requested.supported_by(&self.get_info().capabilities))
    }

    async fn listen(&self, context: SubscriptionContext) -> Result<(), ErrorData> {
        let mut offered = self.proxy.offered();
        let announcing = async {
            while offered.changed().await.is_ok() && context.sink().notify_tool_list_changed().await.is_ok() {
            }
        };
        context.request_context().ct.run_until_cancelled(announcing).await;
        Ok(())
    }
}
