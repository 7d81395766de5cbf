//! The parts of git that depend on more than its flags.

use std::cell::LazyCell;

use super::search::found_below;
use super::wrappers::words_of;
use super::{files, settings};
use crate::invocation::{Arg, Code, Gap, Stream};
use crate::programs::acts;
use crate::programs::call::Call;
use crate::programs::table::{Block, Rules, listed};
use crate::programs::words::{self, text};
use crate::{EffectKind, Target};

const SHARED_BRANCHES: &str =
    "main master trunk develop dev production prod staging stable release release/* release-*";

fn folder(call: &Call) -> String {
    call.path(&call.implied(".")).unwrap_or_else(|| call.shell.surroundings().cwd().to_owned())
}

/// `REVISION:PATH` and paths show a file's contents, unless only a summary is asked for.
pub fn show(call: &mut Call, _: &str) {
    let is_log = listed("log rev-list shortlog cherry", call.name.trim_start_matches("git "));
    let summarises = is_log || call.has("--stat --shortstat --numstat --name-only --name-status --quiet -s");
    if !summarises || call.has("-p -u --patch") {
        for operand in call.operands() {
            let start = words::prefix(operand).find(':').map_or(0, |colon| colon + 1);
            if words::gap(operand).is_none() {
                acts::read(call, &words::after(operand, start));
            }
        }
    }
    call.output = Some(match call.name.as_str() {
        "git rev-list" if call.has("--count") => Stream::Unknown(Gap::Digits),
        "git diff" if call.has("--name-only") && !compares_folders(call) => tracked_paths(call),
        "git log" | "git rev-list" if !call.has("--name-only -z") => commits(call),
        _ => Stream::Unknown(Gap::Anything),
    });
}

/// Given a path outside the repository, `git diff` compares files that git does not track.
fn compares_folders(call: &Call) -> bool {
    let is_elsewhere = |word: &str| {
        word.starts_with(['/', '.']) && word.contains("../")
            || word.starts_with('/') && !word.starts_with(call.shell.surroundings().cwd())
    };
    call.operands().iter().any(|operand| is_elsewhere(words::prefix(operand)))
}

/// A log of one line a commit, which may be or begin with the commit's hash.
fn commits(call: &Call) -> Stream {
    let given = call.value("--format --pretty").map(|format| words::sketch(&format, "%n"));
    let usual = if call.has("--oneline") {
        "%h %s"
    } else if call.name == "git rev-list" {
        "%H"
    } else {
        ""
    };
    let format =
        given.as_deref().unwrap_or(usual).trim_start_matches("tformat:").trim_start_matches("format:");
    let is_one_line = !format.contains('\n')
        && format
            .split('%')
            .skip(1)
            .all(|field| field.starts_with(['H', 'h', 's', 'a', 'c', 'd', 'D', 'p', 'P']));
    match format.as_bytes() {
        _ if !is_one_line => Stream::Unknown(Gap::Anything),
        b"%ct" | b"%at" => Stream::Unknown(Gap::Numbers),
        [b'%', b'H' | b'h'] => Stream::Unknown(Gap::NoFlag),
        [b'%', b'H' | b'h', end @ (b' ' | b'|' | b':' | b',' | b'\t'), ..] => {
            Stream::Keyed { key: Gap::NoFlag, end: char::from(*end) }
        }
        _ => Stream::Unknown(Gap::Anything),
    }
}

pub fn for_each_ref(call: &mut Call, _: &str) {
    let names = "%(refname) %(refname:short) %(objectname) %(objectname:short)";
    if call.value("--format").is_some_and(|format| words::is_among(&format, names)) {
        call.output = Some(Stream::Unknown(Gap::NoFlag));
    }
}

fn tracked_paths(call: &Call) -> Stream {
    Stream::Paths(found_below(call.targets(&call.implied(".")), &[]))
}

