//! What the words and signs that people write for a status say about the work.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Progress {
    Open,
    Begun,
    Finished,
    /// Not to be done, or not now.
    Withdrawn,
    Unclear,
}

/// Each may have more words after it, as in `Done by Ada`.
const FINISHED: &str = "done,complete,completed,validated,archived,closed,shipped,finished,implemented,merged,\
    released,resolved,fixed,landed,delivered,deployed,verified,inferred complete,already done";
const WITHDRAWN: &str = "cancelled,canceled,abandoned,dropped,rejected,superseded,obsolete,deprecated,duplicate,\
    skip,skipped,wontfix,wont fix,wont do,will not do,not needed,not required,not planned,not applicable,n/a,\
    removed,withdrawn,descoped,out of scope,moved,blocked,deferred,postponed,on hold,hold,paused,parked,later,\
someday,someday/maybe,icebox";
const BEGUN: &str = "in progress,inprogress,wip,doing,started,ongoing,underway";
/// Each only by itself: `Ready for review` is not open, and `No longer needed` is not `No`.
const OPEN: &str = "todo,to do,open,pending,planned,ready,new,queued,backlog,next,not started,not yet started,\
    unstarted,not done,not yet,not implemented,ready to start,tbd,no,n,false,0%";
const AFFIRMED: &str = "x,yes,y,true,ok,pass,passed,valid,100%";
/// One of these takes back a `Done` before it.
const RESERVATIONS: &str = "except,but,when,once,until,partial,partially,partly,in part,half,mostly,almost,pending,\
    awaiting,remaining,not,untested,unmerged";
/// Words for withdrawn that, after a tick, say what the work was.
const DEEDS: &str = "removed,moved,dropped,deprecated";
const MONTHS: &str = "january february march april may june july august september october november december";
const CROSSES: [char; 4] = ['❌', '✗', '✘', '❎'];
const SPELLINGS: [(&str, &str); 9] = [
    ("[x]", "✅"),
    (":white_check_mark:", "✅"),
    (":heavy_check_mark:", "✅"),
    ("[ ]", "⬜"),
    ("[]", "⬜"),
    (":white_large_square:", "⬜"),
    (":construction:", "🚧"),
    (":x:", "❌"),
    (" - ", ","),
];
const SIGNS: [(&str, Progress); 4] = [
    ("✅✔✓☑☒🗸", Progress::Finished),
    ("⬜☐□▢◻🔲🔳○◯⚪⭕⏳", Progress::Open),
    ("🚧🔄🔨", Progress::Begun),
    ("🚫⛔⏸⏭🗑", Progress::Withdrawn),
];

/// `text` is one line without markup. Its words count for more than a sign before them.
pub fn of(text: &str) -> Progress {
    let text = text.trim().to_lowercase().replace(['\'', '’', '\u{fe0f}'], "");
    let text = SPELLINGS.into_iter().fold(text, |text, (from, to)| text.replace(from, to));
    let (signs, rest) = text.split_at(text.find(char::is_alphanumeric).unwrap_or(text.len()));
    let sign = SIGNS.into_iter().find(|(list, _)| signs.contains(|c| list.contains(c))).map(|(_, said)| said);
    let clause = words(rest.split(['(', ',', ';', ':', '.', '—', '–']).next().unwrap_or_default()).join(" ");
    let opens_with = |list: &str| {
        list.split(',').any(|known| {
            clause.strip_prefix(known).is_some_and(|rest| rest.is_empty() || rest.starts_with(' '))
        })
    };
    let (all, is_ticked) = (words(rest), sign == Some(Progress::Finished));
    let said = if is_ticked && opens_with(DEEDS) {
        Some(Progress::Finished)
    } else if opens_with(WITHDRAWN) {
        Some(Progress::Withdrawn)
    } else if opens_with(FINISHED) || is_among(AFFIRMED, &clause) {
        Some(Progress::Finished)
    } else if opens_with(BEGUN) {
        Some(Progress::Begun)
    } else {
        is_among(OPEN, &clause).then_some(Progress::Open)
    };
    match (sign, said) {
        (Some(Progress::Finished), Some(Progress::Open | Progress::Begun))
        | (Some(Progress::Open | Progress::Begun), Some(Progress::Finished)) => Progress::Unclear,
        // These signs only say "not finished". Unknown words may say why the work is not to be done.
        (Some(Progress::Open | Progress::Begun), None) if rest.contains(char::is_alphabetic) => {
            Progress::Unclear
        }
        (Some(Progress::Withdrawn), _) => Progress::Withdrawn,
        _ => match said.or(sign) {
            Some(Progress::Finished)
                if text.contains('?') || signs.contains(CROSSES) || is_taken_back(&all, is_ticked) =>
            {
                Progress::Unclear
            }
            Some(Progress::Open | Progress::Begun) if mentions(WITHDRAWN, &all) => Progress::Unclear,
            Some(progress) => progress,
            None if is_blank(&text) => Progress::Open,
            None => Progress::Unclear,
        },
    }
}

