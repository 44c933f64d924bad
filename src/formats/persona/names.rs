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
/// Less sure than [`JOBS`].
const PEOPLE: &str = "assistant coach contrarian controller customer cynic developer editor founder historian investor \
    lead mentor moderator optimist owner pessimist pragmatist president realist recruiter sceptic skeptic tester";
/// A heading that opens with one of these names someone, as in `VP of Sales`.
const RANKS: &str = "assistant associate deputy director evp head svp vice vp";
/// With one of these, a heading is about someone at most.
const LINKS: &str = "about and by for from how if on or to vs what when why with";
const MORE_TOPICS: &str = "architecture build checklist config contract docker example flow format guide model \
    output policy process protocol review scope state structure usage workflow bundler compiler container formatter \
    linter router runner server";
/// What manages one of these is a program.
const MANAGED: &str = "package dependency version state window process session secret secrets password";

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
    let parts = parts(title, 4);
    let standing = parts.iter().find(|name| Shelf::Personas.bundled().any(|(known, _)| known == *name));
    let by_job = || parts.iter().find(|name| names_chief(name) || ends_in(JOBS, name) && !is_program(name));
    let described =
        || parts.iter().find(|name| is_described && !ends_in(TOPICS, name) && !ends_in(LABELS, name));
    standing.or_else(by_job).or_else(described).cloned()
}

/// The name in a heading with more words, such as `Our CFO Ada`, or of a rarer job.
pub fn name_by_title(title: &str) -> Option<String> {
    let is_person = |name: &String| {
        !is_topic(name)
            && (has_rank(name)
                || ends_in(PEOPLE, name) && !words(name).iter().any(|word| is_among(LINKS, word)))
    };
    standing_in(title).or_else(|| parts(title, 6).into_iter().find(is_person))
}

pub fn has_rank(name: &str) -> bool {
    matches!(words(name)[..], [first, _, ..] if is_among(RANKS, first))
}

fn is_program(name: &str) -> bool {
    matches!(words(name)[..], [.., managed, "Manager"] if is_among(MANAGED, managed))
}

/// The one chief or bundled persona whom these words are the name of, with whatever else they have.
pub fn standing_in(title: &str) -> Option<String> {
    const MOST_WORDS: usize = 12;
    let all = words(title);
    let is_other = |word: &&str| is_among(LINKS, word) || is_among(RANKS, word);
    let is_about = all.last().is_some_and(|last| !is_among("md persona role", last) && is_listed_topic(last));
    if all.len() > MOST_WORDS || is_about {
        return None;
    }
    let windows = (1..=4).rev().flat_map(|length| (0..all.len()).map(move |at| at..at + length));
    let mut named = windows.filter_map(|range| {
        let name = canonical(&all.get(range.clone())?.join(" "));
        let is_known = names_chief(&name) || Shelf::Personas.bundled().any(|(known, _)| known == name);
        is_known.then_some((range.start, name))
    });
    let (at, name) = named.next()?;
    (!all[..at].iter().any(is_other) && named.all(|(_, other)| other == name)).then_some(name)
}

/// A heading that could be a name, if its text addresses someone, or it stands among personas and reads like one.
pub fn name_by_text(title: &str, text: &str, is_among_personas: bool) -> Option<String> {
    let name = parts(title, 4).into_iter().next().filter(|name| !is_topic(name))?;
    let opening: Vec<&str> = text.split_whitespace().take(2).collect();
    let [first, rest @ ..] = &opening[..] else { return None };
    let is_addressed = is_among("you you're your", first)
        && !rest.iter().any(|verb| is_among("can may must need should will", verb));
    let is_portrayed =
        is_among("a an he she", first) || first.ends_with('s') && !is_among("always this", first);
    let is_doer = ["er", "or", "ist", "ian"].iter().any(|suffix| name.ends_with(suffix));
    let is_about = words(&name).iter().any(|word| is_among(LINKS, word));
    (!is_about && (is_addressed || is_among_personas && (is_portrayed || is_doer))).then_some(name)
}

/// The parts of a heading that are short enough for a name, each as one.
fn parts(title: &str, most_words: usize) -> Vec<String> {
    let title = title.replace(" - ", "—");
    let parts = title.split(['(', ')', ':', '—', '–', '|', ',']).map(canonical);
    parts.filter(|name| (1..=most_words).contains(&words(name).len()) && name.len() <= 64).collect()
}

fn ends_in(list: &str, name: &str) -> bool {
    words(name).last().is_some_and(|word| is_among(list, word))
}

fn is_listed_topic(word: &str) -> bool {
    [TOPICS, MORE_TOPICS, LABELS].iter().any(|list| is_among(list, word))
}

/// Also by the endings of plurals and abstract nouns, unless it opens with a rank: `Head of Operations`.
fn is_topic(name: &str) -> bool {
    let words = words(name);
    let ([first, .., last] | [first @ last]) = words[..] else { return true };
    let is_abstract =
        ["s", "ing", "ion", "ment", "ity", "ance", "ence"].iter().any(|suffix| last.ends_with(suffix));
    is_listed_topic(last) || is_program(name) || is_abstract && !is_among(RANKS, first)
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
    let is_accent = |c: char| ('\u{300}'..='\u{36f}').contains(&c);
    for run in text.split(|c: char| !c.is_alphanumeric() && !is_accent(c)).filter(|run| !run.is_empty()) {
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
