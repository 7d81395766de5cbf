//! Shells, and wrappers whose command is more than their last operands.

use crate::invocation::{Arg, Code, Gap, Stream, Value};
use crate::programs::acts;
use crate::programs::call::Call;
use crate::programs::table::{Block, listed};
use crate::programs::words::{self, text};
use crate::{EffectKind, split_words};

/// Holds a found path in a script that `find` or `xargs` pastes it into.
const ITEM: &str = "found_path";

pub fn shell(call: &mut Call, _: &str) {
    let mut args = call.operands().into_iter().peekable();
    let (mut inline, mut from_stdin, mut only_checks) = (false, false, false);
    while let Some(flag) = args.next_if(|arg| text(arg).is_some_and(|word| word.starts_with(['-', '+']))) {
        let word = words::prefix(flag);
        if matches!(word, "-" | "--") {
            break;
        }
        let mut is_known =
            listed("--login --norc --noprofile --posix --noediting --verbose --restricted", word);
        if !word.starts_with("--") {
            inline |= word.contains('c');
            from_stdin |= word.contains('s');
            if word.contains('n') {
                only_checks = word.starts_with('-');
            }
            only_checks &= !word.contains('i');
            is_known = word.chars().skip(1).all(|letter| "csnleuxvfoO".contains(letter));
            for _ in word.matches(['o', 'O']) {
                let option = args.next().and_then(text);
                is_known &=
                    option.is_some_and(|name| listed("pipefail errexit nounset xtrace errtrace", name));
            }
        } else if listed("--rcfile --init-file", word) {
            args.next();
        }
        if !is_known {
            call.unproven("is given a flag that changes how the shell reads commands");
        }
    }
    match args.next().filter(|_| inline || !from_stdin) {
        Some(script) if only_checks && !words::may_be_flag(script) => acts::read(call, script),
        Some(script) if inline => call.run_script(script, args.cloned().collect()),
        Some(script) => match code_in_file(call, script) {
            Some(code) => call.run_script(&code, Vec::new()),
            None => call.unproven("runs a script that phasewall cannot see into"),
        },
        None if only_checks => {}
        None => script_on_stdin(call, ""),
    }
}

/// The code in a file that is really a pipe. Any other file is reported as loaded.
pub fn code_in_file(call: &mut Call, file: &Arg) -> Option<Arg> {
    let piped =
        if text(file) == Some("-") { Some(call.stdin.clone()) } else { call.shell.piped(&file.value) };
    let value = match piped {
        Some(Stream::Text(code)) => Value::Text(code),
        Some(Stream::Unknown(Gap::Unseen)) => words::unknown(Gap::Unseen, false),
        Some(Stream::File(target)) => {
            call.report(EffectKind::Load(target));
            return None;
        }
        _ if listed("http://* https://*", words::prefix(file)) => words::unknown(Gap::Unseen, false),
        _ => {
            acts::execute(call, file);
            return None;
        }
    };
    Some(Arg { value, span: file.span })
}

pub fn script_on_stdin(call: &mut Call, _: &str) {
    match call.code_on_stdin() {
        Some(Arg { value: Value::Text(text), span }) => {
            call.start(Code::Script { text, span, parameters: Vec::new() }, Stream::Unknown(Gap::Anything));
        }
        Some(hidden) => call.hidden_code(&hidden),
        None if *call.stdin == Stream::Inherited && !call.has("-c --command") => {
            // Whatever is typed next would run unjudged.
            call.report(EffectKind::UnseenCode);
        }
        None => {}
    }
}

pub fn assignments_and_command(call: &mut Call, words: &[&Arg]) {
    let mut command = words;
    while let Some((word, rest)) = command.split_first() {
        match words::assignment(word).filter(|_| !words::spills_flags(word)) {
            Some((name, value)) => call.variables.push((name.to_owned(), value.value)),
            None if text(word) == Some("-") => {}
            None => break,
        }
        command = rest;
    }
    if command.is_empty() {
        call.report(EffectKind::ReadsVariable(None));
    }
    call.run_command(command);
}

pub fn env(call: &mut Call, _: &str) {
    let mut split = Vec::new();
    for line in call.values("-S --split-string") {
        let is_simple =
            text(&line).is_some_and(|line| !line.contains(['$', '\\', '#']) && !line.starts_with('-'));
        if !is_simple {
            call.hidden_code(&line);
        }
        split.extend(words_of(&words::sketch(&line, " "), &line));
    }
    let command: Vec<&Arg> = split.iter().chain(call.operands()).collect();
    assignments_and_command(call, &command);
}

