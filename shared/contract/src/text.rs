//! Ids and other text from outside. None can hold a control character, and each has a bounded length.

use std::{borrow::Borrow, fmt, str::FromStr, sync::Arc};

use serde::{Deserialize, Deserializer, Serialize, de};

/// Says what a value must look like. It never repeats the value, which may be long or hostile.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct InvalidValue(pub(crate) &'static str);

/// Parses text where it lies. Each order's ids are read many times on its way.
struct Parse<T>(fn(&str) -> Result<T, InvalidValue>);

impl<T> de::Visitor<'_> for Parse<T> {
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a string")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<T, E> {
        self.0(text).map_err(E::custom)
    }
}

macro_rules! text {
    ($(#[$doc:meta])* $name:ident, $what:literal, $rule:literal, $accept:expr) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, utoipa::ToSchema)]
        #[schema(value_type = String)]
        pub struct $name(Arc<str>);

        impl $name {
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl FromStr for $name {
            type Err = InvalidValue;

            fn from_str(text: &str) -> Result<Self, InvalidValue> {
                let accept: fn(&str) -> Option<Arc<str>> = $accept;
                let cause = || match () {
                    _ if text.trim().is_empty() => concat!($what, " cannot be blank"),
                    _ if accept(&text.replace(' ', "_")).is_some() => concat!($what, " cannot contain spaces"),
                    _ => concat!($what, " must be ", $rule),
                };
                accept(text).map(Self).ok_or_else(|| InvalidValue(cause()))
            }
        }

        impl TryFrom<String> for $name {
            type Error = InvalidValue;

            fn try_from(text: String) -> Result<Self, InvalidValue> {
                text.parse()
            }
        }

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                deserializer.deserialize_str(Parse(Self::from_str))
            }
        }

        impl Borrow<str> for $name {
            fn borrow(&self) -> &str {
                &self.0
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(&self.0)
            }
        }
    };
}

text!(
    /// 1 to 64 of `A-Za-z0-9_-`.
    SaleId,
    "a sale id",
    "1 to 64 of A-Z, a-z, 0-9, _ and -",
    |text| made_of(text, 64, |c| c.is_ascii_alphanumeric() || c == '_' || c == '-').then(|| text.into())
);

text!(
    /// The token's `sub`: printable text of 1 to 128 bytes.
    BuyerId,
    "a user id",
    "1 to 128 bytes of printable text",
    |text| BuyerId::is_valid(text).then(|| text.into())
);

text!(
    /// 32 hexadecimal digits.
    OrderId,
    "an order id",
    "32 lower-case hexadecimal digits",
    |text| (text.len() == 32 && made_of(text, 32, |c| matches!(c, '0'..='9' | 'a'..='f'))).then(|| text.into())
);

text!(
    /// Up to 64 bytes of letters, digits, `_` and `-`. Case and surrounding spaces don't matter.
    CouponCode,
    "a coupon code",
    "1 to 64 bytes of letters, digits, _ and -",
    |text| {
        let code = text.trim().to_ascii_uppercase();
        made_of(&code, 64, |c| c.is_alphanumeric() || c == '_' || c == '-').then(|| code.into())
    }
);

text!(
    /// Chosen by the client, and sent again with every repeat of one purchase.
    IdempotencyKey,
    "an Idempotency-Key",
    "1 to 255 bytes of printable text",
    |text| IdempotencyKey::is_valid(text).then(|| text.into())
);

text!(
    /// Printable text of up to 600 bytes, which is 200 Chinese characters.
    Title,
    "a title",
    "1 to 600 bytes of printable text",
    |text| printable(text.trim(), 600).then(|| text.trim().into())
);

text!(
    /// Up to 3,000 bytes of plain text, which may have several lines.
    Description,
    "a description",
    "1 to 3000 bytes of printable text",
    |text| {
        let lines = Vec::from_iter(text.trim().lines()).join("\n");
        printable(&lines.replace(['\n', '\t'], " "), 3_000).then(|| lines.into())
    }
);

