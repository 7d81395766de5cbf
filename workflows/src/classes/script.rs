//! A rough reading of scripts, to find what they may call.
//!
//! Make's recipes, Taskfile's templates and npm's scripts are not quite shell, so the real parser would
//! refuse them. Nothing that an agent typed is read here.

use phasewall_parsers::split_words;

/// Words that come before a command without being it.
const PREFIXES: &str =
    "! { if then else elif do while until exec command time env nice nohup timeout cross-env xvfb-run c8 nyc";

/// The words of each simple command, without redirects.
pub fn commands(script: &str) -> Vec<Vec<String>> {
    let mut pieces = vec![String::new()];
    let mut quote = None;
    let lines = script.lines().filter(|line| !line.trim_start().starts_with('#'));
    let text = lines.collect::<Vec<_>>().join("\n").replace("\\\n", " ").replace(">&", ">");
    for character in text.chars() {
        quote = match (quote, character) {
            (_, '\n') => None,
            (None, '\'' | '"') => Some(character),
            (Some(open), _) if open == character => None,
            _ => quote,
        };
        match pieces.last_mut() {
            Some(piece) if quote.is_some() || !"\n;&|()`".contains(character) => piece.push(character),
            _ => pieces.push(String::new()),
        }
    }
    let words = |piece: &String| {
        let words =
            split_words(piece).unwrap_or_else(|| piece.split_whitespace().map(String::from).collect());
        let is_redirect = |word: &String| word.trim_start_matches(['1', '2']).starts_with(['>', '<']);
        words.into_iter().take_while(|word| !is_redirect(word)).collect::<Vec<_>>()
    };
    pieces.iter().map(words).filter(|words| !words.is_empty()).collect()
}

/// The command behind its assignments and its wrappers, with their flags and durations.
pub fn unwrapped(words: &[String]) -> &[String] {
    let is_prefix = |word: &&String| {
        has_word(PREFIXES, word)
            || word.contains('=')
            || word.starts_with(|c: char| c == '-' || c.is_ascii_digit())
    };
    words.get(words.iter().take_while(is_prefix).count()..).unwrap_or_default()
}

pub fn has_word(list: &str, word: &str) -> bool {
    list.split_whitespace().any(|listed| listed == word)
}

/// A program's name without its folder or Python's version.
pub fn program_name(word: &str) -> &str {
    let name = word.rsplit('/').next().unwrap_or(word);
    if name.trim_end_matches(|c: char| c == '.' || c.is_ascii_digit()) == "python" { "python" } else { name }
}
