//! The official SDK's client on `phasewall mcp`, behind blocking calls.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use rmcp::model::{
    CallToolRequestParams, ClientConfig, ElicitRequestParams, ElicitResult, ProtocolVersion,
    SubscriptionFilter,
};
use rmcp::service::{
    ClientLifecycleMode, ClientServiceExt, NotificationContext, RequestContext, RunningService,
};
use rmcp::transport::TokioChildProcess;
use rmcp::{ClientHandler, ErrorData, RoleClient};
use serde_json::{Value, json};
use tokio::runtime::Runtime;

use crate::world::{World, eventually};

/// Whether the protocol has a handshake and requests from the server, as it did before 2026-07-28.
#[derive(Clone, Copy, PartialEq)]
pub enum Era {
    Handshake,
    Stateless,
}

struct Window {
    can_ask: bool,
    answer: Mutex<Value>,
    questions: Mutex<Vec<String>>,
    announcements: Arc<AtomicUsize>,
}

impl ClientHandler for Window {
    fn get_info(&self) -> ClientConfig {
        let mut config = ClientConfig::default();
        config.capabilities.elicitation = self.can_ask.then(Default::default);
        config
    }

    async fn create_elicitation(
        &self,
        request: ElicitRequestParams,
        _: RequestContext<RoleClient>,
    ) -> Result<ElicitResult, ErrorData> {
        self.questions.lock().unwrap().push(json!(request)["message"].as_str().unwrap().into());
        Ok(serde_json::from_value(self.answer.lock().unwrap().clone()).unwrap())
    }

    async fn on_tool_list_changed(&self, _: NotificationContext<RoleClient>) {
        self.announcements.fetch_add(1, Ordering::SeqCst);
    }
}

pub struct Agent {
    service: Option<RunningService<RoleClient, Window>>,
    runtime: Runtime,
}

impl Agent {
    pub fn connect(world: &World, era: Era, can_ask: bool) -> Self {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let announcements = Arc::new(AtomicUsize::new(0));
        let answer = Mutex::new(json!({ "action": "cancel" }));
        let window =
            Window { can_ask, answer, questions: Mutex::default(), announcements: announcements.clone() };
        let lifecycle = match era {
            Era::Handshake => ClientLifecycleMode::Initialize,
            Era::Stateless => {
                ClientLifecycleMode::Discover { preferred_versions: vec![ProtocolVersion::V_2026_07_28] }
            }
        };
        let mut command = tokio::process::Command::from(world.command("phasewall"));
        command.arg("mcp");
        let service = runtime.block_on(async {
            let service = window
                .serve_with_lifecycle(TokioChildProcess::new(command).unwrap(), lifecycle)
                .await
                .unwrap();
            if era == Era::Stateless {
                let mut changes =
                    service.listen(SubscriptionFilter::builder().tools_list_changed().build()).await.unwrap();
                tokio::spawn(async move {
                    while let Ok(Some(_)) = changes.next().await {
                        announcements.fetch_add(1, Ordering::SeqCst);
                    }
                });
            }
            service
        });
        Self { service: Some(service), runtime }
    }

    fn service(&self) -> &RunningService<RoleClient, Window> {
        self.service.as_ref().unwrap()
    }

    /// How the person answers from now on.
    pub fn answers(&self, answer: Value) {
        *self.service().service().answer.lock().unwrap() = answer;
    }

    pub fn approves(&self, yes: bool) {
        self.answers(json!({ "action": "accept", "content": { "approve": yes } }));
    }

    pub fn last_question(&self) -> String {
        self.service().service().questions.lock().unwrap().pop().expect("nobody was asked")
    }

    pub fn tools(&self) -> Vec<String> {
        let tools = self.runtime.block_on(self.service().list_all_tools()).unwrap();
        tools.into_iter().map(|tool| tool.name.into()).collect()
    }

    /// Does `change`, and waits to hear that the list of tools has changed.
    pub fn hears_of(&self, change: impl FnOnce()) {
        let count = || {
            self.runtime.block_on(async { tokio::time::sleep(std::time::Duration::from_millis(20)).await });
            self.service().service().announcements.load(Ordering::SeqCst)
        };
        let before = count();
        change();
        eventually("the change is announced", || count() > before);
    }

    fn outcome(&self, tool: &str, arguments: Value) -> Result<String, String> {
        let call = CallToolRequestParams::new(tool.to_owned())
            .with_arguments(arguments.as_object().unwrap().clone());
        let result = self.runtime.block_on(self.service().call_tool(call)).unwrap();
        let text = result.content[0].as_text().unwrap().text.clone();
        if result.is_error == Some(true) { Err(text) } else { Ok(text) }
    }

    /// The result as JSON, or as a string if it is prose.
    #[track_caller]
    pub fn call(&self, tool: &str, arguments: Value) -> Value {
        let text = self.outcome(tool, arguments).unwrap();
        serde_json::from_str(&text).unwrap_or(Value::String(text))
    }

    #[track_caller]
    pub fn is_refused(&self, tool: &str, arguments: Value, why: &str) {
        let text = self.outcome(tool, arguments).unwrap_err();
        assert!(text.contains(why), "no {why:?} in {text:?}");
    }
}

impl Drop for Agent {
    fn drop(&mut self) {
        drop(self.runtime.block_on(self.service.take().unwrap().cancel()));
    }
}
