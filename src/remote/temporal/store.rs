//! The object store, for what is too large for a payload.

use futures_util::TryStreamExt;
use object_store::path::Path;
use object_store::{ObjectStore, ObjectStoreExt};
use reqwest::Url;

use super::payload::{Blob, LARGEST_INLINE};
use crate::agents::{install_tls_provider, root_cause};
use crate::problem::{Problem, ProblemKind, Result, refuse};
use crate::text::{decode, one_line};

pub struct Store(Option<(Box<dyn ObjectStore>, Path)>);

impl Store {
    /// S3's login and region come from the usual `AWS_` variables.
    pub fn open(address: Option<&str>) -> Result<Self> {
        install_tls_provider();
        let open = |address| {
            let url = Url::parse(address).map_err(|error| failed(&error))?;
            let variables = std::env::vars().filter(|(name, _)| name.starts_with("AWS_"));
            object_store::parse_url_opts(&url, variables.map(|(name, value)| (name.to_lowercase(), value)))
                .map_err(|error| failed(&root_cause(&error)))
        };
        Ok(Self(address.map(open).transpose()?))
    }

    pub async fn pack(&self, name: &str, text: String) -> Result<Blob> {
        if text.len() <= LARGEST_INLINE {
            return Ok(Blob::Text(text));
        }
        match self.put(name, text).await? {
            true => Ok(Blob::Stored(name.to_owned())),
            false => {
                refuse("a job's prompt is too large for a payload", "set `remote.store`, then resume the run")
            }
        }
    }

    pub async fn unpack(&self, blob: Blob) -> Result<String> {
        match blob {
            Blob::Text(text) => Ok(text),
            Blob::Stored(name) => {
                Ok(self.get(&name).await?.ok_or_else(|| failed(&format!("it has no {name}")))?)
            }
        }
    }

    /// False if there is no store.
    pub async fn put(&self, name: &str, text: String) -> Result<bool> {
        let Some((store, path)) = self.place(name) else { return Ok(false) };
        Ok(store.put(&path, text.into()).await.map(|_| true).map_err(|error| failed(&error))?)
    }

    pub async fn get(&self, name: &str) -> Result<Option<String>> {
        let Some((store, path)) = self.place(name) else { return Ok(None) };
        match async { store.get(&path).await?.bytes().await }.await {
            Err(object_store::Error::NotFound { .. }) => Ok(None),
            got => Ok(Some(decode(&got.map_err(|error| failed(&error))?))),
        }
    }

    pub async fn remove_below(&self, name: &str) -> Result<()> {
        let Some((store, path)) = self.place(name) else { return Ok(()) };
        let removed =
            store.list(Some(&path)).try_for_each(|found| async move { store.delete(&found.location).await });
        Ok(removed.await.map_err(|error| failed(&error))?)
    }

    fn place(&self, name: &str) -> Option<(&dyn ObjectStore, Path)> {
        self.0.as_ref().map(|(store, root)| (&**store, Path::from(format!("{root}/{name}"))))
    }
}

fn failed(error: &dyn std::fmt::Display) -> Problem {
    let next = "check `remote.store`, and that every machine reaches it and has its login";
    Problem::new(format!("the store failed: {}", one_line(&error.to_string(), 300)), next)
        .of_kind(ProblemKind::Unavailable)
}
