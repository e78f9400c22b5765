# %% [markdown]
# # 08 Generating channels
#
# So far the decoder has only described channels that we already had. Run on its own, it is a
# channel simulator that was learned from data. That is attractive: measuring channels is slow and
# costly, and whoever tests a receiver wants millions of them, preferably of a chosen kind. [Baur et
# al., 2022](references.md) note that a VAE's draws are "supposed to follow the true distribution"
# (their Section 3.2), and leave the actual generation of channels, "with controllable features", to
# future work. They claim no result about it, so **every claim in this chapter is ours**.
#
# It is easy to make channels that look plausible. The hard part is to say whether they are *right*.
# In this chapter we draw channels with a chosen number of paths, and hand them to the most
# suspicious judge that we have, the test of [chapter 03](03-two-sample-test.ipynb). It will catch
# us out, and the way it does so shows what a diagonal likelihood leaves out. At the end we try a
# decoder that puts it back.
#
# You also need the autoencoders of [chapter 06](06-latent-clusters.ipynb) and the clusterer of
# [chapter 07](07-picture-to-decision.ipynb). The channels that we learn from are themselves
# simulated; we call them the **originals**. The chapter runs in a minute or two.

# %% [markdown] tags=["slide"]
# ## Run on its own, the decoder is a channel simulator learned from data
#
# - Measuring channels is slow, and whoever tests a receiver wants millions.
# - The paper leaves this to future work, so today's claims are all ours.
# - Plausible channels are easy to make. Are they **right**?
#
# Notes: We shall draw channels with a chosen number of paths, and hand them to the most suspicious
# judge that we have. The channels that we learn from are themselves simulated. We call them the
# originals.

# %% tags=["imports"]
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy.signal.windows import hann

from latentradio import (
    ChannelClusterer,
    ChannelEstimator,
    ChannelVAE,
    channel_covariance,
    mmd_test,
    simulate_channels,
)
from latentradio.book import (
    COLOURS,
    PALETTE,
    Claim,
    Series,
    check_answer,
    claims_table,
    explore,
    show,
    show_source,
    size,
    sweep,
    table,
    use_style,
)
from latentradio.channels.model import complex_normal, draw_channels, to_antennas, to_beams
from latentradio.channels.spectrum import sorted_log_spectrum

use_style()

# %% tags=["settings"]
SEED = 0
M = 32  # antennas
ORDERS = (1, 5)  # the two numbers of paths
TRAINING = size(full=30_000, quick=400)  # channels of each kind
EPOCHS = size(full=5, quick=1)
STEPS = size(full=600, quick=10)  # of training, for the Toeplitz decoder
TRAINING_SNR_DB = 50  # it learns from noisy channels, so we add a little noise
JUDGE_SNR_DB = 30  # for the one test that looks through noise, as a receiver would
VARIANCE_FLOOR = 1e-4  # lower than for clustering: here the weak beams matter too
SAMPLE_SIZES = size(full=[10, 30, 100, 300], quick=[10, 30])  # channels a side, in one test
REPETITIONS = size(full=40, quick=3)  # tests for each estimate of a detection rate

# %% [markdown]
# ## Three steps to a new channel
#
# A VAE defines a distribution over beam vectors, $p(\mathbf{x}) = \int p(\mathbf{x} \mid
# \mathbf{z}) \, p(\mathbf{z}) \, \mathrm{d}\mathbf{z}$. We cannot do that integral, but we can draw
# from it, by following the model's own story: pick a cause, decode it, add the fading, and undo the
# DFT.
#
# $$
# \begin{aligned}
# \mathbf{z} &\sim \mathcal{N}(\mathbf{0}, \mathbf{I}), \\
# x_k &= \mu_{x,k}(\mathbf{z}) + \sqrt{c_k(\mathbf{z})} \; w_k, \qquad
# w_k \sim \mathcal{N}_\mathbb{C}(0, 1), \\
# \mathbf{h} &= \mathbf{F}^\mathsf{H} \mathbf{x}.
# \end{aligned} \tag{8.1}
# $$
#
# The decoder gives beam $k$ the mean $\mu_{x,k}$ and the variance $c_k$, and $\mathbf{F}$ is the
# DFT matrix. With images it is usual to skip the noise $w_k$ and show the decoder's mean. Here that
# would be fatal. A channel *is* noise with a shape, and the diagonal decoder keeps that shape in
# the variances $c_k$.
#
# To choose the number of paths, we change only the first line. Take a cluster $\mathcal{S}$ of
# training channels, with $|\mathcal{S}|$ members, and draw $\mathbf{z}$ from the part of the latent
# space that they occupy:
#
# $$
# q_\mathcal{S}(\mathbf{z}) = \frac{1}{|\mathcal{S}|} \sum_{\mathbf{x} \in \mathcal{S}}
# q(\mathbf{z} \mid \mathbf{x}). \tag{8.2}
# $$
#
# To draw from this mixture, pick a member of $\mathcal{S}$ at random, encode it, and draw from its
# posterior. The new channel has about the same spectrum as that member, and fresh fading. No
# assumption about the cluster's shape is needed, which is welcome when one cluster is a ring. In
# the code, `like` holds the cluster, `_inputs` scales its channels and takes their DFT, and the
# last line is the rest of Eq. (8.1).

