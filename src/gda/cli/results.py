"""Each result twice: as text for people, and as facts for JSON."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gda._base.typing import Floats
from gda.cli.report import counted
from gda.detectors.background import BackgroundModel
from gda.discriminative.linear import LinearModel
from gda.errors import listing, require
from gda.loading import Saved
from gda.many.model import BatchedModel
from gda.model import Model
from gda.moments import Moments

if TYPE_CHECKING:
    from gda.io import Evaluation

Result = tuple[str, dict[str, Any]]

_WIDEST_MATRIX = 20


def describe(saved: Saved) -> Result:
    """One line, and all the facts."""
    if isinstance(saved, BackgroundModel):
        seen = saved.moments
        sizes = [counted(seen.n_rows, "row"), counted(seen.n_features, "feature")]
        found: dict[str, Any] = {
            "model": "background",
            "n_features": seen.n_features,
            "n_rows": seen.n_rows,
        }
        return f"Background: {', '.join(sizes)}", found

    if isinstance(saved, BatchedModel):
        found = {"model": "batched", "n_models": len(saved), "classes": saved.classes.tolist()}
        return f"Batched: {counted(len(saved), 'model')} of {saved.options.name}", found

    facts: dict[str, Any] = {
        "classes": saved.classes.tolist(),
        "n_features": saved.n_features,
        "features": saved.feature_names,
    }
    sizes = [counted(saved.n_features, "feature"), counted(len(saved.classes), "class")]
    if isinstance(saved, LinearModel):
        return f"LogisticRegression: {', '.join(sizes)}", {"model": "logistic"} | facts

    moments = saved.moments if isinstance(saved, Model) else saved
    if moments is not None:
        facts["n_rows"], facts["n_skipped"] = moments.n_rows, moments.n_skipped
        facts["counts"] = moments.counts.tolist()
        skipped = f" ({moments.n_skipped:,} skipped as incomplete)" if moments.n_skipped else ""
        sizes.insert(0, counted(moments.n_rows, "row") + skipped)
    if isinstance(saved, Moments):
        kinds = {"model": "moments", "scatter": saved.kind}
        return f"Moments ({saved.kind}): {', '.join(sizes)}", kinds | facts

    facts["priors"], facts["shrinkage"] = saved.priors.tolist(), saved.shrinkage.tolist()
    facts["options"] = {
        name: value.tolist() if hasattr(value, "tolist") else value
        for name, value in saved.options.to_state().items()
        if name != "kind"
    }
    return f"{saved.options.name}: {', '.join(sizes)}", {"model": saved.options.kind} | facts


def written(saved: Saved, output: Path) -> Result:
    line, facts = describe(saved)
    return f"{line} -> {output}", facts | {"output": str(output)}


def evaluation(found: "Evaluation") -> Result:
    lines = [
        f"rows      {found.n_rows:,}",
        f"accuracy  {found.accuracy:.4f}",
        f"log loss  {found.log_loss:.4f}",
    ]
    if found.unknown_labels:
        lines.append(f"Not classes of the model, so always wrong: {listing(found.unknown_labels)}")
    return "\n".join([*lines, "", *_confusion(found)]), {
        "n_rows": found.n_rows,
        "accuracy": found.accuracy,
        "log_loss": found.log_loss if math.isfinite(found.log_loss) else None,
        "classes": found.classes,
        "unknown_labels": found.unknown_labels,
        "confusion_matrix": found.confusion.tolist(),
    }


def validated(fitted: Result, found: "Evaluation", accuracies: Floats) -> Result:
    text, facts = evaluation(found)
    each = " ".join(f"{accuracy:.4f}" for accuracy in accuracies)
    heading = f"Held out, in {len(accuracies):,} folds, whose accuracies are {each}"
    facts = {"cv": facts | {"fold_accuracies": accuracies.tolist()}}
    return f"{fitted[0]}\n\n{heading}\n{text}", fitted[1] | facts


def _confusion(found: "Evaluation") -> list[str]:
    cell_len = require("rich.cells", "cli").cell_len

    if len(found.classes) > _WIDEST_MATRIX:
        return [f"The confusion matrix of {len(found.classes):,} classes is given by --json."]
    names = [
        text if text.isprintable() else repr(text)
        for text in map(str, found.classes + found.unknown_labels)
    ]
    style = "," if found.confusion.dtype.kind == "i" else ",.6g"
    table = [["true \\ predicted", *names[: len(found.classes)]]]
    for name, counts in zip(names, found.confusion.tolist(), strict=True):
        table.append([name, *(format(count, style) for count in counts)])
    widths = [max(map(cell_len, column)) for column in zip(*table, strict=True)]
    return [
        "  ".join(
            " " * (width - cell_len(cell)) + cell for cell, width in zip(row, widths, strict=True)
        )
        for row in table
    ]
