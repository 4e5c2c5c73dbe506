// Each of an operator's jobs in the back office.

import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import { readFile } from 'node:fs/promises';
import { test } from 'node:test';
import { admin, button, controlRoom, newSale, order, pay, shop, shopWithOrder, stack, ticket, until, visit } from './browser.js';
import { buy, commandsOf, cutOff, saleById, toast } from './control-room.js';

async function office(t, job) {
  const page = await controlRoom(t);
  page.on('dialog', (question) => question.accept());
  if (job) await button(page, job).click();
  return [page, page.getByRole('dialog')];
}

async function confirmed(buyer, sale) {
  const { orderId } = await buy(buyer, sale);
  await until('the order is confirmed', async () => (await admin('GET', `/orders?saleId=${sale}`)).items.some((it) => it.orderId === orderId));
  return orderId;
}

test('an operator sees a sale’s revenue, and refunds a paid order once', async (t) => {
  const sale = await newSale();
  const buyer = await shopWithOrder(t, sale);
  await pay(buyer);
  await order(buyer, 'paid').waitFor();

  const [page, dialog] = await office(t);
  await ticket(page, sale).getByText('1 paid, 0 unpaid').waitFor();
  await button(ticket(page, sale), 'Orders').click();
  const sent = commandsOf(page);
  await button(dialog, 'Refund').dblclick();
  await dialog.getByText('Cancelled, refund ¥25.00').waitFor();
  assert.equal(sent.length, 1);
  await order(buyer, 'cancelled').waitFor();
  await ticket(page, sale).getByText('0 paid, 0 unpaid').waitFor();
});

test('an operator finds an order by buyer and by id, exports the sale, and cancels the order', async (t) => {
  const [sale, buyer] = [await newSale(), `=<b>张三</b>${randomUUID()}`];
  const orderId = await confirmed(buyer, sale);
  const [page, dialog] = await office(t, 'Find orders');
  const found = dialog.locator('tbody tr');
  await dialog.getByLabel('Buyer').fill(` ${buyer} `);
  await button(dialog, 'Find').click();
  await until('only their order is listed', async () => (await found.count()) === 1 && (await found.innerText()).includes(buyer));

  await dialog.getByLabel('Sale').fill(sale);
  const [file] = await Promise.all([page.waitForEvent('download'), button(dialog, 'Export the sale as CSV').click()]);
  assert.ok((await readFile(await file.path(), 'utf8')).includes(`${orderId},${sale},'${buyer},confirmed`));

  const mend = await cutOff(page, '/orders');
  await button(dialog, 'Find').click();
  await dialog.getByText('This cannot be loaded').waitFor();
  assert.equal(await found.count(), 0);
  await mend();

  await dialog.getByLabel('Or an order id').fill(orderId.toUpperCase());
  await button(dialog, 'Find').click();
  await button(found, 'Cancel').click();
  await found.getByRole('cell', { name: 'Cancelled', exact: true }).waitFor();
});

test('an operator bans a buyer, erases them once their order has ended, and finds both in the log', async (t) => {
  const [sale, buyer] = [await newSale(), `a/b?${randomUUID()}`];
  const orderId = await confirmed(buyer, sale);
  const [page, dialog] = await office(t, 'Buyers');
  await dialog.getByLabel('User id').fill(buyer);
  await button(dialog, 'Ban').click();
  await dialog.getByRole('cell', { name: buyer }).waitFor();
  assert.equal((await buy(buyer, sale)).reason, 'banned');

  await button(dialog, 'Erase').click();
  await dialog.getByText('queued, unpaid or owed money').waitFor();
  await admin('POST', `/orders/${orderId}/cancellation`);
  await button(dialog, 'Erase').click();
  await dialog.getByText('Erased.').waitFor();
  const { userId } = await admin('GET', `/orders/${orderId}`);
  await button(dialog.getByRole('row').filter({ hasText: '(erased)' }).filter({ hasText: userId }), 'Lift').click();
  await dialog.getByText('The ban is lifted.').waitFor();

  await button(dialog, 'Close').click();
  await button(page, 'Change log').click();
  await dialog.getByText(`PUT /admin/v1/buyers/${userId}/ban`).waitFor();
  assert.ok(!(await dialog.innerText()).includes(buyer.slice(4)));
});

test('an operator makes a coupon for two sales', async (t) => {
  const [, dialog] = await office(t, 'Coupons');
  const code = `A${randomUUID()}`.toUpperCase();
  const typed = { Code: code.toLowerCase(), 'Discount, in cents': '300', 'Uses in all': '9', 'Uses a buyer': '1', 'Only these sales': 'tea， rice' };
  for (const [label, text] of Object.entries(typed)) await dialog.getByLabel(label).fill(text);
  await button(dialog, 'Save').dblclick();
  await dialog.getByRole('row', { name: code }).getByText('tea, rice').waitFor();
  assert.deepEqual(await admin('GET', `/coupons/${code}`), { code, discountCents: 300, maxUses: 9, used: 0, maxUsesPerBuyer: 1, saleIds: ['tea', 'rice'] });
});

test('a sale is made hidden, seen by its link, shown with its picture, and archived once it has ended', async (t) => {
  const [[page, dialog], id] = [await office(t, 'New sale'), randomUUID()];
  await dialog.getByLabel('Id (letters').fill(id);
  await dialog.getByLabel('Title').fill('A lamp');
  await dialog.getByLabel('Description').fill('<i>Brass</i>\n黄铜');
  await dialog.getByLabel('Address of a picture').fill(`${stack.admin}/assets/base/icon.svg`);
  await dialog.getByLabel('Hidden').check();
  await button(dialog, 'Save').click();
  await ticket(page, id).getByText('hidden').waitFor();

  const [front, linked] = [await shop(t), await visit(t, `${stack.gateways[0]}/?sale=${id}`)];
  await ticket(linked, id).getByText('<i>Brass</i> 黄铜').waitFor();
  await ticket(front, 'demo-tea').waitFor();
  assert.equal(await ticket(front, id).count(), 0);
  await admin('PATCH', `/sales/${id}`, { hidden: false });
  await ticket(front, id).locator('img').waitFor();

  await admin('PATCH', `/sales/${id}`, { startsAt: new Date(0), endsAt: new Date(1000) });
  await button(ticket(page, id), 'Archive').click();
  await toast(page, 'Archived');
  assert.equal(await saleById(id), undefined);
  await ticket(front, id).waitFor({ state: 'detached' });
  await button(page, 'Archived sales').click();
  await dialog.getByRole('cell', { name: id }).waitFor();
});
