use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::json;

use super::*;

fn value(text: &str) -> Value {
    parse(text).unwrap_or_else(|error| panic!("{error} in {text:?}")).to_json()
}

fn error(text: &str) -> String {
    parse(text).unwrap_err().to_string()
}

#[test]
fn every_way_of_saving_a_file_reads_alike() {
    for text in [
        "on: {GO: a}\nlist: [1, off]\n",
        "\u{feff}on:\r\n  GO: a\r\nlist:\r\n- 1\r\n- off\r\n",
        "on:\r  GO: a\rlist: [1, off]",
        "%YAML 1.2\n---\n# a comment\non: {GO: a} # another\nlist: [1, 'off',]\n...\n",
        "---\non: {GO: a}\nlist: [1, off]\n---\n",
        "<<: [&first {on: {GO: a}}, {on: hidden, list: hidden}, *first]\nlist: [1, off]\n",
        "{on: {GO: a}, list: [1, off]}",
        "\u{feff}{\r\n\t\"on\": {\"GO\": \"\\u0061\"},\r\n\t\"list\":\t[1, \"off\"]\r\n}",
        "// a comment\n{ /* another */ \"on\": {\"GO\": \"a\"}, \"list\": [1, \"off\",], }",
    ] {
        assert_eq!(value(text), json!({ "on": { "GO": "a" }, "list": [1, "off"] }), "{text:?}");
    }
}

#[test]
fn keys_are_text_and_keep_their_order() {
    let root = parse("z: 1\n200: 2\ntrue: 3\nnull: 4\n").unwrap();
    let keys: Vec<_> = root.entries().iter().map(|entry| entry.key.as_str()).collect();
    assert_eq!(keys, ["z", "200", "true", "null"]);
    assert_eq!(value(r#"{"emoji": "\ud83d\ude00"}"#), json!({ "emoji": "😀" }));
}

#[test]
fn keys_and_strings_are_located() {
    for text in
        ["é: 1\nouter:\n  inner: [x, \"wanted\"]\n", "{\"é\": 1,\n\"outer\": {\n \"inner\": [\"wanted\"]}}"]
    {
        let root = parse(text).unwrap();
        let key = root.locate(&["outer", "inner"]).unwrap().key_span.clone().unwrap();
        assert_eq!(position(text, key.start).0, 3);
        assert_eq!(text[key].trim_matches('"'), "inner");
        assert_eq!(text[root.find_text("wanted").unwrap()].trim_matches('"'), "wanted");
    }
}

#[test]
fn mistakes_are_named_with_their_line() {
    for (text, message) in [
        ("a: 1\nb: 2\na: 3\n", "the key `a` is given twice (line 3)"),
        ("{\"a\": 1,\n\"a\": 2}", "the key `a` is given twice (line 2)"),
        ("a:\n\tb: 1\n", "not tabs (line 2)"),
        ("a: 1\nb: @test\n", "in quotes (line 2)"),
        ("a:\n  - !tests/**\n", "`!` in quotes (line 2)"),
        ("a:\n  - **/*.rs\n", "in quotes (line 2)"),
        ("a: then: this\n", "`: ` in quotes"),
        ("a: 1\n---\nb: 2\n", "second document after `---` (line 3)"),
        ("{\"a\": [\"b\"\n\"c\"]}", "not valid JSON"),
        ("a: 1\nb: [x, !tests/**]\n", "`!` in quotes (line 2)"),
        ("a: 1\nb: é\x01\n", "control characters are not allowed (line 2)"),
        ("a:\n    b: 1\n  c: 2\n", "indentation (line 3)"),
        ("a: \"open\n", "not closed"),
        ("a: 1\n<<<<<<< HEAD\nb: 1\n", "merge conflict"),
        ("<<: 3\n", "takes a map"),
        ("a: .nan\n", "finite"),
    ] {
        assert!(error(text).contains(message), "{text:?} gave {}", error(text));
    }
}

#[test]
fn a_file_past_the_limits_is_refused_by_name() {
    let laughs: String =
        (1..30).map(|n| format!("l{n}: &l{n} [{}]\n", format!("*l{},", n - 1).repeat(9))).collect();
    let merges: String = (1..40).map(|n| format!("m{n}: &m{n} {{<<: [*m{0}, *m{0}]}}\n", n - 1)).collect();
    for text in [
        format!("l0: &l0 ha\n{laughs}"),
        format!("m0: &m0 {{a: b}}\n{merges}"),
        format!("a: &a {}\nb: [{}]", "x".repeat(100_000), "*a,".repeat(11)),
        format!("a: {}", "x".repeat(MAX_BYTES)),
    ] {
        assert!(error(&text).contains("1 MiB"), "{}", error(&text));
    }
    for text in
        ["[".repeat(100), "[".repeat(MAX_BYTES), "{\"a\":".repeat(5000), "- ".repeat(5000), "&a [*a]".into()]
    {
        assert!(error(&text).contains("64 levels"), "{}", error(&text));
    }
    assert_eq!(
        value(&format!("a: {}", "x".repeat(MAX_BYTES - 10)))["a"].as_str().unwrap().len(),
        MAX_BYTES - 10
    );
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_text_gives_a_tree_or_a_place_in_it(text in r#"[-a é😀:,\[\]{}"'&*!|>#<\\/\n\t\r]{0,24}"#) {
        if let Err(Error { span: Some(span), .. }) = parse(&text) {
            prop_assert!(normalize(&text).get(span).is_some());
        }
    }
}
