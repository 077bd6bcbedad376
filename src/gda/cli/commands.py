"""The subcommands. Each takes the parsed flags, and gives what is to be printed."""

from argparse import Namespace
from dataclasses import fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import gda
from gda._base.machine import resolve_threads
from gda._base.typing import Floats, Indices
from gda.cli import models, results
from gda.cli.report import counted, progress_bar
from gda.cli.results import Result
from gda.errors import require
from gda.options import Options
from gda.saving.atomic import replacing

if TYPE_CHECKING:  # `gda` loads these on first use, so a command needs only its own extras.
    import gda.io
    import gda.onnx

# Each of Arrow's threads holds on to tens of megabytes, and these few outrun a disk.
_MOST_DECODERS = 6


def fit(flags: Namespace) -> Result:
    if flags.output:  # The resumed model may be replaced: that is the way to keep one up to date.
        models.check_output(flags.output, [Path(name) for name in flags.data], ".gda")
    if flags.groups is not None:
        flags.exclude = [*(flags.exclude or ()), flags.groups]
    options, moments = models.starting_point(flags.resume, _given(flags, Options))
    if flags.data:
        with progress_bar("Fitting") as progress:
            reading = _reading(flags, weight=flags.weight, progress=progress)
            moments = gda.io.fitting.accumulated(
                moments, options, flags.data, flags.label, **reading
            )
    model = models.finish(moments, options, flags.partial)
    found = _cross_validated(flags, model) if flags.cv else None
    if flags.output:
        model.save(flags.output)
    fitted = results.written(model, flags.output) if flags.output else results.describe(model)
    return results.validated(fitted, *found) if found else fitted


def _cross_validated(flags: Namespace, model: gda.Model) -> tuple["gda.io.Evaluation", Floats]:
    from gda.io.columns import Columns
    from gda.io.sources import Tables
    from gda.io.validation import Validation

    def split_groups(labels: Indices, groups: Indices, count: int) -> Indices:
        from gda.estimators import validation  # scikit-learn takes a second to load

        return validation.split_groups(labels, groups, count)

    tables, options = (
        Tables(flags.data, _reading(flags)["csv"]),
        replace(model.options, n_threads=flags.n_threads),
    )
    roles = flags.label, flags.weight, flags.groups
    columns = Columns(model.schema, flags.features, flags.exclude, *roles)
    with progress_bar("Cross-validating") as progress:
        return Validation(model, options, tables, columns, progress).run(flags.cv, split_groups)


def predict(flags: Namespace) -> Result:
    model = models.load_model(flags.model, _given(flags, Options))
    with progress_bar("Scoring") as progress:
        n_rows = gda.io.predict(
            model,
            flags.data,
            flags.output,
            proba=flags.proba,
            keep=flags.keep,
            escape_formulas=flags.escape_formulas,
            **_reading(flags, progress=progress),
        )
    facts = {"n_rows": n_rows, "output": str(flags.output)}
    return f"Scored {counted(n_rows, 'row')} -> {flags.output}", facts


def evaluate(flags: Namespace) -> Result:
    model = models.load_model(flags.model, _given(flags, Options))
    with progress_bar("Evaluating") as progress:
        reading = _reading(flags, weight=flags.weight, progress=progress)
        return results.evaluation(gda.io.evaluate(model, flags.data, flags.label, **reading))


def merge(flags: Namespace) -> Result:
    models.check_output(flags.output, flags.models, ".gda")
    total = models.merged(flags.models)
    total.save(flags.output)
    return results.written(total, flags.output)


def info(flags: Namespace) -> Result:
    saved = gda.load(flags.model)
    text, facts = results.describe(saved)
    if isinstance(saved, gda.Model):
        summary = saved.summary()
        text, facts["summary"] = str(summary), summary.to_dict()
    return text, facts


def export(flags: Namespace) -> Result:
    models.check_output(flags.output, [flags.model], ".onnx")
    model = models.load_model(flags.model, {})
    graph = gda.onnx.convert(model, dtype=flags.dtype)
    with replacing(flags.output) as temporary:
        temporary.write_bytes(graph.SerializeToString())
    return results.written(model, flags.output)


def _given(flags: Namespace, options: type) -> dict[str, Any]:
    """The flags that were given for the fields of a dataclass."""
    values = {field.name: getattr(flags, field.name, None) for field in fields(options)}
    return {name: value for name, value in values.items() if value is not None}


def _reading(flags: Namespace, **more: Any) -> dict[str, Any]:
    decoders = min(resolve_threads(flags.n_threads), _MOST_DECODERS)
    require("pyarrow", "cli").set_cpu_count(decoders)
    csv = gda.io.CsvOptions(**_given(flags, gda.io.CsvOptions))
    return {"features": flags.features, "exclude": flags.exclude, "csv": csv, **more}
