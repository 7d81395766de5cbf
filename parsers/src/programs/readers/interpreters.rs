//! Interpreters: where their code comes from.

use super::inline;
use super::wrappers::code_in_file;
use crate::EffectKind;
use crate::invocation::Arg;
use crate::programs::acts;
use crate::programs::call::Call;
use crate::programs::table::listed;
use crate::programs::words::{self, text};

/// Python modules that are described like the programs of the same name.
const MODULES: &str =
    "json.tool pip pytest mypy ruff black flake8 pylint isort twine uv poetry coverage tox nox";
const SCRIPT: &str = "runs a script that phasewall cannot see into";

/// The code in `file`, or with none on stdin, as far as the line tells it. A real file is only reported.
fn source(call: &mut Call, file: Option<&Arg>) -> Option<Arg> {
    let Some(file) = file.filter(|file| text(file) != Some("-")) else { return call.code_on_stdin() };
    let code = code_in_file(call, file);
    if code.is_none() {
        acts::runs(call, SCRIPT);
        if text(file).is_some_and(|path| listed("manage.py artisan", words::base_name(path))) {
            super::sql::framework_task(call, "");
        }
    }
    code
}

/// Python reads no flag of its own after `-c` or `-m`, so its words are sorted here.
pub fn python(call: &mut Call, _: &str) {
    let operands = call.operands();
    let mut rest = operands.as_slice();
    while let Some((flag, after)) =
        rest.split_first().filter(|(flag, _)| words::prefix(flag).starts_with('-') && text(flag) != Some("-"))
    {
        rest = after;
        let letters = words::prefix(flag);
        let Some(at) = letters.find(['c', 'm', 'W', 'X']).filter(|_| !letters.starts_with("--")) else {
            continue;
        };
        let attached = (letters.len() > at + 1 || text(flag).is_none()).then(|| words::after(flag, at + 1));
        let Some(value) = attached.as_ref().or_else(|| rest.split_off_first().copied()) else { break };
        let is_plain = operands.first().is_some_and(|first| std::ptr::eq(*first, *flag)) && at == 1;
        match letters.get(at..=at) {
            Some("c") => return run_inline(call, value, "python", is_plain),
            Some("m") if is_plain && words::is_among(value, MODULES) => {
                acts::load(call, &call.implied("."));
                return call.run_command(&[&[value], rest].concat());
            }
            Some("m") if text(value) == Some("venv") => {
                let folders =
                    rest.iter().filter(|folder| text(folder).is_some_and(|name| !name.starts_with('-')));
                folders.for_each(|folder| call.touch(folder, EffectKind::Create));
                return acts::runs(call, "");
            }
            Some("m") => return acts::runs(call, ""),
            _ => {}
        }
    }
    let is_plain = rest.len() == operands.len();
    match source(call, rest.first().copied()) {
        Some(code) => run_inline(call, &code, "python", is_plain),
        None if rest.is_empty() || rest.first().copied().and_then(text) == Some("-") => acts::runs(call, ""),
        None => {}
    }
}

/// An interpreter that takes its code from `-e`, else a file, else stdin. The clause names the language.
pub fn interpret(call: &mut Call, language: &str) {
    let mut files = call.operands();
    let mut code = call.values(if language == "php" { "-r --run" } else { "-e -E --eval --print" });
    let prints = language == "javascript" && call.has("-p") || call.name.ends_with(" eval");
    if code.is_empty() {
        let first = (!files.is_empty()).then(|| files.remove(0));
        code.extend(if prints { first.cloned() } else { source(call, first) });
    }
    if code.is_empty() {
        acts::runs(call, "");
    }
    if let ([code], "node", [_], []) =
        (&code[..], &call.name[..], &call.words.flags[..], &call.words.unlisted[..])
        && inline::only_shows_json(call, code)
    {
        return;
    }
    if let ([code], "perl") = (&code[..], language)
        && inline::only_prints(call, code)
    {
        return;
    }
    code.iter().for_each(|code| run_inline(call, code, language, false));
    if let Some(flag) = call.flags("-i").pop().filter(|_| matches!(language, "perl" | "ruby")) {
        call.blame_flag(&flag);
        files.into_iter().for_each(|file| call.touch(file, EffectKind::Edit));
    }
}

/// `is_plain` is false if the interpreter has flags that could change what the code does.
fn run_inline(call: &mut Call, code: &Arg, language: &str, is_plain: bool) {
    let known = words::readings(code);
    if known.is_none() {
        call.hidden_code(code);
    }
    let source = words::sketch(code, "1");
    if is_plain && known.is_some_and(|all| all.iter().all(|source| inline::only_computes(call, code, source)))
    {
        // Python looks for modules in the current folder first.
        return acts::load(call, &call.implied("."));
    }
    acts::runs(call, "");
    inline::scan(call, code, &source, language);
    call.output = None;
}
