// Numbers, money and times as people read them.

import { locale, t } from './language.js';

/** The currencies of ISO 4217 that have other than two decimals. `Intl` goes by custom, which differs for some. */
const OTHER_DECIMALS = ['BIF CLP DJF GNF ISK JPY KMF KRW PYG RWF UGX UYI VND VUV XAF XOF XPF', '', '', 'BHD IQD JOD KWD LYD OMR TND', 'CLF UYW'];

const whole = new Intl.NumberFormat(locale, { maximumFractionDigits: 0 });
const short = new Intl.NumberFormat(locale, { notation: 'compact', maximumFractionDigits: 1 });
const clock = new Intl.DateTimeFormat(locale, { timeStyle: 'medium', hourCycle: 'h23' });
const calendar = new Intl.DateTimeFormat(locale, { month: 'short', day: 'numeric', hour: '2-digit', minute: '2-digit', hourCycle: 'h23' });

/** @type {[unit: string, ms: number][]} */
const UNITS = [['day', 86_400_000], ['hour', 3_600_000], ['minute', 60_000]];

/** @param {string} currency */
export function decimalsOf(currency) {
  const decimals = OTHER_DECIMALS.findIndex((codes) => codes.split(' ').includes(currency.trim().toUpperCase()));
  return decimals < 0 || !currency.trim() ? 2 : decimals;
}

/** @param {number} cents In the currency's smallest unit. */
export function money(cents, currency = 'CNY') {
  const digits = decimalsOf(currency);
  const currencyDisplay = currency === 'CNY' ? 'narrowSymbol' : 'code';
  return (cents / 10 ** digits).toLocaleString(locale, { style: 'currency', currency, currencyDisplay, minimumFractionDigits: digits, maximumFractionDigits: digits });
}

/** @param {number} value */
export const count = (value) => whole.format(value);

/** @param {number} value */
export const compact = (value) => short.format(value);

/** @param {string | number} at */
export const timeOfDay = (at) => clock.format(new Date(at));

/** @param {string | number} at */
export const dayAndTime = (at) => calendar.format(new Date(at));

/** A length of time in the largest unit that divides it, as in "2 minutes" or "90 seconds". @param {number} ms */
export function duration(ms) {
  const [unit, size] = UNITS.find(([, size]) => ms % size === 0) ?? ['second', 1000];
  return new Intl.NumberFormat(locale, { style: 'unit', unit, unitDisplay: 'long' }).format(ms / size);
}

/** @param {number} ms */
export function countdown(ms) {
  const seconds = Math.max(0, Math.ceil(ms / 1000));
  const days = Math.floor(seconds / 86_400);
  const rest = new Date((seconds % 86_400) * 1000).toISOString().slice(seconds < 3600 ? 14 : 11, 19);
  return days > 0 ? t(`${count(days)} d ${rest}`, `${count(days)} 天 ${rest}`) : rest;
}
