/* Source maps, and what becomes of a script's place with one, with a bad one and with none. */
#include <stdio.h>
#include <unistd.h>

#include "source_maps/source_map.h"
#include "source_maps/urls.h"
#include "symbolize/originals.h"
#include "unit.h"

/* Line 1 has a.ts:1 from column 0, and a.ts:3 named `long` from 9. Line 3 has b.ts:19 from 16
 * to 18. */
#define PLAIN                                                                 \
    "{\"version\":3,\"sources\":[\"a.ts\",\"../b.ts\"],\"names\":[\"long\"]," \
    "\"sourcesContent\":[\"\\u00e9\",null],\"mappings\":\"AAAA,SAEAA,CAAA;;gBCgBA,E\"}"

static struct jl_source_map *parse(const char *json)
{
    const char *fault;
    struct jl_source_map *map = jl_source_map_parse(json, "/app/out/x.map", &fault);
    assert_null(fault);
    return map;
}

static const char *found_at(const struct jl_source_map *map, uint32_t line, uint32_t column)
{
    static char text[256];
    const char *file = jl_source_map_find(map, (struct jl_text_position){line - 1, column}, &line);
    snprintf(text, sizeof text, "%s:%u", file ? file : "", line);
    return file ? text : "nothing";
}

static void a_segment_reaches_to_the_next_in_its_line(void **state)
{
    (void)state;
    struct jl_source_map *map = parse(PLAIN);
    assert_string_equal(found_at(map, 1, 8), "/app/out/a.ts:1");
    assert_string_equal(found_at(map, 1, 9), "/app/out/a.ts:3");
    assert_string_equal(found_at(map, 1, 9000), "/app/out/a.ts:3");
    assert_string_equal(found_at(map, 2, 0), "nothing");
    assert_string_equal(found_at(map, 3, 15), "nothing");
    assert_string_equal(found_at(map, 3, 17), "/app/b.ts:19");
    assert_string_equal(found_at(map, 3, 18), "nothing");
    assert_string_equal(jl_source_map_name(map, (struct jl_text_position){0, 9}), "long");
    assert_null(jl_source_map_name(map, (struct jl_text_position){0, 10}));
    jl_source_map_destroy(map);
}

static void segments_may_go_backwards_and_a_source_may_be_null(void **state)
{
    (void)state;
    struct jl_source_map *map =
        parse(")]}'\n{\"version\":3,\"sourceRoot\":\"/root\",\"sources\":[\"a.ts\",null],"
              "\"mappings\":\"UAIA,VADA,oBCAA\"}");
    assert_string_equal(found_at(map, 1, 9), "/root/a.ts:4");
    assert_string_equal(found_at(map, 1, 10), "/root/a.ts:5");
    assert_string_equal(found_at(map, 1, 20), "nothing");
    jl_source_map_destroy(map);
}

static void a_section_is_shifted_in_its_first_line_and_ends_the_one_before(void **state)
{
    (void)state;
    struct jl_source_map *map = parse(
        "{\"version\":3,\"sections\":[{\"offset\":{\"line\":1,\"column\":100},\"map\":" PLAIN "},"
        "{\"offset\":{\"line\":9,\"column\":0},\"map\":{\"version\":3,\"sources\":[\"c.ts\"],"
        "\"mappings\":\"AAAA\"}},"
        "{\"offset\":{\"line\":9,\"column\":50},\"map\":{\"version\":3,\"sources\":[\"d.ts\"],"
        "\"names\":[\"last\"],\"mappings\":\"KACAA\"}}]}");
    assert_string_equal(found_at(map, 2, 99), "nothing");
    assert_string_equal(found_at(map, 2, 100), "/app/out/a.ts:1");
    assert_string_equal(found_at(map, 4, 16), "/app/b.ts:19");
    assert_string_equal(found_at(map, 10, 49), "/app/out/c.ts:1");
    assert_string_equal(found_at(map, 10, 54), "nothing");
    assert_string_equal(found_at(map, 10, 55), "/app/out/d.ts:2");
    assert_string_equal(jl_source_map_name(map, (struct jl_text_position){9, 55}), "last");
    jl_source_map_destroy(map);
}

#define WITH_MAPPINGS(text) "{\"version\":3,\"sources\":[\"a\"],\"mappings\":\"" text "\"}"
#define IN_SECTION(map) \
    "{\"version\":3,\"sections\":[{\"offset\":{\"line\":0,\"column\":0},\"map\":" map "}]}"

