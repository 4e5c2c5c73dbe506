//! A captcha that is bound to one buyer and sale, and good for one guess.
//!
//! Handing one out stores nothing. A challenge is `EXPIRY.NONCE.TAG`, and one HMAC over buyer, sale, expiry and nonce
//! gives both the tag and the digits. Redis only remembers which were tried, and which purchase each one let through.

mod picture;

use std::sync::LazyLock;

use chrono::{TimeDelta, Utc};
use redis::Script;
use ring::hmac;
use seckill_contract::{
    SaleId, Time,
    sessions::{Captcha, CaptchaAnswer},
};
use seckill_resilience::{CallError, Deadline};
use seckill_runtime::{Redis, Secret};
use subtle::ConstantTimeEq;

const LIFETIME: TimeDelta = TimeDelta::minutes(2);
/// How long a purchase that passed can be repeated without a new captcha.
const REPEATS: TimeDelta = TimeDelta::days(30);
const DIGITS: usize = 5;

pub(super) struct Captchas(hmac::Key);

/// What a purchase offers, as far as it can be judged without Redis.
pub(super) struct Claim {
    /// Shared by the two Redis keys, as their hash tag.
    owner: String,
    /// The tag of a genuine, unexpired challenge.
    challenge: Option<String>,
    solved: bool,
    /// Names the purchase, if it can be repeated.
    fingerprint: Option<u64>,
}

impl Captchas {
    /// `secret` must be the same on every gateway.
    pub fn new(secret: &Secret) -> Self {
        Self(hmac::Key::new(hmac::HMAC_SHA256, secret.expose().as_bytes()))
    }

    pub fn issue(&self, buyer: &str, sale: &SaleId, now: Time) -> Captcha {
        let terms = format!("{}.{:016x}", (now + LIFETIME).timestamp(), fastrand::u64(..));
        let (tag, digits) = self.derive(buyer, sale, &terms);
        Captcha { challenge: Some(format!("{terms}.{tag}")), image: Some(picture::draw(&digits)), degraded: Vec::new() }
    }

    pub fn claim(
        &self,
        buyer: &str,
        sale: &SaleId,
        offered: Option<&CaptchaAnswer>,
        fingerprint: Option<u64>,
    ) -> Claim {
        let judged = offered.and_then(|offered| {
            let (terms, offered_tag) = offered.challenge.rsplit_once('.')?;
            let expiry: i64 = terms.split_once('.')?.0.parse().ok()?;
            let (tag, digits) = self.derive(buyer, sale, terms);
            let genuine = bool::from(tag.as_bytes().ct_eq(offered_tag.as_bytes())) && Utc::now().timestamp() < expiry;
            genuine.then(|| (tag, typed(&offered.answer).eq(digits.map(Some))))
        });
        let (challenge, solved) = judged.unzip();
        Claim { owner: self.derive(buyer, sale, "owner").0, challenge, solved: solved == Some(true), fingerprint }
    }

    fn derive(&self, buyer: &str, sale: &SaleId, terms: &str) -> (String, [u8; DIGITS]) {
        let mac = hmac::sign(&self.0, format!("captcha\n{buyer}\n{sale}\n{terms}").as_bytes());
        let (tag, rest) = mac.as_ref().split_at(16);
        (hex::encode(tag), std::array::from_fn(|place| rest[place] % 10))
    }
}

impl Claim {
    /// Whether the purchase may go on. A wrong answer uses the challenge up too, or it could be guessed at leisure.
    pub async fn redeem(&self, redis: &Redis, deadline: Deadline) -> Result<bool, CallError> {
        static SCRIPT: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("redeem.lua")));
        let key = |kind, name: &str| format!("seckill:captcha:{{{}}}:{kind}:{name}", self.owner);
        let mut call = SCRIPT.key(key("tried", self.challenge.as_deref().unwrap_or_default()));
        call.key(key("passed", &self.fingerprint.map(|id| id.to_string()).unwrap_or_default()));
        call.arg(self.challenge.is_some()).arg(self.solved).arg(self.fingerprint.is_some());
        // Twice the lifetime, as the gateways' clocks may differ.
        let call = &*call.arg(2 * LIFETIME.num_seconds()).arg(REPEATS.num_seconds());
        redis.run(deadline, |mut redis| async move { call.invoke_async(&mut redis).await }).await
    }
}

/// The digits of an answer. Spaces don't matter, and a Chinese keyboard's full-width digits count.
fn typed(answer: &str) -> impl Iterator<Item = Option<u8>> {
    answer.chars().filter(|c| !c.is_whitespace()).map(|c| match c {
        '0'..='9' => Some((c as u32 - '0' as u32) as u8),
        '０'..='９' => Some((c as u32 - '０' as u32) as u8),
        _ => None,
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_challenge_counts_only_for_its_buyer_and_sale_and_until_it_expires() {
        let captchas = Captchas::new(&"secret".parse().unwrap());
        let (sale, other): (SaleId, SaleId) = ("sale".parse().unwrap(), "other".parse().unwrap());
        let solve = |issued, zero: char| {
            let challenge = captchas.issue("alice", &sale, issued).challenge.unwrap();
            let (_, digits) = captchas.derive("alice", &sale, challenge.rsplit_once('.').unwrap().0);
            let answer = digits.iter().flat_map(|&digit| char::from_u32(zero as u32 + u32::from(digit))).collect();
            CaptchaAnswer { challenge, answer }
        };
        let judge = |buyer, sale, answer: &CaptchaAnswer| {
            let claim = captchas.claim(buyer, sale, Some(answer), None);
            (claim.challenge.is_some(), claim.solved)
        };
        let right = solve(Utc::now(), '0');
        assert_eq!(judge("alice", &sale, &right), (true, true));
        assert_eq!(judge("alice", &sale, &solve(Utc::now(), '０')), (true, true));
        assert_eq!(judge("alice", &sale, &solve(Utc::now(), 'a')), (true, false));
        assert_eq!(judge("alice", &sale, &CaptchaAnswer { answer: String::new(), ..right.clone() }), (true, false));
        assert_eq!(judge("bob", &sale, &right), (false, false));
        assert_eq!(judge("alice", &other, &right), (false, false));
        assert_eq!(judge("alice", &sale, &solve(Utc::now() - LIFETIME, '0')), (false, false));
    }

    proptest! {
        #[test]
        fn fuzzed_challenges_are_never_genuine(at in 0..60_usize, cut in 0..3_usize, put in "([0-9a-fA-F.+ ]|\\PC){0,3}") {
            let (captchas, sale) = (Captchas::new(&"secret".parse().unwrap()), "sale".parse().unwrap());
            let issued = captchas.issue("alice", &sale, Utc::now()).challenge.unwrap();
            let mut challenge = issued.clone();
            challenge.replace_range(at..issued.len().min(at + cut), &put);
            let is_intact = challenge == issued;
            let claim = captchas.claim("alice", &sale, Some(&CaptchaAnswer { challenge, answer: put }), None);
            prop_assert_eq!(claim.challenge.is_some(), is_intact);
        }
    }
}
