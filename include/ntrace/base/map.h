/*
 * Hash tables. {0} is an empty one. Each draws a random seed when first used, so that keys from a
 * hostile file cannot be made to collide.
 */
#ifndef NT_BASE_MAP_H
#define NT_BASE_MAP_H

#include "ntrace/base/alloc.h"

typedef struct {
    uint64_t key;
    uint64_t value;
} nt_map_entry;

/* Numbers to numbers. Any key will do, 0 too. */
typedef struct {
    nt_map_entry *slots; /* a key of 0 is a free slot; key 0 itself lives in slots[mask + 1] */
    size_t mask;
    size_t count;
    uint64_t seed;
    bool has_zero;
} nt_map;

/* The key's value, added as 0 if it was absent. The pointer lasts until another key is added. */
uint64_t *nt_map_at(nt_map *map, uint64_t key);
uint64_t *nt_map_find(const nt_map *map, uint64_t key); /* NULL if absent */
uint64_t nt_map_get(const nt_map *map, uint64_t key);   /* 0 if absent */

void nt_map_remove(nt_map *map, uint64_t key); /* it may be absent */
/* Each entry in no set order, then NULL. Start with *position = 0, and add nothing meanwhile. */
nt_map_entry *nt_map_next(const nt_map *map, size_t *position);

void nt_map_free(nt_map *map); /* the map is empty again */

typedef struct {
    const char *bytes; /* aligned for uint64_t, and followed by a NUL */
    uint32_t length;
    uint32_t hash;
} nt_interned;

/* Distinct runs of bytes, numbered from 0 as they are first seen. The copies never move. */
typedef struct {
    nt_interned *items; /* by number */
    size_t count;
    size_t capacity;
    uint32_t *slots; /* number + 1 */
    size_t mask;
    uint64_t seed;
    struct nt_pool_chunk *chunks;
} nt_pool;

#define NT_NOT_INTERNED UINT32_MAX

/* The number of these bytes. They were new if it equals pool->count from before the call. */
uint32_t nt_intern(nt_pool *pool, const void *bytes, size_t length);
uint32_t nt_intern_text(nt_pool *pool, const char *text);
uint32_t nt_pool_find(const nt_pool *pool, const void *bytes, size_t length); /* NT_NOT_INTERNED */

static inline const char *nt_pool_text(const nt_pool *pool, uint32_t number)
{
    return pool->items[number].bytes;
}

/* Interns `text`, and returns the pool's copy of it. */
const char *nt_pool_keep(nt_pool *pool, const char *text);

void nt_pool_free(nt_pool *pool); /* the pool is empty again */

#endif
