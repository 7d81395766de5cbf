//! Variables that change what a program runs or writes. They are listed in `tables/variables.table`.

use super::acts;
use super::call::{Call, Cause};
use super::table::{Block, Coverage, Rules, listed};
use super::words;
use crate::Target;
use crate::invocation::{Arg, Value};

const FILTERS: &str = "sed gsed awk gawk mawk sort uniq find rg xxd tree file date base64 cp mv rm";

/// Programs whose variables are all listed.
const FULLY_LISTED: &str = "git python* perl* node curl gh rm cp mv ln chmod tar";

/// Returns the variables that no list describes, and that could lead the program to code in scratch.
pub fn judge<'a>(call: &mut Call, variables: &'a [(String, Value)]) -> Vec<&'a str> {
    let mut strangers = Vec::new();
    if variables.is_empty() {
        return strangers;
    }
    let program = call.name.split(' ').next().unwrap_or_default().to_uppercase();
    let takes_settings =
        call.words.rules.syntax.coverage != Coverage::Plain || !call.words.commands.is_empty();
    let own = if listed(FILTERS, &call.name) { "filter-variables" } else { "tool-variables" };
    let may_heed_any =
        takes_settings && !listed(FILTERS, &call.name) && !listed(FULLY_LISTED, &program.to_lowercase());
    let groups = ["variables", own].into_iter().take(1 + usize::from(takes_settings));
    let groups: Vec<Rules> = groups.filter_map(Block::named).map(Rules::of).collect();
    // A helper that a variable names inherits that variable, which must not start it again.
    let case_of = |name: &str| groups.iter().find_map(|group| group.command(name)).map(Rules::of);
    let names_helper =
        |name: &str| case_of(name).is_some_and(|case| matches!(case.does, "pager" | "editor" | "helper"));
    let helpers = variables.iter().filter(|(name, _)| names_helper(name));
    call.variables.extend(helpers.map(|(name, _)| (name.clone(), Value::Text(String::new()))));
    for (name, value) in variables {
        let span = call.cause.span;
        call.cause = Cause { span, by: format!("{name}="), normal_job: false };
        match case_of(name) {
            Some(case) => acts::perform(call, case.does, &[&Arg { value: value.clone(), span }]),
            None if takes_settings && program.len() > 2 && name.starts_with(&program) => {
                call.unproven("may change what the program does");
            }
            None if may_heed_any && points_to_scratch(&Arg { value: value.clone(), span }) => {
                strangers.push(name.as_str())
            }
            None => {}
        }
    }
    call.variables.clear();
    call.blame_program();
    strangers
}

fn points_to_scratch(value: &Arg) -> bool {
    matches!(&value.value, Value::Paths { target, .. } if words::may_be_planted(target))
        || words::sketch(value, "")
            .split(':')
            .any(|path| path.contains('/') && words::may_be_planted(&Target::Path(path.to_owned())))
}

/// A program that only starts a command leaves these to that command.
pub fn report_strangers(call: &mut Call, names: &[&str]) {
    if let Some(name) = names.first().filter(|_| !call.relays_output) {
        call.cause = Cause { span: call.cause.span, by: format!("{name}="), normal_job: true };
        call.unproven("may lead the program to code or settings in scratch");
    }
}
