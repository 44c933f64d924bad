workflow: strategic-decision
description: Four independent views, then synthesis, critique and integration until the answer stops changing.
turns:
  - turn: views
    parallel: true
    skills: [argue-for, argue-against, hidden-gems/ergodicity, domains/systems-thinking/second-order-effects]
convergence: { type: resonance, convergence_threshold: 0.85, delta_threshold: 0.10, max_iterations: 5 }
