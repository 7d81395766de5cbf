//! One entry of a list of commands, held against one parsed command.
//!
//! An entry that permits must match the leading words as they are. An entry that forbids also sees
//! through paths, versions, other names of a subcommand, flags in between, and words that are known
//! only when the line runs.

use phasewall_parsers::{Synonyms, Word, pattern, split_words, without_version};

const SYSTEM_FOLDERS: [&str; 4] = ["/bin/", "/usr/bin/", "/sbin/", "/usr/sbin/"];

/// Flags that most programs spell in several ways.
const SAME_FLAGS: [&[&str]; 6] = [
    &["--force", "-f"],
    &["--recursive", "-r", "-R"],
    &["--delete", "-d"],
    &["--global", "-g"],
    &["--in-place", "-i"],
    &["--no-verify", "-n"],
];

pub struct Entry {
    words: Vec<String>,
}

impl Entry {
    pub fn new(text: &str) -> Self {
        let is_plain = !text.contains(['\'', '"', '\\']);
        let quoted = if is_plain { None } else { split_words(text) };
        let words = quoted.unwrap_or_else(|| text.split_whitespace().map(String::from).collect());
        let is_assignment =
            |word: &String| word.split_once('=').is_some_and(|(name, _)| !name.contains(['/', '*']));
        let mut words: Vec<String> = words.into_iter().skip_while(is_assignment).collect();
        if let Some(program) = words.first_mut()
            && let Some(bare) = SYSTEM_FOLDERS.iter().find_map(|folder| program.strip_prefix(folder))
        {
            *program = bare.to_owned();
        }
        Self { words }
    }

    /// It names no program, so it says little about what it matches.
    pub fn is_loose(&self) -> bool {
        self.words.first().is_some_and(|first| first.starts_with('*'))
    }

    pub fn has_wildcard(&self) -> bool {
        self.words.iter().any(|word| word.contains('*'))
    }

    /// How many of the command's leading words the entry covers, if it matches.
    pub fn covers(&self, words: &[Word]) -> Option<usize> {
        // The counts of words that the entry so far can cover, least first.
        let mut ends: Vec<usize> = if self.is_loose() { (0..words.len()).collect() } else { vec![0] };
        let mut covered = 0;
        for wanted in &self.words {
            if wanted == "*" {
                ends = (*ends.first()?..=words.len()).collect();
                continue;
            }
            ends.retain(|&end| words.get(end).is_some_and(|word| permits_word(wanted, word)));
            ends.iter_mut().for_each(|end| *end += 1);
            covered = *ends.first()?;
        }
        (!self.words.is_empty() && !words.is_empty()).then_some(covered)
    }

    /// Whether the command could be what the entry names. An unproven program could be a wrapper.
    pub fn catches(&self, words: &[Word], is_unproven: bool) -> bool {
        if self.is_loose() {
            return self.covers(words).is_some();
        }
        let Some((program, wanted)) = self.words.split_first() else { return false };
        let starts = if is_unproven && !wanted.is_empty() { MAX_WRAPPER_WORDS } else { 1 };
        (0..starts).filter_map(|start| Some((start, words.get(start..)?.split_first()?))).any(
            |(start, (name, arguments))| {
                let is_program = match name {
                    Word::Text(name) => {
                        wildcard(program, name)
                            || wildcard(last_name(program), &last_name(name).to_lowercase())
                            || last_name(program) == last_name(name)
                            || last_name(program) == without_version(last_name(name))
                    }
                    Word::Glob(name) => pattern::matches(last_name(name), last_name(program)),
                    Word::Unknown(_) => start == 0 && !wanted.is_empty(),
                };
                is_program && has_arguments(wanted, arguments, &Synonyms::of(last_name(program)))
            },
        )
    }
}

const MAX_WRAPPER_WORDS: usize = 12;

fn permits_word(wanted: &str, word: &Word) -> bool {
    match word {
        Word::Text(text) | Word::Glob(text) => {
            // A `*` reaches neither into a quoted script nor out of a folder.
            let is_stretch = text.contains(char::is_whitespace) || text.split('/').any(|name| name == "..");
            wanted == text || (!is_stretch && wildcard(wanted, text))
        }
        Word::Unknown(_) => false,
    }
}

/// Only `*` is special in an entry.
fn wildcard(wanted: &str, text: &str) -> bool {
    if !wanted.contains('*') {
        return wanted == text;
    }
    pattern::matches(&wanted.replace('\\', r"\\").replace('[', r"\[").replace('?', r"\?"), text)
}

fn last_name(program: &str) -> &str {
    program.rsplit('/').next().unwrap_or(program)
}

fn is_flag(word: &str) -> bool {
    word.len() > 1 && word.starts_with(['-', '+'])
}

fn has_arguments(wanted: &[String], arguments: &[Word], synonyms: &Synonyms) -> bool {
    // A word that follows a flag may be that flag's value.
    let mut after_flag = false;
    let arguments: Vec<(&Word, bool)> = arguments
        .iter()
        .map(|word| {
            let takes_value = word.text().is_some_and(|text| is_flag(text) && !text.contains('='));
            (word, std::mem::replace(&mut after_flag, takes_value))
        })
        .collect();
    let has_flag = |flag: &str| {
        arguments.iter().any(|(word, may_be_value)| match word {
            Word::Text(text) => spells_flag(flag, text),
            Word::Glob(_) => false,
            Word::Unknown(_) => !may_be_value,
        })
    };
    let has_bundle = |flags: &str| {
        !flags.starts_with("--") && flags.chars().skip(1).all(|letter| has_flag(&format!("-{letter}")))
    };
    let mut flags = wanted.iter().filter(|word| is_flag(word));
    flags.all(|flag| has_flag(flag) || has_bundle(flag)) && has_operands(wanted, &arguments, synonyms)
}

fn has_operands(wanted: &[String], arguments: &[(&Word, bool)], synonyms: &Synonyms) -> bool {
    let mut arguments = arguments.iter().filter(|(word, _)| !word.text().is_some_and(is_flag));
    let mut skips_any = false;
    for wanted in wanted.iter().filter(|word| !is_flag(word)) {
        if wanted == "*" {
            skips_any = true;
            continue;
        }
        loop {
            match arguments.next() {
                Some((Word::Unknown(_), false)) => return true,
                Some((Word::Text(text), _)) if wildcard(wanted, text) || synonyms.are_same(wanted, text) => {
                    break;
                }
                Some((Word::Text(text), _)) if synonyms.is_topic(text) => {}
                Some((Word::Glob(glob), _)) if glob == wanted || pattern::matches(glob, wanted) => break,
                Some((_, may_be_value)) if *may_be_value || skips_any => {}
                _ => return false,
            }
        }
        skips_any = false;
    }
    true
}

fn spells_flag(flag: &str, word: &str) -> bool {
    let name = word.split_once('=').map_or(word, |(name, _)| name);
    let spells = |flag: &str| match (flag.strip_prefix("--"), name.starts_with("--")) {
        (Some(_), true) => name.len() > 3 && flag.starts_with(name),
        (None, false) => {
            flag.len() == 2 && name.starts_with('-') && name.contains(flag.trim_start_matches('-'))
        }
        _ => false,
    };
    let mut others = SAME_FLAGS.iter().filter(|same| same.contains(&flag)).flat_map(|same| same.iter());
    wildcard(flag, word) || flag == name || spells(flag) || others.any(|other| spells(other))
}
