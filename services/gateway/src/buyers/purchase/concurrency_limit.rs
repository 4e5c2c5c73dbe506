//! An adaptive concurrency limit. It keeps the order service busy but not buried, so that overload costs some buyers a
//! `503` rather than opening the slow-call breaker on all of them.
//!
//! Purchases in flight have a cap that follows the replies: cut while over a tenth are slow, raised while all are quick
//! and permits are wanted. It is also cut while Kafka's backlog is long: accepting is quicker than confirming, and would
//! otherwise take the back end's time from it.
//!
//! A burst waits here for its turn. A queue that stands for a second, or overflows, is no burst. It is kept short, and
//! whoever finds it full is refused at once.
//! The cap has a floor, so an order service that is slow at any load still opens its breaker.

use std::{
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
    time::Duration,
};

use metrics::{Counter, counter, gauge};
use parking_lot::Mutex;
use seckill_contract::error::Reason;
use seckill_resilience::{BatchWindow, Deadline, GuardRule};
use tokio::{
    sync::{Semaphore, SemaphorePermit},
    time::timeout,
};

pub(super) const TICK: Duration = Duration::from_millis(50);
const FLOOR: usize = 64;
/// Where the cap rests while all is well: room for the purchases that arrive during a hiccup.
const RESTING: usize = 160;
const BURST_ROOM: usize = 1_024;
const STANDING_TICKS: u32 = 20;
const SILENT_TICKS: u32 = 4;

pub(super) struct ConcurrencyLimit {
    permits: Semaphore,
    /// For their group to leave, or for a permit.
    waiting: AtomicUsize,
    control: Mutex<Control>,
    shed: Counter,
    bulkhead_full: Counter,
}

/// A place among the purchases in flight, until dropped.
pub(super) struct Permit<'a> {
    limit: &'a ConcurrencyLimit,
    permit: Option<SemaphorePermit<'a>>,
}

#[derive(Default)]
struct Control {
    cap: usize,
    ceiling: usize,
    /// Permits to retire as they come back, after a cut.
    surplus: usize,
    /// Since the last tick.
    seen: Seen,
    wanted_ticks: u32,
    silent_ticks: u32,
}

#[derive(Clone, Copy, Default)]
struct Seen {
    quick: u32,
    slow: u32,
    wanted: bool,
    backlog_is_long: bool,
}

impl ConcurrencyLimit {
    pub fn new() -> Self {
        Self {
            permits: Semaphore::new(FLOOR),
            waiting: AtomicUsize::new(0),
            control: Mutex::new(Control { cap: FLOOR, ceiling: usize::MAX, ..Control::default() }),
            shed: counter!("seckill_shed_total", "priority" => "l1"),
            bulkhead_full: counter!("seckill_dependency_calls_total", "dependency" => "order", "outcome" => "bulkhead_full"),
        }
    }

    /// Refuses if there is no place, not even in the queue.
    pub(super) fn check(&self) -> Result<(), Reason> {
        let Some(queued) = self.waiting.load(Relaxed).checked_sub(self.permits.available_permits()) else {
            return Ok(());
        };
        let mut control = self.control.lock();
        let room = control.room();
        if queued < room {
            return Ok(());
        }
        control.wanted_ticks = control.wanted_ticks.max(STANDING_TICKS);
        if room == 0 { &self.bulkhead_full } else { &self.shed }.increment(1);
        Err(Reason::Overloaded)
    }

    /// Waits for its group to leave the `window`, and then for a permit.
    pub(super) async fn acquire(&self, window: &BatchWindow, deadline: Deadline) -> Result<Permit<'_>, Reason> {
        self.check()?;
        let _waiter = Waiter::join(&self.waiting);
        window.wait().await;
        let permit = match self.permits.try_acquire() {
            Ok(permit) => Some(permit),
            // More than half of the time is kept for the call, or its timeout would not count against the breaker.
            Err(_) => {
                Box::pin(timeout(deadline.remaining() * 2 / 5, self.permits.acquire())).await.ok().and_then(Result::ok)
            }
        };
        if permit.is_none() {
            self.shed.increment(1);
            return Err(Reason::Overloaded);
        }
        Ok(Permit { limit: self, permit })
    }

    /// Notes how long a reply took that no fault further in had delayed. While this gateway `is_behind`, most of that
    /// time is its own. A lower cap would not mend that, and would leave the order service idle.
    pub(super) fn observe(&self, took: Duration, rule: &GuardRule, is_behind: bool) {
        let slow = Duration::from_millis(rule.breaker.slow_ms);
        let seen = &mut self.control.lock().seen;
        if took > if is_behind { slow * 2 } else { slow / 2 } { seen.slow += 1 } else { seen.quick += 1 }
    }

    /// To be called once a [`TICK`].
    pub fn adjust(&self, rule: &GuardRule, backlog_is_long: bool) {
        let mut control = self.control.lock();
        control.seen.backlog_is_long = backlog_is_long;
        control.seen.wanted |= self.waiting.load(Relaxed) > self.permits.available_permits();
        let existing = control.cap + control.surplus;
        control.tick(rule.max_in_flight as usize);
        gauge!("seckill_concurrency_limit").set(control.cap as f64);
        self.permits.add_permits(control.cap.saturating_sub(existing));
        let surplus = existing.saturating_sub(control.cap);
        control.surplus = surplus - self.permits.forget_permits(surplus);
    }
}

impl Control {
    /// How many may wait. At the bulkhead, nobody.
    fn room(&mut self) -> usize {
        self.seen.wanted = true;
        match self.wanted_ticks {
            _ if self.cap >= self.ceiling => 0,
            ..STANDING_TICKS => BURST_ROOM,
            _ => self.cap / 4,
        }
    }

