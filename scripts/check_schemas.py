#!/usr/bin/env python3
"""Checks that the two JSON Schemas and `watchdeck validate` agree, with a real validator.

Both must accept the bundled workflows and the manual's examples. Both must judge alike every change of one value in
the two samples below, except that only the program can tell whether a name refers to anything.
"""

import json
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import yaml
from jsonschema import Draft202012Validator

from toolbox import ROOT, bare_environment, watchdeck

SETTINGS = """
agents:
  a: {type: command, command: [./a.sh], model: m, env: {K: v}, price: {input: 1, output: 2}, fallback: [b]}
  b: {type: openai, model: m, base_url: "http://127.0.0.1:1/v1", api_key_env: KEY}
roles: {default: a}
runs_dir: runs
max_parallel: 2
retries: 1
retry_delay: 5s
step_timeout: 1h
stale_minutes: 1
sandbox: auto
gates: {tests: make}
worktree: {setup: make, copy: [.env]}
protected: [db]
notify: [./ping.sh]
theme: dark
ascii: true
panes: {stale_minutes: 1, interval: 5s, keywords: {error: [oops], complete: [ok], stuck: [help]}}
autodev:
  heartbeat: {interval: 5m, max_workers: 1, max_entities: 1, max_ticks: 1, budget_tokens: 50k, stack: s, profile: p,
              circuit_breaker_threshold: 1}
  surfaces: [{name: n, input: plans, patterns: ["*.md"], done: done}]
  profiles: {p: {worker: a}}
  ready_statuses: [ready]
"""
WORKFLOWS = """
- {workflow: w, description: d, skill_ref: skills, bd_epic: false, turns: 1,
   agents: [{step: s, skill: summarize, input: [00-input.md], output: o.md, sub_turns: [p.md], agent: a, access: none,
             web: true, approve: true}], convergence: {type: turn_count, required_turns: 1, exit_condition: e}}
- {workflow: w, turns: [summarize, {turn: t, parallel: true, skills: [argue-for]}],
   convergence: {type: confidence, max_iterations: 3, threshold: 0.5, evaluator_skill: summarize}}
- {workflow: w, agents: [summarize], convergence: {type: perspective_coverage, required_perspectives: [summarize]},
   resonance: {enabled: true, max_iterations: 3, convergence_threshold: 0.5, delta_threshold: 0.5,
               check_skill: summarize, loop: [synthesize]}}
- {workflow: w, convergence: {type: resonance, max_iterations: 3}}
- {workflow: w, phases: [{phase: one, turns: 2, bd_milestone: m, agents: [summarize]},
                         {phase: two, depends_on: [one], agents: [{resonance_loop: true}, {max_iterations: 3}]}]}
- {workflow: w, evaluate: true, skills: [summarize], phases: [{phase: one, parallel: false, agents: [
   {prompt: p, schema: {}, effort: low, when: "true", for_each: [1], repeat: {until: "true", max: 2}},
   {shell: c, allow_failure: true, access: run}, {ask: q, choices: [a]}, {task: t}, {call: quick, with: w}]}]}
- {workflow: w, turns: [{skills: [summarize], repeat: {until: "true", max: 2}}]}
"""
OTHER_VALUES: list[object] = [None, "", "word", -1, 0, 0.5, 2, True, [], {}, [[]], {"stray": 1}]
# What the program says of faults that lie between two values, or between a value and a file.
BEYOND_A_SCHEMA = re.compile(
    "unknown skill|there is no phase|is not under|is no other agent|no step gives|nothing earlier writes"
    "|but the workflow has|but `agents` lists|the loop has no cap|belongs to a loop|unknown variable"
    "|there is no workflow|there is no file|is no JSON Schema|JSON Schema has no keyword"
    "|that it cannot have|is compared with|would not be filled in"
)


def changed(value: object) -> Iterator[object]:
    """Copies with one value replaced, one key left out, or one key added."""
    yield from OTHER_VALUES
    if isinstance(value, dict):
        yield {**value, "stray": 1}
        for key, inner in value.items():
            yield {name: value[name] for name in value if name != key}
            yield from ({**value, key: other} for other in changed(inner))
    elif isinstance(value, list):
        for index, inner in enumerate(value):
            yield from ([*value[:index], other, *value[index + 1 :]] for other in changed(inner))


def examples(settings_keys: set[str]) -> Iterator[tuple[str, object]]:
    texts = [path.read_text() for path in [*ROOT.glob("workflows/*.yaml"), ROOT / "assets/bundled/watchdeck.yaml"]]
    for page in ROOT.glob("docs/*.md"):
        texts += re.findall(r"^```yaml\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)
    for text in texts:
        # As YAML 1.2 has it, `off` is a word.
        document = next(yaml.safe_load_all(re.sub(r": off\b", ': "off"', text)))
        if isinstance(document, dict) and "workflow" in document:
            yield "workflow", document
        elif isinstance(document, dict) and document.keys() <= settings_keys:
            yield "settings", document


def main(folder: Path) -> int:
    binary, environment = watchdeck(), bare_environment(folder / "home")

    def ask(*arguments: str) -> str:
        return subprocess.run([binary, *arguments], cwd=folder, env=environment, capture_output=True, text=True).stdout

    schemas = {kind: json.loads(ask("schema", kind)) for kind in ("settings", "workflow")}
    for schema in schemas.values():
        Draft202012Validator.check_schema(schema)
    samples = [("settings", yaml.safe_load(SETTINGS)), *(("workflow", one) for one in yaml.safe_load(WORKFLOWS))]
    good = [*samples, *examples(set(schemas["settings"]["properties"]))]
    cases = good + [
        (kind, other) for kind, sample in samples for other in changed(sample) if isinstance(other, dict) and other
    ]

    names = [f"{n}/{'watchdeck' if kind == 'settings' else 'w'}.yaml" for n, (kind, _) in enumerate(cases)]
    for name, (_, document) in zip(names, cases, strict=True):
        (folder / name).parent.mkdir()
        (folder / name).write_text(json.dumps(document))
    verdicts = json.loads(ask("validate", "--json", *names))

    faults = 0
    for index, ((kind, document), verdict) in enumerate(zip(cases, verdicts, strict=True)):
        errors = [error.message for error in Draft202012Validator(schemas[kind]).iter_errors(document)]
        causes = [problem["cause"] for problem in verdict["problems"]]
        is_missed = not errors and not all(BEYOND_A_SCHEMA.search(cause) for cause in causes)
        if is_missed or (errors and (not causes or index < len(good))):
            faults += 1
            print(f"{json.dumps(document)}\n  schema: {errors}\n  program: {causes}")
    print(f"{len(good)} good files and {len(cases) - len(good)} changed ones: {faults} disagreements")
    return 1 if faults else 0


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(main(Path(scratch)))