static void a_faulty_map_is_refused_whole(void **state)
{
    static const char *const cases[][2] = {
        {"", "not the JSON"},
        {"{\"version\":3,\"mappings\":\"AAAA", "not the JSON"},
        {"{\"version\":2,\"mappings\":\"\"}", "version 3"},
        {"{\"version\":3}", "no mappings"},
        {WITH_MAPPINGS("AAAA,AA"), "malformed"},
        {WITH_MAPPINGS("AAAAAA"), "malformed"},
        {WITH_MAPPINGS("AAAAA"), "malformed"}, /* a name that is not there */
        {WITH_MAPPINGS("ACAA"), "malformed"},  /* and a source */
        {WITH_MAPPINGS("AADA"), "malformed"},  /* line -1 */
        {WITH_MAPPINGS("AAAg"), "malformed"},
        {WITH_MAPPINGS("AA!A"), "malformed"},
        {WITH_MAPPINGS("ggggggggB"), "malformed"},
        {WITH_MAPPINGS("+/////D,C"), "malformed"}, /* column 2^31 */
        {"{\"version\":3,\"sections\":[{\"offset\":{\"line\":0,\"column\":0},\"url\":\"x\"}]}",
         "lacks"},
        {IN_SECTION(IN_SECTION(IN_SECTION(IN_SECTION(IN_SECTION(WITH_MAPPINGS("")))))), "nested"},
    };
    (void)state;
    for (size_t i = 0; i < JL_COUNT_OF(cases); i++) {
        const char *fault;
        assert_null(jl_source_map_parse(cases[i][0], "", &fault));
        if (!strstr(fault, cases[i][1]))
            fail_msg("%s: %s", cases[i][0], fault);
    }
}

static void urls_become_paths(void **state)
{
    static const char *const cases[][3] = {
        {"/a/b/c.js", "./d/../../e.ts", "/a/e.ts"},
        {"/a/c.js", "../../../e.ts", "/e.ts"},
        {"/a/c.js", "/x//y%20z/100%.ts", "/x/y z/100%.ts"},
        {"/a/c.js", "file:///x/%C3%A9.ts?v=1", "/x/\xc3\xa9.ts"},
        {"/a/c.js", "x%00y", "/a/x%00y"},
        {"/a/c.js", "webpack://app/./x.ts", "webpack://app/./x.ts"},
        {"/a/c.js", "//host/x.map", "//host/x.map"},
        {"[eval]", "../x/./y.ts", "../x/y.ts"},
        {"https://host/a/c.js", "c.js.map", "https://host/a/c.js.map"},
    };
    (void)state;
    for (size_t i = 0; i < JL_COUNT_OF(cases); i++) {
        char *path = jl_url_resolve(cases[i][0], cases[i][1]);
        assert_string_equal(path, cases[i][2]);
        free(path);
    }
}

static void data_urls_are_decoded(void **state)
{
    static const char *const cases[][2] = {
        {"data:application/json;charset=utf-8;base64,e30=", "{}"},
        {"data:;base64,Pz4+/w%3D%3D", "?>>\xff"},
        {"data:application/json,%7B%22a", "{\"a"}};
    (void)state;
    for (size_t i = 0; i < JL_COUNT_OF(cases); i++) {
        char *data = jl_url_data(cases[i][0]);
        assert_string_equal(data, cases[i][1]);
        free(data);
    }
    assert_null(jl_url_data("data:;base64,e3!0"));
    assert_null(jl_url_data("data:text"));
}

/* A process whose root is ours, and a folder that holds its script and a map. */
static struct {
    char folder[32], script[64], map[64];
    struct jl_host host;
    struct jl_generated generated;
    struct jl_address_space space;
    struct jl_originals originals;
} scene;

static void write_file(const char *path, const char *text)
{
    FILE *file = fopen(path, "w");
    assert_non_null(file);
    fputs(text, file);
    fclose(file);
}

static int set_scene(void **state)
{
    (void)state;
    memset(&scene, 0, sizeof scene);
    strcpy(scene.folder, "/tmp/jitlens-maps-XXXXXX");
    assert_non_null(mkdtemp(scene.folder));
    snprintf(scene.script, sizeof scene.script, "%s/a.js", scene.folder);
    snprintf(scene.map, sizeof scene.map, "%s/a.map", scene.folder);
    write_file(scene.script, "\xef\xbb\xbf\xc3\xa9\xf0\x9f\x98\x80;"); /* four units and a mark */
    write_file(scene.map, PLAIN);
    scene.space = (struct jl_address_space){1, .host = &scene.host, .generated = &scene.generated};
    return 0;
}

static int clear_scene(void **state)
{
    (void)state;
    jl_originals_deinit(&scene.originals);
    assert_int_equal(scene.originals.memory, 0);
    jl_host_deinit(&scene.host);
    return unlink(scene.script) | unlink(scene.map) | rmdir(scene.folder);
}

