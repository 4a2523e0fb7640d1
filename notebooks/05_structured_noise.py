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
# # Signal-dependent, correlated and mixed noise
#
# Real noise grows with the signal, is smeared over neighbours, and has more than one source. Does
# each mixture need a new derivation? No: three rules turn the solvers that we have into solvers
# for all sixteen of the paper's models. Those are Gaussian noise of fixed or growing std, Gamma,
# Poisson and Rayleigh noise; each with or without a blur; and the last three with or without
# Gaussian noise on top. One rule is exact, and two are not.

# %%
import torch
from torch.distributions import MultivariateNormal, Normal

import scoreprior as sp
from scoreprior import course, plots
from scoreprior.noise import kernels

A = [[0.05, 0.1, 0.05], [0.1, 0.4, 0.1], [0.05, 0.1, 0.05]]  # the paper's blur
models = {
    "Signal-dependent": sp.Gaussian(25, slope=25 / 255),
    "Correlated": sp.Gaussian(25, kernel=A),
    "Mixed": sp.PlusGaussian(sp.Filtered(sp.Gamma(26), A), 10),
}
clean = course.photo()
noisy = {name: course.draw(model, clean) for name, model in models.items()}
# Figure: A portrait under three noises: fine grain that grows with brightness, soft blotches, and a
# blur with both kinds of grain.
plots.pictures(noisy, clean)

# %% [markdown]
# ## Gaussian noise that depends on the signal
#
# Let the covariance be $\Sigma(x)$. The Gaussian's normalising constant now depends on $x$, but
# not on $y$, so $f$ keeps its form: $f = \Sigma(x)^{-1}(x - y)$. Setting $f = s$ gives
#
# $$
# x = y + \Sigma(x)\, s.
# $$
#
# We start from $x = y$ and repeat that line. For one pixel with std $\sigma + kx$, the right side
# has the slope $2k\,(\sigma + kx)\, s$. A score is typically about one over the std, so this is
# about $2k$, and for small $k$ the iteration converges fast. As $f$ is not linear in $x$, the
# result has the gap of Theorem 3.1.

# %%
toy, y = sp.Toy(models["Signal-dependent"]), torch.linspace(20, 260, 241).double()
x = toy.estimate(y)
assert torch.allclose(toy.noise.likelihood_score(x[None], y[None])[0], toy.score(y))
named = {r"$E[x \mid y]$": toy.expect(y), "the fixed point": x}
# Figure: Two S-shaped curves. The fixed point lies a little below the posterior mean, most of all
# between the bumps.
plots.curves(y, named, "noisy value $y$", "estimate of $x$")

# %% [markdown]
# ## Noise behind a blur (1.4, 1.11)
#
# Let $z$ be a noisy image that we can handle, and let us see only $y = Az$, for an invertible
# matrix $A$.
#
# **Change of variables (1.4).** If $z = g(y)$ is one to one, a small box around $y$ maps to a
# region around $z$ that holds the same probability. Its volume is larger by the size of the
# determinant of $\partial g / \partial y$, the matrix of partial derivatives. So
#
# $$
# p_y(y) = \left| \det \frac{\partial g}{\partial y} \right| \, p_z(g(y)). \tag{1.4}
# $$
#
# **The score (1.11).** Here $g(y) = A^{-1} y$. The determinant is a constant, so it vanishes when
# we take the log and differentiate. With $A^{-\top}$ for the transpose of $A^{-1}$, the chain rule
# leaves
#
# $$
# f_y(x, y) = A^{-\top} f_z(x, A^{-1} y). \tag{1.11}
# $$
#
# The same argument applies to $p(y)$, so $s_z = A^\top s_y$. The rule is exact: hand $A^{-1} y$
# and $A^\top s$ to the inner solver. We check it on a 4 x 4 image, where $A$ fits in a matrix and
# the density of $y$ is a Gaussian that torch knows. The kernel is lopsided, so that a missing
# transpose would show.

# %%
lopsided = [[0.0, 0.2, 0.0], [0.05, 0.6, 0.1], [0.0, 0.0, 0.05]]
inner = sp.Gaussian(10, slope=0.1)
model = sp.Filtered(inner, lopsided)
x = torch.linspace(50, 200, 16).double().view(4, 4)
matrix = kernels.apply(lopsided, torch.eye(16).double().view(16, 4, 4)).flatten(1).T
covariance = matrix @ inner.std(x).flatten().square().diag() @ matrix.T
truth = MultivariateNormal(matrix @ x.flatten(), covariance)

y = course.draw(model, x)
f = torch.func.grad(truth.log_prob)(y.flatten()).view(4, 4)
assert torch.allclose(model.likelihood_score(x, y), f)
assert torch.allclose(model.invert(y, f), x)

