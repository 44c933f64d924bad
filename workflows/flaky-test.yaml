workflow: flaky-test
description: Run a test 20 times, find why it only sometimes fails, land a fix and run it again. The input is the command that runs it.
agents:
  - step: before
    access: run
    input: 00-input.md
    output: 01-before.md
    # The input is the operator's own command, so here it is run on purpose.
    shell: &measure |
      command=$(cat) failed=0 shown=
      for run in $(seq 20); do
        output=$(sh -c "$command" 2>&1 </dev/null) && continue
        failed=$((failed + 1)) shown=$output
      done
      echo "$failed of 20 runs failed."
      [ "$failed" = 0 ] || printf '\nThe last failure:\n\n```\n%s\n```\n' "$(printf '%s\n' "$shown" | tail -n 80)"
  - step: not-flaky
    when: steps.before.lines[0] in ['0 of 20 runs failed.', '20 of 20 runs failed.']
    output: 02-question.md
    ask: |
      {{ steps.before.lines[0] }}

      That does not look flaky. **continue** looks for a cause all the same, with your note.
    choices: [continue, stop]
  - step: cause
    access: run
    input: all
    output: 03-cause.md
    prompt: |
      The command in the input runs a test that only sometimes fails. Find out why.

      Consider time, randomness, order, threads, shared files or ports, and state left by other tests. Confirm the cause by making the
      failure certain, as with a fixed seed or a delay in the right place. Say whether the fault is the test's or the product's, and
      how to remove it. A retry, a longer sleep or a skipped test is no fix.
  - step: fix
    input: all
    output: 04-fix.md
    task: |
      Make a flaky test reliable

      It is run by: {{ input }}

      Remove the cause, which the analysis below may have right. The test must still check what it checked: no retry, no longer
      sleep, no weaker assertion and no skip.
  - step: after
    when: steps.fix.json.landed
    access: run
    input: 00-input.md
    output: FINAL-runs.md
    shell: *measure
