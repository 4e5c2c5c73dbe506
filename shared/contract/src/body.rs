//! Reads JSON that a person may have typed. A mistake is told by its field and its cause, in plain words; only text that
//! is not JSON at all gets a line and a column.

use chrono::NaiveDateTime;
use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_path_to_error::{Path, Segment};

use crate::error::Problem;

/// Names are quoted from what the sender chose, which may be long.
const MAX_CHARACTERS: usize = 400;
const TIME_FORM: &str = "must be a date, a time and a time zone, as in 2030-03-01T10:00:00+08:00";
const NO_TIME_ZONE: &str = "has no time zone: add Z for UTC, or an offset such as +08:00";

/// A byte-order mark is skipped, and a blank body reads as `{}`. The top level must be an object.
pub fn parse<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, Problem> {
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    let bytes = match bytes.trim_ascii_start().first() {
        None => b"{}",
        Some(b'{') => bytes,
        // serde would otherwise fill a struct from an array, by position.
        Some(_) => return Err(Problem::invalid("the body must be a JSON object")),
    };
    let mut reader = serde_json::Deserializer::from_slice(bytes);
    let read = serde_path_to_error::deserialize(&mut reader);
    if read.is_ok() {
        reader.end().map_err(malformed)?;
    }
    read.map_err(|error| serde_json::from_slice(bytes).map_or_else(malformed, |document| mistake(&error, &document)))
}

/// As [`parse`], for a document that is already known to be JSON.
pub fn from_value<T: DeserializeOwned>(document: &Value) -> Result<T, Problem> {
    serde_path_to_error::deserialize(document).map_err(|error| mistake(&error, document))
}

/// What serde, or a parser behind it, says of one value, reworded to follow the field's name.
pub fn plain_words(message: &str) -> String {
    let starts = |openings: &[&str]| openings.iter().any(|opening| message.starts_with(opening));
    let expected = message.rsplit_once(", expected ").map_or("", |(_, expected)| expected);
    let choices = expected.trim_start_matches("one of ").replace('`', "").replace(" or ", ", ");
    let words = match () {
        _ if starts(&["missing field"]) => "is required",
        _ if starts(&["duplicate field"]) => "is given twice",
        _ if starts(&["unknown field"]) => &format!("is not a known field; the fields are {choices}"),
        _ if starts(&["unknown variant"]) => &format!("must be one of: {choices}"),
        _ if starts(&["invalid value: integer `-"]) && expected.starts_with('u') => "cannot be negative",
        _ if starts(&["invalid value: integer", "number too "]) => "is out of range",
        _ if starts(&["invalid type", "invalid value", "invalid length"]) => kind(expected),
        _ if starts(&["invalid digit", "cannot parse integer"]) => kind("i64"),
        _ if starts(&["premature end", "trailing input", "input ", "no possible date"]) => TIME_FORM,
        _ if starts(&["expected "]) => kind(""),
        _ => message,
    };
    words.chars().take(MAX_CHARACTERS).collect()
}

fn kind(expected: &str) -> &'static str {
    match expected {
        "i32" | "i64" | "u16" | "u32" | "u64" | "usize" => "must be a whole number, with no quotes or decimal point",
        "f64" => "must be a number",
        "a string" => "must be text",
        "a boolean" => "must be true or false",
        "a sequence" => "must be a list",
        _ if expected == "a map" || expected.starts_with("struct ") => "must be an object",
        _ if expected.contains("date") => TIME_FORM,
        _ => "is not one of the allowed values",
    }
}

fn malformed(error: serde_json::Error) -> Problem {
    Problem::invalid(format!("the body is not valid JSON, at line {}, column {}", error.line(), error.column()))
}

fn mistake(error: &serde_path_to_error::Error<serde_json::Error>, document: &Value) -> Problem {
    let (path, error) = (error.path(), error.inner());
    let message = error.to_string();
    let message = message.trim_end_matches(&format!(" at line {} column {}", error.line(), error.column()));

    let mut names: Vec<String> = path.iter().map(Segment::to_string).collect();
    // These are said of the object, and quote the field.
    if message.starts_with("missing field") || message.starts_with("duplicate field") {
        names.extend(message.split('`').nth(1).map(str::to_owned));
    }
    let field: String = names.join(".").chars().take(MAX_CHARACTERS).collect();
    let cause = plain_words(message);
    let cause = if cause == TIME_FORM && is_local_time(document, path) { NO_TIME_ZONE } else { &cause };
    Problem::invalid(if field.is_empty() { cause.to_owned() } else { format!("{field}: {cause}") })
}

