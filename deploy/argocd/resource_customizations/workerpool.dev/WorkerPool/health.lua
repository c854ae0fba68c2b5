-- Needs none of Lua's standard libraries, which Argo CD leaves closed.
local status = obj.status or {}
local conditions = {}
for _, condition in ipairs(status.conditions or {}) do
  conditions[condition.type] = condition
end
local ready, stalled = conditions.Ready, conditions.Stalled

if ready == nil or status.observedGeneration ~= obj.metadata.generation then
  return { status = "Progressing", message = "waiting for the operator to see this spec" }
elseif stalled ~= nil and stalled.status == "True" then
  return { status = "Degraded", message = stalled.message }
elseif ready.reason == "Paused" then
  return { status = "Suspended", message = ready.message }
elseif ready.reason == "SourceUnreachable" then
  return { status = "Degraded", message = ready.message }
elseif ready.status == "True" then
  -- Also while the pool scales, and while pods of an old revision finish their jobs.
  return { status = "Healthy", message = ready.message }
end
return { status = "Progressing", message = ready.message }
