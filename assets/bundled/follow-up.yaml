workflow: follow-up
description: One agent answers a question about a finished run, from that run's files.
agents:
  - step: answer
    output: FINAL-answer.md
    input: 00-input.md
    prompt: |
      The input opens with a follow-up question. After it come the files of the earlier run that it is about.

      Answer that question, directly and first. Go by those files, and name the one that each point comes from. Where they do
      not settle it, check the project if you can; otherwise say what is missing. If the earlier result turns out to be wrong,
      say so plainly. Do not repeat that result.
