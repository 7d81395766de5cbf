//! Inline code in Python, JavaScript, Perl, Ruby and PHP: the calls in it that delete, write or run.
//!
//! This finds what the code plainly says, so that strings and comments raise no alarm. It proves nothing.

mod perl;
mod pure;
mod tokens;

pub use perl::only_prints;
pub use pure::{only_computes, only_shows_json};
use tokens::Token;

use super::sql;
use crate::invocation::{Arg, Code, Gap, Stream, Value};
use crate::programs::acts;
use crate::programs::call::Call;
use crate::programs::table::listed;
use crate::programs::words;
use crate::{EffectKind, Target};

const REMOVES_TREE: &str = "rmtree remove_tree rm_rf rm_r remove_dir remove_entry remove_entry_secure rimraf \
                            rimrafSync removeSync emptyDir emptyDirSync";
/// These remove a tree if their options say `recursive`.
const REMOVES: &str = "unlink unlinkSync rm rmSync rmdir rmdirSync remove";
const WRITES: &str = "writeFile writeFileSync appendFile appendFileSync createWriteStream writeTextFileSync \
                      file_put_contents write_text write_bytes";
const MOVES: &str = "rename renameSync replace move mv";
const COPIES: &str = "copy copy2 copyfile copyFile copyFileSync cpSync cp";
const FILE_MODULES: &str = "os shutil fs promises FileUtils File Deno";
const RUNS: &str = "system popen exec execSync execFileSync spawn spawnSync shell_exec passthru run call check_call \
                    check_output getoutput Popen";
const QUERIES: &str = "execute executescript exec query do";
const EVALUATES: &str = "eval exec Function";
const DOWNLOADS: &str = "urlopen fetch requests b64decode atob";
/// With one of these in the code, a path that it works out is most likely a temp folder of its own.
const MAKES_TEMP: &str = "mkdtemp mkdtempSync mktmpdir TemporaryDirectory tempdir";
/// How far a call's arguments are looked through, which keeps the scan linear.
const MAX_ARGUMENT_TOKENS: usize = 64;

