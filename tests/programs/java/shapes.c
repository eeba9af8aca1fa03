/* The native half of Shapes.java, which calls back into Java. */
#include <jni.h>
#include <string.h>
#include <sys/mman.h>

JNIEXPORT jint JNICALL Java_Shapes_down(JNIEnv *env, jclass shapes, jint x);
JNIEXPORT jint JNICALL Java_Shapes_reuseFromGenerated(JNIEnv *env, jclass shapes, jint x);

JNIEXPORT jint JNICALL Java_Shapes_down(JNIEnv *env, jclass shapes, jint x)
{
    jmethodID up = (*env)->GetStaticMethodID(env, shapes, "up", "(I)I");
    for (int i = 0; i < 10; i++)
        x = (*env)->CallStaticIntMethod(env, shapes, up, x);
    return x;
}

typedef jint native_method(JNIEnv *env, jclass shapes, jint x);

static jint call_reuse(JNIEnv *env, jclass shapes, jint x)
{
    jmethodID reuse = (*env)->GetStaticMethodID(env, shapes, "reuse", "(I)I");
    return (*env)->CallStaticIntMethod(env, shapes, reuse, x);
}

JNIEXPORT jint JNICALL Java_Shapes_reuseFromGenerated(JNIEnv *env, jclass shapes, jint x)
{
    /* push rbp; mov rbp, rsp; call rcx; pop rbp; ret */
    static const unsigned char code[] = {0x55, 0x48, 0x89, 0xe5, 0xff, 0xd1, 0x5d, 0xc3};
    static jint (*generated)(JNIEnv *, jclass, jint, native_method *);
    if (!generated) {
        void *page = mmap(NULL, sizeof code, PROT_READ | PROT_WRITE | PROT_EXEC,
                          MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        memcpy(page, code, sizeof code);
        memcpy(&generated, &page, sizeof page);
    }
    return generated(env, shapes, x, call_reuse);
}
