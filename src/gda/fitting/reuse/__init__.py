"""What a stream keeps of its last model, so that a small chunk does not cost a whole fit.

With `refresh` it is the covariances: `Frozen`. Without, it is those of the classes that had no new
rows, as long as each stands alone: `Patched`. Either can score a few rows before any model is
made, through a `Running` model.
"""

from gda.fitting.reuse.frozen import Frozen
from gda.fitting.reuse.patched import Patched
from gda.fitting.reuse.running import Reuse, Running
from gda.model import Model
from gda.options import Options

__all__ = ["Reuse", "Running", "reuse_of"]


def reuse_of(model: Model, options: Options) -> Reuse | None:
    """For a stream that goes on from this model, with these options."""
    kind = Patched if options.refresh is None else Frozen
    return kind(model) if kind.serves(model) else None
