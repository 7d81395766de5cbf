id: tdd
description: Write a failing test, then make it pass without touching it.
initial: red

guards:
  tests_fail: { run: "@test", expect: fail }
  tests_pass: { run: "@test" }

states:
  red:
    model: medium
    allowed_tools: &editing [Read, Grep, Glob, Edit, Write, Bash, WebFetch, WebSearch]
    allowed_commands: &checks ["@test", "@lint", "@build", mkdir, touch, mv, rm]
    writable: ["@tests"]
    instructions: >
      Write a test for the next piece of behaviour, and nothing else: only test files can be written here.
      In Rust, put it in a file under the crate's tests/, even if its other tests are inline. There it can call
      the library, run the program (env!("CARGO_BIN_EXE_name")), or take in one of the program's modules with
      #[path]. Run it, and make sure that it fails because the behaviour is missing. Then send RED, and
      phasewall checks that the tests fail. If you need a dependency, a change to the runner's settings, or a
      test that can only stand inside a source file, say which and send SETUP.
    on:
      RED: { target: green, guard: tests_fail }
      SETUP: &setup
        target: setup
        requires_approval: true
        approval_message: The agent asks to change dependencies, the test runner's settings or a source file's tests.

  green:
    model: large
    allowed_tools: *editing
    allowed_commands: *checks
    writable: &code ["**", "!@tests", "!@test-settings"]
    instructions: >
      Write the least code that makes the tests pass. Tests, manifests and the runner's settings cannot be
      changed here, and tests that stand inside source files must be left as they are. Then send GREEN, and
      phasewall checks that the tests are unchanged and pass. If a test is itself wrong, say why and send REVISE.
    on:
      GREEN: { target: refactor, guard: tests_pass }
      REVISE:
        target: red
        requires_approval: true
        approval_message: The agent asks to change the tests before they have passed.
      SETUP: *setup

  refactor:
    model: medium
    allowed_tools: *editing
    allowed_commands: *checks
    writable: *code
    instructions: >
      Tidy the code that you wrote, if it needs it, and keep the tests passing. Send DONE if the task is
      complete, or NEXT to write the test for the next piece of behaviour.
    on:
      DONE: { target: completed, guard: tests_pass }
      NEXT: { target: red, guard: tests_pass }

  setup:
    model: medium
    allowed_tools: *editing
    disallowed_commands: ["@remote"]
    instructions: >
      Make the change that the person approved, and no other. Then send READY.
    on:
      READY: red

  completed:
    type: final
    instructions: Tell the person which behaviour you added, and which tests cover it.
