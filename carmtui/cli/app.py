"""`carmtui` without a command."""

import gc
import sys

from carmtui.screens.newest import read_newest_ahead
from carmtui.store import Store


def open_app(store: Store, benchmark_if_empty: bool) -> None:
    # Start-up makes many objects and little garbage, so rarer collections save a tenth of it.
    gc.set_threshold(50_000)
    first = read_newest_ahead(store)
    from carmtui.screens.app import CarmApp

    app = CarmApp(store, benchmark_if_empty, first)
    app.run()
    if app.activity:
        print("A job is still going. The next carmtui shows it, and so does: carmtui jobs")
    sys.exit(app.return_code)