# %%
show_source(ChannelVAE.sample)

# %% [markdown] tags=["slide"]
# ## To make a channel: pick a cause, decode it, add fading, undo the DFT
#
# {{equation 8.1}}
#
# The decoder gives beam $k$ a mean $\mu_{x,k}$ and a variance $c_k$.
#
# Notes: This is just the model's own story, told forwards. We cannot do the integral over z, but we
# can draw from it.

# %% [markdown] tags=["slide", "question"]
# ## With images, one shows the decoder's mean and skips the noise. May we?
#
# - The decoder gives each beam a mean and a variance.
# - Given its paths, what is a channel's mean?
#
# Notes: No. Given its paths a channel has zero mean. A channel is noise with a shape, and the
# diagonal decoder keeps that shape in its variances.

# %% [markdown] tags=["slide"]
# ## To choose the number of paths, draw the cause from one cluster
#
# {{equation 8.2}}
#
# - Pick a member of the cluster $\mathcal{S}$, encode it, and draw from its posterior.
# - The new channel has about that member's spectrum, and fresh fading.
#
# Notes: This needs no assumption about the cluster's shape, which is welcome when one cluster is a
# ring. The clusters come from the last lecture's clusterer, so no true label is used.

# %% [markdown]
# ## Training the generators
#
# We train both of the paper's autoencoders on an unlabelled mixture. We lower the floor under the
# variance, since the quiet beams of a one-path channel often lie below chapter 06's floor, and our
# draws must be able to follow them. We are no longer repeating the paper's experiment, so we also
# take larger steps, which get about as far in half the epochs. The clusters come from
# `ChannelClusterer`, whose label 0 has the fewest paths, so no true label is used anywhere.

# %%
rng = np.random.default_rng(SEED)
h_train = np.vstack([simulate_channels(TRAINING, P, M, random_state=rng).h for P in ORDERS])


def fit_vae(decoder):
    vae = ChannelVAE(decoder, variance_floor=VARIANCE_FLOOR, epochs=EPOCHS, random_state=SEED)
    return vae.set_params(batch_size=192, learning_rate=3e-3).fit(h_train)


diagonal, isotropic = sweep(fit_vae, ["diagonal", "isotropic"], "training both VAEs")

# %%
clusterer = ChannelClusterer().fit(h_train)
members = {P: h_train[clusterer.labels_ == label] for label, P in enumerate(ORDERS)}
if min(map(len, members.values())) < 2 * M:  # other settings may leave no clusters to choose from
    members = dict.fromkeys(ORDERS, h_train)

# %% [markdown]
# ## A walk through the latent space
#
# Before drawing anything, let us see what the decoder has learned. `decode` gives the mean and the
# variance of every beam at a latent point, and $|\mu_{x,k}|^2 + c_k$ is then the mean power of beam
# $k$. Chapter 06 found the one-path channels on a ring, with the others in a cloud inside it. So we
# walk in two ways: around the ring, and from the ring to the centre of the cloud.
#
# To mark out the ring without labels, we group the members of the one-path cluster by their
# strongest beam, and take the mean latent point of each group.

# %%
z_few, z_many = (diagonal.transform(members[P]) for P in ORDERS)
strongest = np.fft.fftshift(np.abs(to_beams(members[ORDERS[0]])), axes=1).argmax(axis=1)
stops = pd.DataFrame(z_few).groupby(strongest).mean()
ring = stops.to_numpy()  # (beams, latent)
centre = z_many.mean(axis=0)
sines = np.fft.fftshift(np.fft.fftfreq(M, 0.5))  # the direction of each beam, from left to right


def decoded_db(z):
    mean, variance = diagonal.decode(z)
    return np.fft.fftshift(10 * np.log10(np.abs(mean) ** 2 + variance), axes=1)


