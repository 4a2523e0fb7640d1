# ---
# jupyter:
#   jupytext:
#     text_representation:
#       extension: .py
#       format_name: percent
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # A diffusion model is a score net
#
# This model was trained to *generate* 32 x 32 thumbnails, and was never meant to restore a photo.
# Why can it denoise one, in a single step? The first run downloads its 143 MB from the Hugging
# Face Hub.

# %%
import torch
from diffusers import DDPMScheduler
from torch.distributions import Normal

import scoreprior as sp
from scoreprior import course, plots

prior = sp.load_prior("google/ddpm-cifar10-32")
model, clean = sp.Gaussian(25), course.photo(side=128)
noisy = course.draw(model, clean)
result = sp.denoise(noisy, noise=model, prior=prior)
bundled = sp.denoise(noisy, noise=model)
# Figure: A noisy portrait, denoised about equally well by the diffusion model and by the bundled
# net.
plots.pictures({"Noisy": noisy, "Diffusion": result.image, "Bundled": bundled.image}, clean)
assert course.psnr(result.image, clean) > course.psnr(noisy, clean) + 8

# %% [markdown]
# ## From predicted noise to a score
#
# A DDPM (Ho, Jain and Abbeel, 2020) scales its images to $-1..1$. At step $t$ of its schedule it
# mixes one with standard normal noise $\epsilon$, by a share $\bar\alpha_t$ that falls from near 1
# to near 0:
#
# $$
# x_t = \sqrt{\bar\alpha_t}\, x + \sqrt{1 - \bar\alpha_t}\, \epsilon.
# $$
#
# Its net $\epsilon_\theta(x_t, t)$ is trained to predict $\epsilon$ with the least squared error,
# so it learns $E[\epsilon \mid x_t]$.
#
# **Step 1.** Divide by $\sqrt{\bar\alpha_t}$. That loses nothing, and leaves a plain noisy image:
#
# $$
# y = \frac{x_t}{\sqrt{\bar\alpha_t}} = x + \sigma_t\, \epsilon, \qquad \sigma_t^2 = \frac{1 -
# \bar\alpha_t}{\bar\alpha_t}.
# $$
#
# **Step 2.** Take the mean given $y$, to get $E[x \mid y] = y - \sigma_t\, \epsilon_\theta$.
#
# **Step 3.** Compare with Tweedie's formula, $E[x \mid y] = y + \sigma_t^2\, s(y)$:
#
# $$
# s(y) = -\frac{\epsilon_\theta(x_t, t)}{\sigma_t}, \qquad x_t = \frac{y}{\sqrt{1 + \sigma_t^2}},
# $$
#
# where we used $\bar\alpha_t = 1 / (1 + \sigma_t^2)$. So a diffusion model is a thousand score
# nets, one for each noise level. To denoise, pick the $t$ whose $\sigma_t$ matches. On the scale
# of $-1..1$, a std of 25 grey levels is $25/127.5$.

# %%
kept = DDPMScheduler().alphas_cumprod.double()  # this model uses the default schedule
sigmas = (1 / kept - 1).sqrt()
t = int((sigmas - 25 / 127.5).abs().argmin())
named = {r"$\sigma_t$": 127.5 * sigmas, f"25 grey levels, at step {t}": 25 + 0 * sigmas}
# Figure: The schedule's std rises from about 1 grey level to 20,000 over a thousand steps, and
# passes 25 early on.
plots.curves(range(1000), named, "step $t$", "std in grey levels", yscale="log")

# %% [markdown]
# We check step 3 on the one-pixel toy, where $E[\epsilon \mid y]$ is a sum. Then we apply steps 1
# and 2 by hand to the real net, and compare with the package.

# %%
toy, y = sp.Toy(model), torch.linspace(20, 240, 100).double()
epsilon = (y[:, None] - toy.x) / 25
best = ((Normal(0, 1).log_prob(epsilon) + toy.prior.log()).softmax(1) * epsilon).sum(1)
assert torch.allclose(-best / 25, toy.score(y), atol=1e-6)

sigma, y = float(sigmas[t]), noisy[None, :, 48:80, 48:80] / 127.5 - 1
by_hand = y - sigma * prior.unet(y / (1 + sigma**2) ** 0.5, t).sample
by_package = 2 * prior((y + 1) / 2, sigma / 2) - 1
assert (by_hand - by_package).abs().mean() < 0.02 * sigma

