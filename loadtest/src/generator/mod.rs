//! An open-loop load generator: buyers arrive when they are due, whatever became of those before them, and latency
//! counts from that moment. It runs on one thread of its own, so it takes at most one core from what it measures.

mod buyer;
mod connection;
mod pool;
mod sales;
mod script;
mod session;
mod stalls;
mod tally;
mod token;

use std::{cell::RefCell, rc::Rc, sync::Arc, time::Duration};

use anyhow::{Context, Result};
use fastrand::Rng;
use indicatif::{ProgressBar, ProgressStyle};
use nix::{
    fcntl::{FcntlArg, fcntl},
    sys::resource::{Resource, getrlimit, setrlimit},
    unistd::close,
};
use parking_lot::Mutex;
use tokio::{
    sync::{Semaphore, oneshot},
    task::{LocalSet, spawn_local, yield_now},
    time::{Instant, sleep_until, timeout},
};
use tokio_util::sync::{CancellationToken, DropGuard};

pub use self::tally::{Percentiles, Second, Summary};
pub(crate) use self::tally::{TICK, Tally, Tick};
use self::{
    pool::{Address, Pool},
    sales::Sales,
    session::Session,
    stalls::Stalls,
};
pub(crate) use self::{sales::retire, token::Signer};
use crate::{Deployment, Record, SalePlan, Scenario, record::Basket};

/// Bounds memory when the system falls far behind. Further buyers start late, which shows as lag and as latency.
const MAX_PRESENT: u32 = 100_000;
/// Further connections are allowed only while the generator is ahead of its schedule. Opening one takes it several
/// requests' time, so one that did it when late would fall further behind, and need yet more.
const SPARE_CONNECTIONS: u32 = 32;

/// A load that is running. Dropping it ends the load at once.
pub struct Load {
    pub(crate) started: Instant,
    pub(crate) tally: Arc<Mutex<Tally>>,
    sales: Arc<Sales>,
    stop_arrivals: CancellationToken,
    ended: oneshot::Receiver<Record>,
    _abort: DropGuard,
}

/// What the buyers of one run share.
struct Crowd {
    scenario: Scenario,
    started: Instant,
    signer: Signer,
    purchases: Pool,
    others: Pool,
    /// Scripts have connections of their own, so that they keep nobody waiting inside the generator.
    scripts: Pool,
    /// For the provider's pages. It has no address if nobody is to pay there.
    provider: Pool,
    stalls: Stalls,
    /// Each sale's plan, with the sum of the weights up to it.
    choices: Vec<(u64, SalePlan)>,
    /// Where each sale takes purchases.
    purchase_paths: Vec<String>,
    record: RefCell<Record>,
    tally: Arc<Mutex<Tally>>,
}

impl Load {
    /// Makes the scenario's sales and coupons and lets the buyers in. Its rules are left to [`crate::Admin::with_rules`].
    pub async fn start(deployment: &Deployment, scenario: &Scenario) -> Result<Self> {
        scenario.validate()?;
        let mut addresses = Vec::new();
        for url in &deployment.gateways {
            addresses.push(Address::of(url).await?);
        }
        let mut provider = Vec::new();
        if scenario.behaviour.checkout > 0.0 {
            let stripe = deployment
                .stripe
                .as_ref()
                .context("checkout needs the simulated provider: give SECKILL_STRIPE_URL and SECKILL_STRIPE_KEY")?;
            provider.push(Address::of(&stripe.url).await.context("only the simulated provider's page can be paid on")?);
        }
        allow_open_files(2 * u64::from(scenario.connections) * addresses.len() as u64 + 1_024);
        let (sales, record) = Sales::open(deployment, scenario).await?;
        let sales = Arc::new(sales);

        let (scenario, signer) = (scenario.clone(), Signer::new(&deployment.jwt_secret));
        let (stop_arrivals, abort, (end, ended)) =
            (CancellationToken::new(), CancellationToken::new(), oneshot::channel());
        let (started, tally) = (Instant::now(), Arc::<Mutex<Tally>>::default());
        let load = Self {
            started,
            tally: tally.clone(),
            sales: sales.clone(),
            stop_arrivals: stop_arrivals.clone(),
            ended,
            _abort: abort.clone().drop_guard(),
        };
        let arriving = stop_arrivals.clone();
        tokio::spawn(async move { arriving.run_until_cancelled(sales.restock(started)).await });

        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        std::thread::Builder::new().name("generator".to_owned()).spawn(move || {
            let _closed = stop_arrivals.clone().drop_guard();
            let choices = scenario.each_sale().scan(0, |sum, sale| {
                *sum += u64::from(sale.weight);
                Some((*sum, sale.clone()))
            });
            let crowd = Rc::new(Crowd {
                purchases: Pool::narrow(&addresses, scenario.connections),
                others: Pool::new(&addresses, scenario.connections),
                scripts: Pool::new(&addresses, scenario.connections.div_ceil(16)),
                provider: Pool::new(&provider, scenario.connections.div_ceil(4)),
                stalls: Stalls::new(),
                choices: choices.collect(),
                purchase_paths: record.sales.iter().map(|sale| format!("/api/v1/sales/{sale}/orders")).collect(),
                record: RefCell::new(record),
                scenario,
                started,
                signer,
                tally,
            });
            LocalSet::new().block_on(&runtime, abort.run_until_cancelled(crowd.clone().arrive(&stop_arrivals)));
            let _ = end.send(crowd.record.take());
        })?;
        Ok(load)
    }

