#include "live/top_view.h"

#include <inttypes.h>
#include <string.h>

#include "live/screen.h"
#include "support/clock.h"
#include "support/must.h"

#define REVERSE "\033[7m"

enum {
    HEADING_LINES = 4,
    FOOT_LINES = 2
};

struct rows {
    const struct jl_tally_row **items;
    size_t count, capacity;
};

static int compare_rows(const void *first, const void *second, void *order)
{
    const struct jl_tally_row *a = *(const struct jl_tally_row *const *)first;
    const struct jl_tally_row *b = *(const struct jl_tally_row *const *)second;
    const enum jl_figure figures[] = {*(const enum jl_figure *)order, JL_RECENT_TOTAL, JL_SELF,
                                      JL_TOTAL};
    for (size_t i = 0; i < JL_COUNT_OF(figures); i++)
        if (a->figures[figures[i]] != b->figures[figures[i]])
            return a->figures[figures[i]] > b->figures[figures[i]] ? -1 : 1;
    return a->tid != b->tid ? (a->tid > b->tid) - (a->tid < b->tid) : strcmp(a->name, b->name);
}

/* In the table of threads, the first is NULL and stands for all. */
static struct rows sorted_rows(const struct jl_top_view *view, const struct jl_tally *tally)
{
    struct rows rows = {0};
    bool is_threads = view->table == JL_TABLE_THREADS;
    if (is_threads)
        JL_PUSH(&rows, NULL);
    for (size_t i = 0; i < tally->rows.count; i++) {
        const struct jl_tally_row *row = &tally->rows.items[i];
        if (row->table == view->table && (is_threads ? row->tid != 0 : row->tid == view->tid))
            JL_PUSH(&rows, row);
    }
    enum jl_figure order = view->order;
    if (rows.count)
        qsort_r(rows.items + is_threads, rows.count - is_threads, sizeof(void *), compare_rows,
                &order);
    return rows;
}

static size_t pointed_position(const struct jl_top_view *view, const struct rows *rows)
{
    for (size_t i = 1; i < rows->count; i++)
        if (rows->items[i]->tid == view->pointed_tid)
            return i;
    return 0;
}

/* It moves the pointer among the threads, and scrolls any other table. */
static void move_by(struct jl_top_view *view, const struct jl_tally *tally, int64_t steps)
{
    struct rows rows = sorted_rows(view, tally);
    bool is_threads = view->table == JL_TABLE_THREADS;
    int64_t from = (int64_t)(is_threads ? pointed_position(view, &rows) : view->first_row);
    size_t to = (size_t)JL_MAX(JL_MIN(from + steps, (int64_t)rows.count - 1), 0);
    if (is_threads)
        view->pointed_tid = to ? rows.items[to]->tid : 0;
    else
        view->first_row = to;
    JL_ARRAY_FREE(&rows);
}

static void show(struct jl_top_view *view, enum jl_top_table table)
{
    view->table = table;
    view->first_row = 0;
    view->pointed_tid = view->tid;
}

static void choose_thread(struct jl_top_view *view, struct jl_tally *tally, uint32_t tid)
{
    tally->kept_tid = view->tid = tid;
    show(view, view->table == JL_TABLE_THREADS ? view->functions : view->table);
}

static int64_t steps_of(const struct jl_top_view *view, int key)
{
    switch (key) {
    case JL_KEY_UP:
    case 'k':
        return -1;
    case JL_KEY_DOWN:
    case 'j':
        return 1;
    case JL_KEY_PAGE_UP:
        return -(int64_t)view->page_rows;
    case JL_KEY_PAGE_DOWN:
        return (int64_t)view->page_rows;
    case JL_KEY_HOME:
        return INT32_MIN;
    case JL_KEY_END:
        return INT32_MAX;
    default:
        return 0;
    }
}

static int order_of(const struct jl_top_view *view, int key)
{
    if (key == JL_KEY_LEFT || key == JL_KEY_RIGHT)
        return ((int)view->order + (key == JL_KEY_RIGHT ? 1 : JL_FIGURE_COUNT - 1)) %
               JL_FIGURE_COUNT;
    return key >= '1' && key < '1' + JL_FIGURE_COUNT ? key - '1' : -1;
}

