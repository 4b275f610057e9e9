"""The released names, arguments and flags, which every later release keeps.

`python -m tests.released.test_interface` prints today's. Save that as `interface.txt` once the
difference is only new names, new flags, and new keywords that have defaults.
"""

import inspect
from pathlib import Path

import click

import compstat_dist as cs
from compstat_dist.cli.main import main
from compstat_dist.engine.options import Options, RunOptions
from compstat_dist.service.submit import Submission

NOT_BUILT_BY_USERS = (cs.Run, Submission)


def signature(function):
    whole = inspect.signature(function)
    bare = [one.replace(annotation=one.empty) for one in whole.parameters.values()]
    return whole.replace(parameters=bare, return_annotation=whole.empty)


def names(name, thing):
    if inspect.ismodule(thing):
        for member in sorted(thing.__all__):
            yield from names(f"{name}.{member}", getattr(thing, member))
    elif inspect.isclass(thing) and issubclass(thing, Exception):
        yield f"{name}: {', '.join(base.__name__ for base in thing.__bases__)}"
    elif thing in NOT_BUILT_BY_USERS:
        for member in sorted(one for one in vars(thing) if not one.startswith("_")):
            yield from names(f"{name}.{member}", getattr(thing, member))
    else:
        yield f"{name}{signature(thing) if callable(thing) else ''}"
        for member, value in vars(thing).items() if inspect.isclass(thing) else ():
            if isinstance(value, staticmethod):
                yield from names(f"{name}.{member}", getattr(thing, member))


def commands(name, command):
    arguments = [one.name.upper() for one in command.params if isinstance(one, click.Argument)]
    options = [one for one in command.params if isinstance(one, click.Option) and not one.hidden]
    flags = sorted(flag for one in options for flag in [*one.opts, *one.secondary_opts])
    yield " ".join([name, *arguments, *flags])
    if isinstance(command, click.Group):
        context = click.Context(command)
        for member in command.list_commands(context):
            yield from commands(f"{name} {member}", command.get_command(context, member))


def interface():
    yield from names("cs", cs)
    yield from names("options", Options)
    yield from names("submission", Submission)
    yield from commands("compstat", main)


def test_the_interface_is_the_pinned_one():
    pinned = Path(__file__).with_name("interface.txt").read_text("utf-8")
    assert list(interface()) == pinned.splitlines()


def test_type_checkers_see_the_options_that_exist():
    assert list(RunOptions.__annotations__) == list(signature(Options).parameters)


if __name__ == "__main__":
    print("\n".join(interface()))
