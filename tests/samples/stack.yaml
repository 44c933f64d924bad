description: Reads a plan for the café.
steps:
  - step: review
    role: reader
    web: false
    instructions: |
      Taste the crème.
      Say what is missing.
