// From the caller's rows to class means and centred tiles. Float64 only.
//
// Chan's formula for adding rows b to a class a is S = Sa + Sb + (Wa Wb / W) d d', with d the
// gap between the means. Centring the rows of b on mean_b - sqrt(Wa / W) d makes their plain
// products equal to the last two terms, so scatter only ever grows by squares: nothing cancels.
#ifndef GDA_GATHER_H
#define GDA_GATHER_H

#include "kernels/simd/columns.h"

INLINE void store_as_rows(vreal values[GROUP], double *to, ptrdiff_t stride) {
    UNROLL
    for (int first = 0; first < GROUP; first += LANES) {
        double *row = to + first;
        transpose(values + first);
        UNROLL
        for (int r = 0; r < LANES; r++, row = OPAQUE(row + stride)) store(row, values[first + r]);
    }
}

static void stage(const gda_matrix *x, gda_selection rows, double *staged, ptrdiff_t stride) {
    for (ptrdiff_t j = 0; j < x->n_columns; j += GROUP) {
        column_group group = open_group(x, rows, j, NULL, NULL);
        FOR_GROUP_ROWS(group, i, values, store_as_rows(values, staged + i * stride + j, stride))
    }
}

// Columns j to j + LANES of a row, less `shift`. Lanes past the last column hold anything.
INLINE vreal load_from_row(const gda_matrix *x, gda_type type, ptrdiff_t row, ptrdiff_t j,
                           vreal shift, bool near_end) {
    spare_vector spare;
    const char *from = x->rows.data + row * x->rows.stride + j * gda_type_size(type);
    return load_centred(near_end ? within(x, from, type, &spare) : from, type, splat(1), shift);
}

// Whether reading these rows in whole vectors would pass the end of the caller's memory.
static bool overshoots(const gda_matrix *x, const int32_t *picks, ptrdiff_t count) {
    int32_t lowest = picks[0], highest = picks[0];
    for (ptrdiff_t r = 0; r < count; r++) {
        lowest = picks[r] < lowest ? picks[r] : lowest;
        highest = picks[r] > highest ? picks[r] : highest;
    }
    const char *last = x->rows.data + (x->rows.stride < 0 ? lowest : highest) * x->rows.stride;
    return x->end - last < gda_round_up(x->n_columns, LANES) * gda_type_size(x->rows.type);
}

static ptrdiff_t keep_complete(const gda_matrix *x, int32_t *picks, ptrdiff_t count) {
    ptrdiff_t kept = 0;
    for (ptrdiff_t r = 0; r < count; r++) {
        unsigned finite = ALL_LANES, infinite = 0;
        for (ptrdiff_t j = 0; j < x->n_columns; j += LANES) {
            vreal values = load_from_row(x, x->rows.type, picks[r], j, splat(0), true);
            vreal sizes = magnitude(first_lanes(values, x->n_columns - j));
            finite &= lanes_below(sizes, splat(INFINITY));
            infinite |= lanes_below(splat(0x1.fffffffffffffp1023), sizes);
        }
        if (finite == ALL_LANES || infinite) picks[kept++] = picks[r];
    }
    return kept;
}

// The shares of the old and the new rows in a class's weight.
typedef struct {
    double old, added;
} shares;

static inline shares add_weight(gda_class totals, double weight, double squared_weight) {
    double before = totals.weight[0], after = before + weight;
    totals.weight[0] = after;
    totals.weight[1] += squared_weight;
    return after > 0 ? (shares){before / after, weight / after} : (shares){1, 0};
}

// Move columns j to j + LANES of the mean towards `high + low`, and return the gap between them.
// Stepping from the heavier side keeps the result exact when the lighter one is wild.
INLINE vreal move_mean(gda_class totals, ptrdiff_t j, vreal high, vreal low, shares share) {
    vreal old_high = load(totals.mean + j), old_low = load(totals.mean_low + j);
    vreal gap = (high - old_high) + (low - old_low);
    vreal anchor = share.added > share.old ? high : old_high;
    vreal step = share.added > share.old ? low - share.old * gap : old_low + share.added * gap;
    vreal sum = anchor + step, stepped = sum - anchor;
    store(totals.mean + j, sum);
    store(totals.mean_low + j, (anchor - (sum - stepped)) + (step - stepped));
    return gap;
}

static inline double *tile_end(const gda_tile *tile, ptrdiff_t j) {
    return tile->data + (j / tile->strip * tile->capacity + tile->count) * tile->strip +
           j % tile->strip;
}

// Rows of one class that are being absorbed.
typedef struct {
    const int32_t *picks;
    const double *weights, *roots; // NULL if every weight is 1
    ptrdiff_t count, pivot;
    double inverse_weight, pull;
    shares share;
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
    double *to = tile_end(tile, j);
    vreal pivot[TILE_VECTORS], sum[TILE_VECTORS] = {0}, centre[TILE_VECTORS];
    UNROLL
    for (int v = 0; v < n_vectors; v++) {
        pivot[v] = load_from_row(&source, type, run->pivot, j + v * LANES, splat(0), near_end);
        if (v == n_vectors - 1) pivot[v] = first_lanes(pivot[v], last_width);
    }
    for (ptrdiff_t r = 0; r < count; r++) {
        ptrdiff_t row = picks[r];
        UNROLL
        for (int v = 0; v < n_vectors; v++) {
            vreal value = load_from_row(&source, type, row, j + v * LANES, pivot[v], near_end);
            if (v == n_vectors - 1) value = first_lanes(value, last_width);
            sum[v] += weighted ? weights[r] * value : value;
            store(to + r * strip + v * LANES, value);
        }
    }
    UNROLL
    for (int v = 0; v < n_vectors; v++) {
        vreal mean = sum[v] * run->inverse_weight;
        centre[v] = mean - run->pull * move_mean(totals, j + v * LANES, pivot[v], mean, run->share);
    }
    for (ptrdiff_t r = 0; r < count; r++) {
        UNROLL
        for (int v = 0; v < n_vectors; v++) {
            vreal centred = load(to + r * strip + v * LANES) - centre[v];
            store(to + r * strip + v * LANES, weighted ? roots[r] * centred : centred);
        }
    }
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
    run.inverse_weight = weight > 0x1p-1022 ? 1 / weight : 0;
    run.share = add_weight(totals, weight, squared_weight);
    run.pull = sqrt(run.share.old);
    if (overshoots(x, picks, count)) {
        absorb_run(x, x->rows.type, &run, weights != NULL, true, totals, tile);
    } else if (weights) {
        WITH_TYPE(type, x->rows.type, absorb_run(x, type, &run, true, false, totals, tile))
    } else {
        WITH_TYPE(type, x->rows.type, absorb_run(x, type, &run, false, false, totals, tile))
    }
    tile->count += count;
}

static void join(gda_class totals, gda_class other, gda_tile *tile) {
    shares share = add_weight(totals, other.weight[0], other.weight[1]);
    double reach = sqrt(share.old * other.weight[0]);
    for (ptrdiff_t j = 0; j < tile->n_columns; j += LANES) {
        vreal gap = move_mean(totals, j, load(other.mean + j), load(other.mean_low + j), share);
        store(tile_end(tile, j), reach * gap);
    }
    if (reach > 0) tile->count++;
}

#endif
