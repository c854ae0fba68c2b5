def restart() -> None:
    raise NotImplementedError
