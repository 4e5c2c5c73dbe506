//! The provider's sessions and refunds. Each change is one line of a journal, written before it is answered.

use std::{
    collections::{BTreeMap, HashMap},
    fs::{self, File, OpenOptions},
    io::Write,
    path::Path,
};

use anyhow::{Context, Result};
use chrono::Utc;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

pub(crate) struct Books {
    /// Oldest first.
    pub sessions: Vec<Session>,
    /// A session's place, by its id, by its payment's, and by the idempotency key of it or of any of its refunds.
    places: HashMap<String, usize>,
    journal: Option<File>,
    public_url: String,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Session {
    pub id: String,
    pub request: Request,
    pub created: i64,
    pub amount: i64,
    pub is_expired: bool,
    pub paid_at: Option<i64>,
    pub refunds: Vec<Refund>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Refund {
    pub id: String,
    pub request: Request,
    pub created: i64,
    pub amount: i64,
    pub has_failed: bool,
}

/// The request that made something.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Request {
    pub idempotency_key: Option<String>,
    pub form: BTreeMap<String, String>,
}

impl Books {
    pub fn open(journal: Option<&Path>, public_url: String) -> Result<Self> {
        let mut books = Self { sessions: Vec::new(), places: HashMap::new(), journal: None, public_url };
        if let Some(path) = journal {
            let mut file = OpenOptions::new()
                .create(true)
                .append(true)
                .open(path)
                .with_context(|| format!("cannot open {}", path.display()))?;
            // A line that a kill cut short was never answered.
            fs::read_to_string(path)?
                .lines()
                .filter_map(|line| serde_json::from_str(line).ok())
                .for_each(|it| books.save(it));
            writeln!(file)?;
            books.journal = Some(file);
        }
        Ok(books)
    }

    pub fn find(&self, name: &str) -> Option<Session> {
        self.places.get(name).map(|&place| self.sessions[place].clone())
    }

    pub fn save(&mut self, session: Session) {
        if let Some(journal) = &mut self.journal {
            journal.write_all(format!("{}\n", json!(session)).as_bytes()).expect("the journal can be written");
        }
        let place = self.places.get(&session.id).copied().unwrap_or(self.sessions.len());
        let requests = [&session.request].into_iter().chain(session.refunds.iter().map(|refund| &refund.request));
        let keys = requests.filter_map(|request| request.idempotency_key.clone());
        self.places.extend(keys.chain([session.id.clone(), session.payment_id()]).map(|name| (name, place)));
        match self.sessions.get_mut(place) {
            Some(stored) => *stored = session,
            None => self.sessions.push(session),
        }
    }

    /// What was taken and given back, for each order that has a session.
    pub fn ledger(&self) -> Vec<Value> {
        let mut orders = BTreeMap::<_, (i64, i64)>::new();
        for session in &self.sessions {
            let (captured, refunded) = orders.entry(session.request.get("client_reference_id")).or_default();
            *captured += if session.paid_at.is_some() { session.amount } else { 0 };
            *refunded += session.refunded();
        }
        let item = |(order, (captured, refunded))| json!({"orderId": order, "capturedCents": captured, "refundedCents": refunded});
        orders.into_iter().map(item).collect()
    }

    /// As Stripe's API shows it.
    pub fn show(&self, session: &Session) -> Value {
        let (request, is_paid) = (&session.request, session.paid_at.is_some());
        json!({
            "id": session.id, "object": "checkout.session", "mode": "payment", "livemode": false,
            "created": session.created, "status": session.status(),
            "payment_status": if is_paid { "paid" } else { "unpaid" },
            "payment_intent": is_paid.then(|| session.payment_id()),
            "amount_total": session.amount, "currency": session.currency(),
            "client_reference_id": request.get("client_reference_id"), "metadata": request.metadata(),
            "success_url": request.get("success_url"), "cancel_url": request.get("cancel_url"),
            "url": (session.status() == "open").then(|| format!("{}/pay/{}", self.public_url, session.id)),
        })
    }
}

impl Session {
    pub fn new(request: Request, amount: i64) -> Self {
        let created = Utc::now().timestamp();
        Self { id: new_id("cs_test"), request, created, amount, is_expired: false, paid_at: None, refunds: Vec::new() }
    }

    pub fn status(&self) -> &'static str {
        match (self.paid_at, self.is_expired) {
            (Some(_), _) => "complete",
            (None, true) => "expired",
            (None, false) => "open",
        }
    }

    pub fn payment_id(&self) -> String {
        self.id.replace("cs_test", "pi")
    }

    pub fn currency(&self) -> &str {
        self.request.get("line_items[0][price_data][currency]").unwrap_or_default()
    }

    pub fn refunded(&self) -> i64 {
        self.refunds.iter().filter(|refund| !refund.has_failed).map(|refund| refund.amount).sum()
    }

    /// One of its refunds, as Stripe's API shows it.
    pub fn show_refund(&self, refund: &Refund) -> Value {
        json!({
            "id": refund.id, "object": "refund", "created": refund.created, "amount": refund.amount,
            "currency": self.currency(), "payment_intent": self.payment_id(), "metadata": refund.request.metadata(),
            "status": if refund.has_failed { "failed" } else { "succeeded" },
        })
    }
}

impl Request {
    pub fn get(&self, name: &str) -> Option<&str> {
        self.form.get(name).map(String::as_str)
    }

    fn metadata(&self) -> BTreeMap<&str, &str> {
        self.form
            .iter()
            .filter_map(|(name, value)| Some((name.strip_prefix("metadata[")?.strip_suffix(']')?, &**value)))
            .collect()
    }
}

pub(crate) fn new_id(prefix: &str) -> String {
    format!("{prefix}_{:032x}", fastrand::u128(..))
}

/// An event about `object`, which has one of each kind.
pub(crate) fn event(kind: &str, created: i64, object: Value) -> Value {
    let id = format!("evt_{}_{}", kind.replace('.', "_"), object["id"].as_str().unwrap_or_default());
    json!({"id": id, "object": "event", "type": kind, "created": created, "livemode": false, "data": {"object": object}})
}
