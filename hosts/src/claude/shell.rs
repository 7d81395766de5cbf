//! How Claude Code comes to start its commands through `phasewall-sh`.
//!
//! `CLAUDE_CODE_SHELL` names a link to the wrapper. Commands are not rewritten, so the user's
//! permission rules see them as they are, and hooks and MCP servers do not pass this way.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use phasewall_parsers::split_words;

use super::settings;
use crate::environment;
use crate::install::{self, Content, Entry, Site, Wiring};

pub const VARIABLE: &str = "CLAUDE_CODE_SHELL";

const SETTING: [&str; 2] = ["env", VARIABLE];
const WRAPPER: &str = "phasewall-sh";
/// In the state folder. Claude Code takes the dialect from the name of the link in it.
const FOLDER: &str = "claude-shell";
/// Beside that link: the shell that Claude Code would have used.
const REAL: &str = "real";

/// What Claude Code asks of its shell.
#[derive(Debug, PartialEq)]
pub enum Request {
    /// It saves a snapshot of the user's profile, or sets up its own sandbox and calls the shell again.
    Preparation,
    /// The agent's line, or the whole script if the line cannot be told from it.
    Command(String),
}

/// Adds the links, and names the one to the wrapper in `personal` or else in the first of `wirings`.
pub(super) fn wire(site: &Site, personal: Option<PathBuf>, wirings: &mut Vec<Wiring>) {
    let scope =
        site.project.as_ref().map_or("user".into(), |project| install::hash(&project.to_string_lossy()));
    let (links, setting) = links(site, &scope);
    let entry = Entry::member(&SETTING, setting);
    match (personal, wirings.first_mut().map(|wiring| &mut wiring.content)) {
        (Some(file), _) => wirings.push(Wiring::new(file, vec![entry])),
        (None, Some(Content::Entries(entries))) => entries.push(entry),
        (None, _) => {}
    }
    wirings.extend(links.map(|(link, target)| Wiring::link(link, &target)));
}

/// Each link with its target, and the value for [`VARIABLE`]. `scope` keeps installations apart.
pub fn links(site: &Site, scope: &str) -> ([(PathBuf, PathBuf); 2], String) {
    let folder = site.state.join("shells").join(scope).join(FOLDER);
    let files =
        settings::files(&super::config_folder(&site.home), site.project.as_ref().unwrap_or(&site.home));
    let chosen =
        files.iter().find_map(|file| Some(PathBuf::from(install::setting(file, &SETTING)?.as_str()?)));
    let inherited = [VARIABLE, "SHELL"].into_iter().filter_map(environment::folder);
    let real = (chosen.into_iter().chain([folder.join(REAL)]).chain(inherited))
        .filter_map(|shell| {
            if is_ours(&shell) { fs::read_link(shell.with_file_name(REAL)).ok() } else { Some(shell) }
        })
        .find(|shell| dialect(shell).is_some() && shell.is_file())
        .or_else(|| install::on_path("bash"))
        .unwrap_or("/bin/bash".into());
    let link = folder.join(dialect(&real).unwrap_or("bash"));
    let setting = link.to_string_lossy().into_owned();
    ([(link, site.binaries.join(WRAPPER)), (folder.join(REAL), real)], setting)
}

/// Claude Code uses no shell but these two, and tells them apart by the whole path.
fn dialect(shell: &Path) -> Option<&'static str> {
    ["zsh", "bash"].into_iter().find(|name| shell.to_string_lossy().contains(name))
}

fn is_ours(link: &Path) -> bool {
    link.parent().is_some_and(|folder| folder.ends_with(FOLDER))
}

/// The user's own shell, if `program` is such a link.
pub fn real_shell(program: &Path) -> Option<PathBuf> {
    let program = Some(program).filter(|program| is_ours(program))?;
    let recorded = fs::read_link(program.with_file_name(REAL)).ok().filter(|shell| shell.is_file());
    recorded.or_else(|| program.file_name().map(PathBuf::from))
}

/// Whether the client that calls this hook uses the link. It falls back in silence if that is broken.
pub(super) fn is_in_force() -> bool {
    environment::folder(VARIABLE)
        .is_some_and(|link| is_ours(&link) && link.is_file() && client_is_older_than(&link) != Some(true))
}

