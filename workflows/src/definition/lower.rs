//! From the file's forms to the model.

use std::collections::BTreeMap;
use std::time::Duration;

use serde_json::Value;

use super::diagnostic::{Code, Findings, Place};
use super::format as file;
use super::model::*;
use crate::classes;
use crate::yaml::Node;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(600);
const MAX_TIMEOUT: Duration = Duration::from_secs(24 * 3600);
const DEFAULT_ON_FAIL: &str = "failed";

/// `node` is the definition as it was read, which alone knows the order of the exits.
pub fn workflow(gateway: file::Gateway, node: &Node, findings: &mut Findings) -> Workflow {
    let mut definition = gateway.definition;
    let default_on_fail = definition.states.contains_key(DEFAULT_ON_FAIL).then_some(DEFAULT_ON_FAIL);
    let mut lowering = Lowering { findings, default_on_fail };
    let mut states = BTreeMap::new();
    for entry in node.get("states").map(Node::entries).unwrap_or_default() {
        if let Some(state) = definition.states.remove(&entry.key) {
            states.insert(entry.key.clone(), lowering.state(&entry.key, state, &entry.node));
        }
    }
    let guards = definition.guards.into_iter().flatten();
    let interrupts = definition.interrupts.into_iter().flatten().map(|(name, interrupt)| {
        (name, Interrupt { file_pattern: interrupt.trigger.file_pattern, target: interrupt.target })
    });
    let servers = gateway.upstream_servers.into_iter().chain(definition.upstream_servers).flatten();
    Workflow {
        id: definition.id,
        initial: definition.initial,
        states,
        context: if let Some(Value::Object(context)) = definition.context { context } else { Context::new() },
        guards: guards
            .filter_map(|(name, guard)| Some((name.clone(), lowering.guard(&name, guard)?)))
            .collect(),
        interrupts: interrupts.collect(),
        meta: lowering.meta(definition.meta.unwrap_or_default(), definition.description),
        upstream_servers: servers.map(server).collect(),
        document: node.to_json(),
    }
}

struct Lowering<'a, 'f> {
    findings: &'a mut Findings<'f>,
    default_on_fail: Option<&'static str>,
}

impl Lowering<'_, '_> {
    fn state(&mut self, name: &str, state: file::State, node: &Node) -> State {
        if state.direct_execution == Some(true) {
            let message = "`direct_execution` is ignored: phasewall has no agent of its own".to_owned();
            let help = "to hand the phase to a local model, set `model` and use `phasewall run`";
            self.findings.add(
                Code::Unsupported,
                Place::Key(&["states", name, "direct_execution"]),
                message,
                help,
            );
        }
        let mut exits = state.on.unwrap_or_default();
        let events = node.get("on").map(Node::entries).unwrap_or_default();
        let on =
            events.iter().filter_map(|entry| exits.remove_entry(&entry.key)).map(|(event, transition)| {
                let choices = self.transition(&["states", name, "on", &event], transition);
                (event, choices)
            });
        State {
            is_final: state.kind == Some(file::StateKind::Final),
            on: on.collect(),
            instructions: state.instructions.map(|text| text.trim_end().to_owned()),
            safe_next: state.safe_next,
            keeps_tests: state.writable.as_deref().is_some_and(classes::excludes_tests),
            rules: Rules {
                allowed_tools: state.allowed_tools,
                disallowed_tools: state.disallowed_tools.unwrap_or_default(),
                allowed_commands: state.allowed_commands,
                allowed_commands_tool: state
                    .allowed_commands_tool
                    .filter(|tool| !tool.eq_ignore_ascii_case("bash")),
                disallowed_commands: state.disallowed_commands.unwrap_or_default(),
                writable: state
                    .writable
                    .map(|globs| globs.iter().flat_map(|glob| classes::expand_glob(glob)).collect()),
                shell_edits: state.shell_edits,
                unproven: state.unproven,
                max_iterations: state.max_iterations,
                max_edit_lines: state.max_edit_lines,
                max_files_per_state: state.max_files_per_state,
                context_budget_bytes: state.context_budget_bytes.filter(|bytes| *bytes > 0),
                blocked_env: state.blocked_env.into_iter().chain(state.deny_env).flatten().collect(),
                env_overrides: variables(state.env).chain(variables(state.env_overrides)).collect(),
            },
            route: Route {
                model: state.model,
                thinking_level: state.thinking_level,
                ladder: state.model_ladder.into_iter().flatten().map(rung).collect(),
            },
        }
    }

