// The buyer's orders, each with its progress. An empty list says whether there are none, or they could not be loaded.

import { byId, fill, h, keyedList, setText } from '../base/dom.js';
import { countdown, dayAndTime, money } from '../base/format.js';
import { asRefusal } from '../base/http.js';
import { t } from '../base/language.js';
import { serverNow, serverTimeIsKnown } from '../base/time.js';
import { saleOf, titleOf } from './catalog.js';
import { checkButton, describeEntry } from './draw.js';
import { allOrders, announce, isOverdue, ordersState, refreshOrder } from './orders.js';
import { payFor } from './pay.js';
import { attempts, isUnanswered } from './purchase.js';
import { api, buyer } from './session.js';
import { explain, statusName, whyRejected } from './wording.js';

/** @import { Order } from './orders.js' */

const draw = keyedList(byId('orders'), (/** @type {Order} */ order) => order.orderId, row);

export function drawOrders() {
  const orders = allOrders();
  draw(orders);
  const note = byId('orders-note');
  note.className = ordersState() === 'failed' ? 'banner' : 'hint';
  setText(note, describeList(orders.length > 0));
}

/** Brings an order into view. @param {Order} order */
export function showOrder({ orderId }) {
  drawOrders();
  const node = byId(`order-${orderId}`);
  node.focus({ preventScroll: true });
  node.scrollIntoView({ block: 'nearest' });
}

/** Where an order stands, in a sentence. @param {Order} order */
export function describe(order) {
  switch (order.status) {
    case 'unread': return t('Looking up this order…', '正在查询这笔订单…');
    case 'queued': return describeEntry(order) || describeWait(order);
    case 'confirmed': return describeDeadline(order);
    case 'expired': return t('It was not paid in time.', '未在时限内支付。');
    case 'rejected': return whyRejected(order.reason);
    default: return '';
  }
}

/** @param {boolean} hasOrders */
function describeList(hasOrders) {
  if (!buyer) return t('Your orders show here once you are signed in.', '登录后，您的订单会显示在这里。');
  if (ordersState() === 'loading') return t('Loading your orders…', '正在加载订单…');
  if (ordersState() === 'failed') {
    return hasOrders
      ? t('Your orders cannot be loaded, so these may be out of date. Trying again…', '暂时无法加载订单，以下内容可能已过时。正在重试…')
      : t('Your orders cannot be loaded. Trying again…', '暂时无法加载订单，正在重试…');
  }
  return hasOrders || attempts.entries().length > 0 ? '' : t('Nothing yet. Pick a sale and be quick.', '还没有订单，去抢一件吧。');
}

