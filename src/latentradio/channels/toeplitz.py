"""A Gaussian channel with a given spectrum, seen in noise of unit power (chapter 17).

A spectrum `s` on G equally spaced angles gives the Toeplitz covariance C = mean of s[g] a_g a_g^H.
No M by M matrix is formed here: K = C + I is solved in M^2 operations, and not M^3.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.fft import fft, fft2, ifft, ifft2

CONJUGATE_STEPS = 3  # on a ray-traced planar array, twice as many gain only about 0.1 dB


def durbin(column: Tensor) -> tuple[Tensor, Tensor]:
    """From K's first column, K^-1's first column over the root of its first entry; log det K."""
    lags = column.movedim(-1, 0).flip(0).contiguous()  # the batch last, where it is vectorised
    predictor, error = torch.zeros_like(lags), lags[-1].real
    predictor[0], log_det = 1, error.log()
    for m in range(1, len(lags)):  # the error of predicting antenna m from those before it
        reflection = (predictor[:m] * lags[-1 - m : -1]).sum(dim=0) / error
        predictor[1 : m + 1] -= reflection * predictor[:m].flip(0).conj()
        error = error * (1 - reflection.real**2 - reflection.imag**2)
        log_det += error.log()
    return (predictor / error.sqrt()).movedim(0, -1), log_det


def apply_inverse(a: Tensor, x: Tensor) -> Tensor:
    """K^-1 x from the `a` of `durbin`, as four convolutions (Gohberg and Semencul's formula)."""
    m = x.shape[-1]
    b = torch.nn.functional.pad(a[..., 1:].flip(-1).conj(), (1, 0))
    filters = fft(torch.stack([a, b]), 2 * m)
    first, second = filters * fft(ifft(filters.conj() * fft(x, 2 * m))[..., :m], 2 * m)
    return ifft(first - second)[..., :m]


class Solve(torch.autograd.Function):
    """K^-1 y and log det K, with their gradients in closed form."""

    @staticmethod
    def forward(ctx: Any, spectrum: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        a, log_det = durbin(ifft(spectrum + 1)[..., : y.shape[-1]])
        solution = apply_inverse(a, y)
        ctx.save_for_backward(spectrum, a, solution)
        return solution, log_det

    @staticmethod
    def backward(ctx: Any, d_solution: Tensor, d_log_det: Tensor) -> tuple[Tensor, Tensor]:
        spectrum, a, solution = ctx.saved_tensors
        angles, m, d_y = spectrum.shape[-1], a.shape[-1], apply_inverse(a, d_solution)
        ramp = torch.arange(m, -m, -2, device=a.device)
        capon = fft(a, angles).conj() * fft(ramp * a, angles)  # its real part is a_g^H K^-1 a_g
        overlap = fft(d_y, angles).conj() * fft(solution, angles)
        return (d_log_det[..., None] * capon - overlap).real / angles, d_y


def decorrelate_rows(spectrum: Tensor, rows: int) -> tuple[Tensor, Tensor]:
    """The eigenvectors of the covariance between rows, and each rotated row's own spectrum.

    Treating the rotated rows as independent is exact for one row, and for a Kronecker product.
    """
    lag = torch.arange(rows, device=spectrum.device)
    between = ifft(spectrum.detach().mean(dim=2))[:, lag[:, None] - lag]
    basis = torch.linalg.eigh(between).eigenvectors
    spectra = fft(basis.mT, spectrum.shape[1]).abs() ** 2 @ spectrum / spectrum.shape[1]
    return basis, spectra + 1e-9 * spectra.mean(dim=2, keepdim=True)  # keeps `durbin` stable


def condition(spectrum: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
    """E[h | y] = y - K^-1 y, (batch, rows, M), and log N_C(y; 0, K), (batch,), by rotated rows."""
    basis, spectra = decorrelate_rows(spectrum.double(), y.shape[1])
    rotated = basis.mH @ y.to(basis.dtype)
    noise, log_det = Solve.apply(spectra, rotated)
    surprise = log_det + (rotated.conj() * noise).real.sum(dim=2) + y.shape[2] * math.log(math.pi)
    return y - basis @ noise, -surprise.sum(dim=1)


def conjugate_gradients(
    times: Callable[[Tensor], Tensor], guess: Callable[[Tensor], Tensor], y: Tensor
) -> Tensor:
    """Nearly K^-1 y, from a function that multiplies by K and one that guesses at K^-1 y."""

    def dot(a: Tensor, b: Tensor) -> Tensor:  # never zero, so that an exact answer stays
        return (a.conj() * b).real.sum(dim=(1, 2), keepdim=True) + 1e-200

    x, direction, before = torch.zeros_like(y), torch.zeros_like(y), y.real.new_ones(())
    for _ in range(CONJUGATE_STEPS):  # y becomes the part that K x has yet to explain
        step = guess(y)
        size = dot(y, step)
        direction, before = step + size / before * direction, size
        image = times(direction)
        length = size / dot(direction, image)
        x, y = x + length * direction, y - length * image
    return x


class SolveBothAxes(torch.autograd.Function):
    """K^-1 y with the correlation between rotated rows put back, and its gradient in `spectrum`."""

    @staticmethod
    def forward(ctx: Any, spectrum: Tensor, y: Tensor) -> Tensor:
        (_, rows, m), ctx.grid = y.shape, spectrum.shape[1:]
        basis, spectra = decorrelate_rows(spectrum, rows)
        a, _ = durbin(ifft(spectra + 1)[..., :m])
        ctx.solve = partial(
            conjugate_gradients,
            lambda x: x + ifft2(spectrum * fft2(x, spectrum.shape[1:]))[:, :rows, :m],
            lambda x: basis @ apply_inverse(a, basis.mH @ x),
        )
        solution = ctx.solve(y)
        ctx.save_for_backward(solution)
        return solution

    @staticmethod
    def backward(ctx: Any, d_solution: Tensor) -> tuple[Tensor, Tensor]:
        d_y = ctx.solve(d_solution)
        overlap = fft2(d_y, ctx.grid).conj() * fft2(ctx.saved_tensors[0], ctx.grid)
        return -overlap.real / ctx.grid.numel(), d_y


def wiener_filter(spectrum: Tensor, y: Tensor) -> Tensor:
    """E[h | y], like that of `condition`, but without taking the rotated rows to be independent."""
    if y.shape[1] == 1:
        return condition(spectrum, y)[0]
    return y - SolveBothAxes.apply(spectrum.double(), y.to(torch.cdouble))
