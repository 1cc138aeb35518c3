"""The `assay` command: its subcommands and exit statuses."""

import re
import sys
import traceback
from collections.abc import Sequence
from typing import Annotated

import typer

from assay.cli import compare, evaluate, info, models, new_config, predict, recurring, run, serve
from assay.core import own_process  # noqa: F401
from assay.core.errors import AssayError, Interrupted
from assay.core.redaction import redact
from assay.core.release import VERSION
from assay.core.signals import interruptible

_NO_MEMORY = re.compile("can't allocate memory|not enough memory|out of memory")  # torch's words, on CPUs and GPUs
_OUT_OF_MEMORY = (
    "Error: Memory ran out. Lower the network's sizes, num_atoms or reader_options.minibatch_size; for a large table, "
    "lower resource_options.memory, and more of it stays on disk.\n"
)

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
app.command()(run.demo)
app.command()(new_config.init)
app.command()(run.check)
app.command()(run.run)
app.command()(evaluate.evaluate)
app.command()(compare.compare)
app.command()(predict.predict)
app.command()(serve.serve)
app.command()(info.info)
app.command()(info.schema)
app.command()(new_config.convert)
app.command()(recurring.tick)
app.command()(recurring.schedule)
app.command()(recurring.monitor)
app.command()(recurring.history)
app.add_typer(models.app, name="models")


def _show_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"assay {VERSION}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """Learn a policy from logged decisions, and publish it only when the log shows that it is better.

    Exit status: 0 done, 2 bad config or data, 3 a validator said no, 4 the live version does harm, 130 or 143
    interrupted, 1 anything else.
    """


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status."""
    try:
        with interruptible():
            app(arguments, prog_name="assay")
    except SystemExit as finish:
        return int(finish.code or 0)
    except Interrupted as interruption:
        print("Interrupted. What was finished is saved, and a run goes on with --resume.", file=sys.stderr)
        return interruption.exit_status
    except (AssayError, OSError) as error:
        print(f"Error: {redact(str(error))}", file=sys.stderr)
        return error.exit_status if isinstance(error, AssayError) else 1
    except Exception as error:
        is_full = isinstance(error, MemoryError) or (isinstance(error, RuntimeError) and _NO_MEMORY.search(str(error)))
        print(_OUT_OF_MEMORY if is_full else redact(traceback.format_exc()), end="", file=sys.stderr)
        return 1
    return 0
