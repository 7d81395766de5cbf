//! A git worktree on a branch of its own, and its way back into the user's branch.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, bail, ensure};
use phasewall_protocol::Folders;
use serde::{Deserialize, Serialize};

/// Ignored folders of dependencies that work in any place. Without them no test runs, and a host's sandbox
/// may have no network to fetch them again.
const COPIED: [&str; 2] = ["node_modules", "vendor"];
const SHOWN_GAPS: usize = 6;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Worktree {
    pub path: PathBuf,
    pub branch: String,
    pub checkout: PathBuf,
    /// The commit that it began at.
    pub base: String,
    /// The branch that was checked out, which a squash merge goes into.
    pub target: Option<String>,
    /// What the checkout had then that is not committed, and so not here.
    #[serde(default)]
    lacks: Vec<String>,
}

impl Worktree {
    pub fn add(folders: &Folders, checkout: &Path, workflow: &str) -> anyhow::Result<Self> {
        let base = git(checkout, &["rev-parse", "--verify", "HEAD"]).with_context(|| {
            format!("a worktree needs a git repository with a commit in {}", checkout.display())
        })?;
        let label: String =
            workflow.chars().map(|c| if c.is_ascii_alphanumeric() { c } else { '-' }).collect();
        let now = jiff::Timestamp::now();
        let name = format!(
            "{}-{}-{:04x}",
            label.trim_matches('-'),
            now.strftime("%Y%m%d-%H%M"),
            std::process::id() % 0x1_0000
        );
        let folder = folders.worktrees().join(checkout.file_name().unwrap_or_default());
        std::fs::create_dir_all(&folder).with_context(|| format!("cannot make {}", folder.display()))?;
        let (path, branch) = (folder.canonicalize()?.join(&name), format!("phasewall/{name}"));
        git(checkout, &["worktree", "add", "--quiet", "-b", &branch, &path.to_string_lossy(), &base])?;
        let target = git(checkout, &["symbolic-ref", "--quiet", "--short", "HEAD"]).ok();
        let mut worktree =
            Self { path, branch, checkout: checkout.to_owned(), base, target, lacks: Vec::new() };
        let status = ["status", "--porcelain", "-z", "--no-renames", "--ignored", "--untracked-files=normal"];
        let status = git(checkout, &status).unwrap_or_default();
        let uncommitted = status.split('\0').filter_map(|entry| entry.get(3..));
        worktree.lacks = uncommitted.filter(|path| !worktree.copies(path)).map(String::from).collect();
        Ok(worktree)
    }

    /// Copies a folder of dependencies in, if no commit would then take it. Never a link, through which
    /// the agent's installs would change the checkout.
    fn copies(&self, path: &str) -> bool {
        let is_wanted = path.ends_with('/') && COPIED.iter().any(|name| Path::new(path).ends_with(name));
        let copy = self.path.join(path);
        if !is_wanted || copy.exists() || git(&self.path, &["check-ignore", "--quiet", "--", path]).is_err() {
            return false;
        }
        let copied = Command::new("cp").arg("-RPp").arg(self.checkout.join(path)).arg(&copy).output();
        let is_whole = copied.is_ok_and(|output| output.status.success());
        if !is_whole {
            drop(std::fs::remove_dir_all(copy));
        }
        is_whole
    }

    /// A sentence on what it lacks, for the person and the agent.
    pub fn gaps(&self) -> Option<String> {
        let (shown, rest) = self.lacks.split_at(self.lacks.len().min(SHOWN_GAPS));
        let more = if rest.is_empty() { String::new() } else { format!(" and {} more", rest.len()) };
        let lead =
            "This worktree began at HEAD, without what is changed, untracked or ignored in the checkout";
        (!shown.is_empty()).then(|| format!("{lead}: {}{more}.", shown.join(", ")))
    }

    /// The folder in here that stands for one of the checkout's.
    pub fn place_of(&self, folder: &Path) -> PathBuf {
        let inside = folder.strip_prefix(&self.checkout).map(|inside| self.path.join(inside));
        inside
            .ok()
            .filter(|inside| inside.is_dir())
            .map_or_else(|| self.path.clone(), |inside| inside.components().collect())
    }

