SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;
CREATE SCHEMA coupon;
CREATE SCHEMA gateway;
CREATE SCHEMA notify;
CREATE SCHEMA orders;
CREATE SCHEMA stock;
CREATE FUNCTION orders.keep_deleted() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    INSERT INTO orders.deleted SELECT OLD.* ON CONFLICT DO NOTHING;
    RETURN NULL;
END
$$;
CREATE FUNCTION orders.keep_history() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    INSERT INTO orders.history (order_id, status, refund_cents) VALUES (NEW.order_id, NEW.status, NEW.refund_cents);
    RETURN NULL;
END
$$;
CREATE FUNCTION orders.track_debts() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
DECLARE
    owed text[] := array_remove(ARRAY[
        CASE WHEN NEW.coupon_status = 'deferred' THEN 'coupon' END,
        CASE WHEN NEW.provider_owed THEN 'payments' END
    ], NULL);
BEGIN
    DELETE FROM orders.debts WHERE order_id = NEW.order_id AND kind <> ALL (owed);
    INSERT INTO orders.debts (order_id, kind) SELECT NEW.order_id, unnest(owed) ON CONFLICT DO NOTHING;
    RETURN NULL;
END
$$;
CREATE FUNCTION orders.wake_checkout() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    UPDATE orders.checkouts SET due_at = now() WHERE order_id = NEW.order_id AND state <> 'closed';
    RETURN NULL;
END
$$;
CREATE FUNCTION stock.list_sale() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    INSERT INTO stock.catalog (sale_id) VALUES (NEW.sale_id) ON CONFLICT DO NOTHING;
    RETURN NULL;
END
$$;
SET default_tablespace = '';
SET default_table_access_method = heap;
CREATE TABLE coupon.coupons (
    code text NOT NULL,
    discount_cents bigint NOT NULL,
    max_uses bigint NOT NULL,
    used bigint DEFAULT 0 NOT NULL,
    max_uses_per_buyer bigint,
    ends_at timestamp with time zone,
    sale_ids text[],
    CONSTRAINT coupons_discount_cents_check CHECK ((discount_cents >= 0)),
    CONSTRAINT never_overused CHECK (((used >= 0) AND (used <= max_uses)))
);
CREATE TABLE coupon.erased (
    order_id text NOT NULL COLLATE pg_catalog."C",
    pseudonym text NOT NULL COLLATE pg_catalog."C"
);
CREATE TABLE coupon.migrations (
    version bigint NOT NULL,
    description text NOT NULL,
    installed_on timestamp with time zone DEFAULT now() NOT NULL,
    success boolean NOT NULL,
    checksum bytea NOT NULL,
    execution_time bigint NOT NULL
);
CREATE TABLE coupon.points (
    order_id text NOT NULL COLLATE pg_catalog."C",
    buyer text NOT NULL COLLATE pg_catalog."C",
    points bigint NOT NULL,
    credited boolean NOT NULL,
    reversed bigint DEFAULT 0 NOT NULL,
    CONSTRAINT points_points_check CHECK ((points >= 0))
);
CREATE TABLE coupon.redemptions (
    order_id text NOT NULL COLLATE pg_catalog."C",
    code text NOT NULL,
    status text NOT NULL,
    discount_cents bigint NOT NULL,
    buyer text COLLATE pg_catalog."C",
    CONSTRAINT redemptions_discount_cents_check CHECK ((discount_cents >= 0)),
    CONSTRAINT redemptions_status_check CHECK ((status = ANY (ARRAY['applied'::text, 'invalid'::text, 'released'::text])))
);
CREATE TABLE gateway.bans (
    pseudonym text NOT NULL COLLATE pg_catalog."C",
    user_id text
);
CREATE TABLE gateway.bans_version (
    version bigint NOT NULL
);
CREATE TABLE gateway.changes (
    id bigint NOT NULL,
    request_id text NOT NULL,
    at timestamp with time zone NOT NULL,
    method text NOT NULL,
    path text NOT NULL,
    body text NOT NULL,
    status integer NOT NULL
);
ALTER TABLE gateway.changes ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME gateway.changes_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE gateway.erased_winners (
    pseudonym text NOT NULL COLLATE pg_catalog."C",
    sale_id text NOT NULL COLLATE pg_catalog."C"
);
CREATE TABLE gateway.migrations (
    version bigint NOT NULL,
    description text NOT NULL,
    installed_on timestamp with time zone DEFAULT now() NOT NULL,
    success boolean NOT NULL,
    checksum bytea NOT NULL,
    execution_time bigint NOT NULL
);
CREATE TABLE gateway.pseudonym_key (
    key text DEFAULT ((gen_random_uuid())::text || (gen_random_uuid())::text) NOT NULL
);
CREATE TABLE gateway.rule_overrides (
    id text NOT NULL,
    record text NOT NULL
);
CREATE TABLE gateway.rules (
    version bigint NOT NULL,
    changed_at timestamp with time zone NOT NULL,
    rules jsonb NOT NULL
);
CREATE TABLE notify.notices (
    id bigint NOT NULL,
    order_id text NOT NULL COLLATE pg_catalog."C",
    kind text NOT NULL,
    buyer text NOT NULL COLLATE pg_catalog."C",
    sale_id text NOT NULL,
    reason text,
    at timestamp with time zone NOT NULL,
    quantity integer,
    amount_cents bigint,
    currency text
);
ALTER TABLE notify.notices ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME notify.notices_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE notify.refund_notices (
    id bigint DEFAULT nextval('notify.notices_id_seq'::regclass) NOT NULL,
    order_id text NOT NULL COLLATE pg_catalog."C",
    buyer text NOT NULL COLLATE pg_catalog."C",
    sale_id text NOT NULL,
    refund_cents bigint NOT NULL,
    at timestamp with time zone NOT NULL,
    quantity integer,
    amount_cents bigint,
    currency text
);
CREATE VIEW notify.all_notices AS
 SELECT notices.id,
    notices.buyer,
    notices.order_id,
    notices.sale_id,
    notices.kind,
    notices.reason,
    NULL::bigint AS refund_cents,
    notices.at,
    notices.quantity,
    notices.amount_cents,
    notices.currency
   FROM notify.notices
UNION ALL
 SELECT refund_notices.id,
    refund_notices.buyer,
    refund_notices.order_id,
    refund_notices.sale_id,
    'paid'::text AS kind,
    NULL::text AS reason,
    refund_notices.refund_cents,
    refund_notices.at,
    refund_notices.quantity,
    refund_notices.amount_cents,
    refund_notices.currency
   FROM notify.refund_notices;
