// Spins under frames of F#'s library, which is precompiled and has an embedded PDB. It first prints
// their lines as the runtime itself finds them.
using System;
using System.Diagnostics;
using System.Runtime.InteropServices;
using Microsoft.FSharp.Collections;
using Microsoft.FSharp.Core;

static class Callback {
    [DllImport("libc")]
    static extern long clock();

    static int sum;

    static string Spin(string text) {
        foreach (StackFrame frame in new StackTrace(true).GetFrames()) {
            if (frame.GetFileName() != null)
                Console.WriteLine(frame.GetFileName() + ":" + frame.GetFileLineNumber());
        }
        for (long end = clock() + 300000; clock() < end;)
            for (int i = 0; i < 100000; i++) sum += i;
        return text;
    }

    static void Main() {
        var items = SeqModule.Map(FuncConvert.FromFunc<string, string>(Spin), new[] {"one"});
        SeqModule.Length(SeqModule.Reverse(SeqModule.Cache(SeqModule.Append(items, new string[0]))));
    }
}
