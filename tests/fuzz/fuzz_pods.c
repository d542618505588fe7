/* Fuzzes the parser of the CNI's result cache. The same bytes are also read as the list of pods
 * that neardns-node writes. */
#include <ctype.h>
#include <string.h>

#include "fuzz.h"
#include "pods/cni.h"

static void check_name(const char *name)
{
    REQUIRE(strlen(name) <= ND_POD_NAME_MAX && strchr(name, '/'));
    for (const char *at = name; *at; at++)
        REQUIRE(isgraph((unsigned char)*at) && !strchr("\"\\", *at));
}

static void check_passed_on(const char *pod, const union nd_addr *address)
{
    char line[sizeof(struct nd_addr_text) + ND_POD_NAME_MAX + 2];
    int len = snprintf(line, sizeof(line), "%s %s\n", nd_addr_host_text(address).s, pod);

    ND_AUTO(nd_pod_names_deinit) struct nd_pod_names names = { 0 };
    REQUIRE(nd_pod_names_parse(line, len, &names) == 0 && names.count == 1);
    REQUIRE(strcmp(nd_pod_names_find(&names, address) ?: "", pod) == 0);
}

static void check_result(const char *bytes, size_t len)
{
    struct nd_cni_result result;
    if (nd_cni_result_parse(bytes, len, &result) < 0)
        return;

    check_name(result.pod);
    for (size_t i = 0; i < result.address_count; i++) {
        REQUIRE(!nd_addr_is_loopback(&result.addresses[i]));
        check_passed_on(result.pod, &result.addresses[i]);
    }
}

/* Looks up the first word of each line. */
static void check_list(const char *bytes, size_t len)
{
    ND_AUTO(nd_pod_names_deinit) struct nd_pod_names names = { 0 };
    REQUIRE(nd_pod_names_parse(bytes, len, &names) == 0 && names.count <= ND_POD_ADDRESSES_MAX);

    ND_AUTO(nd_freep) char *text = input_text((struct input){ (const uint8_t *)bytes, len });
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
        union nd_addr address;
        if (nd_addr_parse(strsep(&line, " "), 0, &address) == 0)
            check_name(nd_pod_names_find(&names, &address) ?: "not/listed");
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    check_result((const char *)data, size);
    check_list((const char *)data, size);
    return 0;
}
