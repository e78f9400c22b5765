"""A VAE that learns from noisy channels alone, and then cleans them (chapter 17)."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted
from torch import Tensor
from torch.types import Device

from latentradio.channels.pilots import MAX_SNR, check_pilots
from latentradio.channels.spectrum_vae import SpectrumVAE, mean_power
from latentradio.channels.toeplitz import wiener_filter
from latentradio.checks import check_count
from latentradio.runtime import Seed
from latentradio.training import seeded, train
from latentradio.variational import GaussianPosterior


@dataclass(eq=False, repr=False, kw_only=True)  # writes the __init__ that scikit-learn expects
class ChannelEstimator(BaseEstimator):
    """Clean noisy channels with a VAE that has only ever seen noisy channels.

    `y` is (n, M) or (n, A, B), at any scale, and each axis is evenly spaced: antennas in a line,
    or subcarriers. `noise_power` is that of one entry: a number, or one for each row.

    Parameters
    ----------
    steps, batch_entries, learning_rate
        The length of training, whatever n is; the entries of y in a batch; the size of a step.
    features : int
        The width of the network.
    oversampling : int
        The angles of the spectrum to each beam. 1 makes the covariance circulant, not Toeplitz.
    refine : bool
        Also learn a correction that lowers the squared error, and guards against unfamiliar
        channels. Without it this is a plain VAE, read at its posterior mean, whose
        `sample` is somewhat more faithful.
    random_state : int or numpy.random.Generator, optional
    device : "cpu" or "cuda"

    Examples
    --------
    >>> from latentradio import simulate_channels
    >>> y = simulate_channels(256, paths=3, snr_db=10, random_state=0).h
    >>> ChannelEstimator(steps=4).fit(y, noise_power=0.1).predict(y, noise_power=0.1).shape
    (256, 32)
    """

    steps: int = 800
    batch_entries: int = 4096
    learning_rate: float = 1e-2
    features: int = 32
    oversampling: int = 4
    refine: bool = True
    random_state: Seed = None
    device: str = "cpu"

    def fit(self, y: ArrayLike, noise_power: ArrayLike) -> Self:
        """Train on noisy channels."""
        for name in ["steps", "batch_entries", "features", "oversampling"]:
            check_count(name, getattr(self, name))
        y, noise, power = check_pilots(y, noise_power, min_rows=2)
        rng = np.random.default_rng(self.random_state)
        batch = max(4, self.batch_entries // y[0].size)
        used = rng.permutation(len(y))[: self.steps * batch]  # training would reach no more
        y, noise, power = y[used], noise[used], power[used]
        signal = np.maximum(np.median(power - noise), np.median(noise) / 100)
        with seeded(rng, self.device):
            u, snr = _inputs(y, noise, signal, self.device)
            _, rows, m = u.shape
            network = SpectrumVAE(rows, m, self.features, self.oversampling, self.refine)
            network.to(self.device, memory_format=torch.channels_last)  # type: ignore
            self.history_ = train(
                network,
                network.loss,
                [u, snr],
                epochs=round(self.steps / math.ceil(len(y) / batch)),
                batch_size=batch,
                learning_rate=self.learning_rate,
                clip=1.0,
                muon=True,
            )
            with torch.no_grad():  # what `sample` needs: some posteriors, and the power of each
                some = slice(2**17 // y[0].size + 1)
                self.posteriors_ = network.posterior(network.encode(u[some], snr[some]))
                decoded = network.decode(self.posteriors_.sample()).mean(dim=(1, 2)).cpu().numpy()
        units = snr[some].flatten().cpu().numpy() * noise[some]
        self.units_ = units * max(np.mean(power - noise), signal / 100) / np.mean(units * decoded)
        self.network_, self.power_ = network, signal
        self.shape_, self.n_features_in_ = y.shape[1:], y.shape[1]
        return self

    def predict(self, y: ArrayLike, noise_power: ArrayLike) -> np.ndarray:
        """The estimate of each channel, like `y`. Above an SNR of 60 dB it is `y` itself."""
        check_is_fitted(self)
        y, noise, power = check_pilots(y, noise_power, self.shape_)
        estimate, gain = y.copy(), np.sqrt(noise) * (noise > power / MAX_SNR)
        for rows, u, spectrum in self._spectra(y, noise):
            estimate[rows] -= self._outputs(u - wiener_filter(spectrum, u), gain[rows])
        return estimate

    def spectrum(self, y: ArrayLike, noise_power: ArrayLike) -> np.ndarray:
        """The spectrum that `predict` filters each channel with, in the order of the FFT.

        Each axis is `oversampling` times as long as y's. The mean is the power of one entry.
        """
        check_is_fitted(self)
        y, noise, _ = check_pilots(y, noise_power, self.shape_)
        return np.concatenate([self._outputs(s, noise[r]) for r, _, s in self._spectra(y, noise)])

    def sample(self, n: int, random_state: Seed = None) -> np.ndarray:
        """Draw `n` new channels without noise, with the mean power of the training channels.

        z comes from the aggregate posterior: the pooled posteriors of some training channels.
        """
        check_is_fitted(self)
        check_count("n", n)
        draws, (count, rows, m, _) = [], self.posteriors_.mean.shape
        with seeded(random_state, self.network_.places.device), torch.no_grad():
            for chosen in torch.randint(count, (n,)).split(2**14 // (rows * m) + 1):
                q = GaussianPosterior(*(part[chosen] for part in self.posteriors_))
                spectrum = self.network_.decode(q.sample())
                waves = spectrum.sqrt() * torch.randn_like(spectrum, dtype=torch.cdouble)
                h = torch.fft.ifft2(waves, norm="ortho")[:, :rows, :m]
                draws.append(self._outputs(h, np.sqrt(self.units_[chosen.numpy()])))
        return np.concatenate(draws)

    @torch.no_grad()
    def _spectra(self, y: np.ndarray, noise: np.ndarray) -> Iterator[tuple[slice, Tensor, Tensor]]:
        size = 2**14 // y[0].size + 1
        for start in range(0, len(y), size):
            rows = slice(start, start + size)
            u, snr = _inputs(y[rows], noise[rows], self.power_, self.network_.places.device)
            yield rows, u, self.network_.spectrum(u, snr)

    def _outputs(self, x: Tensor, scale: np.ndarray) -> np.ndarray:
        """Scale each row of x, and give it the axes of y again."""
        array = x.cpu().numpy() * scale[:, None, None]
        if len(self.shape_) == 1:
            return array[:, 0]
        return array.mT if self.shape_[0] > self.shape_[1] else array


def _inputs(
    y: np.ndarray, noise: np.ndarray, signal: float, device: Device
) -> tuple[Tensor, Tensor]:
    """y in units of the noise with its longer axis last; the usual SNR, as far as y allows it."""
    noise = noise[:, None, None]
    u = torch.tensor(np.atleast_3d(y) / np.sqrt(noise), dtype=torch.cfloat, device=device)
    received = mean_power(u)
    snr = torch.tensor(signal / noise).to(received).clamp(received / 100, 10 * received)
    return u.mT if u.shape[1] > u.shape[2] else u, snr
