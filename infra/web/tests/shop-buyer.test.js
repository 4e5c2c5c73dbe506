// A buyer is the same buyer in every tab and on every visit, until they choose to leave.

import assert from 'node:assert/strict';
import { createHmac } from 'node:crypto';
import { test } from 'node:test';
import {
  button, newSale, newTab, openCheckout, order, placeOrder, recordPurchases, refuse, shop, shopWithOrder, stack, ticket, until,
  pay, withoutProvider,
} from './browser.js';

const nameOf = (page) => page.locator('#buyer').textContent();

/** A token that the gateway accepts until `secondsLeft` have passed. */
function tokenFor(sub, secondsLeft) {
  const encode = (part) => Buffer.from(JSON.stringify(part)).toString('base64url');
  const signed = `${encode({ alg: 'HS256', typ: 'JWT' })}.${encode({ sub, exp: Math.floor(Date.now() / 1000) + secondsLeft })}`;
  return `${signed}.${createHmac('sha256', stack.jwtSecret).update(signed).digest('base64url')}`;
}

/** Closes the browser, and opens it again when the buyer's token has expired. */
async function returnTomorrow(t, page, options) {
  const storageState = await page.context().storageState();
  await page.close();
  const stored = storageState.origins[0].localStorage.find(({ name }) => name === 'buyer');
  const buyer = JSON.parse(stored.value);
  stored.value = JSON.stringify({ ...buyer, token: tokenFor(buyer.name, -12 * 3600) });
  return shop(t, { storageState, ...options });
}

async function signIn(page, token) {
  await button(page.locator('#account'), 'Sign in').click();
  await page.getByLabel('A token').fill(token);
  await page.keyboard.press('Enter');
}

const withoutDemo = { prepare: (page) => page.route('**/sessions', (route) => refuse(route, 404, 'not_found')) };

test('a new tab has the same buyer and order, and paying in one shows in the other', async (t) => {
  const first = await shopWithOrder(t, await newSale());
  const second = await newTab(first);
  assert.equal(await nameOf(second), await nameOf(first));
  // With its own reads cut off, the first tab can learn of the payment only from the second.
  await first.route('**/api/v1/orders**', (route) => route.abort());
  await withoutProvider(second);
  await button(second, 'Pay').click();
  await order(first, 'paid').waitFor();
});

test('a buyer who returns after the token has expired is the same buyer, and can pay', async (t) => {
  const today = await shopWithOrder(t, await newSale());
  const name = await nameOf(today);
  const tomorrow = await returnTomorrow(t, today);
  await pay(tomorrow);
  await order(tomorrow, 'paid').waitFor();
  assert.equal(await nameOf(tomorrow), name);
});

test('two tabs that open together become one guest', async (t) => {
  const held = [];
  const prepare = (page) => page.context().route('**/sessions', (route) => held.push(route), { times: 2 });
  const first = await shop(t, { prepare });
  const second = await newTab(first);
  await until('both have asked for a session', () => held.length === 2);
  await held[0].continue();
  // Tabs hear of each other's writes a moment late, so each may show its own guest until the earlier one gives way.
  await until('both show one guest', async () => (await nameOf(first)) === (await nameOf(second)));
  assert.equal(await nameOf(await newTab(first)), await nameOf(first));
});

test('a checkout left open in another tab leads to the order, and buys no second one', async (t) => {
  const sale = await newSale();
  const first = await shop(t);
  const dialog = await openCheckout(first, sale);
  const second = await newTab(first);
  await placeOrder(second, sale);
  await order(second, 'confirmed').waitFor();
  const sent = recordPurchases(first);
  await button(dialog, 'See your order').click();
  await first.locator('.order:focus').waitFor();
  assert.deepEqual(sent, []);
});

test('becoming a new buyer with an unpaid order warns first, and then changes every tab', async (t) => {
  const [sale, other] = [await newSale(), await newSale()];
  const page = await shopWithOrder(t, sale);
  const name = await nameOf(page);
  const tab = await newTab(page);

  await placeOrder(page, other);
  await button(page, 'Become a new buyer').click();
  await page.getByText('You have an unpaid order').waitFor();
  await button(page, 'Stay').click();
  assert.equal(await nameOf(page), name);

  await button(page, 'New buyer').click();
  await button(page, 'Leave anyway').click();
  for (const each of [page, tab]) {
    await each.getByText('Nothing yet').waitFor();
    await button(ticket(each, sale), 'Buy').waitFor();
  }
  await until('both tabs have one new buyer', async () => (await nameOf(tab)) === (await nameOf(page)));
  assert.notEqual(await nameOf(page), name);
});

test('becoming a new buyer warns while the orders are unknown, and not once there are none', async (t) => {
  const page = await shop(t, { prepare: (page) => page.route('**/api/v1/orders?*', (route) => route.abort()) });
  const name = await nameOf(page);
  await button(page, 'New buyer').click();
  await page.getByText('one may be unpaid').waitFor();
  await button(page, 'Stay').click();

  await page.unrouteAll();
  await page.getByText('Nothing yet').waitFor();
  await button(page, 'New buyer').click();
  await until('the buyer changes', async () => (await nameOf(page)) !== name);
});

test('a buyer whom release 0.1.0 kept in the tab is kept', async (t) => {
  const kept = JSON.stringify({ token: tokenFor('guest-a1b2c3', 3600), name: 'guest-a1b2c3', demo: true });
  const page = await shop(t, { prepare: (page) => page.addInitScript(`sessionStorage.setItem('buyer', '${kept}')`) });
  assert.equal(await nameOf(await newTab(page)), 'guest-a1b2c3');
});

test('without demo sign-in a buyer pastes a token, and is told what is wrong with a bad one', async (t) => {
  const page = await shop(t, withoutDemo);
  await page.getByText('once you are signed in').waitFor();
  for (const [token, problem] of [['令牌', 'That is not a token'], [tokenFor('买家 7', -3600), 'It may have expired']]) {
    await signIn(page, token);
    await page.getByText(problem).waitFor();
    await page.keyboard.press('Escape');
  }
  await signIn(page, tokenFor('买家 7', 3600));
  await button(page, 'Sign out').waitFor();
  assert.equal(await nameOf(page), '买家 7');
});

test('a buyer whose own token has expired is told so, and does not become a guest', async (t) => {
  const today = await shop(t, withoutDemo);
  await signIn(today, tokenFor('ann:1', 3600));
  await button(today, 'Sign out').waitFor();
  await placeOrder(today, await newSale());
  await order(today, 'confirmed').waitFor();

  const tomorrow = await returnTomorrow(t, today);
  await tomorrow.getByText('Your sign-in has expired').waitFor();
  assert.equal(await nameOf(tomorrow), 'ann:1');
  await signIn(tomorrow, tokenFor('ann:1', 3600));
  await order(tomorrow, 'confirmed').waitFor();
});
