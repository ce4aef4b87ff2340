#include "ntrace/nettrace/framing.h"

#include <inttypes.h>
#include <string.h>

#include "ntrace/nettrace/date.h"

enum {
    LONGEST_TYPE_NAME = 64,
    BLOCK_VERSION = 2,
    DATE_SIZE = 16
};

const nt_block_label nt_block_labels[NT_BLOCK_TRAILER + 1] = {
    [NT_BLOCK_HEADER] = {NULL, 1},
    [NT_BLOCK_METADATA] = {"MetadataBlock", 3},
    [NT_BLOCK_STACKS] = {"StackBlock", 5},
    [NT_BLOCK_EVENTS] = {"EventBlock", 2},
    [NT_BLOCK_SEQUENCE_POINT] = {"SPBlock", 4},
    [NT_BLOCK_THREADS] = {NULL, 6},
    [NT_BLOCK_THREADS_REMOVED] = {NULL, 7},
    [NT_BLOCK_LABELS] = {NULL, 8},
    [NT_BLOCK_UNKNOWN] = {NULL, -1},
    [NT_BLOCK_END] = {NULL, 0},
    [NT_BLOCK_SECOND_END] = {NULL, -1},
    [NT_BLOCK_TRAILER] = {NULL, -1},
};

static const char object_opening[] = {NT_TAG_BEGIN_OBJECT, NT_TAG_BEGIN_OBJECT, NT_TAG_END, 0};
static const char block_opening[] = "\5\5\1\2\0\0\0\2\0\0\0"; /* with BLOCK_VERSION twice */

/* Steps over `expected`. Input that ends early is no mismatch, since the rest may yet arrive. */
static bool take_expected(nt_cursor *input, const char *expected)
{
    size_t length = strlen(expected);
    bool agrees = memcmp(input->at, expected, NT_MIN(length, nt_cursor_left(input))) == 0;

    nt_take(input, length);
    return agrees;
}

static bool take_closing(nt_cursor *input)
{
    return nt_take_u8(input) == NT_TAG_END_OBJECT || input->failed;
}

static bool is_text(nt_cursor bytes, const char *text)
{
    return nt_cursor_left(&bytes) == strlen(text) && memcmp(bytes.at, text, strlen(text)) == 0;
}

/* What comes before an object's body in versions 4 and 5. */
typedef struct {
    uint32_t version, oldest_reader;
    nt_cursor name;
} object_type;

/* Returns false if the bytes are something else. */
static bool take_object_type(nt_cursor *input, object_type *type)
{
    uint32_t length;

    if (!take_expected(input, object_opening))
        return false;
    type->version = nt_take_u32(input);
    type->oldest_reader = nt_take_u32(input);
    length = nt_take_u32(input);
    type->name = nt_take_cursor(input, length);
    return length <= LONGEST_TYPE_NAME && take_closing(input);
}

static nt_decode_result damaged(nt_error *error, const char *what)
{
    nt_fail(error, NT_E_DAMAGED, "%s", what);
    return NT_DECODE_FAILED;
}

static nt_decode_result too_new(nt_error *error, uint32_t version)
{
    nt_fail(error, NT_E_NOT_TRACE,
            "it is nettrace version %" PRIu32 ", and this ntrace reads versions 4, 5 and 6",
            version);
    return NT_DECODE_FAILED;
}

/* Returns milliseconds since 1970, or -1 for a date that no calendar or .NET clock has. */
static int64_t take_date(nt_cursor *input)
{
    uint16_t parts[8];
    nt_date date, proper;
    int64_t time;

    for (size_t i = 0; i < NT_COUNT(parts); i++)
        parts[i] = nt_take_u16(input);
    date =
        (nt_date){parts[0], parts[1], parts[2], parts[3], parts[4], parts[5], parts[6], parts[7]};
    time = nt_date_to_time(date);
    if (time < 0 || date.year > 9998)
        return -1;
    proper = nt_date_from_time(time);
    proper.weekday = date.weekday; /* no reader uses it */
    return memcmp(&date, &proper, sizeof(date)) == 0 ? time : -1;
}

static void take_clock(nt_cursor *input, nt_trace_header *header)
{
    header->start_time = take_date(input);
    header->start_ticks = nt_take_u64(input);
    header->frequency = nt_take_u64(input);
    header->pointer_size = nt_take_u32(input);
}

