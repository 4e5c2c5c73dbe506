// Listing coupons, and making one.

import { h } from '../../base/dom.js';
import { count, dayAndTime } from '../../base/format.js';
import { asRefusal } from '../../base/http.js';
import { t } from '../../base/language.js';
import { admin } from '../admin.js';
import { commandForm, refusal } from '../command.js';
import { Draft, numberField, optional, textField, timeField } from '../draft.js';
import { outcomeLine, pagedList, wideDialog } from './list.js';

/** @typedef {{code: string, discountCents: number, maxUses: number, used: number, maxUsesPerBuyer?: number, endsAt?: string, saleIds?: string[]}} Coupon */

export function showCoupons() {
  const [code, outcome] = [textField(t('Code', '优惠码'), { autofocus: true }), outcomeLine()];
  const fields = {
    discountCents: numberField(t('Discount, in cents', '优惠金额（分）'), { min: 0 }),
    maxUses: numberField(t('Uses in all', '总次数'), { min: 0 }),
    maxUsesPerBuyer: optional(numberField(t('Uses a buyer (optional)', '每人次数（选填）'), { min: 1 })),
    endsAt: optional(timeField(t('Ends (optional)', '截止时间（选填）'))),
    saleIds: optional({ ...textField(t('Only these sales (optional)', '限定活动（选填）'), {}), parse: (text) => text.split(/[\s,，、;]+/).filter(Boolean) }),
  };
  const draft = new Draft(fields);

  async function make() {
    const path = `/coupons/${encodeURIComponent(code.input.value.trim())}`;
    const isTaken = await admin('GET', path).then(() => true, (error) => asRefusal(error).status !== 404 && Promise.reject(error));
    if (isTaken && !confirm(t('This code exists already. Replace its terms?', '该优惠码已存在，要替换它的条件吗？'))) throw refusal(t('Not saved.', '未保存。'));
    await admin('PUT', path, draft.values());
    await list.reload();
  }

  const headings = [t('Code', '优惠码'), t('Cents off', '优惠（分）'), t('Used', '已用'), t('A buyer', '每人'), t('Ends', '截止'), t('Sales', '活动')];
  const list = pagedList(headings, (cursor) => admin('GET', `/coupons?cursor=${encodeURIComponent(cursor)}`), (/** @type {Coupon} */ coupon) => [
    coupon.code, count(coupon.discountCents), `${count(coupon.used)} / ${count(coupon.maxUses)}`,
    coupon.maxUsesPerBuyer ? count(coupon.maxUsesPerBuyer) : '–', coupon.endsAt ? dayAndTime(coupon.endsAt) : '–', coupon.saleIds?.join(', ') ?? t('All', '全部'),
  ]);

  wideDialog(t('Coupons', '优惠券'),
    commandForm({ class: 'row search' }, () => outcome.tell(make(), () => t('The coupon is saved.', '优惠券已保存。')),
      code.node, ...Object.values(fields).map(({ node }) => node), h('button', { class: 'primary' }, t('Save', '保存'))),
    outcome.node, list.node);
  list.reload();
}
