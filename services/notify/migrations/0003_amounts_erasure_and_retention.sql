ALTER TABLE notices ADD COLUMN quantity integer, ADD COLUMN amount_cents bigint, ADD COLUMN currency text;
ALTER TABLE refund_notices ADD COLUMN quantity integer, ADD COLUMN amount_cents bigint, ADD COLUMN currency text;

CREATE OR REPLACE VIEW all_notices AS
SELECT id, buyer, order_id, sale_id, kind, reason, NULL::bigint AS refund_cents, at, quantity, amount_cents, currency
FROM notices
UNION ALL
SELECT id, buyer, order_id, sale_id, 'paid'::text, NULL::text, refund_cents, at, quantity, amount_cents, currency
FROM refund_notices;

-- The orders of erased buyers. An event that is replayed names the buyer, and is stored under the pseudonym.
CREATE TABLE erased (
    order_id  text COLLATE "C" PRIMARY KEY,
    pseudonym text COLLATE "C" NOT NULL
);

-- Older notices count their retention from this time, so that an upgrade removes none.
CREATE TABLE retention (began_at timestamptz NOT NULL);
INSERT INTO retention VALUES (now());
