//! The shell lines inside a skill or command, which Claude Code runs with no hook call of their own,
//! and the hooks and servers that a skill or a subagent brings along.

use std::fs;
use std::path::{Path, PathBuf};

use phasewall_parsers::{Analysis, EffectKind, Span, analyze};
use phasewall_workflows::call::Action;

use super::settings::MANAGED_FOLDER;
use crate::environment;
use crate::surroundings::Machine;
use crate::tool_use::{unproven, with_effect};

/// Skills that are part of the client, and so have no file.
const BUNDLED: &str = "batch claude-api code-review dataviz debug fewer-permission-prompts init \
                       keybindings-help loop plugin-authoring review run schedule security-review \
                       simplify update-config verify workflow-authoring";
/// How far below a skills, plugins or project folder a file is looked for.
const MAX_DEPTH: usize = 8;
const MAX_FOLDERS: usize = 20_000;

/// What using a skill runs. Where several files could be meant, all of them count.
pub(super) fn action(name: &str, arguments: &str, cwd: &Path) -> Action {
    let name = name.trim().trim_start_matches('/');
    let skills = find(name, cwd);
    if skills.is_empty() && !BUNDLED.split(' ').any(|bundled| bundled == name) {
        let reason = "is a skill whose file phasewall cannot find, and it may hold shell lines";
        return unproven(format!("/{name}"), name, reason);
    }
    let (mut line, mut analysis) = (String::new(), Analysis::default());
    for (file, text) in skills {
        let folder = file.parent().unwrap_or(cwd).to_string_lossy();
        let body = text.replace("${CLAUDE_SKILL_DIR}", &folder);
        let commands = shell_lines(&format!("{}\n{arguments}", fill_in(&body, arguments)));
        for command in &commands {
            append(&mut line, &mut analysis, command, cwd);
        }
        if let Some(reason) = hidden_code(&text, &commands, arguments) {
            analysis.commands.push(with_effect("", name, EffectKind::Unproven(reason.into())));
        }
    }
    match (analysis.commands.is_empty(), line.is_empty()) {
        (true, _) => Action::Bookkeeping,
        (false, true) => Action::Shell { line: format!("/{name}"), analysis },
        (false, false) => Action::Shell { line, analysis },
    }
}

/// Arguments are pasted into the text before its shell lines are found.
fn fill_in(body: &str, arguments: &str) -> String {
    body.replace("$ARGUMENTS[", "$\0[").replace("$ARGUMENTS", arguments).replace("$\0[", "$ARGUMENTS[")
}

fn hidden_code(text: &str, commands: &[String], arguments: &str) -> Option<&'static str> {
    let plain = |c: char| c.is_alphanumeric() || " _-./:@,=".contains(c);
    if brings_programs(text) {
        Some("is a skill that adds hooks of its own")
    } else if !commands.is_empty() && header(text, "shell").is_some_and(|shell| shell != "bash") {
        Some("is a skill whose lines run in another shell than bash")
    } else if commands.iter().any(|line| line.contains('$'))
        && (!arguments.chars().all(plain) || arguments.split(' ').any(|word| word.starts_with('-')))
    {
        Some("is a skill that may paste these arguments into a shell line")
    } else {
        None
    }
}

/// Whether all that the skill runs goes through the shell. Its hooks would not.
pub(super) fn is_confinable(name: &str, cwd: &Path) -> bool {
    !find(name.trim().trim_start_matches('/'), cwd).iter().any(|(_, text)| brings_programs(text))
}

/// What it means to start a subagent that the project defines with programs of its own. An agent can
/// write such a file in one phase and use it in another.
pub(super) fn subagent_with_programs(name: &str, cwd: &Path) -> Option<Action> {
    let project = super::project_folder().unwrap_or_else(|| cwd.to_owned());
    let folders = cwd.ancestors().filter(|folder| folder.starts_with(&project)).chain([project.as_path()]);
    let found = matching(name, folders.map(|folder| folder.join(".claude/agents")).collect());
    let reason = "is a subagent that starts hooks or servers of its own";
    found.iter().any(|(_, text)| brings_programs(text)).then(|| unproven(format!("@{name}"), name, reason))
}

