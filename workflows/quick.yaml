workflow: quick
description: One agent answers a question or summarises a document.
agents:
  - { step: 01, skill: summarize, output: FINAL-summary.md }
