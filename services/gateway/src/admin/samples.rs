//! Reads the Prometheus text that our own replicas write. A label's value may hold a `}`, as a route's does.

use std::collections::BTreeMap;

use seckill_contract::operations::Sample;

/// Values that JSON cannot hold, such as NaN, are left out.
pub(super) fn parse(text: &str) -> Vec<Sample> {
    text.lines().filter(|line| !line.starts_with('#')).filter_map(sample).collect()
}

fn sample(line: &str) -> Option<Sample> {
    let (series, value) = line.rsplit_once(' ')?;
    let value = value.parse().ok().filter(|value: &f64| value.is_finite())?;
    let (name, mut rest) = series.split_once('{').unwrap_or((series, ""));
    let mut labels = BTreeMap::new();
    while let Some((label, quoted)) = rest.split_once("=\"") {
        let text;
        (text, rest) = unquote(quoted)?;
        labels.insert(label.trim_start_matches(',').to_owned(), text);
    }
    Some(Sample { name: name.to_owned(), labels, value })
}

/// The text up to the closing quote, and what follows that.
fn unquote(quoted: &str) -> Option<(String, &str)> {
    let (mut text, mut chars) = (String::new(), quoted.chars());
    loop {
        match chars.next()? {
            '"' => return Some((text, chars.as_str())),
            '\\' => text.push(chars.next().map(|escaped| if escaped == 'n' { '\n' } else { escaped })?),
            plain => text.push(plain),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    #[test]
    fn labels_may_hold_braces_commas_spaces_and_quotes() {
        let text = "# TYPE up gauge 1\nup 1\n\nodd NaN\nseconds{route=\"/a/{id}, \\\"b\\\"\",le=\"+Inf\"} 2.5\n";
        let expected = json!([
            {"name": "up", "labels": {}, "value": 1.0},
            {"name": "seconds", "labels": {"route": "/a/{id}, \"b\"", "le": "+Inf"}, "value": 2.5},
        ]);
        assert_eq!(json!(super::parse(text)), expected);
    }

    proptest! {
        #[test]
        fn fuzzed_labels_read_back_as_written(
            labels in prop::collection::btree_map("[a-z_]{1,6}", "([\"\\\\\n{}=, n]|\\PC){0,12}", 0..4),
            value in prop::num::f64::NORMAL,
        ) {
            let escape = |text: &str| text.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n");
            let written = Vec::from_iter(labels.iter().map(|(name, text)| format!("{name}=\"{}\"", escape(text))));
            let read = super::parse(&format!("up{{{}}} {value}\n", written.join(",")));
            prop_assert_eq!(json!(read), json!([{"name": "up", "labels": labels, "value": value}]));
        }

        #[test]
        fn fuzzed_lines_give_at_most_one_finite_sample_each(text in "(up|[{}=,\"\\\\ #\n1]|=\"|NaN|inf|\\PC){0,24}") {
            let read = super::parse(&text);
            prop_assert!(read.len() <= text.lines().count() && read.iter().all(|sample| sample.value.is_finite()));
        }
    }
}
