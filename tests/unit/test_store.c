/* Saving a profile in several commits, among readers and on a disk that fills up. */
#include <signal.h>
#include <sqlite3.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "store/store.h"
#include "support/must.h"
#include "unit.h"

struct fixture {
    char folder[32];
    char *path;
    struct jl_store *store;
    struct jl_profile *profile;
    struct jl_error error;
};

static int set_up(void **state)
{
    struct fixture *f = *state = jl_must_alloc(1, sizeof *f);
    snprintf(f->folder, sizeof f->folder, "/tmp/jitlens-store-XXXXXX");
    assert_non_null(mkdtemp(f->folder));
    f->path = jl_must_format("%s/p.jitlens", f->folder);
    f->store = jl_store_create(f->path, &f->error);
    f->profile = jl_profile_create();
    jl_profile_add_thread(f->profile, (struct jl_profile_thread){.tid = 7});
    return !f->store;
}

static int tear_down(void **state)
{
    struct fixture *f = *state;
    jl_store_close(f->store);
    jl_profile_destroy(f->profile);
    unlink(f->path);
    int has_leftovers = rmdir(f->folder);
    free(f->path);
    free(f);
    return has_leftovers;
}

static void add_samples(struct jl_profile *profile, int count)
{
    uint32_t stack = jl_profile_stack_base(profile, JL_END_NO_RULE);
    while (count--)
        jl_profile_add_sample(profile, (struct jl_sample){.count = 1, .thread = 1, .stack = stack});
}

static void commit(struct fixture *f, int samples)
{
    add_samples(f->profile, samples);
    assert_true(jl_store_commit(f->store, f->profile, &f->error));
    assert_true(jl_store_publish(f->store, &f->error));
    assert_int_equal(f->profile->samples.count, 0);
}

static void assert_saved_samples(struct fixture *f, size_t count)
{
    struct jl_profile *loaded = jl_store_load(f->path, &f->error);
    assert_non_null(loaded);
    assert_int_equal(loaded->samples.count, count);
    jl_profile_destroy(loaded);
}

static void an_unpublished_store_leaves_the_old_file(void **state)
{
    struct fixture *f = *state;
    commit(f, 3);
    struct jl_store *second = jl_store_create(f->path, &f->error);
    assert_true(jl_store_commit(second, f->profile, &f->error));
    jl_store_close(second);
    assert_saved_samples(f, 3);
}

static void later_commits_change_samples_and_threads(void **state)
{
    struct fixture *f = *state;
    commit(f, 40);
    uint32_t named = jl_profile_stack(f->profile, 0, jl_profile_mark(f->profile, "gap", "late"));
    jl_store_revise(f->store, 39, named, JL_SAMPLE_DOUBTFUL);
    f->profile->threads.items[1].name = jl_profile_string(f->profile, "renamed");
    f->profile->threads.items[1].is_saved = false;
    commit(f, 1);

    struct jl_profile *loaded = jl_store_load(f->path, &f->error);
    assert_int_equal(loaded->samples.count, 41);
    assert_int_equal(loaded->samples.items[39].stack, named);
    assert_int_equal(loaded->samples.items[39].flags, JL_SAMPLE_DOUBTFUL);
    assert_int_not_equal(loaded->samples.items[38].stack, named);
    assert_string_equal(jl_profile_text(loaded, loaded->threads.items[1].name), "renamed");
    jl_profile_destroy(loaded);
}

static void a_reader_delays_samples_but_loses_none(void **state)
{
    struct fixture *f = *state;
    commit(f, 1);
    sqlite3 *reader;
    assert_int_equal(sqlite3_open(f->path, &reader), SQLITE_OK);
    assert_int_equal(sqlite3_exec(reader, "BEGIN; SELECT * FROM samples", NULL, NULL, NULL),
                     SQLITE_OK);
    commit(f, 2);
    commit(f, 4);
    assert_saved_samples(f, 1);
    sqlite3_close(reader);
    commit(f, 8);
    assert_saved_samples(f, 15);
}

static void a_commit_that_does_not_fit_can_be_tried_again(void **state)
{
    struct fixture *f = *state;
    commit(f, 5);
    struct rlimit usual;
    getrlimit(RLIMIT_FSIZE, &usual);
    signal(SIGXFSZ, SIG_IGN);
    add_samples(f->profile, 20000);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){128 << 10, usual.rlim_max});
    bool did_fit = jl_store_commit_patiently(f->store, f->profile, &f->error);
    setrlimit(RLIMIT_FSIZE, &usual);
    assert_false(did_fit);
    assert_non_null(strstr(f->error.text, f->path));
    assert_saved_samples(f, 5);
    commit(f, 1);
    assert_true(jl_store_commit_patiently(f->store, f->profile, &f->error));
    assert_saved_samples(f, 20006);
}

static void a_failure_in_the_background_is_told_and_loses_nothing(void **state)
{
    struct fixture *f = *state;
    commit(f, 5);
    struct rlimit usual;
    getrlimit(RLIMIT_FSIZE, &usual);
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){128 << 10, usual.rlim_max});
    uint32_t named = jl_profile_stack(f->profile, 0, jl_profile_mark(f->profile, "gap", "late"));
    commit(f, 20000);
    jl_store_revise(f->store, 19000, named, 0);
    bool has_ended_part = jl_store_end_part(f->store, f->profile);
    setrlimit(RLIMIT_FSIZE, &usual);
    assert_false(has_ended_part);
    assert_false(jl_store_commit(f->store, f->profile, &f->error));
    assert_non_null(strstr(f->error.text, f->path));
    assert_saved_samples(f, 5);

    commit(f, 1);
    commit(f, 2); /* it waits for the one before */
    struct jl_profile *loaded = jl_store_load(f->path, &f->error);
    assert_int_equal(loaded->samples.count, 20008);
    assert_int_equal(loaded->samples.items[19000].stack, named);
    jl_profile_destroy(loaded);
}

static void a_profile_that_took_our_path_is_left_alone(void **state)
{
    struct fixture *f = *state;
    commit(f, 1);
    struct jl_store *first = f->store;
    f->store = jl_store_create(f->path, &f->error);
    f->profile->threads.items[1].is_saved = false;
    commit(f, 2);
    add_samples(f->profile, 4);
    assert_false(jl_store_commit(first, f->profile, &f->error));
    jl_store_close(first);
    assert_saved_samples(f, 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(an_unpublished_store_leaves_the_old_file, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(later_commits_change_samples_and_threads, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(a_reader_delays_samples_but_loses_none, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_commit_that_does_not_fit_can_be_tried_again, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(a_failure_in_the_background_is_told_and_loses_nothing,
                                        set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_profile_that_took_our_path_is_left_alone, set_up,
                                        tear_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
