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
# # Inverting the score of any noise
#
# Tweedie's formula needs Gaussian noise. What does the score tell us under other noise? Below is
# the dark-or-bright pixel under Gamma noise, whose variance $x^2/\alpha$ grows with the signal.
# Tweedie's formula now goes wrong, but another formula comes close.

# %%
import math

import torch

import scoreprior as sp
from scoreprior import course, plots

alpha = 26
model = sp.Gamma(alpha)
toy, y = sp.Toy(model), torch.linspace(30, 260, 231).double()
named = {
    r"$E[x \mid y]$": toy.expect(y),
    "the score, inverted": toy.estimate(y),
    "Tweedie, with std 25": y + 25**2 * toy.score(y),
}
# Figure: Under Gamma noise, the inverted score follows the posterior mean closely, while Tweedie's
# formula misses it by far at dark values.
plots.curves(y, named, "noisy value $y$", "estimate of $x$", ylim=(0, 260))

# %% [markdown]
# ## The score is a posterior mean (1.2)
#
# If we knew $x$, the noisy value would have the density $p(y \mid x)$, whose score is
#
# $$
# f(x, y) = \nabla_y \log p(y \mid x).
# $$
#
# We know $f$, since we know the noise. Repeat the three steps of [notebook 1](01_tweedie.py), with
# $\nabla_y p(y \mid x) = f(x, y)\, p(y \mid x)$ as the first:
#
# $$
# s(y) = \frac{\nabla_y \int p(y \mid x)\, p(x)\, dx}{p(y)} = \int f(x, y)\, \frac{p(y \mid
# x)\, p(x)}{p(y)}\, dx.
# $$
#
# The fraction is the posterior. So, as long as we may differentiate under the integral,
#
# $$
# s(y) = E[f(x, y) \mid y]. \tag{1.2}
# $$


# %%
def mean_of_f(toy, y):
    return toy.expect(y, lambda x: toy.noise.likelihood_score(x, y[:, None]))


for noise in (sp.Gaussian(10, slope=0.1), model, sp.Poisson(0.2, exact=True)):
    assert torch.allclose(sp.Toy(noise).score(y), mean_of_f(sp.Toy(noise), y), atol=1e-5)

# %% [markdown]
# ## When it fails
#
# We moved the gradient inside the integral. That is unsafe if the *limits* of the integral move
# with $y$. Suppose that noise only ever adds, so $x < y$. Leibniz's rule then has a term from the
# moving limit:
#
# $$
# \frac{d}{dy} \int_{-\infty}^{y} p(y \mid x)\, p(x)\, dx = \int_{-\infty}^{y} f\, p(y \mid
# x)\, p(x)\, dx + \left[ p(y \mid x)\, p(x) \right]_{x = y}.
# $$
#
# The identity holds only if the noise's density is zero at that edge. For the Rayleigh noise of
# [notebook 4](04_rayleigh.py), it is. For exponential noise, $p(y \mid x) = e^{-(y - x)/b} / b$, it
# is $1/b$. There $f = -1/b$ whatever $x$ is, and all the information is in the term that was
# dropped.


# %%
class Exponential(sp.NoiseModel):  # with b = 20
    def sample(self, x, generator=None):
        return x + torch.empty_like(x).exponential_(1 / 20, generator=generator)

    def likelihood_score(self, x, y):
        return -1 / 20 + 0 * (x + y)

    def log_density(self, x, y):
        return (-(y - x) / 20 - math.log(20)).where(y >= x, -torch.inf)


broken = sp.Toy(Exponential())
grid, prior = broken.x[300:2500:10] + 0.05, broken.prior[300:2500:10]  # between the grid's points
edge = prior / 20 / broken.density(grid)
assert torch.allclose(broken.score(grid), mean_of_f(broken, grid) + edge, atol=2e-3, rtol=0.02)
named = {"score": broken.score(grid), r"$E[f \mid y]$": mean_of_f(broken, grid)}
# Figure: Under exponential noise the score rises and falls, but the posterior mean of f is a flat
# line below it.
plots.curves(grid, named, "noisy value $y$", "score")

