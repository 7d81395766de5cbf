//! Programs that only print, and what is known of their output.

use crate::invocation::{Arg, Gap, Stream, Value};
use crate::programs::acts;
use crate::programs::call::Call;
use crate::programs::table::listed;
use crate::programs::words::{self, text};
use crate::{EffectKind, Target};

fn prints(call: &mut Call, gap: Gap) {
    call.output = Some(Stream::Unknown(gap));
}

pub fn cat(call: &mut Call, _: &str) {
    call.output = match call.args {
        [_] => Some(call.stdin.clone()),
        [_, file] if text(file) == Some("-") => Some(call.stdin.clone()),
        [_, file] if call.words.operands.len() == 1 => {
            call.shell.piped(&file.value).or_else(|| Some(Stream::File(Target::Path(call.path(file)?))))
        }
        _ => None,
    };
}

pub fn wc(call: &mut Call, _: &str) {
    if call.words.operands.is_empty() {
        let is_one_count = matches!(call.args, [_, flag] if text(flag).is_some_and(|flag| flag.len() == 2));
        prints(call, if is_one_count { Gap::Digits } else { Gap::Numbers });
    }
}

/// `head` and `tail`, which make one number of many when they keep one line.
pub fn head(call: &mut Call, _: &str) {
    let options: Vec<_> = call.args.iter().skip(1).map(text).collect();
    let keeps_one = matches!(options[..], [Some("-1" | "-n1")] | [Some("-n"), Some("1")]);
    call.output = Some(match call.stdin {
        _ if call.has("-c --bytes") && !words::is_unseen(call.stdin) => Stream::Unknown(Gap::Anything),
        Stream::Unknown(Gap::Numbers) if keeps_one => Stream::Unknown(Gap::Digits),
        Stream::Keyed { key: Gap::Numbers, end } if keeps_one => {
            Stream::Keyed { key: Gap::Digits, end: *end }
        }
        _ => acts::some_lines(call, call.words.operands.is_empty()),
    });
}

/// The first field of each line of the input, where fields end at `separator`.
pub fn first_fields(call: &Call, separator: &str) -> Option<Stream> {
    match call.stdin {
        Stream::Keyed { key, end } if separator.chars().eq([*end]) => Some(Stream::Unknown(*key)),
        Stream::Unknown(gap) => Some(Stream::Unknown(*gap)),
        _ => None,
    }
}

pub fn cut(call: &mut Call, _: &str) {
    let value = |names| call.value(names).map(|value| words::sketch(&value, "?")).unwrap_or_default();
    if call.words.operands.is_empty() && call.words.unlisted.is_empty() && value("-f --fields") == "1" {
        call.output = first_fields(call, &value("-d --delimiter"));
    }
}

pub fn which(call: &mut Call, _: &str) {
    let name = if let [_, name] = call.args { text(name) } else { None };
    call.output = Some(name.map_or(Stream::Unknown(Gap::NoFlag), crate::programs::located));
}

pub fn tr(call: &mut Call, _: &str) {
    let is_blank =
        |set: &&Arg| text(set).is_some_and(|set| matches!(set, " " | "\\n" | "\\0" | "\n" | "[:space:]"));
    let only_blanks = call.words.operands.iter().all(is_blank) && call.words.unlisted.is_empty();
    let keeps_kind = matches!(call.stdin, Stream::Unknown(Gap::Digits | Gap::Numbers)) || !call.has("-d");
    if only_blanks && keeps_kind {
        call.output = Some(acts::some_lines(call, true));
    }
}

pub fn decoder(call: &mut Call, _: &str) {
    if call.has("-d -D --decode -r -revert -rp") {
        prints(call, Gap::Unseen);
    }
}

pub fn jq(call: &mut Call, _: &str) {
    let filter = call.operand(0).map(|filter| words::sketch(filter, " ")).unwrap_or_default();
    if matches!(filter.trim(), "env" | "$ENV") {
        call.report(EffectKind::ReadsVariable(None));
    }
}

/// The first operand is a filter, such as `.key`, unless it is the name of a file.
pub fn yq(call: &mut Call, _: &str) {
    jq(call, "");
    let mut files = call.operands();
    files.retain(|word| !text(word).is_some_and(|word| listed("e eval ea eval-all", word)));
    let is_filter = files.first().is_some_and(|first| !call.may_exist(first))
        && (files.len() > 1 || *call.stdin != Stream::Inherited);
    files.into_iter().skip(usize::from(is_filter)).for_each(|file| acts::read(call, file));
}

pub fn yq_in_place(call: &mut Call, _: &str) {
    call.cause.normal_job = false;
    let mut files = call.operands();
    files.retain(|word| !text(word).is_some_and(|word| listed("e eval ea eval-all", word)));
    for file in files.iter().skip(usize::from(files.len() > 1 && !call.has("--from-file --expression"))) {
        call.touch(file, EffectKind::Edit);
    }
}

/// `!` in dc runs a shell command.
pub fn calculator(call: &mut Call, _: &str) {
    let is_seen = matches!(call.stdin, Stream::Text(input) if !input.contains('!')) && call.args.len() == 1;
    if call.name == "dc" && !is_seen {
        call.unproven("can run shell commands");
    }
}

/// The names that a pattern with an extension matches are files, which `ls` prints as they are.
pub fn ls(call: &mut Call, _: &str) {
    let [files] = call.operands()[..] else { return };
    let names_files = matches!(&files.value, Value::Glob(pattern) if call.has("-d") || words::base_name(pattern).contains('.'));
    if let [target] = call.targets(files).as_slice()
        && names_files
        && call.words.unlisted.is_empty()
        && !words::may_be_planted(target)
    {
        call.output = Some(Stream::Paths(target.clone()));
    }
}

