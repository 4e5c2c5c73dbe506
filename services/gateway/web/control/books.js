// Each sale with its books. Books that could not be read are shown as unknown, never as their last figures.

import { byId, h, keyedList, setText } from '../base/dom.js';
import { count, money } from '../base/format.js';
import { t } from '../base/language.js';
import { reasonName } from '../base/sale.js';
import { admin } from './admin.js';
import { commandButton, report } from './command.js';
import { showDraw } from './draw.js';
import { showOrders } from './office/orders.js';
import { editSale, newSale } from './sale-form.js';

/** @import { Sale, Sales } from '../base/sale.js' */
/** @typedef {{saleId: string, total: number, available: number, pending: number, sold: number, consistent: boolean}} Books */
/** @typedef {{saleId: string, paidOrders: number, unpaidOrders: number, revenueCents: number, currency: string}} Revenue */
/** @typedef {{sale: Sale, books: Books | undefined, revenue: Revenue | undefined}} Line */

export function salesTable() {
  /** @type {Sale[]} */
  let sales = [];
  /** @type {Map<string, Books>} */
  let books = new Map();
  /** @type {Map<string, Revenue>} */
  let revenues = new Map();
  const drawRows = keyedList(byId('books'), (/** @type {Line} */ line) => line.sale.saleId, row);
  const draw = () => drawRows(sales.map((sale) => ({ sale, books: books.get(sale.saleId), revenue: revenues.get(sale.saleId) })));
  byId('new-sale').addEventListener('click', newSale);

  return {
    /** @param {Sales} latest */
    showSales({ items, degraded }) {
      sales = items;
      byId('from-snapshot').hidden = degraded.length === 0;
      byId('no-sales').hidden = degraded.length > 0 || items.length > 0;
      draw();
    },
    /** @param {Books[]} latest */
    showBooks(latest) {
      books = new Map(latest.map((entry) => [entry.saleId, entry]));
      draw();
    },
    /** @param {Revenue[]} latest */
    showRevenue(latest) {
      revenues = new Map(latest.map((entry) => [entry.saleId, entry]));
      draw();
    },
  };
}

/** @param {Line} line */
function row({ sale }) {
  const [title, about, state, balance] = [h('strong'), h('p', { class: 'hint' }), h('span'), h('span')];
  const figures = /** @type {const} */ (['available', 'pending', 'sold', 'total']).map((name) => ({ name, cell: h('td') }));
  const toggle = () => report(
    admin(sale.frozen ? 'DELETE' : 'PUT', `/sales/${sale.saleId}/freeze`),
    sale.frozen ? t('Selling again', '已恢复销售') : t('Frozen', '已冻结'));
  const freeze = commandButton({ class: 'small' }, toggle);
  const edit = h('button', { class: 'small', click: () => editSale(sale) }, t('Edit', '编辑'));
  const draw = h('button', { class: 'small', click: () => showDraw(sale) }, t('Draw', '抽签'));
  const [earned, orders] = [h('span'), h('p', { class: 'hint' })];
  const find = h('button', { class: 'small', click: () => showOrders(sale.saleId) }, t('Orders', '订单'));
  const archive = commandButton({ class: 'small' }, () => report(admin('PUT', `/sales/${sale.saleId}/archive`), t('Archived', '已归档')), t('Archive', '归档'));
  const node = h('tr', { 'data-sale': sale.saleId },
    h('th', { scope: 'row' }, title, about), h('td', {}, state), ...figures.map(({ cell }) => cell), h('td', {}, balance),
    h('td', {}, earned, orders), h('td', {}, h('div', { class: 'row' }, freeze, edit, draw, find, archive)));

  /** @param {Line} line */
  function update({ sale: latest, books, revenue }) {
    sale = latest;
    draw.hidden = !sale.drawAt;
    archive.hidden = sale.closed !== 'ended';
    setText(earned, revenue ? money(revenue.revenueCents, revenue.currency) : '–');
    const [paid, unpaid] = [revenue?.paidOrders, revenue?.unpaidOrders].map((orders) => count(orders ?? 0));
    setText(orders, revenue ? t(`${paid} paid, ${unpaid} unpaid`, `已支付 ${paid}，待支付 ${unpaid}`) : '');
    setText(title, sale.title);
    setText(about, `${sale.saleId} · ${money(sale.priceCents, sale.currency)}${sale.hidden ? t(' · hidden', ' · 已隐藏') : ''}`);
    setText(state, sale.closed ? reasonName(sale.closed) : t('Open', '进行中'));
    state.className = `tag ${sale.frozen ? 'warn' : sale.closed ? 'tone-closed' : 'good'}`;
    for (const { name, cell } of figures) setText(cell, books ? count(books[name]) : '–');
    setText(balance, !books ? t('Unknown', '未知') : books.consistent ? t('Balanced', '平衡') : t('Not balanced', '不平'));
    balance.className = `tag ${!books ? 'tone-closed' : books.consistent ? 'good' : 'bad'}`;
    setText(freeze, sale.frozen ? t('Resume', '恢复') : t('Freeze', '冻结'));
  }
  return { node, update };
}
