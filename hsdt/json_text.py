"""JSON as hsdt stores it."""

import orjson


def to_json(value: object) -> str:
    """Strict JSON, in which a figure that is not a number is null."""
    return orjson.dumps(value, option=orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_INDENT_2).decode()
