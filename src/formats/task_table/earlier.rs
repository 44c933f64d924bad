//! Rows as version 0.1.0 read them. Its commits and stored runs know a row by that id and text.

use std::collections::HashMap;

use super::cells::{Table, plain, unescaped};
use super::columns::name;
use super::{Identity, id};

/// By line.
pub fn identities(tables: &[Table], text: &str) -> HashMap<usize, Identity> {
    let mut found = HashMap::new();
    for table in tables {
        let names: Vec<String> =
            table.header.cells.iter().map(|at| name(&plain(&text[at.clone()]))).collect();
        let find = |known: &[&str]| names.iter().position(|name| known.contains(&&**name));
        let (ids, task, verify) =
            (find(&["#", "id", "no"]), find(&["task", "tasks"]), find(&["verify", "verification"]));
        if task.is_none() || ids.or(verify).or(find(&["done"])).is_none() {
            continue;
        }
        for line in table.rows.iter().filter(|line| !line.is_blank(text)) {
            let cell = |at: Option<usize>| {
                at.and_then(|at| line.cells.get(at))
                    .map(|at| unescaped(&text[at.clone()]))
                    .unwrap_or_default()
            };
            let id = if ids.is_some() { id(&plain(&cell(ids))) } else { (found.len() + 1).to_string() };
            found.insert(line.number, Identity { id, text: format!("{}\n{}", cell(task), cell(verify)) });
        }
    }
    found
}
