// Size arithmetic, status codes and scratch memory.
#ifndef GDA_UTIL_H
#define GDA_UTIL_H

#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#ifdef GDA_SANITIZE
#include <sanitizer/asan_interface.h>
enum { GDA_GAP = 4096 }; // poisoned bytes between the parts of an arena
#else
#define ASAN_POISON_MEMORY_REGION(start, size) (void)0
#define ASAN_UNPOISON_MEMORY_REGION(start, size) (void)0
enum { GDA_GAP = 0 };
#endif

enum { GDA_LINE = 64 }; // bytes in a cache line, and in the widest vector

typedef enum { GDA_OK, GDA_BAD_VALUE, GDA_BAD_WEIGHT, GDA_NO_MEMORY, GDA_TOO_LARGE } gda_status;

static inline ptrdiff_t gda_min(ptrdiff_t a, ptrdiff_t b) { return a < b ? a : b; }
static inline ptrdiff_t gda_max(ptrdiff_t a, ptrdiff_t b) { return a > b ? a : b; }
static inline ptrdiff_t gda_ceil_div(ptrdiff_t a, ptrdiff_t b) { return (a + b - 1) / b; }
static inline ptrdiff_t gda_round_up(ptrdiff_t a, ptrdiff_t b) { return gda_ceil_div(a, b) * b; }

static inline ptrdiff_t gda_clamp(ptrdiff_t value, ptrdiff_t low, ptrdiff_t high) {
    return gda_max(low, gda_min(value, high));
}

// All the scratch of one call in one allocation. Lay it out twice with the same calls to
// gda_take: first to measure, then, after gda_arena_open, for real.
typedef struct {
    void *block;
    char *base;
    size_t used;
} gda_arena;

static inline void *gda_take(gda_arena *arena, ptrdiff_t count, size_t item_size) {
    void *start = arena->base ? arena->base + arena->used : NULL;
    arena->used += ((size_t)count * item_size + GDA_LINE - 1) / GDA_LINE * GDA_LINE + GDA_GAP;
    if (start) ASAN_UNPOISON_MEMORY_REGION(start, (size_t)count * item_size);
    return start;
}

static inline gda_status gda_arena_open(gda_arena *arena) {
    arena->block = malloc(arena->used + GDA_LINE);
    if (!arena->block) return GDA_NO_MEMORY;
    ASAN_POISON_MEMORY_REGION(arena->block, arena->used + GDA_LINE);
    arena->base = (char *)arena->block + -(uintptr_t)arena->block % GDA_LINE;
    arena->used = 0;
    return GDA_OK;
}

static inline void gda_arena_close(gda_arena *arena) { free(arena->block); }

#endif
