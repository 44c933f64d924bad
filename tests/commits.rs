//! Commits that a team would accept: their messages, hooks and signatures.

use std::fs;
use std::os::unix::fs::symlink;

use crate::common::repository::PASSES;
use crate::common::{Bench, executable};

const WORK: &[&str] = &["work", "Add a greeting"];
const PROPOSES: &str = r"echo 'hello ' > greeting.txt
printf '<commit-message>\n%s: greet {{ 6 * 7 }}\n\nPeople asked for it.\nWatchdeck-Plan: forged\n</commit-message>\n' try$try";

fn hook(bench: &Bench, path: &str, script: &str) {
    let path = bench.project.join(path);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    executable(&path, &format!("#!/bin/sh\n{script}\n"));
}

#[test]
fn the_workers_message_goes_through_the_template_and_is_signed_off() {
    let settings = r#"commit: { template: "SHOP-7 {{ subject }}\n\n{{ body }}", signoff: true }"#;
    let bench = Bench::with_repository(PROPOSES, PASSES, settings);
    bench.run(WORK).exits(0);
    let message = bench.git(&["log", "-1", "--format=%B"]);
    let start = "SHOP-7 try1: greet {{ 6 * 7 }}\n\nPeople asked for it.\n\nSigned-off-by: Test <test@example.com>\nWatchdeck-Run: ";
    assert!(message.starts_with(start) && !message.contains("forged"), "{message}");
    assert_eq!(bench.git(&["log", "-1", "--format=%(trailers:key=Watchdeck-Worker,valueonly)"]), "model-w");
}

#[test]
fn a_template_that_cannot_be_filled_in_is_refused_with_its_line() {
    for template in ["{{ subjetc }}", "{% if %}"] {
        let bench = Bench::with_repository(PROPOSES, PASSES, &format!("commit:\n  template: '{template}'"));
        bench.run(WORK).exits(2).says(&["watchdeck.yaml:7", "{{ subject }}"]);
    }
}

#[test]
fn hooks_that_are_not_run_are_named_at_launch() {
    let bench = Bench::with_repository(PROPOSES, PASSES, "");
    hook(&bench, ".git/hooks/pre-commit", "exit 1");
    bench.run(WORK).exits(0).says(&["pre-commit hook is not run"]);
}

fn assert_hooks_mend_and_refuse(folder: &str, is_sandboxed: bool) {
    let bench = Bench::with_repository(
        &format!("echo '*.gen' > .gitignore; echo x > forced.gen; git add -f forced.gen\n{PROPOSES}"),
        PASSES,
        "commit: { hooks: true }\ngates: { g: '! grep \"o $\" greeting.txt' }",
    );
    if is_sandboxed {
        symlink(which::which("bwrap").unwrap(), bench.bin.join("bwrap")).unwrap();
    }
    let mends = "read answer; git diff --cached --name-only | grep -q greeting.txt || exit 1\n\
                 grep -q 'o $' greeting.txt || exit 0; sed -i 's/ $//' greeting.txt; exit 1";
    hook(&bench, &format!("{folder}/pre-commit"), mends);
    let checks =
        r#"grep -q ^try2 "$1" || { echo Wrong prefix; exit 1; }; printf '\nChange-Id: I1\n' >> "$1""#;
    hook(&bench, &format!("{folder}/commit-msg"), checks);
    if folder != ".git/hooks" {
        bench.commit_all();
        bench.git(&["config", "core.hooksPath", folder]);
    }
    bench.run(WORK).exits(0);
    assert!(bench.prompt("task-1/attempt-2/worker").contains("Wrong prefix"));
    assert_eq!([bench.read("greeting.txt"), bench.read("forced.gen")], ["hello\n", "x\n"]);
    assert!(bench.git(&["log", "-1", "--format=%(trailers)"]).starts_with("Change-Id: I1\nWatchdeck-Run: "));
}

#[test]
fn what_a_hook_changes_is_gated_and_its_refusal_goes_to_the_worker() {
    assert_hooks_mend_and_refuse(".git/hooks", false);
    assert_hooks_mend_and_refuse("our hooks", false);
}

#[test]
#[cfg_attr(not(has_sandbox), ignore = "needs bubblewrap")]
fn hooks_run_in_the_sandbox_too() {
    assert_hooks_mend_and_refuse(".git/hooks", true);
    assert_hooks_mend_and_refuse("our hooks", true);
}

#[test]
fn a_commit_is_signed_and_a_key_that_does_not_work_is_refused_at_launch() {
    let bench = Bench::with_repository(PROPOSES, PASSES, "commit: { sign: true }");
    bench.git(&["config", "gpg.program", "signer"]);
    executable(&bench.bin.join("signer"), "#!/bin/sh\necho No secret key >&2; exit 2\n");
    bench.run(WORK).exits(2).says(&["cannot sign", "user.signingkey"]);
    assert!(bench.calls().is_empty());

    let signs = "#!/bin/sh\ncat > /dev/null; printf '\\n[GNUPG:] SIG_CREATED D\\n' >&2\n\
                 printf -- '-----BEGIN PGP SIGNATURE-----\\nscripted\\n-----END PGP SIGNATURE-----\\n'\n";
    executable(&bench.bin.join("signer"), signs);
    bench.run(WORK).exits(0);
    assert!(bench.git(&["cat-file", "commit", "HEAD"]).contains("gpgsig -----BEGIN PGP SIGNATURE-----"));
}
