// The lesson on fairness: one crowd, in which scripts come first, against a race and a draw.

import { asRefusal } from '../base/http.js';
import { t } from '../base/language.js';
import { inMinutes, sleep } from '../base/time.js';
import { admin } from './admin.js';

const UNITS = 20;
const DRAW_AFTER_MINUTES = 0.15;
const WATCH_SECONDS = 60;

let current = '';
let seen = '';

/** @type {import('./lessons.js').Lesson} */
export const CONTEST = {
  name: t('Draw', '抽签'),
  text: t(
    'A race goes to the fastest, and scripts are fastest. In a draw, all who enter in time have the same chance. Send 200 buyers to one of each: 20 are scripts, and they come first.',
    '先到先得比的是速度，而脚本最快。抽签则让按时报名的人机会均等。向两种活动各放入 200 位买家，其中 20 个是脚本，而且最先到达。'),
  button: t('Race against draw', '对比抢购与抽签'),
  async act() {
    const run = (current = `load-muted-lesson-${Date.now()}`);
    const sale = { priceCents: 100, stock: UNITS, startsAt: inMinutes(-1), endsAt: inMinutes(1), payWithinSeconds: 60, hidden: true };
    await admin('PUT', `/sales/${run}-race`, { ...sale, title: t('Lesson: a race', '演示：先到先得') });
    await admin('PUT', `/sales/${run}-draw`, { ...sale, title: t('Lesson: a draw', '演示：抽签'), drawAt: inMinutes(DRAW_AFTER_MINUTES) });
    await Promise.all(['race', 'draw'].map((kind) => admin('POST', `/crowd/scripts/${run}-${kind}`)));
    watchWinners(run);
  },
  observe: () => seen,
};

/** @param {string} run */
async function watchWinners(run) {
  for (let second = 0; second < WATCH_SECONDS && run === current; second++) {
    try {
      const [race, draw] = await Promise.all([winners(`${run}-race`), winners(`${run}-draw`)]);
      seen = t(
        `Scripts have ${race.scripts} of the ${race.all} units sold in the race, and ${draw.scripts} of ${draw.all} in the draw.`,
        `先到先得已售 ${race.all} 件，脚本占 ${race.scripts} 件；抽签已售 ${draw.all} 件，脚本占 ${draw.scripts} 件。`);
      if (race.all === UNITS && draw.all === UNITS) return;
    } catch (error) {
      seen = asRefusal(error).message;
    }
    await sleep(1000);
  }
}

/** @param {string} saleId */
async function winners(saleId) {
  /** @type {{items: {userId: string}[]}} */
  const { items } = await admin('GET', `/orders?saleId=${saleId}&status=confirmed`);
  return { all: items.length, scripts: items.filter(({ userId }) => userId.startsWith('script-')).length };
}
