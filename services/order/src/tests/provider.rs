//! A provider for one order. It pauses before and after each call, and a call may be refused, lose its answer, or take
//! effect long after its caller has given up.

use std::{collections::HashMap, future::poll_fn, sync::Arc, task::Poll};

use futures_util::future::LocalBoxFuture;
use parking_lot::Mutex;
use seckill_contract::{Cents, OrderId, Time};
use seckill_resilience::CallError;

use crate::provider::{Answer, Intent, Opened, Payment, Provider, Refunds, Session, SessionStatus, Webhook};

type Effect<T> = Box<dyn FnOnce(&mut State) -> T + Send>;

#[derive(Clone, Default)]
pub(super) struct Faulty(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    dice: fastrand::Rng,
    percent_failing: u8,
    is_paused: bool,
    /// By idempotency key, which is also the session's id and its page.
    sessions: HashMap<String, (Intent, SessionStatus)>,
    /// By idempotency key. Nothing for one that failed.
    refunds: HashMap<String, Option<Cents>>,
    late_calls: Vec<Effect<()>>,
}

#[derive(Debug)]
pub(super) struct Books {
    pub(super) payments: usize,
    pub(super) captured: i64,
    pub(super) refunded: i64,
    pub(super) has_open_page: bool,
}

impl Faulty {
    pub(super) fn reset(&self, seed: u64) {
        let mut dice = fastrand::Rng::with_seed(!seed);
        *self.0.lock() = State { percent_failing: dice.u8(..50), dice, ..State::default() };
    }

    pub(super) fn heal(&self) {
        self.0.lock().percent_failing = 0;
    }

    pub(super) fn pay(&self, page: &str) {
        let mut state = self.0.lock();
        let (intent, status) = state.sessions.get_mut(page).expect("a page is a session's");
        if *status == SessionStatus::Open {
            let (order_id, amount) = (intent.order_id.clone(), intent.amount);
            *status = SessionStatus::Paid(Payment { id: page.into(), session_id: page.into(), order_id, amount });
        }
    }

    pub(super) fn land_late_calls(&self) {
        let mut state = self.0.lock();
        std::mem::take(&mut state.late_calls).into_iter().for_each(|call| call(&mut state));
    }

    /// `pages` are those that the buyer was given.
    pub(super) fn books(&self, pages: &[String]) -> Books {
        let state = self.0.lock();
        let payments = state.payments();
        Books {
            payments: payments.len(),
            captured: payments.iter().map(|payment| payment.amount.get()).sum(),
            refunded: state.refunded(),
            has_open_page: pages.iter().any(|page| state.sessions[page].1 == SessionStatus::Open),
        }
    }

    /// Runs `work` until it pauses at a call, and says whether it has finished instead.
    pub(super) async fn resume(&self, work: &mut LocalBoxFuture<'_, ()>) -> bool {
        poll_fn(|context| match work.as_mut().poll(context) {
            Poll::Ready(()) => Poll::Ready(true),
            Poll::Pending if std::mem::take(&mut self.0.lock().is_paused) => Poll::Ready(false),
            Poll::Pending => Poll::Pending,
        })
        .await
    }

    async fn pause(&self) {
        let mut first = true;
        poll_fn(|_| {
            self.0.lock().is_paused = first;
            if std::mem::take(&mut first) { Poll::Pending } else { Poll::Ready(()) }
        })
        .await;
    }

    fn call<T: Send + 'static>(&self, effect: impl FnOnce(&mut State) -> T + Send + 'static) -> Answer<'_, T> {
        Box::pin(async move {
            self.pause().await;
            let answer = {
                let state = &mut *self.0.lock();
                match state.is_unlucky().then(|| state.dice.u8(..4)) {
                    None => Ok(effect(state)),
                    Some(0) => Err(CallError::unreachable("down")),
                    Some(1) => Err(CallError::failed("500")).inspect_err(|_| drop(effect(state))),
                    Some(2) => Err(CallError::timeout()).inspect_err(|_| drop(effect(state))),
                    Some(_) => Err(CallError::timeout())
                        .inspect_err(|_| state.late_calls.push(Box::new(|state| drop(effect(state))))),
                }
            };
            self.pause().await;
            answer
        })
    }
}

impl State {
    fn is_unlucky(&mut self) -> bool {
        self.dice.u8(..100) < self.percent_failing
    }

    fn payments(&self) -> Vec<Payment> {
        let paid = |(_, status): &(_, SessionStatus)| {
            if let SessionStatus::Paid(it) = status { Some(it.clone()) } else { None }
        };
        self.sessions.values().filter_map(paid).collect()
    }

    fn refunded(&self) -> i64 {
        self.refunds.values().flatten().map(|amount| amount.get()).sum()
    }
}

impl Provider for Faulty {
    fn create<'a>(&'a self, intent: &'a Intent) -> Answer<'a, Opened> {
        let (intent, key) = (intent.clone(), intent.idempotency_key.clone());
        self.call(move |state| {
            let (first, _) = state.sessions.entry(key.clone()).or_insert((intent.clone(), SessionStatus::Open));
            assert_eq!(*first, intent, "a key was used for another request");
            Opened::Session(Session { id: key.clone(), url: key })
        })
    }

    fn query<'a>(&'a self, session: &'a str) -> Answer<'a, SessionStatus> {
        let session = session.to_owned();
        self.call(move |state| state.sessions[&session].1.clone())
    }

    fn close<'a>(&'a self, session: &'a str) -> Answer<'a, bool> {
        let session = session.to_owned();
        self.call(move |state| {
            let open = state.sessions.get_mut(&session).filter(|(_, status)| *status == SessionStatus::Open);
            open.map(|(_, status)| *status = SessionStatus::Closed).is_some()
        })
    }

    fn refunds<'a>(&'a self, _: &'a str) -> Answer<'a, Refunds> {
        self.call(|state| Refunds {
            done: state.refunded().try_into().unwrap(),
            pending: Cents::ZERO,
            count: state.refunds.len(),
        })
    }

    /// It sets no bound on what is given back, so that asking for too much shows.
    fn refund<'a>(&'a self, _: &'a OrderId, _: &'a str, amount: Cents, key: &'a str) -> Answer<'a, bool> {
        let key = key.to_owned();
        self.call(move |state| {
            let outcome = (!state.is_unlucky()).then_some(amount);
            *state.refunds.entry(key).or_insert(outcome) == Some(amount)
        })
    }

    /// Every webhook is lost.
    fn read_webhook(&self, _: &[(String, String)], _: &str, _: Time) -> Option<Webhook> {
        None
    }

    fn payments<'a>(&'a self, _: Time, _: Option<&'a str>) -> Answer<'a, (Vec<Payment>, Option<String>)> {
        self.call(|state| (state.payments(), None))
    }
}
