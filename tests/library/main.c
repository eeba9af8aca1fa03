/* library_tests [CASE...]: runs those cases, or all, in folders under the current one. */
#include <signal.h>
#include <sys/wait.h>

#include "suite.h"

enum {
    SKIPPED = 77,
    LONGEST_CASE_SECONDS = 240
};

static struct test_case {
    const char *name;
    void (*run)(void);
} cases[128];
static size_t case_count;

void add_case(const char *name, void (*run)(void))
{
    CHECK(case_count < JL_COUNT_OF(cases));
    cases[case_count++] = (struct test_case){name, run};
}

void fail_case(const char *file, int line, const char *condition)
{
    dprintf(STDERR_FILENO, "%s:%d: %s\n  latest error: %s\n", file, line, condition,
            jitlens_error());
    _exit(1);
}

void skip_case(const char *reason)
{
    dprintf(STDOUT_FILENO, "(%s) ", reason);
    _exit(SKIPPED);
}

static int wait_for(pid_t child)
{
    int status;
    CHECK(child > 0 && waitpid(child, &status, 0) == child);
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

pid_t run_in_child(void (*body)(void *context), void *context)
{
    pid_t child = fork();
    if (child == 0) {
        alarm(LONGEST_CASE_SECONDS);
        body(context);
        unlink(map_path(getpid()));
        _exit(0);
    }
    CHECK(wait_for(child) == 0);
    return child;
}

static bool run_case(const struct test_case *test)
{
    pid_t child = fork();
    if (child == 0) {
        char folder[] = "case-XXXXXX";
        CHECK(mkdtemp(folder) && chdir(folder) == 0 && setenv("JITLENS_DIR", ".", 1) == 0);
        unlink(map_path(getpid()));
        alarm(LONGEST_CASE_SECONDS);
        test->run();
        exit(0);
    }
    int status = wait_for(child);
    unlink(map_path(child));
    dprintf(STDOUT_FILENO, "%s %s\n",
            !status             ? "ok"
            : status == SKIPPED ? "skipped"
                                : "FAILED",
            test->name);
    return !status || status == SKIPPED;
}

int main(int argc, char **argv)
{
    size_t run = 0, failed = 0;
    signal(SIGXFSZ, SIG_DFL); /* which whatever runs this may have ignored */
    unsetenv("JITLENS");
    unsetenv("JITLENS_RECORDING");
    for (size_t i = 0; i < case_count; i++) {
        bool is_chosen = argc == 1;
        for (int word = 1; word < argc; word++)
            is_chosen |= strcmp(argv[word], cases[i].name) == 0;
        run += is_chosen;
        failed += is_chosen && !run_case(&cases[i]);
    }
    printf("%zu cases, %zu failed\n", run, failed);
    return failed || !run;
}
