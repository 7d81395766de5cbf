//! Programs that only print, and what is known of their output.

use crate::invocation::{Arg, Gap, Stream, Value};
use crate::programs::acts;
use crate::programs::call::Call;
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
    let is_one_count =
        matches!(call.args, [_, flag] | [_, flag, _] if words::is_among(flag, "-l -c -w -m -L"));
    if call.words.operands.is_empty() {
        prints(call, if is_one_count && call.args.len() == 2 { Gap::Digits } else { Gap::Numbers });
    } else if is_one_count && names_one_file(call) {
        call.output = Some(Stream::Keyed { key: Gap::Digits, end: ' ' });
    }
}

fn names_one_file(call: &Call) -> bool {
    matches!(call.words.operands[..], [file] if text(file).is_some_and(|name| !name.contains('\n')))
}

pub fn du(call: &mut Call, _: &str) {
    let is_total = matches!(call.args, [_, flags, _] if words::is_among(flags, "-s -sk -sm -sb"));
    if is_total && names_one_file(call) {
        call.output = Some(Stream::Keyed { key: Gap::Digits, end: '\t' });
    }
}

/// A file's size or time. GNU takes BSD's `-f FORMAT` for a file's name, and then prints a report.
pub fn stat(call: &mut Call, _: &str) {
    let is_number = call.value("-c --format").is_some_and(|format| words::is_among(&format, "%s %X %Y %Z"));
    if is_number
        && matches!(call.words.operands[..], [file] if !words::is_many(file) && !words::may_be_flag(file))
    {
        prints(call, Gap::Digits);
    }
}

/// `head` and `tail`, which make one number of many when they keep one line.
pub fn head(call: &mut Call, _: &str) {
    let options: Vec<_> = call.args.iter().skip(1).map(text).collect();
    let keeps_one = matches!(options[..], [Some("-1" | "-n1")] | [Some("-n"), Some("1")]);
    call.output = Some(match call.stdin {
        Stream::Unknown(Gap::Numbers) if keeps_one => Stream::Unknown(Gap::Digits),
        Stream::Keyed { key: Gap::Numbers, end } if keeps_one => {
            Stream::Keyed { key: Gap::Digits, end: *end }
        }
        _ => acts::some_lines(call, call.words.operands.is_empty()),
    });
}

/// The first field of each line of the input, where fields end at any of `separators`.
pub fn first_fields(call: &Call, separators: &str) -> Option<Stream> {
    match call.stdin {
        Stream::Keyed { key, end } if separators.contains(*end) => Some(Stream::Unknown(*key)),
        Stream::Unknown(gap) => Some(Stream::Unknown(*gap)),
        _ => None,
    }
}

pub fn cut(call: &mut Call, _: &str) {
    let value = |names| call.value(names).map(|value| words::sketch(&value, "?")).unwrap_or_default();
    if call.words.operands.is_empty() && value("-f --fields") == "1" {
        let separator = if call.has("-d --delimiter") { value("-d --delimiter") } else { "\t".to_owned() };
        call.output = first_fields(call, &separator).filter(|_| separator.len() == 1);
    }
}

pub fn which(call: &mut Call, _: &str) {
    let name = if let [_, name] = call.args { text(name) } else { None };
    call.output = Some(name.map_or(Stream::Unknown(Gap::NoFlag), crate::programs::located));
}

pub fn tr(call: &mut Call, _: &str) {
    let is_blank =
        |set: &&Arg| text(set).is_some_and(|set| matches!(set, " " | "\\n" | "\\0" | "\n" | "[:space:]"));
    let only_blanks = call.words.operands.iter().all(is_blank);
    // A line that it begins anew has no key.
    let keeps_kind = matches!(call.stdin, Stream::Unknown(Gap::Digits | Gap::Numbers))
        || !(call.has("-d") || matches!(call.stdin, Stream::Keyed { .. }));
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
    files.retain(|word| !words::is_among(word, "e eval ea eval-all"));
    let is_filter = files.first().is_some_and(|first| !call.may_exist(first))
        && (files.len() > 1 || *call.stdin != Stream::Inherited);
    files.into_iter().skip(usize::from(is_filter)).for_each(|file| acts::read(call, file));
}

