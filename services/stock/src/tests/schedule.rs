//! The generator: from a seed, which use case takes the next step, which stalls or crashes, and what the stores lose.

use std::rc::Rc;

use futures_util::{FutureExt, future::LocalBoxFuture};
use seckill_contract::{internal::records::Purchase, orders::OrderStatus};

use super::{
    actors::{self, Via},
    draw,
    stores::{Stores, purchase},
    world::{Safeguard, World},
};

/// Runs are short, since a later wipe would erase the damage done by an earlier step.
const TICKS: usize = 600;
const LONGEST_STALL: usize = 150;
const BUYERS: usize = 6;
const REPLICAS: usize = 2;
const HEALING_ROUNDS: usize = 6;
const HEALING_STEPS: usize = 2_000;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Event {
    Buy,
    Lease,
    LeasesRunOut,
    ServeWaiters,
    Confirm,
    Cancel,
    Release,
    Sweep,
    Rebuild,
    SetTotal,
    FinishChange,
    Straggle,
    DeliverAgain,
    Replicate,
    RedisWipe,
    RedisRestart,
    RedisFailover,
    KafkaWipe,
    Enter,
    DrawAtComes,
    TakeDrawFurther,
}

const WEIGHTS: [(Event, usize); 18] = [
    (Event::Buy, 50),
    (Event::Lease, 10),
    (Event::LeasesRunOut, 15),
    (Event::ServeWaiters, 40),
    (Event::Confirm, 70),
    (Event::Cancel, 15),
    (Event::Release, 20),
    (Event::Sweep, 5),
    (Event::Rebuild, 25),
    (Event::SetTotal, 8),
    (Event::FinishChange, 2),
    (Event::Straggle, 4),
    (Event::DeliverAgain, 5),
    (Event::Replicate, 2),
    (Event::RedisWipe, 5),
    (Event::RedisRestart, 2),
    (Event::RedisFailover, 1),
    (Event::KafkaWipe, 1),
];

/// Besides those of [`WEIGHTS`] that a draw has too.
const DRAW_WEIGHTS: [(Event, usize); 3] = [(Event::Enter, 60), (Event::DrawAtComes, 12), (Event::TakeDrawFurther, 70)];

pub(super) struct Outcome {
    pub(super) broken: Vec<String>,
    /// Every step, for whoever has to find out why.
    pub(super) story: String,
}

pub(super) async fn run(stores: Rc<Stores>, seed: u64, without: Option<Safeguard>) -> Outcome {
    let world = World::new(stores, seed, without).await;
    let mut run = Run::new(&world);
    run.play(&WEIGHTS).await;
    run.judge().await
}

pub(super) async fn run_draw(stores: Rc<Stores>, seed: u64) -> Outcome {
    let world = World::new(stores, seed, None).await;
    draw::announce(&world, seed).await;
    let in_a_race = [Event::Buy, Event::Lease, Event::LeasesRunOut, Event::SetTotal];
    let weights: Vec<_> =
        WEIGHTS.into_iter().filter(|(event, _)| !in_a_race.contains(event)).chain(DRAW_WEIGHTS).collect();
    let mut run = Run::new(&world);
    run.play(&weights).await;
    run.heal().await;
    run.finish(draw::serve_to_the_end(&world).boxed_local()).await;
    run.judge().await
}

/// Ends a story that was told by hand.
pub(super) async fn heal_and_judge(world: &World) -> Outcome {
    Run::new(world).judge().await
}

pub(super) async fn wipe_redis(world: &World) {
    world.stores.redis::<()>(redis::cmd("DEL").arg(&world.keys())).await;
    world.excuse_what_no_store_has().await;
}

struct Run<'a> {
    world: &'a World,
    tasks: Vec<Task<'a>>,
    purchases: Vec<Purchase>,
    has_replica: bool,
    now: usize,
}