    /// Lets no more buyers in.
    pub fn stop(&self) {
        self.stop_arrivals.cancel();
    }

    /// Whether buyers are still to come.
    pub fn is_arriving(&self) -> bool {
        !self.stop_arrivals.is_cancelled()
    }

    /// Like [`Self::finish`], with a progress bar if there is a terminal.
    pub(crate) async fn finish_in_view(self, buyers: u32) -> Result<(Summary, Record)> {
        let style = ProgressStyle::with_template("{bar:40} {human_pos}/{human_len} buyers, {elapsed}")?;
        let (bar, tally) = (ProgressBar::new(buyers.into()).with_style(style), self.tally.clone());
        let mut finish = std::pin::pin!(self.finish());
        loop {
            match timeout(TICK, &mut finish).await {
                Ok(finished) => return finished,
                Err(_) => bar.set_position(tally.lock().buyers()),
            }
        }
    }

    /// Waits for the last buyer to leave.
    pub async fn finish(self) -> Result<(Summary, Record)> {
        let sales = self.sales.clone();
        let finished = self.finish_leaving_sales().await?;
        sales.end_draws().await.map(|()| finished)
    }

    /// As [`Self::finish`], but the draws go on.
    pub(crate) async fn finish_leaving_sales(self) -> Result<(Summary, Record)> {
        let record = self.ended.await.context("the generator crashed")?;
        Ok((self.tally.lock().summary(self.started.elapsed()), record))
    }

    /// In the order of the scenario's sales.
    pub(crate) fn sale_ids(&self) -> Vec<&str> {
        self.sales.items.iter().map(|sale| sale.path.trim_start_matches("/sales/")).collect()
    }

    /// Its address in either API.
    pub(crate) fn first_sale_path(&self) -> String {
        self.sales.items[0].path.clone()
    }
}

impl Crowd {
    async fn arrive(self: Rc<Self>, stop_arrivals: &CancellationToken) {
        let Scenario { shape, buyers, duration, .. } = self.scenario;
        let crowd = self.clone();
        spawn_local(async move { crowd.stalls.probe().await });
        let present = Arc::new(Semaphore::new(MAX_PRESENT as usize));
        let arrivals = async {
            for (number, due) in (0..).zip(shape.arrivals(buyers, duration)) {
                let due = self.started + due;
                if due > Instant::now() {
                    self.purchases.widen(SPARE_CONNECTIONS);
                    sleep_until(due).await;
                } else if number % 64 == 0 {
                    yield_now().await;
                }
                let (crowd, permit) = (self.clone(), present.clone().acquire_owned().await);
                spawn_local(async move {
                    crowd.tally.lock().lag.add(due.elapsed());
                    if number < crowd.scenario.scripts() {
                        Box::pin(script::visit(&crowd, number, due)).await;
                    } else {
                        buyer::visit(&crowd, number, due).await;
                    }
                    drop(permit);
                });
            }
        };
        stop_arrivals.run_until_cancelled(arrivals).await;
        stop_arrivals.cancel();
        self.purchases.widen(self.scenario.connections);
        let _everyone_left = present.acquire_many(MAX_PRESENT).await;
    }

    /// Decides what kind of person a buyer is.
    fn dice(&self, buyer: u32) -> Rng {
        Rng::with_seed(Rng::with_seed(self.scenario.seed).u64(..) ^ u64::from(buyer))
    }

    fn session(&self, buyer: u32, due: Instant, dice: &mut Rng) -> Session<'_> {
        let mut record = self.record.borrow_mut();
        let ways = &self.scenario.behaviour;
        let drawn = dice.u64(..self.choices.last().map_or(1, |(sum, _)| *sum));
        let sale = self.choices.partition_point(|(sum, _)| *sum <= drawn);
        let quantity = dice.i32(1..=self.choices[sale].1.max_per_order.get());
        let coupon = dice.choice(0..record.coupons.len() as u32).filter(|_| dice.f64() < ways.coupon);
        record.set_basket(buyer, Basket { quantity, coupon });
        let body = match coupon.map(|index| &record.coupons[index as usize]) {
            Some(code) => format!(r#"{{"quantity":{quantity},"couponCode":"{code}"}}"#),
            None if quantity > 1 => format!(r#"{{"quantity":{quantity}}}"#),
            None => String::new(),
        };
        let mut authorization = String::with_capacity(192);
        authorization.push_str("authorization: ");
        self.signer.write_bearer(&record.buyer_id(buyer), &mut authorization);
        authorization.push_str("\r\n");
        Session {
            crowd: self,
            buyer,
            sale: sale as u16,
            authorization,
            body,
            orders: RefCell::default(),
            give_up: due + ways.patience.max(Duration::from_secs(1)),
        }
    }
}

/// A shell often allows 256 or 1,024. If the limit cannot be raised, requests beyond it count as `not_sent`.
fn allow_open_files(wanted: u64) {
    if let Ok((soft, hard)) = getrlimit(Resource::RLIMIT_NOFILE) {
        let _ = setrlimit(Resource::RLIMIT_NOFILE, wanted.max(soft).min(hard), hard);
    }
    // Linux would stop the generator each time that it doubled its table of files.
    let _ = fcntl(std::io::stderr(), FcntlArg::F_DUPFD_CLOEXEC(wanted as i32 - 1)).and_then(close);
}
