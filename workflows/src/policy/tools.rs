//! Which tools a phase allows. Names in its lists are capabilities, so one workflow fits every host.

use serde::{Deserialize, Serialize};

use phasewall_parsers::pattern;

use crate::call::{Action, Call};
use crate::definition::Rules;

/// The tools of phasewall's own MCP server. Any other that it offers is an upstream server's.
pub const OWN_MCP_TOOLS: [&str; 12] = [
    "transition",
    "get_state",
    "load_workflow",
    "list_workflows",
    "get_workflow",
    "get_status",
    "get_usage",
    "deactivate",
    "pause",
    "force_state",
    "create_workflow",
    "search_docs",
];

/// The server's name when `install` registers it, and when the plugin does.
const OWN_MCP_SERVERS: [&str; 2] = ["phasewall", "plugin_phasewall_phasewall"];

/// Tool names that stand for a few commands.
const COMMAND_GRANTS: [(&str, &[&str]); 2] =
    [("BoundedLocalExecution", &["@test", "@lint", "@build"]), ("GitLocalWrite", &["git add", "git commit"])];

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Capability {
    Read,
    Search,
    List,
    Edit,
    Shell,
    WebFetch,
    WebSearch,
    Delegate,
    Schedule,
}

/// The names in a list that stand for each capability.
const NAMES: [(Capability, &[&str]); 9] = [
    (Capability::Read, &["Read"]),
    (Capability::Search, &["Read", "Grep"]),
    (Capability::List, &["Read", "Glob", "LS"]),
    (Capability::Edit, &["Write", "Edit", "MultiEdit", "apply_patch"]),
    (Capability::Shell, &["Bash", "Shell"]),
    (Capability::WebFetch, &["WebFetch"]),
    (Capability::WebSearch, &["WebSearch"]),
    (Capability::Delegate, &["Agent", "Task"]),
    (Capability::Schedule, &["Schedule"]),
];

impl Capability {
    fn is_named_by(self, entry: &str) -> bool {
        let names = NAMES.iter().filter(|(capability, _)| *capability == self).flat_map(|(_, names)| *names);
        names.into_iter().any(|name| names_tool(entry, name))
    }
}

/// Whether the phase has a tool with this capability. One that it names outlives a ban on its kin.
pub fn grants(rules: &Rules, capability: Capability) -> bool {
    match &rules.allowed_tools {
        None => !bans(rules, capability),
        Some(allowed) => allowed.iter().filter(|entry| capability.is_named_by(entry)).any(|entry| {
            !bans_name(rules, entry) && (!pattern::is_pattern(entry) || !bans(rules, capability))
        }),
    }
}

/// Every capability that the phase grants.
pub fn capabilities(rules: &Rules) -> Vec<Capability> {
    NAMES.iter().map(|(capability, _)| *capability).filter(|capability| grants(rules, *capability)).collect()
}

/// Whether the phase allows the tool itself, whatever it is called with. Shell lines are asked apart.
pub fn permits(rules: &Rules, call: &Call) -> bool {
    if is_free(call) {
        return true;
    }
    let is_named = |entry: &String| names_call(entry, call);
    if rules.disallowed_tools.iter().any(is_named) {
        return false;
    }
    let listed = rules.allowed_tools.iter().flatten().any(is_named);
    // `Bash` in a list stands for the shell, even where a host applies patches through a tool of that name.
    let by_own_name =
        rules.allowed_tools.iter().flatten().any(|entry| is_named(entry) && !is_capability(entry));
    let with = |capability| grants(rules, capability) || (by_own_name && !bans(rules, capability));
    match call.action {
        Action::Read { .. } => with(Capability::Read),
        Action::Search { .. } => with(Capability::Search),
        Action::List { .. } => with(Capability::List),
        Action::Edit { .. } => with(Capability::Edit),
        Action::Shell { .. } => with(Capability::Shell),
        Action::WebFetch => with(Capability::WebFetch),
        Action::WebSearch => with(Capability::WebSearch),
        Action::Delegate => !bans(rules, Capability::Delegate),
        Action::Schedule { .. } => !bans(rules, Capability::Schedule),
        Action::Worktree => listed || grants(rules, Capability::Edit),
        Action::Bookkeeping => true,
        // A list of commands cannot be held against a tool whose commands are out of sight.
        Action::Mcp { .. } | Action::Other => {
            let is_governed =
                rules.allowed_commands.is_some() && rules.allowed_commands_tool.iter().any(is_named);
            (listed || rules.allowed_tools.is_none()) && !is_governed
        }
    }
}

