//! Counts tokens one way, whichever way the program does.

use serde_json::Value;

use super::Program;
use super::turn::Turn;
use crate::agents::call::BYTES_PER_TOKEN;
use crate::agents::json_lines::items;
use crate::store::event::Usage;

const COUNTS: [&str; 6] =
    ["inputTokens", "cachedWriteTokens", "cachedReadTokens", "outputTokens", "thoughtTokens", "totalTokens"];

/// What a turn used, from the `usage` that ended it. With none, it is estimated.
pub fn count(program: Program, usage: &Value, turn: &Turn) -> Usage {
    // Capped, so that no sum of them overflows.
    let counts = COUNTS.map(|field| usage[field].as_u64().unwrap_or(0).min(u32::MAX.into()));
    let [mut input, cache_write, cache_read, mut output, thoughts, total] = counts;
    if input + output == 0 {
        return estimate(turn);
    }
    let thoughts_are_apart = total == input + cache_write + cache_read + output + thoughts;
    if program == Program::Gemini {
        input = input.saturating_sub(cache_read);
    }
    if program == Program::Gemini || thoughts_are_apart {
        output += thoughts;
    }
    // OpenCode reports its last request alone. The others are taken to be like it, and to have filled the cache.
    let estimated = program == Program::OpenCode && turn.tool_rounds > 0;
    if estimated {
        input += (input * turn.tool_rounds).max(cache_read);
        output += (output * turn.tool_rounds).max(estimate(turn).output.saturating_sub(output));
    }
    Usage { input, cache_write, cache_read, output, estimated, cost_usd: None }
}

/// A turn in which the model said nothing is taken to have cost nothing.
pub fn estimate(turn: &Turn) -> Usage {
    if turn.bytes_out + turn.tool_rounds == 0 {
        return Usage::default();
    }
    let [input, output] = [turn.bytes_in, turn.bytes_out].map(|bytes| bytes.div_ceil(BYTES_PER_TOKEN));
    Usage { input, output, estimated: true, ..Usage::default() }
}

/// `so_far` keeps its cost, which programs report for the whole session.
pub fn add(so_far: Usage, turn: Usage) -> Usage {
    Usage {
        input: so_far.input + turn.input,
        cache_write: so_far.cache_write + turn.cache_write,
        cache_read: so_far.cache_read + turn.cache_read,
        output: so_far.output + turn.output,
        estimated: so_far.estimated || turn.estimated,
        cost_usd: so_far.cost_usd,
    }
}

/// The model that wrote the most. An alias such as `flash` is listed too, and has no version in it.
pub fn main_model(result: &Value) -> Option<&str> {
    let used = items(&result["_meta"]["quota"]["model_usage"]).filter_map(|entry| {
        let (name, counts) = (entry["model"].as_str()?, &entry["token_count"]);
        let written = counts["outputTokens"].as_u64().or(counts["output_tokens"].as_u64());
        Some((name.contains(|c: char| c.is_ascii_digit()), written, name))
    });
    used.max().map(|(.., name)| name)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_same_work_counts_the_same_in_every_program() {
        for (program, tool_rounds, reported, estimated) in [
            (Program::Gemini, 1, [900, 0, 300, 70, 30, 970], false),
            (Program::CodexAdapter, 1, [600, 0, 300, 100, 30, 1000], false),
            (Program::ClaudeAdapter, 1, [600, 0, 300, 100, 0, 1000], false),
            (Program::OpenCode, 0, [600, 0, 300, 70, 30, 1000], false),
            (Program::OpenCode, 1, [300, 0, 300, 35, 15, 650], true),
        ] {
            let usage = COUNTS.iter().zip(reported).map(|(&field, count)| (field, json!(count))).collect();
            let mut turn = Turn::default();
            turn.tool_rounds = tool_rounds;
            let expected = Usage { input: 600, cache_read: 300, output: 100, estimated, ..Usage::default() };
            assert_eq!(count(program, &usage, &turn), expected, "{program:?}");
        }
    }
}
