// The inbox: live while the stream holds, and honest about it when it does not.

import { byId, h, keyedList, setText } from '../base/dom.js';
import { dayAndTime, money } from '../base/format.js';
import { open } from '../base/http.js';
import { t } from '../base/language.js';
import { titleOf } from './catalog.js';
import { events } from './events.js';
import { hearOf } from './orders.js';
import { api, buyer } from './session.js';
import { statusName } from './wording.js';

/** @typedef {{id: string, orderId: string, saleId: string | null, kind: string, reason?: string | null, at: string, refundCents?: number, currency?: string}} Notice */

const SHOWN = 8;

/** While false, nothing announces a change, so orders have to be polled. */
export let live = false;
/** @type {Notice[]} */
let notices = [];

const draw = keyedList(byId('inbox'), (/** @type {Notice} */ notice) => notice.id, ({ kind, at, refundCents, currency }) => {
  const news = refundCents ? t(`${money(refundCents, currency)} refunded`, `已退还 ${money(refundCents, currency)}`) : statusName(kind);
  const title = h('span');
  const text = h('span', {}, h('strong', {}, news), ' · ', title);
  const node = h('li', { class: 'spread' }, text, h('time', { class: 'hint', datetime: at }, dayAndTime(at)));
  return { node, update: (notice) => setText(title, titleOf(notice.saleId)) };
});

export const drawInbox = () => draw(notices);

/** Reads the inbox, then follows the stream until it ends or the tab is hidden. @param {() => void} onNotice */
export async function listen(onNotice) {
  // A browser opens only six connections to a site, so hidden tabs that kept their streams would starve the one in use.
  const stop = new AbortController();
  document.addEventListener('visibilitychange', () => stop.abort(), { signal: stop.signal });
  addEventListener('offline', () => stop.abort(), { signal: stop.signal });
  try {
    /** @type {{items: Notice[], degraded: string[]}} */
    const inbox = await api('GET', '/notifications');
    add(inbox.items);
    if (inbox.degraded.includes('notify')) return;

    const headers = { 'Last-Event-ID': notices[0]?.id ?? '0' };
    // A connection that died silently would look live for ever, so each is given up after a while.
    const signal = AbortSignal.any([stop.signal, AbortSignal.timeout(300_000)]);
    const stream = await open('GET', '/api/v1/notifications/stream', { token: buyer?.token, headers, signal });
    setLive(true);
    for await (const { event, data } of events(stream)) {
      if (event === 'degraded') return;
      if (event !== 'notice') continue;
      add([JSON.parse(data)]);
      onNotice();
    }
  } finally {
    stop.abort();
    setLive(false);
  }
}

/** @param {Notice[]} arrived */
function add(arrived) {
  const unique = new Map([...arrived, ...notices].map((notice) => [notice.id, notice]));
  notices = [...unique.values()].sort((a, b) => Date.parse(b.at) - Date.parse(a.at)).slice(0, SHOWN);
  for (const { orderId, saleId } of notices.filter(({ reason }) => reason === 'not_drawn')) hearOf(orderId, saleId);
  drawInbox();
}

/** @param {boolean} now */
function setLive(now) {
  live = now;
  const tag = byId('stream');
  tag.hidden = false;
  tag.className = live ? 'tag good' : 'tag warn';
  setText(tag, live ? t('Live', '实时') : t('Polling', '轮询中'));
  setText(byId('inbox-note'), live ? '' : t('Notices are delayed, so some may be missing here.', '通知有延迟，这里可能不完整。'));
}
