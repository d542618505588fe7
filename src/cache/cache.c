/* The index is a chained hash table that grows by linear hashing: adding an entry splits at most
 * one bucket, so no query waits for a rehash. A split only moves entries to a later bucket, so a
 * bucket number can serve as a cursor while the table changes. */
#include "cache/cache.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "cache/slabs.h"
#include "util/macro.h"

#define FIRST_BUCKETS 64
#define TRIM_STEP 256
#define COMPACT_STEP_BYTES (64 * 1024)

/* Entries that were asked for only once are on probation. They are evicted first while they make up
 * more than one in PROBATION_SHARE of all entries. */
#define PROBATION_SHARE 10
#define ABANDONED_S 3600
#define EVICTION_SAMPLE 8
#define EVICTION_REACH 512

struct nd_cache {
    struct nd_secret secret;
    struct nd_entry **buckets;
    size_t bucket_count, bucket_capacity; /* the capacity is a power of two */
    size_t hand;                          /* the last bucket that eviction looked at */
    size_t entries, probation_entries, entry_bytes, max_bytes;
    uint64_t evictions;
    struct nd_timers refreshes;
    struct nd_slabs slabs;
    struct nd_server_numbers servers;
    nd_cache_observer_fn *observer;
    void *observer_ctx;
};

static size_t entry_size(const struct nd_answer *answer)
{
    return ND_MAX(sizeof(struct nd_entry),
                  offsetof(struct nd_entry, answer) + nd_answer_size(answer));
}

static size_t entry_cost(const struct nd_cache *cache, const struct nd_answer *answer)
{
    return nd_slabs_cost(&cache->slabs, entry_size(answer));
}

/* Each entry is charged for one bucket. Spare buckets are not charged, because the index never
 * shrinks and they could use up a budget that has been lowered. */
static size_t used_bytes(const struct nd_cache *cache)
{
    return cache->entry_bytes + (cache->entries + cache->refreshes.count) * sizeof(void *);
}

static struct nd_entry **bucket_of(const struct nd_cache *cache, const struct nd_key *key)
{
    size_t index = nd_hash(&cache->secret, key->question, key->len) & (cache->bucket_capacity - 1);
    if (index >= cache->bucket_count)
        index -= cache->bucket_capacity / 2;
    return &cache->buckets[index];
}

/* Returns the link that points to the key's entry, or the NULL link at the end of its bucket. */
static struct nd_entry **link_of(const struct nd_cache *cache, const struct nd_key *key)
{
    struct nd_entry **link = bucket_of(cache, key);
    while (*link && !nd_answer_is_for(&(*link)->answer, key))
        link = &(*link)->next;
    return link;
}

static void insert(struct nd_cache *cache, struct nd_entry *entry)
{
    struct nd_key key;
    nd_answer_key(&entry->answer, &key);

    struct nd_entry **bucket = bucket_of(cache, &key);
    entry->next = *bucket;
    *bucket = entry;
}

/* If there is no memory for another bucket, the chains just get longer. */
static void add_bucket(struct nd_cache *cache)
{
    if (cache->bucket_count == cache->bucket_capacity) {
        void *buckets = reallocarray(cache->buckets, cache->bucket_capacity * 2, sizeof(void *));
        if (!buckets)
            return;
        cache->buckets = buckets;
        cache->bucket_capacity *= 2;
    }

    struct nd_entry *chain =
        ND_MOVE(cache->buckets[cache->bucket_count - cache->bucket_capacity / 2]);
    cache->buckets[cache->bucket_count++] = NULL;
    while (chain) {
        struct nd_entry *entry = chain;
        chain = chain->next;
        insert(cache, entry);
    }
}

/* Unlinks the entry and returns it. The caller frees it. */
static struct nd_entry *take_at(struct nd_cache *cache, struct nd_entry **link)
{
    struct nd_entry *entry = *link;
    if (cache->observer)
        cache->observer(cache->observer_ctx, entry);

    *link = entry->next;
    nd_timers_cancel(&cache->refreshes, &entry->refresh);
    cache->entries--;
    cache->probation_entries -= !entry->reused;
    cache->entry_bytes -= entry_cost(cache, &entry->answer);
    return entry;
}

