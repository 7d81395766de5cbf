id: review
description: Review code without being able to change it.
initial: reviewing

states:
  reviewing:
    model: large
    allowed_tools: [Read, Grep, Glob, Bash, WebFetch, WebSearch]
    instructions: >
      Review what the person named, or else the changes on this branch (`git status`, `git diff`, `git log`).
      Read the code around each change, and its callers and tests. Look first for wrong behaviour, lost data
      and security faults, then for missing tests. Give each finding with its file and line, the input that
      sets it off, and a fix, the gravest first. Say so if you found none. Then send DONE.
    on:
      DONE: completed

  completed:
    type: final
