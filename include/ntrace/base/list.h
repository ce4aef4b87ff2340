/* A circular, doubly linked list whose links lie inside its members. It owns nothing. */
#ifndef NT_BASE_LIST_H
#define NT_BASE_LIST_H

#include "ntrace/base/alloc.h"

typedef struct nt_list {
    struct nt_list *next;
    struct nt_list *previous;
} nt_list;

/* The body may remove `link`, and no other member. */
#define NT_LIST_EACH(link, head)                                                          \
    for (nt_list * (link) = (head)->next, *link##_after = (link)->next; (link) != (head); \
         (link) = link##_after, link##_after = (link)->next)

static inline void nt_list_init(nt_list *head)
{
    head->next = head->previous = head;
}

static inline bool nt_list_empty(const nt_list *head)
{
    return head->next == head;
}

/* Puts `link` before `place`: at the end of the list, when that is its head. */
static inline void nt_list_add(nt_list *place, nt_list *link)
{
    link->next = place;
    link->previous = place->previous;
    place->previous->next = link;
    place->previous = link;
}

/* Harmless on a link that was removed already. */
static inline void nt_list_remove(nt_list *link)
{
    link->previous->next = link->next;
    link->next->previous = link->previous;
    nt_list_init(link);
}

#endif
