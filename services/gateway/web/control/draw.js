// How far a draw has come, and the form that gives it its beacon's value.

import { field, fill, h, modal, setText } from '../base/dom.js';
import { count, dayAndTime } from '../base/format.js';
import { t } from '../base/language.js';
import { poll } from '../base/time.js';
import { admin } from './admin.js';
import { commandForm, failure } from './command.js';

/**
 * @typedef {{drawAt: string, beacon: string | null, digest?: string, seed?: string,
 *   entered: number, latecomers: number, rankReached: number, turnedAway: number}} Progress
 */

/** @param {import('../base/sale.js').Sale} sale */
export function showDraw({ saleId, title }) {
  const path = `/sales/${saleId}/draw`;
  const [state, figures] = [h('p', { role: 'status' }), h('ul', { class: 'notes' })];
  const problem = h('p', { class: 'bad', role: 'alert' });
  const value = h('input', { required: true });
  const give = () => admin('PUT', path, { beaconValue: value.value }).then(() => setText(problem, ''), (error) => setText(problem, failure(error)));
  const beacon = commandForm({ class: 'stack', hidden: true }, give,
    field(t('The value. It cannot be changed afterwards.', '公开随机数的值，提交后不能更改'), value), problem,
    h('button', { class: 'primary' }, t('Make the draw', '开奖')));
  const closed = new AbortController();
  modal(title, t('Close', '关闭'), h('div', { class: 'stack' }, state, figures, beacon)).addEventListener('close', () => closed.abort());

  poll(1000, async () => {
    /** @type {Promise<Progress>} */
    const loading = admin('GET', path);
    const draw = await loading.catch((error) => {
      setText(state, t('The draw cannot be loaded.', '无法加载抽签信息。'));
      fill(figures);
      throw error;
    });
    setText(state, describe(draw));
    fill(figures,
      h('li', {}, t(`Entries: ${count(draw.entered)}`, `报名：${count(draw.entered)}`)),
      h('li', {}, t(`Latecomers: ${count(draw.latecomers)}`, `开奖后加入：${count(draw.latecomers)}`)),
      h('li', {}, t(`Rank reached: ${count(draw.rankReached)}`, `已轮到：第 ${count(draw.rankReached)} 位`)),
      h('li', { class: draw.turnedAway > 0 && 'warn' }, t(`Attempts that a limit turned away: ${count(draw.turnedAway)}`, `被限流拒绝的报名请求：${count(draw.turnedAway)}`)));
    beacon.hidden = !draw.digest || Boolean(draw.seed);
  }, closed.signal);
}

/** @param {Progress} draw */
function describe({ drawAt, beacon, digest, seed }) {
  if (seed) return t('The draw has been made.', '已开奖。');
  if (digest) return t(`Entries are closed. The draw waits for: ${beacon}`, `报名已截止，开奖需等待：${beacon}`);
  return t(`Entries close at ${dayAndTime(drawAt)}.`, `报名截止于 ${dayAndTime(drawAt)}。`);
}
