//! `echo`, `printf` and `test`.

use super::Call;
use crate::EffectKind;
use crate::invocation::{Arg, Gap, Stream, Value};
use crate::shell::analyzer::{Analyzer, Outcome};
use crate::shell::arithmetic::is_file_test;
use crate::shell::syntax::{Dialect, decode_escapes};
use crate::shell::values::widest;

impl Analyzer<'_> {
    pub(super) fn echo(&mut self, args: &[Arg]) -> Stream {
        let is_flag = |arg: &&Arg| {
            let letters = arg.value.as_text().and_then(|text| text.strip_prefix('-'));
            letters.is_some_and(|letters| letters.chars().all(|letter| "neE".contains(letter)))
        };
        let flags: Vec<&str> =
            args.iter().take_while(is_flag).filter_map(|arg| arg.value.as_text()).collect();
        let words =
            args.iter().skip(flags.len()).flat_map(|arg| [Value::text(" "), arg.value.clone()]).skip(1);
        let line = words.fold(Value::text(""), Value::followed_by);
        // Shells disagree on whether backslashes are escapes, and on all flags but one `-n`.
        let has_backslash = line.clone().into_pieces().0.iter().any(|piece| piece.contains('\\'));
        let is_portable = matches!(flags.as_slice(), [] | ["-n"])
            || (self.reader.dialect == Dialect::Extended && !flags.contains(&"-"));
        match line {
            _ if has_backslash || !is_portable => self.printed(&line).scrambled(),
            Value::Text(text) if flags.iter().any(|flag| flag.contains('n')) => Stream::Text(text),
            Value::Text(text) => Stream::Text(text + "\n"),
            _ if !flags.is_empty() => Stream::Unknown(line.gap()),
            other => self.printed(&other),
        }
    }

    /// What is known of a partly unknown string once it is written as a line.
    pub fn printed(&mut self, line: &Value) -> Stream {
        if !matches!(line, Value::Glob { .. } | Value::Paths { .. }) {
            return Stream::Unknown(line.gap());
        }
        match (self.split_names(line), self.files_named(line).as_slice(), line) {
            (Some(gap), ..) => Stream::Unknown(gap),

            (None, [target], _) => {
                if matches!(line, Value::Glob { pattern, .. } if !pattern.starts_with('/')) {
                    self.note_relative_output(target);
                }
                Stream::Paths(target.clone())
            }
            _ => Stream::Unknown(Gap::NoFlag),
        }
    }

    pub(super) fn printf(&mut self, call: &Call) -> Stream {
        let [format, args @ ..] = call.operands else { return Stream::Unknown(Gap::Anything) };
        let conversions = format.value.as_text().map(conversions);
        let may_assign = conversions
            .as_ref()
            .map_or(!args.is_empty() || format.value.is_many(), |letters| letters.contains('n'));
        if may_assign {
            self.unproven(format.span, "has a format that may assign to a variable");
        }
        // zsh evaluates the argument of a numeric conversion as arithmetic.
        let letters = conversions.unwrap_or_default();
        for (arg, letter) in args.iter().zip(letters.chars().cycle()) {
            if !"bcqsT".contains(letter) && arg.value.as_text().is_some() {
                self.evaluate(&arg.value, arg.span);
            }
        }
        let output = match (format.value.as_text(), args) {
            (Some("%s\\n" | "%s\\0"), [only]) if only.value.as_text().is_none() => self.printed(&only.value),
            (format, _) => self.formatted(format, args).map_or_else(
                || {
                    Stream::Unknown(widest(call.operands.iter().map(|arg| &arg.value), true).gap())
                        .scrambled()
                },
                |text| match text {
                    Value::Text(text) => Stream::Text(text),
                    other => Stream::Unknown(other.gap()),
                },
            ),
        };
        let Some(name) = call.value('v').or(call.value('?')) else {
            return if call.flags.is_empty() { output } else { output.scrambled() };
        };
        if let Some(name) = self.variable_name(name, call.span) {
            let value = if let (Stream::Text(text), true) = (&output, call.has_only("v")) {
                Value::text(text)
            } else {
                Value::opaque(output.gap().max(Gap::Anything), false)
            };
            let before = self.state.clone();
            self.assign_value(name, value, call.span);
            if !call.has_only("v") || self.reader.dialect == Dialect::Posix {
                self.join(&before);
            }
        }
        Stream::empty()
    }

    /// The output for a format that has no conversion but `%s`.
    fn formatted(&mut self, format: Option<&str>, args: &[Arg]) -> Option<Value> {
        let is_portable = |format: &&str| format.split('\\').skip(1).all(|rest| rest.starts_with(['n', 't']));
        let pieces: Vec<&str> = format.filter(is_portable)?.split("%s").collect();
        let pieces: Vec<String> = pieces
            .iter()
            .map(|piece| decode_escapes(piece).filter(|_| !piece.contains('%')))
            .collect::<Option<_>>()?;
        let mut args = args.iter().peekable();
        let mut output = Value::text("");
        while self.spend(format?.len()) {
            for (index, piece) in pieces.iter().enumerate() {
                if let Some(arg) = args.next_if(|_| index > 0) {
                    output = output.followed_by(arg.value.clone());
                }
                output = output.followed_by(Value::text(piece));
            }
            if pieces.len() == 1 || args.peek().is_none() {
                break;
            }
        }
        Some(output)
    }

    /// `test -v 'a[$(…)]'` runs a command, so no word that may be `-v` may precede one that may have a subscript.
    pub(super) fn test(&mut self, args: &[Arg]) -> Outcome {
        let mut previous: Option<&Value> = None;
        for Arg { value, span } in args {
            let may_be_v =
                |value: &Value| value.as_text().map_or_else(|| value.may_be_flag(), |text| text == "-v");
            let may_be_code = value.as_text().map_or(value.gap() > Gap::Numbers, |text| text.contains('['));
            if (may_be_code && previous.is_some_and(may_be_v)) || (value.is_many() && may_be_v(value)) {
                self.unproven(*span, "could be `-v` with a name that runs as code; put it in double quotes");
                self.expand_again(value, *span);
            } else if previous.and_then(Value::as_text).is_some_and(is_file_test) {
                self.touch(value, *span, "test", EffectKind::Inspect);
            }
            previous = Some(value);
        }
        Outcome::silent()
    }
}

/// The letter of each conversion in a format, with `*` for a width that takes an argument.
fn conversions(format: &str) -> String {
    let mut letters = String::new();
    let mut chars = format.chars();
    while chars.any(|next| next == '%') {
        for next in chars.by_ref().filter(|next| !"#0123456789-+ .'hjlLtz".contains(*next)) {
            letters.extend((next != '%').then_some(next));
            if next != '*' {
                break;
            }
        }
    }
    letters
}
