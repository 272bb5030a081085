-- The files of this folder are one script, in the order that mod.rs gives. Redis runs each call of it atomically.
-- This one says where things are stored, and reads the call: an operation, the link that asks, a request in JSON, and
-- any number of messages.

local link = ARGV[2]
local request = cjson.decode(ARGV[3])
local operations = {}

local function payload(index)
  return ARGV[3 + index]
end

-- These are kombu's.
local SEPARATOR = '\6\22'
local PRIORITY_STEPS = { 0, 3, 6, 9 }
local BINDINGS = '_kombu.binding.'
local PERMANENT_BINDINGS = '_kombu.binding_permanent.'
local UNACKED = 'unacked'
local UNACKED_INDEX = 'unacked_index'

-- These hold what kombu keeps only in a process's memory, or not at all.
local FORMAT = '_lagomorph.format'
local QUEUES = '_lagomorph.queues'
local EXCHANGES = '_lagomorph.exchanges'
local LINKS = '_lagomorph.links'
local UNSUBSCRIBED_LINKS = '_lagomorph.unsubscribed'
local SWEPT = '_lagomorph.swept'
local CONSUMERS_OF = '_lagomorph.consumers.'
local HELD_BY = '_lagomorph.held.'
local USED_BY = '_lagomorph.used.'
local HEARD = '_lagomorph.heard.'
local UNREADABLE = '_lagomorph.unreadable'

-- Ends the call. `code` is one that errors.rs knows.
local function refuse(code, reason)
  error({ refusal = code .. ' ' .. reason })
end

local function quoted(name)
  return '"' .. name .. '"'
end

-- The server's time, in seconds since 1970.
local function now()
  local time = redis.call('TIME')
  return time[1] + time[2] / 1e6
end

local function list_of(queue, step)
  return step == 0 and queue or queue .. SEPARATOR .. step
end

local function record_of(hash, name)
  local json = redis.call('HGET', hash, name)
  return json and cjson.decode(json)
end

-- The link that a tag or a consumer's name belongs to. It is nil for a tag of kombu's.
local function owner_of(name)
  return name:match('^(lagomorph%-%x+)%.')
end

-- The name, among all links, of a message or a consumer that this link has given a number. These sort by the number.
local function numbered(number)
  return string.format('%s.%016d', link, number)
end

-- Strikes a message from those that are unacknowledged.
local function forget(tag)
  redis.call('ZREM', UNACKED_INDEX, tag)
  redis.call('HDEL', UNACKED, tag)
end

