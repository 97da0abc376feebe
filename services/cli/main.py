"""The command's entry point. Each command imports only what it needs, to start quickly."""

import atexit
import gc
import io
import os
import sys

from timbrel.common.core.errors import TimbrelError

# Imports allocate about this many objects, and almost none is garbage.
GC_THRESHOLD = 200_000


def main() -> None:
    gc.set_threshold(GC_THRESHOLD)
    atexit.register(gc.freeze)  # Skips the interpreter's last collection.
    from timbrel.cli.commands import build_app, select_commands
    from timbrel.cli.output import print_diagnostic

    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    # Heavy work runs in workers, one for each core, so BLAS threads here would only spin.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")
    try:
        build_app(select_commands(sys.argv[1:]))()
    except TimbrelError as error:
        print_diagnostic(f"Error: {error} [{error.reason}]")
        sys.exit(1)
    except UnicodeEncodeError:
        print_diagnostic("Error: an argument is not valid text in this terminal's encoding.")
        sys.exit(1)
    except OSError as error:
        print_diagnostic(f"Error: {error}")
        sys.exit(1)
