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
# One pass of the net guesses the noise once, from the noisy picture. But the noise is far easier to
# see in what is left after denoising, and a better account of the noise gives a better picture.
# ScoreDVI goes round that loop. Here a faulty sensor has added grain, a hum and stuck pixels, and
# nobody told either method.

# %%
import itertools

import torch
from torch.distributions import Categorical, MixtureSameFamily, Normal
from torch.nn.functional import avg_pool2d

import scoreprior as sp
from scoreprior import course, plots
from scoreprior.dvi import elbo, updates


def grain(x, std):
    return course.draw(sp.Gaussian(std), x)


def hum(x):
    rows, columns = map(torch.arange, x.shape[1:])
    return x + 15 * (0.9 * rows[:, None] + 0.4 * columns).sin()


def stuck(x):  # 3% of the pixels, at black or white
    chance = torch.rand(x.shape[1:], generator=torch.Generator().manual_seed(1))
    return x.where(chance > 0.03, 255 * (chance > 0.015))


clean = course.photo()
noisy = stuck(hum(grain(clean, 8)))
one_pass, states = sp.denoise(noisy), list(sp.ScoreDVI().iterate(noisy))
last = states[-1]
# Figure: A portrait with grain, slanted stripes and stuck pixels. One pass leaves the stripes, and
# ScoreDVI removes nearly all of them.
plots.pictures({"Noisy": noisy, "One pass": one_pass.image, "ScoreDVI": last.mean}, clean)

# %% [markdown]
# ## When does it help?
#
# That noise suits the method. So before we derive it, here is its gain over one pass for each of
# the course's photos, under ordinary noises too. The camera is a simulated one, whose noise is
# correlated, coloured and clipped.

# %%
noises = {  # each gives a noisy picture, and the truth
    "white": lambda x: (grain(x, 25), x),
    "camera": course.through_a_camera,
    "hum": lambda x: (hum(grain(x, 8)), x),
    "stuck": lambda x: (stuck(grain(x, 8)), x),
}
photos, gains = ["astronaut", "chelsea", "coffee"], {}
print("Gain, dB", *(f"{name:>9}" for name in photos))
for kind, corrupt in noises.items():
    gains[kind] = [
        course.psnr(sp.denoise(y, method="scoredvi").image, x) - course.psnr(sp.denoise(y).image, x)
        for y, x in map(corrupt, map(course.photo, photos))
    ]
    print(f"{kind:8}", *(f"{gain:+9.1f}" for gain in gains[kind]))
assert min(map(min, gains.values())) > -0.1  # it does no harm
assert all(sum(gains[kind]) / 3 > 0.5 for kind in ("hum", "stuck"))

# %% [markdown]
# Where the first guess at the noise was right, there is nothing to infer. The small gain then comes
# from averaging several views of the net, and takes several times as long. Nor is a gain assured
# where the guess was wrong. Detail that the first step smooths away, such as the cat's fur, is then
# counted as noise, and comes back only slowly.
#
# ## A noise with a spectrum
#
# In [notebook 9](09_elbo.py) each pixel had a precision $\phi_i$, and the pixels' noises were
# independent. A hum is not like that: it is weak at every pixel, and strong at one *frequency*. So
# we give each frequency a precision $\gamma_f$ too. Scale the noise to
# $u_i = \sqrt{\phi_i}\, (y_i - x_i)$, and let $U_f$ be its Fourier transform. The model is that the
# $U_f$ are independent Gaussians, with the variance $S_f = 1/\gamma_f$, which is the noise's
# *spectrum*.
#
# The transform is a rotation, so it leaves densities alone, and the scaling multiplies them by each
# $\sqrt{\phi_i}$. Up to a constant,
#
# $$
# -\log p(y \mid x) = \frac{1}{2} \sum_f \left( \gamma_f\, |U_f|^2 - \log \gamma_f \right) -
# \frac{1}{2} \sum_i \log \phi_i.
# $$
#
# With every $\gamma_f = 1$, this is [notebook 9](09_elbo.py)'s likelihood again. Each $\gamma_f$
# gets a Gamma prior, as each $\phi_i$ has. A *sweep* updates the noise, then the image, and then
# the weights.
#
# ## Updating the noise
#
# **The frequencies.** The first sum has just the form that [notebook 9](09_elbo.py) solved for a
# pixel, with $R_f$, the mean of $|U_f|^2$ under $q(x)$, in the place of $r$. So
# $\hat\alpha = \alpha + \frac{1}{2}$ and $\hat\beta = \beta + R_f/2$. Write $\bar S = \beta/\alpha$
# for the variance that the prior expects. Then the new variance is
#
# $$
# S_f = \frac{\hat\beta}{\hat\alpha} = \frac{2\alpha\, \bar S + R_f}{2\alpha + 1}.
# $$
#
# The prior counts as $2\alpha$ observations, and the picture as one. With a large $\alpha$ chance
# hardly moves $S_f$, but a hum, whose $R_f$ is hundreds of times $\bar S$, does. $\bar S$ itself
# comes from [notebook 9](09_elbo.py)'s update of the rate, shared among nearby frequencies.
#
# $R_f$ has two parts: the power of the residual $y - \mu$, and the posterior's variance at that
# frequency. Without the second part, any noise that was left in $\mu$ would go uncounted, and the
# estimate would shrink at every sweep. We check that on one frequency, where the prior is
# $N(0, 1)$, the noise has the variance 2, and many values share $S$.