# %% [markdown]
# ## Inverting it, and the error of that (1.3)
#
# The score is an average of $f$ over the plausible $x$. The estimate of Xie et al. is the single
# $\hat x$ that would give the same value:
#
# $$
# f(\hat x, y) = s(y).
# $$
#
# If $f$ is linear in $x$, as for Gaussian noise, the mean of $f$ is $f$ at the mean
# $m = E[x \mid y]$, and $\hat x = m$. Otherwise there is a gap. Their Theorem 3.1 bounds it. Fix
# $y$, let $x$ have $d$ pixels, and assume that
#
# - each component $f_i$ has a Hessian in $x$ that stretches no vector by more than $B$, over the
#   whole posterior (its convex hull, to be exact);
# - $f$ has an inverse that stretches distances by at most $L$.
#
# **Step 1.** By Taylor's theorem about $m$, $f_i(x) = f_i(m) + \nabla f_i(m)^\top (x - m) + R_i$,
# with $|R_i| \le \frac{1}{2} B \|x - m\|^2$.
#
# **Step 2.** Take the posterior mean. The left side becomes $s_i = f_i(\hat x)$, the linear term
# vanishes, and $E\|x - m\|^2$ is the sum of the pixels' variances, the trace of the covariance:
#
# $$
# |f_i(\hat x) - f_i(m)| \le \frac{1}{2} B\, \mathrm{tr}\, \mathrm{Cov}[x \mid y].
# $$
#
# **Step 3.** A vector of $d$ such components is at most $\sqrt d$ times as long, and undoing $f$
# multiplies that by at most $L$:
#
# $$
# \|\hat x - m\| \le \frac{1}{2} \sqrt{d}\, L B\, \mathrm{tr}\, \mathrm{Cov}[x \mid y]. \tag{1.3}
# $$
#
# The gap goes as the posterior's *variance*, so as the posterior narrows it soon becomes small
# beside the std, the error that no method avoids. For one pixel, keep the leading term on each
# side of step 2: $f'(m)\,(\hat x - m) \approx \frac{1}{2} f''(m)\, \mathrm{Var}$. Gamma noise has
# $f = (\alpha - 1)/y - \alpha/x$, as the next notebook derives, which makes
# $m - \hat x \approx \mathrm{Var} / m$.

# %%
at = torch.tensor([140.0]).double()
toys = [sp.Toy(model, [(1, 140, width)]) for width in (1, 2, 4, 8, 16)]
variance = torch.cat([t.variance(at) for t in toys])
mean, estimate = torch.cat([t.expect(at) for t in toys]), torch.cat([t.estimate(at) for t in toys])
assert torch.allclose(mean - estimate, variance / mean, rtol=0.03)

named = {"gap": mean - estimate, "Var / m": variance / mean, "posterior std": variance.sqrt()}
# Figure: On log axes, the gap lies on the line Var / m, and far below the posterior std.
plots.curves(variance, named, "posterior variance", "grey levels", xscale="log", yscale="log")

# %% [markdown]
# ## On an image
#
# To use this we need the true score under this very noise. [Notebook 6](06_learning_a_score.py)
# learns one from noisy images, and the package bundles some. It is tempting to borrow one instead,
# from a good estimate $m$ and Tweedie's formula: $(m - y) / \text{variance}$. That is not the score
# under Gamma noise, and inverting it does worse than $m$ itself.

# %%
clean = course.photo().clamp(min=5)
noisy = course.draw(model, clean)
m = sp.denoise(noisy, noise=model).image
borrowed = model.invert(noisy, (m - noisy) / (m.clamp(min=5) ** 2 / alpha))
learned = sp.denoise(noisy, noise=model, prior="score-gamma").image
# Figure: A speckled portrait and three estimates. The one from a borrowed score is the worst.
plots.pictures({"Noisy": noisy, "$m$": m, "Borrowed": borrowed, "Learned": learned}, clean)
assert course.psnr(learned, clean) > course.psnr(borrowed, clean) + 1

# %% [markdown]
# ## Beside the paper
#
# Proof 1.2 does not state the condition at the edge. The last line of proof 1.3 loses the factor
# $\frac{1}{2}$, and its small-$o$ term is not needed once $B$ bounds the Hessian over the whole
# posterior. For Gamma, Poisson and Rayleigh noise no such $B$ exists near $x = 0$, nor for
# Rayleigh noise near $x = y$, so there the theorem is only a guide.
#
# ## Exercises
#
# **1.** Put the Gaussian $f$ into $s = E[f \mid y]$. What do you get?
#
# <details markdown="1"><summary>Solution</summary>
#
# $f = \Sigma^{-1}(x - y)$, so $s = \Sigma^{-1}(m - y)$: Tweedie's formula.
#
# </details>
#
# **2.** Under Gamma noise the posterior has 99.9% of its mass at $x = 100$ and 0.1% at $x = 1$.
# Compare the gap with $\mathrm{Var}/m$.
#
# <details markdown="1"><summary>Solution</summary>
#
# $f(\hat x) = E[f]$ means $1/\hat x = E[1/x] = 0.999/100 + 0.001$, so $\hat x = 91.0$, while
# $m = 99.9$. The gap is 8.9, and $\mathrm{Var}/m$ is 0.098. The Hessian $2\alpha/x^3$ is a million
# times larger at 1 than at 100.
#
# </details>
#
# **3.** *In code.* Solve $f(x, y) = s$ without a formula. For Gamma noise $f$ rises with $x$, so
# you can halve the interval from 1 to 300 again and again. The arguments are tensors, so use
# `torch.where` to choose each half.


# %%
def solve(f, y, s):
    return None  # your answer


course.check(solve(model.likelihood_score, y, toy.score(y)), toy.estimate(y), within=0.01)

# %% [markdown]
# <details markdown="1"><summary>Solution</summary>
#
# ```python
# def solve(f, y, s):
#     low, high = torch.full_like(y, 1), torch.full_like(y, 300)
#     for _ in range(30):
#         x = (low + high) / 2
#         above = f(x, y) > s
#         low, high = torch.where(above, low, x), torch.where(above, x, high)
#     return x
# ```
#
# </details>
#
# Next: [Gamma and Poisson noise](03_exponential_families.py).
