//! The one place where a refusal becomes a response: the contract's body, in the caller's language, with its id.

use std::{io::Write, sync::LazyLock};

use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use http::{
    HeaderMap, HeaderName, HeaderValue, StatusCode,
    header::{ACCEPT_LANGUAGE, CONTENT_TYPE, RETRY_AFTER, WWW_AUTHENTICATE},
};
use seckill_contract::{
    error::{Language, Problem, Reason},
    operations::Step,
};
use seckill_resilience::CallError;

use crate::request_id::RequestId;

pub(super) const REQUEST_ID: HeaderName = HeaderName::from_static("x-request-id");

/// A handler's error. It travels outward, first as an extension of the response, until a layer renders it.
#[derive(Clone, Debug)]
pub(crate) struct Refused {
    pub problem: Problem,
    /// For a purchase, the check that refused it.
    pub step: Option<Step>,
}

/// Marks a purchase's refusal with the check that made it.
pub(crate) trait AtStep<T> {
    fn at(self, step: Step) -> Result<T, Refused>;
}

impl<T, E: Into<Problem>> AtStep<T> for Result<T, E> {
    fn at(self, step: Step) -> Result<T, Refused> {
        self.map_err(|refusal| Refused { problem: refusal.into(), step: Some(step) })
    }
}

impl From<Problem> for Refused {
    fn from(problem: Problem) -> Self {
        Self { problem, step: None }
    }
}

impl From<Reason> for Refused {
    fn from(reason: Reason) -> Self {
        Problem::from(reason).into()
    }
}

impl From<CallError> for Refused {
    fn from(error: CallError) -> Self {
        Problem::from(error).into()
    }
}

impl IntoResponse for Refused {
    fn into_response(self) -> Response {
        (status(self.problem.reason), axum::Extension(self)).into_response()
    }
}

