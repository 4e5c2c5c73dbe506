// The demo's controls: a crowd of made-up buyers, and faults that end by themselves.

import { byId, field, h, keyedList, options, setText } from '../base/dom.js';
import { asRefusal } from '../base/http.js';
import { t } from '../base/language.js';
import { admin } from './admin.js';
import { commandButton, commandForm, report } from './command.js';
import { stateName } from './names.js';
import { BOXES } from './wiring.js';

/** @import { Frame } from './metrics.js' */
/** @import { Sale } from '../base/sale.js' */

/** It has stock enough for a crowd. */
export const CROWD_SALE = 'demo-tea';

/** @returns {(sales: Sale[]) => void} */
export function crowdControls() {
  const sale = h('select', { required: true });
  const [rate, seconds] = [number(300, 10_000), number(120, 600)];
  const start = () => {
    const crowd = { saleId: sale.value, perSecond: rate.valueAsNumber, seconds: seconds.valueAsNumber };
    return report(admin('PUT', '/crowd', crowd), t('The crowd is on its way', '人群已出发'));
  };
  const stop = () => {
    /** @type {Promise<{count: number}>} */
    const stopped = admin('DELETE', '/crowd');
    return report(stopped, ({ count }) => (count > 0 ? t('The crowd has gone home', '人群已散去') : t('There was no crowd', '当前没有人群')));
  };
  const saleField = field(t('Sale', '活动'), sale);
  saleField.classList.add('wide');
  byId('crowd').append(commandForm({ class: 'fields' }, start,
    saleField, field(t('Buyers a second', '每秒人数'), rate), field(t('Seconds', '持续秒数'), seconds),
    h('button', { class: 'primary' }, t('Start', '开始')), commandButton({}, stop, t('Stop', '停止'))));

  return keyedList(sale, (/** @type {Sale} */ item) => item.saleId, ({ saleId }) => {
    const node = h('option', { value: saleId, selected: saleId === CROWD_SALE });
    return { node, update: ({ title }) => setText(node, title) };
  });
}

/** @returns {(frame: Frame) => void} */
export function faultControls() {
  const target = h('select', { name: 'target' }, ...options(BOXES.filter(({ name }) => name !== 'webhook').map(({ name }) => [name, name])));
  target.value = 'stock';
  const [delay, seconds] = [number(400, 10_000), number(30, 600)];
  const change = () => (delay.disabled = kind.value !== 'slow');
  const kind = h('select', { change }, ...options(['down', 'frozen', 'slow'].map((name) => [name, stateName(name)])));
  change();
  /** The provider keeps its own faults, so the overview does not list them. */
  let providerBrokenUntil = 0;
  const inject = () => {
    const fault = { kind: kind.value, delayMs: delay.disabled ? 0 : delay.valueAsNumber, seconds: seconds.valueAsNumber };
    const sent = admin('PUT', `/faults/${target.value}`, fault);
    if (target.value === 'payments') sent.then(() => (providerBrokenUntil = Date.now() + fault.seconds * 1000), asRefusal);
    return report(sent, t('The fault is in force', '故障已注入'));
  };
  const inForce = h('ul', { class: 'row' });
  byId('faults').append(
    commandForm({ class: 'fields' }, inject,
      field(t('What', '对象'), target), field(t('How', '方式'), kind), field(t('Delay, ms', '延迟毫秒'), delay),
      field(t('Seconds', '持续秒数'), seconds), h('button', { class: 'primary' }, t('Break', '注入'))),
    inForce);

  const draw = keyedList(inForce, (/** @type {string} */ name) => name, (name) => {
    const mend = async () => {
      if (await report(admin('DELETE', `/faults/${name}`), t('Mended', '已修复')) && name === 'payments') providerBrokenUntil = 0;
    };
    return { node: h('li', {}, commandButton({ class: 'small bad' }, mend, t(`Mend ${name}`, `修复 ${name}`))), update() {} };
  });
  return ({ overview }) => {
    byId('crowd').hidden = byId('faults').hidden = !overview.demo;
    draw([...overview.faults.map((fault) => fault.target), ...(Date.now() < providerBrokenUntil ? ['payments'] : [])]);
  };
}

/** @param {number} value @param {number} max */
function number(value, max) {
  return h('input', { type: 'number', required: true, min: 1, max, value });
}
