"""The program's entry point."""

import gc
import os
import sys
from contextlib import suppress


def main() -> None:
    # A run makes many small objects and few cycles, so frequent collections are wasted.
    gc.set_threshold(200_000)
    # Around the imports too, since they are most of a short run.
    try:
        from gpufleet.cli.main import run

        run()
    except KeyboardInterrupt:
        sys.exit(130)
    except SystemExit as end:
        if end.code == 0:
            _leave_at_once()
        raise


def _leave_at_once() -> None:
    """Taking every module apart would be a tenth of a short run. No file is still open."""
    with suppress(OSError, AttributeError):
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(0)


if __name__ == "__main__":
    main()
