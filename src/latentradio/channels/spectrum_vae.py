"""The network and the two losses behind `ChannelEstimator` (chapter 17).

Channels `y`, (batch, rows, M), and their spectra are in units of the noise; one axis is one row.
`snr`, (batch, 1, 1), is the SNR that a typical training channel would have in that noise.
"""

import math

import torch
from torch import Tensor, nn

from latentradio.channels.toeplitz import condition, wiener_filter
from latentradio.variational import GaussianLayer

RISK_WEIGHT = 2  # nats for an error of the usual size. With more, the VAE's own draws suffer
STRANGERS = 0.05  # the least share of the risk's examples that are replaced by `strangers`
SHADOWED = 0.2  # the share of the others that are weaker than the network is told


class Block(nn.Module):
    """Each beam hears from its neighbours, and from the mean or the peak along each axis."""

    def __init__(self, width: int, axes: tuple[int, ...], pool: str) -> None:
        super().__init__()
        self.axes, self.pool = axes, pool
        self.near = nn.Conv2d(width, width, (3 if 1 in axes else 1, 3))
        self.far = nn.ModuleList(nn.Linear(width, width, bias=False) for _ in axes)

    def forward(self, x: Tensor) -> Tensor:  # (batch, rows, M, features)
        ring = x
        for axis in self.axes:  # the last beam is next to the first
            ring = torch.cat([ring.narrow(axis, -1, 1), ring, ring.narrow(axis, 0, 1)], axis)
        heard = self.near(ring.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)
        for axis, far in zip(self.axes, self.far, strict=True):
            heard = heard + far(getattr(x, self.pool)(axis, keepdim=True))
        return x + nn.functional.silu(heard)


class Site(nn.Module):
    """Each beam hears from all the others, knowing which is which: a wall ties two angles."""

    def __init__(self, beams: int, width: int) -> None:
        super().__init__()
        self.speak, self.hear = nn.Linear(width, 2), nn.Linear(2, width)
        self.mix = nn.Sequential(nn.Linear(2 * beams, 64), nn.SiLU(), nn.Linear(64, 2 * beams))
        self.mix.get_parameter("2.weight").data *= 0.1  # it starts almost silent

    def forward(self, x: Tensor) -> Tensor:
        said = self.speak(x)
        return x + self.hear(self.mix(said.flatten(1)).view_as(said))


