-- Exchanges and their bindings.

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

local function remove_binding(exchange, member)
  redis.call('SREM', BINDINGS .. exchange, member)
  redis.call('SREM', PERMANENT_BINDINGS .. exchange, member)
  local record = record_of(EXCHANGES, exchange)
  if record and record.auto_delete and redis.call('EXISTS', BINDINGS .. exchange) == 0 then
    redis.call('HDEL', EXCHANGES, exchange)
  end
end

-- Returns the exchange's record, which is the request's unless there was one.
function operations.declare_exchange()
  local found, wanted = type_of(request.name), request.record.type
  local is_recorded = redis.call('HEXISTS', EXCHANGES, request.name) == 1
  if not is_recorded and found ~= 'missing' and (found == 'topic') ~= (wanted == 'topic') then
    local kind = found == 'topic' and 'topic' or 'direct or fanout'
    refuse('CONFLICT', 'the `type` of the exchange ' .. quoted(request.name) .. ' is ' .. kind .. ', not ' .. wanted)
  end
  redis.call('HSETNX', EXCHANGES, request.name, cjson.encode(request.record))
  return redis.call('HGET', EXCHANGES, request.name)
end

function operations.type_of_exchange()
  return type_of(request.name)
end

function operations.delete_exchange()
  if request.if_unused and redis.call('EXISTS', BINDINGS .. request.name) == 1 then
    refuse('PRECONDITION', 'the exchange ' .. quoted(request.name) .. ' is in use')
  end
  redis.call('DEL', BINDINGS .. request.name, PERMANENT_BINDINGS .. request.name)
  redis.call('HDEL', EXCHANGES, request.name)
end

function operations.unbind()
  for _, binding in ipairs(bindings_from(request.exchange)) do
    if binding.queue == request.queue and binding.key == request.key then
      remove_binding(request.exchange, binding.member)
    end
  end
end

