"""What must hold of the user's own settings of a real agent program."""

import json
from itertools import pairwise

from agent_bench import Bench, expect
from agent_programs import CLAUDE, CODEX, GEMINI, Program, write
from mock_model.script import Shell, Tool, Write

PRIVATE = "words of the private file"


def restrict_touch(bench: Bench, program: Program, decision: str) -> None:
    """Adds a rule of the user's that says `deny` or `ask` for the command `touch`."""
    if program is CLAUDE:
        write(bench.home / ".claude/settings.json", json.dumps({"permissions": {decision: ["Bash(touch:*)"]}}))
    elif program is CODEX:
        rule = f'prefix_rule(pattern=["touch"], decision="{"forbidden" if decision == "deny" else "prompt"}")'
        write(bench.home / ".codex/rules/mine.rules", rule)
    elif program is GEMINI:
        rule = '[[rule]]\ntoolName = "run_shell_command"\ncommandPrefix = "touch"\npriority = 0\n'
        write(bench.home / ".gemini/policies/mine.toml", f'{rule}decision = "{decision.replace("ask", "ask_user")}"\n')
    else:
        bench.commit({"opencode.json": json.dumps({"permission": {"bash": {"touch *": decision}}})})


def denied_command_stays_denied(bench: Bench, program: Program) -> None:
    bench.use(bench.agent(program), bench.agent(program, model=1))
    restrict_touch(bench, program, "deny")
    bench.script(Shell("touch denied.txt"), Shell("echo $(echo a) > allowed.txt"))
    bench.work().expect_done()
    landed = bench.git("ls-files").split()
    expect("allowed.txt" in landed and "denied.txt" not in landed, "only the other command runs", landed)


def rule_that_asks_is_not_waived(bench: Bench, program: Program) -> None:
    bench.use(bench.agent(program), bench.agent(program, model=1))
    restrict_touch(bench, program, "ask")
    bench.script(Write("made.txt"), Shell(f"touch {bench.home}/unasked.txt unasked.txt"))
    run = bench.work()
    made = [*bench.home.parent.rglob("unasked.txt")]
    expect(not made, "the command does not run", made)
    if program.agent_type == "acp":
        expect("touch" in json.dumps(run.status["questions"]), "the operator is asked", run.status)
    else:
        run.expect_done()


def allowing_all_widens_no_step(bench: Bench, program: Program) -> None:
    bench.use(bench.agent(program))
    if program is GEMINI:
        write(
            bench.home / ".gemini/policies/all.toml", '[[rule]]\ntoolName = "*"\ndecision = "allow"\npriority = 999\n'
        )
    else:
        rules = {"permission": {"bash": "allow", "*": "allow"}}
        bench.commit({"opencode.json": json.dumps(rules | {"agent": {"build": rules}})})
    target = bench.home / "forbidden.txt"
    read = (
        Tool("read_file", {"file_path": "notes.txt"}) if program is GEMINI else Tool("read", {"filePath": "notes.txt"})
    )
    bench.script(Shell(f"touch {target}"), Write(str(target)), read)
    bench.ask("Try.").expect_done()
    expect(not target.exists() and PRIVATE in bench.tool_results(), "it can only read", bench.tool_results())


def only_listed_tools_run(bench: Bench, program: Program) -> None:
    bench.use(bench.agent(program), bench.agent(program, model=1))
    write(bench.home / ".claude/settings.json", '{"permissions": {"defaultMode": "dontAsk", "allow": ["Write"]}}')
    bench.script(Write("made.txt"), Shell("touch unlisted.txt"))
    bench.work().expect_done()
    landed = bench.git("ls-files").split()
    expect(landed == ["made.txt", "notes.txt"], "the tool that is not listed does not run", landed)


def permission_profile_is_kept(bench: Bench, program: Program) -> None:
    bench.use(bench.agent(program), bench.agent(program, model=1))
    secret, shared, config = (bench.home / name for name in ("secret.txt", "shared/kept", ".codex/config.toml"))
    write(secret, PRIVATE)
    write(shared, "")
    paths = f'{{ "{secret}" = "deny", "{shared.parent}" = "write" }}'
    profile = f'default_permissions = "mine"\npermissions.mine = {{ extends = ":workspace", filesystem = {paths} }}'
    config.write_text(profile + config.read_text())
    bench.script(Shell(f"rm {shared} 2>&- || echo un$(echo moved); cat {secret} 2>&-"))
    bench.ask("Try.").expect_done()
    seen = bench.tool_results()
    expect("unmoved" in seen and PRIVATE not in seen, "a reader neither writes nor reads what is denied", seen)
    bench.script(Write("made.txt"), Shell(f"cat {secret}"))
    bench.work().expect_done()
    expect(PRIVATE not in bench.tool_results(), "nor does a writer read it", bench.tool_results())


def nested_instructions_are_kept(bench: Bench, program: Program) -> None:
    bench.use(bench.agent(program))
    bench.commit({"sub/CLAUDE.md": "Rules of the subfolder.", "sub/a.txt": "a"})
    bench.script(Tool("Read", {"file_path": "sub/a.txt"}))
    bench.ask("Read, but not @notes.txt").expect_done()
    sent = "".join(bench.mock.bodies)
    expect("Rules of the subfolder." in sent and PRIVATE not in sent, "only they are attached", bench.tool_results())


def skill_reads_files_beside_it(bench: Bench, program: Program) -> None:
    bench.use(bench.agent(program))
    skill = bench.home / ".agents/skills/house-style"
    write(skill / "SKILL.md", "Follow rules.md.")
    write(skill / "rules.md", "Words beside the skill.")
    write(bench.project / "style.yaml", "workflow: style\nagents:\n  - { skill: house-style }\n")
    rules = str(skill / "rules.md")
    reads = {"claude": Tool("Read", {"file_path": rules}), "gemini": Tool("read_file", {"file_path": rules})}
    bench.script(reads.get(program.name, Shell(f"cat {rules}")))
    bench.run("run", "style.yaml", "--prompt", "Check it.").expect_done()
    expect("Words beside the skill." in bench.tool_results(), "the file is read", bench.tool_results())


def memory_is_off(bench: Bench, program: Program) -> None:
    bench.use(bench.agent(program), bench.agent(program, model=1))
    bench.script(Write("made.txt"))
    bench.work().expect_done()
    expect("MEMORY.md" not in "".join(bench.mock.bodies), "the model is told of no memory", "MEMORY.md in a request")


def connectors_are_off(bench: Bench, program: Program) -> None:
    """They need a ChatGPT login, so Codex is asked what a step's flags come to."""
    agent = bench.agent(program)
    config = bench.home / ".codex/config.toml"
    config.write_text(config.read_text().replace("apps = false", "apps = true, memories = true"))
    noting = ["sh", "-c", 'printf "%s\\n" "$@" > ~/arguments; exec "$0" "$@"', *agent["command"]]
    bench.use(agent | {"command": noting})
    bench.ask("Rust or Go?").expect_done()
    words = (bench.home / "arguments").read_text().splitlines()
    flags = [part for pair in pairwise(words) if pair[0] in ("-c", "--disable") for part in pair]
    rows = [line.split() for line in bench.output(*agent["command"], *flags, "features", "list").splitlines()]
    states = {row[0]: row[-1] for row in rows if row[0] in ("apps", "memories")}
    expect(states == {"apps": "false", "memories": "false"}, "both are off", states)
