use super::*;
use crate::formats::fixtures::{assert_problems, source};
use crate::formats::source::DOCUMENT;

fn parse(text: &str) -> Result<()> {
    read(&source(text), |_| Some(()))
}

#[test]
fn scalars_keep_their_spelling() {
    let texts = read(&source("[01, 4.10, 0x1F, 1e999, no, True, 'null', !!str ~]"), |root| {
        Some(root.list().filter_map(Node::text).collect::<Vec<_>>().join(" "))
    });
    assert_eq!(texts.unwrap(), "01 4.10 0x1F 1e999 no True null ~");
}

#[test]
fn all_problems_come_at_once_in_the_order_of_the_file() {
    let text = "colour: red\nweb: yes\nsize: 11\nsize: 2\nname:\nshare: .nan\nmode: fsat\nfile: !include x\n";
    let result = read(&source(text), |root| {
        root.fields(|fields| {
            fields.get("name").and_then(Node::text);
            fields.get("web").and_then(Node::flag);
            fields.get("size").and_then(|node| node.whole(1..=10));
            fields.get("share").and_then(|node| node.number(0.0..=1.0));
            fields.get("mode").and_then(|node| node.choice(&[("fast", 1), ("slow", 2)]));
            fields.get("color");
            fields.get("file");
            Some(())
        })
    });
    let expected = [
        (1, "did you mean `color`?"),
        (2, "`true` or `false`"),
        (3, "from 1 to 10"),
        (4, "`size` is given twice, first on line 3"),
        (5, "`name` is empty"),
        (6, "from 0 to 1"),
        (7, "did you mean `fast`?"),
        (8, "`!include`"),
    ];
    assert_problems(result, &expected);
}

#[test]
fn broken_syntax_names_its_line() {
    assert_problems(parse("a: 1\nb: c: d\n"), &[(2, "not valid YAML")]);
    assert_problems(parse("a: 1\nb: *nowhere\n"), &[(2, "not valid YAML")]);
    assert_problems(parse("a: 1\n---\nb: 2\n"), &[(3, "second YAML document")]);
    assert_problems(parse("a: &a [*a]\n"), &[(1, "its own anchor")]);
    assert_problems(parse("a: {{name}}\n"), &[(1, "a key must be text")]);
    assert_problems(parse("?\n\t\n"), &[(2, "a key must be text")]);
    for fine in ["", "# only a comment\n", "---\na: 1\n---\n"] {
        assert_eq!(parse(fine), Ok(()));
    }
}

#[test]
fn merged_keys_yield_to_written_ones() {
    let values = read(&source("a: &a {x: 1, y: 2}\nb: {<<: *a, y: 3}\n"), |root| {
        root.get("b")?.fields(|fields| Some(["x", "y"].map(|key| fields.get(key)?.whole(0..=9))))
    });
    assert_eq!(values, Ok([Some(1), Some(3)]));
}

#[test]
fn limits_are_named() {
    let nested = |depth| format!("{}{}", "[".repeat(depth), "]".repeat(depth));
    assert_eq!(parse(&nested(64)), Ok(()));
    let through_alias = format!("- &a {}\n- [*a]", nested(63));
    for (text, line) in [(nested(65), 1), (nested(100_000), 1), ("- ".repeat(100_000), 1), (through_alias, 2)]
    {
        assert_problems(parse(&text), &[(line, "depth 64")]);
    }
    assert_problems(parse(&"#".repeat((1 << 20) + 1)), &[(0, "1 MiB")]);
}

#[test]
fn alias_bombs_are_refused() {
    let levels: Vec<_> = (1..30).map(|n| format!("&a{n} [*a{0}, *a{0}, *a{0}]", n - 1)).collect();
    let deep = format!("[&a0 x, {}]", levels.join(", "));
    let wide = format!("[&a {}, {}]", "x".repeat(100_000), "*a, ".repeat(1_000));
    for bomb in [deep, wide] {
        assert_problems(parse(&bomb), &[(1, "aliases expand past the limit")]);
    }
}

#[test]
fn encodings_and_line_ends_change_nothing() {
    let text = "\u{feff}# note\r\n\r\nname: 选择\r\n";
    let little: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let big: Vec<u8> = text.encode_utf16().flat_map(u16::to_be_bytes).collect();
    for bytes in [text.as_bytes(), &little, &big] {
        let source = Source::read_from(bytes, "test.yaml".as_ref(), DOCUMENT).unwrap();
        let name =
            read(&source, |root| Some((root.get("name")?.line(), root.get("name")?.text()?.to_owned())));
        assert_eq!(name, Ok((3, "选择".to_owned())));
    }
}

#[test]
fn messages_carry_no_escape_sequences() {
    let result = read(&source("\"a\\e[2Jb\": 1"), |root| root.fields(|_| Some(())));
    assert_problems(result, &[(1, "unknown key `ab`")]);
}

#[test]
fn what_a_paste_brings_along_is_named() {
    for (text, line, cause) in [
        ("```yaml\na: 1\n```\n", 1, "code fence"),
        ("a:\n\tb: 1\n", 2, "with a tab"),
        ("a: 1\nb:\u{a0}2\nc: 3\n", 2, "no-break space"),
        ("checks:\n\u{a0}\u{a0}tests: x\n", 2, "no-break space"),
        ("a:\n  -\u{a0}b\n", 2, "no-break space"),
    ] {
        assert_problems(parse(text), &[(line, cause)]);
    }
    assert_eq!(parse("a: 5\u{a0}kg\nb: 'Note:\u{a0}x'\nc: |\n  \u{a0}x\n  \ty\n"), Ok(()));
}
