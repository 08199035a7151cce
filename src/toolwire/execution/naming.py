"""Keeping apart the tools of sources that use the same name."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from toolwire.core.tools import Tool


def kept_apart[T](groups: Sequence[tuple[str | None, Sequence[T]]]) -> list[T]:
    """All the tools in order. One whose name clashes is `SOURCE_name`, if its source has a name."""
    uses = Counter(tool.name for _, tools in groups for tool in tools if isinstance(tool, Tool))
    taken, found = set(uses), []
    for source, tools in groups:
        for tool in tools:
            if source and isinstance(tool, Tool) and uses[tool.name] > 1:
                stem, name, number = re.sub(r"[^\w-]+", "_", source), tool.name, 1
                while name in taken:
                    name, number = f"{stem}{number if number > 1 else ''}_{tool.name}", number + 1
                taken.add(name)
                tool = replace(tool, name=name)
            found.append(tool)
    return found
