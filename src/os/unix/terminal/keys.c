#include "keys.h"

#include <ctype.h>
#include <string.h>
#include <unistd.h>

enum {
    LONGEST_LINE = 4095 /* a terminal drops the rest too */
};

static bool is_key(const struct termios *mode, int index, unsigned char byte)
{
    return byte == mode->c_cc[index] && byte != (unsigned char)_POSIX_VDISABLE;
}

static unsigned char last_byte(const nt_buf *line)
{
    return (unsigned char)line->data[line->length - 1];
}

static void cut(nt_buf *line, size_t count)
{
    if (line->length)
        nt_buf_resize(line, line->length - count);
}

static void erase_character(nt_buf *line, const struct termios *mode)
{
    while (line->length && (mode->c_iflag & IUTF8) && (last_byte(line) & 0xC0) == 0x80)
        cut(line, 1);
    cut(line, 1);
}

static void erase_word(nt_buf *line)
{
    while (line->length && isspace(last_byte(line)))
        cut(line, 1);
    while (line->length && !isspace(last_byte(line)))
        cut(line, 1);
}

static void add(nt_buf *line, unsigned char byte)
{
    if (line->length < LONGEST_LINE)
        nt_buf_putc(line, (char)byte);
}

static nt_key edit_line(nt_keys *keys, const struct termios *mode, unsigned char byte)
{
    nt_buf *line = &keys->line;
    bool is_extended = mode->c_lflag & IEXTEN;

    if (byte == '\n' || (byte == '\r' && (mode->c_iflag & ICRNL)))
        return strspn(nt_buf_text(line), " \t\r") == line->length ? NT_KEY_EMPTY_LINE : NT_KEY_LINE;
    if (is_key(mode, VERASE, byte))
        erase_character(line, mode);
    else if (is_key(mode, VKILL, byte) || is_key(mode, VEOF, byte))
        cut(line, line->length);
    else if (is_extended && is_key(mode, VWERASE, byte))
        erase_word(line);
    else if (is_extended && is_key(mode, VLNEXT, byte))
        keys->is_literal = true;
    else if (!(mode->c_iflag & IXON) || !(is_key(mode, VSTOP, byte) || is_key(mode, VSTART, byte)))
        add(line, byte);
    return NT_KEY_OTHER;
}

static nt_key find_signal(const struct termios *mode, unsigned char byte)
{
    if (!(mode->c_lflag & ISIG))
        return NT_KEY_OTHER;
    if (is_key(mode, VINTR, byte))
        return NT_KEY_INTERRUPT;
    if (is_key(mode, VQUIT, byte))
        return NT_KEY_QUIT;
    return is_key(mode, VSUSP, byte) ? NT_KEY_SUSPEND : NT_KEY_OTHER;
}

nt_key nt_keys_press(nt_keys *keys, const struct termios *mode, unsigned char byte)
{
    bool edits_lines = mode->c_lflag & ICANON;
    nt_key key;

    if (keys->is_literal) {
        keys->is_literal = false;
        add(&keys->line, byte);
        return NT_KEY_OTHER;
    }
    key = find_signal(mode, byte);
    if (key == NT_KEY_OTHER && edits_lines)
        key = edit_line(keys, mode, byte);
    if (key != NT_KEY_OTHER || !edits_lines)
        cut(&keys->line, keys->line.length);
    return key;
}