static void free_entry(struct nd_cache *cache, struct nd_entry *entry)
{
    nd_slabs_give(&cache->slabs, entry, entry_size(&entry->answer));
}

static void remove_at(struct nd_cache *cache, struct nd_entry **link)
{
    free_entry(cache, take_at(cache, link));
}

static struct nd_entry **link_to(const struct nd_cache *cache, const struct nd_entry *entry)
{
    struct nd_key key;
    nd_answer_key(&entry->answer, &key);
    return link_of(cache, &key);
}

static void move_entry(void *ctx, void *from, void *to)
{
    struct nd_cache *cache = ctx;
    struct nd_entry *entry = from;
    if (cache->observer)
        cache->observer(cache->observer_ctx, entry);

    struct nd_entry **link = link_to(cache, entry);
    *link = memcpy(to, entry, entry_size(&entry->answer));
    nd_timers_note_move(&cache->refreshes, &(*link)->refresh);
}

/* Chooses an entry to evict. A cursor (`hand`) goes round the buckets, so the entries need no LRU
 * links. While many entries are on probation, it looks for such an entry, so that a scan of new
 * names cannot push out names in use. Otherwise it takes the entry that has been idle longest among
 * a small sample. An entry that has been idle for over ABANDONED_S is taken on sight. */
static struct nd_entry **pick_victim(struct nd_cache *cache, uint64_t now_ms)
{
    bool scanning = cache->probation_entries * PROBATION_SHARE > cache->entries;
    size_t reach = ND_MIN(scanning ? EVICTION_REACH : EVICTION_SAMPLE, cache->entries);
    struct nd_entry **idlest = NULL;

    for (size_t seen = 0; seen < reach || !idlest;) {
        cache->hand = cache->hand + 1 < cache->bucket_count ? cache->hand + 1 : 0;
        for (struct nd_entry **link = &cache->buckets[cache->hand]; *link; link = &(*link)->next) {
            uint32_t idle_s = nd_entry_idle_s(*link, now_ms);
            if (idle_s > ABANDONED_S || (scanning && !(*link)->reused))
                return link;
            if (!idlest || idle_s > nd_entry_idle_s(*idlest, now_ms))
                idlest = link;
            seen++;
        }
    }
    return idlest;
}

static void evict(struct nd_cache *cache, size_t target_bytes, size_t most, uint64_t now_ms)
{
    for (; most > 0 && cache->entries > 0 && used_bytes(cache) > target_bytes; most--) {
        remove_at(cache, pick_victim(cache, now_ms));
        cache->evictions++;
    }
}

int nd_cache_new(size_t max_bytes, const struct nd_secret *secret, struct nd_cache **out)
{
    struct nd_cache *cache = calloc(1, sizeof(*cache));
    void *buckets = calloc(FIRST_BUCKETS, sizeof(void *));
    if (!cache || !buckets) {
        free(cache);
        free(buckets);
        return -ENOMEM;
    }

    nd_slabs_init(&cache->slabs);
    cache->secret = *secret;
    cache->buckets = buckets;
    cache->bucket_count = cache->bucket_capacity = FIRST_BUCKETS;
    cache->max_bytes = max_bytes;
    *out = cache;
    return 0;
}

void nd_cache_free(struct nd_cache *cache)
{
    if (!cache)
        return;

    nd_slabs_deinit(&cache->slabs);
    nd_timers_deinit(&cache->refreshes);
    nd_server_numbers_deinit(&cache->servers);
    free(cache->buckets);
    free(cache);
}

void nd_cache_observe(struct nd_cache *cache, nd_cache_observer_fn *observer, void *ctx)
{
    cache->observer = observer;
    cache->observer_ctx = ctx;
}

void nd_cache_resize(struct nd_cache *cache, size_t max_bytes)
{
    cache->max_bytes = max_bytes;
}

bool nd_cache_needs_trim(const struct nd_cache *cache)
{
    return used_bytes(cache) > cache->max_bytes || nd_slabs_are_sparse(&cache->slabs);
}

void nd_cache_trim(struct nd_cache *cache, uint64_t now_ms)
{
    evict(cache, cache->max_bytes, TRIM_STEP, now_ms);
    nd_slabs_compact(&cache->slabs, COMPACT_STEP_BYTES, move_entry, cache);
}

