#include "fit/sums.h"

#include <math.h>
#include <string.h>

#include "runtime/blas.h"

enum { LEAST_TILE_BYTES = 16 << 10, SQUARES_TILE_BYTES = 512 << 10, BLAS_TILE_ROWS = 512 };

gda_tile gda_new_tile(gda_arena *arena, const gda_sum_kernels *kernels, ptrdiff_t n_columns,
                      ptrdiff_t strip, ptrdiff_t depth) {
    ptrdiff_t size = gda_type_size(kernels->type),
              padded = gda_round_up(n_columns, GDA_LINE / size);
    gda_tile tile = {.n_columns = n_columns, .strip = gda_min(strip, padded), .sign = 1};
    tile.capacity = depth;
    tile.data = gda_take(arena, depth * gda_round_up(padded, tile.strip), (size_t)size);
    tile.ahead.next = (uintptr_t)tile.data;
    return tile;
}

gda_product_queue gda_new_queue(gda_arena *arena, gda_arithmetic arithmetic, const gda_sums *sums,
                                ptrdiff_t most_rows) {
    const gda_sum_kernels *kernels = arithmetic.sums;
    ptrdiff_t row_bytes = gda_stride(sums) * gda_type_size(kernels->type), strip = kernels->strip;
    ptrdiff_t depth = gda_max(kernels->depth, LEAST_TILE_BYTES / gda_max(row_bytes, GDA_LINE));
    gda_product_queue queue = {.arithmetic = arithmetic, .product = kernels->add_products};
    if (sums->kind == GDA_VARIANCES) {
        queue.product = arithmetic.kernels->add_squares;
        depth = gda_min(depth, 1 + SQUARES_TILE_BYTES / row_bytes);
    } else if (arithmetic.blas) {
        queue.product = gda_blas_add_products;
        strip = gda_stride(sums), depth = BLAS_TILE_ROWS;
    }
    queue.tile =
        gda_new_tile(arena, kernels, sums->n_features, strip, gda_clamp(most_rows, 1, depth));
    queue.tile.scale = arithmetic.scale, queue.tile.reach = arithmetic.reach;
    return queue;
}

void gda_queue_flush(gda_product_queue *queue) {
    gda_tile *tile = &queue->tile;
    if (tile->count)
        queue->product(tile, (gda_block){0, tile->n_columns, 0, tile->n_columns}, queue->scatter);
    tile->count = 0, tile->peak = 0;
}

ptrdiff_t gda_queue_for(gda_product_queue *queue, double *scatter) {
    if (scatter != queue->scatter || queue->tile.count == queue->tile.capacity)
        gda_queue_flush(queue);
    queue->scatter = scatter;
    return (queue->tile.capacity - queue->tile.count) * queue->arithmetic.sums->step_rows;
}

void gda_add_scatter(const gda_sums *sums, double *restrict to, const double *restrict from) {
    ptrdiff_t p = sums->n_features, stride = gda_stride(sums);
    for (ptrdiff_t i = 0; i * stride < gda_matrix_size(sums); i++) {
        ptrdiff_t end = i * stride + (sums->kind == GDA_VARIANCES ? p : i + 1);
        for (ptrdiff_t j = i * stride; j < end; j++) to[j] += from[j];
    }
}

void gda_merge_through(gda_product_queue *queue, const gda_sums *sums, const gda_sums *other,
                       const ptrdiff_t *slots) {
    for (ptrdiff_t k = 0; k < other->n_classes; k++) {
        ptrdiff_t slot = slots ? slots[k] : k;
        double *scatter = gda_scatter_of(sums, slot);
        gda_queue_for(queue, scatter);
        if (other->kind == sums->kind && k < gda_matrix_count(other))
            gda_add_scatter(sums, scatter, gda_scatter_of(other, k));
        queue->arithmetic.kernels->join(gda_class_of(sums, slot), gda_class_of(other, k),
                                        &queue->tile);
    }
    gda_queue_flush(queue);
}

void gda_queue_row(gda_product_queue *queue, double *scatter, const double *row) {
    gda_queue_for(queue, scatter);
    gda_tile *tile = &queue->tile;
    for (ptrdiff_t j = 0; j < tile->n_columns; j += tile->strip) {
        double *to = (double *)tile->data + j * tile->capacity + tile->count * tile->strip;
        ptrdiff_t width = gda_min(tile->strip, tile->n_columns - j);
        memcpy(to, row + j, (size_t)width * sizeof(double));
        memset(to + width, 0, (size_t)(tile->strip - width) * sizeof(double));
    }
    tile->count++;
}

gda_status gda_merge(const gda_fit_kernels *kernels, bool blas, const gda_sums *sums,
                     const gda_sums *other, const ptrdiff_t *slots, gda_scatter_rows rows) {
    ptrdiff_t most_rows = rows.count + (sums->kind == GDA_POOLED ? other->n_classes : 1);
    gda_arithmetic arithmetic = {kernels, kernels->sums, blas, NULL, NULL};
    gda_arena arena = {0};
    gda_new_queue(&arena, arithmetic, sums, most_rows);
    if (gda_arena_open(&arena)) return GDA_NO_MEMORY;
    gda_product_queue queue = gda_new_queue(&arena, arithmetic, sums, most_rows);
    for (ptrdiff_t i = 0; i < rows.count; i++)
        gda_queue_row(&queue, gda_scatter_of(sums, slots[rows.owners[i]]),
                      rows.values + i * sums->n_features);
    gda_merge_through(&queue, sums, other, slots);
    gda_arena_close(&arena);
    return GDA_OK;
}

bool gda_class_is_finite(const gda_sums *sums, ptrdiff_t k) {
    const double *mean = gda_class_of(sums, k).mean, *scatter = gda_scatter_of(sums, k);
    ptrdiff_t diagonal_step = sums->kind == GDA_VARIANCES ? 1 : gda_stride(sums) + 1;
    bool finite = true;
    for (ptrdiff_t j = 0; j < sums->n_features; j++) finite &= fabs(mean[j]) < INFINITY;
    for (ptrdiff_t j = 0; k < gda_matrix_count(sums) && j < sums->n_features; j++)
        finite &= scatter[j * diagonal_step] < INFINITY;
    return finite;
}

void gda_export_scatter(const gda_sums *sums, ptrdiff_t k, double factor, double *matrix) {
    ptrdiff_t p = sums->n_features, stride = gda_stride(sums);
    const double *scatter = gda_scatter_of(sums, k);
    if (sums->kind == GDA_VARIANCES) {
        for (ptrdiff_t j = 0; j < p; j++) matrix[j] = factor * scatter[j];
        return;
    }
    // A band of rows at a time, so that the mirrored writes fill whole cache lines.
    for (ptrdiff_t band = 0; band < p; band += GDA_PAD) {
        ptrdiff_t end = gda_min(band + GDA_PAD, p);
        for (ptrdiff_t j = 0; j < end; j++)
            for (ptrdiff_t i = gda_max(band, j); i < end; i++)
                matrix[i * p + j] = matrix[j * p + i] = factor * scatter[i * stride + j];
    }
}
