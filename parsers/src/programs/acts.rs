//! The vocabulary of the tables: each act, and the effects that it stands for.

use super::call::Call;
use super::readers;
use super::table::listed;
use super::words::{self, text};
use crate::invocation::{Arg, Gap, Stream, Value};
use crate::{EffectKind, Target};

/// Names that tools give to what they build or report, and that nobody edits.
const PRODUCTS: &str = "*.o *.a *.so *.dylib *.exe *.out *.bin *.wasm *.test *.class *.jar *.log *.prof *.pprof \
    *.cov *.lcov *.info *.pdf *.tar *.tgz *.gz *.bz2 *.xz *.zst *.zip *.7z *.whl *.bundle *report* *junit* \
    *coverage* *results*";

#[derive(Clone, Copy)]
pub enum Act {
    /// Does not depend on a word. It is handed the clause that follows it in the table.
    Whole(fn(&mut Call, &str)),
    /// Applies to each word in turn.
    Each(fn(&mut Call, &Arg)),
    /// Applies to the words together.
    All(fn(&mut Call, &[&Arg])),
}

/// Splits `fetch, irreversible "drops it"` into names and their clauses.
pub fn split(mut acts: &str) -> impl Iterator<Item = (&str, &str)> {
    std::iter::from_fn(move || {
        let end = acts.find([',', ' ']).unwrap_or(acts.len());
        let (name, rest) = acts.split_at(end);
        let (clause, rest) =
            rest.strip_prefix(" \"").and_then(|rest| rest.split_once('"')).unwrap_or(("", rest));
        acts = rest.trim_start_matches([',', ' ']);
        (!name.is_empty()).then_some((name, clause))
    })
}

pub fn perform(call: &mut Call, acts: &str, words: &[&Arg]) {
    for (name, clause) in split(acts) {
        match named(name) {
            Some(Act::Whole(act)) => act(call, clause),
            Some(Act::Each(act)) => words.iter().for_each(|word| act(call, word)),
            Some(Act::All(act)) => act(call, words),
            None => call.unproven("has a faulty entry in phasewall's tables"),
        }
    }
}

pub fn named(name: &str) -> Option<Act> {
    use Act::{All, Each, Whole};
    Some(match name {
        "read" => Each(read),
        "inspect" => Each(|call, file| call.touch(file, EffectKind::Inspect)),
        "load" => Each(load),
        "send" => Each(send),
        "create" => Each(|call, file| call.touch(file, EffectKind::Create)),
        "edit" => Each(|call, file| call.touch(file, EffectKind::Edit)),
        "output" => Each(output),
        "produce" => Each(produce),
        "fill" => Each(fill),
        "remove" => Each(|call, file| remove(call, file, false)),
        "remove-tree" => Each(|call, file| remove(call, file, true)),
        "metadata" => {
            Each(|call, file| call.touch(file, |target| EffectKind::Metadata { target, recursive: false }))
        }
        "metadata-tree" => {
            Each(|call, file| call.touch(file, |target| EffectKind::Metadata { target, recursive: true }))
        }
        "enter" => Each(|call, folder| call.folders = Some(call.targets(folder))),
        "set" => Each(set),
        "script" => Each(|call, script| call.run_script(script, Vec::new())),
        "helper" => Each(helper),
        "command" => All(|call, command| call.run_command(command)),
        "line" => All(line),
        "elsewhere" => Whole(|call, _| call.elsewhere = true),
        "unknown" => Whole(|call, _| super::unknown::describe(call, true)),
        "listed-flags" => Whole(listed_flags),
        "nothing" => Whole(|_, _| {}),
        "fetch" => Whole(|call, _| call.report(EffectKind::Fetch)),
        "remote" => Whole(|call, _| call.report(EffectKind::Remote { publishes: false })),
        "publish" => Whole(|call, _| call.report(EffectKind::Remote { publishes: true })),
        "git-state" => Whole(|call, _| call.touch(&call.implied("."), EffectKind::GitState)),
        "runs" => Whole(runs),
        "unproven" => Whole(|call, reason| call.unproven(reason)),
        "irreversible" => Whole(|call, loss| call.irreversible(loss)),
        "guard" => Whole(|call, how| call.changes_guard(how)),
        "secret" => Whole(|call, what| call.report(EffectKind::ShowsSecret(what.to_owned()))),
        "agent" => Whole(|call, _| call.report(EffectKind::AgentCommand)),
        "signal-any" => Whole(|call, _| call.report(EffectKind::Signal(None))),
        _ => return readers::named(name),
    })
}

/// For a mode that is harmless only with the flags that its entry lists.
fn listed_flags(call: &mut Call, _: &str) {
    if !call.words.unlisted.is_empty() {
        call.unproven("is given a flag that phasewall does not know");
    }
}

