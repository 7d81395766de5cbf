//! When file names can be trusted as arguments: none may look like a flag, or fall apart at a blank.

use std::rc::Rc;

use super::analyzer::Analyzer;
use super::files::BLANKS;
use super::paths::{LONGEST_PATH, is_within};
use super::patterns;
use crate::Target;
use crate::invocation::{Gap, Value};

impl Analyzer<'_> {
    /// What an unquoted `pattern` becomes. `literal` is the word that bash leaves if nothing matches.
    pub fn glob(&mut self, pattern: String, literal: String) -> Value {
        let (start, is_plain) = patterns::fixed_start(&pattern);
        let is_flag = start.starts_with('-');
        if is_plain {
            Value::Text(literal)
        } else if ((start.is_empty() || is_flag) && self.may_match_flag(&pattern))
            || (is_flag && self.modes.drops_unmatched_globs)
        {
            Value::opaque(Gap::Anything, true)
        } else if is_flag || self.matches_nothing(&pattern, &start) {
            Value::Text(literal)
        } else if self.modes.has_wide_globs {
            match self.vet_names(Value::Glob { pattern, many: true }) {
                Value::Glob { .. } => Value::opaque(Gap::NoFlag, true),
                odd => odd,
            }
        } else {
            self.vet_names(Value::Glob { pattern, many: true })
        }
    }

    fn may_match_flag(&mut self, pattern: &str) -> bool {
        let first_name = pattern.split('/').next().unwrap_or_default();
        let is_wide = self.modes.has_wide_globs;
        let is_match = |name: &String| {
            name.starts_with('-') && (is_wide || patterns::matches(first_name, name) != Some(false))
        };
        Rc::clone(&self.state.folders)
            .iter()
            .any(|folder| self.listing(folder).is_none_or(|names| names.iter().any(is_match)))
    }

    /// True for the many words that are globs by accident, such as `repos/o/r/pulls?state=open` or `.[0]`.
    fn matches_nothing(&mut self, pattern: &str, start: &str) -> bool {
        let (folder, name) = start.rsplit_once('/').unwrap_or((".", start));
        let is_meant = folder.is_empty() || (pattern.contains('*') && folder == ".");
        let is_unsure =
            self.files.may_be_stale || self.modes.has_wide_globs || self.modes.drops_unmatched_globs;
        if is_meant || is_unsure || !self.spend(LONGEST_PATH) {
            return false;
        }
        let lacks_name = |names: Vec<String>| !names.iter().any(|entry| entry.starts_with(name));
        self.files_named(&Value::text(folder)).iter().all(|folder| match folder {
            Target::Path(path) if !self.surroundings.exists(path) => true,
            _ => !pattern.contains('*') && !name.is_empty() && self.listing(folder).is_some_and(lacks_name),
        })
    }

    /// What splitting these file names at blanks may make of them. `None` if they stay whole.
    pub fn split_names(&mut self, names: &Value) -> Option<Gap> {
        self.files_named(names).iter().map(|target| self.split_target(target)).max().flatten()
    }

    fn split_target(&mut self, target: &Target) -> Option<Gap> {
        let cwd = self.surroundings.cwd();
        let (written, wanted): (&str, Vec<&str>) = match target {
            Target::Path(path) | Target::Glob(path) => {
                (path, path.split('/').filter(|name| patterns::has_magic(name)).take(1).collect())
            }
            Target::Below { folder, names } => (folder, names.iter().map(String::as_str).collect()),
            Target::Unknown => return Some(Gap::Anything),
        };
        let is_split = |text: &str| text.strip_prefix(cwd).unwrap_or(text).contains([' ', '\t', '\n', '\\']);
        if is_split(written) || wanted.iter().any(|name| is_split(name)) {
            return Some(Gap::Anything);
        }
        if let Target::Path(_) = target {
            return (!wanted.is_empty()).then_some(Gap::Anything);
        }
        let base = target.base()?;
        // The pieces of a name found in the project are names in the project too.
        let stays_put = matches!(target, Target::Below { .. }) && is_within(&base, cwd);
        let is_wanted = |name: &str| {
            wanted.is_empty() || wanted.iter().any(|pattern| patterns::matches(pattern, name) != Some(false))
        };
        let pieces = |name: &String| match name.split(BLANKS).skip(1).any(|piece| piece.starts_with('-')) {
            true => Some(Gap::Anything),
            false => (name.contains(BLANKS) && !stays_put && is_wanted(name)).then_some(Gap::NoFlag),
        };
        let at_the_top = self
            .listing(&Target::Path(base))
            .map_or(Some(Gap::Anything), |names| names.iter().filter_map(pieces).max());
        at_the_top.max(self.planted_names(target))
    }

    /// The names in a folder, unless the line may add an odd one.
    pub(super) fn listing(&mut self, folder: &Target) -> Option<Vec<String>> {
        let (Target::Path(path), false) = (folder, self.files.distrusts_listings) else { return None };
        let path = if path.is_empty() { "/" } else { path };
        // The line may open up a folder that cannot be listed now.
        let is_hidden = self.files.may_be_stale && self.surroundings.is_folder(path);
        let names = self.surroundings.entries(path).or_else(|| (!is_hidden).then(Vec::new))?;
        self.files.trust(path);
        self.spend(names.len() * 64 + LONGEST_PATH).then_some(names)
    }
}