# %% [markdown]
# ## Gaussian noise on top (1.12, 1.13)
#
# Now $y = z + \tau n$, with $n$ standard normal. Seen from $z$ this is plain Gaussian noise, so
# Tweedie's formula gives, exactly,
#
# $$
# \bar z = E[z \mid y] = y + \tau^2 s(y).
# $$
#
# To go on to $x$ we need $f_y$, the score of
# $p_y(y \mid x) = \int N(y; z, \tau^2 I)\, p_z(z \mid x)\, dz$, where $N(y; z, \cdot)$ is the
# Gaussian density of $y$ about $z$.
#
# **The paper's way.** If $\tau$ is small, only $z$ near $y$ matter, so replace $p_z$ by its
# tangent at $\bar z$. The Gaussian averages $z$ to $y$, which leaves
#
# $$
# p_y(y \mid x) \approx p_z(\bar z \mid x) + \nabla p_z(\bar z \mid x)^\top (y - \bar z).
# \tag{1.12}
# $$
#
# Factor out $p_z(\bar z \mid x)$, take logs, and use $\log(1 + e) \approx e$. Then differentiate
# in $y$, holding $\bar z$ still. That gives
#
# $$
# f_y(x, y) \approx \frac{\nabla p_z(\bar z \mid x)}{p_z(\bar z \mid x)} = f_z(x, \bar z).
# \tag{1.13}
# $$
#
# The rule: hand $\bar z$ and the *same* score to the inner solver.
#
# **What is exactly true.** Write the integral over the added noise $e = y - z$ instead:
# $p_y(y \mid x) = \int N(e; 0, \tau^2 I)\, p_z(y - e \mid x)\, de$. Now $y$ appears only inside
# $p_z$, so the gradient falls on it and brings out $f_z$. Averaging over $x$ as in
# [notebook 2](02_inversion.py),
#
# $$
# s(y) = E[f_z(x, z) \mid y].
# $$
#
# So the rule replaces the unknown $z$ by its mean, just as inversion replaces the unknown $x$ by
# one value. It is exact when $f_z$ is linear in both.


# %%
def mixed(inner, z, tau):
    """y, p(y), s(y), E[x | y] and p(z | y), by summing over the values z."""
    toy, y = sp.Toy(inner, points=600), torch.linspace(10, 300, 1161).double()
    joint = Normal(z, tau).log_prob(y[:, None]) + toy.density(z).log()
    weights = joint.softmax(1)
    score = (weights @ z - y) / tau**2
    return y, joint.logsumexp(1).softmax(0), score, weights @ toy.expect(z), weights


z, inner = torch.linspace(1, 600, 1200).double(), sp.Gamma(26)
y, _, score, _, weights = mixed(inner, z, 10)
toy = sp.Toy(inner, points=600)
f_given_z = toy.expect(z, lambda x: inner.likelihood_score(x, z[:, None]))
assert torch.allclose(score[100:], (weights @ f_given_z)[100:], atol=1e-5)

total = sp.Toy(sp.Gaussian((25**2 + 10**2) ** 0.5))  # Gaussian on Gaussian: the rule is exact
rule = sp.PlusGaussian(sp.Gaussian(25), 10).invert(y[None], total.score(y)[None])
assert torch.allclose(rule, total.expect(y), atol=1e-3)

# %% [markdown]
# ## Where it breaks
#
# One might expect trouble at a large $\tau$, where the tangent is poor, but the gap hardly grows
# there. The worse case is that $p_z$ has no slope at all. Poisson noise is a comb, with a tooth
# every $1/\lambda = 5$ grey levels. If $\tau$ is too small to merge the teeth, the true score
# points at the nearest tooth, and says little about $x$.


# %%
def rms_gap(inner, z, tau):
    y, p, score, mean, _ = mixed(inner, z, tau)
    estimate = sp.PlusGaussian(inner, tau).invert(y, score)
    return (p @ (estimate - mean) ** 2).sqrt()


counts, taus = torch.arange(0, 600, 5).double(), [1, 1.5, 2, 3, 5, 10, 15, 25]
gaps = {
    "Gamma": [rms_gap(sp.Gamma(26), z, tau) for tau in taus],
    "Poisson": [rms_gap(sp.Poisson(0.2), counts, tau) for tau in taus],
}
assert gaps["Poisson"][0] > 10 * gaps["Poisson"][taus.index(5)]

# Figure: Left: with added noise of std 2 the Poisson score swings at every count, and with std 5 it
# is flat. Right: the gap is huge for Poisson noise below a std of 3, and stays small for Gamma
# noise.
left, right = plots.row(2)
named = {rf"$\tau = {tau}$": mixed(sp.Poisson(0.2), counts, tau)[2] for tau in (2, 5)}
plots.curves(y, named, "noisy value $y$", "score, Poisson", left, xlim=(90, 130), ylim=(-0.4, 0.4))
plots.curves(taus, gaps, r"added std $\tau$", "rms gap to the mean", right, yscale="log")

# %% [markdown]
# So keep $\tau$ at about $1/\lambda$ or more. This is also why the paper *adds* Gaussian noise of
# std 5 to non-Gaussian images before it learns their score: it makes the density smooth.
#
# ## On an image
#
# The models compose, and so do their solvers. Here we learn the score of the mixed noise from the
# one noisy picture, in a few seconds ([notebook 6](06_learning_a_score.py) says how). `invert` then
# peels off the Gaussian noise, the blur and the Gamma noise in turn. The pretrained prior, told the
# same model, is beside it.

