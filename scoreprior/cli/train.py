"""`scoreprior train`: a prior from clean photos, or a score from noisy images."""

from argparse import Namespace
from dataclasses import asdict

from scoreprior.cli.options import parse_noise
from scoreprior.priors.bundled.trained import TrainedPrior
from scoreprior.scores.fitting import score_task
from scoreprior.training import folder
from scoreprior.training.loop import Task
from scoreprior.training.prior_task import PriorTask
from scoreprior.training.recipe import FULL, SMALL, TUNING


def run(arguments: Namespace) -> None:
    folder.check_target(arguments.output)
    folder.train(_task(arguments), arguments.output, arguments.device)
    print(arguments.output)


def _task(arguments: Namespace) -> Task:
    settings = {name: getattr(arguments, name) for name in asdict(SMALL.recipe)}
    if arguments.noise is not None:
        if arguments.full or arguments.start:
            raise ValueError("--full and --start are for clean photos, and cannot go with --noise")
        noise = parse_noise(arguments.noise)
        return score_task(arguments.photos, noise, arguments.loss or "ar-dae", **settings)
    if arguments.loss:
        raise ValueError("--loss is for noisy images, and needs --noise")
    plan = TUNING if arguments.start else FULL if arguments.full else SMALL
    plan = plan._replace(recipe=plan.recipe.overridden(**settings))
    start = TrainedPrior.from_pretrained(arguments.start) if arguments.start else None
    return PriorTask(folder.clean_photos(arguments.photos), plan, start)
