workflow: announce
description: A draft that you approve, then a short version of it.
agents:
  - { step: "01", skill: synthesize, output: 01-draft.md, approve: true }
  - { step: "02", skill: summarize, output: FINAL-notice.md }
