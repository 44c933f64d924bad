workflow: decide
description: For a design question. Facts from the project, options developed apart, an attack on each, and a decision record.
evaluate: true
agents:
  - step: facts
    output: 01-facts.md
    prompt: |
      The input is a design question. Gather the facts that bear on it, and recommend nothing.

      Find how things work today, who and what depends on that, the constraints that any answer must keep, what has been tried
      or decided before, and the figures that matter. Keep what you saw apart from what you infer. End with what you looked for
      and could not find.
  - step: options
    output: 02-options.md
    prompt: |
      Name the two to four options that a good engineer would seriously weigh for this question, given the facts. They must differ
      in kind, not in degree. Include any that the question names, and leaving things as they are where that is a real choice.
      Give each a short `name` and its `idea` in two sentences. Do not compare them.
    schema:
      type: object
      required: [options]
      properties:
        options:
          type: array
          minItems: 2
          maxItems: 4
          items: { type: object, required: [name, idea], properties: { name: { type: string }, idea: { type: string } } }
  - step: develop
    for_each: steps.options.json.options
    input: [00-input.md, 01-facts.md]
    output: 03-designs.md
    prompt: |
      Develop this option into the best design that it can be: {{ item.name }}. {{ item.idea }}

      Others develop the alternatives, unseen by you. Say how it works, what changes in the project and where, how to get there
      from today, what it costs to build and to run, how it fails, and how it could be undone. At most 600 words.
  - step: attack
    for_each: steps.develop.each
    input: [00-input.md, 01-facts.md]
    output: 04-attacks.md
    prompt: |
      Attack this design. You did not write it. Suppose that it was built and regretted a year on: work out why.

      <design name="{{ item.item.name }}">
      {{ item.text }}
      </design>

      Check its claims against the facts and the project. Keep at most four objections, each rated fatal, serious or minor, with
      the evidence for it. If the design survives, say what you tried. At most 400 words.
  - step: record
    input: [00-input.md, 01-facts.md, 03-designs.md, 04-attacks.md]
    output: FINAL-decision.md
    prompt: |
      Decide, and write the decision record. Rule on each attack by its evidence; length and confidence count for nothing.
      Use these headings:

      - **Decision:** the option and the reason, in two sentences that someone could act on.
      - **Context:** the facts and constraints that decide it, with their citations.
      - **Options:** each, and why it won or lost.
      - **Consequences:** what is given up, and the objections to the winner that still stand.
      - **Dissent:** the best case for the runner-up, as its advocate would put it.
      - **What would change this decision:** things that can be observed, with thresholds.
      - **First steps.**
