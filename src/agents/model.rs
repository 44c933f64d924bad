//! Whether two names are one model. In doubt they are: a wrong yes is refused aloud, and a wrong no lets a model judge
//! its own work.

/// What stands before a model's name with a `.` or `:`, as on Bedrock.
const PROVIDERS: &str = "us eu apac au jp global us-gov amazon anthropic azure bedrock cohere deepseek google groq meta \
                         mistral ollama openai openrouter qwen vertex";
/// These choose a release, a route, an effort or a file format of the same model.
const VARIANTS: &str =
    "latest preview exp beta free nitro floor online cloud thinking minimal low high xhigh gguf";
/// Each stands for whichever model of that family the program takes.
const FAMILIES: &[(&str, &[&str])] =
    &[("claude", &["haiku", "sonnet", "opus"]), ("gemini", &["flash", "flash-lite", "pro"])];

pub fn is_same_model(one: &str, other: &str) -> bool {
    let (one, other) = (Name::read(one), Name::read(other));
    one.words == other.words && (one.version == other.version || one.is_alias() || other.is_alias())
}

/// Apart, since vendors write both `claude-3-5-sonnet` and `claude-sonnet-3.5`.
struct Name {
    words: String,
    version: Vec<String>,
}

impl Name {
    fn read(name: &str) -> Self {
        let name = name.trim().to_lowercase().replace("chatgpt", "gpt").replace("opusplan", "opus");
        let parts = parts(without_route(&name));
        let kept = parts.iter().enumerate().filter(|&(at, part)| at == 0 || !is_in(VARIANTS, part));
        let (mut version, mut words): (Vec<&str>, Vec<&str>) =
            kept.map(|(_, part)| *part).partition(|part| is_number(part));
        drop_date(&mut version);
        if words.first() == Some(&"gemini") {
            version.retain(|number| !number.starts_with("00"));
        }
        if version.len() > 1 && version.ends_with(&["0"]) {
            version.pop();
        }
        if words.len() > 1 && FAMILIES.iter().any(|(vendor, _)| *vendor == words[0]) {
            words.remove(0);
        }
        if words.is_empty() {
            return Self { words: name.clone(), version: Vec::new() };
        }
        Self { words: words.join("-"), version: version.into_iter().map(str::to_owned).collect() }
    }

    fn is_alias(&self) -> bool {
        self.version.is_empty() && FAMILIES.iter().any(|(_, aliases)| aliases.contains(&self.words.as_str()))
    }
}

/// Without who serves it, and without `[1m]`, `@date`, a quantisation, or Bedrock's `-v1:0`.
fn without_route(name: &str) -> &str {
    let is_effort = |part: &str| part == "medium" || is_in(VARIANTS, part);
    let mut name = name.rsplit('/').find(|part| !is_effort(part)).unwrap_or(name);
    while let Some((provider, rest)) = name.split_once(['.', ':'])
        && is_in(PROVIDERS, provider)
        && rest.starts_with(char::is_alphabetic)
    {
        name = rest;
    }
    if let Some((model, revision)) = name.rsplit_once("-v")
        && revision.split_once([':', '@']).is_some_and(|(major, minor)| is_number(major) && is_number(minor))
    {
        name = model;
    }
    let name = name.split(['[', '@']).next().unwrap_or(name);
    let is_quantisation =
        |rest: &str| matches!(rest.as_bytes(), [b'q', b'1'..=b'8', b'_', ..] | b"fp16" | b"bf16");
    let quantisation = name.match_indices(['-', ':', '.']).find(|(at, _)| is_quantisation(&name[at + 1..]));
    quantisation.map_or(name, |(at, _)| &name[..at])
}

/// `llama3.1:8b` is `llama`, `3`, `1` and `8b`.
fn parts(name: &str) -> Vec<&str> {
    let pieces = name.split(|c: char| !c.is_alphanumeric()).flat_map(|piece| {
        let word = piece.trim_end_matches(|c: char| c.is_ascii_digit());
        [word, &piece[word.len()..]]
    });
    pieces.filter(|part| !part.is_empty()).collect()
}

