//! HTTP clients, forge APIs and ssh.

use crate::EffectKind;
use crate::invocation::{Arg, Code, Gap, Stream};
use crate::programs::acts;
use crate::programs::call::Call;
use crate::programs::table::listed;
use crate::programs::words::{self, text};

/// Fields whose values hold no space and never begin with a dash.
const IDENTIFIERS: &str =
    "number id databaseId login nameWithOwner full_name sha oid headRefOid headRefName baseRefName";

/// ssh's options that load, run and write nothing.
const SSH_OPTIONS: &str = "batchmode connect* stricthostkeychecking serveralive* loglevel port user identit* \
    compression preferredauthentications passwordauthentication pubkey* hostkeyalgorithms forwardagent requesttty";

fn changes_remote(call: &mut Call) {
    call.report(EffectKind::Remote { publishes: false });
}

/// `None` if no flag names a method.
fn method_only_asks(call: &Call, flags: &str) -> Option<bool> {
    let methods = call.values(flags);
    let asks =
        |method: &Arg| text(method).is_some_and(|method| listed("GET HEAD OPTIONS", &method.to_uppercase()));
    (!methods.is_empty()).then(|| methods.iter().all(asks))
}

/// Only HTTP is known to change nothing when it is merely asked.
fn visit(call: &mut Call, url: &Arg) {
    let written = words::sketch(url, "\0");
    match written
        .split_once(':')
        .filter(|(_, rest)| rest.starts_with('/'))
        .map(|(scheme, _)| scheme.to_lowercase())
        .as_deref()
    {
        // Braces and brackets are expanded, and can spell a scheme.
        None if written
            .split('/')
            .next()
            .is_some_and(|start| start.contains('{') || start.contains('[') && !start.starts_with('[')) =>
        {
            call.unproven("is given an address whose protocol cannot be told");
        }
        None | Some("http" | "https") => call.report(EffectKind::Fetch),
        Some("file") => {
            let path = words::after(url, "file:".len());
            let path =
                words::strip(&path, "//localhost").or_else(|| words::strip(&path, "//")).unwrap_or(path);
            acts::read(call, &path);
            if call.has("-T --upload-file") {
                call.touch(&path, EffectKind::Edit);
            }
        }
        Some(_) => call.unproven("speaks a protocol that phasewall does not know"),
    }
}

/// A download that is saved under the last name in its address.
fn save_by_name(call: &mut Call, url: &Arg, folder: Option<Arg>) {
    let written = words::sketch(url, "{}");
    let name = words::base_name(written.split(['?', '#']).next().unwrap_or_default());
    // wget keeps the query in the name.
    if name.contains(['{', '}', '[', '%']) || call.name == "wget" && written.contains('?') {
        call.unproven("saves a file under a name that cannot be told");
    }
    call.folders = folder.map(|folder| call.targets(&folder));
    acts::produce(call, &call.implied(if name.is_empty() { "index.html" } else { name }));
    call.folders = None;
}

pub fn curl(call: &mut Call, _: &str) {
    let sends =
        call.has("-d --data* --json -F --form*") && !call.has("-G --get") || call.has("-T --upload-file");
    if sends || method_only_asks(call, "-X --request") == Some(false) {
        changes_remote(call);
    }
    if call
        .values("-w --write-out")
        .iter()
        .any(|format| text(format).is_none_or(|format| format.contains("%output") || format.starts_with('@')))
    {
        call.unproven("is given a format that can write a file");
    }
    for url in call.operands().into_iter().cloned().chain(call.values("--url")) {
        visit(call, &url);
        if call.has("-O --remote-name --remote-name-all") {
            save_by_name(call, &url, call.value("--output-dir"));
        }
    }
    call.folders = call.value("--output-dir").map(|folder| call.targets(&folder));
    for flag in call.flags("-o --output") {
        call.blame_flag(&flag);
        match flag.value {
            // `#1` stands for a part of the address.
            Some(file) if words::sketch(&file, "").contains('#') => {
                call.report(EffectKind::Edit(crate::Target::Unknown))
            }
            // The folder is put before any name, even one that begins with a slash.
            Some(file) if call.folders.is_some() && text(&file).is_none() => {
                call.report(EffectKind::Edit(crate::Target::Unknown))
            }
            Some(file) if call.folders.is_some() => {
                acts::produce(call, &words::literal(words::prefix(&file).trim_start_matches('/'), &file));
            }
            file => file.iter().for_each(|file| acts::produce(call, file)),
        }
    }
    call.output = Some(Stream::Unknown(Gap::Unseen));
}

pub fn wget(call: &mut Call, _: &str) {
    if call.has("--post-* --body-*") || method_only_asks(call, "--method") == Some(false) {
        changes_remote(call);
    }
    for url in call.operands() {
        visit(call, url);
        if !call.has("-O --output-document --spider") {
            save_by_name(call, url, call.value("-P --directory-prefix"));
        }
    }
    call.output = Some(Stream::Unknown(Gap::Unseen));
}

