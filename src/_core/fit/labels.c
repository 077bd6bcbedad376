// A sample of the labels fills a hash table, which the threads then only read. The few labels
// that the sample missed are added afterwards, in row order.
#include "fit/labels.h"

#include <stdbool.h>
#include <string.h>

#include "kernels/simd/specialise.h"
#include "runtime/pool.h"

enum {
    UNKNOWN = -1,
    SAMPLE_SPACING = 64,
    LARGEST_SAMPLE = 8192,
    TASK_ROWS = 16384,
    FIRST_BITS = 6
};

enum { SMALL_KEYS = 1024 };

#define GOLDEN_RATIO UINT64_C(0x9e3779b97f4a7c15) // spreads consecutive keys with no collisions

typedef struct {
    uint64_t key;
    int32_t code, example;
} entry;

typedef struct {
    gda_labels labels;
    entry *entries;
    int bits;
    int32_t *by_key; // for short labels whose keys are below SMALL_KEYS, as most are
    int32_t n_codes, *codes;
    bool *unfinished; // by task
} table;

// Short labels are their own keys; longer ones are hashed, and compared when their keys match.
INLINE uint64_t key_of(const char *label, ptrdiff_t size) {
    uint64_t key = 0, word;
    if (size <= 8) {
        memcpy(&key, label, (size_t)size);
        return key;
    }
    for (ptrdiff_t at = 0; at < size; at += 8) {
        memcpy(&word, label + gda_min(at, size - 8), 8);
        key = (key ^ key >> 29) * GOLDEN_RATIO + word;
    }
    return key;
}

INLINE entry *find(const table *known, const char *label, ptrdiff_t size) {
    uint64_t key = key_of(label, size), last = (UINT64_C(1) << known->bits) - 1;
    for (uint64_t at = key * GOLDEN_RATIO >> (64 - known->bits);; at = (at + 1) & last) {
        entry *found = &known->entries[at];
        if (__builtin_expect(found->key == key && size <= 8, 1) || found->code == UNKNOWN)
            return found;
        const char *example = known->labels.data + found->example * known->labels.stride;
        if (found->key == key && memcmp(label, example, (size_t)size) == 0) return found;
    }
}

INLINE int32_t code_of(const table *known, const char *label, ptrdiff_t size) {
    if (size <= 8 && __builtin_expect(key_of(label, size) < SMALL_KEYS, 1))
        return known->by_key[key_of(label, size)];
    return find(known, label, size)->code;
}

static void place(table *known, int32_t row, int32_t code) {
    const char *label = known->labels.data + row * known->labels.stride;
    ptrdiff_t size = known->labels.size;
    *find(known, label, size) = (entry){key_of(label, size), code, row};
    if (size <= 8 && key_of(label, size) < SMALL_KEYS) known->by_key[key_of(label, size)] = code;
}

static bool resize(table *known, int bits) {
    entry *old = known->entries;
    size_t old_size = old ? (size_t)1 << known->bits : 0, size = (size_t)1 << bits;
    entry *entries = malloc(size * sizeof(entry));
    if (!entries) return false;
    for (size_t at = 0; at < size; at++) entries[at] = (entry){.code = UNKNOWN};
    known->entries = entries;
    known->bits = bits;
    for (size_t at = 0; at < old_size; at++)
        if (old[at].code != UNKNOWN) place(known, old[at].example, old[at].code);
    free(old);
    return true;
}

// The table is kept sparse while it is small, since a collision costs a mispredicted branch.
static bool learn(table *known, ptrdiff_t row) {
    const char *label = known->labels.data + row * known->labels.stride;
    ptrdiff_t size = known->labels.size;
    known->codes[row] = size == 8 ? code_of(known, label, 8) : code_of(known, label, size);
    if (known->codes[row] != UNKNOWN) return true;
    known->codes[row] = known->n_codes;
    place(known, (int32_t)row, known->n_codes++);
    int64_t wanted = (int64_t)known->n_codes * (known->bits < 12 ? 16 : 2);
    return wanted <= INT64_C(1) << known->bits || resize(known, known->bits + 2);
}

INLINE bool look_up_rows(table known, ptrdiff_t first, ptrdiff_t end, ptrdiff_t size) {
    int32_t all = 0;
    const char *label = known.labels.data + first * known.labels.stride;
#pragma GCC unroll 4
    for (ptrdiff_t row = first; row < end; row++, label += known.labels.stride)
        all |= known.codes[row] = code_of(&known, label, size);
    return all >= 0;
}

static void look_up(void *context, ptrdiff_t task, int thread) {
    (void)thread;
    table *known = context;
    ptrdiff_t first = task * TASK_ROWS, end = gda_min(first + TASK_ROWS, known->labels.count);
    ptrdiff_t size = known->labels.size;
    known->unfinished[task] = !(size == 8   ? look_up_rows(*known, first, end, 8)
                                : size == 4 ? look_up_rows(*known, first, end, 4)
                                : size == 2 ? look_up_rows(*known, first, end, 2)
                                : size == 1 ? look_up_rows(*known, first, end, 1)
                                            : look_up_rows(*known, first, end, size));
}

static bool fill(table *known, ptrdiff_t n_tasks, int n_threads) {
    ptrdiff_t count = known->labels.count;
    // The sample grows with the classes that it finds. Its steps are uneven, to miss no cycle.
    for (ptrdiff_t i = 0; i < gda_min(count / SAMPLE_SPACING, LARGEST_SAMPLE); i++) {
        if (i > 256 + 16 * (ptrdiff_t)known->n_codes) break;
        uint64_t fraction = (uint64_t)i * GOLDEN_RATIO >> 32;
        if (!learn(known, (ptrdiff_t)(fraction * (uint64_t)count >> 32))) return false;
    }
    double cycles = (double)(count * gda_max(3, known->labels.size / 2));
    gda_parallel_for(n_tasks, gda_useful_threads(cycles, n_threads), look_up, known);
    for (ptrdiff_t task = 0; task < n_tasks; task++) {
        ptrdiff_t end = known->unfinished[task] ? gda_min((task + 1) * TASK_ROWS, count) : 0;
        for (ptrdiff_t row = task * TASK_ROWS; row < end; row++)
            if (known->codes[row] == UNKNOWN && !learn(known, row)) return false;
    }
    return true;
}

gda_status gda_encode(gda_labels labels, int n_threads, int32_t *codes, int32_t **examples,
                      ptrdiff_t *n_codes) {
    ptrdiff_t n_tasks = gda_ceil_div(labels.count, TASK_ROWS);
    int32_t by_key[SMALL_KEYS];
    memset(by_key, UNKNOWN, sizeof by_key);
    table known = {.labels = labels,
                   .by_key = by_key,
                   .codes = codes,
                   .unfinished = malloc((size_t)n_tasks + 1)};
    bool filled =
        known.unfinished && resize(&known, FIRST_BITS) && fill(&known, n_tasks, n_threads);
    *n_codes = known.n_codes;
    *examples = filled ? malloc(((size_t)known.n_codes + 1) * sizeof(int32_t)) : NULL;
    for (size_t at = 0; *examples && at < (size_t)1 << known.bits; at++)
        if (known.entries[at].code != UNKNOWN)
            (*examples)[known.entries[at].code] = known.entries[at].example;
    free(known.entries);
    free(known.unfinished);
    return *examples ? GDA_OK : GDA_NO_MEMORY;
}
