//! Secrets that their own shape gives away: vendors' keys, private keys, and passwords in URLs.

use super::{Spans, run_end, runs};

/// How vendors' keys begin.
const PREFIXES: [&str; 47] = [
    "ghp_",
    "gho_",
    "ghu_",
    "ghs_",
    "ghr_",
    "github_pat_",
    "glpat-",
    "glrt-",
    "gldt-",
    "sk-",
    "sk_live_",
    "sk_test_",
    "rk_live_",
    "rk_test_",
    "whsec_",
    "xoxb-",
    "xoxp-",
    "xoxa-",
    "xoxr-",
    "xoxs-",
    "xapp-",
    "AKIA",
    "ASIA",
    "AIza",
    "GOCSPX-",
    "ya29.",
    "npm_",
    "pypi-",
    "hf_",
    "dop_v1_",
    "doo_v1_",
    "SG.",
    "hvs.",
    "hvb.",
    "shpat_",
    "shpss_",
    "gsk_",
    "xai-",
    "pplx-",
    "dckr_pat_",
    "glsa_",
    "lin_api_",
    "sbp_",
    "tskey-",
    "ATATT",
    "AGE-SECRET-KEY-",
    "eyJ",
];
const SHORTEST_KEY_BODY: usize = 12;
const LONGEST_PEM_LABEL: usize = 32;
/// Whoever knows the rest of such a URL can post with it.
const WEBHOOKS: [&str; 3] =
    ["hooks.slack.com/services/", "discord.com/api/webhooks/", "api.telegram.org/bot"];

pub fn find(text: &str, spans: &mut Spans) {
    vendor_keys(text, spans);
    random_words(text, spans);
    private_keys(text, spans);
    url_passwords(text, spans);
    for start in WEBHOOKS {
        let mut done = 0;
        for (at, _) in text.match_indices(start) {
            if at >= done {
                done = run_end(text, at + start.len(), |byte| is_key_byte(byte) || b"/:".contains(&byte));
                spans.push(at + start.len()..done);
            }
        }
    }
}

fn is_key_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b"_-.".contains(&byte)
}

fn is_base64(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b"+/=".contains(&byte)
}

fn vendor_keys(text: &str, spans: &mut Spans) {
    for (start, word) in runs(text, is_key_byte).filter(|(_, word)| word.len() > SHORTEST_KEY_BODY) {
        let word = word.trim_end_matches('.');
        // A key may follow a flag's letter, the `n` of a `\n`, or a separator.
        let after_separators = word.match_indices(['-', '_', '.']).map(|(at, _)| at + 1);
        let after_escape = text.get(..start).is_some_and(|before| before.ends_with('\\')).then_some(1);
        let after_flag = word.starts_with('-').then_some(2);
        let mut places = [0].into_iter().chain(after_escape).chain(after_flag).chain(after_separators);
        if let Some(at) = places.find(|at| word.get(*at..).is_some_and(is_vendor_key)) {
            spans.push(start + at..start + word.len());
        }
    }
}

fn is_vendor_key(word: &str) -> bool {
    PREFIXES.iter().filter_map(|prefix| word.strip_prefix(prefix)).any(|body| {
        // Names such as `npm_config_registry` are short lower-case words.
        let start = body.get(..64).unwrap_or(body);
        let is_made_up = |part: &str| {
            part.len() >= 16 || part.len() >= 8 && !part.bytes().all(|byte| byte.is_ascii_lowercase())
        };
        body.len() >= SHORTEST_KEY_BODY && start.split(['-', '_', '.']).any(is_made_up)
    })
}

/// Keys with no prefix, such as the secret half of an AWS pair. Hashes are in one case, and so are kept.
fn random_words(text: &str, spans: &mut Spans) {
    for (start, word) in runs(text, |byte| is_base64(byte) && byte != b'=') {
        let count = |class: fn(&u8) -> bool| word.bytes().filter(class).count();
        if (32..=128).contains(&word.len())
            && count(u8::is_ascii_uppercase) * 4 >= word.len()
            && count(u8::is_ascii_lowercase) * 5 >= word.len()
            && count(u8::is_ascii_digit) > 0
            && count(|byte| *byte == b'/') <= 3
        {
            spans.push(start..start + word.len());
        }
    }
}

/// Captured output may hold only the start of a PEM block, or only its end.
fn private_keys(text: &str, spans: &mut Spans) {
    let (mut body, mut open) = (0, false);
    for (at, label) in text.match_indices("PRIVATE KEY") {
        let from = text.floor_char_boundary(at.saturating_sub(LONGEST_PEM_LABEL));
        let Some((before, words)) = text.get(from..at).and_then(|near| near.rsplit_once("---")) else {
            continue;
        };
        let ends = words.trim_start().starts_with("END");
        if ends || open {
            key_body(text, body, from + before.len(), spans);
        }
        (body, open) = (at + label.len(), !ends);
    }
    if open {
        key_body(text, body, text.len(), spans);
    }
}

/// Hides the base64 alone, so that a pair of markers cannot hide commands from the log.
fn key_body(text: &str, start: usize, end: usize, spans: &mut Spans) {
    let body = text.get(start..end).unwrap_or_default();
    let mut last: Option<usize> = None;
    for (at, line) in runs(body, is_base64) {
        let gap = last.and_then(|last| body.get(last..at));
        let follows = gap.is_some_and(|gap| gap.trim_matches(['\n', '\r', ' ', '\\', '\t']).is_empty());
        let is_last = body.get(at + line.len()..).is_some_and(|rest| {
            rest.len() < 16 && rest.trim_matches(['\n', '\r', ' ', '\\', 'n', '-']).is_empty()
        });
        if line.len() < 16 && !(is_last && line.len() > 1) {
            continue;
        }
        last = Some(at + line.len());
        match spans.last_mut().filter(|_| follows) {
            Some(span) => span.end = start + at + line.len(),
            None => spans.push(start + at..start + at + line.len()),
        }
    }
}

fn url_passwords(text: &str, spans: &mut Spans) {
    for (at, separator) in text.match_indices("://") {
        let start = at + separator.len();
        let end = run_end(text, start, |byte| !byte.is_ascii_whitespace() && !b"/\"'`".contains(&byte));
        let Some((login, _)) = text.get(start..end).and_then(|authority| authority.rsplit_once('@')) else {
            continue;
        };
        let (from, secret) = match login.split_once(':') {
            Some((user, password)) if user.len() < 20 => (user.len() + 1, password),
            // A token may stand in for the user.
            _ if login.len() >= 20 => (0, login),
            _ => continue,
        };
        if !secret.starts_with('$') && !secret.contains("$(") {
            spans.push(start + from..start + login.len());
        }
    }
}
