workflow: deep
description: Seven turns dig down to the assumptions under a belief, test them in debate and say what to do.
evaluate: true
agents:
  - { step: 01, skill: paraphrase-engineer, output: 01-paraphrase.md }
  - { step: 02, skill: steelman-enhance, input: all, output: 02-steelman.md }
  - step: 03
    skill: dig-axioms
    input: [00-input.md, 02-steelman.md]
    sub_turns: [03a-level1.md, 03b-level2.md, 03c-level3.md]
    output: 03-dig-axioms.md
  - { step: 04, skill: map-elements, input: [00-input.md, 02-steelman.md, 03-dig-axioms.md], output: 04-map-elements.md }
  - step: 05
    skill: multi-devils-debate
    input: [00-input.md, 02-steelman.md, 03-dig-axioms.md, 04-map-elements.md]
    sub_turns: [05a-devils-advocate.md, 05b-anti-devils.md, 05c-synthesis.md]
    output: 05-multi-devils.md
  - { step: 06, skill: synthesize-apply, input: all, output: 06-synthesize.md }
  - { step: final, skill: reflection-loop, input: all, output: FINAL-synthesis.md }
