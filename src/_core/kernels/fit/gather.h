// From the caller's rows to class means and centred tiles.
//
// Chan's formula for adding rows b to a class a is S = Sa + Sb + (Wa Wb / W) d d', with d the
// gap between the means. Centring the rows of b on mean_b - sqrt(Wa / W) d makes their plain
// products equal to the last two terms, so scatter only ever grows by squares: nothing cancels.
#ifndef GDA_GATHER_H
#define GDA_GATHER_H

#include "kernels/fit/rows.h"

#if GDA_BITS == 64
static ptrdiff_t keep_complete(const gda_matrix *x, int32_t *picks, ptrdiff_t count) {
    ptrdiff_t kept = 0;
    for (ptrdiff_t r = 0; r < count; r++) {
        unsigned finite = ALL_LANES, infinite = 0;
        for (ptrdiff_t j = 0; j < x->n_columns; j += LANES) {
            vreal values = load_from_row(x, x->rows.type, picks[r], j, splat(1), splat(0), true);
            vreal sizes = magnitude(first_lanes(values, x->n_columns - j));
            finite &= lanes_below(sizes, splat(INFINITY));
            infinite |= lanes_below(splat(0x1.fffffffffffffp1023), sizes);
        }
        if (finite == ALL_LANES || infinite) picks[kept++] = picks[r];
    }
    return kept;
}
#endif

// The shares of the old and the new rows in a class's weight.
typedef struct {
    double old, added;
} weight_shares;

static inline weight_shares add_weight(gda_class totals, double weight, double squared_weight) {
    double before = totals.weight[0], after = before + weight;
    totals.weight[0] = after;
    totals.weight[1] += squared_weight;
    return after > 0 ? (weight_shares){before / after, weight / after} : (weight_shares){1, 0};
}

// Move a register's columns of the mean towards `high + low`, and return the gap between them.
// Stepping from the heavier side keeps the result exact when the lighter one is wild.
INLINE vhalf move_mean(gda_class totals, ptrdiff_t j, vhalf high, vhalf low, weight_shares share) {
    vhalf old_high = load_half(totals.mean + j), old_low = load_half(totals.mean_low + j);
    vhalf gap = (high - old_high) + (low - old_low);
    vhalf anchor = share.added > share.old ? high : old_high;
    vhalf step = share.added > share.old ? low - share.old * gap : old_low + share.added * gap;
    vhalf sum = anchor + step, stepped = sum - anchor;
    store_half(totals.mean + j, sum);
    store_half(totals.mean_low + j, (anchor - (sum - stepped)) + (step - stepped));
    return gap;
}

enum { SUMMED_ROWS = 16 }; // in float32, before float64 takes over

// Rows of one class that are being absorbed.
typedef struct {
    const int32_t *picks;
    const double *weights, *roots; // NULL if every weight is 1
    ptrdiff_t count, pivot;
    double inverse_weight, pull;
    weight_shares share;
} class_run;

