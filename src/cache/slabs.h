/* The allocator for cache entries. With malloc, the holes that small entries leave are of no use to
 * large entries, and the heap grows to twice the size of the cache. Here each slot size has its own
 * pages, which are kept dense by moving entries into holes. All pages are equally large, so a page
 * that one slot size frees can be used for any other. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "util/list.h"

#define ND_SLAB_PAGE_BYTES (65 * 1024) /* holds the largest entry */
#define ND_SLAB_SIZES 56

/* Names a slot in half the room of a pointer. The high bits are the number of the slot's page, and
 * the low bits are its offset there, in steps. No page has the number 0. */
typedef uint32_t nd_slab_ref;

#define ND_NO_SLAB_REF 0
#define ND_SLAB_STEP_BYTES 8
#define ND_SLAB_OFFSET_BITS 14

/* References can name a little more than this, which leaves room for holes. */
#define ND_SLABS_MAX_BYTES (UINT64_C(16) << 30)

struct nd_slab_page {
    uint8_t *slots;    /* NULL if the page's number is not in use */
    uint32_t previous; /* the page before it in its slab, or else the next unused number */
};

struct nd_slab {
    size_t slot_bytes;
    uint32_t last_page;  /* 0 if the slab is empty */
    size_t used_of_last; /* in bytes; all earlier pages are used to their end */
    struct nd_list holes;
};

struct nd_slabs {
    struct nd_slab_page *pages; /* by number */
    uint32_t page_capacity, first_unused_page;
    struct nd_slab by_size[ND_SLAB_SIZES];
    size_t hole_bytes, hand;
};

void nd_slabs_init(struct nd_slabs *slabs);

/* Frees every slot. */
void nd_slabs_deinit(struct nd_slabs *slabs);

/* Returns the size of the slot that would hold that many bytes. */
size_t nd_slabs_cost(const struct nd_slabs *slabs, size_t bytes);

/* Allocates a slot, or returns ND_NO_SLAB_REF if there is no memory. The caller must keep a
 * reference or ND_NO_SLAB_REF at the start of the slot, because the allocator recognises a hole by
 * another value in that place. */
nd_slab_ref nd_slabs_take(struct nd_slabs *slabs, size_t bytes);
void nd_slabs_give(struct nd_slabs *slabs, nd_slab_ref ref, size_t bytes);

/* Returns the address of a slot. `ref` must not be ND_NO_SLAB_REF. */
static inline void *nd_slabs_at(const struct nd_slabs *slabs, nd_slab_ref ref)
{
    size_t steps = ref & ((1U << ND_SLAB_OFFSET_BITS) - 1);
    return slabs->pages[ref >> ND_SLAB_OFFSET_BITS].slots + steps * ND_SLAB_STEP_BYTES;
}

/* Whether the holes add up to more than a fixed allowance, so that compacting is worthwhile. */
bool nd_slabs_are_sparse(const struct nd_slabs *slabs);

/* Must copy the slot's content from `from` to `to`, and update every reference and every pointer
 * that leads to it. */
typedef void nd_slabs_move_fn(void *ctx, nd_slab_ref from, nd_slab_ref to);

/* Closes about `bytes` bytes of holes, stopping early once the slabs are no longer sparse. */
void nd_slabs_compact(struct nd_slabs *slabs, size_t bytes, nd_slabs_move_fn *move, void *ctx);
