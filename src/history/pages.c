#include "history/pages.h"

#define BUCKETS_PER_PAGE 16

/* The memory charged for a page: the page, its share of the two hash tables, and in the worst case
 * an owner of its own, with malloc's overhead. */
#define PAGE_COST                                                   \
    (sizeof(struct nd_page) + BUCKETS_PER_PAGE * sizeof(uint32_t) + \
     sizeof(struct nd_page_owner *) + sizeof(struct nd_page_owner) + 2 * sizeof(size_t))

/* A page whose rows all began more than ANCIENT_MS ago is always reused first. A page with a row
 * that began within RECENT_MS is spared, and the client with the most pages gives one up
 * instead. */
#define ANCIENT_MS (24 * 3600 * 1000)
#define RECENT_MS (15 * 60 * 1000 + ND_HISTORY_FOLD_MS)

/* Once a client has more than one page in this many, it no longer displaces other clients' pages
 * unless they are older than ANCIENT_MS. */
#define LARGEST_SHARE 4

_Static_assert(ND_HISTORY_POD_MAX + ND_ROW_ALIGNMENT + sizeof(struct nd_row) +
                       ND_HISTORY_BODY_MAX <=
                   ND_PAGE_ROOM,
               "any row must fit an empty page");

struct nd_pages *nd_pages_new(size_t max_bytes)
{
    struct nd_pages *pages = calloc(1, sizeof(*pages));
    if (!pages)
        return NULL;

    nd_list_init(&pages->by_age);
    for (size_t i = 0; i < ND_SIZE_CLASSES; i++)
        nd_list_init(&pages->size_classes[i]);

    size_t fixed_bytes = sizeof(struct nd_history) + sizeof(*pages);
    pages->count = (ND_MAX(max_bytes, fixed_bytes + PAGE_COST) - fixed_bytes) / PAGE_COST;
    pages->index_size = pages->count * BUCKETS_PER_PAGE;
    pages->all = calloc(pages->count, sizeof(*pages->all));
    pages->index = calloc(pages->index_size, sizeof(*pages->index));
    pages->owners = calloc(pages->count, sizeof(struct nd_page_owner *));
    if (pages->all && pages->index && pages->owners)
        return pages;
    nd_pages_free(pages);
    return NULL;
}

void nd_pages_free(struct nd_pages *pages)
{
    if (!pages)
        return;
    for (size_t i = 0; i < ND_SIZE_CLASSES; i++)
        ND_LIST_FOR_EACH (struct nd_page_owner, owner, &pages->size_classes[i], in_size_class)
            free(owner);
    free(pages->all);
    free(pages->index);
    free(pages->owners);
    free(pages);
}

void nd_pages_index(struct nd_pages *pages, struct nd_row *row)
{
    uint32_t *bucket = nd_pages_bucket(pages, row->hash);
    row->next = *bucket;
    row->is_indexed = true;
    *bucket = (char *)row - (char *)pages->all;
}

void nd_pages_unindex(struct nd_pages *pages, struct nd_row *row)
{
    if (!row->is_indexed)
        return;
    uint32_t *link = nd_pages_bucket(pages, row->hash);
    while (nd_pages_row(pages, *link) != row)
        link = &nd_pages_row(pages, *link)->next;
    *link = row->next;
    row->is_indexed = false;
}

static uint32_t hash_of(const struct nd_history *history, const union nd_addr *client)
{
    size_t len;
    const uint8_t *bytes = nd_addr_bytes(client, &len);
    return nd_hash(&history->secret, bytes, len);
}

struct nd_page_owner *nd_pages_owner(const struct nd_history *history, const union nd_addr *client,
                                     const char *pod)
{
    const struct nd_pages *pages = history->pages;
    struct nd_page_owner *owner = pages->owners[hash_of(history, client) % pages->count];
    while (owner && !(nd_addr_same_host(&owner->addr, client) &&
                      strncmp(nd_owner_pod(owner), pod, ND_HISTORY_POD_MAX) == 0))
        owner = owner->next;
    return owner;
}

/* The owner moves to the end of its size class, so that owners of about the same size take turns to
 * give up pages. */
static void set_page_count(struct nd_pages *pages, struct nd_page_owner *owner, uint32_t count)
{
    owner->page_count = count;
    nd_list_remove(&owner->in_size_class);
    if (count)
        nd_list_append(&pages->size_classes[31 - __builtin_clz(count)], &owner->in_size_class);
}

static struct nd_page_owner *largest_owner(const struct nd_pages *pages)
{
    const struct nd_list *owners = &pages->size_classes[ND_SIZE_CLASSES - 1];
    while (nd_list_empty(owners))
        owners--;
    return ND_CONTAINER(owners->next, struct nd_page_owner, in_size_class);
}

