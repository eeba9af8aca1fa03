/* The order and pace of pushing, against made-up servers over hours of made-up time. */
#include "continuous/schedule.h"
#include "support/clock.h"
#include "support/must.h"
#include "unit.h"

#define MINUTE (60 * JL_SECOND)
#define HOUR (60 * MINUTE)
#define BEGINNING (1000 * HOUR)

enum {
    SMALL = 1000,
    TOO_LARGE = 3 << 20
};

struct world {
    uint64_t period, outage_end;
    struct jl_schedule schedule;
    struct jl_spool_entries spool;
    uint64_t now, next_period;
    uint64_t tries, accepted, given_up, longest_wait, last_accepted;
};

static void take_out(struct world *world, const struct jl_spool_entry *entry)
{
    size_t position = (size_t)(entry - world->spool.items);
    memmove(&world->spool.items[position], entry + 1,
            (--world->spool.count - position) * sizeof *entry);
}

static void try_request(struct world *world, const struct jl_spool_entry *entry)
{
    world->tries++;
    if (world->now >= world->outage_end && entry->size < TOO_LARGE) {
        world->accepted++;
        world->last_accepted = entry->time;
        world->longest_wait = JL_MAX(world->longest_wait, world->now - entry->time);
        jl_schedule_answered(&world->schedule, true, world->now + JL_MILLISECOND);
        take_out(world, entry);
    } else if (jl_schedule_failed(&world->schedule, entry, world->now, 0) &&
               entry->time < world->now - HOUR) {
        world->given_up++;
        take_out(world, entry);
    }
}

static void step(struct world *world)
{
    if (world->now >= world->next_period) {
        JL_PUSH(&world->spool, (struct jl_spool_entry){world->now, 0, SMALL});
        world->next_period = world->now + world->period;
    }
    uint64_t again;
    const struct jl_spool_entry *entry =
        jl_schedule_pick(&world->schedule, &world->spool, world->now, world->now - HOUR, &again);
    if (entry)
        try_request(world, entry);
    else
        world->now = JL_MIN(again, world->next_period);
}

static void run_for(struct world *world, uint64_t duration)
{
    for (uint64_t end = world->now + duration; world->now < end;)
        step(world);
}

static void end_world(struct world *world)
{
    jl_schedule_deinit(&world->schedule);
    free(world->spool.items);
}

static void check_impossible_requests(uint64_t count, uint64_t period, uint64_t longest_wait)
{
    struct world world = {period, .now = BEGINNING, .next_period = BEGINNING + period};
    for (uint64_t part = 0; part < count; part++)
        JL_PUSH(&world.spool, (struct jl_spool_entry){BEGINNING, part, TOO_LARGE});
    run_for(&world, 59 * MINUTE);
    assert_int_equal(world.given_up, 0);
    run_for(&world, 2 * HOUR);
    assert_int_equal(world.given_up, count);
    assert_int_equal(world.accepted, (179 * MINUTE - 1) / period);
    assert_true(world.longest_wait <= longest_wait);
    assert_true(world.tries - world.accepted <= 40 * count);
    end_world(&world);
}

static void a_request_that_never_passes_holds_up_no_other(void **state)
{
    (void)state;
    check_impossible_requests(1, 10 * JL_SECOND, 2 * JL_SECOND);
    check_impossible_requests(1, 30 * MINUTE, 2 * JL_SECOND);
    check_impossible_requests(100, 10 * JL_SECOND, 10 * JL_SECOND);
}

static void an_outage_is_waited_out_and_loses_nothing(void **state)
{
    (void)state;
    struct world world = {10 * JL_SECOND, BEGINNING + 2 * HOUR, .now = BEGINNING};
    run_for(&world, 2 * HOUR);
    assert_in_range(world.tries, 20,
                    45); /* some 15 until the delay is 5 minutes, for 720 periods */
    while (world.accepted < 2)
        step(&world);
    /* After the probe comes the oldest that the server would still take. */
    assert_in_range(world.now - world.last_accepted, HOUR - 2 * world.period, HOUR);
    run_for(&world, 5 * JL_SECOND);
    assert_true(world.now <= BEGINNING + 2 * HOUR + 7 * MINUTE);
    assert_int_equal(world.spool.count + world.given_up, 0);
    end_world(&world);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_request_that_never_passes_holds_up_no_other),
        cmocka_unit_test(an_outage_is_waited_out_and_loses_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
