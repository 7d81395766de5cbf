//! What programs do with their words.

use crate::EffectKind;
use crate::invocation::{Gap, Invocation, Shell, Stream};

/// Reports the effects of one external command, and returns what is known of its output.
pub fn describe(invocation: &Invocation, shell: &mut dyn Shell) -> Stream {
    let span = invocation.args.first().map(|arg| arg.span).unwrap_or_default();
    shell.report(EffectKind::Unproven("is not a program that phasewall knows".into()), span, "", true);
    Stream::Unknown(Gap::Anything)
}

/// The bare name of a program that is named by its path in a system folder.
pub fn system_name(path: &str) -> Option<&str> {
    path.strip_prefix("/usr/bin/").filter(|name| !name.contains('/'))
}
