// Many small covariances at once, with one model in each lane of a vector: forming them, and
// solving with their Cholesky factors. Float64 only.
//
// A matrix is its lower triangle of vectors, row by row, in square blocks that registers can hold.
#ifndef GDA_LANES_H
#define GDA_LANES_H

#include "kernels/simd/simd.h"

#define BLOCK (PANEL * TILE_VECTORS >= 16 ? 4 : 3) // 16 + 4 + 1 of 32 registers; or 9 + 3 + 1 of 16
enum { ROWS_AT_ONCE = 32 };

// The models from `first` on. Lanes past the last model repeat it.
typedef struct {
    ptrdiff_t first, count;
} lanes;

INLINE vreal load_lanes(const gda_stack *from, lanes models, ptrdiff_t row, ptrdiff_t column) {
    const double *at =
        from->data + models.first * from->model + row * from->row + column * from->column;
    if (from->model == 0) return splat(*at);
    if (from->model == 1 && models.count == LANES) return load(at);
#define STRIDED(lane, step) at[((lane) < models.count ? (lane) : models.count - 1) * (step)]
    return (vreal){EACH_LANE(STRIDED, from->model)};
}

INLINE void store_lanes(const gda_stack *to, lanes models, ptrdiff_t row, ptrdiff_t column,
                        vreal v) {
    double *at = to->data + models.first * to->model + row * to->row + column * to->column;
    if (to->model == 1 && models.count == LANES)
        store(at, v);
    else
        for (int lane = 0; lane < models.count; lane++) at[lane * to->model] = v[lane];
}

INLINE ptrdiff_t row_start(ptrdiff_t i) {
    ptrdiff_t block = i / BLOCK;
    return BLOCK * (block + 1) * (block * BLOCK + 2 * (i % BLOCK)) / 2;
}

typedef vreal block_sums[BLOCK][BLOCK];

// The products of BLOCK rows of `a` with BLOCK rows of `b`.
INLINE void multiply_block(block_sums sums, const vreal *a, ptrdiff_t a_step, const vreal *b,
                           ptrdiff_t b_step, ptrdiff_t depth) {
    UNROLL
    for (int i = 0; i < BLOCK * BLOCK; i++) sums[i / BLOCK][i % BLOCK] = splat(0);
    for (ptrdiff_t k = 0; k < depth; k++) {
        vreal right[BLOCK];
        UNROLL
        for (int j = 0; j < BLOCK; j++) right[j] = in_register(b[j * b_step + k]);
        UNROLL
        for (int i = 0; i < BLOCK; i++) {
            vreal left = in_register(a[i * a_step + k]);
            UNROLL
            for (int j = 0; j < BLOCK; j++) sums[i][j] += left * right[j];
        }
    }
}

// Add `sign` times the products of some rows. `columns` has room for them, a column at a time.
PASS void add_row_products(vreal *matrix, ptrdiff_t order, const gda_stack *rows, lanes models,
                           double sign, vreal *columns) {
    ptrdiff_t padded = gda_round_up(order, BLOCK);
    for (ptrdiff_t first = 0; first < rows->count; first += ROWS_AT_ONCE) {
        ptrdiff_t depth = gda_min(ROWS_AT_ONCE, rows->count - first), step = depth | 1;
        for (ptrdiff_t r = 0; r < depth; r++)
            for (ptrdiff_t j = 0; j < padded; j++)
                columns[j * step + r] =
                    j < order ? load_lanes(rows, models, first + r, j) : splat(0);
        for (ptrdiff_t i = 0; i < padded; i += BLOCK) {
            vreal *to = matrix + row_start(i);
            for (ptrdiff_t j = 0; j <= i; j += BLOCK) {
                block_sums sums;
                multiply_block(sums, columns + i * step, step, columns + j * step, step, depth);
                UNROLL
                for (int k = 0; k < BLOCK * BLOCK; k++)
                    to[k / BLOCK * (i + BLOCK) + j + k % BLOCK] +=
                        sign * sums[k / BLOCK][k % BLOCK];
            }
        }
    }
}

