#include "config/config.h"

#include <errno.h>
#include <string.h>

#include "config/build.h"
#include "config/sources.h"

static int add_listen(struct nd_config *config, const struct nd_value *value)
{
    for (size_t i = 0; i < config->listen_count; i++) {
        if (nd_addr_equal(&config->listen[i], &value->addr))
            return 0;
        if (nd_addr_overlaps(&config->listen[i], &value->addr))
            return nd_config_fail(config, value->at, "%s overlaps %s (keep one of the two)",
                                  nd_addr_text(&value->addr).s, nd_addr_text(&config->listen[i]).s);
    }
    config->listen[config->listen_count++] = value->addr;
    return 0;
}

static size_t copy_ranges(struct nd_cidr *ranges, const struct nd_values *values)
{
    for (size_t i = 0; i < values->count; i++)
        ranges[i] = values->items[i].cidr;
    return values->count;
}

static int fill_daemon(struct nd_config *config)
{
    const struct nd_scopes *scopes = config->settings;
    const struct nd_values *listen = nd_scopes_get(scopes, ND_SET_LISTEN);

    config->listen = calloc(listen->count, sizeof(*config->listen));
    if (!config->listen)
        return -ENOMEM;

    for (size_t i = 0; i < listen->count; i++)
        if (add_listen(config, &listen->items[i]) < 0)
            return -EINVAL;

    const struct nd_values *http = nd_scopes_get(scopes, ND_SET_HTTP);
    if (http->count)
        config->http = http->items->addr;

    config->allow_count = copy_ranges(config->allow, nd_scopes_get(scopes, ND_SET_ALLOW));
    config->private_range_count =
        copy_ranges(config->private_ranges, &scopes->defaults.of[ND_SET_ALLOW]);
    config->control_path = nd_scopes_text(scopes, ND_SET_CONTROL);
    config->user = nd_scopes_text(scopes, ND_SET_USER);
    config->state_dir = nd_scopes_text(scopes, ND_SET_STATE_DIR);
    config->max_udp_size = nd_scopes_get(scopes, ND_SET_MAX_UDP_SIZE)->items->number;
    config->cache_bytes = nd_scopes_get(scopes, ND_SET_CACHE_SIZE)->items->number;
    config->history_bytes = nd_scopes_get(scopes, ND_SET_HISTORY_SIZE)->items->number;
    config->query_log = nd_scopes_text(scopes, ND_SET_QUERY_LOG);
    config->kernel_cache = nd_scopes_get(scopes, ND_SET_KERNEL_CACHE)->items->number;
    config->user_is_default = nd_scopes_is_default(scopes, ND_SET_USER);
    config->control_is_default = nd_scopes_is_default(scopes, ND_SET_CONTROL);
    return 0;
}

/* Derives the rest of the config from config->settings and the files that they name. */
static int build(struct nd_config *config, const struct nd_config *old)
{
    int ret = fill_daemon(config);
    if (ret == 0)
        ret = nd_log_filter_build(config);
    if (ret == 0)
        ret = nd_sources_follow(config, old);
    if (ret == 0)
        ret = nd_zones_build(config);
    if (ret == 0)
        ret = nd_local_build(config);

    const char *ca_file = nd_scopes_text(config->settings, ND_SET_TLS_CA_FILE);
    if (config->uses_tls && ca_file && !(config->tls_ca_file = nd_sources_watch(config, ca_file)))
        return -ENOMEM;
    return ret;
}

static int load(struct nd_config *config, int argc, char *const argv[], const struct nd_config *old)
{
    const char *path = NULL;
    int ret = nd_scopes_create(config);
    if (ret == 0)
        ret = nd_flags_parse(argc, argv, config, &path);
    if (ret < 0 || config->action == ND_CONFIG_HELP || config->action == ND_CONFIG_VERSION)
        return ret;

    ret = nd_sources_load_settings(config, path);
    return ret < 0 ? ret : build(config, old);
}

int nd_config_reload(int argc, char *const argv[], const struct nd_config *old,
                     struct nd_config **out, struct nd_config_error *error)
{
    *out = calloc(1, sizeof(**out));
    int ret = *out ? load(*out, argc, argv, old) : -ENOMEM;
    if (ret < 0 && *out)
        *error = (*out)->error;
    if (ret == -ENOMEM) {
        *error = (struct nd_config_error){ .text = "cannot load the settings: out of memory" };
        nd_config_free(ND_MOVE(*out));
    }
    return ret;
}

int nd_config_load(int argc, char *const argv[], struct nd_config **out,
                   struct nd_config_error *error)
{
    int ret = nd_config_reload(argc, argv, NULL, out, error);
    if (ret < 0)
        nd_config_free(ND_MOVE(*out));
    return ret;
}

struct nd_config *nd_config_follow(const struct nd_config *old, struct nd_config *refused)
{
    struct nd_config *config = calloc(1, sizeof(*config));
    if (!config)
        return NULL;

    config->settings = old->settings;
    config->settings->extra_owners++;
    config->files = ND_MOVE(refused->files);
    config->file_count = refused->file_count;
    config->stamp = refused->stamp;
    refused->file_count = 0;
    if (build(config, old) < 0)
        nd_config_free(ND_MOVE(config));
    return config;
}

struct nd_config *nd_config_hold(struct nd_config *config)
{
    config->extra_owners++;
    return config;
}

void nd_config_free(struct nd_config *config)
{
    if (!config || config->extra_owners-- > 0)
        return;
    free(config->listen);
    free(config->zones);
    nd_records_deinit(&config->records);
    nd_strings_free(config->files, config->file_count);
    nd_scopes_release(config->settings);
    free(config->servers.items);
    for (size_t i = 0; i < config->warning_count; i++)
        free(config->warnings[i]);
    free(config);
}
