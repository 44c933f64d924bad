workflow: tasting
description: >
  Two views of the café's menu,
  then a verdict.
turns:
  - turn: 1
    parallel: true
    skills: [argue-for, argue-against]
  - turn: verdict
    agents:
      - step: 02
        skill: synthesize
        input: all
        output: "FINAL-crème.md"
convergence:
  type: confidence
  threshold: 0.75
  max_iterations: 3
