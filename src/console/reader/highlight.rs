//! Colours for code in a fence: comments, strings, numbers and keywords. It knows families of languages, not
//! grammars, so that it takes one pass and no memory, however much code streams in.

use crate::console::theme::Role;

struct ProcessTree {
    names: &'static str,
    line_comment: &'static str,
    block_comments: bool,
    quotes: &'static str,
}

const FAMILIES: [ProcessTree; 5] = [
    // A single quote may open a lifetime here.
    ProcessTree { names: "rust rs", line_comment: "//", block_comments: true, quotes: "\"" },
    ProcessTree {
        names: "c cpp c++ cs csharp go java javascript js json jsx kotlin php scala swift ts tsx typescript zig",
        line_comment: "//",
        block_comments: true,
        quotes: "\"'`",
    },
    ProcessTree {
        names: "bash dockerfile elixir make perl py python r rb ruby sh shell toml yaml yml zsh",
        line_comment: "#",
        block_comments: false,
        quotes: "\"'",
    },
    ProcessTree { names: "haskell lua sql", line_comment: "--", block_comments: false, quotes: "\"'" },
    ProcessTree { names: "css", line_comment: "/*!", block_comments: true, quotes: "\"'" },
];

const KEYWORDS: &str = "and as async await break case catch class const continue def defer do done elif else end enum esac \
    except export extends false False fi finally fn for from func function go if impl import in interface let local loop match \
    mod mut new nil None not null or package private pub public raise return select self static struct switch then this throw \
    trait true True try type use var void when where while with yield AND BY CREATE DELETE FROM GROUP INSERT INTO JOIN ON OR \
    ORDER SELECT SET TABLE UPDATE WHERE";

/// `code` in pieces, each with its role. `None` for a language that is not known.
pub fn pieces<'a>(language: &str, mut code: &'a str) -> Option<Vec<(Role, &'a str)>> {
    let language = language.split([' ', ',']).next()?.to_lowercase();
    if language == "diff" {
        let role = |line: &str| match line.as_bytes()[0] {
            b'+' => Role::Success,
            b'-' => Role::Failure,
            b'@' => Role::Accent,
            _ => Role::Text,
        };
        return Some(code.split_inclusive('\n').map(|line| (role(line), line)).collect());
    }
    let family = FAMILIES.iter().find(|family| family.names.split(' ').any(|name| name == language))?;
    let mut pieces: Vec<(Role, &str)> = Vec::new();
    while let Some(first) = code.chars().next() {
        let until = |end: Option<usize>| end.unwrap_or(code.len());
        let is_word = |c: char| c.is_alphanumeric() || c == '_';
        // In `$#` and `a#b` it opens no comment.
        let after_space = pieces.last().is_none_or(|(_, text)| text.ends_with(char::is_whitespace));
        let (role, length) = if code.starts_with(family.line_comment) && (first != '#' || after_space) {
            (Role::Quote, until(code.find('\n')))
        } else if family.block_comments && code.starts_with("/*") {
            (Role::Quote, until(code[2..].find("*/").map(|at| at + 4)))
        } else if family.quotes.contains(first) {
            (Role::Code, string_length(code, first))
        } else if is_word(first) {
            let word = &code[..until(code.find(|c| !is_word(c)))];
            match word {
                _ if first.is_ascii_digit() => (Role::Attention, word.len()),
                _ if KEYWORDS.split(' ').any(|keyword| keyword == word) => (Role::Accent, word.len()),
                _ => (Role::Text, word.len()),
            }
        } else {
            (Role::Text, first.len_utf8())
        };
        let (piece, rest) = code.split_at(length);
        pieces.push((role, piece));
        code = rest;
    }
    Some(pieces)
}

/// Up to the closing quote, or to the end of the line so that a stray apostrophe colours no more.
fn string_length(code: &str, quote: char) -> usize {
    let mut escaped = false;
    let ends = |&(_, c): &(usize, char)| {
        let ends = c == '\n' || c == quote && !escaped;
        escaped = c == '\\' && !escaped;
        ends
    };
    code.char_indices().skip(1).find(ends).map_or(code.len(), |(at, c)| at + usize::from(c == quote))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn code_is_coloured_and_no_text_is_lost() {
        let code = "if [ $# = 2 ]; then echo \"选 \\\" # x\" it's\nfi # done\n";
        let all = pieces("Bash title", code).unwrap();
        assert_eq!(all.iter().map(|(_, text)| *text).collect::<String>(), code);
        let of = |role| all.iter().filter(|(own, _)| *own == role).map(|(_, text)| *text).collect::<Vec<_>>();
        assert_eq!(of(Role::Accent), ["if", "then", "fi"]);
        assert_eq!(of(Role::Code), ["\"选 \\\" # x\"", "'s"]);
        assert_eq!((of(Role::Quote), of(Role::Attention)), (vec!["# done"], vec!["2"]));
        assert_eq!(pieces("prose", code), None);
    }
}
