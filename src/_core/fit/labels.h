// Numbering labels without sorting them.
#ifndef GDA_LABELS_H
#define GDA_LABELS_H

#include "runtime/util.h"

// Labels of one fixed size, which are equal when their bytes are.
typedef struct {
    const char *data;
    ptrdiff_t count, stride, size; // fewer than 2^31 labels
} gda_labels;

// Give each label a code, counting from 0. `*examples` receives, by code, a row that has it;
// the caller frees it. The codes do not depend on the number of threads.
gda_status gda_encode(gda_labels labels, int n_threads, int32_t *codes, int32_t **examples,
                      ptrdiff_t *n_codes);

#endif
