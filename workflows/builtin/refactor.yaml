id: refactor
description: Restructure code with the tests passing before and after, and unchanged between.
initial: planning

guards:
  tests_pass: { run: "@test" }

states:
  planning:
    model: small
    allowed_tools: [Read, Grep, Glob, Bash]
    allowed_commands: ["@test", "@lint", "@build"]
    instructions: >
      Read the code to be restructured, its callers and its tests, and list the steps that you will take.
      Then send READY, and phasewall checks that the tests pass before anything changes. If they do not, tell
      the person and send BLOCKED.
    on:
      READY: { target: refactoring, guard: tests_pass }
      BLOCKED: blocked

  refactoring:
    model: large
    allowed_tools: &editing [Read, Grep, Glob, Edit, Write, Bash]
    allowed_commands: ["@test", "@lint", "@build", mkdir, touch, mv, rm]
    writable: ["**", "!@tests", "!@test-settings"]
    instructions: >
      Change the structure and keep the behaviour, in small steps, running the tests after each. Tests and
      manifests cannot be changed here. A test inside a source file may move with its code, but not change.
      Send DONE when you have finished, and phasewall checks that the tests still pass. If a rename or a move
      must reach them too, say what and send ADAPT.
    on:
      DONE: &done { target: completed, guard: tests_pass }
      ADAPT:
        target: adapting
        requires_approval: true
        approval_message: The agent asks to change tests or manifests so that they follow the new structure.

  adapting:
    model: medium
    allowed_tools: *editing
    disallowed_commands: ["@remote"]
    instructions: >
      Update names, paths and imports in the tests and manifests. Leave what each test asserts as it is.
      Send DONE when you have finished, or CONTINUE to restructure more.
    on:
      DONE: *done
      CONTINUE: refactoring

  completed:
    type: final
    instructions: Tell the person what moved, and why the behaviour is the same.

  blocked:
    type: final