pub fn names(call: &mut Call, _: &str) {
    let flags: Vec<&str> = call.words.unlisted.iter().map(|flag| words::prefix(flag)).collect();
    call.output = match (call.name.as_str(), flags.as_slice()) {
        ("git rev-parse", ["--show-toplevel"]) if call.operand(0).is_none() => {
            let start = call.path(&call.implied(".")).filter(|start| !start.contains(".."));
            let start = start.as_deref().unwrap_or_default().trim_end_matches("/.");
            let mut folders = std::iter::successors(Some(start), |folder| Some(folder.rsplit_once('/')?.0));
            let top = folders.find(|folder| call.shell.surroundings().exists(&format!("{folder}/.git")));
            Some(top.map_or(Stream::Unknown(Gap::NoFlag), |top| Stream::Text(format!("{top}\n"))))
        }
        // It prints back a word that it cannot resolve, even one after `--`.
        ("git rev-parse", _) => call.words.dashes.is_none().then_some(Stream::Unknown(Gap::NoFlag)),
        _ => Some(tracked_paths(call)),
    };
}

/// No ref's name begins with a dash. But `git branch` marks one with `*`, which the shell would expand.
pub fn refs(call: &mut Call, _: &str) {
    let is_name = call
        .value("--format")
        .map_or(call.name != "git branch", |format| words::is_among(&format, "%(refname) %(refname:short)"));
    if is_name {
        call.output = Some(Stream::Unknown(Gap::NoFlag));
    }
}

pub fn address(call: &mut Call, address: &Arg) {
    if words::prefix(address).contains("::") {
        call.unproven("reaches the remote through a helper program");
    } else if let Some(path) = words::strip(address, "file://") {
        // git decodes the address, and drops a host's name from it.
        let is_plain = text(&path).is_some_and(|path| path.starts_with('/') && !path.contains('%'));
        if is_plain { acts::load(call, &path) } else { call.report(EffectKind::Load(Target::Unknown)) }
    } else if words::sketch(address, "").split_once('/').is_some_and(|(start, _)| !start.contains(':')) {
        acts::load(call, address);
    }
}

/// The repository is still found from where git stands.
pub fn work_tree(call: &mut Call, folder: &Arg) {
    acts::load(call, &call.implied("."));
    call.folders = Some(call.targets(folder));
}

fn is_harmless(key: &str) -> bool {
    Block::case_in("git-harmless-settings", &key.to_lowercase()).is_some()
}

/// What a setting's key does with its value, if it does anything.
fn acts_of_key(key: &str) -> Option<&'static str> {
    let case = Block::case_in("git-settings", &key.to_lowercase())?;
    Some(Rules::of(case).does)
}

/// `-c KEY=VALUE`.
pub fn setting(call: &mut Call, setting: &Arg) {
    match words::assignment(setting) {
        Some((key, value)) => match acts_of_key(key) {
            Some(acts) => acts::perform(call, acts, &[&value]),
            None if is_harmless(key) || key.to_lowercase().starts_with("alias.") => {}
            None => {
                call.cause.normal_job = true;
                call.unproven("is given a setting that phasewall does not know");
            }
        },
        None if text(setting).is_none() => call.unproven("is given a setting that could run a program"),
        None => {}
    }
}

/// A key whose value comes from a variable.
pub fn key_variable(call: &mut Call, key: &Arg) {
    let name = words::prefix(key).split('=').next().unwrap_or_default();
    if text(key).is_none() || !is_harmless(name) {
        call.unproven("gives git a setting that could run a program");
    }
}

