//! Every figure that can be changed while running. A section left out, or patched to null, takes its default.

use std::{collections::BTreeMap, time::Duration};

use seckill_resilience::Limit;
use serde::{Deserialize, Serialize};

use crate::{SaleId, Time, named_enum};

mod change;
mod guards;
mod switches;
pub(crate) mod unknown;

pub use guards::{Dependency, Guards};
pub use switches::{Switch, SwitchName};
pub use unknown::{UNREADABLE, UnknownFields};

const SECOND: Duration = Duration::from_secs(1);

/// Declares a section of the rules, each field beside its default.
macro_rules! section {
    ($(#[$doc:meta])* $name:ident { $($(#[$about:meta])* $field:ident: $type:ty = $default:expr,)+ }) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
        #[serde(rename_all = "camelCase", deny_unknown_fields, default)]
        #[non_exhaustive]
        pub struct $name { $($(#[$about])* pub $field: $type,)+ }

        impl Default for $name {
            fn default() -> Self {
                Self { $($field: $default,)+ }
            }
        }
    };
}
use section;

section! {
    /// One version of all the rules.
    Rules {
        /// Goes up by one with each change. A patch that names it applies only to that version.
        version: u64 = 0,
        limits: Limits = Limits::default(),
        switches: BTreeMap<SwitchName, Switch> = switches::all_auto(),
        /// When a `degraded` switch goes back to `auto` by itself.
        switches_until: BTreeMap<SwitchName, Time> = BTreeMap::new(),
        /// The timeout, bulkhead, retries, pace and breaker for each dependency.
        guards: Guards = Guards::default(),
        overload: Overload = Overload::default(),
        adaptive: Adaptive = Adaptive::default(),
        waiting_list: WaitingList = WaitingList::default(),
        background: Background = Background::default(),
        recommendations: Recommendations = Recommendations::default(),
        /// Webhooks a second, for all replicas together.
        webhooks_per_second: u32 = 30,
        /// Forwarded requests that each gateway traces in a second.
        traces_per_second: u32 = 20,
        /// Protections to leave out, to see what they are for. Demo mode only.
        disabled: Vec<Protection> = Vec::new(),
        /// What a newer release added. Only [`Rules::to_document`] writes it.
        #[serde(skip)]
        unknown: UnknownFields = UnknownFields::default(),
    }
}

section! {
    /// The rate limits, and the caps on open streams.
    Limits {
        /// Purchase attempts by one buyer, across sales.
        user: Limit = Limit::new(1, 60 * SECOND),
        /// Repeats of a buyer's last admitted `Idempotency-Key`.
        repeat: Limit = Limit::new(10, 10 * SECOND),
        /// Purchase attempts in one sale.
        product: Limit = Limit::new(5_000, SECOND).with_burst(1_000),
        /// Purchase attempts in all sales.
        total: Limit = Limit::new(100_000, SECOND).with_burst(20_000),
        /// One buyer's requests to the other signed-in routes.
        buyer_routes: Limit = Limit::new(20, SECOND),
        /// All requests to each route that needs no token.
        public_routes: Limit = Limit::new(50_000, SECOND),
        sign_in: Limit = Limit::new(20_000, SECOND),
        /// In place of `user`, by the token's `tier`.
        classes: BTreeMap<String, Limit> = BTreeMap::from([("vip".to_owned(), Limit::new(5, 60 * SECOND))]),
        /// In place of `product`, by sale.
        sales: BTreeMap<SaleId, Limit> = BTreeMap::new(),
        /// Open streams on one gateway.
        streams: u32 = 10_000,
        streams_per_buyer: u32 = 4,
    }
}

section! {
    /// How each replica protects itself. Past any of the last three it sheds L3, and further past them L2, then L1.
    Overload {
        rate: Limit = Limit::new(200_000, SECOND),
        max_in_flight: u32 = 8_192,
        /// Of the cores that the process may use.
        cpu_percent: u32 = 90,
        memory_mb: u32 = 1_024,
        /// How long a new request waits for its turn.
        queue_delay_ms: u32 = 20,
    }
}

section! {
    /// When the gateway admits less than the product limit allows.
    Adaptive {
        /// The stock Redis counts as slow from here.
        redis_slow_ms: u32 = 100,
        /// Unconfirmed purchases in Kafka.
        max_backlog: u64 = 10_000,
        /// The share taken off the limit for each second that either is passed.
        cut: f64 = 0.3,
        /// The share of the limit that always remains.
        floor: f64 = 0.2,
    }
}

section! {
    /// How many purchases may wait in one sale while stock is unreachable: `perUnit` for each unit last
    /// seen, within `min` and `max`.
    WaitingList {
        per_unit: u32 = 2,
        min: u32 = 100,
        max: u32 = 10_000,
    }
}

section! {
    /// Consumers, sweepers and jobs.
    Background {
        batch: u32 = 500,
        /// Batches for each of them, so that a backlog drains at a pace and a trickle is gathered.
        pace: Limit = Limit { max_wait_ms: 1_000, ..Limit::new(50, SECOND).with_burst(3) },
    }
}

section! {
    /// When recommendations are switched off for being too dear.
    Recommendations {
        /// Purchase attempts a second. Null means the total limit.
        expected_per_second: Option<u64> = None,
        /// The share of that above which recommendations are off.
        off_above: f64 = 0.8,
    }
}

named_enum! {
    /// A kind of protection that a drill can leave out.
    Protection {
        Limits = "limits",
        Shedding = "shedding",
        Timeouts = "timeouts",
        Bulkheads = "bulkheads",
        Breakers = "breakers",
        RetryBudget = "retryBudget",
        /// The waiting list.
        Fallbacks = "fallbacks",
    }
}

impl Rules {
    pub fn protects(&self, protection: Protection) -> bool {
        !self.disabled.contains(&protection)
    }
}

impl Limits {
    pub fn for_class(&self, tier: Option<&str>) -> &Limit {
        tier.and_then(|tier| self.classes.get(tier)).unwrap_or(&self.user)
    }

    pub fn for_sale(&self, sale: &str) -> &Limit {
        self.sales.get(sale).unwrap_or(&self.product)
    }
}
