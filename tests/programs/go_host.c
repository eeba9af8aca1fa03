/* A C program that has the generated Go program as a library. */
void runMain(void);

int main(void)
{
    runMain();
    return 0;
}
