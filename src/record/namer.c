#include "ntrace/record/namer.h"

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

static int check_output(const nt_namer *namer, nt_error *error)
{
    char *sample = nt_path_join(namer->folder, "trace"), *probe = nt_path_temporary(sample);
    int result = nt_file_check_writable(namer->file ? namer->file : probe);

    free(sample);
    free(probe);
    if (result)
        return nt_fail(error, NT_E_IO, "cannot write to %s: %s; choose another place with -o",
                       namer->file ? namer->file : namer->folder, uv_strerror(result));
    if (namer->file && nt_file_is_locked(namer->file))
        return nt_fail(error, NT_E_IO,
                       "%s is in use, perhaps by another session; choose another -o", namer->file);
    return 0;
}

int nt_namer_init(nt_namer *namer, const char *output, nt_error *error)
{
    /* To dotnet-trace, a file named "default" means the default name. */
    if (output && strcmp(output, "default") == 0)
        output = NULL;
    if (output && nt_names_a_descriptor(output))
        return nt_fail(error, NT_E_USAGE, "-o %s: a trace needs a file, a folder or a named pipe",
                       output);
    namer->by_folder = output && (!*nt_path_name(output) || nt_path_is_folder(output));
    if (output && !namer->by_folder) {
        namer->file = nt_path_absolute(output);
        namer->folder = nt_path_folder(namer->file);
        namer->stem = nt_trace_stem(namer->file);
    } else {
        namer->folder = nt_path_absolute(output && strcmp(output, ".") != 0 ? output : "");
    }
    return check_output(namer, error);
}

void nt_namer_free(nt_namer *namer)
{
    free(namer->folder);
    free(namer->file);
    free(namer->stem);
}

static char *dated_stem(const char *folder, const char *name)
{
    struct tm now = nt_local_time(time(NULL));
    char *path = nt_path_join(folder, name), *stem;
    char date[32];

    strftime(date, sizeof(date), "%Y%m%d_%H%M%S", &now);
    stem = nt_format("%s_%s", path, date);
    free(path);
    return stem;
}

nt_series nt_namer_begin(nt_namer *namer, const nt_identity *identity)
{
    nt_series series = {.is_first = !namer->by_folder && !namer->first_taken};
    char *own = nt_format("%s.%" PRIu64, identity->name, identity->pid);

    if (!namer->by_folder && !namer->stem)
        namer->stem = dated_stem(namer->folder, identity->name);
    if (series.is_first)
        series.stem = nt_strdup(namer->stem);
    else if (namer->by_folder)
        series.stem = nt_path_join(namer->folder, own);
    else
        series.stem = nt_format("%s.%s", namer->stem, own);
    namer->first_taken = true;
    free(own);
    return series;
}

void nt_namer_end(nt_namer *namer, nt_series *series, bool used)
{
    if (series->is_first && !used)
        namer->first_taken = false;
    free(series->stem);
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

char *nt_namer_next(const nt_namer *namer, nt_series *series, bool rotates, nt_error *error)
{
    char *stem, *path;

    if (!rotates && series->is_first && namer->file) {
        nt_folder_make(namer->folder);
        return nt_strdup(namer->file);
    }
    stem = rotates ? nt_format("%s.%04u", series->stem, ++series->number) : nt_strdup(series->stem);
    path = nt_create_unique(stem, NT_TRACE_EXTENSION, error);
    free(stem);
    return path;
}
