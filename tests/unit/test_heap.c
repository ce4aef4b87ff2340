/* Made-up heap snapshots, from their events to their summaries. */
#include "ntrace/base/json.h"
#include "ntrace/export/heap.h"
#include "ntrace/inspect/heap_survey.h"
#include "unit.h"

enum {
    COLLECTION = 1,
    TYPES = 15,
    ROOTS = 16,
    DEPENDENTS = 17,
    OBJECTS = 18,
    REFERENCES = 19,
    STATICS = 38,
    BATCH = 1000,
    BYTES = 40 /* of each object */
};

typedef struct {
    nt_heap_survey *survey;
    uint8_t pointer_size;
    uint32_t dropped; /* the id of the event whose second batch is lost, or 0 */
    struct {
        nt_buf items;
        uint32_t count, number;
    } batches[STATICS + 1];
    uint32_t objects;
} snapshot;

static void flush(snapshot *s, uint32_t id)
{
    nt_event_type type = {
        .provider = NT_RUNTIME_PROVIDER, .id = id, .pointer_size = s->pointer_size};
    nt_buf payload = {0};

    if (id != TYPES && id != STATICS)
        nt_buf_u32(&payload, s->batches[id].number);
    nt_buf_u32(&payload, s->batches[id].count);
    nt_buf_add(&payload, (char[10]){0}, id == STATICS ? 10 : 2);
    nt_buf_add(&payload, s->batches[id].items.data, s->batches[id].items.length);
    if (id != s->dropped || s->batches[id].number != 1)
        nt_heap_survey_add(s->survey,
                           &(nt_event){&type, .payload = (uint8_t *)payload.data,
                                       .payload_size = (uint32_t)payload.length},
                           0);
    s->batches[id].number++;
    s->batches[id].count = 0;
    nt_buf_free(&s->batches[id].items);
    nt_buf_free(&payload);
}

/* Begins an item with the address of an object. */
static nt_buf *add(snapshot *s, uint32_t id, uint32_t object)
{
    uint64_t address = 0x100000 + (uint64_t)object * BYTES;

    if (s->batches[id].count == BATCH)
        flush(s, id);
    s->batches[id].count++;
    nt_buf_u32(&s->batches[id].items, (uint32_t)address);
    if (s->pointer_size == 8 || id == STATICS)
        nt_buf_u32(&s->batches[id].items, 0);
    return &s->batches[id].items;
}

/* Types are numbered from 1 in the order of their names. Object 0 is in the static field "Root". */
static snapshot begin(uint8_t pointer_size, const char *const *names)
{
    snapshot s = {nt_heap_survey_new(0), pointer_size};

    for (; *names; names++) {
        nt_buf *out = &s.batches[TYPES].items;

        nt_buf_u64(out, ++s.batches[TYPES].count);
        nt_buf_add(out, (char[17]){0}, 17);
        nt_buf_add_as_utf16(out, *names);
        nt_buf_u32(out, 0);
    }
    flush(&s, TYPES);
    nt_buf_u64(&s.batches[STATICS].items, 8);
    nt_buf_add(add(&s, STATICS, 0), (char[12]){0}, 12);
    nt_buf_add_as_utf16(&s.batches[STATICS].items, "Root");
    flush(&s, STATICS);
    return s;
}

static void add_object(snapshot *s, uint32_t type, const uint32_t *targets, size_t count)
{
    nt_buf *out = add(s, OBJECTS, s->objects++);

    nt_buf_u64(out, BYTES);
    nt_buf_u64(out, type);
    nt_buf_u64(out, count);
    for (size_t i = 0; i < count; i++)
        nt_buf_u32(add(s, REFERENCES, targets[i]), 0);
}

static void add_handle(snapshot *s, uint32_t object, bool is_weak)
{
    nt_buf *out = add(s, ROOTS, object);

    nt_buf_u8(out, 2);
    nt_buf_u32(out, is_weak ? 2 : 0);
    nt_buf_add(out, (char[8]){0}, s->pointer_size);
}

static void add_dependent(snapshot *s, uint32_t key, uint32_t value)
{
    add(s, DEPENDENTS, key);
    s->batches[DEPENDENTS].count--;
    nt_buf_add(add(s, DEPENDENTS, value), (char[8]){0}, s->pointer_size);
}

static void flush_all(snapshot *s)
{
    for (uint32_t id = ROOTS; id <= REFERENCES; id++) {
        flush(s, id);
        s->batches[id].number = 0;
    }
    s->objects = 0;
}

