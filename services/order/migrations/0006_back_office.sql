-- An operator's refund gives all of the amount back. Every row met the stricter rule, so none needs checking.
ALTER TABLE orders DROP CONSTRAINT money_adds_up, ADD CONSTRAINT money_adds_up CHECK (
    amount_cents - refund_cents = price_cents - discount_cents OR status = 'cancelled' AND refund_cents = amount_cents
) NOT VALID;

-- A batch of orders shares its `created_at`, so PostgreSQL stores each of these keys once for the whole batch.
CREATE INDEX orders_in_time ON orders (created_at);
CREATE INDEX orders_of_sale_in_time ON orders (sale_id, created_at);
DROP INDEX orders_of_sale;

-- Every change of an order's status or refund. Its first status and time are in its own row.
CREATE TABLE history (
    order_id     text COLLATE "C" NOT NULL,
    at           timestamptz NOT NULL DEFAULT clock_timestamp(),
    status       text NOT NULL,
    refund_cents bigint NOT NULL
);

CREATE INDEX history_of_order ON history (order_id);

CREATE FUNCTION keep_history() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO orders.history (order_id, status, refund_cents) VALUES (NEW.order_id, NEW.status, NEW.refund_cents);
    RETURN NULL;
END
$$;

CREATE TRIGGER history_of_changed_order AFTER UPDATE ON orders FOR EACH ROW
    WHEN (NEW.status <> OLD.status OR NEW.refund_cents <> OLD.refund_cents)
    EXECUTE FUNCTION keep_history();

-- Finished orders whose rows somebody deleted. Made again from its request, a paid order would expire and be refunded.
-- So it never is: an alert is raised, and the row waits here to be put back.
CREATE TABLE deleted (LIKE orders, PRIMARY KEY (order_id));

CREATE FUNCTION keep_deleted() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO orders.deleted SELECT OLD.* ON CONFLICT DO NOTHING;
    RETURN NULL;
END
$$;

CREATE TRIGGER copy_of_deleted_order AFTER DELETE ON orders FOR EACH ROW
    WHEN (OLD.status <> 'confirmed')
    EXECUTE FUNCTION keep_deleted();
