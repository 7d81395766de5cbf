//! Reading and assigning variables.

use std::rc::Rc;

use super::analyzer::Analyzer;
use super::expand::{Reading, joined};
use super::fields::BLANKS;
use super::state::{Content, State, Variable};
use super::syntax::ast::{Assigned, Assignment, Part, Word};
use super::syntax::is_name;
use super::values::widest;
use crate::invocation::{Gap, Value};
use crate::{EffectKind, Span, Target, programs};

/// The shell keeps a number in these, and evaluates what is assigned to them.
const NUMBERS: &str = "? $ ! # BASHPID BASH_SUBSHELL EPOCHSECONDS EUID HISTCMD LINENO OPTIND \
    PIPESTATUS PPID RANDOM SECONDS SHLVL SRANDOM UID";
/// The shell overwrites these as it goes.
const VOLATILE: &str = "_ - DIRSTACK FUNCNAME GROUPS MATCH match";
/// Through these bash or zsh runs code, finds other programs or writes a file.
const LIVE: &str = "ARGV0 DIRSTACK EXECIGNORE GLOBIGNORE HISTFILE MAILPATH NULLCMD POSIXLY_CORRECT PROMPT4 \
    PROMPT_COMMAND PS0 PS1 PS2 PS4 READNULLCMD SHELLOPTS STTY TMPPREFIX argv cdpath dirstack module_path";
/// zsh's tables of programs and options, which change only if they are assigned as arrays.
const LIVE_TABLES: &str = "aliases commands functions galiases mapfile nameddirs options saliases";
/// Stands for the search path that the line inherits, where a new one is built from it.
const INHERITED_PATH: &str = "/usr/bin:/bin";