struct Task<'a> {
    event: Event,
    begun: usize,
    stalled_until: usize,
    work: LocalBoxFuture<'a, ()>,
}

impl<'a> Run<'a> {
    fn new(world: &'a World) -> Self {
        Self { world, tasks: Vec::new(), purchases: Vec::new(), has_replica: false, now: 0 }
    }

    async fn play(&mut self, weights: &[(Event, usize)]) {
        let world = self.world;
        // Each seed has a mix of its own: a rare interleaving is common in some mix.
        let mix: Vec<Event> =
            weights.iter().flat_map(|&(event, weight)| vec![event; weight * (1 + world.below(3))]).collect();
        for now in 0..TICKS {
            self.now = now;
            let awake: Vec<_> = (0..self.tasks.len()).filter(|&place| self.tasks[place].stalled_until <= now).collect();
            if awake.is_empty() || world.below(100) < 30 {
                self.begin(mix[world.below(mix.len())]).await;
            } else {
                self.step(awake[world.below(awake.len())]).await;
            }
        }
    }

    async fn finish(&self, mut work: LocalBoxFuture<'a, ()>) {
        while !self.world.resume(&mut work).await {}
    }

    async fn judge(mut self) -> Outcome {
        let (world, settled) = (self.world, self.heal().await);
        world.witness.require(settled, || "P2: the work never comes to an end".to_owned());
        world.check_healed().await;
        Outcome { broken: world.witness.broken(), story: world.story() }
    }

    async fn step(&mut self, place: usize) {
        let (world, task) = (self.world, &mut self.tasks[place]);
        if world.unlucky(5) {
            task.stalled_until = self.now + world.below(LONGEST_STALL);
            return;
        }
        world.note(format!("\n{:?}#{}", task.event, task.begun));
        if world.unlucky(1) {
            world.note("crashes");
        } else if !world.resume(&mut task.work).await {
            return;
        }
        self.tasks.remove(place);
    }

    async fn begin(&mut self, event: Event) {
        let world = self.world;
        // A stalled replica's work is taken over, though it may yet wake up and go on.
        let busy = self.tasks.iter().filter(|task| task.event == event && task.stalled_until <= self.now).count();
        let work = match event {
            _ if busy >= REPLICAS => return,
            Event::Buy => {
                let via = [Via::LeasingGateway, Via::OtherGateway][world.below(2)];
                actors::buy(world, self.next_purchase(), via).boxed_local()
            }
            Event::Enter => draw::enter(world).boxed_local(),
            Event::TakeDrawFurther => draw::take_further(world, false).map(drop).boxed_local(),
            Event::Lease => actors::lease(world).boxed_local(),
            Event::ServeWaiters if !world.waiting.is_empty() => actors::serve_waiters(world).boxed_local(),
            Event::Confirm if !world.requests.is_empty() => actors::confirm(world).boxed_local(),
            Event::Release if !world.events.is_empty() => actors::release(world).boxed_local(),
            Event::ServeWaiters | Event::Confirm | Event::Release => return,
            Event::Sweep => actors::sweep(world).boxed_local(),
            Event::Rebuild => actors::rebuild(world).boxed_local(),
            Event::SetTotal => actors::set_total(world, 1 + world.below(5) as i64).boxed_local(),
            Event::FinishChange => actors::finish_change(world).boxed_local(),
            Event::Straggle => {
                let mut stragglers = world.stragglers.borrow_mut();
                if stragglers.is_empty() {
                    return;
                }
                let place = world.below(stragglers.len());
                actors::straggle(world, stragglers.remove(place)).boxed_local()
            }
            _ => return self.happen(event).await,
        };
        self.tasks.push(Task { event, begun: self.now, stalled_until: 0, work });
    }

