//! The test code and the `mod` lines of one Rust file. It is read as tokens, so it need not compile.

use std::path::PathBuf;

use proc_macro2::TokenTree::{self, Group, Ident, Literal, Punct};
use proc_macro2::{Delimiter, TokenStream};
use sha2::{Digest as _, Sha256};

use super::{Digest, Item};

const MAX_DEPTH: usize = 64;
/// An item that begins with one of these can hold braces before its `;`.
const ENDED_BY_SEMICOLON: [&str; 4] = ["const", "static", "type", "use"];
const QUALIFIERS: [&str; 4] = ["pub", "async", "unsafe", "extern"];

#[derive(Default)]
pub struct Source {
    pub items: Vec<Item>,
    pub modules: Vec<Module>,
}

/// A module whose body is another file.
pub struct Module {
    /// Where that file can be, from the folder of the declaring file's modules.
    pub files: Vec<PathBuf>,
    pub conditions: Digest,
}

/// What the modules and macros around an item do to it.
#[derive(Clone, Default)]
struct Scope {
    folder: PathBuf,
    /// The sum over each `cfg` but `cfg(test)`, and each macro, since any of them can switch a test off.
    conditions: Digest,
    is_test_code: bool,
    depth: usize,
}

impl Source {
    /// A text whose brackets or quotes do not pair up holds nothing.
    pub fn read(text: &str) -> Self {
        let mut source = Self::default();
        if let Ok(tokens) = text.replace("\r\n", "\n").parse() {
            source.block(tokens, Scope::default());
        }
        source
    }

    fn block(&mut self, tokens: TokenStream, mut scope: Scope) {
        scope.depth += 1;
        let tokens = trees(tokens);
        let (mut rest, mut attributes) = (tokens.as_slice(), Vec::new());
        while !rest.is_empty() && scope.depth <= MAX_DEPTH {
            rest = match rest {
                [hash, bang, Group(attribute), after @ ..] if is(hash, '#') && is(bang, '!') => {
                    scope.apply(&trees(attribute.stream()));
                    after
                }
                [hash, Group(attribute), after @ ..] if is(hash, '#') => {
                    attributes.push(trees(attribute.stream()));
                    after
                }
                _ => {
                    let (item, after) = rest.split_at(item_length(rest));
                    self.item(&std::mem::take(&mut attributes), item, scope.clone());
                    after
                }
            };
        }
    }

    fn item(&mut self, attributes: &[Vec<TokenTree>], tokens: &[TokenTree], mut scope: Scope) {
        attributes.iter().for_each(|attribute| scope.apply(attribute));
        let is_test = attributes.iter().any(|attribute| marks_a_test(attribute));
        let (kind, name) = heading(tokens);
        match (kind.as_str(), tokens) {
            ("mod", [.., Group(body)]) => {
                scope.folder.push(name);
                self.block(body.stream(), scope);
            }
            ("mod", _) => {
                let usual = || vec![format!("{name}.rs"), format!("{name}/mod.rs")];
                let named = attributes.iter().find_map(|attribute| path_in(attribute));
                let files = named.map_or_else(usual, |path| vec![path]);
                let files = files.iter().map(|file| scope.folder.join(file)).collect();
                self.modules.push(Module { files, conditions: scope.conditions });
            }
            ("use", _) => {
                self.items.extend(aliases(tokens).into_iter().filter(|_| scope.is_test_code).map(|name| {
                    Item { digest: finish(Sha256::new_with_prefix(&name)), name, is_test: false }
                }))
            }
            _ if is_test || scope.is_test_code => {
                let mut hasher = Sha256::new();
                let meant = attributes
                    .iter()
                    .filter(|attribute| !is_call(attribute, "doc") && !is_call(attribute, "cfg"));
                meant.for_each(|attribute| feed(&mut hasher, attribute));
                feed(&mut hasher, tokens);
                let digest = finish(hasher).wrapping_add(scope.conditions);
                let is_test = is_test || holds_a_test(tokens);
                self.items.push(Item { name, digest, is_test });
            }
            (_, [call @ .., bang, Group(body)]) if is(bang, '!') => {
                scope.restrict(call);
                self.block(body.stream(), scope);
            }
            _ => {}
        }
    }
}

impl Scope {
    fn apply(&mut self, attribute: &[TokenTree]) {
        let [_, Group(condition)] = attribute else { return };
        let condition = trees(condition.stream());
        let is_test = |token: &TokenTree| is_word(token, "test");
        let redirects =
            |token: &TokenTree| ["cfg", "cfg_attr", "path"].iter().any(|word| is_word(token, word));
        match condition.as_slice() {
            _ if is_call(attribute, "cfg_attr") && condition.iter().any(redirects) => {
                self.restrict(&condition)
            }
            _ if !is_call(attribute, "cfg") => {}
            [only] if is_test(only) => self.is_test_code = true,
            [all, Group(parts)] if is_word(all, "all") && trees(parts.stream()).iter().any(is_test) => {
                self.is_test_code = true;
                self.restrict(&condition);
            }
            _ => self.restrict(&condition),
        }
    }

    fn restrict(&mut self, condition: &[TokenTree]) {
        let mut hasher = Sha256::new();
        feed(&mut hasher, condition);
        self.conditions = self.conditions.wrapping_add(finish(hasher));
    }
}

