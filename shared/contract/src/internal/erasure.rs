//! Erasing a buyer. The order service names their orders, and then every service puts the pseudonym on those.

use serde::{Deserialize, Serialize};

use super::call;
use crate::{BuyerId, OrderId, SaleId};

/// Why a buyer cannot be erased yet.
pub const UNFINISHED: &str = "the buyer has an order that is queued, unpaid or owed money";

call! {
    /// Asks the order service for the orders and entries under either name. Refused while one is unfinished.
    "buyers/orders", Last, FindErasable { buyer: BuyerId, pseudonym: BuyerId } -> Vec<Erasable>
}

/// One of a buyer's orders.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Erasable {
    pub sale_id: SaleId,
    pub order_id: OrderId,
    pub is_paid: bool,
}

call! {
    /// Stock, coupon, notify and order each answer this.
    "buyers/erase", Last, Erase { buyer: BuyerId, pseudonym: BuyerId, orders: Vec<Erasable> } -> ()
}

impl Erase {
    pub fn order_ids(&self) -> Vec<&str> {
        self.orders.iter().map(|order| order.order_id.as_str()).collect()
    }

    /// The buyer's field in a stored request or event, as it is and as it is to be.
    pub fn json_fields(&self) -> [String; 2] {
        [&self.buyer, &self.pseudonym].map(|id| format!(r#""buyer":{}"#, serde_json::json!(id)))
    }
}
