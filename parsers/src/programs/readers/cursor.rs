//! A place in the text of a small language.

pub struct Cursor<'a> {
    pub rest: &'a str,
}

impl<'a> Cursor<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { rest: text }
    }

    pub fn peek(&self) -> Option<char> {
        self.rest.chars().next()
    }

    pub fn take(&mut self) -> Option<char> {
        let mut letters = self.rest.chars();
        let letter = letters.next()?;
        self.rest = letters.as_str();
        Some(letter)
    }

    pub fn eat(&mut self, letter: char) -> bool {
        self.peek() == Some(letter) && self.take().is_some()
    }

    pub fn take_while(&mut self, wanted: impl Fn(char) -> bool) -> &'a str {
        let (taken, rest) =
            self.rest.split_at(self.rest.find(|letter| !wanted(letter)).unwrap_or(self.rest.len()));
        self.rest = rest;
        taken
    }

    pub fn line(&mut self) -> &'a str {
        self.take_while(|letter| letter != '\n')
    }

    /// Passes the next `end` that no backslash quotes, and returns the text before it.
    pub fn until(&mut self, end: char) -> Option<&'a str> {
        let start = self.rest;
        loop {
            let length = start.len() - self.rest.len();
            match self.take()? {
                letter if letter == end => return start.get(..length),
                '\\' => drop(self.take()),
                _ => {}
            }
        }
    }

    /// Passes a regular expression, in whose brackets the delimiter is an ordinary character.
    pub fn pattern(&mut self, end: char) -> Option<()> {
        self.pattern_in_dialect(end, false)
    }

    /// The same for awk, whose dialects differ on whether a backslash quotes inside brackets.
    pub fn awk_pattern(&mut self) -> Option<()> {
        let mut other = Self::new(self.rest);
        other.pattern_in_dialect('/', true)?;
        self.pattern('/').filter(|()| self.rest.len() == other.rest.len())
    }

    fn pattern_in_dialect(&mut self, end: char, quotes_in_brackets: bool) -> Option<()> {
        loop {
            match self.take()? {
                letter if letter == end => return Some(()),
                '\\' => drop(self.take()),
                '\n' => return None,
                '[' => self.bracket(quotes_in_brackets)?,
                _ => {}
            }
        }
    }

    fn bracket(&mut self, backslash_quotes: bool) -> Option<()> {
        self.eat('^');
        self.eat(']');
        loop {
            match self.take()? {
                ']' => return Some(()),
                '\n' => return None,
                '\\' if backslash_quotes => drop(self.take()),
                '[' if self.eat(':') => {
                    self.take_while(|letter| letter.is_ascii_lowercase());
                    self.rest = self.rest.strip_prefix(":]")?;
                }
                // A collating element may hold a bracket.
                '[' if matches!(self.peek(), Some('.' | '=')) => return None,
                _ => {}
            }
        }
    }
}
