//! The chiefs' verdicts on a round's report, and the operator's decision.

use serde_json::json;
use similar::TextDiff;

use super::facts::Vote;
use super::goal_run::GoalRun;
use super::replies::Verdict;
use super::stages::Round;
use super::transcript::bullets;
use crate::engine::{Ask, Interrupt};
use crate::flows::approval::{Decision, decide};
use crate::store::event::{PlannedStep, QuestionKind};
use crate::text::{counted, one_line};

impl GoalRun<'_> {
    /// If the report is not approved, the round's `feedback.md` says why.
    pub(super) async fn review(&self, round: Round, notes: &[String]) -> Result<Decision, Interrupt> {
        let votes = self.vote(round, notes).await?;
        let verdicts: String =
            votes.iter().map(|vote| format!("\n## {}\n\n{}", vote.chief, verdict(vote))).collect();
        let text = format!("# The chiefs' verdicts on round {}\n{verdicts}", round.0);
        self.scope.write(&round.name("verdicts"), &round.name("verdicts.md"), &text).await?;
        let mut evidence = vec![round.name("report.md"), round.name("verdicts.md")];
        if let Some(before) = round.before() {
            evidence.push(self.changes(before, round).await?);
        }

        let is_unanimous = votes.iter().all(|vote| vote.approved);
        let (approved, note, decision) = if self.goal.auto_approve && is_unanimous {
            (true, None, "Approved unanimously, under `--auto-approve`.".to_owned())
        } else if self.goal.auto_approve && round.0 < self.goal.max_rounds {
            (false, None, "Sent back, under `--auto-approve`.".to_owned())
        } else {
            let Decision { is_approved, note } =
                decide(self.scope, self.question(round, &votes, evidence)).await?;
            (
                is_approved,
                note,
                format!("The operator: **{}**.", if is_approved { "approve" } else { "revise" }),
            )
        };
        let entry = format!("## Decision\n\n{decision}\n\n{}", note.as_deref().unwrap_or_default());
        self.transcript.note(&round.name("decision"), &entry).await?;
        if !approved {
            let note =
                note.as_ref().map_or(String::new(), |note| format!("\n## The operator\n\n{}\n", note.trim()));
            let feedback = format!(
                "# Why the report of round {} was sent back\n\n{decision}\n{note}{verdicts}",
                round.0
            );
            self.scope.write(&round.name("feedback"), &round.name("feedback.md"), &feedback).await?;
        }
        Ok(Decision { is_approved: approved, note })
    }

    async fn vote(&self, round: Round, notes: &[String]) -> Result<Vec<Vote>, Interrupt> {
        let chiefs = round.reviews(&self.goal.company);
        let mut inputs = match chiefs.first().filter(|_| self.goal.deliberates) {
            Some(reader) => self.fit(reader, self.results.clone()).await?,
            None => Vec::new(),
        };
        inputs.push(round.name("report.md"));
        let judge = async |chief: &PlannedStep| {
            // A chief is reminded of their own last verdict, and never shown another's.
            let earlier = |before: Round| {
                self.scope.recorded().fact::<Vote>(&before.name(&format!("review/{}", chief.role)))
            };
            let asked_for = round.before().and_then(earlier).map(|vote| vote.feedback).unwrap_or_default();
            let values = json!({ "round": round.0, "asked_for": asked_for, "notes": notes, "has_research": inputs.len() > 1 });
            let step = self.step(chief, "goal-review", &inputs, values);
            let Verdict { approved, feedback } = self.scope.verdict(step, Verdict::check).await?;
            let vote = Vote {
                round: round.0,
                key: chief.key.clone(),
                chief: chief.role.clone(),
                approved,
                feedback,
            };
            self.scope.show().fact(&chief.key, vote.clone())?;
            let said = verdict(&vote);
            Ok((vote, said))
        };
        self.transcript.side_by_side(&chiefs, "verdict", judge).await
    }

    /// Writes the diff between two rounds' reports, and gives its name.
    async fn changes(&self, before: Round, round: Round) -> Result<String, Interrupt> {
        let [old_name, new_name] = [before, round].map(|round| round.name("report.md"));
        let (old, new) = (self.scope.read(&old_name).await?, self.scope.read(&new_name).await?);
        let mut diff = TextDiff::from_lines(&old, &new)
            .unified_diff()
            .missing_newline_hint(false)
            .header(&old_name, &new_name)
            .to_string();
        if diff.is_empty() {
            diff = format!("The report has not changed since round {}.\n", before.0);
        }
        let name = round.name("changes.diff");
        self.scope.write(&round.name("changes"), &name, &diff).await.map(|()| name)
    }

    fn question(&self, round: Round, votes: &[Vote], evidence: Vec<String>) -> Ask<'static> {
        let objections = votes.iter().filter(|vote| !vote.approved);
        let objections: Vec<String> = objections
            .map(|vote| {
                format!("- **{}** objects: {}\n", vote.chief, one_line(&vote.feedback.join(" "), 300))
            })
            .collect();
        let (reason, capped) = match self.goal.auto_approve {
            true => (
                "review:round-cap",
                format!("No agreement within {}. ", counted(self.goal.max_rounds as usize, "round")),
            ),
            false => ("review", String::new()),
        };
        Ask {
            key: round.name("decision"),
            kind: QuestionKind::Review,
            reason: reason.to_owned(),
            text: format!(
                "Round {}: {} of {} chiefs approve the report\n\n{}{}{capped}**approve** it, or **revise** it: \
                 your note joins the chiefs' feedback.",
                round.0,
                votes.len() - objections.len(),
                votes.len(),
                objections.concat(),
                if objections.is_empty() { "" } else { "\n" },
            ),
            evidence,
            ..Ask::default()
        }
    }
}

fn verdict(vote: &Vote) -> String {
    let stance = if vote.approved { "**Approves.**" } else { "**Asks for a revision.**" };
    format!("{stance}\n\n{}", bullets(&vote.feedback)).trim_end().to_owned() + "\n"
}
