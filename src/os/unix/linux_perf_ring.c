/* Reads the records that the kernel's sampler leaves in its buffers. */
#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "linux_perf.h"

enum {
    HEAD_AT = 1024, /* in the page of controls */
    TAIL_AT = 1032,
    HEADER_SIZE = 8,
    IDENTITY_SIZE = 24, /* process, thread, time and event: first in a sample, last in the rest */
    LARGEST_RECORD = 1 << 16,
    RECORD_LOST = 2,
    RECORD_EXIT = 4,
    RECORD_SAMPLE = 9,
    RECORD_MMAP2 = 10,
    REGISTERS_64_BIT = 2,
    MOST_THREADS = 4096 /* that a ring remembers */
};

/* In a call chain, these announce the frames that follow. */
#define CONTEXT_KERNEL ((uint64_t)-128)
#define CONTEXT_USER ((uint64_t)-512)

typedef struct {
    uint32_t type;
    uint16_t misc, size;
} record_header;

static size_t page_size(void)
{
    return (size_t)sysconf(_SC_PAGESIZE);
}

static uint64_t *control(const nt_perf_ring *ring, size_t offset)
{
    return (uint64_t *)(void *)(ring->page + offset);
}

int nt_perf_ring_map(nt_perf_ring *ring, size_t size)
{
    void *page = mmap(NULL, page_size() + size, PROT_READ | PROT_WRITE, MAP_SHARED, ring->owner, 0);

    if (page == MAP_FAILED)
        return errno;
    /* The copies of the target's stacks must not get into a core file of ours. */
    madvise(page, page_size() + size, MADV_DONTDUMP);
    ring->page = page;
    ring->data = ring->page + page_size();
    ring->size = size;
    return 0;
}

void nt_perf_ring_unmap(nt_perf_ring *ring)
{
    if (ring->page)
        munmap(ring->page, page_size() + ring->size);
    nt_map_free(&ring->samplers);
}

/* Records and their words are aligned to 8 bytes, so a word never wraps around. */
static const uint8_t *word_at(const nt_perf_ring *ring, size_t offset)
{
    return ring->data + ((ring->tail + offset) & (ring->size - 1));
}

static record_header header_at_tail(const nt_perf_ring *ring)
{
    record_header header;

    memcpy(&header, word_at(ring, 0), sizeof(header));
    return header;
}

static void find_next_time(nt_perf_ring *ring)
{
    record_header header;
    size_t identity;

    ring->next_time = UINT64_MAX;
    if (ring->tail == ring->head)
        return;
    header = header_at_tail(ring);
    identity = header.type == RECORD_SAMPLE ? HEADER_SIZE : (size_t)header.size - IDENTITY_SIZE;
    memcpy(&ring->next_time, word_at(ring, identity + 8), sizeof(ring->next_time));
}

static void take_chain(nt_cursor *body, nt_thread_context *state)
{
    uint64_t count = nt_take_u64(body);
    const uint64_t *entries = (const void *)nt_take(body, count * 8);
    size_t *depth = NULL;

    for (size_t i = 0; entries && i < count; i++) {
        if (entries[i] == CONTEXT_KERNEL) {
            state->kernel_frames = &entries[i + 1];
            depth = &state->kernel_depth;
        } else if (entries[i] == CONTEXT_USER) {
            state->chain = &entries[i + 1];
            depth = &state->chain_depth;
        } else if (depth) {
            ++*depth;
        }
    }
}

static void take_registers(nt_cursor *body, nt_thread_context *state)
{
    /* The kernel's order on x64. On arm64 it is DWARF's. */
    static const uint8_t x64[] = {0, 3, 2,  1,  4,  5,  6,  7, NT_REGISTER_PC,
                                  8, 9, 10, 11, 12, 13, 14, 15};
    size_t count = state->machine == NT_MACHINE_X64 ? NT_COUNT(x64) : NT_REGISTER_COUNT;
    uint64_t abi = nt_take_u64(body);

    for (size_t i = 0; abi && i < count; i++) {
        uint64_t value = nt_take_u64(body);

        if (abi == REGISTERS_64_BIT)
            state->registers[state->machine == NT_MACHINE_X64 ? x64[i] : i] = value;
    }
}

static void take_state(nt_cursor *body, nt_thread_context *state)
{
    nt_cursor room;

    state->machine = NT_PERF_MACHINE;
    take_chain(body, state);
    take_registers(body, state);
    room = nt_take_cursor(body, nt_take_u64(body));
    state->stack = nt_take_cursor(&room, nt_cursor_left(&room) ? nt_take_u64(body) : 0);
}

