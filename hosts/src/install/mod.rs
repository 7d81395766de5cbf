//! Wiring hosts. Each host says what it needs in which file, and this module puts it there, takes it
//! out again, and checks it.

mod document;
mod health;
mod json;
mod plan;
mod receipt;
mod toml;

use std::env;
use std::path::{Path, PathBuf};

use phasewall_parsers::quote;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

pub(crate) use self::toml::inline_toml;
pub use document::setting;
pub(crate) use health::ignored_unless_plain_json;
pub use health::{Health, Wired, examine};
pub(crate) use plan::has_receipt;
pub use plan::{Change, InstallError, Plan};
pub(crate) use receipt::hash;

use crate::Host;
use crate::hook::{Moment, TIMEOUT};

/// The subcommands and MCP tools that an agent may use without a prompt.
pub const AGENT_COMMANDS: [&str; 5] = ["transition", "status", "branch", "list", "check"];
pub const AGENT_TOOLS: [&str; 8] = [
    "transition",
    "get_state",
    "get_status",
    "get_usage",
    "get_workflow",
    "list_workflows",
    "load_workflow",
    "search_docs",
];

const HOOK_BINARY: &str = "phasewall-hook";

pub trait Installer {
    /// The client's name on `PATH`.
    fn program(&self) -> &'static str;

    /// What belongs in which file. The first file lies in the host's own folder.
    fn wiring(&self, site: &Site) -> Vec<Wiring>;

    /// What a person should know about this host, and what it makes impossible.
    fn notes(&self, site: &Site) -> Vec<&'static str>;

    /// Settings that keep a wired hook from doing its job in `project`.
    fn faults(&self, _site: &Site, _project: &Path) -> Vec<Fault> {
        Vec::new()
    }

    /// Whether the same line in the user's and the project's settings is run only once.
    fn runs_equal_hooks_once(&self) -> bool {
        false
    }

    /// Whether the host loads phasewall as a plugin.
    fn has_plugin(&self, _site: &Site) -> bool {
        false
    }

    /// The tool that writes a file, and its argument for the path, for the call that `doctor` tries.
    fn probe(&self) -> (&'static str, &'static str) {
        ("Write", "file_path")
    }
}

/// Where an installation goes.
#[derive(Debug, Clone)]
pub struct Site {
    pub home: PathBuf,
    /// The one project to wire, or `None` for all of the user's.
    pub project: Option<PathBuf>,
    /// The folder of phasewall's binaries.
    pub binaries: PathBuf,
    /// phasewall's state folder.
    pub state: PathBuf,
}

impl Site {
    /// A host's folder in the project, or else the user's.
    pub(crate) fn folder(&self, in_project: &str, users: PathBuf) -> PathBuf {
        self.project.as_ref().map_or(users, |project| project.join(in_project))
    }

    pub(crate) fn binary(&self, name: &str) -> String {
        self.binaries.join(name).to_string_lossy().into_owned()
    }

    /// The hook and its arguments. A second one tells the project's hook from the user's.
    pub(crate) fn hook_call(&self, host: &dyn Host) -> String {
        let apart = self.project.is_some() && !host.runs_equal_hooks_once();
        format!("{} {}{}", quote(&self.binary(HOOK_BINARY)), host.name(), if apart { " project" } else { "" })
    }

    /// The shell line that runs the hook. It uses builtins alone, so it starts no further process.
    /// Settings outlive their binary when they are mounted into a container.
    pub fn hook_line(&self, host: &dyn Host, moment: Moment) -> String {
        let (hook, call) = (quote(&self.binary(HOOK_BINARY)), self.hook_call(host));
        if moment != Moment::BeforeTool {
            return format!("test ! -x {hook} || exec {call}");
        }
        let missing = quote(&format!(
            "Blocked: phasewall is wired in, but its hook is missing here. A person can install phasewall on \
             this machine or container (the .deb, or cargo install --path in its source), then run: phasewall install {}",
            host.name()
        ));
        format!("test -x {hook} && exec {call}; echo {missing} >&2; exit 2")
    }

    pub(crate) fn mcp_server(&self) -> Map<String, Value> {
        Map::from_iter([("command".into(), json!(self.binary("phasewall"))), ("args".into(), json!(["mcp"]))])
    }