# %%
torch.manual_seed(0)
y = torch.randn(100_000).double() + 2**0.5 * torch.randn(100_000)


def posterior(S):  # its mean and variance, for the prior N(0, 1)
    return y / (1 + S), S / (1 + S)


with_variance, without = [0.5], [0.5]
for _ in range(30):
    with_variance.append(elbo.squared_error(y, *posterior(with_variance[-1])).mean())
    without.append((y - posterior(without[-1])[0]).square().mean())
assert abs(with_variance[-1] - 2) < 0.05 and without[-1] < 0.01
named = {"residual and variance": with_variance, "residual alone": without, "truth": [2] * 31}
# Figure: Counting the posterior's variance, the estimate of the noise climbs to the truth. From the
# residual alone, it falls to zero.
plots.curves(range(31), named, "sweep", "the noise's variance $S$")

# %% [markdown]
# A net reports its variance for each pixel, not each frequency. The package spreads it over the
# frequencies as the error of a Gaussian prior would be spread.
#
# **The pixels.** Their update is [notebook 9](09_elbo.py)'s, and so is the same blend of $r_i$ with
# what the prior expects. This is an approximation, since it ignores the spectrum, which ties the
# pixels together. Pixels of like brightness share a rate. A small $\alpha$ lets a single stuck
# pixel have a huge variance, but wastes data if the noise is Gaussian, so a sweep makes this update
# only if the residuals have heavier tails than a Gaussian's. Otherwise the pixels keep the first
# guess.
#
# Here is what the two updates found in the opening picture.

# %%
wild = (noisy == 0).all(0) | (noisy == 255).all(0)
assert last.noise[:, wild].median() > 3 * last.noise[:, ~wild].median()
# Figure: The true size of the noise at each pixel, and the inferred std. Both are low but for the
# same scattered dots.
plots.pictures({}, maps={"Size of the noise": (noisy - clean).abs(), "Inferred std": last.noise})

spectrum = torch.tensor(last.spectrum)
peak = torch.stack(torch.unravel_index(spectrum.argmax(), spectrum.shape))
radians = (2 * torch.pi * (peak / len(spectrum) - 0.5)).abs()
assert torch.allclose(radians, torch.tensor([0.9, 0.4]), atol=0.04)  # the hum's frequency
true = course.spectrum((noisy - clean) * ~wild)
spectra = {
    "True, less stuck pixels": true / true.median(),
    "Inferred spectrum": spectrum / spectrum.median(),
}
# Figure: The noise's true spectrum and the inferred one. Both have two bright spots, at the hum's
# frequency. In the inferred one they stand on a broad swelling.
plots.pictures(
    {}, maps={k: (1 + S).log10() for k, S in spectra.items()}, unit="log10(1 + power)", top=2
)

# %% [markdown]
# It has found the stuck pixels, and the hum's two peaks. The spectrum is only rough: some of the
# peaks' power has been spread over the coarse frequencies around them. At a peak, `state.spectrum`
# reports $R_f$ itself.
#
# ## Updating the image
#
# By [notebook 9](09_elbo.py), the best $q(x)$ is the posterior under the noise as it now stands.
# But the net can be told only a smooth spectrum, not a sharp peak, and a prior of your own may know
# only white noise. So we hand it an easier picture.
#
# Split the noise into a part that the prior can be told, of variance $S'$, and an independent rest.
# Let $\tilde y$ be the image with the first part alone. If we knew $x$, that part would take its
# share of $y - x$. With the last mean $\mu$ for $x$, at each frequency,
#
# $$
# \tilde y = \mu + \frac{S'}{S}\, (y - \mu), \qquad \mu \leftarrow G(\tilde y),
# $$
#
# where the denoiser $G$ is told $S'$. At a peak, $\tilde y$ is mostly the last estimate, and
# elsewhere it is $y$. The same line, pixel by pixel, takes out the stuck pixels.
#
# Does the easier picture give the right answer? By Tweedie's formula,
# $G(\tilde y) - \tilde y = S'\, s(\tilde y)$, so the loop stands still where
#
# $$
# \mu = y + S\, s(\tilde y).
# $$
#
# For a Gaussian prior of variance $P$, $s(\tilde y) = -\mu/P$. Then $\mu = P\, y / (P + S)$, the
# exact posterior mean, whatever $S'$ is. For other priors it is an approximation. The package
# lowers $S'$ in a few steps, since the loop crawls when $S'$ is far below $S$.

