/* Prints, from a CPython's own headers, the row that the table of fixed layouts must have for it.
 */
#include <stddef.h>
#include <stdio.h>

#define Py_BUILD_CORE 1 /* NOLINT(readability-identifier-naming): CPython's spelling */
#include <Python.h>

#include <frameobject.h>
#include <internal/pycore_interp.h>
#include <internal/pycore_runtime.h>
#if PY_MINOR_VERSION >= 11
#include <internal/pycore_frame.h>
#endif

#define SHOW(type, member) printf(" %zu", offsetof(type, member))

int main(void)
{
    printf("%d %zu", PY_MINOR_VERSION, sizeof(PyObject));
    SHOW(_PyRuntimeState, interpreters.head);
    SHOW(PyInterpreterState, next);
#if PY_MINOR_VERSION < 11
    SHOW(PyInterpreterState, tstate_head);
#else
    SHOW(PyInterpreterState, threads.head);
#endif
    SHOW(PyThreadState, next);
    SHOW(PyThreadState, thread_id);
#if PY_MINOR_VERSION < 11
    SHOW(PyThreadState, frame);
    SHOW(PyFrameObject, f_back);
    SHOW(PyFrameObject, f_code);
    SHOW(PyFrameObject, f_lasti);
    SHOW(PyFrameObject, f_localsplus);
#if PY_MINOR_VERSION < 10
    SHOW(PyFrameObject, f_stacktop);
#else
    SHOW(PyFrameObject, f_stackdepth);
#endif
    SHOW(PyFrameObject, f_gen);
#else
    SHOW(PyThreadState, cframe);
    SHOW(_PyCFrame, current_frame);
    SHOW(_PyCFrame, previous);
    SHOW(_PyInterpreterFrame, previous);
    SHOW(_PyInterpreterFrame, f_code);
    SHOW(_PyInterpreterFrame, prev_instr);
#if PY_MINOR_VERSION >= 12
    SHOW(_PyInterpreterFrame, owner);
#endif
    SHOW(_PyInterpreterFrame, localsplus);
#endif
    SHOW(PyCodeObject, co_firstlineno);
    SHOW(PyCodeObject, co_filename);
    SHOW(PyCodeObject, co_name);
#if PY_MINOR_VERSION < 10
    SHOW(PyCodeObject, co_name);
    SHOW(PyCodeObject, co_lnotab);
#elif PY_MINOR_VERSION < 11
    SHOW(PyCodeObject, co_name);
    SHOW(PyCodeObject, co_linetable);
#else
    SHOW(PyCodeObject, co_qualname);
    SHOW(PyCodeObject, co_linetable);
    SHOW(PyCodeObject, co_code_adaptive);
    SHOW(PyHeapTypeObject, ht_cached_keys);
#endif
    return 0;
}