CREATE TABLE notify.erased (
    order_id text NOT NULL COLLATE pg_catalog."C",
    pseudonym text NOT NULL COLLATE pg_catalog."C"
);
CREATE TABLE notify.failed_webhooks (
    notice_id bigint NOT NULL,
    important boolean NOT NULL,
    error text NOT NULL,
    failed_at timestamp with time zone DEFAULT now() NOT NULL
);
CREATE TABLE notify.migrations (
    version bigint NOT NULL,
    description text NOT NULL,
    installed_on timestamp with time zone DEFAULT now() NOT NULL,
    success boolean NOT NULL,
    checksum bytea NOT NULL,
    execution_time bigint NOT NULL
);
CREATE TABLE notify.retention (
    began_at timestamp with time zone NOT NULL
);
CREATE TABLE notify.webhook_pace (
    only_row boolean DEFAULT true NOT NULL,
    free_at timestamp with time zone DEFAULT now() NOT NULL,
    share double precision DEFAULT 1 NOT NULL,
    slowed_at timestamp with time zone DEFAULT '1970-01-01 00:00:00+00'::timestamp with time zone NOT NULL,
    quiet_until timestamp with time zone DEFAULT '1970-01-01 00:00:00+00'::timestamp with time zone NOT NULL,
    CONSTRAINT webhook_pace_only_row_check CHECK (only_row)
);
CREATE TABLE notify.webhooks (
    notice_id bigint NOT NULL,
    important boolean NOT NULL,
    due_at timestamp with time zone DEFAULT now() NOT NULL,
    faults integer DEFAULT 0 NOT NULL,
    refusals integer DEFAULT 0 NOT NULL,
    owed_since timestamp with time zone DEFAULT now() NOT NULL
);
CREATE TABLE orders.checkouts (
    order_id text NOT NULL COLLATE pg_catalog."C",
    state text NOT NULL,
    amount_cents bigint NOT NULL,
    title text NOT NULL,
    return_url text,
    attempt integer DEFAULT 1 NOT NULL,
    session_id text,
    url text,
    payment_id text,
    paid_order boolean DEFAULT false NOT NULL,
    grace interval NOT NULL,
    latest_pay_by timestamp with time zone NOT NULL,
    heard_at timestamp with time zone DEFAULT now() NOT NULL,
    was_cut_off boolean DEFAULT false NOT NULL,
    due_at timestamp with time zone,
    failures integer DEFAULT 0 NOT NULL,
    failing_since timestamp with time zone,
    poll_at timestamp with time zone,
    CONSTRAINT checkouts_state_check CHECK ((state = ANY (ARRAY['opening'::text, 'open'::text, 'charging'::text, 'paid'::text, 'closed'::text])))
);
CREATE TABLE orders.currencies (
    sale_id text NOT NULL COLLATE pg_catalog."C",
    currency text NOT NULL
);
CREATE TABLE orders.debts (
    order_id text NOT NULL COLLATE pg_catalog."C",
    kind text NOT NULL,
    owed_since timestamp with time zone DEFAULT now() NOT NULL,
    attempts integer DEFAULT 0 NOT NULL,
    due_at timestamp with time zone DEFAULT now() NOT NULL
);
CREATE TABLE orders.deleted (
    order_id text NOT NULL COLLATE pg_catalog."C",
    sale_id text NOT NULL COLLATE pg_catalog."C",
    buyer text NOT NULL COLLATE pg_catalog."C",
    quantity integer NOT NULL,
    status text NOT NULL,
    reason text,
    price_cents bigint NOT NULL,
    amount_cents bigint NOT NULL,
    discount_cents bigint NOT NULL,
    refund_cents bigint NOT NULL,
    coupon_code text,
    coupon_status text,
    provider_owed boolean NOT NULL,
    request_id text NOT NULL,
    traceparent text,
    requested_at timestamp with time zone NOT NULL,
    created_at timestamp with time zone NOT NULL,
    pay_by timestamp with time zone NOT NULL
);
CREATE TABLE orders.draw_cursors (
    sale_id text NOT NULL COLLATE pg_catalog."C",
    quantity integer NOT NULL,
    decided_through integer NOT NULL
);
CREATE TABLE orders.draws (
    sale_id text NOT NULL COLLATE pg_catalog."C",
    tag text NOT NULL COLLATE pg_catalog."C",
    draw_at timestamp with time zone NOT NULL,
    commitment text NOT NULL,
    beacon text,
    accepted integer DEFAULT 0 NOT NULL,
    entries integer,
    secret text,
    digest text,
    beacon_value text,
    horizon integer DEFAULT 0 NOT NULL,
    servable integer DEFAULT 0 NOT NULL,
    raised_at timestamp with time zone DEFAULT '-infinity'::timestamp with time zone NOT NULL,
    cutoff integer,
    cut_off_at timestamp with time zone,
    told integer DEFAULT 0 NOT NULL,
    active_until timestamp with time zone DEFAULT 'infinity'::timestamp with time zone NOT NULL
);
CREATE TABLE orders.entries (
    order_id text NOT NULL COLLATE pg_catalog."C",
    sale_id text NOT NULL COLLATE pg_catalog."C",
    number integer NOT NULL,
    buyer text NOT NULL COLLATE pg_catalog."C",
    quantity integer NOT NULL,
    coupon_code text,
    price_cents bigint,
    request_id text NOT NULL,
    requested_at timestamp with time zone NOT NULL,
    CONSTRAINT entries_quantity_check CHECK ((quantity > 0))
);
CREATE TABLE orders.history (
    order_id text NOT NULL COLLATE pg_catalog."C",
    at timestamp with time zone DEFAULT clock_timestamp() NOT NULL,
    status text NOT NULL,
    refund_cents bigint NOT NULL
);
CREATE TABLE orders.lost (
    order_id text NOT NULL COLLATE pg_catalog."C",
    found_at timestamp with time zone DEFAULT now() NOT NULL
);
CREATE TABLE orders.migrations (
    version bigint NOT NULL,
    description text NOT NULL,
    installed_on timestamp with time zone DEFAULT now() NOT NULL,
    success boolean NOT NULL,
    checksum bytea NOT NULL,
    execution_time bigint NOT NULL
);
CREATE TABLE orders.orders (
    order_id text NOT NULL COLLATE pg_catalog."C",
    sale_id text NOT NULL COLLATE pg_catalog."C",
    buyer text NOT NULL COLLATE pg_catalog."C",
    quantity integer NOT NULL,
    status text NOT NULL,
    reason text,
    price_cents bigint NOT NULL,
    amount_cents bigint NOT NULL,
    discount_cents bigint NOT NULL,
    refund_cents bigint DEFAULT 0 NOT NULL,
    coupon_code text,
    coupon_status text,
    provider_owed boolean DEFAULT false NOT NULL,
    request_id text NOT NULL,
    traceparent text,
    requested_at timestamp with time zone NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    pay_by timestamp with time zone NOT NULL,
    CONSTRAINT orders_amount_cents_check CHECK ((amount_cents >= 0)),
    CONSTRAINT orders_check CHECK (((refund_cents >= 0) AND (refund_cents <= amount_cents))),
    CONSTRAINT orders_coupon_status_check CHECK ((coupon_status = ANY (ARRAY['applied'::text, 'deferred'::text, 'invalid'::text, 'released'::text]))),
    CONSTRAINT orders_discount_cents_check CHECK ((discount_cents >= 0)),
    CONSTRAINT orders_quantity_check CHECK ((quantity > 0)),
    CONSTRAINT orders_status_check CHECK ((status = ANY (ARRAY['confirmed'::text, 'paid'::text, 'cancelled'::text, 'expired'::text, 'rejected'::text])))
);
CREATE TABLE orders.outbox (
    id bigint NOT NULL,
    events integer NOT NULL,
    keys text[] NOT NULL,
    payloads text[] NOT NULL,
    published_in bigint DEFAULT 0 NOT NULL,
    claimed_until timestamp with time zone DEFAULT '-infinity'::timestamp with time zone NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL
);
ALTER TABLE ONLY orders.outbox ALTER COLUMN keys SET STORAGE EXTERNAL;
ALTER TABLE ONLY orders.outbox ALTER COLUMN payloads SET STORAGE EXTERNAL;
CREATE TABLE orders.outbox_generation (
    generation bigint NOT NULL
);
ALTER TABLE orders.outbox ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME orders.outbox_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE UNLOGGED TABLE orders.provider_turns (
    only_row boolean DEFAULT true NOT NULL,
    free_at timestamp with time zone DEFAULT now() NOT NULL,
    share double precision DEFAULT 1 NOT NULL,
    slowed_at timestamp with time zone DEFAULT '1970-01-01 00:00:00+00'::timestamp with time zone NOT NULL,
    swept_to timestamp with time zone DEFAULT (now() - '00:01:00'::interval) NOT NULL,
    sweep_at timestamp with time zone DEFAULT now() NOT NULL,
    CONSTRAINT provider_turns_only_row_check CHECK (only_row)
);
CREATE VIEW orders.unresolved_checkouts AS
 SELECT checkouts.order_id,
    checkouts.state,
    checkouts.amount_cents,
    checkouts.title,
    checkouts.return_url,
    checkouts.attempt,
    checkouts.session_id,
    checkouts.url,
    checkouts.payment_id,
    checkouts.paid_order,
    checkouts.grace,
    checkouts.latest_pay_by,
    checkouts.heard_at,
    checkouts.was_cut_off,
    checkouts.due_at,
    checkouts.failures,
    checkouts.failing_since,
    checkouts.poll_at
   FROM orders.checkouts
  WHERE (checkouts.state = ANY (ARRAY['opening'::text, 'open'::text, 'charging'::text]));
