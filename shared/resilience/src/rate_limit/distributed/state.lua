-- The four algorithms inside Redis. This mirrors state.rs step for step; the reasons are given there.
-- Every key expires, and a refusal writes nothing.
--
-- Each of KEYS is a hash: the states `main` and `repeat`, and the `id` last admitted. A key may come twice.
-- ARGV[1] is the time in microseconds, or '' for Redis's clock. Four arguments follow for each key:
--   tokens wanted, or minus the tokens given back
--   the attempt's id or ''; when giving back, the time the tokens were taken
--   the rule: count, period in microseconds and capacity as packed doubles, then the algorithm's name
--   the rule for repeats, or ''
--
-- Returns for each key the tokens granted, the time, the waits for the next main and repeat token, the id last
-- admitted, and whether this attempt was a repeat.

local SLOTS, CLOCK_RESET = 128, 1000000
local PAIR, PAIR_SIZE = '<dd', 16

local rules = { [''] = false }

local function read_rule(packed)
  if rules[packed] == nil then
    local count, period, capacity, name_at = struct.unpack('<ddd', packed)
    -- Expiry follows Redis's clock, so under another one it gets a wide margin.
    local ttl = period / 1000 + (ARGV[1] == '' and 1000 or 3600000)
    rules[packed] = { algorithm = packed:sub(name_at), count = count, period = period, capacity = capacity,
                      ttl = string.format('%.0f', ttl) }
  end
  return rules[packed]
end

-- A state is packed pairs of doubles: (at, used), then a sliding window's log of (at, tokens).
local function decode(packed)
  if not packed then return { at = 0, used = 0, log = '' } end
  local at, used = struct.unpack(PAIR, packed)
  return { at = at, used = used, log = packed:sub(PAIR_SIZE + 1) }
end

-- Any further arguments are fields to set as well.
local function save(key, is_new, field, state, rule, ...)
  redis.call('HSET', key, field, struct.pack(PAIR, state.at, state.used) .. state.log, ...)
  if is_new or redis.call('PTTL', key) < tonumber(rule.ttl) then redis.call('PEXPIRE', key, rule.ttl) end
end

local function last_entry(log)
  return struct.unpack(PAIR, log, #log - PAIR_SIZE + 1)
end

local function window_end(rule, time)
  return (math.floor(time / rule.period) + 1) * rule.period
end

local function due(state, rule)
  local over = state.used + 1 - rule.capacity
  if over <= 0 then return 0 end
  if rule.algorithm == 'fixedWindow' then return window_end(rule, state.at) end
  if rule.algorithm == 'slidingWindow' then
    for i = 1, #state.log, PAIR_SIZE do
      local at, tokens = struct.unpack(PAIR, state.log, i)
      over = over - tokens
      if over <= 0 then return at + rule.period end
    end
    return state.at + rule.period
  end
  return state.at + math.ceil(math.min(over, 1) * rule.period / rule.count)
end

local function wait(state, rule, now)
  if rule.count == 0 then return rule.period end
  local due_at = due(state, rule)
  if state.at > now + CLOCK_RESET or due_at <= state.at then return 0 end
  return math.max(due_at - now, 0)
end

local function age(state, rule, now)
  if rule.algorithm == 'slidingWindow' then
    if state.log == '' and state.used > 0 then
      state.used = math.ceil(state.used)
      state.log = struct.pack(PAIR, state.at, state.used)
    end
    local first = 1
    while first < #state.log do
      local at, tokens = struct.unpack(PAIR, state.log, first)
      if at + rule.period > now then break end
      state.used, first = state.used - tokens, first + PAIR_SIZE
    end
    state.log = state.log:sub(first)
    return
  end
  state.log = ''
  if rule.algorithm ~= 'fixedWindow' then
    state.used = math.max(math.min(state.used, rule.capacity) - (now - state.at) * rule.count / rule.period, 0)
  elseif now >= window_end(rule, state.at) then
    state.used = 0
  end
end

local function take(state, rule, now, wanted)
  if wait(state, rule, now) > 0 or wanted == 0 then return 0 end
  if state.at > now + CLOCK_RESET then state.at, state.used, state.log = 0, 0, '' end
  local at = math.max(state.at, now)
  age(state, rule, at)
  local tokens = math.min(math.max(math.floor(rule.capacity - state.used), 1), wanted)
  state.at, state.used = at, state.used + tokens
  if rule.algorithm == 'slidingWindow' then
    local width, merged = rule.period / SLOTS, 0
    if state.log ~= '' then
      local last_at, held = last_entry(state.log)
      if math.floor(last_at / width) == math.floor(at / width) then
        state.log, merged = state.log:sub(1, -PAIR_SIZE - 1), held
      end
    end
    state.log = state.log .. struct.pack(PAIR, at, merged + tokens)
  end
  return tokens
end

local function give_back(state, rule, taken_at, left)
  if state.at >= (rule.algorithm == 'fixedWindow' and window_end(rule, taken_at) or taken_at + rule.period) then
    return
  end
  state.used = math.max(state.used - left, 0)
  while left > 0 and state.log ~= '' do
    local at, held = last_entry(state.log)
    state.log = state.log:sub(1, -PAIR_SIZE - 1)
    if held > left then state.log = state.log .. struct.pack(PAIR, at, held - left) end
    left = left - held
  end
end

local now = tonumber(ARGV[1])
if not now then
  local time = redis.call('TIME')
  now = time[1] * 1000000 + time[2]
end

local function decide(key, wanted, id, main_rule, again_rule)
  local stored = redis.call('HMGET', key, 'main', 'repeat', 'id')
  local main, again, admitted, is_new = decode(stored[1]), decode(stored[2]), stored[3], not stored[1]
  local repeated = again_rule and admitted == id
  local tokens = 0

  if wanted < 0 then
    give_back(main, main_rule, tonumber(id), -wanted)
    if not is_new then save(key, is_new, 'main', main, main_rule) end
  elseif repeated then
    tokens = take(again, again_rule, now, wanted)
    if tokens > 0 then save(key, is_new, 'repeat', again, again_rule) end
  else
    tokens = take(main, main_rule, now, wanted)
    if tokens > 0 and again_rule then
      admitted = id
      save(key, is_new, 'main', main, main_rule, 'id', id)
    elseif tokens > 0 then
      save(key, is_new, 'main', main, main_rule)
    end
  end

  return { tokens, now, wait(main, main_rule, now), again_rule and wait(again, again_rule, now) or 0,
           admitted, repeated and 1 or 0 }
end

local replies = {}
for i, key in ipairs(KEYS) do
  local wanted, id, main_rule, again_rule = unpack(ARGV, 4 * i - 2, 4 * i + 1)
  replies[i] = decide(key, tonumber(wanted), id, read_rule(main_rule), read_rule(again_rule))
end
return replies
