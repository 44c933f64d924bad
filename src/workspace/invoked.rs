//! What shell commands run, as opposed to the files that they only read.

/// Words that run the command after them.
const WRAPPERS: [&str; 19] = [
    "!", "{", "if", "then", "else", "do", "while", "env", "exec", "time", "timeout", "nice", "command",
    "xargs", "sudo", "uv", "poetry", "npx", "run",
];
const INTERPRETERS: [&str; 17] = [
    ".", "source", "sh", "bash", "dash", "zsh", "fish", "python", "node", "deno", "bun", "tsx", "ruby",
    "perl", "php", "lua", "pwsh",
];
/// Flags of interpreters whose value is not the script.
const VALUE_FLAGS: [&str; 8] = ["-W", "-X", "-I", "-m", "-o", "-r", "--require", "--import"];
/// Programs that take their script after `-f`.
const FILE_TAKERS: [&str; 4] = ["make", "just", "awk", "sed"];

#[derive(Debug, Default)]
pub struct Invoked<'a> {
    /// Found on PATH.
    pub tools: Vec<&'a str>,
    /// Named by their path.
    pub scripts: Vec<&'a str>,
}

impl<'a> Invoked<'a> {
    pub fn by(commands: &[&'a str]) -> Self {
        let mut invoked = Self::default();
        for simple in commands.iter().flat_map(|command| command.split([';', '&', '|', '(', ')', '`', '\n']))
        {
            let words: Vec<&str> =
                simple.split_whitespace().map(|word| word.trim_matches(['"', '\''])).collect();
            // A shell script is one wherever it stands, as in `for t in tests/*.sh`.
            invoked.scripts.extend(words.iter().filter(|word| word.ends_with(".sh")));
            invoked.take(&words);
        }
        invoked
    }

    fn take(&mut self, words: &[&'a str]) {
        let (mut rest, mut is_interpreted) = (words.iter().copied(), false);
        while let Some(word) = rest.next() {
            if is_interpreted && VALUE_FLAGS.contains(&word) {
                // After `-m` the module is the program, and its arguments are only read.
                if rest.next().is_some() && word == "-m" {
                    return;
                }
                continue;
            }
            is_interpreted &= word != "-c";
            let is_number = word.starts_with(|c: char| c.is_ascii_digit()) && !word.contains('.');
            if WRAPPERS.contains(&word)
                || word.contains('=')
                || word.starts_with('-')
                || word == "<"
                || is_number
            {
                continue;
            }
            let name = word.rsplit('/').next().unwrap_or(word);
            if is_interpreted || word != "." && word.contains(['.', '/']) {
                self.scripts.push(word);
            }
            self.tools.push(name);
            if FILE_TAKERS.contains(&name) {
                self.scripts.extend(rest.clone().skip_while(|word| *word != "-f").nth(1));
            }
            is_interpreted = INTERPRETERS.contains(&name) || name.starts_with("python");
            if !is_interpreted {
                return;
            }
        }
    }
}
