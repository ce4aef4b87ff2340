#include "ntrace/base/map.h"

#include <string.h>

#include "ntrace/base/random.h"

enum {
    FIRST_SLOTS = 16,
    CHUNK_WORDS = 8192
};

struct nt_pool_chunk {
    struct nt_pool_chunk *next;
    size_t used, capacity;
    uint64_t words[];
};

/* Two rounds: after only one, some differences between keys survive whatever the seed. */
static uint64_t mix(uint64_t value)
{
    value = (value ^ value >> 32) * UINT64_C(0x9E3779B97F4A7C15);
    value = (value ^ value >> 29) * UINT64_C(0xBF58476D1CE4E5B9);
    return value ^ value >> 32;
}

static nt_map_entry *slot_for(const nt_map *map, uint64_t key)
{
    size_t at = (size_t)mix(key ^ map->seed) & map->mask;

    while (map->slots[at].key && map->slots[at].key != key)
        at = (at + 1) & map->mask;
    return &map->slots[at];
}

static void grow_map(nt_map *map)
{
    nt_map old = *map;

    map->mask = old.slots ? old.mask * 2 + 1 : FIRST_SLOTS - 1;
    map->slots = nt_alloc(map->mask + 2, sizeof(*map->slots));
    if (!old.slots) {
        map->seed = nt_random();
        return;
    }
    for (size_t i = 0; i <= old.mask; i++)
        if (old.slots[i].key)
            *slot_for(map, old.slots[i].key) = old.slots[i];
    map->slots[map->mask + 1] = old.slots[old.mask + 1];
    free(old.slots);
}

static nt_map_entry *entry_for(const nt_map *map, uint64_t key)
{
    return key ? slot_for(map, key) : &map->slots[map->mask + 1];
}

static bool is_taken(const nt_map *map, const nt_map_entry *slot, uint64_t key)
{
    return key ? slot->key != 0 : map->has_zero;
}

uint64_t *nt_map_find(const nt_map *map, uint64_t key)
{
    nt_map_entry *slot = map->slots ? entry_for(map, key) : NULL;

    return slot && is_taken(map, slot, key) ? &slot->value : NULL;
}

uint64_t nt_map_get(const nt_map *map, uint64_t key)
{
    const uint64_t *value = nt_map_find(map, key);

    return value ? *value : 0;
}

uint64_t *nt_map_at(nt_map *map, uint64_t key)
{
    nt_map_entry *slot = map->slots ? entry_for(map, key) : NULL;

    if (slot && is_taken(map, slot, key))
        return &slot->value;
    if (!slot || map->count > map->mask / 8 * 5) {
        grow_map(map);
        slot = entry_for(map, key);
    }
    map->count++;
    map->has_zero |= !key;
    slot->key = key;
    return &slot->value;
}

/* A search stops at a free slot, so the entries that had to pass this one move back. */
static void free_slot(nt_map *map, size_t hole)
{
    for (size_t at = (hole + 1) & map->mask; map->slots[at].key; at = (at + 1) & map->mask) {
        size_t home = (size_t)mix(map->slots[at].key ^ map->seed) & map->mask;

        if (((at - home) & map->mask) >= ((at - hole) & map->mask)) {
            map->slots[hole] = map->slots[at];
            hole = at;
        }
    }
    map->slots[hole] = (nt_map_entry){0};
}

void nt_map_remove(nt_map *map, uint64_t key)
{
    if (!nt_map_find(map, key))
        return;
    map->count--;
    if (key) {
        free_slot(map, (size_t)(slot_for(map, key) - map->slots));
    } else {
        map->has_zero = false;
        map->slots[map->mask + 1].value = 0;
    }
}

nt_map_entry *nt_map_next(const nt_map *map, size_t *position)
{
    while (map->slots && *position <= map->mask + 1) {
        size_t at = (*position)++;

        if (at <= map->mask ? map->slots[at].key != 0 : map->has_zero)
            return &map->slots[at];
    }
    return NULL;
}

void nt_map_free(nt_map *map)
{
    free(map->slots);
    *map = (nt_map){0};
}

