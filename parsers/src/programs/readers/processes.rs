//! Programs that find and signal processes.

use crate::EffectKind;
use crate::invocation::{Arg, Gap, Stream};
use crate::programs::call::Call;
use crate::programs::options;
use crate::programs::table::{Block, listed, matches};
use crate::programs::words::{self, text};

const SIGNALS: &str = "SIG* RTM* ABRT ALRM BUS CHLD CLD CONT EMT FPE HUP ILL INFO INT IO IOT KILL PIPE POLL PROF PWR \
                       QUIT SEGV STKFLT STOP SYS TERM TRAP TSTP TTIN TTOU URG USR1 USR2 VTALRM WINCH XCPU XFSZ";

fn could_be_phasewall(arg: &Arg) -> bool {
    let name = words::sketch(arg, "*");
    name.contains("phasewall")
        || ["phasewall.service", "phasewall.socket"].iter().any(|unit| matches(&name, unit))
}

pub fn not_phasewall(call: &mut Call, name: &Arg) {
    if could_be_phasewall(name) {
        call.changes_guard("stops or removes phasewall");
    }
}

pub fn lsof(call: &mut Call, _: &str) {
    if call.has("-t") {
        call.output = Some(Stream::Unknown(Gap::Numbers));
    }
}

pub fn fuser(call: &mut Call, _: &str) {
    let only_ports = call.operands().iter().all(|name| listed("*/tcp */udp", &words::sketch(name, "1")));
    call.report(EffectKind::Signal(only_ports.then(Vec::new)));
}

pub fn kill(call: &mut Call, _: &str) {
    let operands = call.operands();
    let (signal, processes) = match operands.as_slice() {
        [flag, signal, rest @ ..] if matches!(text(flag), Some("-s" | "-n" | "--signal")) => {
            (text(signal), rest)
        }
        [flag, rest @ ..] if words::prefix(flag).starts_with('-') => {
            (text(flag).and_then(|flag| flag.get(1..)), rest)
        }
        all => (None, all),
    };
    // A later flag can name another signal.
    let has_one_signal = !processes.iter().any(|word| words::is_among(word, "-s* -n* --s*"));
    if has_one_signal && matches!(signal, Some("0" | "l" | "L" | "-list")) {
        return;
    }
    let ids = processes.iter().map(|process| text(process).map(str::to_owned));
    let ids = ids.filter(|id| id.as_deref() != Some("--"));
    call.report(EffectKind::Signal(ids.collect()));
}

pub fn pkill(call: &mut Call, _: &str) {
    let only_probes = call.args.get(1).and_then(text) == Some("-0")
        && call.words.unlisted.is_empty()
        && !call.has("--signal -s");
    if only_probes || call.has("-l --list") && call.args.len() == 2 {
        return;
    }
    // `-STOP` is no bundle that ends in `-P`.
    let args: Vec<Arg> = call.args.iter().filter(|word| !names_a_signal(word)).cloned().collect();
    let parsed = Block::program("pkill").map(|entry| options::parse(entry, &args)).unwrap_or_default();
    let has = |names| parsed.flags.iter().any(|flag| listed(names, flag.name));
    let patterns: Option<Vec<String>> =
        parsed.operands.iter().map(|name| text(name).map(str::to_owned)).collect();
    let is_bounded = |patterns: &Vec<String>| (!patterns.is_empty() || has("-P")) && !has("-v --inverse");
    // With no pattern, or an inverted one, it reaches every process of the user's.
    let everything = || vec![".*".to_owned()];
    call.report(EffectKind::Signal(
        patterns.map(|names| if is_bounded(&names) { names } else { everything() }),
    ));
}

fn names_a_signal(word: &Arg) -> bool {
    let name = words::prefix(word).strip_prefix('-').unwrap_or_default().to_uppercase();
    listed(SIGNALS, &name)
}

/// `;` begins another command, and `#(...)` in a format runs a shell.
pub fn tmux(call: &mut Call, _: &str) {
    let takes_formats =
        !listed("capture-pane capturep has has-session", call.name.trim_start_matches("tmux "));
    // Modifiers in a format can spell `#(` and expand it.
    let is_field = |rest: &str| {
        rest.trim_start_matches(|letter: char| letter.is_ascii_lowercase() || "?_".contains(letter))
            .starts_with(['}', ','])
    };
    let hides_command = |arg: &Arg| match text(arg) {
        Some(word) => word.ends_with(';') || word.contains("#(") || !word.split("#{").skip(1).all(is_field),
        None => takes_formats || words::is_many(arg) || !call.words.operands.is_empty(),
    };
    if call.args.iter().any(hides_command) {
        call.unproven("may be given a further command");
    }
}

/// Keys that are typed into a terminal, where a shell may read them.
pub fn keys(call: &mut Call, keys: &[&Arg]) {
    let is_command = |line: &str| {
        listed("rm sudo git phasewall* kill pkill cd find", line.split(' ').next().unwrap_or_default())
    };
    for key in keys.iter().filter(|key| text(key).is_some_and(is_command)) {
        call.run_script(key, Vec::new());
    }
}
