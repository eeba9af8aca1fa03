#include <jni.h>
__attribute__((noinline)) static unsigned leaf(unsigned x)
{
    for (int i = 0; i < 20000; i++)
        x = (x * 1103515245u + 12345u) ^ (x >> 7);
    return x;
}
JNIEXPORT jint JNICALL Java_W_nativeCall(JNIEnv *e, jclass c, jint x)
{
    return leaf(x) & 0xffff;
}
