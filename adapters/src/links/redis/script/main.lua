-- Runs the operation that was asked for.

-- The answers to these would be wrong if a dead link's queues and consumers were still there.
local NEEDS_SWEEP = { join = true, declare_queue = true, inspect_queue = true, delete_queue = true }

local function run(name)
  if name ~= 'join' and not redis.call('ZSCORE', LINKS, link) then
    refuse('BURIED', 'Redis has lost its data, or this connection was silent for so long that it was given up')
  end
  if name ~= 'publish' then
    -- This changes nothing, but it is a write. It fails before anything is taken if these keys cannot be used. And a full
    -- Redis lets a script that has written go on, so consumers can still drain it while publishers are refused.
    forget(link)
  end
  if NEEDS_SWEEP[name] then
    bury_the_dead()
  end
  return operations[name]()
end

local has_succeeded, outcome = pcall(run, ARGV[1])
if has_succeeded then
  return outcome
end
return redis.error_reply(type(outcome) == 'table' and (outcome.refusal or outcome.err) or outcome)
