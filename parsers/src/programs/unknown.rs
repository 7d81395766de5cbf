//! Programs that no table describes.

use super::acts;
use super::call::Call;
use super::table::listed;
use super::words::{self, text};
use crate::EffectKind;
use crate::invocation::Arg;

/// Names that, among a stranger's arguments, more likely begin a command than mean anything else.
const TELLING_NAMES: &str = "sudo git bash sh zsh dd mkfs.* kubectl terraform phasewall";

/// Describes a program that is named by a path outside the system folders, or by an unknown word.
pub fn describe_path(call: &mut Call, program: &Arg) {
    if text(program).is_some() {
        acts::execute(call, program);
        call.unproven("is a program that phasewall cannot see into");
    } else {
        call.hidden_code(program);
    }
}

pub fn describe(call: &mut Call, is_installed: bool) {
    if is_installed {
        call.unproven("is not a program that phasewall knows");
    }
    call.touch(&call.implied("."), EffectKind::Load);
    for (before, arg) in call.args.iter().zip(call.args.iter().skip(1)) {
        let is_operand = [before, arg].iter().all(|word| !words::prefix(word).starts_with('-'));
        if is_operand
            && text(arg).is_some_and(|word| word.contains(['/', '.']) && !word.contains([' ', '\n']))
        {
            acts::load(call, arg);
            acts::read(call, arg);
        }
    }
    wrapped_command(call);
}

/// The stranger may be a wrapper, so a command among its words is judged as if it ran.
fn wrapped_command(call: &mut Call) {
    let args: Vec<&Arg> = call.args.iter().collect();
    let name_is_hidden = args.first().is_some_and(|name| text(name).is_none());
    let removes_trees = |flags: &Arg| words::is_among(flags, "-rf -fr -Rf -fR -r -R");
    if name_is_hidden && args.get(1).is_some_and(|flags| removes_trees(flags)) {
        args.iter().skip(2).for_each(|file| acts::remove(call, file, true));
    }
    let start = args.windows(2).skip(1).position(|pair| match pair {
        [name, next] => match text(name).map(words::base_name) {
            Some("rm") => removes_trees(next),
            Some("bash" | "sh" | "zsh") => words::is_among(next, "-*c"),
            name => {
                name.is_some_and(|name| listed(TELLING_NAMES, name)) && !words::prefix(next).starts_with("--")
            }
        },
        _ => false,
    });
    if let Some(command) = start.and_then(|start| args.get(start + 1..)) {
        call.run_command(command);
        call.output = None;
    }
}
