//! Secrets that the name before them gives away: `NAME=value`, `--flag value`, `"key": "value"`, headers.

use std::ops::Range;

use super::{Spans, run_end};

/// A name that holds one of these is a secret's.
const TELLING_PARTS: [&str; 5] = ["password", "passwd", "passphrase", "secret", "credential"];
/// So is one that ends in one of these.
const TELLING_ENDS: [&str; 11] = [
    "token",
    "apikey",
    "accesskey",
    "privatekey",
    "accountkey",
    "authorization",
    "cookie",
    "sshpass",
    "pgpass",
    "signature",
    "jwt",
];
/// These tell only as a word of their own.
const TELLING_WORDS: [&str; 8] = ["key", "pass", "pwd", "pw", "pat", "auth", "sig", "salt"];
/// The name is about a secret, and its value is none.
const HARMLESS_ENDS: [&str; 14] =
    ["file", "path", "dir", "stdin", "name", "id", "helper", "url", "length", "type", "py", "rs", "js", "ts"];
const SCHEMES: [&str; 6] = ["bearer", "basic", "token", "digest", "bot", "apikey"];
const LONGEST_NAME: usize = 128;

pub fn is_secret_name(name: &str) -> bool {
    if name.len() < 3 || name.len() > LONGEST_NAME {
        return false;
    }
    let word = last_word(name);
    let is_word = |list: &[&str]| list.iter().any(|known| word.eq_ignore_ascii_case(known));
    if is_word(&HARMLESS_ENDS) {
        return false;
    }
    let letters: String =
        name.chars().filter(char::is_ascii_alphabetic).map(|letter| letter.to_ascii_lowercase()).collect();
    // The shell's own `PWD`, and the `--key` of `sort` or `curl`, are no secrets.
    let stands_alone = letters.len() == word.len();
    let is_everyday = stands_alone && (name == "PWD" || name != "KEY" && letters == "key");
    TELLING_PARTS.iter().any(|part| letters.contains(part))
        || TELLING_ENDS.iter().any(|end| letters.ends_with(end))
        || is_word(&TELLING_WORDS) && !is_everyday
        || name.contains("_TOKEN_")
        || name.contains("_KEY_")
}

/// Of `api_key`, `api-key`, `apiKey` or `API_KEY_2`.
fn last_word(name: &str) -> &str {
    let name = name.trim_end_matches(|c: char| !c.is_ascii_alphabetic());
    let word = name.rsplit(|c: char| !c.is_ascii_alphabetic()).next().unwrap_or(name);
    let hump = word.rfind(|c: char| c.is_ascii_uppercase()).filter(|at| at + 1 < word.len());
    hump.and_then(|at| word.get(at..)).unwrap_or(word)
}

pub fn is_no_secret(value: &str) -> bool {
    ["", "true", "false", "yes", "no", "null", "none", "0", "1"].iter().any(|v| value.eq_ignore_ascii_case(v))
}

/// Reads the text once, keeping track of the shell's quotes.
pub fn find(text: &str, spans: &mut Spans) {
    let is_name_byte = |byte: u8| byte.is_ascii_alphanumeric() || b"_-.".contains(&byte);
    let (mut at, mut quote, mut previous) = (0, None, "");
    while let Some(&byte) = text.as_bytes().get(at) {
        if is_name_byte(byte) {
            let end = run_end(text, at, is_name_byte);
            let name = text.get(at..end).unwrap_or_default();
            // What lies inside a hidden value is not read again, which keeps the scan linear.
            if spans.last().is_none_or(|hidden| !hidden.contains(&at)) {
                spans.extend(value_after(text, previous, name, end, quote));
            }
            (at, previous) = (end, name);
            continue;
        }
        match byte {
            b'\\' if text.as_bytes().get(at + 1) == Some(&b'"') => at += 1,
            b'"' | b'\'' if quote.is_none() => quote = Some(byte),
            _ if quote == Some(byte) => quote = None,
            _ => {}
        }
        at += 1;
    }
}

