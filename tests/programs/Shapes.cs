// Shapes MODE MILLISECONDS: .NET stacks that are hard to walk, each from outer through middle.
using System;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Threading;

static class Shapes {
    static volatile bool isOver;
    static string mode;

    [MethodImpl(MethodImplOptions.NoInlining)]
    static uint leaf(uint x) {
        for (int i = 0; i < 20000; i++) x = (x * 1103515245u + 12345u) ^ (x >> 7);
        return x;
    }

    // Called once, so its loop is replaced while it runs. It spends half its time in a callee.
    [MethodImpl(MethodImplOptions.NoInlining)]
    static uint replaced(uint x) {
        for (int i = 0; !isOver; i++) x = i % 20000 == 0 ? leaf(x) : (x * 1103515245u + 12345u) ^ (x >> 7);
        return x;
    }

    // The same with no way out, so that its code has no epilogue to learn from.
    [MethodImpl(MethodImplOptions.NoInlining)]
    static uint endless(uint x) {
        for (int i = 0;; i++) x = i % 20000 == 0 ? leaf(x) : (x * 1103515245u + 12345u) ^ (x >> 7);
    }

    // The framework's precompiled code, the collector and exceptions.
    [MethodImpl(MethodImplOptions.NoInlining)]
    static uint library(uint x) {
        var words = new string[500];
        for (int i = 0; i < words.Length; i++) words[i] = (x * (uint)i / 7.0).ToString();
        Array.Sort(words, StringComparer.Ordinal);
        try { return uint.Parse(words[0] + "?"); } catch (FormatException) { return x + (uint)string.Join(",", words).Length; }
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static uint middle(uint x) => 1 + mode switch {
        "replaced" => replaced(x), "endless" => endless(x), "library" => library(x), _ => leaf(x)
    };

    [MethodImpl(MethodImplOptions.NoInlining)]
    static uint outer(uint x) => middle(x) + 1;

    [DllImport("libc")]
    static extern long clock();

    static TimeSpan CpuTime() => TimeSpan.FromMilliseconds(clock() / 1000.0);

    static void Main(string[] arguments) {
        mode = arguments[0];
        TimeSpan end = CpuTime() + TimeSpan.FromMilliseconds(double.Parse(arguments[1]));
        new Thread(() => {
            while (CpuTime() < end) Thread.Sleep(20);
            isOver = true;
            Thread.Sleep(200); // code that was compiled last has yet to be read
            Environment.Exit(0);
        }).Start();
        Console.WriteLine("ready");
        for (uint x = 1; !isOver;) x = outer(x);
    }
}
