//! The reviews and failed checks that the run's pull requests have had by the time its tasks are done.

use std::collections::HashSet;

use tokio::sync::Semaphore;

use super::schedule::Execution;
use crate::engine::Interrupt;
use crate::flows::github::Client;
use crate::flows::task::Task;

impl Execution<'_> {
    pub async fn act_on_feedback(&self) -> Result<(), Interrupt> {
        let (scope, runner, mut tried) = (self.scope, &self.runner, HashSet::new());
        let own: HashSet<String> =
            self.row_tasks.iter().map(|row_task| runner.branch_of(&row_task.task)).collect();
        for number in 1.. {
            let next = async || {
                let (client, landed) = (
                    Client::new(&runner.repository, &runner.config().github, None).await?,
                    runner.landed_plans().await?,
                );
                // Publishing tells of a server that is down, and autodev takes up what is missed here.
                let requests =
                    scope.run.unless_cancelled(client.feedback(&landed)).await?.unwrap_or_default();
                let mut ready = requests
                    .into_iter()
                    .filter(|request| request.hold.is_none() && !tried.contains(request.stamp()));
                Ok(ready
                    .find(|request| request.task.branch.as_ref().is_some_and(|branch| own.contains(branch))))
            };
            let Some(request) = scope.effect(&format!("feedback-{number}"), next).await? else { break };
            tried.insert(request.stamp().clone());
            let brief = request.task.brief.clone() + &self.project_context.markdown();
            let task = Task { key: Task::key_for(&format!("feedback-{number}")), brief, ..request.task };
            scope.show().stages([task.stage(Vec::new())])?;
            runner.complete(&task, &Semaphore::new(1), &async || Ok(None)).await?;
        }
        Ok(())
    }
}
