-- The rest of a sale's definition. It is a table of its own because a new column in `sales` would break the prepared
-- `SELECT *` of a running replica. A sale with no row here has none of these.
CREATE TABLE sale_options (
    sale_id           text PRIMARY KEY,
    currency          text NOT NULL DEFAULT 'CNY',
    max_unpaid_orders integer,
    description       text,
    image_url         text,
    hidden            boolean NOT NULL DEFAULT false,
    draw_at           timestamptz,
    beacon            text,
    -- The draw's. It is made once, and leaves this table only after `draw_at`.
    secret            text NOT NULL,
    -- What the order service has been told, and may rely on.
    draw_stage        text NOT NULL DEFAULT 'empty' CHECK (draw_stage IN ('empty', 'entered', 'closed'))
);