fn value_after(
    text: &str,
    previous: &str,
    name: &str,
    end: usize,
    quote: Option<u8>,
) -> Option<Range<usize>> {
    let skip_blanks = |from| run_end(text, from, |byte| byte == b' ' || byte == b'\t');
    let rest = |from: usize| text.get(from..).unwrap_or_default();
    let is = |word: &str, known: &str| word.eq_ignore_ascii_case(known);

    let after_name = run_end(text, end, |byte| b"\\\"']".contains(&byte));
    let sign = skip_blanks(after_name);
    let operator = ["::", "==", ":=", "=>", "=", ":"].into_iter().find(|op| rest(sign).starts_with(op));
    let start = match operator {
        Some("::" | "==") => return None,
        Some(operator) if is_secret_name(name) => {
            let start = sign + operator.len();
            // In the shell, `TOKEN= make` sets it to nothing.
            if operator == "=" && sign == end { start } else { skip_blanks(start) }
        }
        Some(_) => return None,
        None if sign == after_name => return None,
        None if is(name, "bearer") => return value_at(text, sign, quote).filter(|value| value.len() >= 8),
        None if rest(sign).starts_with('-') => return None,
        None => {
            let is_sql = is(previous, "identified") && is(name, "by") || is(name, "password");
            let is_flag = name.starts_with('-') && !name.starts_with("--no-");
            // As in `aws configure set aws_secret_access_key VALUE`.
            let is_setting = is(previous, "set") || is(previous, "setenv");
            let quoted = rest(sign).starts_with(['\'', '"']) && after_name == end;
            if !(is_sql && quoted || (is_flag || is_setting) && is_secret_name(name)) {
                return None;
            }
            sign
        }
    };
    let value = value_at(text, start, quote)?;
    let word = text.get(value.clone())?;
    if operator == Some(":") && SCHEMES.iter().any(|scheme| is(word, scheme)) {
        return value_at(text, skip_blanks(value.end), quote);
    }
    if operator == Some(":") && name.to_ascii_lowercase().ends_with("cookie") {
        return Some(value.start..run_end(text, value.start, |byte| !b"\"'\n`$".contains(&byte)));
    }
    // As in the commit message "auth: fix the login".
    let goes_on = rest(value.end).strip_prefix(' ').is_some_and(|next| next.starts_with(char::is_alphabetic));
    let is_prose = operator == Some(":") && goes_on && word.bytes().all(|byte| byte.is_ascii_lowercase());
    (!is_prose || !TELLING_WORDS.iter().any(|weak| is(name, weak))).then_some(value)
}

/// The literal value that begins at `start`. What the shell would run or expand is left to be seen.
pub fn value_at(text: &str, start: usize, quote: Option<u8>) -> Option<Range<usize>> {
    let bytes = text.as_bytes();
    let escaped = text.get(start..)?.starts_with("\\\"");
    let start = start + usize::from(escaped || text.get(start..)?.starts_with("$'"));
    let first = *bytes.get(start)?;
    let is_quote = first == b'"' || first == b'\'';
    let opens = is_quote && (escaped || quote != Some(first));
    let expands = !(opens && first == b'\'' && quote != Some(b'"')) && quote != Some(b'\'');
    let start = start + usize::from(is_quote);
    let mut end = start;
    while let Some(&byte) = bytes.get(end) {
        let next = bytes.get(end + 1).copied();
        let runs_code = expands && (byte == b'`' || byte == b'$' && next == Some(b'('));
        let closes = match opens {
            true if escaped => byte == b'\\' && next == Some(b'"'),
            true => byte == first || Some(byte) == quote,
            false => byte.is_ascii_whitespace() || b"\"';&|<>()".contains(&byte),
        };
        if runs_code || closes || byte == b'\n' || !opens && byte == b'\\' && next == Some(b'"') {
            break;
        }
        end += if byte == b'\\' && next.is_some_and(|next| next.is_ascii()) { 2 } else { 1 };
    }
    let value = text.get(start..end)?;
    let is_variable = expands && value.starts_with('$') && !value.contains([':', ' ']);
    let is_code = !opens && (bytes.get(end) == Some(&b'(') || value.starts_with(['{', '[']));
    // A short cut keeps `token=token=…(` from being read again and again.
    let is_long = value.len() > LONGEST_NAME;
    (is_long || !(is_variable || is_code || is_no_secret(value))).then_some(start..end)
}
