"""Images for the test cluster. `python -m hack.images NAME...` loads them and prints their references."""

import sys

from hack.cluster import cluster
from hack.host import SetupError, plain_errors
from hack.recipe import recipe_of


def image(name: str) -> str:
    """Build an image, load it into the running cluster and return its reference.

    The name is "operator", "redis", or the path from the repository's root of a folder with a Dockerfile.
    """
    recipe, target = recipe_of(name), cluster()
    if not target.is_up():
        raise SetupError(f"the cluster {target.name!r} is not running: start it with `make cluster-up`")
    return target.provide(recipe)


if __name__ == "__main__":
    with plain_errors():
        for argument in sys.argv[1:]:
            print(image(argument))
