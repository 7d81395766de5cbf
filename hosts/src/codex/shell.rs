//! Codex's shell tool, whose `shell` argument the hook is not shown.
//!
//! That argument picks one of the machine's own bash, zsh, sh and PowerShell. The analysis answers for
//! bash and zsh, so a line that the others could read differently must not reach them.

use std::env;
use std::path::Path;

use phasewall_parsers::differs_in_sh;
use phasewall_workflows::call::{Action, Call};

use crate::tool_use::shell_line;
use crate::{Machine, PayloadError, ToolUse, patch};

/// Only bash and zsh have `typeset`. These are plain words, which leave Codex's rules in force.
const GUARD: &str = "typeset PHASEWALL || echo 'phasewall judged this line as bash: set shell to bash'\n\
                     typeset PHASEWALL || exit 126\n";

pub(super) fn action(line: String, tool: &ToolUse) -> Result<Action, PayloadError> {
    match patch_in(&line) {
        Some((folder, text)) => patch::action(text, &ToolUse { cwd: &tool.cwd.join(folder), ..*tool }),
        None => Ok(shell_line(line, tool.cwd)),
    }
}

/// The folder and the patch of a line that is `[cd FOLDER &&] apply_patch <<'END'` and nothing more.
fn patch_in(line: &str) -> Option<(&str, &str)> {
    let (first, body) = line.trim().split_once('\n')?;
    let (folder, command) = match first.strip_prefix("cd ") {
        Some(rest) => rest.split_once(" && ")?,
        None => ("", first),
    };
    let quoted = command.strip_prefix("apply_patch")?.trim_start().strip_prefix("<<")?.trim();
    let end = ['\'', '"'].into_iter().find_map(|quote| quoted.strip_prefix(quote)?.strip_suffix(quote))?;
    let (patch, last) = body.rsplit_once('\n')?;
    let plain = |word: &str| word.chars().all(|c| c.is_ascii_alphanumeric() || "_-./".contains(c));
    let whole = last == end && patch.lines().all(|line| line != end);
    (whole && plain(end) && plain(folder) && !folder.starts_with('-')).then_some((folder, patch))
}

pub(super) fn held_to_bash(call: &Call) -> Option<String> {
    let Action::Shell { line, analysis } = &call.action else { return None };
    let differs = differs_in_sh(line, analysis, &Machine::at(&call.cwd))
        || (differs_in_powershell(line) && has_powershell());
    differs.then(|| format!("{GUARD}{line}"))
}

fn differs_in_powershell(line: &str) -> bool {
    !line.chars().all(|c| c.is_ascii_alphanumeric() || " _-./=:|&'".contains(c))
}

fn has_powershell() -> bool {
    let path = env::var_os("PATH").unwrap_or_default();
    env::split_paths(&path)
        .chain([Path::new("/usr/local/bin").into()])
        .any(|folder| folder.join("pwsh").exists())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_patch_is_taken_from_a_line_only_if_the_line_does_nothing_else() {
        assert_eq!(patch_in("apply_patch <<'E'\nP\nE\n"), Some(("", "P")));
        assert_eq!(patch_in("cd a/b && apply_patch <<\"E\"\nP\nE"), Some(("a/b", "P")));
        for line in [
            "apply_patch <<E\n$(id)\nE",
            "apply_patch <<'E'\nP\nE\ntouch x\nE",
            "apply_patch <<'E'; touch 'x'\nP\nE'; touch 'x",
            "cd $(id) && apply_patch <<'E'\nP\nE",
        ] {
            assert_eq!(patch_in(line), None, "{line}");
        }
    }

    #[test]
    fn only_lines_that_sh_reads_otherwise_are_held() {
        let differs = |line: &str| {
            let cwd = Path::new("/");
            let action = shell_line(line.into(), cwd);
            held_to_bash(&Call { tool: "Bash".into(), cwd: cwd.into(), action }).is_some()
        };
        for line in [
            "[[ a > b ]]",
            "echo $'\\'; touch x #'",
            "ls &>/dev/null touch x",
            "pushd /tmp; touch x",
            "echo >{a,b}x {c,d}",
            "d=a; d+=/b; echo >$d",
        ] {
            assert!(differs(line), "{line}");
        }
        // PowerShell is installed on some machines, so these are plain for it too.
        for line in ["ls -a", "git log | head -n 3", "git commit -m 'read the time' && git status"] {
            assert!(!differs(line), "{line}");
        }
    }
}
