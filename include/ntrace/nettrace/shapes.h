/* The shape of a statement or of a path is what is left without its values. Each appends to `out`.
 */
#ifndef NT_NETTRACE_SHAPES_H
#define NT_NETTRACE_SHAPES_H

#include "ntrace/base/buf.h"

enum {
    NT_LONGEST_SQL = 4000 /* bytes; a longer shape is cut */
};

/*
 * Comments go, and each literal, parameter or list of them becomes `?`. The dialect is not known,
 * so where dialects disagree on what is quoted, the shape ends in "...".
 */
void nt_add_sql_shape(nt_buf *out, const char *sql);

/* Whether a part of a path is a number, a GUID or a hash; but not "v2" or "utf8". */
bool nt_looks_like_id(const char *part, size_t length);

void nt_add_path_shape(nt_buf *out, const char *path); /* such parts become {id} */

/* "/products/{slug}", from "/products/tea" and the values that routing took: "[slug, tea],...". */
void nt_add_route_shape(nt_buf *out, const char *path, const char *values);

#endif
