#include "types.h"

#include <inttypes.h>
#include <string.h>

#include "flaws.h"
#include "masking.h"
#include "ntrace/base/units.h"
#include "ntrace/nettrace/catalog.h"
#include "ntrace/nettrace/framing.h"
#include "ntrace/nettrace/own_events.h"

/* The three ways in which fields have been described. */
typedef enum {
    LAYOUT_4,
    LAYOUT_5,
    LAYOUT_6
} layout;

typedef struct {
    nt_types *types;
    nt_event_type type;
    nt_field *fields;
    size_t count, capacity;
    layout layout;
    bool strict;
    nt_buf text;
    const char *excess; /* what passed its limit, if anything did */
    int limit;
} type_parser;

static void exceed(type_parser *parser, nt_cursor *input, const char *what, int limit)
{
    parser->excess = what;
    parser->limit = limit;
    nt_cursor_fail(input);
}

/* Keeps parser->text, and empties it. */
static const char *keep_text(type_parser *parser)
{
    nt_pool *names = &parser->types->names;
    size_t before = names->count;
    uint32_t number = nt_intern_text(names, nt_buf_text(&parser->text));

    if (number == before)
        parser->types->memory += parser->text.length + 48;
    nt_buf_resize(&parser->text, 0);
    return nt_pool_text(names, number);
}

static const char *take_name(type_parser *parser, nt_cursor *input)
{
    nt_cursor utf8 = {0};
    nt_utf16 utf16 = {0};

    if (parser->layout == LAYOUT_6)
        utf8 = nt_take_vstr(input);
    else
        utf16 = nt_take_utf16(input);
    if (utf16.count > NT_MAX_NAME || (utf8.at && nt_cursor_left(&utf8) > NT_MAX_NAME))
        exceed(parser, input, "characters in a name", NT_MAX_NAME);
    else if (utf8.at)
        nt_buf_add_valid_utf8(&parser->text, (const char *)utf8.at, nt_cursor_left(&utf8));
    else
        nt_utf16_text(utf16, &parser->text);
    return keep_text(parser);
}

static size_t add_field(type_parser *parser, uint32_t type)
{
    NT_GROW(parser->fields, parser->count + 1, parser->capacity);
    parser->fields[parser->count] = (nt_field){.name = "", .type = type, .span = 1};
    return parser->count++;
}

static void take_fields(type_parser *parser, nt_cursor *input, int depth);

static bool has_elements(const type_parser *parser, uint32_t type)
{
    if (type == NT_FIELD_ARRAY)
        return parser->layout != LAYOUT_4;
    return parser->layout == LAYOUT_6 &&
           (type == NT_FIELD_FIXED_ARRAY || type == NT_FIELD_RELATIVE_ARRAY ||
            type == NT_FIELD_ABSOLUTE_ARRAY);
}

static size_t take_field_type(type_parser *parser, nt_cursor *input, int depth)
{
    uint32_t type = parser->layout == LAYOUT_6 ? nt_take_u8(input) : nt_take_u32(input);
    size_t at = add_field(parser, type < NT_FIELD_POINTER ? type : 0);

    if (parser->count > NT_MAX_FIELDS)
        exceed(parser, input, "fields", NT_MAX_FIELDS);
    else if (depth > NT_MAX_NESTING)
        exceed(parser, input, "levels of nesting", NT_MAX_NESTING);
    else if (parser->strict && parser->layout == LAYOUT_6 && nt_field_type_is_flawed(type))
        nt_cursor_fail(input);
    else if (type == NT_FIELD_STRUCT)
        take_fields(parser, input, depth + 1);
    else if (has_elements(parser, type))
        take_field_type(parser, input, depth + 1);
    if (type == NT_FIELD_FIXED_ARRAY && parser->layout == LAYOUT_6)
        parser->fields[at].length = nt_take_u16(input);
    parser->fields[at].span = (uint32_t)(parser->count - at);
    return at;
}

static void take_field(type_parser *parser, nt_cursor *input, int depth)
{
    const char *name;
    size_t at;

    if (parser->layout == LAYOUT_4) {
        at = take_field_type(parser, input, depth);
        name = take_name(parser, input);
    } else {
        uint32_t size = parser->layout == LAYOUT_6 ? nt_take_u16(input) : nt_take_u32(input) - 4;
        nt_cursor field = nt_take_cursor(input, size);

        name = take_name(parser, &field);
        at = take_field_type(parser, &field, depth);
        if (field.failed)
            nt_cursor_fail(input);
    }
    parser->fields[at].name = name;
}