    /// Puts all the work so far on the branch.
    pub fn commit(&self, message: &str) -> anyhow::Result<()> {
        let current = git(&self.path, &["symbolic-ref", "--quiet", "--short", "HEAD"]).unwrap_or_default();
        if current != self.branch {
            // The agent has switched away. This refuses if that would drop a commit from the branch.
            git(&self.path, &["fetch", "--quiet", ".", &format!("HEAD:refs/heads/{}", self.branch)])?;
            git(&self.path, &["switch", "--quiet", &self.branch])?;
        }
        git(&self.path, &["add", "--all"])?;
        if git(&self.path, &["diff", "--cached", "--quiet"]).is_err() {
            git(&self.path, &["commit", "--quiet", "--message", message])?;
        }
        Ok(())
    }

    pub fn diff_summary(&self) -> anyhow::Result<String> {
        let since = git(&self.path, &["merge-base", self.target.as_ref().unwrap_or(&self.base), "HEAD"]);
        git(
            &self.path,
            &["diff", "--stat", "--no-color", &since.unwrap_or_else(|_| self.base.clone()), "HEAD", "--"],
        )
    }

    /// Adds the branch's work to the target as one commit, and returns the tree that was merged.
    /// Conflicts are met in the worktree, so the user's checkout only ever moves forward cleanly.
    pub fn squash(&self, message: &str) -> anyhow::Result<String> {
        let target = self.target.as_ref().context("the checkout was on no branch when the run started")?;
        self.commit(message)?;
        let tip = git(&self.path, &["rev-parse", "--verify", &format!("refs/heads/{target}")])?;
        if let Err(error) = git(&self.path, &["merge", "--quiet", "--no-edit", &tip]) {
            // It fails if the merge never began, and then there is nothing to undo.
            drop(git(&self.path, &["merge", "--abort"]));
            return Err(error.context(format!("the work conflicts with what {target} has gained since")));
        }
        let tree = self.tree("HEAD")?;
        if tree != self.tree(&tip)? {
            let commit = git(&self.path, &["commit-tree", &tree, "-p", &tip, "-m", message])?;
            if git(&self.checkout, &["symbolic-ref", "--quiet", "--short", "HEAD"]).ok().as_ref()
                == Some(target)
            {
                git(
                    &self.checkout,
                    &["merge", "--quiet", "--ff-only", "--no-autostash", "--no-overwrite-ignore", &commit],
                )?;
            } else {
                git(&self.checkout, &["fetch", "--quiet", ".", &format!("{commit}:refs/heads/{target}")])?;
            }
        }
        Ok(tree)
    }

    pub fn tree(&self, commit: &str) -> anyhow::Result<String> {
        git(&self.path, &["rev-parse", "--verify", &format!("{commit}^{{tree}}")])
    }

    /// Only for a worktree whose work is merged, or that has none. git refuses if it is not clean.
    pub fn remove(&self) -> anyhow::Result<()> {
        git(&self.checkout, &["worktree", "remove", &self.path.to_string_lossy()])?;
        git(&self.checkout, &["branch", "--quiet", "-D", &self.branch]).map(drop)
    }
}

/// The repository's hooks are off, because they would run the agent's code unconfined.
fn git(folder: &Path, arguments: &[&str]) -> anyhow::Result<String> {
    ensure!(folder.is_dir(), "{} is gone", folder.display());
    let command = || {
        let mut command = Command::new("git");
        command.current_dir(folder).stdin(Stdio::null()).args([
            "--no-optional-locks",
            "-c",
            "core.hooksPath=/dev/null",
        ]);
        command
    };
    let mut git = command();
    // A CI machine often has no identity to commit under.
    if matches!(arguments, ["commit" | "commit-tree" | "merge", ..])
        && !command().args(["var", "GIT_COMMITTER_IDENT"]).output()?.status.success()
    {
        git.args(["-c", "user.name=phasewall", "-c", "user.email=phasewall@localhost"]);
    }
    let output = git.args(arguments).output().context("cannot run git")?;
    if !output.status.success() {
        let said = [output.stdout, output.stderr].concat();
        bail!("git {} failed: {}", arguments.first().unwrap_or(&""), String::from_utf8_lossy(&said).trim());
    }
    Ok(String::from_utf8_lossy(&output.stdout).trim_end().to_owned())
}
