"""`carmtui` without a command."""

import gc
import sys

from carmtui.screens.newest import read_newest_ahead
from carmtui.store import Store


def open_app(store: Store, benchmark_if_empty: bool) -> None:
    gc.disable()  # until the first plot: start-up makes many objects and little garbage
    first = read_newest_ahead(store)
    from carmtui.screens.app import CarmApp

    app = CarmApp(store, benchmark_if_empty, first)
    app.run()
    if app.activity:
        print("A job is still going. The next carmtui shows it, and so does: carmtui jobs")
    sys.exit(app.return_code)
