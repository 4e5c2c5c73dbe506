// A draw, as its operator and its entrants see it.

import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import { test } from 'node:test';
import { admin, button, controlRoom, newSale, newTab, openCheckout, order, recordPurchases, shop, ticket, until } from './browser.js';
import { buy, saleById } from './control-room.js';

const inSeconds = (seconds) => new Date(Date.now() + seconds * 1000);

/** A draw cannot be brought forward, so this one is put off until the returned function is called. */
async function drawKeptOpen(t, fields) {
  const sale = await newSale({ ...fields, drawAt: inSeconds(8) });
  const timer = setInterval(() => admin('PATCH', `/sales/${sale}`, { drawAt: inSeconds(8) }), 1000);
  t.after(() => clearInterval(timer));
  return [sale, () => clearInterval(timer)];
}

test('an entrant enters once, closes the tab, comes back to a rank, and checks the draw', async (t) => {
  const [sale, close] = await drawKeptOpen(t, { stock: 0 });
  const first = await shop(t);
  const sent = recordPurchases(first);
  await ticket(first, sale).getByText(/^Draw in 00:0\d$/).waitFor();
  await button(await openCheckout(first, sale), 'Enter').dblclick();
  await order(first, 'queued').getByText('Entered. The draw is in').waitFor();
  assert.equal(sent.length, 1);
  await Promise.all([1, 2, 3].map(() => buy(randomUUID(), sale)));
  close();
  const page = await newTab(first);
  await first.close();

  await order(page, 'queued').getByText(/^Rank [1-4], for 0 units.*unlikely/).waitFor();
  await button(page, 'Check this draw').click();
  await page.getByText(/^Checked: all 4 entries are in the right order. Yours is ranked [1-4]/).waitFor();

  await page.route('**/draw/entries', async (route) => {
    const ids = (await (await route.fetch()).text()).trim().split('\n');
    await route.fulfill({ body: `${ids.reverse().join('\n')}\n` });
  }, { times: 1 });
  await button(page, 'Check this draw').click();
  await page.getByText('does not match').waitFor();
  await page.route('**/draw/entries', (route) => route.abort(), { times: 1 });
  await button(page, 'Check this draw').click();
  await page.getByText('It could not be checked').waitFor();

  await admin('PATCH', `/sales/${sale}`, { stock: 4 });
  await order(page, 'confirmed').waitFor();
  await page.locator('#inbox').getByText('Confirmed').waitFor();
});

test('an operator watches the entries, and makes the draw with its beacon’s value', async (t) => {
  const [sale, close] = await drawKeptOpen(t, { stock: 1, beacon: '<b>round</b> 7' });
  await Promise.all([1, 2].map(() => buy(randomUUID(), sale)));
  const page = await controlRoom(t);
  await button(ticket(page, sale), 'Draw').click();
  const dialog = page.getByRole('dialog');
  await dialog.getByText('Entries: 2').waitFor();
  close();
  await dialog.getByText('The draw waits for: <b>round</b> 7').waitFor();
  await dialog.getByLabel('The value').fill('4f2a');
  await button(dialog, 'Make the draw').dblclick();
  await dialog.getByText('Rank reached: 1').waitFor();
  await page.route('**/draw', (route) => route.abort());
  await dialog.getByText('The draw cannot be loaded').waitFor();
  assert.equal(await dialog.getByText('Entries:').count(), 0);
});

test('an operator creates a draw, and is told when its time is outside the sale', async (t) => {
  const [page, id] = [await controlRoom(t, { timezoneId: 'UTC' }), randomUUID()];
  const typed = (seconds) => inSeconds(seconds).toISOString().slice(0, 16);
  await button(page, 'New sale').click();
  await page.getByLabel('Id (letters').fill(id);
  await page.getByLabel('Title').fill('A figure');
  await page.getByLabel('Draw at').fill(typed(86_400));
  await button(page, 'Save').click();
  await page.getByText('drawAt: must be before endsAt').waitFor();
  await page.getByLabel('Draw at').fill(typed(600));
  await button(page, 'Save').click();
  await until('the draw is saved', async () => (await saleById(id))?.commitment);
});

test('the lesson sells out a race and a draw to one crowd, and counts the scripts’ units', async (t) => {
  const page = await controlRoom(t);
  await button(page, '6 Draw').click();
  await button(page, 'Race against draw').click();
  const result = page.getByText(/of the 20 units sold in the race, and \d+ of 20 in the draw/);
  const [race, , draw] = (await result.innerText()).match(/\d+/g).map(Number);
  assert.ok(race > draw, `scripts have ${race} in the race and ${draw} in the draw`);
});
