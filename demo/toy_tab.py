"""One pixel, a prior that can be moved, and the exact answer beside the formula's."""

import json

import gradio as gr
import torch
from scoreprior_demo import markup, page
from scoreprior_demo.charts import chart
from scoreprior_demo.models import GAMMA, GAUSSIAN, POISSON, RAYLEIGH, Choice
from scoreprior_demo.screen import Inputs, Screen

import scoreprior as sp
from scoreprior.course.summaries import LIKELY, likely_values

# Each family's parameter, for noise of a given std at a grey level of 128.
FAMILIES = {
    "Gaussian": (Choice(GAUSSIAN), lambda std: std),
    "Gamma": (Choice(GAMMA), lambda std: round((128 / std) ** 2, 1)),
    "Poisson": (Choice(POISSON), lambda std: round(128 / std**2, 3)),
    "Rayleigh": (Choice(RAYLEIGH), lambda std: round(std / 128 / 0.655, 3)),
}
PRESETS = {
    "Tweedie is exact": ("Gaussian", 25, 70, 170, 15, 0.5),
    "Gamma leaves a gap": ("Gamma", 40, 70, 170, 15, 0.5),
    "A sure prior closes it": ("Gamma", 40, 120, 130, 4, 0.5),
}
INTRODUCTION = """
One pixel is dark or bright, and we see it through noise. The best guess is the **posterior mean**.
The formula never sees the prior, only the **score**: the slope of the log density of the noisy
value. For Gaussian noise it is exact. For others it leaves a **gap**, which is widest where the
posterior is (Theorem 3.1).
"""
SNIPPET = """\
import scoreprior as sp
from scoreprior.course.summaries import likely_values

toy = sp.Toy({model}, {bumps})
y, likely = likely_values(toy)
gap = (toy.expect(y) - toy.estimate(y))[likely].abs().max()  # also .density and .score"""


def build(tab: gr.Tab) -> None:
    gr.Markdown(INTRODUCTION)
    first = next(iter(PRESETS.values()))
    with gr.Row(elem_classes="presets"):
        buttons = {name: gr.Button(name, size="sm") for name in PRESETS}
    with gr.Row():
        with gr.Column(scale=1, min_width=280):
            controls = {
                "family": gr.Radio(
                    list(FAMILIES), value=first[0], label="Noise", elem_classes="tight"
                ),
                "std": gr.Slider(5, 60, first[1], step=1, label="Its std at mid-grey"),
                "dark": gr.Slider(40, 130, first[2], step=1, label="Dark bump"),
                "bright": gr.Slider(130, 220, first[3], step=1, label="Bright bump"),
                "width": gr.Slider(2, 20, first[4], step=1, label="Their width"),
                "share": gr.Slider(0.05, 0.95, first[5], step=0.05, label="Share that is dark"),
            }
            formula = gr.Markdown(
                FAMILIES[first[0]][0].formula, latex_delimiters=page.MATHS, container=True
            )
        with gr.Column(scale=3, min_width=300):
            page.slot("status")
            page.slots(["density", "score", "estimate", "gap"], "pairs")
    page.footer({"01_tweedie": "Tweedie's formula", "02_inversion": "Inverting the score"})
    for name, values in PRESETS.items():
        fill = f"() => {json.dumps(values)}"
        buttons[name].click(None, None, list(controls.values()), js=fill, **page.QUIET)
    formulas = {name: [{"value": choice.formula}] for name, (choice, _) in FAMILIES.items()}
    page.follow(controls["family"], [formula], formulas)
    page.connect(tab, draw, controls)


def draw(screen: Screen, inputs: Inputs) -> None:
    choice, level_for = FAMILIES[inputs["family"]]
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
