//! Load shedding: a replica's care for itself. It has a rate and a cap on requests in flight, and when it falls behind
//! it refuses the least important work first.
//!
//! L3 and L2 have fallbacks, and are shed whole. Of L1 it sheds a share, which grows with the delay in its queue.

mod probe;

use std::{
    num::NonZeroUsize,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU8, AtomicU32, AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use metrics::{Counter, counter, gauge};
use seckill_contract::{
    Priority,
    error::Reason,
    rules::{self, Protection},
};
use seckill_resilience::LocalLimiter;
use tokio::time::Instant;

use self::probe::{Load, Probe};
use crate::{LiveRules, Tasks};

/// How often the queueing delay is measured, while buyers' work comes in and while none does.
const BUSY_PROBE: Duration = Duration::from_millis(20);
const IDLE_PROBE: Duration = Duration::from_millis(250);
/// For how long a level is kept, so that fallbacks do not flicker.
const HOLD: Duration = Duration::from_millis(500);
/// L1 is shed above this many times the rule's queueing delay.
const L1_DELAYS: f64 = 4.0;
/// All of L1, in the unit of its share.
const WHOLE: u32 = 1_000;

/// Decides which requests this replica takes on.
#[derive(Clone)]
pub struct LoadShedder(Arc<Inner>);

/// A place among the requests in flight, until dropped.
pub struct Permit(Arc<Inner>);

struct Inner {
    rules: LiveRules,
    /// How many of L3 and L2 are being shed.
    level: AtomicU8,
    /// How much of L1 is not.
    share: AtomicU32,
    is_behind: AtomicBool,
    /// In microseconds.
    queue_delay: AtomicU64,
    is_busy: AtomicBool,
    /// In microseconds, since the last probe.
    longest_wait: AtomicU64,
    in_flight: AtomicU32,
    rate: LocalLimiter,
    shed: Vec<Counter>,
}

impl LoadShedder {
    pub(crate) fn start(rules: &LiveRules, tasks: &Tasks, threads: Option<NonZeroUsize>) -> anyhow::Result<Self> {
        let shed = Priority::ALL.iter().map(|priority| counter!("seckill_shed_total", "priority" => priority.as_str()));
        let shedder = Arc::new(Inner {
            rules: rules.clone(),
            level: AtomicU8::new(0),
            share: AtomicU32::new(WHOLE),
            is_behind: AtomicBool::new(false),
            queue_delay: AtomicU64::new(0),
            is_busy: AtomicBool::new(false),
            longest_wait: AtomicU64::new(0),
            in_flight: AtomicU32::new(0),
            rate: LocalLimiter::new(),
            shed: shed.collect(),
        });
        tasks.spawn(watch(shedder.clone(), Probe::new(threads)?));
        Ok(Self(shedder))
    }

    /// Takes on a request, or refuses it as `overloaded`.
    pub fn admit(&self, priority: Priority) -> Result<Permit, Reason> {
        self.admit_numbered(priority, fastrand::u64(..))
    }

    /// As [`LoadShedder::admit`]. The request's `number` decides whether it is among the share that is shed.
    pub fn admit_numbered(&self, priority: Priority, number: u64) -> Result<Permit, Reason> {
        self.check(priority, number)?;
        let rules = self.0.rules.current();
        let ahead = self.0.in_flight.fetch_add(1, Relaxed);
        let permit = Permit(self.0.clone());
        let refused = rules.protects(Protection::Shedding)
            && (ahead >= room(priority, rules.overload.max_in_flight)
                || priority != Priority::Last && self.0.rate.check(&rules.overload.rate).is_err());
        if refused { Err(self.shed(priority)) } else { Ok(permit) }
    }

    /// The refusal that [`LoadShedder::admit_numbered`] would give because this replica is behind. It is counted as one.
    pub fn check(&self, priority: Priority, number: u64) -> Result<(), Reason> {
        if priority != Priority::L1 {
            return if self.sheds(priority) { Err(self.shed(priority)) } else { Ok(()) };
        }
        // Read first, so that threads do not contend for it.
        if !self.0.is_busy.load(Relaxed) {
            self.0.is_busy.store(true, Relaxed);
        }
        if lot(number) < self.0.share.load(Relaxed) { Ok(()) } else { Err(self.shed(priority)) }
    }

    /// Whether this replica is too busy for some or all work of `priority`.
    pub fn sheds(&self, priority: Priority) -> bool {
        match priority {
            Priority::L1 => self.0.share.load(Relaxed) < WHOLE,
            _ => self.0.level.load(Relaxed) > priority as u8,
        }
    }

    /// Whether its tasks have lately waited too long for their turn. A call that seems slow then may not have been.
    pub fn is_behind(&self) -> bool {
        self.0.is_behind.load(Relaxed)
    }

    /// How long new requests have kept waiting for their turn.
    pub fn queue_delay(&self) -> Duration {
        Duration::from_micros(self.0.queue_delay.load(Relaxed))
    }

    /// A request has waited this long to be read.
    pub(crate) fn note_wait(&self, wait: Duration) {
        self.0.longest_wait.fetch_max(wait.as_micros() as u64, Relaxed);
        self.0.is_busy.store(true, Relaxed);
    }

    /// The longest wait that the rules allow.
    pub(crate) fn late_after(&self) -> Duration {
        late_after(&self.0.rules.current().overload)
    }

    fn shed(&self, priority: Priority) -> Reason {
        self.0.shed[priority as usize].increment(1);
        Reason::Overloaded
    }
}

/// Steps of the golden ratio spread any run of numbers evenly.
fn lot(number: u64) -> u32 {
    (((number.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) * u64::from(WHOLE)) >> 32) as u32
}

impl Drop for Permit {
    fn drop(&mut self) {
        self.0.in_flight.fetch_sub(1, Relaxed);
    }
}

/// Lower priorities get less of the cap, so that some is always left for paying.
fn room(priority: Priority, cap: u32) -> u32 {
    let tenths = match priority {
        Priority::L3 => 5,
        Priority::L2 => 7,
        Priority::L1 => 9,
        Priority::Last => 10,
    };
    (cap * tenths).div_ceil(10)
}

fn late_after(rule: &rules::Overload) -> Duration {
    Duration::from_millis(rule.queue_delay_ms.into())
}

/// A delay, as a multiple of the rule's.
fn delays(delay: Duration, rule: &rules::Overload) -> f64 {
    delay.div_duration_f64(late_after(rule))
}

/// A busy CPU alone sheds only L3: a replica that keeps up is not overloaded, however hard it works.
fn level(load: &Load, rule: &rules::Overload) -> u8 {
    let passed = |times: f64, steps: &[f64]| steps.iter().map(|&step| u8::from(times > step)).sum::<u8>();
    passed(load.cpu_percent / f64::from(rule.cpu_percent), &[1.0])
        .max(passed(load.memory_bytes as f64 / 1_048_576.0 / f64::from(rule.memory_mb), &[1.0, 1.1, 1.2]))
        .max(passed(delays(load.queue_delay, rule), &[1.0, 2.0, L1_DELAYS]))
}

/// The share of L1 that is taken on. Only a lack of memory takes it all: a gateway that is busy with refusals must still
/// sell. It follows the delay directly, since a share that moved by steps would swing, and the queue with it.
fn share(load: &Load, rule: &rules::Overload) -> u32 {
    if level(&Load { queue_delay: Duration::ZERO, ..*load }, rule) == 3 {
        return 0;
    }
    let share = (L1_DELAYS / delays(load.queue_delay, rule)).powi(4);
    (f64::from(WHOLE) * share.clamp(0.1, 1.0)) as u32
}

async fn watch(shedder: Arc<Inner>, mut probe: Probe) {
    let (mut held, mut held_until, mut behind_until) = (0, Instant::now(), Instant::now());
    let level_gauge = gauge!("seckill_overload_level");
    loop {
        let is_busy = shedder.is_busy.swap(false, Relaxed) || shedder.share.load(Relaxed) < WHOLE;
        let longest_wait = || Duration::from_micros(shedder.longest_wait.swap(0, Relaxed));
        let load = probe.next(if is_busy { BUSY_PROBE } else { IDLE_PROBE }, longest_wait).await;

        let now = Instant::now();
        let rules = shedder.rules.current();
        let (level, share) = match rules.protects(Protection::Shedding) {
            true => (level(&load, &rules.overload).min(2), share(&load, &rules.overload)),
            false => (0, WHOLE),
        };
        if level >= held || now >= held_until {
            (held, held_until) = (level, now + HOLD);
        }
        if load.task_delay > late_after(&rules.overload) {
            behind_until = now + HOLD;
        }
        shedder.level.store(held, Relaxed);
        shedder.share.store(share, Relaxed);
        shedder.is_behind.store(now < behind_until, Relaxed);
        shedder.queue_delay.store(load.queue_delay.as_micros() as u64, Relaxed);
        level_gauge.set(if share < WHOLE { 3 } else { held });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn load(cpu_percent: f64, megabytes: u64, delay_ms: u64) -> Load {
        Load {
            cpu_percent,
            memory_bytes: megabytes << 20,
            queue_delay: Duration::from_millis(delay_ms),
            ..Load::default()
        }
    }

    #[test]
    fn growing_load_sheds_one_priority_after_another_and_never_paying() {
        let level_at = |cpu, megabytes, delay| level(&load(cpu, megabytes, delay), &rules::Overload::default());
        assert_eq!([50.0, 100.0].map(|cpu| level_at(cpu, 1, 0)), [0, 1]);
        assert_eq!([1_000, 1_100, 1_200, 9_000].map(|memory| level_at(0.0, memory, 0)), [0, 1, 2, 3]);
        assert_eq!([18, 30, 60, 60_000].map(|delay| level_at(0.0, 1, delay)), [0, 1, 2, 3]);
        assert_eq!(Priority::Last as u8, 3);
    }

    #[test]
    fn a_standing_queue_sheds_a_growing_share_of_l1_and_a_lack_of_memory_all_of_it() {
        let share_at = |megabytes, delay| share(&load(0.0, megabytes, delay), &rules::Overload::default());
        assert_eq!([0, 80, 100, 140, 60_000].map(|delay| share_at(1, delay)), [WHOLE, WHOLE, 409, 106, 100]);
        assert_eq!(share_at(9_000, 0), 0);
    }

    #[test]
    fn any_run_of_requests_loses_the_same_share() {
        for first in [0, 12_345, u64::MAX - 100] {
            let kept = (first..first + 100).filter(|&number| lot(number) < 3 * WHOLE / 10).count();
            assert!((28..=32).contains(&kept), "{kept} from {first}");
        }
    }
}
