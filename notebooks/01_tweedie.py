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
# # The score, and Tweedie's formula
#
# Suppose that you have only ever seen noisy values. Can you still make the best possible guess at
# a clean one? Here a pixel is either dark or bright, and we see it through Gaussian noise.

# %%
import torch
from torch.distributions import MultivariateNormal

import scoreprior as sp
from scoreprior import course, plots

sigma = 25
toy = sp.Toy(sp.Gaussian(sigma))  # one pixel: sums over a grid of x give everything exactly
y = torch.linspace(0, 260, 261).double()

# Figure: Three curves. The density of clean values has two bumps, that of noisy values has two
# wider ones, and the score crosses zero at each peak and in the valley between.
left, middle, right = plots.row(3, width=3.6)
plots.curves(toy.x, {"$p(x)$": toy.prior}, "clean value $x$", "density", left, xlim=(0, 260))
plots.curves(y, {"$p(y)$": toy.density(y)}, "noisy value $y$", "density", middle)
plots.curves(y, {"$s(y)$": toy.score(y), "zero": 0 * y}, "noisy value $y$", "score", right)

# %% [markdown]
# The *score* is the slope of the log density of the noisy values:
#
# $$
# s(y) = \nabla_y \log p(y) = \frac{\nabla_y p(y)}{p(y)}.
# $$
#
# For an image, $y$ is a vector of pixels, and $\nabla_y$ is the vector of partial derivatives. For
# one pixel, the score is positive where $p(y)$ rises and negative where it falls, so it points
# towards likelier values. We will show that it also says exactly how far to go.
#
# ## The best guess is the posterior mean
#
# Write $m = E[x \mid y]$. For any guess $g$, split $x - g$ into $(x - m) + (m - g)$ and square it.
# The cross term has mean zero, because $E[x - m \mid y] = 0$. So
#
# $$
# E[\|x - g\|^2 \mid y] = E[\|x - m\|^2 \mid y] + \|m - g\|^2,
# $$
#
# which is least at $g = m$. A net trained for least squared error therefore learns $m$. By Bayes'
# rule, $p(x \mid y) = p(y \mid x)\,p(x) / p(y)$, so $m$ seems to need the *prior* $p(x)$ of clean
# images.
#
# ## Tweedie's formula (S1, S2)
#
# This is Theorem 1 of ScoreDVI. Let $y = x + n$, where the noise $n$ is Gaussian with mean zero
# and any fixed covariance $\Sigma$, the matrix of $E[n_i n_j]$. We write $n \sim N(0, \Sigma)$.
# For a constant $C$,
#
# $$
# p(y \mid x) = C \exp\left(-\frac{1}{2} (y - x)^\top \Sigma^{-1} (y - x)\right).
# $$
#
# **Step 1.** Differentiate it. The exponential comes back, times the gradient of its exponent:
#
# $$
# \nabla_y p(y \mid x) = \Sigma^{-1} (x - y)\, p(y \mid x).
# $$
#
# **Step 2.** The noisy density is $p(y) = \int p(y \mid x)\, p(x)\, dx$. The Gaussian's gradient
# is bounded, so we may differentiate under the integral:
#
# $$
# \nabla_y p(y) = \Sigma^{-1} \int (x - y)\, p(y \mid x)\, p(x)\, dx. \tag{S1}
# $$
#
# **Step 3.** Divide by $p(y)$. The left side becomes the score. On the right, Bayes' rule turns
# the two densities into the posterior, whose integral against $x - y$ is $m - y$:
#
# $$
# s(y) = \Sigma^{-1} (E[x \mid y] - y), \qquad E[x \mid y] = y + \Sigma\, s(y). \tag{S2}
# $$
#
# The prior has gone. Read one way, the score of noisy images is a denoiser. Read the other way, a
# denoiser is a score. Since a denoiser holds what we know of clean images, we also call it a
# prior. The toy computes the two sides separately: the mean from the prior, and the score as a
# difference of $\log p(y)$.

# %%
tweedie = y + sigma**2 * toy.score(y)
assert torch.allclose(tweedie, toy.expect(y), atol=1e-3)
named = {r"$E[x \mid y]$": toy.expect(y), r"$y + \sigma^2 s(y)$": tweedie, "$y$ itself": y}
# Figure: The posterior mean and Tweedie's formula lie on one S-shaped curve, which pulls noisy
# values towards the nearer bump.
plots.curves(y, named, "noisy value $y$", "estimate of $x$")

# %% [markdown]
# ## Two pixels, with correlated noise
#
# Now the clean pairs of pixels lie on a ring, and the noise tends to move both pixels the same
# way. The posterior weighs each point of the ring by its likelihood. Autograd gives the score.

# %%
angles = torch.linspace(0, 2 * torch.pi, 41).double()[:-1]
ring = torch.stack([angles.cos(), angles.sin()], 1)
Sigma = torch.tensor([[0.10, 0.07], [0.07, 0.10]]).double()
likelihood = MultivariateNormal(ring, Sigma, validate_args=False)


def log_density(y):  # up to a constant, which has no slope
    return likelihood.log_prob(y).logsumexp(0)


points = torch.cartesian_prod(*[torch.linspace(-1.6, 1.6, 8).double()] * 2)
scores = torch.stack([torch.func.grad(log_density)(point) for point in points])
posteriors = likelihood.log_prob(points[:, None]).softmax(1)
means = posteriors @ ring
assert torch.allclose(points + scores @ Sigma, means)

