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
# # ScoreDVI's ELBO, term by term
#
# In a real photo we know neither how strong the noise is at each pixel, nor which of our priors
# suits that pixel. Can one objective settle the image, the noise and the choice together? Here the
# noise grows from left to right, and nobody told the method.

# %%
import torch
from torch import distributions as dist

import scoreprior as sp
from scoreprior import course, plots
from scoreprior.dvi import elbo, updates

clean = course.photo()
true_std = torch.linspace(5, 30, clean.shape[2]).expand_as(clean)
noisy = clean + true_std * course.draw(sp.Gaussian(1), 0 * clean)
*_, state = sp.ScoreDVI().iterate(noisy)
maps = {"True noise": true_std, "Inferred noise": state.noise}
# Figure: A portrait whose noise grows from left to right, the denoised mean, and maps of the true
# and the inferred noise, which show the same ramp. The inferred one also has a trace of the
# portrait.
plots.pictures({"Noisy": noisy, "Mean": state.mean}, clean, maps)
assert abs((state.noise / true_std).median() - 1) < 0.1

# %% [markdown]
# It finds the ramp. The portrait shows through faintly, because the method expects noise to follow
# brightness, as a camera's does.
#
# ## The model
#
# We write everything for one pixel; the whole objective is the sum over pixels. There are $K$
# *components*, one for each prior.
#
# | Unknown | Meaning | Its prior | Its $q$ |
# |---|---|---|---|
# | $\omega$ | how likely each component is | Dirichlet$(d)$ | Dirichlet$(\hat d)$ |
# | $z$ | which component is in use | $P(z = k) = \omega_k$ | $P(z = k) = \pi_k$ |
# | $x_k$ | the clean value | $p_k$, known through a denoiser | $N(\mu_k, \sigma_k^2)$ |
# | $\phi_k$ | the noise's precision | Gamma$(\alpha, \beta)$ | Gamma$(\hat\alpha_k, \hat\beta_k)$ |
#
# Given $z = k$, we see $y \sim N(x_k, 1/\phi_k)$. The two standard densities are
#
# $$
# p(\phi) = \frac{\beta^\alpha}{\Gamma(\alpha)} \phi^{\alpha - 1} e^{-\beta \phi}, \qquad
# p(\omega) = Z(d) \prod_k \omega_k^{d_k - 1}, \quad Z(d) = \frac{\Gamma(\sum_k d_k)}{\prod_k
# \Gamma(d_k)}.
# $$
#
# We need three of their means. Each follows from differentiating "the density integrates to 1" in
# $\beta$, $\alpha$ or $d_k$; $\psi$ is the derivative of $\log \Gamma$.
#
# $$
# E[\phi] = \frac{\alpha}{\beta}, \qquad E[\log \phi] = \psi(\alpha) - \log \beta, \qquad E[\log
# \omega_k] = \psi(d_k) - \psi\left(\sum_j d_j\right).
# $$
#
# ## The bound (S7) and its five terms (S8)
#
# Call all the unknowns $\theta$. As in [notebook 8](08_score_priors.py), Bayes' rule gives
#
# $$
# \mathrm{KL}(q \,\|\, p(\theta \mid y)) = \log p(y) - E_q \log p(y \mid \theta) + \mathrm{KL}(q
# \,\|\, p(\theta)). \tag{S7}
# $$
#
# The left side is not negative, so the last two terms, the negative ELBO, are at least
# $-\log p(y)$. Lowering them brings $q$ nearer the posterior. Both the prior and $q$ are products,
#
# $$
# \frac{q(\theta)}{p(\theta)} = \frac{q(x \mid z)}{p(x \mid z)} \cdot \frac{q(\phi \mid z)}{p(\phi
# \mid z)} \cdot \frac{q(z)}{p(z \mid \omega)} \cdot \frac{q(\omega)}{p(\omega)},
# $$
#
# so the log is a sum of four, whose means are $L_2$ to $L_5$. With the likelihood's term, $L_1$,
#
# $$
# -\mathrm{ELBO} = L_1 + L_2 + L_3 + L_4 + L_5. \tag{S8}
# $$
#
# Averaging over $z$ just weighs component $k$ by $\pi_k$.
#
# ### The fit (S13)
#
# The Gaussian has
# $-\log p = \frac{1}{2} (\phi\, (y - x)^2 - \log \phi + \log 2\pi)$. Under $q$, $x$ and $\phi$ are
# independent given $z$, so their means multiply. With
# $r_k = E(y - x_k)^2 = (y - \mu_k)^2 + \sigma_k^2$,
#
# $$
# L_1 = \frac{1}{2} \sum_k \pi_k \Big( r_k \frac{\hat\alpha_k}{\hat\beta_k} - \psi(\hat\alpha_k)
# + \log \hat\beta_k + \log 2\pi \Big). \tag{S13}
# $$
#
# ### The image (S10)
#
# This is [notebook 8](08_score_priors.py)'s term, once for each component. Its second part
# has a gradient, but no value that we can compute.
#
# $$
# L_2 = \sum_k \pi_k \Big( -\frac{1}{2} \log(2 \pi e\, \sigma_k^2) - E_q \log p_k(x_k) \Big).
# \tag{S10}
# $$
#
# ### The precision (S9)
#
# The log of the ratio of two Gamma densities is a constant, plus
# $(\hat\alpha - \alpha) \log \phi$, plus $(\beta - \hat\beta)\, \phi$. Put in the two means, and
# collect the $\log \hat\beta$:
#
# $$
# L_3 = \sum_k \pi_k \Big( \log \frac{\Gamma(\alpha)}{\Gamma(\hat\alpha_k)} + (\hat\alpha_k -
# \alpha)\, \psi(\hat\alpha_k) + \alpha \log \frac{\hat\beta_k}{\beta} + (\beta - \hat\beta_k)
# \frac{\hat\alpha_k}{\hat\beta_k} \Big). \tag{S9}
# $$
#
# ### The choice (S11), and the weights (S12)
#
# Each log ratio is linear in
# $\log \omega_k$. Write $\ell_k = \psi(\hat d_k) - \psi(\sum_j \hat d_j)$ for its mean:
#
# $$
# L_4 = \sum_k \pi_k (\log \pi_k - \ell_k), \tag{S11}
# $$
#
# $$
# L_5 = \log \frac{Z(\hat d)}{Z(d)} + \sum_k (\hat d_k - d_k)\, \ell_k. \tag{S12}
# $$
#
# We check each term of the package against torch's distributions, by formula or by sampling.

