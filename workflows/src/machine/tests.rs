use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

use super::*;
use crate::definition::{Approval, Interrupt, Operator, load};

struct Machine {
    bundle: Bundle,
    progress: Progress,
}

impl Machine {
    /// The first workflow is the root, and the others go by their ids.
    fn new(texts: &[&str]) -> Self {
        let workflows: Vec<_> = texts.iter().map(|text| load("test", text).unwrap()).collect();
        Self::of(workflows)
    }

    fn of(workflows: Vec<Workflow>) -> Self {
        let root = workflows[0].id.clone();
        let bundle = Bundle { root, workflows: workflows.into_iter().map(|w| (w.id.clone(), w)).collect() };
        Self { progress: Progress::start(&bundle).unwrap(), bundle }
    }

    fn send(&mut self, branch: Option<&str>, event: &str, data: Value) -> Result<Step, Refusal> {
        self.progress.fire(&self.bundle, branch, event, data.as_object().unwrap(), &|_| None)
    }

    fn fire(&mut self, event: &str) -> Result<Step, Refusal> {
        self.send(None, event, json!({}))
    }

    fn here(&self) -> Position<'_> {
        self.progress.position(&self.bundle, None).unwrap()
    }
}

const GUARDED: &str = "
id: guarded
initial: a
context: {score: 1}
guards:
  high: {field: score, op: gte, value: 80}
  green: {run: 'true'}
states:
  a:
    safe_next: b
    on:
      GO: {target: b, guards: [green, high]}
      PICK: [{target: b, guard: high}, {target: a}]
      ASK: {target: b, requires_approval: true}
  b: {on: {END: done}}
  done: {type: final}
";

#[test]
fn guards_see_the_events_data_and_a_refusal_stores_none_of_it() {
    let mut machine = Machine::new(&[GUARDED]);
    let before = machine.progress.clone();
    assert!(matches!(machine.send(None, "GO", json!({"score": 79})), Err(Refusal::GuardFailed { .. })));
    assert_eq!(
        machine.send(None, "GO", json!({"score": 80, "green": true})),
        Ok(Step::NeedsCheck("green".into()))
    );
    assert_eq!(machine.progress, before);

    machine.send(None, "PICK", json!({"score": 2, "_fork": 1})).unwrap();
    assert_eq!((machine.here().name, json!(machine.here().context)), ("a", json!({"score": 2})));
    machine.send(None, "PICK", json!({"score": 80})).unwrap();
    assert_eq!(machine.here().name, "b");
}

#[test]
fn a_gate_holds_every_event_until_it_is_answered() {
    let mut machine = Machine::new(&[GUARDED]);
    assert!(matches!(machine.fire("MADE_UP"), Err(Refusal::SkipsGate { .. })));
    assert_eq!(machine.send(None, "ASK", json!({"score": 5})), Ok(Step::Gated));
    for event in ["ASK", "PICK", "INTERRUPT:x", "BRANCH_DONE:x"] {
        assert_eq!(machine.fire(event), Err(Refusal::Waiting("ASK".into())));
    }
    machine.progress.reject().unwrap();
    assert_eq!((machine.here().name, &machine.here().context["score"]), ("a", &json!(1)));

    machine.send(None, "ASK", json!({"score": 5})).unwrap();
    machine.progress.approve(&machine.bundle).unwrap();
    assert_eq!((machine.here().name, &machine.here().context["score"]), ("b", &json!(5)));
    machine.fire("END").unwrap();
    assert_eq!(machine.fire("END"), Err(Refusal::Ended("done".into())));
}

#[test]
fn safe_next_may_go_back_or_give_up() {
    for target in ["plan", "failed"] {
        let mut machine = Machine::new(&[&format!(
            "{{id: w, initial: plan, guards: {{g: {{run: x}}}}, states: {{
               plan: {{safe_next: test, on: {{GO: test, QUIT: failed}}}},
               test: {{safe_next: {target}, on: {{PASS: {{target: done, guard: g}}}}}},
               done: {{type: final}}, failed: {{type: final}}}}}}"
        )]);
        machine.fire("ANYTHING").unwrap();
        machine.fire("ANYTHING").unwrap();
        assert_eq!(machine.here().name, target);
    }
}

