"""The batch SOM by brute force in float64: slow, plain, and independent of the package.

Tables are (spectra, channels), with NaN for missing values. Whole sample weights are written
as what they mean, repeated spectra, wherever a rank is needed.
"""

import math
from itertools import combinations
from types import SimpleNamespace

import numpy as np
from scipy.sparse import csr_array
from scipy.stats import chi2

NEGLIGIBLE = 1e-12
HUBER_C = math.sqrt(chi2.ppf(0.99, 1))


class Grid:
    """Coordinates of the units, and all distances between them."""

    def __init__(self, xdim, ydim, topology="hexagonal", toroidal=False):
        self.shape = (xdim, ydim)
        row, col = np.divmod(np.arange(xdim * ydim), xdim)
        hexagonal = topology == "hexagonal"
        row_height = math.sqrt(3) / 2 if hexagonal else 1.0
        self.x = col + 0.5 * (row % 2) * hexagonal
        self.y = row * row_height
        dx = np.abs(self.x[:, None] - self.x)
        dy = np.abs(self.y[:, None] - self.y)
        if toroidal:
            dx = np.minimum(dx, xdim - dx)
            dy = np.minimum(dy, ydim * row_height - dy)
        self.four_d2 = np.rint(4 * (dx**2 + dy**2)).astype(int)
        self.distance = np.sqrt(self.four_d2) / 2
        self.neighbours = self.four_d2 == 4

    def kernel(self, radius, neighborhood="gaussian"):
        if neighborhood == "bubble" or radius == 0:
            return (self.four_d2 <= 4 * radius**2).astype(float)
        return np.exp(-self.four_d2 / (8 * radius**2))

    def umatrix(self, codebook):
        return np.array(
            [
                np.linalg.norm(codebook[near] - prototype, axis=1).mean()
                for prototype, near in zip(codebook, self.neighbours, strict=True)
            ]
        )


