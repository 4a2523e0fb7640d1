"""One pixel, a prior that can be moved, and the exact answer beside the formula's."""

from importlib import import_module
from typing import Any

import gradio as gr
from scoreprior_demo import page
from scoreprior_demo.page import LIGHT, MATHS
from scoreprior_demo.sixteen import GAMMA, GAUSSIAN, POISSON, RAYLEIGH, Choice

import scoreprior as sp

# Each family's parameter, for noise of a given std at a grey level of 128.
FAMILIES = {
    "Gaussian": (GAUSSIAN, lambda std: std),
    "Gamma": (GAMMA, lambda std: round((128 / std) ** 2, 1)),
    "Poisson": (POISSON, lambda std: round(128 / std**2, 3)),
    "Rayleigh": (RAYLEIGH, lambda std: round(std / 128 / 0.655, 3)),
}
EXAMPLES = {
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
import scoreprior as sp, torch

toy, y = sp.Toy({model}, {bumps}), torch.linspace(20, 280, 200).double()
toy.density(y), toy.score(y), toy.expect(y), toy.estimate(y)"""


def build(tab: gr.Tab) -> None:
    gr.Markdown(INTRODUCTION)
    first = next(iter(EXAMPLES.values()))
    with gr.Row():
        with gr.Column(scale=1, min_width=280):
            controls = [
                gr.Radio(list(FAMILIES), value=first[0], label="Noise"),
                gr.Slider(5, 60, first[1], step=1, label="Its std at mid-grey"),
                gr.Slider(40, 130, first[2], step=1, label="Dark bump"),
                gr.Slider(130, 220, first[3], step=1, label="Bright bump"),
                gr.Slider(2, 20, first[4], step=1, label="Their width"),
                gr.Slider(0.05, 0.95, first[5], step=0.05, label="Share that is dark"),
            ]
            page.buttons(EXAMPLES, EXAMPLES.__getitem__, controls)
            formula = gr.Markdown(latex_delimiters=MATHS, container=True)
        with gr.Column(scale=3, min_width=300):
            status = gr.HTML(elem_id="toy-status", padding=False)
            small = {"height": 280, "min_width": 300}
            with gr.Row():
                charts = [
                    page.chart("Density", "grey level", "density", **small),
                    page.chart("Score", "noisy value y", "s(y)", **small),
                ]
            with gr.Row():
                charts += [
                    page.chart("Estimate", "noisy value y", "clean value", **small),
                    page.chart("Gap", "noisy value y", "grey levels", elem_id="gap", **small),
                ]
    code = page.footer({"01_tweedie": "Tweedie's formula", "02_inversion": "Inverting the score"})
    triggers = [tab.select, *(control.change for control in controls)]
    outputs = [*charts, formula, status, code]
    gr.on(
        triggers,
        _show,
        controls,
        outputs,
        js=page.in_range(controls),
        trigger_mode="always_last",
        **LIGHT,
    )


def _show(
    name: str, std: float, dark: float, bright: float, width: float, share: float
) -> list[Any]:
    choice, level = Choice(FAMILIES[name][0]), FAMILIES[name][1](std)
    bumps = [(share, dark, width), (round(1 - share, 2), bright, width)]
    toy = sp.Toy(choice.model(level, 0, 0), bumps)
    y = import_module("torch").linspace(20, 280, 200).double()
    mean, estimate = toy.expect(y), toy.estimate(y)
    densities = [
        page.curves(toy.x[::10], {"clean x": toy.prior[::10]}),
        page.curves(y, {"noisy y": toy.density(y)}),
    ]
    spread = toy.variance(y).clamp(min=0).sqrt()
    return [
        import_module("pandas").concat(densities),
        page.curves(y, {"score": toy.score(y)}),
        page.curves(y, {"posterior mean": mean, "formula": estimate}),
        page.curves(y, {"mean - formula": mean - estimate, "posterior std": spread}),
        choice.formula,
        f"The largest gap is {(mean - estimate).abs().max():.2f} grey levels.",
        SNIPPET.format(model=choice.code(level, 0, 0), bumps=bumps),
    ]
