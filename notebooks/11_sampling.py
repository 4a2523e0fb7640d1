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
# # Following the score
#
# So far we have taken one step, from a noisy value to the mean of the clean ones. What if we keep
# going? Below, a cloud of pure noise follows nothing but scores, and ends as a fair sample of the
# data. This is how a diffusion model draws a picture. You need only [notebook 1](01_tweedie.py).

# %%
import itertools

import torch

import scoreprior as sp
from scoreprior import course, plots

# The ring of notebook 1, cut into two arcs. The left one has 80% of the probability.
angles = torch.linspace(-0.8, 0.8, 16)
arc = torch.stack([angles.cos(), angles.sin()], 1)
ring, shares = torch.cat([-arc, arc]), torch.tensor([0.8] * 16 + [0.2] * 16) / 16


def log_joint(y, sigma):  # of each row of y and each clean point, up to a constant
    return shares.log() - (y[:, None] - ring).square().sum(2) / (2 * sigma**2)


def score(y, sigma):  # by Tweedie's formula
    return (log_joint(y, sigma).softmax(1) @ ring - y) / sigma**2


def density(sigma):  # the probability of each cell of a grid
    cells = torch.cartesian_prod(*[torch.linspace(-1.99, 1.99, 200)] * 2)
    return log_joint(cells, sigma).logsumexp(1).softmax(0).view(200, 200)


def langevin(y, sigma, steps):
    h = 0.1 * sigma**2
    for _ in range(steps):
        y = y + h * score(y, sigma) + (2 * h) ** 0.5 * torch.randn_like(y)
    return y


torch.manual_seed(0)
levels = torch.logspace(0.3, -1, 24).tolist()  # from 2 down to 0.1
annealed, frames = levels[0] * torch.randn(10_000, 2), []
for sigma in levels:
    annealed = langevin(annealed, sigma, 40)
    frames.append((annealed, density(sigma), 2, rf"$\sigma = {sigma:.2f}$"))
# Figure: An animation. As the noise level falls, a wide cloud of points gathers on two arcs, with
# four fifths of them on the left one.
plots.film(frames)

# %% [markdown]
# ## Langevin's walk
#
# Write $p_\sigma$ for the density of clean values plus white Gaussian noise of std $\sigma$, and
# $s$ for its score. We want draws from $p_\sigma$ at a small $\sigma$, here 0.1.
#
# Small steps along the score climb to a peak of the density, and stop there. Langevin's walk adds
# just enough noise to keep the points spread out. With $u$ standard normal and $h$ a small step,
#
# $$
# y \leftarrow y + h\, s(y) + \sqrt{2h}\, u.
# $$
#
# Why that much? Take one dimension, let the points have the density $q$, and see what each part of
# the step does to it.
#
# **The drift.** Each point moves by $h s$, so a share $h\, s\, q$ of them crosses a given place. An
# interval gains what enters on one side, less what leaves on the other. So $q$ changes by
# $-h\, (s\, q)'$.
#
# **The noise.** It replaces $q(y)$ by the mean of $q(y - \sqrt{2h}\, u)$. Expand that by Taylor's
# theorem. The linear term has mean zero, and the next is $\frac{1}{2} \cdot 2h\, q''$. So $q$
# changes by $h\, q''$.
#
# **Together.** Since $q' = q\, (\log q)'$, the change is
#
# $$
# h\, \frac{d}{dy} (q' - s\, q) = h\, \frac{d}{dy} \left( q\, \frac{d}{dy} \log \frac{q}{p_\sigma}
# \right).
# $$
#
# This is zero at $q = p_\sigma$: the spreading and the climbing cancel. We dropped terms in $h^2$,
# so a finite step leaves a small bias. The function `langevin`, in the opening cell, takes
# $h = 0.1\, \sigma^2$.
#
# To test a cloud, we count its points in the cells of a coarse grid, and ask what share would have
# to move to match the exact density. Even exact draws miss by a little, by chance.


# %%
def misplaced(points):
    counts = torch.histogramdd(points, [20, 20], range=[-2, 2, -2, 2]).hist / len(points)
    exact = density(0.1).view(20, 10, 20, 10).sum((1, 3))
    return (exact - counts).clamp(min=0).sum()


def on_the_left(points):
    return (points[:, 0] < 0).float().mean()


exact = ring[shares.multinomial(10_000, True)] + 0.1 * torch.randn(10_000, 2)
clouds = {
    "Exact draws": exact,
    "Langevin, from those": langevin(exact, 0.1, 200),
    "Langevin, from noise": langevin(2 * torch.randn(10_000, 2), 0.1, 24 * 40),
    "Annealed, from noise": annealed,
}
for name, points in clouds.items():
    print(f"{name}: {misplaced(points):.1%} misplaced, {on_the_left(points):.0%} on the left")
assert misplaced(clouds["Langevin, from those"]) < misplaced(exact) + 0.02
assert misplaced(clouds["Langevin, from noise"]) > 0.25
assert misplaced(annealed) < misplaced(exact) + 0.03

