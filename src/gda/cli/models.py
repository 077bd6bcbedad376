"""Loading, fitting and merging models for the command, without scikit-learn."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from gda.deployment.models import Deployable
from gda.discriminative.linear import LinearModel
from gda.errors import Message, listing, message_of, warn
from gda.fitting import check_complete, check_streamable, fit_model
from gda.gaussians import BY_KIND
from gda.loading import load
from gda.many.model import BatchedModel
from gda.model import Model
from gda.moments import Moments
from gda.options import Options

# For each option that only some models take, the kinds that do.
_ONLY_FOR = {
    name: [kind for kind, structure in BY_KIND.items() if name in structure.options]
    for name in dict.fromkeys(name for each in BY_KIND.values() for name in each.options)
}


def load_model(path: Path, changes: dict[str, Any]) -> Deployable:
    """Load a model, with these options changed."""
    model = load(path)
    if isinstance(model, Model):
        return model.with_options(**changes) if changes else model
    if isinstance(model, Moments):
        raise ValueError(f"{path} holds moments; make a model of them with gda fit --resume")
    if isinstance(model, BatchedModel):
        raise ValueError(f"{path} holds many models; save the one to use, as in many[0].save(...)")
    if not isinstance(model, LinearModel):
        raise ValueError(f"{path} holds a background, which has no classes to predict")
    if changes.get("missing") == "marginalize":
        raise ValueError(f"{path} is a logistic model, which cannot do without a missing value")
    return replace(
        model, n_threads=changes.get("n_threads"), nodata=changes.get("nodata", model.nodata)
    )


def starting_point(resume: Path | None, given: dict[str, Any]) -> tuple[Options, Moments]:
    """The options and moments that a fit starts from: the flags, over any saved model's."""
    if resume is None:
        options = Options(**{"kind": "lda", **given})
        moments = options.new_moments()
    else:
        saved = load(resume)
        moments = _moments_of(saved, resume)
        options = _options_of(saved, given.get("kind"))
        options = replace(options.completed(options.carried_by(moments)), **given)
        options.check_moments(moments)
        moments = moments.with_settings(*options.settings)
    for name, kinds in _ONLY_FOR.items():
        if name in given and options.kind not in kinds:
            flag = name.replace("_", "-")
            raise ValueError(f"--{flag} goes with --model {' or '.join(kinds)}, not {options.kind}")
    check_streamable(options)
    return options, moments


def finish(moments: Moments, options: Options, partial: bool) -> Model:
    """Fit the model to save. The threads of this run are no part of it."""
    classes = moments.classes.tolist()
    if len(classes) == 1 and not partial:
        raise ValueError(
            f"every row has the label {classes[0]!r}, and a classifier needs two; add --partial if "
            "this is a shard to merge or resume later"
        )
    if not partial:
        check_complete(moments, options)
    priors = options.priors
    if isinstance(priors, dict) and classes:
        from gda.io.labels import parse_label

        typed = {parse_label(str(key), type(classes[0])): key for key in priors}
        priors = {key if label is None else label: priors[key] for label, key in typed.items()}
    moments.n_threads = None
    options.check_moments(moments)
    return fit_model(moments, replace(options, priors=priors, n_threads=None))


def merged(paths: Sequence[Path]) -> Model | Moments:
    """Add up the moments of saved files; refit with the first model's options, if any is one."""
    total, first = None, None
    for path in paths:
        saved = load(path)
        moments = _moments_of(saved, path)
        if isinstance(saved, Model):
            first = first or (path, saved.options)
            _check_alike(path, saved.options, *first)
        try:
            total = moments if total is None else total + moments
        except ValueError as error:
            raise ValueError(
                Message(f"cannot merge {path} with {paths[0]}: ", message_of(error))
            ) from error
    assert total is not None
    return total if first is None else finish(total, first[1], partial=True)


def check_output(output: Path, inputs: Sequence[Path], suffix: str) -> None:
    """Refuse a bad destination before the work, not after it."""
    from gda.io.formats import COMPRESSIONS, FORMATS
    from gda.io.sources import refuse_to_overwrite

    refuse_to_overwrite(inputs, output)
    if output.suffix.lower() in {*FORMATS, *COMPRESSIONS, ".gda", ".onnx"} - {suffix}:
        raise ValueError(f"{output} is named like another kind of file; end the name in {suffix}")
    if output.is_dir() or not os.access(output.parent, os.W_OK):
        raise ValueError(f"cannot write {output}; name a file in a folder that may be written to")


def _moments_of(saved: object, path: Path) -> Moments:
    moments = saved.moments if isinstance(saved, Model) else saved
    if not isinstance(moments, Moments):
        raise ValueError(f"{path} holds no moments of classes, so it cannot be resumed or merged")
    return moments


def _options_of(saved: Any, kind: str | None) -> Options:
    if isinstance(saved, Moments):
        kind_of = next(kind for kind, each in BY_KIND.items() if saved.kind in each.made_from)
        return Options(kind_of, missing=saved.missing)
    options: Options = saved.options
    # Another kind of model starts from the defaults for what it does not share.
    unshared = [name for name, kinds in _ONLY_FOR.items() if (kind or options.kind) not in kinds]
    return replace(options, **{name: getattr(Options, name) for name in unshared})


def _check_alike(path: Path, options: Options, first_path: Path, first: Options) -> None:
    if options.kind != first.kind:
        raise ValueError(f"cannot merge {path} ({options.name}) with {first_path} ({first.name})")
    ours, theirs = vars(options), vars(first)
    if differing := [
        n for n in ours if n != "n_threads" and not np.array_equal(ours[n], theirs[n])
    ]:
        warn(f"{path} differs from {first_path} in {listing(differing)}; the latter's are used")
