//! Builtins that fill variables: `read`, `mapfile` and `getopts`.

use super::Call;
use crate::invocation::{Arg, Gap, Stream, Value};
use crate::shell::analyzer::{Analyzer, Outcome};
use crate::shell::fields::BLANKS;
use crate::shell::limits::ALTERNATIVES;
use crate::shell::state::Content;
use crate::shell::values::widest;

impl Analyzer<'_> {
    pub(super) fn read_line(&mut self, call: &Call) -> Outcome {
        if !call.has_only("adeinNprstu") {
            self.not_followed(call);
        }
        let separators = self.separators();
        let keeps_words = separators.is_some_and(|all| all.chars().all(|next| BLANKS.contains(next)));
        let takes_line = call.operands.len() <= 1 && !call.has("a");
        let values = self.lines(call, keeps_words, takes_line);
        let words = vec![Content::Array(vec![widest(&values, true)])];
        if let Some(name) = call.value('a').and_then(|name| self.variable_name(name, call.span)) {
            self.assign_contents(name, words, call.span);
        }
        let mut names: Vec<&str> =
            call.operands.iter().filter_map(|arg| self.variable_name(&arg.value, arg.span)).collect();
        names.extend(names.is_empty().then_some("REPLY"));

        let before = self.state.clone();
        names.iter().for_each(|name| self.assign_values(name, values.clone(), call.span));
        let succeeded = self.state.clone();
        // At the end of the input they are empty, and after an error as they were.
        names.iter().for_each(|name| self.assign_value(name, Value::text(""), call.span));
        self.join(&succeeded);
        if !call.has_only("r") || !self.state.descriptors.contains_key(&0) {
            self.join(&before);
        }
        let mut failed = self.switch_to(succeeded);
        if call.has("t") {
            self.join(&before);
        }
        failed.is_reachable = before.is_reachable;
        Outcome { output: Stream::empty(), failed: Some(failed) }
    }

    /// What one line of the input may be, or with `is_whole` false one word of it.
    fn lines(&mut self, call: &Call, keeps_words: bool, is_whole: bool) -> Vec<Value> {
        let descriptor = call.value('u').map_or(Some(0), |number| number.as_text()?.parse().ok());
        let Some(open) = descriptor.map(|number| self.state.descriptor(number)) else {
            return vec![Value::anything()];
        };
        open.is_started.set(true);
        let cuts_lines = call.has("nN") || call.value('d').is_some_and(|end| end.as_text() != Some(""));
        self.modes.has_partial_reads |= cuts_lines;
        let is_plain =
            |text: &str| text.lines().count() <= ALTERNATIVES / 2 && !text.contains(['\\', ' ', '\t', '\r']);
        match &*open.content {
            content if (self.modes.has_partial_reads || !keeps_words) && content.gap() > Gap::Numbers => {
                vec![Value::opaque(content.gap().max(Gap::Anything), false)]
            }
            Stream::Text(text)
                if is_whole
                    && !call.has("d")
                    && self.spend(text.len())
                    && is_plain(text)
                    && !text.is_empty() =>
            {
                text.lines().map(Value::text).collect()
            }
            Stream::Paths(target) if is_whole => vec![Value::Paths { target: target.clone(), many: false }],
            Stream::Paths(_) => vec![Value::anything()],
            // Without `-r` a backslash vanishes, and can uncover a dash.
            Stream::Text(text) if text.contains('\\') => vec![Value::anything()],
            content if content.gap() <= Gap::Numbers && !call.has("dN") => vec![Value::Integer],
            content => vec![Value::opaque(content.gap(), false)],
        }
    }

    pub(super) fn mapfile(&mut self, call: &Call) -> Outcome {
        if !call.has_only("dnstu") {
            self.not_followed(call);
        }
        if let Some(callback) = call.value('C').and_then(Value::as_text) {
            self.as_child(None, |analyzer| analyzer.script(callback, Some(call.span)));
        }
        let lines = self.lines(call, call.has("t"), true);
        let lines = match lines.as_slice() {
            [only @ Value::Paths { .. }] => only.clone().with_many(true),
            several => widest(several, true),
        };
        let name =
            call.operands.first().map_or(Some("MAPFILE"), |name| self.variable_name(&name.value, name.span));
        if let Some(name) = name {
            let failed = self.state.clone();
            self.assign_contents(name, vec![Content::Array(vec![lines])], call.span);
            // With no flag but `-t` nothing can go wrong.
            if !call.has_only("t") {
                self.join(&failed);
            }
        }
        Outcome::silent()
    }

    pub(super) fn getopts(&mut self, args: &[Arg]) -> Outcome {
        for arg in args
            .iter()
            .take(2)
            .enumerate()
            .filter(|(index, arg)| *index == 1 || arg.value.is_many())
            .map(|(_, arg)| arg)
        {
            for name in self.variable_name(&arg.value, arg.span).into_iter().chain(["OPTARG"]) {
                self.assign_value(name, Value::anything(), arg.span);
            }
        }
        Outcome::silent()
    }
}