pub fn path_of(call: &mut Call, _: &str) {
    let [path] = call.operands()[..] else { return };
    call.output = match (call.name.as_str(), text(path)) {
        ("dirname", Some(path)) => {
            let folder = path.trim_end_matches('/').rsplit_once('/').map_or(".", |(folder, _)| folder);
            Some(Stream::Text(format!("{}\n", if folder.is_empty() || path == "/" { "/" } else { folder })))
        }
        ("realpath", _) if call.args.len() == 2 => {
            call.path(path).map(|path| Stream::Paths(Target::Path(path)))
        }
        ("dirname", None) if words::gap(path) <= Some(Gap::NoFlag) => Some(Stream::Unknown(Gap::NoFlag)),
        _ => None,
    };
}

pub fn basename(call: &mut Call, _: &str) {
    let Some(path) = call.operand(0).and_then(text).filter(|_| call.words.unlisted.is_empty()) else {
        return;
    };
    let Some(suffix) = call.operand(1).map_or(Some(""), text) else { return };
    let name = words::base_name(path.trim_end_matches('/'));
    let stem = name.strip_suffix(suffix).filter(|stem| !stem.is_empty()).unwrap_or(name);
    call.output = (!name.is_empty()).then(|| Stream::Text(format!("{stem}\n")));
}

/// Prints numbers, which are negative or formatted only if the arguments say so.
pub fn seq(call: &mut Call, _: &str) {
    let is_number = |arg: &Arg| {
        words::code(arg).is_some_and(|word| word.chars().all(|letter| "0123456789+*/%".contains(letter)))
    };
    if call.args.iter().skip(1).all(is_number) {
        prints(call, if call.name == "expr" { Gap::Digits } else { Gap::Numbers });
    }
}

pub fn date(call: &mut Call, _: &str) {
    let operands = call.operands();
    if !call.has("-j") && operands.iter().any(|operand| !words::prefix(operand).starts_with('+')) {
        call.unproven("sets the clock");
    }
    let format = operands.last().and_then(|format| text(format)?.strip_prefix('+')).unwrap_or("?");
    // Dashes, colons and letters between the fields are as harmless in a file's name as the digits.
    let mut fields = format.split('%');
    let is_stamp = |field: &str| {
        field.starts_with(['s', 'Y', 'y', 'm', 'd', 'H', 'M', 'S', 'F', 'T', 'N', 'j'])
            && field.chars().skip(1).all(|letter| "-_:TZ".contains(letter))
    };
    if fields.next() == Some("") && fields.all(is_stamp) {
        prints(call, Gap::Digits);
    }
}

pub fn printenv(call: &mut Call, _: &str) {
    let names = call.operands();
    if names.is_empty() {
        call.report(EffectKind::ReadsVariable(None));
    }
    for name in names {
        call.report(EffectKind::ReadsVariable(text(name).map(str::to_owned)));
    }
}

pub fn grep(call: &mut Call, _: &str) {
    let has_no_pattern =
        call.has("-e --regexp -f --file --files") || call.operand(0).is_some_and(words::is_many);
    let mut files: Vec<Arg> =
        call.operands().into_iter().skip(usize::from(!has_no_pattern)).cloned().collect();
    let reads_stdin =
        files.is_empty() && *call.stdin != Stream::Inherited && !call.has("-r -R --recursive --files");
    if files.is_empty() && !reads_stdin {
        files.push(call.implied("."));
    }
    let lists_files = call.has("-l --files-with-matches --files-without-match --files");
    let shows_text = !lists_files && !call.has("-c --count -q --quiet");
    let names: Vec<String> =
        call.values("--include -g --glob").iter().filter_map(text).map(str::to_owned).collect();
    let names: Vec<String> = names.into_iter().filter(|name| !name.starts_with('!')).collect();
    let targets: Vec<Target> = files.iter().flat_map(|file| call.targets(file)).collect();
    for target in targets.iter().cloned() {
        if shows_text && !names.is_empty() {
            call.report(EffectKind::Read(words::below(target.clone(), &names)));
        }
        call.report(if shows_text { EffectKind::Read(target) } else { EffectKind::Inspect(target) });
    }
    let is_one_file =
        matches!(targets.as_slice(), [Target::Path(path)] if !call.shell.surroundings().is_folder(path));
    let is_bare = (reads_stdin || is_one_file) && !call.has("-H --with-filename -A -B -C --*context --label");
    let is_plain = call.words.unlisted.is_empty() && call.name != "git grep" && !words::is_unseen(call.stdin);
    call.output = match targets.as_slice() {
        [] if lists_files => None,
        _ if lists_files => Some(listing(targets, &[])),
        _ if is_bare && call.has("-c --count") => Some(Stream::Unknown(Gap::Digits)),
        _ if is_bare && call.has("-n --line-number") && is_plain => {
            let is_one = call.value("-m --max-count").is_some_and(|count| text(&count) == Some("1"));
            Some(Stream::Keyed {
                key: if is_one && !call.has("-o") { Gap::Digits } else { Gap::Numbers },
                end: ':',
            })
        }
        _ if call.has("-o --only-matching -r --replace -H -n -c -A -B -C") => None,
        _ => Some(acts::some_lines(call, reads_stdin)),
    };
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

pub fn listing(roots: Vec<Target>, names: &[String]) -> Stream {
    Stream::Paths(found_below(roots, names))
}
