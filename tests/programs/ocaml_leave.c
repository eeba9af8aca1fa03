/* Ends OCaml's main thread alone. Its backup thread then answers the collector for it. */
#include <caml/mlvalues.h>
#include <caml/signals.h>
#include <sys/syscall.h>
#include <unistd.h>

value end_thread(value unit)
{
    caml_enter_blocking_section();
    syscall(SYS_exit, 0);
    return unit;
}
