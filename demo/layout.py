"""The tabs' controls and slots. Nothing here imports torch, so the page shows while that loads."""

import json
from functools import partial

import gradio as gr
from scoreprior_demo import markup, page
from scoreprior_demo.models import CHOICES, FAMILIES, GAUSSIAN, TOYS, Choice
from scoreprior_demo.page import Controls, Offer

NOISY: Offer = {
    "Cat (simulated noise)": "noisy_cat",
    "Hubble (its own noise)": "hubble",
    "Tissue (its own noise)": "tissue",
    "Cell (simulated noise)": "noisy_cell",
}
MEAN = "Mean"
RESULTS = [MEAN, "Posterior draw", "ScoreDVI", "Diffusion prior"]
SIDES = ["Denoised", "Removed", "Uncertainty"]
ZOOMS = [("Auto", 0), ("100%", 1), ("200%", 2), ("400%", 4)]
STRONGEST = 2
VIEWER = (
    '<div class="viewer" tabindex="0" aria-label="The picture: drag it, or use the arrow keys">'
    '<div data-slot="view"></div><input type="range" step="any" aria-label="Divider">'
    '<div data-slot="overview"></div></div>'
)

CLEAN: Offer = {
    "Astronaut": "astronaut",
    "Cat": "cat",
    "Coffee": "coffee",
    "Tissue": "tissue",
}
ABOUT_LAB = """
The noise here is simulated, on the middle of a clean picture. The **score** points from the noisy
image towards likelier ones, and a formula turns it into a clean estimate. It can be **learned**
from noisy images alone, or come from a net **pretrained** on clean ones.
"""

PATTERNED: Offer = {
    "Bands and specks (simulated)": "banded_coffee",
    "Hum and specks (simulated)": "humming_astronaut",
    "Tissue (its own noise)": "tissue",
}
ABOUT_DVI = """
ScoreDVI infers the clean image, the spectrum of the noise, and which of several priors to trust,
by lowering one objective. Click the part to work on, and press Run.
"""
APPROXIMATE = (
    "The fast optimiser's sweeps are approximate. The prior's own term has no value, so each "
    "change of the objective is integrated from the noise's terms, and the weights follow an "
    "estimate of each prior's error."
)
OPTIMISERS = [("Fast", "ScoreDVI"), ("As published (slow)", "PaperScoreDVI")]
FUSIONS = [("Pixel-wise", "pixel"), ("Image-wise", "image")]

PRESETS = {
    "Tweedie is exact": ("Gaussian", 25, 70, 170, 15, 0.5),
    "Gamma leaves a gap": ("Gamma", 40, 70, 170, 15, 0.5),
    "A sure prior closes it": ("Gamma", 40, 120, 130, 4, 0.5),
}
ABOUT_TOY = """
One pixel is dark or bright, and we see it through noise. The best guess is the **posterior mean**.
The formula never sees the prior, only the **score**: the slope of the log density of the noisy
value. For Gaussian noise it is exact. For others it leaves a **gap**, which is widest where the
posterior is (Theorem 3.1).
"""


def denoise(offer: Offer) -> Controls:
    page.chooser(offer)
    with gr.Row():
        with gr.Column(scale=3, min_width=340, elem_classes="stage"):
            page.fixed(VIEWER)
            page.slot("status")
        with gr.Column(scale=1, min_width=300):
            page.slot("pages", "optional")
            page.slot("offer", "optional")
            more = gr.Button("Remove more", size="sm", elem_id="more")
            strengths = [
                gr.Slider(0, STRONGEST, 1, step=0.05, label=f"Strength, {part}")
                for part in ("brightness", "colour")
            ]
            page.slot("download")
            radio = partial(gr.Radio, elem_classes="tight")
            result = radio(RESULTS, value=MEAN, label="Result")
            side = radio(SIDES, value=SIDES[0], label="Right of the divider")
            zoom = radio(ZOOMS, value=0, label="Zoom")
    page.slots(["curve", "spectrum"], "summary")
    page.footer(
        {
            "00_five_minutes": "Five minutes",
            "07_diffusion": "Diffusion models",
            "11_sampling": "Posterior draws",
            "12_inverse_problems": "Inverse problems",
            "13_inside_the_net": "Inside the net",
        }
    )
    raised = f"(...values) => values.map((value) => Math.min({STRONGEST}, value + 0.5))"
    more.click(None, strengths, strengths, js=raised, **page.QUIET)
    usable = {name: [{"interactive": name == MEAN}] * 2 for name in RESULTS}
    page.follow(result, strengths, usable)
    controls = {"brightness": strengths[0], "colour": strengths[1]}
    return controls | {"result": result, "side": side, "zoom": zoom}