# %%
S, easier = torch.tensor([1.0, 3.0, 40.0]).double(), 1.0  # three frequencies, the last with a hum
mu = y[:3]
for _ in range(200):
    easier_y = mu + easier / S * (y[:3] - mu)
    mu = easier_y / (1 + easier)  # the denoiser for the prior N(0, 1), told the easier noise
assert torch.allclose(mu, y[:3] / (1 + S))

# %% [markdown]
# ## Updating the weights
#
# [Notebook 9](09_elbo.py)'s update of $\pi$ had to leave out $E \log p_k$, the very term that says
# how well prior $k$ fits. So the package sets it aside, and estimates each component's squared
# error instead. For noise $n$ of variance $v$,
#
# $$
# (y - \mu_k)^2 = (\mu_k - x)^2 - 2 n\, (\mu_k - x) + n^2.
# $$
#
# By Stein's lemma ([notebook 8](08_score_priors.py)), the mean of $n\, \mu_k$ is $v$ times the mean
# slope of $\mu_k$ in $y$. By second-order Tweedie ([notebook 1](01_tweedie.py)), that product is
# the variance $\sigma_k^2$ that the prior reports. Taking means and rearranging gives *Stein's
# unbiased risk estimate*:
#
# $$
# E (\mu_k - x)^2 = E\left[ (y - \mu_k)^2 + 2\sigma_k^2 \right] - v.
# $$
#
# In [notebook 9](09_elbo.py)'s terms the right side is $\sigma_k^2 + (r_k - v)$: the variance, plus
# whatever was removed beyond the noise. We average both parts over a region, since at one pixel
# they are mostly chance. A prior that understates its slope could win by removing too little, so
# the package counts that as a misfit too, and takes the risk to be
# $\rho_k = \sigma_k^2 + |r_k - v|$. We minimise $\sum_k \pi_k\, (c\, \rho_k / v + \log \pi_k)$,
# whose second term keeps near ties shared, as $L_4$ does. By [notebook 9](09_elbo.py)'s rule,
#
# $$
# \pi_k \propto e^{-c\, \rho_k / v},
# $$
#
# where $c$ is a constant that says how far we trust the estimate. Stein's estimate needs no true
# prior. We check that with denoisers that assume the wrong variance for $x$.

# %%
x = torch.randn(100_000)
y = x + 2**0.5 * torch.randn(100_000)
for assumed in (0.2, 1, 5):
    gain = assumed / (assumed + 2)
    estimated = ((y - gain * y).square() + 2 * gain * 2).mean() - 2
    assert abs(estimated - (gain * y - x).square().mean()) < 0.03

# %% [markdown]
# By default the components are views of the one net: turned, flipped, or shown the picture from
# further away. Their errors differ a little, which is why their average gains. To see the weights
# at work, we fuse two crude priors whose strengths we know: plain averages of 3 x 3 and of 7 x 7
# pixels.


