//! Where the tools are aimed: a local stack, or any deployment by its URLs.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use seckill_contract::demo;
use seckill_stack::Stack;

/// The addresses and secrets of a running Seckill.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct Deployment {
    /// The buyers' API. No URL ends in a slash.
    pub gateways: Vec<String>,
    /// The admin API. Any one of these will do.
    pub admins: Vec<String>,
    pub admin_token: String,
    pub jwt_secret: String,
    pub databases: Databases,
    pub prometheus: Option<String>,
    /// The payment provider, whose ledger the audit reads.
    pub stripe: Option<StripeAccount>,
}

/// A Stripe account, or the simulated provider.
#[derive(Clone)]
#[non_exhaustive]
pub struct StripeAccount {
    pub url: String,
    pub key: String,
}

/// The PostgreSQL URL of each service's tables. A URL may list several hosts.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct Databases {
    pub stock: Option<String>,
    pub order: Option<String>,
    pub coupon: Option<String>,
    pub notify: Option<String>,
}

/// The flags that name a [`Deployment`].
#[derive(Args, Clone)]
#[command(next_help_heading = "Target")]
pub struct TargetArgs {
    /// The folder of a local stack. It wins over the URLs
    #[arg(long, value_name = "DIR")]
    dir: Option<PathBuf>,
    /// The buyers' API of any deployment, comma-separated
    #[arg(long, env = "SECKILL_GATEWAY_URLS", value_name = "URLS", value_delimiter = ',')]
    gateway_urls: Vec<String>,
    /// Its admin API; several may be given, comma-separated
    #[arg(long, env = "SECKILL_ADMIN_URL", value_name = "URL", value_delimiter = ',')]
    admin_url: Vec<String>,
    /// Its admin token [default: the demo's]
    #[arg(long, env = "SECKILL_ADMIN_TOKEN", value_name = "TOKEN", hide_env_values = true)]
    admin_token: Option<String>,
    /// The secret with which buyers' tokens are signed [default: the demo's]
    #[arg(long, env = "SECKILL_JWT_SECRET", value_name = "SECRET", hide_env_values = true)]
    jwt_secret: Option<String>,
    /// Its database, which the audit reads
    #[arg(long, env = "SECKILL_POSTGRES_URL", value_name = "URL", hide_env_values = true)]
    postgres_url: Option<String>,
    /// The stock service's database, if it has one of its own
    #[arg(long, env = "SECKILL_STOCK_POSTGRES_URL", value_name = "URL", hide_env_values = true)]
    stock_postgres_url: Option<String>,
    /// The order service's database, if it has one of its own
    #[arg(long, env = "SECKILL_ORDER_POSTGRES_URL", value_name = "URL", hide_env_values = true)]
    order_postgres_url: Option<String>,
    /// The coupon service's database, if it has one of its own
    #[arg(long, env = "SECKILL_COUPON_POSTGRES_URL", value_name = "URL", hide_env_values = true)]
    coupon_postgres_url: Option<String>,
    /// The notify service's database, if it has one of its own
    #[arg(long, env = "SECKILL_NOTIFY_POSTGRES_URL", value_name = "URL", hide_env_values = true)]
    notify_postgres_url: Option<String>,
    /// The Prometheus that watches it
    #[arg(long, env = "SECKILL_PROMETHEUS_URL", value_name = "URL")]
    prometheus_url: Option<String>,
    /// A key to its Stripe account, whose ledger the audit reads
    #[arg(long, env = "SECKILL_STRIPE_KEY", value_name = "KEY", hide_env_values = true)]
    stripe_key: Option<String>,
    /// Stripe's API [default: https://api.stripe.com]
    #[arg(long, env = "SECKILL_STRIPE_URL", value_name = "URL")]
    stripe_url: Option<String>,
}

impl Deployment {
    pub fn of(stack: &Stack) -> Result<Self> {
        let status = stack.status();
        let database = Some(status.postgres_url);
        Ok(Self {
            gateways: status.gateways,
            admins: status.admins,
            admin_token: status.admin_token,
            jwt_secret: status.jwt_secret,
            databases: Databases {
                stock: database.clone(),
                order: database.clone(),
                coupon: database.clone(),
                notify: database,
            },
            prometheus: None,
            stripe: status.payments_url.zip(status.stripe_key).map(|(url, key)| StripeAccount { url, key }),
        })
    }
}

impl TargetArgs {
    /// The stack in `--dir`, else the URLs, else the stack in the default folder.
    pub fn deployment(&self) -> Result<Deployment> {
        match (self.stack()?, self.by_urls()) {
            (Some(stack), _) => Ok(Deployment { prometheus: self.prometheus(), ..Deployment::of(&stack)? }),
            (None, Some(deployment)) => Ok(deployment),
            (None, None) => Deployment::of(&Stack::open(&seckill_stack::default_dir())?),
        }
    }

    /// The stack in `--dir`, if that was given.
    pub(crate) fn stack(&self) -> Result<Option<Stack>> {
        self.dir.as_deref().map(Stack::open).transpose()
    }

    pub(crate) fn by_urls(&self) -> Option<Deployment> {
        let (gateways, admins) = (tidy(&self.gateway_urls), tidy(&self.admin_url));
        let database = |own: &Option<String>| given(own).or_else(|| given(&self.postgres_url));
        (!gateways.is_empty() || !admins.is_empty()).then(|| Deployment {
            gateways,
            admins,
            admin_token: given(&self.admin_token).unwrap_or_else(|| demo::ADMIN_TOKEN.to_owned()),
            jwt_secret: given(&self.jwt_secret).unwrap_or_else(|| demo::JWT_SECRET.to_owned()),
            databases: Databases {
                stock: database(&self.stock_postgres_url),
                order: database(&self.order_postgres_url),
                coupon: database(&self.coupon_postgres_url),
                notify: database(&self.notify_postgres_url),
            },
            prometheus: self.prometheus(),
            stripe: given(&self.stripe_key).map(|key| {
                let url = tidy(self.stripe_url.as_slice()).pop().unwrap_or("https://api.stripe.com".to_owned());
                StripeAccount { url, key }
            }),
        })
    }

    fn prometheus(&self) -> Option<String> {
        tidy(self.prometheus_url.as_slice()).pop()
    }
}

/// An empty variable counts as none.
fn given(text: &Option<String>) -> Option<String> {
    text.clone().filter(|text| !text.is_empty())
}

fn tidy(urls: &[String]) -> Vec<String> {
    urls.iter().map(|url| url.trim().trim_end_matches('/').to_owned()).filter(|url| !url.is_empty()).collect()
}
