#include "routes.h"

#include <string.h>

enum {
    MOST_SIBLINGS = 64,
    MOST_PREFIXES = 4096,
    STEP_BITS = 4, /* the histogram has 2^4 buckets for each power of two */
    BUCKETS = 64 << STEP_BITS
};

typedef struct nt_route_times {
    uint32_t route;
    nt_route sums;
    uint32_t buckets[BUCKETS];
} route_times;

/* A number, a GUID or a hash; but not "v2" or "utf8". */
static bool is_id(const char *part, size_t length)
{
    size_t digits = 0;

    for (size_t i = 0; i < length; i++)
        digits += part[i] >= '0' && part[i] <= '9';
    return digits && (digits == length || digits > 3);
}

static uint32_t extend(nt_routes *routes, uint32_t parent, const char *part, size_t length)
{
    nt_buf *text = &routes->text;
    size_t before = text->length;
    uint64_t *siblings = nt_map_at(&routes->children, parent);

    nt_buf_add(text, part, length);
    if (nt_pool_find(&routes->prefixes, text->data, text->length) == NT_NOT_INTERNED &&
        (++*siblings > MOST_SIBLINGS || routes->prefixes.count > MOST_PREFIXES)) {
        nt_buf_resize(text, routes->prefixes.count > MOST_PREFIXES ? 0 : before);
        nt_buf_putc(text, '*');
    }
    return nt_intern(&routes->prefixes, text->data, text->length);
}

uint32_t nt_route_of(nt_routes *routes, const char *request)
{
    uint32_t route = UINT32_MAX;

    nt_buf_resize(&routes->text, 0);
    for (const char *part = request;; part++) {
        size_t length = strcspn(part, "/");

        route = is_id(part, length) ? extend(routes, route, "{id}", strlen("{id}"))
                                    : extend(routes, route, part, length);
        part += length;
        if (!*part || routes->text.data[0] == '*')
            return route;
        nt_buf_putc(&routes->text, '/');
    }
}

static size_t bucket_of(uint64_t time)
{
    size_t shift = 0;

    while (time >> shift >= 2 << STEP_BITS)
        shift++;
    return (shift << STEP_BITS) + (size_t)(time >> shift);
}

static uint64_t middle_of(size_t bucket)
{
    size_t shift = bucket < 2 << STEP_BITS ? 0 : (bucket >> STEP_BITS) - 1;

    return ((uint64_t)(bucket - (shift << STEP_BITS)) << shift) + (UINT64_C(1) << shift) / 2;
}

void nt_routes_add(nt_routes *routes, uint32_t route, uint64_t duration)
{
    uint64_t *index = nt_map_at(&routes->indexes, route);
    route_times *times;

    if (!*index) {
        NT_GROW(routes->times, routes->count + 1, routes->capacity);
        routes->times[routes->count] = (route_times){route};
        *index = ++routes->count;
    }
    times = &routes->times[*index - 1];
    times->sums.count++;
    times->sums.total += duration;
    times->sums.longest = NT_MAX(times->sums.longest, duration);
    times->buckets[bucket_of(duration)]++;
}

static uint64_t percentile(const route_times *times, uint64_t percent)
{
    uint64_t rank = (times->sums.count * percent + 99) / 100, seen = 0;

    for (size_t bucket = 0; bucket < BUCKETS && rank < times->sums.count; bucket++) {
        seen += times->buckets[bucket];
        if (seen >= rank)
            return NT_MIN(middle_of(bucket), times->sums.longest);
    }
    return times->sums.longest;
}

static int by_longest(const void *a, const void *b)
{
    const nt_route *first = a, *second = b;
    int order = NT_COMPARE(second->longest, first->longest);

    return order ? order : strcmp(first->name, second->name);
}

void nt_routes_close(nt_routes *routes, nt_requests *result)
{
    result->route_names = routes->prefixes;
    routes->prefixes = (nt_pool){0};
    result->routes = nt_alloc(routes->count + 1, sizeof(*result->routes));
    result->route_count = routes->count;
    for (size_t i = 0; i < routes->count; i++) {
        const route_times *times = &routes->times[i];
        nt_route *route = &result->routes[i];

        *route = times->sums;
        route->name = nt_pool_text(&result->route_names, times->route);
        route->median = percentile(times, 50);
        route->p99 = percentile(times, 99);
    }
    NT_SORT(result->routes, routes->count, by_longest);
}

void nt_routes_free(nt_routes *routes)
{
    nt_pool_free(&routes->prefixes);
    nt_map_free(&routes->children);
    nt_map_free(&routes->indexes);
    nt_buf_free(&routes->text);
    free(routes->times);
}
