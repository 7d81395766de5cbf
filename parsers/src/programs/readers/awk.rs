//! awk programs.

use super::cursor::Cursor;
use super::filters::first_fields;
use super::wrappers::code_in_file;
use crate::invocation::{Arg, Gap, Stream, Value};
use crate::programs::acts;
use crate::programs::call::Call;
use crate::programs::options::Flag;
use crate::programs::table::listed;
use crate::programs::words::{self, text};
use crate::{EffectKind, Target};

#[derive(Debug, Clone, Copy, PartialEq)]
enum Token<'a> {
    Word(&'a str),
    Text(&'a str),
    Pattern,
    Sign(char),
    Or,
    /// `++` or `--`.
    Step,
}

pub fn awk(call: &mut Call, _: &str) {
    let mut files = call.operands();
    let mut parts = call.values("-e --source");
    let mut in_place = false;
    for file in call.values("-f --file -E --exec -i --include") {
        if text(&file).is_some_and(|name| name.starts_with("inplace")) && call.has("-i --include") {
            // gawk looks for it in the current folder first, and the program can choose other files.
            call.unproven("loads code that rewrites the files which its program names");
            in_place = true;
        } else if let Some(program) = code_in_file(call, &file) {
            parts.push(program);
        } else {
            call.unproven("runs a script that phasewall cannot see into");
        }
    }
    if !call.has("-e --source -f --file -E --exec") && !files.is_empty() {
        parts.push(files.remove(0).clone());
    }
    if call.name != "gawk" && hides_program(call, &files) {
        call.unproven("is given a flag that BSD's awk skips, so that another word is its program");
    }
    for part in &parts {
        call.blame_word(part);
        // A newline among line numbers could end a comment.
        let readings = words::readings(part)
            .or_else(|| words::readings_with_lines(part).filter(|_| !words::sketch(part, "").contains('#')));
        match readings
            .as_ref()
            .map(|all| all.iter().map(|program| tokens(program)).collect::<Option<Vec<_>>>())
        {
            Some(Some(all)) => all.iter().for_each(|tokens| read_program(call, tokens, parts.len() > 1)),
            Some(None) => call.unproven("is given a program that phasewall cannot read"),
            None => call.unproven("is given a program that is known only when the line runs"),
        }
    }
    for file in files
        .into_iter()
        .filter(|file| words::assignment(file).is_none_or(|(name, _)| name.contains(['/', '.'])))
    {
        call.touch(file, if in_place { EffectKind::Edit } else { EffectKind::Read });
    }
    let program: String = parts.iter().map(|part| words::sketch(part, "?").replace(' ', "")).collect();
    let separator = call.value("-F").map_or(" ".to_owned(), |separator| words::sketch(&separator, "?"));
    let picks_first = program == "{print$1}" && call.words.operands.len() == 1;
    let separators = if separator == " " { " \t" } else { &separator };
    call.output = first_fields(call, separators)
        .filter(|_| picks_first && separator.len() == 1)
        .or_else(|| line_numbers(call));
}

fn hides_program(call: &Call, files: &[&Arg]) -> bool {
    let has_own_word = |flag: &Flag| flag.value.as_ref().is_some_and(|value| value.span != flag.span);
    call.flags("--assign --field-separator").iter().any(has_own_word)
        || call.has("-e --source --file -E --exec") && !files.is_empty()
}

/// `/PATTERN/ { print NR }` prints nothing but the numbers of lines, unless a variable is set.
fn line_numbers(call: &Call) -> Option<Stream> {
    use Token::{Pattern, Sign, Word};
    let (program, files) = call.words.operands.split_first().filter(|_| call.words.flags.is_empty())?;
    let may_assign = |file: &&Arg| text(file).is_none_or(|name| name.contains('='));
    match tokens(text(program).filter(|_| !files.iter().any(may_assign))?)?.as_slice() {
        [Pattern, Sign('{'), Word("print"), Word("NR"), Sign('}')] => Some(Stream::Unknown(Gap::Numbers)),
        [Word("END"), Sign('{'), Word("print"), Word("NR"), Sign('}')]
        | [Pattern, Sign('{'), Word("print"), Word("NR"), Sign(';'), Word("exit"), Sign('}')] => {
            Some(Stream::Unknown(Gap::Digits))
        }
        _ => None,
    }
}

fn tokens(program: &str) -> Option<Vec<Token<'_>>> {
    let mut cursor = Cursor::new(program);
    let mut tokens = Vec::new();
    // For each open parenthesis, whether it holds a condition, after which a statement begins.
    let (mut conditions, mut after_condition) = (Vec::new(), false);
    loop {
        cursor.take_while(|letter| matches!(letter, ' ' | '\t' | '\r'));
        let word = cursor.take_while(|letter| letter.is_alphanumeric() || matches!(letter, '_' | '.'));
        let last = tokens.last().copied();
        if !word.is_empty() {
            // A name may follow a number with no space between.
            let name = word.trim_start_matches(|letter: char| letter.is_ascii_digit() || letter == '.');
            tokens.push(Token::Word(if word.ends_with("system") && name != word { "system" } else { name }));
            continue;
        }
        let ends_value = match last {
            Some(Token::Word(word)) => !listed("print printf return else do in exit", word),
            Some(Token::Sign(')')) => !after_condition,
            Some(Token::Text(_) | Token::Pattern | Token::Step | Token::Sign(']')) => true,
            _ => false,
        };
        let Some(letter) = cursor.take() else { return Some(tokens) };
        match letter {
            '#' => drop(cursor.line()),
            '\\' => cursor.eat('\n').then_some(())?,
            // After these, one awk divides where another begins a pattern.
            '/' if matches!(last, Some(Token::Word("case" | "length" | "getline") | Token::Step))
                && cursor.rest.split('\n').next()?.contains('/') =>
            {
                return None;
            }
            '\n' if matches!(last, Some(Token::Sign(',' | '&' | '?' | ':') | Token::Or)) => {}
            '"' => tokens.push(Token::Text(cursor.until('"')?)),
            '/' if !ends_value => tokens.push(cursor.awk_pattern().map(|()| Token::Pattern)?),
            '|' if cursor.eat('|') => tokens.push(Token::Or),
            '+' | '-' if cursor.eat(letter) => tokens.push(Token::Step),
            _ => {
                if letter == '(' {
                    conditions.push(matches!(last, Some(Token::Word("if" | "while" | "for"))));
                }
                after_condition = letter == ')' && conditions.pop()?;
                tokens.push(Token::Sign(letter));
            }
        }
    }
}

