//! The trailers of a branch's commits. History is read once, and after that only what is new.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use tokio::sync::Mutex;

use super::repository::{Repository, full};
use crate::problem::Result;

/// By the trailer's name: a commit, and the values that it and its ancestors have.
pub(super) type Known = Arc<Mutex<HashMap<String, (String, Arc<HashSet<String>>)>>>;

impl Repository {
    /// Every value that the trailer has on the branch, or on HEAD if that does not exist yet.
    pub async fn trailers(&self, branch: &str, trailer: &str) -> Result<Arc<HashSet<String>>> {
        let mut known = self.known_trailers.lock().await;
        let tip = match self.resolve(&full(branch)).await? {
            Some(tip) => tip,
            None => self.resolve("HEAD").await?.unwrap_or_default(),
        };
        let (range, mut values) = match known.remove(trailer) {
            Some((earlier, values)) if earlier == tip => (None, values),
            Some((earlier, values)) if self.is_ancestor(&earlier, &tip).await? => {
                (Some(format!("{earlier}..{tip}")), values)
            }
            _ => (Some(tip.clone()), Arc::default()),
        };
        if let Some(range) = range {
            let (only, format) =
                (format!("--grep=^{trailer}: "), format!("--format=%(trailers:key={trailer},valueonly)"));
            let found =
                self.git().args(["log", "--basic-regexp", &only, &format, &range, "--"]).text().await?;
            Arc::make_mut(&mut values)
                .extend(found.lines().filter(|line| !line.is_empty()).map(str::to_owned));
        }
        known.insert(trailer.to_owned(), (tip, values.clone()));
        Ok(values)
    }
}
