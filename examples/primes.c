/* A program for the libtcc example to run. */
#include <stdio.h>

static int is_prime(int number)
{
    for (int divisor = 2; divisor * divisor <= number; divisor++) {
        if (number % divisor == 0)
            return 0;
    }
    return 1;
}

static int count_primes(int limit)
{
    int count = 0;
    for (int number = 2; number < limit; number++)
        count += is_prime(number);
    return count;
}

int main(void)
{
    printf("%d primes\n", count_primes(2000000));
    return 0;
}
