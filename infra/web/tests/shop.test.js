// Buying and paying in the shop.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import {
  admin, button, distinctKeys, newSale, openCheckout, order, placeOrder, recordPurchases, refuse, shop, shopWithOrder, stack, ticket, until,
  pay, withoutProvider,
} from './browser.js';

const PURCHASES = '**/sales/*/orders';
const PHONE = { viewport: { width: 360, height: 740 }, hasTouch: true, isMobile: true };

/** Defines the sale again, with another price. */
const reprice = (saleId, priceCents) => newSale({ priceCents }, saleId);

test('a buyer buys with a coupon, pays, and gets a notice and points', async (t) => {
  const sale = await newSale();
  await admin('PUT', '/coupons/FIVE', { discountCents: 500, maxUses: 10 });
  const page = await shop(t);
  const dialog = await openCheckout(page, sale);
  await dialog.getByLabel('Coupon').fill(' five ');
  await dialog.getByText('The coupon takes off ¥5.00').waitFor();
  await page.keyboard.press('Enter');
  await order(page, 'confirmed').getByText('¥20.00').waitFor();
  await pay(page);

  await order(page, 'paid').waitFor();
  await page.locator('#inbox').getByText('Paid').waitFor();
  await page.getByText('Points: 20').waitFor();
  await ticket(page, sale).getByText('4 of 5 left').waitFor();
  assert.equal((await admin('GET', `/sales/${sale}/books`)).sold, 1);
});

test('a wrong captcha is refused and replaced', async (t) => {
  const sale = await newSale({ captcha: true });
  const page = await shop(t);
  const dialog = await openCheckout(page, sale);
  await dialog.getByLabel('The digits').fill('0');
  const first = await dialog.locator('img').getAttribute('src');
  await button(dialog, 'Place order').click();
  await dialog.getByText('Please solve a new captcha').waitFor();
  await until('the picture changes', async () => (await dialog.locator('img').getAttribute('src')) !== first);
});

test('the countdown follows the server when the device is a year ahead', async (t) => {
  const sale = await newSale({ startsAt: new Date(Date.now() + 1_800_000) });
  const page = await shop(t);
  await page.clock.install({ time: Date.now() + 365 * 86_400_000 });
  await page.reload();
  await ticket(page, sale).getByText(/^Starts in 2\d:\d\d$/).waitFor();
});

test('the holder of the last unit is led to their order, and cancelling puts it on sale again', async (t) => {
  const sale = await newSale({ stock: 1 });
  const page = await shopWithOrder(t, sale);
  const sent = recordPurchases(page);
  await ticket(page, sale).getByText('0 of 1 left').waitFor();
  await button(ticket(page, sale), 'See your order').click();
  await page.locator('.order:focus').waitFor();
  assert.equal(await page.getByRole('dialog').count(), 0);
  assert.deepEqual(sent, []);

  await button(page, 'Cancel').click();
  await order(page, 'cancelled').waitFor();
  await ticket(page, sale).getByText('1 of 1 left').waitFor();
  assert.ok(await button(ticket(page, sale), 'Buy').isEnabled());
});

for (const named of [true, false]) {
  test(`already_ordered ${named ? 'with' : 'without'} an order id leads to the order made on another device`, async (t) => {
    const sale = await newSale({ stock: 1 });
    const page = await shop(t);
    const dialog = await openCheckout(page, sale);
    // The purchase itself stands in for the other device's: the page never hears that it succeeded.
    await page.route(PURCHASES, async (route) => {
      const { orderId } = await (await route.fetch({ postData: {} })).json();
      await refuse(route, 409, 'already_ordered', named ? { orderId } : {});
    });
    if (named) await page.route('**/api/v1/orders?*', (route) => route.abort());
    await button(dialog, 'Place order').click();
    await button(dialog, 'See your order').click();
    await page.locator('.order[data-status="confirmed"]:focus').waitFor();
  });
}

