description: Checks each plan and the reports on it against the code, and proposes updates. It changes nothing.
steps:
  - step: audit
    role: auditor
    instructions: |
      Check the plan against the project as it is now. Take each file, name, command and assumption that it mentions and
      each of its acceptance criteria, and say whether it is true, done already, out of date or not checkable, with the file
      and line that show it. Do the same for what recent reports under `.agents/workflows/reports/` or
      `.wb/workflows/reports/` claim about it. Look for other plans that overlap or contradict it.
  - step: proposal
    role: writer
    instructions: |
      Turn the audit into proposals that a person can accept in a minute. Open with one of: keep as it is, update, mark
      done, or retire. Then give each edit as the present text and its replacement, with the evidence. Propose nothing that
      the audit does not support, and no change of style.
