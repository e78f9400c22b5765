# %% [markdown]
# # 17 Estimating a channel
#
# A base station can point a beam at a phone only if it knows the channel, and it learns the channel
# from a short, noisy measurement. A cleaner estimate means a better beam, or the same beam for less
# of the phone's battery. So far our VAE has drawn pictures. Here it goes to work on this problem,
# as in the paper's own sequel, [Baur et al., 2024](references.md).
#
# There is a catch: a base station has never seen a clean channel, so it has no right answers to
# train on. We shall learn from noisy measurements alone, and come close to the best estimate that
# is possible.
#
# You need the covariance of [chapter 01](01-channel-model.ipynb), its circulant approximation from
# [chapter 02](02-toeplitz-to-diagonal.ipynb), and the bound of
# [chapter 04](04-evidence-lower-bound.ipynb). All channels here are simulated. The chapter trains
# six small networks, and runs in two to three minutes.

# %% tags=["imports"]
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import torch

from latentradio import ChannelEstimator, channel_covariance, simulate_channels
from latentradio.book import (
    COLOURS,
    PALETTE,
    Claim,
    Series,
    check_answer,
    claims_table,
    explore,
    say,
    show,
    show_source,
    size,
    sweep,
    table,
    use_style,
)
from latentradio.channels.mixture import MixtureEstimator, e_step, m_step
from latentradio.channels.model import (
    complex_normal,
    draw_channels,
    hermitian_toeplitz,
    steering_vector,
)
from latentradio.channels.spectrum_vae import SpectrumVAE, recorrupt
from latentradio.channels.toeplitz import condition, durbin, wiener_filter

use_style()

# %% tags=["settings"]
SEED = 0
M = 32  # antennas at the base station
PATHS = 3
TRAINING_SNR_DB = (-10, 30)  # each training channel has its own SNR, uniform in this range
DATA_SNR_DB = 0  # at one antenna, when the beam carries data
USER_ANTENNAS = 16  # in the section on two axes
COMPONENTS = size(full=64, quick=8)  # of the mixture
TRAINING = size(full=40_000, quick=800)  # channels
TEST = size(full=2_000, quick=60)
STEPS = size(full=800, quick=6)  # of each network's training

# %% [markdown] tags=["slide"]
# ## A beam is only as good as the channel estimate
#
# - The phone sends a known pilot, and the array hears it in noise.
# - A cleaner estimate buys rate, or saves the phone's power.
# - Nobody has clean channels to train on.
#
# Notes: The question for today is how close we can come to the best possible estimate when all we
# have ever seen is noisy measurements. Every channel in this lecture is simulated.

# %% [markdown]
# ## Pilots and least squares
#
# The phone sends a **pilot**, a symbol that both ends know. Each antenna receives the pilot times
# its entry of $\mathbf{h}$, plus noise. Dividing by the pilot leaves
#
# $$
# \mathbf{y} = \mathbf{h} + \mathbf{n}, \qquad
# \mathbf{n} \sim \mathcal{N}_\mathbb{C}(\mathbf{0}, \sigma^2 \mathbf{I}). \tag{17.1}
# $$
#
# Our channels have unit power at each antenna, so the SNR is $1/\sigma^2$. A receiver can measure
# its own noise, so we take $\sigma^2$ as known. We judge an estimate $\hat{\mathbf{h}}$ by its
# **normalised mean squared error**, in decibels:
#
# $$
# \mathrm{NMSE} = \frac{\mathrm{E}\lVert \hat{\mathbf{h}} - \mathbf{h} \rVert^2}
# {\mathrm{E}\lVert \mathbf{h} \rVert^2}. \tag{17.2}
# $$
#
# Two estimates cost nothing. **Least squares** answers $\mathbf{y}$, and its NMSE is $\sigma^2$.
# Answering zero scores 0 dB, which is the better of the two when the SNR is negative.

# %%
rng = np.random.default_rng(SEED)


def receive(h, snr_db):  # Eq. (17.1), with one SNR for all channels or one for each
    noise_power = 10 ** (-np.asarray(snr_db) / 10)
    return h + (complex_normal(rng, h.shape).T * np.sqrt(noise_power)).T, noise_power


def nmse(estimate, h):  # Eq. (17.2)
    return 10 * np.log10(np.mean(abs(estimate - h) ** 2) / np.mean(abs(h) ** 2))


# %% [markdown] tags=["slide"]
# ## Least squares keeps all of the noise
#
# {{equation 17.1}}
#
# {{equation 17.2}}
#
# Answering $\mathbf{y}$ scores $\sigma^2$. Answering zero scores 0 dB.
#
# Notes: These two estimates are free, and anything that we build must never lose to either.

# %% [markdown]
# To do better we must know something about $\mathbf{h}$. The figure shows what there is to know.

# %% tags=["hide-input"]
sines = np.linspace(-1, 1, 161)
beams = steering_vector(np.rad2deg(np.arcsin(sines)), M) * np.hanning(M + 2)[1:-1]
beams /= np.linalg.norm(beams, axis=1, keepdims=True)


def beam_power_db(C):  # the mean power in a Hann-windowed beam at each angle
    return 10 * np.log10(np.sum(beams.conj() @ C * beams, axis=1).real.clip(1e-9))


C_user = channel_covariance([-35, 10, 22], [0.5, 0.35, 0.15], M)
everyone = np.arange(-89.5, 90)
C_all = channel_covariance(everyone, np.full(180, 1 / 180), M)
fig, ax = plt.subplots(figsize=(7.2, 3))
own = beam_power_db(C_user)
ax.plot(sines, own, color=COLOURS["truth"], label="one user")
ax.fill_between(sines, 0, own, where=own > 0, color=COLOURS["truth"], alpha=0.15, interpolate=True)
ax.plot(sines, beam_power_db(C_all), color=COLOURS["linear"], label="average of all users")
ax.axhline(0, color=COLOURS["least squares"], ls="--", label="noise at an SNR of 0 dB")
ax.set(xlabel=r"direction, $\sin\theta$", ylabel="power in a beam (dB)", xlim=(-1, 1))
ax.set(ylim=(-25, 15))
fig.legend(loc="outside upper center", ncols=3)
show(
    fig,
    "Noise comes equally from all directions, and one user's power from a few. Only the shaded "
    "directions hold more signal than noise.",
    alt="Power against direction. One user's curve has three peaks above a flat noise line and "
    "deep valleys below it. The average of all users is nearly flat.",
)

# %% [markdown] tags=["slide"]
# ## Noise is everywhere, but one user is not
#
# {{figure}}
#
# Keep the shaded directions, and most of the noise is gone.
#
# Notes: The catch is the orange curve. Averaged over users, power comes from everywhere, so we
# must find each user's directions from the very pilot that we want to clean.

