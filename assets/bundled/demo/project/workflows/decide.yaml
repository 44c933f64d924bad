workflow: decide
description: For and against, then synthesis, critique and integration until the answer stops changing.
turns:
  - { turn: views, parallel: true, skills: [argue-for, argue-against] }
convergence: { type: resonance, convergence_threshold: 0.85, delta_threshold: 0.10, max_iterations: 5 }
