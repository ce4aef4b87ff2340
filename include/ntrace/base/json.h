/* Short forms of what ntrace asks of cJSON most. */
#ifndef NT_BASE_JSON_H
#define NT_BASE_JSON_H

#include <cjson/cJSON.h>

#include "ntrace/base/text.h"

/* Members of an object, which may be NULL. What is absent or of another type reads as empty. */
const cJSON *nt_json_member(const cJSON *object, const char *key);
const char *nt_json_text(const cJSON *object, const char *key); /* borrowed; "" if absent */
uint64_t nt_json_count(const cJSON *object, const char *key);
bool nt_json_is_true(const cJSON *object, const char *key);

/* Each replaces a member of that name. A NULL text is null; `item` becomes the object's. */
void nt_json_set(cJSON *object, const char *key, cJSON *item);
cJSON *nt_json_add_object(cJSON *array); /* appends an empty one, and returns it */
void nt_json_set_seconds(cJSON *object, const char *key, uint64_t nanoseconds);
void nt_json_set_text(cJSON *object, const char *key, const char *text);
void nt_json_adopt_text(cJSON *object, const char *key, char *text); /* and frees it */
void nt_json_set_count(cJSON *object, const char *key, uint64_t count);
void nt_json_set_strings(cJSON *object, const char *key, const nt_strings *list);
void nt_json_set_copy(cJSON *object, const char *key, const cJSON *item);

/* Appends indented JSON and a newline, as valid UTF-8 that cannot drive a terminal. */
void nt_buf_add_json(nt_buf *buf, const cJSON *json);

#endif
