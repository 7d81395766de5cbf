id: feature
description: Plan a feature, have a person approve the plan, then build and test it.
initial: planning

guards:
  tests_pass: { run: "@test" }

states:
  planning:
    model: medium
    allowed_tools: [Read, Grep, Glob, Bash, WebFetch, WebSearch]
    instructions: >
      Read the code that the feature touches, and change nothing yet. Give the person a plan: what will
      change and where, how it will be tested, and what is left out. Then send READY, with the plan in short
      as `plan` in the event's data, and wait for their answer. If they reject it, ask what to change.
    on:
      READY:
        target: implementing
        requires_approval: true
        approval_message: Read the agent's plan. Approving it lets the agent edit the project.

  implementing:
    model: large
    allowed_tools: [Read, Grep, Glob, Edit, Write, Bash, WebFetch, WebSearch]
    disallowed_commands: ["@remote"]
    instructions: >
      Build what the approved plan says, with tests, in the style of the code around it. Then send DONE.
      If the plan turns out to be wrong, send REPLAN and do not improvise another.
    on:
      DONE: testing
      REPLAN: planning

  testing:
    model: small
    allowed_tools: [Read, Grep, Glob, Bash]
    allowed_commands: ["@test", "@lint", "@build"]
    instructions: >
      Run the tests and the linter, and read your diff against the plan. If all is well, send PASS, and
      phasewall runs the tests once more itself. Otherwise say what is wrong, and send FAIL.
    on:
      PASS: { target: completed, guard: tests_pass }
      FAIL: implementing

  completed:
    type: final
    instructions: Tell the person what you built, and where it differs from the plan.
