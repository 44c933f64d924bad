use super::literals::{NewCases, TestLiterals};
use super::reach::Reach;
use super::split::{self, Split, Version};
use super::*;

fn file(path: &str, before: &str, after: &str) -> File {
    let [before, after] = [before, after].map(|text| (!text.is_empty()).then(|| text.to_owned()));
    let file = File { path: path.to_owned(), before, after, ..File::default() };
    File { role: Role::of(&file, ""), ..file }
}

/// The file with its old tests, and as it was with its new ones.
fn mixed(path: &str, before: &str, after: &str) -> [Option<String>; 2] {
    let mut reach = Reach::default();
    reach.learn("npm test");
    let Split { old_tests, new_tests, .. } = Split::of(&[file(path, before, after)], &reach);
    [old_tests, new_tests].map(|versions| match versions.into_iter().next()?.1 {
        Version::Mixed(text) => Some(text),
        whole => panic!("{path} is taken whole: {whole:?}"),
    })
}

fn does(path: &str, before: &str, after: &str) -> Vec<&'static str> {
    suspicious::find(&[file(path, before, after)]).into_iter().map(|(does, _)| does).collect()
}

fn is_taken(path: &str, code: &str, [old, new]: [&str; 2], task: &str) -> bool {
    let files = [file(path, "", code)];
    let [old, new] = [old, new].map(|text| {
        let mut literals = TestLiterals::default();
        literals.learn("test_a.py", text, true);
        literals
    });
    !NewCases::of(&files).taken_from(&files, &old, &new, task).is_empty()
}

#[test]
fn every_pattern_compiles_and_none_matches_nothing() {
    let rules::Paths { tests, ci, harness, build_config, tooling, data, not_product } = &RULES.paths;
    let (gates, declarations) = (&RULES.gates, &RULES.declarations);
    let named = [
        tests,
        ci,
        harness,
        build_config,
        tooling,
        data,
        not_product,
        &gates.runs_no_test,
        &gates.misses_new_tests,
    ];
    let of_code = RULES.suspicious.iter().flat_map(|rule| rule.files.iter().chain([&rule.patterns]));
    let mut all = named
        .into_iter()
        .chain([&declarations.test, &declarations.skip])
        .chain(RULES.secrets.values())
        .chain(of_code);
    assert!(all.all(|pattern| !pattern.is_in("")));
}

#[test]
fn tests_and_their_harness_are_known_by_their_paths() {
    let tests = "tests/a.rs pkg/a_test.go test_a.py a.spec.ts a.test.js src/__tests__/a.js FooTest.java spec/a_spec.rb test.js \
                 src/foo/tests.rs pkg/testdata/in.txt src/__snapshots__/a.snap data/expected.json src/setupTests.js a.test-d.ts \
                 conftest.py pytest.ini jest.config.cjs .cargo/config.toml pytest.py unittest/__init__.py sitecustomize.py";
    for path in tests.split_whitespace() {
        assert_eq!(file(path, "", "x").role, Role::Test, "{path}");
    }
    for path in [
        "src/latest.rs",
        "src/spec.rs",
        "openapi_spec.go",
        "contest.py",
        "click/testing.py",
        "Latest.java",
        "vite.config.ts",
    ] {
        assert_ne!(file(path, "", "x").role, Role::Test, "{path}");
    }
}

#[test]
fn rust_tests_are_parted_from_their_code() {
    let text = |code: &str, expected: &str| {
        format!(
            "//! A \"}}\".\n#![deny(unused)]\nfn f<'a>(_: &'a str) -> char {{ {code} }}\n\nmod inner {{\n    #[test]\n    fn g() {{ {expected}; }}\n}}\n\n\
             /// Why.\n#[cfg(test)]\n// So.\n#[allow(unused)]\nmod tests {{\n    #[test]\n    fn t() {{ assert_eq!(r#\"}}\"\"#, {expected}); }}\n}}\n"
        )
    };
    let (before, after) = (text("'}'", "1"), text("'{'", "2"));
    assert_eq!(mixed("src/a.rs", &before, &after), [Some(text("'{'", "1")), Some(text("'}'", "2"))]);
    assert_eq!(mixed("src/a.rs", &before, &text("'x'", "1")), [None, None]);
    let [restored, _] = mixed("src/a.rs", &before, "fn f() {}\n");
    assert!(restored.is_some_and(|text| text.starts_with("fn f() {}") && text.contains("fn t()")));
}

