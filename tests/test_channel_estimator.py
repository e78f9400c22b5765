"""ChannelEstimator, its Toeplitz algebra, and the mixture that rivals it."""

import pickle

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import multivariate_normal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

from latentradio import ChannelEstimator, channel_covariance, simulate_channels
from latentradio.channels import toeplitz
from latentradio.channels.mixture import MixtureEstimator
from latentradio.channels.model import complex_normal, draw_channels
from latentradio.channels.spectrum_vae import recorrupt
from latentradio.channels.toeplitz import Solve, condition, wiener_filter
from latentradio.training import seeded

Y = simulate_channels(60, 2, 8, snr_db=10, random_state=0).h


def small(**options):
    return ChannelEstimator(**{"steps": 2, "features": 4, "random_state": 0} | options)


def nmse(estimate, h):
    return 10 * np.log10(np.mean(abs(estimate - h) ** 2) / np.mean(abs(h) ** 2))


def noisy(h, noise_power, seed=1):
    return h + np.sqrt(noise_power) * complex_normal(np.random.default_rng(seed), h.shape)


def dense_covariance(spectrum, *shape):
    sizes = zip(shape, spectrum.shape, strict=True)
    a = np.kron(*(np.exp(2j * np.pi * np.outer(range(k), range(g)) / g) for k, g in sizes))
    return (a * spectrum.ravel()) @ a.conj().T / spectrum.size


@pytest.fixture(params=["vae", "mixture"])
def model(request):
    return small() if request.param == "vae" else MixtureEstimator(2, iterations=2, random_state=0)


@pytest.fixture(scope="module")
def trained():
    """A short fit to one-path channels of power 1e-8, at an SNR of 10 dB."""
    h = 1e-4 * simulate_channels(1000, 1, 16, random_state=0).h
    return small(steps=130, features=16, batch_entries=1024).fit(noisy(h, 1e-9), 1e-9)


@pytest.mark.parametrize(("rows", "m", "fine"), [(1, 2, 4), (1, 7, 1), (1, 32, 4), (3, 5, 2)])
def test_conditioning_matches_dense_algebra(rows, m, fine):
    rng = np.random.default_rng(m)
    spectra = [rng.exponential(size=fine * size) ** 4 for size in (rows, m)]
    spectrum = np.outer(*spectra)
    covariance = dense_covariance(spectrum, rows, m)
    k, y = covariance + np.eye(rows * m), 3 * complex_normal(rng, (rows * m,))
    real = multivariate_normal(cov=np.block([[k.real, -k.imag], [k.imag, k.real]]) / 2)
    mean, log_likelihood = condition(torch.tensor(spectrum)[None], torch.tensor(y).view(1, rows, m))
    assert_allclose(mean.ravel(), covariance @ np.linalg.solve(k, y), atol=1e-6)
    assert_allclose(log_likelihood, real.logpdf(np.r_[y.real, y.imag]), atol=1e-5)
    filtered = wiener_filter(torch.tensor(spectrum)[None], torch.tensor(y).view(1, rows, m))
    assert_allclose(filtered.ravel(), covariance @ np.linalg.solve(k, y), atol=1e-6)


@pytest.mark.parametrize("seed", range(5))
def test_the_filter_improves_on_independent_rows_and_converges(seed, monkeypatch):
    rng, spectrum = np.random.default_rng(seed), np.full((16, 32), 0.01)
    spectrum[rng.integers(16, size=3), rng.integers(32, size=3)] = 500  # three paths
    covariance = dense_covariance(spectrum, 4, 8)
    y = noisy(draw_channels(covariance, 50, rng), 1.0)
    exact = y @ np.linalg.solve(covariance + np.eye(32), covariance).T
    given = torch.tensor(spectrum).expand(50, -1, -1), torch.tensor(y).view(50, 4, 8)

    def gap(estimate):
        return nmse(estimate.flatten(1).numpy(), exact)

    assert gap(wiener_filter(*given)) < gap(condition(*given)[0])
    monkeypatch.setattr(toeplitz, "CONJUGATE_STEPS", 40)
    assert gap(wiener_filter(*given)) < -120


def test_the_gradients_on_two_axes_match_finite_differences(monkeypatch):
    monkeypatch.setattr(toeplitz, "CONJUGATE_STEPS", 12)  # they are those of the exact solution
    with seeded(0):
        spectrum, y = torch.rand(2, 4, 6).double(), torch.randn(2, 2, 3, dtype=torch.cdouble)
        inputs = (9 * spectrum**3).requires_grad_(), y.requires_grad_()
        assert torch.autograd.gradcheck(wiener_filter, inputs)


