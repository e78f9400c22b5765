"""Trace the rays that `latentradio.load_city` reads, in the Munich scene of Sionna RT.

    pip install sionna-rt
    python scripts/trace_city.py

Without a GPU the tracer needs LLVM 19 or later, named in DRJIT_LIBLLVM_PATH. The script writes the
table into the package, and the tracer's own frequency response of a few users into tests/stored.
With `--scene`, it traces another city for `benchmarks/estimator.py`, into _build/rays.
"""

import argparse
from pathlib import Path

import mitsuba as mi
import numpy as np
import sionna.rt as rt

ROOT = Path(__file__).resolve().parents[1]
CARRIER_HZ = 3.5e9
SITES = {  # the mast, in metres east, north and up; and the map's west, east, south and north
    "munich": ((8.5, 21.0, 27.0), (-250, 350, -180, 420)),
    "etoile": ((60.0, 20.0, 33.0), (-300, 300, -300, 300)),
    "florence": ((-40.0, -40.0, 30.0), (-300, 300, -300, 300)),
}
USER_HEIGHT = 1.5
CELL = 2  # metres, in the raster of building heights
COVERAGE_CELL = 4
SERVED = 10 ** (-125 / 10)  # the least path gain of a served user
RAYS = 24  # kept for each user
BATCH = 100  # users traced at once. Many more overflow the tracer's buffer, which loses rays
SAMPLES = 100_000  # rays launched in search of paths
PHYSICS = {"max_depth": 4, "diffraction": True, "refraction": False}


def planar_array(rows: int, columns: int) -> rt.PlanarArray:
    """Isotropic elements half a wavelength apart, counted up and to the left from the origin."""
    array = rt.PlanarArray(num_rows=rows, num_cols=columns, pattern="iso", polarization="V")
    up, left = np.indices((rows, columns)).reshape(2, -1) / 2
    array.normalized_positions = mi.Point3f(0, left, up)
    return array