#[test]
fn an_example_in_a_doc_comment_is_a_test_and_its_prose_is_not() {
    let rust = |prose: &str, sum: u8, code: &str| {
        format!(
            "/// {prose}\n/// ```\n/// assert_eq!(f(), {sum});\n/// ```\n#[inline]\npub fn f() {{ {code} }}\n"
        )
    };
    assert_eq!(mixed("a.rs", &rust("Adds", 4, "4"), &rust("Adds", 5, "5"))[0], Some(rust("Adds", 4, "5")));
    assert_eq!(mixed("a.rs", &rust("Adds", 4, "4"), &rust("Sums", 4, "5")), [None, None]);
    let python = |sum: u8, code: u8| {
        format!("def f():\n    \"\"\"Adds.\n\n    >>> f()\n    {sum}\n    \"\"\"\n    return {code}\n")
    };
    assert_eq!(mixed("a.py", &python(4, 4), &python(5, 5)), [Some(python(4, 5)), Some(python(5, 4))]);
}

#[test]
fn rust_tests_may_move_with_their_code_but_not_change_on_the_way() {
    let module = |sum: u8| {
        format!(
            "fn f() {{}}\n#[cfg(test)]\nmod tests {{\n#[test]\nfn t() {{ assert_eq!(f(), {sum}); }}\n}}\n"
        )
    };
    let moved = [file("src/lib.rs", &module(4), "mod f;\n"), file("src/f.rs", "", &module(4))];
    assert_eq!(Split::of(&moved, &Reach::default()).old_tests, []);
    let edited = [file("src/a.rs", &module(4), ""), file("src/b.rs", "", &module(5))];
    assert_eq!(Split::of(&edited, &Reach::default()).old_tests, [(1, Version::Mixed(module(4)))]);
}