test('a price that changes while the checkout is open is shown before anything is ordered', async (t) => {
  const sale = await newSale({ priceCents: 1000 });
  const page = await shop(t);
  const sent = recordPurchases(page);
  const dialog = await openCheckout(page, sale);
  await dialog.getByText('¥10.00').waitFor();
  await reprice(sale, 9000);
  await dialog.getByText('The price has changed from ¥10.00 to ¥90.00').waitFor();
  assert.equal(await dialog.locator('.price').textContent(), '¥90.00');
  await button(dialog, 'Order at the new price').click();
  await order(page, 'confirmed').getByText('¥90.00').waitFor();
  assert.equal(sent[0].priceCents, 9000);
});

test('a purchase at a price that the page has not heard is gone is refused, and the buyer is asked again', async (t) => {
  const sale = await newSale({ priceCents: 1000 });
  const page = await shop(t);
  const dialog = await openCheckout(page, sale);
  await page.route('**/api/v1/sales', (route) => route.abort());
  await page.getByText('The sales cannot be loaded').waitFor();
  await reprice(sale, 9000);
  await until('the gateway has the new price', async () => {
    const reply = await fetch(`${stack.gateways[0]}/api/v1/sales/${sale}`);
    return (await reply.json()).priceCents === 9000;
  });
  await button(dialog, 'Place order').click();
  await dialog.getByText('The price has changed, so nothing was ordered').waitFor();
  assert.equal((await admin('GET', `/sales/${sale}/books`)).sold, 0);

  await page.unroute('**/api/v1/sales');
  await button(dialog, 'Order at the new price').click();
  await order(page, 'confirmed').getByText('¥90.00').waitFor();
});

test('a gateway of release 0.1.0, which takes no price, still sells', async (t) => {
  const sale = await newSale();
  const page = await shop(t);
  const sent = recordPurchases(page);
  const message = 'The request is not valid: priceCents: unknown field `priceCents`, expected one of `quantity`, `couponCode`, `captcha`';
  await page.route(PURCHASES, (route) => refuse(route, 400, 'invalid_request', { message }), { times: 1 });
  await placeOrder(page, sale);
  await order(page, 'confirmed').waitFor();
  assert.deepEqual(sent.slice(0, 2).map(({ priceCents }) => priceCents), [2500, undefined]);
  assert.equal(distinctKeys(sent), 1);
});

for (const [locale, rule, wait, over] of [
  ['en-GB', 'Each buyer may try once every minute, across all sales.', /again in \d\d:\d\d/, 'You may try again now.'],
  ['zh-CN', '每位买家每分钟可尝试 1 次，所有活动合并计算。', /\d\d:\d\d 后可再试/, '现在可以再试了。'],
]) {
  test(`the user limit states its rule and counts down, in ${locale}`, async (t) => {
    const [first, second] = [await newSale(), await newSale()];
    const page = await shopWithOrder(t, first, { locale });
    await placeOrder(page, second);
    const timer = page.getByRole('timer').filter({ hasText: wait });
    const atFirst = await timer.textContent();
    await until('the wait is shorter', async () => (await timer.textContent()) < atFirst);
    await page.clock.setFixedTime(Date.now() + 60_000);
    await page.getByText(over).waitFor();
    await page.getByText(rule).waitFor();
  });
}

test('a double click on Buy, Place order or Pay acts once', async (t) => {
  const sale = await newSale();
  let allowSignIn;
  const allowed = new Promise((resolve) => (allowSignIn = resolve));
  const prepare = (page) => page.route('**/sessions', (route) => allowed.then(() => route.continue()));
  const page = await shop(t, { prepare });
  const sent = recordPurchases(page);
  const payments = [];
  await withoutProvider(page);
  page.on('request', (request) => request.url().endsWith('/payment') && payments.push(request));

  await button(ticket(page, sale), 'Buy').dblclick();
  allowSignIn();
  await page.locator('#buyer').waitFor();
  assert.equal(await page.locator('dialog').count(), 1);

  // The second click of a pair can land on the dialog that the first one opened.
  await button(page, 'Place order').hover();
  await page.mouse.down({ clickCount: 2 });
  await page.mouse.up({ clickCount: 2 });
  assert.ok(await button(page, 'Place order').isEnabled());
  assert.deepEqual(sent, []);

  await button(page, 'Place order').dblclick();
  await button(page, 'Pay').dblclick();
  await order(page, 'paid').waitFor();
  assert.equal(distinctKeys(sent), 1);
  assert.equal(payments.length, 1);
});

