//! Which agents are found with none configured, and what a launch says of their billing.

use crate::common::{Bench, Ran, executable};

fn launch(programs: &[&str], variables: &[&str], settings: &str) -> Ran {
    let bench = Bench::new();
    for program in programs {
        executable(&bench.bin.join(program), "#!/bin/sh\nexit 1\n");
    }
    bench.write("watchdeck.yaml", format!("retries: 0\n{settings}"));
    let variables = variables.iter().map(|name| (name, "dummy-key-123"));
    Ran::of(bench.command(crate::backends::QUICK).envs(variables).output().unwrap())
}

#[test]
fn the_worker_and_the_validator_get_different_models_unless_roles_say_otherwise() {
    for (programs, variables, settings, worker, validator) in [
        (&["claude", "codex"][..], &[][..], "", "claude", "codex"),
        (&["claude", "codex"], &[], "roles: {worker: codex}", "codex", "claude"),
        (&["claude", "codex"], &[], "roles: {validator: claude}", "codex", "claude"),
        (&["claude"], &["OPENAI_API_KEY"], "", "sonnet", "opus"),
        (&["codex"], &["OPENAI_API_KEY", "ANTHROPIC_API_KEY"], "", "codex", "anthropic"),
    ] {
        let chosen = [("worker", worker), ("validator", validator)];
        let [worker, validator] = chosen.map(|(role, agent)| format!("the {role} is `{agent}` (billed"));
        launch(programs, variables, settings).says(&[&worker, &validator]);
    }
    assert!(!launch(&["claude", "codex"], &[], "roles: {default: codex}").stderr.contains("the validator"));
}

#[test]
fn a_key_that_overrides_a_subscription_is_the_first_thing_said() {
    for (program, key) in [("claude", "ANTHROPIC_API_KEY"), ("codex", "CODEX_API_KEY")] {
        for settings in [String::new(), format!("agents: {{mine: {{type: {program}}}}}")] {
            let said = launch(&[program], &[key], &settings).stderr;
            let first = said.lines().next().unwrap();
            assert!(first.contains(&format!("{key} is set")) && first.contains("subscription"), "{said}");
            assert!(!launch(&[program], &[], &settings).stderr.contains(key));
        }
    }
}
