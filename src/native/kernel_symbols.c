#include "ntrace/native/kernel_symbols.h"

#include <string.h>

#include "ntrace/os/file.h"

#define MADE_UP_START UINT64_C(0xFFFF800000000000)

enum {
    MADE_UP_SIZE = 16,
    READS_AT_ONCE = 32, /* of a page each */
    READ_SIZE = 4096,
    MOST_SYMBOLS = 1 << 19,
    LARGEST_FUNCTION = 1 << 20
};

typedef struct {
    uint64_t start;
    uint32_t name;     /* its offset in `names` */
    uint32_t function; /* its index in `functions` plus 1, once it has been asked for */
} symbol;

struct nt_kernel_symbols {
    uv_file file; /* below 0 once it has been read */
    nt_buf unparsed, names;
    symbol *items; /* by address */
    size_t count, capacity;
    nt_native_function **functions;
    size_t function_count, function_capacity;
};

static void add_symbol(nt_kernel_symbols *symbols, uint64_t start, const char *name)
{
    NT_APPEND(symbols->items, symbols->count, symbols->capacity,
              (symbol){start, (uint32_t)symbols->names.length});
    nt_buf_add(&symbols->names, name, strcspn(name, "\t\n")); /* a module may follow */
    nt_buf_putc(&symbols->names, '\0');
}

nt_kernel_symbols *nt_kernel_symbols_new(const char *path)
{
    nt_kernel_symbols *symbols = nt_alloc(1, sizeof(*symbols));

    symbols->file = nt_file_open(path, UV_FS_O_RDONLY);
    return symbols;
}

void nt_kernel_symbols_free(nt_kernel_symbols *symbols)
{
    if (!symbols)
        return;
    nt_file_close(symbols->file);
    for (size_t i = 0; i < symbols->function_count; i++) {
        free(symbols->functions[i]->name);
        free(symbols->functions[i]);
    }
    nt_buf_free(&symbols->unparsed);
    nt_buf_free(&symbols->names);
    free(symbols->functions);
    free(symbols->items);
    free(symbols);
}

/* "ffffffff81000000 T name". Addresses that this user may not see are 0. */
static void parse_line(nt_kernel_symbols *symbols, const char *line)
{
    char *rest;
    uint64_t start = strtoull(line, &rest, 16);
    bool is_code = rest[0] == ' ' && rest[1] && strchr("tTwW", rest[1]) && rest[2] == ' ';

    /* Those with this prefix are the padding before each function. */
    if (start && is_code && symbols->count < MOST_SYMBOLS && !nt_skip_prefix(rest + 3, "__pfx_"))
        add_symbol(symbols, start, rest + 3);
}

static bool read_more(nt_kernel_symbols *symbols)
{
    nt_buf *text = &symbols->unparsed;
    int64_t got = nt_file_read(symbols->file, nt_buf_reserve(text, READ_SIZE), READ_SIZE, NT_HERE);
    char *line = text->data;

    nt_buf_resize(text, text->length + (size_t)NT_MAX(got, 0));
    for (char *end; (end = strchr(line, '\n')) != NULL; line = end + 1)
        parse_line(symbols, line);
    nt_buf_consume(text, (size_t)(line - text->data));
    return got > 0;
}

static int by_start(const void *left, const void *right)
{
    const symbol *a = left, *b = right;

    return a->start != b->start ? NT_COMPARE(a->start, b->start) : NT_COMPARE(a->name, b->name);
}

bool nt_kernel_symbols_load(nt_kernel_symbols *symbols)
{
    for (int i = 0; i < READS_AT_ONCE && symbols->file >= 0; i++) {
        if (!read_more(symbols)) {
            nt_file_close(symbols->file);
            symbols->file = -1;
            NT_SORT(symbols->items, symbols->count, by_start);
        }
    }
    return symbols->file < 0;
}

static symbol *symbol_at(const nt_kernel_symbols *symbols, uint64_t address)
{
    size_t above = 0;

    NT_SKIP_WHILE(above, symbols->count, symbols->items[above].start <= address);
    if (!above || address - symbols->items[above - 1].start >= LARGEST_FUNCTION)
        return NULL;
    return &symbols->items[above - 1];
}

const nt_native_function *nt_kernel_function(nt_kernel_symbols *symbols, uint64_t address)
{
    static char no_name[] = "unknown";
    static const nt_native_function unknown = {MADE_UP_START, MADE_UP_SIZE, true, no_name,
                                               "kernel"};
    symbol *found = symbols ? symbol_at(symbols, address) : NULL;

    if (!found)
        return &unknown;
    if (!found->function) {
        nt_native_function *function = nt_alloc(1, sizeof(*function));

        *function = (nt_native_function){
            MADE_UP_START + (symbols->function_count + 1) * MADE_UP_SIZE, MADE_UP_SIZE, true,
            nt_strdup(symbols->names.data + found->name), "kernel"};
        NT_APPEND(symbols->functions, symbols->function_count, symbols->function_capacity,
                  function);
        found->function = (uint32_t)symbols->function_count;
    }
    return symbols->functions[found->function - 1];
}
