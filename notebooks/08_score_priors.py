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
# # Score priors in variational inference
#
# Bayes' rule needs the prior $p(x)$, and nobody can write that down for images. All we have is a
# denoiser. Is that enough to fit a posterior? Nearly: below, a Gaussian fitted with a denoiser
# alone lands close to the true posterior, but not on it. This notebook explains both facts.

# %%
import torch
from torch.distributions import Normal

import scoreprior as sp
from scoreprior import course, plots
from scoreprior.dvi import elbo


def denoiser(x, sigma, v=1.0):  # the exact posterior mean, for the prior N(0, v)
    return v / (v + sigma**2) * x


def fit(y, tau, denoiser, draws, steps, start):
    """Descend the negative ELBO in mu and log sigma^2, by steps scaled to suit each."""
    mu, variance = start
    generator = torch.Generator().manual_seed(0)
    for _ in range(steps):
        epsilon = torch.randn(draws, *y.shape, generator=generator)
        by_mu, by_variance = elbo.prior_gradients(denoiser, mu, variance, epsilon)
        by_mu, by_variance = by_mu + tau * (mu - y), by_variance + tau / 2 - 1 / (2 * variance)
        mu, variance = mu - 0.3 * variance * by_mu, variance * (-0.3 * variance * by_variance).exp()
    return mu, variance


one = torch.tensor(1.0)
mu, variance = fit(one, 1.0, denoiser, 100_000, 60, (one, one))
x = torch.linspace(-2.5, 3.5, 200)
named = {
    "true posterior": Normal(0.5, 0.5**0.5).log_prob(x).exp(),
    "fitted": Normal(mu, variance.sqrt()).log_prob(x).exp(),
    "prior": Normal(0, 1).log_prob(x).exp(),
}
# Figure: Three bell curves. The one fitted with a denoiser is a little wider than the true
# posterior, and a little further from the prior.
plots.curves(x, named, "clean value $x$, when $y = 1$", "density")

# %% [markdown]
# ## Variational inference
#
# We choose a simple family, $q(x) = \prod_i N(\mu_i, \sigma_i^2)$, and look for the member nearest
# the posterior. From here on, $\sigma$ is our doubt about $x$, and not the noise. Nearness is the
# *KL divergence*, $\mathrm{KL}(q \,\|\, p) = E_q[\log q - \log p]$, which is positive unless
# $q = p$. Put Bayes' rule into it:
#
# $$
# \mathrm{KL}(q \,\|\, p(x \mid y)) = -E_q \log p(y \mid x) + \mathrm{KL}(q \,\|\, p(x)) + \log
# p(y).
# $$
#
# The last term does not depend on $q$, so we minimise the other two. Their sum is the *negative
# ELBO*, short for evidence lower bound. For Gaussian noise of *precision* $\tau$, which from here
# on means one over its variance, the first is
# $\frac{\tau}{2} \sum_i ((y_i - \mu_i)^2 + \sigma_i^2)$ plus a constant. The second holds the
# prior.
#
# ## The prior's term (S3)
#
# The *entropy* $-E_q \log q$ of a Gaussian is $\frac{1}{2} \log(2 \pi e\, \sigma^2)$. For
# $E_q \log p$ we average over $M$ draws $x_m = \mu + \sigma \epsilon_m$, with each $\epsilon_m$
# standard normal:
#
# $$
# \mathrm{KL}(q \,\|\, p) \approx -\frac{1}{2} \sum_i \log(2 \pi e\, \sigma_i^2) - \frac{1}{M}
# \sum_m \log p(x_m). \tag{S3}
# $$
#
# We still cannot evaluate $\log p$. But gradient descent never needs the value.
#
# ## Its gradients (S4, S5)
#
# Writing $x_m = \mu + \sigma \epsilon_m$ put the randomness in $\epsilon$, which does not depend
# on $\mu$ or $\sigma$, so the chain rule applies to each draw. At each pixel
# $\partial x / \partial \mu = 1$, and $\partial x / \partial \sigma^2 = \epsilon / (2\sigma)$,
# because $\sigma = \sqrt{\sigma^2}$. So
#
# $$
# \nabla_\mu \mathrm{KL} \approx -\frac{1}{M} \sum_m \nabla \log p(x_m), \tag{S4}
# $$
#
# $$
# \nabla_{\sigma^2} \mathrm{KL} \approx -\frac{1}{2\sigma^2} - \frac{1}{M} \sum_m \nabla \log
# p(x_m)\, \frac{\epsilon_m}{2\sigma}. \tag{S5}
# $$
#
# Only the prior's *score* is left.
#
# ## A denoiser for the score (S6)
#
# A draw $x_m$ looks like an image with Gaussian noise of std $\sigma$. So hand it to a denoiser
# $G$, and use Tweedie's formula:
#
# $$
# \nabla \log p(x_m) \approx \frac{G(x_m) - x_m}{\sigma^2}. \tag{S6}
# $$
#
# This is exactly the score of clean images plus that noise: the prior's density, *blurred* by
# $\sigma$. For the prior $N(0, v)$ that is $N(0, v + \sigma^2)$, which lets autograd check the
# formulas. It must hold the blur still to do so. In a fit the blur moves with $\sigma$, so S4 to
# S6 are not the gradient of any one loss.

# %%
m, s2 = torch.tensor(0.7, requires_grad=True), torch.tensor(0.09, requires_grad=True)
epsilon = torch.randn(1000, generator=torch.Generator().manual_seed(0))
draws = m + s2.sqrt() * epsilon
wanted = torch.autograd.grad(-Normal(0, 1.09**0.5).log_prob(draws).mean(), (m, s2))

