/* Memory for entries. With malloc, the holes that small entries leave are of no use to large ones,
 * and the heap grows to twice the cache. Here each size has pages of its own, which are kept dense
 * by moving entries, and are all alike, so that one size's spare pages serve any other. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "util/list.h"

#define ND_SLAB_PAGE_BYTES (65 * 1024) /* holds the largest entry */
#define ND_SLAB_SIZES 56

struct nd_slab {
    size_t slot_bytes;
    struct nd_slab_page *last_page;
    size_t used_of_last; /* in bytes; every page before it is used to its end */
    struct nd_list holes;
};

struct nd_slabs {
    struct nd_slab by_size[ND_SLAB_SIZES];
    size_t hole_bytes, hand;
};

void nd_slabs_init(struct nd_slabs *slabs);

/* Frees every slot. */
void nd_slabs_deinit(struct nd_slabs *slabs);

/* What a slot for that many bytes really takes. */
size_t nd_slabs_cost(const struct nd_slabs *slabs, size_t bytes);

/* Returns NULL without memory. A slot in use must start with a pointer, or NULL: an odd first word
 * marks a hole. */
void *nd_slabs_take(struct nd_slabs *slabs, size_t bytes);
void nd_slabs_give(struct nd_slabs *slabs, void *slot, size_t bytes);

/* Whether holes have grown past a fixed allowance. */
bool nd_slabs_are_sparse(const struct nd_slabs *slabs);

/* Must copy a slot's content to its new place, and mend what points to it. */
typedef void nd_slabs_move_fn(void *ctx, void *from, void *to);

/* While they are sparse, closes holes of about that many bytes in all. */
void nd_slabs_compact(struct nd_slabs *slabs, size_t bytes, nd_slabs_move_fn *move, void *ctx);