/** @param {Order} order */
function row(order) {
  const title = h('strong');
  const amount = h('strong');
  const progress = h('ol', { class: 'progress' });
  const note = h('p', { class: 'hint' });
  const couponNote = h('p', { class: 'hint' });
  const problem = h('p', { role: 'alert' });
  const pay = h('button', { class: 'primary', click: () => act(() => payFor(order, showWait)) }, t('Pay', '支付'));
  const cancel = h('button', { click: () => act(cancelOrder) }, t('Cancel', '取消订单'));
  const actions = h('div', { class: 'row' }, pay, cancel);
  const check = checkButton(() => order);
  const node = h('li', { id: `order-${order.orderId}`, class: 'order stack', tabindex: -1 },
    h('div', { class: 'spread' }, title, amount), progress, note, couponNote, problem, actions, check.node);

  /** Both actions are idempotent, so after a failure the buyer can simply press again. @param {() => Promise<void>} action */
  async function act(action) {
    pay.disabled = cancel.disabled = true;
    setText(problem, '');
    try {
      await action();
      setText(problem, '');
    } catch (error) {
      const refusal = asRefusal(error);
      // The order itself may tell: only the answer was lost, or another tab got there first.
      await refreshOrder(order.orderId).catch(asRefusal);
      const unsure = t('No answer came, so this may have gone through. Pressing again is safe.', '没有收到答复，操作可能已经完成。可以放心再按一次。');
      problem.className = isUnanswered(refusal) ? 'warn' : 'bad';
      setText(problem, isUnanswered(refusal) ? unsure : explain(refusal));
    }
    pay.disabled = cancel.disabled = false;
    drawOrders();
    node.focus({ preventScroll: true });
  }

  async function cancelOrder() {
    announce(await api('POST', `/orders/${order.orderId}/cancellation`));
  }

  function showWait() {
    problem.className = 'warn';
    setText(problem, t('The payment provider is busy. Your order is kept, and this keeps trying…', '支付服务商繁忙。订单会为您保留，正在自动重试…'));
  }

  /** @param {Order} latest */
  function update(latest) {
    order = latest;
    setText(title, titleOf(order.saleId) + ((order.quantity ?? 1) > 1 ? ` × ${order.quantity}` : ''));
    setText(amount, typeof order.amountCents === 'number' && order.status !== 'rejected' ? money(order.amountCents, order.currency) : '');
    setText(note, pay.disabled && isOverdue(order) ? '' : describe(order));
    setText(couponNote, describeCoupon(order));
    check.update();
    actions.hidden = order.status !== 'confirmed' || (isOverdue(order) && !pay.disabled);
    if (actions.hidden) setText(problem, '');
    if (node.dataset.status !== order.status) fill(progress, ...steps(order.status));
    node.dataset.status = order.status;
  }
  return { node, update };
}

/** @param {string} status */
function steps(status) {
  if (status === 'unread') return [];
  const stopped = !['queued', 'confirmed', 'paid'].includes(status);
  const path = status === 'rejected' ? ['queued', status] : ['queued', 'confirmed', stopped ? status : 'paid'];
  return path.map((step, index) => {
    const look = step === status && stopped ? 'stopped' : index <= path.indexOf(status) && 'done';
    return h('li', { class: look, 'aria-current': step === status && 'step' }, statusName(step));
  });
}

/** @param {Order} order */
function describeWait({ reserved, saleId }) {
  if (reserved) return t('Set aside for you. Confirming…', '已为您锁定库存，正在确认…');
  if (reserved === undefined) return t('Waiting for an answer…', '正在等待结果…');
  return saleOf(saleId)?.frozen
    ? t('On the waiting list. The sale is paused, and you keep your place.', '已进入候补队列。活动已暂停，您的位次会保留。')
    : t('On the waiting list: a unit is not certain yet.', '已进入候补队列，还不能确定是否抢到。');
}

/** @param {Order} order */
function describeDeadline(order) {
  if (!order.payBy) return '';
  if (isOverdue(order)) return t('The time to pay has passed.', '支付时限已过。');
  // A countdown by this device's clock could be wrong by any amount.
  if (!serverTimeIsKnown) return t(`Pay by ${dayAndTime(order.payBy)}`, `请在 ${dayAndTime(order.payBy)} 前支付`);
  const left = countdown(Date.parse(order.payBy) - serverNow());
  return t(`Pay within ${left}`, `请在 ${left} 内支付`);
}

/** @param {Order} order */
function describeCoupon({ status, couponStatus, discountCents, refundCents, currency }) {
  const [refund, saved] = [money(refundCents ?? 0, currency), money(discountCents ?? 0, currency)];
  if (refundCents && status === 'cancelled') return t(`${refund} refunded`, `已退款 ${refund}`);
  if (refundCents) return t(`Coupon: ${refund} refunded`, `优惠券：已退还 ${refund}`);
  return {
    applied: t(`Coupon: ${saved} off`, `优惠券：已抵扣 ${saved}`),
    deferred: t('Your coupon will be settled later.', '优惠券稍后结算。'),
    invalid: t('The coupon was unknown or used up.', '优惠券不存在或已用完。'),
    released: t('The coupon was given back.', '优惠券已退回。'),
  }[couponStatus ?? ''] ?? '';
}
