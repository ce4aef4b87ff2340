#include "ntrace/profile/call_site.h"

nt_call_site nt_call_site_of(const nt_frames *frames, nt_calls calls)
{
    size_t at = nt_telling_call(frames, calls);
    const nt_function *callee = at ? nt_function_of(frames, calls.frames[at - 1]) : NULL;
    nt_call_site site = {calls.frames[at], NT_NO_FRAME};

    if (nt_function_of(frames, site.place)->origin == NT_ORIGIN_NONE)
        return NT_UNKNOWN_SITE;
    if (callee && nt_is_managed(callee) && !(callee->roles & NT_ROLE_POLL))
        site.callee = calls.frames[at - 1];
    while (at--)
        if (nt_function_of(frames, calls.frames[at])->origin == NT_ORIGIN_PACKAGE)
            return (nt_call_site){site.place, calls.frames[at]};
    return site;
}

static uint32_t function_of(const nt_frames *frames, uint32_t frame)
{
    return frame == NT_NO_FRAME ? NT_NO_FRAME : frames->items[frame].function;
}

nt_call_site nt_most_common_site(const nt_frames *frames, const nt_call_site *all, size_t count)
{
    nt_call_site best = NT_UNKNOWN_SITE;
    size_t most = 0;

    for (const nt_call_site *one = all; one < all + count; one++) {
        size_t score = 0;

        for (const nt_call_site *other = all; other < all + count; other++) {
            if (function_of(frames, one->place) == function_of(frames, other->place))
                score += count + 1;
            score += one->place == other->place &&
                     function_of(frames, one->callee) == function_of(frames, other->callee);
        }
        if (score > most) {
            most = score;
            best = *one;
        }
    }
    return best;
}

char *nt_describe_call_site(const nt_frames *frames, nt_call_site site)
{
    char *place = nt_frame_place(&frames->items[site.place]);
    nt_buf text = {0};

    nt_buf_puts(&text, nt_function_of(frames, site.place)->brief);
    if (place)
        nt_buf_printf(&text, " at %s", place);
    if (site.callee != NT_NO_FRAME)
        nt_buf_printf(&text, ", in %s", nt_function_of(frames, site.callee)->brief);
    free(place);
    return nt_buf_detach(&text);
}
