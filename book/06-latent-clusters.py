# %% [markdown]
# # 06 Clusters in the latent space
#
# Here is the main claim of [Baur et al., 2022](references.md). Mix channels that have one path with
# channels that have five, throw away the labels, and train a variational autoencoder to do nothing
# but model them. If its decoder gives each beam its own variance, the two kinds of channel end up
# in separate parts of the latent space. If the decoder has the usual single variance, they do not.
#
# That would be useful, because a base station collects channels by the million and labels never.
# The paper's evidence is a picture, its Fig. 2. We shall redraw that picture, put a number beside
# each panel, and then test the paper's explanation of the few channels that land in the wrong
# place.
#
# You need the evidence lower bound of [chapter 04](04-evidence-lower-bound.ipynb) and the two
# likelihoods of [chapter 05](05-two-decoders.ipynb). All the channels are simulated. The chapter
# runs in about two minutes on two cores; the first time, UMAP needs a minute or two more to
# compile.

# %% tags=["imports"]
import warnings

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy.ndimage import uniform_filter1d
from scipy.stats import binomtest
from sklearn.cluster import SpectralClustering
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KNeighborsClassifier, NearestNeighbors

from latentradio import ChannelVAE, channel_covariance, simulate_channels
from latentradio.book import (
    COLOURS,
    PALETTE,
    Claim,
    check_answer,
    claims_table,
    say,
    show,
    show_source,
    size,
    sweep,
    table,
    use_style,
)
from latentradio.channels.clustering import cluster_latent, clustering_accuracy, name_clusters
from latentradio.channels.model import to_antennas, to_beams
from latentradio.channels.vae import VAENetwork

use_style()

# %% tags=["settings"]
SEED = 0
M = 32  # antennas
FEW, MANY = 1, 5  # the two numbers of paths
TRAINING = size(full=30_000, quick=600)  # channels of each kind, as in the paper
EVALUATION = size(full=3_000, quick=200)
EPOCHS = size(full=10, quick=1)
NEIGHBOURS = 15  # of each point, for the pictures and for the clustering

# %% [markdown]
# ## Why clusters might form
#
# Nothing in the training objective mentions paths, so why should they appear? Follow a channel
# through the autoencoder.

# %% tags=["hide-input"]
fig, ax = plt.subplots(figsize=(7.2, 2.1))
stages = [
    ("channel\n$\\mathbf{h}$", "32 complex", "0.92"),
    ("beams\n$\\mathbf{x}$", "64 real", "0.92"),
    ("posterior\n$\\mu_z, \\sigma_z$", "4 + 4", "#d5e9f5"),
    ("latent point\n$\\mathbf{z}$", "4", "#d5e9f5"),
    ("likelihood\n$\\mu_x, \\mathbf{c}$", "64 + 32,\nor 64 + 1", "#d3efe6"),
]
for i, (name, count, colour) in enumerate(stages):
    ax.text(i, 0, name, ha="center", va="center", bbox={"boxstyle": "round,pad=0.6", "fc": colour})
    ax.text(i, -0.5, count, ha="center", va="top", color="0.35")
for i, step in enumerate(["DFT", "encoder", "add noise", "decoder"]):
    ax.annotate("", (i + 0.7, 0), (i + 0.3, 0), arrowprops={"arrowstyle": "->"})
    ax.text(i + 0.5, 0.4, step, ha="center")
ax.plot([1, 1, 4, 4], [0.4, 0.8, 0.8, 0.4], ":", color="0.35")
ax.text(2.5, 0.88, r"how probable is $\mathbf{x}$ under this Gaussian?", ha="center")
ax.set(xlim=(-0.4, 4.4), ylim=(-1, 1.15))
ax.axis("off")
show(
    fig,
    "The autoencoder, with the number of values at each stage. The two decoders differ only in "
    "whether they give 32 variances or one.",
    alt="Five boxes in a row, joined by arrows: channel, beams, posterior, latent point and "
    "likelihood. A dotted line leads from the likelihood back to the beams.",
)