fn item_length(tokens: &[TokenTree]) -> usize {
    let ends = |token: &TokenTree| is(token, ';') || is_block(token);
    let first = tokens.iter().position(ends).map_or(tokens.len(), |end| end + 1);
    if !ENDED_BY_SEMICOLON.contains(&heading(tokens.get(..first).unwrap_or_default()).0.as_str()) {
        return first;
    }
    tokens.iter().position(|token| is(token, ';')).map_or(tokens.len(), |end| end + 1)
}

/// An item's first word after its qualifiers, and what to call the item.
fn heading(tokens: &[TokenTree]) -> (String, String) {
    let words: Vec<_> =
        tokens.iter().filter(|token| matches!(token, Ident(_))).map(TokenTree::to_string).collect();
    let qualifies = |word: &String| QUALIFIERS.contains(&word.as_str());
    let mut rest = words.as_slice();
    loop {
        rest = match rest {
            [first, ..] if qualifies(first) => rest.get(1..).unwrap_or_default(),
            [first, next, ..] if first == "const" && (next == "fn" || qualifies(next)) => {
                rest.get(1..).unwrap_or_default()
            }
            [kind, name, ..] if kind != "impl" => {
                return (kind.clone(), name.trim_start_matches("r#").to_owned());
            }
            _ => return (rest.first().cloned().unwrap_or_default(), rest.join(" ")),
        };
    }
}

/// Imports have to follow the code that they name, so only a new name that one gives counts: `as assert`.
fn aliases(import: &[TokenTree]) -> Vec<String> {
    let (mut pending, mut found) = (vec![import.to_vec()], Vec::new());
    while let Some(tokens) = pending.pop() {
        for pair in tokens.windows(2) {
            match pair {
                [word, Ident(name)] if is_word(word, "as") && name != "_" => found.push(name.to_string()),
                [_, Group(inner)] => pending.push(trees(inner.stream())),
                _ => {}
            }
        }
    }
    found.sort();
    found
}

/// `test`, `tokio::test(…)`, `rstest` and their kin.
fn marks_a_test(attribute: &[TokenTree]) -> bool {
    let path = attribute.iter().take_while(|token| matches!(token, Ident(_)) || is(token, ':'));
    let name = path.last().map(TokenTree::to_string).unwrap_or_default();
    name.ends_with("test") || ["test_case", "quickcheck"].contains(&name.as_str())
}

/// A call such as `proptest! { #[test] fn … }`.
fn holds_a_test(tokens: &[TokenTree]) -> bool {
    let [.., bang, Group(body)] = tokens else { return false };
    let is_mark = |pair: &[TokenTree]| matches!(pair, [hash, Group(attribute)] if is(hash, '#') && marks_a_test(&trees(attribute.stream())));
    is(bang, '!') && trees(body.stream()).windows(2).any(is_mark)
}

fn path_in(attribute: &[TokenTree]) -> Option<String> {
    let [name, _, Literal(path)] = attribute else { return None };
    is_word(name, "path").then(|| path.to_string().trim_matches('"').to_owned())
}

/// Hashes tokens, less comments, imports, and the commas, semicolons and braces that rustfmt adds or drops.
fn feed(hasher: &mut Sha256, tokens: &[TokenTree]) {
    // In reverse order, and with `None` where a group closes.
    let mut pending: Vec<_> = tokens.iter().rev().cloned().map(Some).collect();
    let mut may_be_body = false;
    while let Some(token) = pending.pop() {
        let next = pending.last().and_then(Option::as_ref);
        match &token {
            None => hasher.update(") "),
            Some(mark) if is(mark, ',') || is(mark, ';') && next.is_none() => {}
            Some(word) if is_word(word, "use") => {
                let rest = std::iter::from_fn(|| pending.pop_if(|token| token.is_some())?);
                let import: Vec<_> = rest.take_while(|token| !is(token, ';')).collect();
                hasher.update(aliases(&import).concat());
            }
            Some(hash)
                if is(hash, '#')
                    && matches!(next, Some(Group(doc)) if is_call(&trees(doc.stream()), "doc")) =>
            {
                pending.pop();
            }
            Some(whole @ Group(group)) => {
                let mut inner = trees(group.stream());
                inner.pop_if(|last| is(last, ';'));
                if !(may_be_body && is_block(whole) && !inner.iter().any(|token| is(token, ';'))) {
                    hasher.update("( ");
                    pending.push(None);
                }
                pending.extend(inner.into_iter().rev().map(Some));
            }
            Some(other) => hasher.update(format!("{other} ")),
        }
        // The body of a closure or of a match arm.
        may_be_body =
            token.is_some_and(|token| is(&token, '|') || is(&token, '>') || may_be_body && is_block(&token));
    }
}

fn finish(hasher: Sha256) -> Digest {
    hasher.finalize().first_chunk().map_or(0, |bytes| Digest::from_le_bytes(*bytes))
}

fn trees(tokens: TokenStream) -> Vec<TokenTree> {
    tokens.into_iter().collect()
}

fn is(token: &TokenTree, mark: char) -> bool {
    matches!(token, Punct(punct) if punct.as_char() == mark)
}

fn is_word(token: &TokenTree, word: &str) -> bool {
    matches!(token, Ident(ident) if ident == word)
}

fn is_block(token: &TokenTree) -> bool {
    matches!(token, Group(group) if group.delimiter() == Delimiter::Brace)
}

fn is_call(attribute: &[TokenTree], name: &str) -> bool {
    attribute.first().is_some_and(|first| is_word(first, name))
}
