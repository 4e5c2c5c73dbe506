// A real browser on the stack that `check` started. A script error or a breach of the page's policy fails the test.

import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import { after } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { chromium } from 'playwright-core';

const PATIENCE_MS = 60_000;

assert.ok(process.env.STACK_STATUS, 'run these tests through infra/web/check');
export const stack = JSON.parse(process.env.STACK_STATUS);

// These tests are about pages. On a busy machine the default rules would rightly shed them, or open other breakers.
const PATIENT_RULES = {
  overload: { cpuPercent: 1000, queueDelayMs: 60_000 },
  adaptive: { redisSlowMs: 60_000 },
  guards: { order: { breaker: { slowMs: 2900 } }, redisLimits: { timeoutMs: 1000 } },
};
await until('the rules are relaxed', () => admin('PATCH', '/rules', PATIENT_RULES).catch(console.error));

const browser = await chromium.launch({ executablePath: process.env.CHROMIUM });
after(() => browser.close());

/** Opens a page in a browser profile of its own. `prepare` is given the page before it loads, to intercept its requests. */
export async function visit(test, url, { prepare, ...options } = {}) {
  const context = await browser.newContext({ locale: 'en-GB', reducedMotion: 'reduce', ...options });
  context.setDefaultTimeout(PATIENCE_MS);
  const page = await context.newPage();
  const errors = [];
  context.on('weberror', (failure) => errors.push(failure.error().stack));
  context.on('console', (message) => message.text().includes('Content Security Policy') && errors.push(message.text()));
  test.after(async () => {
    await context.close();
    assert.deepEqual(errors, []);
  });
  await prepare?.(page);
  await page.goto(url);
  return page;
}

/** The same address in another tab of the same browser. */
export async function newTab(page) {
  const tab = await page.context().newPage();
  await tab.goto(page.url());
  return tab;
}

export const shop = (test, options) => visit(test, stack.gateways[0], options);

export async function controlRoom(test, options) {
  const page = await visit(test, stack.admin, options);
  await page.locator('#gate input').fill(stack.adminToken);
  await page.keyboard.press('Enter');
  await page.locator('#health').waitFor();
  return page;
}

export const button = (within, name) => within.getByRole('button', { name, exact: true });

export async function admin(method, path, body) {
  const headers = { Authorization: `Bearer ${stack.adminToken}`, 'Content-Type': 'application/json' };
  const response = await fetch(`${stack.admin}/admin/v1${path}`, { method, headers, body: JSON.stringify(body) });
  const text = await response.text();
  assert.ok(response.ok, `${method} ${path}: ${text}`);
  return text && JSON.parse(text);
}

/** Opens a sale of five units at 25.00, and returns its id. */
export async function newSale(fields = {}, id = randomUUID()) {
  const [startsAt, endsAt] = [new Date(Date.now() - 60_000), new Date(Date.now() + 3_600_000)];
  await admin('PUT', `/sales/${id}`, { title: 'A kettle', priceCents: 2500, stock: 5, startsAt, endsAt, ...fields });
  return id;
}

export async function openCheckout(page, saleId) {
  await ticket(page, saleId).getByRole('button').click();
  return page.getByRole('dialog');
}

export async function placeOrder(page, saleId) {
  const dialog = await openCheckout(page, saleId);
  await dialog.locator('button.primary').click();
}

export const ticket = (page, saleId) => page.locator(`[data-sale="${saleId}"]`);

export const order = (page, status) => page.locator(`.order[data-status="${status}"]`);

/** A shop whose buyer has an unpaid order in this sale. */
export async function shopWithOrder(test, saleId, options) {
  const page = await shop(test, options);
  await placeOrder(page, saleId);
  await order(page, 'confirmed').waitFor();
  return page;
}

/** Pays on the provider's page, and comes back. */
export async function pay(page) {
  await button(page, 'Pay').click();
  await button(page, 'Pay 支付').click();
}

/** Makes the shop behave as where no provider is set up, so that Pay is one call. */
export const withoutProvider = (page) => page.context().route('**/checkout', (route) => refuse(route, 404, 'not_found'));

/** The purchases that any tab of this browser sends from here on. */
export function recordPurchases(page) {
  const sent = [];
  page.context().on('request', (request) => {
    if (!/\/sales\/[^/]+\/orders$/.test(request.url())) return;
    sent.push({ key: request.headers()['idempotency-key'], ...request.postDataJSON() });
  });
  return sent;
}

/** How many different purchases those are: repeats share a key. */
export const distinctKeys = (purchases) => new Set(purchases.map(({ key }) => key)).size;

/** Answers an intercepted request with the API's error body. */
export function refuse(route, status, reason, { headers, ...fields } = {}) {
  return route.fulfill({ status, headers, json: { code: status, reason, message: reason, requestId: 'r', ...fields } });
}

export async function until(what, holds) {
  const deadline = Date.now() + PATIENCE_MS;
  while (!(await holds())) {
    assert.ok(Date.now() < deadline, `gave up waiting until ${what}`);
    await sleep(100);
  }
}