/// Splits text by the shell's quoting, or by blanks where that fails.
pub fn words_of(line: &str, place: &Arg) -> Vec<Arg> {
    let words = split_words(line).unwrap_or_else(|| line.split_whitespace().map(str::to_owned).collect());
    words.into_iter().map(|word| words::literal(word, place)).collect()
}

/// A command that follows numbers and flags that are the wrapper's own.
pub fn numbers_and_command(call: &mut Call, words: &[&Arg]) {
    let is_own =
        |word: &&&Arg| text(word).is_some_and(|word| word.starts_with('-') || word.parse::<u32>().is_ok());
    call.run_command(words.get(words.iter().take_while(is_own).count()..).unwrap_or_default());
}

/// Judges the first word that names a known program, or holds a shell line, as a command.
pub fn stray_command(call: &mut Call, _: &str) {
    let operands = call.operands();
    let after_dashes = operands.iter().position(|word| text(word) == Some("--")).map(|at| at + 1);
    let is_flag = |word: &&Arg| words::prefix(word).starts_with('-');
    let is_program =
        |word: &&Arg| text(word).is_some_and(|word| Block::program(words::base_name(word)).is_some());
    let is_line = |word: &&Arg| {
        let first = text(word).and_then(|line| line.split_once(' ')).map(|(first, _)| first);
        first.is_some_and(|first| Block::program(first).is_some())
    };
    let start = after_dashes.or_else(|| operands.iter().position(|word| !is_flag(word) && is_program(word)));
    for line in operands.iter().take(start.map_or(usize::MAX, |start| start + 3)).filter(|word| is_line(word))
    {
        call.run_script(line, Vec::new());
    }
    call.run_command(start.and_then(|start| operands.get(start..)).unwrap_or_default());
    call.output = None;
}

pub fn flock(call: &mut Call, _: &str) {
    let operands = call.operands();
    let [lock, command @ ..] = operands.as_slice() else { return };
    if !command.is_empty() {
        call.touch(lock, EffectKind::Create);
    }
    match command {
        [flag, script] if matches!(text(flag), Some("-c" | "--command")) => {
            call.run_script(script, Vec::new())
        }
        _ => call.run_command(command),
    }
}

/// strace's other expressions can rewrite the arguments of a system call.
pub fn trace_filter(call: &mut Call, filter: &Arg) {
    if text(filter).is_none_or(|filter| {
        filter.contains('=') && !listed("trace=* signal=* status=* read=* write=*", filter)
    }) {
        call.unproven("may change what the command's system calls do");
    }
}

pub fn trace_file(call: &mut Call, file: &Arg) {
    match words::strip(file, "|").or_else(|| words::strip(file, "!")) {
        Some(command) => acts::helper(call, &command),
        None => call.touch(file, EffectKind::Edit),
    }
}

/// Starts `command` with `item` in place of each marker, or after its words.
pub fn run_for_items(call: &mut Call, command: &[&Arg], marker: Option<&str>, item: &Value) {
    let Some(name) = command.first() else { return };
    let is_shell = text(name).is_some_and(|name| listed("sh bash dash zsh", words::base_name(name)));
    let is_tame = matches!(item, Value::Paths { target, .. } if !call.may_be_planted(target));
    let mut args: Vec<Arg> = command.iter().copied().cloned().collect();
    let Some(marker) = marker else {
        args.push(Arg { value: item.clone(), span: name.span });
        return call.start(Code::Argv { args, first_word: call.position(name) }, Stream::Inherited);
    };
    for arg in &mut args {
        // A plain letter or digit may lie in the part of a word that is not known.
        let may_hold_marker = words::sketch(arg, "").contains(marker)
            || marker.chars().all(|letter| letter.is_alphanumeric() || "./-_:".contains(letter));
        if text(arg).is_none() && may_hold_marker {
            let start =
                words::prefix(arg).split(|letter| marker.starts_with(letter)).next().unwrap_or_default();
            let pieces = vec![start.to_owned(), String::new()];
            arg.value = Value::Unknown { pieces, gap: Gap::Anything, many: words::is_many(arg) };
        }
        let Some(word) = text(arg).filter(|word| word.contains(marker)) else { continue };
        arg.value = match item {
            Value::Text(item) => Value::Text(word.replace(marker, item)),
            _ if word == marker => item.clone(),
            _ if is_shell && is_tame => {
                call.variables.push((ITEM.to_owned(), item.clone()));
                let variable = format!("${{{ITEM}}}");
                Value::Text(
                    word.replace(&format!("'{marker}'"), &format!("\"{variable}\""))
                        .replace(marker, &variable),
                )
            }
            _ => {
                let gap = words::gap(&Arg { value: item.clone(), span: arg.span }).unwrap_or(Gap::Anything);
                Value::Unknown { pieces: word.split(marker).map(str::to_owned).collect(), gap, many: false }
            }
        };
    }
    call.start(Code::Argv { args, first_word: call.position(name) }, Stream::Inherited);
}

