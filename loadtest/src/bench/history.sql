-- $SALES finished sales, as archiving leaves them. The first has $ORDERS paid orders, and each of the others ten.
INSERT INTO stock.sales (sale_id, title, price_cents, total, sold, starts_at, ends_at, max_per_order, pay_within_seconds, captcha)
SELECT 'old-' || n, 'Old sale ' || n, 9900, units, units, now() - interval '31 days', now() - interval '30 days', 1, 900, false
FROM generate_series(1, $SALES) AS n, LATERAL (SELECT CASE n WHEN 1 THEN $ORDERS ELSE 10 END AS units) AS size;

DELETE FROM stock.catalog WHERE sale_id LIKE 'old-%';
UPDATE stock.archive_version SET version = version + $SALES;

INSERT INTO orders.orders (order_id, sale_id, buyer, quantity, status, price_cents, amount_cents, discount_cents, request_id,
                           requested_at, created_at, pay_by)
SELECT md5(sale_id || '/' || n), sale_id, 'old-buyer-' || (substr(sale_id, 5)::integer + n), 1, 'paid', 9900, 9900, 0, 'old', at, at, ends_at
FROM stock.sales, generate_series(1, sold) AS n, LATERAL (SELECT starts_at + n / 100 * interval '50 ms' AS at) AS batch
WHERE sale_id LIKE 'old-%';

INSERT INTO stock.ledger (order_id, sale_id, buyer, quantity, state) SELECT order_id, sale_id, buyer, 1, 'sold' FROM orders.orders
WHERE request_id = 'old' ORDER BY sale_id, order_id;
INSERT INTO orders.history SELECT order_id, created_at, 'paid', 0 FROM orders.orders WHERE request_id = 'old' ORDER BY 1;
INSERT INTO coupon.points SELECT order_id, buyer, 99, true FROM orders.orders WHERE request_id = 'old' ORDER BY 1;
INSERT INTO notify.notices (order_id, kind, buyer, sale_id, at) SELECT order_id, 'paid', buyer, sale_id, created_at FROM orders.orders
WHERE request_id = 'old' ORDER BY buyer;
