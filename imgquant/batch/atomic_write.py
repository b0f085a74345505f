"""Atomic file writes: a failure leaves the previous content intact."""

import os
import stat
from contextlib import suppress

from imgquant.errors import ImgquantError, format_error


def write_atomically(
    path: str, data: bytes, *, replace: bool, fsync: bool = False, timestamps_from: os.stat_result | None = None
) -> None:
    """Write a temporary file next to `path` and rename it. A file that already contains `data` is not rewritten.

    `fsync` flushes `data` to disk before the rename; set it if the previous content cannot be regenerated.
    """
    try:
        if os.path.exists(path) and not os.path.isfile(path):
            # A device or pipe, such as /dev/null, must not be replaced by a file.
            with open(path, "wb") as stream:
                stream.write(data)
            return
        target = os.path.realpath(path)
        if not check_destination(path, data, replace=replace):
            _write_and_rename(target, data, replace, fsync)
        if timestamps_from:
            os.utime(target, ns=(timestamps_from.st_atime_ns, timestamps_from.st_mtime_ns))
    except OSError as error:
        raise ImgquantError(f"cannot write {path}: {format_error(error)}") from error


def check_destination(path: str, data: bytes, *, replace: bool) -> bool:
    """Return whether `path` already contains `data`. Raise if its content differs and `replace` is false."""
    if not os.path.isfile(path):
        return False
    if os.path.getsize(path) == len(data):
        with open(path, "rb") as file:
            if file.read() == data:
                return True
    if not replace:
        raise _make_exists_error(path)
    return False


def check_replaceable(path: str, marker: bytes, *, replace: bool) -> bool:
    """Return whether `path` may be replaced. Raise if it exists without `marker` and `replace` is false."""
    if os.path.isdir(path):
        raise ImgquantError(f"cannot write {path}: it is a directory")
    if replace or not os.path.isfile(path):
        return replace
    with open(path, "rb") as file:
        if marker not in file.read():
            raise _make_exists_error(path)
    return True


def _make_exists_error(path: str) -> ImgquantError:
    return ImgquantError(f"{path} exists; use --force to replace it")


def _write_and_rename(target: str, data: bytes, replace: bool, fsync: bool) -> None:
    directory = os.path.dirname(target)
    os.makedirs(directory, exist_ok=True)
    temporary_path = os.path.join(directory, f".imgquant-{os.urandom(6).hex()}.tmp")
    target_exists = os.path.exists(target)
    try:
        # Mode 0o600 keeps the new content private until the permissions of `target` are copied.
        mode = 0o600 if target_exists else 0o666
        with open(temporary_path, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            file.write(data)
            if fsync:
                # Without this, a power failure after the rename could lose both versions.
                file.flush()
                os.fsync(file.fileno())
        if target_exists:
            _copy_permissions(target, temporary_path)
        if replace or not _link_if_new(temporary_path, target):
            os.replace(temporary_path, target)
    finally:
        with suppress(FileNotFoundError):
            os.unlink(temporary_path)


def _link_if_new(temporary_path: str, target: str) -> bool:
    """Hard-link `target`, which unlike a rename fails if it exists. Return False if links are unsupported."""
    try:
        os.link(temporary_path, target)
    except FileExistsError:
        raise _make_exists_error(target) from None
    except OSError:
        return False
    return True


def _copy_permissions(source_path: str, destination_path: str) -> None:
    """Copy the mode and, where permitted, the owner, group and extended attributes."""
    source_stat = os.stat(source_path)
    if hasattr(os, "chown"):
        with suppress(OSError):
            os.chown(destination_path, -1, source_stat.st_gid)
            os.chown(destination_path, source_stat.st_uid, -1)
    if hasattr(os, "listxattr"):
        with suppress(OSError):
            for name in os.listxattr(source_path):
                os.setxattr(destination_path, name, os.getxattr(source_path, name))
    os.chmod(destination_path, stat.S_IMODE(source_stat.st_mode))
