//! Where tools keep what they can make again. A phase that cannot write may still write here.

use std::path::{Path, PathBuf};
use std::{env, fs};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Trust {
    /// The phase lists the line, or it is proven harmless.
    Vouched,
    /// It gets only what a build cannot do without, and no store of packages to poison.
    Unproven,
}

use Trust::{Unproven, Vouched};

/// Build folders, each with the files that show it to be one when they lie beside it.
const BUILD_FOLDERS: [(&str, &[&str]); 4] = [
    ("target", &["Cargo.toml", "pom.xml"]),
    ("build", &["build.gradle", "build.gradle.kts"]),
    (".gradle", &["settings.gradle", "settings.gradle.kts", "build.gradle", "build.gradle.kts"]),
    ("_build", &["mix.exs", "dune-project"]),
];

/// Caches and reports in any folder. A name that ends in `*` is a prefix.
const TOOL_CACHES: [&str; 16] = [
    "__pycache__",
    ".pytest_cache",
    "pytest-cache-files-*",
    ".mypy_cache",
    ".ruff_cache",
    ".hypothesis",
    ".tox",
    ".nox",
    ".coverage",
    ".coverage.*",
    "htmlcov",
    ".nyc_output",
    ".eslintcache",
    ".turbo",
    ".next",
    "tsconfig.tsbuildinfo",
];

const IN_NODE_MODULES: [&str; 4] = [".cache", ".tmp", ".vite*", ".vitest*"];

/// Names that mean output only where a `.gitignore` lists them.
const OUTPUTS: [&str; 10] =
    ["target", "build", "dist", "out", "bin", "obj", "coverage", "test-results", "tmp", ".cache"];

/// A test run makes these if the project has none.
const LOCK_FILES: [(&str, &str); 2] = [("Cargo.lock", "Cargo.toml"), ("uv.lock", "pyproject.toml")];

/// The variable that moves a folder, its place under the home folder, and the caches in it.
type Place = (&'static str, &'static str, Trust, &'static [&'static str]);

#[rustfmt::skip]
const PLACES: [Place; 17] = [
    ("TMPDIR", "", Unproven, &[""]),
    ("CLAUDE_CODE_TMPDIR", "", Unproven, &[""]),
    ("CARGO_TARGET_DIR", "", Unproven, &[""]),
    ("GOCACHE", "", Unproven, &[""]),
    ("XDG_CACHE_HOME", ".cache", Unproven, &["go-build", "ccache", "sccache", "zig", "fontconfig", "matplotlib"]),
    ("CARGO_HOME", ".cargo", Unproven, &[".package-cache", ".package-cache-mutate", ".global-cache", ".global-cache-journal"]),
    ("CARGO_HOME", ".cargo", Vouched, &["registry", "git"]),
    ("XDG_CACHE_HOME", ".cache", Vouched, &[
        "pip", "uv", "pypoetry", "black", "pylint", "node", "node-gyp", "yarn", "pnpm", "deno", "typescript",
        "golangci-lint", "staticcheck", "composer", "bazel", "coursier",
    ]),
    ("XDG_DATA_HOME", ".local/share", Vouched, &["pnpm/store", "NuGet/http-cache"]),
    ("npm_config_cache", ".npm", Vouched, &[""]),
    ("BUN_INSTALL", ".bun", Vouched, &["install/cache"]),
    ("YARN_GLOBAL_FOLDER", ".yarn/berry", Vouched, &["cache", "index", "metadata"]),
    ("GOPATH", "go", Vouched, &["pkg/mod", "pkg/sumdb"]),
    ("GOMODCACHE", "", Vouched, &[""]),
    ("GRADLE_USER_HOME", ".gradle", Vouched, &["caches", "daemon", "native", "notifications", "workers", "wrapper", ".tmp"]),
    ("", ".m2", Vouched, &["repository", "wrapper"]),
    ("NUGET_PACKAGES", ".nuget/packages", Vouched, &[""]),
];

/// The caches outside the project, from this process's environment, which the agent did not set.
pub fn outside_project(home: &Path, trust: Trust) -> Vec<PathBuf> {
    let open = PLACES.iter().filter(|(_, _, needs, _)| trust == Vouched || *needs == Unproven);
    open.filter_map(|(variable, usual, _, caches)| {
        let moved = env::var_os(variable).map(PathBuf::from).filter(|folder| folder.is_absolute());
        let folder = moved.or_else(|| (!usual.is_empty()).then(|| home.join(usual)))?;
        Some(caches.iter().map(move |cache| folder.join(cache).components().collect()))
    })
    .flatten()
    .collect()
}

/// Whether a path of the project is, or lies in, a cache.
pub fn is_in_project(path: &Path, project: &Path, trust: Trust) -> bool {
    let is_absent_lock = |(lock, manifest): &(&str, &str)| {
        path.ends_with(lock) && path.with_file_name(manifest).is_file() && path.symlink_metadata().is_err()
    };
    let mut folders = path.ancestors().take_while(|folder| *folder != project);
    folders.any(|folder| is_build_folder(folder) || (trust == Vouched && is_tool_cache(folder, project)))
        || (trust == Vouched && LOCK_FILES.iter().any(is_absent_lock))
}

/// Whether a refusal here costs a tool nothing but time.
pub fn is_dispensable(path: &Path) -> bool {
    path.ancestors().any(|folder| is_among(&TOOL_CACHES, folder))
}

fn is_build_folder(folder: &Path) -> bool {
    let name = name_of(folder);
    // Cargo makes its folder under a name with six random letters, and then renames it.
    let is_random = |rest: &str| rest.len() == 6 && rest.bytes().all(|byte| byte.is_ascii_alphanumeric());
    let name =
        if name.strip_prefix("target").is_some_and(is_random) && is_fresh(folder) { "target" } else { name };
    let mut markers =
        BUILD_FOLDERS.iter().filter(|(known, _)| *known == name).flat_map(|(_, markers)| *markers);
    markers.any(|marker| folder.with_file_name(marker).is_file())
}

/// Absent, or holding no more than the tag that marks a cache.
fn is_fresh(folder: &Path) -> bool {
    match fs::read_dir(folder) {
        Ok(mut entries) => entries.all(|entry| entry.is_ok_and(|entry| entry.file_name() == "CACHEDIR.TAG")),
        Err(_) => folder.symlink_metadata().is_err(),
    }
}

fn is_tool_cache(folder: &Path, project: &Path) -> bool {
    is_among(&TOOL_CACHES, folder)
        || (is_among(&IN_NODE_MODULES, folder)
            && folder.parent().is_some_and(|parent| parent.ends_with("node_modules")))
        || (is_among(&OUTPUTS, folder) && is_ignored(folder, project))
}

/// Whether a `.gitignore` above a folder names it plainly, and takes nothing in it back.
fn is_ignored(folder: &Path, project: &Path) -> bool {
    let name = name_of(folder);
    folder.ancestors().skip(1).take_while(|above| above.starts_with(project)).any(|above| {
        let text = fs::read_to_string(above.join(".gitignore")).unwrap_or_default();
        let names_it = |line: &str| match line.trim_end().trim_end_matches('/') {
            line if line.trim_start_matches("**/") == name => true,
            line => above.join(line.trim_start_matches('/')) == folder,
        };
        text.lines().any(names_it) && !text.lines().any(|line| line.starts_with('!') && line.contains(name))
    })
}

fn is_among(names: &[&str], path: &Path) -> bool {
    let name = name_of(path);
    names
        .iter()
        .any(|known| known.strip_suffix('*').map_or(name == *known, |prefix| name.starts_with(prefix)))
}

fn name_of(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}
