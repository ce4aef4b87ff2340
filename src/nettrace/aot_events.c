#include "ntrace/nettrace/aot_events.h"

#include <ctype.h>
#include <string.h>

#include "ntrace/metadata/assembly.h"
#include "ntrace/nettrace/payload.h"
#include "ntrace/os/file.h"

enum {
    FLAG_JITTED = 8 /* TraceEvent looks for the name of any other method in a PDB */
};

/*
 * A symbol is ASSEMBLY_NAMESPACE_TYPE__METHOD, so where the assembly's name ends cannot be told.
 * The framework's get the name of their family, and all others that of the program.
 */
static const struct {
    const char *prefix, *module;
} families[] = {
    {"S_P_CoreLib_", "System.Private.CoreLib.dll"},
    {"S_P_", "System.Private.dll"},
    {"System_", "System.dll"},
    {"Microsoft_AspNetCore_", "Microsoft.AspNetCore.dll"},
    {"Microsoft_Extensions_", "Microsoft.Extensions.dll"},
};

typedef struct {
    const nt_aot_program *program;
    const nt_consumer *consumer;
    char *own_prefix;
    nt_buf payload;
} rundown;

/* Sends self->payload, and empties it. */
static void send_event(rundown *self, nt_event_kind kind)
{
    nt_event_type type = {kind, .version = 1, .pointer_size = 8, .is_rundown = true};
    nt_event event = {&type, .payload = (const uint8_t *)self->payload.data,
                      .payload_size = (uint32_t)self->payload.length};

    self->consumer->event(self->consumer->context, &event);
    nt_buf_resize(&self->payload, 0);
}

/* A family's number, or one past the last for the program itself. */
static uint64_t module_id(const rundown *self, size_t family)
{
    return self->program->start + family;
}

static void send_module(rundown *self, size_t family)
{
    nt_buf_u64(&self->payload, module_id(self, family));
    nt_buf_u64(&self->payload, 0); /* its assembly */
    nt_buf_u64(&self->payload, 0); /* its flags, and a reserved field */
    nt_buf_add_as_utf16(&self->payload, family < NT_COUNT(families) ? families[family].module
                                                                    : self->program->path);
    nt_buf_add_as_utf16(&self->payload, "");
    nt_buf_u16(&self->payload, 0);
    send_event(self, NT_EVENT_MODULE);
}

/* Returns the first two underscores in a row that are not among generic arguments, or NULL. */
static const char *find_end_of_type(const char *symbol)
{
    int depth = 0;

    for (const char *at = symbol; *at; at++) {
        depth += (*at == '<') - (*at == '>');
        if (!depth && at[0] == '_' && at[1] == '_')
            return at;
    }
    return NULL;
}

/* The framework has no underscore in a type's name: "A_List_1<Int32>" was "A.List`1[Int32]". */
static void restore_punctuation(char *type)
{
    for (char *at = type; *at; at++) {
        if (*at == '_')
            *at = isdigit((unsigned char)at[1]) ? '`' : '.';
        else if (*at == '<' || *at == '>')
            *at = *at == '<' ? '[' : ']';
    }
}

static bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static void send_method(void *context, uint64_t start, uint32_t size, const char *symbol)
{
    rundown *self = context;
    const char *end = find_end_of_type(symbol), *prefix, *name;
    size_t family = 0;
    char *type;

    /* A symbol without a type, such as RhThrowEx, is one of the core library's. */
    if (end && end > symbol)
        while (family < NT_COUNT(families) && !starts_with(symbol, families[family].prefix))
            family++;
    else
        end = symbol;
    name = end > symbol ? end + 2 : symbol;
    prefix = family < NT_COUNT(families) ? families[family].prefix : self->own_prefix;
    if (starts_with(symbol, prefix) && symbol + strlen(prefix) < end)
        symbol += strlen(prefix);
    type = nt_strndup(symbol, (size_t)(end - symbol));
    if (family < NT_COUNT(families))
        restore_punctuation(type);
    nt_buf_u64(&self->payload, start); /* as its id */
    nt_buf_u64(&self->payload, module_id(self, family));
    nt_buf_u64(&self->payload, start);
    nt_buf_u32(&self->payload, size);
    nt_buf_u32(&self->payload, 0); /* its token */
    nt_buf_u32(&self->payload, FLAG_JITTED);
    nt_buf_add_as_utf16(&self->payload, type);
    nt_buf_add_as_utf16(&self->payload, name);
    nt_buf_add_as_utf16(&self->payload, "");
    send_event(self, NT_EVENT_METHOD_RUNDOWN);
    free(type);
}

bool nt_aot_rundown(const nt_aot_program *program, const char *root, const uint64_t *addresses,
                    size_t count, const nt_consumer *consumer)
{
    static const char *const endings[] = {".dbg", ""};
    rundown self = {program, consumer, nt_format("%s_", nt_path_name(program->path))};
    bool found = false;

    for (char *at = self.own_prefix; *at; at++)
        *at = isalnum((unsigned char)*at) ? *at : '_';
    for (size_t i = 0; i < NT_COUNT(endings) && !found; i++) {
        char *path = nt_format("%s%s", program->path, endings[i]);
        char *local = nt_local_file(root, path);

        found = local && nt_aot_visit_methods(program, local, addresses, count, send_method, &self);
        free(local);
        free(path);
    }
    for (size_t family = 0; found && family <= NT_COUNT(families); family++)
        send_module(&self, family);
    free(self.own_prefix);
    nt_buf_free(&self.payload);
    return found;
}