pub fn config(call: &mut Call, _: &str) {
    let mut operands = call.operands();
    let verb = operands.first().and_then(|verb| text(verb)).filter(|verb| !verb.contains('.'));
    operands.drain(..usize::from(verb.is_some() && !call.has("--rename-section --remove-section")));
    // With no verb, whatever follows the key is its value, even if it looks like a flag.
    let key_at = operands.first().filter(|_| verb.is_none()).and_then(|key| call.position(key));
    let (flags, value) = call.args.split_at(key_at.map_or(call.args.len(), |at| at + 1));
    let asks = flags.iter().filter_map(text).any(|flag| listed("--get* -l --list", flag));
    let reads = (asks && call.has("--get* -l --list")) || matches!(verb, Some("get" | "list"));
    let writes = call.has("--add --unset* --re* -e --edit") || verb.is_some() || !value.is_empty();
    if reads || !(writes || operands.iter().any(|operand| words::is_many(operand))) {
        return call.values("-f --file").iter().for_each(|file| acts::read(call, file));
    }
    let home = call.shell.surroundings().variable("HOME").unwrap_or_default();
    match call.value("-f --file") {
        Some(file) => call.touch(&file, EffectKind::Edit),
        None if call.has("--global") => call.report(EffectKind::Edit(Target::Path(home + "/.gitconfig"))),
        None if call.has("--system") => {
            call.report(EffectKind::Edit(Target::Path("/etc/gitconfig".to_owned())))
        }
        None => call.touch(&call.implied("."), EffectKind::GitState),
    }
    let runs_program = match operands.as_slice() {
        _ if call.has("-e --edit --rename-section") || matches!(verb, Some("edit" | "rename-section")) => {
            true
        }
        [key, value @ ..] => text(key).is_none_or(|key| match (acts_of_key(key), value.first()) {
            (Some("pager" | "editor"), value) => value.is_some_and(|value| !settings::is_tame_editor(value)),
            (Some(_), _) => true,
            (None, value) => {
                key.to_lowercase().starts_with("alias.")
                    && value
                        .is_some_and(|value| text(value).is_none_or(|value| value.starts_with(['!', '-'])))
            }
        }),
        [] => false,
    };
    if runs_program {
        call.changes_guard("changes a git setting that runs a program");
    }
}

pub fn checkout(call: &mut Call, _: &str) {
    let operands = call.operands();
    let is_path = |operand: &&Arg| {
        let exists = call.path(operand).is_some_and(|path| call.shell.surroundings().exists(&path));
        exists
            || words::is_many(operand)
                && words::gap(operand) == Some(Gap::NoFlag)
                && !matches!(operand.value, crate::invocation::Value::Unknown { .. })
            || listed(". :* */. */", words::prefix(operand))
            || words::prefix(operand).contains('*')
    };
    let names_paths = call.words.dashes.is_some_and(|before| before < operands.len())
        || call.has("--pathspec-from-file -p --patch")
        || (!call.has("-b -B --orphan --detach -t --track")
            && (operands.len() > 1 || operands.iter().any(is_path)));
    if call.has("-f --force") || (names_paths && !call.has("--ours --theirs")) {
        call.irreversible("discards uncommitted changes");
    }
}

pub fn rm(call: &mut Call, _: &str) {
    // Without force, git removes only what it can bring back.
    let is_forced = call.has("-f --force");
    if is_forced {
        call.irreversible("removes files even if they hold uncommitted changes");
    }
    let recursive = is_forced && call.has("-r");
    call.operands().into_iter().for_each(|file| acts::remove(call, file, recursive));
}

pub fn push(call: &mut Call, _: &str) {
    call.report(EffectKind::Remote { publishes: true });
    let refspecs: Vec<String> =
        call.operands().iter().skip(1).map(|refspec| words::sketch(refspec, "HEAD")).collect();
    // Asking starts git, so it waits until a forced push needs the answer.
    let current = LazyCell::new(|| call.shell.surroundings().git_branch(&folder(call)));
    let is_shared = |refspec: &str| match refspec
        .rsplit(':')
        .next()
        .unwrap_or_default()
        .trim_start_matches("refs/heads/")
    {
        "HEAD" | "@" => current.as_deref().is_none_or(|branch| listed(SHARED_BRANCHES, branch)),
        branch => listed(SHARED_BRANCHES, branch) || branch.contains('*'),
    };
    let mut targets = refspecs.iter().map(String::as_str).chain(refspecs.is_empty().then_some("HEAD"));
    let forces_shared =
        call.has("--force-with-lease") && (call.has("--all --branches --tags") || targets.any(is_shared));
    drop(current);
    if call.has("-d --delete --prune") || refspecs.iter().any(|refspec| refspec.starts_with(':')) {
        call.irreversible("deletes a remote branch or tag");
    } else if call.has("-f --force --mirror")
        || refspecs.iter().any(|refspec| refspec.starts_with('+'))
        || forces_shared
    {
        call.irreversible("rewrites remote history");
    }
}