@pytest.mark.parametrize("angles", [5, 20])
def test_the_closed_form_gradients_match_finite_differences(angles):
    with seeded(0):
        spectrum, y = 5 * torch.rand(2, angles).double(), torch.randn(2, 5, dtype=torch.cdouble)
        assert torch.autograd.gradcheck(
            Solve.apply, (spectrum.requires_grad_(), y.requires_grad_())
        )


def test_recorrupted_copies_have_independent_noise():
    with seeded(0):
        question, answer, kept = recorrupt(3 + torch.randn(6, 1, 40_000, dtype=torch.cfloat))
    first, second = question - 3 * kept.sqrt(), answer - 3 * kept.sqrt()
    assert_allclose(first.abs().square().mean(dim=2), 1, atol=0.03)
    assert ((first * second.conj()).mean(dim=2).abs() < 0.03 * second.std(dim=2)).all()


@pytest.mark.parametrize(("snr_db", "gain_db"), [(0, 4), (10, 3), (20, 1)])
def test_it_learns_to_clean_from_noisy_channels(trained, snr_db, gain_db):
    h, noise = 1e-4 * simulate_channels(500, 1, 16, random_state=2).h, 1e-8 / 10 ** (snr_db / 10)
    assert nmse(trained.predict(noisy(h, noise), noise), h) < -snr_db - gain_db


@pytest.mark.parametrize("snr_db", [0, 20, 40, 100])
def test_white_channels_are_not_spoilt(trained, snr_db):
    h, noise = complex_normal(np.random.default_rng(2), (500, 16)), 10 ** (-snr_db / 10)
    y = noisy(h, noise)
    assert nmse(trained.predict(y=y, noise_power=noise), h) < nmse(y, h) + 0.5


def test_draws_have_the_power_of_the_clean_channels_and_one_path(trained):
    h = trained.sample(3000, random_state=0)
    beams = np.sort(abs(np.fft.fft(h)) ** 2)
    assert np.mean(abs(h) ** 2) == pytest.approx(1e-8, rel=0.15)
    assert beams[:, -3:].sum() / beams.sum() > 0.7  # white channels give 0.48
    assert_array_equal(trained.sample(5, random_state=1), trained.sample(5, random_state=1))


def test_the_spectrum_is_the_one_that_predict_uses(trained):
    y = noisy(1e-4 * np.exp(2j * np.pi * 10 / 64 * np.arange(16))[None], 1e-9)
    spectrum = trained.spectrum(y, 1e-9)[0]
    covariance = np.fft.ifft(spectrum)[np.subtract.outer(range(16), range(16))]
    expected = covariance @ np.linalg.solve(covariance + 1e-9 * np.eye(16), y[0])
    assert abs(spectrum.argmax() - 10) <= 2
    assert_allclose(trained.predict(y, 1e-9)[0], expected, atol=1e-9)


def test_two_axes_gain_what_one_row_cannot():
    rng = np.random.default_rng(0)
    waves = np.exp(2j * np.pi * rng.uniform(size=(600, 1, 1)) * np.arange(8)[:, None])
    h = waves * complex_normal(rng, (600, 1, 3))  # one wave down the columns; each row is white
    y = noisy(h, 0.1)
    model = small(steps=60, features=16, batch_entries=768).fit(y[:400], 0.1)
    assert nmse(model.predict(y[400:], 0.1), h[400:]) < -13


@pytest.mark.parametrize("shape", [(2,), (5,), (2, 2), (2, 3), (4, 2), (4, 1), (1, 4)])
def test_any_shape_comes_back(shape):
    y = complex_normal(np.random.default_rng(0), (3, *shape)).astype(np.complex64)
    model = small().fit(y, [0.1, 0.2, 0.3])
    estimate = model.predict(y, 0.1)
    assert (estimate.shape, estimate.dtype) == (y.shape, y.dtype)
    assert model.sample(2).shape == (2, *shape)
    assert model.spectrum(y, 0.1).shape == (3, *(4 * k if k > 1 else 1 for k in shape))


@pytest.mark.parametrize("scale", [1e-25, 1e20])
def test_the_scale_does_not_matter(model, scale):
    expected = model.fit(Y, 0.1).predict(Y, 0.1)
    y, noise = (scale * Y).astype(np.complex64), 0.1 * scale**2
    assert_allclose(clone(model).fit(y, noise).predict(y, noise) / scale, expected, atol=5e-3)


@pytest.mark.parametrize("shape", [(8,), (2, 4)])
def test_each_row_is_estimated_alone(model, shape):
    y, noise = np.tile(Y, (80, 1)), np.linspace(0.05, 0.2, 80 * len(Y))  # more than one batch
    y = y.reshape(-1, *shape)
    model.fit(y[: len(Y)], 0.1)
    assert_allclose(model.predict(y, noise)[-1:], model.predict(y[-1:], noise[-1]), atol=1e-4)


