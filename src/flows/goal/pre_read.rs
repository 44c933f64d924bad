//! Asking which files of `info/` the agents should read.

use crate::engine::{Ask, Interrupt, Scope};
use crate::formats::pre_read::{FOLDER, compile};
use crate::problem::{Problem, Problems, Result, refuse, suggest};
use crate::store::event::{Answer, QuestionKind};
use crate::text::one_line;

pub const NAME: &str = "pre-read.md";

/// Asks until the choice can be read, and fixes its text in the run. False if the choice was `none`.
pub async fn choose(scope: &Scope, offered: &[String]) -> Result<bool, Interrupt> {
    let (mut asked, mut trouble) = (0, String::new());
    loop {
        asked += 1;
        let key = format!("pre-read/{asked}");
        let files: String = offered.iter().map(|name| format!("- `{name}`\n")).collect();
        let ask = Ask {
            key: key.clone(),
            kind: QuestionKind::Selection,
            reason: "pre-read".to_owned(),
            text: format!(
                "Which files of {FOLDER}/ should the agents read first?\n\n{trouble}{files}\n\
                 **all**, **none**, or **select** with the names in your note."
            ),
            choices: &["all", "none", "select"],
            options: offered.to_vec(),
            ..Ask::default()
        };
        let answer = scope.ask(ask).await?;
        if answer.choice == "none" {
            return Ok(false);
        }
        let read = async || match read(scope, &answer, offered).await {
            Ok(text) => scope.write(&format!("{key}/text"), NAME, &text).await.map(|()| None),
            Err(Problems(found)) => {
                let line = |problem: &Problem| {
                    format!("**Not read:** {}. Next: {}\n\n", problem.headline(), problem.next)
                };
                Ok(Some(found.iter().map(line).collect::<String>()))
            }
        };
        match scope.effect(&format!("{key}/read"), read).await? {
            Some(why) => trouble = why,
            None => return Ok(true),
        }
    }
}

/// On a thread of its own, since a PDF can take long.
async fn read(scope: &Scope, answer: &Answer, offered: &[String]) -> Result<String> {
    let names: Vec<String> = chosen(answer, offered)?.into_iter().cloned().collect();
    let folder = scope.run.project.join(FOLDER);
    let read = tokio::task::spawn_blocking(move || compile(&folder, &names)).await;
    read.map_err(|error| Problem::new(error.to_string(), "choose again"))?
}

fn chosen<'a>(answer: &Answer, offered: &'a [String]) -> Result<Vec<&'a String>> {
    if answer.choice == "all" {
        return Ok(offered.iter().collect());
    }
    let find = |name: &str| {
        let inner = name.strip_prefix(FOLDER).and_then(|rest| rest.strip_prefix('/'));
        [Some(name), inner].into_iter().flatten().find_map(|name| offered.iter().find(|known| *known == name))
    };
    let lines = answer.note.iter().flat_map(|note| note.lines()).map(str::trim);
    // A file's own name may hold a comma.
    let names =
        lines.flat_map(|line| if find(line).is_some() { vec![line] } else { line.split(',').collect() });
    let (mut chosen, mut found) = (Vec::new(), Vec::new());
    for name in names.map(str::trim).filter(|name| !name.is_empty()) {
        match find(name) {
            Some(known) if chosen.contains(&known) => {}
            Some(known) => chosen.push(known),
            None => {
                let name = one_line(name, 120);
                found.push(Problem::new(format!("`{name}` is not among the files"), suggest(&name, offered)));
            }
        }
    }
    if chosen.is_empty() && found.is_empty() {
        return refuse("the note names no file", "list the names in it, one a line or between commas");
    }
    Problems::or(found, chosen)
}
