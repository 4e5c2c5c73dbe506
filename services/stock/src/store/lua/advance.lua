-- Makes Redis follow the ledger. An id only moves forward, so a late or repeated step changes nothing, and this one
-- script serves commit, refusal, release and rebuild. It works on a cold sale too.
-- ARGV: id, buyer, hold and request JSON for each ledger row. The request is '' if there is none, and '?' if it was left out.
-- Returns 1, having changed nothing, if it needs a request that was left out.
local RANK = { none = 0, pending = 1, live = 2, dead = 3 }
local sale = read_sale()
-- Archived, or wiped and yet to be rebuilt from the ledger.
if not sale.mark and sale.revision == 0 then return end
local before = { taken = sale.taken, pending = sale.pending }
local holds, buyers = read_fields(HOLDS, 1, 4), read_fields(BUYERS, 2, 4)
for i = 1, #ARGV, 4 do
  if ARGV[i + 3] == '?' and not holds[ARGV[i]] then return 1 end
end

local function count(state, quantity)
  if state == 'pending' then sale.pending = sale.pending + quantity end
  if state == 'pending' or state == 'live' then sale.taken = sale.taken + quantity end
end

for i = 1, #ARGV, 4 do
  local id, buyer, hold, request = unpack(ARGV, i, i + 3)
  local from, held = parse_hold(holds[id] or 'none|0')
  local to, quantity = parse_hold(hold)
  if RANK[to] > RANK[from] then
    holds[id] = hold
    push(new.holds, id, hold)
    count(from, -held)
    count(to, quantity)
    -- Redis had lost this id, and with it the knowledge of whether its order has a row. The sweeper finds out.
    if from == 'none' then remember(id, buyer, request) end
    -- Dead with no refusal: it had its units, and gave them back.
    if to == 'dead' and string.match(hold, '^dead|%d+|%d+|%d+||') then
      redis.call('HSET', UNPAID, buyer, (redis.call('HGET', UNPAID, buyer) or 0) + 1)
    end
    if to == 'live' and buyers[buyer] ~= id then
      buyers[buyer] = id
      redis.call('HSET', BUYERS, buyer, id)
    elseif to ~= 'live' and buyers[buyer] == id then
      buyers[buyer] = false
      redis.call('HDEL', BUYERS, buyer)
    end
  end
end

write_holds()
if sale.taken < before.taken then outwait_leases(read_sale()) end
if sale.taken ~= before.taken or sale.pending ~= before.pending then write_counts(sale) end