# %% [markdown]
# ## If we knew the covariance
#
# Keep the directions in which the user is louder than the noise, turn the others down, and most of
# the noise is gone. Let us make that exact. For any estimate, split the error at the **conditional
# mean** $\mathbf{m} = \mathrm{E}[\mathbf{h} \mid \mathbf{y}]$. Given $\mathbf{y}$, the part
# $\mathbf{h} - \mathbf{m}$ averages to zero and the other part is fixed, so the cross term
# vanishes:
#
# $$
# \mathrm{E}\lVert \hat{\mathbf{h}} - \mathbf{h} \rVert^2
# = \mathrm{E}\lVert \hat{\mathbf{h}} - \mathbf{m} \rVert^2
# + \mathrm{E}\lVert \mathbf{m} - \mathbf{h} \rVert^2. \tag{17.3}
# $$
#
# Only the first term depends on us. So nothing beats the conditional mean.
#
# Suppose that $\mathbf{h} \sim \mathcal{N}_\mathbb{C}(\mathbf{0}, \mathbf{C})$. Independent
# covariances add, so $\mathbf{y}$ has covariance $\mathbf{K} = \mathbf{C} + \sigma^2\mathbf{I}$.
# Look for a matrix $\mathbf{W}$ whose error is uncorrelated with $\mathbf{y}$:
# $\mathrm{E}[(\mathbf{h} - \mathbf{W}\mathbf{y})\mathbf{y}^\mathsf{H}]
# = \mathbf{C} - \mathbf{W}\mathbf{K} = \mathbf{0}$. Uncorrelated Gaussians are independent, so
# that error has mean zero whatever $\mathbf{y}$ is, and a covariance that does not depend on it:
#
# $$
# \begin{aligned}
# \mathrm{E}[\mathbf{h} \mid \mathbf{y}] &= \mathbf{W}\mathbf{y}, \qquad
# \mathbf{W} = \mathbf{C} (\mathbf{C} + \sigma^2\mathbf{I})^{-1}, \\
# \mathrm{Cov}[\mathbf{h} \mid \mathbf{y}] &= \mathbf{C} - \mathbf{W}\mathbf{C}
# = \sigma^2 \mathbf{W}.
# \end{aligned} \tag{17.4}
# $$
#
# This is the **Wiener filter**. Along an eigenvector of $\mathbf{C}$ with eigenvalue $\lambda$ it
# multiplies by $\lambda / (\lambda + \sigma^2)$: nearly one on the peaks of our figure, and nearly
# zero in its valleys.


# %%
def wiener(C, y, noise_power):  # Eq. (17.4), with one covariance for each row of y
    return (C @ np.linalg.solve(C + noise_power * np.eye(M), y[..., None]))[..., 0]


test = simulate_channels(TEST, PATHS, M, random_state=rng)
C_true = channel_covariance(test.angles_deg, test.gains, M)
y_test, _ = receive(test.h, 0)

# %% tags=["hide-input"]
say(
    f"At an SNR of 0 dB, least squares has an NMSE of {nmse(y_test, test.h):.1f} dB. The Wiener "
    f"filter reaches {nmse(wiener(C_all, y_test, 1), test.h):.1f} dB with the average covariance, "
    f"and {nmse(wiener(C_true, y_test, 1), test.h):.1f} dB with each user's own."
)

# %% [markdown] tags=["slide"]
# ## With a known covariance, filter by Wiener
#
# {{equation 17.4}}
#
# {{said}}
#
# Notes: Nothing beats the conditional mean, and for a Gaussian it is linear. Derive W by asking
# that the error be uncorrelated with y. Each eigenvector is scaled by its share of signal.

# %% [markdown] tags=["slide", "question"]
# ## Why does the average covariance gain so little?
#
# It is exactly right for the population, and its filter is the best linear one.
#
# Notes: Users stand in every direction, so the average is nearly white and the filter only turns
# down the volume. The channel is Gaussian given its paths, but not Gaussian over all users, so the
# best estimate is not linear.

# %% [markdown]
# One covariance for everyone gives the **linear estimator**, which can do little more than turn
# the volume down. Each user's own covariance gives a **bound** that no receiver can reach, because
# it is never told the paths.
#
# ## When the covariance is hidden
#
# Let $\mathbf{z}$ stand for whatever decides the covariance. Given $\mathbf{z}$, Eq. (17.4) holds.
# So average it over what $\mathbf{y}$ tells us about $\mathbf{z}$:
#
# $$
# \begin{aligned}
# \mathrm{E}[\mathbf{h} \mid \mathbf{y}]
# &= \int p(\mathbf{z} \mid \mathbf{y}) \, \mathbf{W}(\mathbf{z}) \, \mathbf{y}
#    \, \mathrm{d}\mathbf{z}, \\
# p(\mathbf{z} \mid \mathbf{y}) &\propto p(\mathbf{z}) \,
# \mathcal{N}_\mathbb{C}\big(\mathbf{y}; \mathbf{0}, \mathbf{C}(\mathbf{z})
# + \sigma^2\mathbf{I}\big).
# \end{aligned} \tag{17.5}
# $$
#
# The pilot is used twice: to choose the filter, and as its input. With one path, $\mathbf{z}$ is a
# single angle, and we can do the integral on a grid. In each candidate's eigenvectors the Gaussian
# is diagonal, as in Eq. (5.3).


# %%
def exact_mean(y, noise_power):  # Eq. (17.5) for one path, with a candidate at every degree
    values, bases = np.linalg.eigh(channel_covariance(everyone[:, None], np.ones((180, 1)), M))
    x, variance = y @ bases.conj(), values[:, None] + noise_power  # (angles, n, M)
    surprise = np.sum(abs(x) ** 2 / variance + np.log(variance), axis=2, keepdims=True)
    posterior = np.exp(surprise.min(axis=0) - surprise)
    filtered = (values[:, None] / variance * x) @ bases.mT
    return np.sum(posterior * filtered, axis=0) / posterior.sum(axis=0)


# %% [markdown] tags=["slide"]
# ## A hidden covariance means averaging filters
#
# {{equation 17.5}}
#
# The pilot chooses the filter, and is then filtered.
#
# Notes: Every estimator in the rest of the lecture approximates this integral. For one path we can
# do it on a grid of angles, which gives us an exact answer to check against.

