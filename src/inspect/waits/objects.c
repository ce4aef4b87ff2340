#include "objects.h"

#include <string.h>

#include "ntrace/base/text.h"

enum {
    WORD_SIZE = 8,
    ARRAY_ITEMS = 16,
    STRING_TEXT = 12,
    LONGEST_NAME = 256,
    MOST_STEPS = 16,
    MOST_NEARBY = 4096,
    MOST_STATICS = 4096, /* of one thread */
    MOST_SERIES = 256    /* runs of references in one type */
};

nt_instance nt_instance_at(nt_clr *clr, uint64_t object)
{
    return (nt_instance){nt_type_of(clr, object), object + WORD_SIZE};
}

/* The words below a method table list the runs of references in its objects. */
static uint64_t count_runs(nt_clr *clr, const nt_type *type)
{
    return type->has_references ? nt_peek_word(clr, type->table - WORD_SIZE) : 0;
}

/* The offset of a run in an object of that size, and of its end. */
static uint64_t run_at(nt_clr *clr, const nt_type *type, uint64_t run, uint64_t size, uint64_t *end)
{
    uint64_t at = type->table - WORD_SIZE * (2 * run + 2), start = nt_peek_word(clr, at);

    *end = start + size + nt_peek_word(clr, at - WORD_SIZE);
    return start;
}

/* A struct reaches up to the next field. The runtime puts references first, in their order. */
static uint64_t first_reference(nt_clr *clr, nt_instance holder, const nt_clr_field *field)
{
    uint64_t from = WORD_SIZE + field->offset, first = UINT64_MAX, limit = UINT64_MAX, end;
    uint64_t runs = count_runs(clr, holder.type);
    size_t count;
    const nt_clr_field *fields = nt_type_fields(clr, holder.type, &count);

    for (size_t i = 0; i < count; i++)
        if (fields[i].offset > field->offset)
            limit = NT_MIN(limit, WORD_SIZE + (uint64_t)fields[i].offset);
    for (uint64_t i = 0; runs <= MOST_SERIES && i < runs; i++) {
        uint64_t start = run_at(clr, holder.type, i, holder.type->base_size, &end);

        if (end > from)
            first = NT_MIN(first, NT_MAX(start, from));
    }
    return first < limit ? nt_peek_word(clr, holder.fields - WORD_SIZE + first) : 0;
}

uint64_t nt_value_of(nt_clr *clr, nt_instance holder, const nt_clr_field *field)
{
    if (!field)
        return 0;
    return field->size ? nt_peek(clr, holder.fields + field->offset, field->size)
                       : first_reference(clr, holder, field);
}

uint64_t nt_read_within(nt_clr *clr, nt_instance holder, const char *path)
{
    while (holder.type) {
        size_t length = strcspn(path, ".");
        char name[LONGEST_NAME] = "";
        uint64_t value;

        memcpy(name, path, NT_MIN(length, sizeof(name) - 1));
        value = nt_value_of(clr, holder, nt_type_field(clr, holder.type, name));
        if (!path[length])
            return value;
        holder = nt_instance_at(clr, value);
        path += length + 1;
    }
    return 0;
}

bool nt_type_is(nt_clr *clr, const nt_type *type, const char *name)
{
    size_t length = strlen(name);

    for (; type; type = type->parent) {
        const char *own = nt_type_definition(clr, type);

        if (own && strncmp(own, name, length) == 0 &&
            (!own[length] || (own[length] == '`' && !strchr(own + length, '+'))))
            return true;
    }
    return false;
}

const char *nt_object_label(nt_clr *clr, uint64_t object)
{
    const nt_type *type = nt_type_of(clr, object);

    return type ? nt_type_label(clr, type) : NULL;
}

uint32_t nt_array_length(nt_clr *clr, uint64_t array)
{
    const nt_type *type = nt_type_of(clr, array);

    return type && type->has_references && type->element_size == WORD_SIZE
               ? (uint32_t)nt_peek(clr, array + WORD_SIZE, 4)
               : 0;
}

uint64_t nt_array_item(nt_clr *clr, uint64_t array, uint32_t index)
{
    return nt_peek_word(clr, array + ARRAY_ITEMS + (uint64_t)index * WORD_SIZE);
}

