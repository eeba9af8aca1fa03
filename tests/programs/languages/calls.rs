use std::hint::black_box;

trait Shape {
    fn area(&self) -> u64;
}

struct Square<T>(T);

impl Shape for Square<u64> {
    #[inline(never)]
    fn area(&self) -> u64 {
        let sum = |n: u64| (0..n).fold(0, |sum, i| black_box(sum ^ i));
        sum(self.0)
    }
}

fn main() {
    black_box(Square(black_box(400_000_000)).area());
}
