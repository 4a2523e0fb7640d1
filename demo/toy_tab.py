"""One pixel, a prior that can be moved, and the exact answer beside the formula's."""

import torch
from scoreprior_demo import markup
from scoreprior_demo.charts import chart
from scoreprior_demo.models import TOYS
from scoreprior_demo.page import Offer
from scoreprior_demo.screen import Inputs, Screen

import scoreprior as sp
from scoreprior.course.summaries import LIKELY, likely_values

SNIPPET = """\
import scoreprior as sp
from scoreprior.course.summaries import likely_values

toy = sp.Toy({model}, {bumps})
y, likely = likely_values(toy)
gap = (toy.expect(y) - toy.estimate(y))[likely].abs().max()  # also .density and .score"""


def draw(offer: Offer, screen: Screen, inputs: Inputs) -> None:
    choice, level_for = TOYS[inputs["family"]]
    level, share, width = level_for(inputs["std"]), inputs["share"], inputs["width"]
    bumps = [(share, inputs["dark"], width), (round(1 - share, 2), inputs["bright"], width)]
    toy = sp.Toy(choice.model(level, 0, 0), bumps)
    y, likely = likely_values(toy)
    score, mean, estimate, variance = (
        method(y).where(likely, torch.nan)
        for method in (toy.score, toy.expect, toy.estimate, toy.variance)
    )
    gap = mean - estimate
    densities = {"clean x": (toy.x[::5], toy.prior[::5]), "noisy y": (y, toy.density(y))}
    estimates = {"posterior mean": (y, mean), "formula": (y, estimate)}
    gaps = {"mean - formula": (y, gap), "posterior std": (y, variance.clamp(min=0).sqrt())}
    screen.slots |= {
        "density": chart("Density", "grey level", "density", densities),
        "score": chart("Score", "noisy value y", "s(y)", {"score": (y, score)}),
        "estimate": chart("Estimate", "noisy value y", "clean value", estimates),
        "gap": chart("Gap", "noisy value y", "grey levels", gaps),
        "status": markup.status(
            f"The largest gap is {gap[likely].abs().max():.2f} grey levels, over the likeliest "
            f"{LIKELY:.0%} of noisy values. The curves leave out the rest."
        ),
        "code": markup.snippet(SNIPPET.format(model=choice.code(level, 0, 0), bumps=bumps)),
    }
