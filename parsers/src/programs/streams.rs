//! How far a program's words leave its input and its output as its entry describes them.

use super::call::Call;
use super::table::listed;
use super::words::{self, text};
use crate::invocation::{Arg, Gap, Value};

/// Parts of words that send a program to a descriptor.
const DESCRIPTOR_WORDS: [&str; 4] = ["stdin", "--batch", "fd/", "\"-\""];

/// A program that reads its input can stop in the middle of a line. `enough` operands keep it from that.
pub fn note_input(call: &mut Call, enough: Option<usize>) {
    // A file that a filter reads may be a link in scratch, or any name that is not known.
    let is_filter = enough != Some(0);
    let names_descriptor = |word: &Arg| match text(word) {
        Some(word) => {
            word == "-"
                || ["=-", "@-"].iter().any(|end| word.ends_with(end))
                || DESCRIPTOR_WORDS.iter().chain(is_filter.then_some(&"tmp/")).any(|part| word.contains(part))
        }
        None if is_filter => {
            matches!(word.value, Value::Unknown { .. }) && words::gap(word) >= Some(Gap::NoFlag)
        }
        None => words::may_be_flag(word),
    };
    let is_sure = |operand: &&&Arg| match &operand.value {
        // awk takes `a=b` for an assignment.
        Value::Text(word) => !word.contains('='),
        value => matches!(value, Value::Glob { .. }) || !value.is_many(),
    };
    if call.args.iter().any(names_descriptor) {
        call.shell.cut_input(None);
    } else if enough.is_none_or(|enough| call.words.operands.iter().filter(is_sure).count() < enough) {
        call.shell.cut_input(Some(0));
    }
}

/// Whether each flag is one that the entry `keeps`. Any other may put text of the agent's in the output.
pub fn output_is_as_described(call: &Call) -> bool {
    let words = &call.words;
    let is_kept = |name: &str| words.keeps.iter().any(|kept| listed(kept, name));
    let is_count = |word: &str| {
        word.strip_prefix('-').is_some_and(|rest| rest.starts_with(|first: char| first.is_ascii_digit()))
    };
    let is_all_kept = |word: &str| match word.split_once('=').map_or(word, |(name, _)| name) {
        long if long.starts_with("--") => is_kept(long),
        bundle => bundle.chars().skip(1).all(|letter| is_kept(&format!("-{letter}"))),
    };
    words.flags.iter().all(|flag| is_kept(flag.name))
        && words.unlisted.iter().all(|flag| text(flag).is_some_and(is_all_kept))
        && words.operands.iter().all(|operand| !words::may_be_flag(operand))
        && (is_kept("-#") || !call.args.iter().filter_map(text).any(is_count))
}
