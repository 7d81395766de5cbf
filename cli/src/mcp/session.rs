//! The agent that this server works for, and the tools that act on its run. All of it blocks.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Context as _;
use phasewall_daemon::git;
use phasewall_daemon::library::Library;
use phasewall_parsers::quote;
use phasewall_protocol as daemon;
use phasewall_protocol::{Caller, Client, Order, RunView, proof};
use phasewall_workflows::definition::{self, Context, Workflow};
use phasewall_workflows::machine::Move;
use serde_json::{Value, json};

use super::question::{Consent, Outcome};
use super::requests::Request;
use super::{manual, views};
use crate::gate::diff_at_gate;
use crate::person;

/// Codex gives up on a tool after a minute.
const PATIENCE: Duration = Duration::from_secs(50);
const MAX_SHOWN_BYTES: usize = 6000;

#[derive(Clone)]
pub struct Session {
    pub client: Client,
    pub caller: Caller,
    pub project: PathBuf,
}

impl Session {
    pub fn new() -> anyhow::Result<Self> {
        let here = person::caller()?;
        // A server outlives `/clear`, so the conversation in its environment may be stale. The hook's is not.
        let caller = Caller { host: here.host.or(Some("mcp".into())), session: None, ..here };
        let client = Client::from_env()?.with_deadline(PATIENCE + Duration::from_secs(5));
        Ok(Self { client, project: git::project_of(&caller.cwd), caller })
    }

    pub fn serve(self, request: Request) -> anyhow::Result<Outcome> {
        Ok(Outcome::Done(match request {
            Request::Transition { event, data, branch } => return self.transition(event, data, branch),
            Request::LoadWorkflow { branch: Some(branch), .. } => self.take_branch(branch)?,
            Request::LoadWorkflow { name, resume, run_id, .. } => {
                return self.load(name, resume == Some(true), &run_id);
            }
            Request::CreateWorkflow { name, definition, overwrite } => {
                return self.create(name, &definition, overwrite == Some(true));
            }
            Request::Deactivate {} => return self.loosen(Order::Stop),
            Request::Pause {} => return self.loosen(Order::Pause(None)),
            Request::ForceState { state, context } => {
                return self.loosen(Order::Force { phase: state, context });
            }
            Request::GetState {} => self.state(&self.required_run()?)?,
            Request::GetStatus {} => self.status()?,
            Request::GetUsage {} => views::usage(&self.required_run()?)?,
            Request::ListWorkflows {} => self.list()?,
            Request::GetWorkflow { name } => self.definition(&name)?,
            Request::SearchDocs { query } => json!({ "results": manual::search(&query) }),
        }))
    }

    pub fn run(&self) -> anyhow::Result<Option<RunView>> {
        Ok(self.client.ask(daemon::Status { caller: self.caller.clone() })?)
    }

    fn required_run(&self) -> anyhow::Result<RunView> {
        self.run()?.context("No workflow is active. Start one with `load_workflow`; see `list_workflows`.")
    }

    /// The caller, held to the run that it was just seen to be in.
    pub fn in_run(&self, run: &RunView) -> Caller {
        Caller { run: Some(run.id), ..self.caller.clone() }
    }

    /// The workflow that the run is in, as it was when the run started.
    pub fn workflow(&self, run: &RunView) -> anyhow::Result<Workflow> {
        let source = self
            .client
            .ask(daemon::Definition { caller: self.in_run(run) })?
            .context("The run has ended.")?;
        Ok(definition::load(&source.name, &source.text)?)
    }

    pub fn state(&self, run: &RunView) -> anyhow::Result<Value> {
        Ok(views::state(run, &self.workflow(run)?))
    }