static void take_fields(type_parser *parser, nt_cursor *input, int depth)
{
    uint32_t count = parser->layout == LAYOUT_6 ? nt_take_u16(input) : nt_take_u32(input);

    for (; count && !input->failed; count--)
        take_field(parser, input, depth);
}

/* An event whose fields are badly described is still an event, as it is to TraceEvent. */
static void take_fields_or_none(type_parser *parser, nt_cursor *input)
{
    parser->count = 0;
    take_fields(parser, input, 0);
    if (input->failed)
        parser->count = 0;
}

static void take_description_4(type_parser *parser, nt_cursor *record)
{
    nt_cursor rest;

    parser->type.keywords = nt_take_u64(record);
    parser->type.version = nt_take_u32(record);
    parser->type.level = nt_take_u32(record);
    rest = *record;
    if (parser->strict && nt_description_is_flawed(rest))
        nt_cursor_fail(record);
    take_fields_or_none(parser, &rest);
    parser->layout = LAYOUT_5;
    while (nt_cursor_left(&rest)) {
        uint32_t size = nt_take_u32(&rest);
        uint8_t tag = nt_take_u8(&rest);
        nt_cursor data = nt_take_cursor(&rest, size);

        if (tag == 1)
            parser->type.opcode = nt_take_u8(&data);
        else if (tag == 2)
            take_fields_or_none(parser, &data);
    }
}

static void take_description_6(type_parser *parser, nt_cursor *record)
{
    nt_cursor options;

    take_fields(parser, record, 0);
    options = nt_take_cursor(record, nt_take_u16(record));
    while (nt_cursor_left(&options)) {
        uint8_t option = nt_take_u8(&options);

        if (option == 1)
            parser->type.opcode = nt_take_u8(&options);
        else if (option == 3)
            parser->type.keywords = nt_take_u64(&options);
        else if (option >= 4 && option <= 6)
            for (int strings = option == 6 ? 2 : 1; strings; strings--)
                nt_take_vstr(&options);
        else if (option == 7)
            nt_take(&options, 16);
        else if (option == 8)
            parser->type.level = nt_take_u8(&options);
        else if (option == 9)
            parser->type.version = nt_take_u8(&options);
        else
            break;
    }
    if (parser->strict && (options.failed || nt_cursor_left(&options)))
        nt_cursor_fail(record);
}

static void add_known_fields(type_parser *parser, const char *list)
{
    nt_field field;

    while (nt_known_event_next_field(&list, &field, &parser->text)) {
        size_t at = add_field(parser, field.type);

        parser->fields[at].name = keep_text(parser);
    }
}

/* TraceEvent shows RequestStart, whose opcode is Start, as Request/Start. */
static const char *display_name(type_parser *parser)
{
    const nt_event_type *type = &parser->type;
    bool starts = type->opcode == 1 || (!type->opcode && nt_has_suffix(type->name, "Start"));
    bool stops = type->opcode == 2 || (!type->opcode && nt_has_suffix(type->name, "Stop"));
    const char *verb = starts ? "Start" : "Stop";
    size_t length = strlen(type->name);

    if (!starts && !stops)
        return type->name;
    if (nt_has_suffix(type->name, verb))
        length -= strlen(verb);
    if (!length)
        return type->name;
    nt_buf_printf(&parser->text, "%.*s/%s", (int)length, type->name, verb);
    return keep_text(parser);
}

