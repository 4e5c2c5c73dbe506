// Finding orders, cancelling and refunding them, and exporting a sale's.

import { field, form, h, options } from '../../base/dom.js';
import { count, dayAndTime, money } from '../../base/format.js';
import { asRefusal } from '../../base/http.js';
import { t } from '../../base/language.js';
import { admin, download } from '../admin.js';
import { commandButton, refusal } from '../command.js';
import { outcomeLine, pagedList, wideDialog } from './list.js';

/**
 * @typedef {object} Order
 * @property {string} orderId @property {string} saleId @property {string} userId @property {string} status
 * @property {number} quantity @property {number} amountCents @property {number} refundCents @property {string} currency
 * @property {{at: string, status: string, refundCents: number}[]} history
 */

/** @type {Record<string, string>} */
const STATUSES = {
  confirmed: t('Unpaid', '待支付'),
  paid: t('Paid', '已支付'),
  cancelled: t('Cancelled', '已取消'),
  expired: t('Expired', '已超时'),
  rejected: t('Rejected', '未成功'),
};

export function showOrders(saleId = '') {
  const [sale, buyer, id] = [h('input', { value: saleId }), h('input'), h('input')];
  const status = h('select', {}, ...options([['', t('Any', '全部')], ...Object.entries(STATUSES)]));
  const outcome = outcomeLine();
  /** The search that the list shows, whatever has been typed since. */
  let asked = typed();

  function typed() {
    return { saleId: sale.value.trim(), userId: buyer.value.trim(), status: status.value, orderId: id.value.trim().toLowerCase() };
  }

  /** @param {string} cursor @returns {Promise<import('./list.js').Page<Order>>} */
  async function load(cursor) {
    const { orderId, ...filter } = asked;
    if (!orderId) return admin('GET', `/orders?${new URLSearchParams({ ...filter, cursor })}`);
    try {
      return { items: [await admin('GET', `/orders/${encodeURIComponent(orderId)}`)], nextCursor: null };
    } catch (error) {
      if (asRefusal(error).status !== 404) throw error;
      return { items: [], nextCursor: null };
    }
  }

  /** @param {Order} order */
  function action({ orderId, userId, status, amountCents, refundCents, currency }) {
    /** @param {string} step @param {string} question @param {string} done */
    const end = (step, question, done) => async () => {
      if (!confirm(question)) return;
      await outcome.tell(admin('POST', `/orders/${orderId}/${step}`), () => done);
      await list.reload();
    };
    const due = money(amountCents - refundCents, currency);
    const refund = end('refund', t(`Refund ${due} to ${userId}, and cancel the order?`, `向 ${userId} 退款 ${due} 并取消订单？`), t('Cancelled. The refund is on its way.', '已取消，退款处理中。'));
    const cancel = end('cancellation', t(`Cancel the order of ${userId}?`, `取消 ${userId} 的订单？`), t('The order is cancelled.', '订单已取消。'));
    if (status === 'paid') return commandButton({ class: 'small' }, refund, t('Refund', '退款'));
    return status === 'confirmed' && commandButton({ class: 'small' }, cancel, t('Cancel', '取消'));
  }

  const headings = [t('Order', '订单'), t('Sale', '活动'), t('Buyer', '买家'), t('Status', '状态'), t('Units', '数量'), t('Amount', '金额'), t('History', '记录'), ''];
  const list = pagedList(headings, load, (order) => [
    h('code', {}, order.orderId), order.saleId, order.userId, STATUSES[order.status] ?? order.status, count(order.quantity),
    money(order.amountCents, order.currency), history(order), action(order),
  ]);

  function search() {
    asked = typed();
    return list.reload();
  }

  function save() {
    const { saleId, status } = typed();
    const file = saleId
      ? download(`/sales/${encodeURIComponent(saleId)}/orders.csv?status=${status}`, `${saleId}-orders.csv`)
      : Promise.reject(refusal(t('Name the sale to export.', '请填写要导出的活动。')));
    return outcome.tell(file, () => t('Exported.', '已导出。'));
  }

  wideDialog(t('Orders', '订单'),
    form({ class: 'row search' }, search,
      field(t('Sale', '活动'), sale), field(t('Buyer', '买家'), buyer), field(t('Status', '状态'), status), field(t('Or an order id', '或订单号'), id),
      h('button', { class: 'primary' }, t('Find', '查找')), commandButton({}, save, t('Export the sale as CSV', '导出该活动的 CSV'))),
    outcome.node, list.node);
  list.reload();
}

/** @param {Order} order */
function history({ history, currency }) {
  return h('ol', {}, ...history.map(({ at, status, refundCents }) => {
    const refund = refundCents > 0 ? t(`, refund ${money(refundCents, currency)}`, `，退款 ${money(refundCents, currency)}`) : '';
    return h('li', {}, `${dayAndTime(at)} ${STATUSES[status] ?? status}${refund}`);
  }));
}