# %% [markdown]
# That will be our yardstick. But it needs the simulator's formulae, which the real world does not
# supply. We must learn the candidates from data.
#
# ## A mixture, fitted by EM
#
# Let $\mathbf{z}$ be a label $k$ with a few dozen values, each with a weight $\pi_k$ and a
# covariance $\mathbf{C}_k$. This is a **mixture of Gaussians**, and Eq. (17.5) becomes a sum
# ([Koller et al., 2022](references.md)). To fit it, treat both $k$ and the clean channel as latent,
# and write the bound of Eq. (4.6) for each training pilot $\mathbf{y}_i$:
#
# $$
# \begin{aligned}
# \mathcal{L} = \sum_i \mathrm{E}_{q_i(k, \mathbf{h})} \big[
# &\log p(\mathbf{y}_i \mid \mathbf{h}) + \log \pi_k \\
# &+ \log \mathcal{N}_\mathbb{C}(\mathbf{h}; \mathbf{0}, \mathbf{C}_k)
# - \log q_i(k, \mathbf{h}) \big].
# \end{aligned} \tag{17.6}
# $$
#
# **Expectation-maximisation** (EM) raises this bound in $q$ and in the parameters by turns.
#
# **The E step** fixes the parameters. By Eq. (4.7) the best $q_i$ is the posterior, which we know
# exactly: Eq. (17.5) gives the **responsibility** $r_{ik} = p(k \mid \mathbf{y}_i)$, and given $k$
# the channel is the Gaussian of Eq. (17.4). The gap closes, and the bound touches the evidence.
#
# **The M step** fixes $q$. Write $N_k = \sum_i r_{ik}$, and $\mathbf{S}_k$ for the mean of
# $\mathbf{h}\mathbf{h}^\mathsf{H}$ under $q$ within component $k$. The terms that hold its
# parameters are
# $N_k [\log\pi_k - \log\det\mathbf{C}_k - \operatorname{tr}(\mathbf{C}_k^{-1}\mathbf{S}_k)]$.
# Their derivative in $\mathbf{C}_k^{-1}$ is $N_k(\mathbf{C}_k - \mathbf{S}_k)$, which vanishes at
# $\mathbf{S}_k$. In $\pi_k$ it is $N_k / \pi_k$, which must be the same for all $k$, since the
# weights have a fixed sum. So, for $n$ pilots,
#
# $$
# \pi_k = \frac{N_k}{n}, \qquad
# \mathbf{C}_k = \frac{1}{N_k} \sum_i r_{ik} \big( \hat{\mathbf{h}}_{ik}
# \hat{\mathbf{h}}_{ik}^\mathsf{H} + \sigma_i^2 \mathbf{W}_{ik} \big), \tag{17.7}
# $$
#
# with $\hat{\mathbf{h}}_{ik} = \mathbf{W}_{ik}\mathbf{y}_i$. The last term puts back the power that
# filtering took away. The code works in each covariance's eigenvectors, where $\mathbf{W}$ is
# diagonal.

# %%
show_source(e_step, m_step)

# %% [markdown] tags=["slide"]
# ## EM fits a mixture by climbing the ELBO
#
# Learn a few dozen covariances $\mathbf{C}_k$, with weights $\pi_k$.
#
# E step: set $q$ to the posterior, so that the bound touches the evidence.
#
# M step: hold $q$, and maximise over the weights and covariances.
#
# {{equation 17.7}}
#
# Notes: The latent variables are the label k and the clean channel. The responsibility r is the
# posterior of the label. The last term is the posterior covariance: leave it out, and every round
# shrinks the covariances further. The evidence can only rise. The weakness is one of counting:
# there are thousands of ways to place three paths, so each component must blur many users.

# %% [markdown]
# The M step raises a bound that touched the evidence, so the evidence cannot fall. Let us check,
# on a small mixture with a random start. We also make our training set, and keep only its noisy
# pilots.


# %%
def training_pilots(h):
    return receive(h, rng.uniform(*TRAINING_SNR_DB, len(h)))


pilots = training_pilots(simulate_channels(TRAINING, PATHS, M, random_state=rng).h)
y, noise = torch.tensor(pilots[0][:200]), torch.tensor(pilots[1][:200, None])


def log_evidence(weights, C):  # from the definition, sharing nothing with e_step
    K = C[:, None] + noise[..., None] * torch.eye(M)
    fit = (y.conj() * torch.linalg.solve(K, y[None, ..., None])[..., 0]).real.sum(dim=2)
    return (weights.log()[:, None] - fit - (np.pi * K).logdet().real).logsumexp(0).mean().item()


# %%
weights, evidence = torch.full((3,), 1 / 3), []
C = torch.tensor(channel_covariance(rng.uniform(-60, 60, (3, 1)), np.ones((3, 1)), M, 30))
for _ in range(6):
    evidence.append(log_evidence(weights, C))
    values, bases = torch.linalg.eigh(C)
    r = e_step(y, noise, weights, values, bases)
    sums = [m_step(y, noise, r[k, :, None], values[k], bases[k]) for k in range(3)]
    weights, C = r.mean(dim=1), torch.stack(sums) / r.sum(dim=1)[:, None, None]  # Eq. (17.7)
say("The log evidence of a pilot, round by round: " + ", ".join(f"{e:.1f}" for e in evidence) + ".")

# %% [markdown]
# `MixtureEstimator` runs this loop from a better start. Its weakness is one of counting. With 32
# resolvable directions there are about 5,000 ways to place three paths, so each of 64 components
# must blur many users together.
#
# ## An infinite mixture
#
# So let $\mathbf{z}$ be continuous, with a standard Gaussian prior, and let a decoder turn it into
# a covariance. Now the E step has no formula, and an encoder $q(\mathbf{z} \mid \mathbf{y})$ must
# stand in for it: we have a VAE. The clean channel can still be integrated out, since
# $\mathbf{y}$ given $\mathbf{z}$ has covariance
# $\mathbf{K} = \mathbf{C}(\mathbf{z}) + \sigma^2\mathbf{I}$. Put that Gaussian into Eq. (4.8):
#
# $$
# \begin{aligned}
# \mathcal{L} = {}& \mathrm{E}_q\big[ -\log\det(\pi\mathbf{K})
# - \mathbf{y}^\mathsf{H} \mathbf{K}^{-1} \mathbf{y} \big] \\
# &- \mathrm{KL}\big( q(\mathbf{z} \mid \mathbf{y}) \Vert p(\mathbf{z}) \big).
# \end{aligned} \tag{17.8}
# $$
#
# No clean channel appears. The known $\sigma^2\mathbf{I}$ accounts for the noise, which leaves
# $\mathbf{C}(\mathbf{z})$ to account for the channel.
#
# How should a network describe a covariance? Ours outputs a positive **spectrum** $s_g$ at $G$
# directions, equally spaced in $\sin\theta$, and we replace the integral of Eq. (1.3) by a sum:
#
# $$
# \mathbf{C}(\mathbf{z}) = \frac{1}{G} \sum_{g=0}^{G-1} s_g(\mathbf{z}) \,
# \mathbf{a}_g \mathbf{a}_g^\mathsf{H}, \qquad [\mathbf{a}_g]_m = e^{j 2\pi g m / G}. \tag{17.9}
# $$
#
# With $G = M$ this matrix is **circulant**, which is the published design. It is cheap, since the
# DFT makes it diagonal. But chapter 02 showed that a path between two beams leaks into all of them,
# and a diagonal filter must either lose that leaked power or let in the noise that lies with it.
# With $G = 4M$ the matrix is **Toeplitz**, like the true one, and can put a path between the beams.

# %% [markdown] tags=["slide"]
# ## A VAE is a mixture with no end of components
#
# {{equation 17.8}}
#
# With $\mathbf{K} = \mathbf{C}(\mathbf{z}) + \sigma^2\mathbf{I}$, this needs noisy pilots only.
#
# Notes: The encoder stands in for the E step, and a gradient step for the M step. The noise is in
# the likelihood, so the decoder has no reason to model it.

# %% [markdown] tags=["slide"]
# ## The decoder draws a spectrum
#
# {{equation 17.9}}
#
# - $G = M$: circulant, the published design. Paths between beams leak.
# - $G = 4M$: Toeplitz, like the true covariance.
#
# Notes: Any positive spectrum gives a valid covariance. The only change from the published design
# is the number of directions. Recall the leakage of chapter 02.

