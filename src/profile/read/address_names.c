#include "ntrace/profile/address_names.h"

uint32_t nt_frame_at(nt_address_names *names, uint64_t address, uint64_t timestamp)
{
    const nt_method *method = nt_methods_find(names->methods, address, timestamp);
    uint64_t *known = nt_map_at(&names->by_body, (uintptr_t)method);

    if (!*known)
        *known = 1 + (method ? nt_frame_of_method(names->frames, method)
                             : nt_frame_placeholder(names->frames, NT_UNNAMED));
    return (uint32_t)(*known - 1);
}

bool nt_address_names_vary(const nt_address_names *names)
{
    size_t count;
    const nt_method *all = nt_methods_all(names->methods, &count);

    for (size_t i = 0; i < count; i++)
        if (nt_methods_vary(names->methods, all[i].start))
            return true;
    return false;
}

void nt_address_names_free(nt_address_names *names)
{
    nt_methods_free(names->methods);
    nt_map_free(&names->by_body);
}
