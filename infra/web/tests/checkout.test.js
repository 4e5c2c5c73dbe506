// Paying on the simulated provider's page.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import { admin, button, controlRoom, newSale, newTab, order, pay, refuse, shopWithOrder, stack, ticket, until } from './browser.js';
import { toast } from './control-room.js';

const ledgerOf = async (orderId) => (await (await fetch(`${stack.paymentsUrl}/ledger`)).json()).items.find((item) => item.orderId === orderId);
const idOf = async (row) => (await row.getAttribute('id')).replace('order-', '');

test('a buyer is declined, pays in yen from two tabs at once, is charged once, and is refunded', async (t) => {
  const sale = await newSale({ title: '<i>Kettle</i>', currency: 'JPY', priceCents: 980 });
  const page = await shopWithOrder(t, sale);
  await ticket(page, sale).getByText(/JPY\s980$/).waitFor();
  const [orderId, second] = [await idOf(order(page, 'confirmed')), await newTab(page)];
  await button(page, 'Pay').dblclick();
  await button(second, 'Pay').click();
  await page.getByText('<i>Kettle</i> × 1').waitFor();
  await button(second, 'Pay 支付').waitFor();
  const payPage = page.url();
  assert.equal(second.url(), payPage);

  await page.getByRole('button', { name: 'declined' }).click();
  await page.getByText('The card was declined').waitFor();
  await button(page, 'Pay 支付').click();
  await order(page, 'paid').waitFor();
  await button(second, 'Pay 支付').click();
  await second.getByText('Paid.').waitFor();
  assert.deepEqual(await ledgerOf(orderId), { orderId, capturedCents: 980, refundedCents: 0 });

  await admin('POST', `/orders/${orderId}/refund`);
  await page.bringToFront();
  await order(page, 'cancelled').getByText(/JPY\s980 refunded/).waitFor();
  await until('the money is back', async () => (await ledgerOf(orderId)).refundedCents === 980);
  await second.goto(payPage);
  await second.getByText('Paid, and 980 JPY refunded').waitFor();
});

test('a buyer waits out a provider that an operator has broken, and the map shows it', async (t) => {
  const page = await shopWithOrder(t, await newSale());
  const room = await controlRoom(t);
  t.after(() => admin('DELETE', '/faults/payments'));
  await room.getByLabel('What').selectOption('payments');
  await room.locator('#faults').getByLabel('Seconds').fill('120');
  await button(room, 'Break').click();
  await toast(room, 'The fault is in force');
  await button(page, 'Pay').click();
  await page.getByText('The payment provider is busy').waitFor();
  await room.locator('#log').getByText(/payments.*open/).first().waitFor();
  await button(room, 'Mend payments').click();
  await button(page, 'Pay 支付').click();
  await order(page, 'paid').waitFor();
});

test('a checkout that gets no answer says so, and can be asked for again', async (t) => {
  const page = await shopWithOrder(t, await newSale());
  await page.route('**/checkout', (route) => refuse(route, 504, 'outcome_unknown'), { times: 1 });
  await button(page, 'Pay').click();
  await page.getByText('Pressing again is safe').waitFor();
  await pay(page);
  await order(page, 'paid').waitFor();
});
