//! An adaptive concurrency limit. It keeps the order service busy but not buried, so that overload costs some buyers a
//! `503` rather than opening the slow-call breaker on all of them.
//!
//! Purchases in flight have a cap that follows the replies: cut while over a tenth are slow, raised while all are quick
//! and permits are wanted. Kafka's backlog cuts it too: accepting is quicker than confirming, and would otherwise
//! take the back end's time from it.
//!
//! A burst waits here for its turn. A queue that stands for a second, or overflows, is no burst. It is kept short, and
//! whoever finds it full is refused at once. So is a purchase that was read late. A gateway that is short of CPU thus
//! catches up without a cut of the cap, which would take seconds to undo.
//!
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
/// Each that waits holds a connection. With more, opening those would put the gateway behind as an overload begins.
const BURST_ROOM: usize = 512;
const STANDING_TICKS: u32 = 20;
const SILENT_TICKS: u32 = 4;
/// In an overload, what larger batches save is spent on more orders.
const OVERLOAD_WINDOW: Duration = Duration::from_millis(20);

pub(super) struct ConcurrencyLimit {
    permits: Semaphore,
    /// For their group to leave, or for a permit.
    waiting: AtomicUsize,
    overload_window: BatchWindow,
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
}

impl ConcurrencyLimit {
    pub fn new() -> Self {
        Self {
            permits: Semaphore::new(FLOOR),
            waiting: AtomicUsize::new(0),
            overload_window: BatchWindow::new(OVERLOAD_WINDOW..=OVERLOAD_WINDOW),
            control: Mutex::new(Control { cap: FLOOR, ceiling: usize::MAX, ..Control::default() }),
            shed: counter!("seckill_shed_total", "priority" => "l1"),
            bulkhead_full: counter!("seckill_dependency_calls_total", "dependency" => "order", "outcome" => "bulkhead_full"),
        }
    }

    /// Refuses if there is no place, not even in the queue.
    pub(super) fn check(&self, is_late: bool) -> Result<(), Reason> {
        // Spares most purchases the lock.
        if !is_late && self.queued().is_none() { Ok(()) } else { self.admit(&mut self.control.lock(), is_late) }
    }

    /// How many would be ahead of a newcomer in the queue. None if there is a permit for it.
    fn queued(&self) -> Option<usize> {
        self.waiting.load(Relaxed).checked_sub(self.permits.available_permits())
    }

    fn admit(&self, control: &mut Control, is_late: bool) -> Result<(), Reason> {
        let refusals = match self.queued().map(|queued| (queued, control.room())) {
            Some((queued, room)) if queued >= room => {
                control.wanted_ticks = control.wanted_ticks.max(STANDING_TICKS);
                if room == 0 { &self.bulkhead_full } else { &self.shed }
            }
            _ if is_late && control.is_overloaded() => &self.shed,
            _ => return Ok(()),
        };
        refusals.increment(1);
        Err(Reason::Overloaded)
    }

    /// Waits for its group to leave the `window`, and then for a permit. In an overload the permit comes first: they come
    /// back a few at a time, and purchases that left as each did would share no batch.
    pub(super) async fn acquire(
        &self,
        window: &BatchWindow,
        is_late: bool,
        deadline: Deadline,
    ) -> Result<Permit<'_>, Reason> {
        let (waiter, is_overloaded) = {
            let mut control = self.control.lock();
            self.admit(&mut control, is_late)?;
            (Waiter::join(&self.waiting), control.is_overloaded())
        };
        if !is_overloaded {
            window.wait().await;
        }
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
        let permit = Permit { limit: self, permit };
        drop(waiter);
        if is_overloaded {
            self.overload_window.wait().await;
        }
        Ok(permit)
    }

    /// Notes how long a reply took that no fault further in had delayed.
    pub(super) fn observe(&self, took: Duration, rule: &GuardRule) {
        let mut control = self.control.lock();
        // In an overload a high cap would only lengthen the queues further in.
        let is_strict = control.is_overloaded() && control.cap > RESTING;
        let slow = Duration::from_millis(rule.breaker.slow_ms) * if is_strict { 4 } else { 5 } / 10;
        if took > slow { control.seen.slow += 1 } else { control.seen.quick += 1 }
    }

    /// To be called once a [`TICK`]. `backlog` is a share of the rules' limit on it.
    pub fn adjust(&self, rule: &GuardRule, backlog: f64) {
        let mut control = self.control.lock();
        control.seen.wanted |= self.waiting.load(Relaxed) > self.permits.available_permits();
        let existing = control.cap + control.surplus;
        control.tick(rule.max_in_flight as usize, backlog);
        gauge!("seckill_concurrency_limit").set(control.cap as f64);
        self.permits.add_permits(control.cap.saturating_sub(existing));
        let surplus = existing.saturating_sub(control.cap);
        control.surplus = surplus - self.permits.forget_permits(surplus);
    }
}