pub fn xargs(call: &mut Call, _: &str) {
    let command = call.operands();
    let replaces = call.flags("-I -J -i --replace").pop();
    let marker =
        replaces.map(|flag| flag.value.map_or("{}".to_owned(), |marker| words::sketch(&marker, "{}")));
    let marker = marker.as_deref().filter(|marker| !marker.is_empty());
    let many = marker.is_none();
    // A count after the marker makes it append its input again.
    let is_regrouped = call.has("-L -l --max-lines")
        || call.values("-n --max-args").iter().any(|count| text(count) != Some("1"));
    if !many && is_regrouped
        || call.values("-I -J -i --replace -n --max-args").iter().any(|value| text(value).is_none())
    {
        call.unproven("places its input in a way that phasewall does not follow");
    }
    let ends_at_lines =
        call.values("-d --delimiter").iter().all(|end| matches!(text(end), Some("\\n" | "\n")));
    let is_split_plainly = !call.has("-0 --null -d --delimiter -E -e --eof");
    let item = match call.stdin {
        _ if call.has("-a --arg-file") => words::unknown(Gap::Anything, many),
        Stream::Text(input)
            if is_split_plainly
                && input.len() < 1024
                && !input.contains(|letter: char| {
                    "'\"\\".contains(letter) || letter.is_whitespace() && !" \t\n".contains(letter)
                }) =>
        {
            return xargs_on_text(call, input, marker);
        }
        Stream::Paths(target) if ends_at_lines => Value::Paths { target: target.clone(), many },
        Stream::Unknown(gap) if ends_at_lines || *gap <= Gap::Numbers || *gap == Gap::Unseen => {
            words::unknown(*gap, many)
        }
        _ => words::unknown(Gap::Anything, many),
    };
    run_for_items(call, &command, marker, &item);
}

fn xargs_on_text(call: &mut Call, input: &str, marker: Option<&str>) {
    let command = call.operands();
    if marker.is_some() {
        for line in input.lines() {
            run_for_items(call, &command, marker, &Value::Text(line.trim_start().to_owned()));
        }
    } else if !command.is_empty() {
        let items: Vec<Arg> = input.split_whitespace().map(|item| call.implied(item)).collect();
        let count = call.value("-n --max-args").and_then(|count| text(&count)?.parse().ok());
        if call.has("-L -l --max-lines -s --max-chars") {
            call.unproven("groups its input in a way that phasewall does not follow");
        }
        for batch in
            items.chunks(count.unwrap_or(items.len()).max(1)).chain(items.is_empty().then_some(&[][..]))
        {
            let args = command.iter().copied().chain(batch).cloned().collect();
            call.start(
                Code::Argv { args, first_word: command.first().and_then(|name| call.position(name)) },
                Stream::Inherited,
            );
        }
    }
    call.output = None;
}

pub fn parallel(call: &mut Call, _: &str) {
    let operands = call.operands();
    let mut parts = operands.split(|word| words::prefix(word).starts_with(":::"));
    let command = parts.next().unwrap_or_default();
    let mut items: Vec<Arg> = parts.flatten().copied().take(64).cloned().collect();
    if items.is_empty() {
        items.push(Arg { value: words::unknown(Gap::Anything, false), span: call.cause.span });
    }
    for item in &items {
        let words = command.iter().copied().filter(|word| text(word) != Some("{}")).chain([item]);
        acts::line(call, &words.collect::<Vec<_>>());
    }
}
