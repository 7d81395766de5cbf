//! Archivers and compressors.

use crate::invocation::Arg;
use crate::programs::acts;
use crate::programs::call::Call;
use crate::programs::words::{self, text};
use crate::{EffectKind, Target};

/// Replaces each file by its packed or unpacked twin. The clause is the packed one's ending.
pub fn compress(call: &mut Call, ending: &str) {
    let unpacks = call.has("-d --decompress --uncompress") || call.name.contains("un");
    for file in call.operands().into_iter().filter(|file| text(file) != Some("-")) {
        acts::read(call, file);
        let twin = text(file).map(|path| match path.rsplit_once('.') {
            Some((stem, _)) if unpacks => stem.to_owned(),
            _ => format!("{path}{ending}"),
        });
        match twin {
            Some(twin) if call.has("-f --force") => acts::produce(call, &words::literal(twin, file)),
            Some(twin) => call.touch(&words::literal(twin, file), EffectKind::Create),
            None => call.touch(file, EffectKind::Create),
        }
        if !call.has("-k --keep") {
            acts::remove(call, file, false);
        }
    }
}

/// What an archive holds cannot be known, so outside the temp folders extracting it is unproven.
pub fn unpack(call: &mut Call, here: &Arg) {
    let folder = call.value("-d -D --dir").unwrap_or_else(|| here.clone());
    for target in call.targets(&folder) {
        let cwd = call.shell.surroundings().cwd();
        let is_hidden = |path: &str| {
            path.trim_start_matches(cwd)
                .split('/')
                .any(|part| part.starts_with('.') && !matches!(part, "." | ".."))
        };
        // Hidden folders are where protected settings lie.
        if call.may_be_planted(&target) || matches!(&target, Target::Path(path) if is_hidden(path)) {
            call.report(EffectKind::Edit(words::below(target, &[])));
        } else {
            call.report(EffectKind::Create(target));
            call.unproven("unpacks files that cannot be named beforehand");
        }
    }
}

/// After the archive's name, a flag such as `-l` is one more member to extract.
pub fn unzip_mode(call: &mut Call, _: &str) {
    let flag = call.flags("-l -p -c -t -v -z -Z").into_iter().next();
    if flag.zip(call.operand(0)).is_some_and(|(flag, archive)| flag.span.start >= archive.span.start) {
        unpack(call, &call.implied("."));
    }
}

pub fn tar(call: &mut Call, _: &str) {
    // A list of members may hold `-C` too.
    let extracts = call.has("-x --extract --get") && !call.has("-O --to-stdout");
    if call.has("--remove-files") && call.has("-C --directory -T --files-from") {
        call.report(EffectKind::Remove { target: Target::Unknown, recursive: true });
    } else if extracts && call.has("-T --files-from") {
        call.unproven("takes its members and their folders from a file");
    }
    let archive = call.value("-f --file");
    let writes_archive = call.has("-c --create -r --append -u --update -A --concatenate --catenate --delete");
    if let Some(archive) = &archive {
        if words::sketch(archive, "").split('/').next().is_some_and(|start| start.contains(':')) {
            call.unproven("reaches for an archive on another machine");
        }
        if writes_archive { acts::produce(call, archive) } else { acts::read(call, archive) }
    }
    // Each `-C` counts from the one before, and the archive's own path from none of them.
    for folder in call.values("-C --directory") {
        if call.folders.is_some() && call.has("-x --extract --get") {
            unpack(call, &call.implied("."));
        }
        call.folders = Some(call.targets(&folder));
    }
    if writes_archive {
        for member in call.operands() {
            acts::read(call, member);
            if call.has("--remove-files") {
                acts::remove(call, member, true);
            }
        }
    } else if extracts {
        unpack(call, &call.implied("."));
        // A `-C` applies only to the members that are named after it.
        let flags_start = call
            .flags("-C --directory")
            .iter()
            .map(|flag| flag.value.as_ref().map_or(flag.span.start, |value| value.span.start))
            .min();
        if call.operand(0).zip(flags_start).is_some_and(|(member, start)| member.span.start <= start) {
            call.folders = None;
            unpack(call, &call.implied("."));
        }
    }
}
