// The outputs: from a batch's scores to labels, probabilities or densities. Each is a few short
// passes over the batch, which keep one number for each row in a `summary`.
#ifndef GDA_REDUCE_H
#define GDA_REDUCE_H

#include "kernels/score/linear.h"
#include "kernels/score/sort.h"
#include "kernels/score/write.h"
#include "kernels/simd/functions.h"

#define TOLERANCE ((real)1e-4) // on a float32 probability; on other results it is relative
#define LARGEST_NORM 1e200     // a float64 row whose squared length is beyond this could overflow

typedef struct {
    real *scores;
    ptrdiff_t n_scores, n_rows, stride;
    // By row:
    real *best, *other_odds, *gains, *shifts;
    real *tolerated;     // the error in a difference of scores that leaves the values standing
    real *lowest, *lead; // of the classes that are put in order: the last score, and the least gap
    int32_t *winner;
    gda_lookahead *ahead;
    const float *shares;
} summary;

#define FOR_ROWS(i, rows) for (ptrdiff_t i = 0; i < (rows).n_rows; i += LANES)

INLINE void rank_scores(summary rows, ptrdiff_t n_scores) {
    FOR_ROWS (i, rows) {
        vreal best = load(rows.scores + i), second = splat(-INFINITY), index = {0}, number = {0};
        for (ptrdiff_t k = 1; k < n_scores; k++) {
            vreal score = load(rows.scores + k * rows.stride + i);
            number += 1;
            index = choose(score > best, number, index); // a tie goes to the first class
            second = larger(second, smaller(score, best));
            best = larger(best, score);
        }
        store(rows.best + i, best);
        store_index(rows.winner + i, index);
        if (GDA_BITS == 32) store(rows.lead + i, smaller(splat(1e30f), best - second));
    }
}

PASS void find_winners(summary rows) {
    if (rows.n_scores <= 4) {
        WITH_CONSTANT(few, rows.n_scores, 4, rank_scores(rows, few))
    } else {
        rank_scores(rows, rows.n_scores);
    }
}

// Sum the odds against the winner, and leave in `gains` its probability. Scores become odds
// relative to the best, or with `as_logs` their logarithms. With `shares` of the error, `shifts` is
// left with half the sum of p (1 - p) share, which no probability moves by more than.
INLINE void weigh_odds(summary rows, bool as_logs, const float *shares) {
    gda_lookahead ahead = *rows.ahead;
    FOR_ROWS (i, rows) {
        vreal best = load(rows.best + i), others = {0}, ties = splat(-1), moments[2] = {0};
        real *score = rows.scores + i;
        for (ptrdiff_t k = 0; k < rows.n_scores; k++, score += rows.stride) {
            vreal log_odds = load(score) - best, odds = exponential(log_odds);
            fetch(&ahead), fetch(&ahead);
            store(score, as_logs ? log_odds : odds);
            // The winner's 1 is kept apart, or it would round tiny odds away.
            if (as_logs) ties += choose(log_odds < 0, splat(0), splat(1));
            others += as_logs ? choose(log_odds < 0, odds, splat(0)) : odds;
            if (!shares) continue;
            vreal bounded = larger(odds, splat((real)1e-10)); // no subnormal square
            moments[0] += bounded * shares[k], moments[1] += bounded * shares[k] * bounded;
        }
        if (shares) store(rows.shifts + i, 0.5f * (moments[0] - moments[1] / others) / others);
        store(rows.other_odds + i, others + ties);
    }
    *rows.ahead = ahead;
}

PASS void set_affine(summary rows, real gain) {
    FOR_ROWS (i, rows) store(rows.gains + i, splat(gain)), store(rows.shifts + i, splat(0));
}

// A probability p moves by at most p (1 - p) times the error in the scores, while that is small.
PASS void make_probabilities(summary rows, bool stored_as_float32) {
    if (GDA_BITS == 32 && rows.shares)
        weigh_odds(rows, false, rows.shares);
    else
        weigh_odds(rows, false, NULL);
    FOR_ROWS (i, rows) {
        vreal gain = 1 / (1 + load(rows.other_odds + i));
        if (stored_as_float32) // or it rounds to 1, and its logarithm contradicts GDA_LOG_PROBA
            gain = choose(gain < (real)(1 - 5e-10), smaller(gain, splat(1 - 0x1p-24f)), gain);
        store(rows.gains + i, gain);
        if (GDA_BITS == 32) {
            vreal sensitivity = smaller(1 - gain, splat((real)0.25));
            if (rows.shares) sensitivity = smaller(sensitivity, load(rows.shifts + i));
            store(rows.tolerated + i, TOLERANCE / larger(sensitivity, splat(10 * TOLERANCE)));
        }
        store(rows.shifts + i, splat(0));
    }
}

