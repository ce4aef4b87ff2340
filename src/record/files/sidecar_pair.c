#include "sidecar_pair.h"

#include "ntrace/nettrace/seal.h"
#include "ntrace/os/file.h"

void nt_sidecar_pair_input(nt_sidecar_pair *pair, nt_input input)
{
    nt_sidecar_input(pair->names, input);
    nt_sidecar_input(pair->checkpoint, input);
}

bool nt_sidecar_pair_is_done(const nt_sidecar_pair *pair)
{
    return nt_sidecar_is_done(pair->names) && nt_sidecar_is_done(pair->checkpoint);
}

bool nt_sidecar_pair_is_sound(const nt_sidecar_pair *pair)
{
    return nt_sidecar_is_done(pair->checkpoint) && nt_sidecar_has_rundown(pair->checkpoint) &&
           !nt_sidecar_failure(pair->checkpoint) && !nt_sidecar_failure(pair->names);
}

void nt_sidecar_pair_free(nt_sidecar_pair *pair)
{
    nt_sidecar_free(pair->names);
    nt_sidecar_free(pair->checkpoint);
    *pair = (nt_sidecar_pair){0};
}

nt_held_pair nt_sidecar_pair_held(const nt_sidecar_pair *pair)
{
    return (nt_held_pair){nt_sidecar_held_file(pair->names),
                          nt_sidecar_held_file(pair->checkpoint)};
}

/* Takes ownership of `path`. */
static void restore(const nt_held_file *file, char *path)
{
    nt_held_file_restore(file, path);
    free(path);
}

void nt_held_pair_restore(const nt_held_pair *pair, const char *stem)
{
    restore(&pair->names, nt_names_path(stem));
    restore(&pair->checkpoint, nt_checkpoint_path(stem));
}

/* Takes ownership of both paths. */
static void link_file(const nt_held_file *file, char *path, char *further_path)
{
    if (nt_held_file_is_at(file, path))
        nt_file_link(path, further_path);
    free(path);
    free(further_path);
}

/* A hard link grows with its file. Where there can be none, restoring leaves a copy. */
void nt_held_pair_share(const nt_held_pair *pair, const char *stem, const char *further_stem)
{
    link_file(&pair->names, nt_names_path(stem), nt_names_path(further_stem));
    link_file(&pair->checkpoint, nt_checkpoint_path(stem), nt_checkpoint_path(further_stem));
    nt_held_pair_restore(pair, further_stem);
}
