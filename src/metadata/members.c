#include "ntrace/metadata/members.h"

#include <inttypes.h>
#include <string.h>

enum {
    NESTED = 0, /* columns */
    ENCLOSING = 1,
    MOST_NESTING = 32,
    MOST_ATTRIBUTES = 1024, /* of an assembly */
    MOST_DIMENSIONS = 32,
    LONGEST_SIGNATURE = 16384, /* as text */
    IS_GENERIC = 0x10,
    NATIVE_VALUE = 0x3D, /* this and the next two: only in precompiled code's signatures */
    SHARED_ARGUMENT = 0x3E,
    IN_MODULE = 0x3F,
    SENTINEL = 0x41,
    PINNED = 0x45
};

static const struct {
    const char *keyword, *type;
    uint8_t size;
} elements[] = {
    [0x01] = {"void", "System.Void"},
    {"bool", "System.Boolean", 1},
    {"wchar", "System.Char", 2},
    {"int8", "System.SByte", 1},
    {"unsigned int8", "System.Byte", 1},
    {"int16", "System.Int16", 2},
    {"unsigned int16", "System.UInt16", 2},
    {"int32", "System.Int32", 4},
    {"unsigned int32", "System.UInt32", 4},
    {"int64", "System.Int64", 8},
    {"unsigned int64", "System.UInt64", 8},
    {"float32", "System.Single", 4},
    {"float64", "System.Double", 8},
    {"class System.String", "System.String", 8},
    [NT_ELEMENT_POINTER] = {.size = 8},
    [NT_ELEMENT_BY_REFERENCE] = {.size = 8},
    [NT_ELEMENT_CLASS] = {.size = 8},
    [0x16] = {"refany", "System.TypedReference"},
    [0x18] = {"int", "System.IntPtr", 8},
    {"unsigned int", "System.UIntPtr", 8},
    [NT_ELEMENT_FUNCTION] = {.size = 8},
    {"class System.Object", "System.Object", 8},
};

const char *nt_element_type(unsigned element)
{
    return element < NT_COUNT(elements) ? elements[element].type : NULL;
}

uint8_t nt_element_size(unsigned element)
{
    return element < NT_COUNT(elements) ? elements[element].size : 0;
}

static void add_type_name(nt_buf *out, const nt_metadata *metadata, uint32_t type)
{
    const char *space = nt_metadata_string(metadata, type, NT_TYPE_NAMESPACE);

    nt_buf_puts(out, space);
    nt_buf_puts(out, *space ? "." : "");
    nt_buf_puts(out, nt_metadata_string(metadata, type, NT_TYPE_NAME));
}

const char *nt_metadata_type_name(const nt_metadata *metadata, uint32_t type, nt_buf *name)
{
    nt_buf_resize(name, 0);
    add_type_name(name, metadata, type);
    return nt_buf_text(name);
}

uint32_t nt_metadata_outer_type(const nt_metadata *metadata, uint32_t type)
{
    uint32_t first = nt_token(NT_TABLE_NESTING, 1);
    uint32_t scope = nt_metadata_cell(metadata, type, NT_TYPE_SCOPE);
    size_t at = 0;

    if (nt_token_table(type) == NT_TABLE_TYPE_REF)
        return nt_token_table(scope) == NT_TABLE_TYPE_REF ? scope : 0;
    if ((nt_metadata_cell(metadata, type, NT_TYPE_FLAGS) & 7) < 2)
        return 0;
    NT_SKIP_WHILE(at, metadata->tables[NT_TABLE_NESTING].rows,
                  nt_metadata_cell(metadata, first + (uint32_t)at, NESTED) < type);
    return nt_metadata_cell(metadata, first + (uint32_t)at, ENCLOSING);
}

