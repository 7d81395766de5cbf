//! Claude Code.

mod launch;
mod settings;
pub mod shell;
mod skills;
mod transcript;
mod wiring;

use std::path::{Path, PathBuf};

use phasewall_parsers::{Analysis, EffectKind};
use phasewall_protocol::Caller;
use phasewall_workflows::call::{Action, Traits};

use crate::hook::{self, Moment};
use crate::launch::Launcher;
use crate::tool_use::{replaced, with_effect};
use crate::{Fields, Host, MCP_SERVER, PayloadError, ShellMarks, ToolUse, Transcript, environment};

pub(crate) struct Claude;

/// The prefix of our MCP tools when they come from the plugin.
const PLUGIN_TOOLS: &str = "mcp__plugin_phasewall_phasewall__";

fn config_folder(home: &Path) -> PathBuf {
    environment::folder("CLAUDE_CONFIG_DIR").unwrap_or_else(|| home.join(".claude"))
}

fn project_folder() -> Option<PathBuf> {
    environment::folder("CLAUDE_PROJECT_DIR")
}

impl Host for Claude {
    fn name(&self) -> &'static str {
        "claude"
    }

    fn events(&self) -> &'static [(&'static str, Moment)] {
        &[
            ("PreToolUse", Moment::BeforeTool),
            ("PostToolUse", Moment::AfterTool),
            ("PostToolUseFailure", Moment::AfterTool),
            ("SessionStart", Moment::Start),
            ("SubagentStart", Moment::Start),
            ("UserPromptSubmit", Moment::Prompt),
            ("Stop", Moment::Stop),
            ("ConfigChange", Moment::SettingsChange),
        ]
    }

    fn action(&self, tool: &ToolUse) -> Result<Action, PayloadError> {
        let input = tool.input;
        match tool.name {
            "Monitor" if input.raw("command").is_none() && input.raw("ws").is_some() => Ok(Action::WebFetch),
            "Bash" | "Monitor" => tool.shell("command"),
            "Skill" => {
                let arguments = input.text("args").unwrap_or_default();
                Ok(skills::action(&input.require::<String>("skill")?, &arguments, tool.cwd))
            }
            "SlashCommand" => {
                let line: String = input.require("command")?;
                let (name, arguments) = line.split_once(' ').unwrap_or((&line, ""));
                Ok(skills::action(name, arguments, tool.cwd))
            }
            "Read" => tool.read("file_path", &["offset", "limit", "pages"]),
            "NotebookRead" => tool.read("notebook_path", &["cell_id"]),
            "Grep" => tool.search("path", "glob"),
            "LSP" => tool.list("filePath"),
            "Glob" | "LS" => tool.list("path"),
            "Write" => tool.edit("file_path", input.lines("content")),
            "Edit" => tool.edit("file_path", replaced(input, "old_string", "new_string")),
            "MultiEdit" => tool.edits("file_path", "old_string", "new_string"),
            "NotebookEdit" => tool.edit("notebook_path", input.lines("new_source")),
            "WebFetch" => Ok(Action::WebFetch),
            "WebSearch" => Ok(Action::WebSearch),
            "Agent" | "Task" => {
                let kind = input.text("subagent_type");
                let with_programs = kind.and_then(|kind| skills::subagent_with_programs(&kind, tool.cwd));
                Ok(match input.text("isolation").as_deref() {
                    None => with_programs.unwrap_or(Action::Delegate),
                    Some("worktree") => with_programs.unwrap_or(Action::Worktree),
                    // It runs on another machine, where no hook of ours sees its calls.
                    Some(_) => Action::Other,
                })
            }
            "Workflow" | "SendMessage" => Ok(Action::Delegate),
            "CronCreate" | "ScheduleWakeup" => {
                Ok(input.text("prompt").map_or(Action::Bookkeeping, |prompt| Action::Schedule { prompt }))
            }
            "EnterWorktree" => Ok(Action::Worktree),
            "ExitWorktree" if input.get("discard_changes") == Some(true) => {
                let line = "ExitWorktree discard_changes".to_owned();
                let loss =
                    EffectKind::Irreversible("discards the worktree's uncommitted and unmerged work".into());
                let analysis = Analysis { commands: vec![with_effect(&line, tool.name, loss)] };
                Ok(Action::Shell { line, analysis })
            }
            "TodoWrite"
            | "TodoRead"
            | "TaskCreate"
            | "TaskGet"
            | "TaskUpdate"
            | "TaskList"
            | "TaskOutput"
            | "TaskStop"
            | "BashOutput"
            | "KillShell"
            | "ToolSearch"
            | "AskUserQuestion"
            | "EnterPlanMode"
            | "ExitPlanMode"
            | "ExitWorktree"
            | "CronList"
            | "CronDelete"
            | "ListAgents"
            | "ReportFindings"
            | "ReadNotifications"
            | "PushNotification"
            | "ProposeGoal"
            | "StructuredOutput"
            | "SendUserMessage"
            | "SubagentHandback"
            | "RefreshMcpTools"
            | "WaitForMcpServers"
            | "ListMcpResourcesTool" => Ok(Action::Bookkeeping),
            name => match name.strip_prefix(PLUGIN_TOOLS) {
                Some(ours) => tool.mcp(MCP_SERVER, ours),
                None => tool.mcp_or_unknown(),
            },
        }
    }

    fn caller(&self, payload: &Fields) -> Result<Caller, PayloadError> {
        let mut caller = hook::caller(self.name(), payload)?;
        caller.origin = project_folder();
        let config = environment::home().map(|home| config_folder(&home));
        let project = caller.origin.as_ref().unwrap_or(&caller.cwd);
        let mode = payload.text("permission_mode");
        caller.traits = Traits {
            can_ask: !matches!(mode.as_deref(), Some("bypassPermissions" | "dontAsk")),
            // Only a call that may run a command is worth the look at the disk.
            confinable: runs_through_shell(payload, &caller.cwd) && shell::is_in_force(),
            sandboxed: config.as_ref().is_some_and(|config| settings::sandboxes_shell(config, project)),
            notebooks: config.map(|config| notebooks(&config, project, payload)).unwrap_or_default(),
            settings: hook::moved_settings(self, "CLAUDE_CONFIG_DIR"),
            ..Traits::default()
        };
        Ok(caller)
    }

    fn protected(&self, home: &Path) -> Vec<PathBuf> {
        // Every command sources the snapshot and the session's environment file.
        const USERS: [&str; 8] = [
            "settings.json",
            "settings.local.json",
            "remote-settings.json",
            ".claude.json",
            "hooks",
            "plugins",
            "shell-snapshots",
            "session-env",
        ];
        const ANYWHERE: [&str; 6] = [
            ".claude/settings.json",
            ".claude/settings.local.json",
            ".claude/hooks",
            ".claude/scheduled_tasks.json",
            ".mcp.json",
            settings::MANAGED_FOLDER,
        ];
        let mut folders = vec![home.join(".claude"), config_folder(home)];
        folders.dedup();
        let users = folders.iter().flat_map(|folder| USERS.map(|name| folder.join(name)));
        users.chain([home.join(".claude.json")]).chain(ANYWHERE.map(PathBuf::from)).collect()
    }

    fn shell_marks(&self) -> ShellMarks {
        ShellMarks { any_of: &["CLAUDECODE"], session: Some("CLAUDE_CODE_SESSION_ID") }
    }

    fn transcript(&self) -> Option<Box<dyn Transcript>> {
        Some(Box::<transcript::Reader>::default())
    }

    fn launcher(&self) -> Option<&dyn Launcher> {
        Some(self)
    }

    fn objection_to_settings(&self, payload: &Fields) -> Option<String> {
        settings::objection(&payload.get::<PathBuf>("file_path")?)
    }
}

