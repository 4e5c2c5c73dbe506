// The admin API, and the token that opens it. The token ends with the tab, so that a shared computer does not keep it.

import { Refusal, asRefusal, open, request } from '../base/http.js';

const TOKEN_KEY = 'adminToken';
const DOWNLOAD_TIMEOUT_MS = 30 * 60_000;

/** Fires `change` after each command, so that the page shows its effect at once. */
export const commands = new EventTarget();

export const unlocked = () => sessionStorage.getItem(TOKEN_KEY) !== null;

/** Throws the refusal if the token is wrong. @param {string} token */
export async function unlock(token) {
  await request('GET', '/admin/v1/rules', { token });
  sessionStorage.setItem(TOKEN_KEY, token);
}

export function lock() {
  sessionStorage.removeItem(TOKEN_KEY);
  location.reload();
}

/**
 * @template [Body=unknown]
 * @param {string} method @param {string} path @param {unknown} [body] @param {Record<string, string>} [headers]
 * @returns {Promise<Body>}
 */
export async function admin(method, path, body, headers) {
  try {
    return await request(method, `/admin/v1${path}`, { body, headers, token: sessionStorage.getItem(TOKEN_KEY) ?? '' });
  } catch (error) {
    if (asRefusal(error).status === 401) lock();
    throw error;
  } finally {
    if (method !== 'GET') commands.dispatchEvent(new Event('change'));
  }
}

/** Saves a file, once all of it has come. @param {string} path @param {string} name */
export async function download(path, name) {
  const response = await open('GET', `/admin/v1${path}`, { token: sessionStorage.getItem(TOKEN_KEY) ?? '', signal: AbortSignal.timeout(DOWNLOAD_TIMEOUT_MS) });
  const file = await response.blob().catch(() => Promise.reject(new Refusal(503)));
  const href = URL.createObjectURL(file);
  Object.assign(document.createElement('a'), { href, download: name }).click();
  URL.revokeObjectURL(href);
}