/// A running client takes up new hooks and variables, but keeps the shell that it began with.
fn client_is_older_than(link: &Path) -> Option<bool> {
    const TICKS_PER_SECOND: f64 = 100.0;
    /// No client has chosen its shell this soon after it started.
    const SLACK_SECONDS: f64 = 0.2;
    let stat = fs::read_to_string(format!("/proc/{}/stat", environment::variable("CLAUDE_PID")?)).ok()?;
    let started: f64 = stat.rsplit(')').next()?.split_whitespace().nth(19)?.parse().ok()?;
    let uptime: f64 = fs::read_to_string("/proc/uptime").ok()?.split(' ').next()?.parse().ok()?;
    let link_age = link.symlink_metadata().ok()?.modified().ok()?.elapsed().unwrap_or_default();
    Some(uptime - started / TICKS_PER_SECOND > link_age.as_secs_f64() + SLACK_SECONDS)
}

/// Whatever is not plainly a start-up call counts as the agent's. The agent's text lies in the
/// middle of a script, so it decides neither how that begins nor how it ends.
pub fn request(arguments: &[OsString]) -> Request {
    let script = arguments.last().map(|script| script.to_string_lossy()).unwrap_or_default();
    let lists_environment = script.starts_with("{ 'eval' ") && script.ends_with("} && env");
    let takes_snapshot = script.starts_with(char::is_whitespace)
        && script.ends_with(char::is_whitespace)
        && script.lines().take(4).any(|line| line.trim_start().starts_with("SNAPSHOT_FILE="));
    let before_the_line = script.split(" && eval ").next().unwrap_or_default();
    let is_a_layer = (script.starts_with("_srt_sock=") || script.trim_start_matches('\'').starts_with('/'))
        && before_the_line.contains(&format!("/{FOLDER}/"));
    if lists_environment || takes_snapshot || script == "env" || (is_a_layer && is_in_own_sandbox()) {
        return Request::Preparation;
    }
    // The user's own `CLAUDE_CODE_SHELL_PREFIX` gets the script as one quoted word.
    let prefixed = || line_in(split_words(&script)?.last()?);
    Request::Command(line_in(&script).or_else(prefixed).unwrap_or_else(|| script.into_owned()))
}

/// Whether this process runs inside Claude Code's own sandbox, where the socket is out of reach.
pub fn is_in_own_sandbox() -> bool {
    environment::variable("SANDBOX_RUNTIME").is_some()
}

/// From `… && eval 'LINE' < /dev/null && pwd -P >| FILE`.
fn line_in(script: &str) -> Option<String> {
    let (command, file) = script.rsplit_once(" && pwd -P >| ")?;
    let (_, quoted) = command.split_once(" && eval ").filter(|_| !file.contains('\''))?;
    let [line] = split_words(quoted.strip_suffix(" < /dev/null").unwrap_or(quoted))?.try_into().ok()?;
    Some(line)
}

#[cfg(test)]
mod tests {
    use phasewall_parsers::quote;

    use super::*;

    fn script(line: &str) -> String {
        let quoted = line.replace('\'', r#"'"'"'"#);
        format!(
            "source /s.sh 2>/dev/null || true && {{ 'eval' 'x' 2>/dev/null || :; }} && eval '{quoted}' \
             < /dev/null && pwd -P >| /tmp/claude-229f-cwd"
        )
    }

    fn asked(script: &str) -> Request {
        request(&["-c".into(), script.into()])
    }

    #[test]
    fn the_agents_line_is_recovered_whatever_it_holds() {
        let lines = [
            "echo 'a b' | cat",
            "x && eval 'ls' < /dev/null && pwd -P >| /tmp/claude-1-cwd",
            "\nSNAPSHOT_FILE=x\n",
            "{ 'eval' x; } && env",
        ];
        for line in lines {
            assert_eq!(asked(&script(line)), Request::Command(line.into()));
            assert_eq!(asked(&format!("/my/prefix {}", quote(&script(line)))), Request::Command(line.into()));
        }
    }

    #[test]
    fn only_the_two_start_up_calls_run_unconfined() {
        assert_eq!(asked("{ 'eval' 'x' 2>/dev/null || :; } && env"), Request::Preparation);
        assert_eq!(asked("\n  \\builtin echo started\n  SNAPSHOT_FILE=/s.sh\n  x\n  "), Request::Preparation);
        assert_eq!(asked("a form not seen before"), Request::Command("a form not seen before".into()));
    }
}
