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
# # One denoiser, many problems
#
# The bundled net has only ever removed noise. Can it undo a blur, or fill in pixels that were never
# recorded? It can, with no more training, because a denoiser is a prior, and a prior does not care
# what went wrong with the picture. You need only [notebook 1](01_tweedie.py).

# %%
import torch
from skimage import filters, restoration
from torch.fft import fft2, fftfreq, ifft2

import scoreprior as sp
from scoreprior import course, plots

clean, sigma = course.photo(), 4
frequencies = fftfreq(clean.shape[1])[:, None] ** 2 + fftfreq(clean.shape[2]) ** 2  # squared
a = (-2 * (torch.pi * 1.6) ** 2 * frequencies).exp()  # a Gaussian blur of 1.6 pixels
blurred = course.draw(sp.Gaussian(sigma), ifft2(a * fft2(clean)).real)
known = torch.rand(clean.shape[1:], generator=torch.Generator().manual_seed(0)) < 0.3
holed = clean * known
# Figure: A portrait that is blurred and slightly noisy, and the same portrait with 70% of its
# pixels black.
plots.pictures({"Blurred": blurred, "70% lost": holed}, clean)

# %% [markdown]
# ## Splitting the problem in two
#
# Both pictures have the form $y = Ax + n$, with a known matrix $A$ and white noise $n$ of std
# $\sigma$. Neither $A$ can be undone: the blur all but removes fine detail, and the mask removes
# pixels outright. The prior must supply what is lost. By Bayes' rule, the most probable $x$ is the
# one that minimises
#
# $$
# \frac{\|y - Ax\|^2}{2\sigma^2} - \log p(x).
# $$
#
# We cannot evaluate $\log p$. So give each term its own copy of the image, $z$ for the data and $x$
# for the prior, and tie the copies together with a spring of slack $\tau$:
#
# $$
# \frac{\|y - Az\|^2}{2\sigma^2} + \frac{\|z - x\|^2}{2\tau^2} - \log p(x).
# $$
#
# As $\tau \to 0$ this is the first problem again. Now improve one copy at a time, which is called
# *half-quadratic splitting*.
#
# **The data step.** With $x$ held still, the sum is a quadratic in $z$. Its gradient is zero where
#
# $$
# (A^\top A + \rho I)\, z = A^\top y + \rho\, x, \qquad \rho = \sigma^2 / \tau^2.
# $$
#
# **The prior's step.** With $z$ held still, the last two terms are minus the log posterior of $x$,
# if $z$ were $x$ plus white noise of std $\tau$. That is a denoising problem, and $A$ has gone from
# it. So plug in a denoiser $G$:
#
# $$
# x = G(z, \tau).
# $$
#
# Our $G$ returns that posterior's mean, not its peak, and Tweedie's formula says what this changes.
# It gives $x - z = \tau^2 s(z)$, with $s$ the score of images under noise of std $\tau$. Put that
# in the data step, and the loop stands still where
#
# $$
# \frac{A^\top (y - Az)}{\sigma^2} + s(z) = 0.
# $$
#
# So $z$ is a stationary point of the log posterior, under a prior that is blurred by $\tau$. As in
# [notebook 11](11_sampling.py), we start with a large $\tau$, where that prior is smooth and the
# steps are long, and then lower it.
#
# For a Gaussian prior $N(0, S)$ the peak is the mean, which has a closed form. We check the loop
# against it, on eight pixels with five measurements.

# %%
torch.manual_seed(0)
A, y, eye = torch.randn(5, 8).double(), torch.randn(5).double(), torch.eye(8).double()
S = 0.8 ** (torch.arange(8)[:, None] - torch.arange(8)).abs().double()  # neighbours are alike
noise, tau, x = 0.3, 0.2, torch.zeros(8).double()
rho, wider = (noise / tau) ** 2, S + tau**2 * eye
for _ in range(2000):
    z = torch.linalg.solve(A.T @ A + rho * eye, A.T @ y + rho * x)
    x = S @ torch.linalg.solve(wider, z)  # the exact denoiser for this prior

covariance_of_y = A @ wider @ A.T + noise**2 * torch.eye(5)
assert torch.allclose(z, wider @ A.T @ torch.linalg.solve(covariance_of_y, y), atol=1e-6)

# %% [markdown]
# ## Deblurring
#
# Our blur wraps around the borders, so it just multiplies each frequency by a number $a$. With
# capitals for Fourier transforms, the data step is then a division:
#
# $$
# Z = \frac{a\, Y + \rho\, X}{a^2 + \rho}.
# $$
#
# It trusts the data where the blur has kept a frequency, and the prior where it has not.

# %%
prior = sp.load_prior()


def G(z, tau):  # a prior takes a batch of images on 0..1
    return 255 * prior(z[None] / 255, tau / 255)[0]


def deblur(y):
    x = y
    for tau in torch.logspace(1.7, 1, 8):  # from 50 grey levels down to 10
        rho = (sigma / tau) ** 2
        x = G(ifft2((a * fft2(y) + rho * fft2(x)) / (a**2 + rho)).real, tau)
    return x