text!(
    /// Names a public random value that nobody knows yet, or is that value. Surrounding spaces don't matter.
    Beacon,
    "a beacon",
    "1 to 1024 bytes of printable text",
    |text| printable(text.trim(), 1_024).then(|| text.trim().into())
);

text!(
    /// An `http` or `https` address of up to 1,000 bytes.
    WebUrl,
    "an address",
    "1 to 1000 bytes that begin with http:// or https://",
    |text| {
        let url = text.trim();
        let rest = url.strip_prefix("https://").or(url.strip_prefix("http://"))?;
        (made_of(url, 1_000, |c| !c.is_control() && c != ' ') && !rest.is_empty()).then(|| url.into())
    }
);

impl SaleId {
    /// How a load test's sales begin. Hidden ones are archived as soon as they are finished.
    pub const LOAD_TEST: &str = "load-";
    /// How they begin if their notices are to be kept out of the webhook.
    pub const MUTED_LOAD_TEST: &str = "load-muted-";
}

impl BuyerId {
    /// Checks without allocating, for requests that will most likely be refused.
    pub fn is_valid(text: &str) -> bool {
        printable(text, 128)
    }
}

impl IdempotencyKey {
    /// Checks without allocating, for requests that will most likely be refused.
    pub fn is_valid(text: &str) -> bool {
        printable(text, 255)
    }
}

impl CouponCode {
    /// Reads a form field, where blank means no coupon.
    pub fn parse_optional(text: &str) -> Result<Option<Self>, InvalidValue> {
        if text.trim().is_empty() { Ok(None) } else { text.parse().map(Some) }
    }
}

fn printable(text: &str, max_bytes: usize) -> bool {
    made_of(text, max_bytes, |c| !c.is_control())
}

fn made_of(text: &str, max_bytes: usize, allowed: fn(char) -> bool) -> bool {
    (1..=max_bytes).contains(&text.len()) && text.chars().all(allowed)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_coupon_code_is_the_same_in_any_case_and_with_spaces_around_it() {
        assert_eq!(" save10\u{3000}".parse::<CouponCode>().unwrap().as_str(), "SAVE10");
        assert_eq!("新人券".parse::<CouponCode>().unwrap().as_str(), "新人券");
        assert_eq!(CouponCode::parse_optional("  "), Ok(None));
    }

    #[test]
    fn nul_and_overlong_text_are_refused_everywhere() {
        for text in ["a\0b".to_owned(), "x".repeat(10_240), String::new()] {
            assert!(text.parse::<SaleId>().is_err());
            assert!(text.parse::<BuyerId>().is_err());
            assert!(text.parse::<CouponCode>().is_err());
            assert!(text.parse::<IdempotencyKey>().is_err());
            assert!(text.parse::<Title>().is_err());
        }
    }

    #[test]
    fn a_sale_id_cannot_leave_its_redis_hash_tag() {
        assert!("a}b".parse::<SaleId>().is_err());
    }

    proptest! {
        #[test]
        fn fuzzed_text_that_is_accepted_reads_the_same_again(text in "(https?://)?([a-zß \t\r\n\u{0}\u{85}\u{3000}_-]|\\PC){0,8}") {
            fn check<T: FromStr<Err = InvalidValue> + ToString + PartialEq + fmt::Debug>(text: &str) {
                if let Ok(value) = text.parse::<T>() {
                    assert!(!value.to_string().contains(|c: char| c.is_control() && !"\n\t".contains(c)));
                    assert_eq!(value.to_string().parse(), Ok(value));
                }
            }
            let checks = [
                check::<SaleId>, check::<BuyerId>, check::<CouponCode>, check::<IdempotencyKey>,
                check::<Title>, check::<Description>, check::<Beacon>, check::<WebUrl>,
            ];
            checks.iter().for_each(|check| check(&text));
        }
    }
}
