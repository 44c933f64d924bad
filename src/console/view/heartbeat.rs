//! An autodev run's vital signs, and its log of ticks.

use jiff::tz::TimeZone;
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

use super::chrome::{Panel, fitted, put_rows};
use crate::console::glyphs;
use crate::console::outline::tasks::is_busy;
use crate::console::outline::{Phrase, countdown};
use crate::console::state::Console;
use crate::console::theme::Role;
use crate::flows::autodev::facts::{HeartbeatSettings, Tick, max_ticks};
use crate::store::event::State;
use crate::store::view::{View, word};
use crate::text::{clock, count, counted};

const LABEL: usize = 9;

pub fn draw(console: &Console, area: Rect, buffer: &mut Buffer) {
    let theme = &console.theme;
    let heartbeat = console.runs.current().and_then(|run| HeartbeatSettings::of(&run.view));
    let about = heartbeat.map(|HeartbeatSettings { interval, branch, .. }| match interval.as_secs() {
        0 => format!("without rest on {branch}"),
        _ => format!("every {} on {branch}", clock(*interval)),
    });
    let note = fitted(theme, &[(Role::Muted, about.unwrap_or_default())], 28);
    let inner = Panel::new(theme, Role::Border, "Heartbeat").note(note).draw(area, buffer);
    draw_inside(console, inner, buffer);
}

/// Every sign, then as many ticks as fit, newest first.
pub fn draw_inside(console: &Console, area: Rect, buffer: &mut Buffer) {
    let Some(signs) = console.runs.current().and_then(|run| Signs::of(console, &run.view)) else { return };
    let cells = usize::from(area.width).saturating_sub(LABEL + 18).min(20);
    let labelled =
        |(name, phrase): (&str, Phrase)| [vec![(Role::Muted, format!("{name:<LABEL$}"))], phrase].concat();
    let all = [
        ("tick", signs.pulse(cells)),
        ("workers", signs.workers()),
        ("budget", signs.budget(cells)),
        ("burn", signs.burn(cells)),
        ("breaker", signs.breaker()),
        ("gates", signs.gates()),
    ];
    // Where the summary above the table has the others, the room is for the log.
    let is_short = console.areas.heartbeat.is_empty() && !console.areas.graph.is_empty() && area.height < 14;
    let mut rows: Vec<Phrase> =
        all.into_iter().filter(|(name, _)| !is_short || *name == "gates").map(labelled).collect();
    if !signs.ticks.is_empty() {
        rows.extend([
            Phrase::new(),
            vec![(Role::Heading, "tick     ago    took  tokens  outcome".to_owned())],
        ]);
    }
    let ticks = signs.ticks.iter().rev().take(usize::from(area.height));
    rows.extend(ticks.map(|tick| signs.log_line(tick)));
    let rows: Vec<_> = rows.iter().map(|row| fitted(&console.theme, row, usize::from(area.width))).collect();
    put_rows(&rows, area, buffer);
}

/// The signs in two lines, for a screen with no room for their pane.
pub fn summary(console: &Console, view: &View) -> Option<Vec<Phrase>> {
    let signs = Signs::of(console, view)?;
    let label = |name: &str| vec![(Role::Muted, name.to_owned())];
    Some(vec![
        [label("tick   "), signs.pulse(8), label("   workers "), signs.workers()].concat(),
        [
            label("budget "),
            signs.budget(8),
            label("   breaker "),
            signs.breaker(),
            label("   burn "),
            signs.burn(6),
        ]
        .concat(),
    ])
}

struct Signs<'a> {
    console: &'a Console,
    view: &'a View,
    heartbeat: &'a HeartbeatSettings,
    ticks: Vec<&'a Tick>,
}

impl<'a> Signs<'a> {
    fn of(console: &'a Console, view: &'a View) -> Option<Self> {
        let ticks = view.facts_of::<Tick>();
        Some(Self { console, view, heartbeat: HeartbeatSettings::of(view)?, ticks: ticks.collect() })
    }

    fn pulse(&self, cells: usize) -> Phrase {
        let (view, ended) = (self.view, self.ticks.last().map_or(0, |tick| tick.number));
        let cap = max_ticks(view).map(|most| format!(" of {most}"));
        let next = format!("{}{}", ended + 1, cap.unwrap_or_default());
        if let Some(left) = countdown(view, self.console.now) {
            let share = 1.0 - left.div_duration_f64(self.heartbeat.interval);
            let gauge = glyphs::gauge((share * cells as f64).round() as usize, cells, Role::Accent);
            return [&gauge[..], &[(Role::Title, format!(" next in {}", clock(left)))]].concat();
        }
        let text = match (view.state, view.result["exit"].as_str()) {
            (State::Running, _) => format!("{next} is under way"),
            (State::Waiting, _) => format!("{next} waits for you"),
            (state, exit) => {
                let why = exit.map_or_else(|| word(state), |exit| exit.replace('_', " "));
                format!("{why}, after {}", counted(ended as usize, "tick"))
            }
        };
        vec![(glyphs::of_run(view.state).1, text)]
    }

