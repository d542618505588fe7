#include "cluster.h"

#include <string.h>

#define DOMAIN CLUSTER_DOMAIN "."
#define CLUSTER_SUFFIXES 3
#define PODS 2 /* of a StatefulSet */

#define ANY(random, array) (array)[nd_random_below(random, ND_LEN(array))]

/* The lists overlap, so that a new Service or namespace can take over a name that is in use. */
static const char *const namespaces[] = { "default", "shop", "data", "dev" };
static const char *const services[] = { "web", "db", "api", "shop", "io" };
static const char *const top_labels[] = { "com", "com", "io", "dev" };

static const char *const cloud_suffixes[] = { "c.project.internal.", "cloud.internal." };
static const struct life always = { 0, FOREVER };

/* What exists */

/* Draws when an object exists: for all of its parent's life, for a part of it, or never. */
static struct life draw_life(const struct world *world, struct nd_random *random,
                             struct life parent)
{
    uint64_t early_ms = 1 + nd_random_below(random, world->duration_ms * 2 / 3);
    uint64_t late_ms = early_ms + 1 + nd_random_below(random, world->duration_ms / 2);
    const struct life lives[] = {
        always, always,          { early_ms, FOREVER }, { early_ms, FOREVER },
        { 0 },  { 0, early_ms }, { early_ms, late_ms },
    };
    struct life life = ANY(random, lives);
    life.from_ms = ND_MAX(life.from_ms, parent.from_ms);
    life.until_ms = ND_MIN(life.until_ms, parent.until_ms);
    return life.from_ms < life.until_ms ? life : (struct life){ 0 };
}

static void add_addresses(struct world *world, int name, struct life life)
{
    world->names.all[name].life = life;
}

static void add_empty(struct world *world, int name, struct life life)
{
    if (world->denies_empty_names)
        return;
    world->names.all[name].life = life;
    world->names.all[name].empty = true;
}

static void draw_namespace(struct world *world, struct nd_random *random, const char *namespace,
                           struct life life)
{
    struct names *names = &world->names;
    add_empty(world, names_add(names, "%s.svc." DOMAIN, namespace), life);
    for (size_t i = 0; i < ND_LEN(services); i++) {
        int service = names_add(names, "%s.%s.svc." DOMAIN, services[i], namespace);
        add_addresses(world, service, draw_life(world, random, life));
        for (unsigned pod = 0; pod < PODS; pod++)
            add_addresses(world, names_add(names, "pod-%u.%s", pod, names_text(names, service)),
                          draw_life(world, random, names->all[service].life));
    }
}

static void draw_objects(struct world *world, struct nd_random *random)
{
    add_empty(world, names_add(&world->names, DOMAIN), always);
    add_empty(world, names_add(&world->names, "svc." DOMAIN), always);
    for (size_t i = 0; i < ND_LEN(namespaces); i++)
        draw_namespace(world, random, namespaces[i], i ? draw_life(world, random, always) : always);
}

/* A server that caches denials shows a new name only when its cached denial has expired. So a name
 * may appear before its parent does. */
static void delay_creations(struct world *world)
{
    for (unsigned name = 0; name < world->names.count; name++) {
        struct life *life = &world->names.all[name].life;
        if (life->from_ms)
            life->from_ms += world_denial_left_ms(world, name, life->from_ms);
        if (life->from_ms >= life->until_ms)
            *life = (struct life){ 0 };
    }
}

/* What is looked up */

/* Adds a name's ancestors to the table, since the resolver may ask for them as witnesses. */
static void add_ancestors(struct world *world, int name)
{
    while (world_zone(world, name) == ZONE_CLUSTER)
        name = names_add(&world->names, "%s", strchr(names_text(&world->names, name), '.') + 1);
}

