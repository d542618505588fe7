#include "daemon/commands/steps.h"

#include "resolver/witness.h"

const uint8_t *nd_cluster_domain(const struct nd_config *config)
{
    for (size_t i = 0; i < config->zone_count; i++)
        if (config->zones[i].is_cluster_domain)
            return config->zones[i].name.wire;
    return (const uint8_t *)"\7cluster\5local";
}

struct nd_stems nd_stems_of(const uint8_t *name, const uint8_t *domain)
{
    size_t second_last = 0, last = 0, at = 0;
    size_t len = nd_name_len(name), domain_len = nd_name_len(domain);
    for (; len - at > domain_len; at += 1 + name[at]) {
        second_last = last;
        last = at;
    }

    if (at == 0 || !nd_name_equal(name + at, domain))
        return (struct nd_stems){ 0 };
    if (!nd_is_services_label(name + last))
        return (struct nd_stems){ .before_domain = at };
    return (struct nd_stems){ second_last, last, at };
}

size_t nd_next_steps(const uint8_t *name, const uint8_t *domain,
                     struct nd_name out[static ND_NEXT_STEPS_MAX])
{
    struct nd_stems stems = nd_stems_of(name, domain);
    size_t count = 0;
    if (stems.before_namespace)
        count += nd_name_join(name, stems.before_namespace, name + stems.before_svc, &out[count]);
    if (stems.before_svc)
        count += nd_name_join(name, stems.before_svc, domain, &out[count]);
    if (stems.before_domain)
        count += nd_name_join(name, stems.before_domain, ND_ROOT_NAME, &out[count]);
    return count;
}
