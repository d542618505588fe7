#include "names.h"

#include <stdarg.h>
#include <string.h>

#include "util/macro.h"
#include "util/random.h"

/* Returns the slot that holds the name, or else the free slot where it belongs. */
static size_t find_slot(const struct names *names, const char *text)
{
    size_t slot = nd_hash(&(struct nd_secret){ 0 }, text, strlen(text)) % ND_LEN(names->slots);
    while (names->slots[slot] && strcmp(names->all[names->slots[slot] - 1].text, text) != 0)
        slot = (slot + 1) % ND_LEN(names->slots);
    return slot;
}

int names_add(struct names *names, const char *format, ...)
{
    struct name name = { 0 };
    va_list args;
    va_start(args, format);
    int len = vsnprintf(name.text, sizeof(name.text), format, args);
    va_end(args);

    uint16_t *slot = &names->slots[find_slot(names, name.text)];
    if (!*slot) {
        if (len >= NAME_SIZE || names->count == NAMES)
            abort();
        names->all[names->count] = name;
        *slot = ++names->count;
    }
    return *slot - 1;
}

int names_find(const struct names *names, const char *text)
{
    uint16_t slot = names->slots[find_slot(names, text)];
    return slot ? slot - 1 : NAME_FOREIGN;
}

const char *names_text(const struct names *names, int name)
{
    if (name == NAME_NONE)
        return "nothing";
    return name == NAME_FOREIGN ? "(another name)" : names->all[name].text;
}
