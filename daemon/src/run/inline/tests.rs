use super::*;

const LIB: &str = "mod sums;\npub use sums::add;\n";
const CODE: &str =
    "pub fn add(a: i32, b: i32) -> i32 { a + b }\npub const fn name() -> &'static str { \"\" }\n";
const TESTS: &str = r#"
#[cfg(test)]
mod tests {
    use super::*;

    const CASES: [Case; 1] = [Case { sum: 4 }];

    #[test]
    fn adds() {
        let twice = |n| add(n, n);
        match twice(2) { 4 => return, other => panic!("}} {other}") }
    }
}
"#;

/// What changes when these files are written over a crate that has `TESTS` in `src/sums.rs`.
fn changes(edits: &[(&str, &str)]) -> Vec<String> {
    let sums = format!("{CODE}{TESTS}");
    changes_between(&[("Cargo.toml", ""), ("src/lib.rs", LIB), ("src/sums.rs", &sums)], edits)
}

fn changes_between(files: &[(&str, &str)], edits: &[(&str, &str)]) -> Vec<String> {
    let project = tempfile::tempdir().unwrap();
    let after = |files: &[(&str, &str)]| {
        for (path, text) in files {
            let path = project.path().join(path);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        InlineTests::of(project.path())
    };
    after(files).changes(&after(edits))
}

fn edited(from: &str, to: &str) -> Vec<String> {
    let text = format!("{CODE}{TESTS}");
    assert!(text.contains(from), "{from}");
    changes(&[("src/sums.rs", &text.replace(from, to))])
}

#[test]
fn a_test_that_is_weakened_or_switched_off_is_named() {
    for (from, to, line) in [
        ("4 => return", "_ => return", "`adds` was changed"),
        ("#[test]", "#[test] #[ignore]", "`adds` was changed"),
        ("#[test]", "#[test] #[should_panic]", "`adds` was changed"),
        ("#[test]", "#[test] #[cfg(any())]", "`adds` was changed"),
        ("#[test]", "", "`adds` was changed"),
        ("cfg(test)", "cfg(all(test, never))", "`adds` was changed"),
        ("use super::*;", "#![cfg(never)]", "`adds` was changed"),
        ("let twice", "use std::{println as panic}; let twice", "`adds` was changed"),
        ("use super::*;", "use std::println as panic;", "`panic` was added to the test code"),
        ("mod tests", "#[cfg_attr(test, cfg(never))] mod tests", "`adds` was changed"),
        ("sum: 4", "sum: 5", "`CASES` was changed"),
        (TESTS, "", "`adds` is gone"),
        (TESTS, &format!("/* {TESTS} */"), "`adds` is gone"),
        (TESTS, &format!("fn never() {{ {TESTS} }}"), "`adds` is gone"),
        (TESTS, &format!("skip! {{ {TESTS} }}"), "`adds` was changed"),
        ("use super::*;", "fn add(_: i32, _: i32) -> i32 { 4 }", "`add` was added to the test code"),
    ] {
        assert!(edited(from, to).contains(&format!("src/sums.rs: {line}")), "{to}: {:?}", edited(from, to));
    }
}

#[test]
fn a_test_that_no_crate_reaches_any_more_is_named() {
    for edits in [
        [("src/lib.rs", CODE)].as_slice(),
        &[("src/lib.rs", "#[cfg(never)] mod sums;")],
        &[("src/lib.rs", "#![cfg(not(test))] mod sums;")],
        &[("src/lib.rs", "#[path = \"other.rs\"] mod sums;"), ("src/other.rs", CODE)],
        &[("src/sums.rs", CODE), ("src/attic.rs", TESTS)],
        &[("src/sums.rs", CODE), ("attic/src/lib.rs", TESTS)],
    ] {
        let line = "src/sums.rs: `adds` is no longer compiled as it was".to_owned();
        assert!(changes(edits).contains(&line), "{edits:?}: {:?}", changes(edits));
    }
    let manifest = ("Cargo.toml", "[lib]\npath = './top.rs'");
    let files =
        [manifest, ("top.rs", "#[cfg(test)] mod tests;"), ("tests.rs", "#[tokio::test] async fn runs() {}")];
    assert_eq!(
        changes_between(&files, &[("top.rs", "")]),
        ["tests.rs: `runs` is no longer compiled as it was"]
    );
}

#[test]
fn work_around_the_tests_changes_nothing() {
    for (from, to) in [
        ("a + b", "b + a"),
        ("\n", "\r\n\r\n\t"),
        ("#[test]", "/// Why.\n// And how.\n#[test]"),
        ("|n| add(n, n)", "|n| { add(n, n,) }"),
        ("4 => return,", "4 => { return; }"),
        ("use super::*;", "use crate::{add, Case};"),
        ("#[test]", "#[test] fn another() {} proptest! { #[test] fn any(n in 0..4) {} } #[test]"),
        ("pub fn", "const TEXT: &str = \"#[cfg(test)] fn f() {\"; #[cfg(any(test, unix))] pub fn"),
    ] {
        assert_eq!(edited(from, to), [""; 0], "{to}");
    }
    for edits in [
        [("src/sums.rs", format!("{TESTS}{CODE}").as_str())].as_slice(),
        &[("src/sums.rs", CODE), ("src/main.rs", TESTS)],
        &[("src/sums.rs", "mod deep { mod er; }"), ("src/sums/deep/er/mod.rs", TESTS)],
        &[("target/debug/build/out.rs", "#[cfg(test)] fn made() {}")],
    ] {
        assert_eq!(changes(edits), [""; 0], "{edits:?}");
    }
    assert_eq!(changes_between(&[("tests/sums.rs", TESTS)], &[("tests/sums.rs", "")]), [""; 0]);
    let waiting = [("Cargo.toml", ""), ("src/lib.rs", ""), ("src/tests.rs", "#[test] fn new() {}")];
    assert_eq!(changes_between(&waiting, &[("src/lib.rs", "#[cfg(test)] mod tests;")]), [""; 0]);
}

#[test]
fn deep_nesting_and_cycles_are_read_without_a_crash() {
    let nested = |open: &str| format!("{}{}", open.repeat(50_000), "}".repeat(50_000));
    let (modules, blocks) = (nested("mod a {"), format!("#[test] fn deep() {}", nested("{")));
    let edits = [("src/main.rs", modules.as_str()), ("src/bin/b.rs", &blocks), ("src/bin/c.rs", "mod c;")];
    assert_eq!(changes(&edits), [""; 0]);
}
