//! Draws: sales whose units go by rank, in an order that anyone can recompute.
//!
//! `H` is SHA-256 of UTF-8 text, in lowercase hexadecimal, and `+` joins text.
//!
//! ```text
//! commitment = H(secret)
//! digest     = H(the entries' order ids, sorted, each followed by a newline)
//! seed       = H(secret + digest + beaconValue)
//! rank       = place by ascending H(seed + orderId)
//! ```

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::Beacon;

/// `GET /sales/{saleId}/draw`. Fields are added as the draw goes on, and none changes after `drawAt`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Draw {
    /// The hash of the secret.
    pub commitment: String,
    pub draw_at: DateTime<Utc>,
    pub beacon: Option<Beacon>,
    /// From `drawAt`: how many entries there are.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub entries: Option<u32>,
    /// From `drawAt`: the hash of their order ids.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub digest: Option<String>,
    /// Once drawn.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub secret: Option<String>,
    /// Once drawn.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub seed: Option<String>,
    /// Once drawn. Empty if the sale names no beacon.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub beacon_value: Option<String>,
}

impl Draw {
    /// A draw that still takes entries.
    pub fn new(commitment: String, draw_at: DateTime<Utc>, beacon: Option<Beacon>) -> Self {
        Self { commitment, draw_at, beacon, entries: None, digest: None, secret: None, seed: None, beacon_value: None }
    }
}

/// `PUT /sales/{saleId}/draw`.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[non_exhaustive]
pub struct BeaconBody {
    pub beacon_value: Beacon,
}

/// The admin API's `GET /sales/{saleId}/draw`.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct DrawProgress {
    #[serde(flatten)]
    pub draw: Draw,
    /// The entries so far.
    pub entered: u32,
    /// Buyers who came after `drawAt`, and stand behind the entries.
    pub latecomers: u32,
    /// The highest rank that has had its turn.
    pub rank_reached: u32,
    /// Attempts to enter that a shared limit or an overload refused, on the gateways that run now.
    pub turned_away: u64,
}

impl DrawProgress {
    /// With nobody in it.
    pub fn new(draw: Draw) -> Self {
        Self { draw, entered: 0, latecomers: 0, rank_reached: 0, turned_away: 0 }
    }
}
