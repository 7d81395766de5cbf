//! Brace expansion: `a{b,c}` and `{1..3}`.

use std::rc::Rc;

use super::limits::{NESTING, STEP};
use super::syntax::ast::{Expansion, Part};

/// A longer run of numbers is not listed.
const LONGEST_RUN: u64 = 32;
pub const MOST_WORK: usize = 4 << 20;

#[derive(Clone, Copy)]
enum Atom<'a> {
    Char(char),
    Other(&'a Part),
    Numbers,
}

pub enum Braces {
    /// The word has none.
    Absent,
    Words(Vec<Vec<Part>>),
    /// They make more words than are worth listing, or words on which shells disagree.
    Unlisted,
}

/// Also returns the work that it took.
pub fn expand(parts: &[Part]) -> (Braces, usize) {
    let holds =
        |wanted: &str| parts.iter().any(|part| matches!(part, Part::Bare(text) if text.contains(wanted)));
    if !(holds("{") && holds("}") && (holds(",") || holds(".."))) {
        return (Braces::Absent, 0);
    }
    let mut atoms = Vec::new();
    for part in parts {
        match part {
            Part::Bare(text) => atoms.extend(text.chars().map(Atom::Char)),
            other => atoms.push(Atom::Other(other)),
        }
    }
    let mut work = 0;
    let words = words(&atoms, 0, &mut work);
    if matches!(words.as_deref(), Some([only]) if only.len() == atoms.len()) {
        return (Braces::Absent, work);
    }
    let words = words.and_then(|words| words.iter().map(|word| rebuild(word, &mut work)).collect());
    (words.map_or(Braces::Unlisted, Braces::Words), work)
}

fn spend(work: &mut usize, more: usize) -> Option<()> {
    *work += more;
    (*work <= MOST_WORK).then_some(())
}

fn words<'a>(atoms: &[Atom<'a>], depth: usize, work: &mut usize) -> Option<Vec<Vec<Atom<'a>>>> {
    (depth < NESTING.most).then_some(())?;
    for (open, _) in atoms.iter().enumerate().filter(|(_, atom)| matches!(atom, Atom::Char('{'))) {
        spend(work, atoms.len())?;
        let (before, inside) = (atoms.get(..open)?, atoms.get(open + 1..)?);
        let Some((choices, after)) = group(inside) else { continue };
        let middles = match choices.as_slice() {
            [only] => match sequence(only) {
                Some(items) => items,
                // Bash looks on for a later `}`, and takes `{a},b}` for `a}` and `b`.
                None if is_open_ended(after) || has_dots(only) => return None,
                None => continue,
            },
            several => several
                .iter()
                .map(|choice| words(choice, depth + 1, work))
                .collect::<Option<Vec<_>>>()?
                .concat(),
        };
        let ends = words(after, depth + 1, work)?;
        let mut all = Vec::new();
        for (middle, end) in middles.iter().flat_map(|middle| ends.iter().map(move |end| (middle, end))) {
            spend(work, STEP + size_of::<Atom>() * (before.len() + middle.len() + end.len()))?;
            all.push([before, middle, end].concat());
        }
        return Some(all);
    }
    Some(vec![atoms.to_vec()])
}

/// Splits what follows a `{` into its choices and what comes after its `}`.
fn group<'s, 'a>(atoms: &'s [Atom<'a>]) -> Option<(Vec<&'s [Atom<'a>]>, &'s [Atom<'a>])> {
    let (mut choices, mut start, mut depth) = (Vec::new(), 0, 0_usize);
    for (at, atom) in atoms.iter().enumerate() {
        match atom {
            Atom::Char('{') => depth += 1,
            Atom::Char('}') if depth > 0 => depth -= 1,
            Atom::Char(end @ (',' | '}')) if depth == 0 => {
                choices.push(atoms.get(start..at)?);
                start = at + 1;
                if *end == '}' {
                    return Some((choices, atoms.get(start..)?));
                }
            }
            _ => {}
        }
    }
    None
}

/// Whether a `}` with no partner follows a comma or `..`.
fn is_open_ended(mut atoms: &[Atom]) -> bool {
    while let Some((choices, rest)) = group(atoms) {
        if choices.len() > 1 || choices.iter().any(|choice| has_dots(choice)) {
            return true;
        }
        atoms = rest;
    }
    false
}

fn has_dots(atoms: &[Atom]) -> bool {
    atoms.windows(2).any(|pair| matches!(pair, [Atom::Char('.'), Atom::Char('.')]))
}

fn text_of(atoms: &[Atom]) -> Option<String> {
    atoms.iter().map(|atom| if let Atom::Char(next) = atom { Some(*next) } else { None }).collect()
}

fn sequence<'a>(atoms: &[Atom]) -> Option<Vec<Vec<Atom<'a>>>> {
    let text = text_of(atoms)?;
    let (from, rest) = text.split_once("..")?;
    let (to, step) = rest.split_once("..").unwrap_or((rest, "1"));
    let step = step.parse::<usize>().ok().filter(|&step| step > 0)?;
    let items: Vec<String> = if let (Ok(first), Ok(last)) = (from.parse::<u64>(), to.parse::<u64>()) {
        if first.abs_diff(last) > LONGEST_RUN {
            return Some(vec![vec![Atom::Numbers]]);
        }
        let is_padded = [from, to].iter().any(|end| end.len() > 1 && end.starts_with('0'));
        let width = if is_padded { from.len().max(to.len()).min(64) } else { 0 };
        run(first, last, step).map(|number| format!("{number:0width$}")).collect()
    } else {
        let (&[first], &[last]) = (from.as_bytes(), to.as_bytes()) else { return None };
        let are_letters =
            [u8::is_ascii_lowercase, u8::is_ascii_uppercase].iter().any(|case| case(&first) && case(&last));
        let letters = run(first.into(), last.into(), step).filter_map(|code| u8::try_from(code).ok());
        are_letters.then(|| letters.map(|code| char::from(code).to_string()).collect())?
    };
    Some(items.iter().map(|item| item.chars().map(Atom::Char).collect()).collect())
}

fn run(first: u64, last: u64, step: usize) -> impl Iterator<Item = u64> {
    (0..=first.abs_diff(last))
        .step_by(step)
        .map(move |moved| if first < last { first + moved } else { first - moved })
}

/// `None` where the expansion changes a `$name`, which bash reads only afterwards: `$a{b,c}` is `$ab $ac`.
fn rebuild(atoms: &[Atom], work: &mut usize) -> Option<Vec<Part>> {
    let mut parts: Vec<Part> = Vec::new();
    for atom in atoms {
        match (atom, parts.last_mut()) {
            (Atom::Char(next), Some(Part::Bare(text))) => text.push(*next),
            (Atom::Char(next), Some(Part::Expansion { what, quoted: false }))
                if (next.is_ascii_alphanumeric() || *next == '_')
                    && matches!(&**what, Expansion::Parameter(parameter) if !parameter.is_braced) =>
            {
                return None;
            }
            (_, Some(Part::Quoted(text))) if text.ends_with('$') => return None,
            (Atom::Char(next), _) => parts.push(Part::Bare(next.to_string())),
            (Atom::Other(part), _) => {
                spend(work, if let Part::Quoted(text) = part { text.len() } else { 0 })?;
                parts.push((*part).clone());
            }
            (Atom::Numbers, _) => {
                parts.push(Part::Expansion { what: Rc::new(Expansion::Numbers), quoted: false })
            }
        }
    }
    Some(parts)
}
