//! The phase's `blocked_env` and `env_overrides`, which come and go while the shell lives.

use std::collections::BTreeSet;

use phasewall_parsers::quote;
use phasewall_protocol::{HeldBy, RunView};
use phasewall_workflows::policy;

use super::state::Report;
use crate::shell::Fault;
use crate::shell::judge::Judge;

/// Holds, while a variable is changed for the phase, the value that it had. It is unset if it had none.
const KEPT: &str = "__pw_kept_";

/// The bash that gives the next command the phase's environment, and takes an earlier phase's away.
pub fn environment(judge: &Judge, report: &Report) -> Result<Vec<String>, Fault> {
    let run = judge.client.ask(HeldBy { caller: judge.caller.clone() })?.filter(RunView::binds);
    let rules = run.map(|run| run.rules).unwrap_or_default();
    // A variable that is blocked already shows only by its kept value.
    let names = report.variable_names().map(|name| name.strip_prefix(KEPT).unwrap_or(name).to_owned());
    let blocked: BTreeSet<_> = names.filter(|name| policy::blocks_variable(&rules, name)).collect();
    let blocked = blocked.iter().map(|name| (name, None));
    let wanted: Vec<_> =
        blocked.chain(rules.env_overrides.iter().map(|(name, value)| (name, Some(value)))).collect();
    let kept: Vec<&str> = report.variable_names().filter_map(|name| name.strip_prefix(KEPT)).collect();
    let mut code = Vec::new();
    for name in kept.iter().filter(|name| !wanted.iter().any(|(wanted, _)| wanted == name)) {
        code.push(format!(
            "builtin unset {name}; [[ -z ${{{KEPT}{name}+set}} ]] || builtin export {name}=\"${KEPT}{name}\"; \
             builtin unset {KEPT}{name}"
        ));
    }
    for (name, value) in wanted.iter().filter(|(name, _)| is_name(name)) {
        if !kept.contains(&name.as_str()) {
            code.push(format!(
                "builtin declare {KEPT}{name}; [[ -z ${{{name}+set}} ]] || {KEPT}{name}=${name}"
            ));
        }
        code.push(match value {
            Some(value) => format!("builtin export {name}={}", quote(value)),
            None => format!("builtin unset {name}"),
        });
    }
    Ok(code)
}

fn is_name(text: &str) -> bool {
    text.starts_with(|first: char| !first.is_ascii_digit())
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}