# %%
torch.manual_seed(0)
mu, variance, alpha, beta, d, logits = 0.5 + 2 * torch.rand(6, 3, 1).double()  # K = 3, one pixel
q = elbo.Q(mu, variance, alpha, beta, logits.softmax(0), d)
p = elbo.Hyperprior(*torch.tensor([1.5, 0.8]).double(), torch.tensor([[0.7], [1.5], [3]]).double())
y = 1.0
r = elbo.squared_error(y, mu, variance)

image, precision = dist.Normal(mu, variance.sqrt()), dist.Gamma(alpha, beta)
weights, many = dist.Dirichlet(d.T), (400_000,)
noise = dist.Normal(image.sample(many), precision.sample(many).rsqrt())
choices = dist.Categorical(q.pi.T), dist.Categorical(weights.sample(many))
truth = {
    "L1": -(q.pi * noise.log_prob(torch.tensor(y)).mean(0)).sum(),
    "L2": -(q.pi * image.entropy()).sum(),
    "L3": (q.pi * dist.kl_divergence(precision, dist.Gamma(p.alpha, p.beta))).sum(),
    "L4": dist.kl_divergence(*choices).mean(),
    "L5": dist.kl_divergence(weights, dist.Dirichlet(p.d.T)).sum(),
}
for name, term in elbo.terms(r, q, p).items():
    print(f"{name}: {term:7.3f}, against {truth[name]:7.3f}")
    assert abs(term - truth[name]) < 0.01

