-- ARGV: 1 if from the waiting list; then id, buyer, quantity, coupon, time and JSON for each purchase.
-- Returns nil if the sale is not warm. Else its epoch, and for each purchase ('hold', the hold) or (reason, order id).
local sale = read_sale()
if not is_warm(sale) then return nil end
local waited, taken_before = ARGV[1] == '1', sale.taken
local holds, buyers, new_buyers = read_fields(HOLDS, 2, 6), read_fields(BUYERS, 3, 6), {}
local price, pay_within = whole(sale.price), whole(sale.payWithin)

local function refusal(buyer, quantity, asked_at)
  local reason = closed(sale, waited and asked_at or now)
  -- Those who waited were accepted already, so no lease speaks for them.
  if not reason and not waited and now < sale.shutUntil then reason = sale.shutFor end
  if reason and reason ~= 'sold_out' then return reason end
  if buyers[buyer] then return 'already_ordered', buyers[buyer] end
  if reason then return reason end
  if quantity > sale.maxPerOrder then return 'invalid_request' end
  if quantity > sale.total - sale.taken then return 'insufficient_stock' end
end

local function reserve(id, buyer, quantity, coupon, asked_at, request)
  -- The id comes first: a repeat gets its order back whatever has happened to the sale since.
  if holds[id] then return { 'hold', holds[id] } end

  local reason, other = refusal(buyer, tonumber(quantity), tonumber(asked_at))
  if reason and not waited then return { reason, other or '' } end

  -- A waiting purchase that is refused leaves a tombstone, so that a late copy of it can never take units.
  holds[id] = table.concat({ reason and 'dead' or 'pending', quantity, price, pay_within, reason or '', coupon }, '|')
  push(new.holds, id, holds[id])
  remember(id, buyer, request)
  if not reason then
    buyers[buyer] = id
    push(new_buyers, buyer, id)
    sale.taken, sale.pending = sale.taken + quantity, sale.pending + quantity
  end
  return { 'hold', holds[id] }
end

local answers = {}
for i = 2, #ARGV, 6 do
  answers[#answers + 1] = reserve(unpack(ARGV, i, i + 5))
end
write_holds()
write_all('HSET', BUYERS, new_buyers)
if sale.taken ~= taken_before then write_counts(sale) end
return { sale.epoch, answers }
