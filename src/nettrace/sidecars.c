#include "ntrace/nettrace/seal.h"

#include "ntrace/os/file.h"

char *nt_names_path(const char *trace)
{
    return nt_format("%s.names", trace);
}

char *nt_checkpoint_path(const char *trace)
{
    return nt_format("%s.checkpoint", trace);
}

bool nt_has_sidecars(const char *trace)
{
    char *names = nt_names_path(trace), *checkpoint = nt_checkpoint_path(trace);
    bool found = nt_file_exists(names) || nt_file_exists(checkpoint);

    free(names);
    free(checkpoint);
    return found;
}

void nt_remove_sidecars(const char *trace)
{
    char *paths[] = {nt_names_path(trace), nt_checkpoint_path(trace)};

    for (size_t i = 0; i < NT_COUNT(paths); i++) {
        nt_file_remove(paths[i]);
        free(paths[i]);
    }
}
