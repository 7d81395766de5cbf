//! Splits inline code into names, strings and marks, and drops its comments.

#[derive(Debug, Clone, PartialEq)]
pub enum Token<'a> {
    Name(&'a str),
    /// A string whose value is known.
    Text(String),
    /// A string with something interpolated, as written.
    Template(&'a str),
    /// A shell line in backticks.
    Command(String),
    Mark(char),
    /// A string that never ends.
    Broken,
}

pub fn of<'a>(mut rest: &'a str, language: &str) -> Vec<Token<'a>> {
    let slashes = matches!(language, "javascript" | "php");
    let mut tokens = Vec::new();
    while let Some(next) = rest.chars().next() {
        let after = |end| rest.split_once(end).map_or("", |(_, after)| after);
        if next == '#' && language != "javascript" || slashes && rest.starts_with("//") {
            rest = rest.trim_start_matches(|c| c != '\n' && c != '\r');
        } else if slashes && rest.starts_with("/*") {
            rest = after("*/");
        } else if matches!(next, '"' | '\'' | '`') {
            let prefix = tokens
                .pop_if(|last| language == "python" && matches!(last, Token::Name(name) if is_prefix(name)));
            let is_formatted =
                matches!(prefix, Some(Token::Name(name)) if name.contains(['f', 'F', 't', 'T']));
            tokens.push(string(&mut rest, next, language, is_formatted));
        } else if let Some((line, after)) = quoted_command(rest, language) {
            tokens.push(Token::Command(line.to_owned()));
            rest = after;
        } else if is_in_name(next) {
            let (name, after) = rest.split_at(rest.find(|c| !is_in_name(c)).unwrap_or(rest.len()));
            tokens.push(Token::Name(name));
            rest = after;
        } else {
            tokens.extend((next != ' ' && next != '\t').then_some(Token::Mark(next)));
            rest = rest.split_at(next.len_utf8()).1;
        }
    }
    tokens
}

/// Perl's `qx(...)` and Ruby's `%x(...)`, with the text after them.
fn quoted_command<'a>(code: &'a str, language: &str) -> Option<(&'a str, &'a str)> {
    let quoted = match language {
        "perl" => code.strip_prefix("qx")?,
        "ruby" => code.strip_prefix("%x")?,
        _ => return None,
    };
    let pairs = [('(', ')'), ('{', '}'), ('[', ']'), ('/', '/')];
    pairs.into_iter().find_map(|(open, close)| {
        let inside = quoted.strip_prefix(open)?;
        Some(inside.split_once(close).unwrap_or((inside, "")))
    })
}

fn is_in_name(character: char) -> bool {
    character.is_alphanumeric() || character == '_' || character == '$'
}

fn is_prefix(name: &str) -> bool {
    matches!(
        name.to_ascii_lowercase().as_str(),
        "r" | "b" | "u" | "f" | "t" | "rb" | "br" | "rf" | "fr" | "rt" | "tr"
    )
}

fn string<'a>(rest: &mut &'a str, quote: char, language: &str, is_formatted: bool) -> Token<'a> {
    let triple = quote.to_string().repeat(3);
    let end = if language == "python" && rest.starts_with(&triple) { triple } else { quote.to_string() };
    let body = rest.split_at(end.len()).1;
    let (mut text, mut characters) = (String::new(), body.char_indices());
    while let Some((at, next)) = characters.next() {
        let (written, after) = body.split_at(at);
        if let Some(after) = after.strip_prefix(&end) {
            *rest = after;
            let interpolates = match (language, quote) {
                ("python", _) => is_formatted,
                ("javascript", _) => quote == '`' && written.contains("${"),
                (_, '\'') => false,
                _ => written.contains(['$', '@']) || written.contains("#{"),
            };
            return match quote {
                '`' if language != "javascript" => Token::Command(text),
                _ if interpolates => Token::Template(written),
                _ => Token::Text(text),
            };
        }
        text.extend(match next {
            '\\' => characters.next().map(|(_, escaped)| if escaped == 'n' { '\n' } else { escaped }),
            _ => Some(next),
        });
    }
    // It may be a quote inside a regular expression, so what follows is still read.
    *rest = if body.len() < 4096 { body } else { "" };
    Token::Broken
}
