//! The Chinese of each error's detail, looked up by its English as in gettext. So a service words a refusal once, and
//! needs no word of the caller's language. A detail that is not listed is shown in English.

/// `{}` stands for a figure or a name, in the same order on both sides. The first row that fits counts.
const PHRASES: &[(&str, &str)] = &[
    // Requests
    ("the body must be a JSON object", "请求体必须是 JSON 对象"),
    ("the body is not valid JSON, at line {}, column {}", "请求体不是有效的 JSON，见第 {} 行第 {} 列"),
    ("the body was cut short", "请求体不完整"),
    ("the body came too slowly", "请求体发送太慢"),
    ("the body may have {} bytes", "请求体最多 {} 字节"),
    ("the address and headers may have {} bytes", "地址和请求头最多 {} 字节"),
    ("the path holds a malformed id", "路径中的编号格式有误"),
    ("send the admin token as a bearer token", "请以 Bearer 方式发送管理令牌"),
    ("too many connections are open", "连接数过多"),
    // Fields
    ("is required", "必须填写"),
    ("is given twice", "重复出现"),
    ("is not a known field; the fields are {}", "没有这个字段，可用的字段有 {}"),
    ("is not one of the allowed values", "不是允许的取值"),
    ("is out of range", "超出范围"),
    ("cannot be negative", "不能为负数"),
    ("has no time zone: add Z for UTC, or an offset such as {}", "缺少时区，请加上 Z（UTC）或 {} 这样的时差"),
    ("must be a date, a time and a time zone, as in {}", "必须包含日期、时间和时区，例如 {}"),
    ("must be a whole number, with no quotes or decimal point", "必须是整数，不带引号或小数点"),
    ("must be a number", "必须是数字"),
    ("must be text", "必须是文本"),
    ("must be true or false", "必须是 true 或 false"),
    ("must be a list", "必须是列表"),
    ("must be an object", "必须是对象"),
    ("must be one of: {}", "必须是以下之一：{}"),
    ("must be from {} to {}, not {}", "必须在 {} 到 {} 之间，不能是 {}"),
    ("must be from {} to {}", "必须在 {} 到 {} 之间"),
    ("must be a share from 0 to 1, not {}", "必须是 0 到 1 之间的比例，不能是 {}"),
    ("must be in the years {} to {}", "必须在 {} 年到 {} 年之间"),
    ("must be at most {}", "不能超过 {}"),
    ("must be after {}", "必须晚于 {}"),
    ("must be before {}", "必须早于 {}"),
    ("must exceed {}", "必须大于 {}"),
    ("at most {} bytes", "最多 {} 字节"),
    ("must be the last page's nextCursor", "必须是上一页的 nextCursor"),
    ("must be the nextCursor of an earlier page", "必须是之前某一页的 nextCursor"),
    ("must be a notice's id", "必须是某条通知的编号"),
    // Values
    ("{} cannot be blank", "{}不能为空"),
    ("{} cannot contain spaces", "{}不能包含空格"),
    ("{} must be a whole number from {} to {}", "{}必须是 {} 到 {} 之间的整数"),
    ("{} must be 1 to {} bytes of printable text", "{}必须是 1 到 {} 字节的可打印文本"),
    ("{} must be at most {} bytes of printable text", "{}最多是 {} 字节的可打印文本"),
    ("{} must be at most {} printable ASCII characters", "{}最多是 {} 个可打印的 ASCII 字符"),
    ("{} must be 1 to {} bytes of letters, digits, _ and -", "{}必须是 1 到 {} 字节的文字、数字、_ 或 -"),
    ("{} must be 1 to {} of {} and -", "{}必须是 1 到 {} 个字符，只能用 {} 和 -"),
    ("{} must be 32 lower-case hexadecimal digits", "{}必须是 32 位小写十六进制数字"),
    ("a sale id", "活动编号"),
    ("a user id", "用户编号"),
    ("an order id", "订单号"),
    ("a coupon code", "优惠码"),
    ("an Idempotency-Key", "幂等键"),
    ("a title", "标题"),
    ("a beacon", "随机信标"),
    ("a description", "商品说明"),
    // The back office
    ("the sale has not ended", "活动尚未结束"),
    ("the sale has orders that are not final", "活动还有未完结的订单"),
    ("the buyer has an order that is queued, unpaid or owed money", "该买家还有排队中、待支付或待退款的订单"),
    ("the order's record is missing", "订单记录缺失"),
    ("may name from 1 to {} sales", "只能填写 1 到 {} 个活动"),
    ("a name", "名称"),
    ("a quantity", "数量"),
    ("cents", "金额（分）"),
    // Sales, coupons and orders
    ("no such sale", "没有这场活动"),
    ("no such coupon", "没有这张优惠券"),
    ("there is no sale with this id", "没有这个编号的活动"),
    ("a sale with this id exists already", "这个编号的活动已存在"),
    ("the sale is now at version {}", "活动已更新到版本 {}"),
    ("the sale has changed, and is at version {}, not {}", "活动已被修改，当前版本是 {}，不是 {}"),
    ("the sale is being rebuilt", "活动数据正在重建"),
    ("a sale is being rebuilt", "有活动的数据正在重建"),
    ("stored, and in force once Redis is back", "已保存，Redis 恢复后生效"),
    ("more units than that are already taken", "已被抢购的数量多于此数"),
    ("more uses than that are taken", "已使用的次数多于此数"),
    ("at most {} in this sale", "本场活动最多 {} 件"),
    ("the waiting list is being served first", "正在优先处理排队的买家"),
    ("the order costs {}", "订单金额是 {}"),
    ("the time to pay has passed", "已超过付款时间"),
    ("the order was cancelled", "订单已取消"),
    ("the order was expired", "订单已过期"),
    ("the order was rejected", "订单未成功"),
    ("the order is not confirmed", "订单未确认"),
    ("the order was paid", "订单已付款"),
    // Paying
    ("must be a code of ISO 4217, such as {}", "必须是 ISO 4217 货币代码，例如 {}"),
    ("{} must be 1 to {} bytes that begin with http:// or https://", "{}必须以 http:// 或 https:// 开头，最多 {} 字节"),
    ("an address", "网址"),
    ("cannot be changed once the sale has orders", "活动已有订单，不能再修改"),
    ("no payment provider is set up", "未配置支付服务商"),
    ("the payment provider is busy, and the order is kept meanwhile", "支付服务商繁忙，订单会继续保留"),
    ("the payment provider does not take this amount or currency", "支付服务商不接受此金额或币种"),
    ("the order is paid for through its checkout", "此订单须通过收银台支付"),
    ("a payment is under way", "正在支付中"),
    ("the webhook's signature is wrong or too old", "Webhook 签名有误或已过期"),
    // Draws
    ("only a sale with a drawAt can have one", "只有设置了 drawAt 的活动才能使用"),
    ("has passed already", "这个时间已经过去"),
    ("cannot be set once the sale has orders", "活动已有订单，不能再设置"),
    ("cannot be changed once the draw has entries", "已有人报名，不能再修改"),
    ("cannot be removed once the draw has entries", "已有人报名，不能再取消"),
    ("can only move later once the draw has entries", "已有人报名，只能推迟"),
    ("cannot be changed once drawAt has passed", "抽签时间已过，不能再修改"),
    ("the sale is not a draw", "本场活动不是抽签"),
    ("the sale has just been changed", "活动刚刚被修改"),
    ("the draw has not been made yet", "尚未开奖"),
    ("the draw is being made", "正在开奖"),
    ("the draw names no beacon", "本场抽签没有随机信标"),
    ("the draw takes it only once its digest is published", "报名名单的摘要公布后才能提交"),
    ("the draw has another value already", "本场抽签已有另一个值"),
    ("the sale ended before it was given", "提交之前活动已经结束"),
    ("too many lists are being downloaded", "正在下载的名单过多"),
    ("too many wrong answers to the captcha", "验证码错误次数过多"),
    ("your entry has another quantity or coupon, and the first stands", "您已用其他数量或优惠码报名，以首次报名为准"),
    // Rules and replicas
    ("the rules are now at version {}", "规则已更新到版本 {}"),
    ("the rules were changed meanwhile", "规则在此期间已被修改"),
    ("the rules have never been changed", "规则从未修改过"),
    (
        "the rules are kept in PostgreSQL and the limits' Redis, and neither answers",
        "保存规则的 PostgreSQL 和限流 Redis 都没有响应",
    ),
    ("the rule store's guards cannot be changed", "规则存储的保护参数不能修改"),
    ("{} is not kept", "版本 {} 未保留"),
    ("{} overrides are in force already", "已有 {} 个临时规则在生效"),
    ("cannot be 0, or nothing could start", "不能为 0，否则系统将无法启动"),
    ("must be in the future, for a degraded switch", "必须是将来的时间，且对应的开关已降级"),
    ("must be empty outside demo mode", "非演示模式下必须为空"),
    ("no gateway remembers a purchase with that id", "没有网关记得这个编号的抢购请求"),
    ("the gateway that took it, {}, does not answer", "处理该请求的网关 {} 没有响应"),
];

