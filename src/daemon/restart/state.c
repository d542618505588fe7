#include "daemon/restart/state.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "daemon/daemon.h"
#include "daemon/restart/dump.h"
#include "util/clock.h"
#include "util/log.h"

#define FILE_NAME "cache"
#define NEW_FILE_NAME "cache.new"

/* A larger cache is saved less often, which bounds what is written to a few MB a minute. */
#define FIRST_SAVE_MS 10000
#define SAVE_EVERY_MS 60000
#define SAVE_EVERY_MS_PER_ENTRY 1

struct nd_save {
    struct nd_daemon *daemon; /* NULL once abandoned */
    struct nd_dump *dump;
    bool may_end;
    bool follows_flush;

    /* The rest belongs to the pool's thread while `writing`. */
    bool writing, is_last;
    uv_work_t work;
    int error, flush_error, dir_fd;
    FILE *file;
    char dir[PATH_MAX];
    size_t len;
    uint8_t piece[ND_SNAPSHOT_PIECE_MAX];
};

bool nd_state_owns_file(const char *name)
{
    static const char *const ours[] = { ".", "..", FILE_NAME, NEW_FILE_NAME };
    for (size_t i = 0; i < ND_LEN(ours); i++)
        if (strcmp(name, ours[i]) == 0)
            return true;
    return false;
}

