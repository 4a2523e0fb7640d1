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
# # Inside the net
#
# A classical denoiser averages each pixel with its neighbours. What does a net do? Ask autograd how
# one pixel of the result depends on each pixel of the input, and it turns out to average too, with
# a filter that it shapes anew for every place. You need only [notebook 1](01_tweedie.py).

# %%
import torch
from skimage import data
from torch.distributions import MultivariateNormal

import scoreprior as sp
from scoreprior import course, plots

prior, sigma = sp.load_prior(), 25


def G(y):  # a prior takes a batch of images on 0..1
    return 255 * prior(y[None] / 255, sigma / 255)[0]


clean = torch.tensor(data.astronaut()[29:221, 129:321]).movedim(2, 0).float()
noisy = course.draw(sp.Gaussian(sigma), clean).requires_grad_()
m = G(noisy)


def weights_of(value):
    """The slope of one number, made from m, in each noisy value."""
    return torch.autograd.grad(value, noisy, retain_graph=True)[0]


places = {"Flat wall": (110, 172), "Edge": (134, 56), "Eye": (72, 75)}
filters = {name: weights_of(m[:, i, j].mean()).sum(0) for name, (i, j) in places.items()}
near = {name: (slice(i - 12, i + 13), slice(j - 12, j + 13)) for name, (i, j) in places.items()}
# Figure: Three noisy patches of a portrait: a flat wall, the edge of a neck, and an eye.
plots.pictures({name: noisy[:, *near[name]] for name in places})
# Figure: The filter for each patch's middle pixel. It is wide and round on the wall, long and thin
# along the edge, and a small spot in the eye.
plots.pictures(
    {},
    maps={k: w[near[k]] / w.max() for k, w in filters.items()},
    unit="share of the largest weight",
    top=1,
)

# %% [markdown]
# ## The Jacobian is a filter
#
# Call the denoiser $m(y)$. Its *Jacobian* $J$ is the matrix of slopes
# $J_{ij} = \partial m_i / \partial y_j$. For a small change $e$ of the input,
#
# $$
# m_i(y + e) \approx m_i(y) + \sum_j J_{ij}\, e_j.
# $$
#
# So row $i$ of $J$ holds the weights of a filter for pixel $i$. The whole of $J$ would have twelve
# billion entries here, but a backward pass of autograd gives any one row. The maps above are three
# rows, with the colours added up.
#
# Two things follow. If a picture is a little brighter everywhere, so should its result be. Put
# $e_j = 1$ for all $j$, and that says that each row adds up to 1: the filter is an average. And
# white noise passes through it with the variance $\sigma^2 \sum_j J_{ij}^2$, so it is as good as a
# plain average of $1 / \sum_j J_{ij}^2$ pixels.

# %%
pooled = {name: 1 / weights.square().sum() for name, weights in filters.items()}
for name, weights in filters.items():
    print(f"{name}: the weights add up to {weights.sum():.2f}, and pool {pooled[name]:.1f} pixels")
    assert abs(weights.sum() - 1) < 0.1
assert pooled["Flat wall"] > pooled["Edge"] > pooled["Eye"]

# %% [markdown]
# ## Why it adapts
#
# Nobody built that into the net. Any best denoiser must do it, by second-order Tweedie
# ([notebook 1](01_tweedie.py)). Under white noise,
#
# $$
# J = \frac{\mathrm{Cov}[x \mid y]}{\sigma^2}.
# $$
#
# So pixel $j$ gets a weight if, given what we have seen, its clean value would rise and fall with
# that of pixel $i$. Along an edge they would, and across it they would not. A Gaussian prior cannot
# do this: its posterior covariance is the same for every $y$, which makes it one fixed filter.
#
# Here is a prior that can, and that is small enough to solve exactly. A row of 32 pixels has two
# levels, each standard normal, and one step between them at an unknown place $k$. Given $k$ the
# prior is a Gaussian, whose covariance $S_k$ is 1 between pixels on the same side and otherwise 0.
# Its posterior has the mean and covariance
#
# $$
# m_k = W_k\, y, \qquad C_k = \sigma^2 W_k, \qquad W_k = S_k\, (S_k + \sigma^2 I)^{-1}.
# $$
#
# The whole posterior mixes these, by how likely each $k$ makes $y$. Its covariance is the mean of
# the $C_k$, plus the covariance of the $m_k$. We compare that with what autograd finds.

# %%
pixels, std = torch.arange(32), 0.4
side = pixels < torch.arange(1, 32)[:, None]
S = (side[:, :, None] == side[:, None, :]).double()  # one matrix for each k
of_y = S + std**2 * torch.eye(32)
W = S @ of_y.inverse()


def chances(y):
    return MultivariateNormal(0 * pixels.double(), of_y).log_prob(y).softmax(0)


def exact_mean(y):
    return chances(y) @ (W @ y)


y = course.draw(sp.Gaussian(std), torch.where(pixels < 20, -0.6, 0.6).double())
J = torch.autograd.functional.jacobian(exact_mean, y)
away = W @ y - exact_mean(y)
covariance = (std**2 * W + away[:, :, None] * away[:, None, :]).movedim(0, 2) @ chances(y)
assert torch.allclose(std**2 * J, covariance)