bool jl_top_view_take_key(struct jl_top_view *view, struct jl_tally *tally, int key)
{
    if (steps_of(view, key)) {
        move_by(view, tally, steps_of(view, key));
    } else if (order_of(view, key) >= 0) {
        view->order = (enum jl_figure)order_of(view, key);
        view->first_row = 0;
    } else if (key == 't' || key == 'w') {
        enum jl_top_table table = key == 't' ? JL_TABLE_THREADS : JL_TABLE_WAITS;
        show(view, view->table == table ? view->functions : table);
    } else if (key == 'g') {
        view->has_choice = true;
        view->functions = view->functions == JL_TABLE_GUEST ? JL_TABLE_ALL_FRAMES : JL_TABLE_GUEST;
        show(view, view->functions);
    } else if (key == JL_KEY_ENTER && view->table == JL_TABLE_THREADS) {
        choose_thread(view, tally, view->pointed_tid);
    } else if (key == JL_KEY_ESCAPE && view->table != view->functions) {
        show(view, view->functions);
    } else if (key == JL_KEY_ESCAPE || key == 'a') {
        choose_thread(view, tally, 0);
    } else if (key == 'r') {
        jl_tally_reset(tally);
    }
    return key != 'q';
}

static void follow_guest(struct jl_top_view *view, const struct jl_tally *tally)
{
    if (view->has_choice || !tally->has_guest)
        return;
    if (view->table == view->functions)
        view->table = JL_TABLE_GUEST;
    view->functions = JL_TABLE_GUEST;
}

static const struct jl_tally_row *thread_or_nothing(const struct jl_tally *tally, uint32_t tid)
{
    static const struct jl_tally_row nothing;
    const struct jl_tally_row *thread = jl_tally_thread(tally, tid);
    return thread ? thread : &nothing;
}

static double percent_of(uint64_t part, uint64_t whole)
{
    return whole ? 100.0 * (double)part / (double)whole : 0;
}

static void print_heading(const struct jl_top_view *view, const struct jl_tally *tally,
                          const struct jl_terminal *out)
{
    static const char *const subjects[JL_TABLE_COUNT] = {
        [JL_TABLE_ALL_FRAMES] = "All functions",
        [JL_TABLE_GUEST] = "Guest functions",
        [JL_TABLE_WAITS] = "Waits that are not idle",
    };
    jl_print_line(out, "jitlens top: %s", view->title);
    jl_print_line(
        out, "CPU %.0f%%, %s samples, %s incomplete, %s lost",
        percent_of(thread_or_nothing(tally, 0)->figures[JL_RECENT_SELF], tally->recent_duration),
        JL_COUNT_TEXT(tally->sample_count),
        JL_SHARE_TEXT(tally->incomplete_count, tally->sample_count),
        JL_COUNT_TEXT(tally->lost_count));
    const char *name = thread_or_nothing(tally, view->tid)->name;
    if (view->table == JL_TABLE_THREADS)
        jl_print_line(out, "Threads");
    else if (view->tid)
        jl_print_line(out, "%s, in thread %" PRIu32 " \"%s\"", subjects[view->table], view->tid,
                      name ? name : "");
    else
        jl_print_line(out, "%s, in all threads", subjects[view->table]);
}

/* A wait has no callees. Its time comes in lumps, so it is no good as a share of the clock's. */
static bool shows_figure(enum jl_top_table table, enum jl_figure figure)
{
    if (table == JL_TABLE_THREADS)
        return figure != JL_RECENT_TOTAL;
    return table != JL_TABLE_WAITS || figure == JL_RECENT_SELF || figure == JL_SELF;
}

static void print_column_names(const struct jl_top_view *view, const struct jl_terminal *out)
{
    static const char *const names[][JL_FIGURE_COUNT + 1] = {
        {"SELF%", "TOTAL%", "SELF", "TOTAL", "FUNCTION"},
        {"WAIT%", "WAIT%", "WAITED", "WAITED", "KIND       FUNCTION"},
        {"CPU%", "WAITED", "CPU", "WAITED", "STATE          TID  THREAD"},
    };
    const char *const *name =
        names[view->table == JL_TABLE_THREADS ? 2 : view->table == JL_TABLE_WAITS];
    char line[128];
    int length = 0;
    for (enum jl_figure figure = 0; figure < JL_FIGURE_COUNT; figure++)
        if (shows_figure(view->table, figure))
            length += sprintf(line + length, "%9s%c", name[figure],
                              strcmp(name[figure], name[view->order]) ? ' ' : '*');
    jl_print_line(out, "%s %s", line, name[JL_FIGURE_COUNT]);
}