    fn workers(&self) -> Phrase {
        let busy = self.view.tasks.values().filter(|task| is_busy(task) && !self.view.closed).count();
        let most = self.heartbeat.max_workers as usize;
        let seat = |seat| match seat < busy {
            true => (Role::Running, format!("{} ", glyphs::RUNNING)),
            false => (Role::Muted, format!("{} ", glyphs::PENDING)),
        };
        let until =
            self.heartbeat.stop_at.filter(|_| !self.view.closed).map(|at| TimeZone::system().to_datetime(at));
        let until = until.map(|at| (Role::Muted, format!(" until {}", at.strftime("%H:%M"))));
        (0..most.min(8))
            .map(seat)
            .chain([(Role::Text, format!("{busy} of {most} busy"))])
            .chain(until)
            .collect()
    }

    fn budget(&self, cells: usize) -> Phrase {
        let spent = self.view.spend.token_count();
        let Some(cap) = self.view.limits.tokens.filter(|cap| *cap > 0) else {
            return vec![(Role::Text, format!("{spent} tokens")), (Role::Muted, ", no cap".to_owned())];
        };
        let share = self.view.spend.tokens as f64 / cap as f64;
        let role = match share {
            1.0.. => Role::Failure,
            0.8.. => Role::Attention,
            _ => Role::Success,
        };
        let gauge = glyphs::gauge((share * cells as f64).round() as usize, cells, role);
        [&gauge[..], &[(Role::Text, format!(" {spent} of {}", count(cap)))]].concat()
    }

    /// The tokens of each of the last ticks.
    fn burn(&self, cells: usize) -> Phrase {
        let spent: Vec<u64> =
            self.ticks[self.ticks.len().saturating_sub(cells)..].iter().map(|tick| tick.tokens).collect();
        let Some(mean) = spent.iter().sum::<u64>().checked_div(spent.len() as u64) else {
            return vec![(Role::Muted, "no tick yet".to_owned())];
        };
        vec![(Role::Accent, glyphs::sparkline(&spent)), (Role::Text, format!(" {}/tick", count(mean)))]
    }

    fn breaker(&self) -> Phrase {
        let has_tripped = self.view.reason.as_deref() == Some("circuit_breaker");
        let most = self.heartbeat.breaker_threshold;
        // Resuming a run that the breaker ended resets it.
        vec![match self.ticks.last().map_or(0, |tick| tick.breaker) {
            _ if most == 0 => (Role::Muted, "off".to_owned()),
            _ if has_tripped => (Role::Failure, "tripped".to_owned()),
            bad if bad == 0 || bad >= most => (Role::Success, "ok".to_owned()),
            bad => (Role::Attention, format!("{bad} of {most} bad")),
        }]
    }

    fn gates(&self) -> Phrase {
        if self.heartbeat.gates.is_empty() {
            return vec![(Role::Attention, "none".to_owned())];
        }
        let gate = |(id, status): &(String, String)| match status.as_str() {
            "enforced" => (Role::Text, id.clone()),
            _ => (Role::Muted, format!("{id} ({status})")),
        };
        self.heartbeat
            .gates
            .iter()
            .flat_map(|each| [(Role::Muted, ", ".to_owned()), gate(each)])
            .skip(1)
            .collect()
    }

    fn log_line(&self, tick: &Tick) -> Phrase {
        // In minutes, since the clock may stand still.
        let ago = match self.console.now.duration_since(tick.ended_at).as_mins() {
            ..1 => "<1m".to_owned(),
            minutes @ 1..120 => format!("{minutes}m"),
            minutes => format!("{}h", minutes / 60),
        };
        let figures =
            format!("{:>4} {ago:>7} {:>7} {:>7}  ", tick.number, clock(tick.took), count(tick.tokens));
        let outcomes = [
            (tick.succeeded, glyphs::DONE, Role::Success),
            (tick.failed, glyphs::FAILED, Role::Failure),
            (tick.waiting, glyphs::QUESTION, Role::Attention),
        ];
        let outcomes = outcomes
            .into_iter()
            .filter(|(n, ..)| *n > 0)
            .map(|(n, glyph, role)| (role, format!("{glyph} {n} ")));
        [(Role::Text, figures)].into_iter().chain(outcomes).collect()
    }
}
