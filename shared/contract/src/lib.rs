//! The ids, bodies, events, rules and error reasons that Seckill's parts exchange. No I/O and no clock.
//!
//! A value of one of these types is already valid: text is checked once, when it is parsed. JSON is camelCase, ids are
//! strings, money is integer cents and times are RFC 3339.

pub mod back_office;
pub mod body;
pub mod coupons;
pub mod draws;
pub mod error;
pub mod events;
pub mod fault_injection;
#[doc(hidden)]
pub mod internal;
pub mod notices;
pub mod operations;
pub mod orders;
pub mod rules;
pub mod sales;
pub mod sessions;
pub mod topics;

mod amounts;
mod call;
mod chinese;
mod compat;
mod feature;
mod text;

pub use amounts::{Cents, Currency, Quantity};
pub use call::Call;
pub use compat::*;
pub use feature::{Feature, Priority};
pub use text::{
    Beacon, BuyerId, CouponCode, Description, IdempotencyKey, InvalidValue, OrderId, SaleId, Title, WebUrl,
};

/// A moment, in UTC. Any offset is accepted on the way in.
pub type Time = chrono::DateTime<chrono::Utc>;

/// The secrets that demo mode uses when none is given. Outside demo mode they are refused.
pub mod demo {
    pub const ADMIN_TOKEN: &str = "seckill-demo-admin-token";
    pub const JWT_SECRET: &str = "seckill-demo-jwt-secret";
    pub const INTERNAL_TOKEN: &str = "seckill-demo-internal-token";
    pub const ORDER_ID_SECRET: &str = "seckill-demo-order-id-secret";
}

/// Declares an enum with one spelling per variant, the same in JSON, SQL, Lua and metric labels.
macro_rules! named_enum {
    // Each name is a `tt`: passed on as a `literal`, utoipa would not see it, and would publish the variant's own.
    ($(#[$meta:meta])* $name:ident { $($(#[$doc:meta])* $variant:ident = $text:tt,)+ }) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(serde::Serialize, serde::Deserialize, utoipa::ToSchema)]
        $(#[$meta])*
        pub enum $name { $($(#[$doc])* #[serde(rename = $text)] $variant,)+ }

        impl $name {
            pub const ALL: &[Self] = &[$(Self::$variant),+];

            pub const fn as_str(self) -> &'static str {
                match self { $(Self::$variant => $text,)+ }
            }
        }

        impl std::str::FromStr for $name {
            type Err = $crate::InvalidValue;

            fn from_str(text: &str) -> Result<Self, Self::Err> {
                match text {
                    $($text => Ok(Self::$variant),)+
                    _ => Err($crate::InvalidValue(concat!("must be one of:", $(" ", $text),+))),
                }
            }
        }

        impl TryFrom<String> for $name {
            type Error = $crate::InvalidValue;

            fn try_from(text: String) -> Result<Self, Self::Error> {
                text.parse()
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str(self.as_str())
            }
        }
    };
}
use named_enum;
