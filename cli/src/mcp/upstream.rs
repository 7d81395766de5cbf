//! The MCP servers that a workflow names, whose tools are offered while its phase allows them.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::Context;
use phasewall_hosts::wording::{self, Way};
use phasewall_hosts::{MCP_SERVER, hook};
use phasewall_protocol::{self as daemon, AgentEvent, RunId, RunStatus, RunView};
use phasewall_workflows::call::{Action, Call};
use phasewall_workflows::definition::UpstreamServer;
use phasewall_workflows::policy::OWN_MCP_TOOLS;
use phasewall_workflows::verdict::Decision;
use rmcp::model::{CallToolRequestParams, CallToolResult, ContentBlock, Tool};
use rmcp::service::{NotificationContext, RunningService};
use rmcp::transport::TokioChildProcess;
use rmcp::{ClientHandler, Peer, RoleClient, ServiceExt};
use tokio::sync::{Mutex, Notify, watch};

use super::blocking;
use super::session::Session;

const START_LIMIT: Duration = Duration::from_secs(20);
/// How soon a run that a person starts is noticed. Changes within a run arrive as events.
const NEW_RUN_INTERVAL: Duration = Duration::from_secs(2);
/// Set for the servers that we start, so that a workflow which names `phasewall mcp` starts it only once.
const NESTED: &str = "PHASEWALL_UPSTREAM";

pub struct Proxy {
    session: Session,
    links: Mutex<Links>,
    /// The tools that the phase allows.
    offered: watch::Sender<Vec<Tool>>,
    changed: Arc<Notify>,
}

#[derive(Default)]
struct Links {
    run: Option<RunId>,
    /// The run's workflows whose servers have been started.
    workflows: Vec<String>,
    /// With the reason, for one that would not start.
    servers: Vec<(UpstreamServer, Result<Link, String>)>,
}

struct Link {
    service: RunningService<RoleClient, Listener>,
    tools: Vec<Tool>,
}

struct Listener {
    is_stale: AtomicBool,
    changed: Arc<Notify>,
}

impl ClientHandler for Listener {
    async fn on_tool_list_changed(&self, _: NotificationContext<RoleClient>) {
        self.is_stale.store(true, Ordering::Relaxed);
        self.changed.notify_one();
    }
}

/// A tool under the name that we offer it by, with its server and its name there.
struct Route {
    tool: Tool,
    server: Peer<RoleClient>,
    own_name: String,
}

impl Proxy {
    pub fn new(session: Session) -> Self {
        Self { session, links: Mutex::default(), offered: watch::Sender::default(), changed: Arc::default() }
    }

    pub fn offered(&self) -> watch::Receiver<Vec<Tool>> {
        self.offered.subscribe()
    }

    pub fn wake(&self) {
        self.changed.notify_one();
    }

    /// Keeps the offered tools in step with the run. It starts no daemon.
    pub async fn follow(&self) {
        loop {
            let _ = tokio::time::timeout(NEW_RUN_INTERVAL, self.changed.notified()).await;
            let Session { client, caller, .. } = self.session.clone();
            if let Ok(Some(run)) =
                blocking(move || Ok(client.ask_if_running(daemon::Status { caller })?)).await
            {
                self.offer(run).await;
            }
        }
    }

    pub async fn refresh(&self) -> Vec<Tool> {
        let session = self.session.clone();
        self.offer(blocking(move || session.run()).await.ok().flatten()).await;
        self.offered.borrow().clone()
    }

    pub async fn call(&self, mut request: CallToolRequestParams) -> anyhow::Result<CallToolResult> {
        let (session, name) = (self.session.clone(), request.name.to_string());
        let run = blocking(move || session.run()).await?;
        let mut links = self.links.lock().await;
        self.connect(&mut links, run.as_ref()).await?;
        let route = links.routes().into_iter().find(|route| route.tool.name == name);
        let route = route.with_context(|| format!("There is no tool `{name}`.{}", links.failures()))?;
        drop(links);

        let (session, tool) = (self.session.clone(), name.clone());
        let is_hooked = blocking(move || session.admit(&tool)).await?;
        (request.name, request.meta) = (route.own_name.into(), None);
        let result = route
            .server
            .call_tool(request)
            .await
            .with_context(|| format!("The server behind `{name}` failed"))?;
        if !is_hooked {
            let (session, content) = (self.session.clone(), result.content.clone());
            blocking(move || session.report(&name, &content)).await?;
        }
        self.wake();
        Ok(result)
    }

    pub async fn close(&self) {
        self.links.lock().await.close().await;
    }

    /// If the daemon cannot say what the phase allows, nothing is offered.
    async fn offer(&self, run: Option<RunView>) {
        let mut links = self.links.lock().await;
        let connected = self.connect(&mut links, run.as_ref()).await;
        let (session, tools) =
            (self.session.clone(), links.routes().into_iter().map(|route| route.tool).collect());
        let allowed = match run.filter(|_| connected.is_ok()) {
            Some(run) => blocking(move || session.allowed(&run, tools)).await.unwrap_or_default(),
            None => Vec::new(),
        };
        self.offered.send_if_modified(|offered| std::mem::replace(offered, allowed) != *offered);
    }

