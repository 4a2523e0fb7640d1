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
# # Learning a score with no clean data
#
# Every formula so far needs $s(y)$. How can a net learn it, when nobody can show it the right
# answer? The net below started from random weights, and has seen nothing but the one noisy
# picture.

# %%
import torch
from torch.distributions import Normal

import scoreprior as sp
from scoreprior import course, plots

model, clean = sp.Gaussian(25), course.photo()
noisy, steps = course.draw(model, clean), 400 * course.SCALE**2
learned = sp.denoise(noisy, prior=sp.fit_score(noisy, noise=model, steps=steps)).image
# Figure: A noisy portrait, and the much cleaner result of a net that learned from it alone.
plots.pictures({"Noisy": noisy, "AR-DAE": learned}, clean)

# %% [markdown]
# ## AR-DAE
#
# The name stands for amortised residual denoising autoencoder. We cannot compare $y$ with a
# cleaner image, but we can make a *noisier* one, and then we know what we added. Let
# $\tilde y = y + a u$, with $u$ standard normal and $a$ a small std. Train a net $s_\theta$ on
#
# $$
# L = E\, \| u + a\, s_\theta(\tilde y) \|^2.
# $$
#
# **Step 1.** This is a squared error, in which $-a\, s_\theta(\tilde y)$ is a guess at $u$. The
# best guess is the conditional mean ([notebook 1](01_tweedie.py)), so the best net has
# $s_\theta(\tilde y) = -E[u \mid \tilde y] / a$.
#
# **Step 2.** Since $u = (\tilde y - y)/a$, that is $(E[y \mid \tilde y] - \tilde y) / a^2$.
#
# **Step 3.** By Tweedie's formula, with $y$ in the part of the clean image, this is the score of
# $\tilde y$.
#
# So the net learns the score of the images with extra noise of std $a$. That blurs their
# *density*, not the picture. Nothing here used the kind of noise in $y$. We check it on the
# dark-or-bright pixel, with a sum of 16 bell curves as the net, so that least squares finds the
# best one.

# %%
generator, toy = torch.Generator().manual_seed(1), sp.Toy(model)
y = course.draw(model, toy.x[toy.prior.multinomial(400_000, True, generator=generator)])
u = torch.randn(len(y), generator=generator, dtype=y.dtype)


def bells(y):
    return Normal(torch.linspace(-60, 320, 16), 28).log_prob(y[:, None]).exp()


def fitted(a, y, u):
    return torch.linalg.lstsq(bells(y + a * u), -u[:, None] / a).solution[:, 0]


grid = torch.linspace(30, 220, 96).double()
named = {"true score": toy.score(grid)}
for a in (25, 10):
    named[f"learned, $a = {a}$"] = found = bells(grid) @ fitted(a, y, u)
    blurred = sp.Toy(sp.Gaussian((25**2 + a**2) ** 0.5)).score(grid)
    assert (found - blurred).square().mean().sqrt() < 0.1 * blurred.std()
# Figure: The score learned with a = 10 lies close to the true one, and that learned with a = 25 is
# flatter.
plots.curves(grid, named, "noisy value $y$", "score")

# %% [markdown]
# ## Annealing, and opposite pairs
#
# A large $a$ learns the wrong score. A small one learns slowly, and we can see why. Expand the
# loss, drop $\|u\|^2$, which the net cannot change, and divide by $a^2$:
#
# $$
# \|s_\theta(\tilde y)\|^2 + \frac{2}{a}\, u^\top s_\theta(y + a u).
# $$
#
# For small $a$ the last term is about
# $\frac{2}{a} u^\top s_\theta(y) + 2\, u^\top \frac{\partial s_\theta}{\partial y} u$. The first
# part has mean zero, so it teaches nothing, but its variance grows as $1/a^2$. There are two
# remedies.
#
# - *Annealing* starts with a large $a$, which teaches the broad shape fast, and lowers it in
#   stairs.
# - *Opposite pairs* use both $u$ and $-u$ on the same $y$. They have the same distribution, so the
#   expected loss is unchanged, but the useless part cancels.

# %%
y, u = y[:20_000], u[:20_000]
sizes = [0.03, 0.1, 0.3, 1, 3, 10, 25]


def error(weights):
    return (bells(grid) @ weights - toy.score(grid)).square().mean().sqrt()


errors = {
    "plain": [error(fitted(a, y, u)) for a in sizes],
    "opposite pairs": [error(fitted(a, torch.cat([y, y]), torch.cat([u, -u]))) for a in sizes],
}
assert errors["opposite pairs"][0] < errors["plain"][0] / 30
# Figure: As a shrinks, the plain loss's error grows without bound, while that of opposite pairs
# stays low.
plots.curves(sizes, errors, "$a$", "rms error of the score", xscale="log", yscale="log")

