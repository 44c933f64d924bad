//! Finding the verdict in a reply. Nothing is repaired or defaulted, and an echo is never a verdict.

use std::borrow::Cow;

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::formats::json_schema::whole_value;

/// Each is a search of the whole prompt.
const MOST_ECHOES: usize = 100;
const MOST_QUOTED: usize = 16_000;

/// The schema of `T` in the form that strict servers take: one piece, every field required.
pub fn schema<T: JsonSchema>() -> Value {
    let settings = SchemaSettings::draft07().for_serialize().with(|settings| {
        settings.inline_subschemas = true;
        settings.meta_schema = None;
    });
    let mut schema = settings.into_generator().into_root_schema_for::<T>().to_value();
    tighten(&mut schema);
    schema
}

fn tighten(schema: &mut Value) {
    match schema {
        Value::Object(fields) => {
            if fields.get("properties").is_some_and(Value::is_object) {
                fields.insert("additionalProperties".to_owned(), false.into());
            }
            // Rust's names for number widths mean nothing to a server, and some refuse them.
            fields.retain(|name, value| !(name == "format" && value.is_string()));
            // Some refuse a default too, and a required field has no use for one.
            fields.retain(|name, value| name != "default" || value.is_object());
            fields.values_mut().for_each(tighten);
        }
        Value::Array(items) => items.iter_mut().for_each(tighten),
        _ => {}
    }
}

/// A user's schema in that form, unless it would then allow less than they meant: it must be an object, and each
/// object in it must require all its fields.
pub fn strict(schema: &Value) -> Option<Value> {
    fn is_closed(schema: &Value) -> bool {
        const KNOWN: [&str; 7] = ["type", "properties", "required", "items", "enum", "description", "title"];
        let Some(keywords) = schema.as_object().filter(|keywords| keywords.contains_key("type")) else {
            return false;
        };
        let is_required =
            |name: &String| schema["required"].as_array().is_some_and(|all| all.contains(&name[..].into()));
        let is_known = |(name, value): (&String, &Value)| {
            KNOWN.contains(&&**name) || name == "additionalProperties" && *value == false
        };
        keywords.iter().all(is_known)
            && match (schema["type"].as_str(), schema["properties"].as_object()) {
                (Some("object"), Some(fields)) => {
                    fields.iter().all(|(name, field)| is_required(name) && is_closed(field))
                }
                (Some("array"), _) => is_closed(&schema["items"]),
                (kind, _) => kind.is_some_and(|kind| kind != "object"),
            }
    }
    let mut schema = (schema["type"] == "object" && is_closed(schema)).then(|| schema.clone())?;
    tighten(&mut schema);
    Some(schema)
}

/// Like `extract`, where a list or any other value will do if it is the whole reply or its last code block.
pub fn extract_any(
    reply: &str,
    prompt: &str,
    check: impl Fn(&Value) -> Result<(), String>,
) -> Result<Value, String> {
    let last_block = reply.rsplit("```").nth(1).filter(|block| !prompt.contains(block));
    match [Some(reply), last_block].into_iter().flatten().find_map(|text| whole_value(text).ok()) {
        Some(value) if !value.is_object() => {
            check(&value).map(|()| value).map_err(|error| format!("the JSON does not fit: {error}"))
        }
        _ if objects(reply).next().is_none() => {
            Err("the reply holds no JSON: give the value alone or in a code block, and a text in quotes"
                .to_owned())
        }
        _ => extract(reply, prompt, check),
    }
}