test('a mistake in the quantity or the coupon is named in the page’s language, and nothing is sent', async (t) => {
  const sale = await newSale({ maxPerOrder: 3 });
  const page = await shop(t, { locale: 'zh-CN' });
  const sent = recordPurchases(page);
  const dialog = await openCheckout(page, sale);
  for (const [quantity, coupon, mistake] of [['4', '', '数量须为 1 至 3'], ['2', 'WEL COME', '不能有空格'], ['2', '券'.repeat(22), '优惠码过长']]) {
    await dialog.getByLabel('数量').fill(quantity);
    await dialog.getByLabel('优惠券').fill(coupon);
    await button(dialog, '提交订单').click();
    await dialog.getByText(mistake).waitFor();
  }
  assert.deepEqual(sent, []);
});

test('a refusal’s detail for programmers is not shown to a buyer', async (t) => {
  const sale = await newSale();
  const page = await shop(t, { locale: 'zh-CN' });
  const busy = { message: '服务暂不可用，请稍后再试: the waiting list is being served first', headers: { 'Retry-After': '30' } };
  await page.route(PURCHASES, (route) => refuse(route, 503, 'unavailable', busy));
  await placeOrder(page, sale);
  assert.equal(await page.locator('.refusal strong').textContent(), '服务暂不可用，请稍后再试');
});

test('a coupon that is settled after payment shows as a refund, on the order and in the inbox', async (t) => {
  const sale = await newSale();
  await admin('PUT', '/coupons/LATE', { discountCents: 500, maxUses: 10 });
  const page = await shop(t);
  const mend = () => admin('PATCH', '/rules', { switches: { coupon: 'auto' } });
  t.after(mend);
  const versions = async () => (await admin('GET', '/replicas')).items.map(({ rulesVersion }) => rulesVersion);
  const before = Math.max(...(await versions()));
  await admin('PATCH', '/rules', { switches: { coupon: 'degraded' } });
  await until('every replica has the rule', async () => Math.min(...(await versions())) > before);
  const dialog = await openCheckout(page, sale);
  await dialog.getByLabel('Coupon').fill('LATE');
  await dialog.getByText('Coupons cannot be checked now').waitFor();
  await button(dialog, 'Place order').click();
  await page.getByText('Your coupon will be settled later').waitFor();
  await pay(page);
  await order(page, 'paid').waitFor();

  await mend();
  await order(page, 'paid').getByText('Coupon: ¥5.00 refunded').waitFor();
  await page.locator('#inbox').getByText('¥5.00 refunded').waitFor();
});

test('on a phone with sixteen sales, an unpaid order is one tap away', async (t) => {
  const sales = await Promise.all(Array.from({ length: 16 }, () => newSale()));
  const page = await shopWithOrder(t, sales[0], PHONE);
  const inView = async (locator) => {
    const { y, height } = await locator.boundingBox();
    return y >= 0 && y + height <= PHONE.viewport.height;
  };
  for (const sale of sales) await ticket(page, sale).waitFor();
  await page.locator('h1').scrollIntoViewIfNeeded();
  const reminder = page.locator('#reminder');
  await reminder.getByText(/Pay within \d/).waitFor();
  assert.ok(await inView(reminder));
  assert.ok(!(await inView(button(page, 'Pay'))));

  await button(reminder, 'Show').tap();
  await reminder.waitFor({ state: 'hidden' });
  assert.ok(await inView(button(page, 'Pay')));
});
