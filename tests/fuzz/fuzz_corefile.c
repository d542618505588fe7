/* Fuzzes `neardnsctl import` with a Corefile, or a manifest that holds a Corefile. The daemon must
 * accept whatever settings come out. */
#include <errno.h>
#include <string.h>

#include "config/build.h"
#include "config/sources.h"
#include "fuzz.h"
#include "import/import.h"

static void check_messages(const struct nd_import_message *message)
{
    for (; message; message = message->next)
        for (const char *c = message->text; *c; c++)
            REQUIRE(*c >= ' ' && *c <= '~');
}

static void check_settings(const char *conf)
{
    setenv("NODE_IP", "192.0.2.1", 1);
    setenv("KUBE_DNS_UPSTREAM_SERVICE_HOST", "192.0.2.2", 1);

    ND_AUTO(nd_config_freep) struct nd_config *config = allocate(sizeof(*config));
    ND_AUTO(nd_freep)
    char *text = input_text((struct input){ (const uint8_t *)conf, strlen(conf) });
    REQUIRE(nd_scopes_create(config) == 0);
    REQUIRE(nd_config_file_parse(text, strlen(text), "/neardns.conf", config) == 0);
    REQUIRE(nd_log_filter_build(config) == 0);
    REQUIRE(nd_zones_build(config) == 0);
    REQUIRE(nd_local_build(config) == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    ND_AUTO(nd_import_deinit) struct nd_import import = { 0 };
    int ret = nd_import_corefile((const char *)data, size, ND_IMPORT_WHOLE, &import);
    check_messages(import.leftovers);
    check_messages(import.notes);

    if (ret < 0)
        REQUIRE(ret == -EINVAL && !import.conf && import.leftovers && !import.leftovers->next);
    else if (!memmem(data, size, "{$", 2)) /* The user has yet to set such a variable. */
        check_settings(import.conf);
    return 0;
}
