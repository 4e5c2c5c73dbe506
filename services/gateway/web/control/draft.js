// A form over a record that others may change too. It knows which fields the operator has edited, so that only those
// are sent, and a newer record never overwrites what is being typed.

import { field, h } from '../base/dom.js';
import { decimalsOf } from '../base/format.js';
import { t } from '../base/language.js';

/**
 * One field of a record, as an input.
 * @typedef {object} Field
 * @property {string} label
 * @property {HTMLInputElement} input
 * @property {HTMLElement} node The input with its label.
 * @property {(value: any) => string} format The record's value as the input holds it.
 * @property {(text: string) => unknown} parse The reverse.
 */

/** @template {string} Name */
export class Draft {
  /** Each field as it was last loaded. @type {Map<Name, string>} */
  #loaded = new Map();
  #fields;

  /** @param {Record<Name, Field>} fields */
  constructor(fields) {
    this.#fields = /** @type {[Name, Field][]} */ (Object.entries(fields));
  }

  get isEdited() {
    return Object.keys(this.edits()).length > 0;
  }

  /** Takes `record` as the starting point, and shows it in every field that is not edited. @param {Partial<Record<Name, unknown>>} record */
  load(record) {
    for (const [name, { input, format }] of this.#fields) {
      const text = format(record[name]);
      if (!this.#isEdited(name, input) && textOf(input) !== text) setInput(input, text);
      this.#loaded.set(name, text);
    }
  }

  /** Takes what the fields hold as the starting point, once it has been saved. */
  markSaved() {
    for (const [name, { input }] of this.#fields) this.#loaded.set(name, textOf(input));
  }

  values() {
    return Object.fromEntries(this.#fields.map(([name, { input, parse }]) => [name, parse(textOf(input))]));
  }

  /** The edited fields, as a merge patch. */
  edits() {
    const edited = this.#fields.filter(([name, { input }]) => this.#isEdited(name, input));
    return Object.fromEntries(edited.map(([name, { input, parse }]) => [name, parse(textOf(input))]));
  }

  /**
   * What others have changed since the starting point, in words; empty if nothing. A field that they set to what the
   * operator typed is no conflict, and it is how a save whose reply was lost looks.
   * @param {Partial<Record<Name, unknown>>} record
   */
  conflicts(record) {
    const changed = this.#fields.filter(([name, { input, format }]) => ![this.#loaded.get(name), textOf(input)].includes(format(record[name])));
    return changed
      .map(([name, { label, input, format }]) => `${label} ${inWords(input, this.#loaded.get(name))} → ${inWords(input, format(record[name]))}`)
      .join(t('; ', '；'));
  }

  /** @param {Name} name @param {HTMLInputElement} input */
  #isEdited(name, input) {
    return this.#loaded.has(name) && this.#loaded.get(name) !== textOf(input);
  }
}

/** @param {string} label @param {import('../base/dom.js').Attributes} attributes @returns {Field} */
export function textField(label, attributes) {
  const input = h('input', { required: true, ...attributes });
  return { label, input, node: field(label, input), format: (value) => String(value ?? ''), parse: (text) => text };
}

/** Text of several lines. @param {string} label @returns {Field} */
export function linesField(label) {
  // A draft uses only what a text area has in common with an input.
  const input = /** @type {HTMLInputElement} */ (/** @type {unknown} */ (h('textarea', { rows: 2 })));
  return { ...textField(label, {}), input, node: field(label, input) };
}

/**
 * A whole number, or null when left blank.
 * @param {string} label @param {import('../base/dom.js').Attributes} attributes
 * @param {number} scale How many of the record's units make one of the input's: 1000 for milliseconds shown as seconds.
 * @returns {Field}
 */
export function numberField(label, attributes, scale = 1) {
  return {
    ...textField(label, { type: 'number', step: 1 / scale, ...attributes }),
    format: (value) => (typeof value === 'number' ? String(value / scale) : ''),
    parse: (text) => (text === '' ? null : Math.round(Number(text) * scale)),
  };
}

/** An amount, typed in whole units of the currency that another input names. @param {string} label @param {HTMLInputElement} currency @returns {Field} */
export function moneyField(label, currency) {
  const scale = () => 10 ** decimalsOf(currency.value);
  const amount = textField(label, { type: 'number', min: 0 });
  const followCurrency = () => (amount.input.step = String(1 / scale()));
  currency.addEventListener('input', followCurrency);
  /** @param {unknown} cents */
  const format = (cents) => {
    followCurrency();
    return typeof cents === 'number' ? String(cents / scale()) : '';
  };
  return { ...amount, format, parse: (text) => Math.round(Number(text) * scale()) };
}

/** A time, typed in the operator's own zone. @param {string} label @returns {Field} */
export function timeField(label) {
  /** @param {string} time */
  const format = (time) => {
    const date = new Date(time);
    const local = new Date(date.getTime() - date.getTimezoneOffset() * 60_000);
    // The input drops seconds that are zero, and the two texts must compare equal.
    return local.toISOString().slice(0, local.getUTCSeconds() === 0 ? 16 : 19);
  };
  return { ...textField(label, { type: 'datetime-local', step: 1 }), format, parse: (text) => new Date(text).toISOString() };
}

/** The same field, which may be left blank, and is then null. @param {Field} required @returns {Field} */
export function optional(required) {
  const { input, format, parse } = required;
  input.required = false;
  return { ...required, format: (value) => (value === undefined || value === null ? '' : format(value)), parse: (text) => (text.trim() === '' ? null : parse(text)) };
}

/** @param {string} label @param {string} [hint] @returns {Field} */
export function checkField(label, hint) {
  const input = h('input', { type: 'checkbox' });
  const node = h('label', { class: 'check', title: hint }, input, label);
  return { label, input, node, format: (value) => String(Boolean(value)), parse: (text) => text === 'true' };
}

/** @param {HTMLInputElement} input */
function textOf(input) {
  return input.type === 'checkbox' ? String(input.checked) : input.value;
}

/** @param {HTMLInputElement} input @param {string} text */
function setInput(input, text) {
  if (input.type === 'checkbox') input.checked = text === 'true';
  else input.value = text;
}

/** @param {HTMLInputElement} input @param {string | undefined} text */
function inWords(input, text) {
  if (input.type === 'checkbox') return text === 'true' ? t('on', '开') : t('off', '关');
  return (input.type === 'datetime-local' ? text?.replace('T', ' ') : text) || '–';
}