// The job's matrices in its units. A column whose unit is 0 gets `left_out` on the diagonal.
static void form_matrices(const gda_many_job *job, lanes models, double left_out, vreal *matrix,
                          vreal *units, vreal *work) {
    ptrdiff_t order = job->order, padded = gda_round_up(order, BLOCK);
    gda_stack base = job->base;
    for (ptrdiff_t i = 0; i < padded; i++) {
        vreal *row = matrix + row_start(i);
        ptrdiff_t j = 0, end = gda_round_up(i + 1, BLOCK);
        for (; base.data && i < order && j <= i; j++) row[j] = load_lanes(&base, models, i, j);
        for (; j < end; j++) row[j] = splat(0);
    }
    for (int set = 0; set < job->n_row_sets; set++)
        add_row_products(matrix, order, job->rows + set, models, base.data ? -1 : 1, work);
    if (!job->units.data) return;
    vreal weight = load_lanes(&job->weights, models, 0, 0);
    vreal share = load_lanes(&job->weights, models, 0, 1);
    for (ptrdiff_t i = 0; i < padded; i++) {
        vreal *row = matrix + row_start(i);
        vreal unit = units[i] = i < order ? load_lanes(&job->units, models, 0, i) : splat(0);
        vreal added = i < order ? load_lanes(&job->diagonal, models, 0, i) : splat(0);
        for (ptrdiff_t j = 0; j <= i; j++) {
            vreal entry = row[j] * weight;
            if (job->common && i < order) entry += share * job->common[i * order + j];
            row[j] = entry * unit * units[j];
        }
        row[i] = choose(unit > 0, row[i] + added * unit * unit, splat(left_out));
    }
}

// The factor's diagonal block is at `corner`, with the inverses of its diagonal. `rests` become
// the solution for the right-hand sides `rests - sums`.
INLINE void solve_block(vreal *rests, ptrdiff_t step, block_sums sums, const vreal *corner,
                        ptrdiff_t corner_step) {
    UNROLL
    for (int i = 0; i < BLOCK; i++) {
        UNROLL
        for (int j = 0; j < BLOCK; j++) {
            vreal rest = rests[i * step + j] - sums[i][j];
            UNROLL
            for (int k = 0; k < j; k++) rest -= sums[i][k] * corner[j * corner_step + k];
            rests[i * step + j] = sums[i][j] = rest * corner[j * corner_step + j];
        }
    }
}

// In place, with the diagonal inverted. A lane that has no factor gets NaN or infinity.
PASS void factor_lanes(vreal *matrix, ptrdiff_t padded) {
    for (ptrdiff_t i = 0; i < padded; i += BLOCK) {
        vreal *rows = matrix + row_start(i), *corner = rows + i;
        ptrdiff_t step = i + BLOCK;
        block_sums sums;
        for (ptrdiff_t j = 0; j < i; j += BLOCK) {
            const vreal *above = matrix + row_start(j);
            multiply_block(sums, rows, step, above, j + BLOCK, j);
            solve_block(rows + j, step, sums, above + j, j + BLOCK);
        }
        multiply_block(sums, rows, step, rows, step, i);
        UNROLL
        for (int r = 0; r < BLOCK; r++) {
            UNROLL
            for (int c = 0; c <= r; c++) {
                vreal rest = corner[r * step + c] - sums[r][c];
                UNROLL
                for (int k = 0; k < c; k++) rest -= corner[r * step + k] * corner[c * step + k];
                corner[r * step + c] = c == r ? 1 / square_root(rest) : rest * corner[c * step + c];
            }
        }
    }
}

// BLOCK right-hand sides, each `padded` long and zero before `first`, times the factor's inverse.
PASS void substitute_lanes(const vreal *factor, ptrdiff_t padded, ptrdiff_t first, vreal *sides) {
    for (ptrdiff_t i = first; i < padded; i += BLOCK) {
        const vreal *rows = factor + row_start(i);
        block_sums sums;
        multiply_block(sums, sides + first, padded, rows + first, i + BLOCK, i - first);
        solve_block(sides + i, padded, sums, rows + i, i + BLOCK);
    }
}

