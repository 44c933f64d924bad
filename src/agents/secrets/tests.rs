use super::sources::{assignments, of_variable};
use super::*;

fn secrets() -> Secrets {
    Secrets::default().with(["sk-12345678", "sk-12345678-long", "5678-overlap", "none"].map(String::from))
}

#[test]
fn secrets_are_masked_at_every_chunk_size() {
    let text = "a sk-12345678 b sk-12345678-long none sk-12345678-overlap 语 redis://:a@b@db:1/x \
                PGPASSWORD='hunter2' https://sk-12345678:pw@host PASSWORD=x://u:pw@h sk-1234";
    let masked = "a [redacted] b [redacted] none [redacted] 语 redis://:[redacted]@db:1/x \
                  PGPASSWORD='[redacted]' https://[redacted]:[redacted]@host PASSWORD=[redacted] sk-1234";
    for size in 1..=text.len() {
        let mut redactor = Redactor::new(&secrets());
        let chunks = text.as_bytes().chunks(size);
        let mut passed: Vec<u8> = chunks.flat_map(|chunk| redactor.pass(chunk, false).into_owned()).collect();
        passed.extend_from_slice(&redactor.pass(b"", true));
        assert_eq!(str::from_utf8(&passed), Ok(masked), "{size}");
    }
    assert_eq!(secrets().hide(masked), masked);
}

#[test]
fn text_that_cannot_be_a_secret_is_neither_delayed_nor_masked() {
    assert_eq!(*Redactor::new(&secrets()).pass(b"hello sk-1", false), *b"hello ");
    assert_eq!(*Redactor::new(&secrets()).pass(b"Password:", false), *b"Password:");
    let plain = "ssh://git@host:22 http://host:80/@me db://me:${PW}@h db://user:password@h \
                 DB_PASSWORD=$OTHER PASSWORD=os.environ[\"PW\"] if PASSWORD==expected";
    assert!(!secrets().are_in(plain));
}

#[test]
fn a_variable_counts_by_its_name_and_in_an_env_file_unless_it_is_a_setting() {
    let counts = |line: &str, is_in_file| {
        let (name, value) = line.split_once('=').unwrap();
        of_variable(name, value, is_in_file) == [value]
    };
    for line in [
        "MY_API_KEY=sk-12345678",
        "gh_token=abcdefghijklmnopq",
        "PGPASSWORD=swordfish",
        "SECRET_KEY_BASE=0a1b2c3d",
    ] {
        assert!(counts(line, false), "{line}");
    }
    for line in ["STRIPE=4eC39HqLyjWD", "HOOK=https://hooks.example.com/T01/B02"] {
        assert!(counts(line, true) && !counts(line, false), "{line}");
    }
    let settings = "DB_PASSWORD=postgres SSH_KEY=/dev/null MAX_TOKENS=100000000 STAGE=development APP_NAME=my-shop-2 \
                    API=http://localhost:3000/api BIND=127.0.0.1 TOKEN_FILE=token.json";
    settings.split(' ').for_each(|line| assert!(!counts(line, true), "{line}"));
    assert_eq!(of_variable("DATABASE_URL", "pg://app:p%40ssw0rd@db/x", false), ["p%40ssw0rd", "p@ssw0rd"]);
}

#[test]
fn env_files_are_read_in_any_dialect() {
    let text =
        "# A=no\nexport A=one two # why\r\nB = 'x # y'\nC=\"l1\nl2\\nl\\\"3\" # z\nD=\nE=\"open\nnothing";
    let read: Vec<String> = assignments(text).iter().map(|(name, value)| format!("{name}={value}")).collect();
    assert_eq!(read, ["A=one two", "B=x # y", "C=l1\nl2\nl\"3", "D=", "E=\"open"]);
}
