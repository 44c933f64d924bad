//! Running a step for each item of a list. Its own artifact joins those of the items.

use super::Run;
use super::actions::Context;
use super::results::Ended;
use super::turns::planned;
use crate::engine::Interrupt;
use crate::formats::workflow::expression::{Expression, Value, printed};
use crate::formats::workflow::{Action, Options, Step};
use crate::store::event::PlannedStep;
use crate::text::{clip_name, counted, one_line};

/// The fields by which an object is known, the likeliest first.
const NAMES: [&str; 7] = ["name", "title", "skill", "id", "path", "file", "summary"];

pub async fn run(context: Context<'_>, step: &Step, list: &Expression) -> Result<Ended, Interrupt> {
    let (scope, fail) = (context.run.scope, |problem| context.run.scope.fail(&step.id, problem));
    let mut items = Vec::new();
    let filter = step.options.when.as_ref().filter(|when| when.uses_item());
    for item in list.list("for_each", &context.variables.with(None), context.run.room).map_err(fail)? {
        let holds = filter.map(|when| when.evaluate("when", &context.variables.with(Some(&item))));
        items.extend(holds.transpose().map_err(fail)?.is_none_or(|holds| holds.is_true()).then_some(item));
    }
    let labels: Vec<String> = items.iter().map(label).collect();
    let shown: String = labels.iter().map(|label| format!("- {label}\n")).collect();
    scope
        .open(context.compound(step), &format!("For each of {}:\n\n{shown}", counted(items.len(), "item")))
        .await?;

    let one =
        Step { options: Options { for_each: None, when: None, ..step.options.clone() }, ..step.clone() };
    let part = |index: usize| one.part(&format!("item-{}", index + 1));
    let lane = |(index, label): (usize, &String)| {
        let mut lane = planned(&part(index));
        lane.last_mut().map(|PlannedStep { label: own, .. }| own.replace(clip_name(label, 60)));
        lane
    };
    if !items.is_empty() {
        scope.show().parts(
            &step.id,
            format!("{}: items", step.role),
            labels.iter().enumerate().map(lane).collect(),
        )?;
    }
    let run = Run { room: context.run.room / items.len().max(1), ..context.run };
    let act = async |(index, item)| Context { run, item: Some(item), ..context }.act(&part(index)).await;
    let ended = scope.join(items.iter().enumerate().map(&act)).await?;

    let mut text = if items.is_empty() { "There were no items.\n".to_owned() } else { String::new() };
    for ((item, label), Ended { file, exit, .. }) in items.iter().zip(&labels).zip(&ended) {
        let exit =
            exit.filter(|exit| *exit != 0).map(|exit| format!(" (exit status {exit})")).unwrap_or_default();
        let whole = Some(printed(&subject(item)))
            .filter(|whole| whole != label)
            .map(|whole| format!("Item: {whole}\n\n"));
        let output = scope.read(file.as_deref().unwrap_or_default()).await?;
        text += &format!("## {label}{exit}\n\n{}{}\n\n", whole.unwrap_or_default(), output.trim_end());
    }
    scope.complete(context.compound(step), &text, None).await?;
    let is_command = matches!(step.action, Action::Shell { .. });
    let exit = ended.iter().filter_map(|ended| ended.exit).max().or(is_command.then_some(0));
    Ok(Ended { exit, items: Some(items.into_iter().zip(ended).collect()), ..Ended::with(&step.output) })
}

/// An element of another step's `each` stands for that step's item.
fn subject(item: &Value) -> Value {
    let field = |name| item.get_attr(name).ok().filter(|field| !field.is_undefined());
    field("item").filter(|_| field("skipped").is_some()).map_or_else(|| item.clone(), |inner| subject(&inner))
}

fn label(item: &Value) -> String {
    let item = subject(item);
    let name = NAMES.iter().filter_map(|name| item.get_attr(name).ok()).find(|name| !name.is_undefined());
    one_line(&printed(name.as_ref().unwrap_or(&item)), 200)
}
