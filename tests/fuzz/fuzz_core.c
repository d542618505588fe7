/* Fuzzes the resolver as a state machine. The input makes every choice in a simulated world: what
 * is asked and when, what changes, and which packet is lost. That world's referee judges each
 * reply. */
#include "../replay/world.h"
#include "fuzz.h"

#define NAMES 48
#define MAX_STEPS 256

#define PICK(world, ...) \
    ((const uint32_t[]){ __VA_ARGS__ })[world_draw(world, ND_LEN(((uint32_t[]){ __VA_ARGS__ })))]

static uint32_t draw(void *input, uint32_t bound)
{
    uint32_t byte = input_byte(input);
    return bound <= 256 ? byte % bound : (uint64_t)byte * bound / 256;
}

static void ask(struct world *world)
{
    unsigned client = world_draw(world, WORLD_CLIENTS);
    world_ask(world, client, world_draw(world, NAMES));
}

static void flood(struct world *world)
{
    unsigned client = world_draw(world, WORLD_CLIENTS), name = world_draw(world, NAMES);
    for (unsigned n = world_draw(world, NAMES); n > 0; n--)
        world_ask(world, client, (name + n) % NAMES);
}

static void pass_time(struct world *world)
{
    uint32_t unit_ms = PICK(world, 1, 10, 100, 2000);
    world_run(world, unit_ms * world_draw(world, 64));
}

static void change_name(struct world *world)
{
    struct name *name = &world->names[world_draw(world, NAMES)];
    name->version = world_draw(world, WORLD_VERSIONS);
    name->delay_ms = PICK(world, 0, 150, 600, 1200, 3000, 7000);
}

static void change_server(struct world *world)
{
    struct server *server = &world->servers[world_draw(world, WORLD_SERVERS)];
    server->state = PICK(world, SERVER_ANSWERS, SERVER_SILENT, SERVER_REFUSES, SERVER_FAILS);
    server->delay_ms = PICK(world, 20, 1, 100, 700);
    server->jitter_ms = PICK(world, 0, 10, 300);
    server->loss_percent = PICK(world, 0, 50);
    server->truncate_percent = PICK(world, 0, 50);
    server->reset_percent = PICK(world, 0, 50);
    server->ttls = world_draw(world, 3);
}

static void change_zone(struct world *world)
{
    unsigned zone = world_draw(world, WORLD_ZONES), first = world_draw(world, WORLD_SERVERS);
    unsigned servers[WORLD_SERVERS];
    for (unsigned i = 0; i < WORLD_SERVERS; i++)
        servers[i] = (first + i) % WORLD_SERVERS;

    world->zones[zone].tcp = world_draw(world, 2);
    world->zones[zone].max_stale_s = PICK(world, 86400, 20, 0);
    world->zones[zone].refresh_rate = PICK(world, 1000, 1, 0);
    world_set_servers(world, zone, servers, world_draw(world, WORLD_SERVERS + 1));
}

static void flush(struct world *world)
{
    struct nd_selection names = { world->zones[world_draw(world, WORLD_ZONES)].name, true };
    REQUIRE(nd_resolver_flush(world->core.resolver, &names, NULL, NULL) == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static void (*const steps[])(struct world *) = {
        ask, pass_time, ask, pass_time, flood, change_name, change_server, change_zone, flush,
    };
    static const uint32_t ttls_s[] = { 5, 2, 30, 0, 1, 300, 5 };
    struct input input = { data, size };
    struct world *world = world_new(NAMES, 0, 2048 << input_byte(&input) % 6, draw, &input);

    for (size_t i = 0; i < NAMES; i++) {
        world->names[i].zone = i % WORLD_ZONES;
        world->names[i].negative = i % 3 == 2;
        world->names[i].ttl_s = ttls_s[i % ND_LEN(ttls_s)];
    }
    for (size_t zone = 0; zone < WORLD_ZONES; zone++)
        world->zones[zone].max_pending = PICK(world, 128, 16, 4);
    world_configure(world);

    for (int n = 0; n < MAX_STEPS && input.len; n++)
        steps[world_draw(world, ND_LEN(steps))](world);
    world_end(world);
    return 0;
}
