//! Programs whose operands say where files go.

use crate::invocation::{Arg, Gap, Stream, Value};
use crate::programs::acts;
use crate::programs::call::Call;
use crate::programs::table::listed;
use crate::programs::words::{self, text};
use crate::{EffectKind, Target};

const DISKS: &str = "/dev/sd* /dev/hd* /dev/vd* /dev/xvd* /dev/nvme* /dev/mmcblk* /dev/disk* /dev/rdisk* /dev/md* \
    /dev/dm-* /dev/mapper/* /dev/loop*";

/// The sources and the destination of `cp`, `mv` or `ln`.
fn ends<'a>(call: &Call<'a>) -> Option<(Vec<&'a Arg>, Arg)> {
    let mut sources = call.operands();
    let destination = match (call.value("-t --target-directory"), sources.as_slice()) {
        (Some(folder), _) => folder,
        (None, [only]) if words::is_many(only) => (*only).clone(),
        (None, [_]) => call.implied("."),
        (None, _) => sources.pop()?.clone(),
    };
    Some((sources, destination))
}

pub fn transfer(call: &mut Call, effect: fn(Target, Target, bool) -> EffectKind) {
    let Some((sources, destination)) = ends(call) else { return };
    let into = !call.has("-T --no-target-directory");
    for source in sources {
        for from in call.targets(source) {
            call.touch(&destination, |to| effect(from.clone(), to, into));
        }
        if call.has("--parents") {
            let path = text(&destination).zip(text(source)).map(|(folder, path)| format!("{folder}/{path}"));
            let value = path.map_or_else(|| words::unknown(Gap::Anything, false), Value::Text);
            call.touch(&Arg { value, span: source.span }, EffectKind::Edit);
        }
    }
}

/// A relative symlink counts from the folder that holds the link.
pub fn link(call: &mut Call, _: &str) {
    let Some((sources, destination)) = ends(call) else { return };
    let is_relative = |source: &&Arg| text(source).is_some_and(|path| !path.starts_with('/'));
    let is_symbolic = call.has("-s --symbolic") && !call.has("-r --relative");
    let place = call.path(&destination).filter(|_| is_symbolic && sources.iter().all(is_relative));
    let Some(place) = place else {
        return transfer(call, |from, to, into| EffectKind::Link { from, to, into });
    };
    let into = !call.has("-T --no-target-directory");
    let is_folder = into && (place.ends_with('/') || call.shell.surroundings().is_folder(&place));
    let folder = if is_folder { &place } else { place.rsplit_once('/').map_or("", |(folder, _)| folder) };
    for source in sources.into_iter().filter_map(text) {
        let from = Target::Path(format!("{folder}/{source}"));
        call.report(EffectKind::Link { from, to: Target::Path(place.clone()), into });
    }
}

/// An agent can make it fail on purpose, for the sake of its empty output.
fn mktemp_succeeds(call: &Call, path: &str) -> bool {
    let (folder, name) = path.rsplit_once('/').unwrap_or_default();
    let has_slash = |word: &Arg| text(word).is_none_or(|word| word.contains('/'));
    let is_placed_twice = call.has("-t -p --tmpdir") && call.operand(0).is_some_and(has_slash);
    call.words.operands.len() <= 1
        && !is_placed_twice
        && call.value("--suffix").is_none_or(|end| !has_slash(&end) && call.operand(0).is_none())
        && (name.contains("XXX") || cfg!(target_os = "macos"))
        && name.len() < 200
        && call.shell.surroundings().can_write_in(folder)
}

pub fn mktemp(call: &mut Call, _: &str) {
    let template = call.operand(0).map_or("tmp.XXXXXXXXXX".to_owned(), |name| words::sketch(name, "/../"));
    let template =
        template + &call.value("--suffix").map(|suffix| words::sketch(&suffix, "X")).unwrap_or_default();
    let temporary = call.shell.surroundings().variable("TMPDIR").unwrap_or_else(|| "/tmp".to_owned());
    let folder = match call.value("-p --tmpdir") {
        Some(folder) => folder,
        None if call.has("-t --tmpdir") || call.operand(0).is_none() => call.implied(&temporary),
        None => call.implied("."),
    };
    let path = if template.starts_with('/') {
        Some(template)
    } else {
        call.path(&folder).map(|folder| format!("{folder}/{template}"))
    };
    let is_sure = path.as_deref().is_some_and(|path| mktemp_succeeds(call, path));
    let is_known = call.operand(0).is_none_or(|name| text(name).is_some());
    let target = path.filter(|_| is_known).map_or(Target::Unknown, Target::Path);
    if !call.has("-u --dry-run") {
        call.report(EffectKind::Create(target.clone()));
    }
    call.output = Some(Stream::Paths(target)).map(|name| if is_sure { name } else { name.or_nothing() });
}

