#include "support/cleaner.h"

#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/hash.h"
#include "support/companion.h"
#include "support/must.h"

enum {
    MAX_DATA_SIZE = 4 * PATH_MAX
};

/* The cleaner is a fork of this process, so a function has the same address in both. */
struct cleanup_task {
    uint64_t owner;
    jl_cleanup_task *run; /* NULL cancels */
    uint64_t data[];
};

static struct {
    pthread_mutex_t lock;
    struct jl_companion process;
    struct jl_map sent; /* a hash of each owner's task */
} cleaner = {PTHREAD_MUTEX_INITIALIZER};

static void keep_tasks(int channel, const void *context)
{
    (void)context;
    JL_ARRAY(struct cleanup_task *) tasks = {0};
    const size_t capacity = sizeof(struct cleanup_task) + MAX_DATA_SIZE;
    struct cleanup_task *news = jl_must_alloc(1, capacity);
    for (ssize_t size; (size = TEMP_FAILURE_RETRY(recv(channel, news, capacity, 0))) > 0;) {
        size_t kept = 0;
        for (size_t i = 0; i < tasks.count; i++) {
            if (tasks.items[i]->owner == news->owner)
                free(tasks.items[i]);
            else
                tasks.items[kept++] = tasks.items[i];
        }
        tasks.count = kept;
        if (news->run)
            JL_PUSH(&tasks, jl_must_copy(news, (size_t)size));
    }
    while (tasks.count) {
        struct cleanup_task *task = tasks.items[--tasks.count];
        task->run(task->data);
        free(task);
    }
    free(tasks.items);
    free(news);
}

void jl_cleaner_start(void)
{
    if (!cleaner.process.pid)
        (void)jl_companion_start(&cleaner.process, "jl-cleaner", keep_tasks, NULL);
}

void jl_cleaner_stop(void)
{
    if (cleaner.process.pid)
        jl_companion_join(&cleaner.process);
    jl_map_deinit(&cleaner.sent);
}

void jl_cleanup_set(const void *owner, jl_cleanup_task *task, const void *data, size_t size)
{
    if (!cleaner.process.pid || size > MAX_DATA_SIZE)
        return;
    struct cleanup_task head = {(uintptr_t)owner, task};
    uint64_t hash = task ? jl_hash_pair((uintptr_t)task, jl_hash_bytes(data, size)) | 1 : 0;
    pthread_mutex_lock(&cleaner.lock);
    if (jl_map_get(&cleaner.sent, head.owner) != hash) {
        struct iovec parts[] = {{&head, sizeof head}, {(void *)(uintptr_t)data, size}};
        struct msghdr message = {.msg_iov = parts, .msg_iovlen = JL_COUNT_OF(parts)};
        (void)TEMP_FAILURE_RETRY(sendmsg(cleaner.process.channel, &message, MSG_NOSIGNAL));
        if (task)
            JL_MUST(jl_map_put(&cleaner.sent, head.owner, hash));
        else
            jl_map_remove(&cleaner.sent, head.owner);
    }
    pthread_mutex_unlock(&cleaner.lock);
}

void jl_cleanup_set_path(const void *owner, jl_cleanup_task *task, const char *path)
{
    char directory[PATH_MAX] = "";
    if (path[0] != '/' && !getcwd(directory, sizeof directory))
        return;
    char *absolute = jl_must_format("%s%s%s", directory, *directory ? "/" : "", path);
    jl_cleanup_set(owner, task, absolute, strlen(absolute) + 1);
    free(absolute);
}

void jl_cleanup_cancel(const void *owner)
{
    jl_cleanup_set(owner, NULL, NULL, 0);
}
