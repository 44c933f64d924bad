//! Running items side by side, each of which may wait for the outcomes of others.

use tokio::sync::SetOnce;

use crate::engine::{Interrupt, Scope};

pub struct Schedule<'a, T> {
    scope: &'a Scope,
    outcomes: Vec<SetOnce<T>>,
}

impl<'a, T: Clone> Schedule<'a, T> {
    /// Calls `work` with each index below `count`, and gives the outcomes in that order.
    pub async fn run(
        scope: &'a Scope,
        count: usize,
        work: impl AsyncFn(usize, &Self) -> Result<T, Interrupt>,
    ) -> Result<Vec<T>, Interrupt> {
        let schedule = Self { scope, outcomes: (0..count).map(|_| SetOnce::new()).collect() };
        let item = async |index: usize| {
            let outcome = work(index, &schedule).await?;
            let _ = schedule.outcomes[index].set(outcome.clone());
            Ok(outcome)
        };
        scope.join((0..count).map(&item)).await
    }

    /// For an item that failed this never returns: the runner ends the run once nothing else is under way.
    pub async fn outcome_of(&self, index: usize) -> &T {
        self.scope.wait_for(self.outcomes[index].wait()).await
    }
}