# %% tags=["hide-input"]
fig, ax = plt.subplots(figsize=(7.2, 2.7))
boxes = {
    "pilot": (0.3, 1, "pilot\n$\\mathbf{y}$"),
    "encoder": (2.1, 1, "encoder, on\nperiodograms"),
    "z": (3.9, 1, "$q(\\mathbf{z}\\mid\\mathbf{y})$"),
    "decoder": (5.4, 1, "decoder:\nspectrum"),
    "elbo": (7.7, 1.9, "at a draw of $\\mathbf{z}$:\nthe ELBO"),
    "filter": (7.7, 0.1, "at the mean of $\\mathbf{z}$:\nWiener filter, $\\hat{\\mathbf{h}}$"),
    "correction": (3.9, 0.1, "correction"),
}
drawn = {}
for name, (across, up, text) in boxes.items():
    edge = COLOURS["ours"] if name in ("encoder", "decoder", "correction") else COLOURS["paper"]
    frame = dict(boxstyle="round,pad=0.4", fc="white", ec=edge, lw=1.6)
    drawn[name] = ax.text(across, up, text, ha="center", va="center", bbox=frame)
links = "pilot encoder,encoder z,z decoder,decoder elbo,decoder filter,encoder correction"
for a, b in map(str.split, [*links.split(","), "correction filter"]):
    arrow = dict(
        arrowstyle="->", patchA=drawn[a].get_bbox_patch(), patchB=drawn[b].get_bbox_patch()
    )
    ax.annotate("", boxes[b][:2], boxes[a][:2], arrowprops=arrow)
ax.set(xlim=(-0.3, 9), ylim=(-0.5, 2.5))
ax.axis("off")
show(
    fig,
    "The estimator. The three coloured boxes are learned. The upper branch trains the VAE, and the "
    "lower one cleans a pilot.",
    alt="A block diagram: pilot, encoder, posterior, decoder. The decoder feeds the ELBO and a "
    "Wiener filter. A correction runs from the encoder to the filter.",
)

# %% [markdown] tags=["slide"]
# ## One pass turns a pilot into its own filter
#
# {{figure}}
#
# The networks are convolutions along the angle.
#
# Notes: A path looks much the same at every angle, so the same weights serve all beams. We come to
# the correction in a moment.

# %% [markdown]
# A path looks much the same at any angle, so the networks are convolutions along the beams, with
# two latent values for each beam. The encoder reads **periodograms**, the pilot's power in each
# direction. We divide every pilot by $\sigma$, so that the noise has unit power, and one model
# serves any scale and any SNR. In those units a typical channel has power `snr`, which multiplies
# the decoder's output.
#
# A real site is not the same at every angle: users crowd its streets, and one wall echoes them all.
# The mixture learns that for nothing, so we give the VAE the means too. Each beam has a learned
# bias, and one small dense layer lets all the beams talk to each other. The encoder also reads the
# posterior that Eq. (17.5) would give if there were only one path, under a learned prior on its
# angle. That is roughly a softmax of the periodogram.

# %%
show_source(SpectrumVAE.elbo, SpectrumVAE.spectrum)

# %% [markdown]
# Given a spectrum, `condition` returns both the estimate of Eq. (17.4) and the log-likelihood in
# Eq. (17.8). It never forms a matrix, so we check it against the formulae.

# %%
s, y = rng.exponential(size=4 * M) ** 3, y_test[0]
C = hermitian_toeplitz(np.fft.ifft(s)[:M])  # Eq. (17.9)
K = C + np.eye(M)
direct = -np.linalg.slogdet(np.pi * K)[1] - np.vdot(y, np.linalg.solve(K, y)).real
estimate, fast = condition(torch.tensor(s)[None, None], torch.tensor(y)[None, None])
mismatch = max(abs(fast.item() - direct), abs(estimate.numpy() - wiener(C, y, 1)).max())
say(f"The two ways differ by at most {mismatch:.0e}.")

# %% [markdown] tags=["detour"]
# **How a Toeplitz matrix is solved quickly.**
#
# Predict each antenna's signal from those before it. The errors are independent, so
# $\log\det\mathbf{K}$ is the sum of their log variances. Since $\mathbf{K}$ looks the same from
# every antenna, each predictor follows from the last in about $M$ operations. This is the
# Levinson-Durbin recursion ([Stoica and Moses, 2005](references.md)). The last predictor determines
# all of $\mathbf{K}^{-1}$, which a few FFTs then apply. The gradient of the log-likelihood in $s_g$
# is $(|\mathbf{a}_g^\mathsf{H}\mathbf{K}^{-1}\mathbf{y}|^2 -
# \mathbf{a}_g^\mathsf{H}\mathbf{K}^{-1}\mathbf{a}_g)/G$: the whitened power seen in that
# direction, less the power expected there.

# %% tags=["detour"]
show_source(durbin)

# %% [markdown]
# ## A correction, still without clean channels
#
# The **plain VAE** replaces the average of Eq. (17.5) by one filter, that of the posterior mean.
# This is a guess, and the ELBO never scores it. We would like to train a small correction to the
# log spectrum on the squared error itself, but that seems to need $\mathbf{h}$.
#
# It does not ([Pang et al., 2021](references.md)). Draw noise $\mathbf{w}$ of our own, as strong as
# $\mathbf{n}$, and make a question $\mathbf{y}_1 = \mathbf{y} + \alpha\mathbf{w}$ and an answer
# $\mathbf{y}_2 = \mathbf{y} - \mathbf{w}/\alpha$. Their noises have covariance
# $\sigma^2\mathbf{I} - \sigma^2\mathbf{I} = \mathbf{0}$, so they are independent. The cross term
# vanishes once more, and for any estimator $f$,
#
# $$
# \mathrm{E}\lVert f(\mathbf{y}_1) - \mathbf{y}_2 \rVert^2
# = \mathrm{E}\lVert f(\mathbf{y}_1) - \mathbf{h} \rVert^2
# + M\sigma^2 (1 + \alpha^{-2}). \tag{17.10}
# $$
#
# We can compute the left side, and it differs from the true error by a constant. A random $\alpha$
# also shows the network SNRs below those of its data. In the code, `kept` is $1/(1 + \alpha^2)$,
# and both copies are rescaled so that the question's noise has unit power.

# %%
show_source(recorrupt)

# %% [markdown] tags=["slide", "question"]
# ## Can we train on an error that we cannot see?
#
# We have one noisy pilot of each channel, and a random number generator.
#
# Can we make two copies whose noises are independent?
#
# Notes: Yes. Add our own noise to one copy and subtract it from the other. The shared noise
# correlates the copies positively and ours negatively, and the two cancel.

# %% [markdown] tags=["slide"]
# ## One noisy copy can mark the other
#
# $\mathbf{y}_1 = \mathbf{y} + \alpha\mathbf{w}$ and $\mathbf{y}_2 = \mathbf{y} - \mathbf{w}/\alpha$
# have independent noise, so
#
# {{equation 17.10}}
#
# Part of each batch trains on this error, and the rest on the ELBO.
#
# Notes: The constant does not affect the gradient. A few of these examples are swapped for random
# blends of channels, so that the network also meets channels unlike its own.

