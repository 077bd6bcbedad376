#include "runtime/pool.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <time.h>

#include "runtime/util.h"

enum { SPIN_NANOSECONDS = 100000, CYCLES_PER_THREAD = 25000 };

typedef enum { IDLE, ASLEEP, OFFERED, WORKING, AWAITED } worker_state;

typedef struct {
    _Alignas(GDA_LINE) atomic_int state;
    void *wake, *done; // locks, held except to signal
} worker;

static struct {
    gda_thread_api api;
    atomic_bool taken;
    int n_workers;
    gda_task run;
    void *context;
    ptrdiff_t n_tasks;
    _Alignas(GDA_LINE) atomic_ptrdiff_t next_task;
    worker workers[GDA_MAX_THREADS];
} pool;

void gda_pool_reset(gda_thread_api api) {
    pool.api = api;
    pool.n_workers = 0;
    atomic_store(&pool.taken, false);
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
    while (atomic_load(&self->state) == state)
        if ((uint64_t)(nanoseconds() - start) > SPIN_NANOSECONDS) return;
}

static void run_tasks(int thread) {
    for (ptrdiff_t task; (task = atomic_fetch_add(&pool.next_task, 1)) < pool.n_tasks;)
        pool.run(pool.context, task, thread);
}

static void work(void *argument) {
    worker *self = argument;
    for (;;) {
        spin_while(self, IDLE);
        if (change(self, IDLE, ASLEEP)) pool.api.acquire(self->wake, 1);
        if (!change(self, OFFERED, WORKING)) continue;
        run_tasks((int)(self - pool.workers) + 1);
        if (atomic_exchange(&self->state, IDLE) == AWAITED) pool.api.release(self->done);
    }
}

static bool start_worker(worker *self) {
    atomic_store(&self->state, IDLE);
    self->wake = pool.api.new_lock();
    self->done = pool.api.new_lock();
    if (!self->wake || !self->done) return false;
    pool.api.acquire(self->wake, 1);
    pool.api.acquire(self->done, 1);
    return pool.api.start(work, self) != (unsigned long)-1;
}

// A worker that has not yet woken is not waited for: its offer is withdrawn.
static void dismiss(worker *self) {
    if (change(self, OFFERED, IDLE)) return;
    spin_while(self, WORKING);
    if (change(self, WORKING, AWAITED)) pool.api.acquire(self->done, 1);
}

void gda_parallel_for(ptrdiff_t n_tasks, int n_threads, gda_task run, void *context) {
    ptrdiff_t wanted = gda_min(gda_min(n_threads, n_tasks), GDA_MAX_THREADS) - 1;
    if (wanted < 1 || atomic_exchange(&pool.taken, true)) {
        for (ptrdiff_t task = 0; task < n_tasks; task++) run(context, task, 0);
        return;
    }
    while (pool.n_workers < wanted && start_worker(&pool.workers[pool.n_workers])) pool.n_workers++;
    worker *end = pool.workers + gda_min(wanted, pool.n_workers);
    pool.run = run;
    pool.context = context;
    pool.n_tasks = n_tasks;
    atomic_store(&pool.next_task, 0);
    for (worker *each = pool.workers; each < end; each++)
        if (atomic_exchange(&each->state, OFFERED) == ASLEEP) pool.api.release(each->wake);
    run_tasks(0);
    for (worker *each = pool.workers; each < end; each++) dismiss(each);
    atomic_store(&pool.taken, false);
}

int gda_useful_threads(double cycles, int n_threads) {
    double worth = cycles / CYCLES_PER_THREAD;
    return (int)gda_clamp(worth < n_threads ? (int)worth : n_threads, 1, GDA_MAX_THREADS);
}
