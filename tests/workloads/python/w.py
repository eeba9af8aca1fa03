def leaf(x):
    for i in range(2000):
        x = ((x * 1103515245 + 12345) ^ (x >> 7)) & 0xffff
    return x


def middle(x):
    for i in range(10):
        x = leaf(x + i) + 1
    return x


def outer(x):
    for i in range(10):
        x = middle(x + i) + 1
    return x


r = 1
for n in range(70):
    r = outer(r)
print(r)
