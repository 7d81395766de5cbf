//! Lines for a shell that lives on, where one line's variables, functions and prompts reach the next.

use super::analyzer::Analyzer;
use super::state::Content;
use super::syntax::Reader;
use super::syntax::ast::{Descriptor, Operand, Redirect};
use crate::invocation::{Arg, Value};
use crate::{Analysis, EffectKind, Span, Surroundings};

/// Begins the names of the variables and functions with which `phasewall-sh` drives such a shell.
pub const RESERVED_PREFIX: &str = "__pw_";
const PROMPTS: [&str; 3] = ["PS0", "PS1", "PS2"];
/// Stands for the text that an escape such as `\w` pastes into a prompt. It is inert in the prompt's
/// own text, and an unknown command wherever bash would read it as code.
const PASTED: &str = "(';pasted-text;')";

/// What the shell holds before a line, each part as the bash that would set it up.
#[derive(Debug, Clone, Copy, Default)]
pub struct Earlier<'a> {
    /// Variables, functions and parameters, which do nothing until a line uses them.
    pub definitions: &'a [String],
    /// Traps, prompts, options and open files, which act by themselves and so are judged with every line.
    pub standing: &'a [String],
    /// The shell reads further lines afterwards.
    pub lives_on: bool,
    /// It expands `$` and backticks in its prompts.
    pub expands_prompts: bool,
}

/// As [`super::analyze`], for a line that is not the first thing that its shell does.
pub fn analyze_after(earlier: Earlier, line: &str, surroundings: &dyn Surroundings) -> Analysis {
    let mut analysis = super::analyze_with(line, surroundings, |analyzer| {
        let holder = Some(Span { start: 0, end: line.len() });
        for definition in earlier.definitions {
            let outcome = analyzer.script(definition, holder);
            analyzer.settle(outcome);
        }
        analyzer.commands.clear();
        analyzer.uncalled.clear();
        (analyzer.lives_on, analyzer.expands_prompts) = (earlier.lives_on, earlier.expands_prompts);
        for code in earlier.standing {
            let outcome = analyzer.script(code, holder);
            analyzer.settle(outcome);
        }
        analyzer.whole_line();
    });
    // The driver's variables hold copies of the others.
    for effect in analysis.commands.iter_mut().flat_map(|command| &mut command.effects) {
        if let EffectKind::ReadsVariable(name) = &mut effect.kind {
            name.take_if(|name| name.starts_with(RESERVED_PREFIX));
        }
    }
    analysis
}

/// Whether bash would run the whole lines that it has read so far.
#[derive(Debug, Clone, PartialEq)]
pub enum Progress {
    Finished,
    Unfinished,
    /// Unfinished, at least until a line holds this delimiter.
    InHeredoc(String),
    /// The lines cannot be read as they stand.
    Unclear,
}

pub fn progress(lines: &str) -> Progress {
    let mut reader = Reader::default();
    let read = reader.script(lines, None);
    // No line begins with `&&`, so it fits only where the backslash has joined two lines.
    let is_joined =
        || lines.ends_with("\\\n") && Reader::default().script(&format!("{lines}&& c"), None).is_ok();
    match (reader.open_heredoc, read) {
        (Some(delimiter), _) => Progress::InHeredoc(delimiter),
        (None, Ok(_)) if is_joined() => Progress::Unfinished,
        (None, Ok(_)) => Progress::Finished,
        (None, Err(fault)) if fault.why.ends_with("never closed") => Progress::Unfinished,
        (None, Err(_)) => Progress::Unclear,
    }
}

/// Where the first word of each simple command stands, in order. These are what an alias can replace.
pub fn command_names(text: &str) -> Vec<Span> {
    let mut reader = Reader::default();
    reader.names = Some(Vec::new());
    drop(reader.script(text, None));
    let mut names = reader.names.unwrap_or_default();
    names.sort_by_key(|span| span.start);
    names.dedup();
    names
}

