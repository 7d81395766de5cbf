//! How Claude Code comes to start its commands through `phasewall-sh`.
//!
//! `CLAUDE_CODE_SHELL` names a link to the wrapper. Commands are not rewritten, so the user's
//! permission rules see them as they are, and hooks and MCP servers do not pass this way.

use std::ffi::OsString;
use std::fs;
use std::io;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use phasewall_parsers::split_words;
use phasewall_protocol::Folders;

use crate::environment;

pub const VARIABLE: &str = "CLAUDE_CODE_SHELL";

/// In the state folder. Claude Code takes the dialect from the name of the link in it.
const FOLDER: &str = "claude-shell";
/// Beside that link: the shell that Claude Code would have used.
const REAL: &str = "real";

/// What Claude Code asks of its shell.
#[derive(Debug, PartialEq)]
pub enum Request {
    /// It reads the user's profile and saves a snapshot of it.
    StartUp,
    /// The agent's line, or the whole script if the line cannot be told from it.
    Command(String),
}

/// Makes the link that [`VARIABLE`] should name, which stands in for `real`.
pub fn make_link(folders: &Folders, wrapper: &Path, real: &Path) -> io::Result<PathBuf> {
    let link = link(folders, real);
    Folders::make_private(&folders.state)?;
    fs::create_dir_all(folders.state.join(FOLDER))?;
    for (name, target) in [(link.with_file_name(REAL), real), (link.clone(), wrapper)] {
        // A session may be using the old one.
        let draft = name.with_extension(std::process::id().to_string());
        symlink(target, &draft).and_then(|()| fs::rename(&draft, &name))?;
    }
    Ok(link)
}

pub fn link(folders: &Folders, real: &Path) -> PathBuf {
    let is_zsh = real.file_name().is_some_and(|name| name.to_string_lossy().contains("zsh"));
    folders.state.join(FOLDER).join(if is_zsh { "zsh" } else { "bash" })
}

/// The user's own shell, if `program` is such a link.
pub fn real_shell(program: &Path) -> Option<PathBuf> {
    let folder = program.parent().filter(|folder| folder.ends_with(FOLDER))?;
    let recorded = fs::read_link(folder.join(REAL)).ok().filter(|shell| shell.is_file());
    recorded.or_else(|| program.file_name().map(PathBuf::from))
}

/// Whether the client that calls this hook uses the link. It falls back in silence if that is broken.
pub(super) fn is_in_force() -> bool {
    environment::folder(VARIABLE).is_some_and(|link| {
        link.parent().is_some_and(|folder| folder.ends_with(FOLDER))
            && link.is_file()
            && fs::read_link(&link).is_ok_and(|wrapper| wrapper.ends_with("phasewall-sh"))
    })
}

/// Whatever is not plainly a start-up call counts as the agent's. The agent's text lies in the
/// middle of a script, so it decides neither how that begins nor how it ends.
pub fn request(arguments: &[OsString]) -> Request {
    let script = arguments.last().map(|script| script.to_string_lossy()).unwrap_or_default();
    let lists_environment = script.starts_with("{ 'eval' ") && script.ends_with("} && env");
    let takes_snapshot = script.starts_with(char::is_whitespace)
        && script.ends_with(char::is_whitespace)
        && script.lines().take(4).any(|line| line.trim_start().starts_with("SNAPSHOT_FILE="));
    if lists_environment || takes_snapshot || script == "env" {
        return Request::StartUp;
    }
    // The user's own `CLAUDE_CODE_SHELL_PREFIX` gets the script as one quoted word.
    let prefixed = || line_in(split_words(&script)?.last()?);
    Request::Command(line_in(&script).or_else(prefixed).unwrap_or_else(|| script.into_owned()))
}

/// From `… && eval 'LINE' < /dev/null && pwd -P >| FILE`.
fn line_in(script: &str) -> Option<String> {
    let (command, file) = script.rsplit_once(" && pwd -P >| ")?;
    let (_, quoted) = command.split_once(" && eval ").filter(|_| file.ends_with("-cwd"))?;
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
        assert_eq!(asked("{ 'eval' 'x' 2>/dev/null || :; } && env"), Request::StartUp);
        assert_eq!(asked("\n  \\builtin echo started\n  SNAPSHOT_FILE=/s.sh\n  x\n  "), Request::StartUp);
        assert_eq!(asked("a form not seen before"), Request::Command("a form not seen before".into()));
    }
}