PASS void make_log_probabilities(summary rows) {
    weigh_odds(rows, true, NULL);
    FOR_ROWS (i, rows) {
        store(rows.gains + i, splat(1));
        store(rows.shifts + i, -log_one_plus(load(rows.other_odds + i)));
    }
}

// For results that are held to a relative error: the scores themselves, or their differences.
PASS void tolerate_relative_error(summary rows, bool of_differences) {
    if (GDA_BITS == 64) return;
    FOR_ROWS (i, rows) {
        vreal size = of_differences ? load(rows.lead + i) : magnitude(load(rows.best + i));
        store(rows.tolerated + i, TOLERANCE * (4 + size));
    }
}

// The best `width` of each row's scores, as odds and classes in [place][stride]. Float32 keeps one
// more, to measure the last gap.
INLINE void keep_top(summary rows, ptrdiff_t width, ptrdiff_t kept, vreal *sorted, vreal *indices,
                     real *odds, int32_t *classes) {
    FOR_ROWS (i, rows) {
        if (kept <= 6 || (kept <= 24 && rows.n_scores < 32 * kept))
            insert_best(rows.scores + i, rows.n_scores, rows.stride, kept, sorted, indices);
        else
            select_best(rows.scores + i, rows.n_scores, rows.stride, kept, sorted, indices);
        vreal lead = splat(1e30f);
        for (ptrdiff_t place = 0; place < kept; place++) {
            if (GDA_BITS == 32 && place > 0)
                lead = smaller(sorted[place - 1] - sorted[place], lead);
            if (place == width) break;
            store(odds + place * rows.stride + i, exponential(sorted[place] - sorted[0]));
            store_index(classes + place * rows.stride + i, indices[place]);
            store(rows.lowest + i, sorted[place]);
        }
        store(rows.lead + i, lead);
    }
}

PASS void find_top(summary rows, ptrdiff_t width, real *odds, int32_t *classes, vreal *room) {
    enum { IN_REGISTERS = 6 };
    ptrdiff_t kept = gda_min(width + (GDA_BITS == 32), rows.n_scores);
    vreal sorted[IN_REGISTERS], indices[IN_REGISTERS];
    if (kept <= IN_REGISTERS) {
        WITH_CONSTANT(few, kept, IN_REGISTERS,
                      keep_top(rows, width, few, sorted, indices, odds, classes))
    } else {
        keep_top(rows, width, kept, room, room + rows.n_scores, odds, classes);
    }
}

// A distance's density is at most about that of chi-square: 1 / sqrt(4 pi (degrees - 2)).
PASS void make_typicality(summary rows, const gda_batch *batch, const double *offsets,
                          const gda_output *output) {
    const real *scores = batch->scores, *common = batch->common;
    double *distances = batch->work;
    ptrdiff_t padded = gda_round_up(rows.n_rows, LANES);
    for (ptrdiff_t i = 0; i < padded; i++) {
        real closeness = scores[rows.winner[i] * rows.stride + i] + (common ? common[i] : 0);
        distances[i] = -2 * (double)closeness;
        rows.lowest[i] = rows.best[i];
        rows.best[i] = (real)offsets[rows.winner[i]] + closeness;
    }
    output->tails(distances, rows.winner, rows.n_rows, output->tail_table, output->as_logs);
    for (ptrdiff_t i = 0; i < padded; i++) rows.scores[i] = (real)distances[i];
    set_affine(rows, 1);
    for (ptrdiff_t i = 0; GDA_BITS == 32 && i < rows.n_rows; i++) {
        gda_tail own = output->tail_table[rows.winner[i]];
        double unit = 1 / (own.odds * 2 * own.b), root = sqrt(fmax(6 * own.a - 6, 0));
        rows.tolerated[i] = (real)(TOLERANCE * unit * root);
    }
}

// The winners become the classes of least expected cost.
static void weigh_costs(summary rows, gda_batch batch, const void *gains) {
    make_probabilities(rows, false);
    batch.features = rows.scores;
    batch.scores = rows.scores = batch.work;
    batch.ahead.step = 0;
    linear(gains, NULL, rows.n_scores, rows.n_scores, &batch);
    find_winners(rows);
}

