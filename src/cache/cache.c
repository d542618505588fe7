/* The index is a chained hash table that grows by linear hashing: adding an entry splits at most
 * one bucket, so no query waits for a rehash. A split only moves entries to a later bucket, so a
 * bucket number can serve as a cursor while the table changes. */
#include "cache/cache.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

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
    nd_slab_ref *buckets;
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
    return cache->entry_bytes + cache->entries * sizeof(nd_slab_ref) +
           cache->refreshes.count * sizeof(void *);
}

static struct nd_entry *entry_at(const struct nd_cache *cache, nd_slab_ref ref)
{
    return nd_slabs_at(&cache->slabs, ref);
}

static nd_slab_ref *bucket_of(const struct nd_cache *cache, const struct nd_key *key)
{
    size_t index = nd_hash(&cache->secret, key->question, key->len) & (cache->bucket_capacity - 1);
    if (index >= cache->bucket_count)
        index -= cache->bucket_capacity / 2;
    return &cache->buckets[index];
}

/* Returns the link that points to the key's entry, or the empty link at the end of its bucket. */
static nd_slab_ref *link_of(const struct nd_cache *cache, const struct nd_key *key)
{
    nd_slab_ref *link = bucket_of(cache, key);
    while (*link && !nd_answer_is_for(&entry_at(cache, *link)->answer, key))
        link = &entry_at(cache, *link)->next;
    return link;
}

static void insert(struct nd_cache *cache, nd_slab_ref ref)
{
    struct nd_entry *entry = entry_at(cache, ref);
    struct nd_key key;
    nd_answer_key(&entry->answer, &key);

    nd_slab_ref *bucket = bucket_of(cache, &key);
    entry->next = *bucket;
    *bucket = ref;
}

/* If there is no memory for another bucket, the chains just get longer. */
static void add_bucket(struct nd_cache *cache)
{
    if (cache->bucket_count == cache->bucket_capacity) {
        void *buckets =
            reallocarray(cache->buckets, cache->bucket_capacity * 2, sizeof(nd_slab_ref));
        if (!buckets)
            return;
        cache->buckets = buckets;
        cache->bucket_capacity *= 2;
    }

    nd_slab_ref *split = &cache->buckets[cache->bucket_count - cache->bucket_capacity / 2];
    nd_slab_ref chain = *split;
    *split = cache->buckets[cache->bucket_count++] = ND_NO_SLAB_REF;
    while (chain) {
        nd_slab_ref ref = chain;
        chain = entry_at(cache, ref)->next;
        insert(cache, ref);
    }
}

/* Unlinks the entry and frees it. If `last_state` is not NULL, it gets the entry's header. */
static void remove_at(struct nd_cache *cache, nd_slab_ref *link, struct nd_entry *last_state)
{
    nd_slab_ref ref = *link;
    struct nd_entry *entry = entry_at(cache, ref);
    if (cache->observer)
        cache->observer(cache->observer_ctx, entry);

    *link = entry->next;
    nd_timers_cancel(&cache->refreshes, &entry->refresh);
    cache->entries--;
    cache->probation_entries -= !entry->reused;
    cache->entry_bytes -= entry_cost(cache, &entry->answer);
    if (last_state)
        *last_state = *entry;
    nd_slabs_give(&cache->slabs, ref, entry_size(&entry->answer));
}

static nd_slab_ref *link_to(const struct nd_cache *cache, const struct nd_entry *entry)
{
    struct nd_key key;
    nd_answer_key(&entry->answer, &key);
    return link_of(cache, &key);
}

static void move_entry(void *ctx, nd_slab_ref from, nd_slab_ref to)
{
    struct nd_cache *cache = ctx;
    struct nd_entry *entry = entry_at(cache, from), *copy = entry_at(cache, to);
    if (cache->observer)
        cache->observer(cache->observer_ctx, entry);

    *link_to(cache, entry) = to;
    memcpy(copy, entry, entry_size(&entry->answer));
    nd_timers_note_move(&cache->refreshes, &copy->refresh);
}