/// Open only for want of a word.
pub fn is_blank(text: &str) -> bool {
    text.chars().all(|c| "-–—".contains(c))
}

/// By a reservation, a share that is less than all, or a deadline. After a tick, `9/10` is a score.
fn is_taken_back(words: &[&str], is_ticked: bool) -> bool {
    let is_less =
        |part: &str, whole: &str| matches!((part.parse::<u32>(), whole.parse()), (Ok(a), Ok(b)) if a < b);
    let is_percent = |word: &&str| word.strip_suffix('%').is_some_and(|part| is_less(part, "100"));
    let is_fraction = |word: &&str| word.split_once('/').is_some_and(|(part, whole)| is_less(part, whole));
    let is_time = |word: &str| {
        word.ends_with("day")
            || word.starts_with(char::is_numeric)
            || is_among("tomorrow,end,eod,next", word)
            || MONTHS.split(' ').any(|month| month == word)
    };
    mentions(RESERVATIONS, words)
        || words.last().is_some_and(is_percent)
        || !is_ticked && words.iter().any(|word| is_percent(word) || is_fraction(word))
        || words.windows(2).any(|pair| pair[0] == "by" && is_time(pair[1]))
}

/// Anywhere, unless it is denied: `no pending work`.
fn mentions(list: &str, words: &[&str]) -> bool {
    let kept = (0..words.len()).filter(|&at| at == 0 || !is_among("no,nothing,none", words[at - 1]));
    let text = format!(" {} ", kept.map(|at| words[at]).collect::<Vec<_>>().join(" "));
    list.split(',').any(|known| text.contains(&format!(" {known} ")))
}

/// The answer to "is it done?", where a date says when, and a cross says no.
pub fn of_answer(text: &str) -> Progress {
    let says_no = |rest: &str| of(rest) != Progress::Finished;
    match of(text) {
        Progress::Unclear if is_date(text) => Progress::Finished,
        Progress::Unclear if text.trim_start().strip_prefix(CROSSES).is_some_and(says_no) => Progress::Open,
        progress => progress,
    }
}

fn is_date(text: &str) -> bool {
    let text = text.trim().to_lowercase();
    let is_number = |part: &&str| (1..=4).contains(&part.len()) && part.bytes().all(|c| c.is_ascii_digit());
    let is_month = |part: &&str| part.len() >= 3 && MONTHS.split(' ').any(|month| month.starts_with(part));
    let day: Vec<&str> = text.split([' ', 't']).next().unwrap_or_default().split(['-', '/', '.']).collect();
    let spelt: Vec<&str> = text.split([' ', ',', '.', '-']).filter(|part| !part.is_empty()).collect();
    day.len() == 3 && day.iter().all(is_number)
        || spelt.iter().any(is_month)
            && spelt.iter().any(is_number)
            && spelt.iter().all(|part| is_month(part) || is_number(part))
}

fn words(text: &str) -> Vec<&str> {
    text.split(|c: char| !c.is_alphanumeric() && !"/%".contains(c)).filter(|word| !word.is_empty()).collect()
}

fn is_among(list: &str, phrase: &str) -> bool {
    list.split(',').any(|known| known == phrase)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_is_plainly_said_counts() {
        for (expected, cells) in [
            (Progress::Open, "|—|⬜|[ ]|🔲 TODO|Not started|to_do|No|❌|❌ 4/10|Pending (after 2)|0%"),
            (Progress::Begun, "In-Progress|🚧|🔄 WIP"),
            (
                Progress::Finished,
                "✅|✔️ Ada|[X]|x|Completed|DONE (a1b2)|Fixed in v2|🟢 Shipped|2026-01-31|2026-01-31T10:00Z|\
                 31.1.26|Jan 5, 2026|100%|✅ 9/10|✅ Removed|✅ Moved|:white_check_mark:|\
                 ✅ Done (no pending work)|Done by Ada|Done 5/5",
            ),
            (
                Progress::Withdrawn,
                "❌ Cancelled|Won’t do|N/A|✅ Skipped|⏸️|⬜ Blocked by legal|Deferred to v2|Removed",
            ),
            (
                Progress::Unclear,
                "?|Done?|Almost done|Done except docs|✅ Partial|✅ Planned|☐ Done|Ready for review|3/5|50%|🟡|\
                 No longer|due 2026-01-31|may|⏳ In review|⏳ Waiting on legal|⬜ 已取消|Pending - blocked by legal|\
                 🔄 Replaced by 7|Done 50%|Done: 2/5|Complete by Friday|Implemented, not tested|❌ Done|\
                 Fixed in branch, not merged|implemented in part",
            ),
        ] {
            for cell in cells.split('|') {
                assert_eq!(of_answer(cell), expected, "{cell}");
            }
        }
        assert_eq!([of("2026-01-31"), of("❌")], [Progress::Unclear; 2]);
    }
}
