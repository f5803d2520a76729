"""What the home screen shows while the store is empty."""

from rich.text import Text

from carmtui.plot.palette import PALETTE
from carmtui.screens.look import ACCENT

WELCOME = Text.from_markup(
    """\
             [{blue}]⢀⡠⠔[/][{gold}]⠒⠒⠒⠒⠒⠒⠒⠒⠒⠒⠒⠒⠒⠒⠒⠒ compute roof[/]
 [{blue}]memory   ⣀⠔⠊⠁[/]
  [{blue}]roof ⡠⠔⠉[/]    [{pink}]● your program[/]
   [{blue}]⢀⡠⠒⠉[/]

[bold]No runs yet[/]

Press [{key}]3[/] and [{key}]enter[/] to measure this machine's roofs.
Press [{key}]4[/] to put a program under them.
Press [{key}]5[/] and [{key}]I[/] to import another tool's results.\
""".format(blue=ACCENT, gold=PALETTE["gold"], pink=PALETTE["pink"], key=f"bold {ACCENT}")
)