    fn transition(&mut self, path: &[&str], transition: file::Transition) -> Transition {
        let alternatives = match transition {
            file::Transition::Target(target) => vec![file::Alternative::Target(target)],
            file::Transition::Choice(choice) => vec![file::Alternative::Choice(choice)],
            file::Transition::Choices(alternatives) => alternatives,
        };
        if alternatives.is_empty() {
            self.bad_transition(path, "this exit has no choices", "name a target, or remove the exit");
        }
        let choices = alternatives.into_iter().map(|alternative| match alternative {
            file::Alternative::Target(target) => file::Choice { target: Some(target), ..Default::default() },
            file::Alternative::Choice(choice) => *choice,
        });
        choices.filter_map(|choice| self.choice(path, choice)).collect()
    }

    fn choice(&mut self, path: &[&str], choice: file::Choice) -> Option<Choice> {
        if choice.approval_message.is_some() && choice.requires_approval.is_none() {
            let message = "this exit has an `approval_message`, but nobody is asked".to_owned();
            self.findings.add(Code::NeverApplies, Place::Key(path), message, "add `requires_approval: true`");
        }
        let is_for_a_child =
            choice.on_complete.is_some() || choice.on_fail.is_some() || choice.input.is_some();
        if choice.target.is_some() && is_for_a_child {
            let message = "`on_complete`, `on_fail` and `input` do nothing beside a `target`".to_owned();
            let help = "to go elsewhere when a guard fails, make the exit a list of choices";
            self.findings.add(Code::NeverApplies, Place::Key(path), message, help);
        }
        let default_on_fail = self.default_on_fail.map(String::from);
        let destination = match (choice.target, choice.fork, choice.invoke, choice.on_complete) {
            (Some(target), None, None, _) => Destination::State(target),
            (None, Some(fork), None, _) if fork.branches.is_empty() => {
                return self.bad_transition(
                    path,
                    "this fork has no branches",
                    "add one, with `initial` and `terminal`",
                );
            }
            (None, Some(fork), None, _) => Destination::Fork {
                branches: (fork.branches.into_iter())
                    .map(|(name, branch)| {
                        (name, Branch { initial: branch.initial, terminal: branch.terminal })
                    })
                    .collect(),
                join: fork.join.unwrap_or(Join::All),
                on_complete: fork.on_complete,
                on_fail: fork.on_fail.or(choice.on_fail).or(default_on_fail),
            },
            (None, None, Some(workflow), Some(on_complete)) => Destination::Invoke {
                workflow,
                input: choice.input.unwrap_or_default(),
                on_complete,
                on_fail: choice.on_fail.or(default_on_fail),
            },
            (None, None, Some(_), None) => {
                return self.bad_transition(
                    path,
                    "this `invoke` has no `on_complete`",
                    "name the state that follows it",
                );
            }
            _ => {
                let help = "give exactly one of `target`, `fork` and `invoke`";
                return self.bad_transition(path, "it is not clear where this exit leads", help);
            }
        };
        Some(Choice {
            destination,
            guards: choice.guard.into_iter().chain(choice.guards.into_iter().flatten()).collect(),
            approval: (choice.requires_approval == Some(true))
                .then_some(Approval { message: choice.approval_message }),
        })
    }

    fn bad_transition(&mut self, path: &[&str], message: &str, help: &str) -> Option<Choice> {
        self.findings.add(Code::BadTransition, Place::Key(path), message.to_owned(), help);
        None
    }