static nt_heap_summary finish(snapshot *s, bool has_lost_events)
{
    nt_heap_summary heap = {0};

    flush_all(s);
    assert_true(nt_heap_survey_close(s->survey, has_lost_events, &heap));
    nt_heap_survey_free(s->survey);
    return heap;
}

/* Frees the summary. `path` is NULL if no holder may be named. */
static void assert_holding(nt_heap_summary heap, const char *text, const char *path)
{
    cJSON *json = nt_heap_json(&heap);
    const cJSON *first = nt_json_member(json, "holdings")->child;

    assert_int_equal(nt_json_is_true(json, "partial"), !path);
    assert_string_equal(nt_json_text(first, "text"), text);
    assert_string_equal(nt_json_text(first, "held_by"), path ? path : "");
    assert_string_equal(nt_json_text(first, "also_held_by"), "");
    cJSON_Delete(json);
    nt_heap_summary_free(&heap);
}

enum {
    MOST = 40,
    KINDS = 4
};

typedef struct {
    uint32_t count, types[MOST];
    uint64_t targets[MOST], roots; /* sets of objects */
} small_graph;

static uint64_t bit(uint32_t object)
{
    return UINT64_C(1) << object;
}

static uint64_t reached_without(const small_graph *g, uint64_t absent)
{
    uint64_t reached = g->roots & ~absent;

    for (uint64_t before = 0; before != reached;) {
        before = reached;
        for (uint32_t i = 0; i < g->count; i++)
            reached |= before & bit(i) ? g->targets[i] & ~absent : 0;
    }
    return reached;
}

static small_graph random_graph(uint64_t *seed)
{
    small_graph g = {2 + seeded_random(seed) % (MOST - 1), .roots = 1};
    uint32_t order[MOST] = {0}, reach = 1 + seeded_random(seed) % 6;

    for (uint32_t i = 1; i < g.count; i++) {
        uint32_t other = 1 + seeded_random(seed) % i;

        order[i] = order[other];
        order[other] = i;
        g.types[i] = seeded_random(seed) % KINDS;
    }
    for (uint32_t i = 1; i < g.count; i++)
        g.targets[order[i - 1 - seeded_random(seed) % NT_MIN(i, reach)]] |= bit(order[i]);
    for (uint32_t extra = seeded_random(seed) % g.count; extra; extra--) {
        uint32_t from = seeded_random(seed) % g.count;

        g.targets[from] |= bit(seeded_random(seed) % g.count);
    }
    if (seeded_random(seed) % 2)
        g.roots |= bit(seeded_random(seed) % g.count);
    return g;
}

static nt_heap_summary survey_of(const small_graph *g, uint64_t *seed)
{
    snapshot s = begin(seeded_random(seed) % 2 ? 4 : 8, (const char *[]){"0", "1", "2", "3", NULL});

    for (uint32_t i = 0; i < g->count; i++) {
        uint32_t targets[MOST + 1] = {MOST}, count = 1; /* the first is no object */

        for (uint32_t k = 0; k < g->count; k++)
            if (g->targets[i] & bit(k) && seeded_random(seed) % 8)
                targets[count++] = k;
            else if (g->targets[i] & bit(k))
                add_dependent(&s, i, k);
        add_object(&s, g->types[i] + 1, targets, count);
        add_handle(&s, i, !(g->roots & bit(i)));
    }
    return finish(&s, false);
}

static void a_type_retains_what_would_go_with_any_one_of_its_objects(void **state)
{
    uint64_t seed = 30;

    (void)state;
    for (int round = 0; round < 1000; round++) {
        small_graph g = random_graph(&seed);
        nt_heap_summary heap = survey_of(&g, &seed);
        uint64_t gone[KINDS] = {0}, in_steps = 0;

        for (uint32_t i = 0; i < g.count; i++)
            gone[g.types[i]] |= ~reached_without(&g, bit(i));
        for (const nt_live_type *t = heap.types; t < heap.types + heap.type_count; t++) {
            uint64_t expected = 0;

            for (uint32_t i = 0; t->count && i < g.count; i++)
                expected += gone[*t->name - '0'] & bit(i) ? BYTES : 0;
            assert_int_equal(t->retained, expected);
        }
        for (size_t i = 0; i < heap.step_count; i++)
            in_steps += heap.steps[i].bytes;
        assert_int_equal(in_steps, g.count * BYTES);
        nt_heap_summary_free(&heap);
    }
}

