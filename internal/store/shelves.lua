-- The operations of a Store, each of which the server runs as one step. ARGV[1] names the operation.
--
-- An entry is a hash of its value, its shelf and its time to live, which the server expires by itself.
-- A shelf is a sorted set of its entries, scored by when each was set, and beside it a hash of their sizes.

local time = redis.call('TIME')
local now = time[1] * 1e6 + time[2] -- in microseconds; times to live are in milliseconds

local function entryOf(key) return 'arbiterd:entry:' .. key end
local function shelfOf(name) return 'arbiterd:shelf:' .. name end
local function sizesOf(name) return 'arbiterd:sizes:' .. name end

local function touch(key, shelf, ttl)
  now = now + 1 -- This keeps the entries of one batch in order.
  redis.call('ZADD', shelfOf(shelf), now, key)
  for _, name in ipairs({entryOf(key), shelfOf(shelf), sizesOf(shelf)}) do
    redis.call('PEXPIRE', name, ttl)
  end
end

local function remove(key, shelf)
  local size = redis.call('HGET', sizesOf(shelf), 'of:' .. key)
  if size then
    redis.call('HINCRBY', sizesOf(shelf), 'total', 0 - size)
    redis.call('HDEL', sizesOf(shelf), 'of:' .. key)
  end
  redis.call('ZREM', shelfOf(shelf), key)
  -- An entry that expired may since have been set on another shelf.
  return redis.call('HGET', entryOf(key), 'shelf') == shelf and redis.call('DEL', entryOf(key)) or 0
end

local function get(renew)
  local values = {}
  for i = 2, #ARGV do
    local value, shelf, ttl = unpack(redis.call('HMGET', entryOf(ARGV[i]), 'value', 'shelf', 'ttl'))
    if value and renew then touch(ARGV[i], shelf, ttl) end
    values[i - 1] = value
  end
  return values
end

-- put sets the keys and values from ARGV[first] on. It returns how many entries were forgotten to make room.
local function put(first)
  local shelf, ttl, entries, bytes = ARGV[2], ARGV[3], tonumber(ARGV[4]), tonumber(ARGV[5])
  for i = first, #ARGV, 2 do
    local key, value = ARGV[i], ARGV[i + 1]
    local earlier = redis.call('HGET', entryOf(key), 'shelf')
    if earlier and earlier ~= shelf then remove(key, earlier) end
    remove(key, shelf)
    redis.call('HSET', entryOf(key), 'value', value, 'shelf', shelf, 'ttl', ttl)
    redis.call('HSET', sizesOf(shelf), 'of:' .. key, #value)
    redis.call('HINCRBY', sizesOf(shelf), 'total', #value)
    touch(key, shelf, ttl)
  end
  -- Expired entries are the oldest, so they go first. They are not counted, as the server has deleted them.
  local forgotten = 0
  while true do
    local count = redis.call('ZCARD', shelfOf(shelf))
    if count == 0 or count <= entries and tonumber(redis.call('HGET', sizesOf(shelf), 'total')) <= bytes then
      return forgotten
    end
    forgotten = forgotten + remove(redis.call('ZRANGE', shelfOf(shelf), 0, 0)[1], shelf)
  end
end

local operation = ARGV[1]
if operation == 'get' or operation == 'renew' then
  return get(operation == 'renew')
elseif operation == 'put' then
  return put(6)
elseif operation == 'swap' then
  -- A client that lost the answer sends its swap again, and must learn that it was the one to succeed.
  local receipt, old = 'arbiterd:swapped:' .. ARGV[6], ARGV[7] == '1' and ARGV[8]
  if redis.call('EXISTS', receipt) == 1 then return 0 end
  if redis.call('HGET', entryOf(ARGV[9]), 'value') ~= old then return -1 end
  redis.call('SET', receipt, '', 'EX', 60)
  return put(9)
elseif operation == 'list' then
  local listed = redis.call('ZRANGEBYSCORE', shelfOf(ARGV[2]), now - ARGV[3] * 1e3, '+inf', 'WITHSCORES')
  for i = 2, #listed, 2 do listed[i] = now - listed[i] end
  return listed
elseif operation == 'secret' then
  redis.call('SET', 'arbiterd:secret', ARGV[2], 'NX')
  return redis.call('GET', 'arbiterd:secret')
end
