//! What an operator reads about the running system.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    BuyerId, OrderId, SaleId, error::Reason, fault_injection::InjectedFault, named_enum, orders::OrderStatus,
    rules::Rules,
};

/// A list, as the admin API gives it.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Items<T> {
    pub items: Vec<T>,
}

/// How many things a command acted on.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, ToSchema)]
pub struct Count {
    pub count: u64,
}

/// An item of `GET /rules/history`, newest first. `POST /rules/rollback` answers with the new rules.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct RulesVersion {
    pub changed_at: DateTime<Utc>,
    #[schema(value_type = Object)]
    #[serde(with = "crate::rules::unknown")]
    pub rules: Rules,
}

named_enum! {
    /// One of the five services.
    Service {
        Gateway = "gateway",
        Order = "order",
        Stock = "stock",
        Coupon = "coupon",
        Notify = "notify",
    }
}

/// An item of `GET /replicas`: a process whose heartbeat was heard in the last two seconds.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Replica {
    pub name: String,
    pub service: Service,
    pub address: String,
    pub ready: bool,
    pub rules_version: u64,
    /// Whether it runs in demo mode, where the demo's secrets are accepted.
    pub demo: bool,
}

/// `GET /overview`: every replica's metrics at this moment.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Overview {
    pub at: DateTime<Utc>,
    pub demo: bool,
    /// Where a trace can be opened, by adding `/trace/{traceId}`.
    pub trace_ui_url: Option<String>,
    pub replicas: Vec<ReplicaMetrics>,
    /// Replicas that fell silent in the last ten minutes without shutting down in good order, and have not come back.
    #[serde(default)]
    pub missing: Vec<Replica>,
    /// What keeps each replica that is not ready from being so, by its name.
    #[serde(default)]
    pub not_ready: BTreeMap<String, Vec<String>>,
    pub faults: Vec<InjectedFault>,
}

impl Overview {
    /// With no replica missing, no faults, and no place to open traces.
    pub fn new(at: DateTime<Utc>, demo: bool, replicas: Vec<ReplicaMetrics>) -> Self {
        Self {
            at,
            demo,
            trace_ui_url: None,
            replicas,
            missing: Vec::new(),
            not_ready: BTreeMap::new(),
            faults: Vec::new(),
        }
    }
}

/// One replica in an [`Overview`].
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct ReplicaMetrics {
    #[serde(flatten)]
    pub replica: Replica,
    /// Null if the replica did not answer in time.
    pub samples: Option<Vec<Sample>>,
}

/// One line of a replica's `/metrics`.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Sample {
    pub name: String,
    pub labels: BTreeMap<String, String>,
    pub value: f64,
}

/// `GET /requests/{requestId}`: what decided a recent purchase.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(as = Verdict)]
#[non_exhaustive]
pub struct PurchaseDecision {
    pub request_id: String,
    pub at: DateTime<Utc>,
    pub gateway: String,
    pub step: Step,
    /// Null if the purchase was accepted.
    pub reason: Option<Reason>,
    pub order_id: Option<OrderId>,
    pub trace_id: Option<String>,
    /// Null when not known.
    pub sale_id: Option<SaleId>,
    /// Null when not known.
    pub user_id: Option<BuyerId>,
    /// The order's state now. Null if there is no order, or it cannot be read.
    pub order_status: Option<OrderStatus>,
    /// Why the order was rejected, if it was.
    pub order_reason: Option<Reason>,
}

impl PurchaseDecision {
    /// With nothing else known.
    pub fn new(request_id: String, at: DateTime<Utc>, gateway: String, step: Step) -> Self {
        Self {
            request_id,
            at,
            gateway,
            step,
            reason: None,
            order_id: None,
            trace_id: None,
            sale_id: None,
            user_id: None,
            order_status: None,
            order_reason: None,
        }
    }
}

named_enum! {
    /// The steps that a purchase passes, in order.
    Step {
        SignIn = "sign_in",
        Validation = "validation",
        /// The gateway's memory knew that the sale was closed.
        SaleClosed = "sale_closed",
        Shedding = "shedding",
        ProductLimit = "product_limit",
        TotalLimit = "total_limit",
        UserLimit = "user_limit",
        Captcha = "captcha",
        /// The order service did not answer, or its breaker or bulkhead refused.
        Forwarding = "forwarding",
        Reserve = "reserve",
        WaitingList = "waiting_list",
    }
}

/// An item of `GET /dead-letters`. `POST /dead-letters/{id}/replay` sends it to its topic again.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct DeadLetter {
    pub id: String,
    pub topic: String,
    /// The consumer group that could not read it.
    pub group: String,
    pub error: String,
    /// The record's first 2,000 bytes, as text.
    pub payload: String,
}