impl Analyzer<'_> {
    /// What a variable may hold, with what the line inherits worked out as far as it can be.
    pub fn contents(&mut self, name: &str) -> Vec<Content> {
        if name == "PIPESTATUS" {
            return vec![Content::Array(vec![Value::opaque(Gap::Digits, true)])];
        }
        if is_among(NUMBERS, name) {
            // In dash, or once unset, they are plain variables.
            let assigned =
                self.variable(name).contents.into_iter().filter(|content| !content.values().is_empty());
            return assigned.chain([Content::Scalar(Value::Integer)]).collect();
        }
        if self.modes.has_aliased_variables || is_among(VOLATILE, name) || name.starts_with("BASH_") {
            return vec![Content::Scalar(Value::anything())];
        }
        let variable = self.variable(name);
        self.spend(variable.size());
        let resolve =
            |content| if content == Content::Inherited { self.inherited(name) } else { vec![content] };
        variable.contents.into_iter().flat_map(resolve).collect()
    }

    fn inherited(&self, name: &str) -> Vec<Content> {
        let value = match (name, self.surroundings.variable(name)) {
            ("PWD", _) => {
                return self.state.folders.iter().map(|folder| Content::Scalar(path_value(folder))).collect();
            }
            ("IFS", _) => Value::text(BLANKS),
            ("@", _) => return vec![Content::Array(vec![Value::opaque(Gap::Anything, true)])],
            (_, Some(value)) => Value::Text(value),
            ("TMPDIR" | "CDPATH", None) => return vec![Content::Unset],
            _ if programs::names_a_place(name) => Value::opaque(Gap::NoFlag, false),
            _ => Value::anything(),
        };
        vec![Content::Scalar(value)]
    }

    /// The strings that `$name` may be, with `None` for unset.
    pub fn scalars(&mut self, name: &str) -> Vec<Option<Value>> {
        let scalar = |content| match content {
            Content::Scalar(value) => Some(value),
            Content::Array(values) => Some(widest(&values, false).scrambled()),
            Content::Inherited | Content::Unset => None,
        };
        self.contents(name).into_iter().map(scalar).collect()
    }

    /// Like [`Self::contents`], for a read that the line spells out.
    pub fn read(&mut self, name: &str, span: Span) -> Vec<Content> {
        let is_inherited =
            self.state.variables.get(name).is_none_or(|held| held.contents.contains(&Content::Inherited));
        if is_name(name) && is_inherited && !is_the_shells(name) {
            self.blame(EffectKind::ReadsVariable(Some(name.to_owned())), span, self.source(span));
        }
        self.contents(name)
    }

    pub fn variable(&self, name: &str) -> Variable {
        self.state.variables.get(name).map_or_else(Variable::inherited, |variable| Variable::clone(variable))
    }

    pub fn is_indexed(&self, name: &str) -> bool {
        let variable = self.variable(name);
        !variable.is_associative
            && !variable.contents.contains(&Content::Inherited)
            && !self.modes.has_associative_arrays
    }

    pub fn store(&mut self, name: &str, variable: Variable) {
        let copied =
            if Rc::strong_count(&self.state.variables) > 1 { self.state.variables.len() * 64 } else { 0 };
        if self.spend(copied + variable.size()) {
            Rc::make_mut(&mut self.state.variables).insert(name.to_owned(), Rc::new(variable));
        }
    }

    pub fn restore(&mut self, name: &str, earlier: &State) {
        match earlier.variables.get(name) {
            Some(variable) => self.store(name, Variable::clone(variable)),
            None => drop(Rc::make_mut(&mut self.state.variables).remove(name)),
        }
    }

    /// Ends an assignment that may or may not outlive its command.
    pub fn restore_or_keep(&mut self, name: &str, earlier: &State) {
        let kept = self.variable(name);
        self.restore(name, earlier);
        self.store(name, self.variable(name).join(&kept));
    }

    pub fn assign_value(&mut self, name: &str, value: Value, span: Span) {
        self.assign_values(name, vec![value], span);
    }

    /// Assigns one of `values` to a variable, or to the first element of an array.
    pub fn assign_values(&mut self, name: &str, values: Vec<Value>, span: Span) {
        let held = self.variable(name).contents;
        if held.iter().any(|content| matches!(content, Content::Array(_))) {
            return self.assign_element(name, &values, span);
        }
        self.assign_contents(name, values.into_iter().map(Content::Scalar).collect(), span);
    }

    fn assign_element(&mut self, name: &str, values: &[Value], span: Span) {
        let held = self.contents(name);
        let all = widest(held.iter().flat_map(Content::values).chain(values), true);
        self.assign_contents(name, vec![Content::Array(vec![all])], span);
    }

    pub fn assign_contents(&mut self, name: &str, mut contents: Vec<Content>, span: Span) {
        let mut variable = self.variable(name);
        self.check_session_name(name, false, span);
        let is_table = is_among(LIVE_TABLES, name)
            && contents.iter().any(|content| matches!(content, Content::Array(_)));
        if is_table
            || name.starts_with("BASH")
            || (is_among(LIVE, name) && !self.follow_prompt(name, &contents, span))
            || contents.iter().flat_map(Content::values).any(|value| is_odd_locale(name, value))
        {
            self.unproven(span, "sets a variable that changes what the shell runs or how it reads");
        }
        if variable.may_be_integer || is_among(NUMBERS, name) {
            self.may_abort();
            let values = contents.iter().flat_map(Content::values).filter(|value| **value != Value::Integer);
            values.for_each(|value| self.evaluate(value, span));
            contents.push(Content::Scalar(Value::Integer));
        }
        if variable.may_be_read_only {
            self.may_abort();
        } else if !contents.is_empty() {
            variable.contents.clear();
        }
        variable.may_be_exported |= self.modes.exports_all;
        self.spend(contents.len() * variable.size());
        variable.add(contents);
        self.store(name, variable);
    }

    /// Expands what is assigned to `name`, in an assignment or in an argument that looks like one.
    pub fn expand_assigned(
        &mut self,
        name: &str,
        parts: &[Part],
        span: Span,
        tilde_after: &[char],
    ) -> Vec<Reading> {
        if name != "PATH" || self.state.variables.contains_key(name) {
            return self.expand_parts(parts, span, tilde_after);
        }
        let before = self.state.clone();
        self.store(name, Variable::holding(vec![Content::Scalar(Value::text(INHERITED_PATH))]));
        let readings = self.expand_parts(parts, span, tilde_after);
        self.restore(name, &before);
        readings
    }

    /// What an assignment's right side may be. Only the arguments of `export` and its kin have braces expanded.
    pub fn assigned(&mut self, assignment: &Assignment, is_argument: bool) -> Vec<Content> {
        let name = assignment.name.as_str();
        match &assignment.value {
            Assigned::Scalar(word) => {
                let words =
                    if is_argument { self.without_braces(word) } else { vec![word.parts.as_slice().into()] };
                let readings =
                    words.iter().flat_map(|parts| self.expand_assigned(name, parts, word.span, &[':']));
                readings.map(|reading| Content::Scalar(joined(reading))).collect()
            }
            Assigned::Array(elements) => {
                elements.iter().filter_map(|(key, _)| key.as_ref()).for_each(|key| self.subscript(name, key));
                let words: Vec<Word> = elements.iter().map(|(_, word)| word.clone()).collect();
                let is_keyed = elements.iter().any(|(key, _)| key.is_some());
                let array = |values: Vec<Value>| {
                    Content::Array(if is_keyed { vec![widest(&values, true)] } else { values })
                };
                self.expand_words(&words)
                    .into_iter()
                    .map(|args| array(args.into_iter().map(|arg| arg.value).collect()))
                    .collect()
            }
        }
    }

    pub fn assign(&mut self, assignment: &Assignment, contents: Vec<Content>) {
        let Assignment { name, span, .. } = assignment;
        let values: Vec<Value> = contents.iter().flat_map(Content::values).cloned().collect();
        if let Some(subscript) = &assignment.subscript {
            self.may_abort();
            self.subscript(name, subscript);
            let scrambled: Vec<Value> = values.iter().map(Value::scrambled).collect();
            self.assign_element(name, if assignment.appends { &scrambled } else { &values }, *span);
        } else if assignment.appends {
            let held = if name == "PATH" && !self.state.variables.contains_key(name) {
                vec![Content::Scalar(Value::text(INHERITED_PATH))]
            } else {
                self.contents(name)
            };
            let all =
                held.iter().flat_map(|held| contents.iter().map(move |more| appended(held, more))).collect();
            self.assign_contents(name, all, *span);
        } else if matches!(assignment.value, Assigned::Scalar(_)) {
            self.assign_values(name, values, *span);
        } else {
            self.assign_contents(name, contents, *span);
        }
    }

    /// What the line has put into the environment of the programs that it starts. A name in capitals counts
    /// even without `export`, because it may have been exported before the line.
    pub fn environment(&mut self) -> Vec<(String, Value)> {
        let mut environment = Vec::new();
        for (name, variable) in Rc::clone(&self.state.variables).iter() {
            let is_usually_exported = !name.contains(|letter: char| letter.is_ascii_lowercase())
                || name.ends_with("_proxy")
                || name.starts_with("npm_config_");
            if is_name(name)
                && name != "OLDPWD"
                && !self.follows_prompt(name)
                && (variable.may_be_exported || is_usually_exported)
            {
                let values = variable.contents.iter().flat_map(Content::values);
                environment.extend(values.map(|value| (name.clone(), value.clone())));
                self.spend(variable.size());
            }
        }
        self.spend(self.state.variables.len() * 16);
        environment
    }
}

