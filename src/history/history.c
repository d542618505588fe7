#include "history/history.h"

#include <errno.h>

#include "history/pages.h"
#include "wire/name.h"

struct nd_history *nd_history_new(const struct nd_secret *secret)
{
    struct nd_history *history = calloc(1, sizeof(*history));
    if (history)
        *history = (struct nd_history){ .secret = *secret, .began_ms = ND_NEVER };
    return history;
}

void nd_history_free(struct nd_history *history)
{
    if (history)
        nd_pages_free(history->pages);
    free(history);
}

static void copy_rows(struct nd_history *history, const struct nd_pages *from, uint64_t now_ms)
{
    ND_LIST_FOR_EACH (struct nd_page, page, &from->by_age, by_age) {
        ND_PAGE_FOR_EACH_ROW (row, page) {
            struct nd_row *copy =
                nd_pages_append(history, &page->owner->addr, page->room, row, now_ms);
            if (copy)
                memcpy(copy->body, row->body, row->len);
        }
    }
}

static void copy_gap(void *history, const struct nd_history_gap *gap)
{
    if (gap->client)
        nd_history_add_gap(history, gap);
}

int nd_history_resize(struct nd_history *history, size_t max_bytes, uint64_t now_ms)
{
    if (max_bytes == history->max_bytes)
        return 0;
    nd_history_settle(history);
    struct nd_history old = *history;
    struct nd_pages *pages = max_bytes ? nd_pages_new(max_bytes) : NULL;
    if (max_bytes && !pages)
        return -ENOMEM;

    history->pages = pages;
    history->max_bytes = max_bytes;
    history->resizes++;
    if (pages && old.pages) {
        copy_rows(history, old.pages, now_ms);
        nd_history_each_gap(&old, copy_gap, history);
    } else {
        history->began_ms = pages ? now_ms : ND_NEVER;
        memset(history->losses, 0, sizeof(history->losses));
    }
    nd_pages_free(old.pages);
    return 0;
}

static uint64_t mix(uint64_t hash, uint64_t word)
{
    hash = (hash ^ word) * UINT64_C(0x9e3779b97f4a7c15);
    hash = (hash ^ hash >> 32) * UINT64_C(0xd6e8feb86659fd93);
    return hash ^ hash >> 32;
}

/* A cheap hash of a record's data. Running nd_hash on each of an answer's many addresses would slow
 * cache hits too much. */
static uint64_t digest_record(uint64_t seed, const uint8_t *bytes, size_t len)
{
    uint64_t word, last = 0;
    for (; len >= sizeof(word); len -= sizeof(word), bytes += sizeof(word)) {
        memcpy(&word, bytes, sizeof(word));
        seed = mix(seed, word);
    }
    while (len > 0)
        last = last << 8 | bytes[--len];
    return mix(seed, last);
}

/* Sets how much of the event's question and answer the row keeps, and returns a digest of the
 * answer. The digest is a sum over the records, because servers vary their order. */
static uint64_t measure(const struct nd_history *history, const struct nd_event *event,
                        struct nd_row *row)
{
    size_t at = row->len = event->question ? nd_name_len(event->question) + 4 : 0;
    size_t count = event->answer ? event->answer->counts[ND_SECTION_ANSWER] : 0;
    uint64_t digest = 0;

    for (size_t i = 0; i < count; i++) {
        const uint8_t *body = event->answer->body;
        size_t type_at = nd_answer_skip_name(body, at);
        at = nd_answer_skip_data(body, type_at);
        size_t data_at = type_at + ND_RR_FIXED_SIZE;
        digest += digest_record(history->secret.k1 + nd_get16(body + type_at), body + data_at,
                                at - data_at);
        if (at <= ND_HISTORY_BODY_MAX) {
            row->len = at;
            row->records++;
        }
    }
    row->is_cut |= row->records < count;
    return digest;
}

