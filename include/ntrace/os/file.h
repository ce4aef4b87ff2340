/*
 * Files and paths. Paths are UTF-8. Every call blocks and may run on any thread. An int result is
 * 0 (or a descriptor) on success and a negative libuv error otherwise, for uv_strerror().
 */
#ifndef NT_OS_FILE_H
#define NT_OS_FILE_H

#include <uv.h>

#include "ntrace/base/text.h"

/* `flags` are UV_FS_O_*. A new file's mode follows the umask, and children do not inherit it. */
uv_file nt_file_open(const char *path, int flags);
int nt_file_close(uv_file file); /* takes the result of an open that failed, too */

/* An `offset` of NT_HERE means the file's own position, which pipes need. */
#define NT_HERE INT64_C(-1)
int64_t nt_file_read(uv_file file, void *bytes, size_t length, int64_t offset); /* 0 at the end */
int nt_file_write(uv_file file, const void *bytes, size_t length, int64_t offset); /* all of it */
int nt_file_truncate(uv_file file, uint64_t length);
int nt_file_sync(uv_file file);
void nt_file_copy_mode(uv_file file, const char *model); /* the permissions, if `model` exists */

int nt_file_stat(const char *path, uv_stat_t *stat);
int nt_file_fstat(uv_file file, uv_stat_t *stat);
bool nt_file_exists(const char *path);
bool nt_is_regular(const uv_stat_t *stat);
bool nt_is_folder(const uv_stat_t *stat);
bool nt_same_file(const char *a, const char *b); /* both exist, and are one file */

/* What is at a path, past any link. Each is false if nothing is. */
bool nt_path_is_folder(const char *path);
bool nt_path_is_regular(const char *path);
bool nt_path_is_special(const char *path); /* anything but a regular file */

int nt_file_remove(const char *path);
int nt_file_rename(const char *from, const char *to); /* replaces `to` */
int nt_file_link(const char *from, const char *to);   /* a hard link */

/* Appends a whole file to `content`; UV_EFBIG if it has more than `most` bytes. */
int nt_file_load(const char *path, size_t most, nt_buf *content);

/* Writes a whole file beside `path` and renames it into place. */
int nt_file_replace(const char *path, const void *bytes, size_t length);

/* Whether `path` could be written, found without changing it. Makes its missing folders. */
int nt_file_check_writable(const char *path);

/*
 * An exclusive advisory lock, held until the descriptor is closed or its process dies. Without
 * `wait`, UV_EBUSY when another descriptor holds it. It never keeps a reader from reading.
 */
int nt_file_lock(uv_file file, bool wait);
bool nt_file_is_locked(const char *path); /* as a trace is while it is recorded */

/* Whether any process, this one included, has `path` open for writing, as far as can be told. */
bool nt_file_has_writer(const char *path);

int nt_folder_make(const char *path);                    /* with its parents; fine if it exists */
int nt_folder_make_parent(const char *path);             /* the folder that `path` lies in */
int nt_folder_list(const char *path, nt_strings *names); /* sorted, without . and .. */
int nt_folder_space(const char *path, uint64_t *available, uint64_t *capacity);

/* Creates an empty file that only this user can open; UV_EEXIST if there is one. */
int nt_file_create_private(const char *path);

/* Makes a folder that only this user can enter; UV_EPERM if it exists and others can. */
int nt_folder_make_private(const char *path);

bool nt_is_separator(char c);
bool nt_path_is_absolute(const char *path);
const char *nt_path_name(const char *path); /* the last part, within `path` */

/*
 * Adds `word` from a command line, or on Windows, whose shells leave that to the program, the
 * paths that a `*` or `?` in its last part matches.
 */
void nt_path_expand(const char *word, nt_strings *paths);

/* The caller frees these. */
char *nt_path_folder(const char *path); /* "." if it names none */
char *nt_path_join(const char *folder, const char *name);
char *nt_path_absolute(const char *path);
char *nt_path_resolve(const char *path);   /* absolute, and past any link, which so stays a link */
char *nt_path_temporary(const char *path); /* an unused name beside `path`, to rename later */

#endif
