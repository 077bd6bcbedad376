#include "runtime/pool.h"

#include <stdatomic.h>
#include <time.h>

#include "runtime/util.h"

enum { SPIN_NANOSECONDS = 100000 };

typedef enum { IDLE, ASLEEP, OFFERED, WORKING, AWAITED } worker_state;

typedef struct job job;

typedef struct {
    _Alignas(GDA_LINE) atomic_int state;
    atomic_bool hired; // by a caller, who alone may then set the rest
    job *job;
    int thread;
    void *wake, *done; // locks, held except to signal
} worker;

// One call's tasks. Thread i is helpers[i - 1], and stops when n_helpers falls below i.
struct job {
    gda_task run;
    void *context;
    ptrdiff_t n_tasks;
    atomic_int n_helpers;
    worker *helpers[GDA_MAX_THREADS];
    _Alignas(GDA_LINE) atomic_ptrdiff_t next_task;
};

static struct {
    gda_thread_api api;
    atomic_int n_cores, n_workers, n_callers;
    atomic_bool growing, spins;
    worker workers[GDA_MAX_THREADS];
} pool;

void gda_pool_reset(gda_thread_api api) {
    pool.api = api;
    atomic_store(&pool.n_workers, 0);
    atomic_store(&pool.n_callers, 0);
    atomic_store(&pool.growing, false);
}

void gda_pool_set_cores(int n_cores, bool are_real) {
    atomic_store(&pool.n_cores, (int)gda_clamp(n_cores, 1, GDA_MAX_THREADS));
    atomic_store(&pool.spins, are_real);
}

static bool change(worker *self, int from, int to) {
    return atomic_compare_exchange_strong(&self->state, &from, to);
}

static int64_t nanoseconds(void) {
    struct timespec now;
    timespec_get(&now, TIME_UTC);
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

// Reading the clock is also what paces the loop. A clock that steps back ends the wait.
static void spin_while(worker *self, int state) {
    int64_t start = nanoseconds();
    while (atomic_load(&pool.spins) && atomic_load(&self->state) == state)
        if ((uint64_t)(nanoseconds() - start) > SPIN_NANOSECONDS) return;
}

static bool run_a_task(job *tasks, int thread) {
    ptrdiff_t task = atomic_fetch_add(&tasks->next_task, 1);
    if (task < tasks->n_tasks) tasks->run(tasks->context, task, thread);
    return task < tasks->n_tasks - 1;
}

static void work(void *argument) {
    worker *self = argument;
    for (;;) {
        spin_while(self, IDLE);
        if (change(self, IDLE, ASLEEP)) pool.api.acquire(self->wake, 1);
        if (!change(self, OFFERED, WORKING)) continue;
        while (self->thread <= atomic_load(&self->job->n_helpers) &&
               run_a_task(self->job, self->thread)) {
        }
        if (atomic_exchange(&self->state, IDLE) == AWAITED) pool.api.release(self->done);
    }
}

static bool start_worker(worker *self) {
    atomic_store(&self->state, IDLE);
    atomic_store(&self->hired, false);
    self->wake = pool.api.new_lock();
    self->done = pool.api.new_lock();
    if (!self->wake || !self->done) return false;
    pool.api.acquire(self->wake, 1);
    pool.api.acquire(self->done, 1);
    return pool.api.start(work, self) != (unsigned long)-1;
}

static void grow(int n_workers) {
    if (atomic_load(&pool.n_workers) >= n_workers || atomic_exchange(&pool.growing, true)) return;
    for (int n; (n = atomic_load(&pool.n_workers)) < n_workers && start_worker(pool.workers + n);)
        atomic_store(&pool.n_workers, n + 1);
    atomic_store(&pool.growing, false);
}

static void hire(job *tasks, int wanted) {
    worker *each = pool.workers, *end = each + atomic_load(&pool.n_workers);
    for (int n = atomic_load(&tasks->n_helpers); n < wanted && each < end; each++) {
        if (atomic_load(&each->hired) || atomic_exchange(&each->hired, true)) continue;
        tasks->helpers[n++] = each;
        each->job = tasks, each->thread = n;
        atomic_store(&tasks->n_helpers, n);
        if (atomic_exchange(&each->state, OFFERED) == ASLEEP) pool.api.release(each->wake);
    }
}

// A worker that has not yet woken is not waited for: its offer is withdrawn.
static void dismiss(job *tasks, int kept) {
    for (int n = atomic_exchange(&tasks->n_helpers, kept); n > kept; n--) {
        worker *self = tasks->helpers[n - 1];
        if (!change(self, OFFERED, IDLE)) {
            spin_while(self, WORKING);
            if (change(self, WORKING, AWAITED)) pool.api.acquire(self->done, 1);
        }
        atomic_store(&self->hired, false);
    }
}

// Callers divide the cores. Threads beyond those would only take turns, and spoil each other's
// caches.
static void take_a_share(job *tasks, int n_threads) {
    int n_callers = atomic_load(&pool.n_callers), all = atomic_load(&pool.n_cores);
    int wanted = (int)gda_min(n_threads, gda_ceil_div(all, n_callers)) - 1;
    int n_helpers = atomic_load(&tasks->n_helpers);
    if (n_helpers > wanted) dismiss(tasks, wanted);
    if (n_helpers >= wanted) return;
    grow((int)gda_min(all - 1, wanted * n_callers));
    hire(tasks, wanted);
}

void gda_parallel_for(ptrdiff_t n_tasks, int n_threads, gda_task run, void *context) {
    n_threads = (int)gda_min(gda_min(n_threads, n_tasks), GDA_MAX_THREADS);
    if (n_threads < 2) {
        for (ptrdiff_t task = 0; task < n_tasks; task++) run(context, task, 0);
        return;
    }
    job tasks;
    tasks.run = run, tasks.context = context, tasks.n_tasks = n_tasks;
    atomic_init(&tasks.n_helpers, 0);
    atomic_init(&tasks.next_task, 0);
    atomic_fetch_add(&pool.n_callers, 1);
    do take_a_share(&tasks, n_threads);
    while (run_a_task(&tasks, 0));
    dismiss(&tasks, 0);
    atomic_fetch_sub(&pool.n_callers, 1);
}

int gda_useful_threads(double cycles, int n_threads) {
    double worth = cycles / GDA_CYCLES_PER_THREAD;
    return (int)gda_clamp(worth < n_threads ? (int)worth : n_threads, 1,
                          atomic_load(&pool.n_cores));
}