    pub fn library(&self) -> Library<'_> {
        Library::open(self.client.folders(), &self.project)
    }

    pub fn control(&self, run: &RunView, order: Order) -> anyhow::Result<daemon::Controlled> {
        Ok(self.client.ask(daemon::Control {
            caller: self.in_run(run),
            proof: self.client.proof()?,
            order,
        })?)
    }

    fn status(&self) -> anyhow::Result<Value> {
        let names: Vec<_> = self.library().listing().into_iter().map(|listed| listed.name).collect();
        let idle = json!({ "active_workflow": null, "current_state": null, "status": "none", "available_workflows": names });
        let Some(run) = self.run()? else { return Ok(idle) };
        let active = json!({
            "active_workflow": run.workflow, "current_state": run.phase, "status": run.status,
            "iteration": run.calls, "transition_count": run.transitions, "is_final": run.status.is_final(),
            "run_id": run.id.to_string(), "hardened": run.hardened, "usage": views::budget(&run),
        });
        Ok(views::merged(idle, active))
    }

    fn transition(self, event: String, data: Context, branch: Option<String>) -> anyhow::Result<Outcome> {
        let sent = (!data.is_empty()).then(|| format!("The agent sent: {:#}", json!(data)));
        let (caller, nonce) = (self.caller.clone(), proof::nonce()?);
        let request =
            daemon::Transition { caller, event: event.clone(), data, branch, patience: PATIENCE, nonce };
        let daemon::Moved { from, outcome, run } = match self.client.ask(request) {
            Ok(moved) => moved,
            // Sending a waiting gate's event again moves nothing, but puts the question once more.
            Err(refusal) => {
                let run = self.run()?.filter(|run| run.gate.as_ref().is_some_and(|gate| gate.event == event));
                return self.ask_at_gate(run.ok_or(refusal)?, None);
            }
        };
        match outcome {
            daemon::Outcome::Changed(step) => Ok(Outcome::Done(moved(&from, &step, &run))),
            daemon::Outcome::Checking(line) => {
                anyhow::bail!("`{line}` is still running. Send {event} again to wait for its result.")
            }
            daemon::Outcome::Gated => self.ask_at_gate(run, sent),
        }
    }

    fn ask_at_gate(self, run: RunView, sent: Option<String>) -> anyhow::Result<Outcome> {
        let gate = run.gate.clone().context("The gate has already been answered.")?;
        let (from, event) = (run.phase.clone(), gate.event.clone());
        let command = format!("phasewall approve {}", gate.id);
        let question = format!("The agent asks to move from '{from}' to '{}'.", gate.target);
        let parts =
            [Some(question), gate.message.clone(), sent.map(shortened), diff_at_gate(&run).map(shortened)];
        let message = parts.into_iter().flatten().collect::<Vec<_>>().join("\n\n");
        Ok(Outcome::ask(&message, &command.clone(), move |consent| match consent {
            Consent::Given => {
                let now =
                    self.control(&run, Order::Approve(Some(gate.id)))?.run.context("The run has ended.")?;
                Ok(Outcome::Done(views::merged(
                    moved(&from, &Move::Entered, &now),
                    json!({ "approved": true }),
                )))
            }
            Consent::Refused => {
                self.control(&run, Order::Reject(Some(gate.id)))?;
                anyhow::bail!(
                    "The person rejected {event}, so the run stays in '{from}'. Ask them what to change."
                )
            }
            Consent::Unanswered => Ok(Outcome::Done(json!({
                "transitioned": false, "status": "pending_approval", "requires_approval": true,
                "from": from, "to": gate.target, "approval_id": gate.id.to_string(), "message": gate.message,
                "next": format!("Tell the person, and wait. They answer with `{command}` or `phasewall reject {}`.", gate.id),
            }))),
        }))
    }

    fn loosen(self, order: Order) -> anyhow::Result<Outcome> {
        let run = self.required_run()?;
        let place = format!("the run of '{}', which is in '{}'", run.workflow, run.phase);
        let (wish, command, result) = match &order {
            Order::Force { phase, context } => {
                anyhow::ensure!(
                    self.workflow(&run)?.states.contains_key(phase),
                    "'{}' has no phase '{phase}'.",
                    run.workflow
                );
                let data =
                    (!context.is_empty()).then(|| format!(" --data {}", quote(&json!(context).to_string())));
                let command = format!("phasewall force {}{}", quote(phase), data.unwrap_or_default());
                let wish = format!("move {place}, to '{phase}', past its guards and gates.");
                (wish, command, json!({ "forced": true, "from": run.phase, "to": phase }))
            }
            Order::Pause(_) => {
                let result = json!({ "paused": true, "state": run.phase, "workflow": run.workflow, "run_id": run.id.to_string() });
                (
                    format!("pause {place}. No phase would hold it meanwhile."),
                    "phasewall pause".into(),
                    result,
                )
            }
            _ => (
                format!("end {place}. No phase would hold it any more."),
                "phasewall stop".into(),
                json!({ "deactivated": true }),
            ),
        };
        Ok(Outcome::with_consent(&wish, command, move || {
            let done = self.control(&run, order)?;
            let told = json!({ "message": done.summary, "briefing": done.run.as_ref().map(views::briefing) });
            Ok(Outcome::Done(views::merged(result, told)))
        }))
    }
}

fn moved(from: &str, step: &Move, run: &RunView) -> Value {
    let base = json!({
        "transitioned": true, "from": from, "to": run.phase, "requires_approval": false,
        "is_final": run.status.is_final(), "usage": views::budget(run), "briefing": views::briefing(run),
    });
    let open: Vec<_> = run.fork.iter().flat_map(|fork| &fork.open).map(|(branch, _)| branch).collect();
    let (status, more) = match step {
        Move::Entered => return base,
        Move::Interrupted => ("interrupted", json!({ "return_state": run.interrupted })),
        Move::Forked => ("forked", json!({ "branches": open, "next_branch": open.first() })),
        Move::BranchFinished(branch) => (
            "branch_completed",
            json!({ "branch": branch, "next_branch": open.first(), "remaining": open.len() }),
        ),
        Move::Joined => ("joined", Value::Null),
        Move::Invoked => ("subflow_started", json!({ "workflow": run.workflow })),
        Move::Returned => ("subflow_completed", json!({ "workflow": run.workflow })),
    };
    views::merged(views::merged(base, json!({ "status": status, status: true })), more)
}

fn shortened(mut text: String) -> String {
    if text.len() > MAX_SHOWN_BYTES {
        text.truncate(text.floor_char_boundary(MAX_SHOWN_BYTES));
        text += "\n[cut here]";
    }
    text
}