# %% [markdown]
# The paper minimises $L_1 + \lambda L_2 + L_3 + L_4 + L_5$, where $\lambda$ is now the *prior's
# weight*, larger for stronger noise. It has four nets produce the parameters of $q$, and trains
# them on the one image for 400 steps.
#
# ## Closed-form updates
#
# No nets are needed. Hold all factors of $q$ still but one, $q(t)$. What depends on it has the
# form $E_q[\log q(t) - h(t)]$, where $h$ is the log of the model's joint density, averaged over
# the other factors. That is the KL divergence from $q$ to the density proportional to $e^{h}$,
# plus a constant. So the best factor is
#
# $$
# q(t) \propto e^{h(t)}.
# $$
#
# **The precision.** The likelihood and the Gamma prior give
# $h_\phi = (\alpha - \frac{1}{2}) \log \phi - (\beta + r_k/2)\, \phi$, which is a Gamma density
# again:
#
# $$
# \hat\alpha_k = \alpha + \frac{1}{2}, \qquad \hat\beta_k = \beta + \frac{r_k}{2}.
# $$
#
# **The weights.** Here $h_\omega = \sum_k (d_k - 1 + \pi_k) \log \omega_k$, so
# $\hat d_k = d_k + \pi_k$.
#
# **The choice.** $h_z(k)$ is $\ell_k$, less component $k$'s share of $L_1 + \lambda L_2 + L_3$. At
# the best $q(\phi)$, its share of $L_1 + L_3$ is a constant minus the log of
# $\int e^{h_\phi}\, d\phi$, and that Gamma integral is a constant times
# $\hat\beta_k^{-\hat\alpha_k}$. Like the paper, we must leave out $E \log p_k$. Then
#
# $$
# \pi_k \propto e^{\psi(\hat d_k)}\, \sigma_k^{\lambda}\, \left(\beta +
# \frac{r_k}{2}\right)^{-(\alpha + 1/2)}.
# $$
#
# The last factor has the shape of a Student-t density. An unknown precision has made the noise
# heavy-tailed, so one wild pixel counts for little.
#
# **The rate.** The paper sets $\beta$ by hand for each data set. It appears only in $L_3$, as
# $\beta\, \tau - \alpha \log \beta$, where $\tau = \sum_k \pi_k \hat\alpha_k / \hat\beta_k$ is the
# mean precision. If nearby pixels share one $\beta$, the derivative vanishes at
# $\beta = \alpha / \text{mean}(\tau)$.


# %%
def objective(free):
    alpha, beta, d = free[:3].exp()
    trial = elbo.Q(mu, variance, alpha, beta, free[3].softmax(0), d)
    return elbo.loss(elbo.terms(r, trial, p), prior_weight=2)


free = torch.zeros(4, 3, 1).double().requires_grad_()
adam, descent = torch.optim.Adam([free], 0.05), []
for _ in range(400):
    adam.zero_grad()
    (value := objective(free)).backward()
    adam.step()
    descent.append(value.item())

best, ascent = q, []
for _ in range(400):
    best = updates.weights(updates.assignment(updates.precision(r, best, p), 2), p)
    ascent.append(elbo.loss(elbo.terms(r, best, p), 2).item())

assert ascent[-1] <= descent[-1] + 1e-9
assert torch.allclose(best.pi, free[3].softmax(0), atol=1e-3)
assert torch.allclose(torch.stack([best.beta, best.d]), free[1:3].exp(), rtol=0.01)
rate = updates.rate(best, p, torch.mean).beta.requires_grad_()
assert torch.autograd.grad(elbo.precision_term(best, p._replace(beta=rate)), rate)[0].abs() < 1e-9
named = {"Adam": descent, "closed form": ascent}
# Figure: Adam and the closed forms reach the same least value. The closed forms take a few steps,
# and Adam takes dozens.
plots.curves(range(1, 401), named, "step", "negative ELBO", xscale="log")

