# The demo's agents read their words from a script. They call no model and cost nothing.
agents:
  scripted:
    type: command
    command: [PROGRAM, scripted-agent]
    model: scripted
    env: { DEMO_PACE: PACE }
    price: { input: 0, output: 0 }
  scripted-b:
    type: command
    command: [PROGRAM, scripted-agent]
    model: scripted-b
    env: { DEMO_PACE: PACE }
    price: { input: 0, output: 0 }
roles: { default: scripted, validator: scripted-b }
gates: { tests: sh check.sh }
retries: 0
autodev: { heartbeat: { interval: INTERVAL } }
