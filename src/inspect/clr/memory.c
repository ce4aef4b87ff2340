#include <string.h>

#include "reader.h"

enum {
    PAGE = 4096,
    PAGES = 2048,
    WAYS = 4, /* the places that one page may have */
    LONGEST_TEXT = 4096,
    MOST_REMEMBERED = 1 << 18 /* of one kind */
};

/* Pages get their room in order, so a small look touches little memory. */
struct nt_page_cache {
    struct page {
        uint64_t number; /* 0 if the place is free */
        uint8_t *bytes;
        bool is_readable;
    } pages[PAGES];
    size_t used, turn;
    uint8_t room[PAGES][PAGE];
};

size_t nt_peek_bytes(nt_clr *clr, uint64_t address, void *bytes, size_t size)
{
    size_t got = clr->is_dead ? 0 : nt_process_memory_read(clr->memory, address, bytes, size);

    if (!got && clr->remains && !clr->is_dead)
        clr->is_dead = !nt_process_memory_is_current(clr->memory);
    return clr->is_dead ? nt_read_remains(clr, address, bytes, size) : got;
}

static const uint8_t *page_at(nt_clr *clr, uint64_t address)
{
    struct nt_page_cache *cache = clr->cache;
    uint64_t number = address / PAGE;
    struct page *set = &cache->pages[(number ^ number >> 9) % (PAGES / WAYS) * WAYS], *page = set;

    if (!number || address >> 56)
        return NULL;
    while (page < set + WAYS && page->number && page->number != number)
        page++;
    if (page == set + WAYS)
        page = set + cache->turn++ % WAYS;
    if (page->number != number) {
        *page = (struct page){number, page->bytes ? page->bytes : cache->room[cache->used++]};
        page->is_readable = nt_peek_bytes(clr, number * PAGE, page->bytes, PAGE) == PAGE;
    }
    return page->is_readable ? page->bytes : NULL;
}

bool nt_peek_into(nt_clr *clr, uint64_t address, void *bytes, size_t size)
{
    for (size_t done = 0, part; done < size; done += part) {
        const uint8_t *page = page_at(clr, address + done);
        size_t within = (address + done) % PAGE;

        if (!page) {
            memset(bytes, 0, size);
            return false;
        }
        part = NT_MIN(size - done, PAGE - within);
        memcpy((char *)bytes + done, page + within, part);
    }
    return true;
}

uint64_t nt_peek(nt_clr *clr, uint64_t address, size_t size)
{
    uint64_t value = 0;

    nt_peek_into(clr, address, &value, NT_MIN(size, sizeof(value)));
    return value;
}

nt_cursor nt_peek_buf(nt_clr *clr, uint64_t address, size_t size, nt_buf *buf)
{
    nt_buf_resize(buf, 0);
    nt_buf_resize(buf, nt_peek_into(clr, address, nt_buf_reserve(buf, size), size) ? size : 0);
    return nt_cursor_over(buf->data, buf->length);
}

const char *nt_peek_text(nt_clr *clr, uint64_t address, size_t width, nt_buf *buf)
{
    char units[2 * LONGEST_TEXT];
    size_t count = 0;

    while (count < LONGEST_TEXT && nt_peek(clr, address + count * width, width))
        count++;
    nt_peek_into(clr, address, units, count * width);
    nt_buf_resize(buf, 0);
    if (width == 2)
        nt_buf_add_from_utf16(buf, units, count);
    else
        nt_buf_add_valid_utf8(buf, units, count);
    return nt_buf_text(buf);
}

const void *nt_clr_keep(nt_clr *clr, const void *bytes, size_t size)
{
    return nt_pool_text(&clr->kept, nt_intern(&clr->kept, size ? bytes : "", size));
}

const char *nt_clr_keep_text(nt_clr *clr, nt_buf *text)
{
    nt_buf valid = {0};
    const char *kept;

    nt_buf_add_valid_utf8(&valid, nt_buf_text(text), text->length);
    kept = nt_clr_keep(clr, valid.data, valid.length);
    nt_buf_free(&valid);
    nt_buf_free(text);
    return kept;
}

bool nt_recall(nt_clr *clr, nt_clr_knowledge kind, uint64_t key, const void **value)
{
    const uint64_t *found = nt_map_find(&clr->known[kind], key);

    if (found)
        memcpy(value, found, sizeof(*value));
    return found;
}

void nt_forget_soon(nt_clr *clr, nt_clr_knowledge kind, uint64_t key)
{
    NT_APPEND(clr->passing, clr->passing_count, clr->passing_capacity,
              (struct nt_passing){kind, key});
}

const void *nt_remember(nt_clr *clr, nt_clr_knowledge kind, uint64_t key, const void *value)
{
    if (clr->known[kind].count >= MOST_REMEMBERED)
        nt_map_free(&clr->known[kind]);
    if (!value && clr->passing_count >= MOST_REMEMBERED)
        nt_forget_absences(clr);
    if (!value)
        nt_forget_soon(clr, kind, key);
    memcpy(nt_map_at(&clr->known[kind], key), &value, sizeof(value));
    return value;
}

void nt_forget_memory(nt_clr *clr)
{
    if (!clr->cache)
        clr->cache = nt_realloc(NULL, 1, sizeof(*clr->cache));
    memset(clr->cache, 0, offsetof(struct nt_page_cache, room));
}

size_t nt_pages_cached(const nt_clr *clr)
{
    return clr->cache->used;
}

void nt_forget_absences(nt_clr *clr)
{
    for (size_t i = 0; i < clr->passing_count; i++)
        nt_map_remove(&clr->known[clr->passing[i].kind], clr->passing[i].key);
    clr->passing_count = 0;
}

void nt_forget_all(nt_clr *clr)
{
    for (size_t i = 0; i < NT_KNOWN_COUNT; i++)
        nt_map_free(&clr->known[i]);
    free(clr->passing);
    clr->passing = NULL;
    clr->passing_count = clr->passing_capacity = 0;
}