# %% [markdown]
# `fit_score` uses both. It lowers $a$ from the noise's own std to a fifth of it, where the extra
# noise adds 4% to the variance. That flattens the score by about 4%, so it scales the score back
# up by as much.
#
# ## Noisier2Noise
#
# Add a second, independent draw of the *same* additive noise: $z = y + n'$, where $y = x + n$.
# Train a net $G$ to recover $y$, so that $G(z) = E[y \mid z]$. The two draws play the same part in
# $z = x + n + n'$, so $E[n \mid z] = E[n' \mid z]$. And $E[n' \mid z] = z - G(z)$. Taking off
# both,
#
# $$
# E[x \mid z] = z - 2\,(z - G(z)) = 2\, G(z) - z.
# $$
#
# For Gaussian noise this is AR-DAE with $a = \sigma$. It denoises the noisier $z$, not $y$, and
# wins some of that back by averaging over many $n'$.
#
# ## Neighbor2Neighbor
#
# Suppose that we had two noisy copies, $y_1$ and $y_2 = x + n_2$, where $n_2$ has mean zero
# whatever $x$ and $y_1$ are. Then the cross term vanishes in
#
# $$
# E\|G(y_1) - y_2\|^2 = E\|G(y_1) - x\|^2 + E\|n_2\|^2,
# $$
#
# so a noisy target teaches as well as a clean one. Neighbor2Neighbor makes the two copies from one
# image, by picking two neighbouring pixels from each 2 x 2 cell. Their clean values differ a
# little, which would teach the net to blur. A second term allows for the difference, which it
# estimates from the denoised whole image. The method needs noise that is independent from pixel to
# pixel.

# %%
# Noisier2Noise, on the toy: 2 E[y | z] - z against E[x | z], both by sums over a grid.
ys = torch.linspace(-150, 450, 1201).double()
G = (Normal(ys, 25).log_prob(grid[:, None]) + toy.density(ys).log()).softmax(1) @ ys
assert torch.allclose(2 * G - grid, sp.Toy(sp.Gaussian(25 * 2**0.5)).expect(grid), atol=1e-3)

shown = {"AR-DAE": learned}
for name in ("Noisier2Noise", "Neighbor2Neighbor"):
    net = sp.fit_score(noisy, noise=model, loss=name.lower(), steps=steps)
    shown[name] = sp.denoise(noisy, prior=net).image
# Figure: The portrait as denoised by AR-DAE, Noisier2Noise and Neighbor2Neighbor. The three look
# alike.
plots.pictures(shown, clean)
assert all(course.psnr(image, clean) > 26 for image in shown.values())

# %% [markdown]
# After a few seconds on one picture, the three are close. What sets the score apart is its reach:
# one loss serves every noise, and only the inversion changes.
#
# ## Beside the paper
#
# The paper lowers $a$ from 0.05 to $10^{-6}$ on a 0..1 image, without pairs. By the argument
# above, its last steps are almost pure noise. We also undo any correlation between pixels before
# the net sees it (1.11 brings the score back), and scale $a$ by the local std.
#
# ## Exercises
#
# **1.** Show that as $a \to 0$ the paired loss tends to
# $E[\|s_\theta\|^2 + 2\, \mathrm{div}\, s_\theta]$, where div is the sum of
# $\partial s_i / \partial y_i$, and that the true score minimises this.
#
# <details markdown="1"><summary>Solution</summary>
#
# $E[u^\top J u] = \mathrm{tr}\, J$ for any matrix $J$, which gives the divergence. Integrating by
# parts, $E[\mathrm{div}\, s_\theta] = -E[s_\theta^\top s]$. So the loss is $E\|s_\theta - s\|^2$
# less a constant. This is Hyvärinen's score matching.
#
# </details>
#
# **2.** What happens if you train for very long on one small image?
#
# <details markdown="1"><summary>Solution</summary>
#
# The net learns that image by heart, noise and all. The data are then a single point, whose
# blurred score is $(y - \tilde y)/a^2$. At $\tilde y = y$ it is zero, and nothing is removed. That
# is why `fit_score` takes fewer steps on fewer pixels.
#
# </details>
#
# **3.** *In code.* Write the loss with opposite pairs, in the form from which $\|u\|^2$ was
# dropped, and average it over the values in `y`. We try it on the true score of standard normal
# data, $s(y) = -y$, for which exercise 1 says that it tends to $1 - 2$.


# %%
def paired_loss(s, y, u, a):
    return None  # your answer


y, u = torch.randn(2, 100_000, generator=generator).double()
course.check(paired_loss(torch.neg, y, u, a=1e-4), -1, within=0.05)

# %% [markdown]
# <details markdown="1"><summary>Solution</summary>
#
# ```python
# def paired_loss(s, y, u, a):
#     up, down = s(y + a * u), s(y - a * u)
#     return ((up**2 + down**2) / 2 + u * (up - down) / a).mean()
# ```
#
# </details>
#
# Next: [a diffusion model is a score net](07_diffusion.py).
