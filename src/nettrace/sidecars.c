#include "ntrace/nettrace/seal.h"

#include "ntrace/os/file.h"

char *nt_names_path(const char *stem)
{
    return nt_format("%s.names", stem);
}

char *nt_checkpoint_path(const char *stem)
{
    return nt_format("%s.checkpoint", stem);
}

char *nt_earlier_sidecar_stem(const char *trace)
{
    return nt_format("%s.earlier", trace);
}

static void add_pair(nt_strings *paths, const char *stem)
{
    nt_strings_adopt(paths, nt_checkpoint_path(stem));
    nt_strings_adopt(paths, nt_names_path(stem));
}

nt_strings nt_sidecar_paths(const char *trace)
{
    char *earlier = nt_earlier_sidecar_stem(trace);
    nt_strings paths = {0};

    add_pair(&paths, earlier);
    add_pair(&paths, trace);
    free(earlier);
    return paths;
}

bool nt_has_sidecars(const char *trace)
{
    nt_strings paths = nt_sidecar_paths(trace);
    bool found = false;

    for (size_t i = 0; i < paths.count; i++)
        found |= nt_path_is_regular(paths.items[i]);
    nt_strings_free(&paths);
    return found;
}

/* Frees the list too. */
static void remove_all(nt_strings paths)
{
    for (size_t i = 0; i < paths.count; i++)
        if (!nt_path_is_special(paths.items[i]))
            nt_file_remove(paths.items[i]);
    nt_strings_free(&paths);
}

void nt_remove_sidecars(const char *trace)
{
    remove_all(nt_sidecar_paths(trace));
}

void nt_remove_sidecar_pair(const char *stem)
{
    nt_strings paths = {0};

    add_pair(&paths, stem);
    remove_all(paths);
}
