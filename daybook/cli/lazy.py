"""A group of commands whose modules are imported only when one of them runs."""

import gc
import importlib
import keyword
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import click


class LazyGroup(click.Group):
    """`sections` has, under each title, each command's module and its line in `--help`. It may have plain ones too."""

    def __init__(self, sections: Mapping[str, Mapping[str, tuple[str, str]]], **options: Any) -> None:
        super().__init__(**options)
        self._sections = sections
        self._modules = {name: module for section in sections.values() for name, (module, _) in section.items()}

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [*self.commands, *self._modules]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self._modules:
            return self.commands.get(cmd_name)
        with importing():
            module = importlib.import_module(f"daybook.cli.{self._modules[cmd_name]}")
        command: click.Command = getattr(module, cmd_name.replace("-", "_") + "_" * keyword.iskeyword(cmd_name))
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        click.Group(commands=self.commands).format_commands(ctx, formatter)
        for title, section in self._sections.items():
            with formatter.section(title):
                formatter.write_dl([(name, summary) for name, (_, summary) in section.items()])


@contextmanager
def importing() -> Iterator[None]:
    """Imports make no garbage worth looking for. And structlog would load much of rich, for colours that go unused."""
    gc.disable()
    hides_rich = sys.modules.setdefault("rich", None) is None  # type: ignore[arg-type]
    try:
        yield
    finally:
        if hides_rich:
            del sys.modules["rich"]
        gc.freeze()
        gc.enable()
