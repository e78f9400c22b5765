"""Score ChannelEstimator, with its defaults, on simulated and ray-traced channels.

Run `python benchmarks/estimator.py [GROUP ...]`; the groups are listed in GROUPS. Every figure is
in dB, and lower is better. Training channels are noisy, with SNRs uniform over -10 to 30 dB unless
a row says otherwise. The exit status is 1 if a figure is above what is required of it.
"""

import argparse
import sys
from collections.abc import Callable, Iterator
from functools import cache
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from latentradio import ChannelEstimator, channel_covariance, load_city, simulate_channels
from latentradio.channels.city import City, read_rays
from latentradio.channels.mixture import MixtureEstimator
from latentradio.channels.model import complex_normal

SEEDS = (1001, 1002, 1003)
SLACK = 0.02  # the sampling error of a comparison with least squares or zero
ALL_SNRS = range(-10, 41, 5)
NONE = np.nan
TRACED = Path(__file__).resolve().parents[1] / "_build/rays"
Model = ChannelEstimator | MixtureEstimator
Rows = Iterator[tuple[str, float, float, float]]  # the case, its figure, what is required, the goal


def power(h: np.ndarray) -> np.ndarray:
    """The mean power of each channel, in a shape that divides it."""
    return np.mean(np.abs(h) ** 2, axis=tuple(range(1, h.ndim)), keepdims=True)


def receive(h: np.ndarray, noise_power: ArrayLike, seed: int) -> tuple[np.ndarray, np.ndarray]:
    noise_power = np.broadcast_to(np.ravel(noise_power), len(h))
    noise = complex_normal(np.random.default_rng(seed), h.shape)
    return h + (noise.T * np.sqrt(noise_power)).T, noise_power


def fit(h: np.ndarray, seed: int, snrs_db: tuple = (-10, 30), model: Model | None = None) -> Model:
    """Fit to noisy copies of h."""
    noise_power = 10 ** (-np.random.default_rng(seed).uniform(*snrs_db, len(h)) / 10)
    model = model or ChannelEstimator()
    return model.set_params(random_state=seed).fit(*receive(h, noise_power, seed + 1))


def nmse(estimate: np.ndarray, h: np.ndarray) -> float:
    return 10 * np.log10(power(estimate - h).sum() / power(h).sum())


def score(predict: Callable, h: np.ndarray, snr_db: float, seed: int = 0) -> float:
    return nmse(predict(*receive(h, 10 ** (-snr_db / 10), seed)), h)


def worst_excess(model: Model, h: np.ndarray) -> float:
    """The most by which the model is worse than both least squares and zero, at any SNR."""
    pilots = (receive(h, power(h).mean() / 10 ** (snr_db / 10), 0) for snr_db in ALL_SNRS)
    return max(nmse(model.predict(y, v), h) - min(nmse(y, h), 0) for y, v in pilots)


def channels(n: int, paths: int, seed: int, **options: float) -> np.ndarray:
    return simulate_channels(n, paths, random_state=[seed, paths], **options).h


@cache
def standard(paths: int, seed: int) -> Model:
    return fit(channels(40_000, paths, seed), seed)


