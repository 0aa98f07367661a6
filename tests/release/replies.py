"""Comparing a reply that the release gave with today's reply to the same request."""


def differences(then, now, where="body"):
    """Names each value of the earlier reply that today's lacks or has changed. An object may gain keys."""
    if isinstance(then, dict) and isinstance(now, dict):
        for key, value in then.items():
            yield from differences(value, now[key], f"{where}.{key}") if key in now else [f"{where}.{key} is gone"]
    elif isinstance(then, list) and isinstance(now, list):
        if len(then) != len(now):
            yield f"{where} had {len(then)} items, and has {len(now)}"
        else:
            for index, pair in enumerate(zip(then, now, strict=True)):
                yield from differences(*pair, f"{where}[{index}]")
    elif type(then) is not type(now) or then != now:
        yield f"{where} was {then!r}, and is {now!r}"


def without_later_results(then, now):
    """Cuts today's page down to the records that the earlier page had."""
    ids = {result["id"] for result in then["results"]}
    return now | {"results": [result for result in now["results"] if result["id"] in ids]}
