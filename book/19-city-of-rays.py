# %% [markdown]
# # 19 A city of rays
#
# Every channel so far came from a model that we wrote down ourselves, and every method was built
# with that model in mind. That is a comfortable way to be wrong. A real street has never heard of
# our model: its paths are set by its walls.
#
# So we move to Munich. A ray tracer has followed the waves between one mast and 6,000 users there,
# and we ask **what survives**: the clusters of [chapter 06](06-latent-clusters.ipynb), the counts
# of [chapter 18](18-counting-paths.ipynb), and the estimator of
# [chapter 17](17-estimating-a-channel.ipynb). On the way we meet what our simulator left out,
# which is that paths arrive at different *times*.
#
# These channels are **ray-traced, not measured**. The rays come with the package, so you need no
# tracer. The chapter runs in about three minutes.

# %% tags=["imports"]
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.colors import ListedColormap
from scipy.constants import speed_of_light
from scipy.stats import rankdata
from sklearn.decomposition import PCA
from sklearn.neighbors import KNeighborsRegressor

from latentradio import ChannelEstimator, ChannelVAE, find_paths, load_city, simulate_channels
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
    size,
    table,
    use_style,
)
from latentradio.channels.clustering import cluster_latent
from latentradio.channels.mixture import MixtureEstimator
from latentradio.channels.model import complex_normal, steering_vector

use_style()

# %% tags=["settings"]
SEED = 0
M = 32  # antennas at the mast
K = 8  # subcarriers that are estimated together; the mixture allows K M up to about 700
SPACING_HZ = 360e3  # between subcarriers
USER = 21  # the one whose rays are drawn
SNR_DB = 20  # for clustering and counting
USERS = size(full=6_000, quick=400)
EPOCHS = size(full=None, quick=1)  # of the paper's VAE; None is its default
STEPS = size(full=ChannelEstimator().steps, quick=8)
COMPONENTS = size(full=[16, 64], quick=[2])  # the sizes of mixture that are tried
ITERATIONS = size(full=8, quick=1)  # of EM; twice as many on rows, where they are cheap

# %% [markdown]
# ## The city
#
# A **ray tracer** treats radio waves as light. Given the buildings, it searches for the routes
# from the mast to a user: straight, mirrored in walls and in the ground, or bent round an edge.
# Ours is Sionna RT ([Hoydis et al., 2023](references.md)), at 3.5 GHz, with up to four bounces.
# `load_city` returns each user's position and 24 strongest rays. A ray has a complex gain, a delay,
# and a direction at each end.

# %%
rng = np.random.default_rng(SEED)
city, user = load_city()[:USERS], load_city()[USER]
east, north = city.position[:, :2].T

there = user.gains[0] != 0  # a user may have fewer rays than the table has room for
w = user.gains[0, there] / np.linalg.norm(user.gains)
tau = user.delays[0, there] - user.delays[0, there].min()  # counted from the first to arrive
theta = user.angles_deg()[0, there]  # as the mast's linear array sees them

# %% tags=["hide-input"]
CREDIT = "Map © OpenStreetMap contributors."


def draw_map(ax, title, xlim=(-120, 230), ylim=(-110, 310)):
    greys = ListedColormap(["white", "0.88"])
    ax.imshow(city.heights > 0, origin="lower", extent=city.extent, cmap=greys)
    ax.plot(*city.mast[:2], "^", color="black", markeredgecolor="white", ms=10, zorder=5)
    ax.set(title=title, xlim=xlim, ylim=ylim, xlabel="east (m)")
    if ax.get_subplotspec().is_first_col():
        ax.set_ylabel("north (m)")


def dots(ax, rows=slice(None), **style):
    return ax.scatter(east[rows], north[rows], s=3, linewidths=0, **style)


def decibels(amplitude):
    return 20 * np.log10(np.maximum(abs(amplitude), 1e-4))


def route(ray):
    """A ray seen from above. With several bounces we know only how it starts and ends."""
    start, end = city.mast[:2], user.position[0, :2]
    azimuths = np.deg2rad([user.mast_deg[0, ray, 0], user.user_deg[0, ray, 0]])
    out, back = np.column_stack([np.cos(azimuths), np.sin(azimuths)])
    legs = np.linalg.lstsq(np.column_stack([out, -back]), end - start, rcond=1e-3)[0]
    length = np.hypot(legs.sum(), city.mast[2] - user.position[0, 2])
    if legs.min() > 0 and abs(length - speed_of_light * user.delays[0, ray]) < 3:
        return np.array([start, start + legs[0] * out, end])
    return np.array([start, start + 25 * out, [np.nan, np.nan], end + 25 * back, end])


fig, (left, right) = plt.subplots(1, 2, figsize=(7.2, 3.9))
draw_map(left, "all users")
for name, rows in {
    "line of sight": city.line_of_sight,
    "no line of sight": ~city.line_of_sight,
}.items():
    dots(left, rows, color=COLOURS[name], label=name)
fig.legend(loc="outside lower left", ncols=2, markerscale=4)
middle = (city.mast[:2] + user.position[0, :2]) / 2
reach = np.array([-1, 1]) * (abs(user.position[0, :2] - middle).max() + 45)
draw_map(right, "one user's strongest rays", middle[0] + reach, middle[1] + reach)
for ray in np.flatnonzero(decibels(w) > -25):
    right.plot(*route(ray).T, color=COLOURS["ours"], linewidth=3 + decibels(w[ray]) / 11)
