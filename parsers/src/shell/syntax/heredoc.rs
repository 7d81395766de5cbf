//! Heredocs, whose bodies follow the line that opens them.

use std::cell::OnceCell;
use std::rc::Rc;

use super::ast::{Operand, Part, Word};
use super::lexer::{Lexed, Lexer};
use super::words::Until;

pub struct Pending {
    delimiter: String,
    expands: bool,
    strips_tabs: bool,
    body: Rc<OnceCell<Word>>,
}

impl Lexer<'_> {
    /// Reads the delimiter after `<<`.
    pub fn heredoc(&mut self, strips_tabs: bool) -> Lexed<Operand> {
        let start = self.at;
        let word = self.word()?;
        if self.since(start).contains(['$', '`', '\n', '(']) {
            return self.refuse(start, "a heredoc's delimiter is not plain text");
        }
        let mut heredoc =
            Pending { delimiter: String::new(), expands: true, strips_tabs, body: Rc::default() };
        for part in &word.parts {
            if let Part::Bare(text) | Part::Quoted(text) = part {
                heredoc.delimiter.push_str(text);
            }
            heredoc.expands &= matches!(part, Part::Bare(_));
        }
        let operand = Operand::Heredoc(Rc::clone(&heredoc.body));
        self.pending.push(heredoc);
        Ok(operand)
    }

    /// Call after each newline that ends a line of commands.
    pub fn heredoc_bodies(&mut self) -> Lexed<()> {
        for heredoc in std::mem::take(&mut self.pending) {
            let start = self.at;
            let text = self.body_text(&heredoc)?;
            let body = if heredoc.expands {
                self.nested(|lexer| lexer.inner(&text, start)?.word_until(Until::End, true))?
            } else {
                Word { parts: vec![Part::Quoted(text)], span: self.span(start) }
            };
            heredoc.body.get_or_init(|| body);
        }
        Ok(())
    }

    fn body_text(&mut self, heredoc: &Pending) -> Lexed<String> {
        let mut body = String::new();
        while !self.rest().is_empty() {
            let start = self.at;
            let line_start = body.len();
            let joined = self.body_line(&mut body, heredoc);
            let line = body.get(line_start..).unwrap_or_default();
            if let Some(after) = line.strip_prefix(&heredoc.delimiter) {
                // Within `$( )` bash also ends a heredoc at `EOF)`, which other shells take for text.
                let closes_substitution = self.in_substitution && after.contains(')');
                if (joined && after.is_empty())
                    || (closes_substitution && (joined || !after.starts_with(')')))
                {
                    return self.refuse(start, "shells end this heredoc in different places");
                }
                if closes_substitution {
                    self.doubt(start, "ends a heredoc where only bash does");
                    self.at -= after.len() + usize::from(self.since(start).ends_with('\n'));
                }
                if after.is_empty() || closes_substitution {
                    body.truncate(line_start);
                    return Ok(body);
                }
            }
            body.push('\n');
        }
        self.reader.open_heredoc.get_or_insert_with(|| heredoc.delimiter.clone());
        Ok(body)
    }

    /// Adds one line without its newline, and says whether a backslash joined it from several.
    fn body_line(&mut self, body: &mut String, heredoc: &Pending) -> bool {
        let start = body.len();
        let mut joined = false;
        loop {
            let (line, ended) =
                self.rest().split_once('\n').map_or((self.rest(), false), |(line, _)| (line, true));
            self.at += line.len() + usize::from(ended);
            let strips_tabs = heredoc.strips_tabs && body.len() == start;
            body.push_str(if strips_tabs { line.trim_start_matches('\t') } else { line });
            let backslashes = line.len() - line.trim_end_matches('\\').len();
            if !(heredoc.expands && ended && backslashes % 2 == 1) {
                return joined;
            }
            body.pop();
            joined = true;
        }
    }
}
