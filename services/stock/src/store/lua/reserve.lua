-- ARGV, for each purchase: its standing, id, buyer, quantity, coupon, the price that the buyer saw (or ''), time and JSON.
-- Returns nil if the sale is not warm. Else its epoch, and for each purchase ('hold', the hold), ('behind', '') or
-- (reason, order id).
local sale = read_sale()
if not is_warm(sale) then return nil end
local FIELDS, taken_before = 8, sale.taken
local holds, buyers, new_buyers = read_fields(HOLDS, 2, FIELDS), read_fields(BUYERS, 3, FIELDS), {}
local price, pay_within = whole(sale.price), whole(sale.payWithin)
local unpaid = (sale.maxUnpaid or 0) > 0 and read_fields(UNPAID, 3, FIELDS) or {}

local function refusal(waited, buyer, quantity, seen_price, asked_at)
  local reason = closed(sale, waited and asked_at or now)
  -- Those who waited were accepted already, so no lease speaks for them.
  if not reason and not waited and now < sale.shutUntil then reason = sale.shutFor end
  if reason and reason ~= 'sold_out' then return reason end
  if buyers[buyer] then return 'already_ordered', buyers[buyer] end
  if reason then return reason end
  if unpaid[buyer] and tonumber(unpaid[buyer]) >= sale.maxUnpaid then return 'unpaid_limit' end
  if quantity > sale.maxPerOrder then return 'invalid_request' end
  if quantity > sale.total - sale.taken then return 'insufficient_stock' end
  if seen_price ~= '' and seen_price ~= price then return 'price_changed' end
end

-- For a purchase in a race: its refusal, if any, and the answer if nothing is to be stored.
local function judge_purchase(standing, buyer, quantity, seen_price, asked_at)
  local waited = standing == 'waited' or standing == 'waited_pausing'
  -- Its gateway has yet to learn that the sale is a draw.
  if sale.draw == 1 then return 'not_drawn', not waited and { 'unavailable', '' } end
  local reason, other = refusal(waited, buyer, quantity, seen_price, asked_at)
  if reason and not waited then return reason, { reason, other or '' } end
  if standing == 'behind' then return nil, { 'behind', '' } end
  -- A freeze pauses a waiter, but not beyond the sale's end.
  if reason == 'frozen' and standing == 'waited_pausing' then return 'ended', now < sale.endsAt and { reason, '' } end
  return reason
end

-- The same for an entry in a draw. It keeps its rank through whatever may pass, until the last offer.
local MAY_PASS = { not_started = true, frozen = true, sold_out = true, insufficient_stock = true }
local function judge_entry(offer, yields_to, buyer, quantity, seen_price)
  if now >= sale.endsAt then return 'not_drawn' end
  if yields_to > 0 and sale.total - sale.taken >= yields_to then return nil, { 'behind', '' } end
  local reason = refusal(true, buyer, quantity, seen_price, now)
  if MAY_PASS[reason] then return 'not_drawn', offer ~= 'last_offer' and { reason, '' } end
  return reason
end

local function reserve(standing, id, buyer, quantity, coupon, seen_price, asked_at, request)
  -- The id comes first: a repeat gets its order back whatever has happened to the sale since.
  if holds[id] then return { 'hold', holds[id] } end

  local offer, yields_to = string.match(standing, '^(.*offer):(%d+)$')
  local reason, answer
  if offer then
    reason, answer = judge_entry(offer, tonumber(yields_to), buyer, tonumber(quantity), seen_price)
  else
    reason, answer = judge_purchase(standing, buyer, tonumber(quantity), seen_price, tonumber(asked_at))
  end
  if answer then return answer end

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
for i = 1, #ARGV, FIELDS do
  answers[#answers + 1] = reserve(unpack(ARGV, i, i + FIELDS - 1))
end
write_holds()
write_all('HSET', BUYERS, new_buyers)
if sale.taken ~= taken_before then write_counts(sale) end
return { sale.epoch, answers }
