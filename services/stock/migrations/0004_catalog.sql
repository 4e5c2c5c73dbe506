-- The sales that are not archived. Snapshots and jobs start from here, so the others cost them nothing.
CREATE TABLE catalog (
    sale_id  text PRIMARY KEY,
    added_at timestamptz NOT NULL DEFAULT now()
);

-- Whichever release creates a sale, it is listed.
CREATE FUNCTION list_sale() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO stock.catalog (sale_id) VALUES (NEW.sale_id) ON CONFLICT DO NOTHING;
    RETURN NULL;
END
$$;

CREATE TRIGGER catalog_of_new_sale AFTER INSERT ON sales FOR EACH ROW EXECUTE FUNCTION list_sale();
INSERT INTO catalog (sale_id) SELECT sale_id FROM sales;

CREATE INDEX sales_by_age ON sales (created_at, sale_id);

-- The sum of the revisions that have left the catalog. With those that are in it, it gives a number that only grows.
CREATE TABLE archive_version (version bigint NOT NULL);
INSERT INTO archive_version VALUES (0);

-- Archived sales that may still have keys in Redis.
CREATE TABLE purges (
    sale_id  text PRIMARY KEY,
    revision bigint NOT NULL,
    due_at   timestamptz NOT NULL
);
