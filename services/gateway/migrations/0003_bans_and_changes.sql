-- Keys the pseudonyms. It is made once: with another, bans on erased buyers would no longer hold.
CREATE TABLE pseudonym_key (key text NOT NULL DEFAULT gen_random_uuid()::text || gen_random_uuid()::text);
INSERT INTO pseudonym_key DEFAULT VALUES;

CREATE TABLE bans (
    pseudonym text COLLATE "C" PRIMARY KEY,
    -- Null once the buyer is erased.
    user_id   text
);

-- The sales in which an erased buyer has a paid order. Stock knows it by the pseudonym, and would sell them another.
CREATE TABLE erased_winners (
    pseudonym text COLLATE "C" NOT NULL,
    sale_id   text COLLATE "C" NOT NULL,
    PRIMARY KEY (pseudonym, sale_id)
);

-- Goes up with each change of those two tables. Gateways read them again when it has.
CREATE TABLE bans_version (version bigint NOT NULL);
INSERT INTO bans_version VALUES (1);

CREATE TABLE changes (
    id         bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    request_id text NOT NULL UNIQUE,
    at         timestamptz NOT NULL,
    method     text NOT NULL,
    path       text NOT NULL,
    body       text NOT NULL,
    status     integer NOT NULL
);

CREATE INDEX changes_in_time ON changes (at);
