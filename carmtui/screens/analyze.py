"""The Analyze screen: a program's command, its live output, and then its points."""

import re
import shlex
import shutil
from collections.abc import Mapping
from contextlib import suppress

from carmtui.analyzers.options import AUTO, BACKENDS
from carmtui.cluster.jobs import list_jobs
from carmtui.errors import CarmError, InputError
from carmtui.machine.config_file import load_config, shipped_configs
from carmtui.screens.form import SWITCH, Field
from carmtui.screens.inputs import CommandInput, PathInput, expanded
from carmtui.screens.launcher import Launcher, Request
from carmtui.screens.look import QUIET
from carmtui.screens.text import plain

_SHELL_SYNTAX = re.compile(r"\d?[<>].*|\|.*|&&?|;")
_RUNS_RECALLED, _MOST_POINTS_RECALLED = 20, 2000


class AnalyzeScreen(Launcher):
    KIND = "analyze"
    AUTO_FOCUS = "CommandInput"

    def __init__(self) -> None:
        self.command = CommandInput("./app ARGUMENTS, or mpirun -n 4 ./app")
        shipped = ", ".join(shipped_configs())
        fields = (
            Field(
                "command",
                "Command",
                "The program and its arguments. No markers or special build are needed.",
                "Program",
                editor=self.command,
            ),
            Field("app-name", "Name", "Its name in the results.", "Program", "the program's"),
            Field(
                "backend",
                "Back end",
                "What counts the work. auto takes the most exact one that works here.",
                "Counting",
                choices=(AUTO, *BACKENDS),
            ),
            Field(
                "tool-home",
                "Tool folder",
                "Where DynamoRIO or SDE is installed.",
                "Counting",
                editor=PathInput(placeholder="found by itself"),
            ),
            Field(
                "simulate",
                "Simulate caches",
                "Finds each level's traffic and the conflict misses. It is slower.",
                "Counting",
                choices=SWITCH,
            ),
            Field(
                "cache-sim",
                "Caches of",
                f"A configuration file, or one of: {shipped}.",
                "Counting",
                editor=PathInput(placeholder="this machine"),
            ),
        )
        super().__init__(fields, place_at=len(fields))

    def on_screen_resume(self) -> None:
        self.in_background(self._earlier_commands, self.command.remember, "history", lambda _: None)

    def _earlier_commands(self) -> list[str]:
        store = self.carm.store
        dated = [
            (job.request.created, words[words.index("--") + 1 :])
            for job in list_jobs(store)
            if job.kind == self.KIND and "--" in (words := job.request.arguments)
        ]
        runs = [entry for entry in store.listing().entries if entry.kind == self.KIND]
        for entry in runs[:_RUNS_RECALLED]:
            if entry.points < _MOST_POINTS_RECALLED:
                with suppress(InputError):
                    dated.append((entry.created, store.load(entry.id).command))
        return [shlex.join(words) for _, words in sorted(dated, reverse=True)]

    def adapt_form(self) -> None:
        super().adapt_form()
        values = self.form.values
        has_tool = values["backend"] in ("dynamorio", "sde")
        self.form.offer({"tool-home": has_tool, "cache-sim": values["simulate"] == "yes"})

    def refuse(self, error: CarmError) -> None:
        if self.command.value.strip():
            super().refuse(error)
        else:  # an empty form is no mistake yet
            self.outlook.show(plain(str(error), QUIET))

    def request(self, values: Mapping[str, str], is_here: bool) -> Request:
        options = [f"--backend={values['backend']}"] * (values["backend"] != AUTO)
        if "app-name" in values:
            options.append(f"--app-name={values['app-name']}")
        if "tool-home" in values:
            options.append(f"--tool-home={expanded(values['tool-home'])}")
        if "cache-sim" in values:
            load_config(expanded(values["cache-sim"]))
            options.append(f"--cache-sim={expanded(values['cache-sim'])}")
        elif values["simulate"] == "yes":
            options.append("--cache-sim")
        words = _command_words(values.get("command", ""))
        if is_here and not shutil.which(words[0]):
            hint = f"Did you mean ./{words[0]}?" if shutil.which(f"./{words[0]}") else None
            raise InputError(f"There is no program {words[0]}.", hint)
        outlook = "It runs twice, timed and then counted, with no standard input."
        return Request([self.KIND, *options, "--", *words], outlook)


def _command_words(typed: str) -> list[str]:
    try:
        words = shlex.split(typed)
    except ValueError as error:
        raise InputError(f"The command is incomplete: {str(error).lower()}.") from error
    if not words:
        raise InputError("Type the command that runs your program.")
    if any(_SHELL_SYNTAX.fullmatch(word) for word in set(words).intersection(typed.split())):
        raise InputError("No shell reads this line.", "For pipes and redirection: sh -c '...'")
    if re.match(r"\w+=", words[0]):
        raise InputError("No shell reads this line.", f"To set a variable: env {words[0]} ...")
    return [str(expanded(word)) if word.startswith("~/") else word for word in words]