# %% [markdown]
# `ChannelEstimator` spends a quarter of each batch on the ELBO and the rest on this error. Each
# error is divided by its usual size at that SNR, since we judge in decibels, and weak pilots would
# otherwise hardly count. There are also two precautions:
#
# - A model that has only met a few paths will filter away any more. So one question in twenty, or
#   more for a large array, is swapped for a **stranger**: a random blend of three pilots and white
#   noise, at a random power.
# - A model that expects a strong channel will find one in the noise. So one question in five
#   is told an `snr` that is up to 20 dB too high, as if its user had stepped behind a building.

# %% [markdown] tags=["detour"]
# **Why the optimiser is not Adam.**
#
# Neighbouring angles of a periodogram are near copies of each other, so a layer's gradient is large
# in a few directions and tiny in the rest. The tiny ones hold the fine detail of where a path is.
# Adam rescales each weight, which cannot help a direction that many weights share. Muon
# ([Jordan et al., 2024](references.md)) takes a layer's averaged gradient as a matrix, and steps
# along it with its singular values all set near one. It runs in the training loop of chapter 05.

# %% [markdown]
# ## The contest
#
# All four VAEs below have the same encoder, optimiser, steps and pilots. So that the published
# design gets all the care that ours does, the figures show it with the correction too. It is our
# implementation, and not its authors' network: theirs also decodes a mean, and with longer training
# may do better than ours at high SNR. We train one more model on channels with a single path.

# %%
vae = dict(steps=STEPS, random_state=SEED)
models = {
    "linear": MixtureEstimator(1, random_state=SEED),
    "mixture": MixtureEstimator(COMPONENTS, random_state=SEED),
    "circulant, plain": ChannelEstimator(oversampling=1, refine=False, **vae),
    "circulant, corrected": ChannelEstimator(oversampling=1, **vae),
    "Toeplitz, plain": ChannelEstimator(refine=False, **vae),
    "Toeplitz, corrected": ChannelEstimator(**vae),  # the defaults
}

# %%
one_path_pilots = training_pilots(simulate_channels(TRAINING, 1, M, random_state=rng).h)
jobs = [(model, *pilots) for model in models.values()] + [
    (ChannelEstimator(**vae), *one_path_pilots)
]
*fitted, one_path_model = sweep(lambda model, y, noise: model.fit(y, noise), jobs, "fitting")
models = dict(zip(models, fitted, strict=True))
ours = models["Toeplitz, corrected"]

# %%
methods = {"least squares": lambda y, noise: y} | {name: m.predict for name, m in models.items()}
methods["true covariance"] = lambda y, noise: wiener(C_true, y, noise)
snrs_db = np.arange(-10, 41, 5)
received = [receive(test.h, snr_db) for snr_db in snrs_db]
estimates = {name: [method(*pilot) for pilot in received] for name, method in methods.items()}
errors = pd.DataFrame({k: [nmse(e, test.h) for e in v] for k, v in estimates.items()}, snrs_db)

# %% tags=["hide-input", "cover"]
curves = {
    "least squares": dict(label="least squares", color=COLOURS["least squares"]),
    "linear": dict(label="linear", color=COLOURS["linear"]),
    "mixture": dict(label=f"mixture of {COMPONENTS}", color=COLOURS["mixture"]),
    "circulant, corrected": dict(label="circulant VAE", color=COLOURS["paper"], marker="s"),
    "Toeplitz, corrected": dict(label="our VAE", color=COLOURS["ours"], marker="o"),
    "true covariance": dict(label="bound: true covariance", color=COLOURS["truth"], ls=":"),
}
fig, (left, right) = plt.subplots(1, 2, figsize=(7.2, 4))
for name, style in curves.items():
    left.plot(errors[name].loc[:10], **style)
    right.plot((errors[name] - errors["least squares"]).loc[0:], **(style | {"label": None}))
left.set(xlabel="SNR (dB)", ylabel="NMSE (dB)", ylim=(None, 2))
right.set(xlabel="SNR (dB)", ylabel="NMSE less that of least squares (dB)")
fig.legend(loc="outside upper center", ncols=3)
show(
    fig,
    f"Errors on {TEST:,} unseen simulated channels with {M} antennas and {PATHS} paths; lower is "
    "better. Left: weak pilots. Right: up to 40 dB, with the slope of least squares taken out.",
    alt="Two plots of error against SNR. From worst to best, the curves are least squares, the "
    "linear estimator, the mixture and the circulant VAE, our VAE, and the bound.",
)

# %% [markdown] tags=["slide"]
# ## The Toeplitz VAE comes closest to the bound
#
# {{figure}}
#
# Every model was trained on noisy pilots alone.
#
# Notes: The dotted bound is told each user's paths, so nobody can reach it. On the right, watch
# the circulant VAE lose its gain as the SNR rises and leakage stands out of the noise.

# %% [markdown]
# The linear estimator soon merges with least squares. The mixture and the circulant VAE do much
# better, but they too fade as the SNR rises: one is too blurred, and the other's leakage climbs out
# of the noise. The Toeplitz VAE stays near the bound. Which of our two changes did that?

# %% tags=["hide-input"]
in_db = "{} dB".format
shown = errors.loc[[-10, 0, 10, 20, 30], "mixture":].rename(index=in_db)
table(shown.T.rename_axis(columns="NMSE (dB) at an SNR of"))

# %% [markdown] tags=["slide"]
# ## The covariance matters most at high SNR
#
# {{table}}
#
# Notes: The four VAEs share their encoder, optimiser, steps and data. Compare the two plain rows
# for the covariance, and each plain row with the next for the correction, which helps weak pilots.

# %% [markdown]
# From 10 dB up, it is the covariance: the plain VAE already has nearly all of the gain. For weak
# pilots the correction matters more, because there the posterior is broad, and one filter stands in
# for it badly. We shall find another use for the correction when we try unfamiliar channels.
#
# At low SNR a gap to the bound remains. Is that our fault, or the price of not knowing the paths?
# For one path we can tell.

# %%
single = simulate_channels(TEST, 1, M, random_state=rng)
C_single = channel_covariance(single.angles_deg, single.gains, M)
rivals = {
    "our VAE": one_path_model.predict,
    "exact conditional mean": lambda y, v: np.vstack(
        [exact_mean(p, v) for p in np.array_split(y, 8)]
    ),
    "true covariance": lambda y, v: wiener(C_single, y, v),
}
one_path = pd.DataFrame(index=list(rivals))
for snr_db in (-10, 0, 10, 20):
    pilot = receive(single.h, snr_db)
    one_path[in_db(snr_db)] = [nmse(method(*pilot), single.h) for method in rivals.values()]
table(one_path.rename_axis(columns="NMSE (dB) at an SNR of"))