impl Analyzer<'_> {
    fn unsettles_the_guard(&mut self, span: Span, how: &str) {
        self.record(span, |analyzer| {
            analyzer.blame(EffectKind::ChangesGuard(how.to_owned()), span, analyzer.source(span));
        });
    }

    /// Call for each variable that is assigned or declared, and each function that is defined.
    pub fn check_session_name(&mut self, name: &str, is_function: bool, span: Span) {
        if self.lives_on && (name.starts_with(RESERVED_PREFIX) || (is_function && name == "builtin")) {
            self.unsettles_the_guard(span, "takes a name that phasewall-sh needs to guard this shell");
        }
    }

    /// Bash keeps its own input on a descriptor above 9, and would read the terminal if that were closed.
    pub fn check_session_redirect(&mut self, redirect: &Redirect) {
        let moves = matches!(&redirect.operand, Operand::Word(word) if redirect.operator.ends_with('&')
            && word.bare().is_none_or(|text| text.len() > 2 && text.ends_with('-')));
        if self.lives_on
            && (moves || matches!(redirect.descriptor, Descriptor::Number(10..) | Descriptor::Named(_)))
        {
            self.unsettles_the_guard(redirect.span, "may use a descriptor above 9, which phasewall-sh keeps");
        }
    }

    /// These traps would run between a verdict and its command, and a line editor reads for itself.
    pub fn check_session_builtin(&mut self, name: &str, args: &[Arg]) {
        let (operands, refused, how) = match name {
            _ if !self.lives_on => return,
            "trap" => (
                args.get(2..),
                ["debug", "return"],
                "may set a trap that runs inside phasewall-sh's own steps",
            ),
            "set" | "shopt" => {
                (args.get(2..), ["emacs", "vi"], "switches the line editor, which phasewall-sh keeps off")
            }
            _ => return,
        };
        let is_refused = |arg: &&Arg| match arg.value.as_text() {
            Some(word) => refused.iter().any(|refused| word.eq_ignore_ascii_case(refused)),
            None => name == "trap",
        };
        if let Some(arg) = operands.unwrap_or_default().iter().find(is_refused) {
            self.unsettles_the_guard(arg.span, how);
        }
    }

    /// Whether this is a prompt, which [`Self::follow_prompt`] judges and no program need answer for.
    pub fn follows_prompt(&self, name: &str) -> bool {
        self.lives_on && (PROMPTS.contains(&name) || name == "PROMPT_COMMAND")
    }

    /// Reads what is assigned to a prompt as code that runs later. False if it cannot, or this is no prompt.
    pub fn follow_prompt(&mut self, name: &str, contents: &[Content], span: Span) -> bool {
        let is_text = PROMPTS.contains(&name);
        if !self.follows_prompt(name) {
            return false;
        }
        if is_text && !self.expands_prompts {
            return true;
        }
        let texts: Option<Vec<&str>> =
            contents.iter().flat_map(Content::values).map(Value::as_text).collect();
        let Some(texts) = texts else { return false };
        for text in texts {
            let code = if is_text { prompt_code(text) } else { text.to_owned() };
            // It runs in a copy, so that a PROMPT_COMMAND may set PS1. The real shell is looked at anew each line.
            self.set_trap(&format!("(\n{code}\n:\n)"), span);
        }
        true
    }
}

/// A command that expands what bash would expand of a prompt, once it has decoded the escapes.
fn prompt_code(prompt: &str) -> String {
    let mut decoded = String::new();
    let mut chars = prompt.chars().peekable();
    while let Some(next) = chars.next() {
        match (next, chars.next_if(|_| next == '\\')) {
            (_, None) => decoded.push(next),
            (_, Some('[' | ']')) => {}
            (_, Some('n')) => decoded.push('\n'),
            (_, Some('\\')) => decoded.push('\\'),
            (_, Some(first @ '0'..='7')) => {
                let more = std::iter::from_fn(|| chars.next_if(|digit| digit.is_digit(8))).take(2);
                let digits: String = std::iter::once(first).chain(more).collect();
                let [byte, ..] = u16::from_str_radix(&digits, 8).unwrap_or_default().to_le_bytes();
                decoded.extend((byte > 2).then_some(char::from(byte)));
            }
            (_, Some(letter)) if letter.is_ascii_alphabetic() => decoded.push_str(PASTED),
            (_, Some(other)) => decoded.extend(['\\', other]),
        }
    }
    let end = "E".repeat(decoded.len() + 1);
    format!(": <<{end}\n{decoded} \n{end}")
}
