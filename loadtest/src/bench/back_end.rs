//! Overload with the back end as the bottleneck: the gateway and the generator share one core, and all else has another.
//! Refusing then takes nothing from the orders, as in a deployment with gateways of its own.

use std::{cell::Cell, time::Duration};

use anyhow::{Result, bail};

use super::{
    GATEWAY, Results, Settings, Testbed,
    figures::{Series, number},
    overload::{Budget, Overload, Turn, Turns},
    phase::{Phase, WATCH, offer},
    programs::pin_process,
};
use crate::{
    capacity::{Stepper, limits_raised},
    machine,
};

const FIRST_RATE: u32 = 2_000;

pub(super) async fn measure(settings: &Settings, results: &mut Results) -> Result<()> {
    let (duration, cores) = (settings.duration.unwrap_or(Duration::from_secs(30)), machine::cores()?);
    let [front, back, ..] = cores[..] else { bail!("this needs two cores") };
    let mut rounds = Vec::new();
    for _ in 0..settings.rounds.unwrap_or(1) {
        let round = round(settings.rate, duration, front, back).await;
        pin_process(std::process::id(), &cores).await?;
        rounds.push(round?);
    }

    let peak = Series::from_iter(rounds.iter().flatten().map(|turn| turn.peaks[0].sustained()));
    results.detail("Back end on one core: confirmed at its peak", &peak, "/s");
    for (index, how) in ["three times its peak", "the most that can be offered"].into_iter().enumerate() {
        let overload = Overload { rounds: rounds.iter().map(Vec::as_slice).collect(), index };
        let (kept, of) = (overload.kept(), |figure: fn(&Phase) -> f64| overload.each(figure));
        let path = format!("Back end on one core, {how}");
        let measured = format!("{} of {}/s offered", kept.show("%"), number(of(|phase| phase.offered).median()));
        results.target(&path, "90% of the peak is confirmed", measured, kept.median() >= 90.0);
        let p99 = of(|phase| phase.load.accepted_latency.p99_ms);
        results.target(&path, "Accepted p99 under 250 ms", p99.show(" ms"), p99.median() < 250.0);
        results.detail(format!("{path}: accepted p90"), &of(|phase| phase.load.accepted_latency.p90_ms), " ms");
        results.detail(format!("{path}: the gateway's core was busy"), &of(|phase| 100.0 * front_busy(phase)), "%");
        overload.report_ceiling(&path, front_core, results);
    }
    Ok(())
}

async fn round(rate: Option<u32>, duration: Duration, front: u32, back: u32) -> Result<Vec<Turn>> {
    let testbed = Testbed::start(&[("SECKILL_THREADS", "1")]).await?;
    for name in testbed.names() {
        pin_process(testbed.pid(name)?, &[back]).await?;
        for child in machine::children(testbed.pid(name)?) {
            // It may have ended meanwhile.
            let _ = pin_process(child, &[back]).await;
        }
    }
    for pid in [testbed.pid(GATEWAY)?, std::process::id()] {
        pin_process(pid, &[front]).await?;
    }
    let (stepper, warm_up) = (Stepper::new(&testbed.deployment, WATCH)?, (duration / 10).max(Duration::from_secs(1)));
    testbed.admin.patch_rules(&limits_raised()).await?;
    offer(&testbed, &stepper, rate.unwrap_or(FIRST_RATE).into(), warm_up).await?;
    let turns = Turns { testbed: &testbed, stepper: &stepper, duration, rate };
    // The rate that would fill the gateway's core, going by the latest lighter overload.
    let most = Cell::new(0.0);
    let thrice = async |peak: f64| {
        turns.offer(3.0 * peak).await.inspect(|phase| most.set(phase.offered / front_busy(phase).min(1.0)))
    };
    turns.take(turns.first_rate(2 * FIRST_RATE).await?.into(), thrice, async |_| turns.offer(most.get()).await).await
}

fn front_core(peak: &Phase) -> Budget {
    Budget { cpu_seconds: peak.seconds, per_order: peak.cpu_per_order_in(&[GATEWAY]) }
}

/// The share of its time for which the gateway's core was busy.
fn front_busy(phase: &Phase) -> f64 {
    (phase.cpu_seconds[GATEWAY] + phase.generator_cpu_seconds) / phase.load.seconds
}
