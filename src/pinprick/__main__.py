import sys

INTERRUPTED = 130
"""What shells report for Ctrl-C. Work that can be resumed exits with 3 instead."""


def main() -> int:
    try:
        from pinprick import cli  # Ctrl-C may come while this loads.

        return cli.main()
    except KeyboardInterrupt:
        return INTERRUPTED


if __name__ == "__main__":
    sys.exit(main())
