//! The rate of durable orders on one sale, with the whole stack and the generator on this machine.

use std::{collections::BTreeMap, time::Duration};

use anyhow::Result;
use seckill_contract::rules::Dependency;
use sqlx::{Connection, PgConnection};

use super::{
    Results, SERVICES, STORES, Settings, Testbed,
    figures::{Series, each, number},
    overload::{ABOVE_PEAK, Budget, Overload, Turn, Turns},
    pgbench::{HOT_ROW, Pgbench, SKIP_LOCKED},
    phase::{Phase, WATCH, audit, offer},
};
use crate::{
    capacity::{Stepper, limits_at, limits_raised},
    machine,
    readings::Between,
};

/// A light load, at which the fixed costs show.
const LIGHT: f64 = 500.0;

struct Round {
    /// The rates of the hot row, and of a row for each unit.
    baselines: [Vec<f64>; 2],
    clients: [u32; 2],
    idle_cores: f64,
    light: Phase,
    full: Phase,
    half: Phase,
    /// How long each dependency kept its callers waiting at half the rate: p99, in milliseconds.
    waits: BTreeMap<String, f64>,
    /// Three times the rate: with the limits set to it, and with shedding alone.
    turns: Vec<Turn>,
}

pub(super) async fn measure(settings: &Settings, results: &mut Results) -> Result<()> {
    let (duration, mut rounds) = (settings.duration.unwrap_or(Duration::from_secs(30)), Vec::new());
    for _ in 0..settings.rounds.unwrap_or(1) {
        rounds.push(round(settings.rate, duration).await?);
    }
    judge(&rounds, duration, machine::cores()?.len() as f64, results);
    Ok(())
}

async fn round(rate: Option<u32>, duration: Duration) -> Result<Round> {
    let testbed = Testbed::start(&[]).await?;
    let (stepper, part) = (Stepper::new(&testbed.deployment, WATCH)?, |n| (duration / n).max(Duration::from_secs(1)));
    let (hot_row, tuned) = Pgbench::tune(&testbed.status.postgres_url, HOT_ROW, part(30)).await?;
    let (skip_locked, _) = Pgbench::tune(&testbed.status.postgres_url, SKIP_LOCKED, part(30)).await?;
    eprintln!("  hot row: {}/s with {} clients", number(tuned), hot_row.clients);
    let mut baselines = [Vec::new(), Vec::new()];
    let mut run_baselines = async || {
        for (rates, pgbench) in baselines.iter_mut().zip([&hot_row, &skip_locked]) {
            rates.push(pgbench.rate(part(15)).await?);
        }
        anyhow::Ok(())
    };
    testbed.admin.patch_rules(&limits_raised()).await?;
    // Kafka's JVM, the connections and the prepared statements all start cold.
    offer(&testbed, &stepper, rate.map_or(tuned, f64::from) / 2.0, part(10)).await?;

    // The search stops where latency grows, which is short of the peak. The sustained run counts only what is confirmed.
    let turns = Turns { testbed: &testbed, stepper: &stepper, duration, rate };
    let rate = f64::from(turns.first_rate(tuned as u32).await?) * if rate.is_some() { 1.0 } else { ABOVE_PEAK };
    run_baselines().await?;
    stepper.recover().await?;
    let (full, record) = offer(&testbed, &stepper, rate, duration).await?;
    run_baselines().await?;
    audit(&testbed, &record).await?;

    stepper.recover().await?;
    let before = testbed.admin.overview().await?;
    let (half, _) = offer(&testbed, &stepper, full.sustained() / 2.0, duration).await?;
    let waits = Between(&before, &testbed.admin.overview().await?).dependency_p99();
    // Otherwise the light load would pay for tidying up after the heavy ones.
    let mut postgres = PgConnection::connect(&testbed.status.postgres_url).await?;
    for statement in ["VACUUM ANALYZE", "CHECKPOINT"] {
        sqlx::raw_sql(statement).execute(&mut postgres).await?;
    }
    let (light, _) = offer(&testbed, &stepper, LIGHT.min(full.sustained()), part(2)).await?;
    // Time for the last orders' notices and points.
    tokio::time::sleep(part(3) / 2).await;
    let idle_cores = testbed.cores_used(&testbed.names(), part(3)).await?;
    run_baselines().await?;
    let shed = async |peak: f64| turns.offer(3.0 * peak).await;
    let limited = async |peak: f64| testbed.admin.with_rules(&limits_at(peak.ceil() as u32), shed(peak)).await;
    let turns = turns.take(full.sustained(), limited, shed).await?;
    let clients = [hot_row.clients, skip_locked.clients];
    Ok(Round { baselines, clients, idle_cores, light, full, half, waits, turns })
}

