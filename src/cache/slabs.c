#include "cache/slabs.h"

#include <stdint.h>
#include <stdlib.h>

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(at, bytes) ((void)(at), (void)(bytes))
#define ASAN_UNPOISON_MEMORY_REGION(at, bytes) ((void)(at), (void)(bytes))
#endif

/* Slot sizes go up by STEP_BYTES as far as FINE_BYTES. Each later size is about an eighth larger
 * than the one before, and is chosen to divide a page evenly. */
#define SMALLEST_BYTES 48
#define STEP_BYTES 8
#define FINE_BYTES 256

/* Steady traffic fills holes about as fast as it makes them. This allowance is large enough that
 * such traffic moves no entries. */
#define HOLE_ALLOWANCE_BYTES (512 * 1024)

struct nd_slab_page {
    struct nd_slab_page *previous;
    uint8_t slots[ND_SLAB_PAGE_BYTES];
};

struct hole {
    uintptr_t mark;
    struct nd_list link;
};

static size_t next_size(size_t bytes)
{
    if (bytes < FINE_BYTES)
        return bytes + STEP_BYTES;
    size_t per_page = ND_SLAB_PAGE_BYTES / bytes;
    per_page -= ND_MIN(per_page / 8 + 1, per_page - 1);
    return ND_SLAB_PAGE_BYTES / per_page / STEP_BYTES * STEP_BYTES;
}

void nd_slabs_init(struct nd_slabs *slabs)
{
    *slabs = (struct nd_slabs){ 0 };
    for (size_t i = 0, bytes = SMALLEST_BYTES; i < ND_SLAB_SIZES; i++, bytes = next_size(bytes)) {
        slabs->by_size[i].slot_bytes = bytes;
        nd_list_init(&slabs->by_size[i].holes);
    }
}

static void drop_last_page(struct nd_slab *slab)
{
    struct nd_slab_page *page = slab->last_page;
    slab->last_page = page->previous;
    slab->used_of_last = ND_SLAB_PAGE_BYTES / slab->slot_bytes * slab->slot_bytes;
    free(page);
}

void nd_slabs_deinit(struct nd_slabs *slabs)
{
    for (size_t i = 0; i < ND_SLAB_SIZES; i++)
        while (slabs->by_size[i].last_page)
            drop_last_page(&slabs->by_size[i]);
}

static size_t index_of(const struct nd_slabs *slabs, size_t bytes)
{
    size_t index = (ND_CLAMP(bytes, SMALLEST_BYTES, FINE_BYTES) - SMALLEST_BYTES) / STEP_BYTES;
    while (slabs->by_size[index].slot_bytes < bytes)
        index++;
    return index;
}

size_t nd_slabs_cost(const struct nd_slabs *slabs, size_t bytes)
{
    return slabs->by_size[index_of(slabs, bytes)].slot_bytes;
}

static void *fill_hole(struct nd_slabs *slabs, const struct nd_slab *slab, struct hole *hole)
{
    nd_list_remove(&hole->link);
    slabs->hole_bytes -= slab->slot_bytes;
    ASAN_UNPOISON_MEMORY_REGION(hole, slab->slot_bytes);
    return hole;
}

static struct hole *first_hole(const struct nd_slab *slab)
{
    return ND_CONTAINER(slab->holes.next, struct hole, link);
}

void *nd_slabs_take(struct nd_slabs *slabs, size_t bytes)
{
    struct nd_slab *slab = &slabs->by_size[index_of(slabs, bytes)];
    if (!nd_list_empty(&slab->holes))
        return fill_hole(slabs, slab, first_hole(slab));

    if (!slab->last_page || slab->used_of_last + slab->slot_bytes > ND_SLAB_PAGE_BYTES) {
        struct nd_slab_page *page = malloc(sizeof(*page));
        if (!page)
            return NULL;
        page->previous = slab->last_page;
        slab->last_page = page;
        slab->used_of_last = 0;
    }
    slab->used_of_last += slab->slot_bytes;
    return slab->last_page->slots + slab->used_of_last - slab->slot_bytes;
}

void nd_slabs_give(struct nd_slabs *slabs, void *slot, size_t bytes)
{
    struct nd_slab *slab = &slabs->by_size[index_of(slabs, bytes)];
    struct hole *hole = slot;

    hole->mark = 1;
    nd_list_append(&slab->holes, &hole->link);
    slabs->hole_bytes += slab->slot_bytes;
    ASAN_POISON_MEMORY_REGION(hole + 1, slab->slot_bytes - sizeof(*hole));
}

bool nd_slabs_are_sparse(const struct nd_slabs *slabs)
{
    return slabs->hole_bytes > HOLE_ALLOWANCE_BYTES;
}

/* Releases the slab's last slot. If that slot is in use, its content first moves into a hole. */
static void shorten(struct nd_slabs *slabs, struct nd_slab *slab, nd_slabs_move_fn *move, void *ctx)
{
    slab->used_of_last -= slab->slot_bytes;
    struct hole *last = (struct hole *)(slab->last_page->slots + slab->used_of_last);

    if (last->mark & 1)
        fill_hole(slabs, slab, last);
    else
        move(ctx, last, fill_hole(slabs, slab, first_hole(slab)));
    if (slab->used_of_last == 0)
        drop_last_page(slab);
}

void nd_slabs_compact(struct nd_slabs *slabs, size_t bytes, nd_slabs_move_fn *move, void *ctx)
{
    for (size_t closed = 0; closed < bytes && nd_slabs_are_sparse(slabs);) {
        struct nd_slab *slab = &slabs->by_size[slabs->hand];
        if (nd_list_empty(&slab->holes)) {
            slabs->hand = (slabs->hand + 1) % ND_SLAB_SIZES;
        } else {
            shorten(slabs, slab, move, ctx);
            closed += slab->slot_bytes;
        }
    }
}
