/* An intrusive, circular, doubly linked list. The head is a link like any other. */
#pragma once

#include <stdbool.h>

#include "util/macro.h"

struct nd_list {
    struct nd_list *prev, *next;
};

static inline void nd_list_init(struct nd_list *list)
{
    list->prev = list->next = list;
}

static inline bool nd_list_empty(const struct nd_list *list)
{
    return list->next == list;
}

static inline void nd_list_append(struct nd_list *list, struct nd_list *link)
{
    link->prev = list->prev;
    link->next = list;
    list->prev->next = link;
    list->prev = link;
}

/* The removed link becomes an empty list, so removing it twice is harmless. */
static inline void nd_list_remove(struct nd_list *link)
{
    link->prev->next = link->next;
    link->next->prev = link->prev;
    nd_list_init(link);
}

/* The first item, or NULL. */
#define ND_LIST_FIRST(list, type, member) \
    (nd_list_empty(list) ? NULL : ND_CONTAINER((list)->next, type, member))

/* Loops over a list, and declares `type *item` for the body. The body may remove the current item,
 * but no other. The inner `for` runs once for each item. A `break` leaves at_ set, which ends the
 * outer loop too. */
#define ND_LIST_FOR_EACH(type, item, list, member)                                    \
    for (struct nd_list *at_ = NULL, *next_ = (list)->next; !at_ && next_ != (list);) \
        for (__typeof__(type) *(item) =                                               \
                 (at_ = next_, next_ = at_->next, ND_CONTAINER(at_, type, member));   \
             at_; at_ = NULL)
