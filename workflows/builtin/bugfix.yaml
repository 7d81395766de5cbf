id: bugfix
description: Find the cause, fix it, and show that the tests pass.
initial: planning

guards:
  tests_pass: { run: "@test" }

states:
  planning:
    model: small
    allowed_tools: [Read, Grep, Glob, Bash]
    instructions: >
      Find the cause of the bug. Read the report, the tests that cover it and the code behind them.
      Change nothing yet. Once you can name the cause and the lines to change, say so and send READY.
    on:
      READY: implementing

  implementing:
    model: large
    allowed_tools: [Read, Grep, Glob, Edit, Write, Bash, WebFetch, WebSearch]
    disallowed_commands: ["@remote"]
    instructions: >
      Fix the cause with the smallest change that does it, using the edit tools. Add a test that would have
      caught the bug if there is none. Do not weaken a test or change how the tests are run. Then send DONE.
    on:
      DONE: testing

  testing:
    model: small
    allowed_tools: [Read, Grep, Glob, Bash]
    allowed_commands: ["@test"]
    instructions: >
      Run the tests. If they pass, send PASS, and phasewall runs them once more itself. If they fail, say
      what failed and why, and send FAIL.
    on:
      PASS: { target: completed, guard: tests_pass }
      FAIL: implementing

  completed:
    type: final
    instructions: Tell the person what the cause was and what you changed.
