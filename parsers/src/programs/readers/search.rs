//! `grep` and its kin, and what is known of the paths that a search prints.

use crate::invocation::{Arg, Gap, Stream};
use crate::programs::acts;
use crate::programs::call::Call;
use crate::programs::table::listed;
use crate::programs::words::{self, text};
use crate::{EffectKind, Target};

/// Patterns that pick every line, or every setting, and so make a search a way to print whole files.
const ANY_LINE: [&str; 10] = ["", ".", "..", ".*", ".+", "^", "$", "^.", "^.*", "="];

pub fn grep(call: &mut Call, _: &str) {
    let mut files: Vec<Arg> = call.operands().into_iter().cloned().collect();
    let mut patterns = call.values("-e --regexp");
    if !call.has("-e --regexp -f --file --files") && files.first().is_some_and(|first| !words::is_many(first))
    {
        patterns.push(files.remove(0));
    }
    let reads_stdin = files.is_empty()
        && *call.stdin != Stream::Inherited
        && !is_told_to_recurse(call)
        && !call.has("--files");
    if files.is_empty() && !reads_stdin {
        files.push(call.implied("."));
    }
    let lists_files = call.has("-l --files-with-matches --files-without-match --files");
    let targets: Vec<Target> = files.iter().flat_map(|file| call.targets(file)).collect();
    if lists_files || call.has("-c --count -q --quiet") {
        targets.iter().for_each(|target| call.report(EffectKind::Inspect(target.clone())));
    } else {
        show(call, &targets, &patterns);
    }
    call.output = if lists_files {
        (!targets.is_empty()).then(|| Stream::Paths(found_below(targets, &[])))
    } else {
        let searches_folders =
            !call.name.ends_with("grep") || call.name == "git grep" || is_told_to_recurse(call);
        let is_file = |file| call.path(file).is_some_and(|path| !call.shell.surroundings().is_folder(&path));
        let is_one_file = match &files[..] {
            [file] if searches_folders => is_file(file),
            [file] => !words::is_many(file) && !words::may_be_flag(file),
            _ => false,
        };
        matches(call, &patterns, reads_stdin, is_one_file)
    };
}

fn is_told_to_recurse(call: &Call) -> bool {
    call.name == "rgrep"
        || call.name != "rg" && call.has("-r -R --recursive --dereference-recursive -d --directories")
}

/// Reports the files whose lines may be shown, by name wherever the words single some out.
fn show(call: &mut Call, targets: &[Target], patterns: &[Arg]) {
    let names = |flags| call.values(flags).into_iter().filter_map(|glob| text(&glob).map(str::to_owned));
    let names: Vec<String> = names("--include -g --glob")
        .chain(names("--iglob").map(|glob| glob.to_lowercase()))
        .filter(|name| !name.starts_with('!'))
        .collect();
    let sees_hidden = is_told_to_recurse(call) || call.has("--hidden -. -u --unrestricted");
    let prints_all = call.has("-v --invert-match --passthru")
        || patterns.iter().filter_map(text).any(|pattern| ANY_LINE.contains(&pattern));
    for target in targets {
        match target {
            _ if !names.is_empty() => call.report(EffectKind::Read(words::below(target.clone(), &names))),
            Target::Path(folder) if sees_hidden && prints_all => show_settings_in(call, folder),
            _ => {}
        }
        call.report(EffectKind::Read(target.clone()));
    }
}

fn show_settings_in(call: &mut Call, folder: &str) {
    let spared = call.values("--exclude -g --glob");
    let spared: Vec<&str> = spared.iter().filter_map(text).map(|glob| glob.trim_start_matches('!')).collect();
    for name in call.shell.surroundings().entries(folder).unwrap_or_default() {
        if listed(".env .env.*", &name) && !listed(&spared.join(" "), &name) {
            call.report(EffectKind::Read(Target::Path(format!("{folder}/{name}"))));
        }
    }
}

/// What is known of the lines that a search prints.
fn matches(call: &Call, patterns: &[Arg], reads_stdin: bool, is_one_file: bool) -> Option<Stream> {
    // `git grep` always prints the file's name.
    let is_bare = (reads_stdin || is_one_file) && call.name != "git grep";
    let is_plain = is_bare && !words::is_unseen(call.stdin);
    if is_bare && call.has("-c --count") {
        Some(Stream::Unknown(Gap::Digits))
    } else if is_plain && call.has("-n --line-number") {
        let is_one = call.value("-m --max-count").is_some_and(|count| text(&count) == Some("1"));
        Some(Stream::Keyed {
            key: if is_one && !call.has("-o") { Gap::Digits } else { Gap::Numbers },
            end: ':',
        })
    } else if is_plain && picks_digits(call, patterns) {
        Some(Stream::Unknown(Gap::Numbers))
    } else {
        (!call.has("-o --only-matching -n --line-number -c --count"))
            .then(|| acts::some_lines(call, reads_stdin))
    }
}

fn picks_digits(call: &Call, patterns: &[Arg]) -> bool {
    let [pattern] = patterns else { return false };
    let is_perl_like = call.has("-P") || call.name == "rg";
    let is_digits = match text(pattern).unwrap_or_default().trim_matches(['^', '$']) {
        "[0-9]*" | "[0-9][0-9]*" => true,
        "[0-9]+" => is_perl_like || call.has("-E"),
        "\\d+" => is_perl_like,
        _ => false,
    };
    is_digits && call.has("-o") && call.words.flags.iter().all(|flag| listed("-o -E -P -m", flag.name))
}

/// Everything with one of these names below the roots, as one target.
pub fn found_below(roots: Vec<Target>, names: &[String]) -> Target {
    let folders = roots.into_iter().map(|root| match words::below(root, &[]) {
        Target::Below { folder, .. } => Some(folder),
        _ => None,
    });
    let common = folders.reduce(|one, other| {
        let (one, other) = one
            .zip(other)
            .filter(|(one, other)| one == other || !(one.contains("..") || other.contains("..")))?;
        let shared = one.split('/').zip(other.split('/')).take_while(|(one, other)| one == other);
        Some(shared.map(|(part, _)| part).collect::<Vec<_>>().join("/") + "/")
    });
    common.flatten().map_or(Target::Unknown, |folder| Target::Below { folder, names: names.to_vec() })
}
