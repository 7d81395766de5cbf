//! The shell's own commands. Each takes the whole argument list, its name first.

mod control;
mod declare;
mod folders;
mod input;
mod options;
mod output;

use super::analyzer::{Analyzer, Outcome};
use super::command::{Declared, Lookup};
use super::syntax::ast::Assignment;
use crate::Span;
use crate::invocation::{Arg, Gap, Stream, Value};

/// Builtins that change the shell, and that dash lacks.
const ONLY_IN_BASH: [&str; 9] =
    ["builtin", "declare", "let", "mapfile", "popd", "pushd", "readarray", "source", "typeset"];

/// A builtin's words, sorted.
struct Call<'a> {
    name: &'a str,
    span: Span,
    /// Each flag's letter, with its value if it takes one.
    flags: Vec<(char, Option<Value>)>,
    operands: &'a [Arg],
}

impl<'a> Call<'a> {
    /// `with_value` holds the letters of the flags that take a value.
    fn parse(name: &'a str, args: &'a [Arg], with_value: &str) -> Self {
        let mut flags = Vec::new();
        let mut rest = args.get(1..).unwrap_or_default();
        while let [first, after @ ..] = rest
            && let Some(letters) = first
                .value
                .as_text()
                .and_then(|text| text.strip_prefix('-'))
                .filter(|letters| !letters.is_empty())
        {
            rest = after;
            if letters == "-" {
                break;
            }
            let mut letters = letters.chars();
            while let Some(letter) = letters.next() {
                if !with_value.contains(letter) {
                    flags.push((letter, None));
                } else if let (true, [value, after @ ..]) = (letters.as_str().is_empty(), rest) {
                    // A value that may be several words is not understood, and neither is the flag `?`.
                    flags.push((if value.value.is_many() { '?' } else { letter }, Some(value.value.clone())));
                    rest = after;
                } else {
                    flags.push((letter, Some(Value::Text(letters.by_ref().collect()))));
                }
            }
        }
        Self { name, span: span_of(args), flags, operands: rest }
    }

    fn has(&self, letters: &str) -> bool {
        self.flags.iter().any(|(letter, _)| letters.contains(*letter))
    }

    fn has_only(&self, letters: &str) -> bool {
        self.flags.iter().all(|(letter, _)| letters.contains(*letter))
    }

    fn value(&self, letter: char) -> Option<&Value> {
        self.flags.iter().rfind(|(given, _)| *given == letter)?.1.as_ref()
    }

    /// Whether its flags are all among `letters`, and none can hide in an unknown word.
    fn is_understood(&self, letters: &str) -> bool {
        self.has_only(letters)
            && !self
                .operands
                .first()
                .is_some_and(|first| first.value.as_text().is_none() && first.value.may_be_flag())
    }
}

fn span_of(args: &[Arg]) -> Span {
    let start = args.first().map_or(0, |first| first.span.start);
    Span { start, end: args.last().map_or(start, |last| last.span.end.max(start)) }
}

/// Whether `name=value builtin …` may leave the variable set: POSIX says so for its special builtins, and
/// others may assign the same name.
pub fn may_keep_assignments(name: &str, args: &[Arg], assignments: &[Assignment]) -> bool {
    const KEEPERS: [&str; 20] = [
        ".", ":", "break", "builtin", "command", "continue", "declare", "eval", "exec", "export", "let",
        "local", "readonly", "set", "shift", "source", "times", "trap", "typeset", "unset",
    ];
    let mentions = |assignment: &Assignment| {
        args.iter().any(|arg| arg.value.as_text().is_some_and(|text| text.ends_with(&assignment.name)))
    };
    KEEPERS.contains(&name)
        || (matches!(name, "getopts" | "mapfile" | "printf" | "read" | "readarray")
            && assignments.iter().any(mentions))
}

impl Analyzer<'_> {
    /// `None` if `name` is no builtin. A few also exist as programs, which wrappers can start.
    pub fn builtin(
        &mut self,
        name: &str,
        args: &[Arg],
        lookup: Lookup,
        declared: &Declared,
    ) -> Option<Outcome> {
        let call = |with_value| Call::parse(name, args, with_value);
        let rest = args.get(1..)?;
        self.check_session_builtin(name, args);
        if lookup != Lookup::Programs && ONLY_IN_BASH.contains(&name) {
            self.bashism(span_of(args));
        }
        Some(match name {
            "echo" => self.echo(rest).into(),
            "printf" => self.printf(&call("v")).into(),
            "pwd" => self.pwd(rest).into(),
            "test" | "[" => self.test(rest),
            "true" => self.sure_success(Stream::empty()),
            "false" => Outcome::silent(),
            _ if lookup == Lookup::Programs => return None,
            ":" => self.sure_success(Stream::empty()),
            "cd" | "pushd" => self.cd(&call("")),
            "popd" => self.popd(rest),
            "declare" | "export" | "local" | "readonly" | "typeset" => self.declare(&call(""), declared),
            "unset" => self.unset(&call("")),
            "let" => {
                rest.iter().for_each(|arg| self.evaluate(&arg.value, arg.span));
                Outcome::silent()
            }
            "read" => self.read_line(&call("adinNptu")),
            "mapfile" | "readarray" => self.mapfile(&call("CcdnOsu")),
            "getopts" => self.getopts(rest),
            "set" => self.set(args),
            "shift" => self.shift(rest),
            "shopt" => self.shopt(&call("")),
            "eval" => self.eval(&call("")),
            "source" | "." => self.source_file(&call("")),
            "command" | "builtin" | "exec" => {
                self.wrapper(&call(if name == "exec" { "a" } else { "" }), args)
            }
            "trap" => self.trap(&call("")),
            "alias" => self.alias(&call("")),
            "exit" | "return" | "break" | "continue" => self.jump(name, rest),
            "wait" => self.query(&call(""), "fn", usize::MAX, Stream::empty()),
            "type" => self.query(&call(""), "afptP", usize::MAX, Stream::Unknown(Gap::Anything)),
            "hash" => self.query(&call(""), "dlrt", usize::MAX, Stream::Unknown(Gap::Anything)),
            "jobs" => self.query(
                &call(""),
                "lnprs",
                usize::MAX,
                Stream::Unknown(if call("").has("p") { Gap::Numbers } else { Gap::Anything }),
            ),
            "disown" | "unalias" | "help" => {
                self.query(&call(""), "adhmrs", usize::MAX, Stream::Unknown(Gap::Anything))
            }
            "history" => self.query(&call(""), "", 1, Stream::Unknown(Gap::Anything)),
            "dirs" | "times" | "caller" | "umask" => {
                self.query(&call(""), "lpvS", 0, Stream::Unknown(Gap::Anything))
            }
            "ulimit" => self.query(&call(""), "HSabcdefiklmnpqrstuvxPRT", 0, Stream::Unknown(Gap::Anything)),
            "compgen" => self.query(&call("A"), "Aabcdefgjksuv", 1, Stream::Unknown(Gap::Anything)),
            _ => return None,
        })
    }

    /// A builtin that only answers, as long as it has no other flags than `letters` and few operands.
    fn query(&mut self, call: &Call, letters: &str, most_operands: usize, output: Stream) -> Outcome {
        if !call.is_understood(letters) || call.operands.len() > most_operands {
            return self.not_followed(call);
        }
        output.into()
    }

    fn not_followed(&mut self, call: &Call) -> Outcome {
        self.unproven(call.span, "changes the shell in a way that phasewall does not follow");
        Outcome::unknown()
    }
}