    async fn connect(&self, links: &mut Links, run: Option<&RunView>) -> anyhow::Result<()> {
        if links.run != run.map(|run| run.id) {
            links.close().await;
            links.run = run.map(|run| run.id);
        }
        if let Some(run) =
            run.filter(|run| !links.workflows.contains(&run.workflow) && std::env::var_os(NESTED).is_none())
        {
            let (session, view) = (self.session.clone(), run.clone());
            for server in blocking(move || session.workflow(&view)).await?.upstream_servers {
                if links.servers.is_empty() {
                    self.subscribe(run.id);
                }
                if links.servers.iter().all(|(known, _)| *known != server) {
                    let started = tokio::time::timeout(START_LIMIT, self.start(&server, run)).await;
                    let link =
                        started.context("it did not answer").flatten().map_err(|error| format!("{error:#}"));
                    if let Err(why) = &link {
                        eprintln!("phasewall: the MCP server {:?} did not start: {why}", server.name);
                    }
                    links.servers.push((server, link));
                }
            }
            links.workflows.push(run.workflow.clone());
        }
        for link in links.servers.iter_mut().filter_map(|(_, link)| link.as_mut().ok()) {
            if link.service.service().is_stale.swap(false, Ordering::Relaxed) {
                let listed = tokio::time::timeout(START_LIMIT, link.service.list_all_tools()).await;
                link.tools = listed.ok().and_then(Result::ok).unwrap_or_default();
            }
        }
        Ok(())
    }

    async fn start(&self, server: &UpstreamServer, run: &RunView) -> anyhow::Result<Link> {
        let mut command = tokio::process::Command::new(&server.command);
        command
            .args(&server.args)
            .envs(&server.env)
            .env(NESTED, "1")
            .current_dir(&run.project)
            .kill_on_drop(true);
        let listener = Listener { is_stale: AtomicBool::new(false), changed: self.changed.clone() };
        let service = listener.serve(TokioChildProcess::new(command)?).await?;
        Ok(Link { tools: service.list_all_tools().await?, service })
    }

    fn subscribe(&self, run: RunId) {
        let (mut events, changed) = (self.session.client.subscribe(run), self.changed.clone());
        std::thread::spawn(move || {
            while events.next_view().is_ok_and(|view| view.status != RunStatus::Stopped) {
                changed.notify_one();
            }
            changed.notify_one();
        });
    }
}

impl Links {
    /// A name that is taken gets its server's before it.
    fn routes(&self) -> Vec<Route> {
        let mut routes: Vec<Route> = Vec::new();
        for (server, link) in
            self.servers.iter().filter_map(|(server, link)| Some((server, link.as_ref().ok()?)))
        {
            for mut tool in link.tools.iter().cloned() {
                let own_name = tool.name.to_string();
                while OWN_MCP_TOOLS.contains(&&*tool.name)
                    || routes.iter().any(|route| route.tool.name == tool.name)
                {
                    tool.name = format!("{}_{}", server.name, tool.name).into();
                }
                routes.push(Route { tool, server: link.service.peer().clone(), own_name });
            }
        }
        routes
    }

    fn failures(&self) -> String {
        let failed =
            self.servers.iter().filter_map(|(server, link)| Some((&server.name, link.as_ref().err()?)));
        failed.map(|(name, why)| format!(" The server '{name}' did not start: {why}.")).collect()
    }

    async fn close(&mut self) {
        for link in std::mem::take(self).servers.into_iter().filter_map(|(_, link)| link.ok()) {
            let _ = link.service.cancel().await;
        }
    }
}

impl Session {
    fn call_of(&self, name: &str) -> Call {
        let action = Action::Mcp { server: MCP_SERVER.into(), name: name.into(), subject: None };
        Call { tool: format!("mcp__{MCP_SERVER}__{name}"), cwd: self.caller.cwd.clone(), action }
    }

    fn allowed(&self, run: &RunView, tools: Vec<Tool>) -> anyhow::Result<Vec<Tool>> {
        let mut allowed = Vec::new();
        for tool in tools {
            let request =
                daemon::Judge { caller: self.in_run(run), call: self.call_of(&tool.name), dry_run: true };
            if run.observed || self.client.ask(request)?.verdict.decision == Decision::Pass {
                allowed.push(tool);
            }
        }
        Ok(allowed)
    }

    /// Refuses a call that the phase does not allow. Tells whether a hook has already counted it.
    fn admit(&self, name: &str) -> anyhow::Result<bool> {
        match self
            .client
            .ask(daemon::JudgeProxied { caller: self.caller.clone(), call: self.call_of(name) })?
        {
            Some(ruling) if ruling.verdict.decision != Decision::Pass => {
                anyhow::bail!(wording::denial(&ruling, Way::Mcp))
            }
            ruling => Ok(ruling.is_none()),
        }
    }

    fn report(&self, name: &str, content: &[ContentBlock]) -> anyhow::Result<()> {
        let texts: Vec<_> = content.iter().filter_map(|block| Some(block.as_text()?.text.as_str())).collect();
        let event = AgentEvent::ToolDone {
            tool: self.call_of(name).tool,
            result_bytes: serde_json::to_string(content)?.len() as u64,
            output: hook::tail(&texts.join("\n")).into(),
        };
        self.client.ask(daemon::Observe { caller: self.caller.clone(), event, proof: None })?;
        Ok(())
    }
}