# %%
def box(side):
    return lambda x, sigma: avg_pool2d(x, side, 1, side // 2, count_include_pad=False)


cup = course.photo("coffee", 384)
grainy, fused = grain(cup, 25), {}
for fusion in ("pixel", "image"):
    *_, fused[fusion] = sp.ScoreDVI(priors=[box(3), box(7)], fusion=fusion).iterate(grainy)
alone = [course.psnr(box(side)(grainy, 25), cup) for side in (3, 7)]
assert course.psnr(fused["pixel"].mean, cup) > max(alone)
weights = dict(zip(["3 x 3", "7 x 7"], torch.tensor(fused["pixel"].weights), strict=True))
# Figure: A cup of coffee, and the two priors' weights on one scale. The wide average has its share
# in smooth areas, and the narrow one has the rest.
plots.pictures({"Fused": fused["pixel"].mean}, cup, weights, r"$\pi_k$", top=1)

# %% [markdown]
# ## Watching the objective
#
# The negative ELBO holds $E \log p(x)$, which has no value that we can compute. Yet we can tell how
# much it changes. Write it as $C(q, S) + K(q)$, where $C$ has the noise's terms, $L_1$ and $L_3$,
# and $K$ has the rest, which do not involve the noise $S$.
#
# When $q$ is the best one for $S$, a small change of $q$ has no effect, as the slope is zero at a
# minimum. So along the path from an old noise $S_0$ to a new one $S_1$, the total changes only
# through the $S$ in $C$. We know $q$ at both ends, and the trapezoid rule gives
#
# $$
# \text{change} \approx \frac{1}{2} \sum_{q = q_0, q_1} \left( C(q, S_1) - C(q, S_0) \right).
# $$
#
# For the Gaussian prior, the least negative ELBO is exactly $-\log p(y)$, so we can check it.


# %%
def C(q, S):
    return (elbo.squared_error(y, *q).mean() / S + torch.tensor(S).log()) / 2


change = sum(C(posterior(end), 1.2) - C(posterior(end), 1.0) for end in (1.0, 1.2)) / 2
before, after = (-Normal(0, (1 + S) ** 0.5).log_prob(y).mean() for S in (1.0, 1.2))
assert abs(change / (after - before) - 1) < 0.03

steps, objective = [state.step for state in states], [state.objective for state in states]
quality = [course.psnr(state.mean, clean) for state in states]
assert len(states) > 1 and objective == sorted(objective, reverse=True)
assert quality[-1] > quality[0] + 1
# Figure: Left: the objective falls at each step. Right: ScoreDVI's PSNR starts near that of one
# pass, and climbs well above it.
left, right = plots.row(2)
plots.curves(steps, {"negative ELBO": objective}, "step", "nats per value", left, xticks=steps)
named = {"ScoreDVI": quality, "one pass": [course.psnr(one_pass.image, clean)] * len(steps)}
plots.curves(steps, named, "step", "PSNR, dB", right, xticks=steps)

# %% [markdown]
# Step 1 uses the first guess at the noise, and each later step is a sweep. A sweep that would not
# lower the objective is dropped, and ends the run, so the left curve must fall. The evidence is the
# right one, which the method never sees.
#
# ## Two ways to fuse (S14 to S16)
#
# So far each pixel chose its own component. Instead, one $z$ can choose for the whole image. With
# the paper's independent noise, the likelihood is then a mixture of whole images:
#
# $$
# p(y \mid x, \phi, \omega) = \sum_k \omega_k \prod_i N(y_i;\, x_{ik},\, 1/\phi_{ik}). \tag{S14}
# $$
#
# Write $z$ as a vector with a single 1. Then "component $k$ if $z_k = 1$" is a product with the
# powers $z_k$, and summing over $z$ gives S14 back:
#
# $$
# p(y \mid x, \phi, z) = \prod_k \left( \prod_i N(y_i;\, x_{ik},\, 1/\phi_{ik}) \right)^{z_k},
# \qquad p(z \mid \omega) = \prod_k \omega_k^{z_k}. \tag{S15}
# $$
#
# The prior of $x$ and its $q$ take the same form, with $q(z) = \prod_k \pi_k^{z_k}$. Under either
# fusion $q(x)$ is a mixture, whose mean and variance are
#
# $$
# \bar\mu = \sum_k \pi_k \mu_k, \qquad \bar\sigma^2 = \sum_k \pi_k \left(\sigma_k^2 + (\mu_k -
# \bar\mu)^2\right). \tag{S16}
# $$
#
# In the ELBO, one $\pi_k$ now multiplies every pixel's terms, so its logarithm is a *sum* over all
# pixels, and the slightest advantage wins outright. We check that update on six pixels, against a
# grid of weights. With `fusion="image"` the package averages the risk over the whole tile instead,
# so near ties stay shared.

# %%
mu, variance = 0.5 + torch.rand(2, 2, 6).double()
even = torch.full((2, 1), 0.5).double()
p = elbo.Hyperprior(*torch.tensor([1.0, 0.5]).double(), 2 * even)
r = elbo.squared_error(1.0, mu, variance)
q = updates.precision(r, elbo.Q(mu, variance, None, None, even, even + torch.eye(2, 1)), p)

trials = [torch.tensor([[w], [1 - w]]).double() for w in torch.linspace(0.001, 0.999, 999)]
best = min(trials, key=lambda pi: elbo.loss(elbo.terms(r, q._replace(pi=pi), p), 2))
assert torch.allclose(updates.assignment(q, 2).pi, best, atol=1e-3)

for fusion, state in fused.items():
    share = state.weights[0].mean()
    print(f"{fusion}-wise: {course.psnr(state.mean, cup):.2f} dB, with {share:.0%} for 3 x 3")

# %% [markdown]
# ## As published
#
# The published optimiser has no spectrum. It fits four nets by Adam, with the sampled gradients of
# [notebook 8](08_score_priors.py). We watch its first 120 steps of 400, on a small square from the
# simulated camera.

# %%
frame, scene = course.through_a_camera(course.photo("coffee", 256))
square = (slice(None), slice(96, 96 + 48 * course.SCALE), slice(96, 96 + 48 * course.SCALE))
run = sp.PaperScoreDVI(beta=0.01, white=255).iterate(frame[square])
shown = {"Noisy": frame[square]}
shown |= {f"Step {s.step}": s.mean for s in itertools.islice(run, 120) if s.step in (10, 40, 120)}
# Figure: A noisy square, and the published optimiser's mean as it sharpens over 120 steps.
plots.pictures(shown, scene[square])

# %% [markdown]
# ## Do the error bars hold?
#
# A variational $\sigma$ is not a promise. We test the fast optimiser's, on the camera's picture and
# on the opening one. For each level of confidence, how many clean values lie inside their
# intervals? And where the std is larger, is the error?

# %%
levels = torch.linspace(0.05, 0.99, 30)
widths = torch.special.ndtri(0.5 + levels / 2)
covered, actual, at_90 = {"honest": levels}, {}, {}
for name, (seen, truth) in {"camera": (frame, scene), "faulty sensor": (noisy, clean)}.items():
    result = sp.denoise(seen, method="scoredvi")
    error, std = (result.image - truth).abs().flatten(), result.std.flatten()
    covered[name] = (error <= widths[:, None] * std).float().mean(1)
    actual[name] = [error[tenth].square().mean().sqrt() for tenth in std.argsort().chunk(10)]
    at_90[name] = (error <= 1.645 * std).float().mean()
    assert actual[name][-1] > 1.7 * actual[name][0]
print("Inside their 90% intervals:", ", ".join(f"{name} {c:.0%}" for name, c in at_90.items()))
assert min(at_90.values()) > 0.82 and at_90["camera"] < 0.97

# Figure: Left: the intervals cover somewhat more values than they claim. Right: the error grows
# with the std.
left, right = plots.row(2)
plots.curves(levels, covered, "confidence", "share covered", left)
plots.curves(range(1, 11), actual, "tenths of the pixels, by std", "rms error", right)

# %% [markdown]
# The intervals are a little wide, above all at low confidence and for the faulty sensor. They are
# this close because each $\sigma_k$ comes from a net that was trained on its own errors under
# simulated noise. These noises are simulated too, so they are the easy case; the benchmarks page
# has the coverage on real photos. The published optimiser's $\sigma$ is not calibrated at all.
#
# ## Beside the paper
#
# S16 prints $q(z) = \prod_k \pi_k$, without the powers, and $p(x)$ for $p(x_k)$. The supplement
# gives no formula for the variance that it shows. The spectrum, the easier picture, the weights by
# risk and the objective's change are ours.
#
# ## Exercises
#
# **1.** Two components have errors of equal variance, with the correlation $t$. What does their
# average gain?
#
# <details markdown="1"><summary>Solution</summary>
#
# Its variance is $(1 + t)/2$ of theirs. At $t = 0.95$ that is 0.1 dB, which is why views of one net
# add only a little.
#
# </details>
#
# **2.** A picture of a picket fence also has a peak in its spectrum. What stops the method from
# taking it for a hum?
#
# <details markdown="1"><summary>Solution</summary>
#
# Only the prior. $R_f$ is measured on the residual, so a pattern that the first pass keeps is never
# counted as noise. One that it removes is counted, and then removed more firmly. Coordinate updates
# find the nearest minimum, not the best one.
#
# </details>
#
# **3.** *In code.* Write the mixture's mean and variance, as in S16, and stack them. The components
# lie along the first axis.


# %%
def fuse(pi, mu, variance):
    return None  # your answer


mixture = MixtureSameFamily(Categorical(best[:, 0]), Normal(mu.T, variance.T.sqrt()))
course.check(fuse(best, mu, variance), torch.stack([mixture.mean, mixture.variance]))

# %% [markdown]
# <details markdown="1"><summary>Solution</summary>
#
# ```python
# def fuse(pi, mu, variance):
#     mean = (pi * mu).sum(0)
#     return torch.stack([mean, (pi * (variance + (mu - mean) ** 2)).sum(0)])
# ```
#
# </details>
#
# Next: [following the score](11_sampling.py).
