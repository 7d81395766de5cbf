//! What the daemon needs to know of git repositories.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

/// The project that a folder belongs to: its git top level, else the folder itself. Resolved.
pub fn project_of(folder: &Path) -> PathBuf {
    let folder = resolved(folder);
    top_level(&folder).map_or_else(|| folder.clone(), Path::to_path_buf)
}

/// A folder that no longer exists keeps its name.
pub fn resolved(folder: &Path) -> PathBuf {
    fs::canonicalize(folder).unwrap_or_else(|_| folder.to_path_buf())
}

fn top_level(folder: &Path) -> Option<&Path> {
    folder.ancestors().find(|folder| {
        let git = folder.join(".git");
        git.join("HEAD").exists() || git.is_file()
    })
}

/// The worktree that holds the resolved `folder`, if it is one of `project`'s repository.
pub fn worktree_at(folder: &Path, project: &Path) -> Option<PathBuf> {
    let top = top_level(folder).filter(|top| *top != project)?;
    (common_folder(top)? == common_folder(project)?).then(|| top.to_path_buf())
}

/// The git folder that all worktrees of a repository share.
fn common_folder(top: &Path) -> Option<PathBuf> {
    let dot_git = top.join(".git");
    if dot_git.is_dir() {
        return Some(resolved(&dot_git));
    }
    let pointer = |file: PathBuf| fs::read_to_string(file).ok().map(|text| text.trim_end().to_owned());
    let own = top.join(pointer(dot_git.clone())?.strip_prefix("gitdir: ")?);
    let Some(common) = pointer(own.join("commondir")) else { return Some(resolved(&own)) };
    // Anyone can write a `.git` file, so the repository must point back at this one.
    (resolved(&own.join(pointer(own.join("gitdir"))?)) == dot_git).then(|| resolved(&own.join(common)))
}

pub fn head(project: &Path) -> Option<String> {
    let output = git(project, &["rev-parse", "--verify", "--quiet", "HEAD"])?;
    Some(String::from_utf8_lossy(&output).trim_end().to_owned())
}

/// The tracked files that differ from the commit `base`, relative to the project.
pub fn changed_since(project: &Path, base: &str) -> Option<Vec<PathBuf>> {
    git(project, &["diff", "--name-only", "--no-renames", "-z", base, "--"]).map(|output| paths(&output))
}

/// The changes since the commit `base`, for a person to read.
pub fn diff_since(project: &Path, base: &str) -> Option<String> {
    let options = ["diff", "--no-color", "--no-ext-diff", "--no-textconv", "--stat", "--patch", base, "--"];
    let diff = String::from_utf8_lossy(&git(project, &options)?).into_owned();
    let new = untracked(project)?.into_iter().map(|path| format!("new file: {}\n", path.display()));
    Some(new.chain([diff]).collect())
}

/// What a file held in the commit `base`.
pub fn text_at(project: &Path, base: &str, path: &Path) -> Option<String> {
    String::from_utf8(git(project, &["cat-file", "blob", &format!("{base}:{}", path.to_str()?)])?).ok()
}

pub fn untracked(project: &Path) -> Option<Vec<PathBuf>> {
    git(project, &["ls-files", "--others", "--exclude-standard", "-z"]).map(|output| paths(&output))
}

fn paths(output: &[u8]) -> Vec<PathBuf> {
    output
        .split(|byte| *byte == 0)
        .filter(|name| !name.is_empty())
        .map(|name| OsStr::from_bytes(name).into())
        .collect()
}

/// The output of a git command that succeeded. It runs no program that the repository names.
pub fn git(folder: &Path, arguments: &[&str]) -> Option<Vec<u8>> {
    let output = Command::new("git")
        .args(["--no-optional-locks", "-c", "core.fsmonitor=false", "-c", "core.hooksPath=/dev/null"])
        .args(arguments)
        .current_dir(folder)
        .stdin(Stdio::null())
        .stderr(Stdio::null())
        .output()
        .ok()?;
    output.status.success().then_some(output.stdout)
}