right.plot(*user.position[0, :2], "o", color="black", markeredgecolor="white", ms=8)
show(
    fig,
    "The ray-traced users of one mast (triangle). On the right, thicker rays are stronger, and one "
    f"with several bounces is drawn only at its ends. {CREDIT}",
    alt="Left: a map on which users fill a square in sight of the mast, and the streets that leave "
    "it. Right: a direct ray from the mast to one user, and others that bounce off the walls.",
)

# %% [markdown] tags=["slide"]
# ## A street has never heard of our model
#
# - So far, our methods met only the channels they were built for.
# - Now the paths are set by the walls of Munich.
# - What survives: the clusters, the counts, the estimator?
#
# Notes: These channels are ray-traced, not measured. But nobody chose their angles, their number
# or their strengths, so they are a fair surprise for our methods.

# %% [markdown] tags=["slide"]
# ## A ray tracer seeks the routes from mast to user
#
# {{figure}}
#
# Ray-traced, not measured. Map © OpenStreetMap contributors.
#
# Notes: The mast stands at the edge of a large square. Each ray has a gain, a delay and a direction
# at each end. From those we can build the channel of any array at any frequency.

# %% [markdown]
# The mast looks over a large square. Users on it see the mast directly, and hear echoes from the
# walls all round. Users in the side streets are reached only round corners. Nobody chose a number
# of paths or a spread of angles here. The buildings did.
#
# ## Delay, and why OFDM undoes it
#
# An echo that travels 100 m further arrives a third of a microsecond later. If we send a signal
# $x(t)$, and ray $r$ has gain $w_r$, delay $\tau_r$ and angle $\theta_r$, antenna $m$ receives
#
# $$
# y_m(t) = \sum_r w_r \, e^{j\pi m \sin\theta_r} \, x(t - \tau_r). \tag{19.1}
# $$
#
# Until now we have assumed that $x$ changes too slowly for the delays to matter. A fast signal is
# smeared, each symbol over the next. But one kind of signal keeps its shape. Delay a pure tone,
# $x(t) = e^{j2\pi f t}$, and you get the same tone times $e^{-j2\pi f\tau_r}$. So the whole sum
# only multiplies a tone by a number. For tones $f_k$ that are $\Delta f$ apart, that number is
#
# $$
# H_{km} = \sum_r w_r \, e^{-j2\pi f_k \tau_r} \, e^{j\pi m \sin\theta_r}. \tag{19.2}
# $$
#
# **Orthogonal frequency-division multiplexing** (OFDM) sends $K$ such tones at once, called
# **subcarriers**, each times its own symbol. Over a time $1/\Delta f$ they are orthogonal, so a DFT
# takes them apart. One trick is needed. A tone keeps its shape only if it was already on when the
# slowest echo set out. So the sender starts early, with a **cyclic prefix**, and the receiver
# ignores that part.
#
# Let us check this at one antenna. We send 64 symbols through Eq. (19.1), and compare what comes
# out with Eq. (19.2), which is what `channels` computes.


