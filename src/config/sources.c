#include "config/sources.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#include "config/build.h"
#include "config/hosts.h"
#include "config/resolv_conf.h"
#include "util/hash.h"

static uint64_t add_to_stamp(uint64_t stamp, const char *path)
{
    struct stat file = { 0 };
    stat(path, &file);
    uint64_t facts[] = { file.st_dev, file.st_ino, file.st_size, file.st_ctim.tv_sec,
                         file.st_ctim.tv_nsec };
    return nd_hash(&(struct nd_secret){ .k0 = stamp }, facts, sizeof(facts));
}

uint64_t nd_config_stamp(const struct nd_config *config)
{
    uint64_t stamp = 0;
    for (size_t i = 0; i < config->file_count; i++)
        stamp = add_to_stamp(stamp, config->files[i]);
    return stamp;
}

const char *nd_sources_watch(struct nd_config *config, const char *path)
{
    config->stamp = add_to_stamp(config->stamp, path);
    return nd_strings_add(&config->files, &config->file_count, path);
}

static ssize_t read_all(const char *path, size_t max_len, char **text)
{
    /* Without O_NONBLOCK, a pipe with no writer would hang a reload. */
    ND_AUTO(nd_closep) int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return -errno;
    if (S_ISFIFO(status.st_mode))
        return -ESPIPE;

    /* The large buffer is cheap, because only the pages that are written take memory. */
    *text = malloc(max_len + 1);
    if (!*text)
        return -ENOMEM;

    for (size_t len = 0; len <= max_len;) {
        (*text)[len] = '\0';
        ssize_t got = read(fd, *text + len, max_len + 1 - len);
        if (got <= 0)
            return got < 0 ? -errno : (ssize_t)len;
        len += got;
    }
    return -EFBIG;
}

int nd_sources_read(const char *path, size_t max_len, nd_source_parser *parse,
                    struct nd_config *config)
{
    ND_AUTO(nd_freep) char *text = NULL;
    ssize_t len = read_all(path, max_len, &text);
    if (len >= 0)
        return parse ? parse(text, len, path, config) : 0;

    struct nd_place at = { .file = path };
    if (len == -EFBIG)
        nd_config_fail(config, at, "the file is too large (at most %zuM)", max_len >> 20);
    else if (len == -ESPIPE)
        nd_config_fail(config, at, "a pipe cannot be read again for a reload (name a file)");
    else
        nd_config_fail(config, at, "cannot read the file: %s", strerror((int)-len));
    return (int)len;
}

static int load_settings_file(struct nd_config *config, const char *path, bool optional)
{
    if (!nd_sources_watch(config, path))
        return -ENOMEM;
    int ret = nd_sources_read(path, ND_CONFIG_MAX_FILE_BYTES, nd_config_file_parse, config);
    return ret == -ENOENT && optional ? 0 : ret;
}

static int is_drop_in(const struct dirent *entry)
{
    return fnmatch("*.conf", entry->d_name, FNM_PERIOD) == 0;
}

/* Whether conf.d belongs to root, to this process's user or to the owner of the settings file. If
 * the settings file is in a shared directory such as /tmp, anyone could have created conf.d. */
static bool is_trusted(const char *dir, const char *settings_path)
{
    struct stat found, settings;
    return lstat(dir, &found) < 0 || found.st_uid == 0 || found.st_uid == geteuid() ||
           (stat(settings_path, &settings) == 0 && found.st_uid == settings.st_uid);
}

static int load_drop_ins(struct nd_config *config, const char *settings_path)
{
    char path[PATH_MAX + NAME_MAX + sizeof("conf.d/")];
    const char *slash = strrchr(settings_path, '/');
    int dir_len = snprintf(path, sizeof(path), "%.*sconf.d",
                           slash ? (int)(slash + 1 - settings_path) : 0, settings_path);
    struct nd_place at = { .file = nd_sources_watch(config, path) };
    if (!at.file)
        return -ENOMEM;
    if (!is_trusted(path, settings_path)) {
        nd_config_warn(config, at, "not read, because another user owns it");
        return 0;
    }

    struct dirent **entries;
    int count = scandir(path, &entries, is_drop_in, alphasort);
    if (count < 0)
        return errno == ENOENT || errno == ENOTDIR
                   ? 0
                   : nd_config_fail(config, at, "cannot read the directory: %s", strerror(errno));
    int ret = 0;
    if (count > ND_CONFIG_MAX_ZONES)
        ret = nd_config_fail(config, at, "too many files (at most %d)", ND_CONFIG_MAX_ZONES);

    /* Each file is optional, because it may be a link to a file that a script has yet to write. */
    for (int i = 0; i < count; i++) {
        snprintf(path + dir_len, sizeof(path) - dir_len, "/%s", entries[i]->d_name);
        if (ret == 0)
            ret = load_settings_file(config, path, true);
        free(entries[i]);
    }
    free(entries);
    return ret;
}

int nd_sources_load_settings(struct nd_config *config, const char *given_path)
{
    const char *path = given_path ? given_path : ND_CONFIG_DEFAULT_FILE;
    int ret = load_settings_file(config, path, !given_path);
    return ret < 0 ? ret : load_drop_ins(config, path);
}

