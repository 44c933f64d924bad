//! What the tests of back ends share.

use std::path::Path;
use std::time::Duration;

use tokio::sync::mpsc::unbounded_channel;

use super::call::Call;
use super::{Link, Request};
use crate::formats::Access;
use crate::settings::Agent;

impl Request {
    /// A worker's call, with `folder` for every place.
    pub fn in_folder(folder: &Path, agent: Agent) -> Self {
        Self {
            run_dir: folder.into(),
            key: "task".into(),
            role: "worker".into(),
            attempt: 1,
            agent,
            prompt: "".into(),
            access: Access::Write,
            web: false,
            effort: None,
            is_script: false,
            schema: None,
            project: folder.into(),
            workdir: folder.into(),
            call_dir: folder.into(),
            timeout: Duration::from_secs(90),
            readable: None,
            mounts: None,
            env: Vec::new(),
            withheld: Default::default(),
        }
    }
}

impl Call {
    /// One that no engine hears or steers.
    pub fn unattended(folder: &Path, agent: Agent) -> Self {
        let link = Link {
            cancel: Default::default(),
            reports: unbounded_channel().0,
            orders: unbounded_channel().1,
        };
        Self::new(Request::in_folder(folder, agent), link)
    }
}
