#include "config/config.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "config/file.h"
#include "config/flags.h"
#include "config/zones.h"

struct text {
    char *bytes; /* a zero byte follows them */
    size_t len;
};

static int read_all(int fd, struct text *text)
{
    struct stat status;
    if (fstat(fd, &status) < 0)
        return -errno;
    if (S_ISFIFO(status.st_mode))
        return -ESPIPE;

    /* Only the pages that are written take memory. */
    text->bytes = malloc(ND_CONFIG_MAX_FILE_BYTES + 1);
    if (!text->bytes)
        return -ENOMEM;

    for (ssize_t got = 1; got > 0; text->len += got) {
        if (text->len > ND_CONFIG_MAX_FILE_BYTES)
            return -EFBIG;
        got = read(fd, text->bytes + text->len, ND_CONFIG_MAX_FILE_BYTES + 1 - text->len);
        if (got < 0)
            return -errno;
    }
    text->bytes[text->len] = '\0';
    return 0;
}

static int add_watched_file(struct nd_config *config, const char *path)
{
    char **files = reallocarray(config->files, config->file_count + 1, sizeof(char *));
    if (!files)
        return -ENOMEM;
    config->files = files;

    files[config->file_count] = strdup(path);
    if (!files[config->file_count])
        return -ENOMEM;
    config->file_count++;
    return 0;
}

/* Reads a file that the settings depend on. The caller frees text->bytes, whatever is returned. */
static int read_file(struct nd_config *config, const char *path, struct text *text,
                     struct nd_config_error *error)
{
    int ret = add_watched_file(config, path);
    if (ret < 0)
        return ret;

    /* Without O_NONBLOCK, a pipe with no writer would hang a reload. */
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    ret = fd < 0 ? -errno : read_all(fd, text);
    nd_closep(&fd);

    struct nd_place at = { .file = path };
    if (ret == -EFBIG)
        nd_config_fail(error, at, "the file is too large (at most %dM)",
                       ND_CONFIG_MAX_FILE_BYTES >> 20);
    else if (ret == -ESPIPE)
        nd_config_fail(error, at, "a pipe cannot be read again for a reload (name a file)");
    else if (ret < 0)
        nd_config_fail(error, at, "cannot read the file: %s", strerror(-ret));
    return ret;
}

static int load_file(struct nd_config *config, const char *given_path, struct nd_scopes *scopes,
                     struct nd_config_error *error)
{
    const char *path = given_path ? given_path : ND_CONFIG_DEFAULT_FILE;
    struct text text = { 0 };

    int ret = read_file(config, path, &text, error);
    if (ret == 0)
        ret = nd_config_file_parse(text.bytes, text.len, path, scopes, error);
    free(text.bytes);
    return ret == -ENOENT && !given_path ? 0 : ret;
}

static int load_resolv_conf(struct nd_config *config, const char *path, struct nd_resolv_conf *out,
                            struct nd_config_error *error)
{
    struct text text = { 0 };
    int ret = read_file(config, path, &text, error);
    nd_resolv_conf_parse(text.bytes, ret == 0 ? text.len : 0, out);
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

static int fill_zones(struct nd_config *config, const struct nd_scopes *scopes,
                      struct nd_config_error *error)
{
    const struct nd_value *path = nd_scopes_get(scopes, ND_SET_RESOLV_CONF)->items;
    struct nd_resolv_conf resolv_conf = { 0 };
    int ret = 0;

    if (!nd_zones_have_root_servers(scopes))
        ret = load_resolv_conf(config, path->path, &resolv_conf, error);
    else if (strcmp(path->path, nd_settings[ND_SET_RESOLV_CONF].fallback) != 0)
        ret = nd_config_warn(config, path->at, "not read, because upstream servers are set");
    return ret < 0 ? ret : nd_zones_build(config, scopes, &resolv_conf, error);
}

static void add_listen(struct nd_config *config, const union nd_addr *addr)
{
    for (size_t i = 0; i < config->listen_count; i++)
        if (nd_addr_equal(&config->listen[i], addr))
            return;
    config->listen[config->listen_count++] = *addr;
}

static int fill_daemon(struct nd_config *config, const struct nd_scopes *scopes)
{
    const struct nd_values *listen = nd_scopes_get(scopes, ND_SET_LISTEN);
    const struct nd_values *allow = nd_scopes_get(scopes, ND_SET_ALLOW);

    config->listen = calloc(listen->count, sizeof(*config->listen));
    config->allow = calloc(allow->count, sizeof(*config->allow));
    config->control_path = strdup(nd_scopes_get(scopes, ND_SET_CONTROL)->items->path);
    if (!config->listen || !config->allow || !config->control_path)
        return -ENOMEM;

    for (size_t i = 0; i < listen->count; i++)
        add_listen(config, &listen->items[i].addr);
    for (size_t i = 0; i < allow->count; i++)
        config->allow[config->allow_count++] = allow->items[i].cidr;

    const struct nd_values *http = nd_scopes_get(scopes, ND_SET_HTTP);
    if (http->count)
        config->http = http->items->addr;

    const struct nd_values *state_dir = nd_scopes_get(scopes, ND_SET_STATE_DIR);
    if (state_dir->count && state_dir->items->path &&
        !(config->state_dir = strdup(state_dir->items->path)))
        return -ENOMEM;

    config->cache_bytes = nd_scopes_get(scopes, ND_SET_CACHE_SIZE)->items->number;
    config->listen_is_default = nd_scopes_is_default(scopes, ND_SET_LISTEN);
    config->control_is_default = nd_scopes_is_default(scopes, ND_SET_CONTROL);
    return 0;
}

static int load(struct nd_config *config, int argc, char *const argv[],
                struct nd_config_error *error)
{
    ND_AUTO(nd_scopes_deinit) struct nd_scopes scopes = { 0 };
    struct nd_command command;

    int ret = nd_flags_parse(argc, argv, &command, &scopes.flags, error);
    config->action = command.action;
    if (ret < 0 || command.action == ND_CONFIG_HELP || command.action == ND_CONFIG_VERSION)
        return ret;

    ret = nd_scope_add_defaults(&scopes.defaults, error);
    if (ret == 0)
        ret = load_file(config, command.config_path, &scopes, error);
    if (ret == 0)
        ret = fill_daemon(config, &scopes);
    if (ret == 0)
        ret = fill_zones(config, &scopes, error);
    return ret;
}

int nd_config_load(int argc, char *const argv[], struct nd_config **out,
                   struct nd_config_error *error)
{
    struct nd_config *config = calloc(1, sizeof(*config));
    int ret = config ? load(config, argc, argv, error) : -ENOMEM;
    if (ret == -ENOMEM)
        *error = (struct nd_config_error){ .text = "cannot load the settings: out of memory" };
    if (ret < 0) {
        nd_config_free(config);
        return ret;
    }
    *out = config;
    return 0;
}

static void free_strings(char **strings, size_t count)
{
    for (size_t i = 0; i < count; i++)
        free(strings[i]);
    free(strings);
}

void nd_config_free(struct nd_config *config)
{
    if (!config)
        return;
    free(config->listen);
    free(config->allow);
    free(config->control_path);
    free(config->state_dir);
    free(config->zones);
    free_strings(config->files, config->file_count);
    free_strings(config->warnings, config->warning_count);
    free(config);
}