static nt_decode_result take_header_4(nt_cursor *input, nt_trace_header *header, nt_error *error)
{
    object_type type;

    if (!take_expected(input, NT_SERIALIZER) || !take_object_type(input, &type) ||
        (!input->failed && !is_text(type.name, "Trace")))
        return damaged(error, "its header is damaged");
    if (type.oldest_reader > 5)
        return too_new(error, type.oldest_reader);
    if (!input->failed && type.version != 4 && type.version != 5)
        return damaged(error, "its header is damaged");
    header->version = 4;
    take_clock(input, header);
    header->pid = nt_take_u32(input);
    header->processors = nt_take_u32(input);
    header->sample_period = nt_take_u32(input);
    if (!take_closing(input))
        return damaged(error, "its header is damaged");
    return input->failed ? NT_DECODE_MORE : NT_DECODED;
}

static uint32_t decimal(nt_cursor text)
{
    uint32_t value = 0;

    while (nt_cursor_left(&text) && *text.at >= '0' && *text.at <= '9')
        value = value * 10 + (uint32_t)(nt_take_u8(&text) - '0');
    return value;
}

static nt_decode_result take_header_6(nt_cursor *input, nt_trace_header *header, nt_error *error)
{
    uint32_t major = nt_take_u32(input), word;
    nt_cursor body;

    if (!input->failed && major != 6)
        return too_new(error, major);
    nt_take_u32(input);
    word = nt_take_u32(input);
    body = nt_take_cursor(input, word & 0xFFFFFF);
    if (input->failed)
        return NT_DECODE_MORE;
    header->version = 6;
    take_clock(&body, header);
    for (uint32_t count = nt_take_u32(&body); count && !body.failed; count--) {
        nt_cursor key = nt_take_vstr(&body);
        uint32_t value = decimal(nt_take_vstr(&body));

        if (is_text(key, "ProcessId"))
            header->pid = value;
        else if (is_text(key, "HardwareThreadCount"))
            header->processors = value;
        else if (is_text(key, "ExpectedCPUSamplingRate"))
            header->sample_period = value;
    }
    header->is_shared = !header->pid;
    if (body.failed || (int)(word >> 24) != nt_block_labels[NT_BLOCK_HEADER].number)
        return damaged(error, "its header is damaged");
    return NT_DECODED;
}

nt_decode_result nt_framing_header(nt_cursor input, nt_block *block, nt_trace_header *header,
                                   nt_error *error)
{
    const uint8_t *start = input.at;
    bool is_trace = take_expected(&input, NT_SIGNATURE);
    uint32_t serializer = nt_take_u32(&input);
    nt_decode_result result;

    if (!is_trace || (serializer && serializer != strlen(NT_SERIALIZER))) {
        nt_fail(error, NT_E_NOT_TRACE, "it is not a nettrace file");
        return NT_DECODE_FAILED;
    }
    *header = (nt_trace_header){0};
    result = (serializer ? take_header_4 : take_header_6)(&input, header, error);
    if (header->start_time < 0) {
        header->start_time = 0;
        block->flaw = "its date is impossible";
    }
    if (result != NT_DECODED)
        return result;
    if (!header->frequency || header->frequency > INT64_MAX ||
        (header->pointer_size != 4 && header->pointer_size != 8))
        return damaged(error, "its header has an impossible clock rate or pointer size");
    block->kind = NT_BLOCK_HEADER;
    block->content = start;
    block->size = block->content_size = (size_t)(input.at - start);
    return NT_DECODED;
}

void nt_framing_reset_date(char *header, uint32_t version)
{
    static const char first_of_1970[DATE_SIZE] = "\xB2\7\1\0\4\0\1";

    memcpy(header + (version < 6 ? 53 : 24), first_of_1970, DATE_SIZE);
}

bool nt_framing_begins_trace(nt_cursor input)
{
    return is_text(nt_take_cursor(&input, strlen(NT_SIGNATURE)), NT_SIGNATURE);
}

static void take_content(nt_cursor *input, uint32_t size, nt_block *block)
{
    block->content = input->at;
    block->content_size = NT_MIN(size, nt_cursor_left(input));
    nt_take(input, size);
}

