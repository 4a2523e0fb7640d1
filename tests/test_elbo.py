"""The ELBO's terms against torch.distributions, and each update against a numerical optimum."""

import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import distributions as dist

from scoreprior.dvi import elbo, updates
from scoreprior.dvi.elbo import Hyperprior, Q

seeds = st.integers(0, 10**6)
few = settings(max_examples=4)


def problem(seed, shared=False):
    """Three components on four pixels."""
    generator = torch.Generator().manual_seed(seed)

    def positive(*shape):
        return 0.5 + 2 * torch.rand(shape, generator=generator, dtype=torch.float64)

    pi = positive(3, 1 if shared else 4).softmax(0)
    q = Q(*positive(4, 3, 4), pi, positive(*pi.shape))
    return positive(4), q, Hyperprior(positive(), positive(), 1 + positive(3, 1))


def total(y, q, p, weight=1.0):
    return elbo.loss(elbo.terms(elbo.squared_error(y, q.mu, q.variance), q, p), weight)


def minimise(function, start):
    x = start.clone().requires_grad_()
    solver = torch.optim.LBFGS(
        [x], max_iter=300, tolerance_change=0, tolerance_grad=1e-9, line_search_fn="strong_wolfe"
    )

    def closure():
        solver.zero_grad()
        (value := function(x)).backward()
        return value

    solver.step(closure)
    return x.detach()


def overall(x):
    return x.mean(-1, keepdim=True)


@given(seeds, st.booleans())
def test_the_divergences_agree_with_torch(seed, shared):
    _, q, p = problem(seed, shared)
    gamma = dist.kl_divergence(dist.Gamma(q.alpha, q.beta), dist.Gamma(p.alpha, p.beta))
    dirichlet = dist.kl_divergence(dist.Dirichlet(q.d.T), dist.Dirichlet(p.d.T))
    entropy = dist.Normal(q.mu, q.variance.sqrt()).entropy()
    assert torch.isclose(elbo.precision_term(q, p), (q.pi * gamma).sum())
    assert torch.isclose(elbo.weight_term(q, p), dirichlet.sum())
    assert torch.isclose(elbo.image_term(q), -(q.pi * entropy).sum())


@few
@given(seeds, st.booleans())
def test_the_expectations_agree_with_monte_carlo(seed, shared):
    y, q, _ = problem(seed, shared)
    torch.manual_seed(seed)
    x = dist.Normal(q.mu, q.variance.sqrt()).sample((100_000,))
    phi = dist.Gamma(q.alpha, q.beta).sample((100_000,))
    likelihood = -(q.pi * dist.Normal(x, phi.rsqrt()).log_prob(y).mean(0)).sum()
    r = elbo.squared_error(y, q.mu, q.variance)
    assert torch.isclose(elbo.likelihood_term(r, q), likelihood, rtol=0.01)

    omega = dist.Categorical(dist.Dirichlet(q.d.T).sample((100_000,)))
    assignment = dist.kl_divergence(dist.Categorical(q.pi.T), omega).mean(0).sum()
    assert torch.isclose(elbo.assignment_term(q), assignment, atol=0.02)

    picks = dist.Categorical(q.pi.expand(3, 4).T).sample((100_000,))
    variance, mean = torch.var_mean(x.take_along_dim(picks[:, None], 1)[:, 0], 0)
    assert torch.allclose(torch.stack(elbo.fuse(q)), torch.stack([mean, variance]), rtol=0.03)


@given(seeds)
def test_the_score_gradient_agrees_with_autograd_on_a_gaussian_prior(seed):
    """The denoiser of N(1, v) gives the score of that prior blurred by sigma: N(1, v + sigma^2)."""
    v, q, _ = problem(seed)
    mu, variance = (part[0].requires_grad_() for part in (q.mu, q.variance))
    epsilon = torch.randn(5, 4, generator=torch.Generator().manual_seed(seed), dtype=mu.dtype)
    blurred = dist.Normal(1, (v + variance.detach()).sqrt())
    value = -blurred.log_prob(mu + variance.sqrt() * epsilon).mean(0).sum()

    def denoiser(x, sigma):
        return 1 + v / (v + sigma**2) * (x - 1)

    found = elbo.prior_gradients(denoiser, mu, variance, epsilon)
    assert torch.allclose(
        torch.stack(found), torch.stack(torch.autograd.grad(value, (mu, variance)))
    )


@few
@given(seeds, st.booleans(), st.sampled_from([0.5, 1, 2]))
def test_phi_z_and_omega_settle_at_the_optimum(seed, shared, weight):
    y, q, p = problem(seed, shared)

    def unpacked(x):
        width = q.pi.shape[1]
        pi, d = x[2, :, :width].softmax(0), x[3, :, :width].exp()
        return q._replace(alpha=x[0].exp(), beta=x[1].exp(), pi=pi, d=d)

    best = unpacked(minimise(lambda x: total(y, unpacked(x), p, weight), y.new_zeros(4, 3, 4)))
    ours = updates.precision(elbo.squared_error(y, q.mu, q.variance), q, p)
    for _ in range(60):
        ours = updates.weights(updates.assignment(ours, weight), p)
    for found, wanted in zip(ours, best, strict=True):
        assert torch.allclose(found, wanted, rtol=2e-3, atol=1e-4)


@few
@given(seeds)
def test_beta_is_at_its_optimum(seed):
    y, q, p = problem(seed)
    best = minimise(lambda x: total(y, q, p._replace(beta=x.exp())), y.new_zeros(1)).exp()
    assert torch.allclose(updates.rate(q, p, overall).beta, best)


@few
@given(seeds, st.sampled_from([0.5, 1, 2]))
def test_the_best_image_is_the_posterior_under_the_inferred_noise(seed, weight):
    y, q, p = problem(seed)
    prior = dist.Normal(y.new_tensor(1.0), 0.8)

    def whole(x):
        moved = q._replace(mu=x[0], variance=x[1].exp())
        normal = dist.Normal(moved.mu, moved.variance.sqrt())
        cross_entropy = dist.kl_divergence(normal, prior) + normal.entropy()
        return total(y, moved, p, weight) + weight * (q.pi * cross_entropy).sum()

    mu, log_variance = minimise(whole, y.new_zeros(2, 3, 4))
    found = updates.gaussian_image(y, weight * q.beta / q.alpha, prior.mean, prior.variance)
    assert torch.allclose(torch.stack(found), torch.stack([mu, log_variance.exp()]), rtol=1e-4)
