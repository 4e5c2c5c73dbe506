// The API's statuses, reasons and refusals in a buyer's words. One that this page does not know is never shown raw.

import { count, duration } from '../base/format.js';
import { t } from '../base/language.js';

/** @import { Limit, Refusal } from '../base/http.js' */

/** @type {Record<string, string>} */
const STATUSES = {
  queued: t('Queued', '排队中'),
  confirmed: t('Confirmed', '已确认'),
  paid: t('Paid', '已支付'),
  cancelled: t('Cancelled', '已取消'),
  expired: t('Expired', '已超时'),
  rejected: t('Rejected', '未抢到'),
};

/** @type {Record<string, string>} */
const REJECTIONS = {
  not_started: t('The sale had not started.', '当时活动尚未开始。'),
  ended: t('The sale had ended.', '当时活动已结束。'),
  frozen: t('The sale was paused.', '当时活动已暂停。'),
  sold_out: t('It sold out before your turn.', '轮到您之前已售罄。'),
  insufficient_stock: t('Fewer were left than you asked for.', '剩余数量少于您要买的数量。'),
  not_drawn: t('Your turn in the draw did not come.', '本次抽签未能轮到您。'),
  price_changed: t('The price changed before your turn.', '轮到您之前价格已变动。'),
  already_ordered: t('You already had an order in this sale.', '您在本场活动已有订单。'),
};

/** Refusals whose own message is written for a programmer, or that the page says more about. @type {Record<string, string>} */
const REFUSALS = {
  idempotency_conflict: t('You have entered already, with another quantity or coupon', '您已用其他数量或优惠码报过名'),
  invalid_request: t('That was not accepted. Please check what you entered', '未能受理，请检查填写的内容'),
  not_found: t('The shop no longer has this', '商城中已找不到此项'),
  outcome_unknown: t('No answer came in time', '未能及时得到答复'),
  price_changed: t('The price has changed, so nothing was ordered', '价格已变动，本次没有下单'),
  user_limit: t('Too many attempts', '操作太频繁，请稍后再试'),
  wrong_state: t('The order has changed, so that was not done', '订单状态已变化，本次操作未执行'),
};

/** @param {string} status */
export const statusName = (status) => STATUSES[status] ?? t('Updated', '有更新');

/** Why an order was rejected. @param {string | null | undefined} reason */
export const whyRejected = (reason) => REJECTIONS[reason ?? ''] ?? t('We could not complete this order.', '我们未能完成这笔订单。');

/** One sentence, with no full stop. @param {Refusal} refusal */
export function explain({ status, reason, message }) {
  if (status === 0 && !navigator.onLine) return t('You are offline', '网络已断开');
  // What follows a colon is a detail for the programmer, and always in English.
  return REFUSALS[reason] ?? message.replace(/: .*/s, '');
}

/** The rule behind a `user_limit`. @param {Limit} limit */
export function userRule(limit) {
  const times = limit.count === 1 ? 'once' : `${count(limit.count)} times`;
  const period = duration(limit.periodMs).replace(/^1 ?(?=\p{L})/u, '');
  return t(`Each buyer may try ${times} every ${period}, across all sales.`, `每位买家每${period}可尝试 ${count(limit.count)} 次，所有活动合并计算。`);
}