    pub(crate) fn install_command(&self, host: &dyn Host) -> String {
        format!("phasewall install {}{}", host.name(), if self.project.is_some() { " --project" } else { "" })
    }

    /// Whether the user has this host: its client is on `PATH`, or its folder exists.
    pub fn has(&self, host: &dyn Host) -> bool {
        let users = host.wiring(&Self { project: None, ..self.clone() });
        let folder = users.first().and_then(|wiring| {
            wiring.file.ancestors().nth(if matches!(wiring.content, Content::Whole(_)) { 2 } else { 1 })
        });
        on_path(host.program()).is_some() || folder.is_some_and(Path::is_dir)
    }
}

pub fn on_path(program: &str) -> Option<PathBuf> {
    env::split_paths(&env::var_os("PATH")?).map(|folder| folder.join(program)).find(|file| file.is_file())
}

/// What phasewall needs in one file.
#[derive(Debug, Clone)]
pub struct Wiring {
    pub file: PathBuf,
    pub content: Content,
    /// Other people's keys that must be renamed when ours are taken out.
    pub(crate) shifts: Vec<(Vec<String>, Vec<String>)>,
}

#[derive(Debug, Clone)]
pub enum Content {
    /// Values in a JSON or TOML file.
    Entries(Vec<Entry>),
    /// A file that is phasewall's alone.
    Whole(String),
    /// A symlink of phasewall's to this path, which stands for its text.
    Link(String),
}

impl Wiring {
    pub(crate) fn new(file: PathBuf, entries: Vec<Entry>) -> Self {
        Self { file, content: Content::Entries(entries), shifts: Vec::new() }
    }

    pub(crate) fn link(file: PathBuf, target: &Path) -> Self {
        Self { file, content: Content::Link(target.to_string_lossy().into()), shifts: Vec::new() }
    }

    pub(crate) fn whole(file: PathBuf, text: String) -> Self {
        Self { file, content: Content::Whole(text), shifts: Vec::new() }
    }
}

/// One value in a settings file.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    pub path: Vec<String>,
    pub value: Value,
    /// The value is an element of the list at `path`.
    pub in_list: bool,
}

impl Entry {
    pub(crate) fn member(path: &[&str], value: impl Into<Value>) -> Self {
        Self { path: keys(path), value: value.into(), in_list: false }
    }

    pub(crate) fn item(path: &[&str], value: impl Into<Value>) -> Self {
        Self { in_list: true, ..Self::member(path, value) }
    }
}

pub(crate) fn keys(path: &[&str]) -> Vec<String> {
    path.iter().map(|key| (*key).to_owned()).collect()
}

#[derive(Debug, Clone, PartialEq)]
pub struct Fault {
    pub what: String,
    pub fix: String,
}

/// Whether a hook, or a group of hooks, runs phasewall's, wherever that is installed.
pub(crate) fn is_ours(hook: &Value) -> bool {
    hook_command(hook).is_some()
}

pub(crate) fn hook_command(hook: &Value) -> Option<&str> {
    let runs_ours = |line: &&str| {
        let words = phasewall_parsers::split_words(line).unwrap_or_default();
        words.iter().any(|word| Path::new(word).ends_with(HOOK_BINARY))
    };
    let grouped = || hook.get("hooks")?.as_array()?.iter().find_map(hook_command);
    hook.get("command").and_then(Value::as_str).filter(runs_ours).or_else(grouped)
}

/// The hooks in the shape that Claude Code and Codex share.
pub fn hook_groups(host: &dyn Host, site: &Site) -> Vec<Entry> {
    let group = |moment| json!({ "hooks": [hook_handler(host, site, moment)] });
    host.events().iter().map(|(event, moment)| Entry::item(&["hooks", event], group(*moment))).collect()
}

/// Only a tool call is blocked when the hook fails. A prompt would be swallowed, and a stop would loop.
pub(crate) fn hook_handler(host: &dyn Host, site: &Site, moment: Moment) -> Map<String, Value> {
    let always = [
        ("type", json!("command")),
        ("command", json!(site.hook_line(host, moment))),
        ("timeout", json!(TIMEOUT.as_secs())),
    ];
    let closed = (moment == Moment::BeforeTool).then(|| ("onFailure", json!("block")));
    always.into_iter().chain(closed).map(|(key, value)| (key.to_owned(), value)).collect()
}