# %%
def ofdm_error_db(prefix, tones=64):
    f = SPACING_HZ * (np.arange(tones) - tones // 2)
    symbols = 1j ** rng.integers(4, size=tones)
    t = np.arange(tones)[:, None] / (tones * SPACING_HZ) - tau  # when each sample left, by each ray
    x = (t >= -prefix) * (np.exp(2j * np.pi * t[..., None] * f) @ symbols)
    received = np.fft.fftshift(np.fft.fft(x @ w)) / tones
    H = user.channels(M, subcarriers=tones, spacing_hz=SPACING_HZ, normalise=True)[0, :, 0]
    return 20 * np.log10(np.linalg.norm(received - H * symbols) / np.linalg.norm(H))


without, with_prefix = ofdm_error_db(prefix=0), ofdm_error_db(prefix=tau.max())

# %% tags=["hide-input"]
say(
    f"With no prefix the subcarriers disturb each other, at {without:.0f} dB. With a prefix as "
    f"long as the last echo, {1e9 * tau.max():.0f} ns, the error is {with_prefix:.0f} dB."
)

# %% [markdown] tags=["slide"]
# ## Echoes smear a signal, but only scale a tone
#
# {{equation 19.1}}
#
# Put in a tone of frequency $f_k$, and it comes out multiplied by
#
# {{equation 19.2}}
#
# Notes: A hundred metres of detour is a third of a microsecond. A delayed tone is the same tone
# with another phase, so the sum of all the echoes is still that tone.

# %% [markdown] tags=["slide"]
# ## OFDM turns one wide channel into many narrow ones
#
# - Send many tones at once, and part them with a DFT.
# - Start early, so that every echo is under way: the cyclic prefix.
#
# {{said}}
#
# Notes: Each tone is a subcarrier, and each sees a channel like those of the earlier chapters. The
# check sends real symbols through one user's rays in the time domain.

# %% [markdown]
# So each row of $\mathbf{H}$ is a channel of the kind that we know, and now we have $K$ of them.
#
# ## Delay is one more angle
#
# Look again at Eq. (19.2). Along the antennas, a ray's phase turns at a steady rate, set by its
# angle. Along the subcarriers it also turns at a steady rate, set by its delay. **The subcarriers
# are an array in frequency**, and all that we know of beams carries over. To look for a ray at
# $(\tau, \theta)$, undo both turns and add:
#
# $$
# X(\tau, \theta) = \frac{1}{KM} \sum_{k,m} H_{km} \,
# e^{j2\pi f_k \tau} \, e^{-j\pi m \sin\theta}. \tag{19.3}
# $$
#
# This is a two-dimensional DFT. An array of $M$ antennas resolves $2/M$ in $\sin\theta$, and a band
# of width $K\Delta f$ resolves $1/(K\Delta f)$ in delay. As in chapter 02, we taper both axes to
# lower the side lobes.

# %%
delays, sines = np.linspace(-100e-9, 900e-9, 251), np.linspace(-1, 1, 257)


def angle_delay(H):  # (K, M) -> (delays, sines)
    taper = np.outer(*(np.hanning(n + 2)[1:-1] for n in H.shape))
    to_delay = np.exp(2j * np.pi * np.outer(delays, SPACING_HZ * np.arange(len(H))))
    to_angle = np.exp(-1j * np.pi * np.outer(np.arange(M), sines))
    return to_delay @ (H * taper) @ to_angle / taper.sum()


def wideband(tones):
    return user.channels(M, subcarriers=tones, spacing_hz=SPACING_HZ, normalise=True)[0]


# %% tags=["hide-input"]
fig, (left, right) = plt.subplots(1, 2, figsize=(7.2, 3.4), width_ratios=[2, 3])
band = (-0.5, M - 0.5, -64 * SPACING_HZ / 1e6, 64 * SPACING_HZ / 1e6)
left.imshow(
    decibels(wideband(128)),
    origin="lower",
    aspect="auto",
    extent=band,
    vmin=-12,
    vmax=5,
    cmap="Greys_r",
)
left.set(xlabel="antenna", ylabel="frequency (MHz)", title="the size of $H$")
picture = right.pcolormesh(
    sines, 1e9 * delays, decibels(angle_delay(wideband(128))), vmin=-32, vmax=0, cmap="Blues"
)
strong = decibels(w) > -30
right.plot(
    np.sin(np.deg2rad(theta[strong])), 1e9 * tau[strong], "o", color=PALETTE[1], mfc="none", ms=11
)
right.set(xlabel=r"$\sin\theta$", ylabel="delay (ns)", title="angle and delay", ylim=(-100, 900))
fig.colorbar(picture, label="power (dB)")
show(
    fig,
    "One user's ray-traced channel on 128 subcarriers, as the mast receives it and after "
    "Eq. (19.3). Circles mark the true rays within 30 dB of the total power.",
    alt="Left: a pattern of bright and dark ripples over antennas and frequency. Right: an almost "
    "empty plane with a few spots, each inside a circle that marks a true ray.",
)

# %% [markdown] tags=["slide"]
# ## The subcarriers are an array in frequency
#
# {{equation 19.3}}
#
# - $M$ antennas resolve $2/M$ in $\sin\theta$.
# - A band of width $K\Delta f$ resolves $1/(K\Delta f)$ in delay.
#
# Notes: A ray's phase turns steadily along both axes. Everything about beams, leakage and Toeplitz
# covariances therefore holds for delay too.

# %% [markdown] tags=["slide"]
# ## In angle and delay, the channel is a few spots
#
# {{figure}}
#
# Thousands of entries, and only a handful of rays.
#
# Notes: Both panels hold the same information. Rays that share an angle are parted by their delay.
# The emptiness on the right is what an estimator can use: noise fills the plane, and rays do not.

# %% [markdown]
# The ripples on the left are **fading**: the rays add in some places and cancel in others. On the
# right the same numbers are a few spots on an empty plane. Some rays share an angle, and only
# their delay parts them. That takes bandwidth. Move the slider, and watch the echoes emerge.


# %% tags=["hide-input"]
def frame(tones):
    H = wideband(tones)
    megahertz = (np.arange(tones) - tones // 2) * SPACING_HZ / 1e6
    profile = decibels(abs(angle_delay(H)).max(axis=1)).clip(-45)
    band = tones * SPACING_HZ
    return (
        f"A band of {band / 1e6:.1f} MHz resolves {1e9 / band:.0f} ns",
        [
            Series(0, megahertz, decibels(H[:, 0]), PALETTE[0]),
            Series(1, 1e9 * delays, profile, PALETTE[0], "strongest beam"),
            Series(1, 1e9 * tau, decibels(w), COLOURS["truth"], "true rays", dot=4),
        ],
    )


edge = 128 * SPACING_HZ / 1e6
explore(
    frame,
    {"subcarriers": [4, 8, 16, 32, 64, 128, 256]},
    start=[4],
    panels=[
        {
            "xlabel": "frequency (MHz)",
            "ylabel": "power at one antenna (dB)",
            "xlim": (-edge, edge),
            "ylim": (-20, 8),
        },
        {"xlabel": "delay (ns)", "ylabel": "power (dB)", "xlim": (-100, 900), "ylim": (-40, 8)},
    ],
    caption="The more of the band we see (left), the finer the delays that we resolve (right).",
    alt="Left: a stretch of rippling power against frequency. Right: a curve against delay with "
    "peaks at the strongest true rays.",
)

# %% [markdown]
# ## Holding out streets
#
# Two users a metre apart have nearly the same rays. If we held out users at random, each would have
# a twin in training, and we would be testing memory. So we hold out **places**: a fifth of the
# map's 40 m patches, and the whole district of streets to the north-east. A few other patches are
# kept for choosing our rival's settings.
#
# Path loss here spans more than 40 dB. We suppose that each phone adjusts its power to make up for
# it, as phones do, so that `normalise=True` gives every user a mean power of one. The fading stays.

# %%
column, row = east // 40, north // 40
district = (east > 110) & (north > 140)
patches = ((column + 2 * row) % 5 == 0) & ~district
validation = ((column + 2 * row) % 10 == 1) & ~district
test = district | patches
train = ~test & ~validation

H = city.channels(M, subcarriers=K, spacing_hz=SPACING_HZ, normalise=True)  # (users, K, M)
y = H[:, K // 2] + 10 ** (-SNR_DB / 20) * complex_normal(rng, (len(H), M))  # one subcarrier

# %% [markdown]
# To mark any count of paths we need the true one, and a list of rays does not give it. A direct ray
# and its reflection in the ground reach the mast from almost the same angle, and no array of this
# size can part them. Other rays are far too weak to see. So we go through the rays from the
# strongest, and merge with each one all those within half a beam. A bundle is a **resolvable path**
# if its energy over the array is ten times the noise power, which is about the price of a path in
# chapter 18.


# %%
def resolvable_paths(city, snr_db):
    gains, angles = city.gains / np.linalg.norm(city.gains, axis=1)[:, None], city.angles_deg()
    a, sine = steering_vector(angles, M), np.sin(np.deg2rad(angles))
    left, count = gains != 0, np.zeros(len(city), dtype=int)
    for r in range(gains.shape[1]):
        near = abs((sine - sine[:, [r]] + 1) % 2 - 1) < 1 / M  # sines of 1 and -1 look alike
        bundle = left & left[:, [r]] & near
        count += np.sum(abs((gains * bundle)[:, None] @ a) ** 2, axis=(1, 2)) > 10 ** (
            1 - snr_db / 10
        )
        left &= ~bundle
    return count


true_count = resolvable_paths(city, SNR_DB)

# %% tags=["hide-input"]
fig, (left, right) = plt.subplots(1, 2, figsize=(7.2, 3.9))
draw_map(left, "who is held out")
parts = {
    "training": (train, "0.55"),
    "tuning": (validation, PALETTE[3]),
    "test": (test, PALETTE[2]),
}
for name, (rows, colour) in parts.items():
    dots(left, rows, color=colour, label=name)
fig.legend(loc="outside lower left", ncols=3, markerscale=4, columnspacing=0.8, handletextpad=0)
sight = {"line of sight": city.line_of_sight, "no line of sight": ~city.line_of_sight}
bins = np.arange(-0.5, true_count.max() + 1)
right.hist(
    [true_count[rows] for rows in sight.values()],
    bins,
    color=[COLOURS[name] for name in sight],
    label=list(sight),
    stacked=True,
    rwidth=0.85,
)
right.set(
    xlabel="resolvable paths",
    ylabel="users",
    title="one hump, not two",
    xlim=(0.4, 9.6),
    xticks=range(1, 10),
)
right.legend()
show(
    fig,
    f"Left: {train.sum():,} users to train on and {test.sum():,} to test on. Right: the true "
    f"number of resolvable paths at {SNR_DB} dB, for all users. {CREDIT}",
    alt="Left: the map with scattered patches and one whole district marked for testing. Right: "
    "a stacked histogram with one hump. Users with a line of sight have more paths.",
)

# %% [markdown] tags=["slide", "question"]
# ## Who has more paths?
#
# One user stands on the square, in sight of the mast.
#
# Another is far down a side street, and hears only echoes.
#
# At the mast, whose channel shows more directions?
#
# Notes: Most people say the street. It is the square. The street user has many rays, but they all
# leave the mast towards the mouth of that street, so the array sees one or two directions. The user
# on the square hears walls on every side.

# %% [markdown] tags=["slide"]
# ## In a city, the number of paths is a continuum
#
# {{figure}}
#
# We test on places never trained on. Map © OpenStreetMap contributors.
#
# Notes: Neighbours share their rays, so we hold out patches and a whole district. A resolvable path
# is a bundle of rays within half a beam that stands above the noise. There is one hump, not two.

# %% [markdown]
# The histogram holds two surprises. There is no gap between few paths and many. And users with a
# line of sight have *more* paths than those without. A user far down a street has plenty of rays,
# but they all pass through the mouth of that street, and from the mast that is one direction.
#
# ## Do the clusters survive?
#
# We train the VAE of [Baur et al., 2022](references.md) on one subcarrier, and cut its latent space
# in two with `cluster_latent`, as in chapter 06. The paper tried only one path against five, and
# left other channels to future work. So this is our question, and no test of its claim.

# %%
z = ChannelVAE(epochs=EPOCHS, random_state=SEED).fit(y[train]).transform(y)
clusters = cluster_latent(z, random_state=SEED)
many = true_count > np.median(true_count[train])
in_first = [np.mean(clusters[test & kind] == clusters[0]) for kind in (many, ~many)]
by_count = (1 + abs(in_first[0] - in_first[1])) / 2  # the accuracy if both kinds were as common

# %% tags=["hide-input"]
components = PCA(3).fit_transform(z)
counts = {"cmap": plt.get_cmap("viridis", 6), "vmin": 0.5, "vmax": 6.5}
fig, (left, right) = plt.subplots(1, 2, figsize=(7.2, 3.6), width_ratios=[4, 5])
draw_map(left, "the latent point, as a colour")
dots(left, c=rankdata(components, axis=0) / len(z))
painted = right.scatter(*components[:, :2].T, c=true_count, s=4, linewidths=0, **counts)
right.set(title="the latent space", xlabel="first component", ylabel="second component")
fig.colorbar(painted, ticks=range(1, 7), extend="max", label="resolvable paths")
show(
    fig,
    "The paper's VAE on ray-traced users. Left: the first three principal components of the latent "
    f"point, as red, green and blue. Right: the first two, with the true count. {CREDIT}",
    alt="Left: bands of colour fan out from the mast across the square, and each street has its "
    "own mix. Right: a cloud in which users with few and with many paths are mingled.",
)
say(
    f"Among test users, the two clusters tell few paths from many {by_count:.0%} of the time, with "
    "both kinds given equal weight. A coin gets 50%."
)

# %% [markdown] tags=["slide"]
# ## The VAE's latent space fans out from the mast
#
# {{figure}}
#
# No gap parts few paths from many. Map © OpenStreetMap contributors.
#
# Notes: The network never saw a position. The colours still form spokes, because direction is what
# tells the decoder which beams are loud. The paper claimed nothing about cities.

# %% [markdown]
# The colours fan out from the mast like spokes, though the network never saw a position. In the
# latent space, users with few paths turn up on every side, and no gap parts them from the rest. To
# put a number on that, we guess a property of each test user from the 15 training users that are
# nearest in the latent space. The score $R^2$ is 1 for a perfect guess, and 0 or less for one that
# is no better than a constant.

# %%
direction = np.sin(np.deg2rad(city.angles_deg()[:, 0]))
properties = {"direction of the strongest ray": direction, "number of resolvable paths": true_count}
follows = {
    name: KNeighborsRegressor(15).fit(z[train], values[train]).score(z[test], values[test])
    for name, values in properties.items()
}
table(pd.Series(follows, name="R² from the latent point").to_frame())

# %% [markdown] tags=["slide"]
# ## The latent space follows direction, not the count
#
# {{table}}
#
# {{said}}
#
# Notes: Each property of a test user is guessed from its neighbours in the latent space. The ELBO
# spends the latent space on what best predicts the beams. In chapter 06 the two counts were the
# largest difference in the data. Here they are not.

# %% [markdown]
# The VAE has done its job. The ELBO spends the latent space on whatever best predicts the beams,
# and here that is where the strongest ray comes from. In chapter 06 the number of paths was the
# largest difference in the data, with nothing between one and five. Here most users have one
# dominant direction and a tail of weak ones. Asked for two clusters, we get two, but they are parts
# of the town, and which parts changes from run to run.
#
# ## Do the counts survive?
#
# A continuum calls for a count of each channel. `find_paths` needs no training, so it cannot be
# misled by the site, and a ray is exactly the plane wave that it assumes.

# %%
found = find_paths(y).count
miss = (found - true_count)[test]
constant = max(np.mean(abs(guess - true_count[test]) <= 1) for guess in range(10))

# %% tags=["hide-input"]
fig, axes = plt.subplots(1, 2, figsize=(7.2, 3.6), sharey=True)
for ax, title, count in zip(
    axes, ["true resolvable paths", "found by the ELBO"], [true_count, found], strict=True
):
    draw_map(ax, title)
    painted = dots(ax, c=count, **counts)
fig.colorbar(painted, ax=axes, ticks=range(1, 7), extend="max", label="paths")
show(
    fig,
    f"The number of paths from the rays, and from one noisy subcarrier at {SNR_DB} dB. {CREDIT}",
    alt="Two maps that look alike. Counts are highest on the square and lowest down the streets.",
)
say(
    f"The count is exactly right for {np.mean(miss == 0):.0%} of test users, and within one for "
    f"{np.mean(abs(miss) <= 1):.0%}. The best constant guess is within one for {constant:.0%}."
)

# %% [markdown] tags=["slide"]
# ## Counting each channel recovers the map of paths
#
# {{figure}}
#
# One noisy subcarrier, no training. Map © OpenStreetMap contributors.
#
# Notes: The square is rich and the streets are poor. The count is often off by one, since many
# paths lie near the noise, and there even the true count is a matter of definition.

# %% [markdown]
# The two maps agree on where the channel is rich. Exact agreement is much rarer than in chapter 18,
# whose waves were all strong and well apart. Here their strengths run smoothly down into the noise,
# so there is usually a path on the borderline, and our own definition of the truth is no sharper.
#
# ## Does the estimator survive?
#
# A base station sees $\mathbf{Y} = \mathbf{H} + \text{noise}$, and wants $\mathbf{H}$. It can clean
# each subcarrier alone, or all together. What might the second be worth? Suppose that we knew the
# angles and delays of $P$ paths. We would fit only their $P$ gains to our $N$ numbers. That is a
# projection onto $P$ of $N$ dimensions, and white noise is spread evenly over all of them, so the
# error in each entry would be
#
# $$
# \mathrm{E}|\hat{H}_{km} - H_{km}|^2 = \frac{P}{N} \, \sigma^2. \tag{19.4}
# $$
#
# One subcarrier has $N = M$, and all together have $N = KM$. So we may hope for up to
# $10\log_{10} K$ dB. We shall get less, because the wider band resolves more paths, and because
# their delays must be found too.
#
# We train `ChannelEstimator` three times, always on noisy channels alone, with SNRs from −10 to
# 30 dB. The first sees chapter 01's model with three paths, and never the city. The second sees the
# city's subcarriers as separate rows. The third gets the same numbers with their two axes, and
# decodes a spectrum over angle *and* delay.


# %%
def add_noise(H, snr_db):
    noise_power = 10 ** (-np.broadcast_to(snr_db, len(H)) / 10)
    return H + np.sqrt(noise_power)[:, None, None] * complex_normal(rng, H.shape), noise_power


def as_rows(Y, noise_power):
    return Y.reshape(-1, M), noise_power.repeat(K)


# %%
snrs_db = rng.uniform(-10, 30, train.sum())
pilots = add_noise(H[train], snrs_db)
model = simulate_channels(K * train.sum(), 3, M, random_state=rng).h.reshape(-1, K, M)
lessons = [as_rows(*add_noise(model, snrs_db)), as_rows(*pilots), pilots]
stranger, alone, together = (
    ChannelEstimator(steps=STEPS, random_state=SEED).fit(*lesson) for lesson in lessons
)

# %% [markdown]
# The rival is chapter 17's mixture of Gaussians. It gets the same pilots and noise powers, both as
# rows and with all $KM$ entries as one vector. On rows it has 64 components, and we try it with and
# without scaling each channel by its measured power. The joint mixture tries 16 and 64. Each keeps
# the setting that does best on the tuning patches, where it may even look at the clean channels.
# Our estimator keeps its defaults, which were settled on several sets of channels, this city's
# among them.


# %%
def squared_errors(estimator, H, pilots):  # of each user
    given = pilots if len(estimator.shape_) == 2 else as_rows(*pilots)
    return np.sum(abs(estimator.predict(*given).reshape(H.shape) - H) ** 2, axis=(1, 2))


def best_mixture(lesson, settings):
    trials = [add_noise(H[validation], snr_db) for snr_db in (0, 10, 20)]
    mixtures = [MixtureEstimator(**s, random_state=SEED).fit(*lesson) for s in settings]
    errors = [[squared_errors(m, H[validation], trial).sum() for trial in trials] for m in mixtures]
    return mixtures[np.log(errors).sum(axis=1).argmin()]


for_rows = [
    {"components": max(COMPONENTS), "iterations": 2 * ITERATIONS, "normalise": b}
    for b in (False, True)
]
for_all = [{"components": n, "iterations": ITERATIONS} for n in COMPONENTS]
estimators = {
    "VAE from chapter 01's model": stranger,
    "mixture, each alone": best_mixture(as_rows(*pilots), for_rows),
    "VAE, each alone": alone,
    "mixture, all together": best_mixture(pilots, for_all),
    "VAE, all together": together,
}

# %% [markdown]
# The score is chapter 17's NMSE: the energy of the error over that of the channel, on the test
# users. Least squares returns the pilots as they are, so its NMSE is minus the SNR.

# %%
errors = {}
for snr_db in (-10, 0, 10, 20, 30):
    trial = add_noise(H[test], snr_db)
    errors[snr_db] = pd.DataFrame(
        {name: squared_errors(e, H[test], trial) for name, e in estimators.items()}
    )
energy = np.sum(abs(H[test]) ** 2, axis=(1, 2))


def nmse_db(users):
    return 10 * np.log10(
        pd.DataFrame({s: e[users].sum() for s, e in errors.items()}) / energy[users].sum()
    )


nmse = nmse_db(test[test])

# %% [markdown] tags=["slide", "question"]
# ## What are eight subcarriers worth?
#
# Fitting $P$ known paths to $N$ noisy numbers leaves
#
# {{equation 19.4}}
#
# How many dB can we gain by cleaning eight subcarriers together?
#
# Notes: At most 9 dB, since N grows eightfold. Less in practice: a wider band resolves more paths,
# and the delays have to be estimated. The noise is spread over all N dimensions, and we keep P.

# %% [markdown] tags=["slide"]
# ## Both estimators learn from the same noisy pilots
#
# - The VAE decodes a spectrum over angle, or over angle and delay.
# - The mixture of Gaussians picks its setting on clean channels.
# - Each cleans the subcarriers alone, and then all together.
# - One more VAE is trained on our simulator, and never sees the city.
#
# Notes: No estimator is trained on a clean channel. Phones control their power, so every user has
# a mean power of one. All scores are on the held-out patches and district.

# %% tags=["hide-input"]
gain = -nmse - nmse.columns.to_numpy()
styles = [
    ("paper", ":", "v"),
    ("mixture", "--", "s"),
    ("ours", "--", "o"),
    ("mixture", "-", "s"),
    ("ours", "-", "o"),
]
fig, ax = plt.subplots(figsize=(7.2, 3.6))
for (name, curve), (colour, line, marker) in zip(gain.iterrows(), styles, strict=True):
    ax.plot(curve, line, marker=marker, color=COLOURS[colour], label=name)
ax.axhline(0, color=COLOURS["least squares"], linewidth=1)
ax.set(xlabel="SNR (dB)", ylabel="gain over least squares (dB)", xticks=gain.columns)
ax.legend(loc="upper right", reverse=True)
show(
    fig,
    f"How much error each estimator removes for the ray-traced test users, with {M} antennas and "
    f"{K} subcarriers. Higher is better.",
    alt="Five curves that fall as the SNR rises. The VAE on all subcarriers together is the "
    "highest throughout.",
)

# %% [markdown] tags=["slide"]
# ## The VAE on all subcarriers together cleans best
#
# {{figure}}
#
# Ray-traced users in places that no estimator was trained on.
# Notes: Compare dashed with solid for the worth of the second axis, and the two colours for the
# worth of the model. On one subcarrier at −10 dB the mixture is level with the VAE.
# The dotted curve never saw the city.

# %%
table(nmse.rename(columns="{} dB".format).rename_axis(columns="NMSE (dB) at an SNR of"), 1)

# %% tags=["hide-input"]
second_axis = nmse.loc["VAE, each alone"] - nmse.loc["VAE, all together"]
site = nmse.loc["VAE from chapter 01's model"] - nmse.loc["VAE, each alone"]
lead = nmse.loc["mixture, each alone"] - nmse.loc["VAE, each alone"]
joint_lead = nmse.filter(like="mixture", axis=0).min() - nmse.loc["VAE, all together"]
say(
    f"At 0 dB, taking the subcarriers together gains {second_axis[0]:.1f} dB of a possible "
    f"{10 * np.log10(K):.1f}. Training on the site, and not on our model, gains {site[0]:.1f} dB. "
    f"The joint mixture chose {estimators['mixture, all together'].components} components."
)

# %% [markdown] tags=["slide"]
# ## The second axis is worth more than knowing the site
#
# {{table}}
#
# Even the VAE that never saw the city beats least squares.
#
# Notes: Least squares scores minus the SNR. Read down the column for 0 dB. The mixture must learn a
# large covariance for each component from a few thousand users, while the VAE is told the
# structure.

# %% [markdown]
# Read the table down the column for 0 dB. The VAE that never saw the city is already useful. What
# it learnt from our simulator, that power comes in a few lobes, is true of streets too. Training on
# the site adds which directions are common and how narrow the lobes are. On one subcarrier the
# mixture is a good rival in heavy noise, and at −10 dB the two are level.
# The VAE pulls away as the noise falls and finer detail matters.
#
# The second axis adds far more for the VAE. Except in the heaviest noise, the joint mixture is on
# average *worse* than the one for rows. Each of its components is a full covariance of side $KM$,
# to be learnt from a few hundred users at most. The VAE is told that the covariance is Toeplitz
# along both axes, and its convolutions apply what they learn at one angle and delay to all the
# others.
#
# ## Where it fails
#
# **What a model knows of a site is local.** Here is the NMSE at 10 dB again, for the held-out
# patches and for the held-out district.

# %% tags=["hide-input"]
places = {"patches": patches[test], "district": district[test]}
by_place = pd.DataFrame({name: nmse_db(users)[10] for name, users in places.items()})
table(by_place.rename_axis(columns="NMSE (dB) at 10 dB"), 1)

# %% [markdown] tags=["slide"]
# ## New streets expose a model that only remembers
#
# {{table}}
#
# Only the joint mixture finds the held-out district harder.
#
# Notes: Half the test users are in the district. Its rays pass through a street that was trained
# on, so its angles are familiar, but its delays are new. Another mast would be a harder test.

# %% [markdown]
# For most methods the district is the easier of the two, although none was trained there. Its rays
# pass through one street mouth, which the training users share, so its *angles* are old news. Its
# *delays* are new, and the joint mixture, which can only recall the patterns that it has met, does
# worse there. Users held out at random would have hidden that. A new mast would change the angles
# too, and is a harder test than ours.
#
# **A ray tracer is a model too.** Its walls are flat and bare. It has no trees, cars or people, no
# scattering from rough stone, and nothing that moves. Its antennas are perfect. All this makes
# channels sparser than real ones, which flatters any method that looks for a few spots. We also
# gave every user perfect timing, by counting delays from the first ray, and a steady power. With
# measurements of your own, go to [chapter 15](15-your-own-channels.ipynb).
#
# ## Claims


# %% tags=["nbval-check-output", "hide-input"]
def span(values):
    return f"{values.min():.1f} to {values.max():.1f} dB"


def at_least_matches(lead):  # a tie could fall either way on another processor
    return None if abs(lead.min()) < 0.3 else lead.min() > 0


direction_score, count_score = follows.values()
within_one, worst = np.mean(abs(miss) <= 1), gain.loc["VAE from chapter 01's model"]
claims_table(
    Claim(
        "With a cyclic prefix, OFDM through a user's rays multiplies each subcarrier by one number "
        "(error under −80 dB).",
        f"{with_prefix:.0f} dB; {without:.0f} dB without the prefix",
        with_prefix < -80,
        any_size=True,
    ),
    Claim(
        "In the ray-traced city, the clusters of the paper's VAE do not tell few paths from many "
        "(under 80% right, where a coin gets 50%).",
        f"{by_count:.0%}",
        by_count < 0.8,
    ),
    Claim(
        "In the ray-traced city, that VAE's latent space follows direction (R² over 0.7) and "
        "hardly the number of paths (under 0.4).",
        f"{direction_score:.2f} and {count_score:.2f}",
        direction_score > 0.7 and count_score < 0.4,
    ),
    Claim(
        "From one subcarrier, the ELBO counts a ray-traced user's resolvable paths to within one "
        "at least 90% of the time.",
        f"{within_one:.0%}; a constant guess {constant:.0%}",
        within_one >= 0.9,
    ),
    Claim(
        "On held-out streets at 0 dB, the VAE estimator gains at least 2 dB by taking the "
        "subcarriers together.",
        f"{second_axis[0]:.1f} dB",
        second_axis[0] >= 2,
    ),
    Claim(
        "On held-out streets, the VAE estimator on all subcarriers at least matches the best "
        "mixture of up to 64 Gaussians, from −10 to 30 dB.",
        f"ahead by {span(joint_lead)}",
        at_least_matches(joint_lead),
    ),
    Claim(
        "On held-out streets, the VAE estimator on one subcarrier at least matches a mixture of 64 "
        "Gaussians, from −10 to 30 dB (under 0.3 dB is too close to call).",
        f"ahead by {lead[-10]:.1f} dB at −10 dB, and by {span(lead.drop(-10))} from 0 dB up",
        at_least_matches(lead),
    ),
    Claim(
        "A VAE estimator trained only on simulated channels beats least squares in the ray-traced "
        "city from −10 to 30 dB, and training on the site is better still at 0 dB.",
        f"ahead by {span(worst)}; the site adds {site[0]:.1f} dB",
        worst.min() > 0 and site[0] > 0,
    ),
)

# %% [markdown] tags=["slide"]
# ## The counts and the estimator survive the city
#
# {{claim 4}}
#
# {{claim 5}}
#
# {{claim 6}}
#
# Notes: A ray tracer has bare walls and perfect antennas, so its channels are sparser than real
# ones. This is a step towards measurements, and no substitute for them.

# %% [markdown] tags=["slide"]
# ## What rests on physics travels best
#
# - Delay is one more angle, and subcarriers are one more array.
# - A city has a continuum of paths, so count them: do not cluster.
# - A latent space follows what varies most, which here is direction.
# - Hold out places, because neighbours share their rays.
#
# Notes: The clusters rested on a property of one data set. The counts and the estimator rest on
# plane waves and Toeplitz covariances, which the city shares.

# %% [markdown]
# ## Exercises

# %% [markdown] tags=["exercise"]
# **Exercise 19.1 (derivation).** A ray with gain $w$ and delay $\tau$ adds $w e^{-j2\pi f\tau}$ to
# the channel at frequency $f$. Let the gains of the rays be independent, with mean zero and powers
# $p_r$. Find $\mathrm{E}[H_k H_l^*]$ for subcarriers at $f_k = k\Delta f$, and show that the
# covariance is Toeplitz. Which delays cannot be told apart, however many subcarriers we have?

# %% [markdown] tags=["solution"]
# Products of different rays average to zero, which leaves
# $\mathrm{E}[H_k H_l^*] = \sum_r p_r e^{-j2\pi (k-l) \Delta f \tau_r}$. This depends only on
# $k - l$, so the matrix is Toeplitz, with the power at each delay as its spectrum. Adding
# $1/\Delta f$ to a delay turns every phase by whole circles, so such delays look the same. For 360
# kHz that is 2.8 µs, or a detour of 830 m. It is the twin of the false lobes of antennas that stand
# too far apart.

# %% [markdown] tags=["exercise"]
# **Exercise 19.2 (code).** The **delay spread** of a channel is the standard deviation of its rays'
# delays, with each ray weighted by its share of the power. Its inverse is roughly the band over
# which the channel stays the same. Compute it from complex `gains` and `delays`, both of shape
# (users, rays).


# %% tags=["solution"]
def delay_spread(gains, delays):
    """The power-weighted standard deviation of each user's delays: (users,)."""
    ### BEGIN SOLUTION
    share = abs(gains) ** 2 / np.sum(abs(gains) ** 2, axis=1, keepdims=True)
    mean = np.sum(share * delays, axis=1, keepdims=True)
    return np.sqrt(np.sum(share * (delays - mean) ** 2, axis=1))
    ### END SOLUTION


# %% tags=["check"]
check_answer(
    delay_spread(np.array([[3, 4j, 0], [1j, -2, 1]]), np.array([[100.0, 200, 0], [0, 30, 90]])),
    [np.std([100] * 9 + [200] * 16), np.std([0, 30, 30, 30, 30, 90])],
    hint="Weight by power, not by amplitude, and measure from each user's own mean delay.",
)

# %% [markdown] tags=["exercise"]
# **Exercise 19.3 (experiment).** Give each user four antennas. The channel is then a 4 by $M$
# matrix, and this is **MIMO**: each strong singular value can carry a stream of data of its own.
# Echoes are said to be good for MIMO. Is the second singular value stronger on the square, or in
# the north-eastern district, where there is nothing but echoes?

# %% tags=["solution"]
values = np.linalg.svd(city.channels(M, user_antennas=4), compute_uv=False)
second_db = 20 * np.log10(values[:, 1] / values[:, 0])
for name, users in {
    "in sight of the mast": city.line_of_sight,
    "in the district": district,
}.items():
    print(f"{name}: the second is a median {-np.median(second_db[users]):.0f} dB below the first")

# %% [markdown] tags=["solution"]
# On the square. A second stream needs rays that differ in direction at *both* ends. The district's
# rays reach the user from many sides, but leave the mast as one, so the matrix has nearly rank one.
# The mouth of the street acts as a keyhole.

# %% [markdown]
# ## Further reading
#
# [Tse and Viswanath, 2005](references.md) derive OFDM, and the picture of MIMO in angles.
# [Hoydis et al., 2023](references.md) describe the ray tracer, and `scripts/trace_city.py` in the
# repository makes our table with it. Learning a map from unlabelled channels on purpose is called
# channel charting ([Studer et al., 2018](references.md)).
