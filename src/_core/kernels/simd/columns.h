// Reading a matrix that is described by columns. Hardware follows only a few streams of memory,
// so a group of columns is read at a time, while the next group is fetched by hand.
#ifndef GDA_COLUMNS_H
#define GDA_COLUMNS_H

#include "kernels/simd/convert.h"

enum { GROUP = 8 }; // columns; a multiple of the lanes of float64

typedef struct {
    gda_selection rows;
    ptrdiff_t width;
    ptrdiff_t regular;      // leading rows that are whole vectors of adjacent values of one type
    gda_run columns[GROUP]; // from the first selected row; the last stands in for those past it
    uintptr_t next[GROUP];
    real scale[GROUP], shift[GROUP];
} column_group;

// With no `scale`, values are read as they are.
static column_group open_group(const gda_matrix *x, gda_selection rows, ptrdiff_t first,
                               const real *scale, const real *shift) {
    column_group group = {rows, gda_min(GROUP, x->n_columns - first), rows.count / LANES * LANES,
                          .scale = {0}};
    bool last = first + GROUP >= x->n_columns;
    for (ptrdiff_t c = 0; c < GROUP; c++) {
        ptrdiff_t j = first + gda_min(c, group.width - 1);
        gda_run column = x->columns[j];
        gda_run next = x->columns[gda_min(last ? c : first + GROUP + c, x->n_columns - 1)];
        column.data += rows.first * column.stride;
        group.columns[c] = column;
        group.next[c] =
            (uintptr_t)next.data + (uintptr_t)((rows.first + last * rows.count) * next.stride);
        group.scale[c] = scale ? scale[j] : 1;
        group.shift[c] = scale ? shift[j] : 0;
        if (rows.picks || column.stride != gda_type_size(column.type) ||
            column.type != group.columns[0].type)
            group.regular = 0;
    }
    return group;
}

// Through a register: a vector that is read from several small stores has to wait for them all.
#define STRIDED_ITEM(lane, type)                                                                   \
    __extension__({                                                                                \
        type item;                                                                                 \
        memcpy(&item, first + (lane) * column->stride, sizeof item);                               \
        item;                                                                                      \
    })
#define GATHER_IF(type)                                                                            \
    if (size == sizeof(type)) {                                                                    \
        VECTOR_OF(type) items = {EACH_LANE(STRIDED_ITEM, type)};                                   \
        memcpy(spare.bytes, &items, sizeof items);                                                 \
    }

// The values in selected rows i to i + LANES of any column; zeros stand for rows past the last.
PASS vreal load_from_column(const column_group *group, int c, ptrdiff_t i) {
    const gda_run *column = group->columns + c;
    ptrdiff_t size = gda_type_size(column->type), count = gda_min(LANES, group->rows.count - i);
    const int32_t *picks = group->rows.picks;
    const char *from;
    spare_vector spare = {{0}};
    if (!picks && column->stride == size && count == LANES) {
        from = column->data + i * size;
        prefetch(group->next[c] + (uintptr_t)(i * size));
    } else if (!picks && count == LANES) {
        const char *first = column->data + i * column->stride;
        GATHER_IF(uint64_t);
        GATHER_IF(uint32_t);
        GATHER_IF(uint16_t);
        GATHER_IF(uint8_t);
        for (int lane = 0; lane < LANES; lane++)
            prefetch(group->next[c] + (uintptr_t)((i + lane) * column->stride));
        from = spare.bytes;
    } else {
        WITH_CONSTANT(bytes, size, 8, {
            for (ptrdiff_t r = i; r < i + count; r++)
                memcpy(spare.bytes + (r - i) * bytes,
                       column->data + (picks ? picks[r] : r) * column->stride, bytes);
        })
        from = spare.bytes;
    }
    return load_centred(from, column->type, splat(group->scale[c]), splat(group->shift[c]));
}

INLINE void load_regular(const column_group *group, gda_type type, ptrdiff_t i, vreal *values) {
    UNROLL
    for (int c = 0; c < GROUP; c++) {
        prefetch(group->next[c] + (uintptr_t)(i * gda_type_size(type)));
        values[c] = load_centred(group->columns[c].data + i * gda_type_size(type), type,
                                 splat(group->scale[c]), splat(group->shift[c]));
    }
}

// Run `statement` for each vector of rows i, with `values` holding a vector of each column.
#define FOR_GROUP_ROWS(group, i, values, statement)                                                \
    WITH_TYPE(                                                                                     \
        type, (group).columns[0].type, for (ptrdiff_t i = 0; i < (group).regular; i += LANES) {    \
            vreal values[GROUP];                                                                   \
            load_regular(&(group), type, i, values);                                               \
            statement;                                                                             \
        })                                                                                         \
    for (ptrdiff_t i = (group).regular; i < (group).rows.count; i += LANES) {                      \
        vreal values[GROUP] = {0};                                                                 \
        for (int c = 0; c < (group).width; c++) values[c] = load_from_column(&(group), c, i);      \
        statement;                                                                                 \
    }

#endif
