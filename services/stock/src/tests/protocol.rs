//! The promises hold for every seed, and the search is keen enough to find a safeguard that is missing.
//!
//! `PROTOCOL_SEEDS=0..5000 cargo test -p seckill-stock protocol` tries other seeds.

use std::{future::ready, ops::Range, rc::Rc};

use futures_util::{StreamExt, stream};

use super::{
    schedule::{Outcome, run, run_draw},
    stores::Stores,
    world::Safeguard,
};

const SEEDS_AT_ONCE: usize = 4;

#[tokio::test]
async fn the_promises_hold_whatever_is_repeated_delayed_or_lost() {
    let stores = Rc::new(Stores::open().await);
    if let Some((seed, Outcome { broken, story })) = first_to_break(&stores, 0..60, None, "P").await {
        panic!("{story}\nseed {seed} breaks {broken:#?}");
    }
}

#[tokio::test]
async fn a_draw_loses_no_entry_and_skips_no_rank_whatever_is_repeated_delayed_or_lost() {
    let stores = Rc::new(Stores::open().await);
    let runs = stream::iter(chosen(0..30)).map(async |seed| (seed, run_draw(stores.clone(), seed).await));
    let mut winners = 0;
    for (seed, Outcome { broken, story }) in runs.buffered(SEEDS_AT_ONCE).collect::<Vec<_>>().await {
        assert!(broken.is_empty(), "{story}\nseed {seed} breaks {broken:#?}");
        winners += story.split("\nhealing").next().unwrap().matches("Some(Sold)").count();
    }
    assert!(winners > 0, "no draw was served while there were faults");
}

#[tokio::test]
async fn a_seed_takes_the_same_steps_every_time() {
    let stores = Rc::new(Stores::open().await);
    let (first, second) = tokio::join!(run(stores.clone(), 7, None), run(stores, 7, None));
    assert_eq!(first.story, second.story);
}

#[tokio::test]
async fn the_search_finds_a_rebuild_that_does_not_drain() {
    is_needed(Safeguard::Drain, "P4", 20).await;
}

/// `known` is a seed that shows it. A change to the generator only makes the search longer.
async fn is_needed(safeguard: Safeguard, promise: &str, known: u64) {
    let stores = Rc::new(Stores::open().await);
    let found = first_to_break(&stores, known..known + 500, Some(safeguard), promise).await;
    let (seed, outcome) = found.unwrap_or_else(|| panic!("no seed breaks {promise} without {safeguard:?}"));
    println!("without {safeguard:?}, seed {seed} breaks {:?}", outcome.broken);
    assert_eq!(run(stores, seed, None).await.broken, [""; 0], "seed {seed} breaks a promise even with {safeguard:?}");
}

async fn first_to_break(
    stores: &Rc<Stores>,
    seeds: Range<u64>,
    without: Option<Safeguard>,
    promise: &str,
) -> Option<(u64, Outcome)> {
    let runs = stream::iter(chosen(seeds)).map(|seed| async move { (seed, run(stores.clone(), seed, without).await) });
    let at_once = if without.is_some() { 1 } else { SEEDS_AT_ONCE };
    let breaks = |outcome: &Outcome| outcome.broken.iter().any(|broken| broken.starts_with(promise));
    Box::pin(runs.buffered(at_once).filter(|(_, outcome)| ready(breaks(outcome)))).next().await
}

fn chosen(seeds: Range<u64>) -> Range<u64> {
    std::env::var("PROTOCOL_SEEDS").map_or(seeds, |text| {
        let range = text.split_once("..").and_then(|(from, to)| Some(from.parse().ok()?..to.parse().ok()?));
        range.expect("PROTOCOL_SEEDS is written as FROM..TO")
    })
}
