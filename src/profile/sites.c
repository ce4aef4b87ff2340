#include "ntrace/profile/sites.h"

enum {
    MOST_SITES = 1 << 16
};

uint32_t nt_site_of(nt_sites *sites, const nt_event *event, size_t depth)
{
    const void *frames = event->stack ? event->stack->frames : (const void *)"";
    size_t size = event->stack ? NT_MIN(event->stack->depth, depth) * sizeof(uint64_t) : 0;
    uint32_t site = nt_pool_find(&sites->stacks, frames, size);

    if (site != NT_NOT_INTERNED)
        return site;
    site = nt_intern(&sites->stacks, frames, sites->stacks.count < MOST_SITES ? size : 0);
    NT_GROW(sites->timestamps, sites->stacks.count, sites->capacity);
    sites->timestamps[site] = event->timestamp;
    return site;
}

nt_calls nt_site_calls(const nt_sites *sites, uint32_t site, nt_frames *frames,
                       uint32_t numbers[NT_SITE_DEPTH])
{
    const nt_interned *stack = &sites->stacks.items[site];
    const uint64_t *addresses = (const void *)stack->bytes;
    size_t depth = stack->length / sizeof(*addresses);

    for (size_t i = 0; i < depth; i++)
        numbers[i] = nt_frame_at(frames, addresses[i], sites->timestamps[site]);
    if (!depth)
        numbers[depth++] = nt_frame_placeholder(frames, NT_UNNAMED);
    return (nt_calls){numbers, depth};
}

uint32_t nt_site_frame(const nt_sites *sites, uint32_t site, nt_frames *frames)
{
    uint32_t numbers[NT_SITE_DEPTH];
    nt_calls calls = nt_site_calls(sites, site, frames, numbers);

    return numbers[nt_telling_call(frames, calls)];
}

void nt_sites_free(nt_sites *sites)
{
    nt_pool_free(&sites->stacks);
    free(sites->timestamps);
}
