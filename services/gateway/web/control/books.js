// Each sale with its books. Books that could not be read are shown as unknown, never as their last figures.

import { byId, h, keyedList, setText } from '../base/dom.js';
import { count, money } from '../base/format.js';
import { t } from '../base/language.js';
import { reasonName } from '../base/sale.js';
import { admin } from './admin.js';
import { commandButton, report } from './command.js';
import { showDraw } from './draw.js';
import { editSale, newSale } from './sale-form.js';

/** @import { Sale, Sales } from '../base/sale.js' */
/** @typedef {{saleId: string, total: number, available: number, pending: number, sold: number, consistent: boolean}} Books */
/** @typedef {{sale: Sale, books: Books | undefined}} Line */

export function salesTable() {
  /** @type {Sale[]} */
  let sales = [];
  /** @type {Map<string, Books>} */
  let books = new Map();
  const drawRows = keyedList(byId('books'), (/** @type {Line} */ line) => line.sale.saleId, row);
  const draw = () => drawRows(sales.map((sale) => ({ sale, books: books.get(sale.saleId) })));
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
  const node = h('tr', { 'data-sale': sale.saleId },
    h('th', { scope: 'row' }, title, about), h('td', {}, state), ...figures.map(({ cell }) => cell), h('td', {}, balance),
    h('td', {}, h('div', { class: 'row' }, freeze, edit, draw)));

  /** @param {Line} line */
  function update({ sale: latest, books }) {
    sale = latest;
    draw.hidden = !sale.drawAt;
    setText(title, sale.title);
    setText(about, `${sale.saleId} · ${money(sale.priceCents, sale.currency)}`);
    setText(state, sale.closed ? reasonName(sale.closed) : t('Open', '进行中'));
    state.className = `tag ${sale.frozen ? 'warn' : sale.closed ? 'tone-closed' : 'good'}`;
    for (const { name, cell } of figures) setText(cell, books ? count(books[name]) : '–');
    setText(balance, !books ? t('Unknown', '未知') : books.consistent ? t('Balanced', '平衡') : t('Not balanced', '不平'));
    balance.className = `tag ${!books ? 'tone-closed' : books.consistent ? 'good' : 'bad'}`;
    setText(freeze, sale.frozen ? t('Resume', '恢复') : t('Freeze', '冻结'));
  }
  return { node, update };
}
