// Keeps panels fed from the admin API, and marks them while they are not, so that old figures never pass for new ones
// and "cannot be loaded" never reads as "none".
//
// In the page, `data-source` names the source that a panel shows, and `data-notice` is where its failure is told.

import { setText } from '../base/dom.js';
import { timeOfDay } from '../base/format.js';
import { asRefusal } from '../base/http.js';
import { t } from '../base/language.js';
import { poll, serverNow } from '../base/time.js';
import { commands } from './admin.js';

const POLL_MS = 1000;

/**
 * @template Data
 * @typedef {object} Source
 * @property {string} name
 * @property {string} unavailable What the notice says while loading fails.
 * @property {() => Promise<Data>} load
 * @property {(data: Data) => void} show
 * @property {() => void} [failed]
 * @property {number} [everyMs]
 * @property {boolean} [afterCommands] Also load as soon as a command has been answered.
 */

/**
 * Polls a source by itself, so that one which hangs stalls no other.
 * @template Data
 * @param {Source<Data>} source
 */
export function watch({ name, unavailable, load, show, failed, afterCommands = false, everyMs = POLL_MS }) {
  let started = 0;
  let newestEnded = 0;
  /** @type {number | undefined} */
  let loadedAt;

  async function refresh() {
    const turn = ++started;
    // A poll that began before a command can end after it, and would bring back what the command changed.
    const isNewest = () => turn === (newestEnded = Math.max(newestEnded, turn));
    try {
      const data = await load();
      if (!isNewest()) return;
      show(data);
      loadedAt = serverNow();
      mark(name, 'fresh', '');
    } catch (error) {
      if (isNewest()) {
        const time = loadedAt && timeOfDay(loadedAt);
        mark(name, 'stale', unavailable + (time ? t(` Last loaded at ${time}.`, `上次加载于 ${time}。`) : ''));
        failed?.();
      }
      throw error;
    }
  }

  poll(everyMs, refresh);
  if (afterCommands) commands.addEventListener('change', () => refresh().catch(asRefusal));
}

/** @param {string} name @param {'fresh' | 'stale'} state @param {string} notice */
function mark(name, state, notice) {
  for (const panel of document.querySelectorAll(`[data-source="${name}"]`)) panel.setAttribute('data-state', state);
  for (const place of document.querySelectorAll(`[data-notice="${name}"]`)) setText(place, notice);
}
