#include "node/naming/roster.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "pods/cni.h"
#include "pods/file.h"
#include "util/log.h"
#include "util/macro.h"
#include "util/timers.h"

/* Identifies one version of a file. libcni writes a file in place, so a scan may read it half
 * written. The finished file then counts as a new version, and is read again. */
struct version {
    uint64_t modified_ns, inode, size;
};

struct nd_result_file {
    struct version version; /* must come first, so that compare_versions can sort files */
    char *name;
};

/* One address, and the pod that has it. */
struct nd_roster_entry {
    union nd_addr address;
    struct version source;
    uint64_t until_ms; /* ND_NEVER while its file exists */
    char pod[ND_POD_NAME_MAX + 1];
};

struct listing {
    struct nd_result_file *files;
    size_t count;
};

static int compare_versions(const void *left, const void *right)
{
    const struct version *a = left, *b = right;
    if (a->modified_ns != b->modified_ns)
        return a->modified_ns < b->modified_ns ? -1 : 1;
    if (a->inode != b->inode)
        return a->inode < b->inode ? -1 : 1;
    return (a->size > b->size) - (a->size < b->size);
}

static bool has_version(struct listing listing, const struct version *version)
{
    return listing.count > 0 &&
           bsearch(version, listing.files, listing.count, sizeof(*listing.files), compare_versions);
}

static void free_listing(struct listing listing)
{
    for (size_t i = 0; i < listing.count; i++)
        free(listing.files[i].name);
    free(listing.files);
}

static void sort_and_keep_newest(struct listing *listing)
{
    qsort(listing->files, listing->count, sizeof(*listing->files), compare_versions);
    size_t excess = listing->count - ND_MIN(listing->count, ND_ROSTER_FILES_MAX);
    for (size_t i = 0; i < excess; i++)
        free(listing->files[i].name);
    listing->count -= excess;
    memmove(listing->files, listing->files + excess, listing->count * sizeof(*listing->files));
}

/* The result files for pods' loopback interfaces hold no useful address, and some runtimes have
 * left thousands of them behind. */
static bool is_for_loopback(const char *name)
{
    return strcmp(strrchr(name, '-') ?: "", "-lo") == 0;
}

/* If memory runs out, some files are missing from the listing until a later scan. */
static struct listing list_files(DIR *dir)
{
    const size_t capacity = 2 * (size_t)ND_ROSTER_FILES_MAX;
    struct listing listing = { dir ? malloc(capacity * sizeof(*listing.files)) : NULL, 0 };
    if (!listing.files)
        return listing;

    for (const struct dirent *entry; (entry = readdir(dir));) {
        struct stat found;
        if (is_for_loopback(entry->d_name) ||
            fstatat(dirfd(dir), entry->d_name, &found, AT_SYMLINK_NOFOLLOW) < 0 ||
            !S_ISREG(found.st_mode))
            continue;

        uint64_t modified_ns = found.st_mtim.tv_sec * UINT64_C(1000000000) + found.st_mtim.tv_nsec;
        struct nd_result_file file = { { modified_ns, found.st_ino, found.st_size },
                                       strdup(entry->d_name) };
        if (file.name)
            listing.files[listing.count++] = file;
        if (listing.count == capacity)
            sort_and_keep_newest(&listing);
    }
    sort_and_keep_newest(&listing);
    return listing;
}

/* Starts the linger time of each entry whose file has gone, and removes the entries whose linger
 * time is over. Returns whether it removed any. */
static bool retire_entries(struct nd_roster *roster, struct listing listing, uint64_t now_ms)
{
    size_t before = roster->entry_count;
    for (size_t i = before; i-- > 0;) {
        struct nd_roster_entry *entry = &roster->entries[i];
        if (has_version(listing, &entry->source))
            entry->until_ms = ND_NEVER;
        else if (entry->until_ms == ND_NEVER)
            entry->until_ms = now_ms + ND_ROSTER_LINGER_MS;
        else if (entry->until_ms <= now_ms)
            *entry = roster->entries[--roster->entry_count];
    }
    return roster->entry_count < before;
}

/* Returns the entry that a new entry for `address` would replace: the entry with the same address,
 * or else the oldest entry if the roster is full. Returns NULL if none needs replacing. */
static struct nd_roster_entry *find_replaced(struct nd_roster *roster, const union nd_addr *address)
{
    struct nd_roster_entry *oldest = NULL;
    for (size_t i = 0; i < roster->entry_count; i++) {
        struct nd_roster_entry *entry = &roster->entries[i];
        if (nd_addr_same_host(&entry->address, address))
            return entry;
        if (!oldest || entry->source.modified_ns < oldest->source.modified_ns)
            oldest = entry;
    }
    return roster->entry_count == ND_POD_ADDRESSES_MAX ? oldest : NULL;
}