struct nd_cache_usage nd_cache_usage(const struct nd_cache *cache)
{
    return (struct nd_cache_usage){
        .entries = cache->entries,
        .bytes = used_bytes(cache),
        .max_bytes = cache->max_bytes,
        .evictions = cache->evictions,
    };
}

struct nd_entry *nd_cache_find(struct nd_cache *cache, const struct nd_key *key)
{
    return *link_of(cache, key);
}

void nd_cache_touch(struct nd_cache *cache, struct nd_entry *entry, uint64_t now_ms)
{
    cache->probation_entries -= !entry->reused;
    entry->reused = true;
    entry->asked_s = now_ms / 1000;
}

struct nd_entry *nd_cache_store(struct nd_cache *cache, const struct nd_answer *answer,
                                uint32_t ttl_s, uint64_t now_ms)
{
    struct nd_key key;
    nd_answer_key(answer, &key);

    struct nd_entry history = { .asked_s = now_ms / 1000 };
    struct nd_entry **old = link_of(cache, &key);
    if (*old) {
        struct nd_entry *replaced = take_at(cache, old);
        history = *replaced;
        free_entry(cache, replaced);
    }

    /* One answer must not push everything else out of a small cache. */
    size_t cost = entry_cost(cache, answer);
    if (cost > cache->max_bytes / 2)
        return NULL;

    /* Every entry costs more than 32 bytes, so cost / 32 + 1 evictions always make room. */
    evict(cache, cache->max_bytes - cost - sizeof(void *), cost / 32 + 1, now_ms);
    nd_slabs_compact(&cache->slabs, 2 * cost, move_entry, cache);
    struct nd_entry *entry = nd_slabs_take(&cache->slabs, entry_size(answer));
    if (!entry)
        return NULL;

    *entry = history;
    entry->published = false;
    entry->provenance = (struct nd_packed_provenance){ 0 };
    entry->expires_ms = now_ms + ttl_s * UINT64_C(1000);
    entry->ttl_s = ttl_s;
    memcpy((char *)entry + offsetof(struct nd_entry, answer), answer, nd_answer_size(answer));

    cache->entries++;
    cache->probation_entries += !entry->reused;
    cache->entry_bytes += cost;
    if (cache->entries > cache->bucket_count)
        add_bucket(cache);
    insert(cache, entry);
    return entry;
}

void nd_cache_set_provenance(struct nd_cache *cache, struct nd_entry *entry,
                             const struct nd_provenance *provenance)
{
    entry->provenance = nd_provenance_pack(&cache->servers, provenance, entry->expires_ms);
}

struct nd_provenance nd_cache_provenance(const struct nd_cache *cache, const struct nd_entry *entry)
{
    return nd_provenance_unpack(&cache->servers, entry->provenance, entry->expires_ms);
}

void nd_cache_remove(struct nd_cache *cache, struct nd_entry *entry)
{
    struct nd_entry **link = link_to(cache, entry);
    if (*link)
        remove_at(cache, link);
}

void nd_cache_set_due(struct nd_cache *cache, struct nd_entry *entry, uint64_t due_ms)
{
    if (due_ms == ND_NEVER)
        nd_timers_cancel(&cache->refreshes, &entry->refresh);
    else
        nd_timers_set(&cache->refreshes, &entry->refresh, due_ms);
}

uint64_t nd_cache_next_due_ms(const struct nd_cache *cache)
{
    return nd_timers_next_ms(&cache->refreshes);
}

struct nd_entry *nd_cache_due(const struct nd_cache *cache, uint64_t now_ms)
{
    struct nd_timer *timer = nd_timers_due(&cache->refreshes, now_ms);
    return timer ? ND_CONTAINER(timer, struct nd_entry, refresh) : NULL;
}

bool nd_cache_walk(struct nd_cache *cache, size_t *cursor, size_t count, nd_cache_visit_fn *visit,
                   void *ctx)
{
    /* An empty bucket counts as work too, so that a call is short however sparse the table is. */
    for (size_t work = 0; work < count && *cursor < cache->bucket_count; ++*cursor) {
        struct nd_entry **link = &cache->buckets[*cursor];
        for (work += !*link; *link; work++) {
            if (visit(ctx, *link))
                link = &(*link)->next;
            else
                remove_at(cache, link);
        }
    }
    return *cursor < cache->bucket_count;
}
