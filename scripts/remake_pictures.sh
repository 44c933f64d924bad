#!/bin/sh
# Remakes the pictures in assets/ from the demo. Needs tmux, and what screenshot.py needs.
set -eu
cd "$(dirname "$0")/.."
cargo build --quiet
scratch=$(mktemp -d)
pane() { tmux -u -f /dev/null -S "$scratch/socket" "$@"; }
trap 'pane kill-server 2>/dev/null || true; rm -rf "$scratch"' EXIT

shows() {
    for _ in $(seq 600); do
        pane capture-pane -p | grep -q "$1" && return
        sleep 0.1
    done
    echo "the demo never showed: $1" >&2
    exit 1
}

pane new-session -d -x 156 -y 38 \
    env -i HOME="$scratch" TMPDIR="$scratch" PATH="$PATH" LANG=C.UTF-8 TERM=tmux-256color \
    "$PWD/target/debug/watchdeck" demo
picture() { "${PYTHON:-python3}" scripts/screenshot.py "$scratch/socket" "assets/$1.png"; }
shows "140 MB"
picture console
pane send-keys : autodev Enter
shows "2 landed"
shows "next"
picture autodev
shows "3 landed"
pane send-keys v
shows "3 of 3"
picture review
pane send-keys Escape
shows "n new"
pane send-keys : gift Enter
shows "Approve the plan"
pane resize-window -x 80 -y 24
pane send-keys i
shows "press a key"
pane send-keys a
shows "Tests were changed"
pane send-keys Escape
shows "n new"
pane send-keys : gift Enter i
shows "old tests fail"
shows "press a key"
picture proof
pane send-keys Escape
shows "n new"
# Quitting lets the demo end its runs.
pane send-keys q
while pane has-session 2>/dev/null; do sleep 0.1; done
