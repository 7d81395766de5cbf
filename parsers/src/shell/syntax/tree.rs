//! Parses the outline with tree-sitter-bash, and checks its tree against the tokens.

use std::ops::{ControlFlow, Range};
use std::rc::Rc;

use tree_sitter::{ParseOptions, ParseState, Parser, Tree};

use super::ast::{Arm, Connective, Function, Node};
use super::tokens::{Holds, Prefix, Token};

/// Node kinds that become a [`Node`].
const CONSTRUCTS: [&str; 8] = [
    "case_statement",
    "compound_statement",
    "for_statement",
    "function_definition",
    "if_statement",
    "program",
    "subshell",
    "while_statement",
];
/// Node kinds whose children belong to the construct around them. Any other kind with children is refused.
const CLAUSES: [&str; 7] =
    ["case_item", "command", "command_name", "do_group", "elif_clause", "else_clause", "list"];

enum Item {
    Token(Token),
    Node(Node),
}

/// `None` if the grammar rejects the outline or sees other tokens than the lexer did.
pub fn build(tokens: Vec<Token>, grammar: &mut Option<Parser>) -> Option<Node> {
    // With no keyword or bracket there is no structure to find.
    if tokens.iter().all(|token| matches!(token.mask, "c" | ";" | "&" | "|" | "&&" | "||")) {
        return construct("program", tokens.into_iter().map(item).collect());
    }
    let mut outline = String::new();
    let mut placed = Vec::with_capacity(tokens.len());
    for token in tokens {
        let start = outline.len();
        // The grammar groups `a | b | c && d` as `a | b | (c && d)`, and a run of those takes it minutes.
        let mask = if token.mask == "|" { "&&" } else { token.mask };
        outline.extend([mask, " "]);
        placed.push((start..start + mask.len(), token));
    }
    walk(&parse(&outline, grammar)?, placed)
}

fn parse(outline: &str, grammar: &mut Option<Parser>) -> Option<Tree> {
    let parser = grammar.get_or_insert_with(Parser::new);
    parser.set_language(&tree_sitter_bash::LANGUAGE.into()).ok()?;
    // Recovery from errors is what takes quadratic time, and its result would be refused anyway.
    let mut stop_at_error = |state: &ParseState| {
        if state.has_error() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    };
    let options = ParseOptions::new().progress_callback(&mut stop_at_error);
    let tree =
        parser.parse_with_options(&mut |at, _| outline.get(at..).unwrap_or_default(), None, Some(options))?;
    (!tree.root_node().has_error()).then_some(tree)
}

/// Uses no recursion, because a long `&&` list is a deep tree.
fn walk(tree: &Tree, tokens: Vec<(Range<usize>, Token)>) -> Option<Node> {
    let mut tokens = tokens.into_iter();
    let mut current = 0..0;
    let mut open: Vec<Vec<Item>> = Vec::new();
    let mut cursor = tree.walk();
    loop {
        let node = cursor.node();
        if cursor.goto_first_child() {
            if CONSTRUCTS.contains(&node.kind()) {
                open.push(Vec::new());
            } else if !CLAUSES.contains(&node.kind()) {
                return None;
            }
            continue;
        }
        // A mask such as `case w in` is several leaves.
        if node.start_byte() >= current.end {
            let (range, token) = tokens.next().filter(|(range, _)| range.start == node.start_byte())?;
            current = range;
            open.last_mut()?.push(item(token));
        }
        if node.end_byte() > current.end + 1 {
            return None;
        }
        while !cursor.goto_next_sibling() {
            cursor.goto_parent().then_some(())?;
            let kind = cursor.node().kind();
            if CONSTRUCTS.contains(&kind) {
                let built = construct(kind, open.pop()?)?;
                match open.last_mut() {
                    Some(parent) => parent.push(Item::Node(built)),
                    None => return tokens.next().is_none().then_some(built),
                }
            }
        }
    }
}

fn item(token: Token) -> Item {
    match token.holds {
        Holds::Command(node) if token.redirects.is_empty() => Item::Node(prefixed(node, token.prefix)),
        Holds::Command(node) => {
            Item::Node(prefixed(Node::Redirected(Box::new(node), token.redirects, token.span), token.prefix))
        }
        _ => Item::Token(token),
    }
}

fn prefixed(node: Node, prefix: Prefix) -> Node {
    let node = if prefix.coprocess { Node::Background(Box::new(node)) } else { node };
    if prefix.negated { Node::Not(Box::new(node)) } else { node }
}

/// A keyword, and the commands between it and the next.
struct Section {
    keyword: Token,
    commands: Vec<Node>,
}