fn judge(rounds: &[Round], duration: Duration, cores: f64, results: &mut Results) {
    let sustained = each(rounds, |round| round.full.sustained());
    let best_of = |index: usize| each(rounds, |round| Series::from_iter(round.baselines[index].clone()).max());
    let ratio = |index| sustained.over(&best_of(index));
    let path = format!("Accepted and confirmed, for {} s on one sale", duration.as_secs());
    let measured = format!("{} at {}/s", ratio(0).show("×"), number(sustained.median()));
    results.target(&path, "At least 2× the best hot-row pgbench rate", measured, ratio(0).median() >= 2.0);
    let cpu = each(rounds, |round| 1e6 * round.full.cpu_per_order());
    results.target(&path, "Under 200 µs of CPU an order", cpu.show(" µs"), cpu.median() < 200.0);
    let light = each(rounds, |round| round.light.cpu_seconds.values().sum::<f64>() / round.light.seconds);
    results.target("At 500 orders a second", "At most 0.35 cores", light.show(""), light.median() <= 0.35);
    let idle = each(rounds, |round| round.idle_cores);
    results.target("Idle", "At most 0.08 cores", idle.show(""), idle.median() <= 0.08);
    for (index, name) in [HOT_ROW.name, SKIP_LOCKED.name].into_iter().enumerate() {
        let rates = Series::from_iter(rounds.iter().flat_map(|round| round.baselines[index].clone()));
        results.detail(format!("{name}: orders"), &rates, "/s");
        results.detail(format!("{name}: the best number of clients"), &each(rounds, |it| it.clients[index].into()), "");
        results.detail(format!("{name}: Seckill against its best"), &ratio(index), "×");
    }
    for part in SERVICES.into_iter().chain(STORES) {
        results.detail(
            format!("CPU an order: {part}"),
            &each(rounds, |it| 1e6 * it.full.cpu_per_order_in(&[part])),
            " µs",
        );
    }
    results.detail("CPU an order: the generator", &each(rounds, |it| 1e6 * it.full.generator_cpu_per_request()), " µs");
    let system = |it: &Round| it.full.services_system_seconds / it.full.confirmed.count;
    results.detail("CPU an order: the kernel's part of the services'", &each(rounds, |it| 1e6 * system(it)), " µs");
    let fixed = |it: &Round| it.full.cpu_per_order_in(&STORES) + it.full.generator_cpu_per_request() + system(it);
    let ceiling = each(rounds, |it| cores / fixed(it)).over(&best_of(0));
    results.detail("Hot row: the ceiling, if the services cost only their system calls", &ceiling, "×");
    results.detail(
        "Written to PostgreSQL's log, an order",
        &each(rounds, |it| it.full.wal_bytes / it.full.confirmed.count),
        " B",
    );
    results.detail("Sustained: offered", &each(rounds, |round| round.full.offered), "/s");
    results.detail("Sustained: confirmed", &sustained, "/s");
    results.detail("Sustained: purchase p99", &each(rounds, |round| round.full.load.latency.p99_ms), " ms");

    let p99 = each(rounds, |round| round.half.load.latency.p99_ms);
    let wait = each(rounds, |round| round.half.confirmed.p99_ms);
    // Quick refusals must not pass for quick purchases.
    let sold = each(rounds, |round| 100.0 * round.half.confirmed.count / round.half.load.buyers as f64);
    let all_sold = sold.median() >= 99.0;
    results.target("At half that rate", "Purchase p99 under 50 ms", p99.show(" ms"), all_sold && p99.median() < 50.0);
    let target = "Click to `confirmed` p99 under 1 s";
    results.target("At half that rate", target, wait.show(" ms"), all_sold && wait.median() < 1_000.0);
    results.detail("Half rate: buyers confirmed", &sold, "%");
    results.detail("Half rate: purchase p50", &each(rounds, |round| round.half.load.latency.p50_ms), " ms");
    for dependency in [Dependency::RedisLimits, Dependency::RedisStock, Dependency::Kafka] {
        let wait = each(rounds, |round| round.waits.get(dependency.as_str()).copied().unwrap_or(f64::NAN));
        results.detail(format!("Half rate: p99 of calls to {dependency}"), &wait, " ms");
    }
    let polled = each(rounds, |round| round.half.load.final_answer.p99_ms);
    if rounds.iter().all(|round| round.half.load.confirmed > 0) {
        results.detail("Half rate: click to `confirmed` p99, as the buyers who poll saw it", &polled, " ms");
    }

    for (index, how) in ["limits set to capacity", "limits still raised"].into_iter().enumerate() {
        let overload = Overload { rounds: rounds.iter().map(|round| &*round.turns).collect(), index };
        let (kept, of) = (overload.kept(), |figure: fn(&Phase) -> f64| overload.each(figure));
        let (path, slowest) = (format!("Three times capacity, {how}"), of(|phase| phase.load.latency.max_ms).max());
        results.target(&path, "70% of the peak is confirmed, in every round", kept.show("%"), kept.min() >= 70.0);
        results.detail(format!("{path}: offered"), &of(|phase| phase.offered), "/s");
        overload.report_ceiling(&path, used_at_peak, results);
        results.detail(format!("{path}: accepted p99"), &of(|phase| phase.load.accepted_latency.p99_ms), " ms");
        let measured = format!("the slowest took {} ms", number(slowest));
        results.target(&path, "No purchase over 3 s", measured, slowest <= 3_000.0);
        if of(|phase| f64::from(!phase.load.kept_up)).max() > 0.0 {
            let late = of(|phase| phase.load.late_answers as f64).max();
            results.notes.push(format!(
                "{path}: the generator fell behind, and its delay counts as latency. From when they were sent, {late} \
                 requests took over 3 s."
            ));
        }
    }
    results.notes.push(
        "Orders: one replica of each service, with a thread for every two cores. CPU is that of the services and \
         stores together. Purchase latency counts from when a \
         buyer was due. Click to `confirmed` runs from the gateway's receipt to the transaction that writes the order. \
         Overloads take turns with the peaks that they are held against."
            .to_owned(),
    );
}

/// Not the whole machine: what the peak left idle would raise the peak too, if it could be used.
fn used_at_peak(peak: &Phase) -> Budget {
    let cpu_seconds = peak.cpu_seconds.values().sum::<f64>() + peak.generator_cpu_seconds;
    Budget { cpu_seconds, per_order: peak.cpu_per_order() }
}