/* Each object holds the next. Their types come round again after `period`. */
static void add_chain(snapshot *s, uint32_t length, uint32_t period)
{
    for (uint32_t i = 0; i < length; i++)
        add_object(s, 1 + i % period, &(uint32_t){i + 1}, i + 1 < length);
}

static const char *const links[] = {"App.Link", "System.Object[]", NULL};

static void a_chain_of_a_million_is_one_row(void **state)
{
    snapshot s = begin(8, links);

    (void)state;
    add_chain(&s, 1000000, 2);
    assert_holding(finish(&s, false),
                   "38.1 MB retained by 500,000 Link (and their Object[]), 100% of the heap",
                   "static Root → Link");
}

static void a_path_of_ever_new_types_is_cut(void **state)
{
    snapshot s = begin(8, links);
    nt_heap_summary heap, loaded = {0};
    bool is_whole = false;

    (void)state;
    add_chain(&s, 1000, 1000);
    heap = finish(&s, false);
    nt_heap_summary_load(&loaded, (nt_own_event){NT_EVENT_HEAP, .heap_facts = heap.facts});
    for (size_t i = 0; i < heap.type_count; i++)
        nt_heap_summary_load(&loaded,
                             (nt_own_event){NT_EVENT_LIVE_TYPE, .live_type = heap.types[i]});
    for (size_t i = 0; i < heap.step_count; i++)
        is_whole = nt_heap_summary_load(
            &loaded, (nt_own_event){NT_EVENT_HEAP_STEP, .heap_step = heap.steps[i]});
    assert_true(is_whole);
    free(heap.types);
    free(heap.steps);
    nt_heap_summary_free(&loaded);
}

static void a_lost_event_leaves_no_holder(void **state)
{
    static const uint32_t dropped[] = {OBJECTS, REFERENCES, ROOTS, 0};

    (void)state;
    for (size_t i = 0; i < NT_COUNT(dropped); i++) {
        snapshot s = begin(8, links);

        s.dropped = dropped[i];
        add_chain(&s, 3 * BATCH, 1);
        for (uint32_t k = 0; k < 3 * BATCH; k++)
            add_handle(&s, k, true);
        assert_holding(finish(&s, !s.dropped), "", NULL);
    }
}

static void a_heap_that_is_listed_again_counts_once(void **state)
{
    snapshot s = begin(8, links);

    (void)state;
    add_chain(&s, 1024, 1);
    flush_all(&s);
    s.dropped = OBJECTS;
    add_chain(&s, 2048, 1);
    assert_holding(finish(&s, true), "40.0 KB retained by 1,024 Link, 100% of the heap",
                   "static Root → Link");
}

/* The garbage refers to what is live, which must not look like a second holder. */
static void a_young_collection_lists_old_garbage_too(void **state)
{
    snapshot s = begin(8, links);
    nt_event_type type = {.provider = NT_RUNTIME_PROVIDER, .id = COLLECTION};

    (void)state;
    add_chain(&s, 1024, 1);
    for (uint32_t i = 0; i < 2048; i++)
        add_object(&s, 1 + i % 2, &(uint32_t){i % 1024}, 1);
    nt_heap_survey_add(
        s.survey, &(nt_event){&type, .payload = (uint8_t[8]){7, [4] = 1}, .payload_size = 8}, 0);
    assert_holding(finish(&s, false), "40.0 KB retained by 1,024 Link, 100% of the heap",
                   "static Root → Link");
}

enum {
    MANY = 100
};

/* An object that holds the next MANY, each of which holds `target`, unless that is NULL. */
static void add_many(snapshot *s, uint32_t holder_type, uint32_t type, const uint32_t *target)
{
    uint32_t items[MANY];

    for (uint32_t i = 0; i < MANY; i++)
        items[i] = s->objects + 1 + i;
    add_object(s, holder_type, items, MANY);
    for (uint32_t i = 0; i < MANY; i++)
        add_object(s, type, target, target != NULL);
}

static void many_references_to_one_object_make_no_second_holder(void **state)
{
    snapshot s = begin(8, (const char *[]){"System.Object[]", "App.Product", "App.Order", NULL});

    (void)state;
    add_many(&s, 1, 2, NULL);
    add_handle(&s, s.objects, false);
    add_many(&s, 1, 3, &(uint32_t){1});
    assert_holding(finish(&s, false), "3.9 KB retained by 100 Product, 50% of the heap",
                   "static Root → Object[] → Product");
}

