description: Splits each plan into topics, researches them side by side, and writes a brief. It changes nothing.
steps:
  - step: topics
    role: planner
    gives: topics
    instructions: |
      Find the three to six questions on which this plan most depends and which it leaves open: an assumption about the
      code that may be false, a design choice with real alternatives, a migration, a way to fail, how it will be tested.
      Each must be answerable by itself, by reading the project. Leave out what any competent engineer would settle in a minute.
  - step: research
    role: researcher
    gives: document_per_topic
    web: true
    instructions: |
      Answer your topic's question from evidence. Begin with the answer. Then give what supports it, by file and line or by
      source; the alternatives, and why they lose; and what you could not establish. Say outright where the plan is wrong.
  - step: brief
    role: writer
    instructions: |
      Write the brief that the plan's implementer should read first. Open with whether the plan is ready, and what must
      change in it if not. Then give the decisions with their reasons, the files to touch in order, the risks with their
      remedies, and the checks that will prove it done. Where the research disagrees with itself, decide, or name the
      question for a person. Add nothing that the research does not support.
