// Emitted MILLISECONDS: makes methods and assemblies, runs them and frees them, so that the next
// take their addresses.
using System;
using System.Reflection;
using System.Reflection.Emit;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;

static class Emitted {
    [DllImport("libc")]
    static extern long clock();

    // Counts its argument down to zero.
    static void EmitLoop(ILGenerator code) {
        Label again = code.DefineLabel();
        code.MarkLabel(again);
        foreach (OpCode each in new[] {OpCodes.Ldarg_0, OpCodes.Ldc_I4_1, OpCodes.Sub, OpCodes.Dup}) code.Emit(each);
        code.Emit(OpCodes.Starg_S, (byte)0);
        code.Emit(OpCodes.Brtrue, again);
        code.Emit(OpCodes.Ret);
    }

    static Action<int> Loose(string name) {
        var method = new DynamicMethod(name, null, new[] {typeof(int)});
        EmitLoop(method.GetILGenerator());
        return method.CreateDelegate<Action<int>>();
    }

    static Action<int> InAssembly(string name) {
        TypeBuilder type = AssemblyBuilder.DefineDynamicAssembly(new AssemblyName(name), AssemblyBuilderAccess.RunAndCollect)
            .DefineDynamicModule(name).DefineType(name + "Type");
        EmitLoop(type.DefineMethod("Spin", MethodAttributes.Public | MethodAttributes.Static, null, new[] {typeof(int)}).GetILGenerator());
        return type.CreateType().GetMethod("Spin").CreateDelegate<Action<int>>();
    }

    static void Spin(Action<int> loop) {
        for (long end = clock() + 60000; clock() < end;) loop(1000000);
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void runEven() { Spin(Loose("Even")); Spin(InAssembly("Even")); }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void runOdd() { Spin(Loose("Odd")); Spin(InAssembly("Odd")); }

    static void Main(string[] arguments) {
        for (int turn = 0; clock() < long.Parse(arguments[0]) * 1000; turn++) {
            if (turn % 2 == 0) runEven(); else runOdd();
            for (int i = 0; i < 4; i++) { GC.Collect(); GC.WaitForPendingFinalizers(); }
        }
    }
}