/* Chooses an entry to evict. A cursor (`hand`) goes round the buckets, so the entries need no LRU
 * links. While many entries are on probation, it looks for such an entry, so that a scan of new
 * names cannot push out names in use. Otherwise it takes the entry that has been idle longest among
 * a small sample. An entry that has been idle for over ABANDONED_S is taken on sight. */
static nd_slab_ref *pick_victim(struct nd_cache *cache, uint64_t now_ms)
{
    bool scanning = cache->probation_entries * PROBATION_SHARE > cache->entries;
    size_t reach = ND_MIN(scanning ? EVICTION_REACH : EVICTION_SAMPLE, cache->entries);
    nd_slab_ref *idlest = NULL;

    for (size_t seen = 0; seen < reach || !idlest;) {
        cache->hand = cache->hand + 1 < cache->bucket_count ? cache->hand + 1 : 0;
        for (nd_slab_ref *link = &cache->buckets[cache->hand]; *link; seen++) {
            struct nd_entry *entry = entry_at(cache, *link);
            uint32_t idle_s = nd_entry_idle_s(entry, now_ms);
            if (idle_s > ABANDONED_S || (scanning && !entry->reused))
                return link;
            if (!idlest || idle_s > nd_entry_idle_s(entry_at(cache, *idlest), now_ms))
                idlest = link;
            link = &entry->next;
        }
    }
    return idlest;
}

static void evict(struct nd_cache *cache, size_t target_bytes, size_t most, uint64_t now_ms)
{
    for (; most > 0 && cache->entries > 0 && used_bytes(cache) > target_bytes; most--) {
        remove_at(cache, pick_victim(cache, now_ms), NULL);
        cache->evictions++;
    }
}

int nd_cache_new(size_t max_bytes, const struct nd_secret *secret, struct nd_cache **out)
{
    struct nd_cache *cache = calloc(1, sizeof(*cache));
    void *buckets = calloc(FIRST_BUCKETS, sizeof(nd_slab_ref));
    if (!cache || !buckets) {
        free(cache);
        free(buckets);
        return -ENOMEM;
    }

    nd_slabs_init(&cache->slabs);
    cache->secret = *secret;
    cache->buckets = buckets;
    cache->bucket_count = cache->bucket_capacity = FIRST_BUCKETS;
    nd_cache_resize(cache, max_bytes);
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
    cache->max_bytes = ND_MIN(max_bytes, ND_SLABS_MAX_BYTES);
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
    nd_slab_ref ref = *link_of(cache, key);
    return ref ? entry_at(cache, ref) : NULL;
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
    nd_slab_ref *old = link_of(cache, &key);
    if (*old)
        remove_at(cache, old, &history);

    /* One answer must not push everything else out of a small cache. */
    size_t cost = entry_cost(cache, answer);
    if (cost > cache->max_bytes / 2)
        return NULL;

    /* Every entry costs more than 32 bytes, so cost / 32 + 1 evictions always make room. */
    evict(cache, cache->max_bytes - cost - sizeof(nd_slab_ref), cost / 32 + 1, now_ms);
    nd_slabs_compact(&cache->slabs, 2 * cost, move_entry, cache);
    nd_slab_ref ref = nd_slabs_take(&cache->slabs, entry_size(answer));
    if (!ref)
        return NULL;

    struct nd_entry *entry = entry_at(cache, ref);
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
    insert(cache, ref);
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
    nd_slab_ref *link = link_to(cache, entry);
    if (*link)
        remove_at(cache, link, NULL);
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
        nd_slab_ref *link = &cache->buckets[*cursor];
        for (work += !*link; *link; work++) {
            struct nd_entry *entry = entry_at(cache, *link);
            if (visit(ctx, entry))
                link = &entry->next;
            else
                remove_at(cache, link, NULL);
        }
    }
    return *cursor < cache->bucket_count;
}
