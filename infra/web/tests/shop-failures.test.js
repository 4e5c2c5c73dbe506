// When calls fail or answers are lost, the shop says only what it knows, and buys only when asked.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import {
  admin, button, distinctKeys, newSale, newTab, openCheckout, order, placeOrder, recordPurchases, refuse, shop, shopWithOrder, ticket, until,
  pay, withoutProvider,
} from './browser.js';

const PURCHASES = '**/sales/*/orders';
const SALES = '**/api/v1/sales';
const ORDER_LIST = '**/api/v1/orders?*';
const ONE_ORDER = '**/api/v1/orders/*';

const cutOff = (route) => route.abort();

/** The gateway carries the request out, and the page never hears. */
async function loseReply(route) {
  await route.fetch();
  await route.abort();
}

/** Leaves a purchase unanswered, with its dialog dismissed and the network back. */
async function buyOffline(page, saleId) {
  const dialog = await openCheckout(page, saleId);
  await page.context().setOffline(true);
  await button(dialog, 'Place order').click();
  await dialog.getByText('You are offline').first().waitFor();
  await page.keyboard.press('Escape');
  await page.locator('.unsettled').waitFor();
  await page.context().setOffline(false);
}

for (const [status, reason] of [[504, 'outcome_unknown'], [429, 'product_limit']]) {
  test(`a ${status} is repeated while the checkout is open, with the same key`, async (t) => {
    const sale = await newSale();
    const page = await shop(t);
    const sent = recordPurchases(page);
    await page.route(PURCHASES, (route) => refuse(route, status, reason, { headers: { 'Retry-After': '1' } }), { times: 1 });
    await placeOrder(page, sale);
    await order(page, 'confirmed').waitFor();
    assert.ok(sent.length > 1);
    assert.equal(distinctKeys(sent), 1);
  });
}

test('a reload before the answer finds the order without sending the purchase again', async (t) => {
  const sale = await newSale();
  const page = await shop(t);
  const sent = recordPurchases(page);
  let unheard;
  await page.route(PURCHASES, async (route) => (unheard = await (await route.fetch({ postData: {} })).json()));
  await placeOrder(page, sale);
  await until('the gateway has answered', () => unheard);
  await page.reload();

  await page.locator(`#order-${unheard.orderId}[data-status="confirmed"]`).waitFor();
  assert.equal(await page.locator('.unsettled').count(), 0);
  assert.equal(sent.length, 1);
});

test('a purchase made offline and dismissed is placed only when the buyer asks again, with its key', async (t) => {
  const sale = await newSale();
  const page = await shop(t);
  const sent = recordPurchases(page);
  await buyOffline(page, sale);
  const sentOffline = sent.length;
  await page.reload();
  await page.getByText('Live', { exact: true }).waitFor();
  await button(page.locator('.unsettled'), 'Review purchase').click();
  await page.getByText('may have gone through').waitFor();
  assert.equal(sent.length, sentOffline);
  assert.equal((await admin('GET', `/sales/${sale}/books`)).sold, 0);

  await button(page, 'Send it again').click();
  await order(page, 'confirmed').waitFor();
  assert.equal(distinctKeys(sent), 1);
});

test('an unanswered purchase shows in every tab, and can be discarded from any', async (t) => {
  const sale = await newSale();
  const page = await shop(t);
  await buyOffline(page, sale);
  await button(await newTab(page), 'Discard').click();
  await page.getByText('Nothing yet').waitFor();
  await button(ticket(page, sale), 'Buy').waitFor();
  assert.equal((await admin('GET', `/sales/${sale}/books`)).sold, 0);
});

test('a payment whose reply is lost ends as paid, with no error', async (t) => {
  const page = await shopWithOrder(t, await newSale());
  await withoutProvider(page);
  await page.route('**/payment', loseReply);
  await page.route(ONE_ORDER, cutOff);
  await page.route(ORDER_LIST, cutOff);
  await button(page, 'Pay').click();
  await order(page, 'confirmed').getByText('this may have gone through').waitFor();

  await page.unrouteAll();
  await order(page, 'paid').waitFor();
  assert.equal(await page.locator('.order [role="alert"]').textContent(), '');
});

test('cancelling an order that was paid elsewhere shows it as paid', async (t) => {
  const page = await shopWithOrder(t, await newSale());
  await page.route(ORDER_LIST, cutOff);
  await page.route('**/cancellation', async (route) => {
    await route.fetch({ url: route.request().url().replace('cancellation', 'payment') });
    await route.continue();
  });
  await button(page, 'Cancel').click();
  await order(page, 'paid').waitFor();
  assert.equal(await page.locator('.order [role="alert"]').textContent(), '');
});

test('until the sales load, no id stands in for a title, and the shop does not claim to have none', async (t) => {
  const sale = await newSale({ title: 'A teapot' });
  const page = await shopWithOrder(t, sale);
  await page.route(SALES, cutOff);
  await page.reload();
  await page.getByText('The sales cannot be loaded').waitFor();
  await page.locator('#inbox').getByText('Confirmed').waitFor();
  await order(page, 'confirmed').getByText('Pay by').waitFor();
  assert.doesNotMatch(await page.locator('body').innerText(), new RegExp(`${sale}|no sales`));

  await page.unroute(SALES);
  for (const list of ['#inbox', '#orders']) await page.locator(list).getByText('A teapot').waitFor();
});

