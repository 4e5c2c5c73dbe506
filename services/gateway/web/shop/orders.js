// What is known of the buyer's orders. An order never moves backwards, however late an answer arrives.
// Open orders are also stored: a queued one is in no list on the server yet, and an unpaid one must not vanish in an outage.

import { asRefusal } from '../base/http.js';
import { serverNow, serverTimeIsKnown } from '../base/time.js';
import { attempts } from './purchase.js';
import { api, buyer, ownRecords } from './session.js';

/**
 * @typedef {object} Order
 * @property {string} orderId
 * @property {string} status One of the API's, or `unread` while only the id is known.
 * @property {string | null} [saleId]
 * @property {string | null} [reason]
 * @property {number | null} [quantity]
 * @property {number | null} [amountCents]
 * @property {string} [currency]
 * @property {number | null} [discountCents]
 * @property {number | null} [refundCents]
 * @property {string | null} [couponStatus]
 * @property {string | null} [payBy]
 * @property {string | null} [createdAt]
 * @property {number} [rank]
 * @property {string} [commitment] Its draw's, as this browser saw it when the buyer entered.
 * @property {boolean} [reserved] Known only from the `202`: whether units were set aside.
 */

/** The statuses that an order has yet to leave, in the order that it passes them. */
const OPEN = ['unread', 'queued', 'confirmed'];

/** @type {Map<string, Order>} */
const orders = new Map();
/** @type {import('./storage.js').Records<Order>} */
const stored = ownRecords('order');
/** The stored orders that the server has not spoken of since the page loaded. @type {Set<string>} */
const unverified = new Set();
const otherTabs = new BroadcastChannel('orders');

/** @type {'loading' | 'loaded' | 'failed'} */
let listState = 'loading';
let lookupFailed = false;

/** Only while this is `loaded` does having no orders here mean that the buyer has none. */
export const ordersState = () => (lookupFailed ? 'failed' : listState);

/** Newest first. */
export function allOrders() {
  /** @param {Order} order */
  const created = (order) => (order.createdAt ? Date.parse(order.createdAt) : Number.MAX_SAFE_INTEGER);
  return [...orders.values()].sort((a, b) => created(b) - created(a));
}

export const openOrders = () => allOrders().filter((order) => OPEN.includes(order.status) && !isOverdue(order));

/** The order that keeps the buyer from buying again in this sale. @param {string} saleId */
export const liveOrderIn = (saleId) => [...orders.values()].find((order) => order.saleId === saleId && isLive(order));

/** @param {Order} order */
export function isOverdue({ status, payBy }) {
  return status === 'confirmed' && serverTimeIsKnown && Date.parse(payBy ?? '') <= serverNow();
}

/** Takes up the stored orders, and whatever the buyer does in other tabs from here on. */
export function restoreOrders() {
  for (const [orderId, order] of stored.entries()) {
    orders.set(orderId, order);
    unverified.add(orderId);
  }
  otherTabs.addEventListener('message', ({ data }) => data.name === buyer?.name && learn(data.order));
}

/** Takes in the outcome of something that the buyer did in this tab. @param {Order} order */
export function announce(order) {
  learn(order);
  otherTabs.postMessage({ name: buyer?.name, order });
}

/** Reads the newest orders. The first time, and after a failure, it reads them all: an old one may still be unpaid. */
export async function refreshOrders() {
  const all = listState !== 'loaded';
  try {
    let cursor = '';
    do {
      /** @type {{items: Order[], nextCursor?: string | null}} */
      const page = await api('GET', `/orders?limit=${all ? 100 : 20}&cursor=${cursor}`);
      page.items.forEach(learn);
      cursor = page.nextCursor ?? '';
    } while (all && cursor);
    listState = 'loaded';
  } catch (error) {
    listState = 'failed';
    throw error;
  }
}

/** Takes up an order that a notice names, such as an entry made on another device. @param {string} orderId @param {string | null} saleId */
export function hearOf(orderId, saleId) {
  if (!orders.has(orderId)) learn({ orderId, saleId, status: 'unread' });
}

/** Asks after each order that the list leaves out, or that can change with no notice. */
export async function refreshUndecided() {
  const lookups = await Promise.allSettled(allOrders().filter(isUndecided).map(({ orderId }) => refreshOrder(orderId)));
  const failure = lookups.find((lookup) => lookup.status === 'rejected');
  lookupFailed = failure !== undefined;
  if (failure) throw failure.reason;
}

/** @param {string} orderId */
export async function refreshOrder(orderId) {
  try {
    /** @type {Order} */
    const order = await api('GET', `/orders/${orderId}`);
    // `queued` means that the ledger has no such order. If it once had, it has been erased since, as a demo's often is.
    const erased = order.status === 'queued' && unverified.has(orderId) && orders.get(orderId)?.status === 'confirmed';
    if (erased) forget(orderId);
    else learn(order);
  } catch (error) {
    if (asRefusal(error).reason !== 'not_found') throw error;
    forget(orderId);
  }
}

/** @param {Order} news */
function learn(news) {
  const known = orders.get(news.orderId);
  if (known && stage(news) < stage(known)) return;
  const order = { ...known, ...news, saleId: news.saleId ?? known?.saleId };
  orders.set(order.orderId, order);
  unverified.delete(order.orderId);
  // An entry that lost may be in no list either, and its buyer may still want to check the draw.
  if (OPEN.includes(order.status) || (order.reason === 'not_drawn' && !order.createdAt)) stored.set(order.orderId, order);
  else stored.delete(order.orderId);
  settlePurchase(order);
}

/** @param {string} orderId */
function forget(orderId) {
  orders.delete(orderId);
  unverified.delete(orderId);
  stored.delete(orderId);
}

/** A purchase whose answer was lost needs no repeating once its order has turned up. @param {Order} order */
function settlePurchase(order) {
  if (!order.saleId) return;
  const attempt = attempts.get(order.saleId);
  if (attempt && (isLive(order) || Date.parse(order.createdAt ?? '') >= attempt.sentAt)) attempts.delete(order.saleId);
}

/** @param {Order} order */
function isLive(order) {
  return order.status === 'paid' || (OPEN.includes(order.status) && !isOverdue(order));
}

/** @param {Order} order */
function isUndecided(order) {
  const owedCoupon = order.couponStatus === 'deferred' && isLive(order);
  return ['unread', 'queued'].includes(order.status) || unverified.has(order.orderId) || isOverdue(order) || owedCoupon;
}

/** @param {Order} order */
function stage({ status }) {
  return OPEN.includes(status) ? OPEN.indexOf(status) : OPEN.length;
}
