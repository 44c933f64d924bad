//! A loop's iterations, one a row, each measured against what would end the loop.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

use super::chrome::{first_shown, fitted, put};
use crate::console::glyphs;
use crate::console::outline::Phrase;
use crate::console::state::Console;
use crate::console::theme::Role;
use crate::flows::graph::facts::Iteration;

const GAUGE: usize = 10;

pub fn draw(console: &Console, area: Rect, buffer: &mut Buffer) {
    let (all, section) = (console.iterations(), console.graph.section());
    let selected = all.iter().position(|iteration| iteration.section == section);
    let first = first_shown(selected.unwrap_or(all.len()), all.len(), usize::from(area.height));
    for (iteration, row) in all.iter().skip(first).zip(area.rows()) {
        let phrase = measured(iteration, iteration.section == section);
        put(&fitted(&console.theme, &phrase, usize::from(area.width)), row, buffer);
    }
}

fn measured(iteration: &Iteration, is_selected: bool) -> Phrase {
    let Iteration { number, cap, confidence, threshold, converged, .. } = *iteration;
    let role = |is_met| if is_met { Role::Success } else { Role::Attention };
    let is_sure = confidence >= threshold;
    let mut phrase = vec![
        (role(converged), format!("{} ", if converged { glyphs::DONE } else { glyphs::RETRYING })),
        (if is_selected { Role::Heading } else { Role::Text }, format!("{number} of {cap}")),
        (Role::Muted, "  confidence ".to_owned()),
    ];
    phrase.extend(glyphs::gauge((confidence * GAUGE as f64) as usize, GAUGE, role(is_sure)));
    phrase.push((role(is_sure), format!(" {confidence:.2}")));
    phrase.push((Role::Muted, format!(" {} {threshold:.2}", if is_sure { "≥" } else { "<" })));
    let percent = |share: f64| format!("{:.0}%", share * 100.0);
    let (change, limit) = match (iteration.change, iteration.delta_threshold) {
        (Some(change), Some(limit)) => {
            let sign = if change < limit {
                "<"
            } else if change > limit {
                ">"
            } else {
                "="
            };
            ((role(change <= limit), percent(change)), format!("{sign} {}", percent(limit)))
        }
        (Some(change), None) => ((Role::Text, percent(change)), String::new()),
        (None, _) => ((Role::Muted, "–".to_owned()), String::new()),
    };
    if iteration.change.or(iteration.delta_threshold).is_some() {
        phrase.push((Role::Muted, "  change ".to_owned()));
        phrase.extend([(change.0, format!("{:>3}", change.1)), (Role::Muted, format!(" {limit:<5}"))]);
    }
    phrase.push((Role::Success, if converged { "  converged" } else { "" }.to_owned()));
    phrase.push((Role::Muted, format!("  {}", iteration.reason)));
    phrase
}
