#include "capture/cpu_accounts.h"

#include <string.h>

#include "capture/process_tree.h"
#include "support/clock.h"
#include "support/must.h"

#define USAGE_LABEL "usage_usec "

/* With its threads that have ended. Any user may read any process's. */
static bool read_cpu_clock(uint32_t pid, uint64_t *used)
{
    clockid_t clock;
    struct timespec time;
    if (clock_getcpuclockid((pid_t)pid, &clock) != 0 || clock_gettime(clock, &time) != 0)
        return false;
    *used = jl_nanoseconds(time);
    return true;
}

/* 0 for a cgroup of version 1, whose perf_event controller keeps none. */
static uint64_t read_cgroup_usage(const char *directory)
{
    char text[64], *path = jl_must_format("%s/cpu.stat", directory);
    const char *label = jl_read_text(path, text, sizeof text) ? strstr(text, USAGE_LABEL) : NULL;
    free(path);
    return label ? strtoull(label + strlen(USAGE_LABEL), NULL, 10) * 1000 : 0;
}

void jl_cpu_accounts_init(struct jl_cpu_accounts *accounts, const struct jl_target *target)
{
    *accounts = (struct jl_cpu_accounts){.target = target};
    if (target->kind == JL_TARGET_CGROUP)
        accounts->cgroup_usage = read_cgroup_usage(target->cgroup);
    if (target->kind == JL_TARGET_COMMAND)
        jl_cpu_accounts_open(accounts, (uint32_t)target->pid, false);
    struct jl_ids pids = {0};
    jl_list_target_processes(target, &pids);
    for (size_t i = 0; i < pids.count; i++)
        jl_cpu_accounts_open(accounts, pids.items[i], false);
    JL_ARRAY_FREE(&pids);
}

void jl_cpu_accounts_deinit(struct jl_cpu_accounts *accounts)
{
    size_t at = 0;
    for (struct jl_cpu_account *account; (account = jl_map_next_pointer(&accounts->by_pid, &at));)
        free(account);
    jl_map_deinit(&accounts->by_pid);
}

static void close_account(struct jl_cpu_accounts *accounts, uint32_t pid)
{
    struct jl_cpu_account *account = jl_map_get_pointer(&accounts->by_pid, pid);
    if (!account)
        return;
    accounts->counted_already += account->own + account->reaped;
    jl_map_remove(&accounts->by_pid, pid);
    free(account);
}

void jl_cpu_accounts_open(struct jl_cpu_accounts *accounts, uint32_t pid, bool is_newborn)
{
    struct jl_cpu_account account = {.pid = pid};
    struct jl_proc_stat stat = {0};
    if (is_newborn)
        close_account(accounts, pid);
    else if (jl_map_get(&accounts->by_pid, pid) || !read_cpu_clock(pid, &account.own))
        return;
    else
        (void)jl_read_process_stat(pid, &stat);
    account.reaped = stat.reaped_cpu_time;
    account.earlier_system_time = stat.system_time;
    JL_MUST(jl_map_put(&accounts->by_pid, pid, (uintptr_t)jl_must_copy(&account, sizeof account)));
}

struct growth {
    uint64_t own, reaped;
};

static uint64_t advance(uint64_t *last, uint64_t now)
{
    uint64_t grown = now - JL_MIN(now, *last);
    *last += grown;
    return grown;
}

static void read_account(const struct jl_cpu_accounts *accounts, struct jl_cpu_account *account,
                         struct growth *total)
{
    const struct jl_target *target = accounts->target;
    struct growth grown = {0};
    struct jl_proc_stat stat;
    uint64_t own;
    if (target->has_ended && account->pid == (uint32_t)target->pid) {
        uint64_t known = account->own + account->reaped;
        account->reaped += grown.reaped = advance(&known, target->cpu_time);
        account->system_time = JL_MAX(account->system_time, target->system_time);
    } else if (read_cpu_clock(account->pid, &own)) {
        grown.own = advance(&account->own, own);
        /* A process that has not run has waited for no child. */
        if (grown.own && jl_read_process_stat(account->pid, &stat)) {
            grown.reaped = advance(&account->reaped, stat.reaped_cpu_time);
            account->system_time =
                stat.system_time - JL_MIN(stat.system_time, account->earlier_system_time);
        }
    }
    account->used += grown.own + grown.reaped;
    total->own += grown.own;
    total->reaped += grown.reaped;
}

static bool is_gone(const struct jl_target *target, const struct jl_map *members, uint32_t pid)
{
    uint64_t unused;
    if (target->kind == JL_TARGET_CGROUP)
        return !jl_map_get(members, pid);
    /* Nobody of the target's waits for the command itself. */
    return !(target->kind == JL_TARGET_COMMAND && pid == (uint32_t)target->pid) &&
           !read_cpu_clock(pid, &unused);
}

static void close_accounts_of_the_gone(struct jl_cpu_accounts *accounts)
{
    struct jl_ids pids = {0};
    struct jl_map members = {0};
    if (accounts->target->kind == JL_TARGET_CGROUP)
        jl_list_cgroup_processes(accounts->target->cgroup, &pids);
    for (size_t i = 0; i < pids.count; i++)
        JL_MUST(jl_map_put(&members, pids.items[i], true));
    pids.count = 0;
    size_t at = 0;
    for (struct jl_cpu_account *account; (account = jl_map_next_pointer(&accounts->by_pid, &at));)
        if (is_gone(accounts->target, &members, account->pid))
            JL_PUSH(&pids, account->pid);
    for (size_t i = 0; i < pids.count; i++)
        close_account(accounts, pids.items[i]);
    jl_map_deinit(&members);
    JL_ARRAY_FREE(&pids);
}

static struct growth read_accounts(struct jl_cpu_accounts *accounts)
{
    struct growth total = {0};
    size_t at = 0;
    for (struct jl_cpu_account *account; (account = jl_map_next_pointer(&accounts->by_pid, &at));)
        read_account(accounts, account, &total);
    return total;
}

uint64_t jl_cpu_accounts_read(struct jl_cpu_accounts *accounts)
{
    if (accounts->target->kind == JL_TARGET_CGROUP) {
        /* Processes come and go without being born or ending, so no parent's account will do. */
        close_accounts_of_the_gone(accounts);
        uint64_t own = read_accounts(accounts).own;
        uint64_t usage = read_cgroup_usage(accounts->target->cgroup);
        return usage ? advance(&accounts->cgroup_usage, usage) : own;
    }
    /* In this order, a child that has been added to its parent's account is always found gone. */
    struct growth total = read_accounts(accounts);
    uint64_t from_last_time = accounts->counted_already;
    close_accounts_of_the_gone(accounts);
    uint64_t twice = JL_MIN(total.reaped, accounts->counted_already);
    /* What no parent has brought by the second reading went to a stranger, as an orphan's does. */
    accounts->counted_already -= JL_MAX(twice, from_last_time);
    return total.own + total.reaped - twice;
}
