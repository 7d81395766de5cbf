//! Arithmetic and `[[ … ]]`. Bash evaluates the value of each name in an expression as another expression,
//! and runs the `$( … )` in any subscript that it meets, so only provable numbers are safe.

use super::analyzer::{Analyzer, Outcome};
use super::state::Content;
use super::syntax::ast::Word;
use super::syntax::{is_name, is_name_byte};
use crate::invocation::{Gap, Value};
use crate::{EffectKind, Span};

const COMPARISONS: [&str; 6] = ["-eq", "-ne", "-lt", "-le", "-gt", "-ge"];
const OPERATORS: &[u8] = b" \t\n+-*/%<>=!&|^~?:,;()[]#.";

impl Analyzer<'_> {
    pub fn arithmetic(&mut self, expression: &Word) {
        for value in self.expand_joined(expression) {
            self.evaluate(&value, expression.span);
        }
    }

    pub fn subscript(&mut self, array: &str, subscript: &Word) {
        if self.state.variables.get(array).is_some_and(|variable| variable.is_associative) {
            self.expand_joined(subscript);
        } else {
            self.arithmetic(subscript);
        }
    }

    /// Checks a string that is about to be evaluated as an expression.
    pub fn evaluate(&mut self, value: &Value, span: Span) {
        let (pieces, gap) = value.clone().into_pieces();
        // Digits that touch a name make another name.
        let extends_name = |piece: &String| {
            is_name(
                piece.rsplit(|next: char| !next.is_alphanumeric() && next != '_').next().unwrap_or_default(),
            )
        };
        let is_known = gap <= Gap::Numbers && !pieces.iter().rev().skip(1).any(extends_name);
        // Where a number was expected, a search may print "binary file matches", which reads that variable.
        let may_be_a_message =
            ["binary", "Binary"].iter().any(|name| self.state.variables.contains_key(*name));
        if !(is_known && !may_be_a_message && self.holds_only_numbers(&pieces.join("0"), span)) {
            self.unproven(span, "does arithmetic on text that may not be a number, and so may run as code");
            self.expand_again(value, span);
        }
    }

    fn holds_only_numbers(&mut self, expression: &str, span: Span) -> bool {
        let mut rest = expression;
        let mut is_sure = true;
        while let Some(&first) = rest.as_bytes().first() {
            let is_word = |byte: &u8| is_name_byte(*byte) || (first.is_ascii_digit() && *byte == b'#');
            let length = rest.bytes().take_while(is_word).count();
            if length == 0 && !OPERATORS.contains(&first) {
                return false;
            }
            let (token, after) = rest.split_at(length.max(1));
            let is_first = rest.len() == expression.trim_start().len();
            rest = after;
            is_sure &= !matches!(token, "?" | "&" | "|" | ";");
            if is_name(token)
                && !(self.spend(0) && self.use_name(token, after.trim_start(), (is_first, is_sure), span))
            {
                return false;
            }
        }
        true
    }

    /// `after` is what follows the name, and `is_sure` says that evaluation is sure to get this far.
    fn use_name(&mut self, name: &str, after: &str, (is_first, is_sure): (bool, bool), span: Span) -> bool {
        let is_replaced = after.starts_with('=') && !after.starts_with("==");
        let contents = if is_replaced { Vec::new() } else { self.read(name, span) };
        let doubtful: Vec<&Value> =
            contents.iter().flat_map(Content::values).filter(|value| !is_number(value)).collect();
        doubtful.iter().for_each(|value| self.expand_again(value, span));
        // Any mention may be an assignment, as in `++name`.
        if self.spend(after.len()) && (is_replaced || doubtful.is_empty()) {
            let before = self.state.clone();
            self.assign_value(name, Value::Integer, span);
            // Unless it is `name = 0`, an error may come first, or the old value may be read further on.
            let assigned =
                after.get(1..).and_then(|value| value.split([',', ';']).next()).unwrap_or_default();
            let is_reread =
                assigned.split(|next: char| !next.is_alphanumeric() && next != '_').any(|word| word == name);
            let held = before.variables.get(name);
            let is_new =
                held.is_none_or(|held| held.contents.iter().flat_map(Content::values).all(is_number));
            if !is_replaced || !is_sure || is_reread || !(is_new || (is_first && assigned.trim() == "0")) {
                self.join(&before);
            }
        }
        doubtful.is_empty()
    }

    /// Finds the commands in text that bash expands a second time.
    pub fn expand_again(&mut self, value: &Value, span: Span) {
        if let Some(text) = value.as_text().filter(|text| text.contains("$(") || text.contains('`')) {
            let read = self.reader.expandable(text, span);
            if let Some(word) = self.accept(read) {
                self.deeper(|analyzer| analyzer.expand_joined(&word));
            }
        }
    }

    /// Checks a string that is about to be taken as the name of a variable, and returns it if it is plain.
    pub fn variable_name<'v>(&mut self, value: &'v Value, span: Span) -> Option<&'v str> {
        let name = value.as_text().filter(|name| is_name(name));
        if name.is_none() {
            self.unproven(span, "names a variable in a way that may run as code");
            self.expand_again(value, span);
        }
        name
    }

    pub fn conditional(&mut self, words: &[Word]) -> Outcome {
        let operator_at = |index: Option<usize>| words.get(index?).and_then(Word::bare);
        for (index, word) in words.iter().enumerate() {
            let (before, after) = (operator_at(index.checked_sub(1)), operator_at(Some(index + 1)));
            // `&&` and `||` may skip the word, and what it assigns.
            let skipped = self.state.clone();
            for value in self.expand_joined(word) {
                if [before, after].iter().flatten().any(|operator| COMPARISONS.contains(operator)) {
                    self.evaluate(&value, word.span);
                } else if before == Some("-v") {
                    self.variable_name(&value, word.span);
                } else if before.is_some_and(is_file_test) {
                    self.touch(&value, word.span, "[[", EffectKind::Inspect);
                }
            }
            self.join(&skipped);
        }
        Outcome::silent()
    }
}

pub fn is_file_test(operator: &str) -> bool {
    matches!(operator.as_bytes(), [b'-', letter] if b"bcdefghkprsuwxGLNOS".contains(letter))
}

fn is_number(value: &Value) -> bool {
    match value {
        Value::Text(text) => text.bytes().all(|byte| byte.is_ascii_digit() || b" \t\n+-.".contains(&byte)),
        other => other.gap() <= Gap::Numbers,
    }
}
