//! Values in a shell command. Each is passed in a variable, which the shell expands but never reads as syntax.
//! Only the quoting of the reference depends on where the value stands.

use crate::problem::Problem;

/// Encloses a value, in hexadecimal, while the command is rendered.
const MARK: char = '\0';
/// Linux takes no longer variable.
const LONGEST_VALUE: usize = 128 * 1024 - 64;
const SHELLS: [&str; 6] = ["sh", "bash", "dash", "ash", "ksh", "zsh"];
/// The keywords that a command may follow.
const OPENERS: [&str; 9] = ["if", "then", "else", "elif", "do", "while", "until", "!", "{"];

#[derive(Clone, PartialEq)]
enum Context {
    /// Commands, up to this character, or else up to `esac` or the end.
    Commands(Option<char>),
    Comment,
    SingleQuotes,
    DoubleQuotes,
    /// With the number of open parentheses.
    Arithmetic(usize),
    HereDocument {
        end: String,
        is_quoted: bool,
        is_code: bool,
    },
}

#[derive(Default)]
struct Lexer {
    /// The innermost last. Outside all of them are commands.
    contexts: Vec<Context>,
    /// Here-documents that start with the next line.
    announced: Vec<Context>,
    /// For each level of commands, where the current one starts in `script`.
    starts: Vec<usize>,
    script: String,
    variables: Vec<(String, String)>,
}

pub fn marked(value: &str) -> String {
    format!("{MARK}{}{MARK}", hex::encode(value))
}

/// `rendered` with a reference in place of each marked value, and the variables that these refer to.
pub fn with_variables(rendered: &str) -> Result<(String, Vec<(String, String)>), Problem> {
    let (mut lexer, mut rest) = (Lexer { starts: vec![0], ..Lexer::default() }, rendered);
    while !rest.is_empty() {
        if let Some(marked) = rest.strip_prefix(MARK) {
            let value;
            (value, rest) = marked.split_once(MARK).unwrap_or((marked, ""));
            lexer.refer_to(String::from_utf8_lossy(&hex::decode(value).unwrap_or(vec![0])).into_owned())?;
        } else {
            let taken;
            (taken, rest) = rest.split_at(lexer.advance(rest));
            lexer.script += taken;
        }
    }
    Ok((lexer.script, lexer.variables))
}

impl Lexer {
    fn context(&self) -> Context {
        self.contexts.last().cloned().unwrap_or(Context::Commands(None))
    }

    /// Takes in the start of `rest`, and says how many bytes that is.
    fn advance(&mut self, rest: &str) -> usize {
        let (first, context) = (rest.chars().next().unwrap_or_default(), self.context());
        let line = rest.split('\n').next().unwrap_or_default();
        match (&context, first) {
            (Context::HereDocument { end, .. }, _)
                if self.script.ends_with('\n') && line.trim_start_matches('\t') == end =>
            {
                self.contexts.pop();
                return rest.len().min(line.len() + 1);
            }
            (Context::SingleQuotes, '\'') | (Context::DoubleQuotes, '"') => drop(self.contexts.pop()),
            (Context::Comment, '\n') => {
                self.contexts.pop();
                return 0;
            }
            (Context::Comment | Context::SingleQuotes | Context::HereDocument { is_quoted: true, .. }, _) => {
            }
            // Doubled, so that it cannot escape the reference.
            (_, '\\') if rest[1..].starts_with(MARK) => self.script.push('\\'),
            (_, '\\') => return rest.chars().take(2).map(char::len_utf8).sum(),
            (_, '$') if rest.starts_with("$((") => {
                self.contexts.push(Context::Arithmetic(2));
                return 3;
            }
            (_, '$') if rest.starts_with("$(") => return self.open(')', 2),
            (Context::Commands(Some(end)), _) if *end == first => {
                drop((self.contexts.pop(), self.starts.pop()))
            }
            (_, '`') => return self.open('`', 1),
            (Context::Arithmetic(open), '(' | ')') => {
                self.contexts.pop();
                let open = if first == '(' { open + 1 } else { open - 1 };
                self.contexts.extend((open > 0).then_some(Context::Arithmetic(open)));
            }
            (Context::Commands(_), _) => return self.advance_in_commands(first, line),
            _ => {}
        }
        first.len_utf8()
    }

