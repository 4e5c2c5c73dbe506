// The back office's buttons, and its two lists that are only read: the archive and the log of changes.

import { byId, h } from '../../base/dom.js';
import { dayAndTime, timeOfDay } from '../../base/format.js';
import { t } from '../../base/language.js';
import { admin } from '../admin.js';
import { showBuyers } from './buyers.js';
import { showCoupons } from './coupons.js';
import { pagedList, wideDialog } from './list.js';
import { showOrders } from './orders.js';

/** @typedef {{at: string, method: string, path: string, body: string, status: number}} Change */

export function backOffice() {
  /** @type {[string, () => void][]} */
  const jobs = [
    [t('Find orders', '查找订单'), showOrders],
    [t('Buyers', '买家'), showBuyers],
    [t('Coupons', '优惠券'), showCoupons],
    [t('Archived sales', '已归档活动'), showArchive],
    [t('Change log', '操作日志'), showChanges],
  ];
  byId('office').append(...jobs.map(([name, show]) => h('button', { click: () => show() }, name)));
}

function showArchive() {
  const headings = [t('Sale', '活动'), 'ID', t('Ended', '结束时间'), ''];
  const list = pagedList(headings, (cursor) => admin('GET', `/archive?cursor=${cursor}`), (/** @type {import('../../base/sale.js').Sale} */ sale) => [
    sale.title, sale.saleId, dayAndTime(sale.endsAt), h('button', { class: 'small', click: () => showOrders(sale.saleId) }, t('Orders', '订单')),
  ]);
  wideDialog(t('Archived sales', '已归档活动'), list.node);
  list.reload();
}

function showChanges() {
  const headings = [t('When', '时间'), t('Request', '请求'), t('Body', '内容')];
  const list = pagedList(headings, (cursor) => admin('GET', `/changes?cursor=${cursor}`), (/** @type {Change} */ change) => [
    `${new Date(change.at).toLocaleDateString('sv')} ${timeOfDay(change.at)}`,
    `${change.method} ${change.path}${change.status === 504 ? t(' (outcome unknown)', '（结果未知）') : ''}`,
    h('code', {}, change.body),
  ]);
  wideDialog(t('Change log', '操作日志'), list.node);
  list.reload();
}
