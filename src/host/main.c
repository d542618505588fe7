/* host-routes SETTINGS MANAGER [RECORD...] <resolv.conf
 *
 * A helper of neardns-host that decides which servers get which zones. It prints the default
 * servers as lines of resolv.conf, and the rest as lines of neardns.conf.
 *
 * SETTINGS is the user's neardns.conf, and must not include this program's earlier output. MANAGER
 * is the program that writes resolv.conf. Each RECORD is resolvconf's file for one interface. */
#include <err.h>
#include <string.h>

#include "config/resolv_conf.h"
#include "host/managers.h"

static json_t *ask_busctl(const char *service, const char *path, const char *interface)
{
    char command[512];
    snprintf(command, sizeof(command),
             "busctl --json=short --auto-start=no call %s %s org.freedesktop.DBus.Properties "
             "GetAll s %s",
             service, path, interface);
    FILE *output = popen(command, "re");
    if (!output)
        err(1, "cannot run busctl");
    json_t *reply = json_loadf(output, 0, NULL);
    pclose(output);
    return reply;
}

/* Whether the daemon already listens on 0.0.0.0:53. It would then refuse the containers' address in
 * `listen`, because the two overlap. */
static bool covers_containers(const struct nd_config *settings)
{
    for (size_t i = 0; settings && i < settings->listen_count; i++)
        if (strcmp(nd_addr_text(&settings->listen[i]).s, "0.0.0.0:53") == 0)
            return true;
    return false;
}

int main(int argc, char *argv[])
{
    static struct nd_links links;
    static struct nd_routes routes;
    static char text[ND_CONFIG_MAX_FILE_BYTES];
    if (argc < 3)
        errx(2, "this is an internal helper; run neardns-host instead");

    struct nd_resolv_conf conf;
    struct nd_servers listed = { 0 };
    nd_resolv_conf_parse(text, fread(text, 1, sizeof(text), stdin), &conf);
    for (size_t i = 0; i < conf.server_count; i++)
        nd_servers_add(&listed, &conf.servers[i]);

    if (strcmp(argv[2], "NetworkManager") == 0)
        nd_links_read_network_manager(&links, ask_busctl);
    if (strcmp(argv[2], "systemd-resolved") == 0)
        nd_links_read_resolved(&links, ask_busctl);
    for (int i = 3; i < argc; i++) {
        ND_AUTO(nd_fclosep) FILE *record = fopen(argv[i], "re");
        if (record)
            nd_links_read_record(&links, text, fread(text, 1, sizeof(text), record));
    }

    /* If the settings have an error, go on without them. The daemon reports the error, and
     * correcting the file makes neardns-host run this program again. */
    ND_AUTO(nd_config_freep) struct nd_config *settings = nd_routes_load_settings(argv[1]);
    nd_routes_choose(&links, &listed, settings, &routes);
    nd_routes_write(&routes, stdout);
    if (conf.tcp)
        puts("options use-vc");
    if (!covers_containers(settings))
        puts("listen += \"" ND_CONTAINER_ADDRESS "\"");
    return fflush(stdout) == 0 ? 0 : 1;
}
