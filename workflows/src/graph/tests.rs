use super::*;
use crate::definition::load;

#[test]
fn every_kind_of_route_is_an_edge() {
    let text = "
id: w
initial: start
guards: {ok: {field: ok, op: exists}}
interrupts: {schema: {trigger: {file_pattern: db/**}, target: migrate}}
states:
  done: {type: final}
  migrate: {on: {BACK: $return}}
  left: {on: {ASK: {invoke: child, on_complete: done, on_fail: left}}}
  start:
    safe_next: start
    on:
      SPLIT: {fork: {branches: {l: {initial: left, terminal: done}}, on_complete: done}}
      END: {target: done, guard: ok, requires_approval: true}
";
    let expected = "\
start (initial)
  ├─ SPLIT [branch l] → left
  ├─ SPLIT [the branches join] → done
  ├─ END [ok, approval] → done
  └─ any other event → start
left
  ├─ ASK [through child] → done
  └─ ASK [child fails] → left
any phase
  └─ INTERRUPT:schema [db/**] → migrate
migrate
  └─ BACK → any phase
done (final)";
    let graph = Graph::of(&load("w", text).unwrap());
    assert_eq!(graph.to_text(), expected);
    assert_eq!(graph.nodes.iter().map(|node| node.rank).collect::<Vec<_>>(), [0, 1, 0, 1, 2]);
}

#[test]
fn names_stay_text() {
    let text = r#"{id: w, initial: &name "\"]<b>\\N\e\n%%", states: {*name : {type: final}}}"#;
    let graph = Graph::of(&load("w", text).unwrap());
    assert_eq!(graph.to_text(), r#""]<b>\N\u{1b}\n%% (final)"#);
    assert!(graph.to_dot().contains(r#"s0 [label="\"]<b>\\N\\u{1b}\\n%%", "#), "{}", graph.to_dot());
    assert!(
        graph.to_mermaid().contains(r##"s0(["#34;]#60;b#62;#92;N#92;u#123;1b#125;#92;n#37;#37;"])"##),
        "{}",
        graph.to_mermaid()
    );
}
