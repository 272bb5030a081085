-- Which links are alive, and clearing up after those that are not.

local FORMAT_VERSION = 1
-- A link whose connection still seems to be open is given up after this long without a beat.
local LONGEST_SILENCE_SECONDS = 60
-- However many links beat, the dead are looked for no more often than this.
local SWEEP_MILLISECONDS = 500
-- A beat reads no larger table, since each of a thousand subscribers would read all of theirs every second.
local MOST_BINDINGS_READ = 32

-- Releases what a link held, cancels its consumers and deletes its exclusive queues.
local function clear_up_after(dead)
  for _, queue in ipairs(redis.call('SMEMBERS', USED_BY .. dead)) do
    for _, consumer in ipairs(redis.call('SMEMBERS', CONSUMERS_OF .. queue)) do
      if owner_of(consumer) == dead then
        remove_consumer(queue, consumer)
      end
    end
    if (record_of(QUEUES, queue) or {}).owner == dead then
      drop_queue(queue)
    end
  end
  for _, tag in ipairs(redis.call('HKEYS', HELD_BY .. dead)) do
    release(tag)
  end
  redis.call('DEL', USED_BY .. dead, HELD_BY .. dead)
end

local function bury(dead)
  clear_up_after(dead)
  redis.call('ZREM', LINKS, dead)
  redis.call('SREM', UNSUBSCRIBED_LINKS, dead)
end

-- A link subscribes to a channel of its own name, so Redis knows at once when its connection has gone.
local function is_disconnected(other)
  return redis.call('PUBSUB', 'NUMSUB', other)[2] == 0 and redis.call('SISMEMBER', UNSUBSCRIBED_LINKS, other) == 0
end

local function bury_the_dead()
  local links, long_ago = redis.call('ZRANGE', LINKS, 0, -1, 'WITHSCORES'), now() - LONGEST_SILENCE_SECONDS
  for index = 1, #links, 2 do
    local other, last_beat = links[index], tonumber(links[index + 1])
    if other ~= link and (last_beat < long_ago or is_disconnected(other)) then
      bury(other)
    end
  end
end

function operations.join()
  redis.call('SET', FORMAT, FORMAT_VERSION, 'NX')
  local version = redis.call('GET', FORMAT)
  if tonumber(version) ~= FORMAT_VERSION then
    refuse('PRECONDITION', 'this database is in version ' .. version .. " of Lagomorph's layout; upgrade Lagomorph")
  end
  redis.call('ZADD', LINKS, now(), link)
  if not request.is_subscribed then
    redis.call('SADD', UNSUBSCRIBED_LINKS, link)
  end
end

function operations.give_up_all()
  clear_up_after(link)
end

function operations.leave()
  bury(link)
end

-- Shows that the link is alive, and starts the visibility timeout of all that it holds afresh. It returns the time in
-- milliseconds, and the exchanges that the link need no longer listen to.
function operations.beat()
  local time = now()
  redis.call('ZADD', LINKS, time, link)
  for _, tag in ipairs(redis.call('HKEYS', HELD_BY .. link)) do
    redis.call('ZADD', UNACKED_INDEX, 'XX', time, tag)
  end
  if redis.call('SET', SWEPT, '', 'NX', 'PX', SWEEP_MILLISECONDS) then
    bury_the_dead()
  end
  local unneeded = {}
  for _, exchange in ipairs(request.listening) do
    local is_small = redis.call('SCARD', BINDINGS .. exchange) <= MOST_BINDINGS_READ
    if is_small and #recorded_queues_of(exchange) == 0 then
      table.insert(unneeded, exchange)
    end
  end
  return { math.floor(time * 1000), unneeded }
end

