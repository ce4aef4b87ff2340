#include "output_names.h"

#include <inttypes.h>
#include <string.h>

#include "ntrace/os/file.h"
#include "ntrace/os/self.h"

char *nt_trace_stem(const char *path)
{
    return nt_strndup(
        path,
        strlen(path) - (nt_has_suffix(path, NT_TRACE_EXTENSION) ? strlen(NT_TRACE_EXTENSION) : 0));
}

bool nt_names_a_descriptor(const char *path)
{
    return strcmp(path, "-") == 0 || nt_skip_prefix(path, "/dev/std") ||
           nt_skip_prefix(path, "/dev/fd/") || nt_skip_prefix(path, "/proc/self/");
}

static int check_output(const nt_output_names *names, nt_error *error)
{
    char *sample = nt_path_join(names->folder, "trace"), *probe = nt_path_temporary(sample);
    int result = nt_file_check_writable(names->file ? names->file : probe);

    free(sample);
    free(probe);
    if (result)
        return nt_fail(error, NT_E_IO, "cannot write to %s: %s; choose another place with -o",
                       names->file ? names->file : names->folder, uv_strerror(result));
    if (names->file && nt_file_is_locked(names->file))
        return nt_fail(error, NT_E_IO,
                       "%s is in use, perhaps by another session; choose another -o", names->file);
    return 0;
}

int nt_output_names_init(nt_output_names *names, const char *output, nt_error *error)
{
    /* To dotnet-trace, a file named "default" means the default name. */
    if (output && strcmp(output, "default") == 0)
        output = NULL;
    if (output && nt_names_a_descriptor(output))
        return nt_fail(error, NT_E_USAGE, "-o %s: a trace needs a file, a folder or a named pipe",
                       output);
    names->by_folder = output && (!*nt_path_name(output) || nt_path_is_folder(output));
    if (output && !names->by_folder) {
        names->file = nt_path_absolute(output);
        names->folder = nt_path_folder(names->file);
        names->stem = nt_trace_stem(names->file);
        names->is_special = nt_path_is_special(names->file);
    } else {
        names->folder = nt_path_absolute(output && strcmp(output, ".") != 0 ? output : "");
    }
    return check_output(names, error);
}

void nt_output_names_free(nt_output_names *names)
{
    free(names->folder);
    free(names->file);
    free(names->stem);
}

/* Takes ownership of `path`. */
static char *with_date(char *path)
{
    struct tm now = nt_local_time(time(NULL));
    char date[32], *stem;

    strftime(date, sizeof(date), "%Y%m%d_%H%M%S", &now);
    stem = nt_format("%s_%s", path, date);
    free(path);
    return stem;
}

char *nt_triggered_snapshot_stem(const nt_process_names *names)
{
    return with_date(nt_format("%s.snapshot", names->stem));
}

nt_process_names nt_output_names_assign(nt_output_names *names, const nt_identity *identity)
{
    nt_process_names assigned = {.is_first = !names->by_folder && !names->first_taken};
    char *own = nt_format("%s.%" PRIu64, identity->name, identity->pid);

    if (!names->by_folder && !names->stem)
        names->stem = with_date(nt_path_join(names->folder, identity->name));
    if (assigned.is_first)
        assigned.stem = nt_strdup(names->stem);
    else if (names->by_folder)
        assigned.stem = nt_path_join(names->folder, own);
    else
        assigned.stem = nt_format("%s.%s", names->stem, own);
    assigned.exact = assigned.is_first ? nt_strdup(names->file) : NULL;
    assigned.process = ++names->processes;
    names->first_taken = true;
    free(own);
    return assigned;
}

void nt_output_names_return(nt_output_names *names, const nt_process_names *unused)
{
    if (unused->is_first)
        names->first_taken = false;
}

void nt_process_names_free(nt_process_names *names)
{
    free(names->stem);
    free(names->exact);
}

char *nt_create_unique(const char *stem, const char *extension, nt_error *error)
{
    for (unsigned suffix = 1;; suffix++) {
        char *path = suffix == 1 ? nt_format("%s%s", stem, extension)
                                 : nt_format("%s-%u%s", stem, suffix, extension);
        uv_file file;

        nt_folder_make_parent(path); /* the job may have cleaned it away */
        file = nt_file_open(path, UV_FS_O_WRONLY | UV_FS_O_CREAT | UV_FS_O_EXCL);
        if (file >= 0) {
            nt_file_close(file);
            return path;
        }
        nt_fail(error, NT_E_IO, "cannot create %s: %s", path, uv_strerror(file));
        free(path);
        if (file != UV_EEXIST)
            return NULL;
    }
}

char *nt_process_names_reserve(const nt_process_names *names, unsigned number, nt_error *error)
{
    char *stem, *path;

    if (!number && names->exact)
        return nt_strdup(names->exact);
    stem = number ? nt_format("%s.%04u", names->stem, number) : nt_strdup(names->stem);
    path = nt_create_unique(stem, NT_TRACE_EXTENSION, error);
    free(stem);
    return path;
}
