//! What programs do with their words.
//!
//! Each program is an entry under `tables/`. [`options`] sorts a command's words by that entry, and the
//! entry's [`acts`] turn them into effects. What a table cannot say is an act in [`readers`].

mod acts;
mod call;
#[cfg(test)]
mod examples;
mod options;
mod readers;
mod streams;
mod synonyms;
mod table;
mod unknown;
mod variables;
mod words;

use self::call::Call;
use self::options::{Doubt, Parsed};
use self::table::{Block, OperandRule, Rules};
use crate::Target;
use crate::invocation::{Arg, Gap, Invocation, Shell, Stream, Value};

pub use synonyms::Synonyms;
pub use variables::{may_be_heeded, names_a_place};

const SYSTEM_FOLDERS: [&str; 7] =
    ["/bin", "/sbin", "/usr/bin", "/usr/sbin", "/usr/local/bin", "/usr/local/sbin", "/opt/homebrew/bin"];

/// The bare name of a program that is named by its path in a system folder.
pub fn system_name(path: &str) -> Option<&str> {
    path.rsplit_once('/').filter(|(folder, _)| SYSTEM_FOLDERS.contains(folder)).map(|(_, name)| name)
}

/// What a search for a program prints. It names the system's copy, so `$(which rm)` is judged as `rm`.
pub fn located(name: &str) -> Stream {
    // A function can have any name, and is printed as it is.
    if name.starts_with('-')
        || !name.chars().all(|next| next.is_ascii_alphanumeric() || "/._+-".contains(next))
    {
        return Stream::Unknown(Gap::Anything);
    }
    if name.contains('/') {
        return Stream::Unknown(Gap::NoFlag);
    }
    Stream::Paths(Target::Path(format!("/usr/bin/{name}")))
}

/// Reports the effects of one external command, and returns what is known of its output.
pub fn describe(invocation: &Invocation, shell: &mut dyn Shell) -> Stream {
    let Some(program) = invocation.args.first() else { return Stream::Text(String::new()) };
    let written = match &program.value {
        Value::Paths { target: Target::Path(path), .. } => path.clone(),
        _ => words::sketch(program, "…"),
    };
    let name = words::base_name(&written);
    let is_installed = words::text(program).is_some() && (name == written || system_name(&written).is_some());
    let entry = entry(name);
    let parsed = entry.map(|entry| options::parse(entry, &invocation.args)).unwrap_or_default();

    let mut call = Call::new(invocation, name, parsed, shell);
    let is_described = entry.is_some() && call.words.rules.does != "unknown";
    let enough_operands = call.words.rules.input;
    let stranger = variables::judge(&mut call, &invocation.variables);
    if !is_installed {
        // A namesake of a known program is not trusted to do less than it, and is assumed to do as much.
        unknown::describe_path(&mut call, program);
    }
    match entry {
        Some(_) => apply(&mut call),
        None => unknown::describe(&mut call, is_installed),
    }
    if call.is_unproven {
        heed_telling_words(&mut call, name, is_described);
    }
    variables::report_stranger(&mut call, stranger);
    streams::note_input(&mut call, enough_operands);
    let is_as_described = is_installed && (call.relays_output || streams::output_is_as_described(&call));
    match call.output.filter(|output| is_as_described || words::is_unseen(output)) {
        None | Some(Stream::Unknown(Gap::Anything)) if words::is_unseen(&invocation.stdin) => {
            invocation.stdin.clone()
        }
        output => output.unwrap_or(Stream::Unknown(Gap::Anything)),
    }
}

/// Reads the words of an unproven program once more, by `tables/telling.table`.
fn heed_telling_words(call: &mut Call, name: &str, is_described: bool) {
    let Some(case) = Block::case_in("telling-words", name) else { return };
    if !(is_described && case.is_fallback()) {
        let own = std::mem::replace(&mut call.words, options::parse(case, call.args));
        let (rules, output) = (std::mem::take(&mut call.words.rules), call.output.take());
        call.blame_program();
        follow(call, &rules);
        (call.words, call.output) = (own, output);
    }
}

pub fn without_version(name: &str) -> &str {
    name.trim_end_matches(|letter: char| letter.is_ascii_digit() || matches!(letter, '.' | '-'))
}

/// Finds `python3.12` under `python`, and `mkfs.ext4` under `mkfs.*`.
fn entry(name: &str) -> Option<Block> {
    let unversioned = || Block::program(&format!("{}#", without_version(name)));
    let family = || Block::program(&format!("{}.*", name.split_once('.')?.0));
    Block::program(name).or_else(unversioned).or_else(family)
}