/// The one object in `reply` that is a `T` and passes `check`, or what is wrong, in words for the agent.
pub fn extract<T: DeserializeOwned>(
    reply: &str,
    prompt: &str,
    check: impl Fn(&T) -> Result<(), String>,
) -> Result<Value, String> {
    let whole = reply.trim().trim_matches('`').trim_start_matches("json").trim();
    let is_echo = |text: &str| text != whole && prompt.contains(text);
    let (mut verdict, mut last, mut echoes) = (None, None, 0);
    for found in objects(reply) {
        last = Some(found.map(|(text, value)| {
            let fit = serde_json::from_str(text).map_err(|e| e.to_string()).and_then(|v| check(&v));
            (text, value, fit)
        }));
        // Only what fits is sought in the prompt: an echo of a long one may hold a great many objects.
        let Some(Ok((text, value, Ok(())))) = &last else { continue };
        if verdict.as_ref() == Some(value) {
            continue;
        } else if is_echo(text) {
            echoes += 1;
        } else if verdict.replace(value.clone()).is_some() {
            return Err("the reply holds more than one verdict".to_owned());
        }
        if echoes > MOST_ECHOES {
            return Err(format!("the reply repeats over {MOST_ECHOES} verdicts from the prompt"));
        }
    }
    verdict.ok_or_else(|| match last {
        None => "the reply holds no JSON object".to_owned(),
        Some(Err(error)) => format!("the reply is not valid JSON: {error}"),
        Some(Ok((text, _, Err(error)))) if !is_echo(text) => format!("the JSON does not fit: {error}"),
        Some(Ok(_)) => "the reply only repeats JSON from the prompt".to_owned(),
    })
}

/// A reply that did not fit, for a second call that has no memory of it. A long one loses its middle.
pub fn quote(reply: &str) -> String {
    let mut text = reply.trim().to_owned();
    if text.len() > MOST_QUOTED {
        let middle =
            text.floor_char_boundary(MOST_QUOTED / 2)..text.ceil_char_boundary(text.len() - MOST_QUOTED / 2);
        text.replace_range(middle, "\n[The middle is left out.]\n");
    }
    format!("<last-reply>\n{text}\n</last-reply>")
}

/// The second reply less any echo of the quoted first, whose cut may have left a verdict that fits.
pub fn without<'a>(quoted: &str, reply: &'a str) -> Cow<'a, str> {
    if quoted.is_empty() { reply.into() } else { reply.replace(quoted, "").into() }
}

/// The outermost JSON objects in `text`, and the errors of those that begin like one and are not.
fn objects(mut text: &str) -> impl Iterator<Item = serde_json::Result<(&str, Value)>> {
    std::iter::from_fn(move || {
        let opens_object = |(at, _): &(usize, &str)| text[at + 1..].trim_start().starts_with(['"', '}']);
        text = &text[text.match_indices('{').find(opens_object)?.0..];
        let mut values = serde_json::Deserializer::from_str(text).into_iter::<Value>();
        let parsed = values.next()?;
        // Going on from the error, not from the next brace, keeps the inside of a broken object from counting.
        let length = match &parsed {
            Ok(_) => values.byte_offset(),
            Err(error) => {
                let lines: usize = text.split_inclusive('\n').take(error.line() - 1).map(str::len).sum();
                (lines + error.column()).saturating_sub(1).max(1)
            }
        };
        let (object, rest) = text.split_at(text.ceil_char_boundary(length));
        text = rest;
        Some(parsed.map(|value| (object, value)))
    })
}

#[cfg(test)]
mod tests {
    use serde::Deserialize;
    use serde_json::json;

    use super::*;

    #[derive(Deserialize, JsonSchema)]
    struct Score {
        score: u32,
    }

    fn score(reply: &str, prompt: &str) -> Result<Value, String> {
        extract(
            reply,
            prompt,
            |verdict: &Score| if verdict.score <= 10 { Ok(()) } else { Err("too high".into()) },
        )
    }

    #[test]
    fn bare_fenced_and_embedded_json_all_count() {
        for reply in [
            "{\"score\": 7}",
            "```json\r\n{\"score\": 7}\r\n```",
            "With {braces}, \"quotes\" and 选择 {\"other\": 1}:\n{\n\"score\": 7} is my verdict {\"",
        ] {
            assert_eq!(score(reply, ""), Ok(json!({"score": 7})), "{reply}");
        }
    }