impl Control {
    /// Whether the queue is no burst.
    fn is_overloaded(&self) -> bool {
        self.wanted_ticks >= STANDING_TICKS
    }

    /// How many may wait. At the bulkhead, nobody.
    fn room(&mut self) -> usize {
        self.seen.wanted = true;
        match () {
            _ if self.cap >= self.ceiling => 0,
            _ if self.is_overloaded() => self.cap / 4,
            _ => BURST_ROOM,
        }
    }

    fn tick(&mut self, ceiling: usize, backlog: f64) {
        let Seen { quick, slow, wanted } = std::mem::take(&mut self.seen);
        // Counted down as slowly as up, so that a lull in an overload does not make room for another burst.
        self.wanted_ticks =
            self.wanted_ticks.saturating_add_signed(if wanted { 1 } else { -1 }).min(2 * STANDING_TICKS);
        self.silent_ticks = if wanted && quick + slow == 0 { self.silent_ticks.saturating_add(1) } else { 0 };
        let percent = match () {
            _ if 10 * slow > quick + slow => 85,
            // A buried service still answers. A silent one waits for something, and its fallback needs the permits.
            _ if self.silent_ticks >= SILENT_TICKS => 200,
            // Gently, since the backlog is measured only once a second.
            _ if backlog > 1.0 => 98,
            _ if !wanted && self.cap > RESTING => 99,
            _ if !wanted && self.cap < RESTING && slow == 0 => 105,
            _ if !wanted || slow > 0 || quick == 0 => 100,
            // Replies lag behind the cap, so only a burst is worth overshooting far for.
            _ if !self.is_overloaded() => 120,
            _ if backlog < 0.5 => 105,
            _ => 101,
        };
        // Rounded away from the old cap, so that a small step moves a small one.
        let cap = if percent > 100 { (self.cap * percent).div_ceil(100) } else { self.cap * percent / 100 };
        (self.cap, self.ceiling) = (cap.max(FLOOR).min(ceiling), ceiling);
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
    use futures_util::FutureExt;

    use super::*;

    const NONE: f64 = 0.0;
    const QUICK: Seen = Seen { quick: 9, slow: 0, wanted: true };
    const SILENT: Seen = Seen { quick: 0, ..QUICK };

    fn after(control: &mut Control, ticks: u32, backlog: f64, seen: impl Fn(usize) -> Seen) -> usize {
        for _ in 0..ticks {
            control.seen = seen(control.cap);
            control.tick(1_024, backlog);
        }
        control.cap
    }

    #[test]
    fn under_overload_the_cap_settles_where_replies_turn_slow_and_the_queue_is_kept_short() {
        let mut control = Control::default();
        let seen = |cap| Seen { quick: (cap <= 300).into(), slow: (cap > 300).into(), wanted: true };
        after(&mut control, 1, NONE, seen);
        assert_eq!(control.room(), BURST_ROOM);
        assert!((250..=330).contains(&after(&mut control, 100, NONE, seen)));
        assert!(control.room() < 300);
    }

    #[test]
    fn silence_opens_the_cap_to_the_bulkhead_and_slowness_closes_it_only_to_the_floor() {
        let mut control = Control::default();
        assert_eq!(after(&mut control, 8, NONE, |_| SILENT), 1_024);
        assert_eq!(control.room(), 0);
        assert_eq!(after(&mut control, 100, NONE, |_| Seen { slow: 9, ..SILENT }), FLOOR);
    }

    #[test]
    fn a_backlog_closes_the_cap_however_quick_the_replies_but_not_against_silence() {
        let mut control = Control::default();
        assert_eq!(after(&mut control, 40, NONE, |_| QUICK), 1_024);
        assert_eq!(after(&mut control, 150, 1.1, |_| QUICK), FLOOR);
        assert_eq!(after(&mut control, 8, 1.1, |_| SILENT), 1_024);
    }

    #[test]
    fn in_an_overload_the_cap_grows_slowly_as_the_backlog_nears_its_limit() {
        let grown = |backlog| {
            after(&mut Control { cap: 200, wanted_ticks: STANDING_TICKS, ..Control::default() }, 1, backlog, |_| QUICK)
        };
        assert_eq!([NONE, 0.6].map(grown), [210, 202]);
    }

    #[test]
    fn a_late_purchase_is_refused_only_in_an_overload_and_does_not_prolong_it() {
        let limit = ConcurrencyLimit::new();
        let passed = || [false, true].map(|is_late| limit.check(is_late).is_ok());
        assert_eq!(passed(), [true, true]);
        limit.control.lock().wanted_ticks = STANDING_TICKS;
        assert_eq!(passed(), [true, false]);
        limit.adjust(&GuardRule::default(), NONE);
        assert_eq!(passed(), [true, true]);
    }

    #[test]
    fn once_an_overload_has_passed_the_cap_comes_to_rest_from_either_side() {
        for cap in [FLOOR, 1_024] {
            let rested = after(&mut Control { cap, ..Control::default() }, 200, NONE, |_| Seen::default());
            assert!(rested.abs_diff(RESTING) <= 8, "{rested}");
        }
    }

    #[test]
    fn replies_must_be_quicker_to_hold_a_high_cap_in_an_overload() {
        let slow_replies = |cap, wanted_ticks| {
            let limit = ConcurrencyLimit::new();
            *limit.control.lock() = Control { cap, wanted_ticks, ..Control::default() };
            for ms in [50, 90, 150] {
                limit.observe(Duration::from_millis(ms), &GuardRule::default());
            }
            limit.control.into_inner().seen.slow
        };
        assert_eq!([slow_replies(500, 0), slow_replies(RESTING, STANDING_TICKS)], [1, 1]);
        assert_eq!(slow_replies(500, STANDING_TICKS), 2);
    }

    #[test]
    fn a_queue_that_overflows_is_kept_short_at_once_and_a_burst_has_room_again_after_a_quiet_second() {
        let limit = ConcurrencyLimit::new();
        let join = || limit.check(false).ok().map(|()| Waiter::join(&limit.waiting));
        assert_eq!(Vec::from_iter(std::iter::from_fn(join)).len(), FLOOR + BURST_ROOM);
        assert_eq!(Vec::from_iter(std::iter::from_fn(join)).len(), FLOOR + FLOOR / 4);
        (0..STANDING_TICKS)
            .for_each(|_| limit.adjust(&GuardRule { max_in_flight: 1_024, ..GuardRule::default() }, NONE));
        let cap = limit.control.lock().cap;
        assert_eq!(Vec::from_iter(std::iter::from_fn(join)).len(), cap + BURST_ROOM);
    }

    #[tokio::test]
    async fn in_an_overload_a_purchase_holds_its_permit_while_it_waits_for_its_group() {
        for (wanted_ticks, held) in [(0, 0), (STANDING_TICKS, 1)] {
            let hour = Duration::from_secs(3_600);
            let [window, overload_window] = [(); 2].map(|()| BatchWindow::new(hour..=hour));
            for window in [&window, &overload_window] {
                while window.wait().now_or_never().is_some() {}
            }
            let limit = ConcurrencyLimit { overload_window, ..ConcurrencyLimit::new() };
            limit.control.lock().wanted_ticks = wanted_ticks;
            let mut purchase = std::pin::pin!(limit.acquire(&window, false, Deadline::after(hour)));
            assert!((&mut purchase).now_or_never().is_none());
            assert_eq!((FLOOR - limit.permits.available_permits(), limit.waiting.load(Relaxed)), (held, 1 - held));
        }
    }

    #[test]
    fn a_cut_retires_permits_as_they_come_back() {
        let limit = ConcurrencyLimit::new();
        let take = || Permit { limit: &limit, permit: Some(limit.permits.try_acquire().unwrap()) };
        let taken: Vec<_> = std::iter::repeat_with(take).take(60).collect();
        limit.adjust(&GuardRule { max_in_flight: 10, ..GuardRule::default() }, NONE);
        assert_eq!(limit.permits.available_permits(), 0);
        drop(taken);
        assert_eq!(limit.permits.available_permits(), 10);
    }
}
