-- Putting messages in lists. The client routes them, and these operations check that it went by the current tables.

local CONFIRMED, RETURNED, NACKED = 0, 1, 2
-- How every envelope that is published here starts.
local OPENING = '{"properties":{"delivery_tag":"lagomorph-'
-- How long it is remembered that a broadcast of kombu's has been put in the queues.
local HEARD_SECONDS = 60

-- Returns each table whose digest is not the one that the client has.
local function changed_tables()
  local changed = {}
  for exchange, known in pairs(request.digests) do
    local kind, members = type_of(exchange), redis.call('SMEMBERS', BINDINGS .. exchange)
    local digest = redis.sha1hex(kind .. table.concat(members, '\n'))
    if digest ~= known then
      table.insert(changed, { exchange, kind, digest, members })
    end
  end
  return changed
end

-- kombu files a message that it holds under its tag, so copies in several queues must not share one.
local function copy_of(envelope, number)
  return number == 1 and envelope or OPENING .. number .. '-' .. envelope:sub(#OPENING + 1)
end

local function succeeds(...)
  local reply = redis.pcall(...)
  local fault = type(reply) == 'table' and reply.err
  if fault and not (fault:find('OOM command') or fault:find('WRONGTYPE')) then
    error(reply)
  end
  return not fault
end

local function publish_one(message, envelope, exists)
  local verdict, has_outsiders = RETURNED, false
  for number, queue in ipairs(message.queues) do
    if message.only == 'recorded' and not is_recorded(queue) then
      has_outsiders = true
    elseif message.only ~= 'existing' or exists(queue) then
      local is_stored = succeeds('LPUSH', list_of(queue, message.step), copy_of(envelope, number))
      verdict = (is_stored and verdict ~= NACKED) and CONFIRMED or NACKED
    end
  end
  if message.broadcast then
    local listeners = redis.call('PUBLISH', message.broadcast, envelope)
    if verdict == RETURNED and has_outsiders and listeners > 0 then
      verdict = CONFIRMED
    end
  end
  return verdict
end

-- Returns the tables that have changed. Only if there are none does it publish, and give each message's verdict.
function operations.publish()
  local changed, verdicts = changed_tables(), {}
  if #changed > 0 then
    return { changed, verdicts }
  end
  local known = {}
  local function exists(queue)
    if known[queue] == nil then
      known[queue] = queue_exists(queue)
    end
    return known[queue]
  end
  for index, message in ipairs(request.messages) do
    verdicts[index] = publish_one(message, payload(index), exists)
  end
  return { changed, verdicts }
end

operations.read_tables = changed_tables

-- The queues of a fanout exchange that are read as lists. kombu's own consumers listen to the broadcast instead.
local function recorded_queues_of(exchange)
  local queues, seen = {}, {}
  for _, binding in ipairs(bindings_from(exchange)) do
    if binding.queue and not seen[binding.queue] and is_recorded(binding.queue) then
      seen[binding.queue] = true
      table.insert(queues, binding.queue)
    end
  end
  return queues
end

-- Puts broadcasts of kombu's in those queues. Several links may hear one, and the first to bring it does that.
function operations.forward()
  for index, heard in ipairs(request.heard) do
    local mark = HEARD .. redis.sha1hex(heard.exchange .. payload(index))
    if type_of(heard.exchange) == 'fanout' and redis.call('SET', mark, '', 'NX', 'EX', HEARD_SECONDS) then
      for _, queue in ipairs(recorded_queues_of(heard.exchange)) do
        succeeds('LPUSH', list_of(queue, heard.step), payload(index))
      end
    end
  end
end

