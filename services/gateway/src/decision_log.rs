//! What decided each purchase: counted for the metrics, and remembered to answer "why did I lose?".
//!
//! The last quarter of a million take eight bytes each, in a ring indexed by the request id's count. A smaller ring has
//! the sale and the buyer. Writing to either takes no lock and allocates nothing.

use std::{
    collections::VecDeque,
    future::ready,
    sync::{
        Arc,
        atomic::{
            AtomicU64,
            Ordering::{Acquire, Relaxed, Release},
            fence,
        },
    },
    time::Duration,
};

use chrono::{SubsecRound, Utc};
use metrics::{Counter, counter};
use parking_lot::Mutex;
use seckill_contract::{
    BuyerId, OrderId, SaleId,
    error::Reason,
    internal::fleet::ReadPurchaseDecision,
    operations::{PurchaseDecision, Step},
    orders::Accepted,
};
use seckill_runtime::http::Api;
use tokio::time::Instant;

use crate::request_id::{RequestId, RequestIds};

const DECISIONS_KEPT: u64 = 1 << 18;
const NAMES_KEPT: u64 = 1 << 16;
const FORWARDED_KEPT: usize = 50_000;
/// Room for a sale's id and a buyer's, each followed by a newline. A buyer's that does not fit is left out.
const NAME_WORDS: usize = 11;

pub(crate) struct DecisionLog {
    /// Purchases have a series of their own, so that polling does not push them out of the rings.
    pub ids: Arc<RequestIds>,
    gateway: String,
    started: Instant,
    /// From the top: 40 bits of milliseconds since the start, 8 of the ring's lap, 8 of step, 8 of reason. The last two
    /// count from one.
    decisions: Box<[AtomicU64]>,
    names: Box<[Names]>,
    forwarded: Mutex<VecDeque<Forwarded>>,
    refusals: Vec<Counter>,
    reserved: Counter,
    waiting: Counter,
    degraded: Counter,
}

/// A purchase that was sent to the order service.
#[derive(Clone)]
pub(crate) struct Forwarded {
    pub id: RequestId,
    pub sale_id: SaleId,
    pub buyer: BuyerId,
    pub order_id: Option<OrderId>,
    pub trace_id: Option<String>,
}

/// A sequence lock: `text` is believed only if `owner` is the same before and after reading it.
#[derive(Default)]
struct Names {
    /// The request's count plus one, or zero during a write.
    owner: AtomicU64,
    text: [AtomicU64; NAME_WORDS],
}

impl DecisionLog {
    pub fn new(gateway: &str) -> Self {
        let purchases = |outcome: &'static str| counter!("seckill_purchases_total", "outcome" => outcome);
        Self {
            ids: Arc::new(RequestIds::new(gateway)),
            gateway: gateway.to_owned(),
            started: Instant::now(),
            decisions: (0..DECISIONS_KEPT).map(|_| AtomicU64::new(0)).collect(),
            names: (0..NAMES_KEPT).map(|_| Names::default()).collect(),
            forwarded: Mutex::default(),
            refusals: Reason::ALL.iter().map(|reason| purchases(reason.as_str())).collect(),
            reserved: purchases("reserved"),
            waiting: purchases("waiting"),
            degraded: counter!("seckill_purchases_degraded_total"),
        }
    }

    /// Lets the other gateways look a purchase up.
    pub fn answer_calls(self: &Arc<Self>, api: Api<()>) -> Api<()> {
        let log = self.clone();
        api.on(move |_, call: ReadPurchaseDecision, _| ready(Ok(log.find(&call.request_id))))
    }

    /// Notes who asked for what.
    pub fn name(&self, id: RequestId, sale_id: &str, buyer: &str) {
        let (mut text, mut length) = ([0; 8 * NAME_WORDS], 0);
        for name in [sale_id, buyer] {
            let Some([place @ .., end]) = text.get_mut(length..=length + name.len()) else { break };
            place.copy_from_slice(name.as_bytes());
            *end = b'\n';
            length += name.len() + 1;
        }
        let names = &self.names[(id.number % NAMES_KEPT) as usize];
        names.owner.store(0, Relaxed);
        fence(Release);
        // Up to the zero that ends the text.
        for (word, bytes) in names.text.iter().zip(text.as_chunks().0).take(length / 8 + 1) {
            word.store(u64::from_ne_bytes(*bytes), Relaxed);
        }
        names.owner.store(id.number + 1, Release);
    }

    pub fn refused(&self, id: RequestId, at: Instant, step: Step, reason: Reason) {
        self.refusals[reason as usize].increment(1);
        self.keep(id, at, step, Some(reason));
    }

