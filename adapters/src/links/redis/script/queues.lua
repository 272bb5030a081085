-- Queues. Redis has no empty list, so a queue that is declared or read here has a record.

-- This also keeps every operation off a key that somebody else uses for something else.
local function count_ready(queue)
  local ready = 0
  for _, step in ipairs(PRIORITY_STEPS) do
    local kind = redis.call('TYPE', list_of(queue, step)).ok
    if kind == 'list' then
      ready = ready + redis.call('LLEN', list_of(queue, step))
    elseif kind ~= 'none' then
      refuse('PRECONDITION', 'the key ' .. quoted(queue) .. ' holds a ' .. kind .. ', so it cannot be a queue')
    end
  end
  return ready
end

local function count_consumers(queue)
  return redis.call('SCARD', CONSUMERS_OF .. queue)
end

local function refuse_as_locked(queue)
  refuse('LOCKED', 'cannot obtain exclusive access to the queue ' .. quoted(queue))
end

local function check_access(queue)
  local record = record_of(QUEUES, queue)
  if record and record.owner and record.owner ~= link then
    refuse_as_locked(queue)
  end
end

-- Returns how many messages are ready in a queue that this link may use.
local function require_queue(queue)
  check_access(queue)
  local ready = count_ready(queue)
  if not queue_exists(queue) then
    refuse('NOTFOUND', 'no queue ' .. quoted(queue))
  end
  return ready
end

-- Keeps a queue of kombu's in existence once it is empty. The record says nothing until the queue is declared here.
local function adopt(queue)
  redis.call('HSETNX', QUEUES, queue, '{}')
end

local function drop_ready(queue)
  for _, step in ipairs(PRIORITY_STEPS) do
    if redis.call('TYPE', list_of(queue, step)).ok == 'list' then
      redis.call('UNLINK', list_of(queue, step))
    end
  end
end

local function drop_queue(queue)
  for _, binding in ipairs(bindings_to(queue)) do
    remove_binding(binding.exchange, binding.member)
  end
  for _, other in ipairs(redis.call('ZRANGE', LINKS, 0, -1)) do
    redis.call('SREM', USED_BY .. other, queue)
    local held = redis.call('HGETALL', HELD_BY .. other)
    for index = 1, #held, 2 do
      if held[index + 1] == queue then
        forget(held[index])
        redis.call('HDEL', HELD_BY .. other, held[index])
      end
    end
  end
  drop_ready(queue)
  redis.call('DEL', CONSUMERS_OF .. queue)
  redis.call('HDEL', QUEUES, queue)
end

local function remove_consumer(queue, consumer)
  local was_last = redis.call('SREM', CONSUMERS_OF .. queue, consumer) == 1 and count_consumers(queue) == 0
  if was_last and (record_of(QUEUES, queue) or {}).auto_delete then
    drop_queue(queue)
  end
end

-- Returns the queue's record, which is the request's unless there was one, and its counts.
function operations.declare_queue()
  local queue, wanted = request.queue, request.record
  local ready = count_ready(queue)
  local record = record_of(QUEUES, queue)
  if record and record.durable ~= nil then
    if record.owner ~= wanted.owner then
      refuse_as_locked(queue)
    end
  elseif wanted.owner and queue_exists(queue) then
    refuse_as_locked(queue)
  else
    redis.call('HSET', QUEUES, queue, cjson.encode(wanted))
    if wanted.owner then
      redis.call('SADD', USED_BY .. link, queue)
    end
  end
  return { redis.call('HGET', QUEUES, queue), ready, count_consumers(queue) }
end

function operations.inspect_queue()
  return { require_queue(request.queue), count_consumers(request.queue) }
end

function operations.purge_queue()
  local ready = require_queue(request.queue)
  adopt(request.queue)
  drop_ready(request.queue)
  return ready
end

function operations.delete_queue()
  local queue = request.queue
  check_access(queue)
  local ready = count_ready(queue)
  if request.if_unused and count_consumers(queue) > 0 then
    refuse('PRECONDITION', 'the queue ' .. quoted(queue) .. ' is in use')
  elseif request.if_empty and ready > 0 then
    refuse('PRECONDITION', 'the queue ' .. quoted(queue) .. ' is not empty')
  end
  drop_queue(queue)
  return ready
end

-- Returns the exchange's type. A queue that outlasts its consumers is bound to a fanout exchange only if the request
-- has no `fanout_refusal`.
function operations.bind()
  local exchange, queue = request.exchange, request.queue
  local kind = type_of(exchange)
  if kind == 'missing' then
    refuse('NOTFOUND', 'no exchange ' .. quoted(exchange))
  end
  require_queue(queue)
  local record = record_of(QUEUES, queue) or {}
  if kind == 'fanout' and request.fanout_refusal and not (record.owner or record.auto_delete) then
    refuse('PRECONDITION', request.fanout_refusal)
  end
  if kind == 'fanout' then
    -- Those who consume from the queue must now listen to the exchange.
    for _, consumer in ipairs(redis.call('SMEMBERS', CONSUMERS_OF .. queue)) do
      redis.call('PUBLISH', owner_of(consumer), exchange)
    end
  end
  adopt(queue)
  for _, pattern in ipairs(kind == 'topic' and request.patterns or { '' }) do
    local member = request.key .. SEPARATOR .. pattern .. SEPARATOR .. queue
    redis.call('SADD', BINDINGS .. exchange, member)
    redis.call('SADD', PERMANENT_BINDINGS .. exchange, member)
  end
  return kind
end

