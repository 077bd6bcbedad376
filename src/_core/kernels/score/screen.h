// Bounds on scores from 16-bit integers, whose products are exact and twice as fast as float32's.
// A row is scaled to a length of about 2^15, and weights to 2^16 at most, so no sum overflows.
#ifndef GDA_SCREEN_KERNELS_H
#define GDA_SCREEN_KERNELS_H

#include "kernels/score/sort.h"
#include "kernels/simd/functions.h"
#include "kernels/simd/product.h"
#include "kernels/simd/stage.h"

// Returns the squares of what rounding changed, spread over the lanes.
INLINE vreal round_row(const real *row, ptrdiff_t n_words, real gain, real *words) {
    vreal squares[2] = {0}, rounded[2];
    for (ptrdiff_t j = 0; j < n_words; j += LANES) {
        UNROLL
        for (int side = 0; side < 2; side++) {
            vreal scaled = load(row + 2 * j + side * LANES) * gain;
            rounded[side] = in_register(scaled + ROUNDER);
            vreal slip = scaled - (rounded[side] - ROUNDER);
            squares[side] += slip * slip;
        }
        vwords even = (vwords)permute(rounded[0], rounded[1], 2 * LANE_NUMBERS);
        vwords odd = (vwords)permute(rounded[0], rounded[1], 2 * LANE_NUMBERS + 1);
        store(words + j, (vreal)((even & 0xffff) | odd << 16));
    }
    return squares[0] + squares[1];
}

// `count` staged rows, up to LANES, which become rows i onward.
static void round_group(real *rows, ptrdiff_t count, ptrdiff_t p, ptrdiff_t stride,
                        const gda_rounded_rows *to, ptrdiff_t i) {
    ptrdiff_t n_words = to->n_words;
    vreal sums[LANES] = {0};
    for (ptrdiff_t r = 0; r < count; r++) {
        real *row = rows + r * stride;
        vreal squares[2] = {0};
        for (ptrdiff_t j = p; j < 2 * n_words; j += LANES) store(row + j, splat(0));
        for (ptrdiff_t j = 0; j < 2 * n_words; j += 2 * LANES) {
            squares[0] += load(row + j) * load(row + j);
            squares[1] += load(row + j + LANES) * load(row + j + LANES);
        }
        sums[r] = squares[0] + squares[1];
    }
    vreal norms = square_root(add_across(sums) + 1e-20f);
    vreal gains = (real)(GDA_ROW_LENGTH - sqrt((double)p)) / norms;
    for (ptrdiff_t r = 0; r < count; r++)
        sums[r] = round_row(rows + r * stride, n_words, gains[r], to->words + (i + r) * n_words);
    store(to->norms + i, norms);
    store(to->steps + i, 1 / gains);
    store(to->slips + i, square_root(add_across(sums)) / gains);
}

static void round_rows(const gda_matrix *x, gda_selection rows, const real *scale,
                       const real *shift, const gda_rounded_rows *to) {
    ptrdiff_t stride = 2 * to->n_words + GDA_ROW_PAD, most = x->columns ? GDA_STAGED_ROWS : LANES;
    for (ptrdiff_t i = 0; i < rows.count; i += most) {
        gda_selection some = {rows.first + i, gda_min(most, rows.count - i), NULL};
        stage(x, some, scale, shift, to->staged, stride);
        for (ptrdiff_t r = 0; r < some.count; r += LANES)
            round_group(to->staged + r * stride, gda_min(LANES, some.count - r), x->n_columns,
                        stride, to, i + r);
    }
}

static void gather(const gda_rounded_rows *rounded, gda_selection rows, ptrdiff_t n_words,
                   gda_rounded_batch *batch) {
    ptrdiff_t stride = batch->stride;
    for (ptrdiff_t i = 0; i < rows.count; i += LANES) {
        const real *from[LANES];
        for (ptrdiff_t r = 0; r < LANES; r++) // the last row stands in for those past it
            from[r] = rounded->words +
                      gda_selected_row(rows, gda_min(i + r, rows.count - 1)) * rounded->n_words;
        real *to = batch->features + i;
        for (ptrdiff_t j = 0; j < n_words; j += LANES) {
            vreal square[LANES];
            UNROLL
            for (int r = 0; r < LANES; r++) square[r] = load(from[r] + j);
            transpose(square);
            UNROLL
            for (int r = 0; r < LANES; r++, to = OPAQUE(to + stride)) store(to, square[r]);
        }
    }
    batch->count = rows.count;
}

