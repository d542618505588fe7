/* The storage of the history, private to src/history. Rows are kept in pages, and each page belongs
 * to one client. When all pages are in use, the page that matters least is reused. */
#pragma once

#include <string.h>

#include "history/history.h"
#include "util/list.h"

#define ND_PAGE_ROOM 2000
#define ND_ROW_ALIGNMENT 4
#define ND_STAGED_MAX 8
#define ND_SIZE_CLASSES 32

/* A stored row. It is packed tightly, because each client needs a row for each question that it
 * asks. */
struct nd_row {
    uint32_t next; /* the offset in the pages of the next row in its index bucket, or 0 */
    uint32_t hash;
    uint64_t first_ms : 40;
    uint64_t span_ms : 20;
    uint64_t outcome : 4;
    uint32_t by_kernel, by_daemon;
    uint32_t slowest_us;
    uint16_t fetched;
    uint16_t len : 14; /* of body; 0 if the query had no usable question */
    uint16_t is_cut : 1;
    uint16_t is_indexed : 1; /* later replies may be folded into the row */
    uint8_t rcode, records;
    uint8_t body[]; /* as in struct nd_answer, up to the end of the answer section */
} __attribute__((packed, aligned(ND_ROW_ALIGNMENT)));

struct nd_loss {
    uint64_t replies, until_ms;
};

/* A client that has pages: an address together with the pod that had the address. It is freed with
 * its last page. */
struct nd_page_owner {
    struct nd_page_owner *next; /* in the same hash bucket */
    uint32_t hash, page_count;
    union nd_addr addr;
    struct nd_list pages; /* oldest first */
    struct nd_list in_size_class;
    struct nd_loss crowded_out;
};

struct nd_page {
    struct nd_list by_age, in_owner;
    struct nd_page_owner *owner;
    uint64_t serial;      /* changes whenever the page is reused */
    uint64_t earliest_ms; /* when the oldest of its rows begins */
    uint64_t added_ms;    /* when the newest of its rows begins */
    uint16_t rows_at, used;
    _Alignas(ND_ROW_ALIGNMENT) char room[ND_PAGE_ROOM]; /* the pod's name, and then the rows */
};

/* The pages, and the tables that find rows and clients in them. */
struct nd_pages {
    struct nd_page *all;
    size_t count, used;
    struct nd_list by_age; /* oldest first */

    uint32_t *index; /* the rows that can still grow, by hash */
    size_t index_size;

    struct nd_page_owner **owners;                /* by hash, in `count` buckets */
    struct nd_list size_classes[ND_SIZE_CLASSES]; /* owners, by log2 of their page count */
};

/* A reply that has been copied, but not yet folded into a row. */
struct nd_staged {
    union {
        struct nd_row row;
        uint8_t room[sizeof(struct nd_row) + ND_HISTORY_BODY_MAX];
    };
    union nd_addr client;
    char pod[ND_HISTORY_POD_MAX + 1];
};

struct nd_history {
    struct nd_secret secret;
    struct nd_pages *pages; /* NULL while recording is off */
    size_t max_bytes;
    uint32_t resizes;
    uint64_t last_serial, began_ms;
    struct nd_loss losses[ND_GAP_CAUSES]; /* losses that are not charged to any one client */

    /* Finding a reply's row takes two misses of the CPU's cache, which would cost a hit 5%. Replies
     * are therefore folded in batches, so that those misses overlap. */
    size_t staged_count;
    struct nd_staged staged[ND_STAGED_MAX];
};

/* Folds the staged replies into rows. Call it before reading the pages. */
void nd_history_settle(struct nd_history *history);

/* Returns NULL if memory is short. */
struct nd_pages *nd_pages_new(size_t max_bytes);

/* Accepts NULL. */
void nd_pages_free(struct nd_pages *pages);

/* Returns NULL if the client has no page. `pod` is "" for a client that is not a pod. */
struct nd_page_owner *nd_pages_owner(const struct nd_history *history, const union nd_addr *client,
                                     const char *pod);

/* Appends a copy of the row's fixed part to the client's newest page, and leaves room for the body.
 * Other rows may be dropped to make room. Returns the copy, or NULL if memory is short. */
struct nd_row *nd_pages_append(struct nd_history *history, const union nd_addr *client,
                               const char *pod, const struct nd_row *row, uint64_t now_ms);

void nd_pages_index(struct nd_pages *pages, struct nd_row *row);
void nd_pages_unindex(struct nd_pages *pages, struct nd_row *row);

static inline uint32_t *nd_pages_bucket(const struct nd_pages *pages, uint32_t hash)
{
    return &pages->index[(uint64_t)hash * pages->index_size >> 32];
}

static inline struct nd_row *nd_pages_row(const struct nd_pages *pages, uint32_t offset)
{
    return offset ? (struct nd_row *)((char *)pages->all + offset) : NULL;
}

/* Call when the row has been added, or now begins earlier. */
static inline void nd_pages_note_start(struct nd_pages *pages, const struct nd_row *row)
{
    struct nd_page *page = &pages->all[((char *)row - (char *)pages->all) / sizeof(*page)];
    page->earliest_ms = ND_MIN(page->earliest_ms, (uint64_t)row->first_ms);
}

static inline size_t nd_row_align(size_t size)
{
    return (size + ND_ROW_ALIGNMENT - 1) / ND_ROW_ALIGNMENT * ND_ROW_ALIGNMENT;
}

static inline size_t nd_row_size(const struct nd_row *row)
{
    return nd_row_align(offsetof(struct nd_row, body) + row->len);
}

static inline uint64_t nd_row_last_ms(const struct nd_row *row)
{
    return (uint64_t)row->first_ms + row->span_ms;
}

static inline void nd_loss_add(struct nd_loss *loss, struct nd_loss more)
{
    loss->replies += more.replies;
    loss->until_ms = ND_MAX(loss->until_ms, more.until_ms);
}

static inline const char *nd_owner_pod(const struct nd_page_owner *owner)
{
    return ND_CONTAINER(owner->pages.next, struct nd_page, in_owner)->room;
}

/* Loops over the rows of a page, and declares `struct nd_row *row`. */
#define ND_PAGE_FOR_EACH_ROW(row, page)                                             \
    for (struct nd_row * (row) = (struct nd_row *)((page)->room + (page)->rows_at); \
         (char *)(row) < (page)->room + (page)->used;                               \
         (row) = (struct nd_row *)((char *)(row) + nd_row_size(row)))