static uint32_t hash_bytes(uint64_t seed, const char *bytes, size_t length)
{
    uint64_t hash = mix(seed ^ length);
    uint64_t other = ~hash, words[2] = {0};

    /* The processor works on two chains at once. The last words may overlap those before. */
    for (size_t at = 0; at + sizeof(words) < length; at += sizeof(words)) {
        memcpy(words, bytes + at, sizeof(words));
        hash = mix(hash ^ words[0]);
        other = mix(other ^ words[1]);
    }
    if (length >= sizeof(words))
        memcpy(words, bytes + length - sizeof(words), sizeof(words));
    for (size_t at = 0; length < sizeof(words) && at < length; at++)
        words[at / 8] = words[at / 8] << 8 | (uint8_t)bytes[at];
    return (uint32_t)(mix(hash ^ words[0]) + mix(other ^ words[1]));
}

static uint32_t *pool_slot(const nt_pool *pool, const void *bytes, size_t length, uint32_t hash)
{
    for (size_t at = hash & pool->mask;; at = (at + 1) & pool->mask) {
        const nt_interned *item;

        if (!pool->slots[at])
            return &pool->slots[at];
        item = &pool->items[pool->slots[at] - 1];
        if (item->hash == hash && item->length == length &&
            (!length || memcmp(item->bytes, bytes, length) == 0))
            return &pool->slots[at];
    }
}

static void grow_pool(nt_pool *pool)
{
    if (!pool->slots)
        pool->seed = nt_random();
    pool->mask = pool->slots ? pool->mask * 2 + 1 : FIRST_SLOTS - 1;
    free(pool->slots);
    pool->slots = nt_alloc(pool->mask + 1, sizeof(*pool->slots));
    for (size_t i = 0; i < pool->count; i++) {
        size_t at = pool->items[i].hash & pool->mask;

        while (pool->slots[at])
            at = (at + 1) & pool->mask;
        pool->slots[at] = (uint32_t)i + 1;
    }
}

static const char *keep_copy(nt_pool *pool, const void *bytes, size_t length)
{
    struct nt_pool_chunk *chunk = pool->chunks;
    size_t words = length / sizeof(uint64_t) + 1;
    char *copy;

    if (!chunk || chunk->capacity - chunk->used < words) {
        size_t capacity = NT_MAX(words, NT_MIN(chunk ? chunk->capacity * 2 : 128, CHUNK_WORDS));

        chunk = nt_realloc(NULL, 1, sizeof(*chunk) + capacity * sizeof(uint64_t));
        chunk->next = pool->chunks;
        chunk->used = 0;
        chunk->capacity = capacity;
        pool->chunks = chunk;
    }
    copy = (char *)(chunk->words + chunk->used);
    chunk->used += words;
    if (length)
        memcpy(copy, bytes, length);
    copy[length] = '\0';
    return copy;
}

uint32_t nt_intern(nt_pool *pool, const void *bytes, size_t length)
{
    uint32_t hash, *slot;

    if (!pool->slots || pool->count > pool->mask / 2)
        grow_pool(pool);
    hash = hash_bytes(pool->seed, bytes, length);
    slot = pool_slot(pool, bytes, length, hash);
    if (!*slot) {
        NT_APPEND(pool->items, pool->count, pool->capacity,
                  (nt_interned){keep_copy(pool, bytes, length), (uint32_t)length, hash});
        *slot = (uint32_t)pool->count;
    }
    return *slot - 1;
}

uint32_t nt_intern_text(nt_pool *pool, const char *text)
{
    return nt_intern(pool, text, strlen(text));
}

const char *nt_pool_keep(nt_pool *pool, const char *text)
{
    return nt_pool_text(pool, nt_intern_text(pool, text));
}

uint32_t nt_pool_find(const nt_pool *pool, const void *bytes, size_t length)
{
    if (!pool->slots)
        return NT_NOT_INTERNED;
    return *pool_slot(pool, bytes, length, hash_bytes(pool->seed, bytes, length)) - 1;
}

void nt_pool_free(nt_pool *pool)
{
    while (pool->chunks) {
        struct nt_pool_chunk *next = pool->chunks->next;

        free(pool->chunks);
        pool->chunks = next;
    }
    free(pool->items);
    free(pool->slots);
    *pool = (nt_pool){0};
}
