"""Maps that predict classes and amounts."""

import numbers
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from dasksom.analysis import supervision
from dasksom.core.arrays import Doubles
from dasksom.core.errors import DasksomError
from dasksom.core.spread import Spread
from dasksom.estimators.base import MapEstimator
from dasksom.estimators.results import looked_up
from dasksom.estimators.som import SOM
from dasksom.io.atomic import PathLike
from dasksom.model.inputs import Inputs
from dasksom.model.targets import Targets, with_layer
from dasksom.training.fit import fit


@dataclass(repr=False, eq=False, kw_only=True)
class _Supervised(MapEstimator):
    """A map that the targets help to arrange, and a table of what each of its units predicts."""

    target_weight: float = 0.5
    unlabelled: Any = None

    def fit(
        self,
        X: Any,
        y: Any,
        *,
        sample_weight: Any = None,
        mask: Any = None,
        ivar: Any = None,
        checkpoint: PathLike | None = None,
    ) -> Self:
        """Train the map on all spectra, and its predictions on the labelled ones.

        Parameters
        ----------
        y : array, path or str
            In the leading shape of `X`, in memory or lazy; or the name of a side column, or of a
            variable in the same file. For a list of scenes, a list or one name.
        X, sample_weight, mask, ivar, checkpoint
            As for `SOM.fit`. `ivar` needs ``target_weight=0``.
        """
        share = self.target_weight
        if not isinstance(share, numbers.Real) or not 0 <= share < 1:
            raise DasksomError(f"target_weight must be at least 0 and below 1, not {share!r}.")
        order = self._order(X, checkpoint, sample_weight=sample_weight, mask=mask, ivar=ivar)
        inputs, targets = order.inputs, self._open_targets(order.inputs, y)
        if share:
            supervised = with_layer(inputs, targets.layers(inputs))
            order = replace(order, inputs=supervised, target_weight=float(share))
        som = SOM(**{name: getattr(self, name) for name in SOM().get_params()})
        som.map_ = fit(order)
        found = supervision.targets_by_unit(som.map_, inputs, targets, order.running)
        self.som_: SOM = som
        self._by_unit: Doubles = supervision.predictions(som.map_, found)
        self._keep(targets)
        return self

    @property
    def n_features_in_(self) -> int:
        """The number of channels that data must have."""
        return self.som_.n_features_in_

    @property
    def feature_names_in_(self) -> Any:
        """The variables' names, where the training data had names."""
        return self.som_.feature_names_in_

    def _open_targets(self, inputs: Inputs, y: Any) -> Targets:
        raise NotImplementedError

    def _keep(self, targets: Targets) -> None:
        raise NotImplementedError

    def _units(self, X: Any, **aligned: Any) -> Any:
        check_is_fitted(self)
        return self.som_.predict(X, **aligned)

    def _found(self, inputs: Inputs, targets: Targets) -> Spread:
        return supervision.targets_by_unit(self.som_.map_, inputs, targets, self._running())


