// Worker threads. They start on first need, spin briefly after a job so that a stream of small
// calls finds them awake, and then sleep.
#ifndef GDA_POOL_H
#define GDA_POOL_H

#include <stdbool.h>
#include <stddef.h>

enum { GDA_MAX_THREADS = 256, GDA_CYCLES_PER_THREAD = 25000 };

// The host's threads and locks. A lock may be released by another thread than took it.
typedef struct {
    void *(*new_lock)(void);
    int (*acquire)(void *lock, int wait);
    void (*release)(void *lock);
    unsigned long (*start)(void (*function)(void *), void *argument); // -1 on failure
} gda_thread_api;

// Call once at start, and again in the child after a fork, which the workers do not survive.
void gda_pool_reset(gda_thread_api api);
// No more threads than this work at once. They spin only on cores that are real.
void gda_pool_set_cores(int n_cores, bool are_real);

typedef void (*gda_task)(void *context, ptrdiff_t task, int thread);

// Run tasks 0..n_tasks on the caller and up to n_threads - 1 workers; `thread` is below
// n_threads. Calls from several threads share the workers evenly.
void gda_parallel_for(ptrdiff_t n_tasks, int n_threads, gda_task run, void *context);

// How many of `n_threads` are worth waking for this many processor cycles of work.
int gda_useful_threads(double cycles, int n_threads);

#endif
