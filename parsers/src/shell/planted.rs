//! Names and words that an agent can choose in any phase, and that a program then prints.
//!
//! Printed names are trusted to stay whole and to be no flags. But every phase may make a file called
//! `a -o/project/file` in scratch, so the names there are looked at first.

use super::analyzer::Analyzer;
use super::files::BLANKS;
use super::paths::{is_within, normalize};
use super::patterns;
use crate::invocation::{Gap, Invocation, Stream, Value};
use crate::{Target, scratch};

/// With more names than this, any of them may be odd.
const MOST_NAMES: usize = 4096;

/// Whether text that is split at blanks, cut into lines or unquoted by `xargs` could yield any word at all.
pub fn is_treacherous(text: &str) -> bool {
    text.contains(['\n', '\'', '"', '\\']) || text.split(BLANKS).skip(1).any(|piece| piece.starts_with('-'))
}

impl Analyzer<'_> {
    /// What can still be said of a program's output, given what the program was handed and may have found.
    pub fn vet_output(&mut self, invocation: &Invocation, output: Stream) -> Stream {
        match &output {
            _ if output == invocation.stdin => output,
            Stream::Paths(target) => {
                self.odd_start(target).max(self.planted_names(target)).map_or(output, Stream::Unknown)
            }
            // `git rev-parse`, `git describe --dirty=…` and `go env` print back what they are given.
            Stream::Unknown(Gap::NoFlag) if self.is_handed_a_hidden_flag(invocation) => output.scrambled(),
            _ => output,
        }
    }

    /// The same for names that are handed on as words, which matter only once they are split.
    pub fn vet_names(&mut self, names: Value) -> Value {
        let (start, many) = match &names {
            Value::Glob { pattern, many } => (patterns::fixed_start(pattern).0, *many),
            Value::Paths { many, .. } => (String::new(), *many),
            _ => return names,
        };
        if self.files_named(&names).iter().all(|target| self.planted_names(target) < Some(Gap::Anything)) {
            return names;
        }
        Value::Unknown { pieces: vec![start, String::new()], gap: Gap::Anything, many }
    }

    /// The worst that the pieces of these names may be. `None` if they stay among the names' own kind.
    pub fn planted_names(&mut self, target: &Target) -> Option<Gap> {
        let base = normalize(&target.base()?);
        let (levels, wanted) = match target {
            _ if !scratch::may_reach(target, self.surroundings) => return None,
            Target::Below { names, .. } => (Vec::new(), names.as_slice()),
            Target::Glob(pattern) if self.modes.has_wide_globs || pattern.contains("**") => {
                (Vec::new(), &[][..])
            }
            Target::Glob(pattern) => {
                (pattern.split('/').skip_while(|name| !patterns::has_magic(name)).collect(), &[][..])
            }
            Target::Path(_) | Target::Unknown => return None,
        };
        let fits = |pattern: &str, name: &str| patterns::matches(pattern, name) != Some(false);
        // The pieces of a name below the current folder are names below it too.
        let stays_put = is_within(&base, self.surroundings.cwd());
        let (mut open, mut seen, mut worst) = (vec![(base, 0)], 0, None);
        while let Some((folder, depth)) = open.pop() {
            let Some(names) = self.listing(&Target::Path(folder.clone())) else { return Some(Gap::Anything) };
            for name in names.iter().filter(|name| levels.get(depth).is_none_or(|level| fits(level, name))) {
                let path = format!("{}/{name}", folder.trim_end_matches('/'));
                let goes_on = depth + 1 != levels.len() && self.surroundings.is_folder(&path);
                let is_printed =
                    goes_on || wanted.is_empty() || wanted.iter().any(|pattern| fits(pattern, name));
                // A search of the current folder may print its names bare.
                let may_lead = depth == 0 && matches!(target, Target::Below { .. });
                seen += 1;
                if seen > MOST_NAMES
                    || (is_printed && (is_treacherous(name) || may_lead && name.starts_with('-')))
                {
                    return Some(Gap::Anything);
                }
                let strays = name.split(BLANKS).skip(1).any(|piece| !stays_put || matches!(piece, "" | ".."));
                worst = worst.max((is_printed && strays).then_some(Gap::NoFlag));
                open.extend(goes_on.then_some((path, depth + 1)));
            }
        }
        worst
    }

    /// The same for the part of the names that the line has spelt out.
    fn odd_start(&self, target: &Target) -> Option<Gap> {
        let start = target.base()?;
        let start = start.strip_prefix(self.surroundings.cwd()).unwrap_or(&start);
        if is_treacherous(start) {
            Some(Gap::Anything)
        } else {
            start.contains(BLANKS).then_some(Gap::NoFlag)
        }
    }

    fn is_handed_a_hidden_flag(&self, invocation: &Invocation) -> bool {
        let hides_one = |value: &Value| value.as_text().map_or(value.gap() > Gap::NoFlag, is_treacherous);
        let is_odd = |folder: &Target| !matches!(folder, Target::Path(path) if !is_treacherous(path));
        let mut values = invocation.variables.iter().map(|(_, value)| value);
        invocation.args.iter().any(|arg| hides_one(&arg.value))
            || values.any(|value| value.may_be_flag() || hides_one(value))
            || self.state.folders.iter().any(is_odd)
    }
}
