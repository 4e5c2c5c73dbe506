// Banning and erasing buyers.

import { field, h } from '../../base/dom.js';
import { t } from '../../base/language.js';
import { admin } from '../admin.js';
import { commandButton, commandForm } from '../command.js';
import { outcomeLine, pagedList, wideDialog } from './list.js';

/** @typedef {{userId: string | null, pseudonym: string}} Buyer */

export function showBuyers() {
  const [id, outcome] = [h('input', { required: true, autofocus: true }), outcomeLine()];

  /** @param {string} method @param {string} buyer @param {string} route @param {(buyer: Buyer) => string} done */
  async function change(method, buyer, route, done) {
    /** @type {Promise<Buyer>} */
    const command = admin(method, `/buyers/${encodeURIComponent(buyer)}${route}`);
    await outcome.tell(command, done);
    await bans.reload();
  }

  const ban = () => change('PUT', id.value.trim(), '/ban', ({ userId }) => t(`${userId} is banned.`, `已封禁 ${userId}。`));

  async function erase() {
    const buyer = id.value.trim();
    if (!id.reportValidity() || !confirm(t(`Erase ${buyer}? This cannot be undone.`, `删除 ${buyer} 的身份信息？此操作无法撤销。`))) return;
    await change('DELETE', buyer, '', ({ pseudonym }) => t(`Erased. Their orders are now under ${pseudonym}.`, `已删除，其订单现记在 ${pseudonym} 名下。`));
  }

  const bans = pagedList([t('Banned', '已封禁'), t('Pseudonym', '化名'), ''], (cursor) => admin('GET', `/bans?cursor=${cursor}`), (/** @type {Buyer} */ buyer) => [
    buyer.userId ?? t('(erased)', '（已删除）'),
    h('code', {}, buyer.pseudonym),
    commandButton({ class: 'small' }, () => change('DELETE', buyer.pseudonym, '/ban', () => t('The ban is lifted.', '已解除封禁。')), t('Lift', '解除')),
  ]);

  wideDialog(t('Buyers', '买家'),
    commandForm({ class: 'row search' }, ban,
      field(t('User id', '用户编号'), id), h('button', { class: 'primary' }, t('Ban', '封禁')), commandButton({}, erase, t('Erase', '删除身份信息'))),
    outcome.node, bans.node);
  bans.reload();
}