# %% [markdown]
# The network is trained to raise the ELBO. With the diagonal decoder, and $c_k$ the variance that
# it gives to beam $k$ at the latent point $\mathbf{z}$, that is
#
# $$
# \begin{aligned}
# \mathcal{L} = {} & -\mathrm{E}_{q(\mathbf{z} \mid \mathbf{x})} \left[ \sum_{k=0}^{M-1}
# \left( \log \pi c_k + \frac{|x_k - \mu_{x,k}|^2}{c_k} \right) \right] \\
# & - \mathrm{KL}\big( q(\mathbf{z} \mid \mathbf{x}) \Vert p(\mathbf{z}) \big).
# \end{aligned} \tag{6.1}
# $$
#
# The KL term charges for every nat that the encoder passes on, so $\mathbf{z}$ carries only what
# pays its way in the first term. Let us see what would pay. Suppose that the decoder predicts no
# mean, and knows the true variances $c_k$. Then $\mathrm{E}|x_k|^2 / c_k = 1$, and the first term
# averages $-\sum_k (\log \pi c_k + 1)$. A decoder that treats the channel as white noise gives
# every beam the same variance, at best the mean $\bar{c}$ of the $c_k$, and averages
# $-M(\log \pi \bar{c} + 1)$. The difference is what knowing the spectrum is worth:
#
# $$
# G = M \log \bar{c} - \sum_{k=0}^{M-1} \log c_k. \tag{6.2}
# $$
#
# We met this gain as Eq. (5.4). It is zero for a flat spectrum, and large when most beams are
# nearly empty. A one-path channel has such a spectrum, and one number, its angle, describes it. So
# the encoder earns a lot, cheaply, by reporting "one path, over there". A five-path channel has a
# flatter spectrum that takes nine numbers to describe: five angles, and five gains with a fixed
# sum. Four latent dimensions can give only a rough sketch of it. The decoder gets $\mathbf{z}$ with
# noise added, so points that must decode to such different spectra had better not be neighbours. We
# therefore expect a curve of one-path channels, traced by the angle, and a cloud of the others
# elsewhere.
#
# The scaled-identity decoder cannot earn $G$ at all, because it cannot say that one beam is strong
# and another weak. It can only predict the complex values themselves, fading and all.
#
# ## The data
#
# We follow the paper: the same number of channels of each kind, each channel with its own random
# paths. The array `truth` holds the labels of the evaluation channels. It will colour pictures and
# mark answers, and it is never passed to a fit, except for one reference that we flag as such.

# %%
rng = np.random.default_rng(SEED)
h_train = np.vstack([simulate_channels(TRAINING, P, M, random_state=rng).h for P in (FEW, MANY)])
few, many = (simulate_channels(EVALUATION, P, M, random_state=rng) for P in (FEW, MANY))
h_eval = np.vstack([few.h, many.h])
truth = np.repeat([FEW, MANY], EVALUATION)

# %% [markdown]
# ## The network
#
# The paper stacks the real and imaginary parts of $\mathbf{x}$ into 64 numbers and treats them as a
# signal. Three convolutions each slide filters of 7 entries along it, in strides of 2. They shorten
# the signal while they widen it to 8, 32 and 128 features at each position. A convolution suits
# beams, since a path looks much the same whichever beam it falls in. Batch normalisation after each
# one rescales its outputs to zero mean and unit variance over the batch. The decoder is the mirror
# image. Its outputs for the variances are multiplied by a constant, `LOG_VARIANCE_GAIN`, so that
# small steps of the weights can move a log variance a long way.

# %%
show_source(VAENetwork)

