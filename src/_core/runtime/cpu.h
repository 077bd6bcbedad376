// Which of the compiled kernel tables this processor can run.
#ifndef GDA_CPU_H
#define GDA_CPU_H

#include "kernels/kernels.h"

typedef struct {
    const char *name;
    const gda_score_kernels *float32, *float64;
    const gda_fit_kernels *fit;
    const gda_sum_kernels *float32_sums, *integer_sums;
    const gda_screen_kernels *screen;
} gda_target;

// The targets that run here, slowest first; returns how many.
int gda_supported_targets(const gda_target **targets);

#endif