fn is_among(names: &str, name: &str) -> bool {
    names.split(' ').any(|listed| listed == name)
}

/// Whether the shell itself gives this variable its value or its type.
pub fn is_the_shells(name: &str) -> bool {
    is_among(NUMBERS, name)
        || is_among(VOLATILE, name)
        || name.starts_with("BASH")
        || matches!(name, "IFS" | "PWD")
}

fn appended(held: &Content, more: &Content) -> Content {
    match (held, more) {
        (Content::Scalar(held), Content::Scalar(more)) => {
            Content::Scalar(held.clone().followed_by(more.clone()))
        }
        (Content::Array(_), Content::Scalar(more)) => {
            Content::Array(vec![widest(held.values().iter().chain([more]), true).scrambled().with_many(true)])
        }
        (_, Content::Array(more)) => Content::Array([held.values(), more].concat()),
        (_, more) => more.clone(),
    }
}

/// In these encodings a backslash can be the second byte of a character, which changes where quotes end.
fn is_odd_locale(name: &str, value: &Value) -> bool {
    let is_plain = |locale: &str| match locale.split_once('.') {
        Some((_, encoding)) => encoding.replace('-', "").eq_ignore_ascii_case("utf8"),
        None => !["ja", "ko", "zh"].iter().any(|language| locale.starts_with(language)),
    };
    matches!(name, "LANG" | "LC_ALL" | "LC_CTYPE") && !value.as_text().is_some_and(is_plain)
}

/// The string that names a folder.
pub fn path_value(folder: &Target) -> Value {
    match folder {
        Target::Path(path) => Value::text(path),
        _ => Value::Paths { target: folder.clone(), many: false },
    }
}