pub fn chmod(call: &mut Call, _: &str) {
    let recursive = call.has("-R --recursive");
    let operands = call.operands();
    // A mode such as `-x` was taken for a flag.
    let dashed_mode =
        call.words.unlisted.iter().any(|flag| words::prefix(flag).contains(['r', 'w', 'x', 's', 't']));
    let has_mode = !dashed_mode && !call.has("--reference");
    let mode = operands.first().filter(|_| has_mode).and_then(|mode| text(mode));
    let wipes = mode.is_some_and(|mode| listed("777 0777 666 000 0000 0 a-rwx a+rwx ugo+rwx", mode));
    let home = call.shell.surroundings().variable("HOME").unwrap_or_default();
    for file in operands.into_iter().skip(usize::from(mode.is_some())) {
        call.touch(file, |target| EffectKind::Metadata { target, recursive });
        let path = words::sketch(file, "?");
        let path = path.trim_end_matches(['/', '*']);
        let is_vast =
            path == home || (words::prefix(file).starts_with('/') && path.matches('/').count() <= 1);
        if recursive && (is_vast || (wipes && !call.is_scratch(file))) {
            call.irreversible("replaces the permissions of a whole tree");
        }
    }
}

pub fn overwrite(call: &mut Call, file: &Arg) {
    call.touch(file, EffectKind::Edit);
    if !call.is_scratch(file) {
        call.irreversible("destroys a file beyond recovery");
    }
}

pub fn dd(call: &mut Call, _: &str) {
    for operand in call.operands() {
        match words::assignment(operand).filter(|_| !words::spills_flags(operand)) {
            Some(("if", file)) => acts::read(call, &file),
            Some(("of", file)) => {
                call.touch(&file, EffectKind::Edit);
                if listed(DISKS, words::prefix(&file)) {
                    call.irreversible("overwrites a device");
                }
            }
            Some(_) => {}
            None => call.unproven("is given a word that could name its output"),
        }
    }
}

pub fn split(call: &mut Call, _: &str) {
    let start = match call.name.as_str() {
        "csplit" => call.value("-f --prefix").unwrap_or_else(|| call.implied("xx")),
        _ => call.operand(1).cloned().unwrap_or_else(|| call.implied("x")),
    };
    let is_plain = call
        .values("-b --suffix-format")
        .iter()
        .all(|suffix| text(suffix).is_some_and(|suffix| !suffix.contains('/')));
    let path = call.path(&start).filter(|_| is_plain);
    call.report(EffectKind::Edit(path.map_or(Target::Unknown, |path| Target::Glob(path + "*"))));
}

/// Edits the files that a patch names, or anything here if the patch cannot be seen.
pub fn patched_files(call: &mut Call, stripped: usize) {
    let patch = if let Stream::Text(patch) = call.stdin { patch.as_str() } else { "" };
    let stripped = call.value("-p --strip").and_then(|count| text(&count)?.parse().ok()).unwrap_or(stripped);
    let headers =
        patch.lines().filter_map(|line| line.strip_prefix("+++ ").or_else(|| line.strip_prefix("--- ")));
    let paths = headers.filter_map(|header| header.split('\t').next()).filter(|path| *path != "/dev/null");
    let paths: Vec<&str> = paths.filter_map(|path| path.splitn(stripped + 1, '/').last()).collect();
    for path in &paths {
        call.touch(&call.implied(path), EffectKind::Edit);
    }
    if paths.is_empty() || call.has("-i --input --directory") || patch.contains("\nrename ") {
        acts::fill(call, &call.implied("."));
    }
}

pub fn patch(call: &mut Call, _: &str) {
    match call.operand(0) {
        Some(file) => call.touch(file, EffectKind::Edit),
        None => patched_files(call, 64),
    }
}

/// `+COMMAND` among an editor's or pager's files is no file.
pub fn edited_file(call: &mut Call, file: &Arg) {
    if !words::prefix(file).starts_with('+') {
        acts::output(call, file);
    }
}

pub fn paged_file(call: &mut Call, file: &Arg) {
    let word = words::prefix(file);
    let is_command =
        word.strip_prefix('+').is_some_and(|keys| !keys.chars().all(|key| "0123456789FG".contains(key)));
    if is_command || (word == "cache" && call.name.starts_with("bat")) {
        call.unproven("is given a command of its own");
    }
    acts::read(call, file);
}

pub fn tree(call: &mut Call, _: &str) {
    // tree takes every flag's value from the next word, so flags may follow `-L` in a bundle.
    if call.values("-L -I -P -H -T").iter().any(|value| words::is_among(value, "o* R*"))
        && call
            .args
            .iter()
            .filter_map(text)
            .any(|word| listed("-*Lo* -*LR* -*Io* -*Po* -*Ho* -*To* -*HR* -*IR* -*PR* -*TR*", word))
    {
        call.unproven("is given a bundle of flags that may write");
        call.report(EffectKind::Edit(Target::Unknown));
    }
}