fn apply(call: &mut Call) {
    // Flags that move it come first, since the other paths are relative to where it ends up.
    let mut flags: Vec<_> = call.words.flags.iter().filter(|flag| !flag.acts.is_empty()).cloned().collect();
    flags.sort_by_key(|flag| !flag.acts.starts_with("enter"));
    for flag in flags {
        call.blame_flag(&flag);
        acts::perform(call, flag.acts, flag.value.as_ref().as_slice());
    }
    call.blame_program();
    let here = call.implied(".");
    for always in std::mem::take(&mut call.words.always) {
        acts::perform(call, always, &[&here]);
    }

    let rules = std::mem::take(&mut call.words.rules);
    if !call.words.only_answers {
        follow(call, &rules);
    } else if acts::split(rules.does).any(|(act, _)| act == "runs") {
        // A tool that runs a folder's code may read its plugins and settings before it answers.
        acts::load(call, &here);
    }
    report_doubts(call);
}

/// Follows the first `with` block whose condition holds: a flag, `$N` for that many operands, or
/// `$N=PATTERN`. A block whose flag may not count is followed as well as what would apply without it.
fn follow(call: &mut Call, rules: &Rules) {
    for &mode in &rules.modes {
        if let Some(flag) = call.switched_on(mode.words().filter(|word| word.starts_with('-'))) {
            let cause = call.cause.clone();
            call.cause.by = format!("{} {}", cause.by, flag.name);
            let mode = Rules::of(mode);
            follow(call, &mode);
            if !(flag.may_not_count || mode.syntax.negatable && may_hide_flags(&call.words)) {
                return;
            }
            (call.cause, call.output) = (cause, None);
        }
        let mut conditions = mode.words().filter_map(|word| word.strip_prefix('$'));
        if conditions.any(|condition| has_operand(call, condition)) {
            return follow(call, &Rules::of(mode));
        }
    }
    perform(call, rules);
}

fn may_hide_flags(parsed: &Parsed) -> bool {
    let mut before_dashes = parsed.operands.iter().take(parsed.dashes.unwrap_or(usize::MAX));
    before_dashes.any(|arg| words::may_be_flag(arg))
}

fn perform(call: &mut Call, rules: &Rules) {
    let here = call.implied(".");
    if rules.fault.is_some() {
        call.unproven("has a faulty entry in phasewall's tables");
    }
    let cause = call.cause.clone();
    acts::perform(call, rules.does, &[&here]);
    for rule in &rules.operands {
        call.cause = cause.clone();
        let operands = operands_for(&call.words, rule);
        if !operands.is_empty() {
            acts::perform(call, rule.acts, &operands);
        }
    }
    if call.output.is_none() {
        call.output = acts::printed(call, rules.prints);
    }
}

fn has_operand(call: &Call, condition: &str) -> bool {
    let operands = &call.words.operands;
    let Some((place, pattern)) = condition.split_once('=') else {
        let is_enough = condition.parse().is_ok_and(|count: usize| operands.len() >= count);
        return is_enough || operands.iter().any(|operand| words::is_many(operand));
    };
    let fits = |operand: &&Arg| table::matches(pattern, &words::sketch(operand, "\0"));
    match place.parse::<usize>() {
        Ok(place) => operands.get(place.saturating_sub(1)).is_some_and(fits),
        Err(_) => operands.iter().any(fits),
    }
}

/// The operands that may stand where a rule applies, given that some may be several words or none.
fn operands_for<'a>(words: &Parsed<'a>, rule: &OperandRule) -> Vec<&'a Arg> {
    let mut loose = 0;
    let mut found = Vec::new();
    for (place, &operand) in words.operands.iter().enumerate() {
        let earliest = place - loose;
        loose += usize::from(words::is_many(operand));
        if (place >= rule.first || loose > 0) && (rule.onwards || earliest <= rule.first) {
            found.push(operand);
        }
    }
    found
}

fn report_doubts(call: &mut Call) {
    for (doubt, arg) in std::mem::take(&mut call.words.doubts) {
        call.blame_word(arg);
        call.cause.normal_job = matches!(doubt, Doubt::UnknownFlag | Doubt::UnknownCommand);
        call.unproven(match doubt {
            Doubt::UnknownFlag => "is given a flag that phasewall does not know",
            Doubt::PossibleFlag => {
                "is given a word that is known only when the line runs, and could be a flag"
            }
            Doubt::UnknownCommand => "is given a subcommand that phasewall does not know",
            Doubt::PossibleCommand => "is given words from which its subcommand cannot be told",
        });
    }
}
