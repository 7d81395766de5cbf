//! What a recursive deletion may take without loss: output that a build or a tool makes again.

use std::path::Path;

use phasewall_parsers::pattern;

use super::files::Files;
use super::globs::Globs;
use super::zones::{self, Zones};
use crate::FileKind;

/// Names that mean a cache wherever they stand.
const CACHES: &[&str] = &[
    "node_modules",
    "__pycache__",
    ".pytest_cache",
    ".mypy_cache",
    ".ruff_cache",
    ".hypothesis",
    ".ipynb_checkpoints",
    ".tox",
    ".nox",
    ".venv",
    ".eggs",
    "*.egg-info",
    "htmlcov",
    ".cache",
    "Caches",
    "_cacache",
    "_npx",
    ".next",
    ".nuxt",
    ".output",
    ".svelte-kit",
    ".astro",
    ".angular",
    ".docusaurus",
    ".turbo",
    ".vite",
    ".parcel-cache",
    ".nyc_output",
    ".sass-cache",
    ".dart_tool",
    ".stack-work",
    ".zig-cache",
    "zig-out",
    "dist-newstyle",
    "DerivedData",
    "CMakeFiles",
    "cmake-build-*",
    "playwright-report",
    "storybook-static",
];

/// Names that mean output in a repository, and could mean anything elsewhere.
const OUTPUTS: &[&str] = &[
    "target",
    "build",
    "_build",
    ".build",
    "dist",
    "out",
    "coverage",
    "test-results",
    "_site",
    "venv",
    "Pods",
    ".gradle",
    ".terraform",
];

/// Names that hold work as often as output, so only the project's `.gitignore` can tell.
const OUTPUTS_IF_IGNORED: &[&str] = &["bin", "obj", "vendor", "deps", "tmp", ".tmp", "temp", "generated"];

/// Files that tools leave behind.
const LITTER: &[&str] = &[
    "*.py[co]",
    "*.o",
    "*.class",
    "*.orig",
    "*.rej",
    "*.bak",
    "*.tmp",
    "*.log",
    "*.swp",
    "*~",
    "*.profraw",
    "*.gcda",
    "*.gcno",
    "*.tsbuildinfo",
    "*.snap.new",
    ".coverage",
    ".eslintcache",
    ".DS_Store",
    "Thumbs.db",
];

/// Whether the path is, or lies in, a well-known build or cache folder that holds no tracked file.
pub fn is_output(path: &Path, zones: &Zones, files: &Files) -> bool {
    let project = zones::root_of(&zones.projects, path);
    let holds_work =
        |folder: &Path| zones.projects.iter().chain([&zones.home]).any(|work| work.starts_with(folder));
    let in_repository = |folder: &Path| {
        let mut parents = folder.ancestors().skip(1).take_while(|parent| !zones.home.starts_with(parent));
        project.is_some() || parents.any(|parent| files.facts.kind(&parent.join(".git")).is_some())
    };
    let is_ignored = |folder: &Path| {
        let rules =
            project.and_then(|project| files.facts.text(&project.join(".gitignore"))).unwrap_or_default();
        let is_rule = |line: &&str| !line.trim().is_empty() && !line.starts_with('#');
        let rules: Vec<String> = rules.lines().filter(is_rule).map(String::from).collect();
        zones::relative(&zones.projects, folder).is_some_and(|inside| Globs::of(&rules).usual_below(inside))
    };
    path.ancestors().take_while(|folder| !holds_work(folder)).any(|folder| {
        let name = folder.file_name().unwrap_or_default().to_string_lossy();
        let is_known = is_among(CACHES, &name)
            || (is_among(OUTPUTS, &name) && in_repository(folder))
            || (is_among(OUTPUTS_IF_IGNORED, &name) && is_ignored(folder));
        (is_known || (folder == path && is_among(LITTER, &name))) && !files.holds_tracked_files(folder)
    })
}

/// Such a folder may be huge, and nobody needs to hear of each file in it.
pub fn has_output_name(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    is_among(CACHES, &name) || is_among(OUTPUTS, &name)
}

/// Whether every entry below `folder` with one of these names is such output.
pub fn are_all_output(folder: &Path, names: &[String], zones: &Zones, files: &Files) -> bool {
    let in_project = zones::root_of(&zones.projects, folder).is_some();
    let is_output_by_name = |name: &String| {
        is_among(CACHES, name) || (is_among(LITTER, name) && (in_project || !pattern::is_pattern(name)))
    };
    let is_output_here = |name: &String| {
        let is_fine = |(path, kind): &(std::path::PathBuf, FileKind)| {
            *kind != FileKind::Folder || !path.ends_with(name) || is_output(path, zones, files)
        };
        is_among(OUTPUTS, name) && files.walk(folder, names).is_some_and(|found| found.iter().all(is_fine))
    };
    !names.is_empty() && names.iter().all(|name| is_output_by_name(name) || is_output_here(name))
}

fn is_among(known: &[&str], name: &str) -> bool {
    known.iter().any(|known| *known == name || pattern::matches(known, name))
}