    pub fn accepted(&self, id: RequestId, at: Instant, accepted: &Accepted) {
        let (outcome, step) =
            if accepted.reserved { (&self.reserved, Step::Reserve) } else { (&self.waiting, Step::WaitingList) };
        outcome.increment(1);
        self.degraded.increment((!accepted.degraded.is_empty()).into());
        self.keep(id, at, step, None);
    }

    pub fn forwarded(&self, purchase: Forwarded) {
        let mut forwarded = self.forwarded.lock();
        forwarded.truncate(FORWARDED_KEPT - 1);
        forwarded.push_front(purchase);
    }

    /// What decided a recent purchase, if this gateway took it.
    pub fn find(&self, request_id: &str) -> Option<PurchaseDecision> {
        let id = self.ids.recognise(request_id).filter(|id| self.ids.issued() - id.number <= DECISIONS_KEPT)?;
        let slot = self.slot(id).load(Relaxed);
        let [.., lap, step, reason] = slot.to_be_bytes().map(usize::from);
        // A request still in flight, or abandoned, has left the slot as the last lap had it.
        let step = Step::ALL[step.checked_sub(1).filter(|_| lap as u64 == lap_of(id))?];
        let age = (self.started + Duration::from_millis(slot >> 24)).elapsed();
        let at = (Utc::now() - age).trunc_subsecs(3);

        let mut decision = PurchaseDecision::new(request_id.to_owned(), at, self.gateway.clone(), step);
        decision.reason = reason.checked_sub(1).map(|reason| Reason::ALL[reason]);
        (decision.sale_id, decision.user_id) = self.names(id).unwrap_or_default();
        if let Some(forwarded) = self.forwarded.lock().iter().find(|forwarded| forwarded.id == id).cloned() {
            decision.sale_id = Some(forwarded.sale_id);
            decision.user_id = Some(forwarded.buyer);
            decision.order_id = forwarded.order_id;
            decision.trace_id = forwarded.trace_id;
        }
        Some(decision)
    }

    fn names(&self, id: RequestId) -> Option<(Option<SaleId>, Option<BuyerId>)> {
        let names = &self.names[(id.number % NAMES_KEPT) as usize];
        let owner = names.owner.load(Acquire);
        let text: Vec<u8> = names.text.iter().flat_map(|word| word.load(Relaxed).to_ne_bytes()).collect();
        fence(Acquire);
        if owner != id.number + 1 || owner != names.owner.load(Relaxed) {
            return None;
        }
        let mut lines = str::from_utf8(text.split(|&byte| byte == 0).next()?).ok()?.lines();
        Some((lines.next()?.parse().ok(), lines.next().and_then(|buyer| buyer.parse().ok())))
    }

    fn keep(&self, id: RequestId, at: Instant, step: Step, reason: Option<Reason>) {
        let millis = (at - self.started).as_millis() as u64;
        let (step, reason) = (step as u64 + 1, reason.map_or(0, |reason| reason as u64 + 1));
        self.slot(id).store(millis << 24 | lap_of(id) << 16 | step << 8 | reason, Relaxed);
    }

    fn slot(&self, id: RequestId) -> &AtomicU64 {
        &self.decisions[(id.number % DECISIONS_KEPT) as usize]
    }
}

fn lap_of(id: RequestId) -> u64 {
    id.number / DECISIONS_KEPT % 256
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_decision_is_found_until_the_ring_comes_round_and_is_never_taken_for_another() {
        let log = DecisionLog::new("gateway-1");
        let find = |id: RequestId| log.find(&id.to_string()).map(|it| (it.step, it.reason));
        let first = log.ids.next();
        assert_eq!(find(first), None);
        log.refused(first, Instant::now(), Step::UserLimit, Reason::UserLimit);
        (1..DECISIONS_KEPT).for_each(|_| _ = log.ids.next());
        assert_eq!(find(first), Some((Step::UserLimit, Some(Reason::UserLimit))));

        let heir = log.ids.next();
        assert_eq!((find(first), find(heir)), (None, None));
    }

    #[test]
    fn a_refusal_has_its_own_sale_and_buyer_or_none() {
        let log = DecisionLog::new("gateway-1");
        let refuse = |buyer: &str| {
            let id = log.ids.next();
            log.name(id, "tea", buyer);
            log.refused(id, Instant::now(), Step::SaleClosed, Reason::SoldOut);
            id
        };
        let names = |id: RequestId| {
            let decision = log.find(&id.to_string()).unwrap();
            serde_json::json!([decision.sale_id, decision.user_id]).to_string()
        };
        let first = refuse("张三");
        assert_eq!(names(first), r#"["tea","张三"]"#);
        assert_eq!(names(refuse(&"x".repeat(128))), r#"["tea",null]"#);
        (2..=NAMES_KEPT).for_each(|_| _ = refuse("another"));
        assert_eq!(names(first), "[null,null]");
    }
}