/* Hashes everything that two replies must have in common to be folded into one row. */
static uint32_t hash_reply(const struct nd_history *history, const struct nd_event *event,
                           const struct nd_row *row, uint64_t digest)
{
    uint8_t key[sizeof(digest) + sizeof(struct in6_addr) + ND_QUESTION_MAX];
    if (event->pod)
        digest +=
            digest_record(history->secret.k0, (const uint8_t *)event->pod, strlen(event->pod));
    digest += row->outcome << 8 | row->rcode;

    size_t addr_len;
    const uint8_t *addr = nd_addr_bytes(event->client, &addr_len);
    uint8_t *at = mempcpy(mempcpy(key, &digest, sizeof(digest)), addr, addr_len);
    if (event->question)
        at = mempcpy(at, event->question, nd_name_len(event->question) + 4);
    return nd_hash(&history->secret, key, at - key);
}

static struct nd_row *find_row(const struct nd_pages *pages, const struct nd_row *wanted)
{
    struct nd_row *row = nd_pages_row(pages, *nd_pages_bucket(pages, wanted->hash));
    for (; row; row = nd_pages_row(pages, row->next))
        if (row->hash == wanted->hash && !row->len == !wanted->len &&
            (!row->len || nd_name_equal(row->body, wanted->body)))
            return row;
    return NULL;
}

/* Adds the replies of `more` to the row, or returns false if they do not fit. The kernel cache
 * reports its hits late, so they may be older than the row. */
static bool fold(struct nd_pages *pages, struct nd_row *row, const struct nd_row *more)
{
    uint64_t first_ms = ND_MIN((uint64_t)row->first_ms, (uint64_t)more->first_ms);
    uint64_t last_ms = ND_MAX(nd_row_last_ms(row), nd_row_last_ms(more));
    uint64_t replies =
        (uint64_t)row->by_kernel + row->by_daemon + more->by_kernel + more->by_daemon;
    if (last_ms - first_ms > ND_HISTORY_FOLD_MS || row->fetched + more->fetched > UINT16_MAX ||
        replies > INT32_MAX)
        return false;

    if (first_ms < row->first_ms) {
        row->first_ms = first_ms;
        nd_pages_note_start(pages, row);
    }
    row->span_ms = last_ms - first_ms;
    row->by_kernel += more->by_kernel;
    row->by_daemon += more->by_daemon;
    row->fetched += more->fetched;
    row->slowest_us = ND_MAX(row->slowest_us, more->slowest_us);
    return true;
}

/* Fills in the fixed part of a stored row, except for the fields that `measure` sets. */
static void pack(const struct nd_history_row *row, struct nd_row *out)
{
    const struct nd_event *event = &row->event;
    *out = (struct nd_row){
        .first_ms = event->first_ms,
        .span_ms = ND_MIN(event->last_ms - event->first_ms, ND_HISTORY_FOLD_MS),
        .outcome = event->outcome,
        .by_kernel = row->counts[ND_SOURCE_KERNEL],
        .by_daemon = row->counts[ND_SOURCE_CACHE],
        .fetched = row->counts[ND_SOURCE_UPSTREAM],
        .slowest_us = event->total_us,
        .is_cut = row->is_cut,
        .rcode = event->rcode,
    };
}

/* Returns the digest of the answer. */
static uint64_t stage(const struct nd_history *history, const struct nd_history_row *row,
                      struct nd_staged *out)
{
    const struct nd_event *event = &row->event;
    pack(row, &out->row);
    uint64_t digest = measure(history, event, &out->row);
    const uint8_t *body = event->answer ? event->answer->body : event->question;
    if (body)
        memcpy(out->room + offsetof(struct nd_row, body), body, out->row.len);

    const char *pod = event->pod ?: "";
    *(char *)mempcpy(out->pod, pod, strnlen(pod, ND_HISTORY_POD_MAX)) = '\0';
    out->client = *event->client;
    return digest;
}