fn is_local_time(document: &Value, path: &Path) -> bool {
    let text = path.iter().fold(document, |value, name| &value[name.to_string()]).as_str().unwrap_or_default();
    let text = text.trim().replace(' ', "T");
    ["%FT%T%.f", "%FT%R"].iter().any(|form| NaiveDateTime::parse_from_str(&text, form).is_ok())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;
    use crate::{error::Language, fault_injection::FaultBody, orders::PurchaseBody, sales::SaleBody};

    /// The mistake in English, once it is known to have a translation.
    fn told<T: DeserializeOwned>(body: impl ToString) -> String {
        let problem = parse::<T>(body.to_string().as_bytes()).err().unwrap();
        let chinese = problem.body(Language::Chinese, "").message;
        let english = problem.detail.unwrap();
        assert!(!chinese.contains(english.split_once(": ").map_or(&*english, |(_, cause)| cause)), "{chinese}");
        english
    }

    #[test]
    fn a_body_saved_on_windows_reads_like_a_clean_one() {
        let typed = parse::<PurchaseBody>("\u{feff}{\r\n\"quantity\": 2,\r\n\"couponCode\": \" vip \"}\r\n".as_bytes());
        assert_eq!(typed, parse(br#"{"quantity":2,"couponCode":"VIP"}"#));
        assert_eq!(typed.unwrap().quantity.get(), 2);
    }

    #[test]
    fn a_mistake_names_its_field_and_its_cause_in_both_languages() {
        for (field, value, cause) in [
            ("startsAt", json!("2030-03-01T10:00:00"), NO_TIME_ZONE),
            ("startsAt", json!("2030-03-01 10:00"), NO_TIME_ZONE),
            ("startsAt", json!("2030-03-01"), TIME_FORM),
            ("startsAt", json!("2030-02-30T10:00:00Z"), TIME_FORM),
            ("startsAt", json!("tomorrow"), TIME_FORM),
            ("startsAt", json!(1_900_000_000), TIME_FORM),
            ("title", json!("  "), "a title cannot be blank"),
            ("title", json!(7), "must be text"),
            ("stock", json!("7"), "must be a whole number, with no quotes or decimal point"),
            ("stock", json!(1.5), "must be a whole number, with no quotes or decimal point"),
            ("priceCents", json!(-1), "cents must be a whole number from 0 to 10^15"),
            ("payWithinSeconds", json!(1_i64 << 40), "is out of range"),
            ("captcha", json!("yes"), "must be true or false"),
        ] {
            assert_eq!(told::<SaleBody>(json!({field: value})), format!("{field}: {cause}"));
        }
        for (body, mistake) in [
            (r#"{"couponCode": "WEL COME"}"#, "couponCode: a coupon code cannot contain spaces"),
            (r#"{"quantity": 0}"#, "quantity: a quantity must be a whole number from 1 to 10000"),
            (r#"{"quantity": 1, "quantity": 1}"#, "quantity: is given twice"),
            (r#"{"captcha": {"answer": "1"}}"#, "captcha.challenge: is required"),
            (r#"{"captcha": {"x": 1}}"#, "captcha.x: is not a known field; the fields are challenge, answer"),
            (r#"{"captcha": 1}"#, "captcha: must be an object"),
        ] {
            assert_eq!(told::<PurchaseBody>(body), mistake);
        }
        assert_eq!(told::<FaultBody>(r#"{"kind": "up"}"#), "kind: must be one of: down, frozen, slow");
        assert_eq!(told::<FaultBody>(r#"{"kind": 1}"#), "kind: is not one of the allowed values");
        assert_eq!(told::<FaultBody>(r#"{"seconds": -1}"#), "seconds: cannot be negative");
    }

    #[test]
    fn only_malformed_json_gets_a_line_and_a_column() {
        assert_eq!(told::<PurchaseBody>("{\n\"quantity\" 1}"), "the body is not valid JSON, at line 2, column 12");
        assert_eq!(told::<PurchaseBody>("{} x"), "the body is not valid JSON, at line 1, column 4");
    }

    /// A field that some body knows, or nearly, with a value of any type.
    const FIELD: &str = r#""(quantity|couponCode|captcha|title|stock|startsAt|priceCents|kind|[a-z`:.]{0,3}|\PC)":(null|true|\[1?\]|\{("(answer|x)":1)?\}|-?[0-9]{1,22}(\.5|e400)?|"(2030-0[1-3]-3[01][T ]10:00(:00)?Z?|\\u0000|\\ud800|[ a-z`,]{0,5}|\PC)")"#;

    proptest! {
        #[test]
        fn fuzzed_bodies_are_read_as_serde_reads_them_or_refused_in_few_words(
            fields in prop::collection::vec(FIELD, 0..3),
            end in "[} \n]?",
        ) {
            fn check<T: DeserializeOwned + std::fmt::Debug>(text: &str) {
                let read = parse::<T>(format!("\u{feff}\r\n{text}").as_bytes());
                let by_serde = serde_json::from_str::<T>(text).ok();
                assert_eq!(format!("{:?}", read.as_ref().ok()), format!("{by_serde:?}"));
                for language in [Language::English, Language::Chinese] {
                    let message = read.as_ref().err().map(|problem| problem.body(language, "").message);
                    assert!(message.is_none_or(|it| it.chars().count() < 3 * MAX_CHARACTERS && !it.contains(" at line 2 ")));
                }
            }
            let text = format!("{{{}}}{end}", fields.join(","));
            check::<PurchaseBody>(&text);
            check::<SaleBody>(&text);
            check::<FaultBody>(&text);
        }
    }
}
