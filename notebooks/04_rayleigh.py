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
# # Rayleigh noise, and a noise of your own
#
# Rayleigh noise only ever brightens, and it is no exponential family, so Noise2Score does not
# apply. Can we still solve $f(x, y) = s$? Is there always a solution, and only one?

# %%
import sympy
import torch
from scipy import stats
from skimage import data
from torch.special import i0e, i1e

import scoreprior as sp
from scoreprior import course, plots

sigma = 0.3
model = sp.Rayleigh(sigma)
# Figure: Left: the Rayleigh density starts at the clean value and has a long tail above it. Right:
# f rises steadily with x, from far below zero to far above.
left, right = plots.row(2)
y = torch.linspace(50, 250, 400)
named = {"$x = 100$": model.log_density(torch.tensor(100.0), y).exp()}
plots.curves(y, named, "noisy value $y$", r"$p(y \mid x)$", left)
x = torch.linspace(60, 149.5, 400)
named = {"$y = 150$": model.likelihood_score(x, torch.tensor(150.0))}
plots.curves(x, named, "clean value $x$", "$f(x, y)$", right, ylim=(-0.3, 0.3))

# %% [markdown]
# ## The likelihood's score (1.9)
#
# The model is $y = x\,(1 + r)$, where $r > 0$ has the density
# $(r / \sigma^2)\, e^{-r^2 / (2\sigma^2)}$. Put in $r = (y - x)/x$, and divide by $x$, since $y$
# is $r$ stretched by $x$:
#
# $$
# p(y \mid x) = \frac{y - x}{\sigma^2 x^2} \exp\left(-\frac{(y - x)^2}{2 \sigma^2 x^2}\right),
# \qquad 0 < x < y.
# $$
#
# It is zero at the edge $x = y$, so $s = E[f \mid y]$ holds ([notebook 2](02_inversion.py)). Take
# the log and differentiate in $y$:
#
# $$
# f(x, y) = \frac{1}{y - x} - \frac{y - x}{\sigma^2 x^2}. \tag{1.9}
# $$
#
# ## There is exactly one solution
#
# As $x \to 0$ the second term sends $f$ to $-\infty$, and as $x \to y$ the first sends it to
# $+\infty$. In between,
#
# $$
# \frac{\partial f}{\partial x} = \frac{1}{(y - x)^2} + \frac{2y - x}{\sigma^2 x^3} > 0.
# $$
#
# So $f$ takes every value once: whatever the score, it has one root between 0 and $y$.
#
# ## The iteration (1.10)
#
# Write $y - x = r x$ in $f = s$, and multiply by $\sigma^2 r x$:
#
# $$
# r^2 + c\, r - \sigma^2 = 0, \qquad c = \sigma^2 s\, x.
# $$
#
# If we knew $x$ we would know $c$, and this would be a quadratic in $r$. Its roots multiply to
# $-\sigma^2$, so exactly one is positive. That suggests starting from $x = y$ and repeating
#
# $$
# r = \frac{\sqrt{c^2 + 4\sigma^2} - c}{2}, \qquad x \leftarrow \frac{y}{1 + r}. \tag{1.10}
# $$
#
# ## Why it converges
#
# Follow $u = \log x$, whose update is $g(u) = \log y - \log(1 + r)$. We need three derivatives.
# First, $dc/du = c$, since $c$ is proportional to $e^u$. Second, differentiating the quadratic
# gives $dr/dc = -r / (2r + c)$, where $2r + c = \sqrt{c^2 + 4\sigma^2}$. Third,
# $dg/dr = -1/(1 + r)$. By the chain rule,
#
# $$
# g'(u) = \frac{r}{1 + r} \cdot \frac{c}{\sqrt{c^2 + 4\sigma^2}}.
# $$
#
# Each factor is less than 1 in size. Every iterate has $x \le y$, so $|c| \le \sigma^2 |s|\, y$,
# and $|g'|$ stays below some fixed $q < 1$. By the mean value theorem, each step then multiplies
# the distance to the root by at most $q$.

# %%
X, Y, S = sympy.symbols("x y sigma", positive=True)
density = (Y - X) / (S * X) ** 2 * sympy.exp(-((Y - X) ** 2) / (2 * (S * X) ** 2))
f = 1 / (Y - X) - (Y - X) / (S * X) ** 2
assert sympy.simplify(density.diff(Y) / density - f) == 0
assert sympy.simplify(f.diff(X) - 1 / (Y - X) ** 2 - (2 * Y - X) / (S**2 * X**3)) == 0

