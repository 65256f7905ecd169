"""The program's entry point."""

import gc
import sys


def main() -> None:
    # A run makes many small objects and few cycles, so frequent collections are wasted.
    gc.set_threshold(200_000)
    # Around the imports too, since they are most of a short run.
    try:
        from gpufleet.cli.main import run

        run()
    except KeyboardInterrupt:
        sys.exit(130)
    finally:
        # Spares the collection at exit.
        gc.freeze()


if __name__ == "__main__":
    main()