# %% [markdown] tags=["slide"]
# ## For one path it is nearly the best possible
#
# {{table}}
#
# The exact mean knows the simulator. The VAE saw only noisy pilots.
#
# Notes: No estimator can beat the middle row. The gap between it and the last row is the price of
# not being told the angle.

# %% [markdown]
# By Eq. (17.3), nothing can beat the middle row. The VAE, which has seen neither the simulator nor
# a clean channel, is a small fraction of a decibel behind it.
#
# Now watch it work on the user of our first figure. `spectrum` returns the $s_g$ that the filter is
# built from.

# %% tags=["hide-input"]
fades = draw_channels(C_user, 3, rng)
hiss = complex_normal(rng, fades.shape)


def one_pilot(snr_db, fade):
    h, noise = fades[fade - 1], 10 ** (-snr_db / 10)
    y = h + np.sqrt(noise) * hiss[fade - 1]
    decoded = hermitian_toeplitz(np.fft.ifft(ours.spectrum([y], noise)[0])[:M])
    error = nmse(ours.predict([y], noise), h)
    return f"SNR {snr_db} dB: NMSE {nmse(y, h):.1f} dB before, {error:.1f} dB after", [
        Series(0, sines, beam_power_db(np.outer(y, y.conj())), COLOURS["least squares"], "pilot"),
        Series(0, sines, own, COLOURS["truth"], "true spectrum"),
        Series(0, sines, beam_power_db(decoded), COLOURS["ours"], "decoded"),
    ]


explore(
    one_pilot,
    sliders={"SNR (dB)": list(range(-10, 31, 5)), "fade": [1, 2, 3]},
    start=(3, 0),
    panels=[
        dict(xlabel="direction, sin θ", ylabel="power in a beam (dB)", xlim=(-1, 1), ylim=(-35, 32))
    ],
    caption="One simulated user's true spectrum, the periodogram of one noisy pilot, and the "
    "spectrum decoded from it, all seen through Hann-windowed beams.",
    alt="Three curves against direction. The pilot's is jagged and stays near the noise. "
    "The decoded one follows the true peaks, and falls well below the noise between them.",
)

# %% [markdown] tags=["slide"]
# ## The decoder keeps peaks and drops the noise
#
# {{figure}}
#
# Between the paths it falls far below the pilot's noise floor.
#
# Notes: As the SNR falls, the peaks sink and the valleys fill, until the decoded spectrum
# is nearly flat: the model hedges when it cannot see.

# %% [markdown]
# The decoded spectrum follows the pilot on the peaks, and between them dives below the noise.
# Their heights follow this one fade, which is all that the model has seen. Lower the SNR, and the
# peaks sink as the valleys fill. At −10 dB little is left but the average of all users, as
# Eq. (17.5) says it should be.
#
# ## What it buys
#
# The base station sends data along the unit beam
# $\hat{\mathbf{h}} / \lVert\hat{\mathbf{h}}\rVert$. If $\rho$ is the data's SNR with one antenna,
# and the phone learns the one gain that results, the link can carry
#
# $$
# R = \mathrm{E} \log_2\!\left( 1 + \rho \,
# \frac{|\hat{\mathbf{h}}^\mathsf{H}\mathbf{h}|^2}{\lVert\hat{\mathbf{h}}\rVert^2} \right)
# \text{ bit/s/Hz}. \tag{17.11}
# $$


# %%
def rate(estimate, h):  # Eq. (17.11)
    gain = abs(np.vecdot(estimate, h)) ** 2 / np.vecdot(estimate, estimate).real
    return np.mean(np.log2(1 + 10 ** (DATA_SNR_DB / 10) * gain))


rates = pd.DataFrame({k: [rate(e, test.h) for e in v] for k, v in estimates.items()}, snrs_db)
perfect = rate(test.h, test.h)
target = 0.9 * perfect
needed_db = rates.apply(lambda r: np.interp(target, r, snrs_db))  # the pilot SNR that reaches it
saved_db = needed_db - needed_db["Toeplitz, corrected"]

# %% tags=["hide-input"]
fig, ax = plt.subplots(figsize=(7.2, 3.6))
for name, style in curves.items():
    if name != "linear":  # it lies almost on least squares
        ax.plot(rates[name].loc[:15], **style)
ax.axhline(target, color=PALETTE[2], lw=1, ls="--", label="90% of a perfect beam's rate")
ax.set(xlabel="pilot SNR (dB)", ylabel="rate (bit/s/Hz)")
ax.legend(loc="lower right")
show(
    fig,
    f"The rate of a beam made from each estimate, with data at {DATA_SNR_DB} dB. Read across the "
    "dashed line for the pilot power that each needs.",
    alt="Rate rises with pilot SNR and levels off. The learned estimators cross a dashed target "
    "line several decibels to the left of least squares, with our VAE first.",
)
say(
    f"To reach 90% of a perfect beam's rate, our VAE needs {saved_db['least squares']:.1f} dB less "
    f"pilot power than least squares, {saved_db['mixture']:.1f} dB less than the mixture, and "
    f"{saved_db['circulant, corrected']:.1f} dB less than the circulant VAE."
)

# %% [markdown] tags=["slide"]
# ## A better estimate matters most for weak pilots
#
# {{figure}}
#
# Notes: Only the direction of the estimate counts here, so turning down the volume buys nothing.
# Weak pilots are those of users at the edge of the cell.

# %% [markdown] tags=["slide"]
# ## The same rate needs less pilot power
#
# {{equation 17.11}}
#
# {{said}}
#
# Notes: Three decibels is half of the power. Most of the saving comes from learning anything at all
# about each user, and the rest from learning it well.

# %% [markdown]
# With a strong pilot every beam is good enough. The gain goes to users at the edge of the cell,
# whose phones are already at full power. Notice that most of it comes from adapting to the user at
# all; the choice among the learned models matters less.
#
# ## Two axes
#
# If the phone has an array too, the channel is a matrix, and each path has an angle at both ends.
# The decoder then draws a spectrum over two angles. We cannot afford to factorise a covariance with
# a row for every entry. Instead, `condition` rotates the short axis into the eigenvectors of its
# own small covariance, and treats the rotated rows as independent, each with a Toeplitz covariance.
# That is exact when the spectrum is a product of one for each end. Otherwise it is a slightly
# different Gaussian, which will do for the ELBO.
#
# For the filter we want better. Since $\mathbf{C} = \mathbf{K} - \sigma^2\mathbf{I}$, Eq. (17.4) is
# $\hat{\mathbf{h}} = \mathbf{y} - \sigma^2\mathbf{K}^{-1}\mathbf{y}$, so the task is to solve
# $\mathbf{K}\mathbf{x} = \mathbf{y}$. *Multiplying* by the true $\mathbf{K}$ is cheap: by
# Eq. (17.9) it is an FFT, a product with the spectrum, and an FFT back. So we can guess
# $\mathbf{x}$ from independent rows, see what $\mathbf{K}\mathbf{x}$ leaves of $\mathbf{y}$, and
# guess again for that remainder. **Conjugate gradients** combines such guesses in the best way, and
# `wiener_filter` makes three. Here is a 4 by 8 array, small enough for the exact filter too.