    fn advance_in_commands(&mut self, first: char, line: &str) -> usize {
        match first {
            '\'' => self.contexts.push(Context::SingleQuotes),
            '"' => self.contexts.push(Context::DoubleQuotes),
            '(' => return self.open(')', 1),
            '#' if self.script.chars().next_back().is_none_or(|c| c.is_whitespace() || c == ';')
                && !self.is_in_expansion() =>
            {
                self.contexts.push(Context::Comment);
            }
            // Within it, a `)` ends a pattern and not a `$(`.
            'c' if self.starts_with_keyword("case", line) => self.contexts.push(Context::Commands(None)),
            'e' if self.starts_with_keyword("esac", line) => {
                drop(self.contexts.pop_if(|open| *open == Context::Commands(None)))
            }
            '<' if line.starts_with("<<<") => return 3,
            '<' if line.starts_with("<<") => {
                let word = line[2..].trim_start_matches('-').trim_start();
                let word = word
                    .split(|c: char| c.is_whitespace() || ";&|<>()".contains(c))
                    .next()
                    .unwrap_or_default();
                let end = word.replace(['\'', '"', '\\'], "");

                let is_code = self
                    .command()
                    .split_whitespace()
                    .rfind(|word| !word.starts_with('-'))
                    .is_some_and(is_shell);
                self.announced.push(Context::HereDocument { is_quoted: end != word, end, is_code });
                return 2;
            }
            '\n' | ';' | '&' | '|' | ')' => {
                self.starts.pop();
                self.starts.push(self.script.len() + 1);
                if first == '\n' {
                    self.contexts.extend(self.announced.drain(..).rev());
                }
            }
            _ => {}
        }
        first.len_utf8()
    }

    /// The innermost, so far.
    fn command(&self) -> &str {
        self.script.get(self.starts.last().copied().unwrap_or(0)..).unwrap_or_default()
    }

    /// As in `${line%% #*}`, where `#` starts no comment.
    fn is_in_expansion(&self) -> bool {
        self.command().matches("${").count() > self.command().matches('}').count()
    }

    fn starts_with_keyword(&self, keyword: &str, line: &str) -> bool {
        line.strip_prefix(keyword)
            .is_some_and(|rest| !rest.starts_with(|c: char| c.is_alphanumeric() || "_-=.".contains(c)))
            && self.command().split_whitespace().all(|word| OPENERS.contains(&word))
    }

    fn open(&mut self, end: char, length: usize) -> usize {
        self.contexts.push(Context::Commands(Some(end)));
        self.starts.push(self.script.len() + length);
        length
    }

    fn refer_to(&mut self, value: String) -> Result<(), Problem> {
        let refuse = |cause: &str, next: &str| Err(Problem::new(format!("in `shell`, {cause}"), next));
        let is_calculated = self.contexts.iter().any(|context| matches!(context, Context::Arithmetic(_)));
        if value.contains(MARK) {
            return refuse(
                "a value holds a NUL, or comes from a `set` or `filter` block",
                "print the value itself",
            );
        } else if value.len() > LONGEST_VALUE {
            return refuse(
                "a value is past the limit of 127 KiB",
                "name its artifact under `input`, and read stdin",
            );
        } else if is_calculated && value.parse::<i64>().is_err() {
            return refuse("a value in `$(( ))` is no whole number", "give it one, as with the filter `int`");
        } else if matches!(self.context(), Context::HereDocument { is_code: true, .. })
            || self.starts.iter().any(|start| reads_code(self.script.get(*start..).unwrap_or_default()))
        {
            let next = "give it as an argument, as in `sh -c 'cat \"$1\"' sh {{ item }}`";
            return refuse("a value would be read as code by `eval` or an inner shell", next);
        }
        let name = format!("WATCHDECK_VALUE_{}", self.variables.len() + 1);
        self.script += &match self.context() {
            Context::Commands(_) | Context::Comment => format!("\"${{{name}}}\""),
            Context::SingleQuotes => format!("'\"${{{name}}}\"'"),
            Context::DoubleQuotes if self.script.ends_with('$') => format!("\"\"${{{name}}}"),
            Context::HereDocument { is_quoted: true, .. } => {
                return refuse("a quoted here-document takes no value", "take the quotes off its delimiter");
            }
            _ => format!("${{{name}}}"),
        };
        self.variables.push((name, value));
        Ok(())
    }
}

