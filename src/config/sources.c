#include "config/sources.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#include "config/file.h"
#include "config/hosts.h"
#include "config/kube_dns.h"
#include "util/hash.h"

struct text {
    char *bytes; /* a zero byte follows them */
    size_t len;
    size_t max_len; /* if 0, that of a settings file */
};

static int read_all(int fd, struct text *text)
{
    struct stat status;
    if (fstat(fd, &status) < 0)
        return -errno;
    if (S_ISFIFO(status.st_mode))
        return -ESPIPE;

    /* Only the pages that are written take memory. */
    text->bytes = malloc(text->max_len + 1);
    if (!text->bytes)
        return -ENOMEM;

    for (ssize_t got = 1; got > 0; text->len += got) {
        if (text->len > text->max_len)
            return -EFBIG;
        got = read(fd, text->bytes + text->len, text->max_len + 1 - text->len);
        if (got < 0)
            return -errno;
    }
    text->bytes[text->len] = '\0';
    return 0;
}

static uint64_t add_to_stamp(uint64_t stamp, const char *path)
{
    struct stat file = { 0 };
    stat(path, &file);
    uint64_t facts[] = { file.st_dev, file.st_ino, file.st_size, file.st_ctim.tv_sec,
                         file.st_ctim.tv_nsec };
    return nd_hash(&(struct nd_secret){ .k0 = stamp }, facts, sizeof(facts));
}

uint64_t nd_config_stamp(const struct nd_config *config, const char *other_file)
{
    uint64_t stamp = 0;
    bool is_other = *other_file;
    for (size_t i = 0; i < config->file_count; i++) {
        stamp = add_to_stamp(stamp, config->files[i]);
        is_other &= strcmp(config->files[i], other_file) != 0;
    }
    return is_other ? add_to_stamp(stamp, other_file) : stamp;
}

int nd_sources_watch(struct nd_config *config, const char *path)
{
    char **files = reallocarray(config->files, config->file_count + 1, sizeof(char *));
    if (!files)
        return -ENOMEM;
    config->files = files;

    files[config->file_count] = strdup(path);
    if (!files[config->file_count])
        return -ENOMEM;
    config->file_count++;
    config->stamp = add_to_stamp(config->stamp, path);
    return 0;
}

/* Reads a file that the settings depend on. The caller frees text->bytes, whatever is returned. */
static int read_file(struct nd_config *config, const char *path, struct text *text,
                     struct nd_config_error *error)
{
    int ret = nd_sources_watch(config, path);
    if (ret < 0)
        return ret;

    if (!text->max_len)
        text->max_len = ND_CONFIG_MAX_FILE_BYTES;

    /* Without O_NONBLOCK, a pipe with no writer would hang a reload. */
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    ret = fd < 0 ? -errno : read_all(fd, text);
    nd_closep(&fd);

    struct nd_place at = { .file = path };
    if (ret == -EFBIG)
        nd_config_fail(error, at, "the file is too large (at most %zuM)", text->max_len >> 20);
    else if (ret == -ESPIPE)
        nd_config_fail(error, at, "a pipe cannot be read again for a reload (name a file)");
    else if (ret < 0)
        nd_config_fail(error, at, "cannot read the file: %s", strerror(-ret));
    return ret;
}

/* The path of the file last read. Unlike the caller's copy, it lasts as long as the values do. */
static const char *last_file(const struct nd_config *config)
{
    return config->files[config->file_count - 1];
}

/* Keeps a copy of the text, and then parses it, which changes it. */
static int take_settings(struct nd_config *config, const char *path, char *text, size_t len,
                         struct nd_scopes *scopes, struct nd_config_error *error)
{
    struct nd_settings_file *files =
        reallocarray(config->settings_files, config->settings_file_count + 1, sizeof(*files));
    if (!files)
        return -ENOMEM;
    config->settings_files = files;

    struct nd_settings_file *file = &files[config->settings_file_count++];
    *file = (struct nd_settings_file){ strdup(path), strdup(text) };
    if (!file->path || !file->text)
        return -ENOMEM;
    return nd_config_file_parse(text, len, file->path, scopes, error);
}

/* Without scopes, the file is only watched. */
static int load_settings_file(struct nd_config *config, const char *path, bool optional,
                              struct nd_scopes *scopes, struct nd_config_error *error)
{
    if (!scopes)
        return nd_sources_watch(config, path);

    struct text text = { 0 };
    int ret = read_file(config, path, &text, error);
    if (ret == 0)
        ret = take_settings(config, path, text.bytes, text.len, scopes, error);
    free(text.bytes);
    return ret == -ENOENT && optional ? 0 : ret;
}

static int is_drop_in(const struct dirent *entry)
{
    return fnmatch("*.conf", entry->d_name, FNM_PERIOD) == 0;
}

/* Beside a file in /tmp, anyone could have made the directory. */
static bool is_trusted(const char *dir, const char *settings_path)
{
    struct stat found, settings;
    return lstat(dir, &found) < 0 || found.st_uid == 0 || found.st_uid == geteuid() ||
           (stat(settings_path, &settings) == 0 && found.st_uid == settings.st_uid);
}

static int load_drop_ins(struct nd_config *config, const char *settings_path,
                         struct nd_scopes *scopes, struct nd_config_error *error)
{
    char path[PATH_MAX + NAME_MAX + sizeof("conf.d/")];
    const char *slash = strrchr(settings_path, '/');
    int dir_len = snprintf(path, sizeof(path), "%.*sconf.d",
                           slash ? (int)(slash + 1 - settings_path) : 0, settings_path);
    int ret = nd_sources_watch(config, path);
    if (ret < 0)
        return ret;