pub fn scan(call: &mut Call, code: &Arg, source: &str, language: &str) {
    let tokens = tokens::of(source, language);
    let mentions =
        |names| tokens.iter().any(|token| matches!(token, Token::Name(name) if listed(names, name)));
    let (makes_temp, downloads) = (
        mentions(MAKES_TEMP),
        mentions(DOWNLOADS) || words::is_unseen(call.stdin) && mentions("stdin STDIN readFileSync"),
    );
    let imports_subprocess = mentions("subprocess");
    let mut constants = std::collections::BTreeMap::new();
    let mut aliases = std::collections::BTreeMap::new();
    call.blame_word(code);
    for (at, token) in tokens.iter().enumerate() {
        let (before, after) =
            (tokens.get(..at).unwrap_or_default(), tokens.get(at + 1..).unwrap_or_default());
        let name = match token {
            Token::Command(line) => {
                call.run_script(&words::literal(line, code), Vec::new());
                continue;
            }
            Token::Name(name) => aliases.get(name).copied().unwrap_or(*name),
            _ => continue,
        };
        if let [Token::Name("as") | Token::Mark(':'), Token::Name(alias), ..] = after
            && (listed(REMOVES_TREE, name) || listed("subprocess os system execSync rmSync", name))
        {
            aliases.insert(*alias, name);
        }
        if let [Token::Mark('='), value @ ..] = after {
            constants.insert(name, literal(value, &constants));
            continue;
        }
        let arguments = match after {
            [Token::Mark('('), arguments @ ..] => arguments,
            [Token::Name(_), ..] if name == "open" && language == "perl" => after,
            [Token::Text(_), ..] if matches!(language, "perl" | "ruby") => after,
            _ => continue,
        };
        let arguments = within_call(arguments);
        let receiver = match before {
            [
                ..,
                Token::Name("Path"),
                Token::Mark('('),
                Token::Text(path),
                Token::Mark(')'),
                Token::Mark('.'),
            ] => Some(path.clone()),
            [.., Token::Name(variable), Token::Mark('.')] => constants.get(variable).cloned().flatten(),
            _ => None,
        };
        let first = literal(arguments, &constants);
        // A path's own `open` is given the mode first.
        let modes = arguments.get(usize::from(receiver.is_none())..).unwrap_or_default();
        let file = receiver.or(first.clone()).map(|path| at_home(call, path, code));
        let is_method = matches!(before, [.., Token::Mark('.')]);
        let is_of = |modules| matches!(before, [.., Token::Name(module), Token::Mark('.')] if listed(modules, aliases.get(module).unwrap_or(module)));

        if listed(REMOVES_TREE, name)
            || listed(REMOVES, name) && arguments.contains(&Token::Name("recursive"))
        {
            match &file {
                Some(file) => acts::remove(call, file, true),
                None if makes_temp => {}
                None => call.report(EffectKind::Remove { target: Target::Unknown, recursive: true }),
            }
        } else if listed(REMOVES, name) && (name != "remove" || is_of("os")) {
            file.iter().for_each(|file| acts::remove(call, file, false));
        } else if name == "open" && language == "perl" {
            perl_output(arguments)
                .into_iter()
                .for_each(|path| call.touch(&at_home(call, path, code), EffectKind::Edit));
        } else if listed(WRITES, name)
            || listed("open openSync", name) && opens_to_write(modes)
            || name == "write" && is_of("File Bun")
            || listed("input FileInput", name) && arguments.contains(&Token::Name("inplace"))
        {
            // No edit tool can make a binary file.
            let is_binary = name == "write_bytes" || modes.contains(&Token::Text("wb".to_owned()));
            let write = if is_binary { acts::produce } else { acts::output };
            file.iter().for_each(|file| write(call, file));
        } else if (listed(MOVES, name) || listed(COPIES, name))
            && (is_of(FILE_MODULES) || name.ends_with("Sync") || !is_method && listed("rename move mv", name))
        {
            let second = arguments.splitn(2, |token| *token == Token::Mark(',')).nth(1);
            let destination = second.and_then(|second| literal(second, &constants));
            if let Some((file, destination)) = file.as_ref().zip(destination) {
                transfer(call, file, &at_home(call, destination, code), listed(MOVES, name));
            }
        } else if listed("open readFileSync read_text file_get_contents", name) {
            file.iter().for_each(|file| acts::read(call, file));
        }
        if listed(QUERIES, name) && is_method {
            first.iter().for_each(|query| sql::report_losses(call, query));
        }
        if listed(EVALUATES, name) && !is_method && first.is_none() && downloads {
            call.report(EffectKind::UnseenCode);
        }
        let is_theirs = !listed("run call exec", name)
            || is_of("subprocess sp cp child_process")
            || !is_method && (language != "python" || imports_subprocess)
            || matches!(before, [.., Token::Mark(')'), Token::Mark('.')]) && language == "javascript";
        if listed(RUNS, name) && is_theirs || name == "execute" && is_of("os") {
            run(call, code, first, arguments);
        }
    }
}

fn transfer(call: &mut Call, source: &Arg, destination: &Arg, moves: bool) {
    for from in call.targets(source) {
        call.touch(destination, |to| {
            let from = from.clone();
            if moves {
                EffectKind::Move { from, to, into: true }
            } else {
                EffectKind::Copy { from, to, into: true }
            }
        });
    }
}

/// The file of Perl's `open HANDLE, ">FILE"` or `open HANDLE, ">", "FILE"`.
fn perl_output(arguments: &[Token]) -> Option<String> {
    let (mode, rest) = match arguments.splitn(2, |token| *token == Token::Mark(',')).nth(1)? {
        [Token::Text(mode), rest @ ..] if mode.starts_with(['>', '+']) => (mode, rest),
        _ => return None,
    };
    match rest {
        [Token::Mark(','), Token::Text(path), ..] => Some(path.clone()),
        [Token::Mark(','), ..] => None,
        _ => Some(mode.trim_start_matches(['>', '+', '<', ' ']).to_owned())
            .filter(|path| !path.starts_with('&')),
    }
}