static void forget_owner(struct nd_history *history, struct nd_page_owner *owner)
{
    struct nd_page_owner **link = &history->pages->owners[owner->hash % history->pages->count];
    while (*link != owner)
        link = &(*link)->next;
    *link = owner->next;
    nd_loss_add(&history->losses[ND_GAP_OLDEST], owner->crowded_out);
    free(owner);
}

static void empty_page(struct nd_history *history, struct nd_page *page, struct nd_loss *loss)
{
    ND_PAGE_FOR_EACH_ROW (row, page) {
        uint64_t replies = (uint64_t)row->by_kernel + row->by_daemon + row->fetched;
        nd_loss_add(loss, (struct nd_loss){ replies, nd_row_last_ms(row) });
        nd_pages_unindex(history->pages, row);
    }
    nd_list_remove(&page->by_age);
    nd_list_remove(&page->in_owner);
    set_page_count(history->pages, page->owner, page->owner->page_count - 1);
    if (!page->owner->page_count)
        forget_owner(history, page->owner);
}

/* Returns a free page. The oldest page is reused first, unless that would let one client's flood of
 * queries erase the rows of the other clients. */
static struct nd_page *take_page(struct nd_history *history, uint64_t now_ms)
{
    struct nd_pages *pages = history->pages;
    if (pages->used < pages->count)
        return &pages->all[pages->used++];

    struct nd_page *page = ND_CONTAINER(pages->by_age.next, struct nd_page, by_age);
    struct nd_page_owner *largest = largest_owner(pages);
    bool has_its_share = largest->page_count > pages->count / LARGEST_SHARE;
    if (page->added_ms + (has_its_share ? ANCIENT_MS : RECENT_MS) < now_ms) {
        empty_page(history, page, &history->losses[ND_GAP_OLDEST]);
        return page;
    }
    page = ND_CONTAINER(largest->pages.next, struct nd_page, in_owner);
    empty_page(history, page, &largest->crowded_out);
    return page;
}

static struct nd_page *add_page(struct nd_history *history, const union nd_addr *client,
                                const char *pod, uint64_t now_ms)
{
    /* Allocate an owner first, because taking a page may free any owner, even this client's. */
    struct nd_page_owner *spare = calloc(1, sizeof(*spare));
    if (!spare)
        return NULL;
    struct nd_pages *pages = history->pages;
    struct nd_page *page = take_page(history, now_ms);

    struct nd_page_owner *owner = nd_pages_owner(history, client, pod);
    if (owner) {
        free(spare);
    } else {
        owner = spare;
        owner->hash = hash_of(history, client);
        owner->addr = *client;
        owner->next = pages->owners[owner->hash % pages->count];
        pages->owners[owner->hash % pages->count] = owner;
        nd_list_init(&owner->pages);
        nd_list_init(&owner->in_size_class);
    }

    size_t pod_len = strnlen(pod, ND_HISTORY_POD_MAX);
    *(char *)mempcpy(page->room, pod, pod_len) = '\0';
    page->rows_at = page->used = nd_row_align(pod_len + 1);
    page->owner = owner;
    page->serial = ++history->last_serial;
    page->added_ms = 0;
    page->earliest_ms = ND_NEVER;
    nd_list_append(&pages->by_age, &page->by_age);
    nd_list_append(&owner->pages, &page->in_owner);
    set_page_count(pages, owner, owner->page_count + 1);
    return page;
}

struct nd_row *nd_pages_append(struct nd_history *history, const union nd_addr *client,
                               const char *pod, const struct nd_row *row, uint64_t now_ms)
{
    struct nd_page_owner *owner = nd_pages_owner(history, client, pod);
    struct nd_page *page = owner ? ND_CONTAINER(owner->pages.prev, struct nd_page, in_owner) : NULL;
    if (!page || page->used + nd_row_size(row) > ND_PAGE_ROOM)
        page = add_page(history, client, pod, now_ms);
    if (!page)
        return NULL;

    struct nd_row *copy = memcpy(page->room + page->used, row, offsetof(struct nd_row, body));
    copy->is_indexed = false;
    page->used += nd_row_size(row);
    nd_pages_note_start(history->pages, copy);
    page->added_ms = ND_MAX(page->added_ms, (uint64_t)row->first_ms);

    /* A quiet client fills its page slowly, so a page's age is the age of its newest row. */
    nd_list_remove(&page->by_age);
    nd_list_append(&history->pages->by_age, &page->by_age);
    return copy;
}
