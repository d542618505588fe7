#include "pods/cni.h"

#include <errno.h>
#include <jansson.h>
#include <string.h>

#include "util/macro.h"

/* Returns the string, or "" if the value is not a string or contains a NUL byte. */
static const char *text_of(const json_t *value)
{
    const char *text = json_string_value(value);
    return text && strlen(text) == json_string_length(value) ? text : "";
}

/* Returns the value for `key`, or "". The CNI's arguments are [key, value] pairs in any order. */
static const char *argument(const json_t *arguments, const char *key)
{
    for (size_t i = 0; i < json_array_size(arguments); i++) {
        const json_t *pair = json_array_get(arguments, i);
        if (strcmp(text_of(json_array_get(pair, 0)), key) == 0)
            return text_of(json_array_get(pair, 1));
    }
    return "";
}

static bool read_name(const json_t *arguments, struct nd_cni_result *result)
{
    int len =
        snprintf(result->pod, sizeof(result->pod), "%s/%s",
                 argument(arguments, "K8S_POD_NAMESPACE"), argument(arguments, "K8S_POD_NAME"));
    return len <= ND_POD_NAME_MAX && nd_pod_name_is_valid(result->pod);
}

/* The value is an address with a prefix length, such as 10.0.0.5/24. Loopback addresses are
 * skipped: containerd also records each pod's loopback network, whose addresses would give that
 * pod's name to the node's own processes. */
static void add_address(const json_t *value, struct nd_cni_result *result)
{
    struct nd_cidr cidr;
    if (result->address_count == ND_LEN(result->addresses) ||
        nd_cidr_parse(text_of(value), &cidr) < 0)
        return;

    struct in6_addr bytes = nd_addr_mapped(&cidr.base);
    union nd_addr address = nd_addr_unmapped(&bytes); /* unmaps IPv4, and drops any scope */
    if (!nd_addr_is_loopback(&address) && !nd_addr_is_wildcard(&address))
        result->addresses[result->address_count++] = address;
}

static void read_addresses(const json_t *network, struct nd_cni_result *result)
{
    const json_t *ips = json_object_get(network, "ips");
    for (size_t i = 0; i < json_array_size(ips); i++)
        add_address(json_object_get(json_array_get(ips, i), "address"), result);

    /* Versions 0.1 and 0.2 of the CNI have "ip4" and "ip6" instead of "ips". */
    add_address(json_object_get(json_object_get(network, "ip4"), "ip"), result);
    add_address(json_object_get(json_object_get(network, "ip6"), "ip"), result);
}

int nd_cni_result_parse(const char *bytes, size_t len, struct nd_cni_result *out)
{
    /* With these flags, a NUL or a huge integer in an annotation or in a plugin's settings does not
     * make the whole file fail to parse. */
    json_t *root = json_loadb(bytes, len, JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL, NULL);
    struct nd_cni_result result = { 0 };
    if (read_name(json_object_get(root, "cniArgs"), &result))
        read_addresses(json_object_get(root, "result"), &result);
    json_decref(root);

    if (result.address_count == 0)
        return -EINVAL;
    *out = result;
    return 0;
}
