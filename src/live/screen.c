#include "live/screen.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <termios.h>
#include <unistd.h>

#include "live/held_output.h"
#include "profile/sink.h"
#include "support/clock.h"
#include "support/companion.h"
#include "support/must.h"

/* The other screen, with no cursor. Lines do not wrap, so wide characters cannot upset the rows. */
#define ENTER_SCREEN "\033[?1049h\033[?25l\033[?7l"
#define LEAVE_SCREEN "\033[0m\033[?7h\033[?25h\033[?1049l"
#define TRIM_PERIOD (100 * JL_MILLISECOND)

enum {
    STREAM_COUNT = STDERR_FILENO + 1,
    SEQUENCE_PAUSE_MILLISECONDS = 25, /* an escape that nothing follows for so long is the key */
    USUAL_WIDTH = 80,
    USUAL_HEIGHT = 24
};

struct jl_screen {
    int streams[STREAM_COUNT]; /* as they were; -1 for one that is no terminal, and so left alone */
    int terminal, held;
    struct termios usual, raw;
    struct jl_companion guard;
    struct jl_screen_size size;
    uint64_t next_trim;
    char message[512];
};

static volatile sig_atomic_t is_told_to_suspend, was_continued;

static void note_signal(int number)
{
    if (number == SIGTSTP)
        is_told_to_suspend = true;
    else
        was_continued = true;
}

static void catch_signal(int number)
{
    struct sigaction action = {.sa_handler = note_signal, .sa_flags = SA_RESTART}, before;
    if (sigaction(number, NULL, &before) == 0 && before.sa_handler == SIG_DFL)
        sigaction(number, &action, NULL);
}

static void send_text(int terminal, const char *text)
{
    (void)!write(terminal, text, strlen(text));
}

static void enter(const struct jl_screen *screen)
{
    (void)tcsetattr(screen->terminal, TCSANOW, &screen->raw);
    send_text(screen->terminal, ENTER_SCREEN);
}

/* After our death, a shell may have set modes of its own already. */
static void leave(const struct jl_screen *screen, int terminal)
{
    struct termios now;
    send_text(terminal, LEAVE_SCREEN);
    if (tcgetattr(terminal, &now) == 0 && now.c_lflag == screen->raw.c_lflag &&
        now.c_iflag == screen->raw.c_iflag)
        (void)tcsetattr(terminal, TCSANOW, &screen->usual);
}

/* Any message says that the terminal was given back in the usual way. */
static void guard_terminal(int channel, const void *screen)
{
    char message;
    if (recv(channel, &message, 1, 0) == 1)
        return;
    leave(screen, STDOUT_FILENO);
    jl_held_output_release(STDIN_FILENO, STDOUT_FILENO);
}

bool jl_screen_is_possible(void)
{
    const char *kind = getenv("TERM");
    return isatty(STDOUT_FILENO) && kind && *kind && strcmp(kind, "dumb") != 0;
}

static void hold_streams(const struct jl_screen *screen)
{
    int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
    for (int fd = 0; fd < STREAM_COUNT; fd++)
        if (screen->streams[fd] >= 0)
            (void)dup2(fd == STDIN_FILENO ? nothing : screen->held, fd);
    close(nothing);
}

static void free_screen(struct jl_screen *screen)
{
    for (int fd = 0; fd < STREAM_COUNT; fd++)
        if (screen->streams[fd] >= 0)
            close(screen->streams[fd]);
    if (screen->held >= 0)
        close(screen->held);
    free(screen);
}

struct jl_screen *jl_screen_open(struct jl_error *error)
{
    struct jl_screen *screen = jl_must_alloc(1, sizeof *screen);
    for (int fd = 0; fd < STREAM_COUNT; fd++)
        screen->streams[fd] = isatty(fd) ? fcntl(fd, F_DUPFD_CLOEXEC, STREAM_COUNT) : -1;
    screen->terminal = screen->streams[STDOUT_FILENO];
    screen->held = jl_held_output_create();
    bool is_ready = screen->held >= 0 && tcgetattr(screen->terminal, &screen->usual) == 0;
    screen->raw = screen->usual;
    screen->raw.c_lflag &= ~(tcflag_t)(ICANON | ECHO);
    screen->raw.c_iflag &= ~(tcflag_t)IXON; /* Ctrl-S would stop us, and the sampling with us */
    screen->raw.c_cc[VMIN] = 1;
    screen->raw.c_cc[VTIME] = 0;
    if (!is_ready ||
        !jl_companion_start_with(&screen->guard, "jl-terminal",
                                 (int[]){screen->held, screen->terminal}, guard_terminal, screen)) {
        jl_error_set(error, "cannot take over the terminal: %s", strerror(errno));
        free_screen(screen);
        return NULL;
    }
    catch_signal(SIGTSTP);
    catch_signal(SIGCONT);
    hold_streams(screen);
    enter(screen);
    return screen;
}