# %% [markdown]
# `forward` returns the two terms of Eq. (6.1). `ChannelVAE.fit` divides all channels by one common
# scale, takes the DFT, and hands those terms to the training loop of chapter 04, with the free bits
# of chapter 05. The paper gives the layers, the four latent dimensions, and Adam's learning rate of
# $5.3 \times 10^{-4}$. The rest is our choice, made on other simulated channels than these:
#
# | left open by the paper | our choice |
# | --- | --- |
# | batches and schedule | 128 channels; the learning rate rises, stays level, and falls to zero |
# | gradients | clipped to length 1, so that one ill-fitted channel cannot throw the weights |
# | free bits | 0.5 nat for each latent dimension |
# | least variance of a beam | 1% of the mean power |
# | padding; starting weights and $\boldsymbol\sigma_z$ | 1; small, as in the code above |
#
# We train one network with each decoder. `sweep` runs the two fits side by side, one on each core.


# %%
def fit_vae(decoder):
    return ChannelVAE(decoder, epochs=EPOCHS, random_state=SEED).fit(h_train)


decoders = ["isotropic", "diagonal"]  # "isotropic" is the scaled identity
vaes = dict(zip(decoders, sweep(fit_vae, decoders, "training both VAEs"), strict=True))

# %% [markdown]
# First, how well does each model the unseen channels? `elbo_terms` gives the two terms of the ELBO
# for every channel. For comparison, "knowing nothing" is white noise of unit variance, which scores
# $-M(\log\pi + 1)$.

# %%
rows = {}
for name, vae in vaes.items():
    log_likelihood, kl = vae.elbo_terms(h_eval)
    for P in (FEW, MANY):
        rows[name, f"P = {P}"] = log_likelihood[truth == P].mean(), kl[truth == P].sum(1).mean()
terms = pd.DataFrame(rows, index=["log-likelihood", "KL"]).T
terms["ELBO"] = terms["log-likelihood"] - terms["KL"]
terms["gain over knowing nothing"] = terms["ELBO"] + M * (np.log(np.pi) + 1)
table(terms, digits=1)

# %% [markdown]
# All the entries are in nats for each channel. The diagonal decoder is far ahead, and most of its
# gain comes from the one-path channels, as Eq. (6.2) led us to expect.
#
# ## The paper's picture
#
# `transform` gives each channel's latent mean $\boldsymbol\mu_z$. We now have three descriptions of
# the evaluation channels: the raw 64 numbers, and four numbers from each encoder.

# %%
x_eval = to_beams(h_eval)
views = {
    "raw data": np.hstack([x_eval.real, x_eval.imag]),
    "scaled-identity decoder": vaes["isotropic"].transform(h_eval),
    "diagonal decoder": vaes["diagonal"].transform(h_eval),
}

# %% [markdown]
# To draw them, the paper uses UMAP ([McInnes et al., 2018](references.md)). It joins each point to
# its nearest neighbours, and then lays that graph out on the page so that joined points stay close.
# Only the graph matters. The axes mean nothing, and neither do the sizes of the clumps or the
# distances between them.


# %%
def umap_layout(points):
    distances, neighbours = NearestNeighbors(n_neighbors=NEIGHBOURS).fit(points).kneighbors(points)
    with warnings.catch_warnings(action="ignore"):  # about features of UMAP that we do not use
        from umap import UMAP  # compiles on first use

        graph = {"n_neighbors": NEIGHBOURS, "precomputed_knn": (neighbours, distances)}
        return UMAP(**graph, random_state=SEED, compatibility_layout=False).fit_transform(points)


layouts = {name: umap_layout(points) for name, points in views.items()}

