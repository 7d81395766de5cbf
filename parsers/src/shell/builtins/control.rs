//! Builtins that run other code, or leave it.

use super::Call;
use crate::invocation::{Arg, Gap, Stream, Value};
use crate::shell::analyzer::{Analyzer, Outcome};
use crate::shell::command::Lookup;
use crate::shell::state::{Content, Variable};
use crate::shell::values::widest;
use crate::{Effect, EffectKind, Span};

/// Stands in a script for text that is known only when the line runs.
const UNKNOWN_TEXT: &str = "${unknown_text}";

impl Analyzer<'_> {
    pub(super) fn eval(&mut self, call: &Call) -> Outcome {
        if !call.flags.is_empty() {
            self.not_followed(call);
        }
        let spaced = call.operands.iter().flat_map(|arg| [Value::text(" "), arg.value.clone()]).skip(1);
        self.run_code(spaced.fold(Value::text(""), Value::followed_by), call)
    }

    /// Runs a string in this shell. What is known of a partly unknown one is still read.
    fn run_code(&mut self, code: Value, call: &Call) -> Outcome {
        let text = self.code_text(code, call);
        self.as_child(None, |analyzer| analyzer.script(&text, Some(call.span)))
    }

    fn code_text(&mut self, code: Value, call: &Call) -> String {
        let (pieces, gap) = code.into_pieces();
        if pieces.len() > 1 {
            let kind = match gap {
                Gap::Unseen => EffectKind::UnseenCode,
                _ => EffectKind::Unproven("runs code that is known only when the line runs".to_owned()),
            };
            self.blame(kind, call.span, call.name);
        }
        if pieces.iter().all(|piece| piece.trim().is_empty()) {
            String::new()
        } else {
            pieces.join(UNKNOWN_TEXT)
        }
    }

    pub(super) fn source_file(&mut self, call: &Call) -> Outcome {
        let [file, parameters @ ..] = call.operands else { return Outcome::silent() };
        match self.piped_through(&file.value) {
            Some(Stream::Inherited) => self.run_code(Value::opaque(Gap::Unseen, false), call),
            Some(Stream::File(_)) | None => {
                self.touch(&file.value, file.span, call.name, EffectKind::Load);
                let kind = EffectKind::Unproven("runs a script that phasewall cannot see into".to_owned());
                self.add_effect(Effect { kind, span: call.span, by: call.name.to_owned(), normal_job: true });
                Outcome::unknown()
            }
            Some(stream) => {
                // `return` ends such a script, and its parameters last only while it runs.
                if !parameters.is_empty() || matches!(&stream, Stream::Text(text) if text.contains("return"))
                {
                    self.not_followed(call);
                }
                self.run_code(stream.substituted(), call)
            }
        }
    }

    /// `command`, `builtin` and `exec`.
    pub(super) fn wrapper(&mut self, call: &Call, args: &[Arg]) -> Outcome {
        if call.name == "command" && call.has("vV") {
            if let ([name], false) = (call.operands, call.has("V"))
                && let Some(name) = name.value.as_text()
            {
                return crate::programs::located(name).into();
            }
            return Outcome::unknown();
        }
        // With `exec -a` a program such as busybox becomes another, and a bare `exec` keeps its redirects.
        let hides_exec =
            call.operands.len() < 2 && call.operands.iter().all(|only| only.value.as_text() == Some("exec"));
        if !call.has_only("p") || hides_exec {
            self.not_followed(call);
        }
        let lookup = if call.name == "exec" { Lookup::Programs } else { Lookup::Builtins };
        let before = self.state.clone();
        let outcome = self.start(call.operands, lookup, Some(args.len() - call.operands.len()));
        // In zsh `command cd` is a program, and changes nothing.
        let output = self.settle(outcome);
        self.join(&before);
        self.scope.may_stop |= call.name == "exec";
        output.into()
    }

    pub(super) fn trap(&mut self, call: &Call) -> Outcome {
        if let [code, signals @ ..] = call.operands
            && (!signals.is_empty() || code.value.is_many())
            && !call.has("lp")
            && !matches!(code.value.as_text(), Some("" | "-"))
        {
            let text = self.code_text(code.value.clone(), call);
            self.set_trap(&text, code.span);
            self.scope.has_stray_output = true;
        }
        if call.operands.is_empty() || !call.flags.is_empty() {
            Outcome::unknown()
        } else {
            Outcome::silent()
        }
    }

    /// An alias changes how later text is read, so it is unproven. Its own text is read too.
    pub(super) fn alias(&mut self, call: &Call) -> Outcome {
        for arg in call.operands {
            let definition = arg.value.as_text().map(|text| text.split_once('='));
            if definition != Some(None) {
                self.unproven(call.span, "defines an alias, which changes what later words run");
            }
            if let Some(Some((_, code))) = definition {
                self.subshell(|analyzer| analyzer.run_alias(code, arg.span));
            }
        }
        Outcome::unknown()
    }

    fn run_alias(&mut self, code: &str, span: Span) -> Outcome {
        self.as_child(None, |analyzer| analyzer.script(code, Some(span)))
    }

    /// `exit`, `return`, `break` and `continue`.
    pub(super) fn jump(&mut self, name: &str, args: &[Arg]) -> Outcome {
        self.check_counts(args);
        let is_sure = match name {
            "exit" => true,
            "return" => self.scope.locals.is_some(),
            _ => {
                self.scope.loops > 0
                    && args.iter().all(|levels| matches!(levels.value.as_text(), Some("1" | "2" | "3")))
            }
        };
        if name == "exit" {
            self.scope.may_stop = true;
        } else {
            self.may_jump();
        }
        if args.len() > 1 || args.iter().any(|arg| arg.value.is_many()) {
            self.may_abort();
        } else if is_sure {
            self.state.is_reachable = false;
        }
        Outcome::silent()
    }

    /// zsh evaluates the counts given to these builtins as arithmetic.
    pub(super) fn check_counts(&mut self, args: &[Arg]) {
        args.iter().for_each(|arg| self.evaluate(&arg.value, arg.span));
    }

    pub(super) fn shift(&mut self, args: &[Arg]) -> Outcome {
        self.check_counts(args);
        let count = match args {
            [] => Some(1),
            [count] => count.value.as_text().and_then(|count| count.parse::<usize>().ok()),
            _ => None,
        };
        let shifted = |content: Content| {
            let values = content.values();
            let is_exact =
                |&count: &usize| values.len() >= count && !values.iter().take(count).any(Value::is_many);
            match count.filter(is_exact) {
                Some(count) => Content::Array(values.iter().skip(count).cloned().collect()),
                None if values.is_empty() => content,
                None => Content::Array(vec![widest(values, true)]),
            }
        };
        let contents = self.contents("@").into_iter().map(shifted).collect();
        self.store("@", Variable::holding(contents));
        Outcome::silent()
    }
}
