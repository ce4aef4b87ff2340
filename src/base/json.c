#include "ntrace/base/json.h"

#include <string.h>

const cJSON *nt_json_member(const cJSON *object, const char *key)
{
    return cJSON_GetObjectItemCaseSensitive(object, key);
}

const char *nt_json_text(const cJSON *object, const char *key)
{
    const cJSON *member = nt_json_member(object, key);

    return cJSON_IsString(member) ? member->valuestring : "";
}

uint64_t nt_json_count(const cJSON *object, const char *key)
{
    const cJSON *member = nt_json_member(object, key);
    double value = cJSON_IsNumber(member) ? member->valuedouble : 0;

    return value > 0 && value < 1e19 ? (uint64_t)value : 0;
}

bool nt_json_is_true(const cJSON *object, const char *key)
{
    return cJSON_IsTrue(nt_json_member(object, key));
}

void nt_json_set(cJSON *object, const char *key, cJSON *item)
{
    if (nt_json_member(object, key))
        cJSON_ReplaceItemInObjectCaseSensitive(object, key, item);
    else
        cJSON_AddItemToObject(object, key, item);
}

void nt_json_set_seconds(cJSON *object, const char *key, uint64_t nanoseconds)
{
    nt_json_set(object, key, cJSON_CreateNumber((double)nanoseconds / 1e9));
}

void nt_json_set_text(cJSON *object, const char *key, const char *text)
{
    nt_json_set(object, key, text ? cJSON_CreateString(text) : cJSON_CreateNull());
}

void nt_json_adopt_text(cJSON *object, const char *key, char *text)
{
    nt_json_set_text(object, key, text);
    free(text);
}

void nt_json_set_count(cJSON *object, const char *key, uint64_t count)
{
    nt_json_set(object, key, cJSON_CreateNumber((double)count));
}

void nt_json_set_strings(cJSON *object, const char *key, const nt_strings *list)
{
    cJSON *array = cJSON_CreateArray();

    for (size_t i = 0; i < list->count; i++)
        cJSON_AddItemToArray(array, cJSON_CreateString(list->items[i]));
    nt_json_set(object, key, array);
}

void nt_json_set_copy(cJSON *object, const char *key, const cJSON *item)
{
    nt_json_set(object, key, item ? cJSON_Duplicate(item, true) : cJSON_CreateNull());
}

void nt_buf_add_json(nt_buf *buf, const cJSON *json)
{
    char *text = cJSON_Print(json);

    nt_buf_add_printable_json(buf, text);
    nt_buf_putc(buf, '\n');
    cJSON_free(text);
}

cJSON *nt_json_add_object(cJSON *array)
{
    cJSON *object = cJSON_CreateObject();

    cJSON_AddItemToArray(array, object);
    return object;
}
