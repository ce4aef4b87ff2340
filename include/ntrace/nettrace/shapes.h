/* The shape of a text is what is left without its values. Each function appends to `out`. */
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

/* Whether a part of a path is a number, a token or an address; but not "v2" or "utf8". */
bool nt_looks_like_id(const char *part, size_t length);

/* Parameters and any query go, and such parts become {id}. */
void nt_add_path_shape(nt_buf *out, const char *path);

/* Likewise, but short numbers stay, to tell which request was slow. */
void nt_add_request_shape(nt_buf *out, const char *path);

/* "/products/{slug}", from "/products/tea" and the values that routing took: "[slug, tea],...". */
void nt_add_route_shape(nt_buf *out, const char *path, const char *values);

/* An exception's message, up to where it may quote a value or a query string. */
void nt_add_message_shape(nt_buf *out, const char *message);

/* "22P02: ...", for a database's message, in which a procedure can put a value anywhere. */
void nt_add_error_code(nt_buf *out, const char *message);

#endif
