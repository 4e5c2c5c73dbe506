// Where each service, store and call lies on the map. A new service or dependency is a line here.

/** @typedef {{name: string, x: number, y: number, width: number, height: number, kind: 'service' | 'store' | 'outside'}} Box */
/** @typedef {[x: number, y: number]} Spot */
/** @typedef {{caller: string, dependency: string, corners: Spot[], breaker: Spot, upright?: boolean}} Wire */

export const SIZE = { width: 880, height: 372 };

const [TOP, BOTTOM, STORES, KAFKA, POSTGRES] = [108, 166, 222, 282, 334];
const LEFT = { gateway: 4, order: 190, stock: 376, coupon: 562, notify: 748 };
const WIDTH = 112;

/** @typedef {keyof typeof LEFT} Service */

/** @type {Box[]} */
export const BOXES = [
  ...Object.entries(LEFT).map(([name, x]) => /** @type {Box} */ ({ name, x, y: TOP, width: WIDTH, height: BOTTOM - TOP, kind: 'service' })),
  { name: 'redis-limits', x: LEFT.gateway + 48, y: STORES, width: 90, height: 40, kind: 'store' },
  { name: 'redis-stock', x: LEFT.stock + 58, y: STORES, width: 90, height: 40, kind: 'store' },
  { name: 'payments', x: LEFT.order + 58, y: STORES, width: 90, height: 40, kind: 'outside' },
  { name: 'webhook', x: LEFT.notify + 58, y: STORES, width: 72, height: 40, kind: 'outside' },
  { name: 'kafka', x: LEFT.order + 28, y: KAFKA, width: 660, height: 36, kind: 'store' },
  { name: 'postgres', x: LEFT.gateway, y: POSTGRES, width: 874, height: 36, kind: 'store' },
];

/** @type {Wire[]} */
export const WIRES = [
  across('gateway', 'order', 'order', 124),
  across('gateway', 'order', 'order-status', 150),
  across('order', 'stock', 'stock', 124),
  across('stock', 'order', 'order-status', 150),
  over('gateway', 'notify', 'notify', 12, 28),
  over('gateway', 'coupon', 'coupon', 36, 56),
  over('gateway', 'stock', 'catalog', 60, 84),
  over('order', 'coupon', 'coupon', 84, 84),
  down('gateway', 'redis-limits', 92, STORES),
  down('stock', 'redis-stock', 92, STORES),
  down('order', 'payments', 92, STORES),
  down('notify', 'webhook', 92, STORES),
  .../** @type {Service[]} */ (['order', 'stock', 'coupon', 'notify']).map((caller) => down(caller, 'kafka', 44, KAFKA)),
  .../** @type {Service[]} */ (Object.keys(LEFT)).map((caller) => down(caller, 'postgres', 16, POSTGRES)),
];

/** To a neighbour. @param {Service} caller @param {Service} callee @param {string} dependency @param {number} y @returns {Wire} */
function across(caller, callee, dependency, y) {
  const [from, to] = LEFT[caller] < LEFT[callee] ? [LEFT[caller] + WIDTH, LEFT[callee]] : [LEFT[caller], LEFT[callee] + WIDTH];
  return { caller, dependency, corners: [[from, y], [to, y]], breaker: [(from + to) / 2, y] };
}

/**
 * Over the services in between.
 * @param {Service} caller @param {Service} callee @param {string} dependency @param {number} y @param {number} inset
 * @returns {Wire}
 */
function over(caller, callee, dependency, y, inset) {
  const [from, to] = [LEFT[caller] + inset, LEFT[callee] + WIDTH - inset];
  return { caller, dependency, corners: [[from, TOP], [from, y], [to, y], [to, TOP]], breaker: [to - 50, y] };
}

/** To a store. @param {Service} caller @param {string} dependency @param {number} inset @param {number} y @returns {Wire} */
function down(caller, dependency, inset, y) {
  const x = LEFT[caller] + inset;
  return { caller, dependency, corners: [[x, BOTTOM], [x, y]], breaker: [x, BOTTOM + 24], upright: true };
}
