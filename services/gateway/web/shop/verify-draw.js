// Recomputes a draw from its two public addresses, by the formula in docs/draws.md.

import { Refusal, open, request } from '../base/http.js';

/** @typedef {{commitment: string, beacon: string | null, entries?: number, digest?: string, secret?: string, seed?: string, beaconValue?: string}} Draw */
/** @typedef {{agrees: boolean, entries: number, rank: number, beacon: string}} Finding `rank` is 0 for an order that is not listed. */

const DOWNLOAD_TIMEOUT_MS = 120_000;
const HASHES_AT_ONCE = 1000;

/**
 * @param {string} saleId @param {string} orderId @param {string | undefined} noted The commitment as it was before the draw.
 * @returns {Promise<Finding>}
 */
export async function verifyDraw(saleId, orderId, noted) {
  const path = `/api/v1/sales/${saleId}/draw`;
  const list = await open('GET', `${path}/entries`, { signal: AbortSignal.timeout(DOWNLOAD_TIMEOUT_MS) });
  const ids = (await list.text().catch(() => Promise.reject(new Refusal(0)))).split('\n').slice(0, -1);
  /** @type {Draw} */
  const { commitment, beacon, entries, digest, secret = '', seed = '', beaconValue = '' } = await request('GET', path);
  const agrees = (noted ?? commitment) === commitment
    && (await hash(secret)) === commitment
    && ids.length === entries
    && Boolean(beacon) === Boolean(beaconValue)
    && (await hash(ids.toSorted().map((id) => `${id}\n`).join(''))) === digest
    && (await hash(secret + digest + beaconValue)) === seed
    && (await isRanked(ids, seed));
  return { agrees, entries: ids.length, rank: ids.indexOf(orderId) + 1, beacon: beacon ? `${beacon} = ${beaconValue}` : '' };
}

/** @param {string[]} ids @param {string} seed */
async function isRanked(ids, seed) {
  let last = '';
  for (let from = 0; from < ids.length; from += HASHES_AT_ONCE) {
    for (const next of await Promise.all(ids.slice(from, from + HASHES_AT_ONCE).map((id) => hash(seed + id)))) {
      if (next <= last) return false;
      last = next;
    }
  }
  return true;
}

/** @param {string} text */
async function hash(text) {
  const bytes = new Uint8Array(await crypto.subtle.digest('SHA-256', new TextEncoder().encode(text)));
  return Array.from(bytes, (byte) => byte.toString(16).padStart(2, '0')).join('');
}