static nt_decode_result take_block_4(nt_cursor *input, nt_block *block, nt_error *error)
{
    const uint8_t *start = input->at;
    object_type type;
    uint32_t size;

    if (nt_cursor_left(input) && *start == NT_TAG_END) {
        /* One flipped bit makes an end tag of a block's first byte. */
        if (nt_cursor_left(input) >= sizeof(block_opening) &&
            memcmp(start + 1, block_opening + 1, sizeof(block_opening) - 2) == 0)
            return damaged(error, "no block begins where one should");
        nt_take(input, 1);
        block->kind = NT_BLOCK_END;
        return NT_DECODED;
    }
    if (!take_object_type(input, &type))
        return damaged(error, "no block begins where one should");
    size = nt_take_u32(input);
    if (size > NT_MAX_BLOCK) {
        nt_fail(error, NT_E_LIMIT, "a block claims %" PRIu32 " bytes, and the limit is %d MB", size,
                NT_MAX_BLOCK >> 20);
        return NT_DECODE_FAILED;
    }
    for (size_t kind = 0; kind < NT_COUNT(nt_block_labels); kind++)
        if (nt_block_labels[kind].name && is_text(type.name, nt_block_labels[kind].name))
            block->kind = (nt_block_kind)kind;
    /* Other readers stop at an object that they do not know, so it cannot stay in a good file. */
    if (!input->failed && (block->kind == NT_BLOCK_UNKNOWN || type.version != BLOCK_VERSION ||
                           type.oldest_reader > BLOCK_VERSION))
        return damaged(error, "a block is of no known kind");
    nt_take(input, (0 - (block->offset + (size_t)(input->at - start))) % 4);
    take_content(input, size, block);
    if (!take_closing(input))
        return damaged(error, "a block does not end where it should");
    return input->failed ? NT_DECODE_MORE : NT_DECODED;
}

static nt_decode_result take_block_6(nt_cursor *input, nt_block *block, nt_error *error)
{
    uint32_t word = nt_take_u32(input);

    if (input->failed)
        return NT_DECODE_MORE;
    for (size_t kind = 0; kind < NT_COUNT(nt_block_labels); kind++)
        if (nt_block_labels[kind].number == (int)(word >> 24))
            block->kind = (nt_block_kind)kind;
    if (block->kind == NT_BLOCK_HEADER || (block->kind == NT_BLOCK_END && word))
        return damaged(error, "no block begins where one should");
    take_content(input, word & 0xFFFFFF, block);
    return input->failed ? NT_DECODE_MORE : NT_DECODED;
}

static void note_timestamps(nt_block *block)
{
    nt_cursor content = nt_cursor_over(block->content, block->content_size);

    if (block->kind == NT_BLOCK_EVENTS) {
        nt_take_u32(&content);
        block->lowest_timestamp = nt_take_u64(&content);
        block->highest_timestamp = nt_take_u64(&content);
    } else if (block->kind == NT_BLOCK_SEQUENCE_POINT) {
        block->lowest_timestamp = block->highest_timestamp = nt_take_u64(&content);
    }
}

nt_decode_result nt_framing_block(nt_cursor input, uint32_t version, nt_block *block,
                                  nt_error *error)
{
    const uint8_t *start = input.at;
    nt_decode_result result;

    block->kind = NT_BLOCK_UNKNOWN;
    result = (version < 6 ? take_block_4 : take_block_6)(&input, block, error);
    block->size = result == NT_DECODED ? (size_t)(input.at - start) : 0;
    note_timestamps(block);
    return result;
}

/* The offset of `text`, or of a part of it that reaches the end of `input`; else that end's. */
static size_t find(nt_cursor input, const char *text, size_t length)
{
    for (const uint8_t *at = input.at; (at = memchr(at, *text, (size_t)(input.end - at))) != NULL;
         at++)
        if (memcmp(at, text, NT_MIN(length, (size_t)(input.end - at))) == 0)
            return (size_t)(at - input.at);
    return nt_cursor_left(&input);
}

size_t nt_framing_search(nt_cursor input, uint32_t version)
{
    size_t block = version < 6 ? find(input, block_opening, sizeof(block_opening) - 1)
                               : nt_cursor_left(&input);

    return find(nt_cursor_over(input.at, block), NT_SIGNATURE, strlen(NT_SIGNATURE));
}
