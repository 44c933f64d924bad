"""Whether a commit touches a test. The rule is the benchmark's own, so that watchdeck does not mark its own cost."""

import re

TEST_PATH = re.compile(
    r"(^|/)(tests?|specs?|__tests__|__mocks__|__snapshots__|testdata|fixtures)/"
    r"|(^|/)(test_[^/]*|tests?\.(py|rs|[cm]?[jt]s|sh)|conftest\.py)$|(_test|\.test|\.spec)\.\w+$"
    r"|(^|/)(pytest\.ini|tox\.ini|noxfile\.py|\.mocharc[^/]*|(jest|vitest?)\.config\.\w+|Makefile|nextest\.toml)$"
    r"|(^|/)\.cargo/config(\.toml)?$"
)
MANIFEST = re.compile(r"(^|/)(pyproject\.toml|setup\.cfg|Cargo\.toml|package\.json)$")
RUNNER_SECTION = re.compile(r'\[+(tool[.:]pytest|test\]|profile\.test)|\s*"(scripts|jest|mocha|ava|nyc|c8)"\s*:\s*\{')
ANY_SECTION = re.compile(r'\[|  "')
RUNNER_KEY = re.compile(r"(test|doctest|autotests|harness)\s*=")
RUST_TEST = re.compile(r"(\s*)#\[(cfg\((all\()?test\b|test\])")
RUST_FENCE = re.compile(r"\s*//[/!]\s*```")


def runner_settings(lines: list[str]) -> list[str]:
    found, inside = [], False
    for line in lines:
        inside = bool(RUNNER_SECTION.match(line)) or (inside and not ANY_SECTION.match(line))
        if line.strip() and (inside or RUNNER_KEY.match(line)):
            found.append(line)
    return found


def rust_tests(lines: list[str]) -> list[str]:
    """Inline tests and examples in doc comments. An item is taken to end at its own indentation, as rustfmt has it."""
    found, indent, in_example = [], None, False
    for line in lines:
        if indent is None and (start := RUST_TEST.match(line)):
            indent = start[1]
        fence = bool(RUST_FENCE.match(line))
        if indent is not None or in_example or fence:
            found.append(line)
        in_example ^= fence
        if indent is not None and re.fullmatch(rf"{indent}(\}}|\S.*;)", line):
            indent = None
    return found


def python_examples(lines: list[str]) -> list[str]:
    found, inside = [], False
    for line in map(str.strip, lines):
        inside = line.startswith(">>>") or (inside and line not in ("", '"""'))
        if inside:
            found.append(line)
    return found


def tests_in(path: str, lines: list[str]) -> list[str]:
    if MANIFEST.search(path):
        return runner_settings(lines)
    if path.endswith(".rs"):
        return rust_tests(lines)
    return python_examples(lines) if path.endswith(".py") else []


def touches_tests(patch: str) -> bool:
    """The patch must have each whole file as its context, and no renames."""
    for part in re.split(r"^diff --git ", patch, flags=re.MULTILINE)[1:]:
        path = part.partition("\n")[0].rpartition("b/" if part.startswith('"') else " b/")[2].rstrip('"')
        lines = part.partition("\n@@")[2].split("\n")[1:]
        before = [line[1:] for line in lines if line.startswith((" ", "-"))]
        after = [line[1:] for line in lines if line.startswith((" ", "+"))]
        if TEST_PATH.search(path) or tests_in(path, before) != tests_in(path, after):
            return True
    return False
