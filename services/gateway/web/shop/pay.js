// Paying: on the provider's page if the shop has a provider, and else in one call.

import { asRefusal } from '../base/http.js';
import { backoff, sleep } from '../base/time.js';
import { announce, refreshOrder } from './orders.js';
import { api } from './session.js';

/**
 * Leaves this page for the provider's, or ends with the order paid. Throws a refusal that asking again would not mend.
 * @param {import('./orders.js').Order} order @param {() => void} onWait
 */
export async function payFor({ orderId, amountCents }, onWait) {
  for (;;) {
    try {
      /** @type {{url: string | null}} */
      const { url } = await api('POST', `/orders/${orderId}/checkout`, { body: { returnUrl: location.origin + location.pathname } });
      return url ? location.assign(url) : await refreshOrder(orderId);
    } catch (error) {
      const { status, retryAfterMs } = asRefusal(error);
      if (status === 404) return announce(await api('POST', `/orders/${orderId}/payment`, { body: { amountCents } }));
      if (status !== 503) throw error;
      onWait();
      await sleep(backoff(0, retryAfterMs));
    }
  }
}
