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
# What was the picture before the noise, and how sure can we be? We add the noise ourselves, so that
# both answers can be checked. The photo is Stefan van der Walt's, from scikit-image (CC0).

# %%
import matplotlib.pyplot as plt
import numpy as np
from skimage import data
from skimage.metrics import peak_signal_noise_ratio

import scoreprior as sp

clean = data.chelsea()
noisy = clean + 25 * np.random.default_rng(0).standard_normal(clean.shape)
result = sp.denoise(noisy)

# %% [markdown]
# We said nothing about the noise. `result.image` estimates the posterior mean $E[x \mid y]$, the
# guess with the least squared error, and `result.std` the posterior's standard deviation.

# %%
figure, axes = plt.subplots(1, 3, figsize=(13, 3.2), layout="constrained")
for axis, name, image in zip(axes, ["Noisy", "Denoised"], [noisy, result.image], strict=False):
    axis.imshow(image.clip(0, 255) / 255)
    axis.set_title(
        f"{name}: {peak_signal_noise_ratio(np.float64(clean), image, data_range=255):.1f} dB"
    )
figure.colorbar(axes[2].imshow(result.std.mean(2), cmap="magma"), label="grey levels")
axes[2].set_title("Posterior std")
for axis in axes:
    axis.set_axis_off()

# %% [markdown]
# The std is largest in the fur, where detail and noise look alike. If it is honest, and the errors
# are near Gaussian, 90% of the clean values lie within 1.645 stds of the estimate.

# %%
covered = np.mean(np.abs(result.image - clean) <= 1.645 * result.std)
print(f"{covered:.0%} of the clean values are inside their 90% intervals")
assert 0.84 < covered < 0.96

# %% [markdown]
# For an image of your own, call `sp.denoise_file("photo.jpg", std="photo_std.tif")`.
