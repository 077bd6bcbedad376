"""What every estimator does with the outcome of its fit."""

import inspect
from typing import Any, Generic, Self, TypeVar

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils.metadata_routing import UNUSED

from gda._base.typing import Array
from gda.inputs import Schema
from gda.loading import Saved, load_with_state
from gda.options import migrated
from gda.saving import archive

Outcome = TypeVar("Outcome")

_ROUTED = ("predict", "predict_proba", "predict_log_proba", "decision_function", "transform")


class Estimator(BaseEstimator, Generic[Outcome]):  # type: ignore[misc]
    """Fitted attributes are views of one object, which a successful call replaces whole."""

    _training: Outcome | None = None

    def __init_subclass__(cls, **options: Any) -> None:
        # scikit-learn takes every further argument for metadata to route, which `out` is not.
        for name in _ROUTED:
            method, request = getattr(cls, name, None), f"__metadata_request__{name}"
            takes_out = inspect.isfunction(method) and "out" in inspect.signature(method).parameters
            if takes_out and not hasattr(cls, request):
                setattr(cls, request, {"out": UNUSED})
        super().__init_subclass__(**options)

    def _fitted(self) -> Outcome:
        training = self._training
        if training is None:
            ways = "fit or partial_fit" if hasattr(self, "partial_fit") else "fit"
            raise NotFittedError(
                f"This {type(self).__name__} is not fitted yet: call {ways} first."
            )
        return training

    def _schema(self) -> Schema:
        raise NotImplementedError

    @staticmethod
    def _outcome_state(outcome: Outcome) -> archive.State:
        """The outcome, as plain values and gda's public types."""
        raise NotImplementedError

    @staticmethod
    def _outcome_from(state: archive.State) -> Outcome:
        raise NotImplementedError

    def __getstate__(self) -> archive.State:
        attributes = dict(super().__getstate__())
        outcome = attributes.pop("_training", None)
        fit = None if outcome is None else self._outcome_state(outcome)
        return archive.stamp("Estimator", {"attributes": attributes, "fit": fit})

    def __setstate__(self, state: archive.State) -> None:
        if state.get("format") != "gda":  # version 1 is the attributes as they were
            parameters = inspect.signature(type(self)).parameters.values()
            added = {
                each.name: each.default for each in parameters if each.default is not each.empty
            }
            state = added | migrated(state, 1)
        else:
            saved = archive.Fields(state, "Estimator")
            state = dict(saved["attributes"])
            if saved["fit"] is not None:
                state["_training"] = self._outcome_from(saved["fit"])
        super().__setstate__(state)

    def save(self, path: archive.File, moments: bool = True) -> None:
        """Write the model to a ``.gda`` file; see `Model.save`. `load` and `gda.load` read it."""
        state = self.model_.state(moments)
        archive.write(path, state | {"estimator": self._further_state()})

    def _further_state(self) -> archive.State | None:
        """The options that the model does not hold."""
        return None

    @classmethod
    def _outcome_of(
        cls, saved: Saved, further: archive.State
    ) -> tuple[dict[str, Any], Outcome] | None:
        """The options and the outcome; None if it is another estimator's."""
        raise NotImplementedError

    @classmethod
    def load(cls, path: archive.File) -> Self:
        """The estimator that was saved, with its options, ready to score and to train on."""
        saved, state = load_with_state(path)
        if (found := cls._outcome_of(saved, state.get("estimator") or {})) is None:
            held = getattr(saved, "name", None)
            way_out = f"use {held}.load" if held else "use gda.load, then fit_moments"
            raise ValueError(f"the file holds {saved!r}, and no {cls.__name__}: {way_out}")
        options, outcome = found
        estimator = cls(
            **{name: options[name] for name in cls._get_param_names() if name in options}
        )
        estimator._training = outcome
        return estimator

    @property
    def n_features_in_(self) -> int:
        """p, the columns that were left out included."""
        return self._schema().n_features

    @property
    def feature_names_in_(self) -> Array:
        """Only if X had column names that are all strings."""
        names = self._schema().names
        if names is None:
            raise AttributeError("feature_names_in_ is only set if X had column names")
        return np.array(names, dtype=object)

    def _get_fitted_attr_html(self, *args: Any, **options: Any) -> Any:
        """A notebook reads every fitted attribute, and early in a stream there may be no model."""
        try:
            return super()._get_fitted_attr_html(*args, **options)
        except ValueError:
            return {}

    def __sklearn_is_fitted__(self) -> bool:
        return self._training is not None

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


class Transformer(ClassNamePrefixFeaturesOutMixin, TransformerMixin):  # type: ignore[misc]
    """For an estimator whose `transform` keeps float32, and gives `_n_features_out` columns."""

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