test('orders that are slow, or cannot be loaded, are not called none', async (t) => {
  let fail;
  const failure = new Promise((resolve) => (fail = resolve));
  const prepare = (page) => page.route(ORDER_LIST, (route) => failure.then(() => route.abort()));
  const page = await shop(t, { locale: 'zh-CN', prepare });
  const note = page.locator('#orders-note');
  await note.getByText('正在加载订单').waitFor();
  fail();
  await note.getByText('暂时无法加载订单').waitFor();
  await page.unrouteAll();
  await note.getByText('还没有订单').waitFor();
});

test('an unpaid order beyond the first page of orders is found', async (t) => {
  const page = await shopWithOrder(t, await newSale());
  const orderId = 'f'.repeat(32);
  const old = { orderId, status: 'confirmed', amountCents: 700, payBy: new Date(Date.now() + 3_600_000), createdAt: new Date(0) };
  await page.route(ORDER_LIST, async (route) => {
    if (route.request().url().endsWith('cursor=next')) return route.fulfill({ json: { items: [old], nextCursor: null } });
    return route.fulfill({ json: { ...(await (await route.fetch()).json()), nextCursor: 'next' } });
  });
  await page.reload();
  await button(page.locator(`#order-${orderId}`), 'Pay').waitFor();
  await page.unrouteAll({ behavior: 'ignoreErrors' });
});

test('a stored order that the server does not have is dropped', async (t) => {
  const sale = await newSale();
  const page = await shopWithOrder(t, sale);
  await page.route(ORDER_LIST, (route) => route.fulfill({ json: { items: [] } }));
  await page.route(ONE_ORDER, (route) => refuse(route, 404, 'not_found'));
  await page.reload();
  await page.getByText('Nothing yet').waitFor();
  await button(ticket(page, sale), 'Buy').waitFor();
});

test('a waiting order says that its sale is paused, and a rejection for an unknown reason is put in words', async (t) => {
  const sale = await newSale({ title: 'A lantern' });
  const page = await shop(t);
  let answer = { orderId: 'e'.repeat(32), saleId: null, status: 'queued' };
  await page.route(PURCHASES, (route) => route.fulfill({ status: 202, json: { ...answer, reserved: false } }));
  await page.route(ONE_ORDER, (route) => route.fulfill({ json: answer }));
  await placeOrder(page, sale);
  await order(page, 'queued').getByText('On the waiting list').waitFor();
  await admin('PUT', `/sales/${sale}/freeze`);
  await page.reload();
  await order(page, 'queued').getByText('you keep your place').waitFor();

  answer = { ...answer, status: 'rejected', reason: 'a_new_reason' };
  await order(page, 'rejected').getByText('We could not complete this order').waitFor();
  assert.match(await order(page, 'rejected').innerText(), /A lantern/);
  assert.doesNotMatch(await order(page, 'rejected').innerText(), /a_new_reason/);
});

test('a failed sign-in says so, and is tried again', async (t) => {
  const page = await shop(t, { prepare: (page) => page.route('**/sessions', cutOff) });
  await page.getByText('You cannot be signed in').waitFor();
  assert.equal(await page.getByText('Nothing yet').count(), 0);
  await page.unrouteAll();
  await page.getByText('Nothing yet').waitFor();
});

test('with notify and the stock display degraded, the shop says so and polls', async (t) => {
  const sale = await newSale();
  const page = await shop(t);
  await page.getByText('Live', { exact: true }).waitFor();
  await ticket(page, sale).waitFor();
  t.after(() => admin('PATCH', '/rules', { switches: { notify: 'auto', stockDisplay: 'auto' } }));
  await admin('PATCH', '/rules', { switches: { notify: 'degraded', stockDisplay: 'degraded' } });
  await page.getByText('Polling', { exact: true }).waitFor();
  await ticket(page, sale).getByText('may be out of date').waitFor();
  await placeOrder(page, sale);
  await order(page, 'confirmed').waitFor();
});

for (const target of ['order', 'postgres']) {
  test(`a reload while ${target} is down says that the orders cannot be loaded, and keeps the unpaid one`, async (t) => {
    const page = await shopWithOrder(t, await newSale());
    const mend = () => admin('DELETE', `/faults/${target}`);
    const warning = page.locator('#orders-note').getByText('Your orders cannot be loaded');
    t.after(mend);
    await admin('PUT', `/faults/${target}`, { kind: 'down', seconds: 120 });
    await warning.waitFor();
    await page.reload();
    await warning.waitFor();
    await order(page, 'confirmed').getByText('¥25.00').waitFor();
    assert.equal(await page.getByText('Nothing yet').count(), 0);

    await mend();
    await warning.waitFor({ state: 'detached' });
    await pay(page);
    await order(page, 'paid').waitFor();
  });
}
