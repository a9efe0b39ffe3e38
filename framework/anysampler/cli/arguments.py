"""The commands and their arguments."""

from argparse import ArgumentParser
from pathlib import Path
from typing import Any


def parser() -> ArgumentParser:
    top = ArgumentParser(
        prog="anysampler",
        description="Write a Bayesian model once, and fit it with any sampler.",
        epilog="Exit status: 0, fits are ok or approximate; 1, some fit or check is not; 2, input refused.",
    )
    commands = top.add_subparsers(required=True, metavar="COMMAND")

    def command(name: str, purpose: str, module: str = "") -> ArgumentParser:
        sub = commands.add_parser(name, help=purpose, description=f"{purpose[0].upper()}{purpose[1:]}.")
        sub.set_defaults(module=module or name)
        return sub

    fit = command("fit", "fit a config and write its run folder; run again, it resumes")
    _config(fit)
    _running(fit, "the run folder; by default one in runs/ named after this config and its content")
    fit.add_argument("--no-report", action="store_true", help="skip report.html and figures/")

    predict = command("predict", "predict from a run, for its own rows or new ones")
    _run(predict)
    predict.add_argument("data", type=Path, nargs="?", metavar="DATA")
    predict.add_argument("--out", type=Path, required=True, metavar="FILE")
    predict.add_argument("--draws", type=int, metavar="N", help="one row for each of N draws")
    predict.add_argument("--best", action="store_true", help="use the best draw, or the N best")

    simulate = command("simulate", "write a config's table with its response simulated")
    _config(simulate)
    simulate.add_argument("--out", type=Path, required=True, metavar="FILE")

    check = command("check", "test that a config's model and sampler are right, on data of its design")
    purpose = "simulate from a config's priors or a run's fitted values, and see what refits recover"
    recover = command("recover", purpose)
    for refitting, source in ((check, "CONFIG"), (recover, "CONFIG|RUN")):
        _config(refitting, source)
        _running(refitting, "the folder for tables and figures; by default one in runs/")
        refitting.add_argument(
            "--simulations", type=int, metavar="N", help="for each variant; by default 100"
        )
    recover.add_argument("--project", type=Path, metavar="DIR", help="a RUN's config folder, if it has moved")

    report = command("report", "write a run's report.html and figures/")
    _run(report)

    init = command("init", "write a bundled example, or for `plugin` a working plugin package")
    init.add_argument("name", metavar="NAME", help="`anysampler list` names the examples")
    init.add_argument("folder", type=Path, metavar="DIR")

    listing = command("list", "show what is registered, or the options of one name", "listing")
    listing.add_argument("name", nargs="?", metavar="NAME")
    return top


def _run(command: ArgumentParser) -> None:
    command.add_argument("run", type=Path, metavar="RUN")
    command.add_argument(
        "--project", type=Path, metavar="DIR", help="the config's folder, if the run has left it"
    )
    command.add_argument(
        "--table", type=Path, metavar="FILE", help="the fitted table, if it is not in the config's folder"
    )


def _config(command: ArgumentParser, name: str = "CONFIG") -> None:
    command.add_argument("config", type=Path, metavar=name)
    command.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help="as in fixed.lr=0.5")


def _running(command: ArgumentParser, out: str) -> None:
    command.add_argument("--out", type=Path, metavar="DIR", help=out)
    command.add_argument("--overwrite", action="store_true", help="replace the results in the folder")
    command.add_argument("--sampler", metavar="NAME", help="in place of the config's")
    command.add_argument("--workers", type=int, metavar="N", help="local processes; by default every core")
    command.add_argument("--scheduler", metavar="ADDRESS", help="spread the fits over a Dask cluster")


def configured(options: Any) -> Any:
    """The config that a command names, with its `--set` and `--sampler` applied."""
    from anysampler.planning.config import Config

    return Config.read(options.config).having(changes(options))


def changes(options: Any) -> dict[str, Any]:
    from anysampler.planning.config import assignment

    sampler = getattr(options, "sampler", None)
    return dict(map(assignment, options.set)) | ({"sampler.name": sampler} if sampler else {})


def simulating(options: Any) -> dict[str, Any]:
    """The keywords that `check` and `recover` take from their commands."""
    given = {} if options.simulations is None else {"simulations": options.simulations}
    out = options.out or Path("runs").joinpath
    return given | {
        "out": out,
        "workers": options.workers,
        "client": options.scheduler,
        "overwrite": options.overwrite,
    }
