"""The spelling of a sound's label."""

import re

_LABEL = re.compile(r"[a-z0-9][a-z0-9_]*")


def is_label(text: object) -> bool:
    """Tell whether a tree could hold a sound with this label."""
    return isinstance(text, str) and _LABEL.fullmatch(text) is not None
