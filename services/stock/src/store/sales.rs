//! The sales in PostgreSQL.

use seckill_contract::{
    Beacon, Cents, Currency, Description, InvalidValue, Quantity, SaleId, Time, Title, WebUrl,
    sales::{Sale, SaleBody},
};
use seckill_resilience::{CallError, Deadline};
use seckill_runtime::{Database, PostgresConnection};
use sqlx::{
    Connection, Postgres,
    postgres::{PgArguments, PgRow},
    query::Map,
};

use super::{FencingToken, options};

pub(crate) struct Sales(pub(crate) Database);

#[derive(Clone, Debug)]
pub(crate) struct SaleRow {
    pub(crate) sale_id: SaleId,
    pub(crate) title: Title,
    pub(crate) price_cents: Cents,
    pub(crate) total: i64,
    pub(crate) sold: i64,
    pub(crate) starts_at: Time,
    pub(crate) ends_at: Time,
    pub(crate) max_per_order: Quantity,
    pub(crate) pay_within_seconds: i32,
    pub(crate) captcha: bool,
    pub(crate) frozen: bool,
    /// Operators know it as the sale's `version`.
    pub(crate) revision: i64,
    pub(crate) epoch: i64,
    pub(crate) created_at: Time,
    pub(crate) currency: Currency,
    pub(crate) max_unpaid_orders: Option<i32>,
    pub(crate) draw_at: Option<Time>,
    pub(crate) beacon: Option<Beacon>,
    pub(crate) commitment: Option<String>,
    pub(crate) description: Option<Description>,
    pub(crate) image_url: Option<WebUrl>,
    pub(crate) hidden: bool,
    pub(crate) archived: bool,
}

/// What came of storing a sale.
#[derive(Debug)]
pub(crate) enum Put {
    Stored(Box<SaleRow>),
    /// The revision has moved on, or more is sold.
    Overtaken,
    Refused(&'static str),
}

/// A checked query for the whole of the sales that `$sales` selects or returns.
macro_rules! query_sales {
    ($sales:tt $(, $argument:expr)* $(,)?) => {
        sqlx::query_as!(
            Columns,
            "WITH sale AS (" + $sales + r#")
             SELECT sale_id AS "sale_id!", title, price_cents, total, sold, starts_at, ends_at, max_per_order,
                    pay_within_seconds, captcha, frozen, revision, epoch, created_at, max_unpaid_orders, draw_at, beacon,
                    secret AS "secret?", currency AS "currency?", description, image_url, hidden AS "hidden?",
                    NOT EXISTS (SELECT FROM stock.catalog WHERE sale_id = sale.sale_id OFFSET 0) AS "archived!"
             FROM sale LEFT JOIN stock.sale_options USING (sale_id) ORDER BY created_at, sale_id"#,
            $($argument),*
        )
    };
}

impl Sales {
    pub(crate) async fn read(&self, deadline: Deadline, sale: &SaleId) -> Result<Option<SaleRow>, CallError> {
        Ok(self.read_these(deadline, std::slice::from_ref(sale)).await?.pop())
    }

    pub(crate) async fn read_these(&self, deadline: Deadline, sales: &[SaleId]) -> Result<Vec<SaleRow>, CallError> {
        let ids: Vec<&str> = sales.iter().map(SaleId::as_str).collect();
        let query = || query_sales!("SELECT * FROM stock.sales WHERE sale_id = ANY ($1)", &ids as &[&str]);
        self.fetch(deadline, query).await.map_err(CallError::not_done)
    }

    /// Those that are not archived, oldest first.
    pub(crate) async fn read_all(&self, deadline: Deadline) -> Result<Vec<SaleRow>, CallError> {
        let query =
            || query_sales!("SELECT * FROM stock.sales WHERE sale_id = ANY (ARRAY(SELECT sale_id FROM stock.catalog))");
        self.fetch(deadline, query).await.map_err(CallError::not_done)
    }

