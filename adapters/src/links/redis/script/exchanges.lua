-- Exchanges and their bindings.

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
  local is_declared = redis.call('HEXISTS', EXCHANGES, request.name) == 1
  if not is_declared and found ~= 'missing' and (found == 'topic') ~= (wanted == 'topic') then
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