def default_shape(n, p, eigenvalues):
    units = min(max(4, round(5 * math.sqrt(n))), 10_000, 2**24 // p)
    first, second = eigenvalues
    ratio = min(3, math.sqrt(first / second)) if second > 0 else 1
    ydim = max(2, round(math.sqrt(units / ratio)))
    return max(2, round(units / ydim)), ydim


def principal_components(centred, weight):
    """The first two eigenvalues of the covariance, and their axes."""
    _, singular, axes = np.linalg.svd(centred * np.sqrt(weight)[:, None], full_matrices=False)
    eigenvalues, axes = singular[:2] ** 2 / (weight.sum() - 1), axes[:2]
    eigenvalues[eigenvalues <= NEGLIGIBLE * eigenvalues[0]] = 0
    return eigenvalues, np.array([axis * np.sign(axis[np.abs(axis).argmax()]) for axis in axes])


def pca_start(grid, eigenvalues, axes):
    def rescaled(values):
        return 2 * (values - values.min()) / np.ptp(values) - 1 if np.ptp(values) else 0 * values

    xdim, ydim = grid.shape
    long, short = (grid.x, grid.y) if xdim >= ydim else (grid.y, grid.x)
    return np.column_stack([rescaled(long), rescaled(short)]) * 2 * np.sqrt(eigenvalues) @ axes


def schedule(start, end, epochs, decay="linear"):
    geometric = decay == "exponential" and start > 0 and end > 0
    return (np.geomspace if geometric else np.linspace)(start, end, epochs)


def squared_distances(x, codebook, v=None):
    """Σ v·(x - w)² for every spectrum and unit, from the differences themselves."""
    v = np.ones_like(x) if v is None else v
    x = np.where(v > 0, x, 0)
    return np.array([(one - codebook) ** 2 @ weight for one, weight in zip(x, v, strict=True)])


def _expanded_distances(x, codebook):
    """The same as a matrix product, which is accurate enough for centred, complete data."""
    distances = x @ (-2 * codebook.T)
    distances += (codebook**2).sum(axis=1)
    distances += (x**2).sum(axis=1)[:, None]
    return distances


def winners(distances, tolerance):
    """The lowest of the units that are within `tolerance` of the nearest."""
    return (distances <= distances.min(axis=1, keepdims=True) + tolerance).argmax(axis=1)


def runners_up(distances, units, tolerance):
    others = distances.copy()
    others[np.arange(len(units)), units] = np.inf
    return winners(others, tolerance)


def place(x, v, codebook, tolerance, r=None):
    """All squared distances, and each spectrum's unit and quantization error."""
    plain = (v == 1).all()
    distances = _expanded_distances(x, codebook) if plain else squared_distances(x, codebook, v)
    units = winners(distances, tolerance)
    r = np.ones(x.shape[1]) if r is None else r
    g = r.sum() / ((v > 0) @ r)
    return distances, units, np.sqrt(g * (v * (x - codebook[units]) ** 2).sum(axis=1))


def median_and_mad(values):
    median = np.median(values)
    return median, np.median(np.abs(values - median))


def huber_weights(qe, among):
    """The weight of each of `qe`, judged by the errors `among`."""
    median, mad = median_and_mad(among)
    if mad == 0:
        return np.ones_like(qe)
    return HUBER_C / np.maximum((qe - median) / (1.4826 * mad), HUBER_C)


def cutoff(qe):
    t = np.sort(qe ** (2 / 3))
    h = math.ceil(0.75 * len(t))
    centred = np.r_[0, t - np.median(t)].astype(np.longdouble)
    sums, squares = np.cumsum(centred), np.cumsum(centred**2)
    first = np.argmin(squares[h:] - squares[:-h] - (sums[h:] - sums[:-h]) ** 2 / h)
    run = t[first : first + h]
    share = h / len(t)
    variance = run.var(ddof=1) * share / chi2.cdf(chi2.ppf(share, 1), 3)
    return (run.mean() + 1.959964 * math.sqrt(variance)) ** 1.5


def usable(table, max_missing=0.5, skip_flat=True):
    """Which spectra are neither too incomplete nor flat."""
    present = np.isfinite(table)
    highest = np.where(present, table, -np.inf).max(axis=1)
    lowest = np.where(present, table, np.inf).min(axis=1)
    flat = (highest == lowest) & (present.sum(axis=1) >= 16) & skip_flat
    return ((~present).mean(axis=1) <= max_missing) & present.any(axis=1) & ~flat


class Map:
    """A map trained on `table`. The attributes describe the spectra that were used."""

    def __init__(
        self,
        table,
        *,
        grid=None,
        topology="hexagonal",
        toroidal=False,
        neighborhood="gaussian",
        epochs=50,
        radius=None,
        decay="linear",
        init=None,
        robust=False,
        scale=False,
        max_missing=0.5,
        skip_flat=True,
        sample_weight=None,
        mask=None,
        ivar=None,
    ):
        table = np.array(table, dtype=float)
        if ivar is not None:
            table[~(ivar > 0)] = np.nan
        self.kept = np.isfinite(table).any(axis=0)
        self.used = usable(table[:, self.kept], max_missing, skip_flat)
        if mask is not None:
            self.used &= mask
        if sample_weight is not None:
            self.used &= sample_weight > 0
        table, ivar = table[self.used], None if ivar is None else ivar[self.used]
        weight = np.ones(len(table)) if sample_weight is None else sample_weight[self.used] * 1.0
        self.repeats = weight.astype(int) if (weight % 1 == 0).all() else None
        self.weight = weight = weight / weight.mean() if self.repeats is None else weight

        self._standardize(table[:, self.kept], scale)
        x, v = self._training_values(table, ivar)
        mean_v = weight @ v / (weight @ (v > 0))
        self.tolerance = NEGLIGIBLE * (mean_v * self.variance / self.scale**2).sum()

        eigenvalues, axes = principal_components(x, weight)
        shape = grid or default_shape(*x.shape, eigenvalues)
        self.grid = Grid(*shape, topology, toroidal)
        if init is None:
            self.prototypes = pca_start(self.grid, eigenvalues, axes)
        else:
            self.prototypes = (init[:, self.kept] - self.center) / self.scale

        self.r = None
        self.radii = schedule(*(radius or (max(shape) / 3, 1)), epochs, decay)
        self.history = [
            self._epoch(x, v, self.grid.kernel(sigma, neighborhood), robust) for sigma in self.radii
        ]
        self._evaluate(x, v)

    def _standardize(self, table, scale):
        present = np.isfinite(table)
        total = self.weight @ present
        self.center = self.weight @ np.where(present, table, 0) / total
        self.variance = self.weight @ np.where(present, table - self.center, 0) ** 2 / (total - 1)
        varies = np.nanmax(table, axis=0) > np.nanmin(table, axis=0)
        self.scale = np.where(varies & scale, np.sqrt(self.variance), 1.0)

    def _training_values(self, table, ivar):
        x = (table[:, self.kept] - self.center) / self.scale
        v = 1.0 if ivar is None else ivar[:, self.kept] * self.scale**2
        return np.where(np.isfinite(x), x, 0), np.where(np.isfinite(x), v, 0)

    def _epoch(self, x, v, kernel, robust):
        """Move the prototypes; give the mean error before the move, and the mean movement."""
        _, units, qe = place(x, v, self.prototypes, self.tolerance)
        weight = self.weight
        if robust:
            weight = weight * huber_weights(qe, np.repeat(qe, self.repeats))
        membership = csr_array((weight, (units, np.arange(len(x)))), (len(kernel), len(x)))
        sums, weights = kernel @ (membership @ (v * x)), kernel @ (membership @ v)
        reached = weights > NEGLIGIBLE * (weight @ v) / len(x)
        before = self.prototypes
        self.prototypes = np.divide(sums, weights, out=before.copy(), where=reached)
        self.r = weight @ (v * (x - self.prototypes[units]) ** 2) / (weight @ (v > 0))
        movement = np.linalg.norm(self.prototypes - before, axis=1).mean()
        return np.average(qe, weights=self.weight), movement

    def _evaluate(self, x, v):
        distances, self.units, self.qe = place(x, v, self.prototypes, self.tolerance, self.r)
        second = runners_up(distances, self.units, self.tolerance)
        apart = ~self.grid.neighbours[self.units, second]
        self.topographic_error = np.average(apart, weights=self.weight)
        self.mean_qe = np.average(self.qe, weights=self.weight)
        self.counts = np.bincount(self.units, self.weight, len(self.prototypes))
        self.codebook = self.prototypes * self.scale + self.center
        self.umatrix = self.grid.umatrix(self.prototypes)
        if self.repeats is not None:
            self.cutoff = cutoff(np.repeat(self.qe, self.repeats))
            self.novel = self.qe > self.cutoff

    def assign(self, table, ivar=None):
        """The unit and error of each new spectrum."""
        x, v = self._training_values(np.asarray(table, dtype=float), ivar)
        _, units, qe = place(x, v, self.prototypes, self.tolerance, self.r)
        return units, qe


def stability(grid, placements, anchors=None):
    """Agreement of the grid distances that several maps give to all pairs of spectra."""
    distances = [grid.distance[np.ix_(units, units)] for units in placements]
    pairs = np.triu_indices(len(placements[0]), 1)
    correlations = np.corrcoef([between[pairs] for between in distances])

    def own(spectrum):
        rows = [between[spectrum, anchors] for between in distances]
        return np.mean([np.corrcoef(a, b)[0, 1] for a, b in combinations(rows, 2)])

    return SimpleNamespace(
        correlations=correlations,
        stability=correlations[np.triu_indices(len(placements), 1)].mean(),
        own=own,
    )