# Figure: Two fields of arrows around a ring of clean points. The scores point across the noise's
# long axis, and the steps point along it and end on or inside the ring.
left, right = plots.row(2, height=4)
plots.arrows(ring, points, points + 0.03 * scores, "The score, shortened", left)
plots.arrows(ring, points, points + scores @ Sigma, r"The step $\Sigma\,s(y)$", right)

# %% [markdown]
# The score alone does not point at the answer. $\Sigma$ turns it along the diagonal, the direction
# in which noise most likely moved the point.
#
# ## How sure can we be? Second-order Tweedie
#
# Differentiate the mean $m(y)$ in two ways. From Tweedie's formula, with $H$ the Hessian of
# $\log p(y)$, its matrix of second derivatives,
#
# $$
# \frac{\partial m}{\partial y} = I + \Sigma H.
# $$
#
# For the other way, take logs in Bayes' rule and use step 1 and S2:
#
# $$
# \nabla_y \log p(x \mid y) = \Sigma^{-1}(x - y) - s(y) = \Sigma^{-1} (x - m).
# $$
#
# Since $\nabla p = p\, \nabla \log p$ for any density, differentiating
# $m = \int x\, p(x \mid y)\, dx$ gives $E[x (x - m)^\top \mid y]\, \Sigma^{-1}$. The first $x$ may
# be replaced by $x - m$, as $x - m$ has mean zero. That expectation is then the covariance, and so
#
# $$
# \mathrm{Cov}[x \mid y] = \frac{\partial m}{\partial y}\, \Sigma = \Sigma + \Sigma H \Sigma.
# $$
#
# A denoiser is unsure exactly where its output is sensitive to its input.

# %%
for point, weights, mean in zip(points, posteriors, means, strict=True):
    H = torch.autograd.functional.hessian(log_density, point)
    covariance = (weights * (ring - mean).T) @ (ring - mean)
    assert torch.allclose(Sigma + Sigma @ H @ Sigma, covariance)

# %% [markdown]
# ## On an image
#
# The bundled net estimates $m$, so it gives us the score of a whole noisy photo. It also reports a
# std, which it learned from its own errors, not from its slope. We can measure the slope
# independently: for a standard normal $u$, the mean of
# $u_i\, (m(y + \varepsilon u) - m(y))_i / \varepsilon$ tends to the mean of
# $\partial m_i / \partial y_i$, since $u_i u_j$ averages to 1 if $i = j$ and to 0 otherwise.

# %%
clean, model = course.photo(), sp.Gaussian(sigma)
noisy = course.draw(model, clean)
result = sp.denoise(noisy, noise=model)
shown = {"Noisy": noisy, r"$y + \sigma^2 s$": noisy + sigma**2 * result.score}
# Figure: A noisy portrait, the clean-looking result of one step along the score, and the score
# itself, which looks like noise.
plots.pictures(shown, clean, {"Score, green channel": result.score[1]}, "per grey level")

u, step = course.draw(sp.Gaussian(1), 0 * clean, seed=1), 3
slope = (u * (sp.denoise(noisy + step * u, noise=model).image - result.image) / step).mean()
rms = {
    "from the slope": sigma * slope.sqrt(),
    "reported": result.std.square().mean().sqrt(),
    "true": (result.image - clean).std(),
}
print("rms error:", ", ".join(f"{name} {value:.1f}" for name, value in rms.items()))
assert max(rms.values()) < 1.25 * min(rms.values())

# %% [markdown]
# ## Beside the paper
#
# S1 and S2 are right as printed. The second-order formula is in neither supplement. Both results
# need Gaussian noise whose covariance does not depend on $x$; the next notebook drops that.
#
# ## Exercises
#
# **1.** Let $x \sim N(0, v)$ and $\Sigma = \sigma^2$. Find the score, the posterior mean and the
# posterior variance.
#
# <details markdown="1"><summary>Solution</summary>
#
# $y \sim N(0, v + \sigma^2)$, so $s = -y / (v + \sigma^2)$ and
# $m = y + \sigma^2 s = v y / (v + \sigma^2)$. The variance is
# $\sigma^2\, dm/dy = v \sigma^2 / (v + \sigma^2)$.
#
# </details>
#
# **2.** In the one-pixel toy, can the posterior variance exceed $\sigma^2$? Where?
#
# <details markdown="1"><summary>Solution</summary>
#
# Yes, wherever $H > 0$: in the valley between the bumps, where $\log p$ curves upwards. There we
# cannot tell dark from bright. `toy.variance(y).sqrt().max()` is well above 25.
#
# </details>
#
# **3.** Show that the posterior mean of one pixel never falls as $y$ rises.
#
# <details markdown="1"><summary>Solution</summary>
#
# $dm/dy = \mathrm{Var}[x \mid y] / \sigma^2$, and a variance is not negative.
#
# </details>
#
# **4.** *In code.* Find the one-pixel toy's posterior variance from its score alone. Take the slope
# of the score over a small step, such as 0.01.


# %%
def posterior_variance(score, y, sigma):
    return None  # your answer


y = torch.linspace(40, 220, 19).double()
course.check(posterior_variance(toy.score, y, sigma), toy.variance(y), within=1)

# %% [markdown]
# <details markdown="1"><summary>Solution</summary>
#
# ```python
# def posterior_variance(score, y, sigma):
#     H = (score(y + 0.01) - score(y - 0.01)) / 0.02
#     return sigma**2 + sigma**4 * H
# ```
#
# </details>
#
# Next: [inverting the score of any noise](02_inversion.py).