fn construct(kind: &str, items: Vec<Item>) -> Option<Node> {
    let (leading, mut sections) = sections(items)?;
    if kind == "program" {
        return sections.is_empty().then_some(Node::Sequence(leading));
    }
    let prefix = sections.first().filter(|_| leading.is_empty())?.keyword.prefix;
    if kind == "function_definition" {
        let [Section { keyword, commands }] = sections.try_into().ok()?;
        let Holds::FunctionName(name) = keyword.holds else { return None };
        let function = Function { name, body: Node::Sequence(commands), span: keyword.span };
        return Some(prefixed(Node::Function(Rc::new(function)), prefix));
    }
    let closer = sections.pop().filter(|section| section.commands.is_empty())?.keyword;
    let node = compound(sections, closer.mask)?;
    Some(prefixed(
        if closer.redirects.is_empty() {
            node
        } else {
            Node::Redirected(Box::new(node), closer.redirects, closer.span)
        },
        prefix,
    ))
}

/// The commands before the first keyword, and the sections after it.
fn sections(items: Vec<Item>) -> Option<(Vec<Node>, Vec<Section>)> {
    let mut leading = Vec::new();
    let mut sections: Vec<Section> = Vec::new();
    for item in chain(chain(items, &["|"], |left, _, right| pipe(left, right))?, &["&&", "||"], connect)? {
        let commands = sections.last_mut().map_or(&mut leading, |section| &mut section.commands);
        match item {
            Item::Node(node) => commands.push(node),
            Item::Token(Token { holds: Holds::NextLine, .. }) => commands.push(Node::NextLine),
            Item::Token(Token { mask: ";", .. }) => {}
            Item::Token(Token { mask: "&", .. }) => {
                let last = commands.pop()?;
                commands.push(Node::Background(Box::new(last)));
            }
            Item::Token(keyword) => sections.push(Section { keyword, commands: Vec::new() }),
        }
    }
    Some((leading, sections))
}

fn compound(sections: Vec<Section>, closer: &str) -> Option<Node> {
    let mut sections = sections
        .into_iter()
        .map(|Section { keyword, commands }| (keyword.mask, keyword.holds, Node::Sequence(commands)));
    let (opener, holds, first) = sections.next()?;
    let node = match (opener, holds, closer) {
        ("{", _, "}") => first,
        ("(", _, ")") => Node::Subshell(Box::new(first)),
        (_, Holds::Loop(header), "done") => Node::For(header, Box::new(first)),
        ("while" | "until", _, "done") => {
            let ("do", _, body) = sections.next()? else { return None };
            let condition = if opener == "until" { Node::Not(Box::new(first)) } else { first };
            Node::While(Box::new(condition), Box::new(body))
        }
        ("if", _, "fi") => {
            let mut branches = Vec::new();
            let mut condition = first;
            loop {
                let ("then", _, body) = sections.next()? else { return None };
                branches.push((condition, body));
                match sections.next() {
                    Some(("elif", _, next)) => condition = next,
                    Some(("else", _, otherwise)) => break Node::If(branches, Box::new(otherwise)),
                    None => break Node::If(branches, Box::new(Node::Sequence(Vec::new()))),
                    Some(_) => return None,
                }
            }
        }
        (_, Holds::Subject(subject), "esac") => {
            let mut arms = Vec::new();
            while let Some((_, patterns, body)) = sections.next() {
                let (Holds::Patterns(patterns), (";;", end, Node::Sequence(stray))) =
                    (patterns, sections.next()?)
                else {
                    return None;
                };
                stray.is_empty().then_some(())?;
                arms.push(Arm { patterns, body, falls_through: matches!(end, Holds::FallThrough) });
            }
            Node::Case(subject, arms)
        }
        _ => return None,
    };
    sections.next().is_none().then_some(node)
}

/// Joins the commands on both sides of each of `operators`, from the left.
fn chain(items: Vec<Item>, operators: &[&str], join: fn(Node, &str, Node) -> Node) -> Option<Vec<Item>> {
    let mut chained = Vec::with_capacity(items.len());
    let mut items = items.into_iter();
    while let Some(item) = items.next() {
        let item = match item {
            Item::Token(operator) if operators.contains(&operator.mask) => {
                match (chained.pop()?, items.next()?) {
                    (Item::Node(left), Item::Node(right)) => Item::Node(join(left, operator.mask, right)),
                    _ => return None,
                }
            }
            other => other,
        };
        chained.push(item);
    }
    Some(chained)
}

fn pipe(left: Node, right: Node) -> Node {
    match left {
        // The `!` before the first stage belongs to the whole pipeline.
        Node::Not(stages) => Node::Not(Box::new(pipe(*stages, right))),
        Node::Pipeline(mut stages) => {
            stages.push(right);
            Node::Pipeline(stages)
        }
        first => Node::Pipeline(vec![first, right]),
    }
}

fn connect(left: Node, operator: &str, right: Node) -> Node {
    let (first, mut rest) = match left {
        Node::AndOr(first, rest) => (first, rest),
        single => (Box::new(single), Vec::new()),
    };
    rest.push((if operator == "&&" { Connective::And } else { Connective::Or }, right));
    Node::AndOr(first, rest)
}
