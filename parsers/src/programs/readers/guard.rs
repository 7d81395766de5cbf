//! phasewall's own commands, and the agents that carry its hooks.

use crate::EffectKind;
use crate::programs::acts;
use crate::programs::call::Call;
use crate::programs::table::listed;
use crate::programs::words::{self, text};

/// Words that start an agent with its hooks off, or with settings that could turn them off.
const UNHOOKING: &str = "--bare --safe-mode --pure --setting-sources* --ignore-user-config --disable=*hooks \
    *disableAllHooks* features.*hooks=* -cfeatures.*hooks=* --config=features.*hooks=* hooks.*=* hooks=*";

pub fn start(call: &mut Call, _: &str) {
    let is_name = |name: &str| {
        !name.contains(['/', '.'])
            && !call.path(&call.implied(name)).is_some_and(|path| {
                call.shell.surroundings().exists(&path) && !call.shell.surroundings().is_folder(&path)
            })
    };
    if call.operands().into_iter().all(|name| text(name).is_some_and(is_name)) {
        call.report(EffectKind::AgentCommand);
    } else {
        call.changes_guard("starts a workflow from a file, which trusts it");
    }
}

pub fn unknown_words(call: &mut Call, _: &str) {
    if !call.words.doubts.is_empty() {
        call.changes_guard("is given words that could make it one of a person's controls");
    }
}

pub fn agent_client(call: &mut Call, _: &str) {
    let words: Vec<String> = call.operands().iter().map(|word| words::sketch(word, "?")).collect();
    let words: Vec<&str> = words.iter().map(String::as_str).collect();
    if let ["mcp" | "plugin" | "features", "list" | "get" | "--help", rest @ ..] = &words[..]
        && rest.iter().all(|word| *word == "--json" || !word.starts_with('-') && !word.contains('?'))
    {
        // To list the servers of a folder's settings, it may start them.
        return acts::load(call, &call.implied("."));
    }
    acts::runs(call, "starts another agent");
    let disables = words
        .windows(2)
        .any(|pair| matches!(pair, ["--disable" | "disable", name] if name.ends_with("hooks")));
    let replaces_settings = words.iter().any(|word| listed("--settings --settings=*", word));
    let removes = matches!(words[..], ["mcp" | "plugin" | "plugins" | "extensions", ..])
        && words.iter().any(|word| listed("remove rm uninstall disable", word))
        && words.iter().any(|word| listed("*phasewall* --all -a ?", word));
    if disables
        || removes
        || replaces_settings
        || words.iter().any(|word| !word.contains(' ') && listed(UNHOOKING, word))
    {
        call.changes_guard("takes phasewall out of an agent");
    }
}
