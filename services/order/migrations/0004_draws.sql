-- A draw has a row from its first entry. Whoever adds entries, or fences them, locks this row first.
CREATE TABLE draws (
    sale_id      text COLLATE "C" PRIMARY KEY,
    -- The start of its entries' order ids.
    tag          text COLLATE "C" NOT NULL UNIQUE,
    -- Copied from the stock service.
    draw_at      timestamptz NOT NULL,
    commitment   text NOT NULL,
    beacon       text,
    -- Entries and latecomers.
    accepted     integer NOT NULL DEFAULT 0,
    -- The fence sets these two: the first `entries` of the accepted are in the draw.
    entries      integer,
    secret       text,
    digest       text,
    beacon_value text,
    -- No rank beyond the horizon has been offered units. Offers go up to `servable`, which is the horizon of a moment
    -- ago, and so known to every replica.
    horizon      integer NOT NULL DEFAULT 0,
    servable     integer NOT NULL DEFAULT 0,
    raised_at    timestamptz NOT NULL DEFAULT '-infinity',
    -- Set when the draw is over. Entries ranked beyond it have lost, and get no order row.
    cutoff       integer,
    cut_off_at   timestamptz,
    -- Those of them up to this rank have had their notices.
    told         integer NOT NULL DEFAULT 0,
    -- Replicas keep it in memory, and work on it, until then.
    active_until timestamptz NOT NULL DEFAULT 'infinity'
);

CREATE INDEX active_draws ON draws (active_until);

-- Ranks are not stored, as they follow from these ids and the seed.
CREATE TABLE entries (
    order_id     text COLLATE "C" PRIMARY KEY,
    sale_id      text COLLATE "C" NOT NULL,
    -- From 1, in the order of acceptance, with no gaps. It is a latecomer's rank.
    number       integer NOT NULL,
    buyer        text COLLATE "C" NOT NULL,
    quantity     integer NOT NULL CHECK (quantity > 0),
    coupon_code  text,
    price_cents  bigint,
    request_id   text NOT NULL,
    requested_at timestamptz NOT NULL,
    UNIQUE (sale_id, number)
);

-- A small entry may pass a large one, but never one of its own size. So this says which entries are decided.
CREATE TABLE draw_cursors (
    sale_id         text COLLATE "C" NOT NULL,
    quantity        integer NOT NULL,
    decided_through integer NOT NULL,
    PRIMARY KEY (sale_id, quantity)
);
