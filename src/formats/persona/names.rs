//! Which headings name someone, and the one spelling of each name.

use crate::formats::library::Shelf;

pub const CEO: &str = "ChiefExecutiveOfficer";
/// The standing chiefs in the order in which they speak, each with its initials.
pub const CHIEFS: [(&str, &str); 4] = [
    (CEO, "CEO"),
    ("ChiefOperatingOfficer", "COO"),
    ("ChiefTechnologyOfficer", "CTO"),
    ("ChiefFinancialOfficer", "CFO"),
];
/// A heading that ends in one of these names someone.
const JOBS: &str = "accountant advisor adviser advocate analyst architect auditor consultant coordinator counsel \
    critic designer director economist engineer expert lawyer manager marketer officer planner researcher \
    reviewer scientist specialist statistician strategist writer";
/// A section that has one of these as a label describes someone.
const LABELS: &str = "persona mission role responsibilities expertise personality";
/// A heading that ends in one of these is about the file or the project, whatever lies under it.
const TOPICS: &str = "about agents context conventions guidelines identity instructions introduction md notes \
    overview personas project purpose roles rules setup style summary team template";

/// Whether a section with this text, and then this subheading, is about someone.
pub fn describes_someone(text: &str, subheading: &str) -> bool {
    let is_labelled = |line: &str| {
        line.split_once(':')
            .is_some_and(|(label, _)| is_among(LABELS, label.trim_matches(['*', '_', '-', ' '])))
    };
    text.trim_start().starts_with("You are ") || text.lines().any(is_labelled) || is_among(LABELS, subheading)
}

/// The name in a heading such as `2. Finance — Chief Financial Officer (CFO)`, if it has one.
pub fn name_in(title: &str, is_described: bool) -> Option<String> {
    let title = title.replace(" - ", "—");
    let parts = title.split(['(', ')', ':', '—', '–', '|', ',']).map(canonical);
    let parts: Vec<String> =
        parts.filter(|name| (1..=4).contains(&words(name).len()) && name.len() <= 64).collect();
    let ends_in = |list, name: &str| words(name).last().is_some_and(|word| is_among(list, word));
    let standing = parts.iter().find(|name| Shelf::Personas.bundled().any(|(known, _)| known == *name));
    let by_job = || parts.iter().find(|name| names_chief(name) || ends_in(JOBS, name));
    let described =
        || parts.iter().find(|name| is_described && !ends_in(TOPICS, name) && !ends_in(LABELS, name));
    standing.or_else(by_job).or_else(described).cloned()
}

/// `Chief…Officer` and its like, or initials such as `CMO`.
pub fn names_chief(name: &str) -> bool {
    let words = words(name);
    let is_title = words.first() == Some(&"Chief")
        && words.last().is_some_and(|last| is_among(JOBS, last) || *last == "Staff");
    is_title || is_among("CAO CCO CDO CHRO CIO CISO CLO CMO CPO CRO CSO", name)
}

/// `sr. project manager` is `SeniorProjectManager`, and `CEO` is `ChiefExecutiveOfficer`.
pub fn canonical(name: &str) -> String {
    let is_noise = |word: &&str| is_among("the agent", word) || word.chars().all(char::is_numeric);
    let spell = |word: &str| match word.to_lowercase().as_str() {
        "sr" => "Senior".to_owned(),
        "jr" => "Junior".to_owned(),
        "pm" => "ProjectManager".to_owned(),
        // Longer than initials, so any capitals in it are only style.
        small if small.len() > 4 => capitalised(small),
        _ => capitalised(word),
    };
    let name: String = words(name).into_iter().filter(|word| !is_noise(word)).map(spell).collect();
    let variants = [("ChiefOperationsOfficer", CHIEFS[1].0), ("ChiefTechnicalOfficer", CHIEFS[2].0)];
    let spellings = CHIEFS.into_iter().map(|(full, initials)| (initials, full)).chain(variants);
    let mut spellings = spellings.chain(Shelf::Personas.bundled().map(|(known, _)| (known, known)));
    spellings
        .find(|(spelling, _)| spelling.eq_ignore_ascii_case(&name))
        .map_or(name, |(_, known)| known.to_owned())
}

fn capitalised(word: &str) -> String {
    word.chars().take(1).flat_map(char::to_uppercase).chain(word.chars().skip(1)).collect()
}

/// Split at anything but a letter or digit, and where capitals show a new word: `QA`, `Engineer`.
fn words(text: &str) -> Vec<&str> {
    let mut words = Vec::new();
    for run in text.split(|c: char| !c.is_alphanumeric()).filter(|run| !run.is_empty()) {
        let mut start = 0;
        for (before, (at, c)) in run.chars().zip(run.char_indices().skip(1)) {
            let opens_word = run[at..].chars().nth(1).is_some_and(char::is_lowercase);
            if c.is_uppercase() && (before.is_lowercase() || opens_word) {
                words.push(&run[std::mem::replace(&mut start, at)..at]);
            }
        }
        words.push(&run[start..]);
    }
    words
}

fn is_among(list: &str, word: &str) -> bool {
    list.split_whitespace().any(|listed| listed.eq_ignore_ascii_case(word))
}
