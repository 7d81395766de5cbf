//! Shell quoting alone, for text that is a list of words and not a script.

/// Splits `text` at blanks and removes its quotes and backslashes. Nothing is expanded, and operators
/// are ordinary characters. `None` if a quote is left open.
pub fn split_words(text: &str) -> Option<Vec<String>> {
    let mut words = Vec::new();
    let mut word: Option<String> = None;
    let mut chars = text.chars();
    while let Some(next) = chars.next() {
        match next {
            ' ' | '\t' | '\n' => words.extend(word.take()),
            '\\' => match chars.next()? {
                '\n' => {}
                escaped => word.get_or_insert_default().push(escaped),
            },
            quote @ ('\'' | '"') => {
                let word = word.get_or_insert_default();
                loop {
                    match chars.next()? {
                        end if end == quote => break,
                        '\\' if quote == '"' => match chars.next()? {
                            '\n' => {}
                            escaped @ ('$' | '`' | '"' | '\\') => word.push(escaped),
                            other => word.extend(['\\', other]),
                        },
                        other => word.push(other),
                    }
                }
            }
            other => word.get_or_insert_default().push(other),
        }
    }
    words.extend(word);
    Some(words)
}

/// Writes `word` so that a shell reads it back as one argument, in any position of a command.
pub fn quote(word: &str) -> String {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"_-./:,+@%".contains(&byte);
    if !word.is_empty() && word.bytes().all(is_plain) {
        return word.to_owned();
    }
    format!("'{}'", word.replace('\'', r"'\''"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn splits_as_a_shell_does() {
        let words = split_words(r#"git  commit -m "a \"b\" \c" 'd e'f\ g '' *"#).unwrap();
        assert_eq!(words, ["git", "commit", "-m", r#"a "b" \c"#, "d ef g", "", "*"]);
        assert_eq!(split_words("echo 'open"), None);
    }

    #[test]
    fn quoted_words_read_back() {
        for word in ["", "plain", "it's", "a b\n$(c)", "~", "x=1"] {
            assert_eq!(split_words(&quote(word)).unwrap(), [word]);
        }
        assert_eq!(quote("src/main.rs"), "src/main.rs");
    }
}
