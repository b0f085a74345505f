"""The command group, and the conversion of errors to messages and exit statuses."""

import io
import os
import sys
from importlib import import_module

import click
lazy from click.shell_completion import shell_complete

from imgquant import __version__
from imgquant.errors import ImgquantError, format_error

from .common import print_error
lazy from .pngquant import explain_flag

_COMMANDS = ["compress", "animate", "compare", "palette", "elbow", "cluster", "explore"]


class _LazyGroup(click.Group):
    """Imports only the command that runs."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return _COMMANDS

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return getattr(import_module(f"imgquant.cli.commands.{cmd_name}"), cmd_name) if cmd_name in _COMMANDS else None


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(__version__, prog_name="imgquant")
def imgquant() -> None:
    """Compress images by clustering their colors with k-means.

    \b
    Examples:
      imgquant compress photo.png -k 16
      imgquant compress images/ --out-dir small/
      imgquant animate frames/ -o demo.gif
      imgquant cluster cars.csv -k 3
    """


def _explain_pngquant_flag(error: click.ClickException) -> str | None:
    """A script that replaces `pngquant` with `imgquant` or `imgquant compress` gets the equivalent flags."""
    context = error.ctx if isinstance(error, click.UsageError) else None
    if context is None or context.command.name not in ("imgquant", "compress"):
        return None
    if isinstance(error, click.NoSuchOption):
        return explain_flag(error.option_name, sys.argv[1:])
    if isinstance(error, click.BadParameter) and error.param and error.param.name == "quality":
        return explain_flag("--quality", sys.argv[1:])
    return None


def main() -> int:
    """Run the command line and return the exit status. Click's own `main` would turn Ctrl-C into status 1."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    if instruction := os.environ.get("_IMGQUANT_COMPLETE"):
        return shell_complete(imgquant, {}, "imgquant", "_IMGQUANT_COMPLETE", instruction)
    try:
        with imgquant.make_context("imgquant", sys.argv[1:]) as context:
            status = int(imgquant.invoke(context) or 0)
        sys.stdout.flush()
        return status
    except click.exceptions.Exit as exit_request:
        return exit_request.exit_code
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        return error.exit_code
    except click.ClickException as error:
        print_error(_explain_pngquant_flag(error) or error.format_message())
        return error.exit_code
    except BrokenPipeError:
        raise
    except (ImgquantError, OSError, MemoryError) as error:
        print_error(format_error(error))
        return 1
