-- Every script starts with this, and takes the same seven keys of one sale. Each is safe to run twice.
--   sale        hash: the definition, `taken` and `pending` units, `mark` (the fencing token of its last
--               rebuild), and `epoch`, without which nothing is sold
--   holds       hash: order id -> state|quantity|price|payWithin|refusal|coupon, for every id ever accepted
--   buyers      hash: buyer -> their pending or live order id
--   requests    hash: order id -> the purchase as JSON, until the order has its row
--   unrecorded  sorted set: the same ids, by when they were last published
--   accepted    list: the buyer of every id, for the gateways
--   unpaid      hash: buyer -> how many of their orders were cancelled or expired
local SALE, HOLDS, BUYERS, REQUESTS, UNRECORDED, ACCEPTED, UNPAID = unpack(KEYS)

-- For how long a gateway may go on refusing from memory after hearing that the sale is closed.
local LEASE_MS = 400

local clock = redis.call('TIME')
local now = clock[1] * 1000 + math.floor(clock[2] / 1000)

-- Lua would write a large number with an exponent.
local function whole(number)
  return string.format('%.0f', number)
end

local function read_sale()
  local sale, fields = { taken = 0, pending = 0, total = 0, revision = 0, shutUntil = 0 }, redis.call('HGETALL', SALE)
  for i = 1, #fields, 2 do
    local name, value = fields[i], fields[i + 1]
    sale[name] = (name == 'runId' or name == 'mark' or name == 'shutFor') and value or tonumber(value)
  end
  return sale
end

-- Changes whenever another process serves this data: after a restart, or a failover that may have lost writes.
local function run_id()
  return string.match(redis.call('INFO', 'server'), 'run_id:(%x+)')
end

local function is_warm(sale)
  return sale.epoch ~= nil and sale.runId == run_id()
end

-- Why nobody can buy at the time `at`, if that is so.
local function closed(sale, at)
  if at < sale.startsAt then return 'not_started' end
  if at >= sale.endsAt then return 'ended' end
  if sale.frozen == 1 then return 'frozen' end
  if sale.taken >= sale.total then return 'sold_out' end
end

-- Call before any change that might reopen the sale. It then stays shut until every lease has run out; otherwise a
-- buyer could win through one gateway and have the repeat refused by another.
local function outwait_leases(sale)
  local reason = sale.startsAt and closed(sale, now)
  if reason then
    local last_lease = reason == 'not_started' and math.min(now + LEASE_MS, sale.startsAt) or now + LEASE_MS
    redis.call('HSET', SALE, 'shutUntil', whole(math.max(last_lease, sale.shutUntil)), 'shutFor', reason)
  end
end

local function parse_hold(hold)
  local state, quantity = string.match(hold, '^(%a+)|(%d+)')
  return state, tonumber(quantity)
end

-- A command costs far more than an argument, so a batch reads each key once and writes it once. `unpack` has a limit.
local AT_ONCE = 2000

-- The given fields of a hash, as a table. They are every `step`th argument from `first` on.
local function read_fields(key, first, step)
  local fields, found = {}, {}
  for i = first, #ARGV, step do fields[#fields + 1] = ARGV[i] end
  for from = 1, #fields, AT_ONCE do
    for i, value in ipairs(redis.call('HMGET', key, unpack(fields, from, math.min(from + AT_ONCE - 1, #fields)))) do
      found[fields[from + i - 1]] = value
    end
  end
  return found
end

local function write_all(command, key, arguments)
  for from = 1, #arguments, AT_ONCE do
    redis.call(command, key, unpack(arguments, from, math.min(from + AT_ONCE - 1, #arguments)))
  end
end

local function push(list, first, second)
  list[#list + 1] = first
  list[#list + 1] = second
end

-- What a script has yet to write, until `write_holds`.
local new = { holds = {}, accepted = {}, requests = {}, unrecorded = {} }
local now_text = whole(now)

local function remember(id, buyer, request)
  push(new.accepted, buyer)
  if request ~= '' then
    push(new.requests, id, request)
    push(new.unrecorded, now_text, id)
  end
end

local function write_holds()
  write_all('HSET', HOLDS, new.holds)
  write_all('RPUSH', ACCEPTED, new.accepted)
  write_all('HSET', REQUESTS, new.requests)
  write_all('ZADD', UNRECORDED, new.unrecorded)
end

local function write_counts(sale)
  redis.call('HSET', SALE, 'taken', whole(sale.taken), 'pending', whole(sale.pending))
end