found = elbo.prior_gradients(denoiser, m, s2, epsilon)
assert torch.allclose(torch.stack(found), torch.stack(wanted))

as_printed = -((denoiser(draws, 0.3) - draws) / s2 * epsilon).mean()
print(f"in the variance: autograd {wanted[1]:.3f}, ours {found[1]:.3f}, printed {as_printed:.3f}")

# %% [markdown]
# ## Where it settles
#
# Take one pixel and many draws. Write $\bar G$ for the mean of $G(x_m)$, and $J$ for the mean of
# its slope. Integrating by parts against the Gaussian gives Stein's lemma,
# $E[\epsilon\, h(\epsilon)] = E[h'(\epsilon)]$, so $E[\epsilon\, (G - x)] = \sigma (J - 1)$.
# Adding the likelihood's part, the two gradients are
#
# $$
# \tau (\mu - y) - \frac{\bar G - \mu}{\sigma^2}, \qquad \frac{\tau}{2} - \frac{1}{2\sigma^2} -
# \frac{J - 1}{2\sigma^2}.
# $$
#
# Set the second to zero, and put the result in the first:
#
# $$
# \sigma^2 = \frac{J}{\tau}, \qquad \mu = \frac{J y + \bar G}{1 + J}.
# $$
#
# In the opening picture $v = \tau = y = 1$. Then $J = 1/(1 + \sigma^2)$ and $\bar G = J \mu$, so
# $\sigma^2 (1 + \sigma^2) = 1$ and $\mu = J$. Both come to 0.618, where the posterior has 0.5 for
# both. The blurred prior is too weak, and lets noise leak through. It is worse for a narrow prior,
# such as a flat wall's.

# %%
assert abs(mu - 0.618) < 0.01 and abs(variance - 0.618) < 0.01

mu, variance = fit(2 * one, 4.0, denoiser, 100_000, 80, (one, one))  # y = 2 and tau = 4
J = 1 / (1 + variance)
assert abs(variance - J / 4) < 0.005 and abs(mu - (2 * J + J * mu) / (1 + J)) < 0.01

widths = torch.logspace(-2, 1, 13)
ones = torch.ones(13)
mu, _ = fit(ones, 1.0, lambda x, s: denoiser(x, s, widths), 5000, 300, (ones, ones))
named = {"fitted with a denoiser": mu, "true posterior": widths / (widths + 1)}
# Figure: The fitted mean matches the true one for a wide prior, and is ten times too large for the
# narrowest.
plots.curves(widths, named, "prior variance $v$", "mean, when $y = 1$", xscale="log", yscale="log")

# %% [markdown]
# ## On an image
#
# The same `fit` runs on a photo, with the bundled net as $G$. We hold it beside one pass of that
# net, which for known Gaussian noise estimates the posterior mean directly.

# %%
clean, model, G = course.photo(side=128), sp.Gaussian(25), sp.load_prior()
noisy = course.draw(model, clean)
y, tau = noisy / 255, (255 / 25) ** 2
mu, _ = fit(y, tau, G, 4, 60, (y, torch.full_like(y, 0.5 / tau)))
shown = {"Noisy": noisy, "S4 to S6": 255 * mu, "One pass": sp.denoise(noisy, noise=model).image}
# Figure: A noisy portrait, the variational fit, which is clean but soft, and the sharper result of
# one pass.
plots.pictures(shown, clean)
assert sorted(shown, key=lambda name: course.psnr(shown[name], clean)) == list(shown)

# %% [markdown]
# It works, but it trails one pass. So why use variational inference at all? Because on a real photo
# we do not know the noise, and the ELBO can infer that too. That is the next notebook, which also
# finds a way round the blurred prior.
#
# ## Beside the paper
#
# S5 is printed without the $1/(2\sigma)$. S6 is printed as an equality, but is the score of the
# blurred prior. In S3 each draw needs its own $\epsilon$.
#
# ## Exercises
#
# **1.** ScoreDVI multiplies $\mathrm{KL}(q \,\|\, p(x))$ by a weight $\lambda$. Where does it
# settle then?
#
# <details markdown="1"><summary>Solution</summary>
#
# Both prior terms gain the factor, so $\sigma^2 = \lambda J / \tau$. In the equation for $\mu$ it
# cancels, leaving $\mu = (J y + \bar G)/(1 + J)$. The weight acts on the mean only by changing the
# $\sigma$ at which $G$ works.
#
# </details>
#
# **2.** Show that with the *unblurred* score of $N(0, v)$, the fit is exact.
#
# <details markdown="1"><summary>Solution</summary>
#
# The gradients are $\tau(\mu - y) + \mu/v$ and $\tau/2 - 1/(2\sigma^2) + 1/(2v)$. So
# $1/\sigma^2 = \tau + 1/v$ and $\mu = \tau \sigma^2 y$: the posterior.
#
# </details>
#
# **3.** *In code.* Predict where `fit` settles for the prior $N(0, v)$, with no draws. Here
# $J = v / (v + \sigma^2)$, so repeat the equation for $\sigma^2$ until it stops moving, and then
# solve the one for $\mu$. Return $\mu$.


# %%
def settled_mean(y, tau, v):
    return None  # your answer


mu, _ = fit(3 * one, 2.0, lambda x, s: denoiser(x, s, 0.4), 100_000, 80, (one, one))
course.check(settled_mean(3.0, 2.0, 0.4), mu, within=0.02)

# %% [markdown]
# <details markdown="1"><summary>Solution</summary>
#
# ```python
# def settled_mean(y, tau, v):
#     J = 1
#     for _ in range(100):
#         J = v / (v + J / tau)
#     return J * y  # since the mean of G is J mu
# ```
#
# </details>
#
# Next: [ScoreDVI's ELBO, term by term](09_elbo.py).
