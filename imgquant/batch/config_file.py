"""Discovery and TOML parsing of the settings file."""

import os
from typing import Any, NamedTuple
lazy import tomllib

from imgquant.errors import ImgquantError, format_error

from .discovery import read_input

_CONFIG_NAME, _PYPROJECT_NAME = "imgquant.toml", "pyproject.toml"


class ConfigFile(NamedTuple):
    path: str
    table: dict[str, Any]


def find_config_file() -> ConfigFile | None:
    """Return the settings file in the working directory or its nearest ancestor that has one."""
    try:
        directory = os.getcwd()
    except FileNotFoundError:  # The working directory was deleted; absolute input paths remain valid.
        return None
    while True:
        for path in filter(os.path.isfile, (os.path.join(directory, name) for name in (_CONFIG_NAME, _PYPROJECT_NAME))):
            relative_path = os.path.relpath(path)
            if (table := _read_settings_table(relative_path)) is not None:
                return ConfigFile(relative_path, table)
        if directory == (directory := os.path.dirname(directory)):
            return None


def read_config_file(path: str) -> ConfigFile:
    table = _read_settings_table(path)
    if table is None:
        raise ImgquantError(f"{path} has no [tool.imgquant] table; add one, or omit --config")
    return ConfigFile(path, table)


def _read_settings_table(path: str) -> dict[str, Any] | None:
    is_pyproject = os.path.basename(path) == _PYPROJECT_NAME
    try:
        data = read_input(path)
        # Avoids importing tomllib for a pyproject.toml that does not mention imgquant.
        if is_pyproject and b"imgquant" not in data:
            return None
        table: Any = tomllib.loads(data.decode("utf-8-sig"))
    except (OSError, ValueError, RecursionError) as error:
        raise ImgquantError(f"{path}: {format_error(error)}; fix the file, or use --no-config") from error
    for key in ("tool", "imgquant") if is_pyproject else ():
        if (table := table.get(key)) is None:
            return None
        if not isinstance(table, dict):
            raise ImgquantError(f"{path}: {key} must be a table, as in [tool.imgquant]")
    return dict(table)
