//! `find` expressions, and `fd`.

use super::search::found_below;
use super::wrappers::run_for_items;
use crate::invocation::{Arg, Gap, Stream, Value};
use crate::programs::call::Call;
use crate::programs::table::listed;
use crate::programs::words::{self, text};
use crate::{EffectKind, Target};

const WITH_VALUE: &str = "-path -ipath -wholename -iwholename -regex -iregex -lname -ilname -type -xtype -maxdepth \
    -mindepth -size -perm -user -group -uid -gid -links -inum -samefile -newer* -anewer -cnewer -mnewer -used \
    -mtime -atime -ctime -Btime -mmin -amin -cmin -Bmin -fstype -regextype -context -flags -D";
const WITHOUT_VALUE: &str = "-a -and -true -false -empty -readable -writable -executable -nouser -nogroup \
    -acl -xattr -sparse -prune -quit -depth -d -xdev -mount -follow -daystart -noleaf -warn -nowarn \
    -ignore_readdir_race -H -L -P -E -X -s -x -O*";

/// More roots or names than this are judged as one, which keeps the work linear.
const MAX_LISTED: usize = 64;
/// Stands for the names of empty files and folders, whose removal loses nothing.
const EMPTY: &str = "(empty)";

/// The names that a file must have for the expression to get this far. `None` allows any.
type Names = Option<Vec<String>>;

/// One level of parentheses.
#[derive(Default)]
struct Group {
    /// What the tests before the group require.
    outer: Names,
    /// What each finished alternative requires.
    alternatives: Vec<Names>,
    negated: bool,
}

pub fn find(call: &mut Call, _: &str) {
    let mut args = call.operands().into_iter().peekable();
    while args.next_if(|arg| words::is_among(arg, "-H -L -P -E -X -s -x -O*")).is_some() {}
    let mut roots = Vec::new();
    while let Some(root) = args.next_if(|arg| !listed("-* ( !", words::prefix(arg))) {
        if words::may_be_flag(root) {
            doubt(call, root);
        }
        roots.extend(call.targets(root));
    }
    if roots.is_empty() {
        roots = call.targets(&call.implied("."));
    }
    if roots.len() > MAX_LISTED {
        roots = vec![found_below(roots, &[])];
    }
    roots.iter().for_each(|root| call.report(EffectKind::Inspect(root.clone())));
    if call.args.iter().any(|arg| words::is_among(arg, "-L -follow")) {
        beyond_links(call, &mut roots);
    }

    let (mut group, mut enclosing) = (Group::default(), Vec::new());
    let (mut names, mut negate): (Names, bool) = (None, false);
    let (mut printed, mut prints_more) = (Vec::new(), false);
    let has_alternatives = call.args.iter().any(|arg| matches!(text(arg), Some("-o" | "-or" | ",")));
    let mut only_empty = false;
    while let Some(arg) = args.next() {
        let negated = std::mem::take(&mut negate);
        let word = text(arg).unwrap_or_default();
        let wanted = names.clone().unwrap_or_default();
        call.blame_word(arg);
        call.cause.by = format!("find {word}");
        match word {
            "!" | "-not" => negate = !negated,
            "(" => {
                let inner = Group { outer: names.clone(), alternatives: Vec::new(), negated };
                enclosing.push(std::mem::replace(&mut group, inner));
            }
            ")" => {
                let inner = std::mem::replace(&mut group, enclosing.pop().unwrap_or_default());
                let any = either(inner.alternatives.into_iter().chain([names]));
                names = any.filter(|_| !inner.negated).or(inner.outer);
            }
            "-o" | "-or" | "," => group.alternatives.push(std::mem::replace(&mut names, group.outer.clone())),
            "-name" | "-iname" => {
                let name = value(call, &mut args).filter(|_| !negated);
                names = name.and_then(text).map(|name| vec![name.to_owned()]).or(names);
            }
            "-print" | "-print0" => printed.push(names.clone()),
            "-empty" => only_empty |= !negated && enclosing.is_empty() && !has_alternatives,
            "-ls" => prints_more = true,
            "-printf" => prints_more |= value(call, &mut args).is_some(),
            "-fprint" | "-fprint0" | "-fls" | "-fprintf" => {
                value(call, &mut args).inspect(|file| call.touch(file, EffectKind::Edit));
                args.next_if(|_| word == "-fprintf");
            }
            "-delete" => {
                let wanted = if only_empty && wanted.is_empty() { vec![EMPTY.to_owned()] } else { wanted };
                for root in &roots {
                    let target = words::below(root.clone(), &wanted);
                    call.report(EffectKind::Remove { target, recursive: wanted.is_empty() });
                }
            }
            "-exec" | "-execdir" | "-ok" | "-okdir" => {
                let command = executed(call, &mut args);
                let removes_empty =
                    wanted.is_empty() && command.first().and_then(|name| text(name)) == Some("rmdir");
                let wanted = if removes_empty { vec![EMPTY.to_owned()] } else { wanted };
                let target = found_below(roots.clone(), &wanted);
                call.folders = word.ends_with("dir").then(|| vec![found_below(roots.clone(), &[])]);
                run_for_items(call, &command, Some("{}"), &Value::Paths { target, many: false });
                (call.folders, prints_more) = (None, true);
            }
            _ if listed(WITH_VALUE, word) => drop(value(call, &mut args)),
            _ if listed(WITHOUT_VALUE, word) => {}
            // Further matches of an unquoted pattern, which find refuses.
            _ if !word.starts_with('-') && !words::may_be_flag(arg) => {}
            _ => doubt(call, arg),
        }
    }
    if printed.is_empty() {
        printed = group.alternatives.into_iter().chain([names]).collect();
    }
    let found = found_below(roots, &either(printed.into_iter()).unwrap_or_default());
    call.output = Some(if prints_more { Stream::Unknown(Gap::Anything) } else { Stream::Paths(found) });
}