# %%
s = np.full((16, 32), 0.01)
s[2, 5] = s[4, 20] = s[7, 13] = 500  # three paths, each with its own pair of angles
a = np.kron(*(np.exp(2j * np.pi * np.outer(range(k), range(4 * k)) / (4 * k)) for k in (4, 8)))
C = a * s.ravel() @ a.conj().T / s.size  # Eq. (17.9), on two axes
h = draw_channels(C, 500, rng)
y, _ = receive(h, 0)
given = torch.tensor(s).expand(500, -1, -1), torch.tensor(y).view(500, 4, 8)
filtered = {
    "independent rows": condition(*given)[0].flatten(1).numpy(),
    "three guesses": wiener_filter(*given).flatten(1).numpy(),
    "the exact filter": y @ np.linalg.solve(C + np.eye(32), C).T,
}
say("NMSE: " + ", ".join(f"{nmse(e, h):.1f} dB with {k}" for k, e in filtered.items()) + ".")

# %% [markdown]
# Three guesses win back most of what the independent rows lose, even on so sharp a spectrum. Now we
# let the VAE learn the spectrum, on channels with far more entries.


# %%
def mimo_channels(n):  # (n, USER_ANTENNAS, M), with one angle at each end of each path
    gains, h = rng.uniform(size=(PATHS, n, 1, 1)), 0
    for gain in gains / gains.sum(axis=0):
        rows = simulate_channels(n, 1, M, random_state=rng, snapshots=USER_ANTENNAS).h
        C = channel_covariance(rng.uniform(-90, 90, (n, 1)), np.ones((n, 1)), USER_ANTENNAS)
        h = h + np.sqrt(gain) * np.linalg.cholesky(C + 1e-9 * np.eye(USER_ANTENNAS)) @ rows
    return h


