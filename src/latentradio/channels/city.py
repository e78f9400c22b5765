"""Ray-traced channels of a city (chapter 19). The map is by OpenStreetMap's contributors (ODbL)."""

import math
from dataclasses import dataclass, fields, replace
from importlib.resources import as_file, files
from pathlib import Path
from typing import Any, Self

import numpy as np

from latentradio.channels.model import steering_vector
from latentradio.checks import check_count, check_number


def axes(name: str, size: Any, planar: bool = True) -> list[int]:
    """The axes that an argument adds to the result: none, [size] or [rows, columns]."""
    shape = size if planar and isinstance(size, tuple | list) and len(size) == 2 else [size]
    for count in shape if size is not None else []:
        check_count(name, count)
    return [] if size is None else list(map(int, shape))


def off_broadside(direction_deg: np.ndarray, facing_deg: float) -> np.ndarray:
    """The angle at which a level linear array sees each (azimuth, elevation): (..., 2) -> (...)."""
    check_number("facing_deg", facing_deg)
    azimuth, elevation = np.deg2rad([direction_deg[..., 0] - facing_deg, direction_deg[..., 1]])
    return np.rad2deg(np.arcsin(np.cos(elevation) * np.sin(azimuth)))


def response(direction_deg: np.ndarray, facing_deg: float, shape: list[int]) -> np.ndarray:
    """An upright array's response to each ray, row after row: (n, rays, 2) -> (n, rays, size)."""
    rows, columns = [1, 1, *shape][-2:]
    up = steering_vector(direction_deg[..., 1], rows)
    across = steering_vector(off_broadside(direction_deg, facing_deg), columns)
    return (up[..., None] * across[..., None, :]).reshape(*up.shape[:2], -1)


@dataclass(frozen=True, eq=False, repr=False)
class City:
    """Users and their strongest rays at 3.5 GHz. `city[rows]` selects users."""

    position: np.ndarray  # (n, 3): metres east, north and up
    line_of_sight: np.ndarray  # (n,) bool
    gains: np.ndarray  # (n, rays): complex amplitudes, strongest first; zero where there is no ray
    delays: np.ndarray  # (n, rays): seconds
    mast_deg: np.ndarray  # (n, rays, 2): azimuth from east towards north, and elevation
    user_deg: np.ndarray  # (n, rays, 2): the same at the user, looking back along the ray
    dropped: np.ndarray  # (n,): the share of the traced power in rays that were not kept
    mast: np.ndarray  # (3,)
    heights: np.ndarray  # of the buildings: imshow(heights, origin="lower", extent=extent)
    extent: np.ndarray  # west, east, south, north

    def __len__(self) -> int:
        return len(self.position)

    def __getitem__(self, rows: Any) -> Self:
        index = np.arange(len(self))[rows].ravel()
        return replace(self, **{f.name: getattr(self, f.name)[index] for f in fields(self)[:-3]})

    def angles_deg(self, facing_deg: float = 60.0) -> np.ndarray:
        """Each ray's angle at the mast's linear array, as `steering_vector` takes it: (n, rays)."""
        return off_broadside(self.mast_deg, facing_deg)

    def channels(
        self,
        antennas: int | tuple[int, int] = 32,
        *,
        user_antennas: int | tuple[int, int] | None = None,
        subcarriers: int | None = None,
        spacing_hz: float = 360e3,
        facing_deg: float = 60.0,
        normalise: bool = False,
    ) -> np.ndarray:
        """Sum the rays: (n, [subcarriers], [user's antennas], mast's antennas).

        An array is a number of antennas or (rows, columns), half a wavelength apart. The mast's
        faces the azimuth `facing_deg`, the users' east. Delays count from each user's first ray.
        With `normalise`, the powers of each user's rays sum to one.
        """
        tones = axes("subcarriers", subcarriers, planar=False)
        user, mast = axes("user_antennas", user_antennas), axes("antennas", antennas)
        check_number("spacing_hz", spacing_hz, low=0, above=True)
        K, U, M = map(math.prod, (tones, user, mast))
        check_number("max(subcarriers × user_antennas, antennas)", max(K * U, M), high=2**18)
        check_number("users × subcarriers × all antennas", len(self) * K * U * M, high=250e6)
        h = np.empty((len(self), K * U, M), dtype=complex)
        size = max(1, 2**14 // (K * U + M))  # users at once: bounds the memory beside the result
        for start in range(0, len(self), size):
            part = self[start : start + size]
            gains = part.gains / (np.linalg.norm(part.gains, axis=1)[:, None] if normalise else 1)
            first = part.delays.min(axis=1, keepdims=True, where=gains != 0, initial=np.inf)
            cycles = (part.delays - first)[..., None] * spacing_hz * (np.arange(K) - K // 2)
            rays = gains[..., None] * np.exp(-2j * np.pi * cycles)  # (n, rays, K)
            pairs = rays[..., None] * response(part.user_deg, 0, user)[:, :, None]
            at_mast = response(part.mast_deg, facing_deg, mast)
            h[start : start + size] = pairs.reshape(*gains.shape, -1).mT @ at_mast
        return h.reshape(len(self), *tones, *user, *mast)


def read_rays(path: str | Path) -> City:
    """A table that `scripts/trace_city.py` wrote."""
    with np.load(path) as file:
        table = dict(file)
    angles = {f"{end}_deg": table.pop(f"{end}_centidegrees") / 100 for end in ("mast", "user")}
    return City(**table | angles | {"gains": table["gains"].astype(complex)})


def load_city() -> City:
    """The users of one mast in Munich, ray-traced by Sionna RT. The table ships in the package.

    >>> load_city()[:5].channels((4, 8), subcarriers=16).shape
    (5, 16, 4, 8)
    """
    with as_file(files("latentradio.channels") / "munich/rays.npz") as path:
        return read_rays(path)
