"""Add any of the sixteen noises to a picture, and take it off again by both routes."""

from collections.abc import Iterator
from importlib import import_module
from typing import Any

import gradio as gr
import numpy as np
from scoreprior_demo import page, work
from scoreprior_demo.cache import saved
from scoreprior_demo.examples import Examples
from scoreprior_demo.page import HEAVY, LIGHT, MATHS, PICTURE
from scoreprior_demo.sixteen import CHOICES, GAMMA, GAUSSIAN, POISSON, RAYLEIGH
from scoreprior_demo.views import levels, signed
from scoreprior_demo.wording import in_words

FAMILIES = [GAUSSIAN, GAMMA, POISSON, RAYLEIGH]
INTRODUCTION = """
The noise here is simulated. The **score** points from the noisy image towards likelier ones, and a
formula turns it into a clean estimate. It can be **learned** from noisy images alone, or come from
a net **pretrained** on clean ones.
"""
SNIPPET = """\
import scoreprior as sp, torch
{kernel}
model = {model}
noisy = model.sample(clean, torch.Generator().manual_seed(0))  # a (3, H, W) tensor on 0..255
pretrained = sp.denoise(noisy, noise=model)
learned = sp.denoise(noisy, noise=model, prior={score})
guess = sp.estimate_noise(noisy)"""
KERNEL = "\nA = [[0.05, 0.1, 0.05], [0.1, 0.4, 0.1], [0.05, 0.1, 0.05]]"
NO_SCORE = "No bundled score fits this noise. Press the button to learn one."


def build(tab: gr.Tab, examples: Examples) -> None:
    gr.Markdown(INTRODUCTION)
    picture = gr.Radio(list(examples.clean), value=next(iter(examples.clean)), label="Picture")
    with gr.Row():
        with gr.Column(min_width=300):
            name = gr.Dropdown(list(CHOICES), label="Noise model", filterable=False)
            sliders = [
                gr.Slider(*f.limits[:3], step=f.limits[3], label=f.label, visible=f is GAUSSIAN)
                for f in FAMILIES
            ]
            slope = gr.Slider(0, 0.3, 0.1, step=0.01, label="Slope k", visible=False)
            added = gr.Slider(2, 30, 10, step=1, label="Added Gaussian std τ", visible=False)
        with gr.Column(min_width=300):
            formula = gr.Markdown(latex_delimiters=MATHS, container=True, elem_id="formula")
    with gr.Row():
        noisy, score, learned, pretrained = (
            gr.Image(
                label=label,
                elem_id=key,
                elem_classes="crisp",
                min_width=150,
                **PICTURE | {"buttons": []},
            )
            for key, label in [
                ("noisy", "Noisy"),
                ("score", "Score s"),
                ("learned", "Learned"),
                ("pretrained", "Pretrained"),
            ]
        )
    status = gr.HTML(elem_id="lab-status", padding=False)
    with gr.Row():
        learn = gr.Button("Learn the score from this image", variant="primary")
        stop, guess = gr.Button("Stop", elem_id="lab-stop"), gr.Button("Guess the noise")
    code = page.footer(
        {
            "03_exponential_families": "Gamma and Poisson",
            "04_rayleigh": "Rayleigh",
            "05_structured_noise": "Correlated and mixed",
            "06_learning_a_score": "Learning a score",
        }
    )
    controls = [picture, name, *sliders, slope, added]

    def numbers(values: dict[Any, Any]) -> tuple[float, float, float]:
        family = CHOICES[values[name]].family
        return values[sliders[FAMILIES.index(family)]], values[slope], values[added]

    def scene(values: dict[Any, Any]) -> tuple[np.ndarray, np.ndarray, Any]:
        torch = import_module("torch")
        clean = examples.clean_crop(values[picture])
        model = CHOICES[values[name]].model(*numbers(values))
        drawn = model.sample(torch.tensor(clean).movedim(2, 0), torch.Generator().manual_seed(0))
        return clean, drawn.movedim(0, 2).numpy(), model

    def show(values: dict[Any, Any]) -> dict[Any, Any]:
        choice, (clean, y, model) = CHOICES[values[name]], scene(values)
        plain = not (choice.ramp or choice.filtered or choice.mixed)
        fits = plain and numbers(values)[0] == choice.family.limits[2]
        bundled = f"score-{choice.family.name.lower()}" if fits else None
        told, inverted, s = work.both_routes(y, model, bundled)
        return {
            formula: choice.formula,
            noisy: _scored("Noisy", y, clean),
            score: saved(signed(s)),
            learned: _scored("Learned", inverted, clean),
            pretrained: _scored("Pretrained", told, clean),
            status: f"{bundled} was learned from other noisy photos." if fits else NO_SCORE,
            code: SNIPPET.format(
                kernel=KERNEL * choice.filtered,
                model=choice.code(*numbers(values)),
                score=repr(bundled) if fits else "sp.fit_score(noisy, noise=model, steps=600)",
            ),
        }

    def fit(values: dict[Any, Any]) -> Iterator[dict[Any, Any]]:
        clean, y, model = scene(values)
        yield {status: "Learning…"}
        for step, estimate, s in work.learn(y, model):
            yield {
                learned: _scored("Learned", estimate, clean),
                score: saved(signed(s)),
                status: f"Learning: step {step} of {work.LEARNING_STEPS}…",
            }
        yield {status: f"Learned in {step} steps, from random weights and this noisy image alone."}

    def guessed(values: dict[Any, Any]) -> str:
        return (
            f"From the noisy image alone, it looks like {in_words(work.guess(scene(values)[1]))}."
        )

    def relevant(title: str) -> list[Any]:
        choice = CHOICES[title]
        wanted = [*(f is choice.family for f in FAMILIES), choice.ramp, choice.mixed]
        return [gr.Slider(visible=visible) for visible in wanted]

    changes = [tab.select, *(control.change for control in controls)]
    quiet = {"inputs": set(controls), "js": page.in_range(controls), **HEAVY}
    quiet["show_progress"] = "hidden"
    fitting = learn.click(fit, outputs=[learned, score, status], **quiet)
    page.stops(stop, fitting, status)
    gr.on(changes, None, cancels=fitting, **LIGHT)
    outputs = [formula, noisy, score, learned, pretrained, status, code]
    gr.on(changes, show, outputs=outputs, trigger_mode="always_last", **quiet)
    guess.click(guessed, outputs=status, **quiet)
    name.change(relevant, name, [*sliders, slope, added], **LIGHT)


def _scored(label: str, image: np.ndarray | None, clean: np.ndarray) -> gr.Image:
    from scoreprior.cli.evaluate import psnr

    if image is None:
        return gr.Image(None, label=label)
    return gr.Image(
        saved(levels(image)), label=f"{label}: {psnr(image.clip(0, 255), clean, 255):.1f} dB"
    )
