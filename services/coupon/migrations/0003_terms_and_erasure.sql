-- Null means no such limit.
ALTER TABLE coupons ADD COLUMN max_uses_per_buyer bigint, ADD COLUMN ends_at timestamptz, ADD COLUMN sale_ids text[];

-- Kept only if the coupon has a limit for each buyer.
ALTER TABLE redemptions ADD COLUMN buyer text COLLATE "C";
CREATE INDEX uses_of_buyer ON redemptions (buyer, code) WHERE buyer IS NOT NULL AND status = 'applied';

-- The orders of erased buyers. An event that is replayed names the buyer, and is stored under the pseudonym.
CREATE TABLE erased (
    order_id  text COLLATE "C" PRIMARY KEY,
    pseudonym text COLLATE "C" NOT NULL
);