pub fn new_repository(call: &mut Call, _: &str) {
    let named_after_source = || {
        let source = call.operand(0).and_then(text)?.trim_end_matches('/');
        Some(call.implied(words::base_name(source).trim_end_matches(".git")))
    };
    let place = match call.name.as_str() {
        "git init" => call.operand(0).cloned(),
        _ => call.operand(1).cloned().or_else(named_after_source),
    };
    let place = place.unwrap_or_else(|| call.implied("."));
    call.touch(&place, EffectKind::Create);
    // A `.git` that is already there may lead to any repository.
    if call.name == "git init" && call.has("--bare --shared --separate-git-dir") {
        call.unproven("may change a repository that is already there");
    }
    let is_new = |path: &String| !call.shell.surroundings().exists(&format!("{path}/.git"));
    match call.path(&place).filter(|path| call.is_scratch(&place) && is_new(path)) {
        Some(path) => call.report(EffectKind::Create(Target::Path(path + "/.git"))),
        None => call.touch(&place, EffectKind::GitState),
    }
}

/// Any phase may have left links in scratch, under the names of the patches.
pub fn patch_folder(call: &mut Call, folder: &Arg) {
    let here = format!("{}/", call.shell.surroundings().cwd());
    let mut targets = call.targets(folder);
    targets.retain(|target| call.may_be_planted(target));
    for target in targets {
        match target {
            Target::Path(path) if format!("{path}/").starts_with(&here) && !path.contains("..") => {}
            Target::Path(path) => call.report(EffectKind::Edit(Target::Glob(path + "/*.patch"))),
            _ => call.unproven("writes patches to a folder that cannot be told"),
        }
    }
}

pub fn apply(call: &mut Call, _: &str) {
    if call.operand(0).is_some_and(|patch| text(patch) != Some("-")) {
        acts::fill(call, &call.implied("."));
    } else {
        files::patched_files(call, 1);
    }
}

pub fn alias(call: &mut Call, _: &str) {
    let Some((before, [name, after @ ..])) =
        call.words.commands.first().and_then(|&at| call.args.split_at_checked(at))
    else {
        return;
    };
    let key = format!("alias.{}", words::prefix(name));
    let settings = call.words.flags.iter().filter(|flag| flag.name == "-c");
    let settings: Vec<Arg> = settings.filter_map(|flag| flag.value.clone()).collect();
    let given =
        settings.iter().rev().filter_map(words::assignment).find(|(name, _)| name.eq_ignore_ascii_case(&key));
    let stored = || call.shell.surroundings().git_alias(&folder(call), words::prefix(name));
    let Some(meaning) = given.map(|(_, value)| words::sketch(&value, "!")).or_else(stored) else {
        return call.unproven("is not a git command that phasewall knows");
    };
    if let Some(script) = meaning.strip_prefix('!') {
        // It runs at the top of the repository, wherever that is.
        call.unproven("is an alias for a shell command");
        let parameters = std::iter::once(name).chain(after).cloned().collect();
        let text = if after.is_empty() { script.to_owned() } else { format!("{script} \"$@\"") };
        return call.start(Code::Script { text, span: name.span, parameters }, call.stdin.clone());
    }
    let args = before.iter().cloned().chain(words_of(&meaning, name)).chain(after.iter().cloned()).collect();
    call.folders = None;
    call.start(Code::Argv { args, first_word: None }, call.stdin.clone());
}
