# cython: boundscheck=False, wraparound=False, cdivision=True, auto_pickle=False
"""Bindings to the C core. Every size is checked here, so no call from Python can overrun."""

include "runtime.pxi"
include "arrays.pxi"
include "fit.pxi"
include "evidence.pxi"
include "rounding.pxi"
include "many.pxi"
include "plan.pxi"
include "screen.pxi"
include "score.pxi"
