//! A commit's change as a patch for people and models to read.

use super::git::{Git, items};
use super::repository::Repository;
use crate::problem::Result;
use crate::text::{counted, decode, one_line};

/// Up to this many bytes of generated and vendored files are shown like any other.
const MOST_GENERATED: usize = 32 * 1024;
const MOST_LISTED: usize = 200;

/// What programs write, and other people's code. Each matches at any depth.
const GENERATED: [&str; 23] = [
    "*.lock",
    "*.lockb",
    "*.lockfile",
    "*-lock.json",
    "*-lock.yaml",
    "*.lock.json",
    "*.lock.hcl",
    "npm-shrinkwrap.json",
    "pylock*.toml",
    "Package.resolved",
    "go.sum",
    "go.work.sum",
    "*.min.js",
    "*.min.css",
    "*.js.map",
    "*.css.map",
    "*.pb.go",
    "*_pb2.py",
    ".pnp.*",
    ".yarn/**",
    "node_modules/**",
    "third_party/**",
    "vendor/**",
];
const ATTRIBUTES: [&str; 4] =
    ["linguist-generated", "linguist-generated=true", "linguist-vendored", "linguist-vendored=true"];

pub struct Patch {
    pub text: String,
    /// Whether the text starts with a list of files whose lines it leaves out.
    pub is_abridged: bool,
}

impl Repository {
    /// No attribute that the commit itself sets can hide a file: git reads those from the checkout.
    pub async fn patch(&self, commit: &str) -> Result<Patch> {
        let patch = || self.diff(commit).each(["--patch", "--full-index", "--find-renames", "--"]);
        let whole = patch().bytes().await?;
        if whole.len() > MOST_GENERATED {
            let rest = patch().each(pathspecs("exclude,")).bytes().await?;
            if whole.len().saturating_sub(rest.len()) > MOST_GENERATED {
                let list = self.sizes(commit, pathspecs("")).await?;
                let text = format!(
                    "Generated and vendored files, whose lines are left out:\n\n{list}\n{}",
                    decode(&rest)
                );
                return Ok(Patch { text, is_abridged: true });
            }
        }
        Ok(Patch { text: decode(&whole), is_abridged: false })
    }

    /// A line for each file that `commit` changes among `pathspecs`, or among all. The largest changes come first.
    pub async fn sizes(&self, commit: &str, pathspecs: Vec<String>) -> Result<String> {
        let list = self.diff(commit).each(["--numstat", "-z", "--"]).each(pathspecs).bytes().await?;
        let file = |entry: String| {
            let mut fields = entry.splitn(3, '\t');
            let [added, removed] =
                [fields.next()?, fields.next()?].map(|count| count.parse::<u64>().unwrap_or(0));
            Some((added, removed, fields.next()?.to_owned()))
        };
        let mut files: Vec<(u64, u64, String)> = items(&list).map(decode).filter_map(file).collect();
        files.sort_by_key(|(added, removed, _)| std::cmp::Reverse(added + removed));
        let more = files.split_off(files.len().min(MOST_LISTED)).len();
        let names: String =
            files.iter().map(|(.., path)| format!("{commit}:{}\n", path.replace('\n', " "))).collect();
        let sizes = self.git().args(["cat-file", "--batch-check=%(objectsize)"]).input(names).text().await?;
        let line = |((added, removed, path), size): (&(u64, u64, String), &str)| {
            let size = size.parse().map_or_else(|_| "deleted".to_owned(), |bytes| counted(bytes, "byte"));
            format!("    {}: {size}, +{added} -{removed} lines\n", one_line(path, 200))
        };
        let rest = (more > 0).then(|| format!("    and {} more\n", counted(more, "file")));
        Ok(files.iter().zip(sizes.lines()).map(line).chain(rest).collect())
    }

    fn diff(&self, commit: &str) -> Git {
        self.git().args(["diff-tree", "-r", "--no-commit-id", "--no-ext-diff", "--no-textconv", commit])
    }
}

fn pathspecs(magic: &str) -> Vec<String> {
    let by_name = GENERATED.iter().map(|glob| format!(":({magic}glob)**/{glob}"));
    by_name.chain(ATTRIBUTES.iter().map(|attribute| format!(":({magic}attr:{attribute})"))).collect()
}