/* A runtime that crashes leaves files behind, so if two files have the same address, the newer file
 * wins. */
static void add_entry(struct nd_roster *roster, const struct nd_roster_entry *entry)
{
    struct nd_roster_entry *replaced = find_replaced(roster, &entry->address);
    if (!replaced)
        roster->entries[roster->entry_count++] = *entry;
    else if (replaced->until_ms != ND_NEVER ||
             replaced->source.modified_ns <= entry->source.modified_ns)
        *replaced = *entry;
}

/* Returns 0 if the file names a pod, or else a negative errno. */
static int read_file(struct nd_roster *roster, DIR *dir, const struct nd_result_file *result_file)
{
    struct nd_pod_file file = { 0 };
    struct nd_cni_result result = { 0 };
    int ret = nd_pod_file_read(dirfd(dir), result_file->name, ND_CNI_RESULT_MAX_BYTES, &file)
                  ?: nd_cni_result_parse(file.bytes, file.len, &result);
    free(file.bytes);
    if (ret < 0 && ret != -EINVAL && ret != -ENOENT)
        ND_LOG_LIMITED("a pod will have no name: cannot read its CNI result: %s", strerror(-ret));
    if (ret < 0)
        return ret;

    struct nd_roster_entry entry = { .source = result_file->version, .until_ms = ND_NEVER };
    memcpy(entry.pod, result.pod, sizeof(entry.pod));
    for (size_t i = 0; i < result.address_count; i++) {
        entry.address = result.addresses[i];
        add_entry(roster, &entry);
    }
    return 0;
}

/* Reads the files that are not in `old`, and returns whether any names a pod. A file that could not
 * be read is taken out of `new`, so that the next scan tries it again. A file whose contents were
 * refused stays in, since reading it again would not help. */
static bool read_new_files(struct nd_roster *roster, DIR *dir, struct listing old,
                           struct listing *new)
{
    bool names_a_pod = false;
    size_t kept = 0;
    for (size_t i = 0; i < new->count; i++) {
        struct nd_result_file file = new->files[i];
        int ret = 0;
        if (!has_version(old, &file.version)) {
            ret = read_file(roster, dir, &file);
            names_a_pod |= ret == 0;
        }
        if (ret == 0 || ret == -EINVAL || ret == -EFBIG)
            new->files[kept++] = file;
        else
            free(file.name);
    }
    new->count = kept;
    return names_a_pod;
}

static DIR *open_results(struct nd_roster *roster, const char *path)
{
    DIR *dir = opendir(path);
    int error = dir || errno == ENOENT ? 0 : errno;
    if (error && error != roster->error)
        nd_log("pods will have no names: cannot read %s: %s", path, strerror(error));
    roster->error = error;
    return dir;
}

bool nd_roster_scan(struct nd_roster *roster, const char *path, uint64_t now_ms)
{
    /* This reserves room for a full roster, but only the pages that are used take memory. */
    if (!roster->entries)
        roster->entries = calloc(ND_POD_ADDRESSES_MAX, sizeof(*roster->entries));
    if (!roster->entries)
        return false;

    DIR *dir = open_results(roster, path);
    struct listing old = { roster->files, roster->file_count }, new = list_files(dir);
    bool changed = retire_entries(roster, new, now_ms);
    changed |= read_new_files(roster, dir, old, &new);

    if (dir)
        closedir(dir);
    free_listing(old);
    roster->files = new.files;
    roster->file_count = new.count;
    return changed;
}

uint64_t nd_roster_next_ms(const struct nd_roster *roster)
{
    uint64_t next_ms = ND_NEVER;
    for (size_t i = 0; i < roster->entry_count; i++)
        next_ms = ND_MIN(next_ms, roster->entries[i].until_ms);
    return next_ms;
}

void nd_roster_print(const struct nd_roster *roster, FILE *out)
{
    for (size_t i = 0; i < roster->entry_count; i++) {
        const struct nd_roster_entry *entry = &roster->entries[i];
        fprintf(out, "%s %s\n", nd_addr_host_text(&entry->address).s, entry->pod);
    }
}

void nd_roster_deinit(struct nd_roster *roster)
{
    free_listing((struct listing){ roster->files, roster->file_count });
    free(roster->entries);
    *roster = (struct nd_roster){ 0 };
}
