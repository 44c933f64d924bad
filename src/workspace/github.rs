//! GitHub's REST API for one repository, through `gh api`, so that the user's login and host apply.

use std::fs::File;
use std::path::PathBuf;
use std::process::Stdio;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use jiff::Timestamp;
use reqwest::Url;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::process::Command;

use super::repository::Repository;
use crate::problem::{IoContext, Problem, ProblemKind, Result};
use crate::process::{self, awake};
use crate::settings;
use crate::text::{decode, one_line};

const TIME_LIMIT: Duration = Duration::from_secs(60);
const MOST_PAGES: u32 = 100;
/// Gitea names no next page for some lists, so one that is at least this long may have another.
const SHORTEST_FULL_PAGE: usize = 30;
const CHECK: &str = "check the server, and `gh auth status`";
const TOKEN_VARIABLES: [&str; 4] =
    ["GH_TOKEN", "GITHUB_TOKEN", "GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN"];

pub struct Github {
    folder: PathBuf,
    /// For `--hostname`, unless `base` is a whole address or `gh` finds the repository itself.
    host: Option<String>,
    /// Of every path.
    base: String,
    /// A locked file that each call holds open, so that a later runner can tell that it still lives.
    lock: Option<Arc<File>>,
    /// Until then the server has asked to be left alone.
    resumes_at: Mutex<Timestamp>,
}

struct Reply {
    status: u16,
    /// In lower case.
    head: String,
    body: Value,
}

impl Github {
    pub async fn of(repository: &Repository, settings: &settings::Github) -> Result<Self> {
        if which::which("gh").is_err() {
            return ProblemKind::Unavailable.refuse(
                "issues and pull requests need `gh`, which is not on PATH",
                "install GitHub CLI, and run `gh auth login`",
            );
        }
        let remote = repository.remote_address(&settings.remote).await?;
        let (host, base) = settings.api.clone().map_or_else(|| address(&remote), |api| (None, api));
        Ok(Self {
            folder: repository.top.clone(),
            host,
            base,
            lock: repository.git_lock.clone(),
            resumes_at: Timestamp::UNIX_EPOCH.into(),
        })
    }

    /// The variables and files in which `gh` finds a login.
    pub fn logins() -> ([String; 4], Option<PathBuf>) {
        let variable = |name| std::env::var_os(name).map(PathBuf::from);
        let config = variable("XDG_CONFIG_HOME").or_else(|| Some(variable("HOME")?.join(".config")));
        let folder = variable("GH_CONFIG_DIR").or_else(|| Some(config?.join("gh")));
        (TOKEN_VARIABLES.map(str::to_owned), folder.map(|folder| folder.join("hosts.yml")))
    }

    /// `None` if there is no such thing.
    pub async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<Option<T>> {
        match self.call(path, None).await? {
            Reply { status: 404 | 410, .. } => Ok(None),
            reply => read(path, reply).map(Some),
        }
    }

