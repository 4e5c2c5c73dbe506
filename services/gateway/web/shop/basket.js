// The quantity, the coupon and their total. The price in the wish is the one on show, and a change to it is announced.

import { field, h, setText } from '../base/dom.js';
import { count, money } from '../base/format.js';
import { asRefusal } from '../base/http.js';
import { t } from '../base/language.js';
import { sleep } from '../base/time.js';
import { api, buyer } from './session.js';

/** @import { Sale } from '../base/sale.js' */
/** @import { Wish } from './purchase.js' */

const TYPING_PAUSE_MS = 250;
/** A press this soon after the price changed was meant for the old price. */
const READING_MS = 1000;
const MAX_COUPON_BYTES = 64;

/** @type {Record<string, string>} */
const COUPON_NOTES = {
  invalid: t('This coupon is unknown or used up.', '优惠券不存在或已用完。'),
  deferred: t('Coupons cannot be checked now. A valid one is taken off later, or refunded.', '暂时无法核验优惠券。如有效，稍后会抵扣或退还差价。'),
};

/** @param {Sale} sale */
export function basketFields(sale) {
  const firstPriceCents = sale.priceCents;
  let priceCents = firstPriceCents;
  let repricedAt = -Infinity;
  let edits = 0;

  const quantity = h('input', { type: 'number', min: 1, max: sale.maxPerOrder, value: 1 });
  const placeholder = buyer?.demo ? t('Try WELCOME', '试试 WELCOME') : '';
  const coupon = h('input', { autofocus: true, autocomplete: 'off', placeholder });
  const quantityField = field(t('Quantity', '数量'), quantity);
  const note = h('p', { class: 'hint', role: 'status' });
  const priceNote = h('p', { class: 'banner', role: 'alert' });
  const total = h('span', { class: 'price' });
  const choices = h('div', { class: 'stack' },
    h('div', { class: 'fields', input: requote }, quantityField, field(t('Coupon (optional)', '优惠券（选填）'), coupon)), note);
  const sum = h('div', { class: 'stack' }, priceNote, h('div', { class: 'total spread' }, h('span', {}, t('Total', '合计')), total));
  quantityField.hidden = sale.maxPerOrder === 1;
  requote();

  /** @returns {Wish} */
  const wish = () => ({ quantity: quantity.valueAsNumber, couponCode: coupon.value.trim() || undefined, priceCents });

  /** Follows the sale, whose terms an operator may change at any time. @param {Sale} latest */
  function offer(latest) {
    quantity.readOnly = coupon.readOnly = false;
    if (latest.priceCents === priceCents && String(latest.maxPerOrder) === quantity.max) return;
    if (latest.priceCents !== priceCents) {
      const [from, to] = [money(priceCents, sale.currency), money(latest.priceCents, sale.currency)];
      setText(priceNote, t(`The price has changed from ${from} to ${to}.`, `价格已由 ${from} 变为 ${to}。`));
      repricedAt = performance.now();
    }
    priceCents = latest.priceCents;
    quantity.max = String(latest.maxPerOrder);
    if (latest.maxPerOrder > 1) quantityField.hidden = false;
    requote();
  }

  /** Shows a wish that has been sent, and so cannot be changed. @param {Wish} sent */
  function lock(sent) {
    quantity.readOnly = coupon.readOnly = true;
    const shown = wish();
    const sentPriceCents = sent.priceCents ?? priceCents;
    if (sent.quantity === shown.quantity && sent.couponCode === shown.couponCode && sentPriceCents === priceCents) return;
    quantity.valueAsNumber = sent.quantity;
    quantity.max = String(Math.max(sent.quantity, Number(quantity.max)));
    if (sent.quantity > 1) quantityField.hidden = false;
    coupon.value = sent.couponCode ?? '';
    priceCents = sentPriceCents;
    setText(priceNote, '');
    requote();
  }

  async function requote() {
    const edit = ++edits;
    const units = quantity.valueAsNumber;
    const code = coupon.value.trim();
    const badQuantity = quantityMistake(units, Number(quantity.max));
    const badCoupon = couponMistake(code);
    const mistake = badQuantity || badCoupon;
    // The browser's own messages would be in its language, which may not be the page's.
    quantity.setCustomValidity(badQuantity);
    coupon.setCustomValidity(badCoupon);
    setText(total, badQuantity ? '–' : money(priceCents * units, sale.currency));
    setText(note, mistake);
    note.classList.toggle('bad', mistake !== '');
    if (mistake || !code) return;

    // Waits for a pause in the typing, and drops an answer that a later edit has overtaken.
    await sleep(TYPING_PAUSE_MS);
    if (edit !== edits) return;
    const { discountCents, text } = await quote(sale, units, code);
    if (edit !== edits) return;
    setText(total, money(Math.max(0, priceCents * units - discountCents), sale.currency));
    setText(note, text);
  }

  return {
    choices, sum, wish, offer, lock,
    isRepriced: () => priceCents !== firstPriceCents,
    isJustRepriced: () => performance.now() - repricedAt < READING_MS,
  };
}

/** @param {number} units @param {number} most */
function quantityMistake(units, most) {
  if (Number.isInteger(units) && units >= 1 && units <= most) return '';
  if (most === 1) return t('An order can have only one.', '每单限购 1 件。');
  return t(`The quantity must be from 1 to ${count(most)}.`, `数量须为 1 至 ${count(most)} 的整数。`);
}

/** @param {string} code */
function couponMistake(code) {
  if (new TextEncoder().encode(code).length > MAX_COUPON_BYTES) return t('That is too long for a coupon code.', '优惠码过长。');
  if (/^[\p{Alphabetic}\p{N}_-]*$/u.test(code)) return '';
  return t('A coupon code has only letters, digits, “-” and “_”, with no spaces.', '优惠码只能包含文字、数字、“-”和“_”，不能有空格。');
}

/** @param {Sale} sale @param {number} quantity @param {string} couponCode */
async function quote({ saleId, currency }, quantity, couponCode) {
  try {
    const query = new URLSearchParams({ couponCode, quantity: String(quantity) });
    /** @type {{discountCents: number, couponStatus: string | null}} */
    const { discountCents, couponStatus } = await api('GET', `/sales/${saleId}/quote?${query}`);
    const saved = t(`The coupon takes off ${money(discountCents, currency)}.`, `优惠券可抵扣 ${money(discountCents, currency)}。`);
    return { discountCents, text: couponStatus === 'applied' ? saved : (COUPON_NOTES[couponStatus ?? 'deferred'] ?? '') };
  } catch (error) {
    asRefusal(error);
    return { discountCents: 0, text: t('The coupon could not be checked, so the total leaves it out.', '未能核验优惠券，合计中暂未扣除。') };
  }
}
