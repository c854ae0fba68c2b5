"""Runs the health check as Argo CD does: Lua 5.1, the object in `obj`, and no standard libraries."""

from hack.host import ROOT, run
from hack.tools import conda

CHECK = ROOT / "deploy/argocd/resource_customizations/workerpool.dev/WorkerPool"


def health(pool):
    program = f"""
        local check = assert(loadfile({_lua(str(CHECK / "health.lua"))}))
        local result = setfenv(check, {{obj = {_lua(pool)}, ipairs = ipairs, pairs = pairs}})()
        io.write(result.status, "\\n", result.message)
    """
    status, _, message = run(conda("lua=5.1") / "lua", "-", input=program).partition("\n")
    return {"status": status, "message": message}


def _lua(value):
    match value:
        case dict():
            return "{" + ",".join(f"[{_lua(key)}]={_lua(each)}" for key, each in value.items()) + "}"
        case list():
            return "{" + ",".join(map(_lua, value)) + "}"
        case str():
            return '"' + "".join(f"\\{byte:03}" for byte in value.encode()) + '"'
    return "nil" if value is None else str(value).lower()
