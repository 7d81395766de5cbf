//! `set` and `shopt`.

use super::{Call, span_of};
use crate::invocation::{Arg, Stream};
use crate::shell::analyzer::{Analyzer, Outcome};
use crate::shell::state::{Content, Variable};

/// Options that change neither what a line's words mean nor which commands it holds.
const HARMLESS: [&str; 15] = [
    "errexit",
    "errtrace",
    "extglob",
    "functrace",
    "globstar",
    "hashall",
    "inherit_errexit",
    "lastpipe",
    "monitor",
    "noclobber",
    "noglob",
    "nounset",
    "pipefail",
    "verbose",
    "xtrace",
];
const HARMLESS_LETTERS: &str = "CETefhmuvx";

impl Analyzer<'_> {
    pub(super) fn set(&mut self, args: &[Arg]) -> Outcome {
        let span = span_of(args);
        let mut rest = args.get(1..).unwrap_or_default();
        if rest.is_empty() {
            self.show_variables(&[], span);
            return Outcome::unknown();
        }
        let mut is_understood = true;
        let mut output = Stream::empty();
        let mut sets_parameters = false;
        while let [first, after @ ..] = rest {
            let Some((sign, letters)) = first
                .value
                .as_text()
                .filter(|text| text.starts_with(['-', '+']))
                .map(|text| text.split_at(1))
            else {
                is_understood &= !first.value.may_be_flag();
                break;
            };
            rest = after;
            if matches!(letters, "-" | "") {
                sets_parameters = letters == "-";
                break;
            }
            for letter in letters.chars() {
                is_understood &= match (letter, rest) {
                    ('o', [name, after @ ..]) => {
                        rest = after;
                        name.value.as_text().is_some_and(|name| {
                            self.set_option(name) || (sign == "+" && matches!(name, "histexpand" | "history"))
                        })
                    }
                    ('o', []) => {
                        output = output.scrambled();
                        true
                    }
                    ('a', _) => self.set_option("allexport"),
                    ('P', _) => self.set_option("physical"),
                    _ => HARMLESS_LETTERS.contains(letter) || (sign, letter) == ("+", 'H'),
                };
            }
        }
        if !is_understood {
            self.unproven(span, "sets an option that changes how the shell reads or runs commands");
        }
        if sets_parameters || !rest.is_empty() {
            self.store(
                "@",
                Variable::holding(vec![Content::Array(rest.iter().map(|arg| arg.value.clone()).collect())]),
            );
        }
        output.into()
    }

    /// Allows for the option being either on or off from here on. False if it cannot.
    fn set_option(&mut self, name: &str) -> bool {
        match name {
            "allexport" => self.modes.exports_all = true,
            "physical" => self.modes.has_physical_folders = true,
            "dotglob" | "nocaseglob" => self.modes.has_wide_globs = true,
            "nullglob" => self.modes.drops_unmatched_globs = true,
            _ => return HARMLESS.contains(&name),
        }
        // Unlike the modes, this ends with a subshell.
        self.store("-", Variable::inherited());
        true
    }

    pub(super) fn shopt(&mut self, call: &Call) -> Outcome {
        let is_understood = call.is_understood("opqsu")
            && (!call.has("su")
                || call
                    .operands
                    .iter()
                    .all(|name| name.value.as_text().is_some_and(|name| self.set_option(name))));
        if !is_understood {
            return self.not_followed(call);
        }
        if call.has("su") && !call.operands.is_empty() { Outcome::silent() } else { Outcome::unknown() }
    }
}
