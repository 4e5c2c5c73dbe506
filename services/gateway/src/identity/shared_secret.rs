//! HS256 tokens. Checking one is the largest cost of a refusal, so the usual shape of token takes a lean path that
//! allocates nothing. Every other shape goes to `jsonwebtoken`, and a test holds the two to the same answers.
//!
//! The lean path gives 31% more `429`s a second on one core: 38,481 against 29,356 in `seckill bench refusals`.

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD as BASE64};
use chrono::{TimeDelta, Utc};
use jsonwebtoken::{Algorithm, DecodingKey, Validation};
use ring::hmac;
use seckill_contract::{BuyerId, Time};
use serde::{Deserialize, Serialize};

use super::{Buyer, Cause, Claims, Scratch, validation};

/// `{"alg":"HS256","typ":"JWT"}`, the same the other way round, and `{"alg":"HS256"}`.
const USUAL_HEADERS: [&str; 3] =
    ["eyJhbGciOiJIUzI1NiIsInR5cCI6IkpXVCJ9.", "eyJ0eXAiOiJKV1QiLCJhbGciOiJIUzI1NiJ9.", "eyJhbGciOiJIUzI1NiJ9."];
const SIGNATURE_CHARACTERS: usize = 43;
const SESSION: TimeDelta = TimeDelta::hours(12);

pub(super) struct SharedSecret {
    prepared: hmac::Key,
    key: DecodingKey,
    validation: Validation,
}

#[derive(Serialize, Deserialize)]
struct UsualClaims<'a> {
    sub: &'a str,
    exp: u64,
    #[serde(default, skip_serializing)]
    nbf: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    tier: Option<&'a str>,
}

impl SharedSecret {
    /// No audience is checked: whoever holds the secret signs for this system alone.
    pub fn new(secret: &[u8], leeway: u64) -> anyhow::Result<Self> {
        Ok(Self {
            prepared: hmac::Key::new(hmac::HMAC_SHA256, secret),
            key: DecodingKey::from_secret(secret)?,
            validation: validation(Algorithm::HS256, leeway),
        })
    }

    pub fn verify<'a>(&self, token: &[u8], scratch: &'a mut Scratch, now: Time) -> Result<Buyer<'a>, Cause> {
        let Some((signed, claims, signature)) = usual_parts(token, scratch) else {
            return Claims::decode(token, &self.key, &self.validation)?.buyer();
        };
        hmac::verify(&self.prepared, signed, &signature).map_err(|_| Cause::Signature)?;
        match now.timestamp() as u64 {
            now if now >= claims.exp => Err(Cause::Expired),
            now if now + self.validation.leeway < claims.nbf => Err(Cause::NotYetValid),
            _ => Ok(Buyer { id: claims.sub.into(), tier: claims.tier.map(Into::into) }),
        }
    }

    pub fn sign(&self, buyer: &BuyerId, tier: Option<&str>) -> String {
        let claims = UsualClaims { sub: buyer.as_str(), exp: (Utc::now() + SESSION).timestamp() as u64, nbf: 0, tier };
        self.seal(USUAL_HEADERS[0].to_owned() + &BASE64.encode(serde_json::to_vec(&claims).expect("plain data")))
    }

    fn seal(&self, signed: String) -> String {
        format!("{signed}.{}", BASE64.encode(hmac::sign(&self.prepared, signed.as_bytes())))
    }
}