void nt_buf_add_type_path(nt_buf *out, const nt_metadata *metadata, uint32_t type)
{
    uint32_t path[MOST_NESTING];
    size_t depth = 0;
    nt_buf name = {0};

    for (; type && depth < MOST_NESTING; type = nt_metadata_outer_type(metadata, type))
        path[depth++] = type;
    while (depth--) {
        for (const char *at = nt_metadata_type_name(metadata, path[depth], &name); *at; at++) {
            if (strchr(",[]&*+\\", *at))
                nt_buf_putc(out, '\\');
            nt_buf_putc(out, *at);
        }
        nt_buf_puts(out, depth ? "+" : "");
    }
    nt_buf_free(&name);
}

/* A type's methods run from its first up to the next type's first. */
static uint32_t first_method(const nt_metadata *metadata, uint32_t type)
{
    uint32_t first = nt_metadata_cell(metadata, type, NT_TYPE_FIRST_METHOD);
    uint32_t end = nt_token(NT_TABLE_METHOD_DEF, metadata->tables[NT_TABLE_METHOD_DEF].rows + 1);

    return first && first < end ? first : end;
}

uint32_t nt_metadata_owner(const nt_metadata *metadata, uint32_t member)
{
    size_t before = 0;

    if (nt_token_table(member) == NT_TABLE_MEMBER_REF)
        return nt_metadata_cell(metadata, member, NT_MEMBER_OWNER);
    NT_SKIP_WHILE(before, metadata->tables[NT_TABLE_TYPE_DEF].rows,
                  first_method(metadata, nt_token(NT_TABLE_TYPE_DEF, (uint32_t)before + 1)) <=
                      member);
    return nt_token(NT_TABLE_TYPE_DEF, (uint32_t)before);
}

uint32_t nt_metadata_method(const nt_metadata *metadata, uint32_t type, const char *name)
{
    uint32_t end = first_method(metadata, type + 1);

    for (uint32_t method = first_method(metadata, type); method < end; method++)
        if (strcmp(nt_metadata_string(metadata, method, NT_METHOD_NAME), name) == 0)
            return method;
    return 0;
}

/* Attributes are sorted by their owner's row first, so the assembly's are among the first. */
nt_cursor nt_metadata_assembly_attribute(const nt_metadata *metadata, const char *type)
{
    nt_cursor value = nt_cursor_over(NULL, 0);
    nt_buf name = {0};

    for (uint32_t row = 1; row <= MOST_ATTRIBUTES && !nt_cursor_left(&value); row++) {
        uint32_t attribute = nt_token(NT_TABLE_ATTRIBUTE, row);
        uint32_t owner = nt_metadata_cell(metadata, attribute, NT_ATTRIBUTE_OWNER);
        uint32_t maker = nt_metadata_cell(metadata, attribute, NT_ATTRIBUTE_CONSTRUCTOR);

        if (nt_token_row(owner) != 1)
            break;
        if (nt_token_table(owner) == NT_TABLE_ASSEMBLY &&
            strcmp(nt_metadata_type_name(metadata, nt_metadata_owner(metadata, maker), &name),
                   type) == 0)
            value = nt_metadata_blob(metadata, attribute, NT_ATTRIBUTE_VALUE);
    }
    nt_buf_free(&name);
    nt_take(&value, 2);
    return value;
}

uint32_t nt_take_type_token(nt_cursor *signature)
{
    static const uint8_t tables[] = {NT_TABLE_TYPE_DEF, NT_TABLE_TYPE_REF, NT_TABLE_TYPE_SPEC, 0};
    uint32_t coded = nt_take_compressed(signature);

    return nt_token(tables[coded & 3], nt_token_row(coded >> 2));
}

typedef struct {
    const nt_metadata *metadata;
    nt_cursor *from;
    nt_buf *out;
    size_t end; /* the length that `out` may reach */
    unsigned depth;
} printer;

static void print_type(printer *self);

static void print_list(printer *self, uint32_t count, const char brackets[2])
{
    nt_buf_putc(self->out, brackets[0]);
    for (uint32_t i = 0; i < count && !self->from->failed; i++) {
        nt_buf_puts(self->out, i ? "," : "");
        print_type(self);
    }
    nt_buf_putc(self->out, brackets[1]);
}

