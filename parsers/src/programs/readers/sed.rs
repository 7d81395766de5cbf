//! sed scripts.

use super::cursor::Cursor;
use super::wrappers::code_in_file;
use crate::invocation::{Arg, Gap, Stream};
use crate::programs::acts;
use crate::programs::call::Call;
use crate::programs::words::{self, text};
use crate::{EffectKind, Target};

const MAX_SCRIPTS: usize = 256;

pub fn sed(call: &mut Call, _: &str) {
    let mut files = call.operands();
    let in_place = call.flags("-i -I --in-place").pop();
    if in_place.is_some() && files.first().is_some_and(|suffix| text(suffix) == Some("")) {
        // BSD takes the backup's suffix as a word of its own.
        files.remove(0);
    }
    let mut parts: Vec<Arg> = Vec::new();
    for flag in call.flags("-e --expression -f --file") {
        match flag.value {
            Some(file) if matches!(flag.name, "-f" | "--file") => match code_in_file(call, &file) {
                Some(script) => parts.push(script),
                None => call.unproven("runs a script that phasewall cannot see into"),
            },
            script => parts.extend(script),
        }
    }
    if !call.has("-e --expression -f --file") && !files.is_empty() {
        parts.push(files.remove(0).clone());
    }
    let script_flag = call.flags("-e --expression -f --file").into_iter().next();
    if script_flag.zip(files.first()).is_some_and(|(flag, file)| file.span.start < flag.span.start) {
        call.unproven("is given a word before its script, which BSD's sed takes for the script");
    }
    if let Some(first) = parts.first() {
        call.blame_word(first);
        let is_whole = parts.iter().all(|part| text(part).is_some());
        match scripts_of(&parts) {
            Some(all)
                if all
                    .iter()
                    .all(|script| read_script(call, &mut Cursor::new(script), is_whole).is_some()) => {}
            Some(_) => call.unproven("is given a script that phasewall cannot read"),
            None => call.unproven("is given a script that is known only when the line runs"),
        }
    }
    call.output = line_numbers(call, &parts).map(Stream::Unknown);
    let Some(flag) = in_place else {
        call.blame_program();
        return files.into_iter().for_each(|file| acts::read(call, file));
    };
    call.blame_flag(&flag);
    files.into_iter().for_each(|file| call.touch(file, EffectKind::Edit));
    if flag.value.is_some_and(|suffix| text(&suffix).is_none_or(|suffix| suffix.contains(['/', '*']))) {
        call.report(EffectKind::Edit(Target::Unknown));
    }
}

/// Each script that the parts may add up to.
fn scripts_of(parts: &[Arg]) -> Option<Vec<String>> {
    parts.iter().try_fold(vec![String::new()], |starts, part| {
        let ends = readings_of(part).filter(|ends| starts.len() * ends.len() <= MAX_SCRIPTS)?;
        let mut scripts = Vec::new();
        for start in starts {
            scripts.extend(
                std::iter::repeat_n(start, ends.len()).zip(&ends).map(|(start, end)| start + end + "\n"),
            );
        }
        Some(scripts)
    })
}

/// A newline among line numbers could end a command's text, so with those only commands that have none pass.
fn readings_of(part: &Arg) -> Option<Vec<String>> {
    let has_no_text =
        |script: &String| script.chars().all(|letter| "0123456789,+~$!;{}=pqd ".contains(letter));
    words::readings(part)
        .or_else(|| words::readings_with_lines(part).filter(|all| all.iter().all(has_no_text)))
}

/// `sed -n ADDRESS=` prints nothing but the numbers of lines.
fn line_numbers(call: &Call, parts: &[Arg]) -> Option<Gap> {
    let ([_, quiet, ..], [script], [_]) = (call.args, parts, &call.words.flags[..]) else { return None };
    let mut script = Cursor::new(text(script).filter(|_| text(quiet) == Some("-n"))?);
    let is_last_line = script.rest == "$=";
    addresses(&mut script, true)?;
    match script.rest {
        "=" if !is_last_line => Some(Gap::Numbers),
        "=" | "{=;q}" | "{=;q;}" => Some(Gap::Digits),
        _ => None,
    }
}

/// Unless the script `is_whole`, its unknown numbers and stamps must be unable to hold the delimiter.
fn delimiter(script: &mut Cursor, is_whole: bool) -> Option<char> {
    script.take().filter(|mark| is_whole || !(mark.is_alphanumeric() || "-_:".contains(*mark)))
}

fn read_script(call: &mut Call, script: &mut Cursor, is_whole: bool) -> Option<()> {
    loop {
        script.take_while(|letter| letter.is_whitespace() || letter == ';');
        if script.peek().is_none() {
            return Some(());
        }
        addresses(script, is_whole)?;
        match script.take()? {
            '{' | '}' | '=' | 'd' | 'D' | 'g' | 'G' | 'h' | 'H' | 'n' | 'N' | 'p' | 'P' | 'x' | 'z' | 'F' => {
            }
            'l' | 'q' | 'Q' => drop(script.take_while(|letter| letter == ' ' || letter.is_ascii_digit())),
            '#' => drop(script.line()),
            ':' | 'b' | 't' | 'T' | 'v' => label(script)?,
            'a' | 'i' | 'c' => drop(script.until('\n')),
            'r' | 'R' => acts::read(call, &call.implied(script.line().trim_start())),
            'w' | 'W' => write(call, script),
            'e' => acts::helper(call, &call.implied(script.line())),
            'y' => {
                let delimiter = delimiter(script, is_whole)?;
                replacement(script, delimiter).and(replacement(script, delimiter))?;
            }
            's' => {
                let delimiter = delimiter(script, is_whole)?;
                script.pattern(delimiter)?;
                replacement(script, delimiter)?;
                if script.take_while(|flag| "gpiImMe ".contains(flag) || flag.is_ascii_digit()).contains('e')
                {
                    call.unproven("runs its text as a command");
                }
                if script.eat('w') {
                    write(call, script);
                }
            }
            _ => return None,
        }
    }
}

/// Versions of sed end a label at different marks, and BSD's only with the line. So it must be a plain
/// name, and nothing after it on its line may go on in the next.
fn label(script: &mut Cursor) -> Option<()> {
    script.take_while(|letter| matches!(letter, ' ' | '\t'));
    script.take_while(|letter| letter.is_ascii_alphanumeric() || matches!(letter, '_' | '-'));
    let line = script.rest.split('\n').next()?;
    (line.chars().next().is_none_or(|next| ";} ".contains(next)) && !line.ends_with('\\')).then_some(())
}

fn replacement(script: &mut Cursor, delimiter: char) -> Option<()> {
    script.until(delimiter).filter(|text| !text.replace("\\\n", "").contains('\n')).map(drop)
}

fn write(call: &mut Call, script: &mut Cursor) {
    call.touch(&call.implied(script.line().trim_start()), EffectKind::Edit);
}

fn addresses(script: &mut Cursor, is_whole: bool) -> Option<()> {
    loop {
        script.take_while(|letter| letter.is_ascii_digit() || "$,~+! \t".contains(letter));
        let delimiter = if script.eat('\\') {
            delimiter(script, is_whole)?
        } else if script.eat('/') {
            '/'
        } else {
            return Some(());
        };
        script.pattern(delimiter)?;
        script.take_while(|flag| matches!(flag, 'I' | 'M'));
    }
}
