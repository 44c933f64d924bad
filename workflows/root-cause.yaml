workflow: root-cause
description: Rival hypotheses are raised and tested, again and again, until an evaluator is convinced of the cause.
agents:
  - { skill: generate-hypotheses, output: 01-hypotheses.md }
  - { skill: test-hypotheses, input: all, output: 02-tests.md }
  - { skill: conclude-root-cause, input: all, output: FINAL-root-cause.md }
convergence: { type: confidence, threshold: 0.85, max_iterations: 5 }