/// The string that is the whole of the expression that begins here.
fn lone_text<'a>(tokens: &[Token<'a>]) -> Option<&'a str> {
    match tokens {
        [Token::Text(text)] | [Token::Text(text), Token::Sign(';' | '}' | ')' | '\n'), ..] => {
            Some(*text).filter(|text| !text.contains('\\'))
        }
        _ => None,
    }
}

fn read_program(call: &mut Call, tokens: &[Token], has_other_parts: bool) {
    let mentions = |wanted: &[Token]| tokens.iter().any(|token| wanted.contains(token));
    if mentions(&[Token::Sign('|'), Token::Word("system")])
        && (has_other_parts || mentions(&[Token::Word("ENVIRON"), Token::Word("SYMTAB")]))
    {
        call.unproven("may change the variables of the command that it starts");
    }
    let (mut depth, mut printing_at) = (0_usize, None);
    for (at, token) in tokens.iter().enumerate() {
        let after = tokens.get(at + 1..).unwrap_or_default();
        match token {
            Token::Word("print" | "printf") => printing_at = Some(depth),
            Token::Sign('(') => depth += 1,
            Token::Sign(')') => depth = depth.saturating_sub(1),
            Token::Sign(';' | '}' | '\n') if printing_at == Some(depth) => printing_at = None,
            Token::Sign('>') if printing_at == Some(depth) => {
                printing_at = None;
                match lone_text(after.strip_prefix(&[Token::Sign('>')]).unwrap_or(after)) {
                    Some(file) => call.touch(&call.implied(file), EffectKind::Edit),
                    None => call.report(EffectKind::Edit(Target::Unknown)),
                }
            }
            Token::Sign('<')
                if tokens.iter().take(at).rev().take(2).any(|token| *token == Token::Word("getline")) =>
            {
                lone_text(after).inspect(|file| acts::read(call, &call.implied(file)));
            }
            Token::Sign('|') if after.first() == Some(&Token::Word("getline")) => {
                let before = tokens.get(..at).unwrap_or_default();
                let is_lone = matches!(before, [.., Token::Sign('{' | ';' | '(' | '\n'), Token::Text(_)]);
                run(call, if is_lone { before.get(at - 1..).unwrap_or_default() } else { &[] });
            }
            Token::Sign('|') => run(call, after),
            Token::Word("system") => run(call, after.get(1..).unwrap_or_default()),
            Token::Sign('@') => call.unproven("loads or calls code by name"),
            _ => {}
        }
    }
}

fn run(call: &mut Call, command: &[Token]) {
    let stdin = Stream::Unknown(Gap::Anything);
    if let Some(text) = lone_text(command) {
        let code = crate::invocation::Code::Script {
            text: text.to_owned(),
            span: call.cause.span,
            parameters: Vec::new(),
        };
        return call.start(code, stdin);
    }
    let start = if let Some(Token::Text(start)) = command.first() { start } else { "" };
    let value =
        Value::Unknown { pieces: vec![start.to_owned(), String::new()], gap: Gap::Anything, many: false };
    call.run_script(&Arg { value, span: call.cause.span }, Vec::new());
}
