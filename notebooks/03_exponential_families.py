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
# # Exponential families: Gamma and Poisson noise
#
# Inverting the score does not quite give the posterior mean. What does it give? For radar speckle,
# it gives exactly another kind of mean. So it does for photon counts, once we fill the gaps
# between them.

# %%
import sympy
import torch

import scoreprior as sp
from scoreprior import course, plots

gamma, poisson = sp.Gamma(26), sp.Poisson(0.2)
clean = course.photo()
speckled, counted = course.draw(gamma, clean), course.draw(poisson, clean)
# Figure: A portrait under Gamma noise and under Poisson noise. Both are strongest where the picture
# is bright.
plots.pictures({"Gamma": speckled, "Poisson": counted}, clean)

# %% [markdown]
# ## Noise2Score (1.1)
#
# A noise belongs to an *exponential family* if $x$ and $y$ meet in its log density only as a
# product:
#
# $$
# \log p(y \mid x) = \log b(y) + H(x)\, T(y) - a(x).
# $$
#
# We take one pixel, since these noises treat each alone. Differentiate in $y$, and $a$ drops out:
#
# $$
# f(x, y) = (\log b)'(y) + T'(y)\, H(x).
# $$
#
# Now use $s(y) = E[f \mid y]$ from [notebook 2](02_inversion.py). Everything but $H(x)$ is fixed
# once $y$ is, so
#
# $$
# s(y) = (\log b)'(y) + T'(y)\, E[H(x) \mid y]. \tag{1.1}
# $$
#
# Solving $f(\hat x, y) = s(y)$ therefore gives $H(\hat x) = E[H(x) \mid y]$, with no
# approximation:
#
# $$
# \hat x = H^{-1}\left(\frac{s(y) - (\log b)'(y)}{T'(y)}\right).
# $$
#
# It is the posterior mean, taken on the scale of $H$.
#
# ## Gamma noise (1.5, 1.6)
#
# Here $y = x g$, where $g$ has mean 1, variance $1/\alpha$ and density
# $\alpha^\alpha g^{\alpha - 1} e^{-\alpha g} / \Gamma(\alpha)$. The function $\Gamma$ is the
# smooth one with $\Gamma(k + 1) = k!$. Stretching a variable by $x$ divides its density by $x$. So
# put in $g = y/x$, divide, and take logs:
#
# $$
# \log p(y \mid x) = (\alpha - 1) \log y - \frac{\alpha}{x}\, y - \alpha \log x + \text{const}.
# $$
#
# Differentiating gives
#
# $$
# f = \frac{\alpha - 1}{y} - \frac{\alpha}{x}, \tag{1.5}
# $$
#
# and solving $f = s$ for $x$ gives
#
# $$
# \hat x = \frac{\alpha y}{\alpha - 1 - y\, s}. \tag{1.6}
# $$
#
# As $H = -\alpha/x$, this is $1 / E[1/x \mid y]$, the *harmonic* mean. With the true score the
# denominator is $\alpha y\, E[1/x \mid y]$, which is positive. A learned score that is too high
# can drive it to zero, so `Gamma.invert` holds it off that pole.
#
# ## Poisson noise (1.7, 1.8)
#
# A pixel catches $k$ photons, with probability $(\lambda x)^k e^{-\lambda x} / k!$, and we record
# $y = k / \lambda$. Counts are whole numbers, so to speak of a slope we fill the gaps with
# $k! = \Gamma(k + 1)$:
#
# $$
# \log p(y \mid x) = \lambda y \log(\lambda x) - \log \Gamma(\lambda y + 1) - \lambda x +
# \text{const}.
# $$
#
# The derivative of $\log \Gamma$ is the digamma function $\psi$, so
#
# $$
# f = \lambda \left(\log(\lambda x) - \psi(\lambda y + 1)\right), \qquad \hat x =
# \frac{1}{\lambda} \exp\left(\psi(\lambda y + 1) + \frac{s}{\lambda}\right).
# $$
#
# As $H = \log(\lambda x)$, this is $\exp E[\log x \mid y]$, the *geometric* mean. The paper avoids
# $\psi$. From $k$ to $k + 1$, $\log k!$ rises by $\log(k + 1)$, and from $k - 1$ to $k$ by
# $\log k$, so its slope at $k$ is near $\log(k + \frac{1}{2})$. That gives
#
# $$
# f \approx \lambda \log \frac{x}{y + 1/(2\lambda)}, \tag{1.7}
# $$
#
# whose inverse is
#
# $$
# \hat x \approx \left(y + \frac{1}{2\lambda}\right) e^{s/\lambda}. \tag{1.8}
# $$
#
# ## Table 1
#
# | Noise | $H(x)$ | $T(y)$ | $\log b(y)$ | $\hat x$ is the posterior's |
# |---|---|---|---|---|
# | Gaussian | $x / \sigma^2$ | $y$ | $-y^2 / (2\sigma^2)$ | mean |
# | Gamma | $-\alpha / x$ | $y$ | $(\alpha - 1) \log y$ | harmonic mean |
# | Poisson | $\log(\lambda x)$ | $\lambda y$ | $-\log \Gamma(\lambda y + 1)$ | geometric mean |
#
# First we check the algebra, starting from the densities themselves.