# %% [markdown]
# A picture can flatter, so we want a number too, and one that does not use the labels to find the
# clusters. **Spectral clustering** ([von Luxburg, 2007](references.md)) works on the same neighbour
# graph. It looks for a way to split the points into two sets, $\mathcal{S}$ and the rest
# $\bar{\mathcal{S}}$, that cuts few edges and leaves both sets large. That is, it tries to minimise
# the **normalised cut**,
#
# $$
# \frac{\mathrm{cut}(\mathcal{S}, \bar{\mathcal{S}})}{\mathrm{vol}(\mathcal{S})}
# + \frac{\mathrm{cut}(\mathcal{S}, \bar{\mathcal{S}})}{\mathrm{vol}(\bar{\mathcal{S}})}, \tag{6.3}
# $$
#
# where $\mathrm{cut}$ counts the edges between the two sets, and the volume $\mathrm{vol}$ of a set
# adds up the number of edges at each of its points. A cluster may have any shape, as long as it is
# well connected within itself.
#
# Trying all splits is out of the question, so the method approximates the best one with
# eigenvectors of the graph's matrix of edges. Each gives a number to every point, and the leading
# ones change little along an edge, so their large steps mark cheap cuts. Asked directly for two
# clusters, it relies on a single eigenvector, and on an unlucky fit that cuts through a long, thin
# cluster (Exercise 6.3). So we ask for sixteen small pieces, and join them two at a time, always
# choosing the join that leaves the lowest normalised cut. A vote among neighbours then tidies the
# border. The clusters come out nameless, so `clustering_accuracy` tries both ways of naming them
# and keeps the better. Guessing scores about 50%.

# %%
show_source(cluster_latent)

# %%
clusters = {
    name: cluster_latent(points, neighbours=NEIGHBOURS, random_state=SEED)
    for name, points in views.items()
}
accuracy = {name: clustering_accuracy(truth, clusters[name]) for name in views}

# %% tags=["hide-input", "cover"]
fig, axes = plt.subplots(1, 3, figsize=(7.2, 3.0))
order = rng.permutation(len(truth))  # so that neither colour is drawn on top of the other
for ax, letter, (name, layout) in zip(axes, "abc", layouts.items(), strict=True):
    ax.scatter(*layout[order].T, s=1.5, c=[COLOURS[P] for P in truth[order]], linewidths=0)
    ax.set_title(f"({letter}) {name}\n{accuracy[name]:.1%} clustered right")
    ax.axis("off")
keys = [plt.Line2D([], [], ls="", marker="o", color=COLOURS[P]) for P in (FEW, MANY)]
fig.legend(keys, [f"{FEW} path", f"{MANY} paths"], loc="outside lower center", ncols=2)
show(
    fig,
    "The paper's Fig. 2, redrawn: UMAP layouts of unseen simulated channels. The clustering is "
    "done on the original points, not on these layouts.",
    alt="Three scatter plots of one-path and five-path channels. The two kinds are mixed in the "
    "raw data and overlap with the scaled-identity decoder. With the diagonal decoder they form "
    "two separate groups.",
)

# %% [markdown]
# The paper's figure reproduces. The raw data (a) hold no two clusters, the scaled-identity decoder
# (b) sorts the colours only in part, and the diagonal decoder (c) pulls them apart.
#
# A failure to cluster can mean two things: neighbouring points are of unrelated kinds, or they tend
# to be of one kind but there is no gap between the kinds. To tell which, we let a classifier see
# labels. It predicts each channel's label by a vote of its nearest neighbours among the other
# channels.

# %%
voter = KNeighborsClassifier(NEIGHBOURS)
with_labels = {name: cross_val_score(voter, points, truth).mean() for name, points in views.items()}
scores = pd.DataFrame({"without labels (%)": accuracy, "with labels (%)": with_labels})
table(100 * scores, digits=1)

# %% [markdown]
# On the raw data even labels do not help. The information is there, since the encoders have nothing
# else to go on, but as [chapter 03](03-two-sample-test.ipynb) found, the distance between raw
# channels is decided by other things. With labels, the scaled-identity decoder does much better
# than without. Its latent space knows something about the number of paths, but one kind shades into
# the other. With the diagonal decoder the labels add almost nothing: the gap is already in the
# right place.
#
# ## What the latent space looks like
#
# Four dimensions are few enough to look at without UMAP. We predicted a curve traced by the angle.
# Since the two endfire directions give the same channel, that curve should close into a ring, with
# $\pi\sin\theta$ as the position around it. To find the best view, we ask least squares for the two
# latent directions that best predict the cosine and the sine of that position.