static struct nd_row *append(struct nd_history *history, const struct nd_staged *staged,
                             uint64_t now_ms)
{
    const struct nd_row *row = &staged->row;
    struct nd_row *copy = nd_pages_append(history, &staged->client, staged->pod, row, now_ms);
    if (copy)
        memcpy(copy->body, staged->room + offsetof(struct nd_row, body), row->len);
    return copy;
}

static void record(struct nd_history *history, const struct nd_staged *staged)
{
    struct nd_row *known = find_row(history->pages, &staged->row);
    if (known && fold(history->pages, known, &staged->row))
        return;
    if (known)
        nd_pages_unindex(history->pages, known);

    struct nd_row *added = append(history, staged, nd_row_last_ms(&staged->row));
    if (added)
        nd_pages_index(history->pages, added);
}

void nd_history_settle(struct nd_history *history)
{
    const struct nd_pages *pages = history->pages;
    for (size_t i = 0; i < history->staged_count; i++) {
        const char *row = (char *)pages->all + *nd_pages_bucket(pages, history->staged[i].row.hash);
        __builtin_prefetch(row);
        __builtin_prefetch(row + sizeof(struct nd_row));
    }
    for (size_t i = 0; i < history->staged_count; i++)
        record(history, &history->staged[i]);
    history->staged_count = 0;
}

void nd_history_add(struct nd_history *history, const struct nd_event *event)
{
    if (!history->pages)
        return;
    if (history->staged_count == ND_STAGED_MAX)
        nd_history_settle(history);

    struct nd_history_row counted = nd_history_row_of(event);
    struct nd_staged *staged = &history->staged[history->staged_count++];
    uint64_t digest = stage(history, &counted, staged);
    staged->row.hash = hash_reply(history, event, &staged->row, digest);
    __builtin_prefetch(nd_pages_bucket(history->pages, staged->row.hash));
}

void nd_history_restore(struct nd_history *history, const struct nd_history_row *row,
                        uint64_t now_ms)
{
    if (!history->pages)
        return;

    struct nd_staged staged;
    stage(history, row, &staged);
    append(history, &staged, now_ms);
}

void nd_history_add_gap(struct nd_history *history, const struct nd_history_gap *gap)
{
    if (!history->pages)
        return;

    /* If the client has no rows left, its lost replies are counted with the oldest rows. */
    struct nd_page_owner *owner =
        gap->client ? nd_pages_owner(history, gap->client, gap->pod ?: "") : NULL;
    enum nd_gap_cause cause = gap->cause == ND_GAP_CROWDING ? ND_GAP_OLDEST : gap->cause;
    nd_loss_add(owner ? &owner->crowded_out : &history->losses[cause],
                (struct nd_loss){ gap->replies, gap->until_ms });
}

uint64_t nd_history_began_ms(const struct nd_history *history)
{
    return history->began_ms;
}

void nd_history_extend_back(struct nd_history *history, uint64_t began_ms)
{
    if (history->pages)
        history->began_ms = ND_MIN(history->began_ms, began_ms);
}

void nd_history_each_gap(const struct nd_history *history, nd_history_gap_fn *visit, void *ctx)
{
    for (enum nd_gap_cause cause = 0; cause < ND_GAP_CAUSES; cause++) {
        const struct nd_loss *loss = &history->losses[cause];
        if (loss->replies)
            visit(ctx,
                  &(struct nd_history_gap){ cause, NULL, NULL, loss->replies, loss->until_ms });
    }

    for (size_t i = history->pages ? ND_SIZE_CLASSES : 0; i-- > 0;) {
        const struct nd_list *owners = &history->pages->size_classes[i];
        ND_LIST_FOR_EACH (struct nd_page_owner, owner, owners, in_size_class) {
            const char *pod = nd_owner_pod(owner);
            if (owner->crowded_out.replies)
                visit(ctx, &(struct nd_history_gap){ ND_GAP_CROWDING, &owner->addr,
                                                     *pod ? pod : NULL, owner->crowded_out.replies,
                                                     owner->crowded_out.until_ms });
        }
    }
}
