//! The least that any gateway must do to refuse a purchase: check the token, give the answer an id, and time it.
//!
//! It looks at no path, key, ban, sale or limit, and keeps no decision. So what it costs is a floor under the gateway's.

use std::{
    cell::RefCell,
    time::{Instant, UNIX_EPOCH},
};

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD as BASE64};
use bytes::Bytes;
use hdrhistogram::Histogram;
use http::{
    HeaderMap, HeaderName, HeaderValue, Response, StatusCode,
    header::{AUTHORIZATION, CONTENT_TYPE},
};
use http_body_util::Full;
use ring::hmac;
use serde::Deserialize;

const OPENING: &[u8] = br#"{"code":409,"reason":"sold_out","message":"Sold out","requestId":""#;

pub(super) struct BareRefusal {
    key: hmac::Key,
    micros: RefCell<Histogram<u64>>,
}

#[derive(Deserialize)]
struct Claims<'a> {
    sub: &'a str,
    exp: u64,
}

impl BareRefusal {
    pub fn new(secret: &str) -> Self {
        let micros = Histogram::new_with_max(3_000_000, 1).expect("valid bounds").into();
        Self { key: hmac::Key::new(hmac::HMAC_SHA256, secret.as_bytes()), micros }
    }

    /// The request's `headers` become the answer's, which spares an allocation.
    pub fn answer(&self, mut headers: HeaderMap) -> Response<Full<Bytes>> {
        let (began, mut micros) = (Instant::now(), self.micros.borrow_mut());
        let status = self.verify(&headers).map_or(StatusCode::UNAUTHORIZED, |()| StatusCode::CONFLICT);
        let mut id = [b'0'; 24];
        hex::encode_to_slice(micros.len().to_be_bytes(), &mut id[8..]).expect("sixteen digits");
        let body = Bytes::from([OPENING, &id, b"\"}"].concat());
        let id = HeaderValue::from_maybe_shared(body.slice(OPENING.len()..OPENING.len() + id.len()));
        headers.clear();
        headers.insert(CONTENT_TYPE, const { HeaderValue::from_static("application/json") });
        headers.insert(const { HeaderName::from_static("x-request-id") }, id.expect("hexadecimal digits"));
        let mut response = Response::new(Full::new(body));
        (*response.status_mut(), *response.headers_mut()) = (status, headers);
        micros.saturating_record(began.elapsed().as_micros() as u64);
        response
    }

    fn verify(&self, headers: &HeaderMap) -> Option<()> {
        let token = str::from_utf8(headers.get(AUTHORIZATION)?.as_bytes()).ok()?.strip_prefix("Bearer ")?;
        let (signed, encoded) = token.rsplit_once('.')?;
        let (mut signature, mut json) = ([0; 32], [0; 192]);
        BASE64.decode_slice(encoded, &mut signature).ok()?;
        hmac::verify(&self.key, signed.as_bytes(), &signature).ok()?;
        let length = BASE64.decode_slice(signed.split_once('.')?.1, &mut json).ok()?;
        let Claims { sub, exp } = serde_json::from_slice(&json[..length]).ok()?;
        (!sub.is_empty() && UNIX_EPOCH.elapsed().ok()?.as_secs() < exp).then_some(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::generator::Signer;

    #[test]
    fn it_checks_the_token_and_gives_each_answer_an_id_of_its_own() {
        let refusal = BareRefusal::new("ours");
        let answers = ["ours", "theirs"].map(|secret| {
            let token = Signer::new(secret).bearer("buyer").parse().unwrap();
            refusal.answer(HeaderMap::from_iter([(AUTHORIZATION, token)]))
        });
        assert_eq!(answers.each_ref().map(|answer| answer.status().as_u16()), [409, 401]);
        assert_ne!(answers[0].headers()["x-request-id"], answers[1].headers()["x-request-id"]);
    }
}
