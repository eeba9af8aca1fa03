module calls;

import core.volatile;

struct Shape {
    uint sum;

    void add(T)(T i) {
        volatileStore(&sum, i);
    }

    pragma(inline, false) void area(uint n) {
        foreach (i; 0 .. n)
            add(i);
    }
}

int main() {
    Shape shape;
    shape.area(500_000_000);
    return 0;
}