# %%
x, y, a, lam = sympy.symbols("x y alpha lambda", positive=True)
s = sympy.Symbol("s")
densities = {
    "Gamma": a**a * (y / x) ** (a - 1) * sympy.exp(-a * y / x) / sympy.gamma(a) / x,
    "Poisson": (lam * x) ** (lam * y) * sympy.exp(-lam * x) / sympy.gamma(lam * y + 1),
}
estimates = {
    "Gamma": a * y / (a - 1 - y * s),
    "Poisson": sympy.exp(sympy.digamma(lam * y + 1) + s / lam) / lam,
}
for name, density in densities.items():
    f = sympy.simplify(density.diff(y) / density)
    assert sympy.simplify(estimates[name].subs(s, f) - x) == 0

# %% [markdown]
# Then we check which mean the package's formulas return, on the dark-or-bright pixel.

# %%
y = torch.linspace(30, 260, 231).double()
speckle, photons = sp.Toy(gamma), sp.Toy(sp.Poisson(0.2, exact=True))
harmonic, geometric = 1 / speckle.expect(y, torch.reciprocal), photons.expect(y, torch.log).exp()
assert torch.allclose(speckle.estimate(y), harmonic, rtol=1e-4)
assert torch.allclose(photons.estimate(y), geometric, rtol=1e-4)

assert torch.allclose(sp.Toy(poisson).estimate(y), geometric, rtol=0.002)  # the paper's 1/2

# Figure: Left: both estimates lie below the posterior mean, most of all between the bumps. Right:
# the paper's Poisson formula is 11% low at no photons, and within 1% from two up.
left, right = plots.row(2)
gaps = {"Gamma": harmonic - speckle.expect(y), "Poisson": geometric - photons.expect(y)}
plots.curves(y, gaps, "noisy value $y$", "estimate minus posterior mean", left)
k = torch.linspace(0, 6, 61)
error = 100 * ((k + 0.5) / (k + 1).digamma().exp() - 1)
plots.curves(k, {"1.8 against the exact form": error}, "photons $k$", "error, %", right)

# %% [markdown]
# Both means lie below the ordinary one, most of all where we cannot tell dark from bright. The
# paper's $\frac{1}{2}$ matters only at a count of 0 or 1.
#
# ## On an image
#
# These two scores were learned from other noisy photos, and never saw a clean one. The package adds
# a little Gaussian noise before it applies 1.6 or 1.8; [notebook 5](05_structured_noise.py) says
# why.

# %%
shown = {
    "Gamma, by 1.6": sp.denoise(speckled, noise=gamma, prior="score-gamma").image,
    "Poisson, by 1.8": sp.denoise(counted, noise=poisson, prior="score-poisson").image,
}
# Figure: The two portraits after inverting learned scores. Both are smooth, with sharp eyes and
# hair.
plots.pictures(shown, clean)
assert all(course.psnr(image, clean) > 29 for image in shown.values())

# %% [markdown]
# For a family of your own, subclass `sp.ExponentialFamily` and write `sample`, `H`, `H_inverse`,
# `T` and `log_b`.
#
# ## Beside the paper
#
# 1.7 and 1.8 are printed as equalities, but are approximations, and the $\lambda_i$ in 1.7 should
# be $\lambda$. Table 1 writes the Gamma row with two statistics, $(\log y, y)$; we moved the one
# that does not involve $x$ into $b$, which changes nothing.
#
# ## Exercises
#
# **1.** Show that the Gamma and Poisson estimates never exceed the posterior mean.
#
# <details markdown="1"><summary>Solution</summary>
#
# By Jensen's inequality, $E[\log x] \le \log E[x]$, which settles Poisson. Apply it to $1/x$ to
# get $1/E[1/x] \le \exp E[\log x]$, which settles Gamma.
#
# </details>
#
# **2.** Let $P(k)$ be the probability of a count $k$. Find the exact posterior mean from $P$
# alone.
#
# <details markdown="1"><summary>Solution</summary>
#
# $x\, P(k \mid x) = \frac{k + 1}{\lambda} P(k + 1 \mid x)$, as you can read from the formula.
# Average over the prior and divide by $P(k)$:
# $E[x \mid k] = \frac{k + 1}{\lambda} \frac{P(k + 1)}{P(k)}$. This is Robbins' formula. The ratio
# plays the part of $e^{s/\lambda}$.
#
# </details>
#
# **3.** *In code.* Write Robbins' formula. `P[k]` is proportional to the probability of $k$
# photons, for $k$ from 0 to 40. Return the posterior mean for $k$ from 0 to 39.


# %%
def robbins(P, rate):
    return None  # your answer


recorded = torch.arange(41).double() / 0.2
course.check(robbins(photons.density(recorded), 0.2), photons.expect(recorded[:-1]))

# %% [markdown]
# <details markdown="1"><summary>Solution</summary>
#
# ```python
# def robbins(P, rate):
#     return torch.arange(1, len(P)) / rate * P[1:] / P[:-1]
# ```
#
# </details>
#
# Next: [Rayleigh noise, and a noise of your own](04_rayleigh.py).