class SpectrumVAE(nn.Module):
    """Periodograms in, two latent values for each beam, and a power spectrum out."""

    def __init__(self, rows: int, m: int, width: int, oversampling: int, refine: bool) -> None:
        super().__init__()
        self.refine, axes = refine, (1, 2) if rows > 1 else (2,)
        self.fine = (oversampling if rows > 1 else 1, oversampling)  # angles to each beam
        taper = torch.outer(torch.signal.windows.cosine(rows), torch.signal.windows.cosine(m))
        windows = torch.stack([taper**k / (taper**k).norm() for k in range(3)])
        self.windows = nn.Parameter(windows, requires_grad=False)
        self.places = nn.Parameter(torch.zeros(2, rows, m, width))  # some angles are likelier
        self.log_prior = nn.Parameter(torch.zeros(4 * rows if rows > 1 else 1, 4 * m))
        self.read, self.lift = nn.Linear(7 * 4 ** len(axes) + 1, width), nn.Linear(2, width)
        self.encoder = nn.Sequential(*(Block(width, axes, p) for p in ["mean", "amax", "mean"]))
        self.encoder.insert(2, Site(rows * m, width))
        self.posterior = GaussianLayer(width, latent=2, log_std=-1.5)
        self.decoder, self.correction = (
            nn.Sequential(Block(width, axes, pool), nn.Linear(width, math.prod(self.fine)))
            for pool in ["mean", "amax"]
        )

    def encode(self, y: Tensor, snr: Tensor) -> Tensor:
        """Features of each beam, from periodograms at four angles a beam under three windows."""
        n, rows, m = y.shape
        beams = torch.fft.fft2(y[:, None] * self.windows, self.log_prior.shape)
        power = beams.real**2 + beams.imag**2
        odds = (power[:, 0] / (1 + snr) + 3 * self.log_prior).flatten(1)  # of a lone path's angle
        lone = (odds.log_softmax(dim=1) / 6).exp().view_as(power[:, :1])  # its root shows the tails
        x = torch.cat([power.log1p() / 2 - 1, 3 * (power / 12).tanh() - 1, 2 * lone], dim=1)
        x = x.reshape(n, 7, rows, -1, m, 4).permute(0, 2, 4, 1, 3, 5).flatten(3)
        x = torch.cat([x, snr.log().expand(n, rows, m)[..., None] / 3], dim=3)
        return self.encoder(self.read(x) + 3 * self.places[0])

    def decode(self, z: Tensor, correction: Tensor | float = 0.0) -> Tensor:
        """The spectrum that z stands for, relative to the power of a typical channel."""
        log_spectrum = self.decoder(self.lift(z) + 3 * self.places[1]) + correction
        spectrum = log_spectrum.clamp(max=30).exp().unflatten(3, self.fine)
        return spectrum.transpose(2, 3).flatten(3).flatten(1, 2)

    def elbo(self, y: Tensor, snr: Tensor) -> Tensor:
        """A lower bound on log p(y), from one draw of z."""
        q = self.posterior(self.encode(y, snr))
        _, log_likelihood = condition(snr * self.decode(q.sample()), y)
        return log_likelihood - q.kl().sum(dim=(1, 2, 3))

    def spectrum(self, y: Tensor, snr: Tensor) -> Tensor:
        """The spectrum to filter y with: that of the posterior mean, corrected if `refine`."""
        features = self.encode(y, snr)
        correction = self.correction(features) if self.refine else 0.0
        return snr * self.decode(self.posterior(features).mean, correction)

    def risk(self, y: Tensor, snr: Tensor) -> Tensor:
        """The squared error of cleaning a noisier copy of y, over what is usual at its SNR."""
        question, answer, kept = recorrupt(y)
        blend, power = strangers(y)
        share = max(STRANGERS, 1 / (len(y) + 1))  # large arrays come in small batches
        strange, shadowed = torch.rand_like(snr) < share, torch.rand_like(snr) < SHADOWED
        shadowed &= y[0].numel() >= 16  # fewer entries cannot tell a shadow from a fade
        question = question.where(~strange, blend + torch.randn_like(y))
        answer, snr = blend.where(strange, answer), power.where(strange, kept * snr)
        lie = torch.rand_like(snr)
        told = snr * 100 ** torch.where(strange, 2 * lie - 1, shadowed * lie)  # up to 20 dB wrong
        error = wiener_filter(self.spectrum(question, told), question) - answer
        usual = 0.03 + snr / (1 + 4 * snr)  # all of a weak channel is lost, or some noise is kept
        return error.abs() ** 2 / (usual + ~strange * kept / (1 - kept))  # and the answer's noise

    def loss(self, y: Tensor, snr: Tensor) -> Tensor:
        """Minus the ELBO for each entry. If `refine`, three rows in four score the risk instead."""
        if not self.refine:
            return -self.elbo(y, snr).sum() / y.numel()
        k = math.ceil(len(y) / 4)
        risk = RISK_WEIGHT * self.risk(y[k:], snr[k:]).sum()
        return (risk - self.elbo(y[:k], snr[:k]).sum()) / y.numel()


def mean_power(y: Tensor) -> Tensor:
    """The mean power of each noisy channel, taken to be at least that of its noise."""
    return (y.real**2 + y.imag**2).mean(dim=(-2, -1), keepdim=True).clamp(min=1)


def recorrupt(y: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Two copies of each channel with independent noise, and the share of its SNR that is kept."""
    span = 15 * mean_power(y)  # this much noise would leave an SNR near -13 dB
    kept = 0.8 / span ** torch.rand_like(span)
    extra = (1 - kept).sqrt() * torch.randn_like(y)
    question = kept.sqrt() * y + extra  # its noise has unit power again
    answer = kept.sqrt() * y - extra * kept / (1 - kept)
    return question, answer, kept


def strangers(y: Tensor) -> tuple[Tensor, Tensor]:
    """Unfamiliar channels, each a blend of three rows of y and a white one, and their powers."""
    parts = torch.stack([y, y.roll(1, dims=0), y.roll(2, dims=0), torch.randn_like(y)])
    own = mean_power(parts)
    scores = torch.randn_like(own)
    scores[3] += 1  # the white part leads about half of the blends
    shares = (8 * torch.rand_like(own[0]) * scores).softmax(dim=0)
    power = 10 ** (7 * torch.rand_like(own[0]) ** 1.5 - 1.5)  # from -15 to 55 dB, often weak
    return ((power * shares / own).sqrt() * parts).sum(dim=0), power