static void an_item_that_knows_its_owner_does_not_hide_that(void **state)
{
    snapshot s = begin(8, (const char *[]){"App.Session", "App.Server", "System.Object[]", NULL});

    (void)state;
    add_object(&s, 1, &(uint32_t){1}, 1);
    add_object(&s, 2, &(uint32_t){2}, 1);
    add_many(&s, 3, 1, &(uint32_t){1});
    assert_holding(finish(&s, false), "3.9 KB retained by 100 Session, 97% of the heap",
                   "static Root → Session → Server → Object[] → Session");
}

/* As the callbacks of a CancellationTokenSource are, when the oldest registration is kept. */
static void a_list_that_is_reached_from_both_ends_counts_whole(void **state)
{
    snapshot s = begin(8, (const char *[]){"System.Node", "System.List", "App.Visit", NULL});

    (void)state;
    for (uint32_t i = 0; i < MANY; i++)
        add_object(&s, 1, (uint32_t[]){MANY, MANY + 1 + i, i + 1, i ? i - 1 : 0}, 4);
    add_object(&s, 2, &(uint32_t){MANY - 1}, 1);
    for (uint32_t i = 0; i < MANY; i++)
        add_object(&s, 3, NULL, 0);
    assert_holding(finish(&s, false), "3.9 KB retained by 100 Visit, 50% of the heap",
                   "static Root → Node → Visit");
}

/* A handle leads to the cache too, so nothing before that retains it. */
static void a_long_path_begins_near_what_retains_the_objects(void **state)
{
    snapshot s =
        begin(8, (const char *[]){"System.A", "System.B", "System.C", "System.D", "System.Cache",
                                  "System.Collections.Map", "System.Collections.Map+Tables",
                                  "System.Object[]", "App.Visit", NULL});

    (void)state;
    for (uint32_t i = 0; i < 7; i++)
        add_object(&s, 1 + i, &(uint32_t){i + 1}, 1);
    add_many(&s, 8, 9, NULL);
    add_handle(&s, 4, false);
    assert_holding(finish(&s, false), "3.9 KB retained by 100 Visit, 93% of the heap",
                   "… → C → D → Cache → Map → Visit");
}

/* The same pair of the framework's types comes twice, with one of the application's between. */
static void a_path_keeps_each_of_the_applications_types(void **state)
{
    snapshot s = begin(
        8, (const char *[]){"System.Action", "System.Object[]", "App.Page", "App.Visit", NULL});

    (void)state;
    for (uint32_t i = 0; i < 4; i++)
        add_object(&s, 1 + i % 3, &(uint32_t){i + 1}, 1);
    add_many(&s, 2, 4, NULL);
    assert_holding(finish(&s, false), "3.9 KB retained by 100 Visit, 95% of the heap",
                   "static Root → Action → Object[] → Page → Action → Object[] → Visit");
}

static void types_are_labelled_as_in_source(void **state)
{
    static const char *const cases[][2] = {
        {"System.Byte[]", "Byte[]"},
        {"A.B.Grid[,]", "Grid[,]"},
        {"A.Map`2+Entry[System.String,A.List`1[A.Item[]]][]", "Map.Entry<String, List<Item[]>>[]"},
        {"A.Cart+<A.IPay.Pay>d__4", "Cart.<A.IPay.Pay>d__4"},
    };

    (void)state;
    for (size_t i = 0; i < NT_COUNT(cases); i++) {
        nt_buf label = {0};

        nt_buf_add_type_label(&label, cases[i][0]);
        assert_string_equal(label.data, cases[i][1]);
        nt_buf_free(&label);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_type_retains_what_would_go_with_any_one_of_its_objects),
        cmocka_unit_test(a_chain_of_a_million_is_one_row),
        cmocka_unit_test(a_path_of_ever_new_types_is_cut),
        cmocka_unit_test(a_lost_event_leaves_no_holder),
        cmocka_unit_test(a_heap_that_is_listed_again_counts_once),
        cmocka_unit_test(a_young_collection_lists_old_garbage_too),
        cmocka_unit_test(many_references_to_one_object_make_no_second_holder),
        cmocka_unit_test(an_item_that_knows_its_owner_does_not_hide_that),
        cmocka_unit_test(a_list_that_is_reached_from_both_ends_counts_whole),
        cmocka_unit_test(a_long_path_begins_near_what_retains_the_objects),
        cmocka_unit_test(a_path_keeps_each_of_the_applications_types),
        cmocka_unit_test(types_are_labelled_as_in_source),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