    /// The newest `most` archived sales that were made before `before`, oldest first.
    pub(crate) async fn read_archived(
        &self,
        deadline: Deadline,
        before: Option<&SaleId>,
        most: usize,
    ) -> Result<Vec<SaleRow>, CallError> {
        let query = || {
            query_sales!(
                "SELECT * FROM stock.sales WHERE NOT EXISTS (SELECT FROM stock.catalog WHERE sale_id = sales.sale_id)
                   AND ($1::text IS NULL OR (created_at, sale_id) < (SELECT created_at, sale_id FROM stock.sales WHERE sale_id = $1))
                 ORDER BY created_at DESC, sale_id DESC LIMIT $2",
                before.map(SaleId::as_str),
                most as i64,
            )
        };
        self.fetch(deadline, query).await.map_err(CallError::not_done)
    }

    /// Creates the sale (`revision` 0) or changes it. An archived sale comes back into the catalog.
    pub(crate) async fn put(
        &self,
        deadline: Deadline,
        sale: &SaleId,
        body: &SaleBody,
        revision: i64,
    ) -> Result<Put, CallError> {
        let put = |mut db: PostgresConnection| async move {
            let mut transaction = db.begin().await?;
            if let Some(objection) = options::objection(&mut transaction, sale, body).await? {
                return transaction.rollback().await.map(|()| Err(objection));
            }
            options::write(&mut transaction, sale, body).await?;
            let list =
                sqlx::query!("INSERT INTO stock.catalog (sale_id) VALUES ($1) ON CONFLICT DO NOTHING", sale.as_str());
            list.execute(&mut *transaction).await?;
            let query = query_sales!(
                "INSERT INTO stock.sales
                     (sale_id, title, price_cents, total, starts_at, ends_at, max_per_order, pay_within_seconds, captcha)
                 VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)
                 ON CONFLICT (sale_id) DO UPDATE
                 SET (title, price_cents, total, starts_at, ends_at, max_per_order, pay_within_seconds, captcha, revision)
                   = ($2, $3, $4, $5, $6, $7, $8, $9, sales.revision + 1)
                 WHERE sales.revision = $10 AND sales.sold <= $4
                 RETURNING *",
                sale.as_str(),
                body.title.as_str(),
                body.price_cents.get(),
                body.stock,
                body.starts_at,
                body.ends_at,
                body.max_per_order.get(),
                body.pay_within_seconds,
                body.captcha,
                revision,
            );
            match query.fetch_optional(&mut *transaction).await? {
                Some(row) => transaction.commit().await.map(|()| Ok(Some(row))),
                None => transaction.rollback().await.map(|()| Ok(None)),
            }
        };
        Ok(match self.0.call(deadline, put).await? {
            Ok(Some(row)) => Put::Stored(Box::new(row.try_into().map_err(CallError::failed)?)),
            Ok(None) => Put::Overtaken,
            Err(objection) => Put::Refused(objection),
        })
    }

    /// Why [`Sales::put`] would refuse `body`, if it would. It changes nothing.
    pub(crate) async fn objection(
        &self,
        deadline: Deadline,
        sale: &SaleId,
        body: &SaleBody,
    ) -> Result<Option<&'static str>, CallError> {
        let ask = |mut db: PostgresConnection| async move {
            let mut transaction = db.begin().await?;
            let objection = options::objection(&mut transaction, sale, body).await?;
            transaction.rollback().await.map(|()| objection)
        };
        self.0.call(deadline, ask).await.map_err(CallError::not_done)
    }

    /// Makes a new revision, frozen or not if that is given.
    pub(crate) async fn revise(
        &self,
        deadline: Deadline,
        sale: &SaleId,
        frozen: Option<bool>,
    ) -> Result<Option<SaleRow>, CallError> {
        let query = || {
            query_sales!(
                "UPDATE stock.sales SET frozen = coalesce($2, frozen), revision = revision + 1 WHERE sale_id = $1 RETURNING *",
                sale.as_str(),
                frozen,
            )
        };
        Ok(self.fetch(deadline, query).await?.pop())
    }

    /// Starts a new epoch: from here on the ledger decides no hold of `epoch` or earlier. Gives nothing if another
    /// replica got there first.
    ///
    /// Each token starts only one epoch. A second fence, from a slower replica, could land after the sale has
    /// reopened, and disown holds that nobody has waited for.
    pub(crate) async fn fence(
        &self,
        deadline: Deadline,
        sale: &SaleId,
        epoch: i64,
        token: &FencingToken,
    ) -> Result<Option<SaleRow>, CallError> {
        let query = || {
            query_sales!(
                "UPDATE stock.sales SET epoch = CASE WHEN epoch_mark = $3 THEN epoch ELSE epoch + 1 END, epoch_mark = $3
                 WHERE sale_id = $1 AND epoch = $2 RETURNING *",
                sale.as_str(),
                epoch,
                token.0.as_str(),
            )
        };
        Ok(self.fetch(deadline, query).await?.pop())
    }

    async fn fetch<'a, F>(
        &self,
        deadline: Deadline,
        query: impl Fn() -> Map<'a, Postgres, F, PgArguments> + Sync,
    ) -> Result<Vec<SaleRow>, CallError>
    where
        F: FnMut(PgRow) -> sqlx::Result<Columns> + Send,
    {
        let query = &query;
        let rows = self.0.call(deadline, |mut db| async move { query().fetch_all(&mut *db).await }).await?;
        rows.into_iter().map(SaleRow::try_from).collect::<Result<_, _>>().map_err(CallError::failed)
    }
}

