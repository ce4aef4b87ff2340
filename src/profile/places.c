#include "ntrace/profile/places.h"

#include "ntrace/profile/frames.h"

static void add_to(nt_place_list *list, uint64_t key, nt_place part)
{
    uint64_t *number = nt_map_at(&list->index, key);
    nt_place *sum;

    if (!*number) {
        *number = ++list->count;
        NT_GROW(list->items, list->count, list->capacity);
        list->items[*number - 1] = (nt_place){part.frame, part.label};
    }
    sum = &list->items[*number - 1];
    sum->weight += part.weight;
    sum->count += part.count;
    sum->labelled += part.label == sum->label ? part.weight : 0;
}

void nt_places_add(nt_places *places, const nt_row *row, uint32_t frame, uint64_t weight)
{
    add_to(&places->by_both, (uint64_t)frame << 32 | row->label,
           (nt_place){frame, row->label, weight, row->count});
    places->count += row->count;
}

static int by_weight(const void *a, const void *b)
{
    const nt_place *first = a, *second = b;
    int order = NT_COMPARE(second->weight, first->weight);

    if (!order)
        order = NT_COMPARE(first->frame, second->frame);
    return order ? order : NT_COMPARE(first->label, second->label);
}

static void sort(nt_place_list *list)
{
    nt_map_free(&list->index);
    NT_SORT(list->items, list->count, by_weight);
}

/* A sum takes the label of its first part, which is its heaviest. */
void nt_places_close(nt_places *places)
{
    sort(&places->by_both);
    for (size_t i = 0; i < places->by_both.count; i++) {
        nt_place part = places->by_both.items[i];

        add_to(&places->by_frame, part.frame, part);
        part.frame = NT_NO_FRAME;
        add_to(&places->by_label, part.label, part);
    }
    sort(&places->by_frame);
    sort(&places->by_label);
    for (size_t i = 0; i < places->by_frame.count; i++)
        *nt_map_at(&places->by_frame.index, places->by_frame.items[i].frame) = i + 1;
}

const nt_place *nt_place_at(const nt_places *places, uint32_t frame)
{
    uint64_t number = nt_map_get(&places->by_frame.index, frame);

    return number ? &places->by_frame.items[number - 1] : NULL;
}

void nt_places_free(nt_places *places)
{
    nt_map_free(&places->by_both.index);
    nt_map_free(&places->by_frame.index);
    free(places->by_both.items);
    free(places->by_frame.items);
    free(places->by_label.items);
}