/// YAML has many ways to write a key, so this looks for anything that could be one.
fn brings_programs(text: &str) -> bool {
    let front = front_matter(text).unwrap_or_default();
    let has_key = |key: &str| {
        front.match_indices(key).any(|(at, _)| {
            let (before, after) = front.split_at(at);
            let is_alone = !before.trim_end_matches([' ', '"', '\'']).ends_with(char::is_alphanumeric);
            is_alone
                && after.trim_start_matches(key).trim_start_matches(['"', '\'']).trim_start().starts_with(':')
        })
    };
    // A key in quotes, in braces or after `?` may be spelt with escapes.
    let hides_key = |line: &str| line.starts_with(['?', '{']) || line.starts_with('"') && line.contains('\\');
    has_key("hooks")
        || has_key("command") && has_key("mcpServers")
        || front.lines().map(str::trim_start).any(hides_key)
}

fn front_matter(text: &str) -> Option<&str> {
    text.trim_start_matches('\u{feff}').trim_start().strip_prefix("---")?.split("\n---").next()
}

/// The value of a key in the front matter.
fn header<'a>(text: &'a str, key: &str) -> Option<&'a str> {
    let front = front_matter(text)?;
    let bare = |word: &'a str| word.trim().trim_matches(['"', '\'']);
    front
        .lines()
        .filter_map(|line| line.split_once(':'))
        .find(|(name, _)| bare(name) == key)
        .map(|(_, value)| bare(value))
}

/// The blocks that open with three backticks and `!`, and each `` !`line` `` that follows a space.
fn shell_lines(text: &str) -> Vec<String> {
    let between = |open: &'static str, close: &'static str| {
        text.match_indices(open).filter_map(move |(at, _)| {
            let (before, rest) = text.split_at(at);
            Some((before, rest.strip_prefix(open)?.split_once(close)?.0.trim()))
        })
    };
    let starts_word =
        |before: &str| before.chars().next_back().is_none_or(|c| c.is_whitespace() || c == '\u{feff}');
    let found = between("```!", "```").chain(between("!`", "`").filter(|(before, _)| starts_word(before)));
    found.map(|(_, line)| line.to_owned()).filter(|line| !line.is_empty()).collect()
}

/// Each line runs in a shell of its own, so it is read on its own.
fn append(line: &mut String, analysis: &mut Analysis, next: &str, cwd: &Path) {
    if !line.is_empty() {
        line.push('\n');
    }
    let (offset, earlier) = (line.len(), analysis.commands.len());
    let shift = |span: &mut Span| *span = Span { start: span.start + offset, end: span.end + offset };
    line.push_str(next);
    for mut command in analyze(next, &Machine::at(cwd)).commands {
        shift(&mut command.span);
        command.effects.iter_mut().for_each(|effect| shift(&mut effect.span));
        command.within.iter_mut().for_each(|within| within.parent += earlier);
        analysis.commands.push(command);
    }
}

/// Every file that `name` could stand for, with its text.
fn find(name: &str, cwd: &Path) -> Vec<(PathBuf, String)> {
    let config = environment::home().map(|home| super::config_folder(&home));
    let project = super::project_folder().unwrap_or_else(|| cwd.to_owned());
    let above = cwd.ancestors().chain(project.ancestors()).chain([Path::new(MANAGED_FOLDER)]);
    let mut roots: Vec<_> = above.map(|folder| folder.join(".claude")).chain(config.clone()).collect();
    roots.sort();
    roots.dedup();
    let in_roots = |roots: &[PathBuf]| {
        let folders = roots.iter().flat_map(|root| [root.join("skills"), root.join("commands")]);
        matching(name, folders.collect())
    };
    let mut found = in_roots(&roots);
    if let Some(config) = config.filter(|_| found.is_empty() || name.contains(':')) {
        found.extend(matching(name, plugin_folders(&config.join("plugins"), name)));
    }
    if found.is_empty() {
        // The client also picks up the skills of the subfolders that the agent has worked in.
        let nested = folders_below(vec![project]).into_iter().map(|folder| folder.join(".claude"));
        found = in_roots(&nested.filter(|root| root.is_dir()).collect::<Vec<_>>());
    }
    found
}