    /// Every page of a list.
    pub async fn list<T: DeserializeOwned>(&self, path: &str) -> Result<Vec<T>> {
        let (mut all, mut before, joint) =
            (Vec::new(), Value::Null, if path.contains('?') { '&' } else { '?' });
        for page in 1..=MOST_PAGES {
            // GitHub reads the first size, and Gitea the second.
            let reply = self.call(&format!("{path}{joint}per_page=100&limit=50&page={page}"), None).await?;
            let has_next = reply.header("link").map(|links| links.contains(r#"rel="next""#));
            // Some of Gitea's lists are whole on every page, and some are `null` when empty.
            if reply.status == 200 && (reply.body == before || reply.body.is_null()) {
                return Ok(all);
            }
            before = reply.body.clone();
            let items: Vec<T> = read(path, reply)?;
            let is_last = !has_next.unwrap_or(items.len() >= SHORTEST_FULL_PAGE);
            all.extend(items);
            if is_last {
                return Ok(all);
            }
        }
        Err(failure(path, &format!("has more than {MOST_PAGES} pages"), "close some of them").into())
    }

    pub async fn post<T: DeserializeOwned>(&self, path: &str, body: &Value) -> Result<T> {
        read(path, self.call(path, Some(body)).await?)
    }

    async fn call(&self, path: &str, body: Option<&Value>) -> Result<Reply> {
        let limited = |until: Timestamp| {
            failure(path, &format!("is at a rate limit until {until:.0}"), "wait for that")
        };
        let until = *self.resumes_at.lock().unwrap_or_else(PoisonError::into_inner);
        if until > Timestamp::now() {
            return Err(limited(until).into());
        }
        let reply = self.run_gh(path, body).await?;
        if let Some(until) = reply.rate_limit() {
            *self.resumes_at.lock().unwrap_or_else(PoisonError::into_inner) = until;
            return Err(limited(until).into());
        }
        Ok(reply)
    }

    async fn run_gh(&self, path: &str, body: Option<&Value>) -> Result<Reply> {
        let mut command = Command::new("gh");
        command.args(["api", "--include"]).arg(format!("{}/{path}", self.base)).current_dir(&self.folder);
        command.args(self.host.iter().flat_map(|host| ["--hostname", host]));
        // As a file, since `gh` reads fields that start with @ from the disk.
        let input = tempfile::NamedTempFile::new().context("write in", &std::env::temp_dir())?;
        if let Some(body) = body {
            std::fs::write(input.path(), body.to_string()).context("write", input.path())?;
            command.args(["--method", "POST", "--input"]).arg(input.path());
        }
        command.envs([("GH_PROMPT_DISABLED", "1"), ("GH_NO_UPDATE_NOTIFIER", "1"), ("NO_COLOR", "1")]);
        for name in ["GH_DEBUG", "GH_FORCE_TTY", "CLICOLOR_FORCE"] {
            command.env_remove(name);
        }
        let cannot_run =
            |error| failure(path, &format!("could not be asked: {error}"), "check that `gh` runs");
        let stdin = self.lock.as_ref().map(|lock| lock.try_clone()).transpose().map_err(cannot_run)?;
        command
            .stdin(stdin.map_or_else(Stdio::null, Stdio::from))
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        let (child, _apart) = process::start_apart(command.kill_on_drop(true)).map_err(cannot_run)?;
        let output = awake::timeout(TIME_LIMIT, child.wait_with_output()).await;
        let output =
            output.ok_or_else(|| failure(path, "gave no answer in a minute", CHECK))?.map_err(cannot_run)?;
        Reply::parse(&decode(&output.stdout)).ok_or_else(|| {
            let said = one_line(&decode(&output.stderr), 300);
            failure(
                path,
                &format!("gave no answer that can be read{}{said}", if said.is_empty() { "" } else { ": " }),
                CHECK,
            )
            .into()
        })
    }
}

impl Reply {
    fn parse(output: &str) -> Option<Self> {
        let (head, body) = output.split_once("\n\r\n").or_else(|| output.split_once("\n\n"))?;
        let status = head.strip_prefix("HTTP/")?.split_whitespace().nth(1)?.parse().ok()?;
        let body = serde_json::from_str(body).ok().or((status >= 300).then_some(Value::Null))?;
        Some(Self { status, head: head.to_lowercase(), body })
    }

    fn header(&self, name: &str) -> Option<&str> {
        self.head.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(':')).map(str::trim)
    }

    /// When to ask again, in the order that GitHub's documentation gives.
    fn rate_limit(&self) -> Option<Timestamp> {
        let (number, now) = (|name| self.header(name)?.parse::<i64>().ok(), Timestamp::now().as_second());
        let is_secondary = self.status == 429
            || self.body["message"].as_str().is_some_and(|text| text.contains("rate limit"));
        let second = match (number("retry-after"), number("x-ratelimit-remaining")) {
            _ if !matches!(self.status, 403 | 429) => None,
            (Some(seconds), _) => Some(now.saturating_add(seconds)),
            (None, Some(0)) => number("x-ratelimit-reset"),
            _ => is_secondary.then_some(now + 60),
        };
        Timestamp::from_second(second?.min(now + 3600)).ok()
    }
}

fn read<T: DeserializeOwned>(path: &str, Reply { status, body, .. }: Reply) -> Result<T> {
    if status >= 300 {
        let details =
            body["errors"].as_array().into_iter().flatten().filter_map(|error| error["message"].as_str());
        let said: Vec<&str> = body["message"].as_str().into_iter().chain(details).collect();
        return Err(failure(
            path,
            format!("answered {status} {}", one_line(&said.join(": "), 300)).trim_end(),
            CHECK,
        )
        .into());
    }
    Ok(T::deserialize(body)
        .map_err(|error| failure(path, &format!("answered something else than expected: {error}"), CHECK))?)
}

fn failure(path: &str, what: &str, next: &str) -> Problem {
    let path = path.split('?').next().unwrap_or(path);
    Problem::new(format!("GitHub, asked for `{path}`, {what}"), next).of_kind(ProblemKind::Unavailable)
}

/// The host and the API's path for a git remote. GitHub has no plain HTTP, so such a server is taken for Gitea.
fn address(remote: &str) -> (Option<String>, String) {
    let scp = remote.split_once(':').filter(|(host, path)| !host.contains('/') && !path.starts_with("//"));
    let url = Url::parse(&scp.map_or(remote.to_owned(), |(host, path)| format!("ssh://{host}/{path}")));
    let parts = url.ok().and_then(|url| {
        let name = url.path().trim_matches('/').trim_end_matches(".git").to_owned();
        // A host with no dot is an alias in ssh's configuration, which `gh` looks up.
        let host = url
            .host_str()
            .filter(|host| url.scheme() != "ssh" || host.contains('.'))?
            .trim_start_matches("ssh.")
            .to_owned();
        (name.matches('/').count() == 1).then_some((url, host, name))
    });
    match parts {
        Some((url, _, name)) if url.scheme() == "http" => {
            (None, format!("{}/api/v1/repos/{name}", url.origin().ascii_serialization()))
        }
        Some((_, host, name)) => (Some(host), format!("repos/{name}")),
        None => (None, "repos/{owner}/{repo}".to_owned()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_remote_gives_its_host_and_path_and_never_its_login() {
        for (remote, host, base) in [
            ("git@github.com:team/shop.git", Some("github.com"), "repos/team/shop"),
            ("https://ann:secret@ghe.example.org/team/shop/", Some("ghe.example.org"), "repos/team/shop"),
            ("ssh://git@ssh.github.com:443/team/shop.git", Some("github.com"), "repos/team/shop"),
            (
                "http://ann:secret@127.0.0.1:3000/team/shop.git",
                None,
                "http://127.0.0.1:3000/api/v1/repos/team/shop",
            ),
            ("work:team/shop", None, "repos/{owner}/{repo}"),
            ("/srv/git/shop.git", None, "repos/{owner}/{repo}"),
        ] {
            assert_eq!(address(remote), (host.map(str::to_owned), base.to_owned()), "{remote}");
        }
    }

    #[test]
    fn only_a_refusal_for_asking_too_often_is_waited_out() {
        let wait = |status: &str, headers: &str, message: &str| {
            let reply =
                Reply::parse(&format!("HTTP/2.0 {status}\n{headers}\r\n{{\"message\": \"{message}\"}}"))
                    .unwrap();
            reply.rate_limit().map(Timestamp::as_second)
        };
        assert_eq!(
            wait("403 Forbidden", "X-Ratelimit-Remaining: 0\r\nX-Ratelimit-Reset: 99\r\n", ""),
            Some(99)
        );
        assert!(wait("429 Too Many Requests", "Retry-After: 30\r\n", "").is_some());
        assert!(wait("403 Forbidden", "X-Ratelimit-Remaining: 9\r\n", "a secondary rate limit").is_some());
        assert_eq!(wait("403 Forbidden", "X-Ratelimit-Remaining: 9\r\n", "no access"), None);
        assert_eq!(wait("200 OK", "X-Ratelimit-Remaining: 0\r\nX-Ratelimit-Reset: 99\r\n", ""), None);
    }
}