# %% tags=["hide-input"]
fig, (left, right) = plt.subplots(1, 2, figsize=(7.2, 3.1))
inwards = np.linspace(0, 1, 21)[:, None]
start = ring[len(ring) // 3]
scale = {"vmin": -30, "vmax": 12}
left.pcolormesh(sines, np.arange(len(ring)), decoded_db(ring), **scale)
image = right.pcolormesh(
    sines, inwards[:, 0], decoded_db(start + inwards * (centre - start)), **scale
)
left.set(xlabel=r"beam direction, $\sin\theta$", ylabel="stop on the ring", title="around the ring")
right.set(xlabel=r"beam direction, $\sin\theta$", ylabel="share of the way", title="to the centre")
fig.colorbar(image, label="decoded beam power (dB)")
show(
    fig,
    "Two walks through the latent space. Each row of a panel is the spectrum at one latent point.",
    alt="Left: a single bright ridge runs diagonally across the beams. Right: a narrow ridge at "
    "the bottom widens and fades into a nearly even spectrum at the top.",
)

# %% [markdown] tags=["slide"]
# ## The latent space has a knob for where, and a knob for how rich
#
# {{figure}}
#
# Five sharp peaks never appear: four numbers cannot hold five angles.
#
# Notes: Each row of a panel is the decoded spectrum at one latent point. Going round the ring
# steers one narrow peak across all directions. Going inwards fills the spectrum in. Nobody asked
# for either knob.

# %% [markdown]
# Going round the ring steers one narrow peak across all directions. Going inwards fills in the
# spectrum. So the latent space has a knob for *where* and a knob for *how rich*, though nobody
# asked for either. The next figure shows the walk itself, with a slider for each knob. The blue
# line joins the stops on the ring. Single one-path channels (the pale dots) scatter widely about
# it, because the latent space also holds the phase of their leakage
# ([chapter 05](05-two-decoders.ipynb)).

# %% tags=["hide-input"]
turn = 2 * np.pi * stops.index.to_numpy() / M
circle = np.column_stack([np.cos(turn), np.sin(turn)])
plane = np.linalg.svd(circle.T @ (ring - ring.mean(axis=0)))[2][:2].T  # the plane of the ring
loop = (np.vstack([ring, ring[:1]]) - centre) @ plane
reach = 1.3 * np.abs(loop).max()
backdrop = [
    Series(0, *((z_few[:400] - centre) @ plane).T, "lightsteelblue", dot=1.5),
    Series(0, *((z_many[:400] - centre) @ plane).T, COLOURS[5], "the cloud", dot=1.5),
    Series(0, *loop.T, COLOURS[1], "the ring"),
    Series(0, *loop.T, COLOURS[1], dot=3.5),
]


def latent_point(stop, way):
    z = ring[[stop]] + way * (centre - ring[[stop]])
    return f"stop {stop} on the ring, {way:.0%} of the way to the centre", [
        *backdrop,
        Series(0, *((z - centre) @ plane).T, COLOURS["truth"], dot=9),
        Series(1, sines, decoded_db(z)[0], COLOURS["diagonal"]),
    ]


square = dict(xlim=(-reach, reach), ylim=(-reach, 1.4 * reach), aspect="equal")
explore(
    latent_point,
    sliders={"stop on the ring": range(len(ring)), "way to the centre": np.linspace(0, 1, 6)},
    start=(len(ring) // 3, 0),
    panels=[
        dict(xlabel="latent direction 1", ylabel="latent direction 2", **square),
        dict(
            xlabel="beam direction, sin θ", ylabel="beam power (dB)", xlim=(-1, 1), ylim=(-35, 20)
        ),
    ],
    caption="A point in the latent space (black), and the spectrum that it decodes to.",
    alt="Left: a closed blue line around a cloud of orange points, with one point marked on the "
    "line. Right: a spectrum with a single peak.",
)

# %% [markdown] tags=["slide"]
# ## Each stop on the ring decodes to one narrow peak
#
# {{figure}}
#
# Notes: If the chapter is open, move the sliders: once round the ring, and then in to the centre.
# The ring was marked out without labels, from each channel's strongest beam.

# %% [markdown]
# Notice what never appears: five separate sharp peaks. Four latent numbers cannot hold five angles,
# so for a rich channel the decoder hedges with a broad spectrum.
#
# ## The contestants
#
# We compare four ways of making channels of a given kind. Two are the autoencoders. The third is
# the baseline that any engineer would try first: one **Gaussian**, with the sample covariance of
# the cluster. The fourth is a cheat, which we include to locate the blame. The **oracle** is told
# the true paths of a fresh channel, and draws each beam independently with exactly the right
# variance. It is what the diagonal decoder would be if it had no mean and its encoder were perfect.


# %%
def gaussian(n, P, rng):
    h = members[P]
    return draw_channels(h.T @ h.conj() / len(h), n, rng)


def oracle(n, P, rng):
    paths = simulate_channels(n, P, M, random_state=rng)
    C = channel_covariance(paths.angles_deg, paths.gains, M)
    variance = np.einsum("nkk->nk", to_beams(to_antennas(C).mT)).real  # the diagonal of F C F^H
    return to_antennas(np.sqrt(variance) * complex_normal(rng, (n, M)))


# %%
generators = {
    "originals": lambda n, P, rng: simulate_channels(n, P, M, random_state=rng).h,
    "diagonal VAE": lambda n, P, rng: diagonal.sample(n, like=members[P], random_state=rng),
    "scaled-identity VAE": lambda n, P, rng: isotropic.sample(n, like=members[P], random_state=rng),
    "Gaussian": gaussian,
    "oracle": oracle,
}
n = max(SAMPLE_SIZES) * REPETITIONS
draws = {(name, P): make(n, P, rng) for name, make in generators.items() for P in ORDERS}
reference = {P: generators["originals"](n, P, rng) for P in ORDERS}  # what all are tested against

# %% [markdown]
# A second, independent set of originals enters as a contestant too. It shows what a perfect score
# looks like.

# %% [markdown] tags=["slide"]
# ## Four generators compete, and one of them cheats
#
# - The **diagonal VAE** and the **scaled-identity VAE**.
# - One **Gaussian**, with the cluster's sample covariance.
# - An **oracle** that knows the true paths, and draws each beam independently.
#
# Notes: The oracle is a diagonal decoder with a perfect encoder and no mean. It is there to locate
# the blame: whatever it gets wrong is the fault of the diagonal. A second set of originals shows
# what a perfect score looks like.

# %% [markdown]
# ## Judging by eye
#
# Start with the plainest quantities: the mean power of a channel, how much that power varies from
# channel to channel, and how much of it lies in the three strongest beams.


# %%
def describe(h):
    power = np.sort(np.abs(to_beams(h)) ** 2, axis=1)
    return {
        "mean power": power.mean(),
        "spread of power (dB)": np.std(10 * np.log10(power.mean(axis=1))),
        "in 3 strongest beams (%)": 100 * np.mean(power[:, -3:].sum(axis=1) / power.sum(axis=1)),
    }


facts = pd.DataFrame(
    {(f"P = {P}", name): describe(draws[name, P]) for P in ORDERS for name in generators}
).T
table(facts)

# %% [markdown]
# The Gaussian gets the mean power right and little else. By Eq. (3.1) the covariance of a pile does
# not depend on the number of paths, so its draws are much the same whichever cluster it was fitted
# to. What makes a channel a channel is that *each one* has its own covariance. The scaled-identity
# VAE adds the right spread of power, which its one variance can express. The diagonal VAE is the
# only learner whose draws are concentrated in a few beams, but its mean power is off. A likely
# reason is that its likelihood charges a beam by the *ratio* of the power to the variance, so the
# one strong beam counts no more in training than each of the many weak ones.
#
# For the whole shape of a spectrum we use chapter 03's `sorted_log_spectrum`: the log power of each
# beam, relative to the channel's mean, sorted. We also look at it after tapering the array with a
# Hann window, which [chapter 02](02-toeplitz-to-diagonal.ipynb) used to suppress leakage. (Here it
# is stretched a little, so that no antenna has a weight of zero.)

# %%
features = {
    "raw channels": lambda h: h,
    "sorted spectrum": sorted_log_spectrum,
    "windowed": lambda h: sorted_log_spectrum(h * hann(M + 2)[1:-1]),
}

# %% tags=["hide-input"]
looks = {
    "originals": {"color": COLOURS["truth"], "linewidth": 2.5},
    "diagonal VAE": {"color": COLOURS["diagonal"]},
    "scaled-identity VAE": {"color": COLOURS["isotropic"]},
    "Gaussian": {"color": PALETTE[3]},
    "oracle": {"color": "0.5", "linestyle": "--"},
    "Toeplitz VAE": {"color": COLOURS["ours"]},
}


def plot_spectra(feature, names):
    fig, axes = plt.subplots(1, 2, figsize=(7.2, 3.4), sharey=True)
    for ax, P in zip(axes, ORDERS, strict=True):
        for name in names:
            shape = 10 / np.log(10) * features[feature](draws[name, P]).mean(axis=0)[::-1]
            ax.plot(np.arange(1, M + 1), shape, label=name, **looks[name])
        ax.set(title=f"$P = {P}$", xlabel="beams, strongest first")
    axes[0].set(ylabel="mean relative power (dB)")
    fig.legend(*ax.get_legend_handles_labels(), loc="outside upper center", ncols=3)
    return fig


show(
    plot_spectra("sorted spectrum", generators),
    "The mean sorted spectrum of each generator.",
    alt="Two panels of falling curves. The diagonal VAE and the oracle lie near the originals, and "
    "the other two lie well above them in the weak beams.",
)

# %% [markdown] tags=["slide"]
# ## Of the learners, only the diagonal VAE makes peaked spectra
#
# {{figure}}
#
# Notes: The covariance of a pile does not depend on the number of paths, so one Gaussian cannot
# tell the clusters apart. What makes a channel a channel is that each one has its own covariance.
# By eye, the diagonal VAE looks good.

# %% [markdown]
# The diagonal VAE follows the originals far better than its two rivals do. Even the oracle falls
# away in the weakest beams: it fades each of them separately, so a few always fade deeply. Now the
# window.

# %% tags=["hide-input"]
show(
    plot_spectra("windowed", ["originals", "diagonal VAE", "oracle"]),
    "The mean sorted spectrum under a Hann window.",
    alt="Two panels of falling curves. The originals fall tens of decibels below both generators.",
)

# %% [markdown] tags=["slide"]
# ## Under a window the originals plunge, and even the oracle cannot follow
#
# {{figure}}
#
# Notes: We have only tapered the array before the DFT. The oracle has exactly the right variance in
# every beam, so the fault is not in the training. Leave the puzzle open for now.

# %% [markdown]
# The originals plunge, and neither the VAE nor the oracle follows them. Oddly, for one path the VAE
# gets further down than the oracle. We shall come back to both facts.
#
# ## Judging by test
#
# `mmd_test` asks whether two samples come from one distribution. With enough channels it detects
# any flaw at all, so a bare yes or no says little. A more useful question is *how many* channels it
# needs. A test takes equally many draws and originals, and we call that number the channels *a
# side*. For each generator and each sample size we run the test on many disjoint samples, with 199
# shuffles each, and count how often it detects a difference at the 5% level. We report the first
# size at which it does so at least half the time. For a generator, large is good.


# %%
def detection_rate(x, y, n):
    pairs = zip(x.reshape(REPETITIONS, -1, M), y.reshape(REPETITIONS, -1, M), strict=True)
    tests = [mmd_test(a[:n], b[:n], 199, random_state=i) for i, (a, b) in enumerate(pairs)]
    return np.mean([test.pvalue <= 0.05 for test in tests])


def rates_until_caught(x, y):
    rates = {}
    for n in sorted(SAMPLE_SIZES):
        rates[n] = detection_rate(x, y, n)
        if rates[n] >= 0.5:
            break
    return rates


# %%
rates = {}  # for each feature, number of paths and generator: {size: detection rate}


def channels_needed(names):
    keys = [(feature, P, name) for feature in features for P in ORDERS for name in names]
    new = [key for key in keys if key not in rates]
    cases = [(features[f](draws[name, P]), features[f](reference[P])) for f, P, name in new]
    rates.update(zip(new, sweep(rates_until_caught, cases, "testing"), strict=True))
    needed = {name: {} for name in names}
    for feature, P, name in keys:
        n, rate = max(rates[feature, P, name].items())
        needed[name][feature, f"P = {P}"] = f"{n}" if rate >= 0.5 else f"over {n}"
    return pd.DataFrame(needed).T


table(channels_needed(generators))

# %% [markdown] tags=["slide"]
# ## A weak test crowns the wrong generator, and a window catches them all
#
# {{table}}
#
# Channels that the MMD test needs to catch each one. Large is good.
#
# Notes: With enough channels any flaw is found, so we ask how many it takes to be caught half the
# time. Large is good. Read from left to right. On raw channels the scaled identity passes, though
# its spectra are hopeless. On sorted spectra the order reverses. Under a window, a handful of
# channels convicts them all.

# %% [markdown]
# Read the table from left to right. On raw channels, the test with which we repeated the paper's
# Table 1, the *scaled-identity* VAE passes, although we have just seen that its spectra are
# hopeless. That test looks mainly at low moments, such as the power, which this generator gets
# right and the diagonal one does not. Had we stopped there, we should have crowned the wrong model.
# On sorted spectra the order reverses: for one path the diagonal VAE holds out, while the others,
# even the oracle, fall at once. On windowed spectra, a handful of channels convicts every
# generator. A test that finds nothing shows only that it was looking elsewhere.
#
# ## Did we get the number of paths that we asked for?
#
# The draws need not be perfect to be useful. Let us ask a simpler question: does a draw from the
# one-path cluster have one peak? We use a rule that looks at the plain spectrum, fixed on
# originals: call a channel one-path if its three strongest beams hold more than a threshold share
# of its power, with the threshold at the median over the training mixture. We ask the clusterer
# too.


# %%
def concentration(h):
    return np.exp(sorted_log_spectrum(h)[:, -3:]).sum(axis=1) / M


threshold = np.median(concentration(h_train))
judges = {
    "three-beam rule": lambda h: (concentration(h) < threshold).astype(int),
    "clusterer": clusterer.predict,
}
as_asked = pd.DataFrame(
    {
        (judge, f"P = {P}"): {
            name: np.mean(rule(draws[name, P][:2000]) == label) for name in generators
        }
        for judge, rule in judges.items()
        for label, P in enumerate(ORDERS)
    }
)
table(100 * as_asked, digits=0)

# %% [markdown] tags=["slide"]
# ## The choice of cluster does control the diagonal VAE's draws
#
# {{table}}
#
# The entries are the percentage taken for the kind asked for.
#
# Notes: There are two judges. The rule calls a channel one-path if its three strongest beams hold
# more than the median share of its power, and the clusterer is the last lecture's. The other two
# learners make much the same channels whatever we ask.

# %% [markdown] tags=["slide", "question"]
# ## The oracle has the right variance in every beam. What has it got wrong?
#
# - A wave between two beams leaks into all the others.
# - A window subtracts each beam's neighbours from it.
#
# Notes: The ties between beams. Leakage is the same wave in every beam, so it cancels under the
# window. The oracle's beams have the right power but are independent, so nothing cancels.

# %% [markdown]
# The entries are the percentage of draws that were taken for the kind that we asked for. The choice
# of cluster does control the diagonal VAE's draws. The other two learners produce much the same
# channels whatever we ask. The clusterer also rejects some of the oracle's one-path draws, for a
# reason that we turn to now.
#
# ## Leakage is not noise
#
# Why does a window expose even the oracle? Because leakage is not noise. A plane wave between two
# beams spills into all the others, and what it spills is the *same* wave, with a fixed phase from
# beam to beam. A Hann window replaces each beam by a mix of itself and its two neighbours, as we
# found in Eq. (2.10):
#
# $$
# x^\mathrm{Hann}_k = \tfrac12 x_k - \tfrac14 x_{k-1} - \tfrac14 x_{k+1}. \tag{8.3}
# $$
#
# Far from the peak, three neighbouring beams of an original channel hold almost the same complex
# number, and Eq. (8.3) cancels it. The diagonal decoder draws its beams independently. They have
# the right power, but nothing cancels: three independent terms of variance $c$ leave
# $(\tfrac14 + \tfrac1{16} + \tfrac1{16})\,c$. We can see this directly in two neighbouring weak
# beams, $M/2$ beams away from the peak of each one-path channel. Take the difference $\varphi$ of
# their phases, and average $e^{j\varphi}$ over the channels. The magnitude of the result is the
# **phase coherence**. It is 1 if the difference is always the same, and near 0 if the beams are
# independent.


# %%
def phase_coherence(h):
    x = to_beams(h)
    far = np.abs(x).argmax(axis=1) + M // 2
    a, b = (x[np.arange(len(x)), (far + step) % M] for step in (0, 1))
    return np.abs(np.mean(np.exp(1j * np.angle(a * b.conj()))))  # 1: the phases move together


coherence = {name: phase_coherence(draws[name, ORDERS[0]]) for name in generators}
table(pd.Series(coherence).to_frame("phase coherence of neighbouring weak beams"))

# %% [markdown] tags=["slide"]
# ## Leakage is one wave, so a window cancels it. Independent beams do not cancel
#
# {{equation 8.3}}
#
# - Far from the peak, an original's neighbouring beams are almost equal.
# - Three independent beams of variance $c$ leave $\tfrac38 c$.
#
# Notes: These are the off-diagonal entries that the circulant approximation dropped. The trained
# VAE imitates some of them with its mean, but it cannot tie that skirt to a peak that is drawn as
# independent noise.

# %% [markdown]
# These are the off-diagonal entries that chapter 02 dropped, and the oracle has none of them. The
# trained VAE has found a way round. It uses its *mean* to draw the far leakage as one coherent
# skirt, as in Exercise 5.4, which is why it beat the oracle on one path. But that spends latent
# dimensions on the fading itself, and it cannot tie the skirt to a peak that is still drawn as
# independent noise. The window finds the seam.
#
# ## A Toeplitz decoder
#
# If the diagonal is to blame, a decoder that gives a true Toeplitz covariance should do better.
# There is an easy way to make one. Let the decoder give variances $s_i$ at $2M$ angles instead of
# $M$, draw a channel for an array that is twice as long, and keep its first half:
#
# $$
# h_m = \frac{1}{\sqrt{2M}} \sum_{i=0}^{2M-1} \sqrt{s_i(\mathbf{z})} \; w_i \, e^{j 2\pi i m / 2M},
# \qquad m = 0, \dots, M - 1. \tag{8.4}
# $$
#
# The $w_i$ are independent, as before, so the covariance of $h_m$ and $h_n$ is
# $\frac{1}{2M} \sum_i s_i \, e^{j 2\pi i (m - n) / 2M}$. That depends only on $m - n$, so it is
# Toeplitz. It wraps round after $2M$ antennas, not $M$, so on our half it need not be circulant.
# Half of these waves fall between our beams, and leak as real waves do.
#
# [Chapter 17](17-estimating-a-channel.ipynb) builds such a VAE, `ChannelEstimator`, to clean noisy
# channels, and here we only borrow its `sample`. It is a different network, with far more latent
# values, and we fit one to each cluster. It learns from noisy channels, so we add a little noise.
# `refine=False` trains it on the ELBO alone.


# %%
def noisy(h, snr_db):
    return h + 10 ** (-snr_db / 20) * complex_normal(rng, h.shape)


def toeplitz_draws(y):
    vae = ChannelEstimator(steps=STEPS, refine=False, random_state=SEED)
    return vae.fit(y, noise_power=10 ** (-TRAINING_SNR_DB / 10)).sample(n, random_state=SEED)


made = sweep(toeplitz_draws, [noisy(members[P], TRAINING_SNR_DB) for P in ORDERS], "Toeplitz VAEs")
draws |= {("Toeplitz VAE", P): h for P, h in zip(ORDERS, made, strict=True)}
finalists = ["originals", "diagonal VAE", "Toeplitz VAE"]
final_facts = {(f"P = {P}", name): describe(draws[name, P]) for P in ORDERS for name in finalists}
table(pd.DataFrame(final_facts).T)

# %% [markdown] tags=["slide"]
# ## Give the decoder twice as many angles, and its covariance need not be circulant
#
# {{equation 8.4}}
#
# - Draw a channel for an array that is twice as long, and keep half.
# - Half of the waves fall between our beams, and leak as real waves do.
#
# Notes: The decoder gives the variances s. The covariance of two antennas depends only on their
# distance, so it is Toeplitz. The long array wraps round, but our half of it has ends. Chapter 17
# builds this VAE to clean noisy channels. It is also a larger network, but the oracle has shown
# that size alone could not mend a diagonal.

# %% [markdown]
# Its mean power is right, but that earns it little credit: `sample` multiplies all its draws by one
# constant to match the training power. The other two columns it had to learn. Now the window.

# %% tags=["hide-input"]
show(
    plot_spectra("windowed", finalists),
    "Under a Hann window, a Toeplitz decoder's draws plunge too.",
    alt="Two panels of falling curves. The Toeplitz VAE stays close to the originals, far below "
    "the diagonal VAE.",
)

# %% [markdown] tags=["slide"]
# ## With a Toeplitz decoder, the leakage cancels
#
# {{figure}}
#
# Notes: The draws now follow the originals down by tens of decibels.

# %% [markdown]
# We repeat all the tests, and add one. The window test sees differences far below anything that a
# receiver could measure, so we also run it with the same level of noise added to the originals and
# to the draws.

# %%
features["windowed, in noise"] = lambda h: features["windowed"](noisy(h, JUDGE_SNR_DB))
table(channels_needed(finalists))

# %% [markdown] tags=["slide"]
# ## The Toeplitz decoder is far harder to catch, but it is caught
#
# {{table}}
#
# Channels that the MMD test needs to catch each one. Large is good.
#
# Notes: A window catches it soonest, above all for one path with no noise. The last test looks
# through noise, as a receiver would.

# %% [markdown]
# ## Where it fails
#
# On raw channels and on sorted spectra, the Toeplitz VAE passes all but the largest tests. Under a
# window it holds out longer than the diagonal one, but is caught, soonest for one noiseless path.
# Those originals fall far below the noise that it was trained in, where it can only guess. Its
# power also varies too much from channel to channel. The likely reason is Eq. (8.2): a member's
# spectrum is inferred from one faded snapshot, and the draw then fades again.
#
# Use the diagonal VAE's draws only where the relative power of the beams is what matters, as in
# choosing a beam or scheduling users. Anything that exploits the phases between beams, such as a
# high-resolution direction finder or a set of antenna weights that must cancel an interferer, needs
# the Toeplitz decoder. And all of these generators learned from our simulator, so none is more like
# the world than it is.
#
# ## Claims

# %% tags=["nbval-check-output", "hide-input"]
few, some = ORDERS[0], sorted(SAMPLE_SIZES)[:2][-1]
power = {
    name: np.array([final_facts[f"P = {P}", name]["mean power"] for P in ORDERS])
    for name in finalists
}
peaked = facts.loc[f"P = {few}", "in 3 strongest beams (%)"]
miss = (peaked - peaked["originals"]).abs()
control = as_asked["clusterer"].mean(axis=1)
false_alarms = np.mean([r for key in rates if key[2] == "originals" for r in rates[key].values()])


def caught(feature, name):
    look = features[feature]
    return np.array(
        [detection_rate(look(draws[name, P]), look(reference[P]), some) for P in ORDERS]
    )


def pair(values, form=".0%"):
    return " and ".join(format(value, form) for value in values)


windowed = {name: caught("windowed", name) for name in ["oracle", *finalists[1:]]}
in_noise = {name: caught("windowed, in noise", name) for name in finalists[1:]}
kinds = f"for P = {pair(ORDERS, 'd')}"
claims_table(
    Claim(
        "The MMD test that judges generated channels is fair: it tells simulated originals from "
        "other originals in under 10% of tests.",
        f"{false_alarms:.1%}",
        false_alarms < 0.1,
    ),
    Claim(
        "A diagonal VAE can draw channels with few or many paths on request: the clusterer takes "
        "at least 80% for the kind asked for.",
        f"{control['diagonal VAE']:.0%}; for originals, {control['originals']:.0%}",
        control["diagonal VAE"] >= 0.8,
    ),
    Claim(
        "A diagonal VAE's draws with few paths are peaked more nearly like the originals than "
        "those of a scaled-identity VAE or a single Gaussian.",
        ", ".join(f"{name} {value:.0f}%" for name, value in peaked.drop("oracle").items())
        + " in three beams",
        miss["diagonal VAE"] < miss[["scaled-identity VAE", "Gaussian"]].min(),
    ),
    Claim(
        "A diagonal VAE's draws have the mean power of the originals, within 10%.",
        f"{pair(power['diagonal VAE'], '.2f')}, {kinds}",
        (np.abs(power["diagonal VAE"] - 1) < 0.1).all(),
    ),
    Claim(
        "A window exposes channels whose beams are drawn independently, even with the true "
        f"variances: 90% of MMD tests detect them, with {some} a side.",
        f"{pair(windowed['oracle'])}, {kinds}; the diagonal VAE, {pair(windowed['diagonal VAE'])}",
        windowed["oracle"].min() >= 0.9,
    ),
    Claim(
        "A Toeplitz VAE's draws, which are scaled to the training power, have the mean power of "
        "the originals, within 10%.",
        f"{pair(power['Toeplitz VAE'], '.2f')}, {kinds}",
        (np.abs(power["Toeplitz VAE"] - 1) < 0.1).all(),
    ),
    Claim(
        "A Toeplitz VAE's draws pass for originals under a window, with no noise: fewer than half "
        f"of MMD tests detect them, with {some} a side.",
        f"{pair(windowed['Toeplitz VAE'])}, {kinds}",
        windowed["Toeplitz VAE"].max() < 0.5,
    ),
    Claim(
        f"Under a window at an SNR of {JUDGE_SNR_DB} dB, fewer than half of MMD tests with {some} "
        "channels a side detect a Toeplitz VAE's draws, and over half detect a diagonal VAE's.",
        f"{pair(in_noise['Toeplitz VAE'])} against {pair(in_noise['diagonal VAE'])}, {kinds}",
        in_noise["Toeplitz VAE"].max() < 0.5 < in_noise["diagonal VAE"].min(),
    ),
)

# %% [markdown] tags=["slide"]
# ## The diagonal VAE makes the kind of channel asked for, but not a true one
#
# {{claim 2}}
#
# {{claim 4}}
#
# {{claim 5}}
#
# Notes: Its draws will do where only the relative power of the beams matters, as in choosing a
# beam.

# %% [markdown] tags=["slide"]
# ## The Toeplitz VAE learns much of the leakage, and its power is scaled to fit
#
# {{claim 6}}
#
# {{claim 7}}
#
# {{claim 8}}
#
# Notes: Its mean power is right because its draws are scaled to match. The leakage it had to learn.
# We keep the claim that fails in the table.

# %% [markdown] tags=["slide"]
# ## Remember: a generator is only as good as the test that it has passed
#
# - A weak test can crown the wrong model.
# - Ask how many channels it takes to catch a generator, not whether it is caught.
# - The right variance in every beam is not enough: leakage is not noise.
#
# Notes: The same Toeplitz decoder is what makes a good channel estimator, in chapter 17.

# %% [markdown]
# ## Exercises

# %% [markdown] tags=["exercise"]
# **Exercise 8.1 (derivation).** A generator draws $\mathbf{z}$, and then
# $x_k = \sqrt{c_k(\mathbf{z})}\,w_k$ with $w_k \sim \mathcal{N}_\mathbb{C}(0, 1)$, for which
# $\mathrm{E}|w_k|^4 = 2$. Find $\mathrm{E}|x_k|^4 / (\mathrm{E}|x_k|^2)^2$. Use it to show that no
# single Gaussian can imitate this generator unless $c_k$ is constant.

# %% [markdown] tags=["solution"]
# Average over $w_k$ first and $\mathbf{z}$ second: $\mathrm{E}|x_k|^2 = \mathrm{E}[c_k]$ and
# $\mathrm{E}|x_k|^4 = 2\,\mathrm{E}[c_k^2]$. The ratio is
# $2\,(1 + \operatorname{Var}[c_k] / \mathrm{E}[c_k]^2)$. A zero-mean circular Gaussian always gives
# 2, so the two agree only if $\operatorname{Var}[c_k] = 0$. A beam that is usually empty and
# sometimes very strong has a far larger ratio.

# %% [markdown] tags=["exercise"]
# **Exercise 8.2 (code).** A decoder has given you the complex `mean` and the `variance` of each
# beam, both of shape `(n, M)`. You also have `noise`, independent circular Gaussians of unit
# variance. Return the `n` new channels in antenna space. The book's DFT is unitary.


# %% tags=["solution"]
def new_channels(mean, variance, noise):
    """Channels in antenna space, (n, M), drawn from the decoder's Gaussian over the beams."""
    ### BEGIN SOLUTION
    return np.fft.ifft(mean + np.sqrt(variance) * noise, norm="ortho")
    ### END SOLUTION


# %% tags=["check"]
check_answer(
    new_channels(np.array([[2, 0, 0, 0j]]), np.array([[0, 4.0, 0, 0]]), np.full((1, 4), 1j)),
    [[1 + 1j, 0, 1 - 1j, 2]],
    hint="Noise is scaled by a standard deviation, and the inverse DFT must keep the power.",
)

# %% [markdown] tags=["exercise"]
# **Exercise 8.3 (experiment).** Leave out `like`, so that $\mathbf{z}$ comes from the prior. The
# training channels were half of one kind and half of the other. Compare the share of power in the
# three strongest beams for draws from the prior, for draws like the whole training set, and for the
# training set itself. Which draws fall between the two kinds, and why?

# %% tags=["solution"]
samples = {
    "training set": h_train,
    "like the training set": diagonal.sample(5_000, like=h_train, random_state=SEED),
    "from the prior": diagonal.sample(5_000, random_state=SEED),
}
edges = [0, 0.5, 0.7, 0.85, 1]
shares = {name: np.histogram(concentration(h), edges)[0] / len(h) for name, h in samples.items()}
table(100 * pd.DataFrame(shares, ["under 50%", "50 to 70%", "70 to 85%", "over 85%"]).T, digits=0)

# %% [markdown] tags=["solution"]
# Each row gives the percentage of channels in each range. Draws from the prior have fewer sharply
# peaked channels than draws like the training set, and more in the middle. The prior is a single
# Gaussian, so it also covers the gap between the ring and the cloud, where few training channels
# lie and the decoder gives something in between. The very gap that made clustering possible is a
# mismatch with the prior. Drawing from Eq. (8.2) avoids that fault, though not the decoder's own.

# %% [markdown]
# ## Further reading
#
# [Kingma and Welling, 2014](references.md) describe drawing from a VAE, and [Gretton et al.,
# 2012](references.md) the test that judged ours. This ends the first half of the book. [Chapter
# 09](09-wifi-fingerprints.ipynb) turns to real measurements, [chapter
# 15](15-your-own-channels.ipynb) applies these tools to channels of your own, and [chapter
# 17](17-estimating-a-channel.ipynb) puts the Toeplitz decoder to work.