    fn guard(&mut self, name: &str, guard: file::Guard) -> Option<Guard> {
        let for_run = guard.expect.is_some() || guard.timeout.is_some();
        let (key, problem, help) = match (guard.field, guard.op, guard.run) {
            (Some(field), Some(op), None) if !for_run => {
                return Some(Guard::Field { field, op, value: guard.value.unwrap_or_default() });
            }
            (None, None, Some(run)) if run.trim().is_empty() => {
                ("run", "runs nothing", "name a command, or `@test`")
            }
            (None, None, Some(run)) if guard.value.is_none() => match timeout(guard.timeout) {
                Some(timeout) => {
                    let expect_failure = guard.expect == Some(file::Expectation::Fail);
                    return Some(Guard::Run { run: run.trim().to_owned(), expect_failure, timeout });
                }
                None => (
                    "timeout",
                    "has a time-out that cannot be used",
                    "write one such as `90s` or `5m`, up to `24h`",
                ),
            },
            (Some(_), None, None) => ("field", "has no `op`", "add one, such as `op: eq` or `op: exists`"),
            _ => (
                "",
                "is of neither kind",
                "give `field`, `op` and `value`, or else `run`, `expect` and `timeout`",
            ),
        };
        self.findings.add(
            Code::BadGuard,
            Place::Key(&["guards", name, key]),
            format!("the guard `{name}` {problem}"),
            help,
        );
        None
    }

    fn meta(&mut self, meta: file::Meta, description: Option<String>) -> Meta {
        if meta.agent_decision_record == Some(true) {
            let message =
                "`agent-decision-record` is ignored: no record-writing workflow is built in".to_owned();
            let place = Place::Key(&["meta", "agent-decision-record"]);
            self.findings.add(
                Code::Unsupported,
                place,
                message,
                "`invoke` one of your own from the first state",
            );
        }
        Meta {
            description: description.or(meta.description).or(meta.task_description),
            default_model: meta.default_model,
            disabled: meta.enabled == Some(false),
            autonomous: meta.autonomous == Some(true) && meta.danger_level != Some(file::Danger::Dangerous),
            capture_output: meta.capture_output == Some(true),
            failure_states: meta.failure_states.unwrap_or_default(),
            workspace: meta.workspace.map(|workspace| Workspace {
                required: workspace.required == Some(true),
                cleanup_after_promotion: workspace.cleanup == Some(file::Cleanup::AfterPromoted),
            }),
            preview: meta.preview.map(|preview| Preview {
                required: preview.required == Some(true),
                prepare_state: preview.prepare_state,
                deploy_state: preview.deploy_state,
                validate_state: preview.validate_state,
            }),
            promotion: meta.promotion.map(|promotion| Promotion {
                required: promotion.required == Some(true),
                squash: promotion.mode == Some(file::PromotionMode::Squash),
                promote_state: promotion.promote_state,
                teardown_on_final: promotion.teardown_on_final == Some(true),
            }),
        }
    }
}

fn timeout(timeout: Option<file::Timeout>) -> Option<Duration> {
    let timeout = match timeout {
        None => DEFAULT_TIMEOUT,
        Some(file::Timeout::Seconds(seconds)) => Duration::from_secs(seconds),
        Some(file::Timeout::Text(text)) => text.parse::<jiff::SignedDuration>().ok()?.try_into().ok()?,
    };
    (!timeout.is_zero() && timeout <= MAX_TIMEOUT).then_some(timeout)
}

fn variables(variables: file::Variables) -> impl Iterator<Item = (String, String)> {
    variables.into_iter().flatten().map(|(name, value)| (name, value.into()))
}

fn rung(rung: file::Rung) -> Rung {
    match rung {
        file::Rung::Name(model) => Rung { model, ..Rung::default() },
        file::Rung::Route(route) => Rung {
            model: route.model,
            thinking_level: route.thinking_level.or(route.effort),
            health_url: route.health_url,
            requires_provider_switch: route.requires_provider_switch == Some(true),
        },
    }
}

fn server(server: file::Server) -> UpstreamServer {
    UpstreamServer {
        name: server.name,
        command: server.command,
        args: server.args.into_iter().flatten().map(String::from).collect(),
        env: variables(server.env).collect(),
    }
}