@pytest.mark.parametrize("shape", [(8,), (2, 4)])
def test_silent_and_noiseless_rows_are_handled(model, shape):
    y = np.vstack([Y, np.zeros((1, 8))]).reshape(-1, *shape)
    estimate = model.fit(y, 1e-30).predict(y[::-1], 1e-30)
    assert_allclose(estimate, y[::-1], atol=1e-3)


def test_it_is_a_scikit_learn_estimator(model):
    with pytest.raises(NotFittedError):
        model.predict(Y, 0.1)
    state, y = torch.get_rng_state(), Y.copy()
    expected = model.fit(y, 0.1).predict(y, 0.1)
    assert_array_equal(y, Y)
    assert torch.equal(state, torch.get_rng_state())
    assert model.n_features_in_ == 8
    assert_array_equal(clone(model).fit(Y, 0.1).predict(Y, 0.1), expected)
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict(Y, 0.1), expected)


@pytest.mark.parametrize(
    "noise_power", [0, -10, np.nan, np.inf, 10, 1j, "low", None, [0.1, 0.1], np.full(Y.shape, 0.1)]
)
def test_a_bad_noise_power_is_named(model, noise_power):
    with pytest.raises(ValueError, match="noise_power"):
        model.fit(Y, noise_power)
    with pytest.raises(ValueError, match="noise_power"):
        model.fit(Y, 0.1).predict(Y, noise_power)


def test_pure_noise_is_not_mistaken_for_a_bad_noise_power():
    model = MixtureEstimator(1, iterations=1).fit(Y[:, :2], 0.1)
    for row in complex_normal(np.random.default_rng(0), (300, 1, 2)):
        assert np.linalg.norm(model.predict(row, 1.0)) < np.linalg.norm(row)


@pytest.mark.parametrize("y", [Y[0], Y[:1], Y[:, :1], Y.real, Y * np.nan, Y.reshape(-1, 2, 2, 2)])
def test_bad_channels_are_named(model, y):
    with pytest.raises(ValueError, match=r"^y must"):
        model.fit(y, 0.1)


def test_another_array_is_refused(model):
    with pytest.raises(ValueError, match="as in fit"):
        model.fit(Y, 0.1).predict(Y.reshape(-1, 4, 2), 0.1)


@pytest.mark.parametrize(
    "name", ["steps", "batch_entries", "features", "oversampling", "learning_rate", "device"]
)
def test_a_bad_setting_is_named(name):
    with pytest.raises(ValueError, match=name):
        small(**{name: 0}).fit(Y, 0.1)


def test_the_mixture_recovers_a_known_mixture_through_the_noise():
    rng = np.random.default_rng(0)
    covariances = channel_covariance([[-30], [20]], [[1], [1]], 6, spread_deg=8)
    h = draw_channels(covariances, 3000, rng).reshape(-1, 6)[1500:]
    noise = rng.uniform(0.1, 1, len(h))
    model = MixtureEstimator(2, random_state=0).fit(noisy(h, noise[:, None]), noise)
    weights, values, bases = model.mixture_
    learned = model.power_ * ((bases * values[:, None]) @ bases.mH)[weights.argsort()].numpy()
    assert_allclose(weights.sort().values, [1 / 3, 2 / 3], atol=0.02)
    assert_allclose(learned, covariances, atol=0.12)  # four standard errors


def test_one_component_is_the_wiener_filter():
    covariance = channel_covariance([10], [1], 6, spread_deg=10)
    y = noisy(draw_channels(covariance, 20_000, np.random.default_rng(0)), 0.5)
    expected = y[:50] @ np.linalg.solve(covariance + 0.5 * np.eye(6), covariance).T
    model = MixtureEstimator(1, iterations=150).fit(y, 0.5)  # EM finds small eigenvalues slowly
    assert nmse(model.predict(y[:50], 0.5), expected) < -28


def test_normalising_helps_the_mixture_under_path_loss():
    h = simulate_channels(1500, 1, 8, random_state=0).h
    loss = 10 ** np.random.default_rng(0).uniform(-2, 0, (1500, 1))
    y, noise = loss * noisy(h, 0.1), 0.1 * loss[:, 0] ** 2
    models = (MixtureEstimator(8, iterations=8, normalise=n, random_state=0) for n in (False, True))
    raw, normalised = (nmse(m.fit(y, noise).predict(y, noise) / loss, h) for m in models)
    assert normalised < raw - 0.5


def test_a_mixture_too_large_for_memory_is_refused():
    with pytest.raises(ValueError, match="components"):
        MixtureEstimator(64).fit(np.ones((64, 64, 16), dtype=complex), 0.1)
