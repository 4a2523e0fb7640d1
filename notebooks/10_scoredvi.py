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
# # ScoreDVI on a photo
#
# A camera's noise is correlated, coloured, skewed and clipped, and none of our sixteen models fits
# it. What does inference add to one pass of the net, and can we trust its error bars? We simulate
# a camera in poor light, so that we know the truth: the picture developed from the mean of many
# raw frames.

# %%
import itertools

import torch
from scipy import stats

import scoreprior as sp
from scoreprior import course, plots
from scoreprior.dvi import elbo, updates

noisy, clean = course.through_a_camera(0.7 * course.photo("coffee", 256), grain=0.12)
one_pass, result = sp.denoise(noisy), sp.denoise(noisy, method="scoredvi")
# Figure: A dim, noisy cup of coffee, and two results that look alike.
plots.pictures({"Noisy": noisy, "One pass": one_pass.image, "ScoreDVI": result.image}, clean)
assert course.psnr(result.image, clean) > course.psnr(one_pass.image, clean)

# %% [markdown]
# ## The process
#
# The fast optimiser has four components. Each errs in its own way, which is why fusing them helps.
#
# 1. The bundled prior, blind, averaged over four flips and rotations.
# 2. The same prior, shown the image shrunk, where blotches look like fine grain.
# 3. The same prior, told the noise that has been inferred so far.
# 4. A Gaussian prior for each pixel, made from nearby pixels that look like it.
#
# The Dirichlet prior sets their shares, which the data move only a little. The last has more where
# the noise is correlated. `iterate` yields the state after each sweep of [notebook 9](09_elbo.py)'s
# updates.

# %%
states = list(sp.ScoreDVI(tolerance=0.005).iterate(noisy))
steps, last = [state.step for state in states], states[-1]
assert sum(last.terms.values()) < sum(states[0].terms.values())
# Figure: Left: the change in each of the five terms over the sweeps. Right: ScoreDVI's PSNR beside
# that of one pass.
left, right = plots.row(2)
terms = {name: [s.terms[name] - states[0].terms[name] for s in states] for name in last.terms}
plots.curves(steps, terms, "sweep", "change, in nats per value", left)
named = {
    "ScoreDVI": [course.psnr(state.mean, clean) for state in states],
    "one pass": [course.psnr(one_pass.image, clean)] * len(states),
}
plots.curves(steps, named, "sweep", "PSNR, dB", right)

names = ["Blind", "From afar", "Told", "Similar pixels"]
# Figure: The four components' weights at each pixel, on one colour scale.
plots.pictures({}, maps=dict(zip(names, torch.tensor(last.weights), strict=True)), unit=r"$\pi_k$")

# %% [markdown]
# The sum of the terms falls and settles. On this picture, all of the gain in PSNR comes from
# fusing the components in the first sweep. Later sweeps are for pictures whose brightness the
# prior misjudges, as below.
#
# ## Two more updates, for cameras
#
# A tone curve bends the noise, and clipping at black cuts off one side of it. So the mean of $y$
# is not $x$, and a net can misjudge the brightness of a dark area. The ELBO can mend that.
#
# **Brightness.** A prior hardly minds if a wide area is a little brighter, so adding $\delta$ to
# every $\mu_k$ there changes only $L_1$. That term is $\frac{1}{2} \sum w\, (y - \mu - \delta)^2$
# plus a constant, summed over pixels and components with the weight $w = \pi_k \tau_k$. It is
# least at
#
# $$
# \delta = \frac{\sum w\, (y - \mu)}{\sum w}.
# $$
#
# Large residuals have a small $\tau_k$, so this follows the bulk of the noise and not its bent
# tail. A Gaussian prior on $\delta$ holds it back where the noise is too weak to have shifted
# anything.
#
# **Clipping.** A pixel at white tells us only that its value *would have been* at least that. We
# treat that value as one more unknown. By [notebook 9](09_elbo.py)'s rule, its $q$ is the Gaussian
# likelihood, cut off at white. Measure in stds from $\mu$, and call the cut $c$. The standard
# normal density has $g'(t) = -t\, g(t)$, so integrating from $c$ upwards gives the mean, and
# integrating by parts gives the mean square:
#
# $$
# E[t] = h = \frac{g(c)}{P(t > c)}, \qquad E[t^2] = 1 + c\, h,
# $$
#
# where $P(t > c)$ is the area under $g$ beyond the cut. Multiplied by the noise's std and
# variance, these stand in for $y - \mu$ and its square. Black is the mirror image.

