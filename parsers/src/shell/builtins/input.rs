//! Builtins that fill variables: `read`, `mapfile` and `getopts`.

use super::Call;
use crate::invocation::{Arg, Gap, Shell, Stream, Value};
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
        let known = separators.as_ref().and_then(|separators| self.known_fields(call, separators));
        let key = separators.as_ref().and_then(|separators| self.key_of_line(call, separators));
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
        for (index, name) in names.iter().enumerate() {
            let field = |line: &Vec<String>| Value::text(line.get(index).cloned().unwrap_or_default());
            let values = match (&known, &key) {
                (Some(lines), _) => lines.iter().map(field).collect(),
                (None, Some(key)) if index == 0 => vec![key.clone()],
                _ => values.clone(),
            };
            self.assign_values(name, values, call.span);
        }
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

    /// The first of several fields, if each line of the input begins with a key, as those of `grep -n` do.
    fn key_of_line(&mut self, call: &Call, separators: &str) -> Option<Value> {
        let Stream::Keyed { key, end } = *self.state.descriptor(0).content else { return None };
        let ends_there =
            separators.contains(end) && separators.chars().all(|next| next == end || BLANKS.contains(next));
        let is_simple = call.has_only("r") && call.operands.len() > 1;
        (ends_there && is_simple)
            .then(|| if key <= Gap::Numbers { Value::Integer } else { Value::opaque(key, false) })
    }

    /// The fields of each line, if the input is short known text with one field at most for each name.
    fn known_fields(&mut self, call: &Call, separators: &str) -> Option<Vec<Vec<String>>> {
        let open = self.state.descriptor(0);
        let Stream::Text(text) = &*open.content else { return None };
        let is_simple = call.has_only("r") && !call.operands.is_empty();
        if !is_simple
            || text.is_empty()
            || text.contains(['\\', '\r'])
            || !self.spend(text.len() * separators.len())
        {
            return None;
        }
        let fields = |line: &str| {
            let fields: Vec<String> =
                line.split(|next| separators.contains(next)).map(str::to_owned).collect();
            (fields.len() <= call.operands.len() && !fields.contains(&String::new())).then_some(fields)
        };
        (text.lines().count() <= ALTERNATIVES / 2).then(|| text.lines().map(fields).collect())?
    }

    /// What one line of the input may be, or with `is_whole` false one word of it.
    fn lines(&mut self, call: &Call, keeps_words: bool, is_whole: bool) -> Vec<Value> {
        let descriptor = call.value('u').map_or(Some(0), |number| number.as_text()?.parse().ok());
        let Some(open) = descriptor.map(|number| self.state.descriptor(number)) else {
            self.cut_input(None);
            return vec![Value::anything()];
        };
        open.is_started.set(true);
        let cuts_lines = call.has("nN") || call.value('d').is_some_and(|end| end.as_text() != Some(""));
        // For `mapfile`, `-t` only trims.
        if cuts_lines || call.value('t').is_some() {
            open.is_cut.set(true);
        }
        match &*open.content {
            content if (cuts_lines || !keeps_words) && content.gap() > Gap::Numbers => {
                vec![Value::opaque(content.gap().max(Gap::Anything), false)]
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
