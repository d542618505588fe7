/* The reader merges the rows of all pages by time, using a heap with one cursor for each page. */
#include "history/reader.h"

#include "history/pages.h"

_Static_assert(ND_PAGE_ROOM / sizeof(struct nd_row) <= 64, "a cursor has a bit for each row");

struct cursor {
    struct nd_timer next; /* when its earliest unread row begins */
    uint64_t serial;
    uint64_t was_read; /* a bit for each row */
    uint16_t used;     /* how many bytes of the page were in use when reading began */
};

struct nd_history_reader {
    const struct nd_history *history;
    uint32_t resizes; /* of the history, when reading began */
    struct nd_timers heap;

    struct nd_history_row row;
    union {
        struct nd_answer answer;
        uint8_t room[sizeof(struct nd_answer) + ND_HISTORY_BODY_MAX];
    };
    struct cursor cursors[]; /* in the order of the pages */
};

/* Returns the page's earliest unread row and sets *found_bit to its bit in `was_read`, or returns
 * NULL. The rows of a page are not quite in order, because the kernel cache's hits are added
 * late. */
static const struct nd_row *earliest(const struct nd_page *page, const struct cursor *cursor,
                                     uint64_t *found_bit)
{
    const struct nd_row *found = NULL;
    uint64_t bit = 1;
    ND_PAGE_FOR_EACH_ROW (row, page) {
        if ((char *)row < page->room + cursor->used && !(cursor->was_read & bit) &&
            (!found || row->first_ms < found->first_ms)) {
            found = row;
            *found_bit = bit;
        }
        bit <<= 1;
    }
    return found;
}

struct nd_history_reader *nd_history_reader_new(struct nd_history *history)
{
    nd_history_settle(history);
    size_t count = history->pages ? history->pages->used : 0;
    struct nd_history_reader *reader = calloc(1, sizeof(*reader) + count * sizeof(struct cursor));
    if (!reader)
        return NULL;

    reader->history = history;
    reader->resizes = history->resizes;
    for (size_t i = 0; i < count; i++) {
        const struct nd_page *page = &history->pages->all[i];
        reader->cursors[i] = (struct cursor){ .serial = page->serial, .used = page->used };
        if (nd_timers_set(&reader->heap, &reader->cursors[i].next, page->earliest_ms) < 0) {
            nd_history_reader_free(reader);
            return NULL;
        }
    }
    return reader;
}

void nd_history_reader_free(struct nd_history_reader *reader)
{
    if (reader)
        nd_timers_deinit(&reader->heap);
    free(reader);
}

static void unpack(struct nd_history_reader *reader, const struct nd_page *page,
                   const struct nd_row *row)
{
    reader->answer = (struct nd_answer){ .len = row->len,
                                         .flags = row->rcode & ND_RCODE_MASK,
                                         .counts[ND_SECTION_ANSWER] = row->records };
    memcpy(reader->answer.body, row->body, row->len);

    reader->row = (struct nd_history_row){
        .event = { .client = &page->owner->addr,
                   .pod = *page->room ? page->room : NULL,
                   .question = row->len ? reader->answer.body : NULL,
                   .answer = row->len ? &reader->answer : NULL,
                   .rcode = row->rcode,
                   .outcome = row->outcome,
                   .count = row->by_kernel + row->by_daemon + row->fetched,
                   .total_us = row->slowest_us,
                   .first_ms = row->first_ms,
                   .last_ms = nd_row_last_ms(row) },
        .counts = { row->by_kernel, row->by_daemon, row->fetched },
        .is_cut = row->is_cut,
    };
}

/* Returns NULL if the cursor's page has been reused, or was freed when the history was resized. */
static const struct nd_page *page_of(const struct nd_history_reader *reader,
                                     const struct cursor *cursor)
{
    const struct nd_pages *pages = reader->history->pages;
    size_t index = cursor - reader->cursors;
    bool is_there = pages && index < pages->used && pages->all[index].serial == cursor->serial;
    return is_there ? &pages->all[index] : NULL;
}

const struct nd_history_row *nd_history_read(struct nd_history_reader *reader)
{
    while (reader->heap.count) {
        struct nd_timer *first = nd_timers_due(&reader->heap, nd_timers_next_ms(&reader->heap));
        struct cursor *cursor = ND_CONTAINER(first, struct cursor, next);
        const struct nd_page *page = page_of(reader, cursor);
        uint64_t bit = 0;
        const struct nd_row *row = page ? earliest(page, cursor, &bit) : NULL;

        if (!row) {
            nd_timers_cancel(&reader->heap, first);
        } else if (row->first_ms > first->due_ms) {
            nd_timers_set(&reader->heap, first, row->first_ms);
        } else {
            cursor->was_read |= bit;
            unpack(reader, page, row);
            return &reader->row;
        }
    }
    return NULL;
}

bool nd_history_reader_was_cut_short(const struct nd_history_reader *reader)
{
    return reader->resizes != reader->history->resizes;
}