# Figure: Two clouds of points on the two arcs. Plain Langevin puts half on each, and annealing puts
# most on the left, where the density is.
for name, axis in zip(list(clouds)[2:], plots.row(2, 3.6, 3.6), strict=True):
    plots.cloud(clouds[name], density(0.1), 2, name, axis)

# %% [markdown]
# ## Annealing
#
# The walk keeps a correct cloud correct. But started from noise, it gives each arc half of the
# points, not 80% and 20%. Near one arc $p_\sigma$ is that arc's share times its shape, and the
# share is a constant factor, which has no slope in the log. So the score tells the shares apart
# only in the gap, where a walk hardly ever goes.
#
# At a large $\sigma$ there is no gap. *Annealing* (Song and Ermon, 2019) starts there, and lowers
# $\sigma$ a little at a time, so that each level begins with a nearly correct cloud. That is the
# opening animation, and it took the same number of steps.
#
# ## Drawing from the posterior
#
# Now we have seen one noisy value $y$, of std $\sigma$, and want draws of the $x$ behind it. Think
# of its noise as added in two parts: first some of std $\tau$, which gives $z$, and then the rest,
# which gives $y$. Once we know $z$, $y$ says nothing more about $x$. So we can draw $z$ given $y$,
# forget $y$, and repeat from $z$ with a smaller $\tau$, until no noise is left.
#
# **Step 1.** Suppose that we knew $x$. Then $z - x$ is one of two independent Gaussians whose sum
# is $y - x$. It has a share $r = \tau^2 / \sigma^2$ of their variance, so it takes that share of
# the sum, and
#
# $$
# z = x + r\, (y - x) + \tau \sqrt{1 - r}\, u.
# $$
#
# **Step 2.** We do not know $x$, but a denoiser gives its mean $m$ and its covariance $C$, given
# $y$. In step 1, $x$ has the factor $1 - r$, so
#
# $$
# E[z \mid y] = m + r\, (y - m), \qquad
# \mathrm{Cov}[z \mid y] = \tau^2 (1 - r)\, I + (1 - r)^2\, C.
# $$
#
# **Step 3.** Draw $z$ from the Gaussian with that mean and covariance. This is the only
# approximation, and it is good when $r$ is near 1. A net gives us only the diagonal of $C$, so we
# use no more than that here. This is *ancestral sampling*.


# %%
def posterior(y, sigma):
    weights = log_joint(y, sigma).softmax(1)
    mean = weights @ ring
    return mean, (weights @ ring**2 - mean**2).clamp(min=0)


def ancestral(y, levels):
    for sigma, tau in itertools.pairwise(levels):
        (m, C), r = posterior(y, sigma), (tau / sigma) ** 2
        y = m + r * (y - m) + (tau**2 * (1 - r) + (1 - r) ** 2 * C).sqrt() * torch.randn_like(y)
    return y


seen = torch.tensor([[0.25, 0.5]])
draws = ancestral(seen.expand(10_000, 2), torch.logspace(-0.3, -2, 40).tolist())  # from 0.5
truth = log_joint(seen, 10**-0.3).softmax(1)[0]
found = torch.cdist(draws, ring).argmin(1).bincount(minlength=32) / len(draws)
assert (found - truth).clamp(min=0).sum() < 0.04

# Figure: Left: the draws lie on both arcs, while their mean lies in the empty space between. Right:
# each clean point is drawn as often as the exact posterior says.
left, right = plots.row(2, 3.8, 3.6)
plots.cloud(draws, density(0.1), 2, "Posterior draws", left)
left.plot(*seen.T, "kx", markersize=9, label="$y$")
left.plot(*posterior(seen, 0.5)[0].T, "g*", markersize=11, label="mean")
left.legend(ncols=2)
named = {"exact": truth, "drawn": found}
plots.curves(range(32), named, "clean point: left arc, then right", "probability", right)

# %% [markdown]
# Every draw is a clean point. The mean is not: it hedges between the arcs, and lands where no clean
# point is. In a photo, such hedging is blur.
#
# ## Draws of a photo
#
# `result.sample` runs the same steps with the bundled net. It adds a guess at the rest of $C$: that
# the errors are correlated as the noise is, and as colourful as the picture's detail.

# %%
clean, model = course.photo("chelsea"), sp.Gaussian(25)
noisy = course.draw(model, clean)
result = sp.denoise(noisy, noise=model)
draws = result.sample(12)
# Figure: A cat's face: noisy, as the smooth posterior mean, as one draw with fine fur, and clean.
plots.pictures({"Noisy": noisy, "Mean": result.image, "A draw": draws[0], "Clean": clean})


def detail(image):  # the mean square of the difference between neighbours
    return image.diff().square().mean() / clean.diff().square().mean()


shown = {"Mean": result.image, "A draw": draws[0], "Average of the draws": draws.mean(0)}
for name, image in shown.items():
    print(f"{name}: {course.psnr(image, clean):.1f} dB, {detail(image):.0%} of the fine detail")
assert 1.5 < course.psnr(result.image, clean) - course.psnr(draws[0], clean) < 4
assert detail(result.image) + 0.15 < detail(draws[0]) < 1.15

