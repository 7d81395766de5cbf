//! Tells which conversation a request comes from.
//!
//! A command in an agent's shell, or an MCP server, does not know the conversation or subagent that it
//! serves. The hook does, and it sees the same call a moment earlier.

use std::collections::VecDeque;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use phasewall_parsers::{Command, EffectKind, Target, Word};
use phasewall_protocol::Caller;
use phasewall_workflows::call::{Action, Call};
use phasewall_workflows::policy::OWN_MCP_TOOLS;

use crate::git;

/// Long enough for a person to answer the host's prompt in between.
const LIFETIME: Duration = Duration::from_secs(600);
const CAPACITY: usize = 256;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Verb {
    Transition,
    /// Starting a run, or taking a branch.
    Load,
    /// A tool of a server that `phasewall mcp` proxies.
    Proxied,
    Other,
}

impl Verb {
    fn named(name: &str) -> Self {
        match name {
            "transition" => Self::Transition,
            "start" | "branch" | "load_workflow" => Self::Load,
            _ => Self::Other,
        }
    }
}

struct Errand {
    caller: Caller,
    verb: Verb,
    words: Vec<String>,
    /// The projects that the request may come from.
    projects: Vec<PathBuf>,
    seen: Instant,
}

#[derive(Default)]
pub struct Errands(VecDeque<Errand>);

impl Errands {
    /// Remembers the requests that a call which was let through is about to make.
    pub fn expect(&mut self, caller: &Caller, call: &Call) {
        match &call.action {
            Action::Shell { analysis, .. } => {
                let is_ours =
                    |command: &&Command| command.effects.iter().any(|e| e.kind == EffectKind::AgentCommand);
                for command in analysis.commands.iter().filter(is_ours) {
                    let mut words = command.words.iter().skip(1).filter_map(Word::text).map(str::to_owned);
                    let folders = command.folders.iter().filter_map(|folder| match folder {
                        Target::Path(path) => Some(PathBuf::from(path)),
                        _ => None,
                    });
                    self.add(
                        caller,
                        Verb::named(&words.next().unwrap_or_default()),
                        words.collect(),
                        folders.collect(),
                    );
                }
            }
            Action::Mcp { server, name, .. }
                if server.contains("phasewall") && !OWN_MCP_TOOLS.contains(&name.as_str()) =>
            {
                self.add(caller, Verb::Proxied, vec![name.clone()], caller.origin.iter().cloned().collect());
            }
            Action::Mcp { server, name, subject } if server.contains("phasewall") => {
                self.add(
                    caller,
                    Verb::named(name),
                    subject.iter().cloned().collect(),
                    caller.origin.iter().cloned().collect(),
                );
            }
            _ => {}
        }
    }

    fn add(&mut self, caller: &Caller, verb: Verb, words: Vec<String>, folders: Vec<PathBuf>) {
        let projects = folders.iter().chain([&caller.cwd]).map(|folder| git::project_of(folder)).collect();
        self.0.truncate(CAPACITY);
        self.0.push_front(Errand { caller: caller.clone(), verb, words, projects, seen: Instant::now() });
    }

    /// Forgets what an agent was about to do, now that its calls are over.
    pub fn forget(&mut self, caller: &Caller) {
        self.0.retain(|errand| {
            errand.caller.session != caller.session || errand.caller.subagent != caller.subagent
        });
    }

    /// The caller with its conversation filled in, if the hook has just seen this request coming.
    pub fn identify(&mut self, caller: Caller, verb: Verb, subject: &str) -> Caller {
        self.0.retain(|errand| errand.seen.elapsed() < LIFETIME);
        if self.0.is_empty() {
            return caller;
        }
        let project = git::project_of(&caller.cwd);
        let is_this = |errand: &Errand| {
            let same_sender = match &caller.session {
                Some(_) => caller.session == errand.caller.session,
                None => errand.projects.contains(&project),
            };
            let same_request = match verb {
                // One MCP tool may ask for the status before it does what it is for.
                Verb::Other => caller.host.is_some() || errand.verb == Verb::Other,
                _ => errand.verb == verb && errand.words.iter().any(|word| word == subject),
            };
            same_sender && same_request && caller.run.is_none_or(|run| errand.caller.run == Some(run))
        };
        let Some(index) = self.0.iter().position(is_this) else { return caller };
        let sender = match verb {
            Verb::Other => self.0.get(index).map(|errand| errand.caller.clone()),
            _ => self.0.remove(index).map(|errand| errand.caller),
        };
        sender.map_or_else(|| caller.clone(), |sender| Caller { cwd: caller.cwd.clone(), ..sender })
    }
}