    /// The events that take no time.
    async fn happen(&mut self, event: Event) {
        let world = self.world;
        world.note(format!("\n{event:?}"));
        match event {
            Event::Cancel => return actors::cancel(world),
            Event::DrawAtComes => return draw::time_comes(world, world.below(2) == 0).await,
            Event::LeasesRunOut => return world.end_leases().await,
            Event::DeliverAgain => {
                let rng = &mut world.rng.borrow_mut();
                world.requests.deliver_again(rng);
                return world.events.deliver_again(rng);
            }
            Event::Replicate => {
                self.has_replica = true;
                return copy_keys(world, "", ":replica").await;
            }
            Event::RedisWipe => {
                self.has_replica = false;
                return wipe_redis(world).await;
            }
            Event::RedisFailover if self.has_replica => {
                self.has_replica = false;
                copy_keys(world, ":replica", "").await;
                change_process(world).await;
                world.witness.excuse_failover();
            }
            Event::KafkaWipe => {
                world.requests.wipe();
                // The outbox is replayed into the new topic.
                world.events.wipe();
                let orders = world.orders.borrow();
                let dead = orders.values().filter(|(_, status)| *status == OrderStatus::Cancelled);
                world.events.append(dead.map(|(purchase, _)| actors::release_of(purchase)));
            }
            _ => change_process(world).await,
        }
        world.excuse_what_no_store_has().await;
    }

    /// A new purchase, or the repeat of a recent one.
    fn next_purchase(&mut self) -> Purchase {
        let (world, made) = (self.world, self.purchases.len());
        if made > 0 && world.below(100) < 40 {
            return self.purchases[made - 1 - world.below(made.min(6))].clone();
        }
        let quantity = if world.below(4) == 0 { 2 } else { 1 };
        self.purchases.push(purchase(&world.sale, made, world.below(BUYERS), quantity));
        self.purchases[made].clone()
    }

    /// Lets the consumers and jobs run with no more faults. Says whether they came to rest.
    async fn heal(&mut self) -> bool {
        use Event::{Confirm, FinishChange, Rebuild, Release, ServeWaiters, Straggle, Sweep};
        let world = self.world;
        world.healing.set(true);
        world.note("\nhealing");
        for _ in 0..HEALING_ROUNDS {
            let (quiet_before, published) = (self.is_quiet(), world.requests.end());
            for job in [Rebuild, FinishChange, Sweep] {
                self.begin(job).await;
                // Bounded, since a job may be waiting for work that never ends.
                for _ in 0..HEALING_STEPS {
                    if self.is_quiet() || self.tasks.is_empty() && job != Sweep {
                        break;
                    }
                    for event in [Straggle, ServeWaiters, Confirm, Release] {
                        if job == Sweep || event == Confirm {
                            self.begin_once(event).await;
                        }
                    }
                    self.now += 1;
                    self.step(world.below(self.tasks.len())).await;
                }
            }
            if quiet_before && self.is_quiet() && world.requests.end() == published {
                return true;
            }
        }
        false
    }

    async fn begin_once(&mut self, event: Event) {
        if self.tasks.iter().all(|task| task.event != event) {
            self.begin(event).await;
        }
    }

    fn is_quiet(&self) -> bool {
        let World { requests, waiting, events, stragglers, .. } = self.world;
        self.tasks.is_empty()
            && requests.is_empty()
            && waiting.is_empty()
            && events.is_empty()
            && stragglers.borrow().is_empty()
    }
}

async fn copy_keys(world: &World, from: &str, to: &str) {
    for key in world.keys() {
        world.stores.redis::<()>(redis::cmd("DEL").arg(format!("{key}{to}"))).await;
        world.stores.redis::<()>(redis::cmd("COPY").arg(format!("{key}{from}")).arg(format!("{key}{to}"))).await;
    }
}

/// All that the scripts see of a restart: the data names another process than the one that serves it.
pub(super) async fn change_process(world: &World) {
    world.stores.redis::<()>(redis::cmd("HSET").arg(world.key("sale")).arg(&["runId", "gone"])).await;
}
