-- The sales whose orders are not in CNY.
CREATE TABLE currencies (
    sale_id  text COLLATE "C" PRIMARY KEY,
    currency text NOT NULL
);

-- The intent to take an order's money. It is written before any call that may move some.
CREATE TABLE checkouts (
    order_id      text COLLATE "C" PRIMARY KEY,
    -- `opening`: nobody has the address of a page. `open`: the buyer may pay at any moment. `charging`: the `Payments`
    -- trait has been asked. An order with one of these three does not end, until its grace is over.
    state         text NOT NULL CHECK (state IN ('opening', 'open', 'charging', 'paid', 'closed')),
    amount_cents  bigint NOT NULL,
    title         text NOT NULL,
    return_url    text,
    -- Part of the idempotency key. It goes up when a session has to be asked for anew.
    attempt       integer NOT NULL DEFAULT 1,
    session_id    text,
    url           text,
    payment_id    text,
    -- False if the money came when the order had ended, or had been paid in another way. All of it then goes back.
    paid_order    boolean NOT NULL DEFAULT false,
    -- How long after its `pay_by` the order waits for the provider, and how far `pay_by` may be put off.
    grace         interval NOT NULL,
    latest_pay_by timestamptz NOT NULL,
    -- When the buyer asked, or the provider last answered. The time since then is given back if it was cut off.
    heard_at      timestamptz NOT NULL DEFAULT now(),
    was_cut_off   boolean NOT NULL DEFAULT false,
    -- When something has to be done, if anything. A replica leases the row by moving it ahead.
    due_at        timestamptz,
    failures      integer NOT NULL DEFAULT 0,
    failing_since timestamptz,
    -- When an open session is next asked after, if the quota has room.
    poll_at       timestamptz
);

CREATE INDEX checkouts_due ON checkouts (due_at) WHERE due_at IS NOT NULL;
CREATE INDEX checkouts_to_poll ON checkouts (poll_at) WHERE state = 'open';

CREATE VIEW unresolved_checkouts AS SELECT * FROM checkouts WHERE state IN ('opening', 'open', 'charging');

-- Whichever release ends an order or grants it a refund, its checkout is looked at again.
CREATE FUNCTION wake_checkout() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    UPDATE orders.checkouts SET due_at = now() WHERE order_id = NEW.order_id AND state <> 'closed';
    RETURN NULL;
END
$$;

CREATE TRIGGER checkout_of_changed_order AFTER UPDATE ON orders FOR EACH ROW
    WHEN (NEW.status <> OLD.status OR NEW.refund_cents <> OLD.refund_cents)
    EXECUTE FUNCTION wake_checkout();

-- One row, from which all replicas take their turns at the provider. Losing it loses nothing, so it is not logged.
CREATE UNLOGGED TABLE provider_turns (
    only_row   boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    -- Time before this has been handed out.
    free_at    timestamptz NOT NULL DEFAULT now(),
    -- The share of the quota that the last `429` left, and when that was.
    share      double precision NOT NULL DEFAULT 1,
    slowed_at  timestamptz NOT NULL DEFAULT 'epoch',
    -- Payments up to `swept_to` have been read from the provider's own list.
    swept_to   timestamptz NOT NULL DEFAULT now() - interval '1 minute',
    sweep_at   timestamptz NOT NULL DEFAULT now()
);
