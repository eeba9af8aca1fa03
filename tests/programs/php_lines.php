<?php
// Three quarters of the time are in the second loop. Neither makes a call that saves its line.
function work($count) {
    for ($i = $x = 0; $i < $count; $i++) $x = ($x * 31 + $i) % 65521;
    for ($i = $y = 0; $i < 3 * $count; $i++) $y = ($y * 31 + $i) % 65521;
    return abs($x + $y);
}
while (getrusage()['ru_utime.tv_usec'] < 600000) work(20000);
