//! Secrets that only the program before them gives away, such as the `-p` of `mysql`.

use super::named::value_at;
use super::{Spans, runs};

#[derive(Clone, Copy, PartialEq)]
enum Takes {
    /// In the flag's own word or the next.
    Secret,
    /// In the flag's own word alone.
    Attached,
    /// `user:password`
    Login,
}

/// After the first word, within one command, the flag takes a secret.
const FLAGS: [(&str, &str, Takes); 23] = [
    ("mysql", "-p", Takes::Attached),
    ("mysqldump", "-p", Takes::Attached),
    ("mysqladmin", "-p", Takes::Attached),
    ("mariadb", "-p", Takes::Attached),
    ("7z", "-p", Takes::Attached),
    ("sshpass", "-p", Takes::Secret),
    ("login", "-p", Takes::Secret),
    ("mongo", "-p", Takes::Secret),
    ("mongosh", "-p", Takes::Secret),
    ("twine", "-p", Takes::Secret),
    ("redis-cli", "-a", Takes::Secret),
    ("sqlcmd", "-P", Takes::Secret),
    ("zip", "-P", Takes::Secret),
    ("unzip", "-P", Takes::Secret),
    ("ldapsearch", "-w", Takes::Secret),
    ("openssl", "-k", Takes::Secret),
    ("secret", "--body", Takes::Secret),
    ("secret", "-b", Takes::Secret),
    ("curl", "--cookie", Takes::Secret),
    ("curl", "--user", Takes::Login),
    ("curl", "--proxy-user", Takes::Login),
    ("curl", "-u", Takes::Login),
    ("http", "-a", Takes::Login),
];
/// With these, what the line echoes is a secret.
const READS_STDIN: [&str; 3] = ["--password-stdin", "--with-token", "sudo -S"];

pub fn find(text: &str, spans: &mut Spans) {
    let echoes_secret = READS_STDIN.iter().any(|flag| text.contains(flag));
    let mut seen: Vec<&str> = Vec::new();
    let (mut awaited, mut last_end) = (None, 0);
    for (start, word) in runs(text, |byte| !byte.is_ascii_whitespace() && !b";|&(".contains(&byte)) {
        if start < last_end {
            continue;
        }
        let gap = text.get(last_end..start).unwrap_or_default();
        last_end = start + word.len();
        if word == "\\" {
            last_end += 1;
            continue;
        }
        if gap.contains([';', '|', '&', '\n']) {
            (seen, awaited) = (Vec::new(), None);
        }
        let name = word.trim_start_matches(['"', '\'', '`']).rsplit('/').next().unwrap_or(word);
        let flag = FLAGS.iter().find(|(after, flag, _)| seen.contains(after) && word.starts_with(flag));
        let given = match (awaited.take(), flag) {
            (Some(takes), _) if !word.starts_with('-') && !word.contains('%') || takes == Takes::Login => {
                Some((start, takes))
            }
            (Some(takes), _) if !echoes_secret => Some((start, takes)),
            (Some(takes), _) => {
                awaited = Some(takes);
                None
            }
            (None, Some((_, flag, takes))) if word == *flag => {
                awaited = Some(*takes).filter(|takes| *takes != Takes::Attached);
                None
            }
            (None, Some((_, flag, takes))) => {
                let equals = word.get(flag.len()..).is_some_and(|rest| rest.starts_with('='));
                (equals || !flag.starts_with("--"))
                    .then_some((start + flag.len() + usize::from(equals), *takes))
            }
            (None, None) => None,
        };
        if let Some((at, takes)) = given {
            if let Some(mut value) = value_at(text, at, None) {
                last_end = last_end.max(value.end);
                if takes == Takes::Login {
                    let user = text.get(value.clone()).and_then(|login| login.split_once(':'));
                    value.start += match user {
                        Some((_, password)) if password.starts_with('$') => value.len(),
                        Some((user, password)) if !password.is_empty() => user.len() + 1,
                        Some(_) => 0,
                        None => value.len(),
                    };
                }
                spans.push(value);
            }
        } else if echoes_secret && matches!(name, "echo" | "printf") {
            awaited = Some(Takes::Secret);
        } else if FLAGS.iter().any(|(after, ..)| *after == name) && !seen.contains(&name) {
            seen.push(name);
        }
    }
}