# %%
z = views["diagonal decoder"]
around = np.pi * np.sin(np.deg2rad(few.angles_deg[:, 0]))
z_centred = z - z[truth == FEW].mean(axis=0)
circle = np.column_stack([np.cos(around), np.sin(around)])
plane = np.linalg.qr(np.linalg.lstsq(z_centred[truth == FEW], circle)[0]).Q  # (4, 2), orthonormal
view = z_centred @ plane

# %% tags=["hide-input"]
fig, ax = plt.subplots(figsize=(7.2, 3.9))
ax.scatter(*view[truth == MANY].T, s=3, color="0.7", linewidths=0, label=f"{MANY} paths")
dots = ax.scatter(*view[truth == FEW].T, s=4, c=few.angles_deg[:, 0], linewidths=0)
ax.set(aspect="equal", xlabel="first latent direction", ylabel="second latent direction")
ax.legend(markerscale=3, loc="upper right", bbox_to_anchor=(-0.15, 1))
fig.colorbar(dots, label="angle of the single path (degrees)")
show(
    fig,
    "A flat view of the diagonal decoder's latent space. One-path channels are coloured by their "
    "true angle, which the network never saw.",
    alt="A ring of points whose colour changes steadily around it, with a grey cloud of five-path "
    "channels in the middle.",
)

# %% [markdown]
# There is the ring, with the five-path cloud inside it. They overlap here because the view drops
# two of the four dimensions. The encoder has learned to find directions without being asked. The
# shape also explains our choice of clustering: no straight line separates a ring from its centre,
# so a method that looks for round clumps would fail here.
#
# ## The outliers
#
# A few five-path channels land in the one-path cluster. The paper guesses that they "have one
# dominant path and four weak paths". We know the true paths, so we can check, and we can set two
# rival explanations beside that one:
#
# 1. **A dominant path.** One gain is much larger than the others. We measure the largest gain, and
#    call a path dominant if it has more power than the rest together.
# 2. **Bunched paths.** The gains may be even, but the paths arrive from nearly one direction. We
#    measure the largest share of the *mean* power that falls in three adjacent beams.
# 3. **Fading.** The paths may be strong and far apart, but all except one have faded in this
#    snapshot. We measure the same share for the power in the *snapshot*.
#
# Each measure takes in more than the one before: gains, then angles too, then fading too. In the
# code, `to_antennas` is the inverse DFT, and `name_clusters` gives the clusters the better of their
# two namings.


# %%
def peak_share(power):
    """The largest share of each row's power in three adjacent beams, around the circle."""
    return 3 * uniform_filter1d(power, 3, mode="wrap").max(axis=1) / power.sum(axis=1)


C = channel_covariance(many.angles_deg, many.gains, M)
mean_power = np.einsum("nkk->nk", to_beams(to_antennas(C).mT)).real  # the diagonal of F C F^H
snapshot_power = np.abs(to_beams(many.h)) ** 2

# %%
outlier = name_clusters(truth, clusters["diagonal decoder"])[truth == MANY] == FEW
suspects = {
    "largest gain": many.gains.max(axis=1),
    "peak share of mean power": peak_share(mean_power),
    "peak share of the snapshot": peak_share(snapshot_power),
}
judged = 0 < outlier.sum() < len(outlier)  # a changed setting may leave nothing to compare
auc = {name: roc_auc_score(outlier, v) if judged else np.nan for name, v in suspects.items()}

# %% [markdown]
# We score each measure by its **AUC**: the chance that it is larger for a random outlier than for a
# random ordinary five-path channel. An AUC of 0.5 explains nothing, and 1 explains everything.

