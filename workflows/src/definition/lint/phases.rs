//! A phase should be able to use what it lists.

use crate::definition::diagnostic::{Code, Findings, Place, nearest};
use crate::definition::{Rules, Workflow};
use crate::policy::{Capability, capabilities, tool_names};

/// Statewright's MCP tools that have no counterpart, and what to use instead.
const MISSING_TOOLS: [(&str, &str); 3] = [
    ("search_references", "`Grep` and read-only commands search the repository"),
    ("run_agent", "`phasewall run` starts an agent on a workflow"),
    ("get_model_traits", "name a model or a tier with `model`"),
];

pub fn check(workflow: &Workflow, findings: &mut Findings) {
    for (name, state) in workflow.states.iter().filter(|(_, state)| !state.is_final) {
        tools(name, &state.rules, findings);
        commands(name, &state.rules, findings);
        variables(name, &state.rules, findings);
        needs(name, &state.rules, findings);
    }
    if workflow
        .context
        .get("tool_policy_mode")
        .and_then(|mode| mode.as_str())
        .is_some_and(|mode| mode.contains("heuristic"))
    {
        let message = "`tool_policy_mode` is ignored: `allowed_tools` always binds".to_owned();
        let help = "leave `allowed_tools` out of a state to admit whatever `disallowed_tools` does not name";
        findings.add(Code::Unsupported, Place::Key(&["context", "tool_policy_mode"]), message, help);
    }
}

fn tools(name: &str, rules: &Rules, findings: &mut Findings) {
    let allowed = rules.allowed_tools.iter().flatten().map(|tool| ("allowed_tools", tool));
    for (key, tool) in allowed.chain(rules.disallowed_tools.iter().map(|tool| ("disallowed_tools", tool))) {
        let place = Place::Value(&["states", name, key], tool);
        if let Some((missing, help)) = MISSING_TOOLS.iter().find(|(missing, _)| tool.ends_with(missing)) {
            findings.add(Code::Unsupported, place, format!("phasewall has no tool `{missing}`"), help);
        } else if tool.contains(['(', ',', ' ']) {
            let help =
                "name one tool in each entry; commands go in `allowed_commands` or `disallowed_commands`";
            findings.add(Code::UnknownTool, place, format!("`{tool}` is not the name of a tool"), help);
        } else if let Some(meant) = nearest(tool, tool_names())
            && !tool.contains('*')
            && !meant.eq_ignore_ascii_case(&tool.replace('_', ""))
            && !meant.eq_ignore_ascii_case(tool)
        {
            let message = format!("`{tool}` looks like a misspelt tool");
            findings.add(Code::UnknownTool, place, message, &format!("did you mean `{meant}`?"));
        }
    }
}

fn commands(name: &str, rules: &Rules, findings: &mut Findings) {
    let allowed = rules.allowed_commands.iter().flatten().map(|entry| ("allowed_commands", entry));
    for (key, entry) in
        allowed.chain(rules.disallowed_commands.iter().map(|entry| ("disallowed_commands", entry)))
    {
        let is_operator =
            |word: &str| ["&&", "||", "|", ";", ">", ">>"].contains(&word) || word.ends_with(',');
        if entry.trim().is_empty()
            || (!entry.contains(['"', '\'']) && entry.split_whitespace().any(is_operator))
        {
            let help = "an entry matches the leading words of one command, so list each command alone";
            let message = format!("the entry `{entry}` matches no command");
            findings.add(Code::NeverApplies, Place::Value(&["states", name, key], entry), message, help);
        }
    }
}

fn variables(name: &str, rules: &Rules, findings: &mut Findings) {
    for entry in rules.blocked_env.iter().filter(|entry| entry.contains(['$', '=', ',', ' '])) {
        let (message, help) =
            (format!("the entry `{entry}` matches no variable"), "give one bare name in each entry");
        findings.add(Code::NeverApplies, Place::Value(&["states", name], entry), message, help);
    }
}

fn needs(name: &str, rules: &Rules, findings: &mut Findings) {
    let granted = capabilities(rules);
    let can_edit = granted.contains(&Capability::Edit);
    // What another host calls its shell cannot be told from here.
    let can_run = granted.contains(&Capability::Shell) || rules.allowed_commands_tool.is_some();
    let lists_commands = rules.allowed_commands.as_ref().is_some_and(|entries| !entries.is_empty());
    let mut starved = |key, problem: &str, help| {
        findings.add(
            Code::StarvedPhase,
            Place::Key(&["states", name, key]),
            format!("`{name}` {problem}"),
            help,
        );
    };
    if lists_commands && !can_run {
        starved(
            "allowed_commands",
            "lists commands, but has no tool to run them",
            "add `Bash` to `allowed_tools`",
        );
    }
    if let Some(globs) = rules.writable.as_ref().filter(|globs| !globs.is_empty()) {
        if !can_edit {
            starved(
                "writable",
                "lists writable files, but has no edit tool",
                "add `Edit` to `allowed_tools`",
            );
        } else if globs.iter().all(|glob| glob.starts_with('!')) {
            starved("writable", "excludes files, but makes none writable", "begin the list with \"**\"");
        }
    }
    for (key, limit) in [
        ("max_iterations", rules.max_iterations),
        ("max_edit_lines", rules.max_edit_lines.filter(|_| can_edit)),
        ("max_files_per_state", rules.max_files_per_state.filter(|_| can_edit)),
    ] {
        if limit == Some(0) {
            starved(
                key,
                &format!("has a `{key}` of 0, which allows nothing"),
                "remove the key to set no limit",
            );
        }
    }
}
