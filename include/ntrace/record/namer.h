/* The names of output files, from the value of -o. docs/collecting.md has the rules. */
#ifndef NT_RECORD_NAMER_H
#define NT_RECORD_NAMER_H

#include "ntrace/base/error.h"
#include "ntrace/ipc/discover.h"

#define NT_TRACE_EXTENSION ".nettrace"

typedef struct {
    char *folder; /* absolute */
    char *file;   /* the absolute path that the user gave, if it was not a folder */
    char *stem;   /* the first file's path, less its extension, once that is known */
    bool by_folder;
    bool first_taken;
} nt_namer;

/* Checks that the output can be written, and makes its folders. Free it whatever the result. */
int nt_namer_init(nt_namer *namer, const char *output, nt_error *error);
void nt_namer_free(nt_namer *namer);

/* One process's files. */
typedef struct {
    char *stem;
    bool is_first;
    unsigned number; /* of the latest rotated file */
} nt_series;

nt_series nt_namer_begin(nt_namer *namer, const nt_identity *identity);

/* `used` says whether it made a file. If not, the next process gets the first name. */
void nt_namer_end(nt_namer *namer, nt_series *series, bool used);

/* The next file's path, which the caller frees, or NULL. A made-up name is created, empty. */
char *nt_namer_next(const nt_namer *namer, nt_series *series, bool rotates, nt_error *error);

/* Creates STEM + EXTENSION, or STEM-2 + EXTENSION and so on. The caller frees the path. */
char *nt_create_unique(const char *stem, const char *extension, nt_error *error);

/* Such as /dev/stdout. The recorder lets go of what it inherits, so these would lead nowhere. */
bool nt_names_a_descriptor(const char *path);

/* `path` less a closing .nettrace. The caller frees it. */
char *nt_trace_stem(const char *path);

#endif
