//! Input past a limit is refused by name, and large input within the limits is read.

use super::{Found, Project};
use crate::EffectKind;
use crate::shell::limits::{LENGTH, Limit, NESTING, STAGES, TOKENS, WORK};

fn nest(open: &str, close: &str, depth: usize) -> String {
    format!("{}ls{}", open.repeat(depth), close.repeat(depth))
}

fn assert_refused(line: &str, limit: &Limit) {
    let refusal = EffectKind::Unparsed(limit.refusal.to_owned());
    assert!(Project::new().analyze(line).effects().any(|effect| effect.kind == refusal), "{line:.60}");
}

const NESTS: [(&str, &str); 7] = [
    ("( ", " )"),
    ("{ ", "; }"),
    ("echo \"$(", ")\""),
    ("cat <(", ")"),
    ("if ls; then ", "; fi"),
    ("for x in a; do ", "; done"),
    ("command ", ""),
];

#[test]
fn deep_nesting_is_refused() {
    for (open, close) in NESTS.into_iter().chain([("echo ${x:-", "}"), ("echo $((", "))"), ("eval ", "")]) {
        assert_refused(&nest(open, close, NESTING.most + 1), &NESTING);
        assert_refused(&nest(open, close, 1000), &NESTING);
    }
    let chain: String = (0..100).map(|n| format!("f{n}() {{ f{}; }}; ", n + 1)).collect();
    assert_refused(&(chain + "f0"), &NESTING);
}

#[test]
fn nesting_up_to_the_limit_is_read() {
    for (open, close) in NESTS {
        assert_eq!(Project::new().find(&nest(open, close, NESTING.most)), Found::Reads, "{open}");
    }
}

#[test]
fn long_lines_are_refused() {
    assert_refused(&"a".repeat(LENGTH.most + 1), &LENGTH);
    assert_refused(&"a|".repeat(32_000), &STAGES);
    assert_refused(&"a;".repeat(TOKENS.most), &TOKENS);
}

#[test]
fn lines_that_multiply_are_refused() {
    assert_refused(&format!("x=ab; {}", "x=$x$x; ".repeat(60)), &WORK);
    assert_refused(&format!("a=(a b); {}", r#"a=("${a[@]}" "${a[@]}"); "#.repeat(60)), &WORK);
    let doubling: String = (0..40).map(|n| format!("f{}() {{ f{n}; f{n}; }}; ", n + 1)).collect();
    assert_refused(&format!("f0() {{ :; }}; {doubling} f40"), &WORK);
    assert_refused(&format!("echo {}", "{a,b}".repeat(40)), &WORK);
    assert_refused(&nest("echo $((echo ", ") )", 30), &TOKENS);
}

#[test]
fn input_that_crashes_or_stalls_the_grammar_never_reaches_it() {
    let project = Project::new();
    assert_eq!(project.find("(echo {\u{10FFFF} {1\u{80000})"), Found::Reads);
    for unit in [")", "a=(", ">", "'a", "`", "{ ", "fi "] {
        assert_eq!(project.find(&unit.repeat(16_001)), Found::Unparsed, "{unit}");
    }
}

#[test]
fn large_text_is_read() {
    let project = Project::new();
    let lines = [
        format!("cat <<'E' >/scratch/a⏎{}E", "it's $(a) line⏎".repeat(60_000)),
        format!("cat <<E⏎{}⏎E", "$a ".repeat(34_000)),
        format!("echo \"{0}\" '{0}'", "some text ".repeat(50_000)),
        format!("ls {}", "name ".repeat(20_000)),
        format!("(:{})", " && : | : | :".repeat(3000)),
    ];
    for line in lines {
        assert_eq!(project.find(&line), Found::Reads, "{line:.40}");
    }
}