/// A row as PostgreSQL gives it.
struct Columns {
    sale_id: String,
    title: String,
    price_cents: i64,
    total: i64,
    sold: i64,
    starts_at: Time,
    ends_at: Time,
    max_per_order: i32,
    pay_within_seconds: i32,
    captcha: bool,
    frozen: bool,
    revision: i64,
    epoch: i64,
    created_at: Time,
    max_unpaid_orders: Option<i32>,
    draw_at: Option<Time>,
    beacon: Option<String>,
    secret: Option<String>,
    currency: Option<String>,
    description: Option<String>,
    image_url: Option<String>,
    hidden: Option<bool>,
    archived: bool,
}

impl TryFrom<Columns> for SaleRow {
    type Error = InvalidValue;

    fn try_from(row: Columns) -> Result<Self, InvalidValue> {
        Ok(Self {
            sale_id: row.sale_id.try_into()?,
            title: row.title.try_into()?,
            price_cents: row.price_cents.try_into()?,
            total: row.total,
            sold: row.sold,
            starts_at: row.starts_at,
            ends_at: row.ends_at,
            max_per_order: row.max_per_order.try_into()?,
            pay_within_seconds: row.pay_within_seconds,
            captcha: row.captcha,
            frozen: row.frozen,
            revision: row.revision,
            epoch: row.epoch,
            created_at: row.created_at,
            currency: row.currency.map(Currency::try_from).transpose()?.unwrap_or_default(),
            max_unpaid_orders: row.max_unpaid_orders,
            draw_at: row.draw_at,
            beacon: row.beacon.map(Beacon::try_from).transpose()?,
            commitment: row.draw_at.and(row.secret).map(|secret| options::commitment(&secret)),
            description: row.description.map(Description::try_from).transpose()?,
            image_url: row.image_url.map(WebUrl::try_from).transpose()?,
            hidden: row.hidden.unwrap_or_default(),
            archived: row.archived,
        })
    }
}

impl From<&SaleRow> for Sale {
    fn from(row: &SaleRow) -> Self {
        let mut body = SaleBody::new(row.title.clone(), row.price_cents, row.total, row.starts_at, row.ends_at);
        body.max_per_order = row.max_per_order;
        body.pay_within_seconds = row.pay_within_seconds;
        body.captcha = row.captcha;
        body.currency = row.currency;
        body.max_unpaid_orders = row.max_unpaid_orders;
        body.draw_at = row.draw_at;
        body.beacon = row.beacon.clone();
        body.description = row.description.clone();
        body.image_url = row.image_url.clone();
        body.hidden = row.hidden;
        let mut sale = Self::new(row.sale_id.clone(), body);
        sale.frozen = row.frozen;
        sale.archived = row.archived;
        sale.version = row.revision;
        sale.commitment = row.commitment.clone();
        sale
    }
}
