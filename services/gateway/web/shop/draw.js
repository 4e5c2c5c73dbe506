// Where an entry stands in its draw, and "Check this draw".

import { h, setText } from '../base/dom.js';
import { count, countdown } from '../base/format.js';
import { asRefusal } from '../base/http.js';
import { t } from '../base/language.js';
import { serverNow } from '../base/time.js';
import { saleOf } from './catalog.js';
import { verifyDraw } from './verify-draw.js';
import { explain } from './wording.js';

/** @import { Order } from './orders.js' */

/** Empty unless the order waits in a draw. @param {Order} order */
export function describeEntry({ saleId, rank }) {
  const sale = saleOf(saleId);
  if (!sale?.drawAt) return '';
  const toDraw = Date.parse(sale.drawAt) - serverNow();
  if (toDraw > 0) return t(`Entered. The draw is in ${countdown(toDraw)}.`, `已报名，距开奖 ${countdown(toDraw)}。`);
  if (!rank) return sale.beacon ? t(`The draw waits for: ${sale.beacon}`, `开奖需等待：${sale.beacon}`) : t('The draw is being made…', '正在开奖…');
  const place = t(`Rank ${count(rank)}, for ${count(sale.stock)} units. `, `排名第 ${count(rank)}，共 ${count(sale.stock)} 件。`);
  if (rank * sale.maxPerOrder <= sale.stock) return place + t('Your turn is coming.', '即将轮到您。');
  // Beyond twice the units, more than half of the winners would have to walk away.
  if (rank <= 2 * sale.stock) return place + t('On standby with a real chance: unpaid units go down the ranks.', '候补中，很有希望：未付款的名额会依次顺延。');
  return place + t('On standby, but your turn is unlikely to come. There is no need to wait.', '候补中，但希望很小，不必守候。');
}

/** @param {() => Order} current */
export function checkButton(current) {
  const button = h('button', { class: 'small', click: check }, t('Check this draw', '验证抽签'));
  const result = h('p', { class: 'hint', role: 'status' });
  const node = h('div', { class: 'stack' }, h('p', {}, button), result);

  async function check() {
    // Browsers hash only for pages that came over HTTPS, or from this computer.
    if (!isSecureContext) return say('warn', t('This needs HTTPS. “seckill verify-draw” makes the same check.', '此功能需要 HTTPS。也可以用“seckill verify-draw”验证。'));
    const { saleId, orderId, rank, commitment } = current();
    button.disabled = true;
    say('hint', t('Recomputing…', '正在重新计算…'));
    try {
      const found = await verifyDraw(saleId ?? '', orderId, commitment);
      const isLatecomer = found.rank === 0 && (rank ?? Infinity) > found.entries;
      const agrees = found.agrees && (isLatecomer || (found.rank > 0 && (rank ?? found.rank) === found.rank));
      if (agrees) say('good', describeCheck(found));
      else say('bad', t('The published draw does not match what this browser computed.', '公布的结果与本浏览器的计算不符。'));
    } catch (error) {
      say('warn', t(`It could not be checked. ${explain(asRefusal(error))}.`, `未能验证。${explain(asRefusal(error))}。`));
    }
    button.disabled = false;
  }

  /** @param {string} tone @param {string} text */
  function say(tone, text) {
    result.className = tone;
    setText(result, text);
  }

  function update() {
    const { rank, createdAt, saleId } = current();
    node.hidden = !rank && !(createdAt && saleOf(saleId)?.drawAt);
  }
  return { node, update };
}

/** @param {import('./verify-draw.js').Finding} finding */
function describeCheck({ entries, rank, beacon }) {
  const own = rank ? t(`Yours is ranked ${count(rank)}.`, `您排在第 ${count(rank)} 位。`) : t('You came after the draw, and are not among them.', '您在开奖后才加入，不在其中。');
  const outside = beacon ? t(` Compare with its source: ${beacon}`, ` 请自行核对来源：${beacon}`) : '';
  return t(`Checked: all ${count(entries)} entries are in the right order. `, `验证通过：全部 ${count(entries)} 份报名的顺序正确。`) + own + outside;
}
