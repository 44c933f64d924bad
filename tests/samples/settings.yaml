# The café's settings
agents:
  mine:
    type: command
    command: [./agent.sh, "two words"]
    model: 4.10
    price: { input: 0.5, output: 15 }
roles:
  default: mine
retries: 3
step_timeout: 90m
stale_minutes: 2.5
ascii: true
gates:
  menu: grep -q "crème brûlée" menu.txt
