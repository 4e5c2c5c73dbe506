// The sales as tickets. Countdowns follow the server's clock, and a stock figure says when it cannot be trusted.

import { byId, h, keyedList, setText, svg } from '../base/dom.js';
import { count, countdown, money } from '../base/format.js';
import { asRefusal, request } from '../base/http.js';
import { t } from '../base/language.js';
import { reasonName } from '../base/sale.js';
import { serverNow, setServerTime } from '../base/time.js';
import { liveOrderIn } from './orders.js';
import { unsettled } from './purchase.js';

/** @import { Sale, Sales } from '../base/sale.js' */

const PICTURED = ['demo-phone', 'demo-sneakers', 'demo-concert', 'demo-tea'];
const LINKED = new URLSearchParams(location.search).get('sale');

/** @type {Sale[]} */
let sales = [];
let unreachable = false;

/** @param {string | null | undefined} saleId */
export const saleOf = (saleId) => sales.find((sale) => sale.saleId === saleId);

/** What to call an order in this sale, which may not have loaded. @param {string | null | undefined} saleId */
export const titleOf = (saleId) => saleOf(saleId)?.title ?? t('Your order', '您的订单');

export async function refreshSales() {
  try {
    /** @type {Sales} */
    const reply = await request('GET', '/api/v1/sales');
    setServerTime(reply.serverTime);
    sales = [...(await linkedSale(reply.items)), ...reply.items].toSorted((a, b) => Number(a.closed === 'ended') - Number(b.closed === 'ended'));
    unreachable = false;
    const none = sales.length === 0 && !reply.degraded.includes('stock');
    setText(byId('sales-note'), none ? t('There are no sales yet.', '暂时没有活动。') : '');
    const slowed = t(
      'Stock cannot be checked right now. You can still buy: you join a waiting list and hear back soon.',
      '暂时无法核对库存。您仍可下单：请求会进入候补队列，稍后告知结果。',
    );
    setText(byId('banner'), reply.degraded.includes('stock') ? slowed : '');
  } catch (error) {
    unreachable = true;
    setText(byId('sales-note'), '');
    setText(byId('banner'), t('The sales cannot be loaded. Trying again…', '暂时无法加载活动，正在重试…'));
    throw error;
  }
}

/** The sale that the address names, as in `/?sale=members-only`, if the list leaves it out. @param {Sale[]} listed @returns {Promise<Sale[]>} */
async function linkedSale(listed) {
  if (!LINKED || listed.some((sale) => sale.saleId === LINKED)) return [];
  try {
    return [await request('GET', `/api/v1/sales/${encodeURIComponent(LINKED)}`)];
  } catch (error) {
    if (asRefusal(error).status !== 404) throw error;
    return [];
  }
}

/** Returns the function that draws the tickets. @param {(sale: Sale) => void} onChoose */
export function catalog(onChoose) {
  const draw = keyedList(byId('sales'), (/** @type {Sale} */ sale) => sale.saleId, (sale) => ticket(sale, onChoose));
  return () => draw(sales);
}

/** @param {Sale} sale @param {(sale: Sale) => void} onChoose */
function ticket(sale, onChoose) {
  const picture = PICTURED.includes(sale.saleId) ? sale.saleId : 'gift';
  const drawing = svg('svg', { viewBox: '0 0 160 110', 'aria-hidden': 'true' }, svg('use', { href: `/assets/shop/art.svg#${picture}` }));
  const [clock, title, stock, bar] = [h('span', { class: 'tag' }), h('h2', { id: `title-${sale.saleId}` }), h('p'), h('i')];
  const [price, description] = [h('span', { class: 'price' }), h('p', { class: 'description' })];
  // It covers the drawing only once it has loaded.
  const photo = h('img', { alt: '', hidden: true, referrerpolicy: 'no-referrer' });
  photo.addEventListener('load', () => (photo.hidden = false));
  const buy = h('button', { 'aria-describedby': title.id, click: () => onChoose(sale) });
  const node = h('li', { class: 'sale', 'data-sale': sale.saleId },
    h('div', { class: `art ${picture}` }, drawing, photo, clock),
    h('div', { class: 'about stack' }, title, description, h('div', { class: 'meter' }, bar), stock),
    h('div', { class: 'stub row' }, price, buy));

  /** @param {Sale} latest */
  function update(latest) {
    sale = latest;
    const [toStart, toEnd] = [Date.parse(sale.startsAt) - serverNow(), Date.parse(sale.endsAt) - serverNow()];
    // The button opens with the countdown, without waiting for the next refresh.
    // A draw that is sold out may still have room on standby.
    const byServer = sale.closed === 'not_started' || (sale.drawAt && sale.closed === 'sold_out') ? null : sale.closed;
    const toDraw = Date.parse(sale.drawAt ?? '') - serverNow();
    const closed = toStart > 0 ? 'not_started' : toEnd <= 0 ? 'ended' : byServer;
    const own = ownBusiness(sale.saleId);
    const stale = sale.fromCache || unreachable;
    setText(clock, timeLeft(toStart, toDraw, toEnd));
    setText(title, sale.title);
    setText(description, sale.description ?? '');
    if (photo.getAttribute('src') !== (sale.imageUrl ?? null)) {
      photo.hidden = true;
      if (sale.imageUrl) photo.src = sale.imageUrl;
      else photo.removeAttribute('src');
    }
    setText(price, money(sale.priceCents, sale.currency));
    setText(stock, unitsLeft(sale, stale));
    setText(buy, own ?? (closed ? reasonName(closed) : invitation(toDraw)));
    stock.className = stale || sale.remaining === null ? 'hint warn' : 'hint';
    bar.style.width = `${(100 * (sale.remaining ?? 0)) / Math.max(1, sale.stock)}%`;
    buy.disabled = closed !== null && own === null;
    buy.classList.toggle('primary', own === null);
    node.classList.toggle('closed', closed !== null);
  }
  return { node, update };
}

/** The button's words for a buyer who has already tried in this sale, open or not. @param {string} saleId */
function ownBusiness(saleId) {
  if (liveOrderIn(saleId)) return t('See your order', '查看订单');
  return unsettled(saleId) ? t('Review purchase', '处理这次购买') : null;
}

/** @param {number} toDraw NaN in a race. */
function invitation(toDraw) {
  if (toDraw > 0) return t('Enter the draw', '报名抽签');
  return toDraw <= 0 ? t('Join the standby list', '加入候补') : t('Buy', '立即抢购');
}

/** @param {number} toStart @param {number} toDraw @param {number} toEnd */
function timeLeft(toStart, toDraw, toEnd) {
  if (toStart > 0) return t(`Starts in ${countdown(toStart)}`, `距开始 ${countdown(toStart)}`);
  if (toDraw > 0) return t(`Draw in ${countdown(toDraw)}`, `距开奖 ${countdown(toDraw)}`);
  return toEnd > 0 ? t(`Ends in ${countdown(toEnd)}`, `距结束 ${countdown(toEnd)}`) : reasonName('ended');
}

/** @param {Sale} sale @param {boolean} stale */
function unitsLeft({ remaining, stock }, stale) {
  if (remaining === null) return t('Stock unknown for now', '库存暂时未知');
  const left = count(remaining);
  if (stale) return t(`About ${left} left; this may be out of date`, `约剩 ${left} 件，数据可能已过时`);
  return t(`${left} of ${count(stock)} left`, `剩余 ${left} 件，共 ${count(stock)} 件`);
}