fn runs_through_shell(payload: &Fields, cwd: &Path) -> bool {
    let skill = |key| {
        let line = payload.get::<Fields>("tool_input").and_then(|input| input.text(key)).unwrap_or_default();
        skills::is_confinable(line.split_whitespace().next().unwrap_or_default(), cwd)
    };
    match payload.text("tool_name").as_deref() {
        Some("Bash" | "Monitor") => true,
        Some("Skill") => skill("skill"),
        Some("SlashCommand") => skill("command"),
        _ => false,
    }
}

/// The folders of plans and memories. The tool's own path picks the project, whose folder is named
/// after the repository and need not be the transcript's.
fn notebooks(config: &Path, project: &Path, payload: &Fields) -> Vec<PathBuf> {
    let projects = config.join("projects");
    let file = payload.tool_input().get::<PathBuf>("file_path");
    let is_note = file.as_ref().is_some_and(|file| file.extension().is_some_and(|kind| kind == "md"));
    let chosen = if is_note { settings::notebooks(config, project) } else { Vec::new() };
    let memory = file.and_then(|path| {
        let project = path.strip_prefix(&projects).ok()?.iter().next().filter(|name| *name != "..")?;
        Some(projects.join(project).join("memory"))
    });
    [config.join("plans"), config.join("agent-memory")].into_iter().chain(memory).chain(chosen).collect()
}