// Rows are first taken relative to one of their own, so a constant column gives exact zeros.
INLINE void absorb_columns(const gda_matrix *x, gda_type type, const class_run *run, bool weighted,
                           bool near_end, ptrdiff_t j, int n_vectors, gda_class totals,
                           const gda_tile *tile) {
    const gda_matrix source = *x;
    const int32_t *picks = run->picks;
    const double *weights = run->weights, *roots = run->roots;
    ptrdiff_t count = run->count, strip = tile->strip;
    ptrdiff_t last_width = x->n_columns - j - (n_vectors - 1) * LANES;
    real *to = tile_end(tile, j);
    vreal scale[TILE_VECTORS], pivot[TILE_VECTORS], centre[TILE_VECTORS], peak[TILE_VECTORS] = {0};
    vhalf totalled[TILE_VECTORS][HALVES] = {0};
    UNROLL
    for (int v = 0; v < n_vectors; v++) {
        scale[v] = GDA_BITS == 64 ? splat(1) : load((const real *)tile->scale + j + v * LANES);
        pivot[v] =
            load_from_row(&source, type, run->pivot, j + v * LANES, scale[v], splat(0), near_end);
        if (v == n_vectors - 1) pivot[v] = first_lanes(pivot[v], last_width);
    }
    for (ptrdiff_t r = 0; r < count;) {
        vreal sum[TILE_VECTORS] = {0};
        for (ptrdiff_t end = GDA_BITS == 64 ? count : gda_min(r + SUMMED_ROWS, count); r < end;
             r++) {
            ptrdiff_t row = picks[r];
            UNROLL
            for (int v = 0; v < n_vectors; v++) {
                vreal value =
                    load_from_row(&source, type, row, j + v * LANES, scale[v], pivot[v], near_end);
                if (v == n_vectors - 1) value = first_lanes(value, last_width);
                sum[v] += weighted ? (real)weights[r] * value : value;
                store(to + r * strip + v * LANES, value);
            }
        }
        FOR_HALVES(v, h, totalled[v][h] += half_of(sum[v], h));
    }
    FOR_HALVES(v, h, {
        ptrdiff_t column = j + v * LANES + h * HALF_LANES;
        vhalf mean = totalled[v][h] *= run->inverse_weight;
        if (column < source.n_columns)
            totalled[v][h] -=
                run->pull * move_mean(totals, column, half_of(pivot[v], h), mean, run->share);
    });
    UNROLL
    for (int v = 0; v < n_vectors; v++) centre[v] = from_halves(totalled[v]);
    for (ptrdiff_t r = 0; r < count; r++) {
        UNROLL
        for (int v = 0; v < n_vectors; v++) {
            vreal centred = load(to + r * strip + v * LANES) - centre[v];
            store(to + r * strip + v * LANES, weighted ? (real)roots[r] * centred : centred);
            if (GDA_BITS == 32) peak[v] = larger(peak[v], magnitude(centred));
        }
    }
    UNROLL
    for (int v = 0; GDA_BITS == 32 && v < n_vectors; v++)
        if (lanes_below(load((const real *)tile->reach + j + v * LANES), peak[v]))
            totals.mean[j] = NAN;
}

INLINE void absorb_run(const gda_matrix *x, gda_type type, const class_run *run, bool weighted,
                       bool near_end, gda_class totals, const gda_tile *tile) {
    for (ptrdiff_t j = 0; j < x->n_columns; j += TILE) {
        ptrdiff_t left = gda_min(TILE_VECTORS, gda_ceil_div(x->n_columns - j, LANES));
        WITH_CONSTANT(n_vectors, left, TILE_VECTORS,
                      absorb_columns(x, type, run, weighted, near_end, j, n_vectors, totals, tile))
    }
}

static void absorb(const gda_matrix *x, const int32_t *picks, double *weights, ptrdiff_t count,
                   gda_class totals, gda_tile *tile) {
    class_run run = {.picks = picks, .weights = weights, .count = count, .pivot = picks[0]};
    double weight = (double)count, squared_weight = weight;
#if GDA_BITS == 64
    if (weights) {
        double *roots = weights + gda_round_up(count, LANES), heaviest = 0;
        vreal sums = {0}, squares = {0};
        for (ptrdiff_t r = 0; r < count; r += LANES) {
            vreal some = first_lanes(load(weights + r), count - r);
            sums += some, squares += some * some;
            store(roots + r, square_root(some));
            // The pivot must carry weight, or a wild row that does not count would cost digits.
            for (int lane = 0; lanes_below(splat(4 * heaviest), some); lane++)
                if (some[lane] > heaviest) heaviest = some[lane], run.pivot = picks[r + lane];
        }
        weight = squared_weight = 0;
        for (int lane = 0; lane < LANES; lane++)
            weight += sums[lane], squared_weight += squares[lane];
        run.roots = roots;
    }
#endif
    run.inverse_weight = weight > 0x1p-1022 ? 1 / weight : 0;
    run.share = add_weight(totals, weight, squared_weight);
    run.pull = sqrt(run.share.old);
    bool weighted = GDA_BITS == 64 && weights;
    if (overshoots(x, picks, count)) {
        absorb_run(x, x->rows.type, &run, weighted, true, totals, tile);
    } else if (weighted) {
        WITH_TYPE(type, x->rows.type, absorb_run(x, type, &run, true, false, totals, tile))
    } else {
        WITH_TYPE(type, x->rows.type, absorb_run(x, type, &run, false, false, totals, tile))
    }
    tile->count += count;
}

#if GDA_BITS == 64
static void join(gda_class totals, gda_class other, gda_tile *tile) {
    weight_shares share = add_weight(totals, other.weight[0], other.weight[1]);
    double reach = sqrt(share.old * other.weight[0]);
    for (ptrdiff_t j = 0; j < tile->n_columns; j += LANES) {
        vreal gap = move_mean(totals, j, load(other.mean + j), load(other.mean_low + j), share);
        store(tile_end(tile, j), reach * gap);
    }
    if (reach > 0) tile->count++;
}
#endif

#endif
