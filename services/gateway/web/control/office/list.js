// A dialog around a list that comes in pages. A list that failed to load is never shown as empty.

import { fill, h, modal, setText } from '../../base/dom.js';
import { asRefusal } from '../../base/http.js';
import { t } from '../../base/language.js';
import { commandButton, failure } from '../command.js';

/** @import { Child } from '../../base/dom.js' */
/** @template Item @typedef {{items: Item[], nextCursor: string | null}} Page */

/**
 * @template Item
 * @param {string[]} headings @param {(cursor: string) => Promise<Page<Item>>} load @param {(item: Item) => Child[]} cells
 */
export function pagedList(headings, load, cells) {
  const [rows, state] = [h('tbody'), h('p', { class: 'hint', role: 'status' })];
  let [cursor, latest] = ['', 0];
  const more = commandButton({ hidden: true }, loadMore, t('Show more', '显示更多'));
  const table = h('table', { class: 'listing' }, h('thead', {}, h('tr', {}, ...headings.map((text) => h('th', {}, text)))), rows);

  async function loadMore() {
    const turn = ++latest;
    setText(state, t('Loading…', '正在加载…'));
    const page = await load(cursor).catch(asRefusal);
    // An earlier search may be answered after a later one.
    if (turn !== latest) return;
    if (page instanceof Error) return setText(state, t(`This cannot be loaded: ${page.message}`, `无法加载：${page.message}`));
    rows.append(...page.items.map((item) => h('tr', {}, ...cells(item).map((cell) => h('td', {}, cell)))));
    cursor = page.nextCursor ?? '';
    more.hidden = !cursor;
    setText(state, rows.childElementCount === 0 ? t('There are none.', '没有记录。') : '');
  }

  function reload() {
    cursor = '';
    more.hidden = true;
    fill(rows);
    return loadMore();
  }
  return { node: h('div', { class: 'stack' }, h('div', { class: 'scrolls', tabindex: 0 }, table), state, more), reload };
}

/** @param {string} title @param {Child[]} children */
export function wideDialog(title, ...children) {
  modal(title, t('Close', '关闭'), h('div', { class: 'stack' }, ...children)).classList.add('wide');
}

/** Says how a command went, inside a dialog, which would cover the toast. */
export function outcomeLine() {
  const node = h('p', { role: 'alert' });
  /** @template Result @param {Promise<Result>} command @param {(result: Result) => string} success */
  async function tell(command, success) {
    setText(node, '');
    const [tone, text] = await command.then((result) => ['good', success(result)], (error) => ['bad', failure(error)]);
    node.className = tone ?? '';
    setText(node, text ?? '');
  }
  return { node, tell };
}
