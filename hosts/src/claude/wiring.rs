//! Claude Code's hooks, permissions and MCP server.

use std::path::Path;

use super::{Claude, config_folder, settings, shell};
use crate::install::{self, AGENT_COMMANDS, AGENT_TOOLS, Entry, Fault, Installer, Site, Wiring};
use crate::{MCP_SERVER, environment};

impl Installer for Claude {
    fn program(&self) -> &'static str {
        "claude"
    }

    fn wiring(&self, site: &Site) -> Vec<Wiring> {
        let mut entries = install::hook_groups(self, site);
        let commands = AGENT_COMMANDS.iter().map(|command| format!("Bash(phasewall {command}:*)"));
        let tools = AGENT_TOOLS.iter().map(|tool| format!("mcp__{MCP_SERVER}__{tool}"));
        entries.extend(commands.chain(tools).map(|rule| Entry::item(&["permissions", "allow"], rule)));
        let servers = match &site.project {
            Some(project) => {
                entries.push(Entry::item(&["enabledMcpjsonServers"], MCP_SERVER));
                project.join(".mcp.json")
            }
            None => {
                environment::folder("CLAUDE_CONFIG_DIR").unwrap_or(site.home.clone()).join(".claude.json")
            }
        };
        let folder = site.folder(".claude", config_folder(&site.home));
        // The shell's path is one person's, so a project's shared settings are no place for it.
        let personal = site.project.as_ref().map(|_| folder.join("settings.local.json"));
        let mut wirings = vec![
            Wiring::new(folder.join("settings.json"), entries),
            Wiring::new(servers, vec![Entry::member(&["mcpServers", MCP_SERVER], site.mcp_server())]),
        ];
        if cfg!(target_os = "linux") {
            shell::wire(site, personal, &mut wirings);
        }
        wirings
    }

    fn runs_equal_hooks_once(&self) -> bool {
        true
    }

    fn notes(&self, _: &Site) -> Vec<&'static str> {
        vec!["No hook runs under `claude --bare` or `--safe-mode`."]
    }

    fn faults(&self, site: &Site, project: &Path) -> Vec<Fault> {
        let files = settings::files(&config_folder(&site.home), project);
        let set = |name: &'static str| {
            let decided = files.iter().find_map(|file| Some((file, install::setting(file, &[name])?)));
            let (file, _) = decided.filter(|(_, value)| *value == true)?;
            Some(Fault {
                what: format!("{name} in {} keeps phasewall's hook from running", file.display()),
                fix: format!("remove {name} from that file"),
            })
        };
        let ours = site.folder(".claude", config_folder(&site.home)).join("settings.json");
        let ignored = install::ignored_unless_plain_json(&ours, true);
        ["disableAllHooks", "allowManagedHooksOnly"].into_iter().filter_map(set).chain(ignored).collect()
    }

    fn has_plugin(&self, site: &Site) -> bool {
        settings::enables_plugin(&site.folder(".claude", config_folder(&site.home)).join("settings.json"))
    }
}