/// What a `prints` line says of the output.
pub fn printed(call: &Call, prints: &str) -> Option<Stream> {
    Some(match prints {
        "" => Stream::Unknown(Gap::Anything),
        "digits" => Stream::Unknown(Gap::Digits),
        "numbers" => Stream::Unknown(Gap::Numbers),
        "names" => Stream::Unknown(Gap::NoFlag),
        "digests" => Stream::Keyed { key: Gap::NoFlag, end: ' ' },
        "unseen" => Stream::Unknown(Gap::Unseen),
        "paths" => match call.targets(&call.implied(".")).as_slice() {
            [folder] => Stream::Paths(words::below(folder.clone(), &[])),
            _ => Stream::Unknown(Gap::NoFlag),
        },
        "input" => call.stdin.clone(),
        "lines" => some_lines(call, call.words.operands.is_empty()),
        _ => return None,
    })
}

/// The output of a filter that passes whole lines of its input.
pub fn some_lines(call: &Call, reads_stdin: bool) -> Stream {
    match call.stdin {
        Stream::Paths(_) | Stream::Keyed { .. } | Stream::Unknown(_) if reads_stdin => call.stdin.clone(),
        _ => Stream::Unknown(Gap::Anything),
    }
}

pub fn read(call: &mut Call, file: &Arg) {
    if text(file) != Some("-") {
        call.touch(file, EffectKind::Read);
    }
}

pub fn load(call: &mut Call, file: &Arg) {
    // A test's name may follow its file, as in `tests/app.py::test_one`.
    match text(file).and_then(|word| word.split_once("::")) {
        Some((path, _)) => call.touch(&words::literal(path, file), EffectKind::Load),
        None => call.touch(file, EffectKind::Load),
    }
}

/// Loads a file as a program, which nobody has seen if the same line downloads it.
pub fn execute(call: &mut Call, file: &Arg) {
    load(call, file);
    if call.targets(file).iter().any(|target| call.shell.was_downloaded(target)) {
        call.report(EffectKind::UnseenCode);
    }
}

/// `@FILE` and `NAME=@FILE` stand for the file's contents.
fn send(call: &mut Call, data: &Arg) {
    let start = words::prefix(data);
    let at =
        start.find(['@', '<']).filter(|&at| !start.get(..at).unwrap_or_default().contains([' ', '{', '"']));
    if let Some(at) = at {
        let file = words::after(data, at + 1);
        let without_type =
            text(&file).and_then(|path| path.split_once(';')).map(|(path, _)| words::literal(path, data));
        read(call, &without_type.unwrap_or(file));
    }
}

pub fn output(call: &mut Call, file: &Arg) {
    if text(file) != Some("-") {
        call.touch(file, EffectKind::Edit);
    }
}

/// A tool's own product is a new file, unless it takes the place of what may be source.
pub fn produce(call: &mut Call, file: &Arg) {
    if text(file) == Some("-") {
        return;
    }
    for target in call.targets(file) {
        let is_new = matches!(&target, Target::Path(path) if {
            let (name, surroundings) = (words::base_name(path), call.shell.surroundings());
            let is_product = !path.starts_with("/dev/") && (listed(PRODUCTS, name) || is_binary_name(name));
            is_product || !surroundings.exists(path) || surroundings.is_folder(path)
        });
        call.report(if is_new { EffectKind::Create(target) } else { EffectKind::Edit(target) });
    }
}

fn is_binary_name(name: &str) -> bool {
    !name.contains(|letter: char| letter == '.' || letter.is_uppercase())
}

/// Writes files of its own choosing below a folder.
pub fn fill(call: &mut Call, folder: &Arg) {
    call.touch(folder, |folder| EffectKind::Edit(words::below(folder, &[])));
}

pub fn remove(call: &mut Call, file: &Arg, recursive: bool) {
    // An empty name is an error, and not the current folder.
    if text(file) != Some("") {
        call.touch(file, |target| EffectKind::Remove { target, recursive });
    }
}

fn set(call: &mut Call, assignment: &Arg) {
    if let Some((name, value)) = words::assignment(assignment) {
        call.variables.push((name.to_owned(), value.value));
    }
}

/// A command that the program calls on for part of its work, with arguments of its own.
pub fn helper(call: &mut Call, command: &Arg) {
    call.unproven("makes it run another program");
    let own = (call.output.take(), call.relays_output);
    call.run_script(command, Vec::new());
    (call.output, call.relays_output) = own;
}

/// Words that are joined with spaces and handed to a shell.
pub fn line(call: &mut Call, parts: &[&Arg]) {
    let Some(first) = parts.first() else { return };
    let text = parts.iter().map(|part| words::sketch(part, "\0")).collect::<Vec<_>>().join(" ");
    let is_exact = |part: &&&Arg| !matches!(part.value, Value::Glob { .. });
    let value = match parts.iter().filter(is_exact).filter_map(|part| words::gap(part)).reduce(Gap::or) {
        Some(gap) => {
            Value::Unknown { pieces: text.split('\0').map(str::to_owned).collect(), gap, many: false }
        }
        None => Value::Text(text),
    };
    call.run_script(&Arg { value, span: first.span }, Vec::new());
}

pub fn runs(call: &mut Call, reason: &str) {
    call.touch(&call.implied("."), EffectKind::Load);
    call.unproven(if reason.is_empty() { "runs code that phasewall cannot see into" } else { reason });
}