/* What the shares of a table are of. */
static uint64_t recent_whole(const struct jl_top_view *view, const struct jl_tally *tally)
{
    const uint64_t *figures = thread_or_nothing(tally, view->tid)->figures;
    return view->table == JL_TABLE_THREADS ? tally->recent_duration
           : view->table == JL_TABLE_WAITS ? figures[JL_RECENT_TOTAL]
                                           : figures[JL_RECENT_SELF];
}

static void print_row(const struct jl_top_view *view, const struct jl_tally *tally,
                      const struct jl_terminal *out, const struct jl_tally_row *row, char mark)
{
    char before[160];
    int length = 0;
    for (enum jl_figure figure = 0; figure < JL_FIGURE_COUNT; figure++) {
        uint64_t amount = row->figures[figure];
        if (shows_figure(view->table, figure) && figure < JL_SELF)
            length +=
                sprintf(before + length, "%8.1f%% ", percent_of(amount, recent_whole(view, tally)));
        else if (shows_figure(view->table, figure))
            length += sprintf(before + length, "%8.2fs ", (double)amount / JL_SECOND);
    }
    if (view->table == JL_TABLE_THREADS && row->tid)
        sprintf(before + length, " %-9s %8" PRIu32 "  ", row->state, row->tid);
    else if (view->table == JL_TABLE_THREADS)
        sprintf(before + length, " %20s", "");
    else
        sprintf(before + length, " %-*s", row->state ? 11 : 0, row->state ? row->state : "");
    if (mark)
        before[0] = mark;
    char *after = jl_must_format("  %s", row->place ? row->place : "");
    jl_print_row(out, before, row->name ? row->name : "all threads", after[2] ? after : "");
    free(after);
}

static size_t print_rows(struct jl_top_view *view, const struct jl_tally *tally,
                         const struct jl_terminal *out, size_t room, bool has_pointer)
{
    struct rows rows = sorted_rows(view, tally);
    size_t pointed = has_pointer ? pointed_position(view, &rows) : SIZE_MAX;
    if (has_pointer && room)
        view->first_row = JL_MIN(JL_MAX(view->first_row + room, pointed + 1) - room, pointed);
    view->first_row = JL_MIN(view->first_row, rows.count - JL_MIN(rows.count, room));
    size_t count = JL_MIN(room, rows.count);
    for (size_t i = view->first_row; i < view->first_row + count; i++) {
        fputs(i == pointed ? REVERSE : "", out->file);
        print_row(view, tally, out, rows.items[i] ? rows.items[i] : thread_or_nothing(tally, 0),
                  i == pointed ? '>' : 0);
    }
    JL_ARRAY_FREE(&rows);
    return count;
}

void jl_top_view_print(struct jl_top_view *view, const struct jl_tally *tally,
                       const struct jl_terminal *out, size_t rows)
{
    follow_guest(view, tally);
    view->first_row = 0;
    print_heading(view, tally, out);
    print_column_names(view, out);
    print_rows(view, tally, out, rows, false);
}

void jl_top_view_draw(struct jl_top_view *view, const struct jl_tally *tally,
                      const struct jl_terminal *out, size_t height, const char *message)
{
    bool is_threads = view->table == JL_TABLE_THREADS;
    follow_guest(view, tally);
    view->page_rows = height - JL_MIN(height, (size_t)(HEADING_LINES + FOOT_LINES));
    print_heading(view, tally, out);
    fputs(REVERSE, out->file);
    print_column_names(view, out);
    size_t used = print_rows(view, tally, out, view->page_rows, is_threads);
    if (!used && view->page_rows && tally->duration && view->table != JL_TABLE_WAITS) {
        jl_print_line(out, "Nothing has run. Press w to see what it waits for.");
        used++;
    }
    for (; used < view->page_rows; used++)
        fputc('\n', out->file);
    jl_print_line(out, "%s", message);
    fputs(REVERSE, out->file);
    jl_print_line(out, "%s",
                  is_threads ? "q quit  1-4 sort  Up/Down point  Enter choose  Esc back"
                             : "q quit  1-4 sort  t thread  a all threads  g guest/all  w waits  "
                               "r reset");
}