/// A detail is a phrase, or a field's name, a colon and a phrase.
pub(crate) fn translate(detail: &str) -> String {
    let of_field = detail.split_once(": ").and_then(|(field, cause)| Some(format!("{field}：{}", phrase(cause)?)));
    of_field.or_else(|| phrase(detail)).unwrap_or_else(|| detail.to_owned())
}

fn phrase(english: &str) -> Option<String> {
    let (blanks, chinese) = PHRASES.iter().find_map(|(form, chinese)| Some((blanks(form, english)?, chinese)))?;
    let filled = blanks.into_iter().map(|blank| PHRASES.iter().find(|row| row.0 == blank).map_or(blank, |row| row.1));
    let filled = filled.chain([""]);
    Some(chinese.split("{}").zip(filled).flat_map(|(fixed, blank)| [fixed, blank]).collect())
}

/// What stands for each `{}`, if `text` has the form.
fn blanks<'a>(form: &str, text: &'a str) -> Option<Vec<&'a str>> {
    let mut fixed = form.split("{}");
    let mut rest = text.strip_prefix(fixed.next()?)?;
    let mut blanks = Vec::new();
    for next in fixed {
        let blank;
        (blank, rest) = if next.is_empty() { (rest, "") } else { rest.split_once(next)? };
        blanks.push(blank);
    }
    rest.is_empty().then_some(blanks)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_phrase_keeps_its_blanks_and_is_hidden_by_no_other() {
        for (english, chinese) in PHRASES {
            assert_eq!(english.matches("{}").count(), chinese.matches("{}").count(), "{english}");
            assert_eq!(
                translate(&format!("a.b: {}", english.replace("{}", "7"))),
                format!("a.b：{}", chinese.replace("{}", "7"))
            );
        }
    }

    #[test]
    fn a_blank_may_be_a_phrase_and_what_is_not_listed_stays_as_it_is() {
        assert_eq!(translate("title: a title cannot be blank"), "title：标题不能为空");
        assert_eq!(translate("something: else"), "something: else");
    }
}