/// `20240806`, `2024-08-06`, `08-2024`, `05-20`, `0613` or `2411`.
fn drop_date(version: &mut Vec<&str>) {
    let within = |digits: &str, range: std::ops::RangeInclusive<u32>| {
        digits.len() == 2 && digits.parse().is_ok_and(|number| range.contains(&number))
    };
    let is_year = |year: &str| year.strip_prefix("20").is_some_and(|year| within(year, 20..=99));
    let is_day = |month, day| within(month, 1..=12) && within(day, 1..=31);
    let length = match version[..] {
        [.., year, month, day] if is_year(year) && is_day(month, day) => 3,
        [.., month, last] if is_day(month, last) || within(month, 1..=12) && is_year(last) => 2,
        [.., date] if date.len() == 8 && is_year(&date[..4]) => 1,
        [.., date] if date.len() == 4 => {
            let (first, second) = date.split_at(2);
            usize::from(is_day(first, second) || within(first, 23..=39) && within(second, 1..=12))
        }
        _ => 0,
    };
    version.truncate(version.len() - length);
}

fn is_number(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

fn is_in(list: &str, word: &str) -> bool {
    list.split(' ').any(|listed| listed == word)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each line is one model.
    const MODELS: &[&str] = &[
        "gpt-4o gpt-4o-2024-08-06 openai/GPT-4o openai:gpt-4o azure/gpt-4o-2024-11-20 chatgpt-4o-latest",
        "gpt-4o-mini gpt-4o-mini-2024-07-18 openrouter/openai/gpt-4o-mini:free",
        "gpt-4 gpt-4-0613 gpt-4-1106-preview",
        "gpt-4.1 gpt-4.1-2025-04-14",
        "gpt-5 gpt-5/high gpt-5[low]",
        "gpt-5-codex gpt-5-codex/medium",
        "claude-sonnet-4-5 claude-sonnet-4-5-20250929[1m] anthropic/claude-sonnet-4.5 claude-4.5-sonnet \
         us.anthropic.claude-sonnet-4-5-20250929-v1:0 claude-sonnet-4-5@20250929 sonnet-4.5",
        "claude-sonnet-4-0 claude-sonnet-4-20250514",
        "claude-3-5-sonnet-latest claude-3-5-sonnet-v2@20241022",
        "claude-opus-4-5",
        "gemini-2.5-flash models/gemini-2.5-flash-preview-05-20 gemini-2.5-flash-preview-09-2025",
        "gemini-2.0-flash-001 gemini-2.0-flash-exp",
        "gemini-2.5-flash-lite",
        "mistral-large-2411 mistral-large-latest",
        "mistral-medium",
        "qwen3:8b Qwen/Qwen3-8B ollama:qwen3:8b-q4_K_M /models/Qwen3-8B.Q8_0.gguf",
        "qwen3:32b",
        "deepseek-v3 deepseek-v3-0324 deepseek-v3:latest",
        "deepseek-v2",
        "model-1",
        "model-2",
        "1",
        "2",
    ];

    #[test]
    fn a_model_is_itself_under_any_name_and_no_other() {
        let names = || MODELS.iter().flat_map(|model| model.split(' ').map(move |name| (model, name)));
        for ((model, name), (other, other_name)) in
            names().flat_map(|one| names().map(move |other| (one, other)))
        {
            assert_eq!(is_same_model(name, other_name), model == other, "{name} and {other_name}");
        }
    }

    #[test]
    fn an_alias_is_any_model_of_its_family() {
        for (alias, model, is_same) in [
            ("sonnet", "claude-sonnet-5-6", true),
            ("sonnet[1m]", "global.anthropic.claude-sonnet-4-5-20250929-v1:0", true),
            ("opusplan", "claude-opus-5-6", true),
            ("flash", "gemini-2.5-flash", true),
            ("gemini-pro-latest", "gemini-2.5-pro", true),
            ("sonnet", "claude-opus-5-6", false),
            ("flash", "gemini-2.5-flash-lite", false),
        ] {
            assert_eq!(
                [is_same_model(alias, model), is_same_model(model, alias)],
                [is_same; 2],
                "{alias} {model}"
            );
        }
    }

    #[test]
    fn any_text_is_the_same_as_itself() {
        crate::fuzz::texts(MODELS, |name, _| assert!(is_same_model(name, name)));
    }
}