def one_path_mean(y: np.ndarray, noise_power: np.ndarray) -> np.ndarray:
    """The exact conditional mean for one path, on a grid of angles."""
    angles = np.arange(-89.5, 90)[:, None]
    values, bases = np.linalg.eigh(channel_covariance(angles, np.ones_like(angles)))
    variance, estimates = values[:, None] + noise_power[0], []
    for part in np.array_split(y, len(y) // 200):
        x = part @ bases.conj()
        surprise = np.sum(np.abs(x) ** 2 / variance + np.log(variance), axis=2, keepdims=True)
        weight = np.exp(surprise.min(axis=0) - surprise)
        estimates.append(
            (weight * x * values[:, None] / variance @ bases.mT).sum(0) / weight.sum(0)
        )
    return np.vstack(estimates)


def table() -> Rows:
    """The mean of three seeds, each with 40,000 channels to train on and 5,000 to score on."""
    required = {3: [-5.9, -14.6, -23.5], 1: [-9.4, -18.3, -27.0]}
    for paths in (3, 1):
        tests = {seed: channels(5_000, paths, seed + 100) for seed in SEEDS}
        for snr_db, most, goal in zip(
            (0, 10, 20), required[paths], (-6.5, -15.2, -24), strict=True
        ):
            ours = [score(standard(paths, s).predict, h, snr_db, s) for s, h in tests.items()]
            if paths == 1:
                goal = 0.2 + np.mean([score(one_path_mean, h, snr_db, s) for s, h in tests.items()])
            yield f"NMSE at {snr_db} dB, {paths} path(s)", np.mean(ours), most, goal


def unfamiliar() -> Rows:
    """The worst excess over least squares or zero, from -10 to 40 dB, on other channels."""
    seed = SEEDS[0]
    tests = {
        "1 path": channels(2_000, 1, 7),
        "10 paths": channels(2_000, 10, 7),
        "plane waves": channels(2_000, 5, 7, spread_deg=0),
        "a spread of 10 degrees": channels(2_000, 3, 7, spread_deg=10),
        "a spread of 35 degrees": channels(2_000, 3, 7, spread_deg=35),
        "white channels": complex_normal(np.random.default_rng(7), (2_000, 32)),
        "channels 10 dB weaker": channels(2_000, 3, 7) / 10**0.5,
        "channels 40 dB weaker": channels(2_000, 3, 7) / 100,
        "channels 40 dB stronger": channels(2_000, 3, 7) * 100,
    }
    models = {f"{paths} path(s)": standard(paths, seed) for paths in (3, 1)}
    models["1,000 channels at 30 dB"] = fit(channels(1_000, 3, seed), seed, (30, 30))
    for trained, model in models.items():
        for name, h in tests.items():
            yield f"excess: trained on {trained}, given {name}", worst_excess(model, h), SLACK, NONE


def sizes() -> Rows:
    """Small and large arrays and few channels, against the better of two mixtures."""
    seed = SEEDS[0]
    for n, antennas in [(1_000, 4), (1_000, 32), (5_000, 128)]:
        h, test = (channels(k, 3, seed + k, antennas=antennas) for k in (n, 1_500))
        model = fit(h, seed)
        rivals = [fit(h, seed, model=MixtureEstimator(k)) for k in (8, 32)]
        name = f"{antennas} antennas, {n:,} channels"
        yield f"excess: {name}", worst_excess(model, test), SLACK, NONE
        for snr_db in (0, 20):
            best = min(score(rival.predict, test, snr_db) for rival in rivals)
            yield f"NMSE at {snr_db} dB: {name}", score(model.predict, test, snr_db), NONE, best


def few() -> Rows:
    """The worst excess on white channels with few antennas. The goal is the mixture's."""
    seed = SEEDS[0]
    for antennas, paths in product((4, 8, 16), (1, 3)):
        h = channels(20_000, paths, seed, antennas=antennas)
        white = complex_normal(np.random.default_rng(7), h.shape)
        models = (fit(h, seed, model=m) for m in (None, MixtureEstimator()))
        ours, theirs = (worst_excess(model, white) for model in models)
        yield f"excess: {antennas} antennas, trained on {paths} path(s)", ours, SLACK, theirs


def mimo(n: int, shape: tuple[int, int], seed: int, kronecker: bool) -> np.ndarray:
    """Three paths at each end, independent of the other end's or joined to them in pairs."""
    rng = np.random.default_rng(seed)

    def root(paths: int, antennas: int) -> np.ndarray:
        gains = rng.uniform(size=(n, paths))
        angles = rng.uniform(-90, 90, (n, paths))
        covariance = channel_covariance(angles, gains / gains.sum(1, keepdims=True), antennas)
        return np.linalg.cholesky(covariance + 1e-9 * np.eye(antennas))

    def draw(paths: int) -> np.ndarray:
        return root(paths, shape[0]) @ complex_normal(rng, (n, *shape)) @ root(paths, shape[1]).mT

    if kronecker:
        return draw(3)
    gains = rng.uniform(size=(3, n, 1, 1))
    return sum(np.sqrt(gain) * draw(1) for gain in gains / gains.sum(axis=0))


def axes() -> Rows:
    """Two axes against each row alone, and against a diffusion estimator's published figures."""
    seed = SEEDS[0]
    h, test = (mimo(n, (16, 32), seed + n, kronecker=False) for n in (4_000, 400))
    model = fit(h, seed)
    rows = score(standard(3, seed).predict, test.reshape(-1, 32), 0)
    yield "NMSE at 0 dB, 16 x 32, less that by rows", score(model.predict, test, 0) - rows, -2, -5
    white = complex_normal(np.random.default_rng(7), (100, 16, 32))
    yield "excess: 16 x 32, given white channels", worst_excess(model, white), SLACK, NONE
    h, test = (mimo(n, (64, 16), seed + n, kronecker=True) for n in (3_200, 300))
    model = fit(h, seed)
    for snr_db, diffusion in {-10: -1.4, 0: -8.0, 10: -15.8, 20: -24.2}.items():
        yield f"NMSE at {snr_db} dB, 64 x 16", score(model.predict, test, snr_db), NONE, diffusion


def ray_traced(users: City, seed: int) -> Rows:
    """Against the mixture, with the first 4,000 users to train on."""
    arrays = {
        "32 antennas": {"antennas": 32},
        "4 x 8 antennas": {"antennas": (4, 8)},
        "8 antennas x 8 subcarriers": {"antennas": 8, "subcarriers": 8},
    }
    for name, array in arrays.items():
        seen, unseen = np.split(users.channels(**array, normalise=True), [4_000])
        models = [fit(seen, seed, model=m) for m in (None, MixtureEstimator())]
        for snr_db in (-10, 0, 10, 20):
            ours, theirs = (score(m.predict, unseen, snr_db, seed + 2) for m in models)
            yield f"NMSE at {snr_db} dB, {name}", ours, theirs + SLACK, NONE
        white = complex_normal(np.random.default_rng(7), unseen.shape)
        ours, theirs = (score(m.predict, white, -10) for m in models)
        yield f"NMSE at -10 dB, {name}, given white channels", ours, SLACK, theirs
    h = users.channels(32)  # at their true scale, in noise of one power
    noise_power = np.median(power(h)) / 10
    seen, unseen = np.split(receive(h, noise_power, seed)[0], [4_000])
    models = [ChannelEstimator(), MixtureEstimator(), MixtureEstimator(normalise=True)]
    models = [model.set_params(random_state=seed).fit(seen, noise_power) for model in models]
    ours, *theirs = (nmse(model.predict(unseen, noise_power), h[4_000:]) for model in models)
    yield "NMSE with path loss", ours, min(theirs) + SLACK, NONE


def over_seeds(users: City) -> Rows:
    for runs in zip(*(ray_traced(users, seed) for seed in SEEDS), strict=True):
        yield runs[0][0], *np.mean([run[1:] for run in runs], axis=0)


def munich() -> Rows:
    """The book's city, as the mean of three seeds. What is required is the mixture's figure."""
    return over_seeds(load_city())


def etoile() -> Rows:
    """The same in Paris, after `python scripts/trace_city.py --scene etoile`."""
    return over_seeds(read_rays(TRACED / "etoile.npz"))


def florence() -> Rows:
    """The same after `--scene florence`. Keep this city out of every choice of settings."""
    return over_seeds(read_rays(TRACED / "florence.npz"))


def circulant() -> Rows:
    """Whether another step size would help the plain VAE with a circulant covariance."""
    seed = SEEDS[0]
    h, test = channels(40_000, 3, seed), channels(5_000, 3, seed + 100)
    for rate in (3e-3, 1e-2, 3e-2):
        model = fit(
            h, seed, model=ChannelEstimator(oversampling=1, refine=False, learning_rate=rate)
        )
        for snr_db in (0, 10, 20):
            measured = score(model.predict, test, snr_db, seed)
            yield f"NMSE at {snr_db} dB, learning rate {rate:g}", measured, NONE, NONE


USUAL = (table, unfamiliar, sizes, few, axes, munich, circulant)
GROUPS = {f.__name__: f for f in (*USUAL, etoile, florence)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "groups", nargs="*", help=f"{', '.join(GROUPS)}; the last two only if named"
    )
    names = parser.parse_args().groups or [f.__name__ for f in USUAL]
    if unknown := set(names) - set(GROUPS):
        parser.error(f"no such group: {', '.join(sorted(unknown))}")
    missed = False
    for name in names:
        rows = pd.DataFrame(GROUPS[name](), columns=["case", "measured", "required", "goal"])
        miss = (rows["measured"] > rows["required"]) | rows["measured"].isna()
        rows[""] = np.where(miss, "MISSED", "")
        print(f"\n{name}: {GROUPS[name].__doc__}")
        print(rows.set_index("case").round(2).to_string(na_rep=""), flush=True)
        missed |= miss.any()
    sys.exit(int(missed))


if __name__ == "__main__":
    main()