    struct nd_place at = { .file = last_file(config) };
    if (!is_trusted(path, settings_path))
        return nd_config_warn(config, at, "not read, because another user owns it");

    struct dirent **entries;
    int count = scandir(path, &entries, is_drop_in, alphasort);
    if (count < 0)
        return errno == ENOENT || errno == ENOTDIR
                   ? 0
                   : nd_config_fail(error, at, "cannot read the directory: %s", strerror(errno));
    if (count > ND_CONFIG_MAX_ZONES)
        ret = nd_config_fail(error, at, "too many files (at most %d)", ND_CONFIG_MAX_ZONES);

    /* A hook's file may be a link to one that is not there yet. */
    for (int i = 0; i < count; i++) {
        snprintf(path + dir_len, sizeof(path) - dir_len, "/%s", entries[i]->d_name);
        if (ret == 0)
            ret = load_settings_file(config, path, true, scopes, error);
        free(entries[i]);
    }
    free(entries);
    return ret;
}

int nd_sources_load_settings(struct nd_config *config, const char *given_path,
                             struct nd_scopes *scopes, struct nd_config_error *error)
{
    const char *path = given_path ? given_path : ND_CONFIG_DEFAULT_FILE;
    int ret = load_settings_file(config, path, !given_path, scopes, error);
    return ret < 0 ? ret : load_drop_ins(config, path, scopes, error);
}

int nd_sources_recall_settings(struct nd_config *config, const char *given_path,
                               const struct nd_config *good, struct nd_scopes *scopes,
                               struct nd_config_error *error)
{
    /* Watch the files that are there now, since a new one may be what needs mending. */
    if (nd_sources_load_settings(config, given_path, NULL, error) == -ENOMEM)
        return -ENOMEM;

    int ret = 0;
    for (size_t i = 0; i < good->settings_file_count && ret == 0; i++) {
        const struct nd_settings_file *file = &good->settings_files[i];
        char *text = strdup(file->text);
        ret = text ? take_settings(config, file->path, text, strlen(text), scopes, error) : -ENOMEM;
        free(text);
    }
    return ret;
}

/* As read_file, but with what it once gave, which is NULL for no file. */
static int recall_file(struct nd_config *config, const char *path, const char *bytes,
                       struct text *text)
{
    int ret = nd_sources_watch(config, path);
    if (ret < 0 || !bytes)
        return ret < 0 ? ret : -ENOENT;

    *text = (struct text){ .bytes = strdup(bytes), .len = strlen(bytes) };
    return text->bytes ? 0 : -ENOMEM;
}

/* The ConfigMap is optional, and so is each of its keys. */
int nd_sources_load_kube_dns(struct nd_config *config, const char *dir,
                             const struct nd_config *good, struct nd_scopes *scopes,
                             struct nd_config_error *error)
{
    static const struct {
        const char *name;
        nd_kube_dns_parser *parse;
    } keys[ND_LEN(config->kube_dns_texts)] = {
        { "stubDomains", nd_kube_dns_stub_domains },
        { "upstreamNameservers", nd_kube_dns_upstreams },
    };

    for (size_t i = 0; i < ND_LEN(keys); i++) {
        char path[PATH_MAX + NAME_MAX];
        snprintf(path, sizeof(path), "%s/%s", dir, keys[i].name);

        struct text text = { 0 };
        int ret = good ? recall_file(config, path, good->kube_dns_texts[i], &text)
                       : read_file(config, path, &text, error);
        config->kube_dns_texts[i] = text.bytes;
        if (ret == 0)
            ret = keys[i].parse(text.bytes, text.len, last_file(config), config, scopes, error);
        if (ret < 0 && ret != -ENOENT)
            return ret;
    }
    return 0;
}

int nd_sources_load_resolv_conf(struct nd_config *config, const char *path,
                                struct nd_resolv_conf *out, struct nd_config_error *error)
{
    struct text text = { 0 };
    int ret = read_file(config, path, &text, error);
    nd_resolv_conf_parse(ret == 0 ? text.bytes : "", ret == 0 ? text.len : 0, out);
    free(text.bytes);

    /* The file comes and goes with the network, so neither state is an error. */
    struct nd_place at = { .file = path, .line = out->bad_line };
    if (ret == -ENOENT)
        return nd_config_warn(config, at, "no such file, so there is no upstream until it appears");
    if (ret == 0 && out->bad_line)
        ret = nd_config_warn(config, at, "skipping a nameserver that is not a usable IP address");
    if (ret == 0 && !out->server_count)
        ret = nd_config_warn(config, (struct nd_place){ .file = path },
                             "no nameserver, so there is no upstream until one is added");
    return ret;
}

int nd_sources_load_hosts(struct nd_config *config, const char *path, struct nd_config_error *error)
{
    struct text text = { .max_len = ND_CONFIG_MAX_HOSTS_BYTES };
    struct nd_place at = { .file = path };
    int ret = read_file(config, path, &text, error);
    if (ret == 0)
        ret = nd_hosts_parse(text.bytes, text.len, &config->records, &at.line);
    free(text.bytes);

    if (ret == -ENOENT)
        return nd_config_warn(config, at, "no such file, so it has no names until it appears");
    if (ret == 0 && at.line)
        return nd_config_warn(config, at, "skipping what is not a plain address or a host name");
    return ret;
}

int nd_sources_load_ca_file(struct nd_config *config, const char *path,
                            struct nd_config_error *error)
{
    struct text text = { 0 };
    int ret = read_file(config, path, &text, error);
    free(text.bytes);
    if (ret == 0)
        config->tls_ca_file = last_file(config);
    return ret;
}
