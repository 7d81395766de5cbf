//! The values of variables and settings that can name a program or a file.

use crate::EffectKind;
use crate::invocation::Arg;
use crate::programs::acts;
use crate::programs::call::Call;
use crate::programs::system_name;
use crate::programs::table::listed;
use crate::programs::words::{self, text};

/// Options that tune a tool without making it load, run or write anything.
const TUNING: &str = "--max-old-space-size=* --max_old_space_size=* --no-warnings --no-deprecation --trace-* \
    --enable-source-maps --experimental-vm-modules --openssl-legacy-provider -D -A -W -Dwarnings -Awarnings warnings \
    -Xmx* -Xms* -Xss* -count=* -mod=* -race -v -vv -q -x -tags=* -buildvcs=* --tb=* ignore* error* default* always* \
    -R -FRX FRX";

fn is_tame_pager(program: &Arg) -> bool {
    text(program).is_some_and(|program| {
        matches!(program, "" | "less -R" | "less -FRX") || listed("cat less more true false : 0 1", program)
    })
}

/// As a pager, an editor would take the text that it is sent for its keys.
pub fn is_tame_editor(program: &Arg) -> bool {
    is_tame_pager(program) || words::is_among(program, "vi vim nano")
}

pub fn editor(call: &mut Call, program: &Arg) {
    if !is_tame_editor(program) {
        acts::helper(call, program);
    }
}

pub fn pager(call: &mut Call, program: &Arg) {
    if !is_tame_pager(program) {
        acts::helper(call, program);
    }
}

pub fn search_path(call: &mut Call, folders: &Arg) {
    let folders = words::sketch(folders, "?");
    let foreign: Vec<&str> =
        folders.split(':').filter(|folder| system_name(&format!("{folder}/")).is_none()).collect();
    if !foreign.is_empty() {
        call.unproven("changes which program a name stands for");
    }
}

pub fn module_path(call: &mut Call, folders: &Arg) {
    match text(folders) {
        Some(list) => list.split(':').for_each(|folder| acts::load(call, &words::literal(folder, folders))),
        None => call.unproven("changes where code is loaded from"),
    }
}

pub fn settings_file(call: &mut Call, file: &Arg) {
    if text(file) != Some("/dev/null") {
        acts::load(call, file);
        if call.name.starts_with("git") {
            call.unproven("gives git settings that could run a program");
        }
    }
}

/// A number or a word switches tracing on, and an absolute path names a file for it.
pub fn trace_variable(call: &mut Call, value: &Arg) {
    if !words::is_among(value, "0 1 2 true false") {
        call.touch(value, EffectKind::Edit);
    }
}

pub fn tuning(call: &mut Call, options: &Arg) {
    if !text(options).is_some_and(|options| options.split_whitespace().all(|option| listed(TUNING, option))) {
        call.unproven("may change what the program runs or writes");
    }
}

pub fn agent_settings(call: &mut Call, _: &str) {
    if listed(
        "claude codex gemini opencode cursor-agent phasewall",
        call.name.split(' ').next().unwrap_or_default(),
    ) {
        call.changes_guard("starts it with other settings than phasewall's");
    }
}

pub fn home_variable(call: &mut Call, _: &str) {
    agent_settings(call, "");
    call.unproven("makes the program read other settings");
}

/// A level switches logging on, and to some programs any other word names the file for it.
pub fn log_variable(call: &mut Call, value: &Arg) {
    let is_level = |part: &str| {
        listed(
            "0 1 true false off error warn info debug trace",
            &part.rsplit('=').next().unwrap_or(part).to_lowercase(),
        )
    };
    if !text(value).is_some_and(|levels| levels.split(',').all(is_level) && !levels.contains('/')) {
        call.cause.normal_job = true;
        call.unproven("may name a file that the program writes");
    }
}

/// A part of a file's name, which with a slash leads to another folder.
pub fn name_part(call: &mut Call, part: &Arg) {
    if text(part).is_none_or(|part| part.contains('/')) {
        call.unproven("is given a name that could lead to any file");
    }
}

/// `@FILE` stands for the arguments in that file.
pub fn argument_file(call: &mut Call, word: &Arg) {
    if words::prefix(word).starts_with('@') {
        call.blame_word(word);
        call.unproven("takes more arguments from a file");
    }
}
