-- Removes an archived sale, unless it has been brought back since. ARGV: the revision at which it was archived.
if read_sale().revision > tonumber(ARGV[1]) then return end
for _, key in ipairs(KEYS) do redis.call('PEXPIRE', key, 0) end
