"""`carmtui doctor`."""

from carmtui.cli.common import CompilerOption, JsonOption, StoreOption, print_json, print_wrapped
from carmtui.doctor import check_all
from carmtui.store import Store

_INDENT = " " * 4


def doctor(
    compiler: CompilerOption = None, store: StoreOption = None, as_json: JsonOption = False
) -> None:
    """Try the compiler, the ISAs, each back end and the store, and give the remedy for each fault.

    One working back end is enough.
    """
    checks = check_all(Store(store), compiler)
    if as_json:
        print_json(checks)
        return
    width = max(len(check.name) for check in checks)
    for check in checks:
        first, *rest = check.detail.split("\n")
        print_wrapped(f"{'ok' if check.works else 'NO'}  {check.name:{width}}  {first}")
        for line in (*rest, *([f"Remedy: {check.remedy}"] if check.remedy else [])):
            print_wrapped(line, _INDENT + " " * (width + 2))
