-- Renames a buyer. The list keeps its order, as gateways read on from their place in it.
-- ARGV: the buyer, the pseudonym, then the buyer's order ids, all of which have their rows.
local buyer, pseudonym = ARGV[1], ARGV[2]
for _, place in ipairs(redis.call('LPOS', ACCEPTED, buyer, 'COUNT', 0)) do
  redis.call('LSET', ACCEPTED, place, pseudonym)
end
for _, key in ipairs({ BUYERS, UNPAID }) do
  local value = redis.call('HGET', key, buyer)
  if value then
    redis.call('HSET', key, pseudonym, value)
    redis.call('HDEL', key, buyer)
  end
end
write_all('HDEL', REQUESTS, { unpack(ARGV, 3) })
write_all('ZREM', UNRECORDED, { unpack(ARGV, 3) })