CREATE TABLE orders.waiters (
    order_id text NOT NULL COLLATE pg_catalog."C",
    sale_id text NOT NULL COLLATE pg_catalog."C",
    place bigint NOT NULL,
    buyer text NOT NULL COLLATE pg_catalog."C",
    quantity integer NOT NULL,
    coupon_code text,
    price_cents bigint,
    request_id text NOT NULL,
    traceparent text,
    requested_at timestamp with time zone NOT NULL,
    CONSTRAINT waiters_quantity_check CHECK ((quantity > 0))
);
ALTER TABLE orders.waiters ALTER COLUMN place ADD GENERATED BY DEFAULT AS IDENTITY (
    SEQUENCE NAME orders.waiters_place_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE orders.waiting_lists (
    sale_id text NOT NULL COLLATE pg_catalog."C",
    opened_at timestamp with time zone DEFAULT clock_timestamp() NOT NULL
);
CREATE TABLE stock.archive_version (
    version bigint NOT NULL
);
CREATE TABLE stock.catalog (
    sale_id text NOT NULL,
    added_at timestamp with time zone DEFAULT now() NOT NULL
);
CREATE TABLE stock.ledger (
    order_id text NOT NULL COLLATE pg_catalog."C",
    sale_id text NOT NULL COLLATE pg_catalog."C",
    buyer text NOT NULL COLLATE pg_catalog."C",
    quantity integer NOT NULL,
    state text NOT NULL,
    hold text,
    decided_at timestamp with time zone DEFAULT now() NOT NULL,
    CONSTRAINT ledger_quantity_check CHECK ((quantity > 0)),
    CONSTRAINT ledger_state_check CHECK ((state = ANY (ARRAY['sold'::text, 'refused'::text, 'released'::text])))
);
CREATE TABLE stock.migrations (
    version bigint NOT NULL,
    description text NOT NULL,
    installed_on timestamp with time zone DEFAULT now() NOT NULL,
    success boolean NOT NULL,
    checksum bytea NOT NULL,
    execution_time bigint NOT NULL
);
CREATE TABLE stock.purges (
    sale_id text NOT NULL,
    revision bigint NOT NULL,
    due_at timestamp with time zone NOT NULL
);
CREATE TABLE stock.sale_options (
    sale_id text NOT NULL,
    currency text DEFAULT 'CNY'::text NOT NULL,
    max_unpaid_orders integer,
    description text,
    image_url text,
    hidden boolean DEFAULT false NOT NULL,
    draw_at timestamp with time zone,
    beacon text,
    secret text NOT NULL,
    draw_stage text DEFAULT 'empty'::text NOT NULL,
    CONSTRAINT sale_options_draw_stage_check CHECK ((draw_stage = ANY (ARRAY['empty'::text, 'entered'::text, 'closed'::text])))
);
CREATE TABLE stock.sales (
    sale_id text NOT NULL,
    title text NOT NULL,
    price_cents bigint NOT NULL,
    total bigint NOT NULL,
    sold bigint DEFAULT 0 NOT NULL,
    starts_at timestamp with time zone NOT NULL,
    ends_at timestamp with time zone NOT NULL,
    max_per_order integer NOT NULL,
    pay_within_seconds integer NOT NULL,
    captcha boolean NOT NULL,
    frozen boolean DEFAULT false NOT NULL,
    revision bigint DEFAULT 1 NOT NULL,
    epoch bigint DEFAULT 1 NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    epoch_mark text,
    CONSTRAINT never_oversold CHECK (((sold >= 0) AND (sold <= total))),
    CONSTRAINT sales_price_cents_check CHECK ((price_cents >= 0))
);
INSERT INTO coupon.coupons VALUES ('WELCOME', 500, 1000000, 0, NULL, NULL, NULL);
INSERT INTO coupon.coupons VALUES ('KEPT', 300, 5, 1, NULL, NULL, NULL);
INSERT INTO coupon.migrations VALUES (1, 'coupons and points', '2026-12-31 09:49:23.295971+00', true, '\xa50a5aac9514e82123bd78ac66ddd6c0598ca917cf2d30b933a8c0ec585088ee8dfc1cfd650416edd688df0af1f6ee49', 12125335);
INSERT INTO coupon.migrations VALUES (2, 'reversed points', '2026-12-31 09:49:23.309434+00', true, '\x34a03868a9274cca5f5c35258dbcdc732939cc5bf2f6b8f9b192e44ba4ba3786ccbc29f4ff4f7ac641ab4d4cf8a8316d', 1585738);
INSERT INTO coupon.migrations VALUES (3, 'terms and erasure', '2026-12-31 09:49:23.311293+00', true, '\x0242f2e3ec4f67226e299ef626735e5d36383948a374936df71e41a11d39053437ea9ac0af385b1622193998b0bc2cdc', 15210234);
INSERT INTO coupon.points VALUES ('f38917212c45c50f15a3ed76793f8b66', 'paid', 7, true, 0);
INSERT INTO coupon.redemptions VALUES ('f38917212c45c50f15a3ed76793f8b66', 'KEPT', 'applied', 300, NULL);
INSERT INTO gateway.bans VALUES ('erased-7889722265cc1159db9b1278f6096ae0', 'banned');
INSERT INTO gateway.bans_version VALUES (2);
INSERT INTO gateway.changes OVERRIDING SYSTEM VALUE VALUES (1, 'e11e00146e1e000000000001', '2026-12-31 09:49:26.426066+00', 'PATCH', '/admin/v1/rules', '{"adaptive":null,"background":null,"disabled":null,"guards":null,"limits":null,"overload":null,"recommendations":null,"switches":null,"switchesUntil":null,"tracesPerSecond":null,"waitingList":null,"webhooksPerSecond":null}', 200);
INSERT INTO gateway.changes OVERRIDING SYSTEM VALUE VALUES (2, 'e11e00146e1e000000000003', '2026-12-31 09:49:26.436107+00', 'PATCH', '/admin/v1/rules', '{"adaptive":{"redisSlowMs":10000},"guards":{"coupon":{"breaker":{"maxOpenMs":1000,"openMs":1000}},"notify":{"breaker":{"maxOpenMs":1000,"openMs":1000}},"order":{"breaker":{"maxOpenMs":1000,"openMs":1000,"slowMs":2500}},"redisLimits":{"timeoutMs":400},"stock":{"breaker":{"maxOpenMs":1000,"openMs":1000}},"webhook":{"breaker":{"maxOpenMs":1000,"openMs":1000}}},"overload":{"cpuPercent":1000,"queueDelayMs":10000}}', 200);
INSERT INTO gateway.changes OVERRIDING SYSTEM VALUE VALUES (3, 'e11e00146e1e00000000000c', '2026-12-31 09:49:26.885804+00', 'PUT', '/admin/v1/sales/stored', '{"endsAt":"2099-01-01T00:00:00Z","priceCents":1000,"startsAt":"2026-12-31T08:49:26.877218998Z","stock":10,"title":"龙井茶"}', 200);
INSERT INTO gateway.changes OVERRIDING SYSTEM VALUE VALUES (4, 'e11e00146e1e00000000000d', '2026-12-31 09:49:27.092707+00', 'PUT', '/admin/v1/coupons/KEPT', '{"discountCents":300,"maxUses":5}', 200);
INSERT INTO gateway.changes OVERRIDING SYSTEM VALUE VALUES (5, 'e11e00146e1e00000000000e', '2026-12-31 09:49:27.106828+00', 'PUT', '/admin/v1/sales/sale-06a6a1823f60', '{"endsAt":"2026-12-31T10:49:27.095308861Z","priceCents":1000,"startsAt":"2026-12-31T08:49:27.095297254Z","stock":10000,"title":"Test"}', 200);
INSERT INTO gateway.changes OVERRIDING SYSTEM VALUE VALUES (6, 'e11e00146e1e000000000011', '2026-12-31 09:49:27.337296+00', 'PUT', '/admin/v1/sales/stored-draw', '{"currency":"JPY","drawAt":"2098-01-01T00:00:00Z","endsAt":"2099-01-01T00:00:00Z","priceCents":1000,"startsAt":"2026-12-31T08:49:27.325681794Z","stock":10,"title":"Test"}', 200);
INSERT INTO gateway.changes OVERRIDING SYSTEM VALUE VALUES (7, 'e11e00146e1e000000000012', '2026-12-31 09:49:27.341336+00', 'PUT', '/admin/v1/buyers/erased-7889722265cc1159db9b1278f6096ae0/ban', '', 200);
INSERT INTO gateway.changes OVERRIDING SYSTEM VALUE VALUES (8, 'e11e00146e1e000000000016', '2026-12-31 09:49:28.744445+00', 'PATCH', '/admin/v1/rules', '{"limits":{"sales":{"stored":{"count":77,"periodMs":1000}}},"switches":{"postgres":"degraded"}}', 200);
INSERT INTO gateway.changes OVERRIDING SYSTEM VALUE VALUES (9, 'e11e00146e1e000000000017', '2026-12-31 09:49:29.797672+00', 'PATCH', '/admin/v1/rules', '{"switches":{"stock":"degraded"}}', 200);
INSERT INTO gateway.migrations VALUES (1, 'rules', '2026-12-31 09:49:23.377138+00', true, '\x38579ea115b6dffaf2231e43793fd67b830ae0488c2012e87964b437324593d195a72a72a957385bf203ead128dd41eb', 3493483);
INSERT INTO gateway.migrations VALUES (2, 'rule overrides', '2026-12-31 09:49:23.381276+00', true, '\x4f57a56a72ea58359f8d096283c181a19d4772860e9edd7a592bc6b4d5f1b3296a0fe3ebb709c313bd92b8252492ad89', 6765839);
INSERT INTO gateway.migrations VALUES (3, 'bans and changes', '2026-12-31 09:49:23.390728+00', true, '\x622f17d1a3d86d55b753441743933a61ee2130d86efdb60ff9ee22fcb7e4d902264ba5b0529bd95a0c930484c9b6b130', 12814216);
INSERT INTO gateway.pseudonym_key VALUES ('303db222-9c5a-4a2b-b880-76440581256b9ffd95fe-9f25-49d2-9eca-be1ae962e05f');
INSERT INTO gateway.rules VALUES (1, '2026-12-31 09:49:26.431+00', '{"guards": {"kafka": {"rate": null, "breaker": {"openMs": 1000, "probes": 2, "slowMs": 200, "minCalls": 20, "windowMs": 10000, "maxOpenMs": 2000, "slowRatio": null, "errorCount": null, "errorRatio": 0.5, "failureRun": 5, "errorCountWindowMs": 60000}, "retries": 0, "timeoutMs": 500, "maxInFlight": 8192}, "order": {"rate": null, "breaker": {"openMs": 1000, "probes": 2, "slowMs": 2500, "minCalls": 10, "windowMs": 10000, "maxOpenMs": 1000, "slowRatio": 0.5, "errorCount": null, "errorRatio": 0.5, "failureRun": 20, "errorCountWindowMs": 60000}, "retries": 1, "timeoutMs": 3000, "maxInFlight": 1024}, "stock": {"rate": {"count": 100000, "periodMs": 1000, "algorithm": "tokenBucket", "countOnly": false, "maxWaitMs": 0}, "breaker": {"openMs": 1000, "probes": 2, "slowMs": 200, "minCalls": 20, "windowMs": 10000, "maxOpenMs": 1000, "slowRatio": null, "errorCount": null, "errorRatio": 0.5, "failureRun": 20, "errorCountWindowMs": 60000}, "retries": 1, "timeoutMs": 1500, "maxInFlight": 4096}, "coupon": {"rate": null, "breaker": {"openMs": 1000, "probes": 2, "slowMs": 200, "minCalls": 20, "windowMs": 10000, "maxOpenMs": 1000, "slowRatio": null, "errorCount": null, "errorRatio": 0.3, "failureRun": 3, "errorCountWindowMs": 60000}, "retries": 1, "timeoutMs": 1500, "maxInFlight": 512}, "ledger": {"rate": null, "breaker": {"openMs": 1000, "probes": 2, "slowMs": 200, "minCalls": 20, "windowMs": 10000, "maxOpenMs": 2000, "slowRatio": null, "errorCount": null, "errorRatio": 0.5, "failureRun": 5, "errorCountWindowMs": 60000}, "retries": 1, "timeoutMs": 1500, "maxInFlight": 64}, "notify": {"rate": null, "breaker": {"openMs": 1000, "probes": 2, "slowMs": 200, "minCalls": 20, "windowMs": 10000, "maxOpenMs": 1000, "slowRatio": null, "errorCount": null, "errorRatio": 0.5, "failureRun": 3, "errorCountWindowMs": 60000}, "retries": 1, "timeoutMs": 1500, "maxInFlight": 512}, "catalog": {"rate": null, "breaker": {"openMs": 1000, "probes": 2, "slowMs": 200, "minCalls": 20, "windowMs": 10000, "maxOpenMs": 2000, "slowRatio": null, "errorCount": null, "errorRatio": 0.5, "failureRun": 5, "errorCountWindowMs": 60000}, "retries": 1, "timeoutMs": 1500, "maxInFlight": 256}, "webhook": {"rate": null, "breaker": {"openMs": 1000, "probes": 2, "slowMs": 200, "minCalls": 20, "windowMs": 10000, "maxOpenMs": 1000, "slowRatio": null, "errorCount": null, "errorRatio": 0.5, "failureRun": 3, "errorCountWindowMs": 60000}, "retries": 0, "timeoutMs": 1500, "maxInFlight": 64}, "postgres": {"rate": null, "breaker": {"openMs": 1000, "probes": 2, "slowMs": 200, "minCalls": 20, "windowMs": 10000, "maxOpenMs": 2000, "slowRatio": null, "errorCount": null, "errorRatio": 0.5, "failureRun": 5, "errorCountWindowMs": 60000}, "retries": 0, "timeoutMs": 500, "maxInFlight": 1024}, "redisStock": {"rate": null, "breaker": {"openMs": 1000, "probes": 2, "slowMs": 200, "minCalls": 20, "windowMs": 10000, "maxOpenMs": 2000, "slowRatio": null, "errorCount": null, "errorRatio": 0.5, "failureRun": 5, "errorCountWindowMs": 60000}, "retries": 0, "timeoutMs": 500, "maxInFlight": 4096}, "orderStatus": {"rate": null, "breaker": {"openMs": 1000, "probes": 2, "slowMs": 200, "minCalls": 20, "windowMs": 10000, "maxOpenMs": 2000, "slowRatio": null, "errorCount": null, "errorRatio": 0.5, "failureRun": 5, "errorCountWindowMs": 60000}, "retries": 1, "timeoutMs": 3000, "maxInFlight": 2048}, "redisLimits": {"rate": null, "breaker": {"openMs": 1000, "probes": 2, "slowMs": 200, "minCalls": 20, "windowMs": 10000, "maxOpenMs": 2000, "slowRatio": null, "errorCount": null, "errorRatio": 0.2, "failureRun": 5, "errorCountWindowMs": 60000}, "retries": 0, "timeoutMs": 400, "maxInFlight": 8192}, "postgresReplica": {"rate": null, "breaker": {"openMs": 1000, "probes": 2, "slowMs": 200, "minCalls": 20, "windowMs": 10000, "maxOpenMs": 2000, "slowRatio": null, "errorCount": null, "errorRatio": 0.5, "failureRun": 5, "errorCountWindowMs": 60000}, "retries": 0, "timeoutMs": 500, "maxInFlight": 1024}}, "limits": {"user": {"count": 1, "periodMs": 60000, "algorithm": "tokenBucket", "countOnly": false, "maxWaitMs": 0}, "sales": {}, "total": {"burst": 20000, "count": 100000, "periodMs": 1000, "algorithm": "tokenBucket", "countOnly": false, "maxWaitMs": 0}, "repeat": {"count": 10, "periodMs": 10000, "algorithm": "tokenBucket", "countOnly": false, "maxWaitMs": 0}, "signIn": {"count": 20000, "periodMs": 1000, "algorithm": "tokenBucket", "countOnly": false, "maxWaitMs": 0}, "classes": {"vip": {"count": 5, "periodMs": 60000, "algorithm": "tokenBucket", "countOnly": false, "maxWaitMs": 0}}, "product": {"burst": 1000, "count": 5000, "periodMs": 1000, "algorithm": "tokenBucket", "countOnly": false, "maxWaitMs": 0}, "streams": 10000, "buyerRoutes": {"count": 20, "periodMs": 1000, "algorithm": "tokenBucket", "countOnly": false, "maxWaitMs": 0}, "publicRoutes": {"count": 50000, "periodMs": 1000, "algorithm": "tokenBucket", "countOnly": false, "maxWaitMs": 0}, "streamsPerBuyer": 4}, "version": 1, "adaptive": {"cut": 0.3, "floor": 0.2, "maxBacklog": 10000, "redisSlowMs": 10000}, "disabled": [], "overload": {"rate": {"count": 200000, "periodMs": 1000, "algorithm": "tokenBucket", "countOnly": false, "maxWaitMs": 0}, "memoryMb": 1024, "cpuPercent": 1000, "maxInFlight": 8192, "queueDelayMs": 10000}, "switches": {"quote": "auto", "stock": "auto", "coupon": "auto", "notify": "auto", "points": "auto", "tierL2": "auto", "tierL3": "auto", "captcha": "auto", "postgres": "auto", "stockDisplay": "auto", "recommendations": "auto"}, "background": {"pace": {"burst": 3, "count": 25, "periodMs": 1000, "algorithm": "tokenBucket", "countOnly": false, "maxWaitMs": 1000}, "batch": 500}, "waitingList": {"max": 10000, "min": 100, "perUnit": 2}, "switchesUntil": {}, "recommendations": {"offAbove": 0.8, "expectedPerSecond": null}, "tracesPerSecond": 20, "webhooksPerSecond": 30}');
INSERT INTO gateway.rules VALUES (2, '2026-12-31 09:49:28.739+00', '{"guards": {"kafka": {"rate": null, "breaker": {"openMs": 1000, "probes": 2, "slowMs": 200, "minCalls": 20, "windowMs": 10000, "maxOpenMs": 2000, "slowRatio": null, "errorCount": null, "errorRatio": 0.5, "failureRun": 5, "errorCountWindowMs": 60000}, "retries": 0, "timeoutMs": 500, "maxInFlight": 8192}, "order": {"rate": null, "breaker": {"openMs": 1000, "probes": 2, "slowMs": 2500, "minCalls": 10, "windowMs": 10000, "maxOpenMs": 1000, "slowRatio": 0.5, "errorCount": null, "errorRatio": 0.5, "failureRun": 20, "errorCountWindowMs": 60000}, "retries": 1, "timeoutMs": 3000, "maxInFlight": 1024}, "stock": {"rate": {"count": 100000, "periodMs": 1000, "algorithm": "tokenBucket", "countOnly": false, "maxWaitMs": 0}, "breaker": {"openMs": 1000, "probes": 2, "slowMs": 200, "minCalls": 20, "windowMs": 10000, "maxOpenMs": 1000, "slowRatio": null, "errorCount": null, "errorRatio": 0.5, "failureRun": 20, "errorCountWindowMs": 60000}, "retries": 1, "timeoutMs": 1500, "maxInFlight": 4096}, "coupon": {"rate": null, "breaker": {"openMs": 1000, "probes": 2, "slowMs": 200, "minCalls": 20, "windowMs": 10000, "maxOpenMs": 1000, "slowRatio": null, "errorCount": null, "errorRatio": 0.3, "failureRun": 3, "errorCountWindowMs": 60000}, "retries": 1, "timeoutMs": 1500, "maxInFlight": 512}, "ledger": {"rate": null, "breaker": {"openMs": 1000, "probes": 2, "slowMs": 200, "minCalls": 20, "windowMs": 10000, "maxOpenMs": 2000, "slowRatio": null, "errorCount": null, "errorRatio": 0.5, "failureRun": 5, "errorCountWindowMs": 60000}, "retries": 1, "timeoutMs": 1500, "maxInFlight": 64}, "notify": {"rate": null, "breaker": {"openMs": 1000, "probes": 2, "slowMs": 200, "minCalls": 20, "windowMs": 10000, "maxOpenMs": 1000, "slowRatio": null, "errorCount": null, "errorRatio": 0.5, "failureRun": 3, "errorCountWindowMs": 60000}, "retries": 1, "timeoutMs": 1500, "maxInFlight": 512}, "catalog": {"rate": null, "breaker": {"openMs": 1000, "probes": 2, "slowMs": 200, "minCalls": 20, "windowMs": 10000, "maxOpenMs": 2000, "slowRatio": null, "errorCount": null, "errorRatio": 0.5, "failureRun": 5, "errorCountWindowMs": 60000}, "retries": 1, "timeoutMs": 1500, "maxInFlight": 256}, "webhook": {"rate": null, "breaker": {"openMs": 1000, "probes": 2, "slowMs": 200, "minCalls": 20, "windowMs": 10000, "maxOpenMs": 1000, "slowRatio": null, "errorCount": null, "errorRatio": 0.5, "failureRun": 3, "errorCountWindowMs": 60000}, "retries": 0, "timeoutMs": 1500, "maxInFlight": 64}, "postgres": {"rate": null, "breaker": {"openMs": 1000, "probes": 2, "slowMs": 200, "minCalls": 20, "windowMs": 10000, "maxOpenMs": 2000, "slowRatio": null, "errorCount": null, "errorRatio": 0.5, "failureRun": 5, "errorCountWindowMs": 60000}, "retries": 0, "timeoutMs": 500, "maxInFlight": 1024}, "redisStock": {"rate": null, "breaker": {"openMs": 1000, "probes": 2, "slowMs": 200, "minCalls": 20, "windowMs": 10000, "maxOpenMs": 2000, "slowRatio": null, "errorCount": null, "errorRatio": 0.5, "failureRun": 5, "errorCountWindowMs": 60000}, "retries": 0, "timeoutMs": 500, "maxInFlight": 4096}, "orderStatus": {"rate": null, "breaker": {"openMs": 1000, "probes": 2, "slowMs": 200, "minCalls": 20, "windowMs": 10000, "maxOpenMs": 2000, "slowRatio": null, "errorCount": null, "errorRatio": 0.5, "failureRun": 5, "errorCountWindowMs": 60000}, "retries": 1, "timeoutMs": 3000, "maxInFlight": 2048}, "redisLimits": {"rate": null, "breaker": {"openMs": 1000, "probes": 2, "slowMs": 200, "minCalls": 20, "windowMs": 10000, "maxOpenMs": 2000, "slowRatio": null, "errorCount": null, "errorRatio": 0.2, "failureRun": 5, "errorCountWindowMs": 60000}, "retries": 0, "timeoutMs": 400, "maxInFlight": 8192}, "postgresReplica": {"rate": null, "breaker": {"openMs": 1000, "probes": 2, "slowMs": 200, "minCalls": 20, "windowMs": 10000, "maxOpenMs": 2000, "slowRatio": null, "errorCount": null, "errorRatio": 0.5, "failureRun": 5, "errorCountWindowMs": 60000}, "retries": 0, "timeoutMs": 500, "maxInFlight": 1024}}, "limits": {"user": {"count": 1, "periodMs": 60000, "algorithm": "tokenBucket", "countOnly": false, "maxWaitMs": 0}, "sales": {"stored": {"count": 77, "periodMs": 1000, "algorithm": "tokenBucket", "countOnly": false, "maxWaitMs": 0}}, "total": {"burst": 20000, "count": 100000, "periodMs": 1000, "algorithm": "tokenBucket", "countOnly": false, "maxWaitMs": 0}, "repeat": {"count": 10, "periodMs": 10000, "algorithm": "tokenBucket", "countOnly": false, "maxWaitMs": 0}, "signIn": {"count": 20000, "periodMs": 1000, "algorithm": "tokenBucket", "countOnly": false, "maxWaitMs": 0}, "classes": {"vip": {"count": 5, "periodMs": 60000, "algorithm": "tokenBucket", "countOnly": false, "maxWaitMs": 0}}, "product": {"burst": 1000, "count": 5000, "periodMs": 1000, "algorithm": "tokenBucket", "countOnly": false, "maxWaitMs": 0}, "streams": 10000, "buyerRoutes": {"count": 20, "periodMs": 1000, "algorithm": "tokenBucket", "countOnly": false, "maxWaitMs": 0}, "publicRoutes": {"count": 50000, "periodMs": 1000, "algorithm": "tokenBucket", "countOnly": false, "maxWaitMs": 0}, "streamsPerBuyer": 4}, "version": 2, "adaptive": {"cut": 0.3, "floor": 0.2, "maxBacklog": 10000, "redisSlowMs": 10000}, "disabled": [], "overload": {"rate": {"count": 200000, "periodMs": 1000, "algorithm": "tokenBucket", "countOnly": false, "maxWaitMs": 0}, "memoryMb": 1024, "cpuPercent": 1000, "maxInFlight": 8192, "queueDelayMs": 10000}, "switches": {"quote": "auto", "stock": "auto", "coupon": "auto", "notify": "auto", "points": "auto", "tierL2": "auto", "tierL3": "auto", "captcha": "auto", "postgres": "degraded", "stockDisplay": "auto", "recommendations": "auto"}, "background": {"pace": {"burst": 3, "count": 25, "periodMs": 1000, "algorithm": "tokenBucket", "countOnly": false, "maxWaitMs": 1000}, "batch": 500}, "waitingList": {"max": 10000, "min": 100, "perUnit": 2}, "switchesUntil": {}, "recommendations": {"offAbove": 0.8, "expectedPerSecond": null}, "tracesPerSecond": 20, "webhooksPerSecond": 30}');
INSERT INTO gateway.rules VALUES (3, '2026-12-31 09:49:29.794+00', '{"guards": {"kafka": {"rate": null, "breaker": {"openMs": 1000, "probes": 2, "slowMs": 200, "minCalls": 20, "windowMs": 10000, "maxOpenMs": 2000, "slowRatio": null, "errorCount": null, "errorRatio": 0.5, "failureRun": 5, "errorCountWindowMs": 60000}, "retries": 0, "timeoutMs": 500, "maxInFlight": 8192}, "order": {"rate": null, "breaker": {"openMs": 1000, "probes": 2, "slowMs": 2500, "minCalls": 10, "windowMs": 10000, "maxOpenMs": 1000, "slowRatio": 0.5, "errorCount": null, "errorRatio": 0.5, "failureRun": 20, "errorCountWindowMs": 60000}, "retries": 1, "timeoutMs": 3000, "maxInFlight": 1024}, "stock": {"rate": {"count": 100000, "periodMs": 1000, "algorithm": "tokenBucket", "countOnly": false, "maxWaitMs": 0}, "breaker": {"openMs": 1000, "probes": 2, "slowMs": 200, "minCalls": 20, "windowMs": 10000, "maxOpenMs": 1000, "slowRatio": null, "errorCount": null, "errorRatio": 0.5, "failureRun": 20, "errorCountWindowMs": 60000}, "retries": 1, "timeoutMs": 1500, "maxInFlight": 4096}, "coupon": {"rate": null, "breaker": {"openMs": 1000, "probes": 2, "slowMs": 200, "minCalls": 20, "windowMs": 10000, "maxOpenMs": 1000, "slowRatio": null, "errorCount": null, "errorRatio": 0.3, "failureRun": 3, "errorCountWindowMs": 60000}, "retries": 1, "timeoutMs": 1500, "maxInFlight": 512}, "ledger": {"rate": null, "breaker": {"openMs": 1000, "probes": 2, "slowMs": 200, "minCalls": 20, "windowMs": 10000, "maxOpenMs": 2000, "slowRatio": null, "errorCount": null, "errorRatio": 0.5, "failureRun": 5, "errorCountWindowMs": 60000}, "retries": 1, "timeoutMs": 1500, "maxInFlight": 64}, "notify": {"rate": null, "breaker": {"openMs": 1000, "probes": 2, "slowMs": 200, "minCalls": 20, "windowMs": 10000, "maxOpenMs": 1000, "slowRatio": null, "errorCount": null, "errorRatio": 0.5, "failureRun": 3, "errorCountWindowMs": 60000}, "retries": 1, "timeoutMs": 1500, "maxInFlight": 512}, "catalog": {"rate": null, "breaker": {"openMs": 1000, "probes": 2, "slowMs": 200, "minCalls": 20, "windowMs": 10000, "maxOpenMs": 2000, "slowRatio": null, "errorCount": null, "errorRatio": 0.5, "failureRun": 5, "errorCountWindowMs": 60000}, "retries": 1, "timeoutMs": 1500, "maxInFlight": 256}, "webhook": {"rate": null, "breaker": {"openMs": 1000, "probes": 2, "slowMs": 200, "minCalls": 20, "windowMs": 10000, "maxOpenMs": 1000, "slowRatio": null, "errorCount": null, "errorRatio": 0.5, "failureRun": 3, "errorCountWindowMs": 60000}, "retries": 0, "timeoutMs": 1500, "maxInFlight": 64}, "postgres": {"rate": null, "breaker": {"openMs": 1000, "probes": 2, "slowMs": 200, "minCalls": 20, "windowMs": 10000, "maxOpenMs": 2000, "slowRatio": null, "errorCount": null, "errorRatio": 0.5, "failureRun": 5, "errorCountWindowMs": 60000}, "retries": 0, "timeoutMs": 500, "maxInFlight": 1024}, "redisStock": {"rate": null, "breaker": {"openMs": 1000, "probes": 2, "slowMs": 200, "minCalls": 20, "windowMs": 10000, "maxOpenMs": 2000, "slowRatio": null, "errorCount": null, "errorRatio": 0.5, "failureRun": 5, "errorCountWindowMs": 60000}, "retries": 0, "timeoutMs": 500, "maxInFlight": 4096}, "orderStatus": {"rate": null, "breaker": {"openMs": 1000, "probes": 2, "slowMs": 200, "minCalls": 20, "windowMs": 10000, "maxOpenMs": 2000, "slowRatio": null, "errorCount": null, "errorRatio": 0.5, "failureRun": 5, "errorCountWindowMs": 60000}, "retries": 1, "timeoutMs": 3000, "maxInFlight": 2048}, "redisLimits": {"rate": null, "breaker": {"openMs": 1000, "probes": 2, "slowMs": 200, "minCalls": 20, "windowMs": 10000, "maxOpenMs": 2000, "slowRatio": null, "errorCount": null, "errorRatio": 0.2, "failureRun": 5, "errorCountWindowMs": 60000}, "retries": 0, "timeoutMs": 400, "maxInFlight": 8192}, "postgresReplica": {"rate": null, "breaker": {"openMs": 1000, "probes": 2, "slowMs": 200, "minCalls": 20, "windowMs": 10000, "maxOpenMs": 2000, "slowRatio": null, "errorCount": null, "errorRatio": 0.5, "failureRun": 5, "errorCountWindowMs": 60000}, "retries": 0, "timeoutMs": 500, "maxInFlight": 1024}}, "limits": {"user": {"count": 1, "periodMs": 60000, "algorithm": "tokenBucket", "countOnly": false, "maxWaitMs": 0}, "sales": {"stored": {"count": 77, "periodMs": 1000, "algorithm": "tokenBucket", "countOnly": false, "maxWaitMs": 0}}, "total": {"burst": 20000, "count": 100000, "periodMs": 1000, "algorithm": "tokenBucket", "countOnly": false, "maxWaitMs": 0}, "repeat": {"count": 10, "periodMs": 10000, "algorithm": "tokenBucket", "countOnly": false, "maxWaitMs": 0}, "signIn": {"count": 20000, "periodMs": 1000, "algorithm": "tokenBucket", "countOnly": false, "maxWaitMs": 0}, "classes": {"vip": {"count": 5, "periodMs": 60000, "algorithm": "tokenBucket", "countOnly": false, "maxWaitMs": 0}}, "product": {"burst": 1000, "count": 5000, "periodMs": 1000, "algorithm": "tokenBucket", "countOnly": false, "maxWaitMs": 0}, "streams": 10000, "buyerRoutes": {"count": 20, "periodMs": 1000, "algorithm": "tokenBucket", "countOnly": false, "maxWaitMs": 0}, "publicRoutes": {"count": 50000, "periodMs": 1000, "algorithm": "tokenBucket", "countOnly": false, "maxWaitMs": 0}, "streamsPerBuyer": 4}, "version": 3, "adaptive": {"cut": 0.3, "floor": 0.2, "maxBacklog": 10000, "redisSlowMs": 10000}, "disabled": [], "overload": {"rate": {"count": 200000, "periodMs": 1000, "algorithm": "tokenBucket", "countOnly": false, "maxWaitMs": 0}, "memoryMb": 1024, "cpuPercent": 1000, "maxInFlight": 8192, "queueDelayMs": 10000}, "switches": {"quote": "auto", "stock": "degraded", "coupon": "auto", "notify": "auto", "points": "auto", "tierL2": "auto", "tierL3": "auto", "captcha": "auto", "postgres": "degraded", "stockDisplay": "auto", "recommendations": "auto"}, "background": {"pace": {"burst": 3, "count": 25, "periodMs": 1000, "algorithm": "tokenBucket", "countOnly": false, "maxWaitMs": 1000}, "batch": 500}, "waitingList": {"max": 10000, "min": 100, "perUnit": 2}, "switchesUntil": {}, "recommendations": {"offAbove": 0.8, "expectedPerSecond": null}, "tracesPerSecond": 20, "webhooksPerSecond": 30}');
INSERT INTO notify.migrations VALUES (1, 'notices', '2026-12-31 09:49:23.411704+00', true, '\xe21ceebc40d863eec03a52e658e93bb54f524075124d2ca3aaa0abe167897904947cff8afb41146abde3b13617582d60', 20570882);
INSERT INTO notify.migrations VALUES (2, 'refunds and failed webhooks', '2026-12-31 09:49:23.433294+00', true, '\xf19f7ee7a0d3b3aecf3b760241321b979b511f7a1e1590856d4c31b938bb52d09f7ae15dec9a849abf1616ba115cc0eb', 16368549);
INSERT INTO notify.migrations VALUES (3, 'amounts erasure and retention', '2026-12-31 09:49:23.449987+00', true, '\x4834701dd932cfc9712d7372dbfbf6d6f0a42ae4955696ecf43ea3d81e553925732aa103b3156d1faa028253a1c4b239', 6565833);
INSERT INTO notify.notices OVERRIDING SYSTEM VALUE VALUES (1, '8ce60e2c71b77cf26cb7fee18d0c36dc', 'confirmed', 'buyer-9f43e06c0a43', 'sale-06a6a1823f60', NULL, '2026-12-31 09:49:27.275894+00', 1, 1000, 'CNY');
INSERT INTO notify.notices OVERRIDING SYSTEM VALUE VALUES (2, 'f38917212c45c50f15a3ed76793f8b66', 'confirmed', 'paid', 'stored', NULL, '2026-12-31 09:49:27.502254+00', 1, 700, 'CNY');
INSERT INTO notify.notices OVERRIDING SYSTEM VALUE VALUES (3, 'f38917212c45c50f15a3ed76793f8b66', 'paid', 'paid', 'stored', NULL, '2026-12-31 09:49:27.527788+00', 1, 700, 'CNY');
INSERT INTO notify.retention VALUES ('2026-12-31 09:49:23.449987+00');
INSERT INTO notify.webhook_pace VALUES (true, '2026-12-31 09:49:23.411704+00', 1, '1970-01-01 00:00:00+00', '1970-01-01 00:00:00+00');
INSERT INTO orders.draws VALUES ('stored-draw', 'fe027996c11e', '2098-01-01 00:00:00+00', '84f75d108309faca86fc55360b0e2c72cc19d1e016b1f56d477ce1e83c739a38', NULL, 1, NULL, NULL, NULL, NULL, 0, 0, '-infinity', NULL, NULL, 0, 'infinity');
INSERT INTO orders.entries VALUES ('fe027996c11ee70e3ccb8d3149a6ea1f', 'stored-draw', 1, 'entrant', 1, NULL, NULL, 'e11ee733daa2000000000001', '2026-12-31 09:49:27.343035+00');
INSERT INTO orders.history VALUES ('f38917212c45c50f15a3ed76793f8b66', '2026-12-31 09:49:27.527393+00', 'paid', 0);
INSERT INTO orders.history VALUES ('50c252d23eb649beb1c5ac1cacc90183', '2026-12-31 09:49:28.600271+00', 'cancelled', 0);
INSERT INTO orders.migrations VALUES (1, 'orders and outbox', '2026-12-31 09:49:23.036016+00', true, '\x121cb7e0fc6f711166a0050ddb4d6d97a58aa303a852d67e919a459522a25e3dc655df4180660ade65c7d518b19ce3c2', 11253284);
INSERT INTO orders.migrations VALUES (2, 'debts', '2026-12-31 09:49:23.047753+00', true, '\x991b24c33692e0960f90ad43f4ba7aefdae0c421a86e97da32859f611f5fcde7a8da4afb27c60a92abe436becd697bce', 5568766);
INSERT INTO orders.migrations VALUES (3, 'waiting list and lost orders', '2026-12-31 09:49:23.053588+00', true, '\x14e5ee22944fc5dfddeb1ab8f5c49811aa1e1e89dd0f742a9b0167e44c1a4f211f652008cf27366299bf33bc5bb02475', 7809955);
INSERT INTO orders.migrations VALUES (4, 'draws', '2026-12-31 09:49:23.062624+00', true, '\xc6ce6e7093af71285fe9e0a96b1849dcfa01fb8afe6f48f0608ccc266379c76cf079571a7a71ece05ace3ddd4cddd179', 14760477);
INSERT INTO orders.migrations VALUES (5, 'checkouts', '2026-12-31 09:49:23.077752+00', true, '\xac2c0a2f8e08b1a8475f1fa4cf3ed7637c30b56ff764c2d0b78fdf01ff20e8debd9d8b2ef6044448297a294846cb476c', 12681960);
INSERT INTO orders.migrations VALUES (6, 'back office', '2026-12-31 09:49:23.090858+00', true, '\xb599b6df6ce17df4e435ffaabf8eada40c105b3066ddfda42f7cf1b2ff7bf544c09168cf66272e7fbb033bf74fa04324', 9990655);
INSERT INTO orders.orders VALUES ('8ce60e2c71b77cf26cb7fee18d0c36dc', 'sale-06a6a1823f60', 'buyer-9f43e06c0a43', 1, 'confirmed', NULL, 1000, 1000, 0, 0, NULL, NULL, false, 'e11ee733daa2000000000000', '00-e8b73c3e37974f8214db8243f08bcd84-a65b9021f107f334-01', '2026-12-31 09:49:27.167768+00', '2026-12-31 09:49:27.273048+00', '2026-12-31 10:04:27.273048+00');
INSERT INTO orders.orders VALUES ('f38917212c45c50f15a3ed76793f8b66', 'stored', 'paid', 1, 'paid', NULL, 1000, 700, 300, 0, 'KEPT', 'applied', false, 'e11ee733daa2000000000002', '00-d3f7fdf8318b1007b16243bd086b0ace-1da4023fbe8099f6-01', '2026-12-31 09:49:27.365362+00', '2026-12-31 09:49:27.500695+00', '2026-12-31 10:04:27.500695+00');
INSERT INTO orders.orders VALUES ('50c252d23eb649beb1c5ac1cacc90183', 'stored', 'cancelled', 1, 'cancelled', NULL, 1000, 1000, 0, 0, NULL, NULL, false, 'e11ee733daa2000000000003', '00-73a7bc92dd0bb12c0eeda07dbcef2eac-1f0c8289f14f9063-01', '2026-12-31 09:49:28.436416+00', '2026-12-31 09:49:28.523802+00', '2026-12-31 10:04:28.523802+00');
INSERT INTO orders.outbox OVERRIDING SYSTEM VALUE VALUES (1, 1, '{8ce60e2c71b77cf26cb7fee18d0c36dc}', '{"{\"orderId\":\"8ce60e2c71b77cf26cb7fee18d0c36dc\",\"saleId\":\"sale-06a6a1823f60\",\"buyer\":\"buyer-9f43e06c0a43\",\"quantity\":1,\"status\":\"confirmed\",\"amountCents\":1000,\"at\":\"2026-12-31T09:49:27.275894667Z\",\"origin\":{\"requestId\":\"e11ee733daa2000000000000\",\"traceparent\":\"00-e8b73c3e37974f8214db8243f08bcd84-a65b9021f107f334-01\"}}"}', 2, '2026-12-31 09:49:28.279132+00', '2026-12-31 09:49:27.273048+00');
INSERT INTO orders.outbox OVERRIDING SYSTEM VALUE VALUES (2, 1, '{f38917212c45c50f15a3ed76793f8b66}', '{"{\"orderId\":\"f38917212c45c50f15a3ed76793f8b66\",\"saleId\":\"stored\",\"buyer\":\"paid\",\"quantity\":1,\"status\":\"confirmed\",\"amountCents\":700,\"couponCode\":\"KEPT\",\"at\":\"2026-12-31T09:49:27.502254007Z\",\"origin\":{\"requestId\":\"e11ee733daa2000000000002\",\"traceparent\":\"00-d3f7fdf8318b1007b16243bd086b0ace-1da4023fbe8099f6-01\"}}"}', 2, '2026-12-31 09:49:28.503576+00', '2026-12-31 09:49:27.500695+00');
INSERT INTO orders.outbox OVERRIDING SYSTEM VALUE VALUES (3, 1, '{f38917212c45c50f15a3ed76793f8b66}', '{"{\"orderId\":\"f38917212c45c50f15a3ed76793f8b66\",\"saleId\":\"stored\",\"buyer\":\"paid\",\"quantity\":1,\"status\":\"paid\",\"amountCents\":700,\"couponCode\":\"KEPT\",\"at\":\"2026-12-31T09:49:27.527788959Z\",\"origin\":{\"requestId\":\"e11e61194fd8000000000008\",\"traceparent\":\"00-46e6c05fa11e4a348c082d4b6c3082e9-edb22010d2d0aa24-01\"}}"}', 2, '2026-12-31 09:49:28.668663+00', '2026-12-31 09:49:27.525037+00');
INSERT INTO orders.outbox OVERRIDING SYSTEM VALUE VALUES (4, 1, '{50c252d23eb649beb1c5ac1cacc90183}', '{"{\"orderId\":\"50c252d23eb649beb1c5ac1cacc90183\",\"saleId\":\"stored\",\"buyer\":\"cancelled\",\"quantity\":1,\"status\":\"confirmed\",\"amountCents\":1000,\"at\":\"2026-12-31T09:49:28.525226913Z\",\"origin\":{\"requestId\":\"e11ee733daa2000000000003\",\"traceparent\":\"00-73a7bc92dd0bb12c0eeda07dbcef2eac-1f0c8289f14f9063-01\"}}"}', 2, '2026-12-31 09:49:29.526617+00', '2026-12-31 09:49:28.523802+00');
INSERT INTO orders.outbox OVERRIDING SYSTEM VALUE VALUES (5, 1, '{50c252d23eb649beb1c5ac1cacc90183}', '{"{\"orderId\":\"50c252d23eb649beb1c5ac1cacc90183\",\"saleId\":\"stored\",\"buyer\":\"cancelled\",\"quantity\":1,\"status\":\"cancelled\",\"amountCents\":1000,\"at\":\"2026-12-31T09:49:28.600622070Z\",\"origin\":{\"requestId\":\"e11e61194fd8000000000010\",\"traceparent\":\"00-f1f43d5bdc5bb8546a3d49688e15f7e1-7de80999be05a3e6-01\"}}"}', 2, '2026-12-31 09:49:29.695661+00', '2026-12-31 09:49:28.596125+00');
INSERT INTO orders.outbox_generation VALUES (2);
INSERT INTO orders.waiters VALUES ('cba01e1ca932bb4fbd0fe19cca0815a0', 'stored', 1, 'waiting', 1, NULL, NULL, 'e11ee733daa2000000000006', '00-2f351acd317162a20209da44f063b566-0ff10c94e227604c-01', '2026-12-31 09:49:30.802685+00');
INSERT INTO orders.waiting_lists VALUES ('stored', '2026-12-31 09:49:30.808611+00');
INSERT INTO stock.archive_version VALUES (0);
INSERT INTO stock.catalog VALUES ('demo-phone', '2026-12-31 09:49:23.804456+00');
INSERT INTO stock.catalog VALUES ('demo-sneakers', '2026-12-31 09:49:23.823094+00');
INSERT INTO stock.catalog VALUES ('demo-tea', '2026-12-31 09:49:23.830327+00');
INSERT INTO stock.catalog VALUES ('demo-concert', '2026-12-31 09:49:23.83424+00');
INSERT INTO stock.catalog VALUES ('demo-draw-261231-09', '2026-12-31 09:49:23.839577+00');
INSERT INTO stock.catalog VALUES ('stored', '2026-12-31 09:49:26.879314+00');
INSERT INTO stock.catalog VALUES ('sale-06a6a1823f60', '2026-12-31 09:49:27.097627+00');
INSERT INTO stock.catalog VALUES ('stored-draw', '2026-12-31 09:49:27.327732+00');
INSERT INTO stock.ledger VALUES ('8ce60e2c71b77cf26cb7fee18d0c36dc', 'sale-06a6a1823f60', 'buyer-9f43e06c0a43', 1, 'sold', '{"purchase":{"orderId":"8ce60e2c71b77cf26cb7fee18d0c36dc","saleId":"sale-06a6a1823f60","buyer":"buyer-9f43e06c0a43","quantity":1,"requestedAt":"2026-12-31T09:49:27.167768321Z","origin":{"requestId":"e11ee733daa2000000000000","traceparent":"00-e8b73c3e37974f8214db8243f08bcd84-a65b9021f107f334-01"}},"terms":{"epoch":1,"priceCents":1000,"payWithinSeconds":900}}', '2026-12-31 09:49:27.265095+00');
INSERT INTO stock.ledger VALUES ('f38917212c45c50f15a3ed76793f8b66', 'stored', 'paid', 1, 'sold', '{"purchase":{"orderId":"f38917212c45c50f15a3ed76793f8b66","saleId":"stored","buyer":"paid","quantity":1,"couponCode":"KEPT","requestedAt":"2026-12-31T09:49:27.365362534Z","origin":{"requestId":"e11ee733daa2000000000002","traceparent":"00-d3f7fdf8318b1007b16243bd086b0ace-1da4023fbe8099f6-01"}},"terms":{"epoch":1,"priceCents":1000,"payWithinSeconds":900}}', '2026-12-31 09:49:27.487494+00');
INSERT INTO stock.ledger VALUES ('50c252d23eb649beb1c5ac1cacc90183', 'stored', 'cancelled', 1, 'released', '{"purchase":{"orderId":"50c252d23eb649beb1c5ac1cacc90183","saleId":"stored","buyer":"cancelled","quantity":1,"requestedAt":"2026-12-31T09:49:28.436416089Z","origin":{"requestId":"e11ee733daa2000000000003","traceparent":"00-73a7bc92dd0bb12c0eeda07dbcef2eac-1f0c8289f14f9063-01"}},"terms":{"epoch":1,"priceCents":1000,"payWithinSeconds":900}}', '2026-12-31 09:49:28.518924+00');
INSERT INTO stock.migrations VALUES (1, 'sales and ledger', '2026-12-31 09:49:23.337611+00', true, '\x22ced0063dabea2ac177c53922f0807657e8ca91e36d4eed5e624eb0f2171f00bf4dcd3a392ba068d452a5713d415bd3', 11945269);
INSERT INTO stock.migrations VALUES (2, 'one epoch per loss', '2026-12-31 09:49:23.350951+00', true, '\x25b2d892ca2e4d04f6ce274f9eeacb37e7877632add9561117f947f3853d2dfcc63ea4cdd0acfb7368af0505be29d8b4', 1578878);
INSERT INTO stock.migrations VALUES (3, 'sale options', '2026-12-31 09:49:23.353462+00', true, '\xd9377bc32917344b626861e4c704edbc7e91edf2c5d1ddddc837c9cf4d416dd95c9fc6d67d1bd519a7ec601866f2a91d', 4301630);
INSERT INTO stock.migrations VALUES (4, 'catalog', '2026-12-31 09:49:23.358084+00', true, '\xc4d371c81d0158d2c9fff6a5dc5a1a0566db525a60a40b19846276cc5461bab00721dc1d8c34abd19367c2894f99e738', 7965255);
INSERT INTO stock.sale_options VALUES ('demo-phone', 'CNY', NULL, NULL, NULL, false, NULL, NULL, 'd527aebc5451c851cd712e72a7c3d947b6fa94dba6ca3b7fadc48cfd828191f9', 'empty');
INSERT INTO stock.sale_options VALUES ('demo-sneakers', 'CNY', NULL, NULL, NULL, false, NULL, NULL, 'df3df3e1d85dca78121d8d3267033ae5cbe4a2e32f0ae29b8404d8ade523593a', 'empty');
INSERT INTO stock.sale_options VALUES ('demo-tea', 'CNY', NULL, NULL, NULL, false, NULL, NULL, 'd2e4065dd7fce3cbc01e00608763bd73e21a75c4dd85bee91578d42f084706f0', 'empty');
INSERT INTO stock.sale_options VALUES ('demo-concert', 'CNY', NULL, NULL, NULL, false, NULL, NULL, '93750bd7a1a22faf5791be5d480ea0fdad3967c25584ed451854bbc668efd793', 'empty');
INSERT INTO stock.sale_options VALUES ('demo-draw-261231-09', 'CNY', NULL, NULL, NULL, false, '2026-12-31 09:59:23.838421+00', NULL, 'bfa0a93b3a621843eb1f5062583ff0fb2ba71723d72ea733dde442e4ef7d0432', 'empty');
INSERT INTO stock.sale_options VALUES ('stored', 'CNY', NULL, NULL, NULL, false, NULL, NULL, 'fc217bfa719b57cc31e41bc4fc07b8b2780bcefbb7c0f880ddf8fa55f1b208c1', 'empty');
INSERT INTO stock.sale_options VALUES ('sale-06a6a1823f60', 'CNY', NULL, NULL, NULL, false, NULL, NULL, '9a83d53920ef68616c5ca5e59296484cd8a48ca47b71c081e986f401ee2946d4', 'empty');
INSERT INTO stock.sale_options VALUES ('stored-draw', 'JPY', NULL, NULL, NULL, false, '2098-01-01 00:00:00+00', NULL, '0381603631cf0a01e4a2dbc5f7ddc2311fdc286b2d5fda3580f475bd2d178611', 'entered');
INSERT INTO stock.sales VALUES ('demo-phone', 'Aurora phone 极光手机', 199900, 1000, 0, '2026-12-31 09:48:23.775367+00', '2027-01-30 09:49:23.775367+00', 1, 900, false, false, 1, 1, '2026-12-31 09:49:23.804456+00', NULL);
INSERT INTO stock.sales VALUES ('demo-sneakers', 'Cloud sneakers 云朵跑鞋', 29900, 200, 0, '2026-12-31 09:48:23.821115+00', '2027-01-30 09:49:23.821115+00', 1, 900, false, false, 1, 1, '2026-12-31 09:49:23.823094+00', NULL);
INSERT INTO stock.sales VALUES ('demo-tea', 'Longjing tea 龙井茶', 4900, 1000000, 0, '2026-12-31 09:48:23.829171+00', '2027-01-30 09:49:23.829171+00', 1, 900, false, false, 1, 1, '2026-12-31 09:49:23.830327+00', NULL);
INSERT INTO stock.sales VALUES ('demo-concert', 'Concert ticket 演唱会门票', 58000, 500, 0, '2026-12-31 09:48:23.833369+00', '2027-01-30 09:49:23.833369+00', 1, 900, true, false, 1, 1, '2026-12-31 09:49:23.83424+00', NULL);
INSERT INTO stock.sales VALUES ('demo-draw-261231-09', 'Limited figure, by draw 限量手办（抽签）', 59900, 20, 0, '2026-12-31 09:48:23.838421+00', '2027-01-01 09:49:23.838421+00', 1, 900, false, false, 1, 1, '2026-12-31 09:49:23.839577+00', NULL);
INSERT INTO stock.sales VALUES ('sale-06a6a1823f60', 'Test', 1000, 10000, 1, '2026-12-31 08:49:27.095297+00', '2026-12-31 10:49:27.095308+00', 1, 900, false, false, 1, 1, '2026-12-31 09:49:27.097627+00', NULL);
INSERT INTO stock.sales VALUES ('stored-draw', 'Test', 1000, 10, 0, '2026-12-31 08:49:27.325681+00', '2099-01-01 00:00:00+00', 1, 900, false, false, 1, 1, '2026-12-31 09:49:27.327732+00', NULL);
INSERT INTO stock.sales VALUES ('stored', '龙井茶', 1000, 10, 1, '2026-12-31 08:49:26.877218+00', '2099-01-01 00:00:00+00', 1, 900, false, false, 1, 1, '2026-12-31 09:49:26.879314+00', NULL);
SELECT pg_catalog.setval('gateway.changes_id_seq', 9, true);
SELECT pg_catalog.setval('notify.notices_id_seq', 3, true);
SELECT pg_catalog.setval('orders.outbox_id_seq', 5, true);
SELECT pg_catalog.setval('orders.waiters_place_seq', 1, true);
ALTER TABLE ONLY coupon.coupons
    ADD CONSTRAINT coupons_pkey PRIMARY KEY (code);
ALTER TABLE ONLY coupon.erased
    ADD CONSTRAINT erased_pkey PRIMARY KEY (order_id);
ALTER TABLE ONLY coupon.migrations
    ADD CONSTRAINT migrations_pkey PRIMARY KEY (version);
ALTER TABLE ONLY coupon.points
    ADD CONSTRAINT points_pkey PRIMARY KEY (order_id);
ALTER TABLE ONLY coupon.redemptions
    ADD CONSTRAINT redemptions_pkey PRIMARY KEY (order_id);
ALTER TABLE ONLY gateway.bans
    ADD CONSTRAINT bans_pkey PRIMARY KEY (pseudonym);
ALTER TABLE ONLY gateway.changes
    ADD CONSTRAINT changes_pkey PRIMARY KEY (id);
ALTER TABLE ONLY gateway.changes
    ADD CONSTRAINT changes_request_id_key UNIQUE (request_id);
ALTER TABLE ONLY gateway.erased_winners
    ADD CONSTRAINT erased_winners_pkey PRIMARY KEY (pseudonym, sale_id);
ALTER TABLE ONLY gateway.migrations
    ADD CONSTRAINT migrations_pkey PRIMARY KEY (version);
ALTER TABLE ONLY gateway.rule_overrides
    ADD CONSTRAINT rule_overrides_pkey PRIMARY KEY (id);
ALTER TABLE ONLY gateway.rules
    ADD CONSTRAINT rules_pkey PRIMARY KEY (version);
ALTER TABLE ONLY notify.erased
    ADD CONSTRAINT erased_pkey PRIMARY KEY (order_id);
ALTER TABLE ONLY notify.failed_webhooks
    ADD CONSTRAINT failed_webhooks_pkey PRIMARY KEY (notice_id);
ALTER TABLE ONLY notify.migrations
    ADD CONSTRAINT migrations_pkey PRIMARY KEY (version);
ALTER TABLE ONLY notify.notices
    ADD CONSTRAINT notices_pkey PRIMARY KEY (id);
ALTER TABLE ONLY notify.refund_notices
    ADD CONSTRAINT refund_notices_pkey PRIMARY KEY (id);
ALTER TABLE ONLY notify.refund_notices
    ADD CONSTRAINT refund_told_once UNIQUE (buyer, order_id, refund_cents);
ALTER TABLE ONLY notify.notices
    ADD CONSTRAINT told_once UNIQUE (buyer, order_id, kind);
ALTER TABLE ONLY notify.webhook_pace
    ADD CONSTRAINT webhook_pace_pkey PRIMARY KEY (only_row);
ALTER TABLE ONLY notify.webhooks
    ADD CONSTRAINT webhooks_pkey PRIMARY KEY (notice_id);
ALTER TABLE ONLY orders.checkouts
    ADD CONSTRAINT checkouts_pkey PRIMARY KEY (order_id);
ALTER TABLE ONLY orders.currencies
    ADD CONSTRAINT currencies_pkey PRIMARY KEY (sale_id);
ALTER TABLE ONLY orders.debts
    ADD CONSTRAINT debts_pkey PRIMARY KEY (order_id, kind);
ALTER TABLE ONLY orders.deleted
    ADD CONSTRAINT deleted_pkey PRIMARY KEY (order_id);
ALTER TABLE ONLY orders.draw_cursors
    ADD CONSTRAINT draw_cursors_pkey PRIMARY KEY (sale_id, quantity);
ALTER TABLE ONLY orders.draws
    ADD CONSTRAINT draws_pkey PRIMARY KEY (sale_id);
ALTER TABLE ONLY orders.draws
    ADD CONSTRAINT draws_tag_key UNIQUE (tag);
ALTER TABLE ONLY orders.entries
    ADD CONSTRAINT entries_pkey PRIMARY KEY (order_id);
ALTER TABLE ONLY orders.entries
    ADD CONSTRAINT entries_sale_id_number_key UNIQUE (sale_id, number);
ALTER TABLE ONLY orders.lost
    ADD CONSTRAINT lost_pkey PRIMARY KEY (order_id);
ALTER TABLE ONLY orders.migrations
    ADD CONSTRAINT migrations_pkey PRIMARY KEY (version);
ALTER TABLE orders.orders
    ADD CONSTRAINT money_adds_up CHECK ((((amount_cents - refund_cents) = (price_cents - discount_cents)) OR ((status = 'cancelled'::text) AND (refund_cents = amount_cents)))) NOT VALID;
ALTER TABLE ONLY orders.orders
    ADD CONSTRAINT orders_pkey PRIMARY KEY (order_id);
ALTER TABLE ONLY orders.outbox
    ADD CONSTRAINT outbox_pkey PRIMARY KEY (id);
ALTER TABLE ONLY orders.provider_turns
    ADD CONSTRAINT provider_turns_pkey PRIMARY KEY (only_row);
ALTER TABLE ONLY orders.waiters
    ADD CONSTRAINT waiters_pkey PRIMARY KEY (order_id);
ALTER TABLE ONLY orders.waiting_lists
    ADD CONSTRAINT waiting_lists_pkey PRIMARY KEY (sale_id);
ALTER TABLE ONLY stock.catalog
    ADD CONSTRAINT catalog_pkey PRIMARY KEY (sale_id);
ALTER TABLE ONLY stock.ledger
    ADD CONSTRAINT ledger_pkey PRIMARY KEY (sale_id, order_id);
ALTER TABLE ONLY stock.migrations
    ADD CONSTRAINT migrations_pkey PRIMARY KEY (version);
ALTER TABLE ONLY stock.purges
    ADD CONSTRAINT purges_pkey PRIMARY KEY (sale_id);
ALTER TABLE ONLY stock.sale_options
    ADD CONSTRAINT sale_options_pkey PRIMARY KEY (sale_id);
ALTER TABLE ONLY stock.sales
    ADD CONSTRAINT sales_pkey PRIMARY KEY (sale_id);
CREATE INDEX points_of_buyer ON coupon.points USING btree (buyer);
CREATE INDEX points_owed ON coupon.points USING btree (order_id) WHERE (NOT credited);
CREATE INDEX uses_of_buyer ON coupon.redemptions USING btree (buyer, code) WHERE ((buyer IS NOT NULL) AND (status = 'applied'::text));
CREATE INDEX changes_in_time ON gateway.changes USING btree (at);
CREATE INDEX webhooks_in_turn ON notify.webhooks USING btree (important DESC, due_at, notice_id);
CREATE INDEX webhooks_least_tried_first ON notify.webhooks USING btree (faults, important DESC, due_at, notice_id);
CREATE INDEX active_draws ON orders.draws USING btree (active_until);
CREATE INDEX checkouts_due ON orders.checkouts USING btree (due_at) WHERE (due_at IS NOT NULL);
CREATE INDEX checkouts_to_poll ON orders.checkouts USING btree (poll_at) WHERE (state = 'open'::text);
CREATE INDEX coupons_owed ON orders.orders USING btree (created_at) WHERE (coupon_status = 'deferred'::text);
CREATE INDEX debts_in_turn ON orders.debts USING btree (kind, attempts, due_at);
CREATE INDEX history_of_order ON orders.history USING btree (order_id);
CREATE INDEX lost_lately ON orders.lost USING btree (found_at);
CREATE INDEX orders_in_time ON orders.orders USING btree (created_at);
CREATE INDEX orders_of_buyer ON orders.orders USING btree (buyer);
CREATE INDEX orders_of_sale_in_time ON orders.orders USING btree (sale_id, created_at);
CREATE INDEX outbox_due ON orders.outbox USING btree (published_in, id);
CREATE INDEX providers_owed ON orders.orders USING btree (created_at) WHERE provider_owed;
CREATE INDEX unpaid ON orders.orders USING btree (pay_by) WHERE (status = 'confirmed'::text);
CREATE INDEX waiters_in_order ON orders.waiters USING btree (sale_id, place);
CREATE UNIQUE INDEX one_live_order_per_buyer ON stock.ledger USING btree (sale_id, buyer) WHERE (state = 'sold'::text);
CREATE INDEX sales_by_age ON stock.sales USING btree (created_at, sale_id);
CREATE TRIGGER checkout_of_changed_order AFTER UPDATE ON orders.orders FOR EACH ROW WHEN (((new.status <> old.status) OR (new.refund_cents <> old.refund_cents))) EXECUTE FUNCTION orders.wake_checkout();
CREATE TRIGGER copy_of_deleted_order AFTER DELETE ON orders.orders FOR EACH ROW WHEN ((old.status <> 'confirmed'::text)) EXECUTE FUNCTION orders.keep_deleted();
CREATE TRIGGER debts_of_changed_order AFTER UPDATE ON orders.orders FOR EACH ROW WHEN (((new.provider_owed <> old.provider_owed) OR (new.coupon_status IS DISTINCT FROM old.coupon_status))) EXECUTE FUNCTION orders.track_debts();
CREATE TRIGGER debts_of_new_order AFTER INSERT ON orders.orders FOR EACH ROW WHEN ((new.provider_owed OR (new.coupon_status = 'deferred'::text))) EXECUTE FUNCTION orders.track_debts();
CREATE TRIGGER history_of_changed_order AFTER UPDATE ON orders.orders FOR EACH ROW WHEN (((new.status <> old.status) OR (new.refund_cents <> old.refund_cents))) EXECUTE FUNCTION orders.keep_history();
CREATE TRIGGER catalog_of_new_sale AFTER INSERT ON stock.sales FOR EACH ROW EXECUTE FUNCTION stock.list_sale();
ALTER TABLE ONLY orders.debts
    ADD CONSTRAINT debts_order_id_fkey FOREIGN KEY (order_id) REFERENCES orders.orders(order_id) ON DELETE CASCADE;