// The lanes in which the error of scores from `score` up is below what is `tolerated`.
INLINE unsigned bears(const gda_error_bound *error, vreal norm, vreal score, vreal tolerated) {
    vreal gap = magnitude((real)error->ceiling - score);
    vreal bound = (real)error->base + (real)error->per_norm * norm + (real)error->per_gap * gap;
    if (error->root_per_norm > 0) {
        vreal shift = (real)error->root_base + (real)error->root_per_norm * norm;
        bound += shift * (square_root(gap) + shift);
    }
    return lanes_below(bound, tolerated);
}

// List the rows whose results do not stand. A NaN anywhere fails the comparison.
PASS ptrdiff_t list_unsure(summary rows, const gda_batch *batch, gda_errors errors,
                           gda_output_kind kind, int32_t *unsure) {
    const real *norms = batch->norms,
               *lowest = kind == GDA_TOP || kind == GDA_TYPICALITY ? rows.lowest : rows.best;
    ptrdiff_t n_unsure = 0;
    FOR_ROWS (i, rows) {
        unsigned sure = ALL_LANES;
        if (GDA_BITS == 64) {
            sure = lanes_below(load(norms + i), splat((real)LARGEST_NORM));
        } else {
            vreal norm = square_root(load(norms + i)), lead = load(rows.lead + i);
            if (kind != GDA_LABEL)
                sure &= bears(&errors.likely, norm, load(rows.best + i), load(rows.tolerated + i));
            if (!gda_is_absolute(kind))
                sure &= bears(&errors.certain, norm, load(lowest + i) - lead, lead);
        }
        unsigned lanes = ~sure & ALL_LANES;
        if (batch->doubts) lanes = batch->doubts[i / LANES] |= lanes;
        for (; lanes; lanes &= lanes - 1) {
            ptrdiff_t row = i + __builtin_ctz(lanes);
            if (row < rows.n_rows)
                unsure[n_unsure++] =
                    (int32_t)(gda_selected_row(batch->rows, row) - batch->rows.first);
        }
    }
    return n_unsure;
}

static ptrdiff_t finish(gda_batch *batch, ptrdiff_t n_scores, const double *offsets,
                        const gda_errors *errors, const gda_output *output, int32_t *unsure) {
    ptrdiff_t stride = batch->stride, width = output->width;
    real *by_row = batch->summary, *work = batch->work;
    summary rows = {batch->totals,
                    n_scores,
                    batch->rows.count,
                    stride,
                    by_row,
                    by_row + stride,
                    by_row + 2 * stride,
                    by_row + 3 * stride,
                    by_row + 4 * stride,
                    by_row + 5 * stride,
                    by_row + 6 * stride,
                    (int32_t *)(by_row + 7 * stride),
                    &batch->ahead,
                    errors->shares};
    value_columns values = {rows.scores, rows.gains, rows.shifts, stride, width, output->spacing};
    find_winners(rows);
    if (output->gains) weigh_costs(rows, *batch, output->gains);
    switch (output->kind) {
    case GDA_LABEL: break;
    case GDA_PROBA: make_probabilities(rows, output->value_type != REAL_TYPE); break;
    case GDA_LOG_PROBA:
        make_log_probabilities(rows);
        tolerate_relative_error(rows, true);
        break;
    case GDA_SCORES:
    case GDA_DISTANCES:
        set_affine(rows, output->kind == GDA_SCORES ? 1 : -2);
        tolerate_relative_error(rows, false);
        break;
    case GDA_DIFFERENCE: // -first + second
        set_affine(rows, -1);
        values.shifts = rows.scores + stride;
        tolerate_relative_error(rows, true);
        break;
    case GDA_LOG_SUM: // -(the winner's log-probability) + best
        make_log_probabilities(rows);
        FOR_ROWS (i, rows) store(rows.gains + i, splat(-1));
        values.data = rows.shifts, values.shifts = rows.best;
        tolerate_relative_error(rows, false);
        break;
    case GDA_TOP:
        values.data = work;
        work += 2 * width * stride;
        int32_t *classes = (int32_t *)(values.data + width * stride);
        find_top(rows, width, batch->work, classes, (vreal *)work);
        make_probabilities(rows, output->value_type != REAL_TYPE);
        for (ptrdiff_t place = 0; place < width; place++)
            write_labels(classes + place * stride, place, batch->rows, output);
        break;
    case GDA_TYPICALITY: make_typicality(rows, batch, offsets, output); break;
    }
    if (output->kind == GDA_LABEL)
        write_labels(rows.winner, 0, batch->rows, output);
    else
        write_values(values, batch->rows, output, work);
    return list_unsure(rows, batch, *errors, output->kind, unsure);
}

#endif