    #[test]
    fn nothing_is_repaired_or_guessed() {
        for (reply, cause) in [
            ("I am done. COMPLETE", "no JSON object"),
            ("{\"score\": \"7\"}", "does not fit"),
            ("{\"score\": 11}", "too high"),
            ("{\"score\": 7,}", "not valid JSON"),
            ("{\"score\": 1, \"score\": 9}", "duplicate"),
            ("{\"draft\": {\"score\": 7}", "not valid JSON"),
            ("{\"score\": 1} or {\"score\": 9}", "more than one"),
        ] {
            let error = score(reply, "").unwrap_err();
            assert!(error.contains(cause), "{reply}: {error}");
        }
    }

    #[test]
    fn an_echo_is_never_a_verdict() {
        let prompt = "Judge this text: {\"score\": 10}\n";
        assert_eq!(score(prompt, prompt).unwrap_err(), "the reply only repeats JSON from the prompt");
        assert_eq!(score(&format!("{prompt}{{\"score\": 2}}"), prompt), Ok(json!({"score": 2})));
    }

    #[test]
    fn an_echo_of_a_long_table_is_searched_once() {
        let prompt: String = (0..100_000).map(|row| format!("{{\"row\": {row}}}\n")).collect();
        assert_eq!(score(&prompt, &prompt).unwrap_err(), "the reply only repeats JSON from the prompt");
    }

    #[test]
    fn a_quoted_reply_is_bounded_and_its_echo_is_no_verdict() {
        let padding = "é".repeat(MOST_QUOTED);
        let quoted = quote(&format!("{padding}{{\"score\": 1}}{padding}{{\"score\": 9}}"));
        assert!(quoted.len() < MOST_QUOTED + 100 && score(&quoted, "").is_ok());
        assert!(score(&without(&quoted, &format!("Again: {quoted}")), "").is_err());
    }

    #[test]
    fn a_schema_is_strict() {
        let schema = schema::<Score>();
        assert_eq!(schema["required"], json!(["score"]));
        assert_eq!(schema["additionalProperties"], false);
        assert_eq!(schema["properties"]["score"], json!({"type": "integer", "minimum": 0}));
    }

    #[test]
    fn a_users_schema_is_enforced_only_if_that_narrows_nothing_that_they_named() {
        let with = |required: Value| json!({ "type": "object", "required": required, "properties": { "a": { "type": "string" } } });
        assert_eq!(strict(&with(json!(["a"]))).unwrap()["additionalProperties"], false);
        for loose in [
            with(json!([])),
            json!({ "type": "object" }),
            json!({ "type": "array", "items": with(json!(["a"])) }),
        ] {
            assert_eq!(strict(&loose), None, "{loose}");
        }
        assert_eq!(extract_any("So:\n```json\n[{\"a\": 1}]\n```", "", |_| Ok(())), Ok(json!([{ "a": 1 }])));
    }

    #[test]
    fn megabytes_of_one_thing_hold_no_verdict() {
        for piece in ["{", "{ ", "{\"", "{\"a\":", "{\"a\":[", "{}", "{\"\n", "{\"\\"] {
            assert!(score(&piece.repeat((1 << 19) / piece.len()), "").is_err(), "{piece}");
        }
        let prompt: String = (0..100_000).map(|row| format!("{{\"score\": 1, \"row\": {row}}}\n")).collect();
        assert!(score(&prompt, &prompt).unwrap_err().contains("over 100 verdicts"));
    }

    #[test]
    fn a_verdict_is_text_of_the_reply_and_never_of_an_echo() {
        let samples =
            ["So: {\"score\": 7, \"why\": {\"a\": [\"}\"]}} {\"x\": 1}", "```json\n{\"score\": 3}\n```"];
        crate::fuzz::texts(&samples, |reply, _| {
            if let Ok(verdict) = score(reply, "") {
                let at =
                    |(start, _)| serde_json::Deserializer::from_str(&reply[start..]).into_iter().next()?.ok();
                assert!(reply.match_indices('{').filter_map(at).any(|written: Value| written == verdict));
                assert!(verdict["score"].as_u64().is_some_and(|score| score <= 10));
            }
            let prompt = format!("Judge this:\n{reply}");
            assert!(score(&prompt, &prompt).is_err());
        });
    }
}