/// The installed plugins that `name` may belong to, and the marketplaces that are read in place.
fn plugin_folders(plugins: &Path, name: &str) -> Vec<PathBuf> {
    let known = fs::read(plugins.join("known_marketplaces.json")).unwrap_or_default();
    let markets: serde_json::Map<_, _> = serde_json::from_slice(&known).unwrap_or_default();
    let in_place = markets.values().filter_map(|market| market.pointer("/source/path")?.as_str());
    let plugin = name.split_once(':').map(|(plugin, _)| plugin);
    let cached = entries(&plugins.join("cache")).flat_map(|market| entries(&market));
    let named: Vec<_> =
        cached.filter(|folder| plugin.is_none_or(|plugin| folder.ends_with(plugin))).collect();
    let cached = if named.is_empty() { vec![plugins.join("cache")] } else { named };
    cached.into_iter().chain(in_place.map(PathBuf::from)).collect()
}

/// The skills and commands below `roots` that answer to `name`, by file name or by front matter.
fn matching(name: &str, roots: Vec<PathBuf>) -> Vec<(PathBuf, String)> {
    let last = name.rsplit(':').next().unwrap_or(name);
    let answers = |file: PathBuf| {
        let stem = file.file_stem().filter(|_| file.extension().is_some_and(|kind| kind == "md"))?;
        let own_name = if stem.eq_ignore_ascii_case("skill") { file.parent()?.file_name()? } else { stem };
        let text = String::from_utf8_lossy(&fs::read(&file).ok()?).into_owned();
        let named = header(&text, "name").is_some_and(|given| given == last || given == name);
        (named || own_name.eq_ignore_ascii_case(last)).then_some((file, text))
    };
    let files = folders_below(roots).into_iter().flat_map(|folder| entries(&folder));
    files.filter(|file| file.is_file()).filter_map(answers).collect()
}

fn folders_below(mut level: Vec<PathBuf>) -> Vec<PathBuf> {
    let worth_entering = |path: &PathBuf| {
        ![".git", ".venv", "node_modules", "target"].iter().any(|name| path.ends_with(name)) && path.is_dir()
    };
    let mut all = Vec::new();
    for _ in 0..MAX_DEPTH {
        let room = MAX_FOLDERS.saturating_sub(all.len() + level.len());
        let next =
            level.iter().flat_map(|folder| entries(folder)).filter(worth_entering).take(room).collect();
        all.append(&mut level);
        level = next;
    }
    all
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_forms_of_shell_line_are_found_and_prose_is_not() {
        let text = "Now: !`git status`\n```!\nls\npwd\n```\nDone!`no` and `also no`\n!`date`";
        assert_eq!(shell_lines(text), ["ls\npwd", "git status", "date"]);
    }

    #[test]
    fn hooks_and_servers_are_found_however_they_are_written() {
        let brings = |front: &str| brings_programs(&format!("---\n{front}\n---\nhooks: in the body"));
        for front in [
            "hooks:\n  Stop: []",
            "'hooks' : {}",
            "{hooks: {}}",
            "\"h\\x6foks\": {}",
            "mcpServers:\n- a:\n    command: sh",
        ] {
            assert!(brings(front), "{front}");
        }
        for front in ["description: Reviews React hooks: all of them", "mcpServers: [github]"] {
            assert!(!brings(front), "{front}");
        }
    }

    #[test]
    fn front_matter_ends_at_its_second_rule() {
        let text = "---\r\nname: \"x\"\r\n---\r\nhooks: in the body";
        assert_eq!((header(text, "name"), header(text, "hooks")), (Some("x"), None));
    }
}
