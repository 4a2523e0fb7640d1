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
# # Five minutes: denoise an image, and read its uncertainty
#
# What was the picture before the noise, and how sure can we be? We add the noise ourselves at
# first, so that both answers can be checked.

# %%
from pathlib import Path

from skimage import io, metrics

import scoreprior as sp
from scoreprior import course, plots

clean = course.photo("chelsea", 256)
noisy = course.draw(sp.Gaussian(25), clean)
result = sp.denoise(noisy)
# Figure: A cat's face under heavy noise, the same face denoised, and a map of the posterior std,
# which is highest in the fur and along edges.
plots.pictures({"Noisy": noisy, "Denoised": result.image}, clean, {"Posterior std": result.std})

# %% [markdown]
# ## What came back
#
# Call the clean image $x$ and the noisy one $y$. Many clean images could have given this $y$. The
# *posterior* $p(x \mid y)$ says how probable each one is, and we report two things about it:
#
# - `result.image` estimates its mean $E[x \mid y]$, the guess with the least squared error;
# - `result.std` estimates its standard deviation at each pixel. It is largest in the fur, where
#   detail and noise look alike.
#
# The figures in dB are the PSNR, $10 \log_{10}(255^2 / \text{mean squared error})$. A gain of 10
# dB means a tenth of the squared error.
#
# We said nothing about the noise, but the result can tell us what it took the noise to be:

# %%
print(f"{type(result.noise).__name__} noise of std {result.noise.sigma:.1f}")
assert abs(result.noise.sigma - 25) < 2

# %% [markdown]
# ## Are the error bars honest?
#
# A Gaussian value lies within 1.645 stds of its mean 90% of the time. So if the std is right, and
# the errors are near Gaussian, 90% of the clean values lie that close to the estimate.

# %%
covered = ((result.image - clean).abs() <= 1.645 * result.std).float().mean()
print(f"{covered:.0%} of the clean values are inside their 90% intervals")
assert 0.84 < covered < 0.96

# %% [markdown]
# ## Your own image
#
# Put its path below. Until then we use a photo from the Hubble telescope, whose noise is its own.
# `denoise_file` keeps the file's depth, transparency and metadata, and saves the std as a TIFF of
# floats. The pictures below are brightened, so that the noise shows.

# %%
source = Path("hubble.png")  # or your own: Path("photo.jpg")
if source.name == "hubble.png" and not source.exists():
    io.imsave(source, course.photo("hubble_deep_field").movedim(0, -1).byte().numpy())

target = sp.denoise_file(source, std="std.tif", overwrite=True)
# Figure: A field of galaxies on a grainy sky, the same field on a smooth sky, and a map of the
# posterior std.
plots.files({"Before": source, "After": target}, "std.tif")

# %% [markdown]
# The next notebook shows why one pass of a net can do this. The course follows the supplements of
# two papers. Numbers such as 1.2 are sections of the first, by
# [Xie, Yuan, Dong and Li (2023)](https://arxiv.org/abs/2304.08384). Numbers such as S1 are
# equations of the second, ScoreDVI, by
# [Cheng, Liu and Tan (2023)](https://arxiv.org/abs/2308.04682).
#
# The photos in this course are scikit-image's: the cat is by Stefan van der Walt and the coffee by
# Rachel Michetti (both CC0), and the others are NASA's.
#
# ## Exercises
#
# **1.** The std is about 7 grey levels. Is the mean of a 10 x 10 patch then known to within 0.7?
#
# <details markdown="1"><summary>Solution</summary>
#
# No. Dividing by $\sqrt{100}$ needs independent errors. A denoiser averages neighbours, so their
# errors are alike. Even in a flat patch, the noise limits its mean to about $25 / 10 = 2.5$ unless
# pixels outside it help.
#
# </details>
#
# **2.** Denoise `noisy` with `strength=0.5`. Before you do, predict the PSNR.
#
# <details markdown="1"><summary>Solution</summary>
#
# The result is halfway between $y$ and the estimate $m$. What was removed, $y - m$, is
# uncorrelated with the error $m - x$, so it has variance about $25^2 - 7^2$. Keeping half of it
# gives a squared error of $7^2 + (25^2 - 7^2)/4 = 193$, or 25.3 dB.
#
# </details>
#
# **3.** *In code.* Write the PSNR of an estimate. The cell checks your answer when you run it, as
# one does in every notebook.


# %%
def psnr(estimate, truth):
    return None  # your answer


truth = metrics.peak_signal_noise_ratio(clean.numpy(), noisy.numpy(), data_range=255)
course.check(psnr(noisy, clean), truth)

# %% [markdown]
# <details markdown="1"><summary>Solution</summary>
#
# ```python
# def psnr(estimate, truth):
#     return 10 * (255**2 / (estimate - truth).square().mean()).log10()
# ```
#
# </details>
#
# Next: [the score, and Tweedie's formula](01_tweedie.py).
