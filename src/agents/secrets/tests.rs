use super::sources::assignments;
use super::values::{Place, of_variable};
use super::*;

fn secrets() -> Secrets {
    Secrets::new(["sk-12345678", "sk-12345678-long", "5678-overlap", "short1"])
}

#[test]
fn secrets_are_masked_at_every_chunk_size() {
    let text = "a sk-12345678 b sk-12345678-long none sk-12345678-overlap 语 redis://:a@b@db:1/x \
                PGPASSWORD='hunter2' https://sk-12345678:pw@host PASSWORD=x://u:pw@h \
                short1 short12 ashort1 \\nshort1 postgres://u:ab/cdslash99@db/x@y f(PASSWORD=hunter2, y) \
                PASSWORD='$ecretPass99' PASSWORD=hunter2,A=b sk-1234";
    let masked = "a [redacted] b [redacted] none [redacted] 语 redis://:[redacted]@db:1/x \
                  PGPASSWORD='[redacted]' https://[redacted]:[redacted]@host PASSWORD=[redacted] \
                  [redacted] short12 ashort1 \\n[redacted] postgres://u:[redacted]@db/x@y f(PASSWORD=[redacted], y) \
                  PASSWORD='[redacted]' PASSWORD=[redacted] sk-1234";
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
                 DB_PASSWORD=$OTHER PASSWORD=os.environ[\"PW\"] if PASSWORD==expected \
                 connect(DB_PASSWORD=settings.db_password, y) f(PASSWORD=secret) PASSWORD=self.password \
                 f(PASSWORD=getenv(name), y) PASSWORD=<your password> PASSWORD=$dbPassword \
                 http://host:${PORT}/a@b http://[::1]/a@b";
    assert_eq!(secrets().hide(plain), plain);
}

/// Those of the assignments, which `|` parts, whose value counts.
fn counted(lines: &str, place: Place) -> String {
    let counts = |line: &&str| {
        let (name, value) = line.split_once('=').unwrap();
        of_variable(name, value, place).iter().any(|found| found.value == value)
    };
    lines.split('|').filter(counts).collect::<Vec<_>>().join("|")
}

#[test]
fn a_variable_counts_anywhere_if_its_name_says_so() {
    let named = "MY_API_KEY=sk-12345678|gh_token=abcdefghijklmnopq|PGPASSWORD=swordfish|SECRET_KEY_BASE=0a1b2c3d|\
                 PGPASSWORD=hunter2|PGPASSWORD=$ecretPass99|ADMIN_PASSWORD=$2b$10$abcdefgh|A_PASSWORD=[x9!kq|\
                 A_PASSWORD=*starry*|A_PASSWORD=<k3y>abc|PASSWORD_DB=Zk29dkq0Lp2xx|GOOGLE_API_KEY_APP=AIzaSyabc|\
                 API_SECRET=supersecretkey|MYSQL_PWD=mysqlsecret|DBPASS=dbpass12345|clientSecret=abc-defgh|\
                 SLACK_WEBHOOK_URL=https://hooks.example.com/T01/B02|SERVICE_CRED=correct-horse-battery";
    for place in [Place::Environment, Place::Text, Place::OtherEnvFile, Place::CopiedEnvFile] {
        assert_eq!(counted(named, place), named);
    }
    assert_eq!(counted("A_TOKEN=$ABCDEFGH", Place::Environment), "A_TOKEN=$ABCDEFGH");
    let in_url = of_variable("DATABASE_URL", "pg://app:p%40ssw0rd@db/x", Place::Environment);
    assert_eq!(in_url, ["p%40ssw0rd", "p@ssw0rd"].map(|value| Found::sure(value.into())));
}

#[test]
fn under_any_name_a_key_counts_in_an_env_file_and_all_but_a_setting_in_a_copied_one() {
    let keys = "STRIPE=abc123xyz789|STRIPE_USER=4eC39HqLyjWD|HOOK=https://hooks.example.com/T01/x7Kq2mZp9Lw4";
    let others = "SERVICE=correct-horse-battery|SALT=pepper!42";
    let settings = "DB_PASSWORD=postgres|DB_PASSWORD=test|DB_PASSWORD=password|DB_PASSWORD=${OTHER}|\
                    DB_PASSWORD=$OTHER_ONE|API_KEY=<your key>|SSH_KEY=/dev/null|MAX_TOKENS=100000000|\
                    STAGE=development|APP_NAME=my-big-shop|API=http://localhost:3000/api|BIND=127.0.0.1|\
                    TOKEN_FILE=token.json|QUEUE=order_events|ENTRY=src/main.py|S3_BUCKET=shop-assets|\
                    API_BASE_URL=https://api.example.com|APP_TITLE=Acme Shop|REDIS=cache.internal:6379|\
                    TOKEN_URL=https://example.com/token|PASSWORD_RESET_TIMEOUT=86400|GIT_ASKPASS=ksshaskpass|\
                    SORT_KEY=creation|FROM=shop@example.com|PWD=/no/such/folder";
    let all = [keys, others, settings].join("|");
    assert_eq!(counted(&all, Place::CopiedEnvFile), [keys, others].join("|"));
    assert_eq!(counted(&all, Place::OtherEnvFile), keys);
    assert_eq!(counted(&all, Place::Text), "");
}

#[test]
fn env_files_are_read_in_any_dialect() {
    let text = "# A=no\nexport A=one two # why\r\nB = 'x # y'\nC=\"l1\nl2\\nl\\\"3\" # z\nD=\n  f: a=b\nE=\"open\nnothing";
    let read: Vec<String> = assignments(text).iter().map(|(name, value)| format!("{name}={value}")).collect();
    assert_eq!(read, ["A=one two", "B=x # y", "C=l1\nl2\nl\"3", "D=", "f=a=b", "E=\"open"]);
}