/// `gh api` and `glab api`, which post as soon as they are given a field.
pub fn api(call: &mut Call, _: &str) {
    let endpoint = call.operand(0).map(|word| words::sketch(word, "x")).unwrap_or_default();
    let fields = call.values("-f --raw-field -F --field");
    let is_query = |field: &Arg| match words::assignment(field) {
        Some(("query", query)) => {
            words::gap(&query) <= Some(Gap::NoFlag)
                && !words::prefix(&query).starts_with('@')
                && !words::sketch(&query, "").contains("mutation")
        }
        other => other.is_some(),
    };
    let only_asks = match method_only_asks(call, "-X --method") {
        _ if endpoint == "graphql" => !call.has("--input") && fields.iter().all(is_query),
        Some(only_asks) => only_asks,
        None => fields.is_empty() && !call.has("--input"),
    };
    if only_asks {
        return call.report(EffectKind::Fetch);
    }
    let parts: Vec<&str> = endpoint.trim_matches('/').split('/').collect();
    let deletes =
        call.value("-X --method").is_some_and(|method| words::prefix(&method).eq_ignore_ascii_case("DELETE"));
    if deletes
        && matches!(
            parts.as_slice(),
            ["repos", _, _] | ["orgs" | "projects", _] | ["repos", _, _, "git", "refs", ..]
        )
    {
        call.irreversible("deletes a remote repository or branch");
    }
    let publishes =
        parts.iter().any(|part| listed("contents git merge merges releases deployments dispatches", part));
    call.report(EffectKind::Remote { publishes });
}

/// A filter that picks an identifier gives something safe to use as an argument.
pub fn api_output(call: &mut Call, _: &str) {
    let filter = call.value("-q --jq").map(|filter| words::sketch(&filter, " ")).unwrap_or_default();
    let is_path =
        filter.starts_with('.') && filter.chars().all(|c| c.is_ascii_alphanumeric() || "._[]".contains(c));
    let field = filter.rsplit('.').next().unwrap_or_default();
    let names_repository = call.name == "gh repo view" && field == "name";
    let is_forge_data = !call
        .operands()
        .iter()
        .any(|word| words::sketch(word, "").contains("://") || words::sketch(word, "").contains("contents"));
    let is_identifier = is_path && is_forge_data && (listed(IDENTIFIERS, field) || names_repository);
    call.output = Some(Stream::Unknown(if is_identifier { Gap::NoFlag } else { Gap::Unseen }));
}

/// Of what runs on the other machine, only what cannot be undone is judged apart.
pub fn ssh(call: &mut Call, _: &str) {
    for option in call.values("-o") {
        let written = words::sketch(&option, "");
        let (name, value) = written.split_once(['=', ' ']).unwrap_or((&written, ""));
        if name.to_lowercase().ends_with("command") {
            acts::helper(call, &words::literal(value, &option));
        } else if !listed(SSH_OPTIONS, &name.to_lowercase())
            && !written.eq_ignore_ascii_case("UserKnownHostsFile=/dev/null")
        {
            call.unproven("is given an option that could load code or write a file");
        }
    }
    if call.name != "ssh" {
        return;
    }
    changes_remote(call);
    call.elsewhere = true;
    match (call.operands().get(1..).unwrap_or_default(), call.stdin) {
        ([], Stream::Text(text)) => {
            call.start(
                Code::Script { text: text.clone(), span: call.cause.span, parameters: Vec::new() },
                Stream::Inherited,
            );
        }
        (command, _) => acts::line(call, command),
    }
}

/// An operation that fetches a body takes the file for it as an operand. Only a flag in the plural takes several values.
pub fn aws_outfile(call: &mut Call, operand: &Arg) {
    let before = call.args.split_at(call.position(operand).unwrap_or_default()).0;
    let flag = before.iter().rev().map(words::prefix).enumerate().find(|(_, word)| word.starts_with("--"));
    let is_value = flag.is_some_and(|(distance, flag)| {
        let is_unlisted = call.words.unlisted.iter().any(|other| words::prefix(other) == flag);
        is_unlisted
            && !flag.contains('=')
            && !flag.starts_with("--no-")
            && (distance == 0 || listed("*s --time-period --group-by", flag))
    });
    if !is_value && text(operand) != Some("help") {
        call.unproven("is given a word that could be the file to write");
    }
}

/// A Unix socket, which may be the daemon's.
pub fn socket(call: &mut Call, path: &Arg) {
    if words::sketch(path, "").contains("phasewall") {
        call.changes_guard("talks to phasewall's daemon directly");
    }
}

/// `rsync` and `scp`, either of whose ends may be another machine.
pub fn transfer(call: &mut Call, _: &str) {
    let is_remote =
        |end: &Arg| words::sketch(end, "…").split('/').next().is_some_and(|start| start.contains(':'));
    let operands = call.operands();
    let Some((destination, sources)) = operands.split_last() else { return };
    let follows_stranger =
        call.position(destination).and_then(|at| call.args.get(at - 1)).is_some_and(|before| {
            call.words.unlisted.iter().any(|flag| std::ptr::eq(*flag, before))
                && !words::prefix(before).contains('=')
        });
    if follows_stranger && sources.len() > 1 {
        call.unproven("is given a flag whose value could pass for the destination");
    }
    let deletes = call.has("--del --delete*");
    if is_remote(destination) {
        sources.iter().for_each(|source| acts::read(call, source));
        call.report(EffectKind::Remote { publishes: true });
        if deletes {
            call.irreversible("deletes on another machine whatever the source lacks");
        }
        return;
    }
    for source in sources {
        if call.has("--remove-source-files") {
            acts::remove(call, source, true);
        }
        if is_remote(source) {
            call.report(EffectKind::Fetch);
            let is_folder =
                call.path(destination).is_some_and(|path| call.shell.surroundings().is_folder(&path));
            if is_folder {
                acts::fill(call, destination)
            } else {
                call.touch(destination, EffectKind::Edit)
            }
            continue;
        }
        // With a closing slash, what is copied is the folder's contents.
        let into = !words::sketch(source, "…").ends_with('/');
        for from in call.targets(source) {
            call.touch(destination, |to| EffectKind::Copy { from: from.clone(), to, into });
        }
    }
    if deletes && call.may_exist(destination) {
        acts::remove(call, destination, true);
    }
}
