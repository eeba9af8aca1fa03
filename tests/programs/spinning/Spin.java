public class Spin {
    static int leaf() {
        int sum = 0;
        for (int i = 0; i < 100000; i++) sum += i % 7;
        return sum;
    }

    static int middle() {
        return leaf() + 1;
    }

    static int outer() {
        int sum = 0;
        for (int i = 0; i < 5000; i++) sum += middle();
        return sum;
    }

    public static void main(String[] arguments) {
        System.out.println(outer());
    }
}