# %%
model, y = models["Mixed"], noisy["Mixed"]
score = sp.fit_score(y, noise=model, steps=400 * course.SCALE**2)
shown = {
    "Noisy": y,
    "Learned score": sp.denoise(y, prior=score).image,
    "Pretrained": sp.denoise(y, noise=model).image,
}
# Figure: The portrait under mixed noise, the learned score's result with a fine grid left on it,
# and the pretrained prior's smooth result.
plots.pictures(shown, clean)
assert course.psnr(shown["Learned score"], clean) > course.psnr(y, clean) + 2

# %% [markdown]
# ## Why the learned score trails
#
# The learned score is about 6 dB behind, and leaves a fine grid. There are two causes. To tell them
# apart, we repeat the experiment without the blur, and look at the error frequency by frequency.

# %%
sharp = sp.PlusGaussian(sp.Gamma(26), 10)
seen = course.draw(sharp, clean)
fitted = sp.fit_score(seen, noise=sharp, steps=400 * course.SCALE**2)
learned = {"No blur": sp.denoise(seen, prior=fitted).image, "Blur": shown["Learned score"]}
pretrained = {"No blur": sp.denoise(seen, noise=sharp).image, "Blur": shown["Pretrained"]}
behind = {k: course.psnr(pretrained[k], clean) - course.psnr(learned[k], clean) for k in learned}
print("The learned score trails by:", ", ".join(f"{k} {dB:.1f} dB" for k, dB in behind.items()))
assert behind["Blur"] > behind["No blur"] + 1

spectra = {name: course.spectrum(image - clean).sqrt() for name, image in learned.items()}
assert spectra["Blur"][:8].mean() > 1.5 * spectra["No blur"][:8].mean()  # the finest detail
# Figure: Two spectra of the error. Without the blur it lies near the middle. With the blur it is
# also strong along the borders, with a bright spot halfway along each.
plots.pictures({}, maps=spectra, unit="rms error, grey levels")

# %% [markdown]
# Coarse detail is in the middle of each square, and the finest is at its borders.
#
# **Little data.** Even without the blur it trails by about 4 dB. It has had a few hundred steps on
# one small noisy picture, against a net that was trained on hundreds of clean photos.
#
# **The blur magnifies the score's errors.** At the finest detail $A$ keeps only a fifth of the
# signal, so undoing it turns the added noise of std 10 into noise of std 50. A perfect score would
# cancel nearly all of that, but one that is off by a fifth leaves 10. The net works on cells of 2 x
# 2 pixels, so some of its errors repeat every second pixel, just where they are magnified most.
# Those are the bright spots at the borders, and they are the grid.
#
# More pictures and more steps help with both. Learned from 24 pictures, the score trails by about 2
# dB on this model; the benchmarks page has all sixteen.
#
# ## Beside the paper
#
# The bars in 1.4 mean the absolute determinant. Proof 1.11 swaps $A$ and $A^{-1}$, and has a stray
# $\nabla \log$ in its density, but its result is right. 1.12 and 1.13 are approximations, and 1.13
# ignores that $\bar z$ depends on $y$.
#
# ## Exercises
#
# **1.** Show that the rule for added noise is exact if the inner noise is Gaussian with std
# $\sigma$.
#
# <details markdown="1"><summary>Solution</summary>
#
# It gives $\bar z + \sigma^2 s = y + (\tau^2 + \sigma^2)\, s$. That is Tweedie's formula for the
# total noise.
#
# </details>
#
# **2.** Which term does the tangent in 1.12 lose first? Take one pixel.
#
# <details markdown="1"><summary>Solution</summary>
#
# With $p''$ the curvature of $p_z$, the next term is $\frac{1}{2} p''\,(z - \bar z)^2$. As
# $\bar z$ is near $y$, its Gaussian average is about $\frac{1}{2} \tau^2 p''$. At a peak of width
# $w$, that is a share $\tau^2 / (2 w^2)$ of the density. Gamma noise is narrowest in the dark, so
# it fails there first.
#
# </details>
#
# **3.** A blur followed by no further noise costs nothing in PSNR. Why?
#
# <details markdown="1"><summary>Solution</summary>
#
# It is invertible, so $y$ and $z$ hold the same information and have the same posterior. Noise
# added *after* the blur is what hurts, since undoing the blur amplifies it.
#
# </details>
#
# **4.** *In code.* Invert the mixed model yourself, by the three rules.
# `kernels.apply(A, v, inverse=True)` is $A^{-1} v$, `transpose=True` gives $A^\top v$, and
# `sp.Gamma(26).invert(z, s)` is the inner solver.


# %%
def peel(y, s, tau):
    return None  # your answer


s = score(y[None])[0]
course.check(peel(y, s, 10), model.invert(y, s), within=0.1)

# %% [markdown]
# <details markdown="1"><summary>Solution</summary>
#
# ```python
# def peel(y, s, tau):
#     z = kernels.apply(A, y + tau**2 * s, inverse=True)
#     return sp.Gamma(26).invert(z, kernels.apply(A, s, transpose=True))
# ```
#
# </details>
#
# Next: [learning a score with no clean data](06_learning_a_score.py).