pub fn yq_in_place(call: &mut Call, _: &str) {
    call.cause.normal_job = false;
    let mut files = call.operands();
    files.retain(|word| !words::is_among(word, "e eval ea eval-all"));
    for file in files.iter().skip(usize::from(files.len() > 1 && !call.has("--from-file --expression"))) {
        call.touch(file, EffectKind::Edit);
    }
}

/// `!` in dc runs a shell command.
pub fn calculator(call: &mut Call, _: &str) {
    let is_seen = matches!(call.stdin, Stream::Text(input) if !input.contains('!')) && call.args.len() == 1;
    if !is_seen {
        call.unproven("can run shell commands");
    }
}

/// The names that a pattern with an extension matches are files, which `ls` prints as they are.
pub fn ls(call: &mut Call, _: &str) {
    let [files] = call.operands()[..] else { return };
    let names_files = matches!(&files.value, Value::Glob { pattern, .. } if call.has("-d") || words::base_name(pattern).contains('.'));
    if let [target] = call.targets(files).as_slice()
        && names_files
        && !call.may_be_planted(target)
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
            // A link in scratch can lead to any name.
            let is_planted = |path: &String| {
                (path.contains("..") || !path.starts_with(call.shell.surroundings().cwd()))
                    && call.may_be_planted(&Target::Path(path.clone()))
            };
            Some(Stream::Paths(
                call.path(path).filter(|path| !is_planted(path)).map_or(Target::Unknown, Target::Path),
            ))
        }
        ("dirname", None) if words::gap(path) <= Some(Gap::NoFlag) => Some(Stream::Unknown(Gap::NoFlag)),
        _ => None,
    };
}

pub fn basename(call: &mut Call, _: &str) {
    let Some(path) = call.operand(0).and_then(text) else {
        return;
    };
    let Some(suffix) = call.operand(1).map_or(Some(""), text) else { return };
    let name = words::base_name(path.trim_end_matches('/'));
    let stem = name.strip_suffix(suffix).filter(|stem| !stem.is_empty()).unwrap_or(name);
    call.output = (!name.is_empty()).then(|| Stream::Text(format!("{stem}\n")));
}

/// Prints numbers, which are negative or formatted only if the arguments say so.
pub fn seq(call: &mut Call, _: &str) {
    // `expr` prints back a word that stands alone, whatever it is.
    let fits = |(place, arg): (usize, &Arg)| match words::readings(arg).and_then(|all| all.into_iter().next())
    {
        Some(word) if call.name == "expr" && place % 2 == 0 => matches!(&*word, "+" | "*" | "/" | "%"),
        word => word.is_some_and(|word| word.bytes().all(|letter| letter.is_ascii_digit())),
    };
    if call.args.iter().enumerate().skip(1).all(fits) {
        prints(call, if call.name == "expr" { Gap::Digits } else { Gap::Numbers });
    }
}

pub fn date(call: &mut Call, _: &str) {
    let operands = call.operands();
    if !call.has("-j") && operands.iter().any(|operand| !words::prefix(operand).starts_with('+')) {
        call.unproven("sets the clock");
    }
    let format = operands.last().and_then(|format| text(format)?.strip_prefix('+')).unwrap_or("?");
    call.output = stamp(format).map(Stream::Unknown);
}

/// What a format of `date` prints, if that is numeric fields with one mark at most after each.
fn stamp(format: &str) -> Option<Gap> {
    let fields = format.strip_prefix('%').filter(|_| !format.ends_with('-'))?.split('%');
    let gaps = fields.map(|field| match field.as_bytes() {
        [b'3' | b'6' | b'9', b'N'] => Some(Gap::Digits),
        [letter] if b"sYymdHMSNj".contains(letter) => Some(Gap::Digits),
        [b'F' | b'T'] => Some(Gap::Stamp),
        [letter, mark] if b"sYymdHMSNjFT".contains(letter) && b"-_:TZ".contains(mark) => Some(Gap::Stamp),
        _ => None,
    });
    gaps.reduce(|one, other| Some(one?.or(other?)))?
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