// The values of a panel's terms, for some rows from i.
INLINE void multiply_rounded(accumulators sums, int n_vectors, const real *panel,
                             const gda_rounded_term *terms, ptrdiff_t depth,
                             gda_rounded_batch *batch, ptrdiff_t i) {
    const int width = PANEL;
    start_sums(sums, width, n_vectors, NULL, 1);
    multiply(sums, width, n_vectors, depth, panel, PANEL, batch->features + i, batch->stride,
             &batch->ahead);
    FOR_SUMS(k, v, {
        vreal product = from_integers((vint)sums[k][v]) * terms[k].step;
        sums[k][v] = product * load(batch->steps + i + v * LANES) + terms[k].constant;
    });
}

// Run `statement` for each tile of rows from i; the last may have fewer vectors.
#define FOR_TILES(i, n_vectors, count, statement)                                                  \
    for (ptrdiff_t i = 0; i < (count); i += TILE)                                                  \
    WITH_CONSTANT(n_vectors, gda_min(TILE_VECTORS, gda_ceil_div((count) - i, LANES)),              \
                  TILE_VECTORS, statement)

static void bound_linear(const real *panel, const gda_rounded_term *terms,
                         const gda_class_error *errors, ptrdiff_t n_panels, ptrdiff_t n_words,
                         gda_rounded_batch *shared, real *most) {
    const int width = PANEL;
    gda_rounded_batch batch = *shared; // a local copy stays in registers across the stores
    for (; n_panels--; panel += n_words * PANEL, terms += PANEL, errors += PANEL) {
        FOR_TILES(i, n_vectors, batch.count, {
            accumulators sums;
            multiply_rounded(sums, n_vectors, panel, terms, n_words, &batch, i);
            FOR_SUMS(k, v, {
                ptrdiff_t at = i + v * LANES;
                vreal score = sums[k][v] + errors[k].per_slip * load(batch.slips + at);
                store(most + k * batch.stride + at,
                      score + errors[k].per_norm * load(batch.norms + at));
            });
        })
        most += PANEL * batch.stride;
    }
    shared->ahead = batch.ahead;
}

static void add_distances(const real *panel, const gda_rounded_term *terms, ptrdiff_t first_panel,
                          ptrdiff_t end_panel, ptrdiff_t n_blank, gda_rounded_batch *shared,
                          real *squares) {
    const int width = PANEL;
    gda_rounded_batch batch = *shared;
    for (ptrdiff_t at = 0; at < end_panel; at++, terms += PANEL) {
        ptrdiff_t depth = ((at + 1) * PANEL - n_blank + 1) / 2;
        if (at >= first_panel) {
            FOR_TILES(i, n_vectors, batch.count, {
                accumulators sums;
                vreal added[TILE_VECTORS] = {0};
                multiply_rounded(sums, n_vectors, panel, terms, depth, &batch, i);
                FOR_SUMS(k, v, added[v] += sums[k][v] * sums[k][v]);
                for (int v = 0; v < n_vectors; v++)
                    store(squares + i + v * LANES, load(squares + i + v * LANES) + added[v]);
            })
        }
        panel += depth * PANEL;
    }
    shared->ahead = batch.ahead;
}

static void leaders(const real *scores, ptrdiff_t n_classes, ptrdiff_t count, ptrdiff_t stride,
                    ptrdiff_t n_places, int32_t *classes) {
    vreal sorted[GDA_MOST_LEADERS], indices[GDA_MOST_LEADERS], best, first;
    for (ptrdiff_t i = 0; i < count; i += LANES) {
        if (n_places == 1) {
            insert_best(scores + i, n_classes, stride, 1, &best, &first);
            indices[0] = first;
        } else {
            insert_best(scores + i, n_classes, stride, n_places, sorted, indices);
        }
        for (ptrdiff_t place = 0; place < n_places; place++)
            store_index(classes + place * stride + i, indices[place]);
    }
}

static void contenders(const real *scores, ptrdiff_t n_classes, ptrdiff_t stride,
                       const real *floors, ptrdiff_t most, int32_t *counts, int32_t *classes) {
    vreal least = load(floors);
    memset(counts, 0, LANES * sizeof *counts);
    for (int32_t k = 0; k < n_classes; k++, scores += stride) {
        for (unsigned lanes = ~lanes_below(load(scores), least) & ALL_LANES; lanes;
             lanes &= lanes - 1) {
            int lane = __builtin_ctz(lanes);
            if (counts[lane] < most) classes[lane * most + counts[lane]] = k;
            counts[lane]++;
        }
    }
}

#endif