fn is_shell(program: &str) -> bool {
    SHELLS.contains(&program.rsplit('/').next().unwrap_or_default())
}

/// Whether what comes next in this unfinished command is run as shell code.
fn reads_code(command: &str) -> bool {
    // The word that is being written may lack its closing quote.
    let words = ["x", "'", "\"", "\"\""].iter().find_map(|end| shlex::split(&format!("{command}{end}")));
    let words = words.unwrap_or_default();
    let after_shell: Vec<&String> = words.iter().skip_while(|word| !is_shell(word)).skip(1).collect();
    let is_code_next =
        |flag: &&String| flag.starts_with('-') && !flag.starts_with("--") && flag.ends_with('c');
    words
        .iter()
        .find(|word| !OPENERS.contains(&word.as_str()))
        .is_some_and(|word| word == "eval" || word == "trap")
        || after_shell.iter().rev().nth(1).is_some_and(is_code_next)
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;

    const HOSTILE: &str = "a  'b' \"c\" $(echo d) `echo e` \\ ; echo f *\nEOF\n$HOME";

    fn printed(command: &str, value: &str) -> Result<String, String> {
        let (script, variables) =
            with_variables(&command.replace('@', &marked(value))).map_err(|why| why.cause)?;
        let output =
            Command::new("/bin/sh").args(["-c", &script]).env_clear().envs(variables).output().unwrap();
        assert!(output.status.success() && output.stderr.is_empty(), "{script}: {output:?}");
        Ok(String::from_utf8(output.stdout).unwrap())
    }

    #[test]
    fn a_value_stays_one_word_wherever_it_stands() {
        for (command, expected) in [
            ("printf %s @", "@"),
            ("printf %s '<@>'", "<@>"),
            ("printf %s \"<@>\" \"$@\" \\@", "<@>$@\\@"),
            ("printf %s \"$(printf %s @ \"@\")\"", "@@"),
            ("x=`printf %s @`; printf %s \"$x\"", "@"),
            ("# it's a comment\n(printf %s @) # @", "@"),
            ("l='x # y'; printf %s \"${l%% #*}\" ${l%% #*} @", "xx@"),
            ("# @ isn't empty\nprintf %s @", "@"),
            (
                "printf %s \"$(case x in y) ;; x) printf %s @;; esac; printf %s @)\" @ case esac",
                "@@@caseesac",
            ),
            ("while IFS= read -r l; do printf '%s\\n' \"$l\"; done <<EOF\n'@'\nEOF\nprintf %s @", "'@'\n@"),
            (": <<'EOF'\nit's\nEOF\nprintf %s \"${unset:-@}\" $((1 << 2))", "@4"),
            ("/bin/sh -c 'printf %s \"$1\"' sh @", "@"),
        ] {
            assert_eq!(printed(command, HOSTILE).unwrap(), expected.replace('@', HOSTILE), "{command}");
        }
        assert_eq!(printed("printf %s $(( (@ + 1) * 2 ))", "20").unwrap(), "42");
    }

    #[test]
    fn a_value_that_would_be_code_is_refused() {
        for (command, cause) in [
            ("eval @", "read as code"),
            ("true; if eval \"echo $(echo @)\"; then :; fi", "read as code"),
            ("env /bin/bash -ec 'echo @'", "read as code"),
            ("sh -c \"echo @\"", "read as code"),
            ("case x in x) eval @;; esac", "read as code"),
            ("n=${l%% #*}; eval @", "read as code"),
            ("sh -c @", "read as code"),
            ("bash -s <<EOF\necho @\nEOF", "read as code"),
            ("echo $((@))", "no whole number"),
            ("cat <<\\EOF\n@\nEOF", "quoted here-document"),
        ] {
            assert!(printed(command, HOSTILE).unwrap_err().contains(cause), "{command}");
        }
        assert!(printed("echo @", "a\0b").unwrap_err().contains("NUL"));
    }
}