# %%
both_axes = ChannelEstimator(**vae).fit(*training_pilots(mimo_channels(TRAINING // 10)))
H = mimo_channels(TEST // 5)
Y, _ = receive(H, 0)
together = nmse(both_axes.predict(Y, 1.0), H)
by_rows = nmse(ours.predict(Y.reshape(-1, M), 1.0), H.reshape(-1, M))
say(
    f"With {USER_ANTENNAS} by {M} antennas at an SNR of 0 dB, the NMSE is {by_rows:.1f} dB when "
    f"each row is cleaned alone, and {together:.1f} dB with both axes together."
)

# %% [markdown] tags=["slide"]
# ## A second axis removes more noise
#
# {{said}}
#
# The axis may be the phone's antennas, or subcarriers.
#
# Notes: The rows share their paths, so the directions are easier to find, and each path fills only
# a small part of the second axis too.

# %% [markdown]
# The second axis may equally be subcarriers, as in [chapter 19](19-city-of-rays.ipynb).
#
# ## Where it fails
#
# A learned prior is a bet on what channels look like. Here we lose the bet on purpose, without
# retraining. The uncalibrated array has a fixed phase error at each antenna, so that its covariance
# is not Toeplitz.

# %%
n = TEST // 2
unfamiliar = {
    "as in training": test.h[:n],
    "10 paths": simulate_channels(n, 10, M, random_state=rng).h,
    "a spread of 20°": simulate_channels(n, PATHS, M, 20, random_state=rng).h,
    "uncalibrated by 20°": test.h[:n] * np.exp(1j * np.deg2rad(rng.normal(0, 20, M))),
    "white": complex_normal(rng, (n, M)),
}


def excess(model, h, y, noise):  # over the better of least squares and zero, in dB
    return nmse(model.predict(y, noise), h) - min(nmse(y, h), 0)


# %% tags=["hide-input"]
rows = []
for kind, h in unfamiliar.items():
    for snr_db in snrs_db[::2]:
        pilot = receive(h, snr_db)
        for name in ("Toeplitz, plain", "Toeplitz, corrected"):
            rows.append((kind, name, snr_db, excess(models[name], h, *pilot)))
trials = pd.DataFrame(rows, columns=["channels", "model", "SNR", "excess"])
worst = trials.groupby("model")["excess"].max()
at_20 = trials.query("SNR == 20").pivot_table("excess", "channels", "model", sort=False)
table(at_20.rename_axis(index=None, columns="NMSE less that of least squares (dB), at 20 dB"))

# %% [markdown] tags=["slide"]
# ## On strange channels the gain disappears
#
# {{table}}
#
# The plain VAE then loses to least squares. The corrected one backs off.
#
# Notes: Positive numbers are worse than doing nothing. The plain VAE filters away power that it
# has never seen. The corrected one has met random blends in training. That is learned caution, and
# not a theorem.

# %% [markdown]
# The plain VAE filters away signal that it did not expect, and can end far behind least squares.
# The corrected one has met strangers, and backs off. But little of its gain is left, and its
# caution is learned, not proved: it can still lose by a hair. An array should be calibrated first.
# And to back off, it must first tell from one pilot that the channel is strange. With only four or
# eight antennas it often cannot, and then loses more; `docs/benchmarks.md` says how much.
#
# Two more limits remain. The model trusts the noise power that it is given, and far below its
# training range it sees paths in pure noise.

# %% tags=["hide-input"]
y, noise = receive(test.h, 10)
told = [nmse(ours.predict(y, noise * factor), test.h) for factor in (1, 1 / 4, 4)]
faint = nmse(ours.predict(*receive(test.h, -25)), test.h)
say(
    f"At 10 dB the NMSE is {told[0]:.1f} dB with the right noise power, {told[1]:.1f} dB with a "
    f"quarter of it, and {told[2]:.1f} dB with four times as much. At an SNR of −25 dB it is "
    f"{faint:+.2f} dB, where answering zero scores 0 dB."
)

# %% [markdown]
# ## Claims

# %% tags=["nbval-check-output", "hide-input"]
lead = errors.loc[[0, 10, 20]].sub(errors["Toeplitz, corrected"], axis=0).dropna()
over_circulant = lead.filter(like="circulant").min(axis=1)
behind = one_path.loc["our VAE"] - one_path.loc["exact conditional mean"]


def listed(values):
    return ", ".join(f"{value:.2f}" for value in values) + " dB"


claims_table(
    Claim(
        "The fast Toeplitz filter and likelihood agree with the matrix formulae to 1e-5.",
        f"{mismatch:.0e}",
        mismatch < 1e-5,
        any_size=True,
    ),
    Claim(
        "Every round of EM raises the evidence of noisy pilots under a mixture of Gaussians.",
        f"by at least {np.diff(evidence).min():.3f} nats",
        np.diff(evidence).min() > 0,
        any_size=True,
    ),
    Claim(
        "At SNRs of 0, 10 and 20 dB, our channel estimator's NMSE is over 0.3 dB below that of our "
        "implementation of the published circulant design, with or without the same correction.",
        listed(over_circulant),
        over_circulant.min() > 0.3,
    ),
    Claim(
        "At 0, 10 and 20 dB, our channel estimator leads a mixture of Gaussians by over 0.5 dB.",
        listed(lead["mixture"]),
        lead["mixture"].min() > 0.5,
    ),
    Claim(
        "With one path, our channel estimator is within 0.3 dB of the exact conditional mean, "
        "from −10 to 20 dB.",
        listed(behind),
        behind.max() < 0.3,
    ),
    Claim(
        "Our estimator's beam reaches 90% of the perfect rate with under half the pilot power "
        "of least squares.",
        f"{saved_db['least squares']:.1f} dB less",
        saved_db["least squares"] > 10 * np.log10(2),
    ),
    Claim(
        "Estimating both axes of a MIMO channel together gains over 2 dB at an SNR of 0 dB.",
        f"{by_rows - together:.1f} dB",
        by_rows - together > 2,
    ),
    Claim(
        "On unfamiliar channels from −10 to 40 dB, the estimator never loses 0.1 dB to least "
        "squares or to zero; without its correction it loses over 1 dB.",
        f"at worst {worst['Toeplitz, corrected']:+.2f} and {worst['Toeplitz, plain']:+.1f} dB",
        worst["Toeplitz, corrected"] < 0.1 and worst["Toeplitz, plain"] > 1,
    ),
)

# %% [markdown] tags=["slide"]
# ## What held
#
# {{claim 3}}
#
# {{claim 5}}
#
# {{claim 7}}
#
# Notes: The first lead is over our own implementation of the published design, with the same
# network and training. All of it is on simulated channels.

# %% [markdown] tags=["slide"]
# ## What to remember
#
# - The best estimate averages Wiener filters over the hidden covariance.
# - EM and the VAE climb the same bound, and neither needs clean data.
# - Give the decoder the structure that the physics has.
# - Test a learned prior on channels that it has never met.
#
# Notes: Chapter 19 takes this estimator to a ray-traced city.

# %% [markdown]
# ## Exercises

# %% [markdown] tags=["exercise"]
# **Exercise 17.1 (derivation).** A Gaussian channel has $M$ antennas and unit power at each. Its
# covariance has $L$ equal eigenvalues, and the others are zero. The Wiener filter's error has
# covariance $\sigma^2 \mathbf{C}(\mathbf{C} + \sigma^2\mathbf{I})^{-1}$. Find its NMSE. How many
# decibels does it gain over least squares at high SNR?

# %% [markdown] tags=["solution"]
# The trace of $\mathbf{C}$ is $M$, so each of the $L$ eigenvalues is $\lambda = M/L$. The error's
# trace is $L\sigma^2\lambda / (\lambda + \sigma^2)$, and dividing by $M$ gives an NMSE of
# $\sigma^2 / (M/L + \sigma^2)$. At high SNR this is $\sigma^2 L/M$, a gain of $10\log_{10}(M/L)$
# dB: the filter keeps the noise of $L$ dimensions out of $M$. Real spectra have tails, so $L$ grows
# with the SNR and the gain shrinks.

# %% [markdown] tags=["exercise"]
# **Exercise 17.2 (code).** One antenna sees $y = h + n$. With equal chance, the channel's variance
# is any one of `variances`; given that variance $c$, both $h$ and $n$ are circular complex
# Gaussian. So $y$ has density $e^{-|y|^2/v} / (\pi v)$, where $v = c + \sigma^2$. Return the
# conditional mean of $h$.


# %% tags=["solution"]
def scalar_mean(y, variances, noise_power):
    """E[h | y] for one complex number y and an array of variances."""
    ### BEGIN SOLUTION
    v = variances + noise_power
    posterior = np.exp(-(abs(y) ** 2) / v) / v
    return np.sum(posterior * variances / v) / posterior.sum() * y
    ### END SOLUTION


# %% tags=["check"]
line = np.linspace(-8, 8, 321)
plane = line[:, None] + 1j * line  # Bayes' rule by brute force, over all values of h
prior = sum(np.exp(-(abs(plane) ** 2) / c) / c for c in (0.2, 5.0))
joint = prior * np.exp(-(abs(1 + 0.5j - plane) ** 2) / 0.7)
check_answer(
    scalar_mean(1 + 0.5j, np.array([0.2, 5.0]), 0.7),
    np.sum(plane * joint) / joint.sum(),
    hint="Weight each variance's filter by its posterior, and keep the density's factor 1/v.",
)

# %% [markdown] tags=["exercise"]
# **Exercise 17.3 (code).** You have noisy pilots `y`, with noise of power $\sigma^2$ in each entry,
# and no clean channels. Given standard complex noise `w`, form
# $\mathbf{y} + \alpha\sigma\mathbf{w}$ and $\mathbf{y} - \sigma\mathbf{w}/\alpha$, whose noises are
# independent. Use them to estimate the mean squared error of one entry, against the *clean*
# channel, that the estimator `f` makes on the first copy.


# %% tags=["solution"]
def blind_error(f, y, noise_power, w, alpha):
    """Estimate the mean of |f(first copy) - h|^2 without h."""
    ### BEGIN SOLUTION
    extra = np.sqrt(noise_power) * w
    seen = np.mean(abs(f(y + alpha * extra) - (y - extra / alpha)) ** 2)
    return seen - noise_power * (1 + alpha**-2)
    ### END SOLUTION


# %% tags=["check"]
clean, hum, w = complex_normal(np.random.default_rng(1), (3, 200_000))
check_answer(
    blind_error(np.conj, clean + 0.5 * hum, 0.25, w, alpha=0.5),
    np.mean(abs(np.conj(clean + 0.5 * hum + 0.25 * w) - clean) ** 2),
    hint="The second copy has noise of its own. Subtract all of its power.",
    rtol=0.02,
)

# %% [markdown] tags=["exercise"]
# **Exercise 17.4 (experiment).** Is the circulant model held back by its network or by its shape?
# Give the Wiener filter each test channel's true beam variances, the diagonal of
# $\mathbf{F}\mathbf{C}\mathbf{F}^\mathsf{H}$, and compare it with the Toeplitz VAE.

# %% tags=["solution"]
F = np.fft.fft(np.eye(M), norm="ortho")
variances = np.einsum("nkm,km->nk", F @ C_true, F.conj()).real
for snr_db, (y, noise) in list(zip(snrs_db, received, strict=True))[2:7:2]:
    best = nmse((variances / (variances + noise) * (y @ F.T)) @ F.conj(), test.h)
    learned = errors.loc[snr_db, "Toeplitz, corrected"]
    print(f"{snr_db:2d} dB: true beam variances {best:.1f} dB, Toeplitz VAE {learned:.1f} dB")

# %% [markdown] tags=["solution"]
# At 0 dB it helps more to be told the variances than to have the right shape. At 10 dB and above,
# the VAE wins although it is told nothing: leakage is correlated from beam to beam, and a diagonal
# filter cannot use that.

# %% [markdown]
# ## Further reading
#
# [Baur et al., 2024](references.md) introduce the VAE estimator, including training on noisy
# pilots, and [Koller et al., 2022](references.md) analyse the mixture.
# [Neal and Hinton, 1998](references.md) present EM as ascent on a bound.
# [Fesl et al., 2024](references.md) use a diffusion model as the prior instead. Next,
# [chapter 18](18-counting-paths.ipynb) asks one pilot for its paths.
