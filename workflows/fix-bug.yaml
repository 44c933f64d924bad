workflow: fix-bug
description: Reproduce a bug with a failing test, find its cause, and land the fix with that test.
agents:
  - step: reproduce
    access: run
    input: 00-input.md
    output: 01-reproduction.md
    prompt: |
      The input reports a bug. Reproduce it with the smallest test, in the project's own style, that fails because of it. Run that
      test, and see that it fails for the reported reason. Mend nothing.

      Give the test's whole text and its file in `test`, the `command` that runs it, and what it printed in `output`. Set `reproduced`
      to false if you did not see it fail, and say in `output` what you tried.
    schema:
      type: object
      required: [test, command, output, reproduced]
      properties: { test: { type: string }, command: { type: string }, output: { type: string }, reproduced: { type: boolean } }
  - step: unreproduced
    when: not steps.reproduce.json.reproduced
    output: 02-question.md
    ask: |
      The bug was not reproduced

      **continue** looks for its cause all the same, with your note. A fix may then mend something else.
    choices: [continue, stop]
  - step: cause
    access: run
    input: all
    output: 03-cause.md
    prompt: |
      Find the cause of this bug. Put the reproducing test into the project, and follow the wrong value back to where it first goes
      wrong. Confirm that by an experiment: a change there must make the test pass.

      Give the cause in a sentence, then the evidence, then every other place with the same kind of fault, then the fix that you would
      make. Do not settle for the place where the symptom shows.
  - step: fix
    input: all
    output: FINAL-fix.md
    task: |
      Fix: {{ input }}

      Mend it at its cause, and wherever else the same fault is. Add a test that fails without the fix; the one from the
      reproduction is a start. The reproduction and the analysis are below. They may be wrong, so check them.