# %% tags=["hide-input"]
fig, axes = plt.subplots(1, 3, figsize=(7.2, 2.8), sharey=True)
for ax, (name, values) in zip(axes, suspects.items(), strict=True):
    for label, rows, colour in [("ordinary", ~outlier, COLOURS[MANY]), ("outliers", outlier, "k")]:
        if rows.any():
            ax.ecdf(values[rows], color=colour, label=label)
    ax.set(xlabel=name, xlim=(0.15, 1), title=f"AUC {auc[name]:.2f}")
axes[0].set_ylabel("share of channels below")
axes[0].legend(loc="lower right")
show(
    fig,
    "Three explanations for the five-path channels that were taken for one-path channels. The "
    "further the black curve lies to the right, the better the explanation.",
    alt="Three pairs of cumulative distributions. For the largest gain the curves of outliers and "
    "ordinary channels nearly coincide. They are far apart for the mean power and for the power "
    "in the snapshot.",
)

# %%
dominant = suspects["largest gain"] > 0.5
dominant_outliers = int((dominant & outlier).sum())
interval = binomtest(dominant_outliers, max(int(outlier.sum()), 1)).proportion_ci()
say(
    f"Of the {outlier.sum()} outliers, {dominant_outliers} had a dominant path. The 95% interval "
    f"for that share is {interval.low:.0%} to {interval.high:.0%}. Among all five-path channels, "
    f"{dominant.mean():.0%} have one."
)

# %% [markdown]
# The guess is not borne out. Five uniform gains seldom leave one in charge, and the outliers' gains
# are only a little more uneven than everyone else's. What marks them is power from a single
# direction. Here are the first few. Remember that the two edges of each panel are the same
# direction, endfire, where a wide range of angles crowds into a few beams.

# %% tags=["hide-input"]
fig, axes = plt.subplots(2, 3, figsize=(7.2, 3.9), sharex=True, sharey=True)
sines = np.fft.fftshift(np.fft.fftfreq(M, 0.5))
for ax, i in zip(axes.flat, np.flatnonzero(outlier), strict=False):
    for power, colour, label in [
        (mean_power, "0.5", "mean"),
        (snapshot_power, PALETTE[1], "snapshot"),
    ]:
        ax.plot(sines, np.fft.fftshift(10 * np.log10(power[i])), color=colour, label=label)
    ax.scatter(
        np.sin(np.deg2rad(many.angles_deg[i])), [20] * MANY, 120 * many.gains[i], "k", marker="v"
    )
    ax.set_ylim(-25, 24)
