#include "resolver/suffixes.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

int nd_suffixes_init(struct nd_suffixes *table, size_t capacity)
{
    *table = (struct nd_suffixes){ .rows = calloc(capacity, sizeof(*table->rows)) };
    return table->rows ? 0 : -ENOMEM;
}

void nd_suffixes_add(struct nd_suffixes *table, const uint8_t *name, void *value)
{
    struct nd_suffix *row = &table->rows[table->count++];
    nd_name_set(&row->name, name);
    row->value = value;
}

/* A row starts with its name. A name in wire form ends with a zero byte, so comparing the length of
 * one name is enough. */
static int compare(const void *name, const void *row)
{
    return memcmp(name, row, nd_name_len(name));
}

void nd_suffixes_sort(struct nd_suffixes *table)
{
    qsort(table->rows, table->count, sizeof(*table->rows), compare);
}

void *nd_suffixes_find(const struct nd_suffixes *table, const uint8_t *name)
{
    for (; table->count > 0; name += 1 + *name) {
        struct nd_suffix *row = bsearch(name, table->rows, table->count, sizeof(*row), compare);
        if (row)
            return row->value;
        if (!*name)
            break;
    }
    return NULL;
}
