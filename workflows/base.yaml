workflow: base
description: Two agents argue for and against, unseen by each other, and a third decides.
turns:
  - parallel: true
    agents:
      - { step: 01a, skill: argue-for, output: 01a-pros.md }
      - { step: 01b, skill: argue-against, output: 01b-cons.md }
  - agents:
      - { step: 02, skill: synthesize, input: all, output: FINAL-analysis.md }
