//! Checkout under a seeded scheduler: the real use cases and SQL, against a [`provider`] that fails in every way.
//!
//! Buyers, jobs and the clock take turns at each call to the provider, where any of them may also crash. Once the faults
//! have healed, P12 must hold. `CHECKOUT_SEEDS=1000 cargo test -p seckill-order checkout` tries more seeds.

mod provider;
mod world;

use futures_util::{FutureExt, future::LocalBoxFuture};
use seckill_contract::orders::OrderStatus;

use self::world::World;

const TICKS: usize = 60;
const HEALING_ROUNDS: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Event {
    CheckOut,
    PayOnPage,
    PayInOneCall,
    Cancel,
    Settle,
    Poll,
    Sweep,
    Expire,
    Discount,
    PayByPasses,
    GraceRunsOut,
    LateCallLands,
}

const WEIGHTS: [(Event, usize); 12] = [
    (Event::CheckOut, 30),
    (Event::PayOnPage, 14),
    (Event::PayInOneCall, 1),
    (Event::Cancel, 4),
    (Event::Settle, 20),
    (Event::Poll, 3),
    (Event::Sweep, 2),
    (Event::Expire, 10),
    (Event::Discount, 3),
    (Event::PayByPasses, 4),
    (Event::GraceRunsOut, 1),
    (Event::LateCallLands, 5),
];

#[tokio::test]
async fn in_checkout_the_money_is_where_the_books_say_whatever_fails() {
    let seeds = std::env::var("CHECKOUT_SEEDS").map_or(100, |count| count.parse().expect("a number of seeds"));
    let world = World::start().await;
    let mut endings = Vec::new();
    for seed in 0..seeds {
        endings.push(run(&world, seed).await);
    }
    for ending in ["paid", "paid, part refunded", "unpaid", "unpaid, refunded"] {
        let count = endings.iter().filter(|it| **it == ending).count();
        println!("{count} ended {ending}");
        assert!(count > 0, "no seed ended {ending}");
    }
}

async fn run(world: &World, seed: u64) -> &'static str {
    let order = &world.new_order(seed).await;
    let mut dice = fastrand::Rng::with_seed(seed);
    let mix: Vec<Event> = WEIGHTS.iter().flat_map(|&(event, weight)| vec![event; weight * dice.usize(1..=3)]).collect();
    let (mut tasks, mut story) = (Vec::<(Event, LocalBoxFuture<()>)>::new(), Vec::new());
    for _ in 0..TICKS {
        if tasks.is_empty() || dice.bool() {
            let event = mix[dice.usize(..mix.len())];
            tasks.push((event, world.act(event, order).boxed_local()));
        }
        let place = dice.usize(..tasks.len());
        let crashes = dice.u8(..100) < 5;
        story.push((tasks[place].0, crashes));
        if crashes || world.provider.resume(&mut tasks[place].1).await {
            drop(tasks.remove(place));
        }
    }

    world.provider.heal();
    let healing = [Event::LateCallLands, Event::Settle, Event::PayByPasses, Event::Expire].repeat(HEALING_ROUNDS);
    let healing = healing.into_iter().map(|event| world.act(event, order).boxed_local());
    for mut task in tasks.into_iter().map(|(_, task)| task).chain(healing) {
        while !world.provider.resume(&mut task).await {}
    }

    let (row, books) = (world.row(order).await, world.provider.books(&world.pages.borrow()));
    let (was_paid_otherwise, had_grace) = (world.was_paid_in_one_call.get(), !world.grace_ran_out.get());
    let is_paid = row.status == OrderStatus::Paid && !was_paid_otherwise;
    let claims = [
        ("the order has ended", row.status != OrderStatus::Confirmed),
        ("no page can still take money", !books.has_open_page),
        ("nobody is charged twice", books.payments <= 1),
        ("both ledgers agree", books.captured - books.refunded == if is_paid { row.net_paid().get() } else { 0 }),
        ("whoever was charged keeps the order", books.payments == 0 || is_paid || !had_grace),
    ];
    for (claim, holds) in claims {
        assert!(holds, "seed {seed}: it is not so that {claim}\n{row:?}\n{books:?}\n{story:?}");
    }
    match (is_paid, books.refunded > 0) {
        (true, false) => "paid",
        (true, true) => "paid, part refunded",
        (false, false) => "unpaid",
        (false, true) => "unpaid, refunded",
    }
}
