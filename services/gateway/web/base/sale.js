// A sale, as the shop and the control room both see it.

import { t } from './language.js';

/**
 * @typedef {object} Sale
 * @property {string} saleId
 * @property {number} [version] Absent from a gateway of release 0.1.0.
 * @property {string} title
 * @property {number} priceCents
 * @property {string} [currency]
 * @property {number} stock
 * @property {string} startsAt
 * @property {string} endsAt
 * @property {number} maxPerOrder
 * @property {number} payWithinSeconds
 * @property {boolean} captcha
 * @property {number} [maxUnpaidOrders]
 * @property {string} [drawAt] Only a draw has it.
 * @property {string} [beacon]
 * @property {string} [commitment]
 * @property {string} [description]
 * @property {string} [imageUrl]
 * @property {boolean} [hidden]
 * @property {boolean} frozen
 * @property {string | null} closed
 * @property {number | null} remaining
 * @property {boolean} fromCache
 */
/** @typedef {{items: Sale[], serverTime: string, degraded: string[]}} Sales */

/** @type {Record<string, string>} */
const REASONS = {
  not_started: t('Not started', '尚未开始'),
  ended: t('Ended', '已结束'),
  frozen: t('Paused', '已暂停'),
  sold_out: t('Sold out', '已售罄'),
  insufficient_stock: t('Too few left', '库存不足'),
  already_ordered: t('Already ordered', '已参与过本场活动'),
};

/** Why a sale cannot be bought from, in words. @param {string} reason */
export const reasonName = (reason) => REASONS[reason] ?? reason;
