//! The gateway's settings. Each is a flag and a `SECKILL_*` variable.

use std::{net::SocketAddr, path::PathBuf};

use seckill_runtime::{Secret, Settings};

#[derive(Clone, Debug, clap::Args)]
#[non_exhaustive]
pub struct Config {
    #[command(flatten)]
    pub settings: Settings,

    /// Where to serve the buyers' API and the shop
    #[arg(long, env = "SECKILL_PUBLIC_LISTEN", default_value = "127.0.0.1:8080")]
    pub public_listen: SocketAddr,

    /// Where to serve the admin API and the control room
    #[arg(long, env = "SECKILL_ADMIN_LISTEN", default_value = "127.0.0.1:8081")]
    pub admin_listen: SocketAddr,

    /// The secret of buyers' HS256 tokens. Optional with an identity provider
    #[arg(long, env = "SECKILL_JWT_SECRET", hide_env_values = true)]
    pub jwt_secret: Option<Secret>,

    /// A PEM file with your identity provider's RS256 or ES256 public key
    #[arg(long, env = "SECKILL_JWT_PUBLIC_KEY_FILE")]
    pub jwt_public_key_file: Option<PathBuf>,

    /// Where your identity provider publishes its RS256 or ES256 keys
    #[arg(long, env = "SECKILL_JWKS_URL")]
    pub jwks_url: Option<String>,

    /// The `iss` that the identity provider's tokens must have
    #[arg(long, env = "SECKILL_JWT_ISSUER")]
    pub jwt_issuer: Option<String>,

    /// The `aud` that the identity provider's tokens must have
    #[arg(long, env = "SECKILL_JWT_AUDIENCE")]
    pub jwt_audience: Option<String>,

    /// The claim that holds the audience, if it is not `aud`. Amazon Cognito's access tokens have `client_id`
    #[arg(long, env = "SECKILL_JWT_AUDIENCE_CLAIM")]
    pub jwt_audience_claim: Option<String>,

    /// How far ahead a token's `nbf` may be, since clocks differ. `exp` gets no leeway
    #[arg(long, env = "SECKILL_JWT_LEEWAY_SECONDS", default_value_t = 30, value_parser = clap::value_parser!(u64).range(..=3_600))]
    pub jwt_leeway_seconds: u64,

    /// The origins whose pages may call the buyers' API, as https://shop.example.com,... or *
    #[arg(long, env = "SECKILL_CORS_ORIGINS")]
    pub cors_origins: Option<String>,

    /// The bearer token of the admin API
    #[arg(long, env = "SECKILL_ADMIN_TOKEN", hide_env_values = true)]
    pub admin_token: Option<Secret>,

    /// The Redis that holds the limits: redis://HOST:PORT, redis+sentinel://HOST:PORT,.../MASTER or
    /// redis+cluster://HOST:PORT,...
    #[arg(long, env = "SECKILL_LIMITS_REDIS_URL", hide_env_values = true)]
    pub limits_redis_url: Secret,

    /// The order service's addresses, as HOST:PORT,...
    #[arg(long, env = "SECKILL_ORDER_PEERS")]
    pub order_peers: String,

    /// The stock service's addresses, as HOST:PORT,...
    #[arg(long, env = "SECKILL_STOCK_PEERS")]
    pub stock_peers: String,

    /// The coupon service's addresses, as HOST:PORT,...
    #[arg(long, env = "SECKILL_COUPON_PEERS")]
    pub coupon_peers: String,

    /// The notify service's addresses, as HOST:PORT,...
    #[arg(long, env = "SECKILL_NOTIFY_PEERS")]
    pub notify_peers: String,

    /// In demo mode: the simulated payment provider, so that the control room can break it
    #[arg(long, env = "SECKILL_SIMULATED_PAYMENTS_URL")]
    pub simulated_payments_url: Option<String>,

    /// nginx's stub_status page, to report its figures among the metrics
    #[arg(long, env = "SECKILL_NGINX_STATUS_URL")]
    pub nginx_status_url: Option<String>,

    /// Where a browser reaches the trace viewer, for links in the control room
    #[arg(long, env = "SECKILL_TRACE_UI_URL")]
    pub trace_ui_url: Option<String>,
}

/// A variable that is set but empty, as Compose leaves one, counts as not set.
pub(crate) fn given(setting: &Option<String>) -> Option<&str> {
    setting.as_deref().map(str::trim).filter(|text| !text.is_empty())
}