# %% [markdown]
# The classical answer is Wiener's filter. It is the exact posterior mean under a Gaussian prior,
# here one whose power falls as the square of the frequency, as a photo's roughly does. To be fair
# to it, we let it choose its weight by looking at the clean picture.

# %%
weights = torch.logspace(-2, 1, 19)
trials = [ifft2(a * fft2(blurred) / (a**2 + weight * frequencies)).real for weight in weights]
wiener, ours = max(trials, key=lambda x: course.psnr(x, clean)), deblur(blurred)
assert course.psnr(ours, clean) > course.psnr(wiener, clean) + 1 > course.psnr(blurred, clean) + 2
# Figure: The blurred portrait, Wiener's result with mottled skin and ripples beside edges, and the
# denoiser's result with sharp edges and smooth skin.
plots.pictures({"Blurred": blurred, "Wiener": wiener, "Denoiser": ours}, clean)

# %% [markdown]
# A linear filter treats every place alike, so it cannot sharpen the edges without roughening the
# skin. The net tells them apart.
#
# ## Inpainting
#
# Now $A$ keeps some pixels, and they have no noise, so $\rho \to 0$. The data step puts the known
# pixels back, and leaves the rest as they are. The net expects errors of about $\tau$, and would
# take black holes for part of the scene. So we start by filling each hole with the average of the
# known pixels nearby.
#
# The classical answer is *biharmonic* inpainting, which bends a thin plate through the known
# pixels.


# %%
def smoothed(image):
    return torch.tensor(filters.gaussian(image.numpy(), (0, 1.5, 1.5)))


def inpaint(y, known):
    x = smoothed(y) / smoothed(known.float().expand_as(y))
    for tau in torch.logspace(1.7, 0.7, 24):  # from 50 grey levels down to 5
        x = G(torch.where(known, y, x), tau)
    return torch.where(known, y, x)


plate = torch.tensor(restoration.inpaint_biharmonic(holed.numpy(), ~known.numpy(), channel_axis=0))
ours = inpaint(holed, known)
assert course.psnr(ours, clean) > course.psnr(plate, clean) + 0.5
# Figure: The portrait with most pixels lost, the biharmonic result with ragged edges, and the
# denoiser's result with clean ones.
plots.pictures({"70% lost": holed, "Biharmonic": plate, "Denoiser": ours}, clean)

# %% [markdown]
# ## What it cannot do
#
# The loop has no error bars, and its range of $\tau$ was chosen by trying a few. The errors in $z$
# are not the white noise that the net is told of, so nothing promises that it converges. The net
# also knows edges and textures, not objects: it will continue a line across a small gap, but it
# will not draw a missing eye.
#
# ## Beside the papers
#
# Neither supplement treats these problems; the blur of [notebook 5](05_structured_noise.py) is a
# mild one that can be undone exactly. Plugging a denoiser into a splitting is known as
# *plug-and-play*, and this form of it is that of DPIR (Zhang et al., 2021).
#
# ## Exercises
#
# **1.** What does the loop do when $A = I$ and $\tau$ is held still? Take one pixel with the prior
# $N(0, v)$.
#
# <details markdown="1"><summary>Solution</summary>
#
# It settles at $z = y\, (v + \tau^2) / (v + \tau^2 + \sigma^2)$, and so at
# $x = y\, v / (v + \tau^2 + \sigma^2)$. The posterior mean lies between the two: $z$ keeps too much
# noise, and $x$ is too smooth. Both reach it as $\tau \to 0$.
#
# </details>
#
# **2.** Why not use a tiny $\tau$ from the start?
#
# <details markdown="1"><summary>Solution</summary>
#
# In a hole, a round moves $z$ by $\tau^2 s(z)$. That is gradient ascent with the step $\tau^2$, so
# it would crawl, and stop at the nearest small peak.
#
# </details>
#
# **3.** *In code.* To enlarge a picture, let $A$ average each 2 x 2 block. With no noise, the data
# step returns the image nearest to $x$ whose block averages are $y$. Write it. `avg_pool2d(x, 2)`
# is $Ax$, and `repeat_interleave` enlarges an axis. Then try it in the loop.


# %%
def data_step(x, y):
    return None  # your answer


avg_pool2d = torch.nn.functional.avg_pool2d
x, y = torch.randn(1, 4, 4), torch.randn(1, 2, 2)
A = avg_pool2d(torch.eye(16).view(16, 4, 4), 2).flatten(1).T
nearest = x.flatten() + A.pinverse() @ (y.flatten() - A @ x.flatten())
course.check(data_step(x, y), nearest.view_as(x))

# %% [markdown]
# <details markdown="1"><summary>Solution</summary>
#
# ```python
# def data_step(x, y):
#     missing = y - avg_pool2d(x, 2)
#     return x + missing.repeat_interleave(2, 1).repeat_interleave(2, 2)
# ```
#
# </details>
#
# Next: [inside the net](13_inside_the_net.py).
