//! The real machine, as the reading of a line sees it.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use phasewall_parsers::Surroundings;
use rustix::fs::{Access, access};

/// The variables that an agent's shell is sure to share with its hooks.
const SHARED_VARIABLES: [&str; 4] = ["HOME", "LOGNAME", "TMPDIR", "USER"];

#[derive(Debug, Clone)]
pub struct Machine {
    cwd: String,
}

impl Machine {
    /// `cwd` is the absolute path of the folder in which the line starts.
    pub fn at(cwd: impl AsRef<Path>) -> Self {
        Self { cwd: cwd.as_ref().to_string_lossy().into_owned() }
    }
}

impl Surroundings for Machine {
    fn cwd(&self) -> &str {
        &self.cwd
    }

    fn variable(&self, name: &str) -> Option<String> {
        SHARED_VARIABLES.contains(&name).then(|| std::env::var(name).ok()).flatten()
    }

    fn exists(&self, path: &str) -> bool {
        Path::new(path).symlink_metadata().is_ok()
    }

    fn is_folder(&self, path: &str) -> bool {
        Path::new(path).is_dir()
    }

    fn can_enter(&self, path: &str) -> bool {
        self.is_folder(path) && access(path, Access::EXEC_OK).is_ok()
    }

    fn can_write_in(&self, path: &str) -> bool {
        self.is_folder(path) && access(path, Access::EXEC_OK | Access::WRITE_OK).is_ok()
    }

    fn real_path(&self, path: &str) -> String {
        let (mut known, mut names) = (PathBuf::new(), Path::new(path).iter().peekable());
        while let Some(name) = names.next_if(|name| known.join(name).exists()) {
            known.push(name);
        }
        let real = known.canonicalize().unwrap_or(known);
        real.iter().chain(names).collect::<PathBuf>().to_string_lossy().into_owned()
    }

    fn entries(&self, folder: &str) -> Option<Vec<String>> {
        let entries = std::fs::read_dir(folder).ok()?;
        entries.map(|entry| Some(entry.ok()?.file_name().to_string_lossy().into_owned())).collect()
    }

    fn git_alias(&self, folder: &str, name: &str) -> Option<String> {
        ask_git(folder, &["config", "--get", &format!("alias.{name}")])
    }

    fn git_branch(&self, folder: &str) -> Option<String> {
        ask_git(folder, &["symbolic-ref", "--quiet", "--short", "HEAD"])
    }
}

/// Starts a process, so it serves only rare questions, and only ones for which git runs no configured program.
fn ask_git(folder: &str, args: &[&str]) -> Option<String> {
    let mut git = Command::new("git");
    let output = git.args(["--no-pager", "-C", folder]).args(args).stdin(Stdio::null()).output().ok()?;
    let answer = String::from_utf8_lossy(&output.stdout);
    output.status.success().then(|| answer.trim_end_matches('\n').to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn answers_from_a_real_repository() {
        let root = tempfile::tempdir().unwrap();
        let machine = Machine::at(root.path());
        let folder = machine.cwd();
        ask_git(folder, &["init", "--quiet", "--initial-branch", "topic"]).unwrap();
        ask_git(folder, &["config", "alias.wipe", "reset --hard"]).unwrap();

        assert_eq!(machine.git_alias(folder, "wipe").as_deref(), Some("reset --hard"));
        assert_eq!(machine.git_alias(folder, "no-such-alias"), None);
        assert_eq!(machine.git_branch(folder).as_deref(), Some("topic"));
        assert_eq!(machine.entries(folder).unwrap(), [".git"]);
        assert_eq!(machine.variable("PATH"), None);

        std::os::unix::fs::symlink("/usr", root.path().join("link")).unwrap();
        assert_eq!(machine.real_path(&format!("{folder}/link/absent/name")), "/usr/absent/name");
    }
}