class SOMClassifier(ClassifierMixin, _Supervised):  # type: ignore[misc]
    """A supervised self-organizing map that predicts classes, out of core.

    In training the classes are one more layer. Afterwards a spectrum is placed by its own channels
    alone, and gets the class shares of the labelled training spectra on its unit.

    Parameters
    ----------
    target_weight : float
        The classes' share of the total variance, below 1. At 0 they only label a plain map.
    unlabelled : object, optional
        A value of `y` that stands for no label, as NaN, None, no-data and empty text do. Such
        spectra still shape the map.
    **others
        Those of `SOM`, except that the default radius falls to 0.3 unless `target_weight` is 0.

    Attributes
    ----------
    som_ : SOM
        The map, without the classes' layer.
    classes_ : numpy.ndarray
        The labels of the usable training spectra, sorted.

    Examples
    --------
    >>> import numpy as np
    >>> y = np.repeat(["clay", "sand"], 100)
    >>> spectra = np.random.default_rng(0).random((200, 20)) + (y == "sand")[:, None]
    >>> SOMClassifier(grid=(5, 4)).fit(spectra, y).predict(spectra[[0, -1]]).tolist()
    ['clay', 'sand']
    """

    def predict(self, X: Any, *, mask: Any = None, ivar: Any = None) -> Any:
        """Return each spectrum's likeliest class, in the form that `SOM.predict` has.

        A skipped spectrum gets `unlabelled`. Without that it gets NaN, or None among text.
        """
        units = self._units(X, mask=mask, ivar=ivar)
        return looked_up(units, self.classes_[self._by_unit.argmax(axis=1)], self.unlabelled)

    def predict_proba(self, X: Any, *, mask: Any = None, ivar: Any = None) -> Any:
        """Return the share of each of `classes_` along a last axis; NaN for a skipped spectrum."""
        units = self._units(X, mask=mask, ivar=ivar)
        return looked_up(units, self._by_unit, along={"class": self.classes_})

    def score(
        self, X: Any, y: Any, sample_weight: Any = None, *, mask: Any = None, ivar: Any = None
    ) -> float:
        """Return the accuracy on the usable spectra that are labelled, in one pass."""
        check_is_fitted(self)
        inputs = self.som_._inputs(X, sample_weight=sample_weight, mask=mask, ivar=ivar)
        targets = Targets.of_labels(inputs, y, self.unlabelled, self.classes_)
        return supervision.accuracy(self._found(inputs, targets), self._by_unit)

    def _open_targets(self, inputs: Inputs, y: Any) -> Targets:
        return Targets.of_labels(inputs, y, self.unlabelled)

    def _keep(self, targets: Targets) -> None:
        is_seen = self._by_unit.any(axis=0)  # a class may occur only where spectra are skipped
        self.classes_, self._by_unit = (
            np.asarray(targets.classes)[is_seen],
            self._by_unit[:, is_seen],
        )


class SOMRegressor(RegressorMixin, _Supervised):  # type: ignore[misc]
    """A supervised self-organizing map that predicts one amount or several, out of core.

    In training the targets are one more layer. Afterwards a spectrum is placed by its own channels
    alone, and gets the mean targets of the labelled training spectra on its unit.

    Several targets are given as an array with one more axis, as a DataFrame, dict or Dataset, or as
    a list of the names of side columns. Each may have gaps of its own.

    Parameters
    ----------
    target_weight : float
        The targets' share of the total variance, below 1. At 0 they only label a plain map.
    unlabelled : float, optional
        A value of `y` that stands for no target, as NaN, None and no-data do.
    **others
        Those of `SOM`, except that the default radius falls to 0.3 unless `target_weight` is 0.

    Attributes
    ----------
    som_ : SOM
        The map, without the targets' layer.
    target_names_ : list or None
        The targets' names or numbers, if `y` had an axis of them.
    """

    def predict(self, X: Any, *, mask: Any = None, ivar: Any = None) -> Any:
        """Return each spectrum's targets, in the form that `SOM.predict` has.

        Several targets lie along a last axis. A skipped spectrum gets `unlabelled`, or else NaN.
        """
        units = self._units(X, mask=mask, ivar=ivar)
        if self.target_names_ is None:
            return looked_up(units, self._by_unit[:, 0], self.unlabelled)
        return looked_up(units, self._by_unit, self.unlabelled, {"target": self.target_names_})

    def score(
        self, X: Any, y: Any, sample_weight: Any = None, *, mask: Any = None, ivar: Any = None
    ) -> float:
        """Return the mean R² on the usable spectra that are labelled, in one pass."""
        check_is_fitted(self)
        inputs = self.som_._inputs(X, sample_weight=sample_weight, mask=mask, ivar=ivar)
        targets = self._open_targets(inputs, y)
        if targets.width != (width := self._by_unit.shape[1]):
            raise DasksomError(f"y has {targets.width} targets, but the map predicts {width}.")
        names, known = targets.names or [], self.target_names_ or []
        order = [known.index(name) for name in names] if names and set(names) == set(known) else ...
        return supervision.determination(self._found(inputs, targets), self._by_unit[:, order])

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def _open_targets(self, inputs: Inputs, y: Any) -> Targets:
        return Targets.of_numbers(inputs, y, self.unlabelled)

    def _keep(self, targets: Targets) -> None:
        self.target_names_ = targets.names