/// `headers` is filled and sent. A request's own map, once cleared, spares the allocation of a new one.
pub(super) fn render(problem: &Problem, language: Language, id: RequestId, mut headers: HeaderMap) -> Response {
    if let Some(seconds) = problem.retry_after_seconds() {
        headers.insert(RETRY_AFTER, number(seconds));
    }
    if problem.reason == Reason::Unauthorized {
        headers.insert(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
    }
    let (body, id) = body(problem, language, id);
    headers.insert(CONTENT_TYPE, const { HeaderValue::from_static("application/json") });
    headers.insert(REQUEST_ID, id);
    let mut response = Response::new(body.into());
    *response.status_mut() = status(problem.reason);
    *response.headers_mut() = headers;
    response
}

/// The language that `Accept-Language` ranks highest, of the two that are spoken.
pub(super) fn language(headers: &HeaderMap) -> Language {
    let Some(offer) = headers.get(ACCEPT_LANGUAGE).and_then(|value| value.to_str().ok()) else {
        return Language::English;
    };
    let mut best = (Language::English, 0.0);
    for range in offer.split(',') {
        let (tag, weight) = range.split_once(';').unwrap_or((range, ""));
        let weight = weight.split_once('=').and_then(|(_, q)| q.trim().parse().ok()).unwrap_or(1.0);
        let language = match tag.trim().split(['-', '_']).next().unwrap_or_default() {
            tag if tag.eq_ignore_ascii_case("zh") => Language::Chinese,
            tag if tag.eq_ignore_ascii_case("en") => Language::English,
            _ => continue,
        };
        if weight > best.1 {
            best = (language, weight);
        }
    }
    best.0
}

/// The body, and the request id as a header. For the everyday refusals both share one buffer, filled without serde.
fn body(problem: &Problem, language: Language, id: RequestId) -> (Bytes, HeaderValue) {
    static OPENINGS: LazyLock<Vec<[Vec<u8>; 2]>> = LazyLock::new(|| {
        let both = |&reason| [Language::English, Language::Chinese].map(|language| opening(reason, language));
        Reason::ALL.iter().map(both).collect()
    });
    if problem.detail.is_some() || problem.order_id.is_some() {
        let body = serde_json::to_vec(&problem.body(language, &id.to_string())).expect("plain data");
        return (body.into(), id.header());
    }
    let opening = &OPENINGS[problem.reason as usize][language as usize];
    let body = Bytes::from(match problem.limit {
        None => [opening, br#"","requestId":""#.as_slice(), &id.text(), b"\"}"].concat(),
        Some(limit) => {
            let mut body = Vec::with_capacity(320);
            body.extend(opening);
            let (words, count, period) = (limit.in_words(language), limit.count, limit.period_ms);
            write!(body, r#"{words}","limit":{{"count":{count},"periodMs":{period}}},"requestId":""#).expect("memory");
            body.extend(id.text().iter().chain(b"\"}"));
            body
        }
    });
    let end = body.len() - 2;
    let id = HeaderValue::from_maybe_shared(body.slice(end - RequestId::LENGTH..end)).expect("hexadecimal digits");
    (body, id)
}

/// An error body up to the end of the reason's message, without the closing quote.
fn opening(reason: Reason, language: Language) -> Vec<u8> {
    let (code, message) = (reason.status(), serde_json::Value::from(reason.message(language)));
    let mut body = format!(r#"{{"code":{code},"reason":"{reason}","message":{message}"#).into_bytes();
    body.pop();
    body
}

fn number(seconds: u64) -> HeaderValue {
    static SMALL: LazyLock<Vec<&str>> = LazyLock::new(|| (0..=60).map(|n: u8| &*n.to_string().leak()).collect());
    SMALL.get(seconds as usize).map_or_else(|| seconds.into(), |text| HeaderValue::from_static(text))
}

fn status(reason: Reason) -> StatusCode {
    StatusCode::from_u16(reason.status()).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR)
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use proptest::prelude::*;
    use seckill_resilience::Limit;

    use super::*;
    use crate::request_id::RequestIds;

    #[test]
    fn the_quick_body_is_what_serde_would_write() {
        let id = RequestIds::new("test").next();
        let limited = Problem::from(Reason::UserLimit).with_limit(&Limit::new(5, Duration::from_secs(60)));
        for problem in Reason::ALL.iter().map(|&reason| Problem::from(reason)).chain([limited]) {
            for language in [Language::English, Language::Chinese] {
                let expected = serde_json::to_vec(&problem.body(language, &id.to_string())).unwrap();
                assert_eq!(body(&problem, language, id), (expected.into(), id.header()));
            }
        }
    }

    #[test]
    fn the_language_is_the_one_ranked_highest() {
        let of = |offer| language(&HeaderMap::from_iter([(ACCEPT_LANGUAGE, HeaderValue::from_static(offer))]));
        for offer in ["zh", "ZH-cn,zh;q=0.9,en;q=0.8", "fr, zh-TW;q=0.5", "en;q=0.2, zh;q=0.7"] {
            assert_eq!(of(offer), Language::Chinese, "{offer}");
        }
        for offer in ["", "*", "en-US,zh", "zh;q=0", "zhx", "en, zh;q=0.9"] {
            assert_eq!(of(offer), Language::English, "{offer}");
        }
    }

    proptest! {
        #[test]
        fn fuzzed_languages_around_ours_do_not_change_the_choice(
            others in prop::collection::vec("[ -~&&[^,]]{0,10}", 3),
            (chinese, english) in (0..=10_u8, 0..=10_u8),
        ) {
            let weight = |tenths| f64::from(tenths) / 10.0;
            let others = Vec::from_iter(others.iter().map(|other| format!("x{other}")));
            let (zh, en) = (format!("zh-CN;q={}", weight(chinese)), format!(" EN ; q={}", weight(english)));
            let offer = [&*others[0], &en, &others[1], &zh, &others[2]].join(",");
            let chosen = language(&HeaderMap::from_iter([(ACCEPT_LANGUAGE, offer.parse().unwrap())]));
            prop_assert_eq!(chosen == Language::Chinese, chinese > english);
        }
    }
}
