//! Money and counts, bounded so that the dearest order still fits a JavaScript number exactly.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::InvalidValue;

/// Money in its currency's smallest unit, such as cents, fen or yen. Never negative.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, ToSchema)]
#[serde(try_from = "i64")]
pub struct Cents(i64);

impl Cents {
    pub const ZERO: Self = Self(0);
    /// The highest price or discount.
    pub const MAX_PRICE: Self = Self(100_000_000_000);
    const MAX: i64 = Self::MAX_PRICE.0 * Quantity::MAX as i64;

    pub const fn get(self) -> i64 {
        self.0
    }

    pub fn times(self, quantity: Quantity) -> Self {
        Self(self.0.saturating_mul(quantity.0.into()).min(Self::MAX))
    }

    /// Stops at zero: a coupon may be worth more than the order.
    pub fn minus(self, other: Self) -> Self {
        Self((self.0 - other.0).max(0))
    }
}

impl TryFrom<i64> for Cents {
    type Error = InvalidValue;

    fn try_from(cents: i64) -> Result<Self, InvalidValue> {
        let valid = (0..=Self::MAX).contains(&cents);
        valid.then_some(Self(cents)).ok_or(InvalidValue("cents must be a whole number from 0 to 10^15"))
    }
}

/// A code of ISO 4217, such as `CNY`, which is the default. Case and surrounding spaces don't matter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(try_from = "String", into = "&'static str")]
#[schema(value_type = String)]
pub struct Currency(iso_currency::Currency);

impl Currency {
    pub fn as_str(self) -> &'static str {
        self.0.code()
    }

    /// Whether it can be left out of a record.
    pub fn is_default(&self) -> bool {
        *self == Self::default()
    }
}

impl Default for Currency {
    fn default() -> Self {
        Self(iso_currency::Currency::CNY)
    }
}

impl TryFrom<String> for Currency {
    type Error = InvalidValue;

    fn try_from(code: String) -> Result<Self, InvalidValue> {
        let known = iso_currency::Currency::from_code(&code.trim().to_ascii_uppercase());
        // Gold and the like have no smallest unit.
        let money = known.filter(|currency| currency.exponent().is_some());
        money.map(Self).ok_or(InvalidValue("must be a code of ISO 4217, such as CNY"))
    }
}

impl From<Currency> for &'static str {
    fn from(currency: Currency) -> Self {
        currency.as_str()
    }
}

/// Units in one order: 1 to 10,000.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, ToSchema)]
#[serde(try_from = "i32")]
pub struct Quantity(i32);

impl Quantity {
    pub const ONE: Self = Self(1);
    const MAX: i32 = 10_000;

    pub const fn get(self) -> i32 {
        self.0
    }
}

impl Default for Quantity {
    fn default() -> Self {
        Self::ONE
    }
}

impl TryFrom<i32> for Quantity {
    type Error = InvalidValue;

    fn try_from(units: i32) -> Result<Self, InvalidValue> {
        let valid = (1..=Self::MAX).contains(&units);
        valid.then_some(Self(units)).ok_or(InvalidValue("a quantity must be a whole number from 1 to 10000"))
    }
}
