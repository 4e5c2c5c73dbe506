// The dialog between "Buy" and an order. Nothing is sent until the buyer presses its button, and nothing new once it is closed.

import { form, h, modal, setText } from '../base/dom.js';
import { asRefusal } from '../base/http.js';
import { t } from '../base/language.js';
import { basketFields } from './basket.js';
import { captchaField } from './captcha.js';
import { refreshSales, saleOf } from './catalog.js';
import { showOrder } from './order-list.js';
import { announce, liveOrderIn, refreshOrders } from './orders.js';
import { attempts, purchase, unsettled } from './purchase.js';
import { refusalBox } from './refusal.js';
import { explain } from './wording.js';

/** @import { Refusal } from '../base/http.js' */
/** @import { Sale } from '../base/sale.js' */
/** @import { Order } from './orders.js' */

const IN_DOUBT = t(
  'No answer came, so this purchase may have gone through. Sending it again places it if it did not, and cannot buy twice.',
  '没有收到答复，这次购买可能已经提交。再次提交只会补上未完成的购买，不会重复下单。',
);

const DRAW_TERMS = t('You have one entry, and pay only if you are drawn. You may close this page meanwhile.', '每人只有一次报名，中签后才需付款。等待期间可以关闭本页。');

/** The sale whose checkout is open. @type {string | null} */
let current = null;

/** @param {string} saleId */
export const isCheckingOut = (saleId) => current === saleId;

/** Opens the dialog, or leads to the order that the buyer already has in this sale. @param {Sale} sale */
export function checkout(sale) {
  const { saleId } = sale;
  const existing = liveOrderIn(saleId);
  if (existing) return showOrder(existing);

  let sending = false;
  const closed = new AbortController();
  const basket = basketFields(sale);
  const refusal = refusalBox(saleId, () => dialog.close(), checkout);
  const captcha = captchaField(saleId, (error) => refusal.show(asRefusal(error)));
  const status = h('p', { class: 'warn', role: 'status' });
  const submit = h('button', { class: 'primary' });
  const discard = h('button', { type: 'button', click: giveUp }, t('Discard', '放弃'));
  const details = h('div', { class: 'stack' }, basket.choices, captcha.node, basket.sum, sale.drawAt && h('p', { class: 'hint' }, DRAW_TERMS), refusal.node);
  const dialog = modal(sale.title, t('Close', '关闭'), form({ class: 'checkout stack' }, press, details, status, submit, discard));

  // The sale, the buyer's orders and their other tabs all go on changing behind the dialog.
  const timer = setInterval(update, 250);
  current = saleId;
  dialog.addEventListener('close', () => {
    clearInterval(timer);
    closed.abort();
    if (current === saleId) current = null;
  });
  update();
  if (sale.captcha && !unsettled(saleId)) captcha.renew();

  function update() {
    if (sending) return;
    const ordered = liveOrderIn(saleId) !== undefined;
    const earlier = unsettled(saleId);
    if (earlier) basket.lock(earlier.wish);
    else basket.offer(saleOf(saleId) ?? sale);
    refusal.tick();
    details.hidden = ordered;
    discard.hidden = ordered || !earlier;
    submit.formNoValidate = ordered;
    submit.disabled = basket.isJustRepriced();
    if (ordered) ask(t('You already have an order in this sale.', '您在本场活动已有订单。'), t('See your order', '查看订单'));
    else if (earlier) ask(IN_DOUBT, t('Send it again', '再次提交'));
    else if (basket.isRepriced()) ask('', t('Order at the new price', '按新价格下单'));
    else ask('', sale.drawAt ? t('Enter', '报名') : t('Place order', '提交订单'));
  }

  /** @param {string} note @param {string} action */
  function ask(note, action) {
    setText(status, note);
    setText(submit, action);
  }

  function press() {
    const order = liveOrderIn(saleId);
    if (order) return leadTo(order);
    // A price that has arrived since the last update has not been seen yet.
    update();
    if (!submit.disabled) buy();
  }

  async function buy() {
    const wish = { ...basket.wish(), captcha: captcha.answer() };
    basket.lock(wish);
    sending = submit.disabled = discard.hidden = refusal.node.hidden = true;
    ask('', t('Sending…', '正在提交…'));
    try {
      const { orderId, status, reserved } = await purchase(saleId, wish, showWait, closed.signal);
      // A repeat may find an order that has moved on, and the `202` has none of its details.
      const order = status === 'queued' ? { orderId, saleId, status, reserved, commitment: sale.commitment } : { orderId, saleId, status: 'unread' };
      announce(order);
      if (dialog.open) leadTo(order);
    } catch (error) {
      handle(asRefusal(error));
      sending = false;
      update();
      submit.focus();
    }
  }

  /** @param {Refusal} refused */
  function handle(refused) {
    const { reason, orderId } = refused;
    refusal.show(refused);
    if (reason === 'captcha_required') captcha.renew();
    if (reason === 'price_changed') refreshSales().catch(asRefusal);
    if (reason !== 'already_ordered') return;
    if (orderId) announce({ orderId, saleId, status: 'unread' });
    else refreshOrders().catch(asRefusal);
  }

  /** @param {Refusal} refused */
  function showWait(refused) {
    setText(status, t(`${explain(refused)}. Trying again…`, `${explain(refused)}。正在自动重试…`));
  }

  /** @param {Order} order */
  function leadTo(order) {
    dialog.close();
    showOrder(order);
  }

  function giveUp() {
    attempts.delete(saleId);
    dialog.close();
  }
}
