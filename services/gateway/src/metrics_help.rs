//! The `HELP` text of this crate's metrics.

pub(crate) const HELP: &[(&str, &str)] = &[
    ("seckill_admission_factor", "The share of the product limit that this gateway admits."),
    ("seckill_concurrency_limit", "How many purchases this gateway lets be in flight at once."),
    ("seckill_degraded", "1 while this gateway knows a feature to be degraded."),
    ("seckill_limit_threshold", "Attempts a second that a limit allows."),
    ("seckill_nginx_connections", "nginx's open connections."),
    ("seckill_nginx_requests", "Requests that nginx has taken."),
    ("seckill_open_streams", "Open notification streams."),
    ("seckill_purchases_degraded_total", "Accepted purchases with something degraded."),
    ("seckill_purchases_total", "Purchase attempts, by their outcome."),
    ("seckill_switch_on", "1 while an operator forces a switch."),
    ("seckill_token_rejections_total", "Buyers' tokens that were refused, by cause."),
];