/* The kinds of the events that describe their own fields. */
static nt_event_kind kind_of_described(const nt_event_type *type)
{
    static const struct {
        const char *provider;
        uint32_t id;
        nt_event_kind kind;
    } kinds[] = {
        {NT_TASK_PROVIDER, 10, NT_EVENT_TASK_WAIT_BEGIN},
        {NT_TASK_PROVIDER, 11, NT_EVENT_TASK_WAIT_END},
        {NT_HOSTING_PROVIDER, 3, NT_EVENT_REQUEST_START},
        {NT_HOSTING_PROVIDER, 4, NT_EVENT_REQUEST_STOP},
        {NT_HOSTING_PROVIDER, 6, NT_EVENT_SERVER_READY},
        {NT_UNIVERSAL_SYSTEM_PROVIDER, 0, NT_EVENT_UNIVERSAL_PROCESS},
        {NT_UNIVERSAL_SYSTEM_PROVIDER, 1, NT_EVENT_UNIVERSAL_PROCESS},
        {NT_UNIVERSAL_SYSTEM_PROVIDER, 2, NT_EVENT_UNIVERSAL_EXIT},
        {NT_UNIVERSAL_SYSTEM_PROVIDER, 3, NT_EVENT_UNIVERSAL_MAPPING},
        {NT_UNIVERSAL_SYSTEM_PROVIDER, 4, NT_EVENT_UNIVERSAL_SYMBOL},
    };

    if (strcmp(type->name, "EventCounters") == 0)
        return NT_EVENT_COUNTERS;
    if (strcmp(type->provider, NT_METRICS_PROVIDER) == 0)
        return NT_EVENT_INSTRUMENTS;
    if (strcmp(type->provider, NT_DIAGNOSTIC_PROVIDER) == 0)
        return NT_EVENT_DIAGNOSTIC;
    if (strcmp(type->provider, NT_NPGSQL_PROVIDER) == 0 && nt_skip_prefix(type->name, "Command"))
        return NT_EVENT_COMMAND;
    for (size_t i = 0; i < NT_COUNT(kinds); i++)
        if (type->id == kinds[i].id && strcmp(type->provider, kinds[i].provider) == 0)
            return kinds[i].kind;
    return NT_EVENT_OTHER;
}

/* The writer of `collect-linux` describes a text as one character. */
static void identify_universal(type_parser *parser, const nt_trace_header *header)
{
    nt_event_type *type = &parser->type;

    if (strcmp(type->provider, NT_UNIVERSAL_SYSTEM_PROVIDER) == 0)
        for (size_t i = 0; i < parser->count; i++)
            if (parser->fields[i].type == NT_FIELD_CHAR8)
                parser->fields[i].type = NT_FIELD_COUNTED_TEXT;
    if (strcmp(type->provider, NT_UNIVERSAL_EVENTS_PROVIDER) == 0 &&
        strcmp(type->name, "cpu") == 0) {
        type->kind = NT_EVENT_CPU_SAMPLE;
        type->sample_period =
            header->sample_period ? header->sample_period : (uint32_t)NT_MILLISECOND;
    }
}

static void identify(type_parser *parser)
{
    nt_event_type *type = &parser->type;
    const nt_known_event *known;

    if (type->id == NT_MANIFEST_ID && strcmp(type->provider, NT_OWN_PROVIDER) == 0)
        type->id = nt_own_event_type(NT_EVENT_CPU_SAMPLE)->id;
    known = nt_known_event_by_id(type->provider, type->id);
    type->is_rundown = strcmp(type->provider, NT_RUNDOWN_PROVIDER) == 0;
    type->self_described = parser->count || (*type->name && !known);
    if (known) {
        type->kind = known->kind;
        type->name = type->display_name = known->name;
        if (!parser->count)
            add_known_fields(parser, known->fields);
    } else if (*type->name) {
        type->display_name = display_name(parser);
    } else {
        nt_buf_printf(&parser->text, "EventID(%" PRIu32 ")", type->id);
        type->name = type->display_name = keep_text(parser);
    }
    if (!known)
        type->kind = kind_of_described(type);
    type->exposure = nt_exposure_of(type);
}

/* One allocation holds the type and its fields. */
static void store(type_parser *parser, nt_cursor definition)
{
    nt_types *types = parser->types;
    size_t size = sizeof(nt_event_type) + parser->count * sizeof(nt_field);
    nt_event_type *type = nt_alloc(1, size);

    *type = parser->type;
    if (parser->count)
        type->fields = memcpy(type + 1, parser->fields, parser->count * sizeof(nt_field));
    type->field_count = parser->count;
    type->definition_size = nt_cursor_left(&definition);
    type->index = nt_intern(&types->definitions, definition.at, type->definition_size);
    type->definition = (const uint8_t *)nt_pool_text(&types->definitions, type->index);
    NT_GROW(types->items, types->definitions.count, types->capacity);
    types->items[type->index] = type;
    types->memory += size + type->definition_size + 64;
}