/// Bookkeeping and phasewall's own tools, which pass in every phase and count toward no limit.
pub fn is_free(call: &Call) -> bool {
    match &call.action {
        Action::Bookkeeping => true,
        Action::Mcp { server, name, .. } => {
            OWN_MCP_SERVERS.contains(&server.as_str()) && OWN_MCP_TOOLS.contains(&name.as_str())
        }
        _ => false,
    }
}

/// The phase's `allowed_commands`, if they govern the shell tool of this name.
pub fn command_list<'a>(rules: &'a Rules, tool: &str) -> Option<&'a [String]> {
    let governs = |entry: &String| Capability::Shell.is_named_by(entry) || names_tool(entry, tool);
    rules.allowed_commands.as_deref().filter(|_| rules.allowed_commands_tool.iter().all(governs))
}

/// The commands that a name in the list of tools stands for.
pub fn commands_granted_by(entry: &str) -> &'static [&'static str] {
    let grant = COMMAND_GRANTS.iter().find(|(name, _)| entry.eq_ignore_ascii_case(name));
    grant.map_or(&[], |(_, commands)| commands)
}

pub fn granted_commands(rules: &Rules) -> impl Iterator<Item = &'static str> {
    let entries = rules.allowed_tools.iter().flatten().filter(|entry| !bans_name(rules, entry));
    entries.flat_map(|entry| commands_granted_by(entry)).copied()
}

/// The entries of the phase's list that name tools other than the shell.
pub fn plain_entries(rules: &Rules) -> impl Iterator<Item = &String> {
    rules.allowed_tools.iter().flatten().filter(|entry| {
        let is_shell = Capability::Shell.is_named_by(entry) && !pattern::is_pattern(entry);
        !is_shell
            && commands_granted_by(entry).is_empty()
            && !entry.starts_with("statewright_")
            && !bans_name(rules, entry)
    })
}

fn bans(rules: &Rules, capability: Capability) -> bool {
    rules.disallowed_tools.iter().any(|entry| capability.is_named_by(entry))
}

fn bans_name(rules: &Rules, name: &str) -> bool {
    rules.disallowed_tools.iter().any(|entry| names_tool(entry, name))
}

fn names_tool(entry: &str, tool: &str) -> bool {
    entry.eq_ignore_ascii_case(tool) || (entry.contains('*') && pattern::matches(entry, tool))
}

fn is_capability(entry: &str) -> bool {
    NAMES.iter().flat_map(|(_, names)| *names).any(|known| entry.eq_ignore_ascii_case(known))
}

/// The names that mean the same on every host.
pub fn tool_names() -> impl Iterator<Item = &'static str> {
    NAMES.iter().flat_map(|(_, names)| names.iter().copied()).chain(COMMAND_GRANTS.map(|(name, _)| name))
}

fn names_call(entry: &str, call: &Call) -> bool {
    let Action::Mcp { server, name, .. } = &call.action else { return names_tool(entry, &call.tool) };
    // `Write` in a list means the host's own tool, not any server's tool of that name.
    let spellings = [&call.tool, name, &format!("mcp__{server}__{name}"), &format!("mcp__{server}")];
    !is_capability(entry) && spellings.iter().any(|spelling| names_tool(entry, spelling))
}
