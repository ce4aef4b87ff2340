#include "ntrace/base/buf.h"
#include "ntrace/base/map.h"
#include "unit.h"

enum {
    MANY = 5000
};

static void a_map_keeps_every_key_as_it_grows(void **state)
{
    nt_map map = {0};
    size_t position = 0, seen = 0;

    (void)state;
    assert_null(nt_map_find(&map, 0));
    assert_null(nt_map_next(&map, &position));
    for (uint64_t i = 0; i < MANY; i++)
        *nt_map_at(&map, i << 40) += i + 1;
    for (uint64_t i = 0; i < MANY; i++) {
        assert_int_equal(*nt_map_at(&map, i << 40), i + 1);
        assert_null(nt_map_find(&map, i << 40 | 1));
    }
    for (nt_map_entry *entry; (entry = nt_map_next(&map, &position)) != NULL; seen++)
        assert_int_equal(entry->value, (entry->key >> 40) + 1);
    assert_int_equal(seen, MANY);
    assert_int_equal(map.count, MANY);
    nt_map_free(&map);
    assert_int_equal(nt_map_get(&map, 0), 0);
}

static void a_pool_numbers_distinct_bytes_and_never_moves_them(void **state)
{
    nt_pool pool = {0};
    nt_buf bytes = {0};
    const char *empty;

    (void)state;
    assert_int_equal(nt_pool_find(&pool, "", 0), NT_NOT_INTERNED);
    assert_int_equal(nt_intern(&pool, NULL, 0), 0);
    empty = nt_pool_text(&pool, 0);
    for (uint32_t length = 1; length < MANY; length++) {
        nt_buf_u8(&bytes, 0);
        assert_int_equal(nt_pool_find(&pool, bytes.data, length), NT_NOT_INTERNED);
        assert_int_equal(nt_intern(&pool, bytes.data, length), length);
        assert_int_equal((uintptr_t)nt_pool_text(&pool, length) % sizeof(uint64_t), 0);
    }
    for (uint32_t length = 0; length < MANY; length++)
        assert_int_equal(nt_intern(&pool, bytes.data, length), length);
    assert_ptr_equal(nt_pool_text(&pool, 0), empty);
    nt_pool_free(&pool);
    nt_buf_free(&bytes);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_map_keeps_every_key_as_it_grows),
        cmocka_unit_test(a_pool_numbers_distinct_bytes_and_never_moves_them),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
