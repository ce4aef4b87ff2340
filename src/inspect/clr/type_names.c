/* From a type to its names, and back. */
#include <string.h>

#include "reader.h"

enum {
    IS_VECTOR = 0x20000, /* in an array's flags: it has one dimension, which begins at 0 */
    IS_TYPE_DESC = 2,    /* in a handle */
    VECTOR_SIZE = 24,    /* other arrays have two more numbers for each dimension */
    MOST_DIMENSIONS = 32,
    MOST_DEPTH = 64,
    LONGEST_TYPE = 16384
};

const char *nt_type_definition(nt_clr *clr, const nt_type *type)
{
    const nt_clr_type *whole = nt_whole_type(type);
    const void *known;
    nt_buf name = {0};

    if (!type || !nt_token_row(whole->token))
        return "";
    if (nt_recall(clr, NT_KNOWN_DEFINITIONS, type->table, &known))
        return known;
    nt_buf_add_type_path(&name, nt_metadata_at(clr, whole->module), whole->token);
    return nt_remember(clr, NT_KNOWN_DEFINITIONS, type->table, nt_clr_keep_text(clr, &name));
}

typedef struct {
    nt_clr *clr;
    nt_buf *out;
    bool is_label;
    unsigned depth;
} speller;

static void spell(speller *self, uint64_t handle);

/* Spells up to `count` arguments from `first` on, and returns the index of the next. */
static size_t spell_arguments(speller *self, const nt_type *type, size_t first, size_t count)
{
    size_t next = first;
    uint64_t handle;

    for (; next - first < count && self->out->length < LONGEST_TYPE &&
           (handle = nt_argument_handle(self->clr, type, next));
         next++) {
        if (self->is_label)
            nt_buf_puts(self->out, next > first ? ", " : "<");
        else
            nt_buf_putc(self->out, next > first ? ',' : '[');
        spell(self, handle);
    }
    if (next > first)
        nt_buf_putc(self->out, self->is_label ? '>' : ']');
    return next;
}

/* Each of the types that it is nested in takes as many arguments as its name says. */
static void spell_label(speller *self, const nt_type *type)
{
    const char *at = nt_type_definition(self->clr, type);
    size_t argument = 0;

    for (const char *scan = at; *scan && !strchr("+<", *scan); scan++)
        at = *scan == '.' ? scan + 1 : at;
    while (*at) {
        char *end;

        if (*at == '`' && at[1] >= '1' && at[1] <= '9') {
            argument = spell_arguments(self, type, argument, strtoul(at + 1, &end, 10));
            at = end;
        } else {
            nt_buf_add(self->out, *at == '+' ? "." : at, 1);
            at++;
        }
    }
}

static void spell_array(speller *self, const nt_type *type)
{
    bool is_vector = nt_whole_type(type)->flags & IS_VECTOR;
    uint32_t rank = is_vector ? 1 : NT_MIN((type->base_size - VECTOR_SIZE) / 8, MOST_DIMENSIONS);

    spell(self, nt_argument_handle(self->clr, type, 0));
    nt_buf_puts(self->out, !is_vector && rank == 1 ? "[*" : "[");
    for (uint32_t i = 1; i < rank; i++)
        nt_buf_putc(self->out, ',');
    nt_buf_putc(self->out, ']');
}

static void spell_other(speller *self, uint64_t description)
{
    uint64_t element = nt_peek(self->clr, description, 1);

    if (element == NT_ELEMENT_POINTER)
        spell(self, nt_peek_word(self->clr, description + self->clr->at.pointer_target));
    nt_buf_putc(self->out, element == NT_ELEMENT_POINTER ? '*' : '?');
}

static void spell(speller *self, uint64_t handle)
{
    const nt_type *type = nt_type_at(self->clr, handle);

    if (self->depth++ >= MOST_DEPTH) {
        nt_buf_putc(self->out, '?');
    } else if (!type) {
        spell_other(self, handle - IS_TYPE_DESC);
    } else if (nt_is_array_type(type)) {
        spell_array(self, type);
    } else if (self->is_label) {
        spell_label(self, type);
    } else {
        nt_buf_puts(self->out, nt_type_definition(self->clr, type));
        spell_arguments(self, type, 0, SIZE_MAX);
    }
    self->depth--;
}

void nt_buf_add_runtime_type(nt_buf *out, nt_clr *clr, const nt_type *type)
{
    spell(&(speller){clr, out}, type->table);
}

const char *nt_type_label(nt_clr *clr, const nt_type *type)
{
    const void *known;
    nt_buf label = {0};

    if (!type)
        return "";
    if (nt_recall(clr, NT_KNOWN_LABELS, type->table, &known))
        return known;
    spell(&(speller){clr, &label, true}, type->table);
    return nt_remember(clr, NT_KNOWN_LABELS, type->table, nt_clr_keep_text(clr, &label));
}

/* Few of a module's types are loaded, so only their names are read. */
static const nt_type *search_module(nt_clr *clr, uint64_t module, const char *definition)
{
    const nt_metadata *metadata = nt_metadata_at(clr, module);
    const char *last = definition;

    for (const char *at = definition; *at; at++)
        last = *at == '.' || *at == '+' ? at + 1 : last;
    for (uint32_t row = 1; row <= metadata->tables[NT_TABLE_TYPE_DEF].rows; row++) {
        uint32_t token = nt_token(NT_TABLE_TYPE_DEF, row);
        uint64_t table = nt_module_lookup(clr, module + clr->at.module_types, token);

        if (table && strcmp(nt_metadata_string(metadata, token, NT_TYPE_NAME), last) == 0 &&
            strcmp(nt_type_definition(clr, nt_type_at(clr, table)), definition) == 0)
            return nt_type_at(clr, table);
    }
    return NULL;
}

const nt_type *nt_type_named(nt_clr *clr, uint64_t module, const char *definition)
{
    uint64_t both[] = {module, nt_intern_text(&clr->kept, definition)};
    uint32_t key = nt_intern(&clr->kept, both, sizeof(both));
    const void *known;

    if (nt_recall(clr, NT_KNOWN_NAMED_TYPES, key, &known))
        return known;
    return nt_remember(clr, NT_KNOWN_NAMED_TYPES, key, search_module(clr, module, definition));
}

const nt_type *nt_core_type(nt_clr *clr, const char *definition)
{
    return nt_type_named(clr, clr->core_module, definition);
}