void nt_buf_add_managed_name(nt_buf *out, nt_clr *clr, uint64_t string)
{
    uint16_t units[LONGEST_NAME];
    size_t count = (size_t)NT_MIN(nt_read_field(clr, string, "_stringLength"), NT_COUNT(units));

    for (size_t i = 0; i < count; i++)
        units[i] = (uint16_t)nt_peek(clr, string + STRING_TEXT + 2 * i, 2);
    nt_buf_add_from_utf16(out, units, count);
}

typedef struct {
    nt_clr *clr;
    nt_map seen;
    uint64_t *queue;
    size_t count, capacity;
    size_t budget; /* words that may yet be read */
} nearby;

static void add_references(nearby *self, uint64_t start, uint64_t count)
{
    for (uint64_t i = 0; i < count && self->budget && self->count < MOST_NEARBY; i++) {
        uint64_t object = nt_peek_word(self->clr, start + i * WORD_SIZE);

        self->budget--;
        if (object && !(*nt_map_at(&self->seen, object))++)
            NT_APPEND(self->queue, self->count, self->capacity, object);
    }
}

/* For an array of structs the count of runs is negative, and they repeat for each item. */
static void add_referents(nearby *self, uint64_t object, const nt_type *type)
{
    nt_clr *clr = self->clr;
    uint64_t top = type->table - WORD_SIZE, at = object + nt_peek_word(clr, top - WORD_SIZE);
    uint64_t items = type->element_size ? nt_peek(clr, object + WORD_SIZE, 4) : 0;
    uint64_t runs = count_runs(clr, type), end;

    for (uint64_t i = 0; runs <= MOST_SERIES && i < runs; i++) {
        uint64_t start = run_at(clr, type, i, type->base_size + items * type->element_size, &end);

        add_references(self, object + start, (end - start) / WORD_SIZE);
    }
    runs = -runs;
    for (uint64_t i = 0; runs <= MOST_SERIES && i < NT_MIN(items, MOST_NEARBY) * runs; i++) {
        uint64_t run = nt_peek_word(clr, top - (2 + i % runs) * WORD_SIZE);

        if (!self->budget)
            break;
        self->budget--;
        add_references(self, at, (uint32_t)run);
        at += (uint64_t)(uint32_t)run * WORD_SIZE + (run >> 32);
    }
}

void nt_visit_nearby(nt_clr *clr, uint64_t root, nt_object_visitor *visit, void *context)
{
    nearby self = {clr, .budget = (size_t)MOST_NEARBY * 16};
    size_t next = 0;

    NT_APPEND(self.queue, self.count, self.capacity, root);
    for (int step = 0; step < MOST_STEPS; step++) {
        for (size_t end = self.count; next < end; next++) {
            uint64_t object = self.queue[next];
            const nt_type *type = nt_type_of(clr, object);

            if (type && type->has_references && visit(context, object, type))
                add_referents(&self, object, type);
        }
    }
    nt_map_free(&self.seen);
    free(self.queue);
}

static void add_items(nt_clr *clr, uint64_t array, nt_addresses *found)
{
    uint32_t length = nt_array_length(clr, array);

    for (uint32_t i = 0; i < length && found->count < MOST_STATICS; i++)
        NT_APPEND(found->items, found->count, found->capacity, nt_array_item(clr, array, i));
}

/* A thread has an array of them for each type, and on .NET 8 for each module. */
void nt_thread_statics(nt_clr *clr, uint64_t record, nt_addresses *found)
{
    uint64_t place = record + nt_layout_of(clr)->thread_statics;
    uint64_t table = record ? nt_peek_word(clr, place) : 0;
    uint64_t types = nt_peek_word(clr, table + WORD_SIZE);
    bool is_by_module = nt_clr_major(clr) == 8;
    uint64_t count =
        is_by_module ? nt_peek_word(clr, place + WORD_SIZE) : nt_array_length(clr, types);

    for (uint32_t i = 0; table && i < NT_MIN(count, MOST_STATICS); i++) {
        uint64_t module = nt_peek_word(clr, table + (uint64_t)i * WORD_SIZE);

        add_items(clr,
                  is_by_module
                      ? nt_peek_word(clr, nt_peek_word(clr, module + UINT64_C(2) * WORD_SIZE))
                      : nt_array_item(clr, types, i),
                  found);
    }
}
