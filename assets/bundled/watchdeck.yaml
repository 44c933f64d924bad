# Settings for watchdeck. `watchdeck doctor` shows each value in force and where it comes from.

# With no agents here, watchdeck uses what it finds on PATH and in the environment, and says what it chose.
# agents:
#   sonnet: { type: claude, model: sonnet }
#   codex: { type: codex, fallback: [sonnet] }
#   local: { type: openai, base_url: "http://127.0.0.1:8080/v1", model: qwen3 }
#   mine: { type: command, command: [./agent.sh], model: my-model }

# Which agent plays which role. Any skill's name may be a key.
# roles: { default: sonnet, validator: codex }

# What must pass before a change lands. `watchdeck doctor --gates` tries them.
# gates: { tests: cargo test }

# Gates run in a fresh worktree, which has only what git holds, what `copy` names and what `setup` makes.
# worktree: { copy: [.env], setup: npm ci }

runs_dir: runs
# max_parallel: 8
# retries: 2
# retry_delay: 5s
# step_timeout: 2h
# sandbox: auto
# theme: auto
