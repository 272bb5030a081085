-- Taking messages, and putting them back. A message is always either in a list or among the unacknowledged.

-- One call takes little more than this from a queue.
local MOST_BYTES = 4 * 1024 * 1024
-- One call reads no more overdue messages than this.
local MOST_OVERDUE = 100

-- Takes messages, and numbers them from `first`.
local function take_from(queue, count, first)
  -- kombu restores a message by publishing it again. The default exchange leads it to this queue and to no other.
  local address = ',"",' .. cjson.encode(queue) .. ']'
  local taken, bytes, time = {}, 0, now()
  for _, step in ipairs(PRIORITY_STEPS) do
    while true do
      if #taken == count or bytes > MOST_BYTES then
        return taken
      end
      local envelope = redis.call('RPOP', list_of(queue, step))
      if not envelope then
        break
      end
      local tag = numbered(first + #taken)
      redis.call('HSET', UNACKED, tag, '[' .. envelope .. address)
      redis.call('ZADD', UNACKED_INDEX, time, tag)
      redis.call('HSET', HELD_BY .. link, tag, queue)
      table.insert(taken, envelope)
      bytes = bytes + #envelope
    end
  end
  return taken
end

function operations.take_one()
  require_queue(request.queue)
  adopt(request.queue)
  return take_from(request.queue, 1, request.first)
end

-- Acknowledges messages. Then it answers each demand with the consumers that are gone, and messages if none is.
function operations.take()
  for _, number in ipairs(request.acknowledged) do
    local tag = numbered(number)
    forget(tag)
    redis.call('HDEL', HELD_BY .. link, tag)
  end
  local supplies = {}
  for index, demand in ipairs(request.demands) do
    local gone = {}
    for _, number in ipairs(demand.consumers) do
      if redis.call('SISMEMBER', CONSUMERS_OF .. demand.queue, numbered(number)) == 0 then
        table.insert(gone, number)
      end
    end
    supplies[index] = { gone, take_from(demand.queue, #gone == 0 and demand.count or 0, demand.first) }
  end
  return supplies
end

-- Returns the fanout exchanges that lead to the queue.
function operations.subscribe()
  local queue = request.queue
  require_queue(queue)
  adopt(queue)
  redis.call('SADD', CONSUMERS_OF .. queue, numbered(request.consumer))
  redis.call('SADD', USED_BY .. link, queue)
  local fanouts = {}
  for _, binding in ipairs(bindings_to(queue)) do
    if type_of(binding.exchange) == 'fanout' then
      table.insert(fanouts, binding.exchange)
    end
  end
  return fanouts
end

function operations.cancel()
  remove_consumer(request.queue, numbered(request.consumer))
end

-- Makes a message overdue for everybody, as if it had been taken in 1970.
local function release(tag)
  redis.call('ZADD', UNACKED_INDEX, 'XX', 0, tag)
end

-- Releases messages. It returns the time up to which messages are overdue, and the latest of those with their tags.
-- Without a `timeout`, only those that were released are.
function operations.overdue()
  for _, number in ipairs(request.released) do
    release(numbered(number))
    redis.call('HDEL', HELD_BY .. link, numbered(number))
  end
  local cutoff = string.format('%.6f', request.timeout and math.max(now() - request.timeout, 0) or 0)
  local entries, bytes = {}, 0
  for _, tag in ipairs(redis.call('ZREVRANGEBYSCORE', UNACKED_INDEX, cutoff, 0, 'LIMIT', 0, MOST_OVERDUE)) do
    local entry = redis.call('HGET', UNACKED, tag)
    if not entry then
      forget(tag)
    elseif bytes <= MOST_BYTES then
      table.insert(entries, { tag, entry })
      bytes = bytes + #entry
    end
  end
  return { cutoff, entries }
end

local function restore_one(move, envelope)
  local is_stored = #move.queues > 0
  for _, queue in ipairs(move.queues) do
    -- A queue that was read here has a record until it is deleted. One that has a record had its own copy of a broadcast.
    local is_deleted = owner_of(move.tag) and not is_recorded(queue)
    if not is_deleted and not (move.is_broadcast and is_recorded(queue)) then
      is_stored = succeeds('RPUSH', list_of(queue, move.step), envelope) and is_stored
    end
  end
  if not is_stored then
    redis.call('LPUSH', UNREADABLE, redis.call('HGET', UNACKED, move.tag))
  end
  forget(move.tag)
  return is_stored
end

-- Puts messages that are still overdue at the front of their queues. It returns how many had nowhere to go.
function operations.restore()
  local homeless = 0
  for index, move in ipairs(request.moves) do
    local taken_at = redis.call('ZSCORE', UNACKED_INDEX, move.tag)
    local is_overdue = taken_at and tonumber(taken_at) <= tonumber(request.cutoff)
    if is_overdue and redis.call('HEXISTS', UNACKED, move.tag) == 1 and not restore_one(move, payload(index)) then
      homeless = homeless + 1
    end
  end
  return homeless
end

-- Moves something that was taken, and is no message, to a list beside its queue.
function operations.set_aside()
  local tag = numbered(request.number)
  if redis.call('HEXISTS', UNACKED, tag) == 1 then
    redis.call('LPUSH', UNREADABLE .. '.' .. request.queue, payload(1))
  end
  forget(tag)
  redis.call('HDEL', HELD_BY .. link, tag)
end

