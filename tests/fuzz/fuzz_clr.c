/*
 * Inspects the live .NET process FUZZ_PID, with damage laid over what is read of its memory. The
 * process itself is not changed. tests/e2e/test_live_damage.py starts one, and makes up inputs.
 *
 * Few of a process's bytes matter, so a first look notes which are read, and by which line of ours.
 * An input is a list of wounds, each of which picks such a line and then one of its reads.
 * Some of its code is named too, first as it lives and then as if it had died.
 */
#include <stdio.h>
#include <string.h>

#include "../../src/inspect/clr/clr.h"
#include "fuzz.h"
#include "ntrace/export/inspection.h"
#include "ntrace/inspect/inspector.h"
#include "ntrace/inspect/namer.h"
#include "ntrace/inspect/steady.h"
#include "ntrace/os/mappings.h"
#include "ntrace/os/process_memory.h"

enum {
    MOST_WOUNDS = 64,
    MOST_PROBES = 64,
    DAMAGES_OPENING = 0xC0 /* in an input's first byte, so that the self-check meets the damage */
};

typedef struct {
    uint64_t address;
    size_t size;
} span;

typedef struct {
    span *reads;
    size_t count, capacity;
} read_site;

typedef struct {
    span at;
    uint64_t value;
    bool is_hole; /* nothing can be read there */
} wound;

static struct {
    uv_pid_t pid;
    nt_process_memory *memory;
    nt_inspector *inspector;
    nt_inspection whole;
    uint64_t probes[MOST_PROBES]; /* addresses in its code */
    size_t probe_count;
    bool plays_dead;

    bool is_noting;
    uv_mutex_t lock; /* several threads copy stacks */
    nt_map numbers;  /* of the sites, by their code's address */
    nt_map seen;
    read_site *sites;
    size_t site_count, site_capacity;

    wound wounds[MOST_WOUNDS];
    size_t wound_count;
} state;

/* The linker puts ours in the place of the real ones. */
uint64_t real_peek(nt_clr *, uint64_t, size_t) __asm__("__real_nt_peek");
uint64_t our_peek(nt_clr *, uint64_t, size_t) __asm__("__wrap_nt_peek");
size_t real_read(nt_process_memory *, uint64_t, void *,
                 size_t) __asm__("__real_nt_process_memory_read");
size_t our_read(nt_process_memory *, uint64_t, void *,
                size_t) __asm__("__wrap_nt_process_memory_read");
bool real_is_current(nt_process_memory *) __asm__("__real_nt_process_memory_is_current");
bool our_is_current(nt_process_memory *) __asm__("__wrap_nt_process_memory_is_current");
size_t real_remains(nt_clr *, uint64_t, void *, size_t) __asm__("__real_nt_read_remains");
size_t our_remains(nt_clr *, uint64_t, void *, size_t) __asm__("__wrap_nt_read_remains");

static void note(const void *caller, span read)
{
    uint64_t *number;
    read_site *site;

    if (!state.is_noting || !read.size || read.address <= UINT16_MAX)
        return;
    uv_mutex_lock(&state.lock);
    number = nt_map_at(&state.numbers, (uintptr_t)caller);
    if (!*number) {
        NT_APPEND(state.sites, state.site_count, state.site_capacity, (read_site){0});
        *number = state.site_count;
    }
    site = &state.sites[*number - 1];
    if (!(*nt_map_at(&state.seen, *number << 48 ^ read.address))++ || !site->count)
        NT_APPEND(site->reads, site->count, site->capacity, read);
    uv_mutex_unlock(&state.lock);
}

uint64_t our_peek(nt_clr *clr, uint64_t address, size_t size)
{
    note(__builtin_return_address(0), (span){address, size});
    return real_peek(clr, address, size);
}

/* Returns how many of the bytes are left. */
static size_t damage(uint64_t address, void *bytes, size_t size)
{
    for (const wound *w = state.wounds; w < state.wounds + state.wound_count; w++) {
        for (size_t i = 0; i < w->at.size; i++) {
            uint64_t offset = w->at.address + i - address;

            if (offset < size && w->is_hole)
                size = offset;
            else if (offset < size)
                ((uint8_t *)bytes)[offset] = (uint8_t)(w->value >> 8 * i);
        }
    }
    return size;
}

size_t our_read(nt_process_memory *memory, uint64_t address, void *bytes, size_t size)
{
    size = state.plays_dead ? 0 : real_read(memory, address, bytes, size);
    note(__builtin_return_address(0), (span){address, size});
    return damage(address, bytes, size);
}

bool our_is_current(nt_process_memory *memory)
{
    return !state.plays_dead && real_is_current(memory);
}

size_t our_remains(nt_clr *clr, uint64_t address, void *bytes, size_t size)
{
    size = real_remains(clr, address, bytes, size);
    note(__builtin_return_address(0), (span){address, size});
    return damage(address, bytes, size);
}

