def crd() -> None:
    """Print the CustomResourceDefinition, for `kubectl apply -f -`."""
    from workerpool.api.crd import render

    print(render(), end="")
