//! Lists of gitignore-style globs, in which the last that matches a path or a parent of it decides.

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use globset::{GlobBuilder, GlobSet};

use phasewall_parsers::pattern;

const MAX_REMEMBERED_LISTS: usize = 256;
/// Stands for any name: only a glob that takes every name matches it.
const ANY_NAME: &str = "\u{1}";

pub struct Globs {
    rules: Vec<Rule>,
    /// Two for each rule: what it names, and what lies below that.
    set: GlobSet,
}

struct Rule {
    /// Relative to the root, with `**/` in front if it holds at any depth.
    glob: String,
    negated: bool,
    folders_only: bool,
}

impl Globs {
    /// Each list is compiled once in a process.
    pub fn of(patterns: &[String]) -> Arc<Self> {
        static COMPILED: LazyLock<Mutex<HashMap<Vec<String>, Arc<Globs>>>> = LazyLock::new(Mutex::default);
        let mut compiled = COMPILED.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(globs) = compiled.get(patterns) {
            return Arc::clone(globs);
        }
        if compiled.len() >= MAX_REMEMBERED_LISTS {
            compiled.clear();
        }
        Arc::clone(compiled.entry(patterns.to_vec()).or_insert(Arc::new(Self::compile(patterns))))
    }

    fn compile(patterns: &[String]) -> Self {
        let rules: Vec<Rule> = patterns.iter().map(|pattern| Rule::new(pattern)).collect();
        let build = || {
            let mut set = GlobSet::builder();
            for rule in &rules {
                for below in ["", "/**"] {
                    let glob = |text: &str| {
                        let mut glob = GlobBuilder::new(text);
                        glob.literal_separator(true).case_insensitive(cfg!(target_os = "macos")).build()
                    };
                    let literal = |_| glob(&format!("{}{below}", globset::escape(&rule.glob)));
                    set.add(glob(&format!("{}{below}", rule.glob)).or_else(literal)?);
                }
            }
            set.build()
        };
        Self { set: build().unwrap_or_default(), rules }
    }

    pub fn matches(&self, file: &Path) -> bool {
        self.deciding(file).is_some_and(|(_, rule)| !rule.negated)
    }

    pub fn may_match_below(&self, folder: &Path) -> bool {
        self.usual_below(folder) || self.exceptions_below(folder).any(|rule| !rule.negated)
    }

    pub fn matches_all_below(&self, folder: &Path) -> bool {
        self.usual_below(folder)
            && self.matches(&folder.join(ANY_NAME).join(ANY_NAME))
            && !self.exceptions_below(folder).any(|rule| rule.negated)
    }

    /// Whether a file there matches if no glob singles it out.
    pub fn usual_below(&self, folder: &Path) -> bool {
        self.matches(&folder.join(ANY_NAME))
    }

    /// The rules that may decide otherwise for some names below the folder.
    fn exceptions_below(&self, folder: &Path) -> impl Iterator<Item = &Rule> {
        let overruled = self.deciding(&folder.join(ANY_NAME)).map_or(0, |(index, _)| index + 1);
        self.rules.iter().skip(overruled).filter(move |rule| rule.reaches_below(folder))
    }

    fn deciding(&self, file: &Path) -> Option<(usize, &Rule)> {
        self.set.matches(file).into_iter().rev().find_map(|found| {
            let rule = self.rules.get(found / 2)?;
            (found % 2 == 1 || !rule.folders_only).then_some((found / 2, rule))
        })
    }
}

/// The first few globs of a list, for a message.
pub fn summary(globs: &[String]) -> String {
    const SHOWN: usize = 6;
    let first = globs.get(..SHOWN).unwrap_or(globs).join(" ");
    match globs.len().saturating_sub(SHOWN) {
        0 => first,
        more => format!("{first} and {more} more"),
    }
}

impl Rule {
    fn new(pattern: &str) -> Self {
        let pattern = pattern.trim();
        let (negated, pattern) = pattern.strip_prefix('!').map_or((false, pattern), |rest| (true, rest));
        let name = pattern.trim_end_matches('/');
        let glob = match name.strip_prefix("./").or(name.strip_prefix('/')) {
            Some(anchored) => anchored.to_owned(),
            None if matches!(name, "" | "." | "**") => "**".to_owned(),
            None if name.contains('/') => name.to_owned(),
            None => format!("**/{name}"),
        };
        Self { folders_only: name != pattern && glob != "**", glob, negated }
    }

    fn reaches_below(&self, folder: &Path) -> bool {
        let fixed = self.glob.split('/').take_while(|part| *part != "**" && !part.contains('{'));
        fixed.zip(folder).all(|(part, name)| pattern::matches(part, &name.to_string_lossy()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn globs(patterns: &str) -> Arc<Globs> {
        Globs::of(&patterns.split(' ').map(String::from).collect::<Vec<_>>())
    }

    #[test]
    fn the_last_glob_to_match_a_file_or_a_parent_decides() {
        for (patterns, file, expected) in [
            ("** !tests/**", "src/a.rs", true),
            ("** !tests/**", "tests/deep/a.py", false),
            ("** !tests/", "tests/a.py", false),
            ("** !tests", "web/tests/a.py", false),
            ("** !tests/ tests/new/", "tests/new/a.py", true),
            ("*.md", "docs/a.md", true),
            ("/*.md", "docs/a.md", false),
            ("./docs", "docs/a.md", true),
            ("docs/", "docs", false),
            ("src/*.{ts,tsx}", "src/a.tsx", true),
            ("src/*.ts", "src/deep/a.ts", false),
            ("a[", "a[", false),
        ] {
            assert_eq!(globs(patterns).matches(Path::new(file)), expected, "{patterns} on {file}");
        }
    }

    #[test]
    fn a_folder_may_hold_some_matches_or_only_matches() {
        for (patterns, folder, some, all) in [
            ("tests/**", "tests", true, true),
            ("tests/**", "src", false, false),
            ("web/tests/*.py", "web", true, false),
            ("*_test.go", "any/where", true, false),
            ("** !tests/**", "tests", false, false),
            ("** !tests/**", "src", true, true),
            ("** !tests/**", "", true, false),
            ("** !*_test.go", "src", true, false),
        ] {
            let (globs, path) = (globs(patterns), Path::new(folder));
            assert_eq!(
                (globs.may_match_below(path), globs.matches_all_below(path)),
                (some, all),
                "{patterns} {folder}"
            );
        }
    }
}
