//! Sales: how an operator defines one, and what a buyer sees of it.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    Beacon, Cents, Currency, Description, Feature, Quantity, SaleId, Title, WebUrl,
    error::{Problem, Reason, require},
};

/// `PUT /sales/{saleId}`, which answers with the sale, as `PUT` and `DELETE /sales/{saleId}/freeze` do.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[non_exhaustive]
pub struct SaleBody {
    pub title: Title,
    pub price_cents: Cents,
    /// The total. Raising it restocks; it cannot go below what is taken.
    pub stock: i64,
    pub starts_at: DateTime<Utc>,
    pub ends_at: DateTime<Utc>,
    #[serde(default)]
    pub max_per_order: Quantity,
    #[serde(default = "fifteen_minutes")]
    pub pay_within_seconds: i32,
    #[serde(default)]
    pub captcha: bool,
    /// It cannot be changed once the sale has orders.
    #[serde(default, skip_serializing_if = "Currency::is_default")]
    pub currency: Currency,
    /// How many of a buyer's orders may be cancelled or expire before they can buy no more in this sale.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_unpaid_orders: Option<i32>,
    /// Makes the sale a draw: purchases from `startsAt` until this time are entries.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub draw_at: Option<DateTime<Utc>>,
    /// Names a public random value that will be known only after `drawAt`. The draw waits for it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub beacon: Option<Beacon>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<Description>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub image_url: Option<WebUrl>,
    /// Leaves the sale out of the public list and of recommendations. It can still be read and bought by its id.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub hidden: bool,
}

impl SaleBody {
    /// One unit an order, fifteen minutes to pay, and no captcha.
    pub fn new(title: Title, price_cents: Cents, stock: i64, starts_at: DateTime<Utc>, ends_at: DateTime<Utc>) -> Self {
        Self {
            title,
            price_cents,
            stock,
            starts_at,
            ends_at,
            max_per_order: Quantity::ONE,
            pay_within_seconds: fifteen_minutes(),
            captcha: false,
            currency: Currency::default(),
            max_unpaid_orders: None,
            draw_at: None,
            beacon: None,
            description: None,
            image_url: None,
            hidden: false,
        }
    }

    /// Whether every figure is within its range. The error names the field.
    pub fn check(&self) -> Result<(), Problem> {
        require((0..=1_000_000_000).contains(&self.stock), "stock: must be from 0 to 10^9")?;
        require(self.price_cents <= Cents::MAX_PRICE, "priceCents: must be at most 10^11")?;
        for (field, time) in [("startsAt", self.starts_at), ("endsAt", self.ends_at)] {
            let year = chrono::Datelike::year(&time);
            require((1970..=9999).contains(&year), &format!("{field}: must be in the years 1970 to 9999"))?;
        }
        require(self.starts_at < self.ends_at, "endsAt: must be after startsAt")?;
        require(self.draw_at.is_none_or(|at| self.starts_at < at), "drawAt: must be after startsAt")?;
        require(self.draw_at.is_none_or(|at| at < self.ends_at), "drawAt: must be before endsAt")?;
        require(self.beacon.is_none() || self.draw_at.is_some(), "beacon: only a sale with a drawAt can have one")?;
        let unpaid = self.max_unpaid_orders.unwrap_or(1);
        require((1..=1_000).contains(&unpaid), "maxUnpaidOrders: must be from 1 to 1000")?;
        require((1..=2_592_000).contains(&self.pay_within_seconds), "payWithinSeconds: must be from 1 to 2592000")
    }
}