/// A search that follows the links in scratch can reach any file.
fn beyond_links(call: &Call, roots: &mut [Target]) {
    roots.iter_mut().filter(|root| call.may_be_planted(root)).for_each(|root| *root = Target::Unknown);
}

fn either(alternatives: impl Iterator<Item = Names>) -> Names {
    alternatives
        .collect::<Option<Vec<_>>>()
        .map(|lists| lists.concat())
        .filter(|names| names.len() <= MAX_LISTED)
}

fn doubt(call: &mut Call, arg: &Arg) {
    call.blame_word(arg);
    call.unproven("is given a word that could be an action");
}

fn value<'a>(call: &mut Call, args: &mut impl Iterator<Item = &'a Arg>) -> Option<&'a Arg> {
    args.next().inspect(|value| {
        if words::spills_flags(value) {
            doubt(call, value);
        }
    })
}

/// The words up to `;` or `{} +`.
fn executed<'a>(call: &mut Call, args: &mut impl Iterator<Item = &'a Arg>) -> Vec<&'a Arg> {
    let mut command: Vec<&Arg> = Vec::new();
    let mut may_have_ended = false;
    for arg in args {
        let follows_braces = command.last().is_some_and(|last| text(last) == Some("{}"));
        if text(arg) == Some(";") || (text(arg) == Some("+") && follows_braces) {
            break;
        }
        // An unknown word may be the `;` that makes what follows part of the expression.
        if words::spills_flags(arg)
            || may_have_ended
                && (words::may_be_flag(arg) || listed("-delete -exec* -ok* -f*", words::prefix(arg)))
        {
            doubt(call, arg);
        }
        may_have_ended |= matches!(&arg.value, Value::Unknown { pieces, .. } if pieces.concat().chars().all(|mark| ";+{}".contains(mark)));
        command.push(arg);
    }
    command
}

pub fn fd(call: &mut Call, _: &str) {
    let exec = call.flags("-x -X --exec --exec-batch").into_iter().next();
    let starts_command = |arg: &Arg| {
        let word = words::prefix(arg);
        listed("--exec --exec=* --exec-batch*", word)
            || (!word.starts_with("--") && listed("-*x -*X -x* -X*", word))
    };
    let end =
        exec.as_ref().and_then(|_| call.args.iter().position(starts_command)).unwrap_or(call.args.len());
    let mut operands = call.operands();
    let own_words = call.args.split_at(end).0.as_ptr_range();
    operands.retain(|operand| own_words.contains(&std::ptr::from_ref(*operand)));
    let mut folders: Vec<Arg> =
        operands.iter().skip(1).copied().cloned().chain(call.values("--search-path")).collect();
    if folders.is_empty() {
        folders.push(call.implied("."));
    }
    let mut roots: Vec<Target> = folders.iter().flat_map(|folder| call.targets(folder)).collect();
    if call.has("-L --follow") {
        beyond_links(call, &mut roots);
    }
    let extensions = call
        .values("-e --extension")
        .iter()
        .map(|end| format!("*.{}", words::sketch(end, "*")))
        .collect::<Vec<_>>();
    let target = found_below(roots, &extensions);
    call.report(EffectKind::Inspect(target.clone()));
    let Some(exec) = exec else {
        call.output = Some(Stream::Paths(target));
        return;
    };
    let mut command: Vec<&Arg> = exec.value.iter().chain(call.args.iter().skip(end + 1)).collect();
    let is_plain = call
        .args
        .get(end)
        .and_then(text)
        .is_some_and(|flag| flag.ends_with(['x', 'X']) || flag.starts_with("--"));
    if !is_plain || command.iter().filter_map(|arg| text(arg)).any(|word| listed("; *{/* *{.}*", word)) {
        call.unproven("builds a command that phasewall does not follow");
    }
    command.retain(|arg| text(arg) != Some(";"));
    let marker = command.iter().any(|arg| words::sketch(arg, "").contains("{}")).then_some("{}");
    run_for_items(call, &command, marker, &Value::Paths { target, many: false });
}
