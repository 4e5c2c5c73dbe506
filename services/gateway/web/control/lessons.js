// The guided path: each lesson is an idea, one button, and a sentence made from live figures that shows the effect.

import { count } from '../base/format.js';
import { t } from '../base/language.js';
import { inMinutes } from '../base/time.js';
import { admin } from './admin.js';
import { CONTEST } from './contest.js';
import { CROWD_SALE } from './drills.js';
import { breakerState } from './map.js';
import { stateName } from './names.js';
import { changeRules, readHistory } from './rules.js';

/** @import { Frame } from './metrics.js' */
/** @import { Limit, Rules } from './rules.js' */
/** @typedef {{name: string, text: string, button: string, act: () => Promise<unknown>, observe: (frame: Frame) => string}} Lesson */

const LESSON_LIMIT = { count: 100, periodMs: 1000, burst: 20, countOnly: false };

/** @param {number | null} value */
const figure = (value) => (value === null ? '–' : count(value));
/** @param {Frame} frame @param {string} [outcome] */
const purchases = (frame, outcome) => figure(frame.hasRates('gateway') ? frame.rate('purchases_total', outcome ? { outcome } : {}) : null);
/** @param {Frame} frame */
const stockBreaker = (frame) => stateName(breakerState(frame, 'order', 'stock'));
/** @param {Frame} frame */
const waiting = (frame) => figure(frame.waitingBuyers());

/** @type {Lesson[]} */
export const LESSONS = [
  {
    name: t('Crowd', '人群'),
    text: t(
      'A flash sale is a crowd arriving at once. Send in 300 made-up buyers a second, and watch below where each attempt ends.',
      '秒杀就是一大群人同时涌入。每秒放入 300 位模拟买家，在下方观察每次抢购的去向。'),
    button: t('Start a crowd', '放入人群'),
    act: () => admin('PUT', '/crowd', { saleId: CROWD_SALE, perSecond: 300, seconds: 300 }),
    observe: (frame) => t(
      `Each second, ${purchases(frame)} arrive and ${purchases(frame, 'reserved')} get a unit.`,
      `每秒到达 ${purchases(frame)} 人，${purchases(frame, 'reserved')} 人抢到。`),
  },
  {
    name: t('Limit', '限流'),
    text: t(
      'A limit turns the excess away at the door, where saying no costs almost nothing, so the services behind it see only what they can bear.',
      '限流把多余的请求挡在门口。在这里拒绝几乎没有成本，后面的服务只需处理自己承受得起的流量。'),
    button: t('Allow 100 a second', '每秒只放行 100 个'),
    act: () => admin('PATCH', '/rules', { limits: { product: LESSON_LIMIT } }),
    observe: (frame) => t(
      `The product limit refuses ${purchases(frame, 'product_limit')} of ${purchases(frame)} attempts a second.`,
      `每秒 ${purchases(frame)} 次请求中，商品限流拒绝了 ${purchases(frame, 'product_limit')} 次。`),
  },
  {
    name: t('Break', '熔断'),
    text: t(
      'When most calls to a service fail, its breaker opens: callers stop waiting on it, and it gets room to recover. Watch the wire from order to stock on the map.',
      '当对某个服务的调用大多失败时，熔断器就会断开：调用方不再等待，它也得以喘息。请留意拓扑图上 order 到 stock 的连线。'),
    button: t('Take stock down', '让库存服务宕机'),
    act: () => admin('PUT', '/faults/stock', { kind: 'down', seconds: 120 }),
    observe: (frame) => t(
      `The breaker from order to stock is ${stockBreaker(frame)}; ${purchases(frame, 'waiting')} buyers a second join the waiting list.`,
      `order 到 stock 的熔断器：${stockBreaker(frame)}；每秒 ${purchases(frame, 'waiting')} 人进入候补。`),
  },
  {
    name: t('Degrade', '降级'),
    text: t(
      'Degrading is giving a lesser answer in place of an error: without stock, buyers join a waiting list. You can also degrade by hand, to save strength for buying.',
      '降级就是用次一等的回答代替报错：库存服务不可用时，买家进入候补队列。你也可以手动降级，把资源留给抢购。'),
    button: t('Switch off the extras', '关闭非核心功能'),
    act: () => admin('PATCH', '/rules', { switches: { tierL3: 'degraded' }, switchesUntil: { tierL3: inMinutes(2) } }),
    observe(frame) {
      const degraded = frame.raised('degraded', 'feature').length;
      return t(`Features degraded: ${degraded}. Buyers waiting: ${waiting(frame)}.`, `${degraded} 项功能已降级，${waiting(frame)} 人在候补。`);
    },
  },
  {
    name: t('Recover', '恢复'),
    text: t(
      'Nobody resets a breaker. It lets two probes through, and closes when they succeed. Then the waiting list is served, what is owed is paid, and the books still balance.',
      '熔断器无需人工复位：它会放行两次试探，成功后自动闭合。随后候补得到处理，欠账得到补偿，账目依然平衡。'),
    button: t('Put everything back', '全部复原'),
    async act() {
      await admin('DELETE', '/faults/stock');
      await changeRules(async (rules) => ({ switches: { tierL3: 'auto' }, limits: await limitsBeforeLesson(rules) }));
      // The probes are real purchases, so the crowd stays until the breaker has had time to close.
      await admin('PUT', '/crowd', { saleId: CROWD_SALE, perSecond: 100, seconds: 45 });
    },
    observe: (frame) => t(
      `The breaker is ${stockBreaker(frame)}. Buyers still waiting: ${waiting(frame)}.`,
      `熔断器：${stockBreaker(frame)}；还有 ${waiting(frame)} 人在候补。`),
  },
  CONTEST,
];

/**
 * The patch of `limits` that undoes the lesson. It comes from the rules' history, so it is the same in any tab or
 * browser. A limit that an operator has set since is left alone.
 * @param {Rules} rules
 */
async function limitsBeforeLesson(rules) {
  if (!isLessonLimit(rules.limits.product)) return {};
  const earlier = (await readHistory()).map((version) => version.rules.limits.product).find((limit) => !isLessonLimit(limit));
  // Null restores the default.
  return { product: earlier ? { burst: null, ...earlier } : null };
}

/** @param {Limit} limit */
function isLessonLimit({ count, periodMs, burst }) {
  return count === LESSON_LIMIT.count && periodMs === LESSON_LIMIT.periodMs && burst === LESSON_LIMIT.burst;
}