/// A sale as its operator defined it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Sale {
    pub sale_id: SaleId,
    pub title: Title,
    pub price_cents: Cents,
    /// The total, sold or not.
    pub stock: i64,
    pub starts_at: DateTime<Utc>,
    pub ends_at: DateTime<Utc>,
    pub max_per_order: Quantity,
    pub pay_within_seconds: i32,
    pub captcha: bool,
    pub frozen: bool,
    /// Goes up with each change by an operator.
    #[serde(default)]
    pub version: i64,
    #[serde(default)]
    pub currency: Currency,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_unpaid_orders: Option<i32>,
    /// Only a draw has it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub draw_at: Option<DateTime<Utc>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub beacon: Option<Beacon>,
    /// The hash of a draw's secret.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub commitment: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<Description>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub image_url: Option<WebUrl>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub hidden: bool,
    /// It is finished, and in no list but the archive.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub archived: bool,
}

impl Sale {
    /// The sale that `body` defines, not frozen.
    pub fn new(sale_id: SaleId, body: SaleBody) -> Self {
        Self {
            sale_id,
            title: body.title,
            price_cents: body.price_cents,
            stock: body.stock,
            starts_at: body.starts_at,
            ends_at: body.ends_at,
            max_per_order: body.max_per_order,
            pay_within_seconds: body.pay_within_seconds,
            captcha: body.captcha,
            frozen: false,
            version: 0,
            currency: body.currency,
            max_unpaid_orders: body.max_unpaid_orders,
            draw_at: body.draw_at,
            beacon: body.beacon,
            commitment: None,
            description: body.description,
            image_url: body.image_url,
            hidden: body.hidden,
            archived: false,
        }
    }

    /// Why nobody can buy at `now`, if that is so.
    pub fn closed(&self, remaining: Option<i64>, now: DateTime<Utc>) -> Option<Reason> {
        if now < self.starts_at {
            Some(Reason::NotStarted)
        } else if now >= self.ends_at {
            Some(Reason::Ended)
        } else if self.frozen {
            Some(Reason::Frozen)
        } else {
            (remaining == Some(0)).then_some(Reason::SoldOut)
        }
    }
}

/// `GET /sales/{saleId}`.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct SaleView {
    #[serde(flatten)]
    pub sale: Sale,
    /// Null while the sale is open; else `not_started`, `ended`, `frozen` or `sold_out`.
    pub closed: Option<Reason>,
    pub remaining: Option<i64>,
    pub from_cache: bool,
}

impl SaleView {
    /// How `sale` stands at `now`.
    pub fn new(sale: Sale, remaining: Option<i64>, from_cache: bool, now: DateTime<Utc>) -> Self {
        Self { closed: sale.closed(remaining, now), sale, remaining, from_cache }
    }
}

/// `GET /sales`, and `GET /sales/{saleId}/recommendations`.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Sales {
    pub items: Vec<SaleView>,
    /// For countdowns: a buyer's own clock may be wrong.
    pub server_time: DateTime<Utc>,
    pub degraded: Vec<Feature>,
    /// The `cursor` of the next page, if a `limit` was sent and there is one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_cursor: Option<String>,
}

impl Sales {
    /// These sales, as of `server_time`.
    pub fn new(items: Vec<SaleView>, server_time: DateTime<Utc>, degraded: Vec<Feature>) -> Self {
        Self { items, server_time, degraded, next_cursor: None }
    }
}

/// `GET /sales/{saleId}/stock`.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Stock {
    pub sale_id: SaleId,
    /// Null when nothing is known.
    pub remaining: Option<i64>,
    /// When false, the figure is at most a second old.
    pub from_cache: bool,
    pub as_of: Option<DateTime<Utc>>,
    pub degraded: Vec<Feature>,
}

/// `GET /sales/{saleId}/books`. `GET /books` lists them for every sale.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Books {
    pub sale_id: SaleId,
    pub total: i64,
    /// From Redis.
    pub available: i64,
    /// Units held in Redis that the ledger has not decided yet.
    pub pending: i64,
    /// Units of confirmed and paid orders, from the ledger.
    pub sold: i64,
    /// Whether Redis is warm and `available + pending + sold = total`.
    pub consistent: bool,
}

pub(crate) fn fifteen_minutes() -> i32 {
    900
}