static int read_file(struct nd_snapshot_reader *reader, const char *dir)
{
    ND_AUTO(nd_closep) int dir_fd = open(dir, O_DIRECTORY | O_CLOEXEC);
    ND_AUTO(nd_closep) int fd = dir_fd < 0 ? -1 : openat(dir_fd, FILE_NAME, O_NONBLOCK | O_CLOEXEC);
    struct stat file;
    if (fd < 0 || fstat(fd, &file) < 0)
        return -errno;
    if (file.st_size == 0)
        return -ENODATA;

    uint8_t *bytes = mmap(NULL, file.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
    if (bytes == MAP_FAILED)
        return -errno;

    static struct nd_snapshot_reader checker;
    checker.now = reader->now;
    int ret = nd_snapshot_read(&checker, bytes, file.st_size);
    if (ret == 0)
        ret = checker.ended ? nd_snapshot_read(reader, bytes, file.st_size) : -ENODATA;
    munmap(bytes, file.st_size);
    return ret;
}

void nd_state_load(struct nd_daemon *daemon)
{
    const char *dir = daemon->config->state_dir;
    if (!dir)
        return;

    struct nd_snapshot_reader *reader = nd_dump_reader_new(daemon->resolver);
    int ret = reader ? read_file(reader, dir) : -ENOMEM;
    free(reader);

    if (ret == 0)
        nd_log("loaded %zu entries from %s/" FILE_NAME, nd_cache_usage(daemon->cache).entries, dir);
    else if (ret != -ENOENT)
        nd_log("skipping the snapshot %s/" FILE_NAME ": %s", dir, nd_dump_error_text(ret));
}

/* Makes it if need be. Returns as open does. */
static int open_dir(const char *dir)
{
    return mkdir(dir, 0700) == 0 || errno == EEXIST ? open(dir, O_DIRECTORY | O_CLOEXEC) : -1;
}

void nd_state_check(const char *dir)
{
    ND_AUTO(nd_closep) int fd = open_dir(dir);
    if (fd < 0 || faccessat(fd, ".", W_OK, AT_EACCESS) < 0)
        nd_log("cannot save the cache in %s: %s", dir, strerror(errno));
}

/* The file tells which names were asked for, so only its owner may read it. */
static bool create_file(struct nd_save *save)
{
    save->dir_fd = open_dir(save->dir);
    if (save->dir_fd < 0)
        return false;

    unlinkat(save->dir_fd, NEW_FILE_NAME, 0);
    int fd = openat(save->dir_fd, NEW_FILE_NAME, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    save->file = fd < 0 ? NULL : fdopen(fd, "w");
    if (!save->file)
        nd_closep(&fd);
    return save->file;
}

static bool commit_file(struct nd_save *save)
{
    if (fflush(save->file) != 0 || fsync(fileno(save->file)) < 0 ||
        renameat(save->dir_fd, NEW_FILE_NAME, save->dir_fd, FILE_NAME) < 0)
        return false;

    fsync(save->dir_fd); /* not every file system can */
    return true;
}

static void write_piece(uv_work_t *work)
{
    struct nd_save *save = ND_CONTAINER(work, struct nd_save, work);
    bool ok = (save->file || create_file(save)) &&
              fwrite(save->piece, 1, save->len, save->file) == save->len &&
              (!save->is_last || commit_file(save));

    if (!ok) {
        save->error = errno ? errno : EIO;
        unlinkat(save->dir_fd, NEW_FILE_NAME, 0);

        /* A cold start is better than one that brings flushed entries back. */
        if (save->follows_flush && unlinkat(save->dir_fd, FILE_NAME, 0) < 0 &&
            faccessat(save->dir_fd, FILE_NAME, F_OK, AT_EACCESS) == 0)
            save->flush_error = save->error;
    }

    /* Here, since closing may block. */
    if (save->file && (!ok || save->is_last))
        fclose(ND_MOVE(save->file));
}

static void free_save(struct nd_save *save)
{
    struct nd_daemon *daemon = save->daemon;
    if (daemon) {
        daemon->state.save = NULL;
        daemon->state.flush_error = save->flush_error;
        nd_resolver_hold_flushes(daemon->resolver, daemon->state.outdated);
    }
    nd_fclosep(&save->file);
    nd_closep(&save->dir_fd);
    free(save->dump);
    free(save);
}

static void go_on(struct nd_save *save);

static void on_written(uv_work_t *work, ND_UNUSED int status)
{
    struct nd_save *save = ND_CONTAINER(work, struct nd_save, work);
    save->writing = false;

    if (save->error)
        ND_LOG_LIMITED("cannot save the cache in %s: %s", save->dir, strerror(save->error));
    if (save->error || save->is_last || !save->daemon)
        free_save(save);
    else if (!save->dump->walked || save->may_end)
        go_on(save);
}

static void go_on(struct nd_save *save)
{
    save->is_last = save->dump->walked && save->may_end;
    save->len = nd_dump_take(save->dump, save->is_last);
    memcpy(save->piece, save->dump->writer.piece, save->len);
    save->writing = true;
    uv_queue_work(&save->daemon->loop, &save->work, write_piece, on_written);
}

static void begin_save(struct nd_daemon *daemon, bool may_end)
{
    struct nd_save *save = calloc(1, sizeof(*save));
    struct nd_dump *dump = save ? nd_dump_new(daemon->resolver, daemon->cache) : NULL;
    if (!dump) {
        free(save);
        return;
    }

    save->daemon = daemon;
    save->dump = dump;
    save->dir_fd = -1;
    save->may_end = may_end;
    save->follows_flush = daemon->state.outdated;
    daemon->state.outdated = false;
    snprintf(save->dir, sizeof(save->dir), "%s", daemon->config->state_dir);
    daemon->state.save = save;
    go_on(save);
}

void nd_state_beat(struct nd_daemon *daemon)
{
    struct nd_state *state = &daemon->state;
    uint64_t now_ms = nd_now_ms(), replies = nd_histogram_count(&daemon->stats.latency_us.upstream);
    if (!state->due_ms)
        nd_state_postpone(state);

    /* A reload has taken the directory away. */
    if (state->outdated && !daemon->config->state_dir) {
        state->outdated = false;
        nd_resolver_hold_flushes(daemon->resolver, false);
    }

    bool due = now_ms >= state->due_ms && replies != state->saved_replies;
    if (state->save || !daemon->config->state_dir || !(due || state->outdated))
        return;

    state->saved_replies = replies;
    state->due_ms =
        now_ms + SAVE_EVERY_MS + nd_cache_usage(daemon->cache).entries * SAVE_EVERY_MS_PER_ENTRY;
    begin_save(daemon, true);
}

void nd_state_outdate(struct nd_daemon *daemon)
{
    daemon->state.flush_error = 0;
    if (!daemon->config->state_dir)
        return;
    daemon->state.outdated = true;
    nd_resolver_hold_flushes(daemon->resolver, true);
}

bool nd_state_is_outdated(const struct nd_state *state)
{
    return state->outdated || (state->save && state->save->follows_flush);
}

void nd_state_postpone(struct nd_state *state)
{
    state->due_ms = nd_now_ms() + FIRST_SAVE_MS;
}

bool nd_state_save_last(struct nd_daemon *daemon, bool may_end)
{
    struct nd_state *state = &daemon->state;
    if (!daemon->config->state_dir)
        return true;

    if (!state->last_begun) {
        if (state->save)
            return false;
        state->last_begun = true;
        begin_save(daemon, false);
    }

    struct nd_save *save = state->save;
    if (!save)
        return true;
    save->may_end = may_end;
    if (!save->writing)
        go_on(save);
    return save->dump->walked && !may_end;
}

void nd_state_entry_stored(struct nd_state *state, struct nd_entry *entry)
{
    if (state->save && state->last_begun)
        nd_dump_add(state->save->dump, entry);
}

void nd_state_abandon(struct nd_state *state)
{
    struct nd_save *save = ND_MOVE(state->save);
    state->last_begun = false;
    if (!save)
        return;
    save->daemon = NULL;
    if (!save->writing)
        free_save(save);
}
