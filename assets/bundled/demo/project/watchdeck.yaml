# The demo's agent reads its words from a script. It calls no model and costs nothing.
agents:
  scripted:
    type: command
    command: [PROGRAM, scripted-agent]
    model: scripted
    env: { DEMO_PACE: PACE }
    price: { input: 0, output: 0 }
retries: 0