# %% [markdown]
# **Why a draw is 3 dB worse.** Given $y$, the truth $x$ is itself one draw from the posterior, and
# ours, $\tilde x$, is another. Their differences from the mean $m$ are independent, so the cross
# term vanishes in
#
# $$
# E\|\tilde x - x\|^2 = E\|\tilde x - m\|^2 + E\|m - x\|^2 = 2\, E\|m - x\|^2.
# $$
#
# Twice the squared error is $10 \log_{10} 2 \approx 3$ dB. Averaging many draws gives the mean
# back. Ours lose somewhat less than 3 dB, which tells us that they stay a little too close to the
# mean: the sampler takes only a few steps, and only guesses the correlations in $C$.
#
# **Why it looks better.** Let $D$ take the differences between neighbours. By the same split,
#
# $$
# E\|Dx\|^2 = \|Dm\|^2 + E\|D(x - m)\|^2.
# $$
#
# So the mean always has less fine detail than we should expect of the truth: it leaves out each
# hair whose place is in doubt. An exact draw has the right amount, but some of its hairs are
# invented. Look at draws, and measure on the mean.
#
# ## Error bars for a region
#
# How well do we know the average brightness of a block of 8 x 8 pixels? With $C$ the posterior
# covariance, the variance of an average of $n$ values is
#
# $$
# \frac{1}{n^2} \sum_{i, j} C_{ij}.
# $$
#
# `result.std` gives only the terms with $i = j$. Using those alone assumes independent errors, but
# a denoiser errs the same way at neighbouring pixels. Draws carry those correlations: take the
# block's average in each draw, and then the spread of these averages. We try both ways on every
# block, in each colour.


# %%
def blocks(images):
    return torch.nn.functional.avg_pool2d(images, 8)


error = (blocks(result.image) - blocks(clean)).abs()
bars = {
    "from the draws": blocks(draws).std(0),
    "as if independent": blocks(result.std**2).sqrt() / 8,
}
confidence = torch.linspace(0.05, 0.95, 19)
widths = torch.special.ndtri(0.5 + confidence / 2)  # in stds: 1.645 at 90%
covered = {
    name: (error / bar <= widths.view(-1, 1, 1, 1)).float().mean((1, 2, 3))
    for name, bar in bars.items()
}
print("Inside their 90% intervals:", ", ".join(f"{c[-2]:.0%} {k}" for k, c in covered.items()))
assert covered["as if independent"][-2] < 0.65 and 0.75 < covered["from the draws"][-2] < 0.97
# Figure: Intervals from the draws cover nearly as many blocks as they claim. Those that assume
# independent errors cover far fewer.
plots.curves(confidence, {"honest": confidence} | covered, "confidence", "share of blocks covered")

# %% [markdown]
# The draws' intervals are a little narrow, as the draws are, and a std from only twelve of them is
# rough. But they are far nearer the truth. The same works for anything that you measure on a
# picture, such as a cell's area or a star's brightness: measure it on each draw.
#
# ## Beside the papers
#
# Neither supplement draws from a prior or a posterior. Both papers return a mean.
#
# ## Exercises
#
# **1.** Run Langevin's walk on $N(0, v)$ with a finite $h$. At what variance does it settle?
#
# <details markdown="1"><summary>Solution</summary>
#
# The step is $y \leftarrow (1 - h/v)\, y + \sqrt{2h}\, u$, so the variance $w$ settles where
# $w = (1 - h/v)^2 w + 2h$. That is $w = v / (1 - h/(2v))$. With our $h = 0.1\, \sigma^2$, the arcs
# come out 5% too wide in variance.
#
# </details>
#
# **2.** How far behind the mean is the average of $n$ draws?
#
# <details markdown="1"><summary>Solution</summary>
#
# Its difference from $m$ has $1/n$ of a draw's variance, so its squared error is $1 + 1/n$ times
# the mean's. For 12 draws that is 0.35 dB.
#
# </details>
#
# **3.** *In code.* By Bayes' rule, the score of a posterior is the prior's score plus the
# likelihood's. Let the prior be $p_\sigma$ with $\sigma = 0.1$, and suppose that we measure the
# second pixel alone, as `value`, with Gaussian noise of this `std`. Write the posterior's score at
# each row of `x`.


# %%
def posterior_score(x, value, std):
    return None  # your answer


x = exact[:50].clone().requires_grad_()
log_posterior = log_joint(x, 0.1).logsumexp(1) - (x[:, 1] - 0.5) ** 2 / (2 * 0.2**2)
course.check(posterior_score(x, 0.5, 0.2), torch.autograd.grad(log_posterior.sum(), x)[0], 0.01)

# %% [markdown]
# <details markdown="1"><summary>Solution</summary>
#
# ```python
# def posterior_score(x, value, std):
#     return score(x, 0.1) + torch.tensor([0, 1]) * (value - x) / std**2
# ```
#
# </details>
#
# Next: [one denoiser, many problems](12_inverse_problems.py).
