//! Calls by which the replicas find each other and agree on the rules, with no store in between.

use serde::{Deserialize, Serialize};

use super::call;
use crate::{
    BuyerId, SaleId, Time,
    fault_injection::Faults,
    operations::{PurchaseDecision, RulesVersion, Service},
};

call! {
    /// Every replica sends this to every gateway four times a second.
    "heartbeat", Last, Heartbeat {
        name: String,
        service: Service,
        /// Of its internal listener. The gateway takes the host from the connection.
        port: u16,
        ready: bool,
        demo: bool,
        /// It is shutting down in good order, and will not be missed.
        #[serde(default)]
        draining: bool,
        /// The version that it runs and when that was made. The greater pair wins.
        rules: (u64, Time),
    } -> News
}

/// What a gateway tells a replica.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct News {
    /// Only if newer than the sender's.
    pub rules: Option<RulesVersion>,
    /// In demo mode, the faults in force.
    pub faults: Faults,
}

call! {
    /// Every service answers this. It lets a breaker see a dependency fail and recover while no buyer needs it.
    "ping", Last, Ping {} -> ()
}

call! {
    /// Every service answers this, with the text of its `/metrics`.
    "metrics", Last, ReadMetrics {} -> String
}

call! {
    /// Every service answers this, with a line for each thing that keeps it from being ready.
    "readiness", Last, ReadReadiness {} -> Vec<String>
}

call! {
    /// Asks a gateway whether it remembers a purchase.
    "verdict", Last, ReadPurchaseDecision { request_id: String } -> Option<PurchaseDecision>
}

call! {
    /// Hands a gateway a change at once, rather than at its next heartbeat.
    "announce", Last, Announce { news: News } -> ()
}

call! {
    /// Tells a gateway that a sale has changed. It answers when it has read the sales again.
    "catalog/refresh", Last, RefreshCatalog {} -> ()
}

call! {
    /// Tells a gateway that this buyer has cancelled their order in this sale.
    "catalog/forget-winner", Last, ForgetWinner { sale_id: SaleId, buyer: BuyerId } -> ()
}

call! {
    /// How many attempts to enter this draw a gateway has turned away.
    "catalog/turned-away", Last, CountTurnedAway { sale_id: SaleId } -> u64
}

call! {
    /// Sends a gateway's demo crowd home. The reply says whether it had one.
    "crowd/stop", Last, StopCrowd {} -> bool
}

call! {
    /// Tells a gateway that the bans have changed. It answers when it has read them again.
    "bans/refresh", Last, RefreshBans {} -> ()
}
