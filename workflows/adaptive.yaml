workflow: adaptive
description: After each turn the synthesis chooses the next turn's skills and questions, or ends. Agreement meets a devil's advocate.
evaluate: true
skills:
  - argue-for
  - argue-against
  - generate-hypotheses
  - test-hypotheses
  - dig-axioms
  - map-elements
  - hidden-gems/morphological
  - hidden-gems/ergodicity
  - domains/systems-thinking/second-order-effects
turns:
  - turn: opening
    agents:
      - step: opening
        output: 01-opening.md
        prompt: |
          Plan the first turn of an inquiry into the input. Do not answer it. In `next`, name two to four independent views, each
          a `skill` and the one `question` that it should settle. Choose views that could well disagree.
        schema:
          type: object
          required: [next]
          properties:
            next:
              type: array
              minItems: 1
              maxItems: 4
              items: &view
                type: object
                required: [skill, question]
                properties:
                  skill:
                    type: string
                    enum:
                      - argue-for
                      - argue-against
                      - generate-hypotheses
                      - test-hypotheses
                      - dig-axioms
                      - map-elements
                      - hidden-gems/morphological
                      - hidden-gems/ergodicity
                      - domains/systems-thinking/second-order-effects
                  question: { type: string }
  - turn: inquiry
    repeat: { until: not steps.synthesis.json.next, max: 4 }
    agents:
      - step: views
        for_each: steps.opening.json.next if round == 1 else steps.synthesis.json.next
        input: 00-input.md
        output: 02-views.md
        prompt: |
          {{ skills[item.skill] }}

          Apply this to one question about the input: {{ item.question }}
      - step: synthesis
        input: [00-input.md, 02-views.md]
        output: 03-synthesis.md
        prompt: |
          Weigh this turn's views, which were written independently, with any earlier synthesis and devil's advocate.

          - `position`: the best answer so far and the evidence that carries it, with its citations. It replaces the last one.
          - `agreement`: `broad` if about three in four of the views point the same way, else `split`.
          - `minority`: each view that you overrule and that evidence has not refuted, as its holder would put it. Keep those of
            earlier rounds.
          - `next`: up to four views for another turn, each a `skill` and a `question` whose answer could change the position. Leave
            it empty if no such question is left.
        schema:
          type: object
          required: [position, agreement, minority, next]
          properties:
            position: { type: string }
            agreement: { type: string, enum: [broad, split] }
            minority: { type: array, items: { type: string } }
            next: { type: array, maxItems: 4, items: *view }
      - step: devils-advocate
        when: steps.synthesis.json.agreement == 'broad'
        input: [00-input.md, 03-synthesis.md]
        output: 04-devils-advocate.md
        prompt: |
          The views broadly agree on the synthesis's position, which may mean that they share a blind spot. Make the strongest honest
          case that it is wrong: the assumption that all of them made, the evidence that none looked for, and the rival answer. If
          it holds, say what you tried. At most 400 words.
  - turn: answer
    agents:
      - step: answer
        output: FINAL-answer.md
        prompt: |
          Write the answer to the input from the inquiry's last synthesis, its views and any devil's advocate. Use these headings:
          **Answer** (first, in a sentence or two that someone could act on), **Why** (the evidence, with its citations),
          **Minority views**, and **What would change this**.

          Under **Minority views**, give each of these fairly, with why it did not prevail, and any objection of the devil's advocate
          that still stands:
          {% for view in steps.synthesis.json.minority %}
          - {{ view }}
          {% else %}
          - None was recorded.
          {% endfor %}