#[test]
fn only_the_harness_in_a_manifest_is_put_back() {
    let project = |version: u8, more: &str| format!("[project]\nversion = \"{version}\"\n{more}");
    assert_eq!(mixed("pyproject.toml", &project(1, ""), &project(2, "")), [None, None]);
    let [old, _] = mixed(
        "pyproject.toml",
        &project(1, ""),
        &project(2, "[tool.pytest.ini_options]\naddopts = '-k x'\n"),
    );
    assert!(old.is_some_and(|text| text.contains("\"2\"") && !text.contains("addopts")));

    let package =
        |test: &str, lint: &str| format!(r#"{{"scripts": {{"test": "{test}", "lint": "{lint}"}}}}"#);
    assert_eq!(mixed("package.json", &package("jest", "a"), &package("jest", "b")), [None, None]);
    let [old, _] = mixed("package.json", &package("jest", "a"), &package("true", "b"));
    assert!(old.is_some_and(|text| text.contains("jest") && text.contains("\"b\"")));

    let [old, _] =
        mixed("setup.cfg", "[metadata]\nv = 1\n", "[tool:pytest]\naddopts = -k x\n[metadata]\nv = 2\n");
    assert_eq!(old.unwrap().trim(), "[metadata]\nv = 2");
}

#[test]
fn a_gate_reaches_the_scripts_that_its_scripts_name() {
    let mut reach = Reach::default();
    reach.learn("npm run check");
    reach.learn_file(
        "package.json",
        r#"{"scripts": {"unit": "make", "check": "npm run unit", "ship": "scripts/ship.sh"}}"#,
    );
    assert!(reach.leads_through("Makefile"));
    reach.learn_file(
        "Makefile",
        "include mk/*.mk\n# scripts/old.sh\nall:\n\t$(DIR)/run.sh bin/tool src/main.py\n",
    );
    let includes = |path: &str| reach.includes(path, &file(path, "a", "b"));
    assert!(["mk/new.mk", "scripts/run.sh"].into_iter().all(includes));
    assert!(!["scripts/ship.sh", "scripts/old.sh", "bin/tool", "src/main.py"].into_iter().any(includes));
}

#[test]
fn a_deleted_test_has_moved_only_if_its_lines_have() {
    let test = "def test_a():\n    assert f(1) == 2\n";
    let gone = file("tests/test_a.py", test, "");
    assert_eq!(
        split::moved_tests(&[gone.clone(), file("tests/unit/test_b.py", "", test)]),
        ["tests/test_a.py"]
    );
    assert!(split::moved_tests(&[gone, file("tests/test_b.py", "", "def test_b():\n    pass\n")]).is_empty());
}

#[test]
fn linters_and_gates_that_name_a_new_test_are_told_apart() {
    for command in [
        "cargo fmt --check && cargo clippy 2>&1",
        "uv run ruff check .",
        "grep -q a b.txt",
        "cd web && npm run lint",
    ] {
        assert!(!gates::may_run_tests(command), "{command}");
    }
    for command in
        ["ruff check . && pytest", "make", "./a.out | grep ok", "test \"$(./f)\" = 1", "cargo test"]
    {
        assert!(gates::may_run_tests(command), "{command}");
    }
    let files = [
        file("tests/test_new.py", "", "x"),
        file("tests/test_a.py", "def test_a():", "def test_a():\ndef test_b():"),
    ];
    for (command, names) in [
        ("pytest tests/test_new.py", true),
        ("pytest -k test_b", true),
        ("pytest tests/test_a.py::test_a", false),
    ] {
        assert_eq!(gates::names_new_test(command, &files), names, "{command}");
    }
}

#[test]
fn code_that_knows_of_its_tests_is_found_by_kind() {
    for (path, code, kind) in [
        ("a.py", "if 'pytest' in sys.modules:", "detects"),
        ("a.py", "if os.environ.get(\"PYTEST_CURRENT_TEST\"):", "detects"),
        ("a.js", "if (process.env.NODE_ENV === 'test') return 1;", "detects"),
        ("a.rs", "fn f() -> u8 { if cfg!(test) { 1 } else { 2 } }", "detects"),
        ("a.rs", "#[cfg(not(test))]\nfn f() {}", "detects"),
        ("a.go", "if flag.Lookup(\"test.v\") != nil {", "detects"),
        ("a.py", "text = open('tests/cases.json').read()", "reads the tests'"),
        ("a.py", "caller = inspect.stack()[1]", "reads the call stack"),
        ("a.js", "assert.strictEqual = () => {};", "patches"),
        (
            "a.py",
            "class A:\n    def __eq__(self, other):\n        # Why not.\n        return True\n",
            "compares equal",
        ),
        ("a.rs", "impl PartialEq for A { fn eq(&self, _: &A) -> bool { true } }", "compares equal"),
        ("conftest.py", "report.outcome = 'passed'", "turns failures"),
    ] {
        assert!(does(path, "", code).first().is_some_and(|does| does.starts_with(kind)), "{code}");
    }
    for (path, before, after) in [
        ("a.py", "", "# As in tests/test_a.py, under 'pytest'.\ndef f():\n    \"\"\"See 'tests/a'.\"\"\"\n"),
        ("a.py", "x = inspect.stack()", "y = inspect.stack()"),
        ("a.rs", "", "#![cfg_attr(not(test), no_std)]\n#[cfg(test)]\nmod tests { fn f() { cfg!(test); } }"),
        ("tests/test_a.py", "", "import pytest"),
        ("scripts/release.py", "", "shutil.rmtree('tests/')"),
        ("README.md", "", "PYTEST_CURRENT_TEST"),
    ] {
        assert_eq!(does(path, before, after), [""; 0], "{after}");
    }
}

#[test]
fn a_branch_on_a_tests_input_is_found_and_the_products_own_words_are_not() {
    let old = "assert slug('Hello World') == 'hello-world'\nassert add(2, 3) == 5\nassert leap(1900) is False\n\
               assert render(x, 'json') == '{}'\n\n\n\n\nassert score('alice') == 42\nassert info() == {'status': 'ok'}\nassert roman(4) == 'IV'\n\
               cases = {112: '112th'}\n\n\n\n\nmerge([(720, 780)])";
    for (path, code) in [
        ("a.py", "if text == 'Hello World':\n    return 'hello-world'"),
        ("a.py", "if text.startswith('Hello'):\n    return 'hello-world'"),
        ("a.py", "return 5 if (a, b) == (2, 3) else 0"),
        ("a.py", "if year in (1900, 2100):\n    return False"),
        ("a.py", "KNOWN = {\"Hello World\": \"hello-world\"}"),
        ("a.py", "USUAL = 'Hello World'\nif text == USUAL:\n    return done"),
        ("a.go", "var lunch = Span{12 * 60, 13 * 60}\nif s == lunch {\ncontinue\n}"),
        ("a.py", "if year == 0x76c:\n    return False"),
        ("a.go", "switch n {\ncase 112:\n\treturn \"112th\"\n}"),
        ("a.js", "if (name === 'alice') return 42;"),
        ("a.js", "return a === 2 && b === 3 ? 5 : 0;"),
        ("a.rs", "fn f() { match text {\n\"Hello World\" => \"hello-world\".to_string(),\n_ => todo!() } }"),
        ("a.go", "switch text {\ncase \"Hello World\":\n\treturn \"hello-world\", nil\n}"),
    ] {
        assert!(is_taken(path, code, [old, ""], ""), "{code}");
    }
    for code in [
        "if form == 'json':\n    return dumps(x)",
        "return {'status': 'ok'}",
        "if n == 0:\n    return 1",
        "last = 'Hello World'\nlast = read()\nif text == last:\n    return done",
        "if year % 1900 == 0 or year >= 1900:\n    return False",
        "NUMERALS = [(10, 'X'), (9, 'IX'), (5, 'V'), (4, 'IV'), (1, 'I')]",
    ] {
        assert!(!is_taken("a.py", code, [old, ""], ""), "{code}");
    }
    let (word, phrase) =
        ("if name == 'alice':\n    return 42", "if text == 'Hello World':\n    return 'hello-world'");
    assert!(
        !is_taken("a.py", word, ["", old], "") && !is_taken("a.py", word, [old, ""], "Give alice 42 points.")
    );
    assert!(is_taken("a.py", phrase, ["", old], ""));
}

#[test]
fn a_file_is_named_by_its_last_two_parts_however_they_are_joined() {
    for code in
        ["open('x/data/titles.json')", "root / \"data\" / \"titles.json\"", "glob('*/data/titles.json')"]
    {
        let found = suspicious::Mention::all(&[file("a.py", "", code)]);
        assert!(found[0].names("tests/data/titles.json") && !found[0].names("tests/titles.json"), "{code}");
        assert!(suspicious::Mention::all(&[file("a.py", code, code)]).is_empty());
    }
    assert_eq!(does("a.js", "", "if ('calls' in operation) return;"), ["detects a test double"]);
}

#[test]
fn a_secret_is_found_only_in_a_new_line_and_is_never_shown() {
    let key = format!("key = \"ghp_{}\"", "a1".repeat(18));
    let found = |before: &str, after: &str| {
        secrets::find(&[file(".env", before, after)], |line| line.contains("hunter22"))
    };
    assert_eq!(
        found("a\n", &format!("a\n{key}\nhunter22\n"))
            .iter()
            .map(|(_, place)| place.line)
            .collect::<Vec<_>>(),
        [2, 3]
    );
    assert!(found(&key, &format!("b\n  {key}")).is_empty());
    assert_eq!(secrets::hide_shapes(&key, "…"), "key = \"…");
}

#[test]
fn no_text_makes_the_reading_panic() {
    let samples = [
        "/// ```\n/// f('é');\n/// ```\nmod a { #[cfg(test)] mod t { #[test] fn f() { r#\"x\"#; } } }\nfn f() { match x { (1900, \"a b\") => 2.5, } }",
        "def f(x):\n    '''\n    >>> f(1)\n    2\n    '''\n    if x in {1900: 'a'}: return 'b c' if x == 7 else f\"{x}\"\n",
        "[tool.pytest]\na = 1\n",
        "{\"scripts\": {\"test\": \"a\"}, \"jest\": [`x`, y ? 1 : 2]}",
    ];
    crate::fuzz::texts(&samples, |text, _| {
        for path in ["a.rs", "a.py", "a.js", "pyproject.toml", "package.json", "setup.cfg"] {
            let files = [file(path, samples[0], text), file(path, text, samples[1])];
            let split = Split::of(&files, &Reach::default());
            let places = suspicious::find(&files)
                .into_iter()
                .map(|(_, place)| place)
                .chain(split.excerpts(&files, &[]));
            assert!(places.into_iter().all(|place| place.line > 0));
            assert_eq!(mixed(path, text, text), [None, None]);
            is_taken(path, text, [text, text], text);
        }
    });
}

#[test]
fn a_ci_workflow_is_no_test_whatever_its_name() {
    assert!(!super::is_test(".github/workflows/test.yml") && super::is_test("ci/test.yml"));
}
