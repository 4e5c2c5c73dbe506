//! Every way of saying no, with its HTTP status and its wording.

use std::{fmt, time::Duration};

use seckill_resilience::{CallError, Limit};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{OrderId, chinese, named_enum};

named_enum! {
    /// Why a request was refused, or an order rejected.
    #[non_exhaustive]
    Reason {
        InvalidRequest = "invalid_request",
        Unauthorized = "unauthorized",
        CaptchaRequired = "captcha_required",
        NotFound = "not_found",
        MethodNotAllowed = "method_not_allowed",
        NotStarted = "not_started",
        Ended = "ended",
        Frozen = "frozen",
        SoldOut = "sold_out",
        InsufficientStock = "insufficient_stock",
        AlreadyOrdered = "already_ordered",
        WrongState = "wrong_state",
        TooLarge = "too_large",
        IdempotencyConflict = "idempotency_conflict",
        UserLimit = "user_limit",
        ProductLimit = "product_limit",
        TotalLimit = "total_limit",
        RouteLimit = "route_limit",
        Internal = "internal",
        Overloaded = "overloaded",
        Unavailable = "unavailable",
        OutcomeUnknown = "outcome_unknown",
        PriceChanged = "price_changed",
        NotDrawn = "not_drawn",
        UnpaidLimit = "unpaid_limit",
        Banned = "banned",
    }
}

/// A language that messages are written in.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Language {
    #[default]
    English,
    Chinese,
}

impl Reason {
    pub const fn status(self) -> u16 {
        self.row().0
    }

    pub const fn message(self, language: Language) -> &'static str {
        match language {
            Language::English => self.row().1,
            Language::Chinese => self.row().2,
        }
    }

    const fn row(self) -> (u16, &'static str, &'static str) {
        match self {
            Self::InvalidRequest => (400, "The request is not valid", "请求有误"),
            Self::Unauthorized => (401, "Please sign in", "请先登录"),
            Self::CaptchaRequired => (403, "Please solve a new captcha", "请重新输入验证码"),
            Self::Banned => (403, "This account may not buy here", "该账号已被禁止购买"),
            Self::NotFound => (404, "Not found", "未找到"),
            Self::MethodNotAllowed => (405, "This address does not take that method", "不支持该请求方法"),
            Self::NotStarted => (409, "The sale has not started", "活动尚未开始"),
            Self::Ended => (409, "The sale has ended", "活动已结束"),
            Self::Frozen => (409, "The sale is paused", "活动已暂停"),
            Self::SoldOut => (409, "Sold out", "已售罄"),
            Self::InsufficientStock => (409, "Fewer units are left than you asked for", "库存不足"),
            Self::AlreadyOrdered => (409, "You already have an order in this sale", "您已参与过本场活动"),
            Self::PriceChanged => (409, "The price has changed", "价格已变动"),
            Self::NotDrawn => (409, "You were not drawn", "未中签"),
            Self::UnpaidLimit => {
                (409, "You have left too many orders unpaid in this sale", "您在本场活动中未付款的订单过多")
            }
            Self::WrongState => (409, "That cannot be done now", "当前状态不允许此操作"),
            Self::TooLarge => (413, "The request is too large", "请求过大"),
            Self::IdempotencyConflict => {
                (422, "This Idempotency-Key was used for a different request", "该幂等键已用于其他请求")
            }
            Self::UserLimit | Self::RouteLimit => {
                (429, "Too many attempts, please try again later", "操作太频繁，请稍后再试")
            }
            Self::ProductLimit | Self::TotalLimit => {
                (429, "The sale is very busy, please try again later", "活动太火爆，请稍后再试")
            }
            Self::Internal => (500, "Something went wrong on our side", "系统出错了"),
            Self::Overloaded => (503, "We are overloaded, please try again later", "系统繁忙，请稍后再试"),
            Self::Unavailable => (503, "Unavailable for now, please try again later", "服务暂不可用，请稍后再试"),
            Self::OutcomeUnknown => {
                (504, "The outcome is unknown: send the same request again", "结果未知，请重发同一请求")
            }
        }
    }
}

/// A refusal on its way to the edge, where it becomes an [`ErrorBody`] in the buyer's language.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Problem {
    pub reason: Reason,
    /// Names the field or the cause, in English; `chinese.rs` translates it. It is shown to the caller, so it never holds
    /// an address or a secret.
    pub detail: Option<String>,
    pub order_id: Option<OrderId>,
    pub retry_after: Option<Duration>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub limit: Option<Allowance>,
}

/// The limit that a buyer has met: so many attempts in a period.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Allowance {
    pub count: u64,
    pub period_ms: u64,
}