#[test]
fn an_interrupt_returns_and_does_not_nest() {
    let mut machine = Machine::new(&["
id: w
initial: edit
interrupts:
  schema: {trigger: {file_pattern: 'db/*.sql'}, target: migrate}
states:
  edit: {on: {DONE: done, BACK: $return}}
  migrate: {on: {BACK: $return}}
  done: {type: final}
"]);
    assert_eq!(machine.fire("BACK"), Err(Refusal::NothingToReturnTo));
    let mut touch = |path: &str| machine.progress.interrupt(&machine.bundle, None, &[Path::new(path)]);
    assert_eq!(touch("db/old/a.sql"), None);
    assert_eq!(touch("db/a.sql"), Some("schema".into()));
    assert_eq!(touch("db/a.sql"), None);
    machine.fire("BACK").unwrap();
    assert_eq!((machine.here().name, machine.here().interrupted), ("edit", None));
    assert_eq!(machine.fire("INTERRUPT:schema"), Ok(Step::Moved(Move::Interrupted)));
}

fn forked(join: &str) -> Machine {
    let mut machine = Machine::new(&[&format!(
        "
id: w
initial: start
states:
  start:
    on:
      GO:
        fork:
          branches: {{a: {{initial: a1, terminal: ok}}, b: {{initial: b1, terminal: ok}}}}
          join: {join}
          on_complete: joined
  a1: {{on: {{DONE: ok, QUIT: failed}}}}
  b1: {{on: {{DONE: ok, QUIT: failed}}}}
  ok: {{type: final}}
  joined: {{type: final}}
  failed: {{type: final}}
"
    )]);
    assert_eq!(machine.fire("GO"), Ok(Step::Moved(Move::Forked)));
    machine
}

#[test]
fn a_branch_finishes_only_in_its_terminal_state() {
    let mut machine = forked("all");
    assert!(matches!(machine.fire("BRANCH_DONE:a"), Err(Refusal::BranchUnfinished { .. })));
    assert_eq!(machine.send(Some("b"), "DONE", json!({})), Ok(Step::Moved(Move::BranchFinished("b".into()))));
    assert!(matches!(machine.send(Some("b"), "DONE", json!({})), Err(Refusal::NoSuchBranch { .. })));
    assert_eq!(machine.here().name, "a1");
    assert_eq!(machine.fire("DONE"), Ok(Step::Moved(Move::Joined)));
    assert_eq!(machine.progress.ending(), Some(Ending::Completed));
}

#[test]
fn a_join_ends_as_soon_as_its_outcome_is_known() {
    let cases = [
        ("all", &["QUIT"][..], "failed"),
        ("any", &["DONE"], "joined"),
        ("any", &["QUIT", "DONE"], "joined"),
        ("any", &["QUIT", "QUIT"], "failed"),
    ];
    for (join, events, expected) in cases {
        let mut machine = forked(join);
        for event in events {
            machine.fire(event).unwrap();
        }
        assert_eq!(machine.here().name, expected, "{join} {events:?}");
    }
}

#[test]
fn invokes_nest_and_a_blocked_child_is_a_failure() {
    let caller = |id: &str, child: &str| {
        format!(
            "{{id: {id}, initial: s, states: {{
               s: {{on: {{GO: {{invoke: {child}, input: {{from: {id}}}, on_complete: done, on_fail: blocked}}}}}},
               done: {{type: final}}, blocked: {{type: final}}}}}}"
        )
    };
    let leaf = "{id: leaf, initial: s, states: {s: {on: {OK: done, NO: blocked}}, done: {type: final}, blocked: {type: final}}}";
    for (event, expected) in [("OK", Ending::Completed), ("NO", Ending::Failed)] {
        let mut machine = Machine::new(&[&caller("top", "middle"), &caller("middle", "leaf"), leaf]);
        machine.fire("GO").unwrap();
        machine.fire("GO").unwrap();
        assert_eq!(machine.here().parents, ["top", "middle"]);
        assert_eq!(machine.send(None, event, json!({"n": 1})), Ok(Step::Moved(Move::Returned)));
        assert_eq!(machine.progress.ending(), Some(expected));
        assert_eq!(json!(machine.here().context), json!({"from": "middle", "n": 1}));
    }

    let mut machine = Machine::new(&[&caller("again", "again")]);
    let refusal = (0..100).find_map(|_| machine.fire("GO").err());
    assert_eq!(refusal, Some(Refusal::TooDeep));
    let stored = serde_json::to_string(&machine.progress).unwrap();
    assert_eq!(serde_json::from_str::<Progress>(&stored).unwrap(), machine.progress);
}

const STATES: usize = 7;

#[derive(Debug, Clone, Copy, PartialEq)]
enum Lock {
    Open,
    Gate,
    Field,
    Check,
}

fn state_name() -> impl Strategy<Value = String> {
    (0..STATES).prop_map(|index| format!("s{index}"))
}

