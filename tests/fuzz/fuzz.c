#include "fuzz.h"

#include <string.h>

void broken(const char *file, int line, const char *rule)
{
    fprintf(stderr, "%s:%d: broken: %s\n", file, line, rule);
    abort();
}

uint8_t input_byte(struct input *input)
{
    return input->len ? *input_take(input, 1).bytes : 0;
}

struct input input_take(struct input *input, size_t len)
{
    struct input taken = { input->bytes, ND_MIN(len, input->len) };
    input->bytes += taken.len;
    input->len -= taken.len;
    return taken;
}

struct input input_part(struct input *input)
{
    static const char mark[] = "\n--\n";
    const uint8_t *end = memmem(input->bytes, input->len, mark, strlen(mark));
    struct input part = input_take(input, end ? (size_t)(end - input->bytes) : input->len);
    input_take(input, strlen(mark));
    return part;
}

uint8_t *input_copy(struct input input)
{
    return memcpy(allocate(input.len), input.bytes, input.len);
}

char *input_text(struct input input)
{
    return memcpy(allocate(input.len + 1), input.bytes, input.len);
}

void *allocate(size_t size)
{
    void *memory = calloc(1, ND_MAX(size, 1));
    REQUIRE(memory);
    return memory;
}