/// A line for the shell, or a program and its arguments in a list.
fn run(call: &mut Call, code: &Arg, first: Option<String>, arguments: &[Token]) {
    let partly = |start: &str| {
        let pieces = vec![start.to_owned(), String::new()];
        Arg { value: Value::Unknown { pieces, gap: Gap::NoFlag, many: false }, span: code.span }
    };
    let word = |item: &[Token]| match item {
        [Token::Text(word)] => words::literal(word, code),
        [Token::Text(start), ..] => partly(start.split(['%', '{']).next().unwrap_or_default()),
        [Token::Template(text), ..] => partly(text.split(['{', '$', '#']).next().unwrap_or_default()),
        _ => partly(""),
    };
    let is_option =
        |item: &&[Token]| matches!(item, [Token::Mark('{'), ..] | [_, Token::Mark('=' | ':'), ..]);
    let bare: Vec<Token> =
        arguments.iter().filter(|token| !matches!(token, Token::Mark('[' | ']' | '\n'))).cloned().collect();
    let items = bare.split(|token| *token == Token::Mark(',')).filter(|item| !item.is_empty());
    let args: Vec<Arg> = items.take_while(|item| !is_option(item)).map(word).collect();
    let is_list =
        arguments.contains(&Token::Mark('[')) || args.get(1).is_some_and(|next| words::text(next).is_some());
    match (args.first(), first) {
        (Some(name), _) if is_list && words::text(name).is_some() => {
            call.start(Code::Argv { args, first_word: None }, Stream::Unknown(Gap::Anything));
        }
        (_, Some(line)) => call.run_script(&words::literal(line, code), Vec::new()),
        (Some(line), None) if !words::prefix(line).is_empty() => call.run_script(line, Vec::new()),
        _ => {}
    }
}

fn within_call<'a, 'b>(tokens: &'a [Token<'b>]) -> &'a [Token<'b>] {
    let mut depth = 0usize;
    let is_inside = |token: &&Token| {
        match token {
            Token::Mark('(') => depth += 1,
            Token::Mark(')') if depth > 0 => depth -= 1,
            Token::Mark(')' | ';') => return false,
            _ => {}
        }
        true
    };
    tokens.split_at(tokens.iter().take(MAX_ARGUMENT_TOKENS).take_while(is_inside).count()).0
}

/// The text that an expression begins with, if nothing is joined to it.
fn literal(tokens: &[Token], constants: &std::collections::BTreeMap<&str, Option<String>>) -> Option<String> {
    let stands_alone =
        |rest: &[Token]| matches!(rest.first(), None | Some(Token::Mark(',' | ')' | ';' | '\n' | '}')));
    match tokens {
        [Token::Name("pathlib" | "os" | "path"), Token::Mark('.'), rest @ ..] => {
            literal(rest.get(..rest.len().min(8))?, constants)
        }
        [
            Token::Name("Path" | "expanduser"),
            Token::Mark('('),
            Token::Text(text),
            Token::Mark(')'),
            rest @ ..,
        ]
        | [Token::Text(text), rest @ ..] => stands_alone(rest).then(|| text.clone()),
        [Token::Name("file"), Token::Mark('='), Token::Text(text), rest @ ..] => {
            stands_alone(rest).then(|| text.clone())
        }
        [Token::Name(name), rest @ ..] if stands_alone(rest) => constants.get(name).cloned().flatten(),
        _ => None,
    }
}

fn opens_to_write(arguments: &[Token]) -> bool {
    let is_mode = |mode: &str| {
        mode.len() < 4
            && mode.contains(['w', 'a', 'x', '+', '>'])
            && mode.chars().all(|c| "rwaxbt+>".contains(c))
    };
    arguments.iter().any(|token| matches!(token, Token::Text(mode) if is_mode(mode)))
}

fn at_home(call: &Call, path: String, code: &Arg) -> Arg {
    let home = path
        .strip_prefix('~')
        .filter(|rest| rest.is_empty() || rest.starts_with('/'))
        .zip(call.shell.surroundings().variable("HOME"));
    words::literal(home.map(|(rest, home)| format!("{home}{rest}")).unwrap_or(path), code)
}
