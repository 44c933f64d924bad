//! Notices a server that dropped the part of a prompt that did not fit its context, as Ollama does without a word.

use super::call::failure;
use crate::store::event::{Failure, FailureKind, Usage};

/// No context is smaller, so a lower count is a server's placeholder.
const SMALLEST_CONTEXT: u64 = 500;

/// Tokenisers differ, so this fails only where none could have made so few tokens of the prompt.
pub fn check(prompt: &str, usage: Usage) -> Result<(), Failure> {
    let counted = usage.input.saturating_add(usage.cache_read).saturating_add(usage.cache_write);
    if counted < SMALLEST_CONTEXT {
        return Ok(());
    }
    let words =
        prompt.split(|c: char| !c.is_alphanumeric()).map(|word| word.len().div_ceil(12) as u64).sum::<u64>();
    let bytes = prompt.len() as u64;
    // A count that is just the usual size of a context needs less doubt.
    let fills_context = counted.is_power_of_two() || counted.saturating_add(1).is_power_of_two();
    let fewest = if fills_context { words.min(bytes / 4) } else { (words * 3 / 4).min(bytes / 5) };
    if counted >= fewest {
        return Ok(());
    }
    Err(failure(
        FailureKind::Request,
        format!(
            "the server cut the prompt to fit its context: it counted {counted} tokens of a prompt that has at least {fewest}"
        ),
        "raise the server's context length (OLLAMA_CONTEXT_LENGTH for Ollama), or shorten the input",
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_count_that_no_tokeniser_gives_is_a_cut() {
        for (piece, times, counted, is_cut) in [
            ("Rust or Go for the API? ", 2000, 4096, true),
            ("Rust or Go for the API? ", 2000, 2050, true),
            ("Rust or Go for the API? ", 800, 4096, true),
            ("Rust or Go for the API? ", 2000, 12_000, false),
            ("Rust or Go for the API? ", 2000, 0, false),
            ("选择一种语言", 10_000, 4096, true),
            ("选择一种语言", 1000, 3000, false),
            ("                x\n-----------------------------\n", 1000, 4000, false),
        ] {
            let usage = Usage { input: counted / 2, cache_read: counted / 2, ..Usage::default() };
            assert_eq!(check(&piece.repeat(times), usage).is_err(), is_cut, "{times} of {piece}, {counted}");
        }
    }
}
