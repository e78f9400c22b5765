"""What a capable reader would use in place of the package, and the bare arithmetic as a limit."""

import time
import warnings
from collections.abc import Callable, Iterator

import numpy as np
import torch
from scipy.linalg import toeplitz
from torch import Tensor, nn
from torch.utils.data import DataLoader, TensorDataset

PERMUTATIONS = 300


def grid_loop(n: int, paths: int, antennas: int = 32, spread_deg: float = 2.0) -> np.ndarray:
    """The method of the paper's group: shape noise by the spectrum at 100 M sines of the angle."""
    rng, points = np.random.default_rng(0), 100 * antennas
    front = np.arcsin(np.linspace(-1, 1, points, endpoint=False) + 1 / points)
    directions, stretch = np.rad2deg([front, np.pi - front]), 1 / np.cos(front)
    h, signs = np.empty((n, antennas), dtype=complex), (-1) ** np.arange(antennas)
    for row in range(n):
        angles, gains = rng.uniform(-90, 90, (paths, 1, 1)), rng.uniform(size=paths)
        offsets = np.abs((directions - angles + 180) % 360 - 180)  # (paths, front and back, points)
        spectrum = stretch * (gains @ np.exp(offsets * (-np.sqrt(2) / spread_deg)).sum(axis=1))
        white = rng.standard_normal(2 * points).view(complex) / np.sqrt(2)
        waves = np.sqrt(spectrum / spectrum.sum()) * white
        h[row] = signs * np.fft.ifft(waves, norm="forward")[:antennas]
    return h


def tuned_loop(n: int, paths: int, antennas: int = 32, spread_deg: float = 2.0) -> np.ndarray:
    """The fastest such loop that we found: stored steering vectors, a tenth of a degree apart."""
    rng, grid = np.random.default_rng(0), np.arange(-180, 180, 0.1)
    steering = np.exp(1j * np.pi * np.outer(np.arange(antennas), np.sin(np.deg2rad(grid))))
    h, jitter = np.empty((n, antennas), dtype=complex), 1e-10 * np.eye(antennas)
    for row in range(n):
        angles, gains = rng.uniform(-90, 90, (paths, 1)), rng.uniform(size=paths)
        spectrum = gains @ np.exp(np.abs(grid - angles) * (-np.sqrt(2) / spread_deg))
        covariance = toeplitz(steering @ (spectrum / spectrum.sum()))
        white = rng.standard_normal(2 * antennas).view(complex) / np.sqrt(2)
        h[row] = np.linalg.cholesky(covariance + jitter) @ white
    return h


def bare_cholesky(block: np.ndarray, n: int) -> None:
    """Factor `n` matrices, a block that fits the cache at a time."""
    for start in range(0, n, len(block)):
        np.linalg.cholesky(block[: n - start])


def hyppo_test(x: np.ndarray, y: np.ndarray) -> float:
    from hyppo.ksample import MMD

    with warnings.catch_warnings(action="ignore"):  # it would like 1,000 permutations
        return MMD().test(x, y, reps=PERMUTATIONS, auto=False, workers=-1).pvalue


def ummd_test(x: np.ndarray, y: np.ndarray, squared_bandwidth: float) -> object:
    """It is handed the bandwidth, and spared its search for repeated rows."""
    import ummd

    sigma = np.sqrt([squared_bandwidth / 2])
    return ummd.MMD(x, y, unique=False, bandwidths=sigma, n_permutations=PERMUTATIONS)["p-value"]


def pted_test(x: np.ndarray, y: np.ndarray, dtype: torch.dtype) -> object:
    """It tests the energy distance, which needs no bandwidth, and is fastest on tensors."""
    import pted

    return pted.pted(torch.from_numpy(x).to(dtype), torch.from_numpy(y).to(dtype), PERMUTATIONS)


def bare_products(pool: np.ndarray, splits: np.ndarray, rows: int = 128) -> None:
    """The two matrix products of an MMD test, above the diagonal only."""
    for start in range(0, len(pool), rows):
        pool[start : start + rows] @ pool[start:].T @ splits[start:]


def plain_loop(
    network: nn.Module,
    loss: Callable[..., Tensor],
    data: list[Tensor],
    learning_rate: float,
    batch_size: int,
) -> Iterator[float]:
    """Train as a tutorial would. After each half epoch, yield the time spent in training."""
    loader = DataLoader(TensorDataset(*data), batch_size, shuffle=True)
    optimiser = torch.optim.Adam(network.parameters(), lr=learning_rate)
    seconds, start = 0.0, time.perf_counter()
    while True:
        for step, batch in enumerate(loader, 1):
            optimiser.zero_grad()
            loss(*batch).backward()
            optimiser.step()
            if step in (len(loader) // 2, len(loader)):
                seconds += time.perf_counter() - start
                network.eval()
                yield seconds
                network.train()
                start = time.perf_counter()
