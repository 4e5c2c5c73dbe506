// The dialogs that create and change a sale. Neither can undo what another operator has saved meanwhile.

import { h, modal, setText } from '../base/dom.js';
import { t } from '../base/language.js';
import { inMinutes } from '../base/time.js';
import { admin } from './admin.js';
import { commandForm, failure, isConflict, refusal } from './command.js';
import { Draft, checkField, linesField, moneyField, numberField, optional, textField, timeField } from './draft.js';

/** @import { Sale, Sales } from '../base/sale.js' */
/** @typedef {Sale & {version?: number}} VersionedSale */

export function newSale() {
  const id = idField({ autofocus: true });
  const fields = saleFields();
  const draft = new Draft(fields);
  draft.load({ currency: 'CNY', priceCents: 9900, stock: 100, startsAt: inMinutes(0), endsAt: inMinutes(60), maxPerOrder: 1, payWithinSeconds: 900 });

  openDialog(t('New sale', '新建活动'), id, fields, async () => {
    try {
      await admin('PUT', `/sales/${id.input.value}`, draft.values(), { 'If-None-Match': '*' });
    } catch (error) {
      throw isConflict(error) && (await readSale(id.input.value)) ? refusal(t('Not saved: a sale with this id exists already.', '未保存：已存在使用该 ID 的活动。')) : error;
    }
  });
}

/** @param {VersionedSale} sale */
export function editSale(sale) {
  const fields = saleFields();
  const draft = new Draft(fields);
  draft.load(sale);
  fields.title.input.autofocus = true;

  /** @returns {Promise<void>} */
  async function save() {
    if (!draft.isEdited) return;
    const edits = draft.edits();
    try {
      await admin('PATCH', `/sales/${sale.saleId}`, { ...edits, ...('currency' in edits && { priceCents: draft.values().priceCents }), version: sale.version });
    } catch (error) {
      const latest = isConflict(error) && (await readSale(sale.saleId));
      // A stock below what is already sold is refused with the same reason.
      if (!latest || latest.version === sale.version) throw error;
      const conflicts = draft.conflicts(latest);
      sale = latest;
      draft.load(latest);
      if (!conflicts) return save();
      throw refusal(t(
        `Not saved: someone else has changed this sale (${conflicts}). Your edits are kept. Check them, then save again.`,
        `未保存：其他人已修改此活动（${conflicts}）。你的修改仍保留在表单中，请核对后再保存。`));
    }
  }

  openDialog(t('Edit the sale', '编辑活动'), idField({ value: sale.saleId, readonly: true }), fields, save);
}

/** @param {string} saleId @returns {Promise<VersionedSale | undefined>} */
async function readSale(saleId) {
  /** @type {Sales} */
  const { items } = await admin('GET', '/sales');
  return items.find((sale) => sale.saleId === saleId);
}

/** @param {import('../base/dom.js').Attributes} attributes */
function idField(attributes) {
  return textField(t('Id (letters, digits, _ and -)', 'ID（字母、数字、_ 和 -）'), { pattern: '[A-Za-z0-9_\\-]{1,64}', ...attributes });
}

function saleFields() {
  const currency = textField(t('Currency', '币种'), { pattern: ' *[A-Za-z]{3} *' });
  return {
    title: textField(t('Title', '标题'), {}),
    // Before the price, which is shown in its decimals.
    currency,
    priceCents: moneyField(t('Price', '价格'), currency.input),
    stock: numberField(t('Total stock', '总库存'), { min: 0 }),
    startsAt: timeField(t('Starts', '开始时间')),
    endsAt: timeField(t('Ends', '结束时间')),
    maxPerOrder: numberField(t('Most in one order', '每单限购'), { min: 1 }),
    payWithinSeconds: numberField(t('Seconds to pay', '支付时限（秒）'), { min: 1 }),
    maxUnpaidOrders: optional(numberField(t('Unpaid orders allowed a buyer (optional)', '每人最多可弃单次数（选填）'), { min: 1 })),
    drawAt: optional(timeField(t('Draw at (blank: first come, first served)', '开奖时间（留空则先到先得）'))),
    beacon: optional(textField(t('Public random value to wait for (optional)', '需等待的公开随机数（选填）'), {})),
    description: optional(linesField(t('Description (optional)', '商品说明（选填）'))),
    imageUrl: optional(textField(t('Address of a picture (optional)', '图片地址（选填）'), { type: 'url' })),
    hidden: checkField(t('Hidden: left out of the shop’s list', '隐藏：不在商城列表中显示')),
    captcha: checkField(t('Ask for a captcha', '需要验证码')),
  };
}

/**
 * @param {string} heading @param {import('./draft.js').Field} id @param {ReturnType<typeof saleFields>} fields
 * @param {() => Promise<void>} save
 */
function openDialog(heading, id, fields, save) {
  const problem = h('p', { class: 'bad', role: 'alert' });
  const submit = () => {
    setText(problem, '');
    return save().then(() => dialog.close(), (error) => setText(problem, failure(error)));
  };
  const dialog = modal(heading, t('Close', '关闭'),
    commandForm({ class: 'stack' }, submit,
      id.node,
      fields.title.node,
      fields.description.node,
      fields.imageUrl.node,
      h('div', { class: 'fields' }, fields.priceCents.node, fields.currency.node, fields.stock.node),
      fields.startsAt.node,
      fields.endsAt.node,
      h('div', { class: 'fields' }, fields.maxPerOrder.node, fields.payWithinSeconds.node),
      fields.drawAt.node,
      fields.beacon.node,
      fields.maxUnpaidOrders.node,
      fields.captcha.node,
      fields.hidden.node,
      problem,
      h('button', { class: 'primary' }, t('Save', '保存'))));
}
