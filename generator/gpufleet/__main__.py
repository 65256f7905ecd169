"""The program's entry point."""

import sys


def main() -> None:
    # Around the imports too, since they are most of a short run.
    try:
        from gpufleet.cli.main import run

        run()
    except KeyboardInterrupt:
        sys.exit(130)


if __name__ == "__main__":
    main()
