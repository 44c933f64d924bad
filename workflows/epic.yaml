workflow: epic
description: Four phases for a decision that is costly to undo. Research, analysis, a resonance loop, and what to do.
bd_epic: true
phases:
  - phase: research
    turns: 2
    agents:
      - axioms/paraphrase-engineer
      - hidden-gems/cynefin
      - hidden-gems/ergodicity
      - hidden-gems/lindy-effect
      - domains/systems-thinking/*
  - phase: analysis
    depends_on: research
    turns: 3
    agents:
      - { skill: axioms/dig-axioms, sub_turns: 3 }
      - skill: axioms/multi-devils-debate
        sub_turns: [analysis/devils-advocate.md, analysis/anti-devils.md, analysis/synthesis.md]
      - hidden-gems/morphological
      - hidden-gems/triz-40
  - phase: synthesis
    depends_on: analysis
    turns: 3
    agents:
      - { resonance_loop: true, convergence_threshold: 0.85 }
  - phase: output
    depends_on: synthesis
    turns: 2
    parallel: false
    agents: [axioms/synthesize-apply, axioms/reflection-loop]
