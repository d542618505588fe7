#include "cache/slabs.h"

#include <stdlib.h>

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(at, bytes) ((void)(at), (void)(bytes))
#define ASAN_UNPOISON_MEMORY_REGION(at, bytes) ((void)(at), (void)(bytes))
#endif

/* Slot sizes go up by ND_SLAB_STEP_BYTES as far as FINE_BYTES. Each later size is about an eighth
 * larger than the one before, and is chosen to divide a page evenly. */
#define SMALLEST_BYTES 48
#define FINE_BYTES 256

/* Steady traffic fills holes about as fast as it makes them. This allowance is large enough that
 * such traffic moves no entries. */
#define HOLE_ALLOWANCE_BYTES (512 * 1024)

#define FIRST_PAGES 64
#define MAX_PAGES (1U << (32 - ND_SLAB_OFFSET_BITS))

/* No slot has this reference, because its offset is past the end of a page. */
#define HOLE_MARK UINT32_MAX

struct hole {
    nd_slab_ref mark, own;
    struct nd_list link;
};

static size_t next_size(size_t bytes)
{
    if (bytes < FINE_BYTES)
        return bytes + ND_SLAB_STEP_BYTES;
    size_t per_page = ND_SLAB_PAGE_BYTES / bytes;
    per_page -= ND_MIN(per_page / 8 + 1, per_page - 1);
    return ND_SLAB_PAGE_BYTES / per_page / ND_SLAB_STEP_BYTES * ND_SLAB_STEP_BYTES;
}

void nd_slabs_init(struct nd_slabs *slabs)
{
    *slabs = (struct nd_slabs){ 0 };
    for (size_t i = 0, bytes = SMALLEST_BYTES; i < ND_SLAB_SIZES; i++, bytes = next_size(bytes)) {
        slabs->by_size[i].slot_bytes = bytes;
        nd_list_init(&slabs->by_size[i].holes);
    }
}

void nd_slabs_deinit(struct nd_slabs *slabs)
{
    for (size_t number = 1; number < slabs->page_capacity; number++)
        free(slabs->pages[number].slots);
    free(slabs->pages);
}

static void release_number(struct nd_slabs *slabs, uint32_t number)
{
    slabs->pages[number] = (struct nd_slab_page){ .previous = slabs->first_unused_page };
    slabs->first_unused_page = number;
}

static bool add_numbers(struct nd_slabs *slabs)
{
    uint32_t capacity = ND_MAX(2 * slabs->page_capacity, FIRST_PAGES);
    void *pages =
        capacity <= MAX_PAGES ? reallocarray(slabs->pages, capacity, sizeof(*slabs->pages)) : NULL;
    if (!pages)
        return false;

    slabs->pages = pages;
    for (uint32_t number = ND_MAX(slabs->page_capacity, 1); number < capacity; number++)
        release_number(slabs, number);
    slabs->page_capacity = capacity;
    return true;
}

static bool add_page(struct nd_slabs *slabs, struct nd_slab *slab)
{
    uint8_t *slots =
        slabs->first_unused_page || add_numbers(slabs) ? malloc(ND_SLAB_PAGE_BYTES) : NULL;
    if (!slots)
        return false;

    uint32_t number = slabs->first_unused_page;
    slabs->first_unused_page = slabs->pages[number].previous;
    slabs->pages[number] = (struct nd_slab_page){ slots, slab->last_page };
    slab->last_page = number;
    slab->used_of_last = 0;
    return true;
}

static void drop_last_page(struct nd_slabs *slabs, struct nd_slab *slab)
{
    struct nd_slab_page page = slabs->pages[slab->last_page];
    release_number(slabs, slab->last_page);
    free(page.slots);
    slab->last_page = page.previous;
    slab->used_of_last = ND_SLAB_PAGE_BYTES / slab->slot_bytes * slab->slot_bytes;
}

/* Returns the slot that follows the used part of the slab's last page. */
static nd_slab_ref end_of(const struct nd_slab *slab)
{
    return slab->last_page << ND_SLAB_OFFSET_BITS | slab->used_of_last / ND_SLAB_STEP_BYTES;
}

static size_t index_of(const struct nd_slabs *slabs, size_t bytes)
{
    size_t index =
        (ND_CLAMP(bytes, SMALLEST_BYTES, FINE_BYTES) - SMALLEST_BYTES) / ND_SLAB_STEP_BYTES;
    while (slabs->by_size[index].slot_bytes < bytes)
        index++;
    return index;
}

size_t nd_slabs_cost(const struct nd_slabs *slabs, size_t bytes)
{
    return slabs->by_size[index_of(slabs, bytes)].slot_bytes;
}

static nd_slab_ref fill_hole(struct nd_slabs *slabs, const struct nd_slab *slab, struct hole *hole)
{
    nd_list_remove(&hole->link);
    slabs->hole_bytes -= slab->slot_bytes;
    ASAN_UNPOISON_MEMORY_REGION(hole, slab->slot_bytes);
    return hole->own;
}

static struct hole *first_hole(const struct nd_slab *slab)
{
    return ND_CONTAINER(slab->holes.next, struct hole, link);
}

nd_slab_ref nd_slabs_take(struct nd_slabs *slabs, size_t bytes)
{
    struct nd_slab *slab = &slabs->by_size[index_of(slabs, bytes)];
    if (!nd_list_empty(&slab->holes))
        return fill_hole(slabs, slab, first_hole(slab));

    bool has_room = slab->last_page && slab->used_of_last + slab->slot_bytes <= ND_SLAB_PAGE_BYTES;
    if (!has_room && !add_page(slabs, slab))
        return ND_NO_SLAB_REF;

    nd_slab_ref ref = end_of(slab);
    slab->used_of_last += slab->slot_bytes;
    return ref;
}

void nd_slabs_give(struct nd_slabs *slabs, nd_slab_ref ref, size_t bytes)
{
    struct nd_slab *slab = &slabs->by_size[index_of(slabs, bytes)];
    struct hole *hole = nd_slabs_at(slabs, ref);

    *hole = (struct hole){ .mark = HOLE_MARK, .own = ref };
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
    struct hole *last = nd_slabs_at(slabs, end_of(slab));

    if (last->mark == HOLE_MARK)
        fill_hole(slabs, slab, last);
    else
        move(ctx, end_of(slab), fill_hole(slabs, slab, first_hole(slab)));
    if (slab->used_of_last == 0)
        drop_last_page(slabs, slab);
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