/* A function `f` whose parameters are at 1:10, running at a line's column 17. */
static struct jl_source_place place_with(const char *url, uint32_t line)
{
    return (struct jl_source_place){
        "f", scene.script, 1, line, url, jl_hash_bytes(url, strlen(url)), 10, 17, 4};
}

static const char *original_of(struct jl_source_place place)
{
    static char text[256];
    struct jl_original_place found = jl_original_place(&scene.originals, &scene.space, &place);
    snprintf(text, sizeof text, "%s %s:%u %s:%u", found.function,
             strrchr(found.function_file, '/') + 1, found.function_line,
             strrchr(found.file, '/') + 1, found.line);
    return text;
}

static void assert_warned(const char *words)
{
    assert_int_equal(scene.host.warnings.count, 1);
    assert_non_null(strstr(scene.host.warnings.items[0], words));
    jl_host_forget_warnings(&scene.host);
}

static void a_map_in_a_file_gives_names_files_and_lines(void **state)
{
    (void)state;
    assert_string_equal(original_of(place_with("a.map?v=2", 3)), "long a.ts:3 b.ts:19");
    assert_string_equal(original_of(place_with("a.map?v=2", 2)), "long a.ts:3 a.js:2");
    struct jl_source_place inferred = place_with("a.map", 3);
    inferred.function = "gg";
    assert_string_equal(original_of(inferred), "gg a.ts:3 b.ts:19");
    assert_int_equal(scene.originals.maps.count, 1);
    assert_int_equal(scene.host.warnings.count, 0);
}

static void a_map_is_kept_while_it_is_used_and_read_anew_for_a_new_process(void **state)
{
    (void)state;
    original_of(place_with("a.map", 3));
    write_file(scene.map, WITH_MAPPINGS("AAAA;;AACA"));
    jl_originals_sweep(&scene.originals);
    assert_string_equal(original_of(place_with("a.map", 3)), "long a.ts:3 b.ts:19");
    jl_originals_sweep(&scene.originals);
    scene.space.id++;
    assert_string_equal(original_of(place_with("a.map", 3)), "f a:1 a:2");
    jl_originals_sweep(&scene.originals);
    assert_int_equal(scene.originals.maps.count, 1);
}

static void without_a_fitting_map_the_generated_place_stays(void **state)
{
    static const char generated[] = "f a.js:1 a.js:3";
    (void)state;
    assert_string_equal(original_of(place_with("missing.map", 3)), generated);
    assert_int_equal(scene.host.warnings.count, 0);
    assert_string_equal(original_of(place_with("http://127.0.0.1/a.map", 3)), generated);
    assert_warned("network");
    assert_string_equal(original_of(place_with(".", 3)), generated);
    assert_warned("not a regular file");
    assert_string_equal(original_of(place_with("data:,{", 3)), generated);
    assert_warned("not the JSON");

    struct jl_source_place before_a_rebuild = place_with("a.map", 3);
    before_a_rebuild.script_length = 7;
    assert_string_equal(original_of(before_a_rebuild), generated);
    assert_warned("is not the one");

    assert_int_equal(truncate(scene.map, (256 << 20) + 1), 0);
    assert_string_equal(original_of(place_with("a.map", 3)), generated);
    assert_warned("256 MiB");
}

static void text_that_runs_under_its_originals_name_never_keeps_its_own_lines(void **state)
{
    static const char url[] = "data:,{\"version\":3,\"sources\":[\"a.js\"],\"mappings\":\"AAKA\"}";
    (void)state;
    assert_string_equal(original_of(place_with(url, 3)), "f a.js:6 a.js:0");
    struct jl_source_place transformed = place_with("data:,{", 3);
    transformed.script_length = 900;
    assert_string_equal(original_of(transformed), "f a.js:0 a.js:0");
}

#define IN_SCENE(test) cmocka_unit_test_setup_teardown(test, set_scene, clear_scene)

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_segment_reaches_to_the_next_in_its_line),
        cmocka_unit_test(segments_may_go_backwards_and_a_source_may_be_null),
        cmocka_unit_test(a_section_is_shifted_in_its_first_line_and_ends_the_one_before),
        cmocka_unit_test(a_faulty_map_is_refused_whole),
        cmocka_unit_test(urls_become_paths),
        cmocka_unit_test(data_urls_are_decoded),
        IN_SCENE(a_map_in_a_file_gives_names_files_and_lines),
        IN_SCENE(a_map_is_kept_while_it_is_used_and_read_anew_for_a_new_process),
        IN_SCENE(without_a_fitting_map_the_generated_place_stays),
        IN_SCENE(text_that_runs_under_its_originals_name_never_keeps_its_own_lines),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