# Three pixels with x = 100: given their own f as the score, the iteration must return 100.
truth, draws = torch.full((3,), 100.0).double(), torch.tensor([0.6, 1.2, 3.0]).double()
y = truth * (1 + draws)
s, x, errors = model.likelihood_score(truth, y), y, []
for _ in range(20):
    c = sigma**2 * s * x
    x = y / (1 + ((c**2 + 4 * sigma**2).sqrt() - c) / 2)
    errors.append((x / truth).log().abs())

slope = draws / (1 + draws) * c / (c**2 + 4 * sigma**2).sqrt()
assert torch.allclose(errors[-1] / errors[-2], slope.abs(), rtol=0.01)
assert torch.allclose(model.invert(y, s), truth)
named = {f"$r = {r:g}$": e for r, e in zip(draws, torch.stack(errors).T, strict=True)}
# Figure: The iteration's error falls along a straight line on a log scale, more slowly for larger
# draws.
plots.curves(range(1, 21), named, "step", r"error in $\log x$", yscale="log", xticks=[1, 10, 20])

# %% [markdown]
# Above $r = \sigma$, the larger the draw, the slower it goes, so `Rayleigh.invert` runs until it
# settles, not for a fixed count.
#
# ## On an image

# %%
clean = course.photo("coffee")
noisy = course.draw(model, clean)
learned = sp.denoise(noisy, noise=model, prior="score-rayleigh").image
# Figure: A cup of coffee, brightened and speckled by Rayleigh noise, and the same cup restored.
plots.pictures({"Noisy": noisy, "Score, inverted": learned}, clean)
assert course.psnr(learned, clean) > 29

# %% [markdown]
# ## A noise of your own
#
# The recipe is the same for any noise: write the density, take the log, differentiate in $y$. Take
# log-normal noise, $y = x\, e^{\tau n}$ with $n$ standard normal. Then $\log y$ is Gaussian about
# $\log x$, and changing the variable to $y$ divides the density by $y$:
#
# $$
# \log p(y \mid x) = -\log y - \frac{\log^2(y / x)}{2\tau^2} + \text{const}, \qquad f =
# -\frac{1}{y}\left(1 + \frac{\log(y/x)}{\tau^2}\right).
# $$
#
# A model needs only `sample` and `likelihood_score`. The base class solves $f = s$ by Newton's
# method, and measures the noise's mean and variance by sampling. Here we can also solve by hand,
# $\hat x = y\, e^{\tau^2 (1 + y s)}$, and compare.


# %%
class LogNormal(sp.NoiseModel):
    tau = 0.25

    def sample(self, x, generator=None):
        return x * (self.tau * torch.randn(x.shape, generator=generator)).exp()

    def likelihood_score(self, x, y):
        return -(1 + (y / x).log() / self.tau**2) / y


mine = LogNormal()
y, s = torch.linspace(50, 200, 16).double()[None], torch.linspace(-0.03, 0.03, 16).double()[None]
assert torch.allclose(mine.invert(y, s), y * (mine.tau**2 * (1 + y * s)).exp())

noisy = course.draw(mine, clean)
# Figure: The cup under log-normal noise, and the result of telling the bundled net that noise.
plots.pictures({"Log-normal": noisy, "Told it": sp.denoise(noisy, noise=mine).image}, clean)

# %% [markdown]
# That picture inverts nothing. It comes from the bundled net, told only the noise's variance and
# its mean. To use $f$, learn the score with
# `sp.fit_score(noisy, noise=mine)`.
#
# ## Rician noise, whose mean bends
#
# An MRI scanner measures a complex number, with Gaussian noise of std $\sigma$ in each part, and
# keeps its length $y$. Put the true value at the point $(x, 0)$ of a plane, and the noisy one at
# radius $y$ and angle $\theta$. Their squared distance is $x^2 + y^2 - 2xy \cos\theta$, and a small
# patch of the plane has the area $y\, dy\, d\theta$. We never see the angle, so integrate it out:
#
# $$
# p(y \mid x) = \frac{y}{\sigma^2}\, e^{-(x^2 + y^2) / (2\sigma^2)}\,
# I_0\left(\frac{xy}{\sigma^2}\right), \qquad
# I_0(z) = \frac{1}{2\pi} \int_0^{2\pi} e^{z \cos\theta}\, d\theta.
# $$
#
# $I_0$ is a Bessel function, and its derivative is called $I_1$. Take the log and differentiate:
#
# $$
# f = \frac{1}{y} - \frac{y}{\sigma^2} + \frac{x}{\sigma^2} \frac{I_1(z)}{I_0(z)}, \qquad
# z = \frac{xy}{\sigma^2}.
# $$
#
# At $x = 0$ the density is Rayleigh's, with the mean $\sigma \sqrt{\pi/2} \approx 1.25\, \sigma$.
# So black turns grey, and no amount of averaging mends it. The package finds that bend by sampling
# our model, and undoes it after denoising.


