//! Random overlapping faults for a stack with two replicas of every service. One seed always gives the same faults.

use std::time::Duration;

use fastrand::Rng;

use super::file::{Chaos, Fault, Kind};

const SERVICES: [&str; 4] = ["order", "stock", "coupon", "notify"];
const STORES: [&str; 4] = ["redis-stock", "redis-limits", "postgres", "kafka"];
const KINDS: [Kind; 3] = [Kind::Down, Kind::Frozen, Kind::Slow];
/// Left between two faults of one service or store, for it to start again.
const RESTART_GAP: Duration = Duration::from_secs(4);

pub(super) fn faults(Chaos { seed, duration }: Chaos) -> Vec<Fault> {
    let mut dice = Rng::with_seed(seed);
    let (mut faults, mut at) = (Vec::<Fault>::new(), Duration::ZERO);
    // A wipe comes first or never. After another fault, the wiped store may hold a purchase's only record, and no
    // promise covers that.
    if let Some(&store) = ["redis-stock", "kafka"].get(dice.usize(..4)) {
        let lasts = millis(&mut dice, 500, 3_000);
        faults.push(Fault { target: store.to_owned(), kind: Kind::Wiped, at, lasts, delay: Duration::ZERO });
        at += Duration::from_secs(1);
    }
    while at < duration {
        let fault = draw(&mut dice, at, duration - at);
        if !faults.iter().any(|it| group(it) == group(&fault) && at < it.at + it.lasts + RESTART_GAP) {
            faults.push(fault);
            at += millis(&mut dice, 500, 6_000);
        } else {
            at += Duration::from_millis(100);
        }
    }
    faults.extend(of_the_provider(&mut dice, duration));
    faults
}

/// The payment provider fails by a clock of its own, so that its faults fall on top of the others.
fn of_the_provider(dice: &mut Rng, duration: Duration) -> Vec<Fault> {
    let (mut faults, mut at) = (Vec::new(), millis(dice, 0, 15_000));
    while at < duration {
        let kind = KINDS[dice.usize(..3)];
        let fault = timed(dice, "payments".to_owned(), kind, at, duration - at);
        at += fault.lasts + RESTART_GAP + millis(dice, 0, 15_000);
        faults.push(fault);
    }
    faults
}

fn draw(dice: &mut Rng, at: Duration, left: Duration) -> Fault {
    let (service, store, replica) = (SERVICES[dice.usize(..4)], STORES[dice.usize(..4)], dice.u8(1..=2));
    let kind = KINDS[dice.usize(..3)];
    let (target, kind) = match dice.u8(..10) {
        0 => (format!("gateway-{replica}"), kind),
        1 => (format!("{service}-{replica}"), Kind::Restarted),
        2..=4 => (format!("{service}-{replica}"), kind),
        5 => (service.to_owned(), kind),
        _ => (store.to_owned(), kind),
    };
    timed(dice, target, kind, at, left)
}

fn timed(dice: &mut Rng, target: String, kind: Kind, at: Duration, left: Duration) -> Fault {
    let delay = if kind == Kind::Slow { millis(dice, 50, 2_000) } else { Duration::ZERO };
    Fault { target, kind, at, lasts: millis(dice, 500, 9_000).min(left), delay }
}

fn group(fault: &Fault) -> &str {
    fault.target.trim_end_matches(['-', '1', '2'])
}

fn millis(dice: &mut Rng, least: u64, most: u64) -> Duration {
    Duration::from_millis(dice.u64(least..=most))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_seed_gives_the_same_overlapping_faults_and_never_two_on_one_target() {
        let of = |seed| faults(Chaos { seed, duration: Duration::from_secs(60) });
        for seed in 0..200 {
            let faults = of(seed);
            assert_eq!(faults, of(seed));
            assert_ne!(faults, of(seed + 1));
            let pairs = faults.iter().enumerate().flat_map(|(i, a)| faults[i + 1..].iter().map(move |b| (a, b)));
            let overlapping = Vec::from_iter(pairs.filter(|(a, b)| b.at < a.at + a.lasts && a.at < b.at + b.lasts));
            assert!(!overlapping.is_empty(), "seed {seed}");
            assert!(overlapping.iter().all(|(a, b)| group(a) != group(b)), "seed {seed}");
            assert!(faults.iter().any(|fault| fault.target == "payments"), "seed {seed}");
            assert!(faults[1..].iter().all(|fault| fault.kind != Kind::Wiped), "seed {seed}");
        }
    }
}
