//! Build tools and test runners, and the runners that start a project's own tools.

use crate::EffectKind;
use crate::invocation::{Arg, Code};
use crate::programs::acts;
use crate::programs::call::Call;
use crate::programs::table::listed;
use crate::programs::words::{self, text};

/// Variables through which a makefile's recipes run something else.
const MAKE_PROGRAMS: &str =
    "SHELL .SHELLFLAGS MAKE* CC CXX LD AR *_CMD *RUNNER PYTHON* CARGO GO NPM NODE PYTEST PATH";

/// Starts a command from the project's own packages. A version may follow its name, as in `prettier@3`.
pub fn tool(call: &mut Call, command: &[&Arg]) {
    let Some((name, rest)) = command.split_first() else { return };
    let bare = text(name).and_then(|name| name.rsplit_once('@')).filter(|(name, _)| !name.is_empty());
    let program = bare.map_or_else(|| (*name).clone(), |(bare, _)| words::literal(bare, name));
    let args = std::iter::once(program).chain(rest.iter().copied().cloned()).collect();
    call.start(Code::Argv { args, first_word: call.position(name) }, call.stdin.clone());
    call.output = None;
}

fn behind_dashes<'a>(call: &Call<'a>) -> Vec<&'a Arg> {
    call.args.iter().skip_while(|word| text(word) != Some("--")).skip(1).collect()
}

/// Starts whatever follows `--`.
pub fn after_dashes(call: &mut Call, _: &str) {
    call.run_command(&behind_dashes(call));
    call.output = None;
}

/// `cargo +TOOLCHAIN …` is the same command. A path there would be a toolchain of the agent's own.
pub fn cargo_toolchain(call: &mut Call, _: &str) {
    let [cargo, toolchain, rest @ ..] = call.args else { return };
    if text(toolchain).is_none_or(|name| !name.starts_with('+') || name.contains('/')) {
        call.blame_word(toolchain);
        return call.unproven("is given a toolchain that phasewall cannot see into");
    }
    let args = std::iter::once(cargo).chain(rest).cloned().collect();
    call.start(Code::Argv { args, first_word: Some(0) }, call.stdin.clone());
}

/// Resolving dependencies writes the lock file if there is none. The project's settings can name a compiler.
pub fn cargo_query(call: &mut Call, _: &str) {
    acts::load(call, &call.implied("."));
    let here = call.path(&call.implied(".")).unwrap_or_default();
    let has_lock = std::path::Path::new(&here)
        .ancestors()
        .any(|folder| call.shell.surroundings().exists(&folder.join("Cargo.lock").to_string_lossy()));
    if !call.has("--locked --frozen --no-deps") && (!has_lock || call.has("--manifest-path")) {
        call.touch(&call.implied("Cargo.lock"), EffectKind::Create);
    }
}

/// `--print WHAT=FILE` writes its answer to the file.
pub fn rustc_request(call: &mut Call, request: &Arg) {
    match words::assignment(request) {
        Some((_, file)) => acts::output(call, &file),
        None if text(request).is_none() => call.unproven("may write its answer to a file"),
        None => {}
    }
}

/// Rust's test harness takes one flag that writes.
pub fn harness_flags(call: &mut Call, _: &str) {
    let given = behind_dashes(call);
    for (at, word) in given.iter().enumerate() {
        let apart = given.get(at + 1).filter(|_| text(word) == Some("--logfile")).map(|file| (*file).clone());
        if let Some(file) = words::strip(word, "--logfile=").or(apart) {
            call.blame_word(word);
            call.touch(&file, EffectKind::Edit);
        }
    }
}

/// `-p no:NAME` only turns a plugin off. Any other plugin or setting may load code or move a file.
pub fn pytest_setting(call: &mut Call, setting: &Arg) {
    let harmless =
        "no:* addopts= log_cli* log_level=* console_output_style=* filterwarnings=* timeout=* asyncio_mode=*";
    if text(setting).is_none_or(|setting| !listed(harmless, setting) && setting != "addopts=") {
        call.unproven("loads a plugin or changes a setting that phasewall cannot see into");
    }
}

/// `TYPE:DESTINATION`
pub fn coverage_report(call: &mut Call, report: &Arg) {
    if let Some((kind, _)) =
        words::prefix(report).split_once(':').filter(|(kind, _)| !kind.starts_with("term"))
    {
        acts::produce(call, &words::after(report, kind.len() + 1));
    }
}

/// make expands a variable's value, and recipes hand it to the shell as it stands.
pub fn make_variable(call: &mut Call, word: &Arg) {
    let Some((name, value)) = words::assignment(word) else { return };
    let is_code =
        name.ends_with('!') || words::sketch(&value, "$").contains(['$', '`', ';', '|', '&', '>', '\n']);
    if is_code || listed(MAKE_PROGRAMS, name.trim_end_matches([':', '+', '?'])) {
        call.blame_word(word);
        call.unproven("is given a variable that changes what its recipes run");
    }
}

/// `SOURCE:TARGET` lends a folder of this machine to a container, which can then read it.
pub fn volume(call: &mut Call, mount: &Arg) {
    if let Some((source, _)) =
        words::prefix(mount).split_once(':').filter(|(source, _)| source.starts_with(['/', '.']))
    {
        acts::read(call, &words::literal(source, mount));
    }
}
