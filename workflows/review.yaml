workflow: review
description: Three reviewers read this branch's diff apart, and each finding is verified before it is reported. The input may name the base.
agents:
  - step: diff
    input: 00-input.md
    output: 01-change.diff
    shell: |
      read -r named more
      # One word must be the base. More are a note to the reviewers.
      if [ -n "$named" ] && [ -z "$more" ]; then set -- "$named"; else set -- origin/HEAD origin/main origin/master main master; fi
      for ref; do
        base=$(git merge-base --end-of-options "$ref" HEAD 2>/dev/null) && break
      done
      [ -n "$base" ] || { echo "This branch does not start from $*: name its base with --prompt." >&2; exit 1; }
      git diff --quiet "$base" -- && { echo "Nothing differs from $ref: name another base with --prompt." >&2; exit 1; }
      git log --reverse --format='# %h %s' "$base..HEAD"
      git diff --no-color --no-ext-diff "$base" --
  - step: reviewers
    for_each:
      - { name: correctness, looks_for: "wrong results, unhandled cases and errors, races, and callers that this change breaks" }
      - { name: security, looks_for: "input that is trusted, secrets, permissions, and data that can be lost or exposed" }
      - { name: tests, looks_for: "behaviour that no test would notice if it broke, tests that assert nothing, and docs that are now wrong" }
    output: 02-reviews.md
    prompt: |
      Review the change for {{ item.name }}: {{ item.looks_for }}. Others review the rest.

      Read the code around the diff, and its callers. Report only what this change brings in or makes worse, and only what its author
      would want to mend: no style, no praise. Each finding has a short `title`, its `place` as `path:line`, and a `claim` that names
      the input or situation and what then goes wrong. At most five; none is a fine result.
    schema:
      type: object
      required: [findings]
      properties:
        findings:
          type: array
          maxItems: 5
          items:
            type: object
            required: [title, place, claim]
            properties: { title: { type: string }, place: { type: string }, claim: { type: string } }
  - step: verify
    for_each: steps.reviewers.json | map(attribute='findings') | flatten
    input: 01-change.diff
    output: 03-verdicts.md
    prompt: |
      A reviewer claims this of the change. Many such claims are wrong, so try to refute it.

      {{ item.title }}, at {{ item.place }}: {{ item.claim }}

      Follow the code from where the input comes in. `verdict` is `confirmed` only if you can show the path to the fault, `refuted` if
      something prevents it, and otherwise `unsure`. `evidence` says what you saw, and where.
    schema:
      type: object
      required: [evidence, verdict]
      properties: { evidence: { type: string }, verdict: { type: string, enum: [confirmed, refuted, unsure] } }
  - step: report
    input: [00-input.md, 01-change.diff, 03-verdicts.md]
    output: FINAL-review.md
    prompt: |
      Write the review. Open with one sentence: whether the change can be merged as it is. Then the confirmed findings, gravest
      first, each once even if several reviewers made it, with its place, what goes wrong and the smallest fix. Then the unsure ones,
      each with what would settle it. Leave out those that were refuted, and say only how many they were. Add none of your own.