void jl_screen_close(struct jl_screen *screen)
{
    if (!screen)
        return;
    leave(screen, screen->terminal);
    (void)send(screen->guard.channel, "", 1, MSG_NOSIGNAL);
    jl_companion_join(&screen->guard);
    for (int fd = 0; fd < STREAM_COUNT; fd++)
        if (screen->streams[fd] >= 0)
            (void)dup2(screen->streams[fd], fd);
    jl_held_output_release(screen->held, screen->terminal);
    free_screen(screen);
}

static void suspend(const struct jl_screen *screen)
{
    is_told_to_suspend = false;
    leave(screen, screen->terminal);
    signal(SIGTSTP, SIG_DFL);
    raise(SIGTSTP);
    catch_signal(SIGTSTP);
    was_continued = true; /* also where no shell is there to stop for */
}

static bool has_new_size(struct jl_screen *screen)
{
    struct winsize told = {0};
    (void)ioctl(screen->terminal, TIOCGWINSZ, &told);
    struct jl_screen_size before = screen->size;
    screen->size = (struct jl_screen_size){told.ws_col ? told.ws_col : USUAL_WIDTH,
                                           told.ws_row ? told.ws_row : USUAL_HEIGHT};
    return before.width != screen->size.width || before.height != screen->size.height;
}

static int read_byte(const struct jl_screen *screen, int milliseconds)
{
    unsigned char byte;
    return poll(&(struct pollfd){screen->terminal, POLLIN}, 1, milliseconds) > 0 &&
                   read(screen->terminal, &byte, 1) == 1
               ? byte
               : JL_KEY_NONE;
}

/* After an escape: "[" or "O", parameters, and a final character. */
static int read_sequence(const struct jl_screen *screen)
{
    static const struct {
        const char *spelling;
        enum jl_key key;
    } keys[] = {{"A", JL_KEY_UP},   {"B", JL_KEY_DOWN},     {"C", JL_KEY_RIGHT},
                {"D", JL_KEY_LEFT}, {"5~", JL_KEY_PAGE_UP}, {"6~", JL_KEY_PAGE_DOWN},
                {"H", JL_KEY_HOME}, {"1~", JL_KEY_HOME},    {"F", JL_KEY_END},
                {"4~", JL_KEY_END}};
    int byte = read_byte(screen, SEQUENCE_PAUSE_MILLISECONDS);
    if (byte != '[' && byte != 'O')
        return JL_KEY_ESCAPE;
    char spelling[16] = "";
    for (size_t length = 0; length < sizeof spelling - 1; length++) {
        spelling[length] = (char)read_byte(screen, SEQUENCE_PAUSE_MILLISECONDS);
        if (spelling[length] < ' ' || spelling[length] >= '@')
            break;
    }
    for (size_t i = 0; i < JL_COUNT_OF(keys); i++)
        if (!strcmp(spelling, keys[i].spelling))
            return (int)keys[i].key;
    return JL_KEY_REDRAW;
}

int jl_screen_next_key(struct jl_screen *screen)
{
    if (jl_now() >= screen->next_trim) {
        screen->next_trim = jl_now() + TRIM_PERIOD;
        jl_held_output_trim(screen->held);
    }
    if (is_told_to_suspend)
        suspend(screen);
    if (was_continued) {
        was_continued = false;
        enter(screen);
        screen->size.width = 0;
    }
    if (has_new_size(screen))
        return JL_KEY_REDRAW;
    int byte = read_byte(screen, 0);
    return byte == JL_KEY_ESCAPE ? read_sequence(screen) : byte == '\r' ? JL_KEY_ENTER : byte;
}

struct jl_screen_size jl_screen_size(const struct jl_screen *screen)
{
    return screen->size;
}

const char *jl_screen_last_message(struct jl_screen *screen)
{
    jl_held_output_last_line(screen->held, screen->message, sizeof screen->message);
    return screen->message;
}

/* A row is cleared before it is written: afterwards, that would take a full row's last column. */
void jl_screen_draw(struct jl_screen *screen, const char *lines)
{
    struct jl_sink sink;
    jl_sink_init_fd(&sink, screen->terminal);
    for (size_t row = 1; row <= screen->size.height; row++) {
        size_t length = strcspn(lines, "\n");
        jl_sink_format(&sink, "\033[%zu;1H\033[K", row);
        jl_sink_bytes(&sink, lines, length);
        jl_sink_text(&sink, "\033[0m");
        lines += length + (lines[length] == '\n');
    }
    jl_sink_flush(&sink);
}