# %% [markdown]
# ## The image needs no sampling either
#
# Apply the same rule to $x_k$, with the weight $\lambda$, and without asking that $q$ be Gaussian:
#
# $$
# q(x_k) \propto p_k(x_k)\, \exp\left(-\frac{\tau_k}{2\lambda} (y - x_k)^2\right), \qquad \tau_k =
# \frac{\hat\alpha_k}{\hat\beta_k}.
# $$
#
# This is just the posterior under Gaussian noise of variance $\lambda / \tau_k$. Its mean and
# variance are all that the other updates use, and they are what a denoiser returns when it is told
# that noise. One pass replaces the draws of [notebook 8](08_score_priors.py), and the blurred prior
# never enters. For a Gaussian prior we can check it against the ELBO itself:

# %%
prior, weight = dist.Normal(torch.tensor(0.0).double(), 0.5), 2
told = weight * beta / alpha
gain = prior.variance / (prior.variance + told)  # exercise 1 of the notebook on Tweedie's formula
mean, spread = (gain * y).requires_grad_(), (gain * told).requires_grad_()
fit = elbo.likelihood_term(elbo.squared_error(y, mean, spread), q)
L2 = (q.pi * dist.kl_divergence(dist.Normal(mean, spread.sqrt()), prior)).sum()
assert all(g.abs().max() < 1e-9 for g in torch.autograd.grad(fit + weight * L2, (mean, spread)))

# %% [markdown]
# `sp.ScoreDVI` repeats such updates, with $\lambda = 1$, until the noise stops changing. It departs
# from this notebook in two ways: its noise can be correlated, and it weighs the components by their
# estimated error. [Notebook 10](10_scoredvi.py) derives both.
#
# ## Beside the paper
#
# S8's third line has $p(\Omega)/p(\Omega)$ for $q(\Omega)/p(\Omega)$, and its last line lacks a
# bracket in $L_4$. S9's third line has $\hat\alpha \log \hat\alpha$ for
# $\hat\alpha \log \hat\beta$. S10 loses a constant, and treats a denoiser's prior as a product over
# pixels, which it is not. S11 should integrate over $\Omega$, not $\pi$. In S12, $Z$ must be read
# as above, not as its reciprocal. The final formulas are right, and the closed forms are not in the
# supplement.
#
# ## Exercises
#
# **1.** Leaving $E \log p_k$ out of $\pi$ has a side effect. Which components does it favour?
#
# <details markdown="1"><summary>Solution</summary>
#
# Wide ones. They keep the reward $\sigma_k^\lambda$ for their entropy, but never pay for straying
# from the prior.
#
# </details>
#
# **2.** At the best $q(\phi)$, a pixel pulls on $\mu$ with the force $\tau\,(y - \mu)$. What
# happens as $y - \mu$ grows?
#
# <details markdown="1"><summary>Solution</summary>
#
# $\tau = (\alpha + \frac{1}{2}) / (\beta + r/2)$ falls as $1/(y - \mu)^2$, so the force rises and
# then falls towards zero. Under a fixed Gaussian it would grow without end.
#
# </details>
#
# **3.** *In code.* Write one component's share of $L_3$, without its $\pi_k$. Tensors have the
# methods `lgamma` and `digamma`.


# %%
def gamma_divergence(alpha_hat, beta_hat, alpha, beta):
    return None  # your answer


truth = dist.kl_divergence(dist.Gamma(q.alpha, q.beta), dist.Gamma(p.alpha, p.beta))
course.check(gamma_divergence(q.alpha, q.beta, p.alpha, p.beta), truth)

# %% [markdown]
# <details markdown="1"><summary>Solution</summary>
#
# ```python
# def gamma_divergence(alpha_hat, beta_hat, alpha, beta):
#     shapes = alpha.lgamma() - alpha_hat.lgamma() + (alpha_hat - alpha) * alpha_hat.digamma()
#     return shapes + alpha * (beta_hat / beta).log() + (beta - beta_hat) * alpha_hat / beta_hat
# ```
#
# </details>
#
# Next: [ScoreDVI on a photo](10_scoredvi.py).