static int parse(nt_types *types, const nt_trace_header *header, nt_cursor definition, bool strict,
                 nt_error *error)
{
    type_parser parser = {types, .layout = header->version < 6 ? LAYOUT_4 : LAYOUT_6,
                          .strict = strict};
    nt_cursor record = definition;
    int result = 0;

    parser.type.pointer_size = (uint8_t)header->pointer_size;
    parser.type.provider = take_name(&parser, &record);
    parser.type.id = header->version < 6 ? nt_take_u32(&record) : (uint32_t)nt_take_var(&record);
    parser.type.name = take_name(&parser, &record);
    (header->version < 6 ? take_description_4 : take_description_6)(&parser, &record);
    if (parser.excess) {
        result = nt_fail(error, NT_E_LIMIT, "an event's description passes the limit of %d %s",
                         parser.limit, parser.excess);
    } else if (record.failed) {
        result = nt_fail(error, NT_E_DAMAGED, "an event's description is malformed");
    } else {
        identify(&parser);
        identify_universal(&parser, header);
        store(&parser, definition);
    }
    free(parser.fields);
    nt_buf_free(&parser.text);
    return result;
}

int nt_types_define(nt_types *types, const nt_trace_header *header, nt_cursor record, bool strict,
                    nt_error *error)
{
    uint32_t id = header->version < 6 ? nt_take_u32(&record) : (uint32_t)nt_take_var(&record);
    uint32_t index = nt_pool_find(&types->definitions, record.at, nt_cursor_left(&record));

    if (types->memory + types->indexes.count * 4 * sizeof(nt_map_entry) > NT_MAX_METADATA)
        return nt_fail(error, NT_E_LIMIT, "its descriptions of events pass the limit of %d MB",
                       NT_MAX_METADATA >> 20);
    if (strict && (id > INT32_MAX || nt_types_find(types, id)))
        return nt_fail(error, NT_E_DAMAGED,
                       "a type of event has an id that is taken or impossible");
    if (index == NT_NOT_INTERNED) {
        index = (uint32_t)types->definitions.count;
        if (parse(types, header, record, strict, error))
            return -1;
    }
    *nt_map_at(&types->indexes, id) = index + 1;
    types->highest_id = NT_MAX(types->highest_id, id);
    return 0;
}

const nt_event_type *nt_types_find(const nt_types *types, uint32_t id)
{
    uint64_t index = nt_map_get(&types->indexes, id);

    return index ? types->items[index - 1] : NULL;
}

const nt_event_type *nt_types_override(nt_types *types, const nt_event_type *type,
                                       const nt_overrides *overrides)
{
    type_parser parser = {types, *type, (nt_field *)(types->items[type->index] + 1),
                          type->field_count};
    nt_event_type *changed = &parser.type;
    uint64_t key[5] = {UINT64_MAX, type->index}; /* no real definition begins so */
    uint32_t index;

    changed->opcode = overrides->has_opcode ? overrides->opcode : type->opcode;
    changed->keywords = overrides->has_keywords ? overrides->keywords : type->keywords;
    changed->level = overrides->has_level ? overrides->level : type->level;
    changed->version = overrides->has_version ? overrides->version : type->version;
    key[2] = changed->opcode;
    key[3] = changed->keywords;
    key[4] = (uint64_t)changed->level << 32 | changed->version;
    index = nt_pool_find(&types->definitions, key, sizeof(key));
    if (index != NT_NOT_INTERNED)
        return types->items[index];
    if (types->memory > NT_MAX_METADATA)
        return type;
    if (!nt_known_event_by_id(type->provider, type->id))
        changed->display_name = display_name(&parser);
    store(&parser, nt_cursor_over(key, sizeof(key)));
    nt_buf_free(&parser.text);
    return types->items[types->definitions.count - 1];
}

void nt_types_forget_ids(nt_types *types)
{
    nt_map_free(&types->indexes);
}

void nt_types_free(nt_types *types)
{
    for (size_t i = 0; i < types->definitions.count; i++)
        free(types->items[i]);
    free(types->items);
    nt_pool_free(&types->definitions);
    nt_pool_free(&types->names);
    nt_map_free(&types->indexes);
}
