//! Signs buyers' tokens here, so that a million buyers cost the gateways no sign-ins.

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD as BASE64};
use ring::hmac;

pub(crate) struct Signer {
    key: hmac::Key,
    header: String,
    /// The claims, from the end of the buyer's id.
    closing: String,
}

impl Signer {
    pub fn new(secret: &str) -> Self {
        Self {
            key: hmac::Key::new(hmac::HMAC_SHA256, secret.as_bytes()),
            header: BASE64.encode(r#"{"alg":"HS256","typ":"JWT"}"#),
            closing: format!(r#"","exp":{}}}"#, chrono::Utc::now().timestamp() + 2 * 86_400),
        }
    }

    /// The value of `Authorization`. `buyer` must need no escaping in JSON.
    pub fn bearer(&self, buyer: &str) -> String {
        let mut value = String::new();
        self.write_bearer(buyer, &mut value);
        value
    }

    /// Appends [`Self::bearer`] to `text`.
    pub fn write_bearer(&self, buyer: &str, text: &mut String) {
        text.push_str("Bearer ");
        let token = text.len();
        text.extend([&self.header, "."]);
        BASE64.encode_string([r#"{"sub":""#, buyer, &self.closing].concat(), text);
        let signature = hmac::sign(&self.key, &text.as_bytes()[token..]);
        text.push('.');
        BASE64.encode_string(signature, text);
    }
}
