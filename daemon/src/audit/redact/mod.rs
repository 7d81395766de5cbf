//! Takes secrets out of text before it is stored. Every scan is linear, and nothing is compiled.

mod formats;
mod named;
mod programs;

use std::borrow::Cow;
use std::ops::Range;

use serde_json::Value;

pub const MARK: &str = "[redacted]";

/// Bounds the work of looking for known secrets again.
const MAX_REMEMBERED: usize = 16;
/// A shorter value would match ordinary words.
const REMEMBERED_BYTES: Range<usize> = 6..512;

type Spans = Vec<Range<usize>>;

/// Redacts the fields of one entry. A reason may quote a secret without the flag that gave it away,
/// so what was found in one field is hidden in those that follow.
#[derive(Default)]
pub struct Redactor {
    found: Vec<String>,
}

impl Redactor {
    pub fn text<'a>(&mut self, text: &'a str) -> Cow<'a, str> {
        let mut spans = Spans::new();
        formats::find(text, &mut spans);
        named::find(text, &mut spans);
        programs::find(text, &mut spans);
        for secret in &self.found {
            spans.extend(text.match_indices(secret).map(|(at, _)| at..at + secret.len()));
        }
        spans.retain(|span| !span.is_empty());
        if spans.is_empty() {
            return Cow::Borrowed(text);
        }
        spans.sort_by_key(|span| span.start);
        let (mut shown, mut done) = (String::new(), 0);
        for span in spans {
            if span.start >= done {
                shown.push_str(text.get(done..span.start).unwrap_or_default());
                shown.push_str(MARK);
            }
            done = done.max(span.end);
            self.remember(text.get(span).unwrap_or_default());
        }
        shown.push_str(text.get(done..).unwrap_or_default());
        Cow::Owned(shown)
    }

    /// Redacts every string in `value`, but for those that `is_public`.
    pub fn json(&mut self, value: &mut Value, is_public: &dyn Fn(&str) -> bool) {
        self.walk(value, false, is_public);
    }

    fn walk(&mut self, value: &mut Value, named_secret: bool, is_public: &dyn Fn(&str) -> bool) {
        match value {
            Value::String(text) if is_public(text) => {}
            Value::String(text) if named_secret && !named::is_no_secret(text) => {
                self.remember(text);
                MARK.clone_into(text);
            }
            Value::String(text) => *text = self.text(text).into_owned(),
            Value::Array(items) => items.iter_mut().for_each(|item| self.walk(item, named_secret, is_public)),
            Value::Object(fields) => {
                for (name, mut field) in std::mem::take(fields) {
                    self.walk(&mut field, named_secret || named::is_secret_name(&name), is_public);
                    let name = if is_public(&name) { name } else { self.text(&name).into_owned() };
                    fields.insert(name, field);
                }
            }
            _ => {}
        }
    }

    fn remember(&mut self, secret: &str) {
        // `PGPASSWORD=postgres` must not hide every later "postgres".
        let is_a_word = secret.len() < 12 && secret.bytes().all(|byte| byte.is_ascii_lowercase());
        if self.found.len() < MAX_REMEMBERED
            && REMEMBERED_BYTES.contains(&secret.len())
            && !is_a_word
            && !self.found.iter().any(|known| known == secret)
        {
            self.found.push(secret.to_owned());
        }
    }
}

/// Where the bytes that `belong` end, from `start` on.
fn run_end(text: &str, start: usize, belongs: impl Fn(u8) -> bool) -> usize {
    start + text.as_bytes().get(start..).unwrap_or_default().iter().take_while(|byte| belongs(**byte)).count()
}

/// Each longest stretch of bytes that `belong`, which must take or leave all non-ASCII bytes alike.
fn runs(text: &str, belongs: impl Fn(u8) -> bool + Copy) -> impl Iterator<Item = (usize, &str)> {
    let mut at = 0;
    std::iter::from_fn(move || {
        let start = run_end(text, at, |byte| !belongs(byte));
        at = run_end(text, start, belongs);
        text.get(start..at).filter(|run| !run.is_empty()).map(|run| (start, run))
    })
}

#[cfg(test)]
mod tests;
