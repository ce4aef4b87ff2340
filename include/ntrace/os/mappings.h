/* What another process has mapped, and from which files. macOS does not tell. Calls block. */
#ifndef NT_OS_MAPPINGS_H
#define NT_OS_MAPPINGS_H

#include <uv.h>

#include "ntrace/base/alloc.h"

enum {
    NT_MAY_READ = 1,
    NT_MAY_WRITE = 2,
    NT_MAY_RUN = 4
};

typedef struct {
    uint64_t start, end;
    uint64_t offset, inode; /* in and of its file; the inode is 0 if it has none */
    const char *path;       /* in the process's own view of the file system; or "[vdso]", or "" */
    unsigned access;        /* NT_MAY_* */
} nt_mapping;

/* The mapping's path lasts until the visitor returns. */
typedef void nt_mapping_visitor(void *context, const nt_mapping *mapping);

/* Visits those that allow all of `access`, by rising address. With 0 that is every one. */
void nt_each_mapping(uv_pid_t pid, unsigned access, nt_mapping_visitor *visit, void *context);

/* Visits those of the code around an address. Only Windows can be asked for less than all. */
void nt_each_mapping_near(uv_pid_t pid, uint64_t address, nt_mapping_visitor *visit, void *context);

/* The length of a mapping's path, without what Linux adds once the file has been deleted. */
size_t nt_mapped_path_length(const char *path);

/*
 * Opens the file of a mapping, even in a container. Returns a libuv error unless it is the very
 * file that is mapped.
 */
uv_file nt_open_mapped_file(uv_pid_t pid, const nt_mapping *mapping);

/* Opens the regular file that the process would find at an absolute path. */
uv_file nt_open_file_of(uv_pid_t pid, const char *path);

#endif