static void take_mapping(nt_cursor *body, nt_mapping *mapping)
{
    mapping->start = nt_take_u64(body);
    mapping->end = mapping->start + nt_take_u64(body);
    mapping->offset = nt_take_u64(body);
    nt_take(body, 8); /* the device */
    mapping->inode = nt_take_u64(body);
    nt_take(body, 16); /* the inode's generation, the protection and the flags */
    mapping->path = (const char *)body->at;
    if (!memchr(body->at, 0, nt_cursor_left(body)))
        nt_cursor_fail(body);
}

/*
 * A thread that was born during the attach may both inherit an event and be given one. Only the
 * first of them to sample it on this CPU counts. Before Linux 5.13 that may be its parent
 * process's, so the choice is made anew once events have been closed.
 */
static bool is_its_sampler(nt_perf_ring *ring, const nt_perf_record *record, uint64_t event)
{
    bool has_expired = ring->samplers_expire && record->time > ring->samplers_expire;
    uint64_t *sampler;

    if (has_expired || ring->samplers.count > MOST_THREADS)
        nt_map_free(&ring->samplers);
    if (has_expired)
        ring->samplers_expire = 0;
    sampler = nt_map_at(&ring->samplers, (uint64_t)record->thread);
    if (!*sampler)
        *sampler = event;
    return *sampler == event;
}

/* False for a record that is of no use. */
static bool parse(nt_perf_ring *ring, uint32_t type, nt_cursor body, nt_perf_record *record)
{
    nt_cursor identity = body;

    nt_take(&identity, type == RECORD_SAMPLE ? 0 : nt_cursor_left(&body) - IDENTITY_SIZE);
    record->pid = (uv_pid_t)nt_take_u32(&identity);
    record->thread = (uv_pid_t)nt_take_u32(&identity);
    record->time = nt_take_u64(&identity);
    switch (type) {
    case RECORD_SAMPLE:
        record->kind = NT_PERF_SAMPLE;
        if (!is_its_sampler(ring, record, nt_take_u64(&identity)))
            return false;
        take_state(&identity, &record->state);
        break;
    case RECORD_MMAP2:
        record->kind = NT_PERF_MAPPING;
        nt_take(&body, 8);
        take_mapping(&body, &record->mapping);
        break;
    case RECORD_EXIT:
        record->kind = NT_PERF_THREAD_EXIT;
        break;
    case RECORD_LOST:
        record->kind = NT_PERF_LOSS;
        nt_take(&body, 8);
        record->lost = nt_take_u64(&body);
        ring->overflowed = true;
        break;
    default:
        return false;
    }
    return !body.failed && !identity.failed;
}

/* Its id may be given to a thread that has another sampler. */
static void forget_thread(nt_perf_ring *rings, size_t count, uv_pid_t thread)
{
    for (size_t i = 0; i < count; i++) {
        uint64_t *sampler = nt_map_find(&rings[i].samplers, (uint64_t)thread);

        if (sampler)
            *sampler = 0;
    }
}

/* The body of the record at the tail, which is put together in `spare` if it wraps around. */
static nt_cursor body_at_tail(const nt_perf_ring *ring, size_t size, uint64_t *spare)
{
    const uint8_t *start = word_at(ring, HEADER_SIZE);
    size_t before_end = (size_t)(ring->data + ring->size - start);

    if (size <= before_end)
        return nt_cursor_over(start, size);
    memcpy(spare, start, before_end);
    memcpy((uint8_t *)spare + before_end, ring->data, size - before_end);
    return nt_cursor_over(spare, size);
}

static void look_at_head(nt_perf_ring *ring)
{
    ring->head = __atomic_load_n(control(ring, HEAD_AT), __ATOMIC_ACQUIRE);
    ring->overflowed |= ring->size - (ring->head - ring->tail) < LARGEST_RECORD;
}

void nt_perf_rings_drain(nt_perf_ring *rings, size_t count, uint64_t until, nt_perf_visitor *visit,
                         void *context)
{
    uint64_t spare[LARGEST_RECORD / 8];

    for (size_t i = 0; i < count; i++) {
        look_at_head(&rings[i]);
        find_next_time(&rings[i]);
    }
    for (;;) {
        nt_perf_ring *ring = rings;
        nt_perf_record record = {0};
        record_header header;

        for (size_t i = 1; i < count; i++)
            if (rings[i].next_time < ring->next_time)
                ring = &rings[i];
        if (ring->next_time > until)
            return;
        header = header_at_tail(ring);
        if (parse(ring, header.type, body_at_tail(ring, (size_t)header.size - HEADER_SIZE, spare),
                  &record))
            visit(context, &record);
        if (header.type == RECORD_EXIT)
            forget_thread(rings, count, record.thread);
        look_at_head(ring);
        ring->tail += header.size;
        __atomic_store_n(control(ring, TAIL_AT), ring->tail, __ATOMIC_RELEASE);
        find_next_time(ring);
    }
}