fig.legend(*axes[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=2)
fig.supxlabel(r"direction of the beam, $\sin\theta$", fontsize=9.5)
fig.supylabel("beam power (dB)", fontsize=9.5)
show(
    fig,
    "Five-path channels that were taken for one-path channels. Triangles mark the true paths, "
    "larger for a larger gain.",
    alt="Six beam spectra, each with one main peak in the snapshot. In some the five paths are "
    "bunched under that peak; in others the mean power has further peaks that the snapshot lacks.",
)

# %% [markdown]
# The paper is right that these channels *look* like one path, and you would probably call them so
# yourself. But the cause lies in the angles, hardly in the gains, and allowing for the fading
# explains no more.
#
# ## Where it fails
#
# So far the channels were noiseless, and all had the same mean power. Let us give the trained
# encoder the same evaluation channels with a little realism added: noise, or a random **path loss**
# with a standard deviation of 10 dB. Path loss is the weakening of a whole channel by distance and
# obstacles.

# %%
noise = rng.normal(size=(*h_eval.shape, 2)) @ [1, 1j] / np.sqrt(2)
path_loss = 10 ** (rng.normal(0, 10, (len(h_eval), 1)) / 20)
conditions = {
    "as trained": h_eval,
    "noise at 10 dB SNR": h_eval + 10 ** (-10 / 20) * noise,
    "10 dB spread of path loss": h_eval * path_loss,
}
harder = {}
for name, h in conditions.items():
    found = cluster_latent(vaes["diagonal"].transform(h), neighbours=NEIGHBOURS, random_state=SEED)
    harder[name] = clustering_accuracy(truth, found)
table(100 * pd.Series(harder).to_frame("clustered right (%)"), digits=1)

# %% [markdown]
# The result is fragile. This encoder was not trained for either condition, so the test is a harsh
# one, but it is the test that deployment would set. And there is a more basic gap: spectral
# clustering labels only the points that it was given. It offers no rule for the next channel, no
# probability, and no word on which cluster is which.
#
# ## Claims

# %% tags=["nbval-check-output", "hide-input"]
elbo = terms["ELBO"].groupby(level=0).mean()
claims_table(
    Claim(
        "The raw data show no clusters by number of paths (under 70% clustered right).",
        f"{accuracy['raw data']:.1%}",
        accuracy["raw data"] < 0.7,
        paper=True,
    ),
    Claim(
        "The scaled-identity decoder's latent space is of little use for clustering (under 90%).",
        f"{accuracy['scaled-identity decoder']:.1%}",
        accuracy["scaled-identity decoder"] < 0.9,
        paper=True,
    ),
    Claim(
        "The diagonal decoder separates one path from five (at least 98% of unseen channels).",
        f"{accuracy['diagonal decoder']:.1%}",
        accuracy["diagonal decoder"] >= 0.98,
        paper=True,
    ),
    Claim(
        "The diagonal decoder models the channels better (an ELBO higher by over 10 nats).",
        f"{elbo['diagonal']:.1f} against {elbo['isotropic']:.1f} nats",
        elbo["diagonal"] > elbo["isotropic"] + 10,
        paper=True,
    ),
    Claim(
        "Most outliers have one dominant path (a gain above one half).",
        f"{dominant_outliers} of {outlier.sum()}",
        dominant_outliers > outlier.sum() / 2,
        paper=True,
    ),
    Claim(
        "Bunched paths explain the outliers better than the largest gain does.",
        f"AUC {auc['peak share of mean power']:.2f} against {auc['largest gain']:.2f}",
        auc["peak share of mean power"] > auc["largest gain"],
    ),
)

# %% [markdown]
# ## Exercises

# %% [markdown] tags=["exercise"]
# **Exercise 6.1 (derivation).** Knowing the beam variances $c_k$, whose mean is $\bar{c}$, is worth
# $G = M\log\bar{c} - \sum_k \log c_k$ nats. Show that $G \ge 0$. Then let $K$ of the $M$ beams have
# the variance $M/K$, and the rest a small floor $f$, so that $\bar{c} \approx 1$. Find $G$, and say
# what happens as $f \to 0$.

# %% [markdown] tags=["solution"]
# The logarithm is concave, so by Jensen's inequality $\frac1M \sum_k \log c_k \le \log\bar{c}$,
# which is $G \ge 0$. With $\log \bar{c} \approx 0$,
#
# $$
# G \approx (M - K) \log\frac{1}{f} - K \log\frac{M}{K}.
# $$
#
# Each empty beam is worth $\log(1/f)$, which grows without bound as $f \to 0$. With a very low
# floor the network earns most by describing the empty beams precisely, and it spends its four
# latent dimensions on that.

# %% [markdown] tags=["exercise"]
# **Exercise 6.2 (code).** A graph has the symmetric matrix `edges`, with a 1 where two points are
# joined. The boolean vector `inside` marks a set $\mathcal{S}$. Compute the normalised cut,
# $\mathrm{cut}/\mathrm{vol}(\mathcal{S}) + \mathrm{cut}/\mathrm{vol}(\bar{\mathcal{S}})$. The cut
# is the number of edges that leave $\mathcal{S}$, and the volume of a set is the sum of its points'
# numbers of edges.


# %% tags=["solution"]
def normalised_cut(edges, inside):
    """The normalised cut between the points marked by `inside` and the rest."""
    ### BEGIN SOLUTION
    cut = edges[inside][:, ~inside].sum()
    return cut / edges[inside].sum() + cut / edges[~inside].sum()
    ### END SOLUTION


# %% tags=["check"]
triangles = np.kron(np.eye(2), 1 - np.eye(3))  # two triangles ...
triangles[2, 3] = triangles[3, 2] = 1  # ... joined by one edge
check_answer(
    [normalised_cut(triangles, np.arange(6) < k) for k in (3, 1)],
    [2 / 7, 7 / 6],
    hint="A volume counts the ends of edges, not the points, and each cut edge counts once.",
)

# %% [markdown] tags=["exercise"]
# **Exercise 6.3 (experiment).** Ask scikit-learn's `SpectralClustering` directly for two clusters
# of the diagonal decoder's latent means, on graphs of 10, 15 and 50 neighbours. Compare its
# accuracy with that of `cluster_latent`. If it went wrong, where would you expect it to cut?

# %% tags=["solution"]
for k in (10, 15, 50):
    direct = SpectralClustering(2, affinity="nearest_neighbors", n_neighbors=k, random_state=SEED)
    joined = cluster_latent(z, neighbours=k, random_state=SEED)
    right = [clustering_accuracy(truth, found) for found in (direct.fit_predict(z), joined)]
    print(f"{k} neighbours: {right[0]:.1%} directly, {right[1]:.1%} by joining pieces")

# %% [markdown] tags=["solution"]
# On most fits the two agree, but the direct way has a weakness. Its eigenvector is the pattern of
# values that changes most slowly over the graph. Two patterns compete for that place: one that
# steps from the ring to the cloud, and one that drifts gently around the ring. On a fit where they
# are about equally slow, the eigenvector is a blend of the two, and a part of the ring is handed to
# the cloud. Joining pieces compares real cuts, and a cut through the ring is a costly one.

# %% [markdown] tags=["exercise"]
# **Exercise 6.4 (experiment).** Can one epoch do the work of ten? Train the diagonal VAE for a
# single epoch, with batches of 192 and a learning rate of 0.01. Then add a **warm-up**: with
# `warm_up=0.5`, the KL in the loss is multiplied by a weight that rises from 0 to 1 over the first
# half of training. Compare the ELBO and the accuracy for a few seeds. Why should it help to
# optimise the wrong objective for a while?


# %% tags=["solution"]
def hurry(warm_up, seed):
    vae = ChannelVAE(epochs=1, batch_size=192, learning_rate=1e-2, warm_up=warm_up)
    vae.set_params(random_state=seed).fit(h_train)
    found = cluster_latent(vae.transform(h_eval), neighbours=NEIGHBOURS, random_state=SEED)
    return warm_up, seed, vae.score(h_eval), 100 * clustering_accuracy(truth, found)


cases = [(warm_up, SEED + i) for warm_up in (0.0, 0.5) for i in range(3)]
columns = ["warm-up", "seed", "ELBO (nats)", "clustered right (%)"]
table(pd.DataFrame(sweep(hurry, cases, "single epochs"), columns=columns), 1, index=False)

# %% [markdown] tags=["solution"]
# One epoch comes close in accuracy, though not in ELBO. The warm-up tends to help both, but seeds
# differ by more than the two settings do, so run a dozen before you believe it. Why might it help?
# At first the decoder makes little use of $\mathbf{z}$, so the KL is a cost with no return, and the
# encoder avoids it by staying vague. The decoder then has mostly noise to learn from. With the cost
# put off, the encoder speaks clearly and the decoder learns to listen. By the time the bill
# arrives, the information is worth its price. Free bits address the same trouble, but they waive
# only the first half nat. With or without a warm-up, one epoch is a gamble, and an unlucky seed
# leaves the clusters joined.

# %% [markdown]
# ## Further reading
#
# Section 4 of [Baur et al., 2022](references.md) describes the experiment.
# [von Luxburg, 2007](references.md) derives spectral clustering from Eq. (6.3).
# [Fu et al., 2019](references.md) compare schedules for the weight of the KL.
# [Chapter 07](07-picture-to-decision.ipynb) turns the picture into a label for a new, noisy
# channel.