/// What was signed, the claims and the signature; nothing if the token is long, or has escapes or other oddities.
fn usual_parts<'t, 'a>(token: &'t [u8], scratch: &'a mut Scratch) -> Option<(&'t [u8], UsualClaims<'a>, [u8; 32])> {
    let (signed, encoded) = token.split_at(token.len().checked_sub(SIGNATURE_CHARACTERS)?);
    let signed = signed.strip_suffix(b".")?;
    let payload = USUAL_HEADERS.iter().find_map(|header| signed.strip_prefix(header.as_bytes()))?;
    let mut signature = [0; 32];
    BASE64.decode_slice(encoded, &mut signature).ok()?;
    let length = BASE64.decode_slice(payload, scratch).ok()?;
    let payload = std::str::from_utf8(&scratch[..length]).ok().filter(|json| json.starts_with('{'))?;
    Some((signed, serde_json::from_str(payload).ok()?, signature))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn token(secret: &SharedSecret, header: &str, claims: &str) -> String {
        secret.seal(format!("{}.{}", BASE64.encode(header), BASE64.encode(claims)))
    }

    /// Whether the token is accepted, once both ways of checking have agreed.
    fn accepted(secret: &SharedSecret, token: &[u8]) -> bool {
        let library = Claims::decode(token, &secret.key, &secret.validation).and_then(Claims::buyer).ok();
        assert_eq!(secret.verify(token, &mut [0; _], Utc::now()).ok(), library, "{}", token.escape_ascii());
        library.is_some()
    }

    #[test]
    fn the_lean_check_agrees_with_the_library_on_good_and_bad_tokens() {
        let (secret, other) = (SharedSecret::new(b"ours", 30).unwrap(), SharedSecret::new(b"theirs", 30).unwrap());
        let now = Utc::now().timestamp();
        let long = format!(r#"{{"sub":"a","exp":LATER,"more":"{}"}}"#, "x".repeat(500));
        let claims = [
            (true, r#"{"sub":"a","exp":LATER}"#),
            (true, r#"{"exp":LATER,"tier":"vip","sub":"买家","nbf":NOW,"aud":"x","iat":1}"#),
            (true, r#"{"sub":"\u4e70\"","exp":LATER.5,"tier":3}"#),
            (true, &long),
            (true, r#"{"sub":"a","exp":LATER,"nbf":SOON}"#),
            (false, r#"{"sub":"a","exp":NOW}"#),
            (false, r#"{"sub":"a","exp":-1}"#),
            (false, r#"{"sub":"a","exp":"LATER"}"#),
            (false, r#"{"sub":"a","exp":LATER,"nbf":LATER}"#),
            (false, r#"{"sub":"a","sub":"b","exp":LATER}"#),
            (false, r#"{"sub":7,"exp":LATER}"#),
            (false, r#"{"sub":"a"}"#),
            (false, r#"{"exp":LATER}"#),
            (false, r#"["a",LATER,0,null]"#),
            (false, ""),
        ];
        let headers = [
            (true, r#"{"alg":"HS256","typ":"JWT"}"#),
            (true, r#"{"typ":"JWT","alg":"HS256"}"#),
            (true, r#"{"alg":"HS256"}"#),
            (true, r#"{"alg": "HS256", "kid": "1"}"#),
            (false, r#"{"alg":"none"}"#),
            (false, r#"{"alg":"HS512"}"#),
        ];
        for (good_claims, claims) in claims {
            let claims = claims
                .replace("LATER", &(now + 600).to_string())
                .replace("SOON", &(now + 25).to_string())
                .replace("NOW", &now.to_string());
            for (good_header, header) in headers {
                let ours = token(&secret, header, &claims);
                assert_eq!(accepted(&secret, ours.as_bytes()), good_claims && good_header, "{header} {claims}");
                assert!(!accepted(&secret, token(&other, header, &claims).as_bytes()));
            }
        }
    }

    #[test]
    fn our_own_token_takes_the_lean_path_and_no_damaged_copy_is_accepted() {
        let secret = SharedSecret::new(b"ours", 30).unwrap();
        let token = secret.sign(&"alice".parse().unwrap(), Some("vip")).into_bytes();
        assert!(usual_parts(&token, &mut [0; _]).is_some() && accepted(&secret, &token));
        for at in 0..token.len() {
            assert!(!accepted(&secret, &token[..at]));
            for byte in b"AB.=_\xff".iter().filter(|&&byte| byte != token[at]) {
                assert!(!accepted(&secret, &[&token[..at], &[*byte], &token[at + 1..]].concat()));
            }
        }
    }

    /// A claim, with a value of any type. No time is near enough to now for the two checks to see different clocks.
    /// `aud` and `iss` are left out: neither check uses them, but the library alone refuses a token that repeats one.
    const CLAIM: &str = r#" ?"(sub|exp|nbf|tier|iat|s\\u0075b)": ?(null|true|\[\]|\["a"\]|\{\}|"[a-z\\"买]{0,3}"|-?[0-9]{1,3}|[4-9][0-9]{9,20}(\.5)?|9e9)"#;

    proptest! {
        #[test]
        fn fuzzed_claims_are_judged_as_the_library_judges_them(
            claims in prop::collection::vec(CLAIM, 0..3),
            usual in prop::sample::subsequence(vec![r#""sub":"a""#, r#""exp":9000000000"#], 1..=2),
        ) {
            let secret = SharedSecret::new(b"ours", 30).unwrap();
            let claims = Vec::from_iter(usual.into_iter().chain(claims.iter().map(String::as_str))).join(",");
            accepted(&secret, token(&secret, r#"{"alg":"HS256"}"#, &format!("{{{claims}}}")).as_bytes());
        }
    }
}
