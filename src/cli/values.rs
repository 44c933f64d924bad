//! Reading the values of flags.

use std::time::Duration;

use clap::builder::{PossibleValuesParser, TypedValueParser};

use crate::flows::graph::Level;
use crate::settings::parse_duration;
use crate::settings::remote::Temporal;

pub fn glob(text: &str) -> Result<String, globset::Error> {
    globset::Glob::new(text).map(|_| text.to_owned())
}

pub fn level() -> impl TypedValueParser<Value = Level> {
    PossibleValuesParser::new(["quick", "base", "deep", "epic"])
        .try_map(|word| serde_json::from_value(word.into()))
}

pub fn parse_issue(text: &str) -> Result<u64, &'static str> {
    text.trim_start_matches('#').parse().or(Err("give an issue's number, such as 12"))
}

pub fn parse_address(text: &str) -> Result<String, &'static str> {
    Temporal::parse_address(text).ok_or("give HOST:PORT, such as temporal.internal:7233")
}

pub fn parse_dollars(text: &str) -> Result<f64, &'static str> {
    text.trim_start_matches('$')
        .parse()
        .ok()
        .filter(|usd: &f64| usd.is_finite() && *usd >= 0.0)
        .ok_or("give an amount such as 5 or 0.50")
}

pub fn parse_time_of_day(text: &str) -> Result<jiff::civil::Time, &'static str> {
    let formats = ["%H:%M", "%H:%M:%S", "%I:%M%p", "%I%p"];
    let parsed =
        formats.iter().find_map(|format| jiff::civil::Time::strptime(format, text.replace(' ', "")).ok());
    parsed.ok_or("give a time of day, such as 07:00 or 7am")
}

pub fn parse_stale(text: &str) -> Result<(Option<String>, Duration), String> {
    let (target, span) =
        text.rsplit_once('=').map_or((None, text), |(target, span)| (Some(target.to_owned()), span));
    parse_duration(span).map(|span| (target, span))
}
