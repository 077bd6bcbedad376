"""Versioned state, the archive that holds it, and atomic writes. `gda.loading` loads models.

`archive` is the format, `tagged` its JSON for labels, and `atomic` replaces a file in one step.
"""