/* Prints the type that it returns, and gives the number of parameters. */
static uint32_t print_method_head(printer *self)
{
    uint32_t count;

    if (nt_take_u8(self->from) & IS_GENERIC)
        nt_take_compressed(self->from);
    count = nt_take_compressed(self->from);
    print_type(self);
    return count;
}

static void print_named(printer *self, const char *keyword)
{
    nt_buf_puts(self->out, keyword);
    add_type_name(self->out, self->metadata, nt_take_type_token(self->from));
}

static void print_shape(printer *self)
{
    uint32_t rank = nt_take_compressed(self->from);

    for (int list = 0; list < 2; list++) /* the sizes, and the lower bounds */
        for (uint32_t left = nt_take_compressed(self->from); left && !self->from->failed; left--)
            nt_take_compressed(self->from);
    nt_buf_putc(self->out, '[');
    for (uint32_t i = 1; i < NT_MIN(rank, MOST_DIMENSIONS); i++)
        nt_buf_putc(self->out, ',');
    nt_buf_putc(self->out, ']');
}

static void print_element(printer *self, uint8_t element)
{
    switch (element) {
    case NT_ELEMENT_VALUE:
    case NT_ELEMENT_CLASS:
        print_named(self, element == NT_ELEMENT_VALUE ? "value class " : "class ");
        break;
    case NT_ELEMENT_REQUIRED:
    case NT_ELEMENT_OPTIONAL:
        print_named(self,
                    element == NT_ELEMENT_REQUIRED ? "required_modifier " : "optional_modifier ");
        nt_buf_putc(self->out, ' ');
        print_type(self);
        break;
    case NT_ELEMENT_TYPE_PARAMETER:
    case NT_ELEMENT_METHOD_PARAMETER:
        nt_buf_printf(self->out, "%s%" PRIu32, element == NT_ELEMENT_TYPE_PARAMETER ? "!" : "!!",
                      nt_take_compressed(self->from));
        break;
    case NT_ELEMENT_POINTER:
    case NT_ELEMENT_BY_REFERENCE:
    case NT_ELEMENT_VECTOR:
        print_type(self);
        nt_buf_puts(self->out, element == NT_ELEMENT_VECTOR    ? "[]"
                               : element == NT_ELEMENT_POINTER ? "*"
                                                               : "&");
        break;
    case NT_ELEMENT_ARRAY:
        print_type(self);
        print_shape(self);
        break;
    case NT_ELEMENT_GENERIC:
        print_type(self);
        print_list(self, nt_take_compressed(self->from), "<>");
        break;
    case NT_ELEMENT_FUNCTION:
        nt_buf_puts(self->out, "fnptr ");
        print_list(self, print_method_head(self), "()");
        break;
    case NT_ELEMENT_HANDLE:
        nt_buf_printf(self->out, "pMT: 0x%" PRIx64, nt_take_u64(self->from));
        break;
    case SENTINEL:
    case PINNED:
    case NATIVE_VALUE:
        print_type(self);
        break;
    case IN_MODULE:
        nt_take_compressed(self->from);
        print_type(self);
        break;
    case SHARED_ARGUMENT:
        nt_buf_puts(self->out, "System.__Canon");
        break;
    default:
        nt_cursor_fail(self->from);
    }
}

static void print_type(printer *self)
{
    uint8_t element = nt_take_u8(self->from);

    if (self->depth++ >= MOST_NESTING || self->out->length > self->end)
        nt_cursor_fail(self->from);
    else if (nt_element_type(element))
        nt_buf_puts(self->out, elements[element].keyword);
    else
        print_element(self, element);
    self->depth--;
}

void nt_skip_type(nt_cursor *signature)
{
    static const nt_metadata nothing;
    nt_buf text = {0};

    print_type(&(printer){&nothing, signature, &text, LONGEST_SIGNATURE});
    nt_buf_free(&text);
}

void nt_buf_add_parameters(nt_buf *out, const nt_metadata *metadata, nt_cursor signature)
{
    size_t start = out->length;
    printer self = {metadata, &signature, out, start + LONGEST_SIGNATURE};
    uint32_t count = print_method_head(&self);

    nt_buf_resize(out, start);
    print_list(&self, count, "()");
}
