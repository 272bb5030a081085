-- Reading what there is: exchanges, bindings and queues. Nothing here writes.

local BUILT_IN = { ['amq.direct'] = 'direct', ['amq.fanout'] = 'fanout', ['amq.topic'] = 'topic' }

-- A member of a table is a key, a regular expression and a queue. Anything else has no queue.
local function parse_binding(member)
  local key, pattern, queue = member:match('^(.-)' .. SEPARATOR .. '(.-)' .. SEPARATOR .. '(.*)$')
  return { member = member, key = key, pattern = pattern, queue = queue }
end

local function bindings_from(exchange)
  local bindings = {}
  for index, member in ipairs(redis.call('SMEMBERS', BINDINGS .. exchange)) do
    bindings[index] = parse_binding(member)
  end
  return bindings
end

-- kombu does not store an exchange's type. Its bindings show a topic exchange, and leave the other two `unstated`.
local function type_of(exchange)
  local record = record_of(EXCHANGES, exchange)
  if record or BUILT_IN[exchange] then
    return record and record.type or BUILT_IN[exchange]
  end
  local member = redis.call('SRANDMEMBER', BINDINGS .. exchange)
  if not member then
    return 'missing'
  end
  return (parse_binding(member).pattern or '') == '' and 'unstated' or 'topic'
end

-- The exchanges that may lead to a queue. Celery names an exchange after its queue. The search for any others that
-- only kombu has declared is cut short here, since it blocks the server, so a request may bring the result of a full one.
local function exchanges_near(queue)
  local found = { [queue] = true }
  for name in pairs(BUILT_IN) do
    found[name] = true
  end
  for _, name in ipairs(redis.call('HKEYS', EXCHANGES)) do
    found[name] = true
  end
  for _, key in ipairs(request.tables or redis.call('SCAN', 0, 'MATCH', BINDINGS .. '*', 'COUNT', 2000)[2]) do
    found[key:sub(#BINDINGS + 1)] = true
  end
  return found
end

local function bindings_to(queue)
  local bindings = {}
  for exchange in pairs(exchanges_near(queue)) do
    for _, binding in ipairs(bindings_from(exchange)) do
      if binding.queue == queue then
        binding.exchange = exchange
        table.insert(bindings, binding)
      end
    end
  end
  return bindings
end

local function is_recorded(queue)
  return redis.call('HEXISTS', QUEUES, queue) == 1
end

-- All that shows of a queue that only kombu has declared is its messages and its bindings.
local function queue_exists(queue)
  if is_recorded(queue) then
    return true
  end
  for _, step in ipairs(PRIORITY_STEPS) do
    if redis.call('TYPE', list_of(queue, step)).ok == 'list' then
      return true
    end
  end
  return #bindings_to(queue) > 0
end

