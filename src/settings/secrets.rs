//! Keeps secrets out of run folders and off the screen.

use reqwest::Url;

use super::Settings;
use crate::formats::yaml::Node;

impl Settings {
    /// With `env` values blank, no arguments of `notify`, no phone topic, and each `base_url` without its user, password and query.
    pub fn without_secrets(&self) -> Self {
        let mut settings = self.clone();
        settings.notify.truncate(1);
        settings.phone.iter_mut().for_each(|phone| phone.topic.clear());
        for agent in settings.agents.values_mut() {
            agent.env.values_mut().for_each(String::clear);
            agent.base_url = agent.base_url.as_deref().map(without_credentials);
        }
        settings
    }

    /// The variables that hold watchdeck's own logins.
    pub fn token_variables(&self) -> Vec<String> {
        let temporal = self.remote.iter().flat_map(|remote| &remote.temporal.api_key_env);
        self.phone.iter().flat_map(|phone| &phone.token_env).chain(temporal).cloned().collect()
    }

    /// Gives frozen settings the secrets of today's agents of the same name and type. An agent that has
    /// gone gets no `env`, since a blank value would hide an inherited one.
    pub fn restore_secrets(&mut self, current: &Self) {
        // How the operator is reached today, whatever it was at launch.
        self.notify.clone_from(&current.notify);
        self.phone.clone_from(&current.phone);
        // Likewise the workers, so that a run can be moved to others, or be finished here.
        self.remote.clone_from(&current.remote);
        for (name, agent) in &mut self.agents {
            let today = current.agents.get(name).filter(|today| today.backend == agent.backend);
            agent.env = today.map(|today| today.env.clone()).unwrap_or_default();
            // Credentials go only to the server that they were written for.
            if let Some(url) = today.and_then(|today| today.base_url.as_ref())
                && agent.base_url == Some(without_credentials(url))
            {
                agent.base_url = Some(url.clone());
            }
        }
    }
}

/// The message does not quote the value, since people put the token itself there.
pub(super) fn variable_name(node: Node<'_>) -> Option<String> {
    let name = node.text()?;
    if name.chars().all(|c| c.is_ascii_uppercase() || c.is_ascii_digit() || c == '_') {
        return Some(name.to_owned());
    }
    node.refuse(
        format!("`{}` is not a variable's name", node.key()),
        "name the variable that holds the token, in capitals",
    )
}

fn without_credentials(address: &str) -> String {
    let Ok(full) = Url::parse(address) else { return String::new() };
    let mut bare = full.clone();
    bare.set_query(None);
    match bare.set_username("").and(bare.set_password(None)) {
        Ok(()) if bare == full => address.to_owned(),
        Ok(()) => bare.into(),
        Err(()) => String::new(),
    }
}
