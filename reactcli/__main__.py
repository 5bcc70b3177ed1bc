"""The `reactcli` command."""

import sys


def main() -> None:
    if sys.platform == "win32":
        print("reactcli does not run on Windows itself. Install it in WSL: `wsl --install`.", file=sys.stderr)
        sys.exit(2)
    if sys.argv[1:] == ["--version"]:
        from reactcli.core import __version__

        print(f"reactcli {__version__}")
    else:
        from reactcli.cli import lifetime

        lifetime.run(_run_app)


def _run_app() -> int:
    from reactcli.cli.app import run_app

    return run_app()


if __name__ == "__main__":
    main()
