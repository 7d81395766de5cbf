//! Variables that change what a program runs or writes. They are listed in `tables/variables.table`.

use super::acts;
use super::call::{Call, Cause};
use super::table::{Block, Coverage, Rules};
use super::words;
use crate::invocation::{Arg, Value};

/// A variable that no list describes, and why the program cannot be trusted with it.
pub type Stranger<'a> = (&'a str, &'static str);

pub fn judge<'a>(call: &mut Call, variables: &'a [(String, Value)]) -> Option<Stranger<'a>> {
    if variables.is_empty() {
        return None;
    }
    let program = call.name.split(' ').next().unwrap_or_default().to_owned();
    let takes_settings =
        call.words.rules.syntax.coverage != Coverage::Plain || !call.words.commands.is_empty();
    let own = Block::case_in("variable-users", &program).filter(|_| takes_settings);
    let may_heed_any = own.is_some_and(Block::is_fallback);
    let groups: Vec<Rules> = Block::named("variables").into_iter().chain(own).map(Rules::of).collect();
    // A helper that a variable names inherits that variable, which must not start it again.
    let case_of = |name: &str| groups.iter().find_map(|group| group.command(name)).map(Rules::of);
    let names_helper =
        |name: &str| case_of(name).is_some_and(|case| matches!(case.does, "pager" | "editor" | "helper"));
    let helpers = variables.iter().filter(|(name, _)| names_helper(name));
    call.variables.extend(helpers.map(|(name, _)| (name.clone(), Value::Text(String::new()))));
    let mut stranger = None;
    for (name, value) in variables {
        let value = Arg { value: value.clone(), span: call.cause.span };
        call.cause = Cause { span: value.span, by: format!("{name}="), normal_job: false };
        match case_of(name) {
            Some(case) => acts::perform(call, case.does, &[&value]),
            None if takes_settings && program.len() > 2 && name.starts_with(&program.to_uppercase()) => {
                call.unproven("may change what the program does");
            }
            None if may_heed_any => {
                stranger = stranger.or_else(|| Some((&**name, doubt(call, name, &value)?)))
            }
            None => {}
        }
    }
    call.variables.clear();
    call.blame_program();
    stranger
}

/// Whether the name is one that users' environments give to a folder or an address, and never to a flag.
pub fn names_a_place(name: &str) -> bool {
    Block::case_in("place-variables", name).is_some()
}

/// Whether some program, or the reading of some line, could go by this variable.
pub fn may_be_heeded(name: &str, is_exported: bool) -> bool {
    let case = |group| Block::case_in(group, name);
    match case("variables").or_else(|| case("tool-variables")) {
        Some(case) => !Rules::of(case).does.is_empty(),
        None => names_a_place(name) || is_exported && case("harmless-variables").is_none(),
    }
}

fn doubt(call: &Call, name: &str, value: &Arg) -> Option<&'static str> {
    if Block::case_in("harmless-variables", name).is_some() {
        None
    } else if points_to_scratch(call, value) {
        Some("may lead the program to code or settings in scratch")
    } else {
        call.shell
            .exports(name)
            .then_some("is a variable that phasewall does not know, and the program may heed it")
    }
}

fn points_to_scratch(call: &Call, value: &Arg) -> bool {
    let is_planted = |value: Value| call.shell.targets(&value).iter().any(|place| call.may_be_planted(place));
    // An address such as `https://host/path` is no list of paths.
    let is_path = |path: &&str| path.contains('/') && !path.starts_with("//") && *path != "/";
    matches!(value.value, Value::Paths { .. }) && is_planted(value.value.clone())
        || words::sketch(value, "").split(':').filter(is_path).any(|path| is_planted(Value::text(path)))
}

/// A program that only starts a command leaves this to that command.
pub fn report_stranger(call: &mut Call, stranger: Option<Stranger>) {
    if let Some((name, reason)) = stranger.filter(|_| !call.relays_output) {
        call.cause = Cause { span: call.cause.span, by: format!("{name}="), normal_job: true };
        call.unproven(reason);
    }
}