# %%
class Rician(sp.NoiseModel):
    sigma = 20

    def sample(self, x, generator=None):
        real, imaginary = self.sigma * torch.randn(2, *x.shape, generator=generator)
        return (x + real).hypot(imaginary)

    def likelihood_score(self, x, y):
        z = x * y / self.sigma**2  # i0e and i1e are both scaled by exp(-z), which cancels
        return 1 / y + (x * i1e(z) / i0e(z) - y) / self.sigma**2


y, rice = torch.linspace(5, 100, 20).double(), stats.rice(30 / 20, scale=20)  # x = 30
slope = (rice.logpdf(y + 1e-4) - rice.logpdf(y - 1e-4)) / 2e-4
assert torch.allclose(Rician().likelihood_score(30, y), torch.tensor(slope))

head = 255 * torch.tensor(data.shepp_logan_phantom()[None, ::2, ::2]).float()
scan = course.draw(Rician(), head)
shown = {"Rician": scan}
for name, told in {"As Gaussian": sp.Gaussian(20), "Told it": Rician()}.items():
    shown[name] = sp.denoise(scan, noise=told).image
black = {name: image[head == 0].mean() for name, image in shown.items()}
print("Black comes out as:", ", ".join(f"{name} {level:.1f}" for name, level in black.items()))
assert abs(black["As Gaussian"] - 1.25 * 20) < 2 and black["Told it"] < black["As Gaussian"] / 3
# Figure: A model of a head scan under Rician noise. Denoised as if the noise were Gaussian, its
# background stays grey. Told the Rician model, it is nearly black again.
plots.pictures(shown, head)

# %% [markdown]
# The picture is Shepp and Logan's model of a head. The package has this noise built in, with its
# mean in closed form, as `sp.Rician(sigma)`.
#
# ## Beside the paper
#
# 1.9 and 1.10 are right. The supplement derives the update, but does not prove that the root is
# unique or that the iteration reaches it.
#
# ## Exercises
#
# **1.** What does the iteration return when $s = 0$, and why is that sensible?
#
# <details markdown="1"><summary>Solution</summary>
#
# $c = 0$, so $r = \sigma$ and $\hat x = y / (1 + \sigma)$ after one step. Solving $f = 0$ picks
# the $x$ for which $y$ is the peak of $p(y \mid x)$, and that peak is at $r = \sigma$.
#
# </details>
#
# **2.** Is log-normal noise an exponential family? Which mean does its formula return?
#
# <details markdown="1"><summary>Solution</summary>
#
# Yes. Expanding the square, $x$ and $y$ meet only in $\log x \cdot \log y / \tau^2$. So
# $H = \log x$, and $\hat x$ is the geometric mean.
#
# </details>
#
# **3.** *In code.* A radar that records amplitudes sees $y = x \sqrt{g}$, where $g$ is Gamma noise
# with $\alpha = 4$. Up to terms without $y$, its log density is
# $(2\alpha - 1) \log y - \alpha y^2 / x^2$. Find $f$, and solve $f = s$ for $x$.


# %%
def invert_amplitude(y, s, alpha):
    return None  # your answer


x, y = torch.linspace(60, 200, 8), torch.linspace(180, 90, 8)
course.check(invert_amplitude(y, sp.Nakagami(4).likelihood_score(x, y), 4), x, within=0.01)

# %% [markdown]
# <details markdown="1"><summary>Solution</summary>
#
# ```python
# def invert_amplitude(y, s, alpha):
#     # f = (2 alpha - 1) / y - 2 alpha y / x^2
#     return y * (2 * alpha / (2 * alpha - 1 - y * s)).sqrt()
# ```
#
# </details>
#
# Next: [signal-dependent, correlated and mixed noise](05_structured_noise.py).