impl Allowance {
    /// The clause that follows a reason's message. Nothing in it needs escaping in JSON.
    pub fn in_words(self, language: Language) -> impl fmt::Display {
        const UNITS: [(u64, &str, &str); 3] =
            [(3_600_000, "hour", "小时"), (60_000, "minute", "分钟"), (1_000, "second", "秒")];
        let Self { count, period_ms } = self;
        let unit = UNITS.into_iter().find(|(ms, ..)| period_ms.is_multiple_of(*ms));
        let (ms, english, chinese) = unit.unwrap_or((1, "millisecond", "毫秒"));
        let plural = if count == 1 { "" } else { "s" };
        fmt::from_fn(move |f| match (language, period_ms / ms) {
            (Language::English, 1) => write!(f, ": each buyer gets {count} attempt{plural} per {english}"),
            (Language::English, units) => write!(f, ": each buyer gets {count} attempt{plural} per {units} {english}s"),
            (Language::Chinese, 1) => write!(f, "：每位买家每{chinese}可尝试 {count} 次"),
            (Language::Chinese, units) => write!(f, "：每位买家每 {units} {chinese}可尝试 {count} 次"),
        })
    }
}

impl Problem {
    pub fn new(reason: Reason, detail: impl fmt::Display) -> Self {
        Self { detail: Some(detail.to_string()), ..reason.into() }
    }

    pub fn invalid(detail: impl fmt::Display) -> Self {
        Self::new(Reason::InvalidRequest, detail)
    }

    /// The same refusal, naming the buyer's order.
    pub fn with_order(self, order_id: Option<OrderId>) -> Self {
        Self { order_id, ..self }
    }

    /// The same refusal, saying when to try again.
    pub fn with_retry_after(self, wait: Duration) -> Self {
        Self { retry_after: Some(wait), ..self }
    }

    /// The same refusal, stating the limit that was met.
    pub fn with_limit(self, limit: &Limit) -> Self {
        Self { limit: Some(Allowance { count: limit.count, period_ms: limit.period_ms }), ..self }
    }

    /// `Retry-After` for a `429` or `503`: rounded up, so that waiting exactly this long is enough.
    pub fn retry_after_seconds(&self) -> Option<u64> {
        let wait = self.retry_after.unwrap_or_default();
        let seconds = wait.as_secs().saturating_add((wait.subsec_nanos() > 0).into());
        matches!(self.reason.status(), 429 | 503).then_some(seconds.max(1))
    }

    pub fn body(&self, language: Language, request_id: &str) -> ErrorBody {
        let opening = self.reason.message(language);
        let message = match (&self.detail, self.limit, language) {
            (Some(detail), _, Language::English) => format!("{opening}: {detail}"),
            (Some(detail), _, Language::Chinese) => format!("{opening}：{}", chinese::translate(detail)),
            (None, Some(limit), _) => format!("{opening}{}", limit.in_words(language)),
            (None, None, _) => opening.to_owned(),
        };
        ErrorBody {
            code: self.reason.status(),
            reason: self.reason,
            message,
            limit: self.limit,
            request_id: request_id.to_owned(),
            order_id: self.order_id.clone(),
        }
    }
}

impl From<Reason> for Problem {
    fn from(reason: Reason) -> Self {
        Self { reason, detail: None, order_id: None, retry_after: None, limit: None }
    }
}

/// `503` promises that nothing was done, so whatever may have been sent is a `504`.
impl From<CallError> for Problem {
    fn from(error: CallError) -> Self {
        use seckill_resilience::Cause::{BulkheadFull, Paced, Throttled};
        let reason = match error.cause {
            _ if error.maybe_done => Reason::OutcomeUnknown,
            BulkheadFull | Paced | Throttled => Reason::Overloaded,
            _ => Reason::Unavailable,
        };
        Self { retry_after: error.retry_after(), ..reason.into() }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.reason)?;
        self.detail.as_ref().map_or(Ok(()), |detail| write!(f, ": {detail}"))
    }
}

impl std::error::Error for Problem {}

/// The body of every error.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ErrorBody {
    /// The HTTP status.
    pub code: u16,
    pub reason: Reason,
    /// English, or Chinese by `Accept-Language`.
    pub message: String,
    /// With `user_limit`, the rule.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub limit: Option<Allowance>,
    pub request_id: String,
    /// With `already_ordered`, the buyer's live order.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub order_id: Option<OrderId>,
}

pub(crate) fn require(holds: bool, otherwise: &str) -> Result<(), Problem> {
    if holds { Ok(()) } else { Err(Problem::invalid(otherwise)) }
}