static void add_walk(struct world *world, struct host *host, const char *typed,
                     const char *namespace)
{
    struct names *names = &world->names;
    host->steps[0] = names_add(names, "%s.%s.svc." DOMAIN, typed, namespace);
    host->steps[1] = names_add(names, "%s.svc." DOMAIN, typed);
    host->steps[2] = names_add(names, "%s." DOMAIN, typed);
    for (size_t i = 0; i < ND_LEN(cloud_suffixes) && CLUSTER_SUFFIXES + i < world->suffix_count;
         i++)
        host->steps[CLUSTER_SUFFIXES + i] = names_add(names, "%s.%s", typed, cloud_suffixes[i]);
    host->steps[world->suffix_count] = names_add(names, "%s.", typed);
    for (unsigned i = 0; i < CLUSTER_SUFFIXES; i++)
        add_ancestors(world, host->steps[i]);
}

enum form {
    FORM_SERVICE,
    FORM_SERVICE_IN_NAMESPACE,
    FORM_FULL_NAME,
    FORM_POD,
    FORM_POD_IN_NAMESPACE,
    FORM_OUTSIDE,
    FORM_REWRITTEN,
    FORM_NOWHERE,
};

static void draw_typed(struct nd_random *random, enum form form, unsigned number,
                       char out[static NAME_SIZE])
{
    const char *service = ANY(random, services);
    const char *namespace = ANY(random, namespaces);
    unsigned pod = nd_random_below(random, PODS);
    if (form == FORM_SERVICE)
        snprintf(out, NAME_SIZE, "%s", service);
    else if (form == FORM_SERVICE_IN_NAMESPACE)
        snprintf(out, NAME_SIZE, "%s.%s", service, namespace);
    else if (form == FORM_FULL_NAME)
        snprintf(out, NAME_SIZE, "%s.%s.svc." CLUSTER_DOMAIN, service, namespace);
    else if (form == FORM_POD)
        snprintf(out, NAME_SIZE, "pod-%u.%s", pod, service);
    else if (form == FORM_POD_IN_NAMESPACE)
        snprintf(out, NAME_SIZE, "pod-%u.%s.%s", pod, service, namespace);
    else
        snprintf(out, NAME_SIZE, "h%u.%s%s", number, pod ? "vendor." : "", ANY(random, top_labels));
}

static void draw_host(struct world *world, struct nd_random *random, unsigned number)
{
    enum form form = PICK(
        random, FORM_SERVICE, FORM_SERVICE_IN_NAMESPACE, FORM_SERVICE_IN_NAMESPACE, FORM_FULL_NAME,
        FORM_POD, FORM_POD_IN_NAMESPACE, FORM_OUTSIDE, FORM_OUTSIDE, FORM_OUTSIDE, FORM_NOWHERE);
    if (world->has_rewrites && nd_random_below(random, 8) == 0)
        form = FORM_REWRITTEN;

    char typed[NAME_SIZE];
    struct host *host = &world->hosts[number];
    draw_typed(random, form, number, typed);
    add_walk(world, host, typed, ANY(random, namespaces));

    /* A rewrite rule gives a name addresses, and does nothing for its ancestors. */
    if (form == FORM_REWRITTEN)
        add_addresses(world, host->steps[nd_random_below(random, CLUSTER_SUFFIXES)], always);
    if (form == FORM_REWRITTEN || form == FORM_OUTSIDE)
        add_addresses(world, host->steps[world->suffix_count], always);
}

void cluster_draw(struct world *world, struct nd_random *random)
{
    world->suffix_count = CLUSTER_SUFFIXES + PICK(random, 0, 0, 1, ND_LEN(cloud_suffixes));
    world->as_typed_first = false;
    world->denies_empty_names = PICK(random, false, false, true);
    world->has_rewrites = PICK(random, false, true);
    draw_objects(world, random);
    for (unsigned i = 0; i < world->host_count; i++)
        draw_host(world, random, i);

    world->caches_denials = !world->denies_empty_names && world->ttl_s == CLUSTER_MAX_TTL_S &&
                            PICK(random, false, true);
    if (world->caches_denials)
        delay_creations(world);
}