/* The core library's tables would take most of the time. */
static void probe_mapping(void *context, const nt_mapping *mapping)
{
    (void)context;
    if (!strstr(mapping->path, "doublemapper") && !strstr(mapping->path, "System.Collections"))
        return;
    for (uint64_t i = 1; i < 3 && state.probe_count < MOST_PROBES; i++)
        state.probes[state.probe_count++] =
            mapping->start + (mapping->end - mapping->start) * i / 3;
}

static void count_name(void *count, const nt_known_event *type, const nt_buf *payload)
{
    REQUIRE(type && payload->length);
    *(size_t *)count += type->kind == NT_EVENT_METHOD_RUNDOWN;
}

/* Returns how many methods it could name. */
static size_t name_code(bool plays_dead)
{
    nt_namer *namer = nt_namer_new(state.pid, "");
    size_t count = 0;
    nt_name_request request = {state.probes, .tell = count_name, .context = &count};

    nt_namer_name(namer, &request);
    state.plays_dead = plays_dead;
    request.count = state.probe_count;
    nt_namer_name(namer, &request);
    state.plays_dead = false;
    nt_namer_free(namer);
    return count;
}

/* At most a word. */
static span take_span(nt_cursor *input, const read_site *site)
{
    span read = site->reads[nt_take_u16(input) % site->count];

    if (read.size > 8)
        read = (span){read.address + nt_take_u32(input) % (read.size / 8) * 8, 8};
    return read;
}

static const read_site *take_site(nt_cursor *input)
{
    return &state.sites[nt_take_u16(input) % state.site_count];
}

static uint64_t value_at(span at)
{
    uint64_t value = 0;

    real_read(state.memory, at.address, &value, at.size);
    return value;
}

static wound take_wound(nt_cursor *input)
{
    const read_site *site = take_site(input);
    span at = take_span(input, site);
    uint8_t kind = nt_take_u8(input), amount = nt_take_u8(input);

    switch (kind % 10) {
    case 0:
        return (wound){at, .is_hole = true};
    case 1:
        return (wound){at, 0};
    case 2:
        return (wound){at, UINT64_MAX >> amount % 64};
    case 3:
        return (wound){at, value_at(at) ^ UINT64_C(1) << amount % (8 * at.size)};
    case 4:
        return (wound){at, value_at(at) + amount - 128};
    case 5: /* a pointer to the structure that it is in */
        return (wound){at, at.address - amount % 8 * UINT64_C(8)};
    case 6:
        return (wound){at, nt_take_u64(input)};
    case 7:
        return (wound){at, value_at(take_span(input, take_site(input)))};
    default: /* a value of the right kind, which makes cycles and confuses types */
        return (wound){at, value_at(take_span(input, site))};
    }
}

static void begin(void)
{
    const char *pid = getenv("FUZZ_PID");
    nt_error error;

    REQUIRE(pid && uv_mutex_init(&state.lock) == 0);
    state.pid = (uv_pid_t)strtol(pid, NULL, 10);
    state.is_noting = true;
    state.memory = nt_process_memory_open(state.pid, &error);
    state.inspector = nt_inspector_open(state.pid, &error);
    REQUIRE(state.inspector && nt_inspect(state.inspector, false, &state.whole, &error) == 0);
    nt_each_mapping(state.pid, NT_MAY_RUN, probe_mapping, NULL);
    name_code(false);
    REQUIRE(name_code(true));
    state.is_noting = false;
}

/* Whatever was read, it must make a text, and JSON that can be read back. */
static void show(const nt_inspection *inspection)
{
    nt_findings findings = nt_findings_of(inspection);
    nt_inspection again = {0};
    nt_strings lines = {0};
    nt_buf json = {0};

    nt_describe_inspection(&(nt_inspection_view){inspection, &findings, true}, &lines);
    nt_inspection_json(&json, inspection, &findings);
    REQUIRE(nt_inspection_parse(json.data, json.length, &again));
    puts(lines.items[0]);
    nt_inspection_free(&again);
    nt_buf_free(&json);
    nt_strings_free(&lines);
    nt_findings_free(&findings);
}

static void inspect(nt_inspector *inspector)
{
    nt_inspection inspection = {0};
    nt_error error;

    if (nt_inspect(inspector, false, &inspection, &error) != 0)
        return;
    inspection.name = nt_strdup("fuzzed");
    state.whole.time = 0; /* long enough ago to confirm any finding */
    nt_carry_steady(&state.whole, &inspection);
    show(&inspection);
    nt_inspection_free(&inspection);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    nt_cursor input = nt_cursor_over(data, size);
    bool damages_opening = nt_take_u8(&input) >= DAMAGES_OPENING;
    nt_inspector *fresh;
    nt_error error;

    if (!state.inspector)
        begin();
    /* An inspector remembers types and code, so each input gets a new one. */
    state.wound_count = 0;
    fresh = damages_opening ? NULL : nt_inspector_open(state.pid, &error);
    while (state.wound_count < MOST_WOUNDS && nt_cursor_left(&input))
        state.wounds[state.wound_count++] = take_wound(&input);
    if (damages_opening)
        fresh = nt_inspector_open(state.pid, &error);
    if (fresh)
        inspect(fresh);
    else
        puts(error.text);
    nt_inspector_close(fresh);
    name_code(size && data[0] % 2);
    return 0;
}
