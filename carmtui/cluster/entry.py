"""Starting one of our modules in a new interpreter."""

import runpy
import sys


def module_command(module: str, *arguments: str) -> list[str]:
    """Like `python -m`, but a `random.py` in the user's directory cannot shadow an import."""
    return [sys.executable, __file__, module, *arguments]


if __name__ == "__main__":
    runpy.run_module(sys.argv.pop(1), run_name="__main__", alter_sys=True)
