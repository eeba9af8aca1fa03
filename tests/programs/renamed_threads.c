/* A pool thread is named after each job, and then the process is renamed between two jobs. */
#include <pthread.h>

#include "burn.h"

static FRAME void parse(void)
{
    burn(100);
    KEEP_FRAME();
}

static FRAME void render(void)
{
    burn(100);
    KEEP_FRAME();
}

static void *do_jobs(void *names)
{
    const char *const *name = names;
    pthread_setname_np(pthread_self(), name[0]);
    parse();
    pthread_setname_np(pthread_self(), name[1]);
    render();
    pthread_setname_np(pthread_self(), "idle");
    return NULL;
}

int main(void)
{
    const char *of_worker[] = {"job-parse", "job-render"},
               *of_main[] = {"main-parse", "main-render"};
    pthread_t worker;
    pthread_create(&worker, NULL, do_jobs, of_worker);
    pthread_join(worker, NULL);
    do_jobs(of_main);
    return 0;
}
