/* The names of output files, from the value of -o. docs/collecting.md has the rules. */
#ifndef NT_RECORD_OUTPUT_NAMES_H
#define NT_RECORD_OUTPUT_NAMES_H

#include "ntrace/base/error.h"
#include "ntrace/ipc/discover.h"

#define NT_TRACE_EXTENSION ".nettrace"

/* Others only read these fields. */
typedef struct {
    char *folder; /* absolute */
    char *file;   /* the absolute path that the user gave, if it was not a folder */
    char *stem;   /* the first file's path, less its extension, once that is known */
    bool by_folder;
    bool is_special;  /* `file` is a pipe or a device */
    bool first_taken; /* some process has the first name */
    unsigned processes;
} nt_output_names;

/* Blocks, to check that the output can be written and make its folders. Free it in any case. */
int nt_output_names_init(nt_output_names *names, const char *output, nt_error *error);
void nt_output_names_free(nt_output_names *names);

/* What one process's files are called. It owns its strings. */
typedef struct {
    char *stem;
    char *exact; /* the path that the user gave, if it is this process's */
    bool is_first;
    unsigned process; /* counts from 1 */
} nt_process_names;

nt_process_names nt_output_names_assign(nt_output_names *names, const nt_identity *identity);

/* For a process that made no file after all: the next one gets the first name, if it had that. */
void nt_output_names_return(nt_output_names *names, const nt_process_names *unused);

/* It has the time in it, so that a name is not used again once its file has been carried off. */
char *nt_triggered_snapshot_stem(const nt_process_names *names); /* the caller frees it */

void nt_process_names_free(nt_process_names *names);

/*
 * Blocks, and returns the path of the process's file, which the caller frees, or NULL. `number`
 * counts rotated files from 1, and is otherwise 0. Any path but the exact one is created, empty.
 */
char *nt_process_names_reserve(const nt_process_names *names, unsigned number, nt_error *error);

/* Blocks. Creates STEM + EXTENSION, or STEM-2 + EXTENSION and so on. The caller frees the path. */
char *nt_create_unique(const char *stem, const char *extension, nt_error *error);

/* Such as /dev/stdout. The recorder lets go of what it inherits, so these would lead nowhere. */
bool nt_names_a_descriptor(const char *path);

/* `path` less a closing .nettrace. The caller frees it. */
char *nt_trace_stem(const char *path);

#endif
