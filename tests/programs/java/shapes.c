/* The native half of Shapes.java, which calls back into Java. */
#include <jni.h>

JNIEXPORT jint JNICALL Java_Shapes_down(JNIEnv *env, jclass shapes, jint x);

JNIEXPORT jint JNICALL Java_Shapes_down(JNIEnv *env, jclass shapes, jint x)
{
    jmethodID up = (*env)->GetStaticMethodID(env, shapes, "up", "(I)I");
    for (int i = 0; i < 10; i++)
        x = (*env)->CallStaticIntMethod(env, shapes, up, x);
    return x;
}