def lab(offer: Offer) -> Controls:
    gr.Markdown(ABOUT_LAB)
    page.chooser(offer)
    with gr.Row():
        with gr.Column(min_width=300):
            model = gr.Dropdown(list(CHOICES), label="Noise model", filterable=False)
            sliders = {
                f.name: gr.Slider(
                    *f.limits[:3], step=f.limits[3], label=f.label, visible=f is GAUSSIAN
                )
                for f in FAMILIES
            }
            sliders["slope"] = gr.Slider(0, 0.3, 0.1, step=0.01, label="Slope k", visible=False)
            sliders["added"] = gr.Slider(2, 30, 10, step=1, label="Added std τ", visible=False)
        with gr.Column(min_width=300):
            first = CHOICES[model.value].formula
            formula = gr.Markdown(
                first, latex_delimiters=page.MATHS, container=True, elem_id="formula"
            )
    page.slots(["noisy", "score", "learned", "pretrained"])
    page.run_and_stop("Learn the score from this image")
    page.slot("status")
    page.slot("guess")
    page.footer(
        {
            "03_exponential_families": "Gamma and Poisson",
            "04_rayleigh": "Rayleigh",
            "05_structured_noise": "Correlated and mixed",
            "06_learning_a_score": "Learning a score",
        }
    )

    def settings(choice: Choice) -> list[dict[str, object]]:
        wanted = [*(family is choice.family for family in FAMILIES), choice.ramp, choice.mixed]
        return [{"value": choice.formula}, *({"visible": visible} for visible in wanted)]

    page.follow(model, [formula, *sliders.values()], {n: settings(c) for n, c in CHOICES.items()})
    return {"model": model, **sliders}


def dvi(offer: Offer) -> Controls:
    gr.Markdown(ABOUT_DVI)
    page.chooser(offer)
    with gr.Row():
        with gr.Column(min_width=240):
            page.slot("overview")
        with gr.Column(scale=2, min_width=300):
            with gr.Row():
                radio = partial(gr.Radio, elem_classes="tight", min_width=240)
                optimiser = radio(OPTIMISERS, value="ScoreDVI", label="Optimiser")
                fusion = radio(FUSIONS, value="pixel", label="Fusion")
            page.run_and_stop("Run")
            page.slot("status")
    page.slots(["noisy", "mean", "spectrum", "objective"])
    page.slot("maps", "grid maps")
    page.fixed(markup.note(APPROXIMATE))
    page.footer(
        {"08_score_priors": "Score priors", "09_elbo": "The ELBO", "10_scoredvi": "ScoreDVI"}
    )
    return {"optimiser": optimiser, "fusion": fusion}


def toy(offer: Offer) -> Controls:
    gr.Markdown(ABOUT_TOY)
    first = next(iter(PRESETS.values()))
    with gr.Row(elem_classes="presets"):
        buttons = {name: gr.Button(name, size="sm") for name in PRESETS}
    with gr.Row():
        with gr.Column(scale=1, min_width=280):
            controls = {
                "family": gr.Radio(list(TOYS), value=first[0], label="Noise", elem_classes="tight"),
                "std": gr.Slider(5, 60, first[1], step=1, label="Its std at mid-grey"),
                "dark": gr.Slider(40, 130, first[2], step=1, label="Dark bump"),
                "bright": gr.Slider(130, 220, first[3], step=1, label="Bright bump"),
                "width": gr.Slider(2, 20, first[4], step=1, label="Their width"),
                "share": gr.Slider(0.05, 0.95, first[5], step=0.05, label="Share that is dark"),
            }
            formula = gr.Markdown(
                TOYS[first[0]][0].formula, latex_delimiters=page.MATHS, container=True
            )
        with gr.Column(scale=3, min_width=300, elem_classes="stage"):
            page.slot("status")
            page.slots(["density", "score", "estimate", "gap"], "pairs")
    page.footer({"01_tweedie": "Tweedie's formula", "02_inversion": "Inverting the score"})
    for name, values in PRESETS.items():
        fill = f"() => {json.dumps(values)}"
        buttons[name].click(None, None, list(controls.values()), js=fill, **page.QUIET)
    formulas = {name: [{"value": choice.formula}] for name, (choice, _) in TOYS.items()}
    page.follow(controls["family"], [formula], formulas)
    return controls


TABS = {
    "Denoise": (denoise, NOISY),
    "Noise lab": (lab, CLEAN),
    "ScoreDVI": (dvi, PATTERNED),
    "Tweedie in 1-D": (toy, {}),
}