    fn tick(&mut self, ceiling: usize) {
        let Seen { quick, slow, wanted, backlog_is_long } = std::mem::take(&mut self.seen);
        // Counted down as slowly as up, so that a lull in an overload does not make room for another burst.
        self.wanted_ticks =
            self.wanted_ticks.saturating_add_signed(if wanted { 1 } else { -1 }).min(2 * STANDING_TICKS);
        self.silent_ticks = if wanted && quick + slow == 0 { self.silent_ticks.saturating_add(1) } else { 0 };
        let all_quick = quick > 0 && slow == 0;
        let percent = match () {
            _ if 10 * slow > quick + slow => 85,
            // A buried service still answers. A silent one waits for something, and its fallback needs the permits.
            _ if self.silent_ticks >= SILENT_TICKS => 200,
            // Gently, since the backlog is measured only once a second.
            _ if backlog_is_long => 97,
            // Replies lag behind the cap, so only a burst is worth overshooting far for.
            _ if all_quick && wanted && self.wanted_ticks < STANDING_TICKS => 120,
            _ if all_quick && (wanted || self.cap < RESTING) => 110,
            _ if wanted || self.cap <= RESTING => 100,
            _ => 99,
        };
        (self.cap, self.ceiling) = ((self.cap * percent / 100).max(FLOOR).min(ceiling), ceiling);
    }
}

impl Drop for Permit<'_> {
    fn drop(&mut self) {
        let mut control = self.limit.control.lock();
        if let Some(permit) = self.permit.take_if(|_| control.surplus > 0) {
            control.surplus -= 1;
            permit.forget();
        }
    }
}

struct Waiter<'a>(&'a AtomicUsize);

impl<'a> Waiter<'a> {
    fn join(waiting: &'a AtomicUsize) -> Self {
        waiting.fetch_add(1, Relaxed);
        Self(waiting)
    }
}

impl Drop for Waiter<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after(control: &mut Control, ticks: u32, seen: impl Fn(usize) -> Seen) -> usize {
        for _ in 0..ticks {
            control.seen = seen(control.cap);
            control.tick(1_024);
        }
        control.cap
    }

    #[test]
    fn under_overload_the_cap_settles_where_replies_turn_slow_and_the_queue_is_kept_short() {
        let mut control = Control::default();
        let seen = |cap| Seen { quick: (cap <= 300).into(), slow: (cap > 300).into(), wanted: true, ..Seen::default() };
        after(&mut control, 1, seen);
        assert_eq!(control.room(), BURST_ROOM);
        assert!((250..=330).contains(&after(&mut control, 100, seen)));
        assert!(control.room() < 300);
    }

    #[test]
    fn silence_opens_the_cap_to_the_bulkhead_and_slowness_closes_it_only_to_the_floor() {
        let mut control = Control::default();
        assert_eq!(after(&mut control, 8, |_| Seen { wanted: true, ..Seen::default() }), 1_024);
        assert_eq!(control.room(), 0);
        assert_eq!(after(&mut control, 100, |_| Seen { quick: 0, slow: 9, wanted: true, ..Seen::default() }), FLOOR);
    }

    #[test]
    fn a_long_backlog_closes_the_cap_however_quick_the_replies_but_not_against_silence() {
        let mut control = Control::default();
        let seen = |quick, backlog_is_long| move |_| Seen { quick, slow: 0, wanted: true, backlog_is_long };
        assert_eq!(after(&mut control, 40, seen(9, false)), 1_024);
        assert_eq!(after(&mut control, 100, seen(9, true)), FLOOR);
        assert_eq!(after(&mut control, 8, seen(0, true)), 1_024);
    }

    #[test]
    fn a_gateway_that_is_behind_does_not_take_its_own_delay_for_a_slow_reply() {
        let slow_replies = |ms, is_behind| {
            let limit = ConcurrencyLimit::new();
            limit.observe(Duration::from_millis(ms), &GuardRule::default(), is_behind);
            limit.control.into_inner().seen.slow
        };
        assert_eq!([50, 150, 500].map(|ms| slow_replies(ms, false)), [0, 1, 1]);
        assert_eq!([50, 150, 500].map(|ms| slow_replies(ms, true)), [0, 0, 1]);
    }

    #[test]
    fn a_queue_that_overflows_is_kept_short_at_once_and_a_burst_has_room_again_after_a_quiet_second() {
        let limit = ConcurrencyLimit::new();
        let join = || limit.check().ok().map(|()| Waiter::join(&limit.waiting));
        assert_eq!(Vec::from_iter(std::iter::from_fn(join)).len(), FLOOR + BURST_ROOM);
        assert_eq!(Vec::from_iter(std::iter::from_fn(join)).len(), FLOOR + FLOOR / 4);
        (0..STANDING_TICKS)
            .for_each(|_| limit.adjust(&GuardRule { max_in_flight: 1_024, ..GuardRule::default() }, false));
        assert_eq!(Vec::from_iter(std::iter::from_fn(join)).len(), FLOOR + BURST_ROOM);
    }

    #[test]
    fn a_cut_retires_permits_as_they_come_back() {
        let limit = ConcurrencyLimit::new();
        let take = || Permit { limit: &limit, permit: Some(limit.permits.try_acquire().unwrap()) };
        let taken: Vec<_> = std::iter::repeat_with(take).take(60).collect();
        limit.adjust(&GuardRule { max_in_flight: 10, ..GuardRule::default() }, false);
        assert_eq!(limit.permits.available_permits(), 0);
        drop(taken);
        assert_eq!(limit.permits.available_permits(), 10);
    }
}