// The least share of a column's variance that the others leave unexplained.
static vreal least_share(const vreal *factor, ptrdiff_t padded, vreal *sides) {
    vreal most = splat(1);
    for (ptrdiff_t first = 0; first < padded; first += BLOCK) {
        for (int k = 0; k < BLOCK; k++)
            for (ptrdiff_t j = first; j < padded; j++)
                sides[k * padded + j] = splat(j == first + k);
        substitute_lanes(factor, padded, first, sides);
        for (int k = 0; k < BLOCK; k++) {
            vreal inflation = splat(0);
            for (ptrdiff_t j = first; j < padded; j++)
                inflation += sides[k * padded + j] * sides[k * padded + j];
            most = larger(most, inflation);
        }
    }
    return 1 / most;
}

static void solve_lanes(const gda_many_job *job, lanes models, vreal *matrix, vreal *units,
                        vreal *work) {
    ptrdiff_t order = job->order, padded = gda_round_up(order, BLOCK), count = job->vectors.count;
    form_matrices(job, models, 1, matrix, units, work);
    factor_lanes(matrix, padded);
    for (ptrdiff_t first = 0; first < count; first += BLOCK) {
        ptrdiff_t some = gda_min(BLOCK, count - first);
        for (ptrdiff_t k = 0; k < BLOCK; k++)
            for (ptrdiff_t j = 0; j < padded; j++)
                work[k * padded + j] =
                    k < some && j < order
                        ? load_lanes(&job->vectors, models, first + k, j) * units[j]
                        : splat(0);
        substitute_lanes(matrix, padded, 0, work);
        for (ptrdiff_t k = 0; k < some; k++) {
            vreal *side = work + k * padded;
            for (ptrdiff_t i = order - 1; i >= 0; i--) {
                const vreal *row = matrix + row_start(i);
                vreal solved = side[i] * row[i];
                for (ptrdiff_t j = 0; j < i; j++) side[j] -= row[j] * solved;
                store_lanes(&job->results, models, first + k, i, solved * units[i]);
            }
        }
    }
    // A failure spreads to the last pivot.
    vbits has_factor = matrix[row_start(padded - 1) + padded - 1] < (double)INFINITY;
    vreal share = job->kind == GDA_SOLVE_AND_JUDGE ? least_share(matrix, padded, work) : splat(1);
    store_lanes(&job->values, models, 0, 0, only(has_factor, share));
}

// The rows are read in the order in which memory has them. `work` holds a vector and its products.
static void multiply_lanes(const gda_many_job *job, lanes models, vreal *work) {
    gda_stack rows = job->rows[0];
    ptrdiff_t order = job->order;
    vreal *sums = work + order;
    for (ptrdiff_t k = 0; k < job->vectors.count; k++) {
        for (ptrdiff_t j = 0; j < order; j++) work[j] = load_lanes(&job->vectors, models, k, j);
        for (ptrdiff_t i = 0; i < rows.count; i++) sums[i] = splat(0);
        if (rows.row < rows.column)
            for (ptrdiff_t j = 0; j < order; j++)
                for (ptrdiff_t i = 0; i < rows.count; i++)
                    sums[i] += work[j] * load_lanes(&rows, models, i, j);
        else
            for (ptrdiff_t i = 0; i < rows.count; i++) {
                vreal sum = splat(0);
                for (ptrdiff_t j = 0; j < order; j++)
                    sum += work[j] * load_lanes(&rows, models, i, j);
                sums[i] = sum;
            }
        for (ptrdiff_t i = 0; i < rows.count; i++)
            store_lanes(&job->results, models, k, i, sums[i]);
    }
}

static void export_lanes(const gda_many_job *job, lanes models, vreal *matrix, vreal *units,
                         vreal *work) {
    form_matrices(job, models, 0, matrix, units, work);
    vreal squares = splat(0);
    for (ptrdiff_t i = 0; i < job->order; i++) {
        const vreal *row = matrix + row_start(i);
        for (ptrdiff_t j = 0; j <= i; j++) {
            if (job->kind == GDA_SQUARED_NORM)
                squares += row[j] * row[j] * (j < i ? 2. : 1.);
            else
                store_lanes(&job->results, models, i, j, row[j]);
        }
    }
    if (job->kind == GDA_SQUARED_NORM) store_lanes(&job->values, models, 0, 0, squares);
}

#endif
