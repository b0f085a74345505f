"""The keyword arguments of the public functions."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, fields
lazy from difflib import get_close_matches

from imgquant.errors import ImgquantError
from imgquant.options import Options
from imgquant.parsing import ColorSpec
lazy from imgquant.batch.palette_source import load_palette, read_palette_file

from .inputs import PathInput


@dataclass(frozen=True)
class CallOptions(Options):
    """Options whose `palette` may also be a path or a string such as "000000,ffffff". It is loaded on construction."""

    palette: Sequence[ColorSpec] | PathInput | None = field(default=None, kw_only=True)  # type: ignore[assignment]

    def __post_init__(self) -> None:
        if isinstance(self.palette, str):
            object.__setattr__(self, "palette", load_palette(self.palette))
        elif isinstance(self.palette, os.PathLike):
            object.__setattr__(self, "palette", read_palette_file(os.fsdecode(self.palette)))
        super().__post_init__()


def check_option_names(names: Iterable[str]) -> None:
    known_names = sorted(option.name for option in fields(Options))
    for name in names:
        if name not in known_names:
            suggestions = ["k"] if name in ("colors", "colours") else get_close_matches(name, known_names, 1)
            hint = f"did you mean {suggestions[0]}?" if suggestions else f"the options are {', '.join(known_names)}"
            raise ImgquantError(f"unknown option {name}; {hint}")