static bool has_cluster_dns(const struct nd_config *config)
{
    return nd_scopes_get(config->settings, ND_SET_CLUSTER_DNS)->count > 0;
}

static int parse_resolv_conf(char *text, size_t len, const char *file, struct nd_config *config)
{
    struct nd_resolv_conf found;
    nd_resolv_conf_parse(text, len, &found);
    config->use_vc = found.tcp;

    struct nd_place at = { .file = file };
    if (found.bad_line)
        nd_config_warn(config, (struct nd_place){ file, found.bad_line, NULL },
                       "skipping a nameserver that is not a usable IP address");
    if (!found.server_count && !has_cluster_dns(config))
        nd_config_warn(config, at, "no nameserver, so there is no upstream until one is added");

    int ret = 0;
    for (size_t i = 0; i < found.server_count && ret == 0; i++)
        ret = nd_values_add(&config->servers,
                            &(struct nd_value){ .at = at, .addr = found.servers[i] });
    return ret;
}

static int parse_hosts(char *text, size_t len, const char *file, struct nd_config *config)
{
    struct nd_place at = { .file = file };
    int ret = nd_hosts_parse(text, len, &config->records, &at.line);
    if (at.line)
        nd_config_warn(config, at, "skipping an invalid address or host name");
    return ret;
}

/* Copies from `old` the servers and records that came from this file. */
static int keep_values(struct nd_config *config, const struct nd_config *old, const char *file)
{
    int ret = 0;
    for (size_t i = 0; i < old->servers.count && ret == 0; i++) {
        struct nd_value server = old->servers.items[i];
        if (strcmp(server.at.file, file) != 0)
            continue;
        server.at.file = file;
        config->use_vc |= old->use_vc && !server.zone.wire[0];
        ret = nd_values_add(&config->servers, &server);
    }

    const struct nd_values *hosts = nd_scopes_get(old->settings, ND_SET_HOSTS);
    for (size_t i = 0; i < hosts->count && ret == 0; i++)
        if (strcmp(hosts->items[i].text, file) == 0)
            return nd_records_add_from(&config->records, &old->records, old->hosts_offsets[i],
                                       old->hosts_offsets[i + 1]);
    return ret;
}

/* Watches and reads a file that another program writes. Such files come and go, so a missing file
 * counts as empty. `if_missing` completes the warning about that, or is NULL for no warning. */
static int follow(struct nd_config *config, const struct nd_config *old, const char *path,
                  nd_source_parser *parse, size_t max_len, const char *if_missing)
{
    const char *file = nd_sources_watch(config, path);
    int ret = file ? nd_sources_read(file, max_len, parse, config) : -ENOMEM;
    if (ret == -ENOENT && if_missing)
        nd_config_warn(config, (struct nd_place){ .file = file },
                       "no such file, so %s until it appears", if_missing);
    if (ret == 0 || ret == -ENOENT || ret == -ENOMEM)
        return ret == -ENOMEM ? ret : 0;

    nd_config_warn(config, (struct nd_place){ 0 }, "%s; keeping its last good values, if any",
                   config->error.text);
    if (!*config->source_error)
        memcpy(config->source_error, config->error.text, sizeof(config->source_error));
    return old ? keep_values(config, old, file) : 0;
}

static int follow_kube_dns(struct nd_config *config, const struct nd_config *old, const char *key,
                           nd_source_parser *parse)
{
    const char *dir = nd_scopes_text(config->settings, ND_SET_KUBE_DNS_DIR);
    if (!dir)
        return 0;
    char path[PATH_MAX + NAME_MAX];
    snprintf(path, sizeof(path), "%s/%s", dir, key);
    return follow(config, old, path, parse, ND_CONFIG_MAX_FILE_BYTES, NULL);
}

int nd_sources_follow(struct nd_config *config, const struct nd_config *old)
{
    int ret = follow_kube_dns(config, old, "stubDomains", nd_kube_dns_stub_domains);
    if (ret == 0)
        ret = follow_kube_dns(config, old, "upstreamNameservers", nd_kube_dns_upstreams);

    const struct nd_value *resolv_conf = nd_scopes_get(config->settings, ND_SET_RESOLV_CONF)->items;
    config->follows_resolv_conf = !nd_zones_have_servers(config, &(struct nd_name){ 0 });
    if (ret == 0 && config->follows_resolv_conf)
        ret = follow(config, old, resolv_conf->text, parse_resolv_conf, ND_CONFIG_MAX_FILE_BYTES,
                     has_cluster_dns(config) ? NULL : "there is no upstream");
    else if (strcmp(resolv_conf->text, nd_settings[ND_SET_RESOLV_CONF].default_text) != 0)
        nd_config_warn(config, resolv_conf->at, "not read, because upstream servers are set");

    const struct nd_values *hosts = nd_scopes_get(config->settings, ND_SET_HOSTS);
    for (size_t i = 0; i < hosts->count && ret == 0; i++) {
        ret = follow(config, old, hosts->items[i].text, parse_hosts, ND_CONFIG_MAX_HOSTS_BYTES,
                     "it has no names");
        config->hosts_offsets[i + 1] = config->records.size;
    }
    return ret;
}