# Figure: Left: a noisy row with one step, and its denoised mean. Right: the filter of a pixel on
# either side spreads evenly over that side, and stops at the step.
left, right = plots.row(2)
plots.curves(pixels, {"$m(y)$": exact_mean(y), "$y$": y}, "pixel", "value", left)
plots.curves(pixels, {f"for pixel {i}": J[i] for i in (12, 25)}, "pixel", "weight", right)

# %% [markdown]
# ## Error bars by autograd
#
# The same formula reads the other way: the posterior variance of pixel $i$ is $\sigma^2 J_{ii}$. A
# backward pass for each pixel would be too slow, but one pass can give $u^\top J$ for any vector
# $u$. Fill $u$ with random signs. Then $u_i u_j$ is 1 if $i = j$, and averages to 0 otherwise, so
#
# $$
# E[u_i\, (u^\top J)_i] = \sum_j E[u_i u_j]\, J_{ji} = J_{ii}.
# $$
#
# This is Hutchinson's trick, and it estimates the whole diagonal at once. We set it beside the std
# that the net reports, which it learned from its own errors, and beside the true error.

# %%
probes = course.draw(sp.Gaussian(1), torch.zeros(16, *clean.shape), seed=1).sign()
pulled = torch.stack([weights_of((u * m).sum()) for u in probes])
variances = {
    "From the Jacobian": sigma**2 * (probes * pulled).mean(0),
    "Reported": sp.denoise(noisy.detach(), noise=sp.Gaussian(sigma)).std ** 2,
    "True error": (m.detach() - clean) ** 2,
}
# Over the three colours and blocks of 4 x 4, since both estimates and errors are rough.
maps = {k: torch.nn.functional.avg_pool2d(v, 4).mean(0).abs().sqrt() for k, v in variances.items()}
print("rms:", ", ".join(f"{name} {v.mean().sqrt():.1f}" for name, v in variances.items()))
assert 0.85 < (variances["From the Jacobian"].mean() / variances["True error"].mean()).sqrt() < 1.15
assert torch.stack([*maps.values()]).flatten(1).corrcoef().min() > 0.75
# Figure: Three maps of the error on one scale, from the Jacobian, from the net's own report, and
# from the truth. All are high in the hair and along edges, and low on the wall.
plots.pictures({}, maps=maps)

# %% [markdown]
# They agree, though training never asked anything of the net's slope. It is a sign that the net is
# near a true posterior mean.
#
# ## How near?
#
# A covariance is symmetric, so a true posterior mean has $u^\top J v = v^\top J u$ for all $u$ and
# $v$. The passes that we have made already hold these numbers for every pair of probes.

# %%
pairs = (pulled.flatten(1) @ probes.flatten(1).T).fill_diagonal_(0)
lopsided = (pairs - pairs.T).square().sum() / (4 * pairs.square().sum())
print(f"{lopsided:.0%} of the Jacobian's energy is not symmetric; of a random matrix's, 50% is")
assert 0 < lopsided < 0.25

# %% [markdown]
# So the net's score is close to the gradient of some log density, but is not exactly one, since the
# Jacobian of a gradient is symmetric. That is one more reason why there is no value of $\log p(x)$
# to be had from a denoiser, in [notebook 8](08_score_priors.py) or in
# [notebook 12](12_inverse_problems.py).
#
# ## Beside the papers
#
# Both papers use a net's output alone. Reading a denoiser's Jacobian as an adaptive filter follows
# Mohan, Kadkhodaie, Simoncelli and Fernandez-Granda (2020).
#
# ## Exercises
#
# **1.** How would you get the error bar of a region's average from a single backward pass?
#
# <details markdown="1"><summary>Solution</summary>
#
# The average is $w^\top x$, where $w$ is $1/n$ on the region's $n$ values and 0 elsewhere. Its
# variance is $\sigma^2\, w^\top J w$. `weights_of((w * m).sum())` is $w^\top J$, so multiply that
# by $w$ and add up. [Notebook 11](11_sampling.py) gets the same from draws.
#
# </details>
#
# **2.** Show that for *any* smooth denoiser the mean squared error is that of $m - y$, less
# $\sigma^2$, plus $2\sigma^2$ times the mean of $J_{ii}$. This is Stein's unbiased risk estimate,
# and it needs no clean image.
#
# <details markdown="1"><summary>Solution</summary>
#
# With the noise $n = y - x$, $(m_i - y_i)^2 = (m_i - x_i)^2 - 2 n_i (m_i - x_i) + n_i^2$.
# Integrating by parts against the Gaussian gives $E[n_i\, m_i] = \sigma^2 E[J_{ii}]$. Take the
# mean, and rearrange.
#
# </details>
#
# **3.** *In code.* Write that estimate, with one probe of random signs for the mean of $J_{ii}$.


# %%
def risk(denoiser, y, sigma):
    return None  # your answer


course.check(risk(G, noisy, sigma), (m - clean).square().mean(), within=10)

# %% [markdown]
# <details markdown="1"><summary>Solution</summary>
#
# ```python
# def risk(denoiser, y, sigma):
#     m, u = denoiser(y), torch.randn_like(y).sign()
#     slope = (u * torch.autograd.grad((u * m).sum(), y)[0]).mean()
#     return (m - y).square().mean() - sigma**2 + 2 * sigma**2 * slope
# ```
#
# </details>