fn choice() -> impl Strategy<Value = Choice> {
    let fork = (state_name(), state_name(), state_name()).prop_map(|(initial, terminal, on_complete)| {
        Destination::Fork {
            branches: [("b".to_owned(), crate::definition::Branch { initial, terminal })].into(),
            join: crate::definition::Join::All,
            on_complete,
            on_fail: None,
        }
    });
    let invoke = state_name().prop_map(|on_complete| Destination::Invoke {
        workflow: "w".into(),
        input: Context::new(),
        on_complete,
        on_fail: None,
    });
    let destination = prop_oneof![6 => state_name().prop_map(Destination::State), 1 => fork, 1 => invoke];
    let lock = prop::sample::select(&[Lock::Open, Lock::Open, Lock::Gate, Lock::Field, Lock::Check]);
    (destination, lock).prop_map(|(destination, lock)| Choice {
        destination,
        guards: match lock {
            Lock::Field => vec!["field".into()],
            Lock::Check => vec!["check".into()],
            _ => Vec::new(),
        },
        approval: (lock == Lock::Gate).then(Approval::default),
    })
}

fn workflow() -> impl Strategy<Value = Workflow> {
    let transitions = prop::collection::vec(prop::collection::vec(choice(), 1..3), 1..3);
    let state = (transitions, prop::option::of(state_name())).prop_map(|(transitions, safe_next)| State {
        on: transitions
            .into_iter()
            .enumerate()
            .map(|(index, choices)| (format!("E{index}"), choices))
            .collect(),
        safe_next,
        ..State::default()
    });
    (prop::collection::vec(state, STATES - 1), state_name()).prop_map(|(mut states, handler)| {
        states.push(State { is_final: true, ..State::default() });
        let field = Guard::Field { field: "key".into(), op: Operator::Eq, value: json!("right") };
        let check = Guard::Run { run: "x".into(), expect_failure: false, timeout: std::time::Duration::MAX };
        Workflow {
            id: "w".into(),
            initial: "s0".into(),
            states: states
                .into_iter()
                .enumerate()
                .map(|(index, state)| (format!("s{index}"), state))
                .collect(),
            guards: [("field".into(), field), ("check".into(), check)].into(),
            interrupts: [("i".into(), Interrupt { file_pattern: "x".into(), target: handler })].into(),
            ..Workflow::default()
        }
    })
}

/// The states that listed events lead to from `from`, found without the machine.
fn closure(workflow: &Workflow, from: Vec<String>, through_locks: bool) -> Vec<String> {
    let mut found = from;
    for _ in 0..STATES {
        for name in found.clone() {
            let passable = |(_, choice): &(&str, &Choice)| {
                through_locks || choice.guards.is_empty() && choice.approval.is_none()
            };
            let next = workflow.states[&name].choices().filter(passable);
            found.extend(next.flat_map(|(_, choice)| choice.destination.targets()).map(str::to_owned));
        }
        found.sort();
        found.dedup();
    }
    found
}

proptest! {
    #![proptest_config(Config { cases: 2000, rng_seed: RngSeed::Fixed(2027), failure_persistence: None, ..Config::default() })]

    /// Nobody approves, no check passes and the agent lacks the key, whatever else it sends.
    #[test]
    fn no_gate_or_guard_is_ever_skipped(
        workflow in workflow(),
        events in prop::collection::vec(prop::sample::select(&["E0", "E1", "MADE_UP", "INTERRUPT:i", "BRANCH_DONE:b"]), 30),
    ) {
        let mut machine = Machine::of(vec![workflow.clone()]);
        let claims = json!({"key": "wrong", "check": true, "approved": true, "_interrupt_return": "s6"});
        // Where the author meant the run to go with no lock opened, and what lies behind a lock on the way.
        let free = closure(&workflow, vec!["s0".into()], false);
        let locked: Vec<_> = closure(&workflow, vec!["s0".into()], true).into_iter().filter(|s| !free.contains(s)).collect();
        for event in events {
            let before = machine.progress.clone();
            match machine.progress.fire(&machine.bundle, None, event, claims.as_object().unwrap(), &|_| Some(false)) {
                Ok(Step::Gated) => {
                    prop_assert!(machine.fire(event).is_err());
                    machine.progress.reject().unwrap();
                    prop_assert_eq!(&machine.progress, &before);
                }
                Ok(_) => {}
                Err(_) => prop_assert_eq!(&machine.progress, &before),
            }
            let here = machine.here().name.to_owned();
            // A state that only `safe_next` or the interrupt leads to has exits of the author's own making.
            if !free.contains(&here) && !locked.contains(&here) {
                break;
            }
            prop_assert!(free.contains(&here), "{here} lies behind a lock, and {event} reached it");
        }
    }
}