# %%
for cut, side in itertools.product((-1.0, 0.5, 3.0), (-1, 1)):  # a precision of 4: a std of 1/2
    mean, variance, _ = updates.unclipped(*torch.tensor([cut / 2, 4, side]))
    truth = stats.truncnorm(*sorted([cut, side * torch.inf]), scale=1 / 2)
    assert abs(mean - truth.mean()) < 1e-4 and abs(variance - truth.var()) < 1e-4

# %% [markdown]
# Both updates are used only on colour images with correlated noise. Anything else may be a
# measurement, whose mean must be kept.
#
# ## Two ways to fuse (S14 to S16)
#
# So far each pixel chose its own component. Instead, one $z$ can choose for the whole image. The
# likelihood is then a mixture of whole images (S14):
#
# $$
# p(y \mid x, \phi, \omega) = \sum_k \omega_k \prod_i N(y_i;\, x_{ik},\, 1/\phi_{ik}). \tag{S14}
# $$
#
# Write $z$ as a vector with a single 1. Then "component $k$ if $z_k = 1$" is a product with the
# powers $z_k$ (S15), and summing over $z$ gives S14 back:
#
# $$
# p(y \mid x, \phi, z) = \prod_k \left( \prod_i N(y_i;\, x_{ik},\, 1/\phi_{ik}) \right)^{z_k},
# \qquad p(z \mid \omega) = \prod_k \omega_k^{z_k}. \tag{S15}
# $$
#
# The prior of $x$ and its $q$ take the same form, with $q(z) = \prod_k \pi_k^{z_k}$ (S16). Under
# either fusion $q(x)$ is a mixture, whose mean and variance are
#
# $$
# \bar\mu = \sum_k \pi_k \mu_k, \qquad \bar\sigma^2 = \sum_k \pi_k \left(\sigma_k^2 + (\mu_k -
# \bar\mu)^2\right). \tag{S16}
# $$
#
# What changes is the update of $\pi$. One $\pi_k$ now multiplies every pixel's terms, so its
# logarithm is a *sum* over all pixels. The slightest advantage, summed over thousands, wins
# outright. We check the summed update on six pixels, against a grid of weights, and then see its
# effect on the photo.

# %%
torch.manual_seed(0)
mu, variance = 0.5 + torch.rand(2, 2, 6).double()
even = torch.full((2, 1), 0.5).double()
p = elbo.Hyperprior(*torch.tensor([1.0, 0.5]).double(), 2 * even)
r = elbo.squared_error(1.0, mu, variance)
q = updates.precision(r, elbo.Q(mu, variance, None, None, even, even + torch.eye(2, 1)), p)

trials = [torch.tensor([[w], [1 - w]]).double() for w in torch.linspace(0.001, 0.999, 999)]
best = min(trials, key=lambda pi: elbo.loss(elbo.terms(r, q._replace(pi=pi), p), 2))
assert torch.allclose(updates.assignment(q, 2).pi, best, atol=1e-3)

# The shift of brightness, with no prior on it, leaves L1 with no slope.
delta = updates.shift(1 - mu, q, torch.mean, 0, 0).requires_grad_()
L1 = elbo.likelihood_term(elbo.squared_error(1.0, mu + delta, variance), q)
assert torch.autograd.grad(L1, delta)[0].abs() < 1e-9

for fusion in ("pixel", "image"):
    *_, state = sp.ScoreDVI(fusion=fusion).iterate(noisy)
    shares = ", ".join(f"{share:.0%}" for share in state.weights.mean((1, 2)))
    print(f"{fusion}-wise: {course.psnr(state.mean, clean):.2f} dB, with weights {shares}")

# %% [markdown]
# Image-wise fusion ends as a choice of one component, and so cannot average out their
# errors. Nor need it choose the best, since $E \log p_k$ has no say.
#
# ## As published
#
# The published optimiser fits four nets by Adam, with the sampled gradients of
# [notebook 8](08_score_priors.py). We watch its first 120 steps of 400, on a small square.

