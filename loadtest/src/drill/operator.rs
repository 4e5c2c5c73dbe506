//! An operator who works through a drill: refunds, cancels and bans at random, and ends and archives one sale.

use std::{collections::BTreeSet, time::Duration};

use anyhow::{Context, Result};
use chrono::Utc;
use fastrand::Rng;
use seckill_contract::back_office::{OrderRecord, Page};
use serde_json::json;
use tokio::time::{sleep, timeout};

use super::file::Drill;
use crate::{Admin, Load, Report};

const PAUSE: Duration = Duration::from_millis(500);
/// The sale is ended in this round, so that it has orders by then.
const ENDING_ROUND: u32 = 20;
/// For what the faults have kept from being done.
const OVERTIME: Duration = Duration::from_secs(60);

pub(super) struct Operator<'a> {
    admin: &'a Admin,
    dice: Rng,
    sales: Vec<&'a str>,
    to_archive: &'a str,
    round: u32,
    /// Whoever may be banned: a call that failed may still have taken effect.
    to_unban: BTreeSet<String>,
    done: Done,
}

#[derive(Default)]
pub(super) struct Done {
    refunds: u32,
    cancellations: u32,
    bans: u32,
    ended: bool,
    archived: bool,
}

impl<'a> Operator<'a> {
    /// `None` if the drill has none.
    pub fn of(drill: &Drill, admin: &'a Admin, load: &'a Load) -> Option<Self> {
        let sales = load.sale_ids();
        let to_archive = sales[drill.sale_to_archive()?];
        let dice = Rng::with_seed(drill.load.seed);
        Some(Self { admin, dice, sales, to_archive, round: 0, to_unban: BTreeSet::new(), done: Done::default() })
    }

    /// Works for as long as `drill` runs, and on until each job has been done once. Then lifts the bans.
    pub async fn work_through(mut self, drill: impl Future<Output = Result<()>>) -> Result<Done> {
        let outcome = tokio::select! { outcome = drill => outcome, () = self.work_until(|_| false) => Ok(()) };
        if outcome.is_ok() {
            let _ = timeout(OVERTIME, self.work_until(Done::is_all)).await;
        }
        let lifted = self.lift_bans().await;
        outcome.and(lifted).map(|()| self.done)
    }

    async fn work_until(&mut self, is_enough: fn(&Done) -> bool) {
        while !is_enough(&self.done) {
            sleep(PAUSE).await;
            self.round += 1;
            // Buyers and faults get in first all the time. The audit judges what came of it.
            let _ = self.refund_and_ban().await;
            let _ = self.cancel().await;
            if self.round >= ENDING_ROUND && !self.done.archived {
                let _ = self.archive().await;
            }
        }
    }

    async fn refund_and_ban(&mut self) -> Result<()> {
        let OrderRecord { order, user_id, .. } = self.pick("paid").await?;
        self.admin.post(&format!("/orders/{}/refund", order.order_id)).await?;
        self.done.refunds += 1;
        let ban = format!("/buyers/{user_id}/ban");
        self.to_unban.insert(ban.clone());
        self.admin.put(&ban, &json!({})).await?;
        self.done.bans += 1;
        Ok(())
    }

    async fn cancel(&mut self) -> Result<()> {
        let order = self.pick("confirmed").await?.order;
        self.admin.post(&format!("/orders/{}/cancellation", order.order_id)).await?;
        self.done.cancellations += 1;
        Ok(())
    }

    /// It is refused until the sale is finished.
    async fn archive(&mut self) -> Result<()> {
        let sale = format!("/sales/{}", self.to_archive);
        if !self.done.ended {
            self.admin.patch(&sale, &json!({"endsAt": Utc::now()})).await?;
            self.done.ended = true;
        }
        self.admin.put(&format!("{sale}/archive"), &json!({})).await?;
        self.done.archived = true;
        Ok(())
    }

    async fn pick(&mut self, status: &str) -> Result<OrderRecord> {
        let sale = self.sales[self.dice.usize(..self.sales.len())];
        let page: Page<OrderRecord> = self.admin.get(&format!("/orders?saleId={sale}&status={status}")).await?;
        self.dice.choice(page.items).context("the sale has no such order")
    }

    async fn lift_bans(&self) -> Result<()> {
        for ban in &self.to_unban {
            self.admin.delete(ban).await.context("a ban could not be lifted")?;
        }
        Ok(())
    }
}

impl Done {
    pub fn judge(&self, report: &mut Report) {
        let Self { refunds, cancellations, bans, .. } = self;
        let archived = u8::from(self.archived);
        let measured = format!("{refunds} refunded, {cancellations} cancelled, {bans} banned, {archived} archived");
        report.expect("the operator can refund, cancel, ban and archive", measured, self.is_all());
    }

    fn is_all(&self) -> bool {
        self.refunds.min(self.cancellations).min(self.bans) > 0 && self.archived
    }
}
