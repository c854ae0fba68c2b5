import os
import shutil
from functools import cache

from hack.host import CACHE, locked, run_online
from hack.recipe import digest
from hack.tools import conda


@cache
def node_environment(scripts):
    """Variables that find Node, and the packages in that folder's package.json."""
    env = {"PATH": f"{conda('nodejs=22')}{os.pathsep}{os.environ['PATH']}"}
    folder = CACHE / "npm" / digest((scripts / "package.json").read_text())
    with locked(f"npm-{folder.name}"):
        if not (folder / "node_modules/.package-lock.json").exists():
            folder.mkdir(parents=True, exist_ok=True)
            shutil.copy(scripts / "package.json", folder)
            run_online("npm", "install", "--ignore-scripts", cwd=folder, env=os.environ | env)
    return env | {"NODE_PATH": str(folder / "node_modules")}