# %%
square = (slice(None), slice(96, 96 + 48 * course.SCALE), slice(96, 96 + 48 * course.SCALE))
run = sp.PaperScoreDVI(beta=0.01, white=255).iterate(noisy[square])
shown = {"Noisy": noisy[square]}
shown |= {f"Step {s.step}": s.mean for s in itertools.islice(run, 120) if s.step in (10, 40, 120)}
# Figure: A noisy square, and the published optimiser's mean as it sharpens over 120 steps.
plots.pictures(shown, clean[square])

# %% [markdown]
# ## Do the error bars hold?
#
# A variational $\sigma$ is not a promise. We test it: for each level of confidence, how many clean
# values lie inside their intervals? And where the std is larger, is the error?

# %%
levels = torch.linspace(0.05, 0.99, 30)
widths = torch.special.ndtri(0.5 + levels / 2)
covered = {"honest": levels}
for name, each in {"one pass": one_pass, "ScoreDVI": result}.items():
    error, std = (each.image - clean).abs().flatten(), each.std.flatten()
    covered[name] = (error <= widths[:, None] * std).float().mean(1)
    assert 0.82 < (error <= 1.645 * std).float().mean() < 0.97

tenths = std.argsort().chunk(10)
claimed, actual = (torch.stack([x[t].square().mean().sqrt() for t in tenths]) for x in (std, error))
assert actual[-1] > 1.7 * actual[0]
# Figure: Left: the intervals cover about as many values as they claim. Right: the error grows with
# the std.
left, right = plots.row(2)
plots.curves(levels, covered, "confidence", "share covered", left)
plots.curves(claimed, {"honest": claimed, "ScoreDVI": actual}, "std", "rms error", right)

# %% [markdown]
# Here they are a little wide, above all at low confidence: most errors are smaller than a
# Gaussian's. They are this close because each $\sigma_k$ comes from a net that was trained
# on its own errors under simulated noise. This noise is simulated too, so it is the easy case; the
# benchmarks page has the coverage on real photos. The published optimiser's $\sigma$ is not
# calibrated at all.
#
# ## Beside the paper
#
# S16 prints $q(z) = \prod_k \pi_k$, without the powers, and $p(x)$ for $p(x_k)$. The supplement
# gives no formula for the variance that it shows. The updates for brightness and clipping are
# ours.
#
# ## Exercises
#
# **1.** Derive the mixture's variance.
#
# <details markdown="1"><summary>Solution</summary>
#
# Given $z = k$, $E(x - \bar\mu)^2 = \sigma_k^2 + (\mu_k - \bar\mu)^2$, by the split at the start
# of [notebook 1](01_tweedie.py). Average over $k$ with the weights $\pi_k$.
#
# </details>
#
# **2.** Two components have errors of equal variance, with correlation $\rho$. What does their
# average gain?
#
# <details markdown="1"><summary>Solution</summary>
#
# Its variance is $(1 + \rho)/2$ of theirs. At $\rho = 0.9$ that is 0.2 dB, which is why views of
# one net add only a little.
#
# </details>
#
# **3.** A black area has $x = 0$ and Gaussian noise of std $\sigma$, clipped at 0. What is the
# mean of $y$?
#
# <details markdown="1"><summary>Solution</summary>
#
# Half the values are 0, and the rest have the mean $\sigma h$ with $c = 0$. So it is
# $\sigma g(0) \approx 0.4\, \sigma$: plain averaging turns black to grey.
#
# </details>
#
# **4.** *In code.* Write the mixture's variance. The components lie along the first axis.


# %%
def mixture_variance(pi, mu, variance):
    return None  # your answer


mixture = torch.distributions.MixtureSameFamily(
    torch.distributions.Categorical(best[:, 0]), torch.distributions.Normal(mu.T, variance.T.sqrt())
)
course.check(mixture_variance(best, mu, variance), mixture.variance)

# %% [markdown]
# <details markdown="1"><summary>Solution</summary>
#
# ```python
# def mixture_variance(pi, mu, variance):
#     mean = (pi * mu).sum(0)
#     return (pi * (variance + (mu - mean) ** 2)).sum(0)
# ```
#
# </details>
#
# Next: [following the score](11_sampling.py).
