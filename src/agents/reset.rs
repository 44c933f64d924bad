//! When a usage limit resets, from the ways that programs and servers say it.

use std::time::Duration;

use jiff::civil::{Date, Time};
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp, ToSpan, ZonedDateTime};

use super::setup;
use crate::settings::{Agent, parse_duration};

const MONTHS: [&str; 12] =
    ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];
/// Times are rounded and clocks differ, so a time that passed this recently is not tomorrow's.
const JUST_NOW: SignedDuration = SignedDuration::from_mins(5);
const SOON: Duration = Duration::from_secs(60);

/// The wait until a reset given in seconds since 1970.
pub fn at_second(second: i64) -> Option<Duration> {
    Some(wait(Timestamp::now(), Timestamp::from_second(second).ok()?))
}

/// The wait that an error message states. A time with no zone is the program's local time.
pub fn stated_by(agent: &Agent, message: &str) -> Option<Duration> {
    let zone = setup::variable(agent, "TZ")
        .and_then(|name| TimeZone::get(&name).or_else(|_| TimeZone::posix(&name)).ok());
    stated(message, &Timestamp::now().to_zoned_datetime(zone.unwrap_or_else(TimeZone::system)))
}

fn wait(now: Timestamp, reset: Timestamp) -> Duration {
    now.duration_until(reset).try_into().unwrap_or(SOON)
}

fn stated(message: &str, now: &ZonedDateTime) -> Option<Duration> {
    let message = message.to_lowercase();
    let after = |opening| message.rsplit_once(opening).map(|(_, rest)| rest.trim().trim_end_matches('.'));
    if let Some(second) = after("reached|") {
        return Some(wait(now.timestamp(), Timestamp::from_second(second.parse().ok()?).ok()?));
    }
    if let Some(span) = after("try again in ") {
        return parse_duration(span).ok();
    }
    let moment = after("try again at ").or_else(|| after("resets "))?;
    let (moment, zone) = moment.split_once('(').unwrap_or((moment, ""));
    let zone = zone.split_once(')').and_then(|(name, _)| TimeZone::get(name).ok());
    let now = now.with_time_zone(zone.unwrap_or_else(|| now.time_zone().clone()));
    Some(wait(now.timestamp(), next(moment, &now)?))
}

/// `2am`, `12:30 pm`, `aug 21 at 3pm` or `dec 29th, 2026 1:00 am`.
fn next(moment: &str, now: &ZonedDateTime) -> Option<Timestamp> {
    let words: Vec<&str> = moment
        .split(|c: char| c == ',' || c.is_whitespace())
        .filter(|word| !["", "at"].contains(word))
        .collect();
    let month = words.first().and_then(|word| (1..).zip(MONTHS).find(|(_, name)| word.starts_with(name)));
    let (dates, clock) = match (month, &words[..]) {
        (Some((month, _)), [_, day, rest @ ..]) => {
            let day = day.trim_end_matches(char::is_alphabetic).parse().ok()?;
            let (years, clock) = match rest.first()?.parse() {
                Ok(year @ 2000..) => ([year; 2], &rest[1..]),
                _ => ([now.year(), now.year() + 1], rest),
            };
            (years.map(|year| Date::new(year, month, day).ok()), clock)
        }
        _ => ([Some(now.date()), now.date().checked_add(1.day()).ok()], &words[..]),
    };
    let time = time_of_day(&clock.concat())?;
    let moments =
        dates.into_iter().filter_map(|date| now.time_zone().to_timestamp(date?.to_datetime(time)).ok());
    moments.into_iter().find(|moment| now.timestamp().duration_since(*moment) < JUST_NOW)
}

fn time_of_day(clock: &str) -> Option<Time> {
    let (figures, half) = clock.split_at(clock.find(['a', 'p'])?);
    let (hour, minute) = figures.split_once(':').unwrap_or((figures, "0"));
    let hour = hour.parse::<i8>().ok()? % 12 + if half.starts_with('p') { 12 } else { 0 };
    Time::new(hour, minute.parse().ok()?, 0, 0).ok()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::agents::refusal::classify;
    use crate::store::event::FailureKind;

    fn now() -> ZonedDateTime {
        "2026-12-25T10:00:00Z"
            .parse::<Timestamp>()
            .unwrap()
            .to_zoned_datetime(TimeZone::fixed(jiff::tz::offset(1)))
    }

    #[test]
    fn every_known_wording_is_a_limit_with_its_reset() {
        for (message, reset) in [
            ("Claude AI usage limit reached|1798201800", "2026-12-25T12:30Z"),
            ("5-hour limit reached ∙ resets 2am", "2026-12-26T01:00Z"),
            ("Weekly limit reached · resets 10am (Asia/Seoul)", "2026-12-26T01:00Z"),
            ("You've hit your 5-hour limit · resets 1:30pm (Europe/Berlin)", "2026-12-25T12:30Z"),
            ("You've hit your weekly limit · resets Dec 29, 1am (Europe/Berlin)", "2026-12-29T00:00Z"),
            ("You've hit your session limit · resets 3pm (America/Bogota)", "2026-12-25T20:00Z"),
            ("You've hit your limit · resets Jan 2 at 12am (UTC)", "2027-01-02T00:00Z"),
            (
                "You’ve hit your usage limit. Upgrade to Pro (a link) or try again at 12:30 PM.",
                "2026-12-25T11:30Z",
            ),
            ("You’ve hit your usage limit. Try again at Dec 29th, 2026 1:00 AM.", "2026-12-29T00:00Z"),
            ("You've hit your usage limit. Try again in 2 days 17 hours 14 minutes.", "2026-12-28T03:14Z"),
            ("You’ve hit your usage limit. Try again at 10:59 AM.", "2026-12-25T10:01Z"),
        ] {
            assert_eq!(classify(None, message, String::new(), "").kind, FailureKind::UsageLimit, "{message}");
            let stated = stated(message, &now()).map(|wait| now().timestamp() + wait);
            assert_eq!(stated, reset.parse().ok(), "{message}");
        }
    }

    #[test]
    fn a_time_that_makes_no_sense_is_unknown() {
        for message in [
            "try again later",
            "resets ",
            "resets Feb 31, 1am",
            "resets 7:99pm",
            "resets dec 语",
            "reached|x",
            "try again in 18446744073709551615s 1000ms",
        ] {
            assert_eq!(stated(message, &now()), None, "{message}");
        }
    }

    #[test]
    fn no_wording_gives_a_wait_that_a_clock_cannot_hold() {
        let samples = [
            "limit reached|1798201800",
            "resets Dec 29, 1:30am (Europe/Berlin)",
            "Try again at Dec 29th, 9999 11:00 PM.",
            "try again in 2 days 17 hours 1.5s.",
        ];
        crate::fuzz::texts(&samples, |message, _| {
            assert!(stated(message, &now()).is_none_or(|wait| now().timestamp().checked_add(wait).is_ok()));
        });
    }
}
