//! Splitting material that is too long for one prompt, so that each part can be condensed.

use serde_json::{Value, json};

/// About 60,000 tokens, which leaves room for the rest of the prompt and the reply in a common context window.
pub const MAX_BYTES: usize = 240_000;

/// For each part of `text`, the values of its prompt: the part, its place, and how many words its notes may have.
pub fn parts(text: &str) -> Vec<Value> {
    let parts = split(text, MAX_BYTES / 2);
    let words = (MAX_BYTES / 16 / parts.len()).clamp(200, 2500);
    let values =
        |(part, number)| json!({ "part": part, "number": number, "parts": parts.len(), "words": words });
    parts.iter().zip(1..).map(values).collect()
}

/// Parts of at most `most` bytes that add up to `text`, ending at a paragraph, line or word where one is near.
fn split(mut text: &str, most: usize) -> Vec<&str> {
    let mut parts = Vec::new();
    while text.len() > most {
        let head = &text[..text.floor_char_boundary(most)];
        let gap = |gap: &str| head.rfind(gap).filter(|at| *at > most / 2).map(|at| at + gap.len());
        let (part, rest) = text.split_at(["\n\n", "\n", " "].into_iter().find_map(gap).unwrap_or(head.len()));
        parts.push(part);
        text = rest;
    }
    parts.push(text);
    parts
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parts_are_bounded_and_lose_nothing() {
        let mut random = fastrand::Rng::with_seed(3);
        for most in 4..60 {
            let text: String = (0..300).map(|_| ["a", "选", "🦀", " ", "\n"][random.usize(..5)]).collect();
            let parts = split(&text, most);
            assert!(parts.iter().all(|part| (1..=most).contains(&part.len())));
            assert_eq!(parts.concat(), text);
        }
    }
}