# %% [markdown]
# The package adds a little. It interpolates $t$ between steps, works in overlapping windows, and
# does not clip the result as the model's sampler would, since clipping biases a mean.
#
# ## Other noise
#
# The net knows only white noise, which is independent between pixels, of one std. If the std is a
# function $\sigma(x)$ of the signal, we can bend the grey scale until it is constant. A smooth map
# $V$ turns a small error $e$ into about $V'(x)\, e$, so we want $V' = 1/\sigma$:
#
# $$
# V(y) = \int^y \frac{dv}{\sigma(v)}.
# $$
#
# For Poisson noise $\sigma = \sqrt{x/\lambda}$, so $V = 2\sqrt{\lambda y}$. We denoise $V(y)$ and
# map back. The denoiser returns the mean of $V(y)$, which is not quite $V(x)$, so the package
# inverts that mean rather than $V$ itself.

# %%
photons = sp.Poisson(0.2)
levels = torch.linspace(20, 250, 24)
y = course.draw(photons, levels[:, None].expand(-1, 20_000))
flattened = (2 * (0.2 * y).sqrt()).std(1)
assert (flattened[3:] - 1).abs().max() < 0.05
named = {"of $y$, over 25": y.std(1) / 25, "of $V(y)$": flattened}
# Figure: The std of Poisson noise rises with the clean value. After the map V it is flat at 1.
plots.curves(levels, named, "clean value $x$", "std")

noisy = course.draw(photons, clean)
result = sp.denoise(noisy, noise=photons, prior=prior)
# Figure: The portrait under Poisson noise, the diffusion model's result, and its std, which is
# highest in the hair and along edges.
plots.pictures({"Poisson": noisy, "Diffusion": result.image}, clean, {"Std": result.std})

# %% [markdown]
# This net has no output for its uncertainty. The std above comes from its slope, by second-order
# Tweedie ([notebook 1](01_tweedie.py)), at the cost of a second pass. The slope is smoothed, and
# capped at 1.
#
# Any function `denoiser(x, sigma)` can be a prior in the same way. Latent diffusion models cannot:
# their noise is added to a code of the image, so their score is not over pixels.
#
# ## Beside the papers
#
# Neither supplement uses a diffusion model. ScoreDVI's Theorem 1 is what lets us: any denoiser
# trained for least squared error under Gaussian noise gives the score.
#
# ## Exercises
#
# **1.** Some models predict $v = \sqrt{\bar\alpha}\, \epsilon - \sqrt{1 - \bar\alpha}\, x$
# instead. Recover $\epsilon$.
#
# <details markdown="1"><summary>Solution</summary>
#
# $(x_t, v)$ is a rotation of $(x, \epsilon)$, so turn it back:
# $\epsilon = \sqrt{\bar\alpha}\, v + \sqrt{1 - \bar\alpha}\, x_t$. This is linear, so it holds for
# the conditional means too.
#
# </details>
#
# **2.** Running the model's sampler from step $t$ down to 0 gives a sharper picture. Would its
# PSNR be higher?
#
# <details markdown="1"><summary>Solution</summary>
#
# No, about 3 dB lower. It gives a *sample* from the posterior. The sample and the truth are two
# independent draws, so their squared distance averages twice the posterior variance, against once
# for the mean. [Notebook 11](11_sampling.py) makes such draws.
#
# </details>
#
# **3.** Which $V$ suits Gamma noise?
#
# <details markdown="1"><summary>Solution</summary>
#
# $\sigma = x / \sqrt\alpha$, so $V = \sqrt\alpha \log y$.
#
# </details>
#
# **4.** *In code.* Turn a prediction of $v$ into the score of $y$. `share` is $\bar\alpha_t$. We
# try it on standard normal $x$, for which the best prediction of $v$ is 0, and then on a single
# point $x = 0.5$, for which it is exact.


# %%
def score_from_v(x_t, v, share):
    return None  # your answer


share, x_t = kept[300], torch.linspace(-2, 2, 9).double()
y, v = x_t / share.sqrt(), (share.sqrt() * x_t - 0.5) / (1 - share).sqrt()
truth = torch.stack([-y / (1 + sigmas[300] ** 2), (0.5 - y) / sigmas[300] ** 2])
course.check(score_from_v(x_t, torch.stack([0 * v, v]), share), truth)

# %% [markdown]
# <details markdown="1"><summary>Solution</summary>
#
# ```python
# def score_from_v(x_t, v, share):
#     epsilon = share.sqrt() * v + (1 - share).sqrt() * x_t
#     return -epsilon / (1 / share - 1).sqrt()
# ```
#
# </details>
#
# Next: [score priors in variational inference](08_score_priors.py).
