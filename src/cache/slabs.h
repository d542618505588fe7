/* The allocator for cache entries. With malloc, the holes that small entries leave are of no use to
 * large entries, and the heap grows to twice the size of the cache. Here each slot size has its own
 * pages, which are kept dense by moving entries into holes. All pages are equally large, so a page
 * that one slot size frees can be used for any other. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "util/list.h"

#define ND_SLAB_PAGE_BYTES (65 * 1024) /* holds the largest entry */
#define ND_SLAB_SIZES 56

struct nd_slab {
    size_t slot_bytes;
    struct nd_slab_page *last_page;
    size_t used_of_last; /* in bytes; all earlier pages are used to their end */
    struct nd_list holes;
};

struct nd_slabs {
    struct nd_slab by_size[ND_SLAB_SIZES];
    size_t hole_bytes, hand;
};

void nd_slabs_init(struct nd_slabs *slabs);

/* Frees every slot. */
void nd_slabs_deinit(struct nd_slabs *slabs);

/* Returns the size of the slot that would hold that many bytes. */
size_t nd_slabs_cost(const struct nd_slabs *slabs, size_t bytes);

/* Allocates a slot, or returns NULL if there is no memory. The caller must keep an aligned pointer
 * or NULL in the slot's first word, because an odd first word marks a hole. */
void *nd_slabs_take(struct nd_slabs *slabs, size_t bytes);
void nd_slabs_give(struct nd_slabs *slabs, void *slot, size_t bytes);

/* Whether the holes add up to more than a fixed allowance, so that compacting is worthwhile. */
bool nd_slabs_are_sparse(const struct nd_slabs *slabs);

/* Must copy the slot's content from `from` to `to`, and update every pointer to it. */
typedef void nd_slabs_move_fn(void *ctx, void *from, void *to);

/* Closes about `bytes` bytes of holes, stopping early once the slabs are no longer sparse. */
void nd_slabs_compact(struct nd_slabs *slabs, size_t bytes, nd_slabs_move_fn *move, void *ctx);