def roof_height(scene: rt.Scene, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """The height of whatever a ray from the sky meets first at each place."""
    down = mi.Ray3f(mi.Point3f(x.ravel(), y.ravel(), 500), mi.Vector3f(0, 0, -1))
    return scene.mi_scene.ray_intersect(down).p.z.numpy().reshape(x.shape)


def covered_places(scene: rt.Scene, extent: tuple, n: int, rng: np.random.Generator) -> np.ndarray:
    """Up to `n` uniformly random places under the open sky that a coverage map says are served."""
    west, east, south, north = extent
    coverage = rt.RadioMapSolver()(
        scene,
        center=[(west + east) / 2, (south + north) / 2, USER_HEIGHT],
        orientation=[0, 0, 0],
        size=[east - west, north - south],
        cell_size=[COVERAGE_CELL, COVERAGE_CELL],
        samples_per_tx=5_000_000,
        **PHYSICS,
    )
    centres = coverage.cell_centers.numpy()[coverage.path_gain.numpy()[0] >= SERVED]
    places = rng.choice(centres, n)
    places[:, :2] += rng.uniform(-0.5, 0.5, (n, 2)) * COVERAGE_CELL
    return places[roof_height(scene, *places[:, :2].T.copy()) < 0.1]


def trace(scene: rt.Scene, places: np.ndarray, plane_waves: bool = True) -> rt.Paths:
    """The rays from the mast to each place. Without `plane_waves`, each element is traced apart."""
    for name in list(scene.receivers):
        scene.remove(name)
    for index, place in enumerate(places.tolist()):
        scene.add(rt.Receiver(f"user{index}", position=place))
    solver = rt.PathSolver(deterministic=True)
    return solver(scene, samples_per_src=SAMPLES, synthetic_array=plane_waves, **PHYSICS)


def served_rows(paths: rt.Paths, places: np.ndarray) -> dict[str, np.ndarray]:
    """A row of the table for each served user, with its strongest rays first."""
    real, imag = (part.numpy()[:, 0, 0, 0] for part in paths.a)  # (users, rays)
    valid, delay = paths.valid.numpy()[:, 0], paths.tau.numpy()[:, 0]
    # The tracer's coefficients lack the phase that the carrier gains over the delay.
    gains = valid * (real + 1j * imag) * np.exp(-2j * np.pi * CARRIER_HZ * delay.astype(float))
    power = abs(gains) ** 2
    order = np.argsort(-power, axis=1, kind="stable")[:, :RAYS]

    def strongest(values: np.ndarray) -> np.ndarray:
        return np.take_along_axis(np.where(power > 0, values, 0), order, axis=1)

    def direction(azimuth: mi.TensorXf, zenith: mi.TensorXf) -> np.ndarray:
        angles = np.rad2deg([azimuth.numpy()[:, 0], np.pi / 2 - zenith.numpy()[:, 0]])
        return np.stack([strongest(100 * a) for a in angles], axis=-1).round().astype(np.int16)

    direct = paths.interactions.numpy()[0, :, 0] == rt.InteractionType.NONE
    total = power.sum(axis=1)
    rows = {
        "position": places.astype(np.float32),
        "line_of_sight": (valid & direct).any(axis=1),
        "gains": strongest(gains).astype(np.complex64),
        "delays": strongest(delay).astype(np.float32),
        "mast_centidegrees": direction(paths.phi_t, paths.theta_t),
        "user_centidegrees": direction(paths.phi_r, paths.theta_r),
        "dropped": np.sort(power, axis=1)[:, :-RAYS].sum(axis=1) / np.maximum(total, SERVED),
    }
    return {name: values[total >= SERVED] for name, values in rows.items()}


def trace_table(scene: rt.Scene, mast: tuple, extent: tuple, users: int) -> dict[str, np.ndarray]:
    """The rays of `users` served users, and the map round them."""
    places = covered_places(scene, extent, 3 * users, np.random.default_rng(0))
    batches: list[dict[str, np.ndarray]] = []
    while (served := sum(len(rows["position"]) for rows in batches)) < users:
        print(f"{served} of {len(batches) * BATCH} users are served", flush=True)
        batch = places[len(batches) * BATCH :][:BATCH]
        batches.append(served_rows(trace(scene, batch), batch))
    table = {name: np.concatenate([rows[name] for rows in batches])[:users] for name in batches[0]}
    x, y = (np.arange(low + CELL / 2, high, CELL) for low, high in (extent[:2], extent[2:]))
    heights = roof_height(scene, *np.meshgrid(x, y)).round().astype(np.uint8)
    return table | {"heights": heights, "extent": np.array(extent), "mast": np.array(mast)}


def trace_responses(scene: rt.Scene, table: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """The tracer's own response between two arrays, for users with and without a line of sight."""
    strong = (abs(table["gains"]) ** 2).sum(axis=1) > 1e-10
    users = np.hstack([np.flatnonzero(strong & (table["line_of_sight"] == k))[:3] for k in (1, 0)])
    places = table["position"][users]
    scene.tx_array, scene.rx_array = planar_array(2, 4), planar_array(1, 2)
    scene.get("mast").orientation = [float(np.deg2rad(40)), 0, 0]
    traces = {"plane_waves": trace(scene, places), "each_element": trace(scene, places, False)}
    # Each search finds slightly different weak rays, so keep those behind the first response too.
    stored = {"users": users} | served_rows(traces["plane_waves"], places)
    for name, paths in traces.items():
        h = paths.cfr(mi.Float(1e6 * np.arange(-4, 4)), normalize_delays=False, out_type="numpy")
        stored[name] = h[:, :, 0, :, 0].transpose(0, 3, 1, 2).reshape(-1, 8, 2, 2, 4)
    return stored


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--users", type=int, default=6000, help="served users to trace")
    parser.add_argument("--scene", choices=SITES, default="munich")
    parser.add_argument("--table", type=Path, help="write the rays to this file instead")
    parser.add_argument("--responses", default=ROOT / "tests/stored/city-responses.npz")
    args = parser.parse_args()

    mast, extent = SITES[args.scene]
    scene = rt.load_scene(getattr(rt.scene, args.scene))
    scene.frequency = CARRIER_HZ
    scene.tx_array = scene.rx_array = planar_array(1, 1)
    scene.add(rt.Transmitter("mast", position=mast))
    table = trace_table(scene, mast, extent, args.users)
    path = ROOT / f"_build/rays/{args.scene}.npz"
    if args.scene == "munich":
        path = ROOT / "src/latentradio/channels/munich/rays.npz"
        np.savez_compressed(args.responses, **trace_responses(scene, table))
    path = args.table or path
    path.parent.mkdir(parents=True, exist_ok=True)
    np.savez_compressed(path, **table)
    print("share of the power in dropped rays, at the median, 99% and most:")
    print(np.quantile(table["dropped"], [0.5, 0.99, 1]))


if __name__ == "__main__":
    main()
